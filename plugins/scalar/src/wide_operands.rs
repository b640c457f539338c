//! `wide-operands`: gives a 256-bit operation a small operand in a register.
//!
//! The VM's 256-bit opcodes can take their second input as a word. Where that input is a widened
//! `u64` or a small constant, the operation becomes an asm block of that form, and the clear, store
//! and copy that widened it are left for `dse`. Other passes see less of an asm block, so this runs late.

use std::iter::successors;

use swayopt_plugin::*;

use crate::edits::{arithmetic, erase_if_dead, feeds_status, reachable_instructions};

pub const PASS: Pass = Pass::function("wide-operands", "Pass small operands of 256-bit operations in registers", run)
    .category("scalar")
    .requires(&[Alias::NAME, Summaries::NAME]);

/// How many instructions back a word's last write is sought.
const SCAN_LIMIT: usize = 128;
/// The bit of `wqml`'s immediate that makes its first input an address.
const FIRST_IS_ADDRESS: u64 = 16;

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Constant(u64),
    Value(Value),
}

impl Word {
    fn value(self, f: &mut Function) -> Value {
        match self {
            Self::Constant(word) => f.u64(word),
            Self::Value(value) => value,
        }
    }
}

fn run(f: &mut Function) {
    if f.all_instructions().all(|instruction| f.as_wide(instruction).is_none()) {
        return;
    }
    let memory = Memory { f, alias: f.analysis(), summaries: f.analysis() };
    let mut found = Vec::new();
    for instruction in reachable_instructions(f) {
        if let Some(opcode) = f.as_wide(instruction)
            && form(opcode).is_some()
            && let &[.., a, b] = f.operands(instruction)
            && !feeds_status(f, instruction)
        {
            found.push((instruction, opcode, [a, b].map(|address| memory.small_number(address, instruction))));
        }
    }
    // A stored word may be the result of an earlier comparison, so those are replaced last.
    for (instruction, opcode, small) in found.into_iter().rev() {
        rewrite(f, instruction, opcode, small);
    }
}

/// The VM opcode and its immediate, with the second input in a register.
fn form(opcode: Opcode) -> Option<(&'static str, u64)> {
    Some(match opcode {
        Opcode::ADD => ("wqop", 0),
        Opcode::SUB => ("wqop", 1),
        Opcode::OR => ("wqop", 3),
        Opcode::XOR => ("wqop", 4),
        Opcode::AND => ("wqop", 5),
        Opcode::MUL => ("wqml", FIRST_IS_ADDRESS),
        Opcode::DIV => ("wqdv", 0),
        Opcode::EQ => ("wqcm", 0),
        Opcode::LT => ("wqcm", 2),
        Opcode::GT => ("wqcm", 3),
        _ => return None,
    })
}

fn rewrite(f: &mut Function, instruction: Value, opcode: Opcode, small: [Option<Word>; 2]) -> Option<()> {
    let operands = f.operands(instruction).to_vec();
    let &[.., first, second] = operands.as_slice() else { return None };
    let (opcode, address, other, word) = match (small, opcode) {
        ([other, Some(word)], _) => (opcode, first, other, word),
        ([Some(word), None], Opcode::LT) => (Opcode::GT, second, None, word),
        ([Some(word), None], Opcode::GT) => (Opcode::LT, second, None, word),
        ([Some(word), None], _) if opcode.is_commutative() => (opcode, second, None, word),
        _ => return None,
    };
    let ((mnemonic, immediate), word, other) = (form(opcode)?, word.value(f), other.map(|other| other.value(f)));
    let [r0, r1, r2] = [0, 1, 2].map(Register::declared);
    let b = &mut f.before(instruction);
    let new = match other {
        Some(other) if opcode.is_comparison() => arithmetic(b, opcode, other, word),
        _ if opcode.is_comparison() => {
            b.asm(&[address, word], &[AsmOp::new(mnemonic, &[r2, r0, r1], Some(immediate))], r2, Type::BOOL)
        }
        _ => {
            let (input, immediate) =
                other.filter(|_| opcode == Opcode::MUL).map_or((address, immediate), |other| (other, 0));
            let op = AsmOp::new(mnemonic, &[r0, r1, r2], Some(immediate));
            b.asm(&[operands[0], input, word], &[op], Register::NONE, Type::UNIT)
        }
    };
    f.replace(instruction, new);
    [first, second].into_iter().for_each(|address| erase_if_dead(f, address));
    Some(())
}

struct Memory<'a, 'f> {
    f: &'a Function<'f>,
    alias: Alias,
    summaries: Summaries,
}

impl Memory<'_, '_> {
    /// The 256-bit number at `address` just before `at`, if it is known to fit a word.
    fn small_number(&self, address: Value, at: Value) -> Option<Word> {
        let place = self.alias.place(self.f, address);
        let word = |offset| self.word(Place { offset: place.offset + offset, ..place }, at);
        [0, 8, 16].into_iter().all(|offset| word(offset) == Some(Word::Constant(0))).then(|| word(24))?
    }

    /// The word at `place` just before `at`.
    fn word(&self, mut place: Place, at: Value) -> Option<Word> {
        let f = self.f;
        let earlier = successors(Some(at), |&instruction| {
            let only_way_in = || <[Edge; 1]>::try_from(f.incoming(f.block_of(instruction))).ok();
            f.previous(instruction).or_else(|| only_way_in().map(|[edge]| edge.branch))
        });
        for instruction in earlier.skip(1).take(SCAN_LIMIT) {
            let wanted = place.region(8);
            if self.alias.object(wanted).exposure == Exposure::CONSTANT {
                break;
            }
            let touches = self.alias.touches(f, &self.summaries, instruction);
            let Some(write) = touches.iter().find(|touch| touch.writes && self.alias.may_overlap(touch.region, wanted))
            else {
                continue;
            };
            match f.opcode(instruction) {
                _ if !write.definite || !write.region.covers(wanted) => return None,
                Opcode::MEM_CLEAR_VAL => return Some(Word::Constant(0)),
                Opcode::STORE => {
                    let value = Some(f.operand(instruction, 1)).filter(|&value| f.tables().is_word(f.ty(value)))?;
                    return Some(f.known_word(value).map_or(Word::Value(value), Word::Constant));
                }
                Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES => {
                    let source = self.alias.place(f, f.operand(instruction, 1));
                    place = Place { offset: source.offset + (wanted.start - write.region.start), ..source };
                }
                _ => return None,
            }
        }
        self.fixed_word(place).map(Word::Constant)
    }

    fn fixed_word(&self, place: Place) -> Option<u64> {
        let (tables, object) = (self.f.tables(), self.alias.object(place.region(8)));
        let constant = match object.kind {
            _ if place.base != Value::NONE => None,
            ObjectKind::GLOBAL => tables.global(Global(object.handle)).fixed_value(),
            ObjectKind::LOCAL => self.f.local(Local(object.handle)).fixed_value(),
            _ => None,
        };
        let image = tables.constant_image(constant?)?;
        Some(u64::from_be_bytes(*image.get(usize::try_from(place.offset).ok()?..)?.first_chunk()?))
    }
}
