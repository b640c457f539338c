//! Blocks of one opcode whose constant operands allow something cheaper.

use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::edits::{arithmetic, split_pointer};

/// The immediate of `wqop` that adds a register to a number in memory.
const ADD_DIRECT: u64 = 0;

pub fn simplify(f: &mut Function, block: Value) -> Option<Value> {
    let asm = f.tables().asm_data(f.as_asm(block)?);
    let [op] = asm.ops.as_slice() else { return None };
    let has_result = op.registers.first() == Some(&asm.result) && f.tables().is_word(f.ty(block));
    let input = |&register: &Register| asm.operand_of(register).map_or(Value::NONE, |index| f.operand(block, index));
    let inputs: SmallVec<[Value; 4]> = op.registers.iter().map(input).collect();
    if inputs.iter().skip(has_result.into()).any(|&input| input == Value::NONE || !f.tables().is_word(f.ty(input))) {
        return None;
    }
    match (op.mnemonic.as_str(), inputs.as_slice()) {
        ("meq", &[_, a, b, length]) if has_result => compare_memory(f, block, [a, b], f.known_word(length)?),
        ("exp", &[_, base, power]) if has_result => match f.known_word(power)? {
            0 => Some(f.u64(1)),
            1 => Some(base),
            _ => None,
        },
        ("wqop", &[sum, number, step]) if f.ty(block) == Type::UNIT && op.immediate == Some(ADD_DIRECT).into() => {
            (f.known_word(step) == Some(0) && split_pointer(f, sum) == split_pointer(f, number))
                .then(|| f.word(Type::UNIT, 0))
        }
        _ => None,
    }
}

fn compare_memory(f: &mut Function, block: Value, addresses: [Value; 2], length: u64) -> Option<Value> {
    let [first, second] = addresses.map(|address| split_pointer(f, address));
    // Two loads cost as much as `meq`, and pay only where they can keep a local out of memory.
    let reads_local = [first, second].iter().any(|&(base, _)| f.as_local(base).is_some());
    let b = &mut f.before(block);
    match length {
        _ if length == 0 || first == second => Some(b.bool(true)),
        1 | 8 if reads_local => {
            let [left, right] =
                addresses.map(|address| b.load(if length == 1 { Type::U8 } else { Type::U64 }, address));
            Some(arithmetic(b, Opcode::EQ, left, right))
        }
        32 => {
            let pointers = addresses.map(|address| b.pointing_at(address, Type::B256));
            Some(b.instruction(Opcode::WIDE_CMP, Type::BOOL, Opcode::EQ.into(), &pointers))
        }
        _ => None,
    }
}
