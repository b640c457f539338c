//! `wide-operands`: gives a 256-bit operation a small operand in a register.
//!
//! The VM's 256-bit opcodes can take their second input as a word. Where that input is a widened
//! `u64` or a small constant, the operation becomes an asm block of that form, and the clear, store
//! and copy that widened it are left for `dse`. Other passes see less of an asm block, so this runs late.

use swayopt_plugin::*;

use crate::contents::{Contents, Word};
use crate::edits::{arithmetic, feeds_status, reachable_instructions};

pub const PASS: Pass = Pass::function("wide-operands", "Pass small operands of 256-bit operations in registers", run)
    .category("scalar")
    .requires(&[Alias::NAME, Summaries::NAME]);

/// The bit of `wqml`'s immediate that makes its first input an address.
const FIRST_IS_ADDRESS: u64 = 16;

fn run(f: &mut Function) {
    if f.all_instructions().all(|instruction| f.as_wide(instruction).is_none()) {
        return;
    }
    let contents = Contents { f, alias: f.analysis(), summaries: f.analysis() };
    let mut found = Vec::new();
    for instruction in reachable_instructions(f) {
        if let Some(opcode) = f.as_wide(instruction)
            && form(opcode).is_some()
            && let &[.., a, b] = f.operands(instruction)
            && !feeds_status(f, instruction)
        {
            found.push((instruction, opcode, [a, b].map(|address| small_number(&contents, address, instruction))));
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
    [first, second].into_iter().for_each(|address| f.erase_if_dead(address));
    Some(())
}

/// The 256-bit number at `address` just before `at`, if it is known to fit a word.
fn small_number(contents: &Contents, address: Value, at: Value) -> Option<Word> {
    let place = contents.alias.place(contents.f, address);
    let word = |offset| contents.read(Place { offset: place.offset + offset, ..place }, 8, at);
    [0, 8, 16].into_iter().all(|offset| word(offset) == Some(Word::Constant(0))).then(|| word(24))?
}
