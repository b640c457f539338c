//! `bdce`: drops operations that change only bits which nothing looks at, such as a mask before a
//! store of one byte.
//!
//! Checked arithmetic looks at every bit of its operands, since any can decide its trap.

use swayopt_plugin::*;

use crate::edits::{feeds_status, reachable_instructions, word_operands};

pub const PASS: Pass = Pass::function("bdce", "Drop operations on bits that nothing looks at", run)
    .category("scalar")
    .followed_by(&["instcombine"]);

fn run(f: &mut Function) {
    let is_logic = |value| matches!(f.opcode(value), Opcode::AND | Opcode::OR | Opcode::XOR);
    if !f.all_instructions().any(is_logic) {
        return;
    }
    let seen = seen_bits(f);
    let bypasses: Vec<_> = reachable_instructions(f)
        .into_iter()
        .filter_map(|value| Some((value, kept_operand(f, value, seen[value])?)))
        .collect();
    let mut dropped = Vec::new();
    for (value, index) in bypasses {
        dropped.push(f.operand(value, 1 - index));
        f.replace_word(value, f.operand(value, index));
    }
    dropped.into_iter().for_each(|operand| f.erase_if_dead(operand));
}

/// Which operand of `value` has the same `seen` bits as `value` has.
fn kept_operand(f: &Function, value: Value, seen: u64) -> Option<usize> {
    let operands = word_operands(f, value).filter(|_| !feeds_status(f, value))?;
    (0..2).find(|index| match (f.opcode(value), operands[1 - index]) {
        (Opcode::AND, mask) => f.as_word(mask).is_some_and(|mask| seen & !mask == 0),
        (Opcode::OR | Opcode::XOR, other) => seen & surely_possible(f, other) == 0,
        _ => false,
    })
}

/// The bits that `value` may have, whatever this pass drops before it.
fn surely_possible(f: &Function, value: Value) -> u64 {
    let count = word_operands(f, value).and_then(|[_, count]| f.as_word(count));
    let shifted = count.filter(|_| matches!(f.opcode(value), Opcode::LSH | Opcode::RSH));
    shifted.and_then(|count| f.evaluate(f.opcode(value), u64::MAX, count)).or(f.as_word(value)).unwrap_or(u64::MAX)
}

/// The bits of each value that can make a difference.
fn seen_bits(f: &Function) -> SideTable<Value, u64> {
    let mut seen = SideTable::<Value, u64>::new(f.value_bound());
    let mut pending: Vec<_> = f.all_instructions().collect();
    while let Some(user) = pending.pop() {
        let result = seen[user];
        let mut look_at = |value: Value, bits: u64| {
            if bits & !seen[value] != 0 && !f.opcode(value).is_constant() {
                seen[value] |= bits;
                pending.push(value);
            }
        };
        match f.opcode(user) {
            Opcode::ARG => f.arg_sources(user).for_each(|source| look_at(source, result)),
            Opcode::BR => {}
            Opcode::CBR => look_at(f.operand(user, 0), u64::MAX),
            _ => {
                let operands = f.operands(user).iter().enumerate();
                operands.for_each(|(index, &operand)| look_at(operand, seen_in_operand(f, user, index, result)));
            }
        }
    }
    seen
}

/// The bits of operand `index` that matter to `user`, of whose result only `result` matter.
fn seen_in_operand(f: &Function, user: Value, index: usize, result: u64) -> u64 {
    if f.retyped(user).is_some() {
        return result;
    }
    if f.opcode(user) == Opcode::STORE && index == 1 && matches!(f.ty(f.operand(user, 1)), Type::U8 | Type::BOOL) {
        return u8::MAX.into();
    }
    let Some(operands) = word_operands(f, user) else { return u64::MAX };
    let bits = match (f.opcode(user), f.as_word(operands[1 - index])) {
        (Opcode::AND, mask) => Some(result & mask.unwrap_or(u64::MAX)),
        (Opcode::OR | Opcode::XOR, _) => Some(result),
        (Opcode::LSH, Some(count)) if index == 0 => f.evaluate(Opcode::RSH, result, count),
        (Opcode::RSH, Some(count)) if index == 0 => f.evaluate(Opcode::LSH, result, count),
        _ => None,
    };
    bits.unwrap_or(u64::MAX)
}
