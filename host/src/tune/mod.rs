//! Searches for a better pipeline, by keeping each small random change that scores better.

mod modules;
mod mutate;

use std::time::{Duration, Instant};

pub use modules::ModuleScorer;

use crate::{Pipeline, plugins::Registry};

/// What a pipeline made of one program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Score {
    /// Bytes of code.
    pub size: u64,
    /// Gas.
    pub gas: u64,
}

/// Judges pipelines on a fixed list of programs.
pub trait Scorer {
    /// The score of each program. An error rules the pipeline out.
    fn score(&mut self, pipeline: &Pipeline) -> anyhow::Result<Vec<Score>>;

    /// The slower check of behaviour after each pass, which the pipeline must pass to be the result.
    fn check(&mut self, pipeline: &Pipeline) -> anyhow::Result<()>;
}

/// What to search for, and for how long.
#[derive(Clone, Debug)]
pub struct TuneOptions {
    /// How much gas counts, from 0 to 1. Size has the rest.
    pub gas_weight: f64,
    /// Chooses the changes to try.
    pub seed: u64,
    /// How many pipelines to score.
    pub trials: u64,
    /// Ends the search early. The result then depends on the machine.
    pub time_limit: Option<Duration>,
}

/// A pipeline, with its geometric mean ratios to the one that the search started from.
#[derive(Clone, Debug)]
pub struct Tuned {
    /// The pipeline.
    pub pipeline: Pipeline,
    /// Its relative size.
    pub size: f64,
    /// Its relative gas.
    pub gas: f64,
}

impl Tuned {
    fn new(pipeline: Pipeline, scores: &[Score], start: &[Score]) -> Self {
        let mean = |part: fn(&Score) -> u64| {
            let logs =
                scores.iter().zip(start).map(|(new, old)| (part(new).max(1) as f64 / part(old).max(1) as f64).ln());
            (logs.sum::<f64>() / start.len().max(1) as f64).exp()
        };
        Self { pipeline, size: mean(|score| score.size), gas: mean(|score| score.gas) }
    }

    /// Lower is better: the goal, then both measures, then the number of steps.
    fn rank(&self, gas_weight: f64) -> (f64, f64, usize) {
        let goal = self.gas.powf(gas_weight) * self.size.powf(1.0 - gas_weight);
        (goal, self.gas * self.size, mutate::step_count(&self.pipeline))
    }
}

/// The best pipeline found that passes the scorer's check, which is at worst `start` itself.
///
/// `progress` hears of the best so far after each trial. The last trials try to drop each step in turn.
pub fn tune(
    registry: &Registry,
    start: &Pipeline,
    scorer: &mut dyn Scorer,
    options: &TuneOptions,
    mut progress: impl FnMut(&Tuned),
) -> anyhow::Result<Tuned> {
    let (began, mut random) = (Instant::now(), fastrand::Rng::with_seed(options.seed));
    let first_scores = scorer.score(start)?;
    let mut best = Tuned::new(start.clone(), &first_scores, &first_scores);
    let mut superseded = Vec::new();
    let mut next_to_drop = None;
    for trial in 0..options.trials {
        let elapsed = options.time_limit.map_or(0.0, |limit| began.elapsed().div_duration_f64(limit));
        let steps = mutate::step_count(&best.pipeline);
        let is_late = options.trials - trial <= (steps as u64).min(options.trials / 3) || elapsed > 0.8;
        if is_late {
            next_to_drop = next_to_drop.unwrap_or(steps).checked_sub(1);
        }
        let candidate = match next_to_drop {
            _ if elapsed >= 1.0 => break,
            Some(at) => mutate::without(registry, &best.pipeline, at),
            None if is_late => break,
            None => Some(mutate::mutated(registry, &best.pipeline, &mut random)),
        };
        let scored = candidate.and_then(|pipeline| Some((scorer.score(&pipeline).ok()?, pipeline)));
        let tuned = scored.map(|(scores, pipeline)| Tuned::new(pipeline, &scores, &first_scores));
        if let Some(better) = tuned.filter(|tuned| tuned.rank(options.gas_weight) < best.rank(options.gas_weight)) {
            superseded.push(std::mem::replace(&mut best, better));
        }
        progress(&best);
    }
    while let Err(error) = scorer.check(&best.pipeline) {
        best = superseded.pop().ok_or(error)?;
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Optimizer, pipeline::Step};

    /// Each `gvn` saves gas, and two of them fail the check.
    struct Greedy;

    fn gvns(pipeline: &Pipeline) -> u64 {
        Step::passes(&pipeline.steps).filter(|step| step.name == "gvn").count() as u64
    }

    impl Scorer for Greedy {
        fn score(&mut self, pipeline: &Pipeline) -> anyhow::Result<Vec<Score>> {
            Ok(vec![Score { size: 10, gas: 1000 / (1 + gvns(pipeline)) }])
        }

        fn check(&mut self, pipeline: &Pipeline) -> anyhow::Result<()> {
            anyhow::ensure!(gvns(pipeline) < 2, "wrong code");
            Ok(())
        }
    }

    #[test]
    fn the_result_is_the_best_that_passes_the_check() {
        let optimizer = Optimizer::bundled().unwrap();
        let start = optimizer.plan_text("O0").unwrap();
        let tuned_with = |seed| {
            let options = TuneOptions { gas_weight: 1.0, seed, trials: 2000, time_limit: None };
            let mut bests = Vec::new();
            let note = |best: &Tuned| bests.push(gvns(&best.pipeline));
            let tuned = tune(&optimizer.registry, &start, &mut Greedy, &options, note).unwrap();
            assert!(bests.iter().any(|&count| count > 1));
            // A search may go from none to several in one trial.
            let expected = if bests.contains(&1) { (1, 0.5) } else { (0, 1.0) };
            assert_eq!((gvns(&tuned.pipeline), tuned.gas), expected);
            assert!(tuned.pipeline.to_string().ends_with(&start.to_string()));
            expected.0
        };
        assert!([0, 1, 2].map(tuned_with).contains(&1));
    }
}
