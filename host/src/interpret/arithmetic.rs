//! Arithmetic, by way of the evaluator that passes fold with, and the `$of` and `$err` that it leaves.

use ethnum::U256;
use swayopt_plugin::{Opcode, Register};

use super::{
    Machine, Outcome, Step, Undefined, unsupported,
    word::{Cell, Datum, ObjectId, Word},
};
use crate::ir::eval::{self, Alu, ArithmeticTrap, Computed};

type Wide = [Cell; 32];

/// `$of` and `$err`, with the step that set them.
#[derive(Default)]
pub(super) struct Status {
    overflow: u64,
    error: u64,
    step: u64,
}

impl Status {
    pub fn set(&mut self, overflow: u64, error: u64, step: u64) {
        *self = Self { overflow, error, step };
    }

    /// Keeps them through `step`, which makes no code.
    pub fn carry(&mut self, step: u64) {
        self.step += u64::from(self.step + 1 == step);
    }

    /// Only the next instruction is sure to see them: most others make code that clears them.
    pub fn read(&self, register: Register, step: u64) -> Word {
        let value = if register == Register::OF { self.overflow } else { self.error };
        if self.step + 1 >= step { value.into() } else { Word::partly(0, value) }
    }
}

fn widen(word: Word) -> Wide {
    let mut wide = [Cell::ZERO; 32];
    wide[24..].copy_from_slice(&word.to_cells());
    wide
}

impl Machine<'_> {
    fn settle<T>(&mut self, result: Option<Result<Computed<T>, ArithmeticTrap>>) -> Step<T> {
        match result {
            Some(Ok(Computed { value, overflow, error })) => {
                self.status.set(overflow, error.into(), self.steps);
                Ok(value)
            }
            Some(Err(ArithmeticTrap::Overflow)) => Err(Outcome::Trap("overflow")),
            Some(Err(ArithmeticTrap::Undefined)) => Err(Outcome::Trap("arithmetic error")),
            None => unsupported("arithmetic on these operands"),
        }
    }

    #[inline]
    pub(super) fn alu(&mut self, operation: Alu, a: Word, b: Word) -> Step<Word> {
        let result = self.settle(eval::word(operation, a.bits, b.bits, self.context.flags));
        if a.is_specified() && b.is_specified() {
            return result.map(Word::from);
        }
        let opcode = if let Alu::Plain(opcode) = operation { opcode } else { Opcode::MUL };
        let word = Word::derived(opcode, a, b, *result.as_ref().unwrap_or(&0));
        let trap_is_settled = match opcode {
            Opcode::DIV | Opcode::MOD => b.is_specified(),
            _ => !operation.is_checked() || word.is_specified() || word.is_address(),
        };
        if !trap_is_settled {
            self.memory.flag(Undefined::Unspecified);
        }
        result.map(|_| word).map_err(|trap| if word.is_address() { Outcome::Fault("address overflow") } else { trap })
    }

    pub(super) fn wide(&mut self, opcode: Opcode, inputs: &[Wide]) -> Step<Wide> {
        let [mut numbers, mut unspecified] = [[U256::ZERO; 3]; 2];
        for (at, input) in inputs.iter().enumerate() {
            numbers[at] = U256::from_be_bytes(input.map(|cell| cell.bits));
            unspecified[at] = U256::from_be_bytes(input.map(|cell| cell.unspecified));
        }
        let any = unspecified[0] | unspecified[1] | unspecified[2];
        if any != 0 && Alu::Plain(opcode).is_checked() {
            self.memory.flag(Undefined::Unspecified);
        }
        let value = self.settle(eval::wide(opcode, &numbers[..inputs.len()], self.context.flags))?;
        let unspecified = match opcode {
            _ if any == 0 => any,
            Opcode::AND | Opcode::OR | Opcode::XOR | Opcode::NOT => any,
            _ if opcode.is_comparison() => U256::ONE,
            _ => U256::MAX,
        };
        let (bits, unspecified) = (value.to_be_bytes(), unspecified.to_be_bytes());
        Ok(std::array::from_fn(|at| Cell { bits: bits[at], unspecified: unspecified[at], object: ObjectId::NONE }))
    }

    /// The 256 bits at `word`, or `word` itself.
    pub(super) fn wide_operand(&mut self, word: Word, is_address: bool) -> Step<Wide> {
        let mut wide = widen(word);
        if is_address {
            wide.copy_from_slice(self.memory.read(word, 32)?);
        }
        Ok(wide)
    }

    /// Arithmetic on 256-bit values, before lowering.
    pub(super) fn wide_on_values(&mut self, opcode: Opcode, a: &Datum, b: &Datum) -> Step<Datum> {
        let wide = |datum: &Datum| match datum {
            Datum::Word(word) => Ok(widen(*word)),
            Datum::Bytes(cells) => Wide::try_from(&**cells).or_else(|_| unsupported("arithmetic on an aggregate")),
        };
        let result = self.wide(opcode, &[wide(a)?, wide(b)?][..if opcode == Opcode::NOT { 1 } else { 2 }])?;
        Ok(match opcode.is_comparison() {
            true => Datum::Word(Word::from_cells(&result[31..])),
            false => Datum::Bytes(result.into()),
        })
    }

    /// A `wide` instruction. Unless it compares, its first operand is the destination.
    pub(super) fn wide_in_memory(&mut self, opcode: Opcode, operands: &[Word]) -> Step<Word> {
        let sources = &operands[usize::from(!opcode.is_comparison())..];
        let mut inputs = [[Cell::ZERO; 32]; 3];
        for (at, &source) in sources.iter().enumerate() {
            inputs[at] = self.wide_operand(source, at == 0 || !matches!(opcode, Opcode::LSH | Opcode::RSH))?;
        }
        let result = self.wide(opcode, &inputs[..sources.len()])?;
        if opcode.is_comparison() {
            return Ok(Word::from_cells(&result[31..]));
        }
        self.memory.write(operands[0], &result).map(|()| Word::ZERO)
    }
}
