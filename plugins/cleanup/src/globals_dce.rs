//! Removes the functions, globals and storage keys that no entry can reach.
//!
//! Configurables stay, used or not, since the ABI lists them. In a library without an entry, every
//! public function counts as reached.

use swayopt_plugin::{FunctionFlags, FunctionId, Global, GlobalKind, Module, ModuleKind, Opcode, Pass, SideTable};

pub const PASS: Pass =
    Pass::module("globals-dce", "Remove functions and globals that no entry can reach", run).category("cleanup");

fn run(module: &mut Module) {
    let tables = module.tables();
    let mut pending: Vec<FunctionId> = tables.roots().collect();
    if pending.is_empty() && tables.module_kind() == ModuleKind::LIBRARY {
        let is_public = |&id: &FunctionId| tables.signature(id).flags.contains(FunctionFlags::PUBLIC);
        pending.extend(tables.functions().iter().copied().filter(is_public));
    }

    let mut reached = SideTable::<FunctionId, bool>::new(tables.function_bound());
    let mut used = SideTable::<Global, bool>::new(0);
    while let Some(id) = pending.pop() {
        if std::mem::replace(&mut reached[id], true) {
            continue;
        }
        let f = module.function(id);
        let callees = f.values_of(Opcode::CALL).filter_map(|call| f.as_call(call));
        pending.extend(callees.filter(|&callee| !reached[callee]));
        f.values_of(Opcode::GET_GLOBAL).filter_map(|value| f.as_global(value)).for_each(|global| used[global] = true);
    }

    let is_dead = |&global: &Global| !used[global] && tables.global(global).kind != GlobalKind::CONFIGURABLE;
    let dead: Vec<Global> = tables.globals().filter(is_dead).collect();
    let kept: Vec<FunctionId> = tables.functions().iter().copied().filter(|&id| reached[id]).collect();
    if kept.len() < tables.functions().len() {
        module.set_functions(&kept);
    }
    dead.into_iter().for_each(|global| module.erase_global(global));
}
