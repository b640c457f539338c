//! Casts and address arithmetic.

use swayopt_plugin::*;

use crate::edits::{is_pointer, is_used_once, operands_of, split_pointer, word_operands};

/// How many users of a sum are examined.
const USER_LIMIT: usize = 8;

/// A cast of a cast, to the same type or of a constant that the new type can hold.
pub fn shorten_cast(f: &mut Function, cast: Value) -> Option<Value> {
    let (direct, ty) = (f.retyped(cast)?, f.ty(cast));
    let source = f.strip_casts(direct);
    let holds = |word| match ty {
        Type::BOOL => word <= 1,
        Type::U8 => word <= u8::MAX.into(),
        _ => !f.tables().is_pointer(ty),
    };
    // A `bool` reaches a pointer only by way of an integer.
    let needs_step = f.opcode(cast) == Opcode::INT_TO_PTR
        && !is_pointer(f, source)
        && f.tables().type_data(f.ty(source)).kind != TypeKind::UINT;
    (f.ty(source) == ty || f.as_word(source).is_some_and(holds) || source != direct && !needs_step).then_some(source)
}

/// A `get_elem_ptr` with constant indices becomes an addition.
pub fn flatten_element(f: &mut Function, element: Value) -> Option<Value> {
    f.address_step(element)?;
    let (base, distance) = split_pointer(f, element);
    Some(f.before(element).offset(base, distance))
}

/// An addition or subtraction that involves addresses.
pub fn simplify_sum(f: &mut Function, sum: Value) -> Option<Value> {
    let [left, right] = word_operands(f, sum)?;
    let opcode = f.opcode(sum);
    if !is_pointer(f, sum) {
        return distance_between(f, sum).or_else(|| as_address(f, sum));
    }
    if let Some((_, own)) = f.address_step(sum) {
        let (base, distance) = split_pointer(f, sum);
        let is_direct = base == left && distance == own && (f.operand(sum, 0) == left || !is_pointer(f, left));
        return (!is_direct).then(|| f.before(sum).offset(base, distance));
    }
    // With the constant outermost, a load or store can take it as its immediate.
    let [inner, constant] =
        operands_of(f, left, Opcode::ADD).filter(|_| is_pointer(f, left) && is_used_once(f, left))?;
    let distance = i64::from(u32::try_from(f.as_word(constant)?).ok()?);
    if opcode != Opcode::ADD || f.as_word(right).is_some() || !is_pointer(f, inner) {
        return None;
    }
    let variable = f.operand(sum, 1);
    let b = &mut f.before(sum);
    let moved = b.binary(Opcode::ADD, inner, variable);
    Some(b.offset(moved, distance))
}

/// The difference of two addresses on one base.
fn distance_between(f: &mut Function, difference: Value) -> Option<Value> {
    let [(end_base, end), (start_base, start)] =
        operands_of(f, difference, Opcode::SUB)?.map(|address| split_pointer(f, address));
    let distance = u64::try_from(end - start).ok().filter(|_| end_base == start_base && is_pointer(f, end_base))?;
    Some(f.u64(distance))
}

/// Integer arithmetic that takes an address and gives one is address arithmetic.
fn as_address(f: &mut Function, sum: Value) -> Option<Value> {
    let ([left, right], opcode) = (word_operands(f, sum)?, f.opcode(sum));
    let is_address = |value| {
        let register = (f.opcode(value) == Opcode::READ_REGISTER).then(|| Register(f.imm(value) as u32));
        is_pointer(f, value) || matches!(register, Some(Register::FP | Register::HP))
    };
    let (base, distance) = match (is_address(left), is_address(right)) {
        (true, false) => (left, right),
        (false, true) if opcode == Opcode::ADD => (right, left),
        _ => return None,
    };
    let gives_address = f.is_used(sum)
        && f.users(sum).enumerate().all(|(count, user)| count < USER_LIMIT && f.opcode(user) == Opcode::INT_TO_PTR);
    let stays_in_object = f.as_word(distance).is_some()
        && matches!(f.opcode(split_pointer(f, base).0), Opcode::GET_LOCAL | Opcode::GET_GLOBAL | Opcode::ALLOC)
        && Bounds::is_safe(opcode, f.bounds(base), f.bounds(distance));
    if !gives_address && !stays_in_object {
        return None;
    }
    let b = &mut f.before(sum);
    let base = if is_pointer(b, base) { base } else { b.coerce(base, Type::PTR) };
    let distance = b.coerce(distance, Type::U64);
    Some(b.binary(opcode, base, distance))
}
