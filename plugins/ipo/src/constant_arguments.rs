//! Moves what is the same for every call across the call.
//!
//! A parameter for which all calls pass one word, or one address in a global, becomes that constant.
//! A result that is always one such constant, or always one of the parameters, is known to the callers.
//! Signatures stay as they are: `dead-arguments` drops what this leaves unused.

use swayopt_plugin::*;

use crate::calls::{Fixed, agreed, is_value, returns, substitute};

pub const PASS: Pass = Pass::module("constant-arguments", "Propagate arguments and results that never vary", run)
    .category("ipo")
    .before(&["dead-arguments"]);

fn run(module: &mut Module<'_>) {
    let graph = CallGraph::of(module);
    for &function in graph.callees_first() {
        propagate_result(module, &graph, function);
    }
    for function in graph.callers_first().filter(|&function| graph.is_private(function)) {
        propagate_arguments(module, &graph, function);
    }
}

fn propagate_arguments(module: &mut Module<'_>, graph: &CallGraph, function: FunctionId) {
    for position in 0..module.tables().signature(function).params.len() {
        let param = module.function(function).params()[position];
        let passed = graph.calls_to(function).iter().filter_map(|site| {
            let caller = module.function(site.caller);
            let arg = caller.operand(site.call, position);
            let passes_it_on = site.caller == function && arg == param;
            (!passes_it_on).then(|| Fixed::of(&caller, arg))
        });
        if let Some(fixed) = agreed(passed) {
            substitute(&mut module.edit(function), param, |builder| fixed.build(builder));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Returned {
    Fixed(Fixed),
    Parameter(usize),
}

fn propagate_result(module: &mut Module<'_>, graph: &CallGraph, function: FunctionId) {
    let f = module.function(function);
    let result = f.signature().result;
    if graph.calls_to(function).is_empty() || !is_value(result) || !f.tables().is_word(result) {
        return;
    }
    let returned = returns(&f).into_iter().map(|ret| {
        let value = f.strip_casts(f.operand(ret, 0));
        let is_parameter = f.opcode(value) == Opcode::ARG && f.block_of(value) == f.entry();
        if is_parameter && f.tables().is_word(f.ty(value)) {
            return Some(Returned::Parameter(f.imm(value) as usize));
        }
        Fixed::of(&f, value).map(Returned::Fixed)
    });
    let Some(returned) = agreed(returned) else { return };
    for site in graph.calls_to(function) {
        substitute(&mut module.edit(site.caller), site.call, |builder| match returned {
            Returned::Fixed(fixed) => fixed.build(builder),
            Returned::Parameter(position) => builder.operand(site.call, position),
        });
    }
}
