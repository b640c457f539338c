//! Puts each function after its callers, and as soon after the last of them as it can.
//!
//! A call forwards takes one instruction if it goes at most 4,095 instructions, and any other call
//! takes two or three. Entries keep their order, since the back end puts them first anyway.

use swayopt_plugin::{FunctionId, Module, Pass, SideTable};

pub const PASS: Pass = Pass::module("order-functions", "Put callees after their callers", run).category("shaping");

fn run(module: &mut Module) {
    let (functions, bound) = (module.functions(), module.tables().function_bound());
    let mut callees = SideTable::<FunctionId, Vec<FunctionId>>::new(bound);
    let mut calls = SideTable::<FunctionId, u64>::new(bound);
    for &id in &functions {
        let f = module.function(id);
        callees[id] = f.all_instructions().filter_map(|call| f.as_call(call)).filter(|&callee| callee != id).collect();
        callees[id].iter().for_each(|&callee| calls[callee] += 1);
    }
    let density = |&id: &FunctionId| (calls[id] << 20) / (module.function(id).instruction_count() as u64 + 1);
    let is_entry = |id: FunctionId| module.tables().signature(id).is_entry();

    let mut order: Vec<FunctionId> = functions.iter().copied().filter(|&id| is_entry(id)).collect();
    let mut waiting_calls = calls.clone();
    // The callees whose last caller is among `callers`, with the most called for their size last.
    let mut released_by = |callers: &[FunctionId]| {
        let mut released = Vec::new();
        for &callee in callers.iter().flat_map(|&caller| &callees[caller]) {
            waiting_calls[callee] -= 1;
            released.extend((waiting_calls[callee] == 0 && !is_entry(callee)).then_some(callee));
        }
        released.reverse();
        released.sort_by_cached_key(density);
        released
    };
    let mut ready: Vec<FunctionId> =
        functions.iter().rev().copied().filter(|&id| calls[id] == 0 && !is_entry(id)).collect();
    ready.extend(released_by(&order));
    while let Some(id) = ready.pop() {
        order.push(id);
        ready.extend(released_by(&[id]));
    }
    // What recursion holds back keeps its order.
    order.extend(functions.iter().filter(|&&id| waiting_calls[id] > 0 && !is_entry(id)));
    if order != functions {
        module.set_functions(&order);
    }
}
