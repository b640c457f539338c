//! Conditional branches: negated conditions, choices between 0 and 1, and two tests of one pair.

use smallvec::SmallVec;
use swayopt_plugin::*;

use super::{cases, comparisons::negation};
use crate::{
    const_folding::fold_branch,
    edits::{arithmetic, edge_for, is_free, is_pointer, split_pointer, with_constant, word_operands},
};

/// The most instructions in the block of a second test, and between a test of memory and its branch.
const SCAN_LIMIT: usize = 12;

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const ANY: u8 = LESS | EQUAL | GREATER;

pub fn simplify(f: &mut Function, branch: Value) {
    if fold_branch(f, branch) {
        return;
    }
    let condition = f.strip_casts(f.operand(branch, 0));
    let [yes, no] = [true, false].map(|truth| Jump::along(f, edge_for(branch, truth)));
    if yes == no {
        return f.rewrite_to_br(branch, yes.target, &yes.args);
    }
    if let Some((inner, 0)) = with_constant(f, condition, Opcode::EQ)
        && f.ty(inner) == Type::BOOL
    {
        let [yes, no] = [true, false].map(|truth| Jump::direct(f, edge_for(branch, truth)));
        return set_branch(f, branch, inner, &no, &yes);
    }
    choose_bit(f, branch, &yes, &no)
        .or_else(|| join_tests(f, branch, true, &no))
        .or_else(|| join_tests(f, branch, false, &yes))
        .or_else(|| cases::join(f, branch, &yes))
        .or_else(|| cases::skip_first(f, branch, true, &no))
        .or_else(|| cases::skip_first(f, branch, false, &yes));
}

/// Where an edge leads, and with what.
#[derive(PartialEq)]
pub struct Jump {
    pub target: Block,
    pub args: SmallVec<[Value; 4]>,
}

impl Jump {
    pub fn direct(f: &Function, edge: Edge) -> Self {
        Self { target: f.target(edge), args: f.edge_args(edge).into() }
    }

    /// As [`Self::direct`], past a block that only jumps on.
    pub fn along(f: &Function, edge: Edge) -> Self {
        let target = f.target(edge);
        let first = f.first(target).filter(|&first| f.opcode(first) == Opcode::BR && f.args(target).is_empty());
        Self::direct(f, first.map_or(edge, |branch| Edge { branch, slot: 0 }))
    }

    /// The one position where two jumps to one block pass different values.
    fn only_difference(&self, other: &Self) -> Option<usize> {
        let mut positions = self.args.iter().zip(&other.args).enumerate().filter(|(_, (a, b))| a != b);
        positions.next().filter(|_| self.target == other.target && positions.next().is_none()).map(|found| found.0)
    }

    /// Makes `branch` this jump, passing the word `value` at `position`.
    fn take_with(&self, f: &mut Function, branch: Value, position: usize, value: Value) {
        let (mut args, ty) = (self.args.clone(), f.ty(f.args(self.target)[position]));
        args[position] = f.before(branch).coerce(value, ty);
        f.rewrite_to_br(branch, self.target, &args);
    }
}

pub fn set_branch(f: &mut Function, branch: Value, condition: Value, yes: &Jump, no: &Jump) {
    f.before(branch).cbr(condition, (yes.target, &yes.args), (no.target, &no.args));
    f.erase(branch);
}

/// What `value` is on the edge where the 0 or 1 `condition` is `truth`.
fn bit_on_edge(f: &Function, value: Value, condition: Value, truth: bool) -> Option<bool> {
    let value = f.strip_casts(value);
    if value == condition { Some(truth) } else { f.as_word(value).filter(|&word| word <= 1).map(|word| word == 1) }
}

/// `if c { 1 } else { 0 }` is `c`.
fn choose_bit(f: &mut Function, branch: Value, yes: &Jump, no: &Jump) -> Option<()> {
    let (position, condition) = (yes.only_difference(no)?, f.strip_casts(f.operand(branch, 0)));
    let is_boolean = f.is_boolean(condition);
    let when_true = bit_on_edge(f, yes.args[position], condition, true)
        .filter(|_| is_boolean || f.known_word(yes.args[position]).is_some())?;
    let when_false = bit_on_edge(f, no.args[position], condition, false)?;
    let b = &mut f.before(branch);
    let value = match (when_true, when_false) {
        (true, false) if is_boolean => condition,
        (true, false) => {
            let zero = b.u64(0);
            arithmetic(b, Opcode::LT, zero, condition)
        }
        (false, true) => negation(b, condition),
        (both, _) => b.bool(both),
    };
    yes.take_with(f, branch, position, value);
    Some(())
}

/// A comparison of two words or of two 256-bit numbers in memory.
#[derive(Clone, Copy)]
struct Test {
    value: Value,
    operands: [(Value, i64); 2],
    /// The outcomes for which it is true.
    accepts: u8,
}

