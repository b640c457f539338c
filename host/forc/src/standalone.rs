//! Runs the bytecode of a module that belongs to no package.

use anyhow::{Context, Result, bail};
use swayopt::Module;
use swayopt_plugin::ModuleKind;

use crate::compiler::back_end::Executable;
use crate::vm::{self, Machine, Start};

/// Runs `executable`, which was built from `module`, from the entry called `entry` or else its own.
pub fn run(module: &Module, executable: &Executable, entry: Option<&str>, data: &[u8]) -> Result<vm::Run> {
    let tables = &module.tables;
    let mut entries = tables.functions().iter().filter(|&&id| tables.signature(id).is_entry());
    let test = match (entry, tables.module_kind()) {
        (Some(name), _) => {
            let position = entries.position(|&id| module.name_of(id) == name);
            let position = position.with_context(|| format!("no entry function is named `{name}`"))?;
            Some(executable.entries[position].byte_offset)
        }
        (None, ModuleKind::CONTRACT) => return vm::call_contract(&executable.bytes, data),
        (None, ModuleKind::SCRIPT) => entries.next().map(|_| None).context("the script has no entry function")?,
        (None, _) => bail!("the module is not a script or a contract; name one of its tests with --entry"),
    };
    Machine::new(executable, data, &[], Default::default())?.run(Start { test, ..Start::default() })
}
