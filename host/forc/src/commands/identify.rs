//! `forc opt contract-id` and `forc opt predicate-root`

use anyhow::{Result, ensure};
use forc::cli::shared::Build;
use forc_util::tx_utils::Salt;
use sway_core::language::parsed::TreeType;
use swayopt::Optimizer;
use swayopt::cli::OptimizeArgs;
use tracing::info;

use super::shared::{Language, refuse_outputs};
use crate::build::Built;
use crate::compiler::project::Project;
use crate::optimiser::Optimiser;

#[derive(clap::Args)]
pub struct ContractId {
    #[command(flatten)]
    salt: Salt,
    #[command(flatten)]
    package: Package,
}

#[derive(clap::Args)]
pub struct Package {
    #[command(flatten)]
    build: Build,
    #[command(flatten)]
    language: Language,
    #[command(flatten)]
    opt: OptimizeArgs,
}

impl Package {
    fn open(&self, command: &str, kind: TreeType) -> Result<Project> {
        refuse_outputs(command, &self.build)?;
        let mut project = self.language.open_for_build(&self.build)?;
        let members = project.outputs.iter().copied();
        project.outputs = members.filter(|&node| project.kind(node).is_none_or(|k| k == kind)).collect();
        let kind = forc_util::program_type_str(&kind);
        ensure!(!project.outputs.is_empty(), "{} holds no {kind}", project.root.display());
        Ok(project)
    }

    fn build(&self, project: &Project, host: Optimizer) -> Result<Built> {
        super::build::announced(project, &Optimiser::new(host, &self.opt), project.profile.include_tests)
    }
}

pub fn contract_id(command: &ContractId, host: Optimizer) -> Result<()> {
    let project = command.package.open("contract-id", TreeType::Contract)?;
    ensure!(
        command.salt.salt.is_none() || project.outputs.len() == 1,
        "--salt is for one contract, and this workspace has several; name one with --path"
    );
    for package in command.package.build(&project, host)?.packages {
        let salt = command.salt.salt.or(project.salt(package.node)).unwrap_or_default();
        let code = &package.assembled.executable.bytes;
        let id = forc_pkg::contract_id(code, package.storage_slots, &salt);
        forc_tracing::println_green(&format!(" {}", project.name(package.node)));
        info!("      Contract id: 0x{id}");
    }
    Ok(())
}

pub fn predicate_root(command: &Package, host: Optimizer) -> Result<()> {
    let project = command.open("predicate-root", TreeType::Predicate)?;
    for package in command.build(&project, host)?.packages {
        let root = fuel_tx::Input::predicate_owner(&package.assembled.executable.bytes);
        info!("      Predicate root [{}]: 0x{root}", project.name(package.node));
    }
    Ok(())
}
