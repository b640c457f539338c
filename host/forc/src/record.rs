//! All that decides a build's bytecode besides its sources, kept beside the bytecode.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sway_core::language::parsed::TreeType;
use sway_features::Feature;

use crate::build::Package;
use crate::compiler::FORC_VERSION;
use crate::compiler::project::Project;
use crate::optimiser::{Choice, Optimiser};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub package: String,
    pub forc: String,
    pub swayopt: String,
    pub profile: String,
    pub with_tests: bool,
    /// The features that the command line or the environment turned on or off.
    pub experimental: BTreeMap<String, bool>,
    /// By package: this one, and the contracts whose ids it holds.
    pub pipelines: BTreeMap<String, RecordedPipeline>,
    /// The SHA-256 of each plugin, by name.
    pub plugins: BTreeMap<String, String>,
    pub bytecode_sha256: String,
}

#[derive(Serialize, Deserialize)]
pub struct RecordedPipeline {
    pub request: Choice,
    /// Every pass that the request expanded to, as `--passes` takes it.
    pub steps: String,
}

impl Record {
    pub fn file_name(package: &str) -> String {
        format!("{package}-opt.json")
    }

    pub fn of(project: &Project, package: &Package, optimiser: &Optimiser, with_tests: bool) -> Result<Self> {
        let mut pipelines = BTreeMap::new();
        for node in project.required(&[package.node]) {
            if node == package.node || project.kind(node) != Some(TreeType::Library) {
                let pipeline = RecordedPipeline {
                    request: optimiser.choice(project, node)?,
                    steps: optimiser.choose(project, node)?.to_string(),
                };
                pipelines.insert(project.name(node).to_owned(), pipeline);
            }
        }
        Ok(Self {
            package: project.name(package.node).to_owned(),
            forc: FORC_VERSION.to_owned(),
            swayopt: env!("CARGO_PKG_VERSION").to_owned(),
            profile: project.profile.name.clone(),
            with_tests,
            experimental: overridden_features(project)?,
            pipelines,
            plugins: optimiser.plugin_hashes()?,
            bytecode_sha256: sha256(&package.assembled.executable.bytes),
        })
    }
}

/// A feature is overridden if it comes out the same whatever a manifest says.
fn overridden_features(project: &Project) -> Result<BTreeMap<String, bool>> {
    let mut overridden = BTreeMap::new();
    for feature in Feature::value_variants() {
        let name = feature.name();
        let given = |in_manifest: bool| {
            let features = project.features_over(&[(name.to_owned(), in_manifest)].into())?;
            let enabled = features.is_enabled_for_cfg(&format!("experimental_{name}"));
            enabled.map_err(|error| anyhow::anyhow!("{error}"))
        };
        if given(false)? == given(true)? {
            overridden.insert(name.to_owned(), given(false)?);
        }
    }
    Ok(overridden)
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
