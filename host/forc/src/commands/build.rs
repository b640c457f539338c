//! `forc opt build`, the only command that writes deployable files.

use std::time::Instant;

use anyhow::{Result, ensure};
use forc::cli::shared::Build;
use forc_tracing::println_action_green;
use swayopt::Optimizer;
use swayopt::cli::{CheckArgs, OptimizeArgs};

use super::shared::Language;
use crate::build::Built;
use crate::compiler::project::Project;
use crate::optimiser::Optimiser;
use crate::record::Record;

#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    build: Build,
    /// Also build all tests within the project.
    #[arg(long)]
    tests: bool,
    #[command(flatten)]
    language: Language,
    #[command(flatten)]
    opt: OptimizeArgs,
    #[command(flatten)]
    checking: CheckArgs,
}

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    for (given, flag) in [
        (command.opt.run.time_limit.is_some(), "--time-limit"),
        (command.opt.run.bisect_limit.is_some(), "--bisect-limit"),
    ] {
        ensure!(!given, "{flag} is not supported by `forc opt build`: the result could not be verified");
    }
    let optimiser = Optimiser::new(host, &command.opt).checking(&command.checking);
    let project = command.language.open_for_build(&command.build)?;
    let with_tests = command.tests || project.profile.include_tests;
    let mut files = Vec::new();
    for package in announced(&project, &optimiser, with_tests)?.packages {
        let record = Record::of(&project, &package, &optimiser, with_tests)?;
        files.extend(crate::artefacts::render(&project, package, &record, &command.build)?);
    }
    files.iter().try_for_each(|(path, bytes)| crate::files::replace(path, bytes))
}

/// Builds the project between forc's opening and closing lines.
pub fn announced(project: &Project, optimiser: &Optimiser, with_tests: bool) -> Result<Built> {
    println_action_green("Building", &project.root.display().to_string());
    let start = Instant::now();
    let choose = |node| optimiser.choose(project, node);
    let built = crate::build::build(project, optimiser, with_tests, choose)?;
    let sizes = built.packages.iter().map(|package| package.assembled.executable.bytes.len());
    let summary = format!(
        "{} [swayopt + fuel] target(s) [{}] in {:.2}s",
        project.profile.name,
        forc_pkg::format_bytecode_size(sizes.sum()),
        start.elapsed().as_secs_f32()
    );
    println_action_green("Finished", &summary);
    Ok(built)
}
