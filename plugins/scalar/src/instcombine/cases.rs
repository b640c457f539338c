//! Cases of one `match` that lead to the same place, as when a tag is checked and copied.

use swayopt_plugin::*;

use super::branches::{Jump, set_branch};
use crate::{
    arrival::Arrival,
    edits::{arithmetic_with, edge_for, with_constant},
};

/// The comparison and the branch that are all there is at the end of `edge`, which alone leads there.
fn next_test(f: &Function, edge: Edge) -> Option<(Value, Value)> {
    let block = f.target(edge);
    let (test, end) = (f.first(block)?, f.terminator(block));
    let is_alone = f.incoming(block).len() == 1 && f.args(block).is_empty() && f.next(test) == Some(end);
    let decides = f.opcode(end) == Opcode::CBR && f.only_use(test) == Some(f.use_of(end, 0));
    (is_alone && decides && f.opcode(test).is_comparison()).then_some((test, end))
}

/// A test is needless if the test on its edge for `truth` would send the other case to the same
/// place, `shortcut`.
pub fn skip_first(f: &mut Function, branch: Value, truth: bool, shortcut: &Jump) -> Option<()> {
    let (onward, other) = (edge_for(branch, truth), edge_for(branch, !truth));
    let (test, end) = next_test(f, onward)?;
    let outcome = [true, false].into_iter().find(|&outcome| Jump::along(f, edge_for(end, outcome)) == *shortcut)?;
    (Arrival::before(f, other).truth(test) == Some(outcome)).then(|| f.take_edge(onward))
}

/// `x < n`, or `x == 0`, and then `x == n` are together `x < n + 1`.
pub fn join(f: &mut Function, branch: Value, first: &Jump) -> Option<()> {
    let condition = f.strip_casts(f.operand(branch, 0));
    let is_zero = with_constant(f, condition, Opcode::EQ).filter(|&(_, word)| word == 0).map(|(x, _)| (x, 1));
    let (x, count) = is_zero.or_else(|| with_constant(f, condition, Opcode::LT))?;
    let (test, end) = next_test(f, edge_for(branch, false))?;
    let is_next_case = with_constant(f, test, Opcode::EQ) == Some((x, count));
    let second =
        is_next_case.then(|| Jump::along(f, edge_for(end, true))).filter(|second| second.target == first.target)?;
    let is_x = |value, case: Option<u64>| f.strip_casts(value) == x || case.is_some() && f.known_word(value) == case;
    let pairs = || first.args.iter().copied().zip(second.args.iter().copied());
    let limit = count.checked_add(1)?;
    if !pairs().all(|(a, b)| a == b || is_x(a, (count == 1).then_some(0)) && is_x(b, Some(count))) {
        return None;
    }
    let otherwise = Jump::direct(f, edge_for(end, false));
    let builder = &mut f.before(branch);
    let args = pairs().map(|(a, b)| {
        let ty = builder.ty(a);
        if a == b { a } else { builder.coerce(x, ty) }
    });
    let joined = Jump { target: first.target, args: args.collect() };
    let within = arithmetic_with(builder, Opcode::LT, x, limit);
    set_branch(f, branch, within, &joined, &otherwise);
    Some(())
}
