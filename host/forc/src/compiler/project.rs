//! What to build: the dependency plan, the profile, and the members that the user asked for.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use forc_pkg::manifest::{GenericManifestFile, ManifestFile};
use forc_pkg::{BuildPlan, BuildProfile, NodeIx, PackageManifestFile, PkgOpts};
use sway_core::DbgGeneration;
use sway_core::language::parsed::TreeType;
use sway_features::{CliFields, ExperimentalFeatures};

use super::toolchain;

/// A package or workspace with its dependencies resolved.
pub struct Project {
    pub plan: BuildPlan,
    pub profile: BuildProfile,
    /// The members to build, in compilation order.
    pub outputs: Vec<NodeIx>,
    /// The directory of the manifest that was named.
    pub root: PathBuf,
    pub is_workspace: bool,
    pub features: CliFields,
}

/// How to open a [`Project`].
#[derive(Clone)]
pub struct Request {
    pub pkg: PkgOpts,
    pub profile: String,
    pub features: CliFields,
    pub ignore_toolchain: bool,
}

impl Project {
    pub fn open(request: &Request) -> Result<Self> {
        let dir = match &request.pkg.path {
            Some(path) => path.into(),
            None => std::env::current_dir()?,
        };
        let manifest = ManifestFile::from_dir(dir)?;
        if !request.ignore_toolchain {
            toolchain::check(manifest.dir())?;
        }
        let plan = BuildPlan::from_pkg_opts(&request.pkg)?;
        let outputs = match &manifest {
            ManifestFile::Workspace(_) => plan.member_nodes().collect(),
            ManifestFile::Package(package) => {
                let name = package.project_name();
                let node = plan.find_member_index(name);
                vec![node.with_context(|| format!("`{name}` is not a member of its workspace"))?]
            }
        };
        let declared = plan.build_profiles().filter(|(name, _)| *name == request.profile);
        let mut profile = match declared.last() {
            Some((_, profile)) => profile,
            None => anyhow::bail!("no build profile is named `{}`", request.profile),
        };
        profile.name.clone_from(&request.profile);
        profile.terse |= request.pkg.terse;
        Ok(Self {
            plan,
            profile,
            outputs,
            root: manifest.dir().to_owned(),
            is_workspace: manifest.is_workspace(),
            features: request.features.clone(),
        })
    }

    pub fn name(&self, node: NodeIx) -> &str {
        &self.plan.graph()[node].name
    }

    pub fn manifest(&self, node: NodeIx) -> &PackageManifestFile {
        &self.plan.manifest_map()[&self.plan.graph()[node].id()]
    }

    pub fn dir(&self, node: NodeIx) -> &Path {
        self.manifest(node).dir()
    }

    /// `None` when the entry file does not parse, which compiling it will then report.
    pub fn kind(&self, node: NodeIx) -> Option<TreeType> {
        self.manifest(node).program_type().ok()
    }

    /// `outputs` and everything that they depend on, dependencies first.
    pub fn required(&self, outputs: &[NodeIx]) -> Vec<NodeIx> {
        let needed: HashSet<_> = outputs.iter().flat_map(|&output| self.plan.node_deps(output)).collect();
        let order = self.plan.compilation_order().iter().copied();
        order.filter(|node| needed.contains(node)).collect()
    }

    /// The salt under which other packages depend on this contract, if any do.
    pub fn salt(&self, node: NodeIx) -> Option<fuel_tx::Salt> {
        self.plan.salt(&self.plan.graph()[node])
    }

    pub fn experimental(&self, node: NodeIx) -> Result<ExperimentalFeatures> {
        self.features_over(&self.manifest(node).project.experimental)
    }

    /// A manifest's features, under those of the command line and the environment.
    pub fn features_over(&self, manifest: &HashMap<String, bool>) -> Result<ExperimentalFeatures> {
        ExperimentalFeatures::new(manifest, &self.features.experimental, &self.features.no_experimental)
            .map_err(|error| anyhow!("{error}"))
    }

    pub fn dbg_generation(&self, node: NodeIx) -> DbgGeneration {
        let forced = self.manifest(node).project.force_dbg_in_release == Some(true);
        if self.profile.is_release() && !forced { DbgGeneration::None } else { DbgGeneration::Full }
    }
}
