//! What calls cost in the FuelVM back end. Sizes are in instructions.

use swayopt_plugin::*;

use crate::calls::{is_value, returns};

/// Arguments past this many travel on the stack.
pub const ARGUMENT_REGISTERS: usize = 6;

/// The size of a call that passes `arguments` words.
pub fn call(arguments: usize, has_result: bool) -> i32 {
    let stacked = if arguments > ARGUMENT_REGISTERS { arguments + 2 - ARGUMENT_REGISTERS } else { 0 };
    (1 + arguments + stacked / 2) as i32 + i32::from(has_result)
}

/// What decides the cost of entering and leaving a function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Linkage {
    pub parameters: usize,
    pub has_result: bool,
    pub has_frame: bool,
    pub makes_calls: bool,
    pub returns: bool,
}

impl Linkage {
    pub fn of(f: &Function<'_>) -> Self {
        Self {
            parameters: f.params().len(),
            has_result: is_value(f.signature().result),
            has_frame: frame_bytes(f) > 0,
            makes_calls: f.all_instructions().any(|instruction| f.opcode(instruction) == Opcode::CALL),
            returns: !returns(f).is_empty(),
        }
    }

    /// The size of the prologue and the epilogue.
    pub fn size(self) -> i32 {
        let saved_arguments = if self.makes_calls { self.parameters as i32 } else { 0 };
        let entering = 1 + 2 * i32::from(self.has_frame) + i32::from(self.makes_calls) + saved_arguments;
        let leaving = 2 + i32::from(self.has_frame) + i32::from(self.makes_calls) + i32::from(self.has_result);
        entering + if self.returns { leaving } else { 0 }
    }

    /// The gas of one call, without the body.
    pub fn gas(self) -> i32 {
        // Saving and restoring registers cost 3 each, and the two jumps 2 each.
        self.size() + call(self.parameters, self.has_result) + if self.returns { 6 } else { 3 }
    }
}

/// The size of putting `word` in a register, its place in the data section included.
pub fn constant(word: u64) -> i32 {
    match word {
        0 | 1 => 0,
        2..0x4_0000 => 1,
        _ => 2,
    }
}

/// Whether the back end merges the sum `address` into every load and store that uses it.
pub fn merges_into_accesses(f: &Function<'_>, address: Value) -> bool {
    const FEW: usize = 8;
    let mut waiting = smallvec::SmallVec::<[Value; FEW]>::from_elem(address, 1);
    for _ in 0..FEW {
        let Some(value) = waiting.pop() else { return true };
        for at in f.uses(value).take(FEW) {
            let user = f.user(at);
            let accessed = match f.opcode(user) {
                Opcode::LOAD => f.ty(user),
                Opcode::STORE if f.operand_index(at) == 0 => f.ty(f.operand(user, 1)),
                _ if f.address_step(user).is_some() => {
                    waiting.push(user);
                    continue;
                }
                _ => return false,
            };
            if f.size_of(accessed) != 8 {
                return false;
            }
        }
    }
    true
}

/// The size of `instruction`, without that of putting constants and locals' addresses in registers.
pub fn operation(f: &Function<'_>, instruction: Value) -> i32 {
    match f.opcode(instruction) {
        Opcode::NOP | Opcode::BR | Opcode::GET_LOCAL | Opcode::GET_GLOBAL | Opcode::READ_REGISTER => 0,
        Opcode::CALL => call(f.operands(instruction).len(), f.is_used(instruction)),
        _ if let Some((_, distance)) = f.address_step(instruction) => {
            i32::from(distance != 0 && !merges_into_accesses(f, instruction))
        }
        _ if let Some(asm) = f.as_asm(instruction) => f.tables().asm_data(asm).ops.len() as i32,
        Opcode::GET_ELEM_PTR | Opcode::ALLOC | Opcode::BITCAST => 2,
        _ => 1,
    }
}

/// Whether operand `index` of `instruction` fits in the instruction when it is `word`.
pub fn is_immediate(f: &Function<'_>, instruction: Value, index: usize, word: u64) -> bool {
    let opcode = f.opcode(instruction);
    let has_form = opcode.is_binary() && !opcode.is_comparison() && (index == 1 || opcode.is_commutative());
    opcode == Opcode::GET_ELEM_PTR || (has_form && word < 0x1000)
}

/// The bytes that the locals of `f` take on the stack.
pub fn frame_bytes(f: &Function<'_>) -> u64 {
    let on_stack = f.locals().map(|local| f.local(local)).filter(|data| data.fixed_value().is_none());
    on_stack.map(|data| f.size_of(data.ty).next_multiple_of(8)).fold(0, u64::saturating_add)
}

/// Whether operand `index` of `instruction` is the address of a word that it loads or stores.
pub fn is_word_address(f: &Function<'_>, instruction: Value, index: usize) -> bool {
    match f.opcode(instruction) {
        Opcode::LOAD => f.size_of(f.ty(instruction)) == 8,
        Opcode::STORE => index == 0 && f.size_of(f.ty(f.operand(instruction, 1))) == 8,
        _ => false,
    }
}
