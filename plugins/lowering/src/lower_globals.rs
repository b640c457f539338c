//! Turns each mutable global, which the back end cannot compile, into a local of each entry that
//! reaches it. The functions in between pass its address along as a last parameter.
//!
//! It leaves a global that a configurable's decoder reaches, or an entry that is also called: their
//! writes would have to outlive their frames.

use swayopt_plugin::{
    CallGraph, FunctionId, Global, GlobalKind, LocalData, Metadata, Module, Opcode, Param, ParamFlags, Pass, SideTable,
};

pub const PASS: Pass =
    Pass::module("lower-globals", "Keep mutable globals in the entry's frame", run).category("lowering").mandatory();

fn run(module: &mut Module) {
    let tables = module.tables();
    let mutable: Vec<_> =
        tables.globals().filter(|&global| tables.global(global).kind == GlobalKind::MUTABLE).collect();
    if !mutable.is_empty() {
        let graph = CallGraph::of(module);
        mutable.into_iter().for_each(|global| lower(module, &graph, global));
    }
}

fn lower(module: &mut Module, graph: &CallGraph, global: Global) {
    let names_it = |&id: &FunctionId| {
        let f = module.function(id);
        f.all_instructions().any(|value| f.as_global(value) == Some(global))
    };
    let mut pending: Vec<_> = module.functions().into_iter().filter(names_it).collect();
    let mut reaches = SideTable::<FunctionId, bool>::new(module.tables().function_bound());
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut reaches[id], true) {
            pending.extend(graph.calls_to(id).iter().map(|site| site.caller));
        }
    }
    let users: Vec<_> = module.functions().into_iter().filter(|&id| reaches[id]).collect();
    let owns_the_run = |id| module.tables().signature(id).is_entry() && graph.calls_to(id).is_empty();
    if users.iter().any(|&id| graph.is_root(id) && !owns_the_run(id)) {
        return;
    }

    let data = module.tables().global(global).clone();
    let (name, pointer) = (module.name("global"), module.pointer_to(data.ty));
    for id in users {
        let mut signature = module.tables().signature(id).clone();
        let f = &mut module.edit(id);
        let entry = f.entry();
        let address = if graph.is_root(id) {
            let local =
                f.set_local(Default::default(), LocalData { name, ty: data.ty, initial: data.initial, mutable: true });
            let first = f.first(entry).unwrap_or_default();
            f.before(first).get_local(local)
        } else {
            signature.params.push(Param { name, ty: pointer, flags: ParamFlags::MUTABLE, metadata: Metadata::NONE });
            f.add_arg(entry, pointer)
        };
        for value in f.all_instructions().collect::<Vec<_>>() {
            if f.as_global(value) == Some(global) {
                f.replace(value, address);
            } else if let Some(callee) = f.as_call(value).filter(|&callee| reaches[callee]) {
                let args = [f.operands(value), &[address]].concat();
                f.rewrite(value, Opcode::CALL, f.ty(value), callee.into(), &args);
            }
        }
        module.set_signature(id, &signature);
    }
    module.erase_global(global);
}
