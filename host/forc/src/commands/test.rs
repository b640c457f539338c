//! `forc opt test`

use std::time::Instant;

use anyhow::{Result, anyhow};
use forc::cli::shared::Build;
use forc_test::{GasCostsSource, TestGasLimit};
use forc_tracing::println_action_green;
use rayon::prelude::*;
use swayopt::Optimizer;
use swayopt::cli::{CheckArgs, OptimizeArgs};
use tracing::info;

use super::shared::{Language, package_pool, refuse_outputs};
use super::test_report::{Details, Ran, report};
use crate::build::{Built, Package};
use crate::compiler::project::Project;
use crate::compiler::tests::Test;
use crate::optimiser::Optimiser;
use crate::vm::{Installed, Machine, Start};

/// The build succeeded and a test did not. forc has an exit code for that.
#[derive(Debug, thiserror::Error)]
#[error("Some tests failed.")]
pub struct TestsFailed;

#[derive(clap::Args)]
pub struct Command {
    /// Run only the tests whose names contain this.
    filter: Option<String>,
    /// Run only the test whose name is the filter.
    #[arg(long)]
    filter_exact: bool,
    /// How many tests to run at once [default: one per core].
    #[arg(long, value_name = "N")]
    test_threads: Option<usize>,
    /// The source of gas prices. As in forc, only `built-in` is available.
    #[arg(long, value_name = "SOURCE")]
    gas_costs: Option<GasCostsSource>,
    /// Let tests use any amount of gas.
    #[arg(long)]
    no_gas_limit: bool,
    #[command(flatten)]
    details: Details,
    #[command(flatten)]
    build: Build,
    #[command(flatten)]
    language: Language,
    #[command(flatten)]
    opt: OptimizeArgs,
    #[command(flatten)]
    checking: CheckArgs,
}

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    refuse_outputs("test", &command.build)?;
    if command.gas_costs.as_ref().is_some_and(|source| *source != GasCostsSource::BuiltIn) {
        return Err(anyhow!("--gas-costs supports only `built-in`"));
    }
    let optimiser = Optimiser::new(host, &command.opt).checking(&command.checking);
    let project = command.language.open_for_build(&command.build)?;
    let built = super::build::announced(&project, &optimiser, true)?;

    let all = built.packages.iter().flat_map(|package| &package.tests);
    let (chosen, filtered): (Vec<_>, Vec<_>) = all.partition(|test| command.selects(test));
    let tests = |list: Vec<_>| match list.len() {
        1 => "1 test".to_owned(),
        count => format!("{count} tests"),
    };
    println_action_green("Running", &format!("{}, filtered {}", tests(chosen), tests(filtered)));

    let start = Instant::now();
    let pool = package_pool(command.test_threads.unwrap_or(0))?;
    let mut all_passed = true;
    for package in &built.packages {
        let ran = pool.install(|| command.run_package(&project, &built, package))?;
        if project.is_workspace {
            info!("\ntested -- {}\n", project.name(package.node));
        }
        all_passed &= report(&ran, &package.abi, &command.details)?;
    }
    if project.is_workspace {
        info!("");
        println_action_green("Finished", &format!("in {:?}", start.elapsed()));
    }
    anyhow::ensure!(all_passed, TestsFailed);
    Ok(())
}

impl Command {
    fn selects(&self, test: &Test) -> bool {
        match &self.filter {
            None => true,
            Some(name) if self.filter_exact => test.name == *name,
            Some(part) => test.name.contains(part),
        }
    }

    fn run_package<'a>(&self, project: &Project, built: &Built, package: &'a Package) -> Result<Vec<Ran<'a>>> {
        if package.tests.is_empty() {
            return Ok(Vec::new());
        }
        let reachable = project.required(&[package.node]);
        let callees = built.callees.iter().filter(|callee| reachable.contains(&callee.node));
        let contracts =
            callees.map(|callee| Installed { id: callee.id, storage_slots: &callee.storage_slots, code: &callee.code });
        let limit = if self.no_gas_limit { TestGasLimit::Unlimited } else { TestGasLimit::Default };
        let executable = &package.assembled.executable;
        let machine = Machine::new(executable, &[], &contracts.collect::<Vec<_>>(), limit)?;
        let run = |test: &'a Test| {
            let clock = Instant::now();
            let run = machine.run(Start { test: Some(executable.offset_of(test)?), ..Start::default() })?;
            let duration = clock.elapsed();
            Ok(Ran { test, run, duration })
        };
        package.tests.par_iter().filter(|test| self.selects(test)).map(run).collect()
    }
}
