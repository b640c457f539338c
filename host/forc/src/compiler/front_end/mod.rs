//! Walks a project's packages through the stock front end, and hands each program to the caller.
//!
//! This stands in for `forc_pkg::build`, which has no hook between IR generation and the back end.

mod program;

use std::collections::HashMap;

use anyhow::Result;
use forc_pkg::manifest::GenericManifestFile;
use forc_pkg::{BuildProfile, CompiledContractDependency, CompiledContractDeps, NodeIx, PackageDescriptor};
use fuel_tx::{ContractId, StorageSlot};
use sway_core::language::parsed::TreeType;
use sway_core::namespace::Package;
use sway_core::source_map::SourceMap;
use sway_core::{BuildTarget, Engines, Programs};
use sway_error::handler::Handler;

pub use self::program::{Program, Role, reported};
use super::libraries::SharedLibraries;
use super::project::Project;

/// The package has errors, which have been printed.
#[derive(Debug, thiserror::Error)]
#[error("Failed to compile {0}")]
pub struct NotCompiled(String);

/// Turns a program into bytecode. Only the bytecode of a [`Role::Callee`] is used.
pub type Generate<'a> = dyn FnMut(&Program) -> Result<Vec<u8>> + 'a;

/// A contract that was compiled as a [`Role::Callee`].
pub struct Callee {
    pub node: NodeIx,
    pub id: ContractId,
    pub storage_slots: Vec<StorageSlot>,
    pub code: Vec<u8>,
}

pub struct Walk<'a> {
    pub project: &'a Project,
    pub outputs: &'a [NodeIx],
    pub with_tests: bool,
    pub shows_warnings: bool,
    pub shared: Option<&'a SharedLibraries>,
}

/// What the packages compiled so far offer to the next one.
#[derive(Default)]
struct Scope {
    libraries: HashMap<NodeIx, Package>,
    contracts: CompiledContractDeps,
    /// The value of `CONTRACT_ID`. As in forc, it stays set for later members of a workspace.
    id_under_test: Option<ContractId>,
}

