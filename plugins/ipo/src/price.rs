//! The price of calls and functions that do not exist yet. Sizes are in instructions.

use swayopt_plugin::{fuel::ARGUMENT_REGISTERS, *};

use crate::calls::{is_value, returns};

/// Sizes are added up, so no instruction counts for more than this, which is past every limit.
const HUGE: u64 = 1 << 10;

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
            makes_calls: f.may_have(Opcode::CALL),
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
        2..=fuel::MAX_IMMEDIATE => 1,
        _ => 2,
    }
}

/// The size of `instruction`, without that of putting constants and addresses of objects in registers.
pub fn operation(f: &Function<'_>, instruction: Value) -> i32 {
    let loads = (0..f.operands(instruction).len()).filter(|&index| f.loads_constant(f.use_of(instruction, index)));
    match f.opcode(instruction) {
        Opcode::GET_LOCAL | Opcode::GET_GLOBAL => 0,
        Opcode::ALLOC => 2,
        _ => f.price(instruction).instructions.min(HUGE) as i32 - loads.count() as i32,
    }
}

/// Whether operand `index` of `instruction` fits in the instruction when it is `word`.
pub fn is_immediate(f: &Function<'_>, instruction: Value, index: usize, word: u64) -> bool {
    let opcode = f.opcode(instruction);
    let has_form = opcode.is_binary() && !opcode.is_comparison() && (index == 1 || opcode.is_commutative());
    matches!(opcode, Opcode::GET_ELEM_PTR | Opcode::ALLOC) || (has_form && word <= fuel::MAX_SHORT_IMMEDIATE)
}

/// The bytes that the locals of `f` take on the stack.
pub fn frame_bytes(f: &Function<'_>) -> u64 {
    let on_stack = f.locals().map(|local| f.local(local)).filter(|data| data.fixed_value().is_none());
    on_stack.map(|data| f.size_of(data.ty).next_multiple_of(8)).fold(0, u64::saturating_add)
}
