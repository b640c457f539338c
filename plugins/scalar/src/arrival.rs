//! Which way a block's branch goes for one of the edges into it.

use std::iter::successors;

use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::edits::word_operands;

/// How many blocks before the edge are searched for branches.
const PATH_LIMIT: usize = 6;
/// How many operations are followed back from the condition.
const DEPTH_LIMIT: u32 = 4;

/// What is known on arriving by one edge, which must not close a loop.
pub struct Arrival<'a, 'f> {
    f: &'a Function<'f>,
    /// The edge, then the jump by which its target goes straight on, if that is to be followed.
    edges: &'a [Edge],
    /// The conditions of the branches that lead here, with their outcomes.
    tests: SmallVec<[(Value, bool); PATH_LIMIT]>,
}

impl<'a, 'f> Arrival<'a, 'f> {
    /// At the end of `edges`.
    pub fn by(f: &'a Function<'f>, edges: &'a [Edge]) -> Self {
        Self { edges, ..Self::before(f, edges[0]) }
    }

    /// On `edge`, before its target's arguments take their values.
    pub fn before(f: &'a Function<'f>, edge: Edge) -> Self {
        let only_way_in = |edge: &Edge| <[Edge; 1]>::try_from(f.incoming(f.source(*edge))).ok().map(|[edge]| edge);
        let path = successors(Some(edge), only_way_in).take(PATH_LIMIT);
        let tests = path.filter_map(|edge| {
            let condition = (f.opcode(edge.branch) == Opcode::CBR).then(|| f.operand(edge.branch, 0))?;
            Some((f.strip_casts(condition), edge.slot == 0))
        });
        Self { f, edges: &[], tests: tests.collect() }
    }

    /// Whether `condition` holds, if that is decided.
    pub fn truth(&self, condition: Value) -> Option<bool> {
        self.bounds(condition, DEPTH_LIMIT).truth()
    }

    /// `value` without casts, or what the edges pass for it.
    fn resolve(&self, value: Value) -> Value {
        let f = self.f;
        self.edges.iter().rev().fold(f.strip_casts(value), |value, &edge| {
            let is_passed = f.opcode(value) == Opcode::ARG && f.block_of(value) == f.target(edge);
            if is_passed { f.strip_casts(f.edge_args(edge)[f.imm(value) as usize]) } else { value }
        })
    }

    fn bounds(&self, value: Value, depth: u32) -> Bounds {
        let (f, value) = (self.f, self.resolve(value));
        let own = match word_operands(f, value).filter(|_| depth > 0) {
            Some(operands) => {
                let [a, b] = operands.map(|operand| self.resolve(operand));
                let computed = || {
                    let [a, b] = [a, b].map(|operand| self.bounds(operand, depth - 1));
                    Bounds::of_binary(f.opcode(value), a, b, false)
                };
                self.repeated_test(f.opcode(value), a, b).map_or_else(computed, |truth| Bounds::exactly(truth.into()))
            }
            None => f.bounds(value),
        };
        self.tests.iter().fold(own, |bounds, &(test, truth)| self.narrowed(value, bounds, test, truth))
    }

    /// The outcome of an earlier branch on the same comparison.
    fn repeated_test(&self, opcode: Opcode, a: Value, b: Value) -> Option<bool> {
        let f = self.f;
        let is_same =
            |test| opcode.is_comparison() && f.opcode(test) == opcode && word_operands(f, test) == Some([a, b]);
        self.tests.iter().find(|&&(test, _)| is_same(test)).map(|&(_, truth)| truth)
    }

    /// `bounds` of `value`, given the outcome of `test`.
    fn narrowed(&self, value: Value, bounds: Bounds, test: Value, truth: bool) -> Bounds {
        let f = self.f;
        let within = |low, high| bounds.intersection(Bounds::between(low, high));
        if f.as_word(value).is_some() {
            return bounds;
        }
        if test == value {
            return if truth { bounds.without(0) } else { within(0, 0) };
        }
        let Some([a, b]) = word_operands(f, test).filter(|operands| operands.contains(&value)) else { return bounds };
        match (f.opcode(test), f.as_word(a), f.as_word(b), truth) {
            (Opcode::EQ, None, Some(word), true) => within(word, word),
            (Opcode::EQ, None, Some(word), false) => bounds.without(word),
            (Opcode::LT, None, Some(limit), true) => within(0, limit.saturating_sub(1)),
            (Opcode::LT, None, Some(limit), false) => within(limit, u64::MAX),
            (Opcode::LT, Some(limit), None, true) => within(limit.saturating_add(1), u64::MAX),
            (Opcode::LT, Some(limit), None, false) => within(0, limit),
            _ => bounds,
        }
    }
}
