//! Loop arguments that change only behind a branch which their first value never takes.
//!
//! The capacity of a `Vec` that was made large enough is one: while it is `n`, `i < n` shows that no
//! push grows it, and so it stays `n`.

use std::iter::successors;

use swayopt_plugin::*;

use crate::edits::{is_number, word_operands};

/// How many joins are followed back from the end of the loop.
const DEPTH_LIMIT: u32 = 4;
/// The most edges into one of those joins.
const EDGE_LIMIT: usize = 8;
/// How many dominators of an edge are searched for the branch that guards it.
const GUARD_LIMIT: usize = 6;

/// Each such argument, with its first value.
pub fn find(f: &Function, ranges: &ValueRanges, dominators: &Dominators) -> Vec<(Value, Value)> {
    let mut found = Vec::new();
    for &head in dominators.preorder().iter().filter(|&&block| !f.args(block).is_empty()) {
        let (back, forward): (Vec<Edge>, Vec<Edge>) =
            f.incoming(head).iter().partition(|&&edge| dominators.dominates(head, f.source(edge)));
        let (&[way_in], false) = (forward.as_slice(), back.is_empty()) else { continue };
        for (position, (&arg, &first)) in f.args(head).iter().zip(f.edge_args(way_in)).enumerate() {
            let guess = Guess { f, ranges, dominators, arg, first };
            if is_number(f, arg) && back.iter().all(|&edge| guess.holds_on(edge, position, DEPTH_LIMIT)) {
                found.push((arg, first));
            }
        }
    }
    found
}

/// That `arg` has so far always been `first`.
struct Guess<'a, 'f> {
    f: &'a Function<'f>,
    ranges: &'a ValueRanges,
    dominators: &'a Dominators,
    arg: Value,
    first: Value,
}

impl Guess<'_, '_> {
    /// Whether `edge` passes the argument on at `position`, or is never taken.
    fn holds_on(&self, edge: Edge, position: usize, depth: u32) -> bool {
        let (f, value) = (self.f, self.f.strip_casts(self.f.edge_args(edge)[position]));
        let is_kept = || {
            let edges = f.incoming(f.block_of(value));
            f.block_of(value) != f.block_of(self.arg)
                && (1..=EDGE_LIMIT).contains(&edges.len())
                && edges.iter().all(|&edge| self.holds_on(edge, f.imm(value) as usize, depth - 1))
        };
        value == self.arg || self.is_never_taken(edge) || depth > 0 && f.opcode(value) == Opcode::ARG && is_kept()
    }

    fn is_never_taken(&self, edge: Edge) -> bool {
        let above = successors(Some(self.f.source(edge)), |&block| self.dominators.parent(block)).take(GUARD_LIMIT);
        let guards = above.filter_map(|block| <[Edge; 1]>::try_from(self.f.incoming(block)).ok()).flatten();
        guards.chain([edge]).any(|guard| self.outcome(guard.branch) == Some(guard.slot != 0))
    }

    /// Which way `branch` goes, if it compares the argument.
    fn outcome(&self, branch: Value) -> Option<bool> {
        let f = self.f;
        let condition = (f.opcode(branch) == Opcode::CBR).then(|| f.strip_casts(f.operand(branch, 0)))?;
        let operands = word_operands(f, condition).filter(|operands| operands.contains(&self.arg))?;
        let [a, b] = operands.map(|operand| if operand == self.arg { self.first } else { operand });
        f.opcode(condition).is_comparison().then(|| self.ranges.decide(f, f.opcode(condition), a, b, branch))?
    }
}
