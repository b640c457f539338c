//! `fold-calls`: runs a call whose inputs are known, and puts its results in its place.
//!
//! The callee may read constants and what the caller has just stored, and write a few words of the
//! caller's locals. A call stays if it would trap, revert, allocate, reach storage or the chain, or
//! take too long, and so does a call of a function that is marked `inline "never"`.

mod machine;
mod memory;

use swayopt_plugin::*;

use self::machine::{Machine, Results};
use crate::{
    contents::Contents,
    edits::{feeds_status, reachable_instructions},
};

pub const PASS: Pass = Pass::module("fold-calls", "Evaluate calls whose inputs are known", run)
    .category("scalar")
    .options(&[
        PassOption::new("steps", "The most instructions to run for one call", OptionDefault::Number(2000)),
        PassOption::new("bytes", "The most bytes of results, which may become data", OptionDefault::Number(32)),
    ])
    .requires(&[Alias::NAME, Summaries::NAME, Flags::NAME])
    .followed_by(&["instcombine"]);

/// The steps that a function may spend on all of its calls, for each of its instructions.
const STEPS_PER_INSTRUCTION: usize = 64;

fn run(m: &mut Module) {
    let steps = m.option("steps");
    // Asking again after an edit would cost the whole module, and folding a call adds no effect.
    let (summaries, flags) = (m.analysis::<Summaries>(), m.analysis::<Flags>());
    let folds: Vec<_> =
        m.tables().functions().iter().map(|&id| (id, evaluate_calls(m, id, steps, &summaries, &flags))).collect();
    for (id, calls) in folds.into_iter().filter(|(_, calls)| !calls.is_empty()) {
        let f = &mut m.edit(id);
        calls.into_iter().for_each(|(call, results)| replace(f, call, results));
    }
}

fn evaluate_calls(
    m: &Module,
    id: FunctionId,
    steps: usize,
    summaries: &Summaries,
    flags: &Flags,
) -> Vec<(Value, Results)> {
    let f = &*m.function(id);
    let may_be_known = |&argument: &Value| {
        matches!(f.opcode(f.split_address(argument).0), Opcode::CONST | Opcode::GET_LOCAL | Opcode::GET_GLOBAL)
    };
    let is_candidate = |call: Value| f.as_call(call).is_some() && f.operands(call).iter().all(may_be_known);
    if !f.all_instructions().any(is_candidate) {
        return Vec::new();
    }
    let (contents, flags) = (Contents { f, alias: f.analysis(), summaries: summaries.clone() }, flags.states(f));
    let mut budget = steps + STEPS_PER_INSTRUCTION * f.instruction_count();
    let calls = reachable_instructions(f).into_iter().filter(|&call| is_candidate(call) && !feeds_status(f, call));
    calls
        .filter_map(|call| {
            let allowed = steps.min(budget);
            let mut machine = Machine::new(m, &contents, call, flags.at(call), allowed);
            let results = machine.evaluate();
            budget -= allowed - machine.steps_left();
            let is_small = |results: &Results| {
                results.writes.iter().map(|(.., bytes)| bytes.len()).sum::<usize>() <= m.option("bytes")
            };
            Some((call, results.filter(is_small)?))
        })
        .collect()
}

fn replace(f: &mut Function, call: Value, results: Results) {
    let b = &mut f.before(call);
    for (local, offset, bytes) in results.writes {
        let base = b.get_local(local);
        let address = b.offset(base, offset as i64);
        if bytes.iter().all(|&byte| byte == 0) {
            b.clear(address, bytes.len() as u64);
        } else {
            let constant = b.byte_array(&bytes);
            let source = b.add_fixed_local("constant", constant);
            let source = b.get_local(source);
            b.copy(address, source, bytes.len() as u64);
        }
    }
    let (arguments, word) = (f.operands(call).to_vec(), f.u64(results.word));
    f.replace_word(call, word);
    arguments.into_iter().for_each(|argument| f.erase_if_dead(argument));
}
