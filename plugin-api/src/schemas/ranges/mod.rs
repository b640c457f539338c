//! What each word can be at each instruction, and how words compare.
//!
//! A value has bounds that hold wherever it exists. Branches and passed checks add notes, which hold
//! in the code that they dominate.

mod prove;
mod steps;
mod survey;

use bytemuck::{Pod, Zeroable};

use self::prove::Prover;
use crate::{Bounds, CallBounds, Dominators, FlagStates, Function, ir::*};

const NO_NOTE: u32 = u32::MAX;
const NO_PLACE: u32 = u32::MAX;

/// The result is the mathematical one: it has not wrapped around or come from a division by zero.
const EXACT: u32 = 1;
/// The result is exact whatever `$flag` holds.
const SAFE: u32 = 2;

/// The outcomes of comparing two words, as bits of a set.
const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
struct Definition {
    bounds: Bounds,
    /// The number of an instruction in a walk of the dominator tree.
    place: u32,
    marks: u32,
}

impl Definition {
    const UNKNOWN: Self = Self { bounds: Bounds::ANY, place: NO_PLACE, marks: 0 };
}

/// Something learnt about a value.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
struct Note {
    /// Its bounds, given this note and all earlier ones.
    bounds: Bounds,
    /// A value that it was compared with, or `NONE`.
    other: Value,
    /// How it can compare with `other`.
    order: u32,
    earlier: u32,
    padding: u32,
}

/// From `place` on, the latest note on `value` is `note`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
struct Change {
    value: Value,
    place: u32,
    note: u32,
}

crate::schema! {
    /// Value ranges and known bits, with what dominating branches and passed checks imply.
    /// Nothing is known at an instruction that is unreachable or newer than the result.
    pub struct ValueRanges("value-ranges", 1) {
        definitions: Definition,
        notes: Note,
        /// Sorted by value, then by place.
        changes: Change,
        /// Where each value's changes start, and then where the last end. It is empty if there are none.
        first_changes: u32,
    }
}

impl ValueRanges {
    /// Computes them.
    pub fn of(f: &Function<'_>, dominators: &Dominators, flags: &FlagStates, calls: &CallBounds) -> Self {
        survey::run(f, dominators, flags, calls)
    }

    fn definition(&self, value: Value) -> &Definition {
        self.definitions.get(value.index()).unwrap_or(&Definition::UNKNOWN)
    }

    fn prover<'a, 'f>(&'a self, f: &'a Function<'f>, at: Value) -> Prover<'a, 'f, impl Fn(Value) -> u32> {
        let place = self.definition(at).place;
        let latest = move |value: Value| {
            let Some(&[start, end]) = self.first_changes.get(value.index()..value.index() + 2) else { return NO_NOTE };
            let changes = &self.changes[start as usize..end as usize];
            let last = changes[..changes.partition_point(|change| change.place <= place)].last();
            last.filter(|_| place != NO_PLACE).map_or(NO_NOTE, |change| change.note)
        };
        Prover { f, definitions: &self.definitions, notes: &self.notes, latest }
    }

    /// What the word `value` can be just before the instruction `at`.
    pub fn bounds(&self, f: &Function<'_>, value: Value, at: Value) -> Bounds {
        self.prover(f, at).bounds(value)
    }

    /// The outcome of the comparison `opcode` on two words just before `at`, if it is decided.
    pub fn decide(&self, f: &Function<'_>, opcode: Opcode, a: Value, b: Value, at: Value) -> Option<bool> {
        self.prover(f, at).decide(opcode, a, b)
    }

    /// Whether the word arithmetic `instruction`, where it stands, never overflows or divides by zero.
    pub fn cannot_trap(&self, instruction: Value) -> bool {
        self.definition(instruction).marks & SAFE != 0
    }
}
