//! How far one trip round a loop moves each of its arguments.

use rustc_hash::FxHashMap;

use super::{EQUAL, GREATER, LESS};
use crate::{Dominators, FlagStates, Function, ir::*};

/// How many values are followed back from the end of a loop, for one argument.
const VALUE_LIMIT: usize = 128;
/// Further than any two words lie apart.
const FAR: i128 = 1 << 64;

/// The least and the most by which a value exceeds the loop's argument.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub least: i128,
    pub most: i128,
}

impl Step {
    pub const UNKNOWN: Self = Self { least: -FAR, most: FAR };

    /// The step of `arg` along the `back` edges of its block.
    pub fn of(f: &Function<'_>, flags: &FlagStates, dominators: &Dominators, arg: Value, back: &[Edge]) -> Self {
        let mut tracer = Tracer { f, flags, dominators, arg, known: FxHashMap::default() };
        tracer.union(back.iter().map(|&edge| f.edge_args(edge)[f.imm(arg) as usize]))
    }

    /// How the argument can compare with its first value.
    pub fn order(self) -> u32 {
        EQUAL | if self.least < 0 { LESS } else { 0 } | if self.most > 0 { GREATER } else { 0 }
    }
}

/// Whether `instruction` traps rather than give an inexact result. The check of address arithmetic
/// does not count, since a pass may drop it.
pub(super) fn is_checked(f: &Function<'_>, flags: &FlagStates, instruction: Value) -> bool {
    flags.at(instruction).checks(f.opcode(instruction)) && !f.tables().is_pointer(f.ty(instruction))
}

struct Tracer<'a, 'f> {
    f: &'a Function<'f>,
    flags: &'a FlagStates,
    dominators: &'a Dominators,
    arg: Value,
    known: FxHashMap<Value, Step>,
}

impl Tracer<'_, '_> {
    fn union(&mut self, values: impl Iterator<Item = Value>) -> Step {
        let steps = values.map(|value| self.step(value));
        steps.reduce(|a, b| Step { least: a.least.min(b.least), most: a.most.max(b.most) }).unwrap_or(Step::UNKNOWN)
    }

    fn step(&mut self, value: Value) -> Step {
        let value = self.f.strip_casts(value);
        if value == self.arg {
            return Step { least: 0, most: 0 };
        }
        if let Some(&step) = self.known.get(&value) {
            return step;
        }
        if self.known.len() == VALUE_LIMIT {
            return Step::UNKNOWN;
        }
        // An irreducible loop meets this entry again.
        self.known.insert(value, Step::UNKNOWN);
        let Step { least, most } = self.derive(value);
        let step = Step { least: least.max(-FAR), most: most.min(FAR) };
        self.known.insert(value, step);
        step
    }

    fn derive(&mut self, value: Value) -> Step {
        let (f, opcode) = (self.f, self.f.opcode(value));
        let block = f.block_of(value);
        let heads_loop = || f.predecessors(block).any(|source| self.dominators.dominates(block, source));
        if opcode == Opcode::ARG && f.incoming(block).len() <= VALUE_LIMIT && !heads_loop() {
            return self.union(f.arg_sources(value));
        }
        let (&[a, b], true) = (f.operands(value), opcode.is_binary()) else { return Step::UNKNOWN };
        let (inner, by, is_checked) = (self.step(a), f.bounds(b), is_checked(f, self.flags, value));
        let (low, high) = (i128::from(by.low), i128::from(by.high));
        match opcode {
            Opcode::ADD if is_checked => Step { least: inner.least + low, most: inner.most + high },
            Opcode::SUB if is_checked => Step { least: inner.least - high, most: inner.most - low },
            Opcode::MUL if is_checked && low > 0 => Step { most: FAR, ..inner },
            Opcode::DIV | Opcode::RSH | Opcode::AND => Step { least: -FAR, ..inner },
            _ => Step::UNKNOWN,
        }
    }
}
