//! Builds a project in memory: the stock front end, our optimiser, and the stock back end.

use anyhow::Result;
use forc_pkg::NodeIx;
use fuel_abi_types::abi::program::ProgramABI;
use fuel_tx::StorageSlot;
use sway_core::language::parsed::TreeType;
use swayopt::{Pipeline, text};

use crate::codegen;
use crate::compiler::back_end::Assembled;
use crate::compiler::front_end::{Callee, Program, Role, Walk};
use crate::compiler::project::Project;
use crate::compiler::tests::{self, Test};
use crate::optimiser::{Interface, Optimiser};

pub struct Package {
    pub node: NodeIx,
    pub kind: TreeType,
    pub assembled: Assembled,
    pub abi: ProgramABI,
    pub storage_slots: Vec<StorageSlot>,
    pub tests: Vec<Test>,
}

pub struct Built {
    /// One for each of the project's outputs.
    pub packages: Vec<Package>,
    /// The contracts that they depend on or test.
    pub callees: Vec<Callee>,
}

/// Builds each package with the pipeline that `choose` gives it.
pub fn build(
    project: &Project,
    optimiser: &Optimiser,
    with_tests: bool,
    choose: impl Fn(NodeIx) -> Result<Pipeline>,
) -> Result<Built> {
    let mut packages = Vec::new();
    let walk = Walk { project, outputs: &project.outputs, with_tests, shows_warnings: true, shared: None };
    let callees = walk.run(&mut |program| {
        let package = compile(program, optimiser, &choose(program.node)?)?;
        let code = package.assembled.executable.bytes.clone();
        if program.role == Role::Output {
            packages.push(package);
        }
        Ok(code)
    })?;
    Ok(Built { packages, callees })
}

pub fn compile(program: &Program, optimiser: &Optimiser, pipeline: &Pipeline) -> Result<Package> {
    let generated = program.unoptimised_ir()?;
    let mut module = crate::convert::import(&generated.ir)?;
    let print = &program.profile.print_ir;
    if print.initial {
        println!("// IR: Initial\n{}", text::print(&module));
    }
    let mut abi = program.abi(&generated)?;
    optimiser.run_checked(pipeline, &mut module, || {
        Interface::new(Some(&serde_json::to_vec(&abi)?), &program.typed.storage_slots)
    })?;
    if print.r#final {
        println!("// IR: Final\n{}", text::print(&module));
    }
    let assembled = codegen::assemble_program(&module, program)?;
    if let Some(configurables) = &mut abi.configurables {
        configurables.retain_mut(|configurable| {
            let offset = assembled.configurables.get(&configurable.name);
            offset.map(|&offset| configurable.offset = offset).is_some()
        });
    }
    Ok(Package {
        node: program.node,
        kind: program.typed.kind.tree_type(),
        abi,
        assembled,
        storage_slots: program.typed.storage_slots.clone(),
        tests: if program.profile.include_tests { tests::discover(program)? } else { Vec::new() },
    })
}
