//! Masks, shifts, and arithmetic that a cheaper operation can do.

use swayopt_plugin::*;

use crate::edits::{arithmetic_with, is_pointer, is_used_once, with_constant, word_operands};

/// A binary operation other than a comparison.
pub fn simplify(f: &mut Function, value: Value) -> Option<Value> {
    let ([a, b], opcode) = (word_operands(f, value)?, f.opcode(value));
    if is_pointer(f, value) {
        return None;
    }
    if opcode.is_commutative() && f.as_word(a).is_some() && f.as_word(b).is_none() {
        let (left, right) = (f.operand(value, 1), f.operand(value, 0));
        return Some(f.before(value).like(value, &[left, right]));
    }
    let known = || f.bounds(value).only();
    if let Some(word) = FlagSet::bit_for(opcode).is_none().then(known).flatten() {
        return Some(f.u64(word));
    }
    match f.as_word(b) {
        Some(word) => with_word(f, value, a, word),
        None => cancel(f, opcode, a, b).or_else(|| cancel(f, opcode, b, a)),
    }
}

/// `not (not x)`
pub fn simplify_not(f: &mut Function, value: Value) -> Option<Value> {
    f.matches(f.strip_casts(f.operand(value, 0)), Opcode::NOT).map(|[inner]| inner)
}

/// `(x ^ y) ^ y`, `(x & y) & y`, `(x | y) & y` and their kin.
fn cancel(f: &Function, opcode: Opcode, inner: Value, repeated: Value) -> Option<Value> {
    let [x, y] = word_operands(f, inner).filter(|operands| operands.contains(&repeated))?;
    match (opcode, f.opcode(inner)) {
        (Opcode::XOR, Opcode::XOR) => Some(if x == repeated { y } else { x }),
        (Opcode::AND, Opcode::AND) | (Opcode::OR, Opcode::OR) => Some(inner),
        (Opcode::AND, Opcode::OR) | (Opcode::OR, Opcode::AND) => Some(repeated),
        _ => None,
    }
}

fn with_word(f: &mut Function, value: Value, a: Value, word: u64) -> Option<Value> {
    let opcode = f.opcode(value);
    let inner = |opcode| with_constant(f, a, opcode);
    let (opcode, a, word) = match opcode {
        Opcode::AND if f.bounds(a).bits & !word == 0 => return Some(a),
        Opcode::MOD if f.bounds(a).high < word => return Some(a),
        Opcode::AND | Opcode::OR | Opcode::XOR if let Some((x, first)) = inner(opcode) => {
            (opcode, x, f.evaluate(opcode, first, word)?)
        }
        Opcode::AND if let Some(x) = masked_part(f, a, word) => (opcode, x, word),
        Opcode::LSH | Opcode::RSH if let Some((x, first)) = inner(opcode) => (opcode, x, first.saturating_add(word)),
        Opcode::LSH if let Some((x, first)) = inner(Opcode::RSH).filter(|&(_, first)| first == word && first < 64) => {
            return mask_for_shifts(f, value, a, x, u64::MAX << first);
        }
        Opcode::RSH if let Some((x, first)) = inner(Opcode::LSH).filter(|&(_, first)| first == word && first < 64) => {
            return mask_for_shifts(f, value, a, x, u64::MAX >> first);
        }
        Opcode::RSH
            if word < 64
                && let Some(x) = masked_part(f, a, u64::MAX << word) =>
        {
            (opcode, x, word)
        }
        Opcode::XOR if word == 1 && f.is_boolean(a) => (Opcode::EQ, a, 0),
        // These cannot trap, and their constants are more often immediates.
        Opcode::DIV if word.is_power_of_two() => (Opcode::RSH, a, word.ilog2().into()),
        Opcode::MOD if word.is_power_of_two() => (Opcode::AND, a, word - 1),
        Opcode::MUL
            if word.is_power_of_two()
                && word > fuel::MAX_SHORT_IMMEDIATE
                && f.bounds(a).high.checked_mul(word).is_some() =>
        {
            (Opcode::LSH, a, word.ilog2().into())
        }
        _ => return None,
    };
    Some(arithmetic_with(&mut f.before(value), opcode, a, word))
}

/// The operand of an `or` or `xor` that supplies all of its bits within `mask`.
fn masked_part(f: &Function, value: Value, mask: u64) -> Option<Value> {
    let [x, y] = word_operands(f, value).filter(|_| matches!(f.opcode(value), Opcode::OR | Opcode::XOR))?;
    [(x, y), (y, x)].into_iter().find(|&(_, other)| f.bounds(other).bits & mask == 0).map(|(kept, _)| kept)
}

/// A shift that undoes `inner`, a shift of `x`, leaves the bits in `mask`.
fn mask_for_shifts(f: &mut Function, value: Value, inner: Value, x: Value, mask: u64) -> Option<Value> {
    let possible = f.bounds(x).bits;
    if possible & !mask == 0 {
        return Some(x);
    }
    let mask = Some(mask & possible).filter(|&mask| mask <= fuel::MAX_SHORT_IMMEDIATE && is_used_once(f, inner))?;
    Some(arithmetic_with(&mut f.before(value), Opcode::AND, x, mask))
}
