//! `forc opt fuzz`

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use rayon::prelude::*;
use sway_core::OptLevel;
use swayopt::cli::{OptimizeArgs, Reproducer};
use swayopt::fuzz::{INPUT_WORDS, Orders, generate, interesting_word, reduce_module, reduce_pipeline};
use swayopt::interpret::{Input, Interpreter, Verdict};
use swayopt::{Module, Optimizer, Pipeline, text};

use super::shared::package_pool;
use crate::agreement::{self, Agreement};
use crate::compiler::back_end::config_without_package;
use crate::convert::Spans;
use crate::optimiser::Optimiser;
use crate::{codegen, standalone};

const INPUTS_PER_PROGRAM: usize = 3;
/// Generated programs are short, but shrinking one can make a loop endless.
const STEP_LIMIT: u64 = 200_000;

#[derive(clap::Args)]
pub struct Command {
    /// How many programs to try.
    #[arg(long, short = 'n', default_value_t = 1000, value_name = "N")]
    count: u64,
    /// The first program. Each number stands for the same program as in `opt fuzz`.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Give each program its own order of the passes.
    #[arg(long)]
    random: bool,
    /// Stop after this many programs have failed.
    #[arg(long, default_value_t = 1, value_name = "N")]
    max_failures: u64,
    /// Where to write each program that fails, shrunk.
    #[arg(long, short, default_value = ".", value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    opt: OptimizeArgs,
}

/// Where a program failed. Shrinking keeps that the same.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Passes,
    BackEnd,
    WrongIr,
    WrongBytecode,
}

struct Failure {
    stage: Stage,
    description: String,
    input: usize,
}

/// One seed's inputs and back-end level.
struct Trial<'a> {
    optimiser: &'a Optimiser,
    inputs: Vec<Input>,
    level: OptLevel,
}

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    let optimiser = Optimiser::for_many_builds(host, &command.opt);
    let given = optimiser.plan(&optimiser.choice_or("O2")?)?;
    let orders = Orders::new(&optimiser.host, &given, &command.opt.pipeline.skip)?;
    let [programs, runs, failures] = [0; 3].map(AtomicU64::new);
    let progress = ProgressBar::new(command.count);

    let try_seed = |index: u64| -> Result<()> {
        let seed = command.seed.wrapping_add(index);
        let random = command.random.then(|| legal(&optimiser, orders.pipeline(seed))).transpose()?;
        let pipeline = random.as_ref().unwrap_or(&given);
        let (trial, module) = (Trial::new(&optimiser, seed), text::parse_str(&generate(seed))?);
        match trial.run(&module, pipeline) {
            Ok(compared) => drop(runs.fetch_add(compared, Relaxed)),
            Err(failure) => {
                failures.fetch_add(1, Relaxed);
                let report = trial.report(command, seed, module, pipeline, failure)?;
                progress.suspend(|| println!("{report}\n"));
            }
        }
        programs.fetch_add(1, Relaxed);
        progress.inc(1);
        Ok(())
    };
    let seeds = (0..command.count).take_while(|_| failures.load(Relaxed) < command.max_failures);
    package_pool(command.opt.run.jobs.map_or(0, usize::from))?.install(|| seeds.par_bridge().try_for_each(try_seed))?;
    progress.finish_and_clear();

    let [programs, runs, failures] = [programs, runs, failures].map(AtomicU64::into_inner);
    println!("{programs} programs, {runs} runs that agree with the FuelVM, {failures} failures");
    ensure!(failures == 0, "{failures} of {programs} programs failed");
    ensure!(runs > 0, "no run could be compared");
    Ok(())
}

/// `pipeline`, with the mandatory passes after it.
fn legal(optimiser: &Optimiser, mut pipeline: Pipeline) -> Result<Pipeline> {
    pipeline.steps.extend(optimiser.parse("")?.steps);
    Ok(pipeline)
}

