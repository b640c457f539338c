//! The flags of `--check`, and the files that replay a failure.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anstream::{eprint, eprintln};
use anyhow::{Context, ensure};
use clap::Args;

use super::PluginArgs;
use crate::{
    Module, Observer, Pipeline,
    check::{Abi, Baseline, CheckOptions, Checker},
    interpret::Storage,
    text,
};

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Checking")]
pub struct CheckArgs {
    /// Run the module before and after each pass that changes it, and fail on a difference
    #[arg(long)]
    pub check: bool,
    /// How many inputs to try on each entry and method [default: 64]
    #[arg(long, value_name = "N")]
    pub rounds: Option<u32>,
    /// Chooses the inputs, the sender and the state of the chain
    #[arg(long, value_name = "N", default_value_t)]
    pub seed: u64,
    /// Stop a run after this many instructions [default: 2 million in a check, else 20 million]
    #[arg(long, value_name = "N")]
    pub step_limit: Option<u64>,
}

/// What `forc build` writes beside the bytecode.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Checking")]
pub struct PackageFiles {
    /// The package's *-abi.json, which says how to call its methods
    #[arg(long, value_name = "FILE")]
    pub abi: Option<PathBuf>,
    /// The package's *-storage_slots.json
    #[arg(long, value_name = "FILE")]
    pub storage: Option<PathBuf>,
}

impl PackageFiles {
    pub fn read(&self) -> anyhow::Result<(Option<Abi>, Storage)> {
        fn read<T>(path: &Path, what: &str, parse: fn(&[u8]) -> anyhow::Result<T>) -> anyhow::Result<T> {
            let json = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            parse(&json).with_context(|| format!("{} is not {what}", path.display()))
        }
        let abi = self.abi.as_deref().map(|path| read(path, "an ABI", |json| Ok(Abi::from_json(json)?)));
        let storage = self.storage.as_deref().map(|path| read(path, "a list of storage slots", Storage::from_json));
        Ok((abi.transpose()?, storage.transpose()?.unwrap_or_default()))
    }

    /// The same flags again.
    pub fn flags(&self) -> Vec<String> {
        let given = [("--abi", &self.abi), ("--storage", &self.storage)].into_iter();
        given.filter_map(|(flag, path)| Some(format!("{flag}={}", path.as_ref()?.display()))).collect()
    }
}

impl CheckArgs {
    pub fn options(&self, abi: Option<Abi>, storage: Storage) -> CheckOptions {
        let usual = CheckOptions::default();
        let (rounds, step_limit) = (self.rounds.unwrap_or(usual.rounds), self.step_limit.unwrap_or(usual.step_limit));
        CheckOptions { abi, storage, seed: self.seed, rounds, step_limit }
    }

    /// Calls `run` with the observer for `module`. Under `--check` that checks each pass, and what it
    /// covered is then printed. Having nothing to run is an error.
    pub fn run<T>(
        &self,
        options: &CheckOptions,
        module: &mut Module,
        run: impl FnOnce(&mut Module, &mut dyn Observer) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        if !self.check {
            return run(module, &mut ());
        }
        let baseline = Baseline::record(module, options);
        ensure!(!baseline.coverage().is_empty(), "nothing was checked: the module has no entry to run");
        ensure!(
            baseline.run_count() > 0,
            "nothing was checked: no run proves anything\n{}",
            baseline.to_string().trim_end()
        );
        let mut checker = Checker::new(&baseline, module);
        let result = run(module, &mut checker)?;
        let (runs, passes) = (baseline.run_count(), checker.checked_passes);
        eprint!(
            "check: no difference in {runs} run(s), after each of {passes} pass(es) that changed the module\n{baseline}"
        );
        if let Some(reason) = checker.unproven {
            eprintln!("warning: after some pass, a run could not be compared: {reason}");
        }
        Ok(result)
    }

    /// The same flags again.
    pub fn flags(&self) -> Vec<String> {
        let numbers = [
            ("--rounds", self.rounds.map(u64::from)),
            ("--seed", Some(self.seed).filter(|&seed| seed != 0)),
            ("--step-limit", self.step_limit),
        ];
        let numbers = numbers.into_iter().filter_map(|(flag, number)| Some(format!("{flag}={}", number?)));
        self.check.then(|| "--check".to_owned()).into_iter().chain(numbers).collect()
    }
}

impl PluginArgs {
    /// The same flags again.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = Vec::from_iter(self.no_bundled_plugins.then(|| "--no-bundled-plugins".to_owned()));
        flags.extend(self.load.iter().map(|path| format!("--load={}", path.display())));
        flags.extend(self.plugin_dir.iter().map(|path| format!("--plugin-dir={}", path.display())));
        flags.extend(self.enlist.iter().map(|name| format!("--enlist={name}")));
        flags
    }
}

/// A module, with a pipeline that fails on it in its first line.
pub struct Reproducer(pub String);

impl Reproducer {
    pub fn new(module: &Module, pipeline: &Pipeline) -> Self {
        Self(format!("// passes: {}\n\n{}", pipeline.to_string().replace('\n', " "), text::print(module)))
    }

    /// Writes it to a new temporary file, and gives the command that replays it.
    pub fn save(&self, flags: &[String]) -> anyhow::Result<String> {
        let (mut file, path) = tempfile::Builder::new().prefix("swayopt-").suffix(".ir").tempfile()?.keep()?;
        file.write_all(self.0.as_bytes())?;
        let path = path.display().to_string();
        let flags = flags.iter().flat_map(|flag| flag.splitn(2, '='));
        Ok(shlex::try_join(["opt", "--replay"].into_iter().chain(flags).chain([&*path]))?)
    }
}
