//! The flags of a search for a pipeline, and what the search shows.

use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};

use crate::{
    Optimizer, Pipeline,
    tune::{Scorer, TuneOptions, Tuned, tune},
};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Searching")]
pub struct TuneArgs {
    /// What to make least: `gas`, `size`, `both`, or the weight of gas from 0 to 1
    #[arg(long, value_name = "GOAL", default_value = "both", value_parser = gas_weight)]
    pub goal: f64,
    /// How many pipelines to try
    #[arg(long, value_name = "N", default_value_t = 300)]
    pub trials: u64,
    /// Stop trying after this long. The result then depends on the machine
    #[arg(long, value_name = "N")]
    pub seconds: Option<u64>,
}

fn gas_weight(goal: &str) -> anyhow::Result<f64> {
    let weight = match goal {
        "gas" => 1.0,
        "size" => 0.0,
        "both" => 0.5,
        number => number.parse().ok().context("expected `gas`, `size`, `both` or a number")?,
    };
    ensure!((0.0..=1.0).contains(&weight), "a weight is from 0 to 1");
    Ok(weight)
}

fn gains(tuned: &Tuned) -> String {
    format!("size {:+.2}%, gas {:+.2}%", 100.0 * (tuned.size - 1.0), 100.0 * (tuned.gas - 1.0))
}

impl TuneArgs {
    /// Searches from `start` with a progress bar, and gives the text of a file for `--passes-file`.
    pub fn run(
        &self,
        optimizer: &Optimizer,
        start: &Pipeline,
        scorer: &mut dyn Scorer,
        seed: u64,
    ) -> anyhow::Result<String> {
        let time_limit = self.seconds.map(Duration::from_secs);
        let options = TuneOptions { gas_weight: self.goal, seed, trials: self.trials, time_limit };
        let bar =
            ProgressBar::new(self.trials).with_style(ProgressStyle::with_template("{bar:30} {pos}/{len}  {msg}")?);
        let tuned = tune(&optimizer.registry, start, scorer, &options, |best| {
            bar.inc(1);
            let gains = gains(best);
            if bar.is_hidden() && bar.message() != gains {
                anstream::eprintln!("trial {}: {gains}", bar.position());
            }
            bar.set_message(gains);
        });
        bar.finish_and_clear();
        let tuned = tuned.context("the passes to start from fail")?;
        let steps: Vec<_> = tuned.pipeline.steps.iter().map(ToString::to_string).collect();
        Ok(format!("# Against the passes that it was tuned from: {}\n{}\n", gains(&tuned), steps.join(",\n")))
    }
}
