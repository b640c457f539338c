//! Rewrites valid IR that the back end refuses or compiles wrongly:
//!
//! - the unit result of a store, a copy and the like as an operand, which has no register;
//! - a `cbr` with both edges to one block that has arguments;
//! - a `cbr` whose condition the back end can work out. It removes the code that this cuts off, but takes
//!   whatever follows a `ret` or a `retd` to be reachable, and then misses the registers that it uses;
//! - a contract call after a read of `$ret` in the same block. The back end does not know that the
//!   call changes `$ret`, and would load through the new value. It forgets all it knows at a label;
//! - a read of `$of` or `$err` after an operation that clears them. The back end may drop that operation,
//!   and the read would see an earlier one's;
//! - a write that may have no bytes, in a function with a frame. The VM traps on one at `$sp`, which is
//!   where the last local ends, so the frame gets a spare word.

use swayopt_plugin::{Access, Block, Edge, Effects, Function, Opcode, Pass, Register, Type, Value};

use crate::back_end::Model;

pub const PASS: Pass = Pass::function("lower-quirks", "Rewrite valid forms that the back end mishandles", run)
    .category("lowering")
    .mandatory();

/// As many rounds as the back end gives its own passes.
const FOLDING_ROUNDS: usize = 20;

fn run(f: &mut Function) {
    for _ in 0..FOLDING_ROUNDS {
        let edges = decided_edges(f);
        if edges.is_empty() {
            break;
        }
        edges.into_iter().for_each(|edge| f.take_edge(edge));
        f.erase_unreachable();
    }
    fold_clear_status(f);
    let (mut calls_contract, mut may_write_nothing) = (false, false);
    for value in f.values() {
        if !f.opcode(value).is_instruction() {
            continue;
        }
        if is_missing_operand(f, value) {
            let unit = f.word(Type::UNIT, 0);
            f.replace_uses(value, unit);
        } else if meets_itself(f, value) {
            f.split_edge(Edge { branch: value, slot: 1 });
        }
        calls_contract |= is_contract_call(f, value);
        may_write_nothing |= may_be_empty_write(f, value);
    }
    if may_write_nothing {
        end_frame_with_spare_word(f);
    }
    if calls_contract {
        for call in f.blocks().flat_map(|block| calls_after_ret_reads(f, block)).collect::<Vec<_>>().into_iter().rev() {
            let block = f.block_of(call);
            let rest = f.split_block(call, "contract_call");
            f.append(block).br(rest, &[]);
        }
    }
}

fn fold_clear_status(f: &mut Function) {
    let candidates = f.values_of(Opcode::ASM).chain(f.values_of(Opcode::READ_REGISTER));
    let mut readers: Vec<_> = candidates.filter(|&value| f.effects(value).contains(Effects::READS_STATUS)).collect();
    if readers.is_empty() {
        return;
    }
    let model = Model::of_constants(f);
    let clears_status = |value: Value| {
        let is_alu = f.opcode(value).is_binary() || f.opcode(value) == Opcode::NOT;
        is_alu && (f.opcode(value).is_inert() || model.folds(value))
    };
    readers.retain(|&reader| {
        let mut earlier = std::iter::successors(f.previous(reader), |&value| f.previous(value));
        earlier.find(|&value| !f.opcode(value).is_cast()).is_some_and(clears_status)
    });
    readers.into_iter().for_each(|reader| read_zero_for_status(f, reader));
}

/// Only the first opcode of a block, or the result of an empty one, sees what came before the block.
fn read_zero_for_status(f: &mut Function, reader: Value) {
    let Some(mut asm) = f.as_asm(reader).map(|asm| f.tables().asm_data(asm).clone()) else {
        let zero = f.u64(0);
        return f.replace_word(reader, zero);
    };
    let registers = match asm.ops.first_mut() {
        Some(op) => op.registers.as_mut_slice(),
        None => std::slice::from_mut(&mut asm.result),
    };
    registers.iter_mut().filter(|it| matches!(**it, Register::OF | Register::ERR)).for_each(|it| *it = Register::ZERO);
    let (asm, operands) = (f.intern_asm(&asm), f.operands(reader).to_vec());
    f.rewrite(reader, Opcode::ASM, f.ty(reader), asm.into(), &operands);
}

fn may_be_empty_write(f: &Function, value: Value) -> bool {
    if !matches!(f.opcode(value), Opcode::ASM | Opcode::STATE_READ_SLOT | Opcode::STATE_LOAD_QUAD_WORD) {
        return false;
    }
    let (effects, accesses) = (f.effects(value), f.accesses(value));
    let longest = accesses.iter().filter(|access| access.writes).map(|access| access.size).max();
    effects.contains(Effects::WRITES_ANY_MEMORY)
        || (effects.contains(Effects::WRITES_MEMORY) && longest.is_none_or(|size| size == Access::UNKNOWN_SIZE))
}

/// Locals lie in the order of their names, and then of their age.
fn end_frame_with_spare_word(f: &mut Function) {
    let on_stack = f.locals().filter(|&local| f.local(local).fixed_value().is_none());
    let Some(last) = on_stack.max_by_key(|&local| f.tables().text(f.local(local).name)) else { return };
    if f.size_of(f.local(last).ty) == 0 || f.values().any(|value| f.as_local(value) == Some(last)) {
        let name = format!("{}_spare", f.tables().text(f.local(last).name));
        f.add_local(&name, Type::U64);
    }
}

/// The edge that each `cbr` with a known condition takes.
fn decided_edges(f: &Function) -> Vec<Edge> {
    if !f.may_have(Opcode::CBR) {
        return Vec::new();
    }
    let model = Model::of_constants(f);
    let branches = model.blocks.iter().map(|&block| f.terminator(block)).filter(|&last| f.opcode(last) == Opcode::CBR);
    branches
        .filter_map(|branch| Some(Edge { branch, slot: (model.known(f.operand(branch, 0))? == 0).into() }))
        .collect()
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
