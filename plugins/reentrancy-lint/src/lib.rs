//! An example lint, which edits nothing. It warns where storage is written after a call to another
//! contract, since that contract can call back and see the old state.
//!
//! Both usually happen deep in the standard library. The warning goes to the function in which one
//! instruction leads to the call and a later one to the write, which is the user's own. It knows
//! nothing of reentrancy guards.

#![forbid(unsafe_code)]

use swayopt_plugin::{CallGraph, Effects, Function, FunctionId, Module, Opcode, Pass, Remark, SideTable, Value};

const PASS: Pass = Pass::module("reentrancy-lint", "Warn of a storage write after a call to another contract", run)
    // Before inlining, which would leave only the library's source lines.
    .joins("early", &["O0", "O1", "O2", "O3", "Os"]);

#[derive(Clone, Copy, Default, PartialEq)]
struct Does {
    calls_out: bool,
    writes: bool,
}

fn does(f: &Function, instruction: Value, functions: &SideTable<FunctionId, Does>) -> Does {
    if let Some(callee) = f.as_call(instruction) {
        return functions[callee];
    }
    let asm_ops = f.as_asm(instruction).map_or(&[][..], |asm| &f.tables().asm_data(asm).ops);
    let calls_out =
        f.opcode(instruction) == Opcode::CONTRACT_CALL || asm_ops.iter().any(|op| op.mnemonic.as_str() == "call");
    // The other contract may write storage too, but that is not this one's doing.
    Does { calls_out, writes: !calls_out && f.effects(instruction).contains(Effects::WRITES_STORAGE) }
}

fn run(m: &mut Module) {
    let graph = CallGraph::of(m);
    let mut functions = SideTable::<FunctionId, Does>::new(m.tables().function_bound());
    // Sway has no recursion, so each callee is known before its callers.
    for &id in graph.callees_first() {
        let f = m.function(id);
        functions[id] = f
            .all_instructions()
            .map(|instruction| does(&f, instruction, &functions))
            .fold(Does::default(), |a, b| Does { calls_out: a.calls_out || b.calls_out, writes: a.writes || b.writes });
        if functions[id] == (Does { calls_out: true, writes: true }) {
            warn(&f, &functions);
        }
    }
}

fn warn(f: &Function, functions: &SideTable<FunctionId, Does>) {
    let calls_out = |instruction| does(f, instruction, functions).calls_out;
    let calling = f.blocks().filter(|&block| f.instructions(block).any(calls_out));
    let mut pending: Vec<_> = calling.flat_map(|block| f.successors(block)).collect();
    let mut starts_after_call = SideTable::<_, bool>::new(f.block_bound());
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut starts_after_call[block], true) {
            pending.extend(f.successors(block));
        }
    }
    for block in f.blocks() {
        let mut is_after_call = starts_after_call[block];
        for instruction in f.instructions(block) {
            if is_after_call && does(f, instruction, functions).writes {
                f.remark(Remark::WARNING, instruction, "storage is written after a call to another contract");
            }
            is_after_call |= calls_out(instruction);
        }
    }
}

swayopt_plugin::export_passes![PASS];
