//! `instcombine`: rewrites each instruction by looking at the few that lead to it, and erases those
//! that nothing needs.
//!
//! It includes `const-folding` and `simplify-asm`. Every rule holds under any `$flag` and keeps every
//! check; rules that need to know `$flag` are in `reassociate`. It does not follow memory.
//!
//! What it leaves: constants on the right, `lt` for `gt`, `cmp eq x 0` as the only negation, no chain
//! of casts, and each constant address as one addition to its base.

mod addresses;
mod asm;
mod bits;
mod branches;
mod cases;
mod comparisons;
mod environment;

use swayopt_plugin::*;

use crate::{
    const_folding::fold,
    edits::{erase_unreachable, feeds_status, reachable_instructions, replace_word, word_operands},
    simplify_asm,
};

pub const PASS: Pass = Pass::function("instcombine", "Simplify instructions by local rules", run)
    .category("scalar")
    .followed_by(&["simplify-cfg"]);

/// A rule can enable one further along than the worklist reaches, so sweeps repeat; two are usual.
const SWEEP_LIMIT: usize = 8;

fn run(f: &mut Function) {
    for _ in 0..SWEEP_LIMIT {
        let edits = f.changes().len();
        let instructions = reachable_instructions(f);
        // Code that never runs may use its own results, and no rule would come to an end there.
        if instructions.len() != f.instruction_count() {
            erase_unreachable(f);
        }
        let mut worklist = Worklist::new(f, instructions);
        while let Some(value) = worklist.pop(f) {
            if f.opcode(value).is_instruction() {
                visit(f, value);
            }
        }
        if f.changes().len() == edits {
            return;
        }
    }
}

fn visit(f: &mut Function, value: Value) {
    let opcode = f.opcode(value);
    if !f.is_used(value) && is_needless(f, value) {
        return f.erase(value);
    }
    if opcode == Opcode::CBR {
        return branches::simplify(f, value);
    }
    let has_rules = opcode.0 <= Opcode::GET_ELEM_PTR.0
        || matches!(opcode, Opcode::ASM | Opcode::READ_REGISTER | Opcode::GTF | Opcode::WIDE_CMP);
    if !has_rules || feeds_status(f, value) {
        return;
    }
    match fold(f, value).or_else(|| rewrite(f, value)) {
        Some(new) => replace_word(f, value, new),
        None => simplify_asm::simplify(f, value),
    }
}

fn is_needless(f: &Function, value: Value) -> bool {
    let effects = f.effects(value);
    let is_safe = |[a, b]: [Value; 2]| Bounds::is_safe(f.opcode(value), f.bounds(a), f.bounds(b));
    effects.is_removable() || effects.is_repeatable() && word_operands(f, value).is_some_and(is_safe)
}

/// A simpler word that equals `value`, of any type. It has the same check, if that can fail.
fn rewrite(f: &mut Function, value: Value) -> Option<Value> {
    if f.retyped(value).is_some() {
        return addresses::shorten_cast(f, value);
    }
    match f.opcode(value) {
        Opcode::GET_ELEM_PTR => addresses::flatten_element(f, value),
        Opcode::ADD | Opcode::SUB => addresses::simplify_sum(f, value).or_else(|| bits::simplify(f, value)),
        Opcode::EQ | Opcode::LT | Opcode::GT => comparisons::simplify(f, value),
        Opcode::WIDE_CMP => comparisons::simplify_wide(f, value),
        Opcode::BITCAST => comparisons::simplify_truth(f, value),
        Opcode::GTF => environment::unify_field(f, value),
        Opcode::ASM => asm::simplify(f, value),
        Opcode::NOT => bits::simplify_not(f, value),
        _ => bits::simplify(f, value),
    }
}
