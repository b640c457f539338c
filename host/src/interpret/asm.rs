//! asm blocks.

use sha2::Digest;
use swayopt_plugin::{AsmData, AsmOp, Opcode, Register};

use super::{
    Bytes, Machine, Outcome, Step,
    memory::offset,
    unsupported,
    word::{Cell, Word, bits_of, cells_equal},
};

use crate::ir::eval::Alu;

/// What an opcode puts in its first two registers.
type Results = [Option<Word>; 2];

impl Machine<'_> {
    /// Runs a block, and gives what its result register holds.
    pub(super) fn asm(&mut self, asm: &AsmData, inputs: Vec<Word>) -> Step<Word> {
        let mut inputs = inputs.into_iter();
        let unset = Word::from_cells(&[Cell::UNWRITTEN; 8]);
        let mut registers: Vec<Word> =
            asm.slots.iter().map(|slot| slot.is_input.then(|| inputs.next()).flatten().unwrap_or(unset)).collect();
        for op in &asm.ops {
            // An immediate follows the registers, so `add` and `addi` find their operands in one place.
            let mut operands = [Word::ZERO; 5];
            for (operand, &register) in operands.iter_mut().zip(&op.registers) {
                *operand = self.register(&registers, register)?;
            }
            operands[op.registers.len().min(4)] = op.immediate.unwrap_or(0).into();
            for (result, register) in self.asm_op(op, operands)?.into_iter().zip(&op.registers) {
                match (result, register.slot()) {
                    (Some(word), Some(slot)) => registers[slot] = word,
                    (Some(_), None) => return Err(Outcome::Trap("write to a reserved register")),
                    (None, _) => {}
                }
            }
        }
        if asm.result == Register::NONE { Ok(Word::ZERO) } else { self.register(&registers, asm.result) }
    }

    fn register(&mut self, declared: &[Word], register: Register) -> Step<Word> {
        register.slot().map_or_else(|| self.reserved_register(register), |slot| Ok(declared[slot]))
    }

    fn asm_op(&mut self, op: &AsmOp, [a, b, c, d, _]: [Word; 5]) -> Step<Results> {
        let (name, imm) = (op.mnemonic.as_str(), op.immediate.unwrap_or(0));
        let width = |name: &str| match &name[1..] {
            "b" => 1,
            "qw" => 2,
            "hw" => 4,
            _ => 8,
        };
        let first = match name {
            "lb" | "lqw" | "lhw" | "lw" => self.memory.load(offset(b, imm.saturating_mul(width(name))), width(name))?,
            "move" | "movi" => {
                self.status.set(0, 0, self.steps);
                b
            }
            "meq" => {
                let (left, right) = (self.bytes(b, d)?, self.bytes(c, d)?);
                cells_equal(&left.0, &right.0)
            }
            "gtf" => self.transaction_field(b, imm)?,
            "gm" => self.vm_metadata(imm)?,
            "spld" => self.slot_length(b)?,
            "srw" => return self.load_word_slot(c, imm).map(|(word, is_set)| [Some(word), Some(is_set)]),
            "srwq" => return Ok([None, Some(self.load_slots(a, c, d)?)]),
            "sww" => return Ok([None, Some(self.store_word_slot(c, a)?)]),
            "swwq" => return Ok([None, Some(self.store_slots(c, a, d)?)]),
            "scwq" => return Ok([None, Some(self.clear_slots(a, c)?)]),
            "sb" | "sqw" | "shw" | "sw" => {
                return self
                    .memory
                    .store(offset(a, imm.saturating_mul(width(name))), b, width(name))
                    .map(|()| [None; 2]);
            }
            "wqop" | "wqml" | "wqdv" | "wqam" | "wqcm" => return Ok([self.wide_op(name, [a, b, c, d], imm)?, None]),
            _ if let Some(operation) = Alu::named(name) => self.alu(operation, b, c)?,
            _ => return Ok([self.effect_op(name, [a, b, c, d])?, None]),
        };
        Ok([Some(first), None])
    }

    fn effect_op(&mut self, name: &str, operands @ [a, b, c, d]: [Word; 4]) -> Step<Option<Word>> {
        match name {
            "noop" => self.status.set(0, 0, self.steps),
            "flag" => match self.memory.decide(a) {
                flags @ ..4 => self.context.flags = flags,
                _ => return Err(Outcome::Trap("invalid flags")),
            },
            "aloc" => {
                let size = self.length(a)?;
                self.memory.allocate(size)?;
            }
            "cfe" | "cfei" => {
                let size = self.length(a)?;
                self.memory.extend_stack(size)?;
            }
            "cfs" | "cfsi" => {
                let size = self.length(a)?;
                self.memory.shrink_stack(size)?;
            }
            "s256" | "k256" => {
                let Bytes(data) = self.bytes(b, c)?;
                let bits = bits_of(&data);
                let digest = if name == "s256" { sha2::Sha256::digest(bits) } else { sha3::Keccak256::digest(bits) };
                self.memory.write(a, &Cell::computed(&digest, &data))?;
            }
            "log" => self.emit("log", operands.map(Bytes::from).into()),
            "logd" => {
                let data = self.bytes(c, d)?;
                self.emit("log-data", vec![a.into(), b.into(), data]);
            }
            _ => {
                if matches!((name, b.bits, c.bits), ("mcp" | "mcpi", _, 0) | ("mcl" | "mcli", 0, _)) {
                    self.memory.check_owned(a)?;
                }
                match name {
                    "mcp" | "mcpi" => self.copy(a, b, c),
                    "mcl" | "mcli" => self.clear(a, b),
                    "sclr" => self.clear_slots(a, b),
                    "srdd" | "srdi" => self.read_slot(a, b, c, d),
                    "swrd" | "swri" => self.write_slot(b, a, None, c),
                    "supd" | "supi" => self.write_slot(b, a, Some(c), d),
                    "smo" => self.send_message(operands),
                    "call" => self.contract_call(operands),
                    _ => return self.chain_op(name, operands),
                }?;
            }
        }
        Ok(None)
    }

    /// A 256-bit opcode, whose immediate names the operation and says which operands are addresses.
    fn wide_op(&mut self, name: &str, [a, b, c, d]: [Word; 4], imm: u64) -> Step<Option<Word>> {
        use Opcode as Op;
        const MATH: [Opcode; 8] = [Op::ADD, Op::SUB, Op::NOT, Op::OR, Op::XOR, Op::AND, Op::LSH, Op::RSH];
        // Each comparison, and whether its result is inverted.
        const TESTS: [(Opcode, bool); 6] =
            [(Op::EQ, false), (Op::EQ, true), (Op::LT, false), (Op::GT, false), (Op::GT, true), (Op::LT, true)];
        let mode = (imm & 0b1_1111) as usize;
        let (opcode, inverted) = match (name, mode) {
            ("wqam", _) => return self.wide_in_memory(Op::MOD, &[a, b, c, d]).map(|_| None),
            ("wqop", ..8) => (MATH[mode], false),
            ("wqcm", ..6) => TESTS[mode],
            ("wqml", 0 | 16) => (Op::MUL, false),
            ("wqdv", 0) => (Op::DIV, false),
            _ => return unsupported(format_args!("`{name}` with the immediate {imm}")),
        };
        let left = self.wide_operand(b, name != "wqml" || mode == 16)?;
        let right = self.wide_operand(c, imm & 32 != 0)?;
        let result = self.wide(opcode, &[left, right])?;
        if name == "wqcm" {
            return Ok(Some(self.alu(Alu::Plain(Op::XOR), Word::from_cells(&result[31..]), inverted.into())?));
        }
        self.memory.write(a, &result).map(|()| None)
    }
}