impl Walk<'_> {
    pub fn run(&self, generate: &mut Generate) -> Result<Vec<Callee>> {
        let project = self.project;
        let mut engines = Engines::default();
        let mut scope = Scope::default();
        let mut callees = Vec::new();

        for (position, node) in project.required(self.outputs).into_iter().enumerate() {
            let kind = project.kind(node);
            let source = &project.plan.graph()[node].source;
            let source = source.display_compiling(project.dir(node));
            forc_util::print_compiling(kind.as_ref(), project.name(node), &source);

            let is_output = self.outputs.contains(&node);
            let salt = project.salt(node);
            let under_test = is_output && self.with_tests && kind == Some(TreeType::Contract);
            if under_test || (salt.is_some() && !is_output) {
                let compiled = self.program(&engines, &scope, node, Role::Callee, generate)?;
                let salt = salt.unwrap_or_default();
                let id = forc_pkg::contract_id(&compiled.code, compiled.slots.clone(), &salt);
                if under_test {
                    scope.id_under_test = Some(id);
                }
                callees.push(Callee { node, id, storage_slots: compiled.slots.clone(), code: compiled.code.clone() });
                scope.add(node, compiled);
            } else if !is_output {
                let namespace = match self.shared {
                    Some(shared) if position == 0 => {
                        let compile = |engines: &Engines| self.library(engines, &scope, node);
                        let namespace;
                        (engines, namespace) = shared.start_from(self.key(node)?, compile)?;
                        namespace
                    }
                    _ => self.library(&engines, &scope, node)?,
                };
                scope.libraries.insert(node, namespace);
            }
            if is_output {
                let compiled = self.program(&engines, &scope, node, Role::Output, generate)?;
                if !under_test {
                    scope.add(node, compiled);
                }
            }
        }
        Ok(callees)
    }

    /// Everything besides its sources that type-checking a library without dependencies reads.
    fn key(&self, node: NodeIx) -> Result<String> {
        let project = self.project;
        let experimental = project.experimental(node)?;
        let dbg = project.dbg_generation(node) as u8;
        let backtrace = project.profile.backtrace;
        Ok(format!("{:?}", (project.dir(node), experimental, dbg, backtrace)))
    }

    fn library(&self, engines: &Engines, scope: &Scope, node: NodeIx) -> Result<Package> {
        let project = self.project;
        // A library has no code of its own to show.
        let profile = BuildProfile {
            include_tests: false,
            print_ir: Default::default(),
            print_asm: Default::default(),
            print_bytecode: false,
            ..project.profile.clone()
        };
        let compiled = forc_pkg::compile(
            &descriptor(project, node),
            &profile,
            engines,
            self.namespace(engines, scope, node, None)?,
            &mut SourceMap::new(),
            project.experimental(node)?,
            project.dbg_generation(node),
        )?;
        Ok(compiled.namespace)
    }

    fn namespace(
        &self,
        engines: &Engines,
        scope: &Scope,
        node: NodeIx,
        contract_id: Option<ContractId>,
    ) -> Result<Package> {
        let project = self.project;
        let entry = project.manifest(node).entry_path();
        forc_pkg::dependency_namespace(
            &scope.libraries,
            &scope.contracts,
            project.plan.graph(),
            node,
            engines,
            contract_id.map(|id| format!("0x{id}")),
            engines.se().get_or_create_program_id_from_manifest_path(&entry),
            project.experimental(node)?,
            project.dbg_generation(node),
        )
        .map_err(|errors| {
            let handler = Handler::from_parts(errors.into(), Vec::new(), Vec::new());
            self.failure(engines, node, handler)
        })
    }

    fn program(
        &self,
        engines: &Engines,
        scope: &Scope,
        node: NodeIx,
        role: Role,
        generate: &mut Generate,
    ) -> Result<Compiled> {
        let project = self.project;
        let (name, manifest) = (project.name(node), project.manifest(node));
        let profile =
            BuildProfile { include_tests: self.with_tests && role == Role::Output, ..project.profile.clone() };
        let experimental = project.experimental(node)?;
        let config = forc_pkg::sway_build_config(
            manifest.dir(),
            &manifest.entry_path(),
            BuildTarget::Fuel,
            &profile,
            project.dbg_generation(node),
        )?;
        let contract_id = scope.id_under_test.filter(|_| role == Role::Output);

        let handler = Handler::default();
        let programs = sway_core::compile_to_ast(
            &handler,
            engines,
            manifest.entry_string()?,
            self.namespace(engines, scope, node, contract_id)?,
            Some(&config),
            name,
            None,
            experimental,
        );
        let (programs, typed) = match &programs {
            Ok(programs @ Programs { typed: Ok(typed), .. }) if !handler.has_errors() => (programs, typed),
            _ => return Err(self.failure(engines, node, handler)),
        };
        if profile.print_ast {
            tracing::info!("{typed:#?}");
        }
        if let Some(ty) = &profile.dump.dump_impls {
            // A failure is in the handler, which is looked at below.
            let _ = sway_core::dump_trait_impls_for_typename(&handler, engines, &typed.namespace, ty);
        }

        let code = generate(&Program {
            node,
            role,
            engines,
            handler: &handler,
            typed,
            config: &config,
            profile: &profile,
            experimental,
            programs,
        });
        if handler.has_errors() || (profile.error_on_warnings && handler.has_warnings()) {
            return Err(self.failure(engines, node, handler));
        }
        let kind = typed.kind.tree_type();
        let (_, warnings, infos) = handler.consume();
        if self.shows_warnings {
            forc_util::print_infos(engines.se(), profile.terse, &infos);
            forc_util::print_warnings(engines.se(), profile.terse, name, &warnings, &kind);
        }
        Ok(Compiled {
            code: code?,
            slots: typed.storage_slots.clone(),
            namespace: (kind == TreeType::Library).then(|| typed.namespace.current_package_ref().clone()),
        })
    }

    fn failure(&self, engines: &Engines, node: NodeIx, handler: Handler) -> anyhow::Error {
        let profile = &self.project.profile;
        let (errors, warnings, infos) = handler.consume();
        let (terse, reversed) = (profile.terse, profile.reverse_results);
        forc_util::print_on_failure(engines.se(), terse, &infos, &warnings, &errors, reversed);
        NotCompiled(self.project.name(node).to_owned()).into()
    }
}

struct Compiled {
    code: Vec<u8>,
    slots: Vec<StorageSlot>,
    /// What a library exports.
    namespace: Option<Package>,
}

impl Scope {
    fn add(&mut self, node: NodeIx, compiled: Compiled) {
        if let Some(namespace) = compiled.namespace {
            self.libraries.insert(node, namespace);
        } else {
            let contract = CompiledContractDependency { bytecode: compiled.code, storage_slots: compiled.slots };
            self.contracts.insert(node, contract);
        }
    }
}

pub fn descriptor(project: &Project, node: NodeIx) -> PackageDescriptor {
    PackageDescriptor {
        name: project.name(node).to_owned(),
        target: BuildTarget::Fuel,
        manifest_file: project.manifest(node).clone(),
        pinned: project.plan.graph()[node].clone(),
    }
}
