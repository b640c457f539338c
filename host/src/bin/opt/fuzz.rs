//! `opt fuzz`

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use anstream::eprintln;
use anyhow::{Context, ensure};
use clap::Args;
use indicatif::ProgressBar;
use swayopt::{
    Optimizer,
    cli::{PipelineArgs, PluginArgs, Reproducer, write_output},
    fuzz::{Case, Orders, Tester, generate_with_chain},
    plugins::last_words,
    text,
};

/// One program in so many is also optimised on two threads, with its cached analyses checked.
const THOROUGH_EVERY: u64 = 8;
/// A pass that takes this long over a small program is taken to hang.
const PATIENCE_SECONDS: u32 = 120;

#[derive(Args)]
pub struct Fuzz {
    /// The seed of the first program; the next has the next number
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
    /// How many programs to try [default: 1000, or all that --seconds allows]
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Stop after this long
    #[arg(long, value_name = "N")]
    seconds: Option<u64>,
    /// Give each program a random order and options of the named passes, or of all passes
    #[arg(long)]
    random: bool,
    /// Go on after a failure, and report one of each kind for each pass
    #[arg(long)]
    keep_going: bool,
    /// Print the program of --seed with its pipeline, and test nothing
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    pipeline: PipelineArgs,
    #[command(flatten)]
    plugins: PluginArgs,
}

impl Fuzz {
    pub fn run(&self, optimizer: &Optimizer) -> anyhow::Result<()> {
        let pipeline = optimizer.plan(&self.pipeline.request(if self.random { "" } else { "O2" })?)?;
        let orders = self.random.then(|| Orders::new(optimizer, &pipeline, &self.pipeline.skip)).transpose()?;
        let case = |seed| -> anyhow::Result<Case> {
            let module = text::parse_str(&generate_with_chain(seed))
                .with_context(|| format!("the program of seed {seed} is invalid"))?;
            Ok(Case {
                module,
                pipeline: orders.as_ref().map_or_else(|| pipeline.clone(), |orders| orders.pipeline(seed)),
            })
        };
        if self.print {
            let Case { module, pipeline } = case(self.seed)?;
            return write_output(None, Reproducer::new(&module, &pipeline).0);
        }

        let count = self.count.or(self.seconds.is_none().then_some(1000));
        let progress = count.map_or_else(ProgressBar::new_spinner, ProgressBar::new);
        let (start, limit) = (Instant::now(), self.seconds.map_or(Duration::MAX, Duration::from_secs));
        let mut tester = Tester::new(optimizer);
        let (mut programs, mut runs, mut failures, mut reported) = (0_u64, 0, 0_u64, HashSet::new());
        while count != Some(programs) && start.elapsed() < limit && (failures == 0 || self.keep_going) {
            let seed = self.seed.wrapping_add(programs);
            let case = case(seed)?;
            programs += 1;
            progress.inc(1);
            tester.is_thorough = seed.is_multiple_of(THOROUGH_EVERY);
            last_words::watch(Some(seed), PATIENCE_SECONDS);
            let failure = match tester.test(&case)? {
                Ok(compared) => {
                    runs += compared;
                    continue;
                }
                Err(failure) => failure,
            };
            failures += 1;
            let explained = tester.explain(&case, failure.clone());
            if reported.insert((explained.pass, explained.kind)) {
                // Reducing may well take longer than one program does.
                last_words::watch(Some(seed), 0);
                let (case, failure) = tester.reduce(case, failure);
                let reproducer = Reproducer::new(&case.module, &case.pipeline);
                let mut flags = vec!["--check".to_owned()];
                flags.extend(tester.is_thorough.then(|| "--verify-analyses".to_owned()));
                let command = reproducer.save(&[flags, self.plugins.flags()].concat())?;
                let report = format!("seed {seed}: {}\n\n{}\nreplay: {command}\n\n", failure.message, reproducer.0);
                progress.suspend(|| write_output(None, report))?;
            }
        }
        last_words::watch(None, 0);
        progress.finish_and_clear();
        ensure!(failures == 0, "{failures} of {programs} program(s) failed");
        ensure!(runs > 0, "nothing was checked");
        eprintln!("no difference in {runs} runs of {programs} programs ({:.1} s)", start.elapsed().as_secs_f64());
        Ok(())
    }
}
