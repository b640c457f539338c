//! `forc opt verify`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use forc_pkg::manifest::{GenericManifestFile, ManifestFile};
use forc_pkg::{BuildProfile, PkgOpts};
use forc_tracing::{println_action_green, println_warning};
use sway_features::CliFields;
use swayopt::Optimizer;
use swayopt::cli::{OptimizeArgs, PluginArgs};

use crate::compiler::FORC_VERSION;
use crate::compiler::project::{Project, Request};
use crate::optimiser::Optimiser;
use crate::record::{Record, sha256};

#[derive(clap::Args)]
pub struct Command {
    /// The package or workspace [default: the current directory].
    #[arg(short, long)]
    path: Option<PathBuf>,
    /// The record [default: out/PROFILE/NAME-opt.json of each member].
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The bytecode to check [default: NAME.bin beside the record].
    #[arg(long, value_name = "FILE", requires = "record")]
    bytecode: Option<PathBuf>,
    /// The profile whose records to check.
    #[arg(long, default_value = BuildProfile::RELEASE, conflicts_with = "record")]
    build_profile: String,
    /// Use no network to resolve dependencies.
    #[arg(long)]
    offline: bool,
    /// Build even if fuel-toolchain.toml names another version of forc.
    #[arg(long)]
    ignore_toolchain: bool,
    #[command(flatten)]
    plugins: PluginArgs,
}

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    let optimiser = Optimiser::new(host, &OptimizeArgs { plugins: command.plugins.clone(), ..Default::default() });
    let root = command.path.clone().map_or_else(std::env::current_dir, Ok)?;
    if let Some(record) = &command.record {
        return verify(command, &optimiser, &root, record);
    }
    let manifests = match ManifestFile::from_dir(&root)? {
        ManifestFile::Package(package) => vec![*package],
        workspace => workspace.member_manifests()?.into_values().collect(),
    };
    for manifest in manifests {
        let directory = crate::artefacts::default_directory(manifest.dir(), &command.build_profile);
        let record = directory.join(Record::file_name(manifest.project_name()));
        verify(command, &optimiser, &root, &record)?;
    }
    Ok(())
}

fn verify(command: &Command, optimiser: &Optimiser, root: &Path, path: &Path) -> Result<()> {
    let unreadable = || format!("cannot read the build record {}", path.display());
    let record: Record =
        serde_json::from_slice(&std::fs::read(path).with_context(unreadable)?).with_context(unreadable)?;

    let beside = || path.with_file_name(format!("{}.bin", record.package));
    let file = command.bytecode.clone().unwrap_or_else(beside);
    let bytes = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(
        sha256(&bytes) == record.bytecode_sha256,
        "{} is not the bytecode that {} records; a stock forc command may have overwritten it",
        file.display(),
        path.display()
    );

    let differences = tool_differences(&record, optimiser)?;
    differences.iter().for_each(|difference| println_warning(difference));
    let project = open(command, root, &record)?;
    let built = crate::build::build(&project, optimiser, record.with_tests, |node| {
        let name = project.name(node);
        let recorded = record.pipelines.get(name);
        let recorded = recorded.with_context(|| format!("the record has no pipeline for `{name}`"))?;
        let pipeline = optimiser.plan_from_file(&recorded.request)?;
        if pipeline.to_string() != recorded.steps {
            println_warning(&format!("the pipeline of `{name}` now expands to other steps than it did"));
        }
        Ok(pipeline)
    })?;
    if built.packages.iter().any(|package| package.assembled.executable.bytes != bytes) {
        let cause = match differences.is_empty() {
            true => "the tools are the same, so the sources differ",
            false => "the tools differ, as noted above",
        };
        bail!("the sources of `{}` do not build to {}: {cause}", record.package, file.display());
    }
    println_action_green("Verified", &format!("{} (SHA-256 {})", file.display(), sha256(&bytes)));
    Ok(())
}

fn open(command: &Command, root: &Path, record: &Record) -> Result<Project> {
    let mut features = CliFields::default();
    for (name, &enabled) in &record.experimental {
        let list = if enabled { &mut features.experimental } else { &mut features.no_experimental };
        list.push(name.parse().map_err(|error| anyhow!("{error}"))?);
    }
    let mut project = Project::open(&Request {
        pkg: PkgOpts {
            path: Some(root.to_str().context("forc needs paths in UTF-8")?.to_owned()),
            offline: command.offline,
            ..PkgOpts::default()
        },
        profile: record.profile.clone(),
        features,
        ignore_toolchain: command.ignore_toolchain,
    })?;
    let member = project.plan.find_member_index(&record.package);
    let missing = || format!("{} holds no package named `{}`", root.display(), record.package);
    project.outputs = vec![member.with_context(missing)?];
    Ok(project)
}

/// The same bytecode from other tools is still a proof, so these only explain a mismatch.
fn tool_differences(record: &Record, optimiser: &Optimiser) -> Result<Vec<String>> {
    let mut differences = Vec::new();
    for (tool, recorded, ours) in
        [("forc", &record.forc, FORC_VERSION), ("swayopt", &record.swayopt, env!("CARGO_PKG_VERSION"))]
    {
        if recorded != ours {
            differences.push(format!("the record is from {tool} {recorded}, and this is {ours}"));
        }
    }
    let loaded = optimiser.plugin_hashes()?;
    for (name, hash) in &record.plugins {
        match loaded.get(name) {
            Some(found) if found == hash => {}
            Some(_) => differences.push(format!("plugin `{name}` is not the recorded file")),
            None => differences.push(format!("plugin `{name}` is not loaded; name it with --load")),
        }
    }
    Ok(differences)
}
