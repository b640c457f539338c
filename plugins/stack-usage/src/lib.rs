//! An example analysis: the most bytes of locals that a call of each function can have on the stack.
//!
//! It leaves out saved registers, spills and arguments, which only the back end knows. The plugin
//! `stack-limit` uses it.

#![forbid(unsafe_code)]

use swayopt_plugin::{CallGraph, Facts, Handle, Module, Pass};

swayopt_plugin::schema! {
    /// By function index. A reader declares the same name, version and columns.
    pub struct StackUsage("stack-usage", 1) {
        /// `u64::MAX` where recursion leaves it without a bound.
        pub bytes: u64,
    }
}

const ANALYSIS: Pass = Pass::module_analysis::<StackUsage>("The most stack that each function can use", compute);

fn compute(m: &Module) -> Facts {
    let graph = CallGraph::of(m);
    let mut bytes = vec![0_u64; m.tables().function_bound()];
    for &id in graph.callees_first() {
        let f = m.function(id);
        // A read-only local lives in the data section.
        let on_stack = f.locals().map(|local| f.local(local)).filter(|local| local.fixed_value().is_none());
        let frame: u64 = on_stack.map(|local| f.size_of(local.ty).next_multiple_of(8)).sum();
        let deepest = graph.calls_in(id).iter().map(|site| bytes[site.callee.index()]).max().unwrap_or(0);
        bytes[id.index()] = if graph.is_recursive(id) { u64::MAX } else { frame.saturating_add(deepest) };
    }
    StackUsage { bytes: bytes.into() }.into()
}

swayopt_plugin::export_passes![ANALYSIS];
