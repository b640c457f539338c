//! Comparisons, and comparisons of comparisons.

use swayopt_plugin::*;

use crate::edits::{
    arithmetic, arithmetic_with, is_pointer, is_used_once, operands_of, split_pointer, with_constant, word_operands,
};

/// A comparison of words.
pub fn simplify(f: &mut Function, value: Value) -> Option<Value> {
    let ([a, b], opcode) = (word_operands(f, value)?, f.opcode(value));
    let of_a = f.bounds(a);
    if let Some(truth) = Bounds::compare(opcode, of_a, f.bounds(b)).or_else(|| compare_addresses(f, opcode, a, b)) {
        return Some(f.bool(truth));
    }
    let (opcode, left, right) = match (opcode, f.as_word(a), f.as_word(b)) {
        // `lt` costs less gas.
        (Opcode::GT, ..) => (Opcode::LT, b, a),
        (Opcode::EQ, Some(_), _) => (Opcode::EQ, b, a),
        (Opcode::LT, Some(0), _) if f.is_boolean(b) => return Some(b),
        (Opcode::LT, _, Some(1)) => (Opcode::EQ, a, f.u64(0)),
        (Opcode::EQ, _, Some(1)) if of_a.high == 1 => return Some(a),
        (Opcode::EQ, _, Some(0)) if let Some(negated) = negate(f, value, a) => return Some(negated),
        (Opcode::EQ, _, Some(word)) if let Some((x, flipped)) = with_constant(f, a, Opcode::XOR) => {
            (Opcode::EQ, x, f.u64(word ^ flipped))
        }
        (Opcode::EQ, _, Some(0)) if let Some([x, y]) = operands_of(f, a, Opcode::XOR) => (Opcode::EQ, x, y),
        _ => return None,
    };
    Some(arithmetic(&mut f.before(value), opcode, left, right))
}

/// Addresses on one base compare as their distances from it do.
fn compare_addresses(f: &Function, opcode: Opcode, a: Value, b: Value) -> Option<bool> {
    let ((base, first), (other, second)) = (split_pointer(f, a), split_pointer(f, b));
    let (first, second) = (u64::try_from(first).ok()?, u64::try_from(second).ok()?);
    (base == other && is_pointer(f, base)).then(|| f.evaluate(opcode, first, second)).flatten().map(|word| word != 0)
}

/// The opposite of `condition` in at most one instruction, built before `at`.
fn negate(f: &mut Function, at: Value, condition: Value) -> Option<Value> {
    let [a, b] = word_operands(f, condition)?;
    let (opcode, left, right) = match (f.opcode(condition), f.as_word(a), f.as_word(b)) {
        (Opcode::EQ, _, Some(0)) if f.is_boolean(a) => return Some(a),
        (Opcode::EQ, _, Some(0)) => (Opcode::LT, f.u64(0), a),
        (Opcode::LT, Some(0), _) => (Opcode::EQ, b, f.u64(0)),
        _ if !is_used_once(f, condition) => return None,
        (Opcode::LT, Some(limit), _) => (Opcode::LT, b, f.u64(limit.checked_add(1)?)),
        (Opcode::LT, _, Some(limit)) => (Opcode::LT, f.u64(limit.checked_sub(1)?), a),
        _ => return None,
    };
    Some(arithmetic(&mut f.before(at), opcode, left, right))
}

/// A 256-bit number compared with itself.
pub fn simplify_wide(f: &mut Function, value: Value) -> Option<Value> {
    let ([a, b], opcode) = (f.matches(value, Opcode::WIDE_CMP)?, f.as_wide(value)?);
    (split_pointer(f, a) == split_pointer(f, b)).then(|| f.bool(opcode == Opcode::EQ))
}

/// A `bitcast` to `bool` takes two instructions, and `0 < x` one.
pub fn simplify_truth(f: &mut Function, value: Value) -> Option<Value> {
    let source = f.operand(value, 0);
    if f.ty(value) != Type::BOOL || !f.tables().is_word(f.ty(source)) {
        return None;
    }
    let zero = f.u64(0);
    Some(arithmetic(&mut f.before(value), Opcode::LT, zero, source))
}

/// `condition == 0`
pub fn negation(b: &mut Builder, condition: Value) -> Value {
    arithmetic_with(b, Opcode::EQ, condition, 0)
}
