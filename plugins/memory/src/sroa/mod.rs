//! `sroa`: splits locals by byte range, and keeps their words in registers.
//!
//! ```text
//! mem_copy_val option, p            tag = load p
//! tag = load option            =>   mem_copy_bytes payload, p + 8, 32
//! call f(option + 8)                call f(payload)
//! ```
//!
//! Only a local whose address does not escape, and whose every offset is constant, is split. Its
//! type plays no part. `plan` cuts it into parts and weighs the cost; `rewrite` carries that out.

mod plan;
mod rewrite;

use swayopt_plugin::*;

use crate::bulk;

pub const PASS: Pass = Pass::function("sroa", "Split locals by byte range and keep their words in registers", run)
    .category("memory")
    .requires(&["alias", "summaries", "dominators", "narrow-values"])
    .followed_by(&["dce"]);

/// Splitting one local can free another, whose address it held.
const ROUNDS: usize = 6;

fn run(f: &mut Function) {
    if !f.locals().any(|local| f.tables().is_word(f.local(local).ty) || f.local(local).fixed_value().is_none()) {
        return;
    }
    // An address that unreachable code uses counts as escaped.
    f.erase_unreachable();
    initialise_by_code(f);
    for _ in 0..ROUNDS {
        let alias: Alias = f.analysis();
        let plans = plan::plan(f, &alias, &f.analysis());
        let is_exposed = |local: Local| alias.objects[Alias::object_of(local) as usize].exposure == Exposure::EXPOSED;
        let may_free_more = f.locals().any(|local| plans[local].is_none() && is_exposed(local));
        if !rewrite::rewrite(f, &alias, plans) || !may_free_more {
            break;
        }
    }
}

/// Turns initial values into writes at the start of the function, so that no local is special.
fn initialise_by_code(f: &mut Function) {
    for local in f.locals().collect::<Vec<_>>() {
        let data = *f.local(local);
        let Some(initial) = data.initial.get() else { continue };
        let is_word = f.tables().is_word(data.ty) && f.tables().constant_data(initial).kind == ConstantKind::WORD;
        if !is_word && (!data.mutable || f.tables().constant_image(initial).is_none()) {
            continue;
        }
        f.set_local(local, LocalData { initial: Constant::NONE, mutable: true, ..data });
        let mut b = f.before(f.first(f.entry()).unwrap_or(Value::NONE));
        let address = b.get_local(local);
        if is_word {
            let value = b.constant(initial);
            b.store(address, value);
        } else {
            let size = b.size_of(b.tables().constant_data(initial).ty);
            let source = b.add_fixed_local("initial", initial);
            let source = b.get_local(source);
            // A union's member ends where the union does.
            let padding = b.size_of(data.ty).saturating_sub(size);
            let address = bulk::shifted(&mut b, address, padding as i64);
            b.copy(address, source, size);
        }
    }
}