impl<'a> Trial<'a> {
    fn new(optimiser: &'a Optimiser, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let input = |_| Input {
            data: (0..INPUT_WORDS).flat_map(|_| interesting_word(&mut random).to_be_bytes()).collect(),
            ..Input::default()
        };
        let level = if seed % 4 == 3 { OptLevel::Opt0 } else { OptLevel::Opt1 };
        Self { optimiser, inputs: (0..INPUTS_PER_PROGRAM).map(input).collect(), level }
    }

    /// Gives the number of runs that were compared.
    fn run(&self, original: &Module, pipeline: &Pipeline) -> Result<u64, Failure> {
        let at = |stage, input| move |error: anyhow::Error| Failure { stage, description: format!("{error:#}"), input };
        let mut module = original.clone();
        self.optimiser.run(pipeline, &mut module).map_err(at(Stage::Passes, 0))?;
        let config = config_without_package(self.level);
        let assembled = codegen::try_assemble(&module, Default::default(), &config, Spans::OfTests);
        let executable = assembled.map_err(at(Stage::BackEnd, 0))?.executable;

        let mut compared = 0;
        for (index, input) in self.inputs.iter().enumerate() {
            let interpret = |module, step_limit| {
                let mut interpreter = Interpreter::new(module);
                interpreter.step_limit = step_limit;
                interpreter.run(input)
            };
            let expected = interpret(original, STEP_LIMIT);
            if expected.why_unproven().is_some() {
                continue;
            }
            let actual = standalone::run(&module, &executable, None, &input.data).map_err(at(Stage::BackEnd, index))?;
            match agreement::judge(&expected, &actual) {
                Agreement::Agrees => compared += 1,
                Agreement::Unproven(_) => {}
                Agreement::Disagrees(how) => {
                    let (stage, suspect) = match expected.compare(&interpret(&module, 20 * STEP_LIMIT)) {
                        Verdict::Different(_) => (Stage::WrongIr, "a pass is wrong, and `opt --check` names it"),
                        _ => (Stage::WrongBytecode, "the interpreter accepts the optimised IR, and the VM differs"),
                    };
                    return Err(Failure { stage, description: format!("{suspect}\n{how}"), input: index });
                }
            }
        }
        Ok(compared)
    }

    /// Shrinks the failure, writes it to a file, and says how to replay it.
    fn report(
        &self,
        command: &Command,
        seed: u64,
        module: Module,
        pipeline: &Pipeline,
        first: Failure,
    ) -> Result<String> {
        let fails = |module: &Module, pipeline: &Pipeline| {
            self.run(module, pipeline).is_err_and(|failure| {
                failure.stage == first.stage && (first.stage >= Stage::WrongIr || same_words(&failure, &first))
            })
        };
        let module = reduce_module(module, |module| fails(module, pipeline));
        let still_fails =
            |passes: &Pipeline| legal(self.optimiser, passes.clone()).is_ok_and(|all| fails(&module, &all));
        let pipeline = match still_fails(pipeline) {
            true => legal(self.optimiser, reduce_pipeline(pipeline.clone(), still_fails))?,
            false => pipeline.clone(),
        };
        let Failure { description, input, .. } = self.run(&module, &pipeline).err().unwrap_or(first);

        let path = command.output.join(format!("fuzz-{seed}.ir"));
        crate::files::replace(&path, Reproducer::new(&module, &pipeline).0.as_bytes())?;
        let mut flags = vec!["--replay".to_owned(), "--against-interpreter".to_owned()];
        flags.extend((self.level == OptLevel::Opt0).then(|| "--debug-back-end".to_owned()));
        flags.extend(command.opt.plugins.flags());
        flags.extend([format!("--script-data={}", hex::encode(&self.inputs[input].data)), path.display().to_string()]);
        let flags = shlex::try_join(flags.iter().map(String::as_str))?;
        Ok(format!("program {seed}: {description}\nreplay: forc opt run {flags}"))
    }
}

/// Names and numbers change as a program shrinks.
fn same_words(a: &Failure, b: &Failure) -> bool {
    let words = |failure: &Failure| -> String {
        failure.description.split('`').step_by(2).flat_map(str::chars).filter(char::is_ascii_alphabetic).collect()
    };
    words(a) == words(b)
}
