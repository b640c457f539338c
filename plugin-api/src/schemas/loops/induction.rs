//! The variables that a loop steps, and how often it goes round.

use super::{Loop, Loops};
use crate::{Function, ir::*};

/// How many negations of a condition are looked through.
const NEGATION_LIMIT: usize = 4;
/// A header with more arguments or edges has no induction variables, so that each question takes bounded time.
const WIDTH_LIMIT: usize = 32;

/// An argument of a loop's header that every iteration changes by the same amount. Its parts stand
/// without their casts.
#[derive(Clone, Copy, Debug)]
pub struct Induction {
    /// The argument.
    pub arg: Value,
    /// What it is on entry.
    pub start: Value,
    /// The `add` or `sub` that gives its next value.
    pub next: Value,
    /// What that adds or subtracts, which is made outside the loop.
    pub step: Value,
    /// Whether it adds.
    pub rises: bool,
}

/// What is known of two words on an edge: `a < b` or `a == b`, or the contrary.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// `LT` or `EQ`.
    pub opcode: Opcode,
    /// The left word, without its casts.
    pub a: Value,
    /// The right word, without its casts; `NONE` stands for 0.
    pub b: Value,
    /// Whether the comparison holds.
    pub holds: bool,
}

impl Comparison {
    /// What taking `edge` shows, if it is an edge of a `cbr`.
    pub fn on(f: &Function<'_>, edge: Edge) -> Option<Self> {
        let condition = (f.opcode(edge.branch) == Opcode::CBR).then(|| f.strip_casts(f.operand(edge.branch, 0)))?;
        let mut known = Self { opcode: Opcode::EQ, a: condition, b: Value::NONE, holds: edge.slot == 1 };
        for _ in 0..NEGATION_LIMIT {
            let (opcode, &[a, b]) = (f.opcode(known.a), f.operands(known.a)) else { break };
            let tests_for_zero = known.opcode == Opcode::EQ && known.b.get().is_none_or(|b| f.as_word(b) == Some(0));
            if !(tests_for_zero && opcode.is_comparison() && f.tables().is_word(f.ty(a))) {
                break;
            }
            let (opcode, [a, b]) = if opcode == Opcode::GT { (Opcode::LT, [b, a]) } else { (opcode, [a, b]) };
            known = Self { opcode, a: f.strip_casts(a), b: f.strip_casts(b), holds: !known.holds };
        }
        Some(known)
    }

    /// Whether it shows that `low < high`.
    pub fn shows_less(self, f: &Function<'_>, low: Value, high: Value) -> bool {
        let word = |value: Value| value.get().map_or(Some(0), |value| f.as_word(value));
        let same = |a, b| a == b || word(a).is_some_and(|a| Some(a) == word(b));
        match (self.opcode, self.holds) {
            (Opcode::LT, true) => same(self.a, low) && same(self.b, high),
            (Opcode::EQ, false) => word(low) == Some(0) && same(self.a, high) && same(self.b, low),
            _ => false,
        }
    }
}

/// An induction variable with a constant step, and the test that keeps its loop going until the
/// variable has reached a bound.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    /// The variable.
    pub induction: Induction,
    /// The size of its step.
    pub step: u64,
    /// The first value that stops the loop; `NONE` stands for 0. It is made outside the loop.
    pub bound: Value,
    /// The edge that stays in the loop. It is the back edge, or it leaves the header.
    pub stays: Edge,
    /// Whether the test is of the next value, on the back edge. The loop then counts as such only if
    /// it is entered short of the bound, which the caller must show.
    pub tests_next: bool,
}

impl Counter {
    /// How often the loop's test lets an iteration start, if that is a constant. Another exit may
    /// end the loop sooner.
    pub fn trip_count(&self, f: &Function<'_>) -> Option<u64> {
        let start = f.as_word(self.induction.start)?;
        let bound = self.bound.get().map_or(Some(0), |bound| f.as_word(bound))?;
        let distance = if self.induction.rises { bound.saturating_sub(start) } else { start.saturating_sub(bound) };
        (distance > 0 || !self.tests_next).then(|| distance.div_ceil(self.step))
    }
}

fn only<T: PartialEq>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|first| items.all(|other| other == *first))
}

impl Loops {
    /// `arg` as an induction variable of `it`.
    pub fn induction(&self, f: &Function<'_>, it: Loop, arg: Value) -> Option<Induction> {
        if f.opcode(arg) != Opcode::ARG || f.block_of(arg) != it.header || !f.tables().is_word(f.ty(arg)) {
            return None;
        }
        if f.args(it.header).len().max(f.incoming(it.header).len()) > WIDTH_LIMIT {
            return None;
        }
        let passed = |edge| f.strip_casts(f.edge_args(edge)[f.imm(arg) as usize]);
        let next = only(self.back_edges(f, it).map(passed))?;
        let (opcode @ (Opcode::ADD | Opcode::SUB), &[a, b]) = (f.opcode(next), f.operands(next)) else { return None };
        let step = match [a, b].map(|operand| f.strip_casts(operand)) {
            [a, step] if a == arg => step,
            [step, b] if b == arg && opcode == Opcode::ADD => step,
            _ => return None,
        };
        let start = only(self.entries(f, it).map(passed))?;
        self.is_invariant(f, it, step).then_some(Induction { arg, start, next, step, rises: opcode == Opcode::ADD })
    }

    /// The induction variables of `it`.
    pub fn inductions<'a>(&'a self, f: &'a Function<'_>, it: Loop) -> impl Iterator<Item = Induction> + 'a {
        f.args(it.header).iter().filter_map(move |&arg| self.induction(f, it, arg))
    }

    /// The counter of `it`, which is tested on its only back edge or in its header.
    pub fn counter(&self, f: &Function<'_>, it: Loop) -> Option<Counter> {
        let is_test = |edge: &Edge| {
            let other = edge.sibling();
            f.opcode(edge.branch) == Opcode::CBR && !self.contains(it, f.target(other))
        };
        let at_bottom =
            only(self.back_edges(f, it)).filter(is_test).and_then(|edge| self.counter_on(f, it, edge, true));
        at_bottom.or_else(|| self.counter_on(f, it, f.outgoing(it.header).find(is_test)?, false))
    }

    fn counter_on(&self, f: &Function<'_>, it: Loop, stays: Edge, tests_next: bool) -> Option<Counter> {
        let test = Comparison::on(f, stays)?;
        self.inductions(f, it).find_map(|induction| {
            let (tested, step) = (if tests_next { induction.next } else { induction.arg }, f.as_word(induction.step)?);
            let bound = [(test.a, test.b), (test.b, test.a)].into_iter().find(|pair| pair.0 == tested)?.1;
            let limits = bound.get().map_or(crate::Bounds::exactly(0), |bound| f.bounds(bound));
            let is_sound = match (test.opcode, test.holds, induction.rises) {
                // The last step must not wrap round to the other side of the bound.
                (Opcode::LT, true, true) => test.a == tested && limits.high.checked_add(step.checked_sub(1)?).is_some(),
                (Opcode::LT, true, false) => test.b == tested && limits.low >= step.checked_sub(1)?,
                (Opcode::EQ, false, true) => step == 1 && (tests_next || f.as_word(induction.start) == Some(0)),
                (Opcode::EQ, false, false) => step == 1 && (tests_next || limits.high == 0),
                _ => false,
            };
            let is_fixed = bound.get().is_none_or(|bound| self.is_invariant(f, it, bound));
            (is_sound && is_fixed).then_some(Counter { induction, step, bound, stays, tests_next })
        })
    }
}
