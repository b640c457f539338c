//! `forc opt ir`

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use forc::cli::shared::{BuildProfile, Pkg};
use swayopt::cli::OptimizeArgs;
use swayopt::{Optimizer, Request};

use super::shared::Language;
use crate::compiler::front_end::{Role, Walk};
use crate::optimiser::Optimiser;

#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    pkg: Pkg,
    #[command(flatten)]
    profile: BuildProfile,
    /// Include the package's tests.
    #[arg(long)]
    tests: bool,
    /// Keep only this function and what it needs.
    #[arg(long, value_name = "FUNCTION")]
    extract: Option<String>,
    /// Write to this file, in place of standard output.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    language: Language,
    #[command(flatten)]
    opt: OptimizeArgs,
}

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    if command.pkg.output_directory.is_some() {
        bail!("--output-directory is not supported by `forc opt ir`; use --output");
    }
    let project = command.language.open(&command.pkg, &command.profile)?;
    let [node] = project.outputs[..] else {
        let names: Vec<_> = project.outputs.iter().map(|&node| project.name(node)).collect();
        bail!("this is a workspace; name the folder of one member with --path ({})", names.join(", "));
    };

    // Contracts whose ids the package holds are built in full, wherever this run stops.
    let mut for_callees = command.opt.clone();
    for_callees.pipeline.stop_before = None;
    for_callees.views = Default::default();
    let optimiser = Optimiser::for_many_builds(host, &for_callees);
    let asked = &command.opt.pipeline;
    let choice = optimiser.choice(&project, node)?;
    let request = match (asked.passes.is_empty(), &asked.stop_before) {
        (true, None) => Request::default(),
        (_, stop_before) => {
            // This refuses a manifest that names a pass of a plugin which the command does not.
            optimiser.choose(&project, node)?;
            Request {
                skip: choice.skip,
                settings: choice.set,
                stop_before: stop_before.clone(),
                ..Request::new(choice.passes)
            }
        }
    };
    let pipeline = optimiser.host.plan(&request)?;

    let mut module = None;
    let walk =
        Walk { project: &project, outputs: &[node], with_tests: command.tests, shows_warnings: true, shared: None };
    walk.run(&mut |program| match program.role {
        Role::Callee => {
            let pipeline = optimiser.choose(&project, program.node)?;
            Ok(crate::build::compile(program, &optimiser, &pipeline)?.assembled.executable.bytes)
        }
        Role::Output => {
            module = Some(crate::convert::import(&program.unoptimised_ir()?.ir)?);
            Ok(Vec::new())
        }
    })?;
    let mut module = module.context("the package was not compiled")?;
    command.opt.run(&optimiser.host, &pipeline, &mut module, &mut ())?;
    if let Some(function) = &command.extract {
        swayopt::extract(&mut module, function)?;
    }
    swayopt::cli::write_output(command.output.as_deref(), swayopt::text::print(&module))
}
