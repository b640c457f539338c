//! Arguments that several commands take.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use forc::cli::shared as forc_args;
use forc_pkg::{BuildProfile, PkgOpts};
use sway_core::BuildTarget;
use sway_features::CliFields;

use crate::compare::{Preparer, Subject};
use crate::compiler::project::{Project, Request};

// Which compiler, and which of its features.
#[derive(clap::Args)]
pub struct Language {
    #[command(flatten)]
    features: CliFields,
    /// Build even if fuel-toolchain.toml names another version of forc.
    #[arg(long)]
    ignore_toolchain: bool,
}

impl Language {
    pub fn open(&self, pkg: &forc_args::Pkg, profile: &forc_args::BuildProfile) -> Result<Project> {
        let name = if profile.release { BuildProfile::RELEASE } else { &profile.build_profile };
        let pkg = PkgOpts {
            path: pkg.path.clone(),
            offline: pkg.offline,
            terse: pkg.terse,
            locked: pkg.locked,
            output_directory: pkg.output_directory.clone(),
            ipfs_node: pkg.ipfs_node.clone().unwrap_or_default(),
        };
        let mut project = Project::open(&self.request(pkg, name))?;
        project.profile.error_on_warnings |= profile.error_on_warnings;
        Ok(project)
    }

    /// Opens the project of `forc build`'s arguments, and refuses those that we cannot honour.
    pub fn open_for_build(&self, build: &forc_args::Build) -> Result<Project> {
        let target = build.build_target;
        if target != BuildTarget::Fuel {
            bail!("--build-target {target} is not supported: forc opt builds for the FuelVM");
        }
        let mut project = self.open(&build.pkg, &build.profile)?;
        let (profile, print) = (&mut project.profile, &build.print);
        profile.dump.dump_impls.clone_from(&build.dump.dump_impls);
        profile.print_ast |= print.ast;
        profile.print_asm |= print.asm();
        profile.print_bytecode |= print.bytecode;
        profile.print_ir |= print.ir();
        profile.reverse_results |= print.reverse_order;
        for (setting, flag) in [
            (&mut profile.print_dca_graph, &print.dca_graph),
            (&mut profile.print_dca_graph_url_format, &print.dca_graph_url_format),
        ] {
            *setting = setting.take().or(flag.clone());
        }

        let names_passes = !profile.print_ir.passes.is_empty();
        let wants_metrics = print.metrics_outfile.is_some() || profile.metrics_outfile.is_some();
        for (given, flag, instead) in [
            (names_passes, "--ir with a stock pass or `all`", "--print-after or --print-changed"),
            (print.time_phases || profile.time_phases, "--time-phases", "--time-passes"),
            (wants_metrics, "--metrics-outfile", "--stats"),
            (print.profile || profile.profile, "--profile", "forc opt compare"),
        ] {
            if given {
                bail!("{flag} is not supported, since it reports on the stock pipeline; use {instead}");
            }
        }
        Ok(project)
    }

    fn request(&self, pkg: PkgOpts, profile: &str) -> Request {
        Request {
            pkg,
            profile: profile.to_owned(),
            features: self.features.clone(),
            ignore_toolchain: self.ignore_toolchain,
        }
    }
}

/// Refuses `forc build`'s output flags on a command that must not write deployable files.
pub fn refuse_outputs(command: &str, build: &forc_args::Build) -> Result<()> {
    for (given, flag) in [
        (build.pkg.output_directory.is_some(), "--output-directory"),
        (build.output.bin_file.is_some(), "--output-bin"),
        (build.output.debug_file.is_some(), "--output-debug"),
        (build.output.hex_file.is_some(), "--output-hexfile"),
        (build.minify.json_abi, "--json-abi"),
        (build.minify.json_storage_slots, "--json-storage-slots"),
    ] {
        if given {
            bail!("{flag} is not supported by `forc opt {command}`: only `forc opt build` writes artefacts");
        }
    }
    Ok(())
}

// For the commands that take many packages.
#[derive(clap::Args)]
pub struct Packages {
    /// Packages or workspaces.
    #[arg(default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// The build profile of every build.
    #[arg(long, default_value = BuildProfile::RELEASE)]
    build_profile: String,
    /// Use the release profile, which is the default here.
    #[arg(long, conflicts_with = "build_profile")]
    release: bool,
    /// Use no network to resolve dependencies.
    #[arg(long)]
    offline: bool,
    /// Fail if Forc.lock needs an update.
    #[arg(long)]
    locked: bool,
    #[command(flatten)]
    language: Language,
}

impl Packages {
    pub fn open(&self, path: &Path) -> Result<Project> {
        let pkg = PkgOpts {
            path: Some(path.to_str().context("forc needs paths in UTF-8")?.to_owned()),
            offline: self.offline,
            locked: self.locked,
            ..PkgOpts::default()
        };
        Project::open(&self.language.request(pkg, &self.build_profile))
    }
}

// For the commands that run a package in many builds.
#[derive(clap::Args)]
pub struct Measuring {
    /// The input of the script at PATH, or of every script.
    #[arg(long, value_name = "[PATH=]HEX", value_parser = parse_script_data)]
    script_data: Vec<(Option<PathBuf>, Vec<u8>)>,
    /// Count only the gas of each test's last contract call, with cold storage; the rest is set-up.
    #[arg(long)]
    last_call: bool,
    /// Where front-end output and stock results are kept [default: ~/.forc/opt-cache].
    #[arg(long, env = "FORC_OPT_CACHE", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Read nothing from the cache, and leave nothing in it.
    #[arg(long)]
    no_cache: bool,
}

fn parse_script_data(text: &str) -> Result<(Option<PathBuf>, Vec<u8>)> {
    let Some((path, data)) = text.rsplit_once('=') else {
        return Ok((None, parse_hex(text)?));
    };
    let path = Path::new(path).canonicalize().with_context(|| format!("cannot find {path}"))?;
    Ok((Some(path), parse_hex(data)?))
}

impl Measuring {
    pub fn set_up_runs(&self, subject: &mut Subject) {
        let dir = subject.project.dir(subject.node);
        let applicable = self.script_data.iter().filter(|(at, _)| at.as_ref().is_none_or(|at| at == dir));
        if let Some((_, data)) = applicable.max_by_key(|(path, _)| path.is_some()) {
            subject.script_data.clone_from(data);
        }
        subject.last_call_only = self.last_call;
    }

    pub fn preparer(&self) -> Result<Preparer> {
        let default = || forc_util::user_forc_directory().join("opt-cache");
        Preparer::new((!self.no_cache).then(|| self.cache_dir.clone().unwrap_or_else(default)))
    }
}

/// Threads with enough stack for the Sway compiler. 0 stands for one per core.
pub fn package_pool(threads: usize) -> Result<rayon::ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new().stack_size(crate::compiler::STACK_BYTES);
    Ok(builder.num_threads(threads).build()?)
}

pub fn parse_hex(text: &str) -> Result<Vec<u8>> {
    let digits: String = text.trim_start_matches("0x").split_whitespace().collect();
    hex::decode(digits).context("expected hexadecimal bytes")
}
