//! Rewrites valid IR that the back end refuses or compiles wrongly:
//!
//! - the unit result of a store, a copy and the like as an operand, which has no register;
//! - a `cbr` with both edges to one block that has arguments;
//! - a contract call after a read of `$ret` in the same block. The back end does not know that the
//!   call changes `$ret`, and would load through the new value. It forgets all it knows at a label.

use swayopt_plugin::{Block, Edge, Function, Opcode, Pass, Register, Type, Value};

pub const PASS: Pass = Pass::function("lower-quirks", "Rewrite valid forms that the back end mishandles", run)
    .category("lowering")
    .mandatory();

fn run(f: &mut Function) {
    let mut calls_contract = false;
    for value in f.values() {
        if is_missing_operand(f, value) {
            let unit = f.word(Type::UNIT, 0);
            f.replace_uses(value, unit);
        } else if meets_itself(f, value) {
            f.split_edge(Edge { branch: value, slot: 1 });
        }
        calls_contract |= is_contract_call(f, value);
    }
    if calls_contract {
        for call in f.blocks().flat_map(|block| calls_after_ret_reads(f, block)).collect::<Vec<_>>().into_iter().rev() {
            let block = f.block_of(call);
            let rest = f.split_block(call, "contract_call");
            f.append(block).br(rest, &[]);
        }
    }
}

/// Whether `value` is used, although the back end gives it no register.
pub fn is_missing_operand(f: &Function, value: Value) -> bool {
    let opcode = f.opcode(value);
    let has_register =
        matches!(opcode, Opcode::ASM | Opcode::CALL | Opcode::LOAD | Opcode::BITCAST | Opcode::CONTRACT_CALL);
    f.ty(value) == Type::UNIT && opcode.is_instruction() && !has_register && f.is_used(value)
}

/// Whether `branch` is a `cbr` that passes arguments to one block along both edges.
pub fn meets_itself(f: &Function, branch: Value) -> bool {
    let target = |slot| f.target(Edge { branch, slot });
    f.opcode(branch) == Opcode::CBR && target(0) == target(1) && !f.args(target(0)).is_empty()
}

fn is_contract_call(f: &Function, value: Value) -> bool {
    let has_call = |asm| f.tables().asm_data(asm).ops.iter().any(|op| op.mnemonic.as_str() == "call");
    f.opcode(value) == Opcode::CONTRACT_CALL || f.as_asm(value).is_some_and(has_call)
}

fn reads_ret(f: &Function, value: Value) -> bool {
    let is_ret = |register: Register| matches!(register, Register::RET | Register::RETL);
    match f.as_asm(value).map(|asm| f.tables().asm_data(asm)) {
        Some(asm) => is_ret(asm.result) || asm.ops.iter().any(|op| op.registers.iter().copied().any(is_ret)),
        None if f.opcode(value) == Opcode::READ_REGISTER => is_ret(Register(f.imm(value) as u32)),
        None => f.opcode(value) == Opcode::CONTRACT_CALL,
    }
}

/// The contract calls of `block` that would make the back end's idea of a copy of `$ret` stale.
pub fn calls_after_ret_reads(f: &Function, block: Block) -> Vec<Value> {
    let (mut calls, mut holds_ret) = (Vec::new(), false);
    for instruction in f.instructions(block) {
        if is_contract_call(f, instruction) && std::mem::take(&mut holds_ret) {
            calls.push(instruction);
        }
        holds_ret |= reads_ret(f, instruction) && f.is_used(instruction);
    }
    calls
}
