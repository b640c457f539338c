//! `ccp`: behind a test of `x == c`, puts the constant `c` in place of `x`.
//!
//! It folds nothing, and learns from no other test. `correlated-propagation` does both, in more time.

use swayopt_plugin::*;

use crate::edits::{edge_for, is_number};

pub const PASS: Pass = Pass::function("ccp", "Replace a value by the constant that it was tested to equal", run)
    .category("scalar")
    .requires(&[Dominators::NAME])
    .followed_by(&["const-folding"]);

/// A value that is `constant` in all that `block` dominates.
struct Equality {
    value: Value,
    constant: Value,
    block: Block,
}

fn run(f: &mut Function) {
    let mut equalities: Vec<_> = f.values_of(Opcode::CBR).filter_map(|branch| equality_behind(f, branch)).collect();
    if equalities.is_empty() {
        return;
    }
    let dominators = f.analysis::<Dominators>();
    equalities.retain(|it| dominators.is_reachable(it.block));
    equalities.sort_by_key(|it| (it.value, dominators.rank(it.block)));
    // Only the outermost test counts, so the regions of one value lie apart.
    equalities.dedup_by(|inner, outer| inner.value == outer.value && dominators.dominates(outer.block, inner.block));
    for of_value in equalities.chunk_by(|a, b| a.value == b.value) {
        let replacement = |at: Use| {
            let block = f.block_of(f.user(at));
            let earlier = of_value.partition_point(|it| dominators.rank(it.block) <= dominators.rank(block));
            let known = of_value[..earlier].last().filter(|it| dominators.dominates(it.block, block))?;
            // A constant can cost an instruction, or fold its user, which must not disturb `$of` or `$err`.
            let has_status = f.effects(f.user(at)).intersects(Effects::READS_STATUS | Effects::FEEDS_STATUS);
            (!has_status).then_some((at, known.constant))
        };
        let replacements: Vec<_> = f.uses(of_value[0].value).filter_map(replacement).collect();
        replacements.into_iter().for_each(|(at, constant)| f.set_use(at, constant));
    }
}

fn equality_behind(f: &Function, branch: Value) -> Option<Equality> {
    let [a, b] = f.matches(f.operand(branch, 0), Opcode::EQ)?;
    let (value, constant) = if f.as_word(a).is_some() { (b, a) } else { (a, b) };
    let block = f.target(edge_for(branch, true));
    let is_useful = f.as_word(constant).is_some() && f.as_word(value).is_none() && f.only_use(value).is_none();
    // A pointer keeps its origin, which tells what it can reach.
    let is_sound = f.incoming(block).len() == 1 && f.ty(value) == f.ty(constant) && is_number(f, value);
    (is_useful && is_sound).then_some(Equality { value, constant, block })
}
