//! Small questions and edits that the passes of this plugin share.

use swayopt_plugin::*;

/// How many steps of an address are folded at once.
const CHAIN_LIMIT: usize = 16;

/// The instructions of the reachable blocks, each after its operands.
pub fn reachable_instructions(f: &Function) -> Vec<Value> {
    let mut instructions = Vec::with_capacity(f.instruction_count());
    if f.is_one_block() {
        instructions.extend(f.all_instructions());
    } else {
        Postorder::of(f).reversed().for_each(|block| instructions.extend(f.instructions(block)));
    }
    instructions
}

/// The operands of a binary operation on words, without their casts.
#[inline]
pub fn word_operands(f: &Function, value: Value) -> Option<[Value; 2]> {
    let (true, &[a, b]) = (f.opcode(value).is_binary(), f.operands(value)) else { return None };
    f.tables().is_word(f.ty(a)).then(|| [f.strip_casts(a), f.strip_casts(b)])
}

/// As [`word_operands`], for one `opcode`.
pub fn operands_of(f: &Function, value: Value, opcode: Opcode) -> Option<[Value; 2]> {
    if f.opcode(value) == opcode { word_operands(f, value) } else { None }
}

/// The operands of an `opcode` whose second operand is constant.
pub fn with_constant(f: &Function, value: Value, opcode: Opcode) -> Option<(Value, u64)> {
    let [a, b] = operands_of(f, value, opcode)?;
    Some((a, f.as_word(b)?))
}

/// Whether `value` has a pointer type.
pub fn is_pointer(f: &Function, value: Value) -> bool {
    f.tables().is_pointer(f.ty(value))
}

/// Whether `value` is a word that neither is a pointer nor was cast from one.
pub fn is_number(f: &Function, value: Value) -> bool {
    f.tables().is_word(f.ty(value)) && !is_pointer(f, value) && !is_pointer(f, f.strip_casts(value))
}

/// `address` as a base and a distance. Unlike `split_address`, it stops at checked integer arithmetic.
pub fn split_pointer(f: &Function, mut address: Value) -> (Value, i64) {
    let mut total = 0;
    for _ in 0..CHAIN_LIMIT {
        address = f.strip_casts(address);
        let is_step = is_pointer(f, address) && f.opcode(address) != Opcode::INIT_AGGR;
        let Some((base, distance)) = f.address_step(address).filter(|_| is_step) else { break };
        (address, total) = (base, total + distance);
    }
    (address, total)
}

/// Whether `value` is a cast or a constant address, which costs little and can be made anywhere.
pub fn is_free(f: &Function, value: Value) -> bool {
    matches!(f.opcode(value), Opcode::GET_LOCAL | Opcode::GET_GLOBAL) || split_pointer(f, value).0 != value
}

/// Whether the next instruction reads the `$of` or `$err` of this one, so that it must stay as it is.
pub fn feeds_status(f: &Function, instruction: Value) -> bool {
    f.effects(instruction).contains(Effects::FEEDS_STATUS)
}

/// Whether `value` has one use, directly or through a chain of casts.
pub fn is_used_once(f: &Function, value: Value) -> bool {
    sole_user(f, value).is_some()
}

/// The instruction other than a cast that holds the only use of `value`.
pub fn sole_user(f: &Function, value: Value) -> Option<Value> {
    let users = std::iter::successors(Some(value), |&value| f.only_use(value).map(|at| f.user(at)));
    users.skip(1).take(8).find(|&user| f.retyped(user).is_none())
}

/// The binary `opcode` on two words of any types.
pub fn arithmetic(b: &mut Builder, opcode: Opcode, left: Value, right: Value) -> Value {
    let ty = b.ty(left);
    let keeps_type = ty == Type::U8 || (opcode.is_comparison() && (ty == Type::BOOL || b.tables().is_pointer(ty)));
    let fits = b.ty(right) == ty || b.as_word(right).is_some_and(|word| word <= 1 && !b.tables().is_pointer(ty));
    let ty = if keeps_type && fits { ty } else { Type::U64 };
    let (left, right) = (b.coerce(left, ty), b.coerce(right, ty));
    b.binary(opcode, left, right)
}

/// The binary `opcode` on a word of any type and a constant.
pub fn arithmetic_with(b: &mut Builder, opcode: Opcode, left: Value, word: u64) -> Value {
    let right = b.u64(word);
    arithmetic(b, opcode, left, right)
}

/// The edge that the `cbr` `branch` takes when its condition is `truth`.
pub fn edge_for(branch: Value, truth: bool) -> Edge {
    Edge { branch, slot: (!truth).into() }
}
