//! `fold-flags`: uses what `$flag` is known to hold.
//!
//! Reads of it become constants, which settles the range checks of narrow integers. A write goes
//! when it changes nothing, or when the next write in its block comes before any reader. Arithmetic
//! whose check is known to be off is folded on constants and erased when unused.
//!
//! It leaves every write whose value might have other bits than the two flags, since that traps.

use swayopt_plugin::*;

use crate::{
    const_folding::{asm_operation, high_product},
    edits::feeds_status,
};

pub const PASS: Pass = Pass::function("fold-flags", "Fold reads and needless writes of $flag", run)
    .category("scalar")
    .requires(&[Flags::NAME])
    .followed_by(&["instcombine"]);

fn run(f: &mut Function) {
    loop {
        let edits = f.changes().len();
        let states = f.analysis::<Flags>().states(f);
        let matters = |&value: &Value| {
            matches!(f.opcode(value), Opcode::ASM | Opcode::READ_REGISTER)
                || FlagSet::bit_for(f.opcode(value)).is_some() && states.at(value) != FlagSet::CLEAR
        };
        let instructions: Vec<_> = f.all_instructions().filter(matters).collect();
        let mut has_writes = false;
        for &instruction in &instructions {
            has_writes |= !f.is_erased(instruction) && fold(f, instruction, states.at(instruction));
        }
        if !has_writes {
            return;
        }
        f.blocks().collect::<Vec<_>>().into_iter().for_each(|block| erase_overwritten(f, block));
        if f.changes().len() == edits {
            return;
        }
    }
}

/// Folds `instruction`, and tells whether it is a write that stays.
fn fold(f: &mut Function, instruction: Value, flag: FlagSet) -> bool {
    if let Some(value) = f.as_flag_write(instruction) {
        let changes_nothing = flag.only().is_some() && flag.only() == f.bounds(value).only();
        return !(changes_nothing && erase_write(f, instruction));
    }
    let opcode = high_product(f, instruction).map_or(f.opcode(instruction), |_| Opcode::MUL);
    let is_unchecked = FlagSet::bit_for(opcode).is_some_and(|bit| flag.bit(bit) == Some(true));
    let word = match flag {
        _ if f.is_flag_read(instruction) => flag.only(),
        _ if is_unchecked && !f.is_used(instruction) => Some(0),
        FlagSet::CLEAR => None,
        _ => evaluate_unchecked(f, instruction, flag, |operand| f.known_word(operand)),
    };
    if let Some(word) = word.filter(|_| !feeds_status(f, instruction)) {
        let word = f.u64(word);
        f.replace_word(instruction, word);
    }
    false
}

/// The word that the operation `value` gives, if `word_of` knows its operands and `flag` turns its check off.
pub fn evaluate_unchecked(
    f: &Function,
    value: Value,
    flag: FlagSet,
    word_of: impl Fn(Value) -> Option<u64>,
) -> Option<u64> {
    let allows = |bit| flag.bit(bit) == Some(true);
    if let Some([a, b]) = high_product(f, value).filter(|_| allows(FlagSet::WRAPPING)) {
        return Some(((u128::from(word_of(a)?) * u128::from(word_of(b)?)) >> 64) as u64);
    }
    if let Some((op, a, b)) = asm_operation(f, value, &word_of) {
        let bit = match op.as_str() {
            "exp" | "expi" => FlagSet::WRAPPING,
            "mlog" | "mroo" => FlagSet::UNSAFE_MATH,
            _ => return None,
        };
        return allows(bit).then(|| f.evaluate_asm(op, a, b).unwrap_or(0));
    }
    let (opcode, &[a, b]) = (f.opcode(value), f.operands(value)) else { return None };
    FlagSet::bit_for(opcode).filter(|&bit| allows(bit))?;
    let (a, b) = (word_of(a)?, word_of(b)?);
    Some(match opcode {
        Opcode::ADD => a.wrapping_add(b),
        Opcode::SUB => a.wrapping_sub(b),
        Opcode::MUL => a.wrapping_mul(b),
        _ => f.evaluate(opcode, a, b).unwrap_or(0),
    })
}

fn erase_write(f: &mut Function, write: Value) -> bool {
    let value = f.as_flag_write(write).filter(|&value| f.bounds(value).high <= 3);
    let Some(value) = value.filter(|_| !f.is_used(write) && !feeds_status(f, write)) else { return false };
    f.erase(write);
    f.erase_if_dead(value);
    true
}

/// Address arithmetic may lose its trap, but must not gain one.
fn may_wrap_address(f: &Function, instruction: Value) -> bool {
    matches!(f.opcode(instruction), Opcode::ADD | Opcode::SUB | Opcode::GET_ELEM_PTR)
        && f.address_step(instruction).is_none()
}

fn erase_overwritten(f: &mut Function, block: Block) {
    let mut unread = None;
    for instruction in f.instructions(block).collect::<Vec<_>>() {
        if f.as_flag_write(instruction).is_some() {
            if let Some(earlier) = unread.replace(instruction) {
                erase_write(f, earlier);
            }
        } else if f.effects(instruction).intersects(Effects::READS_FLAG | Effects::CONTROL)
            || may_wrap_address(f, instruction)
        {
            unread = None;
        }
    }
}