impl Test {
    fn of(f: &Function, value: Value) -> Option<Self> {
        let value = f.strip_casts(value);
        let (opcode, operands) = match f.matches(value, Opcode::WIDE_CMP) {
            Some(pointers) => (f.as_wide(value)?, pointers.map(|pointer| split_pointer(f, pointer))),
            None => {
                let constant = |value| f.as_word(value).map(|word| (Value::NONE, word as i64));
                (f.opcode(value), word_operands(f, value)?.map(|value| constant(value).unwrap_or((value, 0))))
            }
        };
        let accepts = match opcode {
            Opcode::LT => LESS,
            Opcode::EQ => EQUAL,
            Opcode::GT => GREATER,
            _ => return None,
        };
        Some(Self { value, operands, accepts })
    }

    /// The outcomes of `first`'s comparison for which this test, on the same pair, is true.
    fn accepts_of(self, f: &Function, first: Self) -> Option<u8> {
        let [a, b] = self.operands;
        if f.as_wide(self.value).is_some() != f.as_wide(first.value).is_some() {
            None
        } else if first.operands == [a, b] {
            Some(self.accepts)
        } else {
            (first.operands == [b, a]).then_some(self.accepts.reverse_bits() >> 5)
        }
    }

    /// Builds a comparison of the same pair, and tells whether it is true for the `outcomes` or for
    /// all the others.
    fn build(self, b: &mut Builder, outcomes: u8) -> (Value, bool) {
        let is_direct = outcomes.count_ones() <= 1;
        let opcode = match if is_direct { outcomes } else { ANY & !outcomes } {
            LESS => Opcode::LT,
            EQUAL => Opcode::EQ,
            GREATER => Opcode::GT,
            _ => return (b.bool(false), is_direct),
        };
        let operands = [0, 1].map(|index| b.operand(self.value, index));
        let test = match b.as_wide(self.value) {
            Some(_) => b.instruction(Opcode::WIDE_CMP, Type::BOOL, opcode.into(), &operands),
            None => b.binary(opcode, operands[0], operands[1]),
        };
        (test, is_direct)
    }
}

/// `a < b || a == b` and its kin are one comparison. The edge for `truth` leads to the second test,
/// and the other edge is `shortcut`.
fn join_tests(f: &mut Function, branch: Value, truth: bool, shortcut: &Jump) -> Option<()> {
    let (first, block) = (Test::of(f, f.operand(branch, 0))?, f.target(edge_for(branch, truth)));
    let end = f.terminator(block);
    if f.incoming(block).len() != 1 || !f.args(block).is_empty() || block == f.block_of(branch) {
        return None;
    }
    let arriving = if truth { first.accepts } else { ANY & !first.accepts };
    match f.opcode(end) {
        Opcode::BR => {
            let onward = Jump::direct(f, Edge { branch: end, slot: 0 });
            let position = onward.only_difference(shortcut)?;
            let early = bit_on_edge(f, shortcut.args[position], first.value, !truth)?;
            let accepts = second_test(f, branch, first, onward.args[position], block)?;
            let b = &mut f.before(branch);
            let (test, is_direct) = first.build(b, accepts & arriving | if early { ANY & !arriving } else { 0 });
            let value = if is_direct { test } else { negation(b, test) };
            shortcut.take_with(f, branch, position, value);
        }
        Opcode::CBR => {
            let rejoins = [true, false].into_iter().find(|&truth| Jump::along(f, edge_for(end, truth)) == *shortcut)?;
            let accepts = second_test(f, branch, first, f.operand(end, 0), block)?;
            let onward = Jump::direct(f, edge_for(end, !rejoins));
            // What the block computes may be used further on.
            for instruction in f.instructions(block).filter(|&instruction| instruction != end).collect::<Vec<_>>() {
                f.move_to(instruction, f.position_before(branch));
            }
            let (test, is_direct) =
                first.build(&mut f.before(branch), arriving & if rejoins { !accepts } else { accepts });
            let (yes, no) = if is_direct { (&onward, shortcut) } else { (shortcut, &onward) };
            set_branch(f, branch, test, yes, no);
        }
        _ => return None,
    }
    Some(())
}

/// The outcomes that `value` accepts, if it tests the same pair as `first` and `block` does nothing else.
fn second_test(f: &Function, branch: Value, first: Test, value: Value, block: Block) -> Option<u8> {
    let second = Test::of(f, value)?;
    let accepts = second.accepts_of(f, first)?;
    let is_idle = |instruction| {
        // Any other address might overflow where it was not computed before.
        let is_address = is_pointer(f, instruction)
            && is_free(f, instruction)
            && first.operands.contains(&split_pointer(f, instruction));
        instruction == second.value
            || instruction == f.terminator(block)
            || is_address
            || f.effects(instruction).is_empty()
    };
    if !f.instructions(block).enumerate().all(|(count, instruction)| count < SCAN_LIMIT && is_idle(instruction)) {
        return None;
    }
    if f.as_wide(first.value).is_none() {
        return Some(accepts);
    }
    let earlier = f.instructions_reversed(f.block_of(branch)).take(SCAN_LIMIT);
    let mut unwritten = earlier.take_while(|&instruction| !f.effects(instruction).intersects(Effects::ANY_WRITE));
    (f.block_of(second.value) == block && unwritten.any(|instruction| instruction == first.value)).then_some(accepts)
}
