//! `opt` without a subcommand: read a module, run passes, and write it.

use std::{num::NonZeroUsize, ops::Range, path::PathBuf};

use anyhow::{Context, bail};
use clap::Args;
use swayopt::{
    Error, Module, Optimizer, Pipeline, RunOptions,
    check::{self, CheckOptions},
    cli::{self, CheckArgs, Input, InputArgs, OptimizeArgs, PackageFiles, Reproducer, TargetName, write_output},
    fuzz::Failure,
    pipeline::Step,
    plugins::process,
    text,
};

use crate::run::InterpretArgs;

/// The sizes of input at which the huge pages of several threads would be much of a run's memory.
const MIDDLING_INPUT_BYTES: Range<usize> = 1_000_000..8_000_000;

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Optimise {
    #[command(flatten)]
    input: InputArgs,
    /// Write the IR here, in one step or not at all [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// After the passes, keep only this function and what it needs
    #[arg(long, value_name = "FUNCTION")]
    extract: Option<String>,
    /// Print the module after each pass, on standard output
    #[arg(long)]
    print_after_each: bool,
    /// In place of the IR, print one line that does the same under --passes
    #[arg(long)]
    print_pipeline: bool,
    /// List the levels, and each pass with its options
    #[arg(long)]
    list_passes: bool,
    /// List each plugin with its version, ABI version and file
    #[arg(long)]
    list_plugins: bool,
    /// Take the passes from the `// passes:` line that opens the file, as in a reproducer or an IR test
    #[arg(long, conflicts_with_all = ["passes", "passes-file"])]
    replay: bool,
    #[command(flatten)]
    optimize: OptimizeArgs,
    #[command(flatten)]
    checking: CheckArgs,
    #[command(flatten)]
    package: PackageFiles,
    #[command(flatten)]
    interpreting: InterpretArgs,
}

impl Optimise {
    pub fn run(&self, optimizer: &Optimizer) -> anyhow::Result<()> {
        if self.list_plugins {
            return write_output(None, cli::list_plugins(&optimizer.registry));
        }
        if self.list_passes {
            return write_output(None, cli::list_passes(&optimizer.registry));
        }
        let replayed = self.replay.then(|| self.input.read()).transpose()?;
        let header = replayed.as_ref().map(|input| {
            check::header(&input.bytes, "passes").with_context(|| format!("{} has no `// passes:` line", input.name))
        });
        let mut pipeline = optimizer.plan(&self.optimize.pipeline.request(header.unwrap_or(Ok(""))?)?)?;
        if self.print_after_each {
            pipeline.steps = with_printing(pipeline.steps);
        }
        if self.print_pipeline {
            if self.optimize.views.explain {
                anstream::eprint!("{}", pipeline.explanation());
            }
            // Never to the output file, whose IR a user would not expect to lose.
            return write_output(None, format!("{pipeline}\n"));
        }

        self.check_side_files()?;
        let input = replayed.map_or_else(|| self.input.read(), Ok)?;
        let (abi, storage) = self.package.read()?;
        let check = self.checking.options(abi, storage);
        let mut module = self.optimised(optimizer, &pipeline, &input, &check)?;
        if let Some(function) = &self.extract {
            swayopt::extract(&mut module, function)?;
        }
        if !self.interpreting.run || self.output.is_some() {
            write_output(self.output.as_deref(), text::print(&module))?;
        }
        if self.interpreting.run {
            self.interpreting.interpret(&module, &self.checking, check.storage)?;
        }
        // The process is about to end, which frees it faster.
        std::mem::forget(module);
        Ok(())
    }

    /// Only the IR may replace the input.
    fn check_side_files(&self) -> anyhow::Result<()> {
        let views = &self.optimize.views;
        for path in views.report.iter().chain(views.as_json.iter().flatten()) {
            let input = self.input.path().and_then(|path| path.canonicalize().ok());
            anyhow::ensure!(input.is_none() || path.canonicalize().ok() != input, "{} is the input", path.display());
        }
        Ok(())
    }

    fn optimised(
        &self,
        optimizer: &Optimizer,
        pipeline: &Pipeline,
        input: &Input,
        check: &CheckOptions,
    ) -> anyhow::Result<Module> {
        let may_use_threads = !pipeline.steps.is_empty() && self.optimize.run.jobs != Some(NonZeroUsize::MIN);
        if may_use_threads && MIDDLING_INPUT_BYTES.contains(&input.bytes.len()) {
            process::avoid_huge_pages();
        }
        let mut module = input.parse()?;
        let options = RunOptions { input_is_verified: true, ..self.optimize.run.options() };
        let Err(mut error) = self.checking.run(check, &mut module, |module, observer| {
            self.optimize.run_with(optimizer, pipeline, module, options.clone(), observer)
        }) else {
            return Ok(module);
        };
        if let Some(Error::InvalidOutput(_)) = error.downcast_ref() {
            // Bundled passes are not verified one by one, so it takes a second run to name the culprit.
            let again =
                optimizer.run(&mut input.parse()?, pipeline, &RunOptions { verify_each: true, ..options }, &mut ());
            error = again.err().map_or(error, anyhow::Error::from);
        }
        if self.replay || error.downcast_ref().and_then(Failure::of).is_none() {
            return Err(error);
        }
        let mut flags = [self.checking.flags(), self.package.flags(), self.optimize.plugins.flags()].concat();
        flags.extend((self.input.target == TargetName::Evm).then(|| "--target=evm".to_owned()));
        flags.extend(self.optimize.run.verify_analyses.then(|| "--verify-analyses".to_owned()));
        flags.extend(self.optimize.run.bisect_limit.map(|limit| format!("--bisect-limit={limit}")));
        match Reproducer::new(&input.parse()?, pipeline).save(&flags) {
            Ok(command) => bail!("{error:#}\nreplay: {command}\n`opt reduce` shrinks that file"),
            Err(unsaved) => bail!("{error:#}\nno file to replay this was written: {unsaved:#}"),
        }
    }
}

fn with_printing(steps: Vec<Step>) -> Vec<Step> {
    let steps = steps.into_iter().flat_map(|step| match step {
        Step::Pass(_) => vec![step, Step::Print],
        Step::Repeat(mut repeat) => {
            repeat.body = with_printing(repeat.body);
            vec![Step::Repeat(repeat)]
        }
        _ => vec![step],
    });
    steps.collect()
}
