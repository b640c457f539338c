//! Drops the results that no caller uses and the parameters that a function does not use, together
//! with the effect-free instructions that computed them. Roots keep their signatures.

use swayopt_plugin::*;

use crate::calls::{is_value, retain_parameters, retarget, returns, substitute};

pub const PASS: Pass = Pass::module("dead-arguments", "Drop unused parameters and results", run).category("ipo");

fn run(module: &mut Module<'_>) {
    let graph = CallGraph::of(module);
    // A result that is only returned again dies with the caller's, and a parameter that is only
    // passed on dies with the callee's: hence the two directions.
    for function in graph.callers_first().filter(|&function| graph.is_private(function)) {
        drop_result(module, &graph, function);
    }
    for &function in graph.callees_first().iter().filter(|&&function| graph.is_private(function)) {
        drop_parameters(module, &graph, function);
    }
}

fn drop_result(module: &mut Module<'_>, graph: &CallGraph, function: FunctionId) {
    let mut signature = module.tables().signature(function).clone();
    let sites = graph.calls_to(function);
    if !is_value(signature.result) || sites.iter().any(|site| module.function(site.caller).is_used(site.call)) {
        return;
    }
    signature.result = Type::UNIT;
    module.set_signature(function, &signature);
    let mut f = module.edit(function);
    let unit = f.word(Type::UNIT, 0);
    for ret in returns(&f) {
        let value = f.operand(ret, 0);
        f.set_operand(ret, 0, unit);
        f.erase_if_dead(value);
    }
    for site in sites {
        let mut caller = module.edit(site.caller);
        let args = caller.operands(site.call).to_vec();
        retarget(&mut caller, site.call, function, &args);
    }
}

fn drop_parameters(module: &mut Module<'_>, graph: &CallGraph, function: FunctionId) {
    let mut f = module.edit(function);
    let params = f.params().to_vec();
    let mut keep = Vec::with_capacity(params.len());
    for (position, &param) in params.iter().enumerate() {
        let only_passes_it_on = |at: Use| f.as_call(f.user(at)) == Some(function) && f.operand_index(at) == position;
        let ty = f.ty(param);
        let is_dead = !is_value(ty) || f.uses(param).all(only_passes_it_on);
        if is_dead {
            substitute(&mut f, param, |builder| builder.filler(ty));
        }
        keep.push(!is_dead);
    }
    if keep.contains(&false) {
        retain_parameters(module, graph, function, &keep);
    }
}
