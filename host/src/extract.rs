//! Cuts a module down to one function and what it needs.

use swayopt_plugin::{FunctionId, GlobalKind, Handle};

use crate::{Module, report::select_functions};

/// Keeps the functions called `name`, in the IR or in the source, and all that they call or refer to.
pub fn extract(module: &mut Module, name: &str) -> anyhow::Result<()> {
    let mut pending = select_functions(module, name)?;
    let mut keeps_function = vec![false; module.functions.len()];
    let mut keeps_global = vec![false; module.tables.symbols.globals.len()];
    while let Some(function) = pending.pop() {
        if std::mem::replace(&mut keeps_function[function.index()], true) {
            continue;
        }
        let body = module.body(function);
        for instruction in body.all_instructions() {
            pending.extend(body.as_call(instruction));
            if let Some(global) = body.as_global(instruction) {
                keeps_global[global.index()] = true;
                pending.extend(module.tables.global(global).decoder.get());
            }
        }
    }

    let kept: Vec<FunctionId> =
        module.tables.functions().iter().copied().filter(|id| keeps_function[id.index()]).collect();
    module.set_functions(&kept);
    for (global, _) in module.tables.symbols_mut().globals.iter_mut().zip(keeps_global).filter(|(_, keeps)| !keeps) {
        global.kind = GlobalKind::ERASED;
    }
    Ok(())
}
