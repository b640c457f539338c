//! `forc opt fuzz`

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;
use rayon::prelude::*;
use sway_core::OptLevel;
use swayopt::cli::OptimizeArgs;
use swayopt::fuzz::{INPUT_WORDS, generate, interesting_word};
use swayopt::interpret::{Input, Interpreter, Verdict};
use swayopt::{Optimizer, Pipeline, text};

use super::shared::package_pool;
use crate::agreement::{self, Agreement};
use crate::compiler::back_end::config_without_package;
use crate::convert::Spans;
use crate::optimiser::Optimiser;
use crate::{codegen, standalone};

const INPUTS_PER_PROGRAM: usize = 3;

#[derive(clap::Args)]
pub struct Command {
    /// How many programs to try.
    #[arg(long, short = 'n', default_value_t = 1000, value_name = "N")]
    count: u64,
    /// The first program. Each number stands for the same program as in `opt fuzz`.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Stop after this many programs have failed.
    #[arg(long, default_value_t = 1, value_name = "N")]
    max_failures: u64,
    /// Where to write each program that fails.
    #[arg(long, short, default_value = ".", value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    opt: OptimizeArgs,
}

/// What went wrong with one program.
struct Failure {
    description: String,
    data: Vec<u8>,
}

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    let optimiser = Optimiser::for_many_builds(host, &command.opt);
    let choice = optimiser.choice_or("O2")?;
    let pipeline = optimiser.plan(&choice)?;
    let [programs, runs, failures] = [0; 3].map(AtomicU64::new);
    let progress = ProgressBar::new(command.count);

    let try_seed = |index: u64| -> Result<()> {
        if failures.load(Relaxed) >= command.max_failures {
            return Ok(());
        }
        let seed = command.seed.wrapping_add(index);
        let (source, level) = (generate(seed), if seed % 4 == 3 { OptLevel::Opt0 } else { OptLevel::Opt1 });
        match try_program(&optimiser, &pipeline, &source, seed, level) {
            Ok(compared) => drop(runs.fetch_add(compared, Relaxed)),
            Err(Failure { description, data }) => {
                failures.fetch_add(1, Relaxed);
                let path = command.output.join(format!("fuzz-{seed}.ir"));
                let back_end = if level == OptLevel::Opt0 { " --debug-back-end" } else { "" };
                let flags = format!("--against-interpreter{back_end} --script-data {}", hex::encode(data));
                crate::files::replace(&path, source.as_bytes())?;
                progress.suspend(|| {
                    println!("program {seed}: {description}");
                    println!("replay it with the same passes: forc opt run {flags} {}\n", path.display());
                });
            }
        }
        programs.fetch_add(1, Relaxed);
        progress.inc(1);
        Ok(())
    };
    let pool = package_pool(command.opt.run.jobs.map_or(0, usize::from))?;
    pool.install(|| (0..command.count).par_bridge().try_for_each(try_seed))?;
    progress.finish_and_clear();

    let [programs, runs, failures] = [programs, runs, failures].map(AtomicU64::into_inner);
    println!("{programs} programs, {runs} runs that agree with the FuelVM, {failures} failures");
    if failures > 0 {
        bail!("{failures} of {programs} programs failed");
    }
    ensure!(runs > 0, "no run could be compared");
    Ok(())
}

/// Gives the number of runs that were compared.
fn try_program(
    optimiser: &Optimiser,
    pipeline: &Pipeline,
    source: &str,
    seed: u64,
    level: OptLevel,
) -> Result<u64, Failure> {
    let mut random = fastrand::Rng::with_seed(seed);
    let inputs = [(); INPUTS_PER_PROGRAM].map(|()| Input {
        data: (0..INPUT_WORDS).flat_map(|_| interesting_word(&mut random).to_be_bytes()).collect(),
        ..Input::default()
    });
    let failure = |input: &Input, description: String| Failure { description, data: input.data.clone() };

    let build = || {
        let original = text::parse_str(source)?;
        let mut module = original.clone();
        optimiser.run(pipeline, &mut module)?;
        let config = config_without_package(level);
        let assembled = codegen::try_assemble(&module, Default::default(), &config, Spans::OfTests)?;
        anyhow::Ok((original, module, assembled.executable))
    };
    let (original, module, executable) = build().map_err(|error| failure(&inputs[0], format!("{error:#}")))?;

    let mut compared = 0;
    for input in &inputs {
        let expected = Interpreter::new(&original).run(input);
        if expected.why_unproven().is_some() {
            continue;
        }
        let actual = standalone::run(&module, &executable, None, &input.data);
        match agreement::judge(&expected, &actual.map_err(|error| failure(input, format!("{error:#}")))?) {
            Agreement::Agrees => compared += 1,
            Agreement::Unproven(_) => {}
            Agreement::Disagrees(how) => {
                let suspect = match expected.compare(&Interpreter::new(&module).run(input)) {
                    Verdict::Different(_) => "a pass is wrong: the interpreter sees the change too",
                    _ => "the interpreter accepts the optimised IR, so suspect the back end or the interpreter",
                };
                return Err(failure(input, format!("{suspect}\n{how}")));
            }
        }
    }
    Ok(compared)
}
