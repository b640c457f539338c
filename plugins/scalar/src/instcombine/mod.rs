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
    edits::{feeds_status, reachable_instructions, word_operands},
    simplify_asm,
};

pub const PASS: Pass = Pass::function("instcombine", "Simplify instructions by local rules", run)
    .category("scalar")
    .followed_by(&["simplify-cfg"]);

/// A change of edges can enable rules anywhere, so sweeps repeat while branches change.
const SWEEP_LIMIT: usize = 8;

fn run(f: &mut Function) {
    for _ in 0..SWEEP_LIMIT {
        let instructions = reachable_instructions(f);
        // Code that never runs may use its own results, and no rule would come to an end there.
        if instructions.len() != f.instruction_count() {
            f.erase_unreachable();
        }
        if !sweep(f, instructions) {
            return;
        }
    }
}

/// Settles each instruction before any that uses it. Tells whether a branch changed.
fn sweep(f: &mut Function, mut instructions: Vec<Value>) -> bool {
    let mut is_waiting = SideTable::<Value, bool>::new(f.value_bound());
    instructions.iter().for_each(|&instruction| is_waiting[instruction] = true);
    // Branches come last, since their rules look ahead into the blocks that they lead to.
    let branches: Vec<_> = instructions.extract_if(.., |&mut value| f.opcode(value) == Opcode::CBR).collect();
    let (mut touched, mut changes_seen, mut changed_branch) = (Vec::with_capacity(16), f.changes().len(), false);
    for instruction in instructions.into_iter().chain(branches) {
        touched.push(instruction);
        while let Some(value) = touched.pop() {
            is_waiting[value] = false;
            let is_branch = f.opcode(value) == Opcode::CBR;
            visit(f, value);
            let changes = &f.changes()[changes_seen..];
            changed_branch |= is_branch && (!changes.is_empty() || f.opcode(value) != Opcode::CBR);
            changes_seen += changes.len();
            touched.extend(changes.iter().rev().filter(|&&value| !std::mem::replace(&mut is_waiting[value], true)));
        }
    }
    changed_branch
}

fn visit(f: &mut Function, value: Value) {
    let opcode = f.opcode(value);
    if opcode == Opcode::CBR {
        return branches::simplify(f, value);
    }
    if !opcode.is_instruction() || opcode.is_terminator() {
        return;
    }
    if !f.is_used(value) && is_needless(f, value) {
        return f.erase(value);
    }
    let new = match opcode {
        Opcode::CAST_PTR | Opcode::PTR_TO_INT | Opcode::INT_TO_PTR => addresses::shorten_cast(f, value),
        Opcode::GET_ELEM_PTR => addresses::flatten_element(f, value),
        Opcode::WIDE_CMP if !feeds_status(f, value) => comparisons::simplify_wide(f, value),
        Opcode::LOAD => f.loaded_word(value).map(|word| f.u64(word)),
        Opcode::GTF => environment::unify_field(f, value),
        _ if !opcode.is_binary()
            && !matches!(opcode, Opcode::NOT | Opcode::BITCAST | Opcode::ASM | Opcode::READ_REGISTER) =>
        {
            None
        }
        _ if feeds_status(f, value) => None,
        _ => match fold(f, value).or_else(|| rewrite(f, value)) {
            None => return simplify_asm::simplify(f, value),
            new => new,
        },
    };
    if let Some(new) = new {
        f.replace_word(value, new);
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
        Opcode::ADD | Opcode::SUB => addresses::simplify_sum(f, value).or_else(|| bits::simplify(f, value)),
        Opcode::EQ | Opcode::LT | Opcode::GT => comparisons::simplify(f, value),
        Opcode::BITCAST => comparisons::simplify_truth(f, value),
        Opcode::ASM => asm::simplify(f, value),
        Opcode::NOT => bits::simplify_not(f, value),
        _ => bits::simplify(f, value),
    }
}
