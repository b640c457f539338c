//! Answers about one place, from the notes that hold there.

use std::iter::successors;

use smallvec::SmallVec;

use super::{Definition, EQUAL, EXACT, GREATER, LESS, Note};
use crate::{Bounds, Function, ir::*};

/// How many of a value's notes are searched, latest first.
const NOTE_LIMIT: usize = 12;
/// How many values a search reaches on each side of an inequality.
const REACH_LIMIT: usize = 8;

/// Values, each with the least distance by which it lies beyond the one that the search began with.
type Reach = SmallVec<[(Value, i128); REACH_LIMIT]>;

pub(super) struct Prover<'a, 'f, Latest> {
    pub f: &'a Function<'f>,
    pub definitions: &'a [Definition],
    pub notes: &'a [Note],
    /// Gives the index of a value's latest note.
    pub latest: Latest,
}

impl<Latest: Fn(Value) -> u32> Prover<'_, '_, Latest> {
    fn definition(&self, value: Value) -> &Definition {
        self.definitions.get(value.index()).unwrap_or(&Definition::UNKNOWN)
    }

    fn notes(&self, value: Value) -> impl Iterator<Item = &Note> {
        let latest = self.notes.get((self.latest)(value) as usize);
        successors(latest, |note| self.notes.get(note.earlier as usize)).take(NOTE_LIMIT)
    }

    pub fn is_exact(&self, value: Value) -> bool {
        self.definition(value).marks & EXACT != 0
    }

    /// The bounds of `value` from its definition and its notes.
    pub fn recorded(&self, value: Value) -> Bounds {
        let value = self.f.strip_casts(value);
        match self.f.as_word(value) {
            Some(word) => Bounds::exactly(word),
            None => self.notes(value).next().map_or(self.definition(value).bounds, |note| note.bounds),
        }
    }

    /// As [`Self::recorded`], with what has been learnt about its operands since it was computed.
    pub fn bounds(&self, value: Value) -> Bounds {
        let value = self.f.strip_casts(value);
        let recorded = self.recorded(value);
        if !self.f.opcode(value).is_binary() {
            return recorded;
        }
        recorded.intersection(self.f.bounds_from(value, self.is_exact(value), |operand| self.recorded(operand)))
    }

    pub fn decide(&self, opcode: Opcode, a: Value, b: Value) -> Option<bool> {
        let (a, b) = (self.f.strip_casts(a), self.f.strip_casts(b));
        if let decided @ Some(_) = Bounds::compare(opcode, self.bounds(a), self.bounds(b)) {
            return decided;
        }
        let noted = |a, b| self.notes(a).filter(move |note| note.other == b);
        let mut order = noted(a, b).fold(LESS | EQUAL | GREATER, |order, note| order & note.order);
        if noted(b, a).any(|note| note.order & EQUAL == 0) {
            order &= !EQUAL;
        }
        for (gap, beyond) in [(self.least_gap(a, b), GREATER), (self.least_gap(b, a), LESS)] {
            order &= !(if gap >= 0 { beyond } else { 0 } | if gap > 0 { EQUAL } else { 0 });
        }
        let wanted = match opcode {
            Opcode::LT => LESS,
            Opcode::GT => GREATER,
            _ => EQUAL,
        };
        (order & wanted == 0 || order == wanted).then_some(order == wanted)
    }

    /// Whether the arithmetic `opcode` on `a` and `b` neither overflows nor divides by zero.
    pub fn is_safe(&self, opcode: Opcode, a: Value, b: Value) -> bool {
        let (a, b) = (self.f.strip_casts(a), self.f.strip_casts(b));
        // `a + (n - c)` is at most `n` when `a` is at most `c`.
        let fills_gap = |a, b| {
            let difference = self.f.matches(b, Opcode::SUB).filter(|_| self.is_exact(b));
            difference.is_some_and(|[_, c]| self.least_gap(a, self.f.strip_casts(c)) >= 0)
        };
        Bounds::is_safe(opcode, self.bounds(a), self.bounds(b))
            || match opcode {
                Opcode::SUB => self.decide(Opcode::LT, a, b) == Some(false),
                Opcode::ADD => fills_gap(a, b) || fills_gap(b, a),
                _ => false,
            }
    }

    /// A number that `b - a` is at least.
    fn least_gap(&self, a: Value, b: Value) -> i128 {
        let (above_a, below_b) = (self.reach(a, LESS), self.reach(b, GREATER));
        let ceiling = above_a.iter().map(|&(x, gap)| i128::from(self.recorded(x).high) - gap).min();
        let floor = below_b.iter().map(|&(y, gap)| i128::from(self.recorded(y).low) + gap).max();
        let meetings =
            above_a.iter().flat_map(|up| below_b.iter().filter(|down| down.0 == up.0).map(|down| up.1 + down.1));
        meetings.fold(floor.unwrap_or_default() - ceiling.unwrap_or_default(), i128::max)
    }

    /// The values that bound `start` from above (for `LESS`) or from below (for `GREATER`).
    fn reach(&self, start: Value, side: u32) -> Reach {
        let mut found = Reach::from_elem((start, 0), 1);
        let mut next = 0;
        while let Some(&(value, so_far)) = found.get(next) {
            next += 1;
            let mut visit = |other: Value, gap: i128| {
                let (other, gap) = (self.f.strip_casts(other), so_far + gap);
                if let Some(known) = found.iter_mut().find(|known| known.0 == other) {
                    known.1 = known.1.max(gap);
                } else if found.len() < REACH_LIMIT && self.f.as_word(other).is_none() {
                    found.push((other, gap));
                }
            };
            for note in self.notes(value).filter(|note| note.other != Value::NONE && note.order & !(side | EQUAL) == 0)
            {
                visit(note.other, (note.order & EQUAL == 0).into());
            }
            self.visit_operands(value, side, &mut visit);
        }
        found
    }

    /// Visits the operands that bound `value` on one side.
    fn visit_operands(&self, value: Value, side: u32, visit: &mut impl FnMut(Value, i128)) {
        let &[a, b] = self.f.operands(value) else { return };
        let (low, high) = (|value| i128::from(self.recorded(value).low), |value| i128::from(self.recorded(value).high));
        match (self.f.opcode(value), side, self.is_exact(value)) {
            (Opcode::ADD, GREATER, true) => [(a, low(b)), (b, low(a))].into_iter().for_each(|(x, gap)| visit(x, gap)),
            (Opcode::ADD, LESS, true) => visit(a, -high(b)),
            (Opcode::SUB, GREATER, true) => visit(a, -high(b)),
            (Opcode::SUB, LESS, true) => visit(a, low(b)),
            (Opcode::MUL, GREATER, true) if low(b) > 0 => {
                visit(a, low(a).saturating_mul(low(b) - 1).min(u64::MAX.into()))
            }
            (Opcode::MOD, LESS, true) => [(a, 0), (b, 1)].into_iter().for_each(|(x, gap)| visit(x, gap)),
            (Opcode::DIV | Opcode::RSH, LESS, _) => visit(a, 0),
            (Opcode::AND, LESS, _) | (Opcode::OR, GREATER, _) => [a, b].into_iter().for_each(|x| visit(x, 0)),
            _ => {}
        }
    }
}
