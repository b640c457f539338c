//! Keeps one of each set of functions that behave alike.
//!
//! Functions are compared by their whole [`Fingerprint`], callees first, so that callers which become
//! equal merge in the same run. Entries stay. The debug form merges only functions whose source spans
//! agree as well, so that a debugger still shows the right lines.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use swayopt_plugin::*;

use crate::{
    calls::{erase_functions, retarget},
    fingerprint::Fingerprint,
};

pub const RELEASE: Pass =
    Pass::module("fn-dedup-release", "Merge functions that behave alike", |module| run(module, false)).category("ipo");

pub const DEBUG: Pass =
    Pass::module("fn-dedup-debug", "Merge functions that behave alike and have one source", |module| run(module, true))
        .category("ipo");

/// How many functions with one fingerprint and different spans are compared with a new one.
const CANDIDATE_LIMIT: usize = 64;

struct Kept {
    function: FunctionId,
    instructions: Vec<Value>,
}

fn run(module: &mut Module<'_>, keeps_spans: bool) {
    // Most functions differ from all others at a glance, and need no fingerprint.
    let glance = |&function: &FunctionId| {
        let f = module.function(function);
        let counts = [Opcode::CALL, Opcode::BR, Opcode::CBR, Opcode::LOAD, Opcode::STORE, Opcode::EQ, Opcode::RET];
        (FxBuildHasher.hash_one((f.params().len(), counts.map(|opcode| f.at_most(opcode)))), function)
    };
    let mut glances: Vec<_> = module.tables().functions().iter().map(glance).collect();
    glances.sort_unstable();
    let mut has_lookalike = SideTable::<FunctionId, bool>::new(module.tables().function_bound());
    let alike = glances.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1).flatten();
    if alike.inspect(|&&(_, function)| has_lookalike[function] = true).count() == 0 {
        return;
    }
    let graph = CallGraph::of(module);
    let mut kept = FxHashMap::<Vec<u64>, Vec<Kept>>::with_capacity_and_hasher(glances.len(), FxBuildHasher);
    let mut merged_into = SideTable::<FunctionId, FunctionId>::new(module.tables().function_bound());
    for &function in graph.callees_first().iter().filter(|&&function| has_lookalike[function]) {
        let f = module.function(function);
        if f.signature().flags.intersects(FunctionFlags::ENTRY | FunctionFlags::FALLBACK) {
            continue;
        }
        let Some(Fingerprint { words, instructions, .. }) = Fingerprint::of(&f, |_, _| false) else { continue };
        let new = Kept { function, instructions };
        let equals = kept.entry(words).or_default();
        let twin = equals.iter().rev().take(CANDIDATE_LIMIT).find(|old| {
            // The back end calls a decoder, and cannot retype what it passes.
            let fits = !graph.is_root(function) || same_types(module.tables(), old.function, function);
            fits && (!keeps_spans || same_spans(module, old, &new))
        });
        let Some(twin) = twin.map(|twin| twin.function) else {
            equals.push(new);
            continue;
        };
        merged_into[function] = twin;
        for site in graph.calls_to(function) {
            let mut caller = module.edit(site.caller);
            let args = caller.operands(site.call).to_vec();
            retarget(&mut caller, site.call, twin, &args);
        }
    }
    for global in module.tables().globals().collect::<Vec<_>>() {
        let data = module.tables().global(global);
        if let Some(decoder) = merged_into[data.decoder].get() {
            module.set_global(global, &GlobalData { decoder, ..data.clone() });
        }
    }
    erase_functions(module, |function| merged_into[function] != FunctionId::NONE);
}

fn same_types(tables: &Tables, a: FunctionId, b: FunctionId) -> bool {
    let types = |function| tables.signature(function).params.iter().map(|param| param.ty);
    types(a).eq(types(b))
}

fn same_spans(module: &Module<'_>, a: &Kept, b: &Kept) -> bool {
    let (f, g) = (module.function(a.function), module.function(b.function));
    let mut pairs = a.instructions.iter().zip(&b.instructions);
    module.same_metadata(f.signature().metadata, g.signature().metadata)
        && pairs.all(|(&in_f, &in_g)| module.same_metadata(f.metadata(in_f), g.metadata(in_g)))
}
