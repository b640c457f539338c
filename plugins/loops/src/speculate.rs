//! `speculate`: replaces a short branch that only chooses between words by arithmetic on its condition.
//!
//! ```text
//! if c { x + k } else { x }      becomes      x + c * k
//! ```
//!
//! The code of both ways then always runs, so none of it may trap or write. The VM has no conditional
//! move, so only a few choices are cheap enough. It never chooses between pointers.

use swayopt_plugin::*;

use crate::{
    edits::{arithmetic, arithmetic_with},
    safety::cannot_fail,
};

pub const PASS: Pass = Pass::function("speculate", "Replace short branches that choose a word by arithmetic", run)
    .category("loops")
    .requires(&[Postorder::NAME])
    .after(&["jump-threading", "correlated-propagation"])
    .followed_by(&["simplify-cfg"]);

/// The most IR instructions in one way, casts included.
const LENGTH_LIMIT: usize = 6;
/// The gas of a `cbr` and of the jump round its other way, added up over the two ways.
const BRANCH_GAS: u64 = 3;

/// One way from a `cbr` to where the two meet.
#[derive(Clone, Copy)]
struct Way {
    /// The block on the way, or `NONE`.
    arm: Block,
    last: Edge,
}

/// A choice as `base OPCODE (c * amount)`, where `c` is 1 for the way `slot`.
#[derive(Clone, Copy)]
struct Choice {
    slot: usize,
    opcode: Opcode,
    base: Value,
    amount: Amount,
    /// The instruction on the way that this stands in for, or `NONE`.
    replaces: Value,
}

#[derive(Clone, Copy)]
enum Amount {
    Value(Value),
    Word(u64),
}

fn run(f: &mut Function) {
    let mut changed = false;
    for &block in f.analysis::<Postorder>().blocks() {
        changed |= flatten(f, block).is_some();
    }
    if changed {
        f.erase_unreachable();
    }
}

fn way(f: &Function, edge: Edge) -> Way {
    let arm = f.target(edge);
    let is_arm = f.incoming(arm).len() == 1 && f.args(arm).is_empty() && f.opcode(f.terminator(arm)) == Opcode::BR;
    if is_arm {
        Way { arm, last: Edge { branch: f.terminator(arm), slot: 0 } }
    } else {
        Way { arm: Block::NONE, last: edge }
    }
}

fn flatten(f: &mut Function, block: Block) -> Option<()> {
    let branch = Some(f.terminator(block)).filter(|&branch| f.opcode(branch) == Opcode::CBR)?;
    let (condition, ways) = (f.operand(branch, 0), [0, 1].map(|slot| way(f, Edge { branch, slot })));
    let join =
        Some(f.target(ways[0].last)).filter(|&join| join == f.target(ways[1].last) && f.is_boolean(condition))?;

    let mut choices = Vec::new();
    let (mut gas, mut allowed) = (0, BRANCH_GAS);
    for (position, &arg) in f.args(join).iter().enumerate() {
        let values = ways.map(|way| f.strip_casts(f.edge_args(way.last)[position]));
        if f.edge_args(ways[0].last)[position] != f.edge_args(ways[1].last)[position] {
            let is_number = |value: &Value| f.tables().is_word(f.ty(*value)) && !f.tables().is_pointer(f.ty(*value));
            let options = (0..2)
                .filter(|_| values.iter().chain([&arg]).all(is_number))
                .filter_map(|slot| choice(f, ways, values, slot));
            let choice = options.min_by_key(|choice| choice.gas(f))?;
            gas += 2 * choice.gas(f);
            allowed += values.iter().filter(|&&value| f.as_word(value).is_some()).count() as u64;
            allowed += u64::from(choice.replaces != Value::NONE);
            choices.push((position, choice));
        }
    }
    let mut moved = Vec::new();
    for arm in ways.iter().filter_map(|way| way.arm.get()) {
        for (index, instruction) in f.instructions(arm).take_while(|&value| value != f.terminator(arm)).enumerate() {
            if choices.iter().any(|(_, choice)| choice.replaces == instruction) {
                continue;
            }
            let harmless = Effects::READS_MEMORY | Effects::READS_FLAG | Effects::MAY_FAULT | Effects::MAY_TRAP;
            if index >= LENGTH_LIMIT || !harmless.contains(f.effects(instruction)) || !cannot_fail(f, instruction) {
                return None;
            }
            gas += f.price(instruction).gas;
            moved.push(instruction);
        }
    }
    if choices.is_empty() || gas > allowed {
        return None;
    }

    moved.into_iter().for_each(|instruction| f.move_to(instruction, f.position_before(branch)));
    let mut args = f.edge_args(ways[0].last).to_vec();
    let mut b = f.before(branch);
    for (position, Choice { slot, opcode, base, amount, .. }) in choices {
        let factor = arithmetic_with(&mut b, Opcode::XOR, condition, slot as u64);
        let change = match amount {
            Amount::Value(value) => arithmetic(&mut b, Opcode::MUL, factor, value),
            Amount::Word(word) => arithmetic_with(&mut b, Opcode::MUL, factor, word),
        };
        let (chosen, ty) = (arithmetic(&mut b, opcode, base, change), b.ty(b.args(join)[position]));
        args[position] = b.coerce(chosen, ty);
    }
    f.rewrite_to_br(branch, join, &args);
    Some(())
}

/// How to get `values[slot]` on that way, and the other value on the other.
fn choice(f: &Function, ways: [Way; 2], values: [Value; 2], slot: usize) -> Option<Choice> {
    let (taken, base) = (values[slot], values[1 - slot]);
    let choice = |opcode, amount, replaces| Some(Choice { slot, opcode, base, amount, replaces });
    match (f.as_word(taken), f.as_word(base), f.opcode(taken), f.operands(taken)) {
        (Some(taken), Some(base), ..) => choice(Opcode::XOR, Amount::Word(taken ^ base), Value::NONE),
        (_, Some(0), ..) => choice(Opcode::XOR, Amount::Value(taken), Value::NONE),
        (Some(1), ..) if f.is_boolean(base) => choice(Opcode::OR, Amount::Word(1), Value::NONE),
        // With 0 as its right operand it changes nothing, and so keeps its check for the one way.
        (.., opcode @ (Opcode::ADD | Opcode::SUB | Opcode::OR | Opcode::XOR), &[a, b]) => {
            let is_own = f.block_of(taken) == ways[slot].arm
                && f.only_use(taken).is_some_and(|at| f.user(at) == ways[slot].last.branch);
            choice(opcode, Amount::Value(b), taken).filter(|_| is_own && f.strip_casts(a) == base)
        }
        _ => None,
    }
}

impl Choice {
    fn gas(&self, f: &Function) -> u64 {
        let amount = match self.amount {
            Amount::Value(value) => f.as_word(value),
            Amount::Word(word) => Some(word),
        };
        let scaling = amount.map_or(1, |word| u64::from(word != 1) + u64::from(word > fuel::MAX_SHORT_IMMEDIATE));
        let is_large = |word: u64| u64::from(word > fuel::MAX_SHORT_IMMEDIATE);
        self.slot as u64 + scaling + f.as_word(self.base).map_or(1, |word| u64::from(word != 0) + is_large(word))
    }
}
