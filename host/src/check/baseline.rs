//! The runs of a module before optimisation, which every later form of it must repeat.

use std::{collections::BTreeMap, fmt};

use rustc_hash::FxHashSet;
use swayopt_plugin::{Block, FunctionId};

use super::{CheckOptions, inputs};
use crate::{
    interpret::{BlockCounts, Input, Interpreter, Run, Storage, Verdict},
    ir::Module,
};

/// The inputs of so many rounds are all kept; later ones only if they reach a new block.
pub(crate) const KEPT_ROUNDS: u32 = 4;
const LONGEST_SEQUENCE: usize = 6;

/// One transaction, perhaps on the storage that an earlier trial left.
struct Trial {
    after: Option<usize>,
    input: Input,
    run: Run,
}

/// What the runs of one entry, test or method showed.
#[derive(Clone, Debug, Default)]
pub struct TargetCoverage {
    /// Its name.
    pub name: String,
    /// The number of its runs that are compared after each pass.
    pub runs: usize,
    /// The blocks that those runs reached.
    pub covered_blocks: usize,
    /// The blocks of all functions that those runs entered.
    pub blocks: usize,
    /// Why other runs prove nothing, and how many of them.
    pub unproven: BTreeMap<String, usize>,
}

/// A run that went another way.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The transactions that lead to it, the last of which differs.
    pub inputs: Vec<Input>,
    /// Both results.
    pub description: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inputs.iter().try_for_each(|input| writeln!(out, "input:  {input}"))?;
        out.write_str(&self.description)
    }
}

/// Inputs for a module, with what it did on each.
pub struct Baseline {
    storage: Storage,
    trials: Vec<Trial>,
    coverage: Vec<TargetCoverage>,
}

impl Baseline {
    /// Searches for inputs that reach many blocks of `module`. More rounds only add to those of fewer.
    pub fn record(module: &Module, options: &CheckOptions) -> Self {
        let (abi, mut random) = (options.abi.as_ref(), fastrand::Rng::with_seed(options.seed));
        let targets = inputs::targets(module, abi);
        let mut coverage: Vec<_> =
            targets.iter().map(|target| TargetCoverage { name: target.name.clone(), ..Default::default() }).collect();
        let mut covered = vec![FxHashSet::<(FunctionId, Block)>::default(); targets.len()];
        let mut trials: Vec<Trial> = Vec::new();
        // The trials that changed storage, each with that storage and the length of its sequence.
        let mut states: Vec<(usize, Storage, usize)> = Vec::new();
        for round in 0..options.rounds {
            for (at, target) in targets.iter().enumerate().filter(|(_, target)| round == 0 || !target.is_test) {
                // Each input has a source of its own, so that it does not depend on the runs before it.
                let mut random = random.fork();
                let mut input = inputs::input(module, abi, target, &mut random);
                let state = random.choice(&states).filter(|_| !target.is_test && random.u8(..3) > 0);
                input.configurables = match state {
                    Some((trial, ..)) => trials[*trial].input.configurables.clone(),
                    None if round % 2 == 1 => inputs::configurables(&module.tables, abi, &mut random),
                    None => Vec::new(),
                };
                let mut interpreter = Interpreter::new(module);
                interpreter.storage = state.map_or(&options.storage, |(_, storage, _)| storage).clone();
                (interpreter.step_limit, interpreter.coverage) = (options.step_limit, Some(BlockCounts::default()));
                let run = interpreter.run(&input);
                if let Some(reason) = run.why_unproven() {
                    *coverage[at].unproven.entry(reason).or_default() += 1;
                    continue;
                }
                let known = covered[at].len();
                covered[at].extend(interpreter.coverage.unwrap_or_default().into_keys());
                if round >= KEPT_ROUNDS && covered[at].len() == known {
                    continue;
                }
                let (after, length) = state.map_or((None, 1), |(trial, _, length)| (Some(*trial), length + 1));
                let writes =
                    run.outcome.is_success() && run.events.iter().any(|event| event.kind.starts_with("storage"));
                if writes && !target.is_test && length < LONGEST_SEQUENCE {
                    states.push((trials.len(), interpreter.storage, length));
                }
                coverage[at].runs += 1;
                trials.push(Trial { after, input, run });
            }
        }
        for ((coverage, mut covered), target) in coverage.iter_mut().zip(covered).zip(&targets) {
            // The dispatcher's blocks belong to no one method.
            covered.retain(|&(function, _)| !target.is_method || function != target.function);
            let entered: FxHashSet<_> = covered.iter().map(|&(function, _)| function).collect();
            coverage.blocks = entered.iter().map(|&function| module.body(function).blocks().count()).sum();
            coverage.covered_blocks = covered.len();
        }
        Self { storage: options.storage.clone(), trials, coverage }
    }

    /// The number of runs that [`Self::compare`] repeats. With none, it proves nothing.
    pub fn run_count(&self) -> usize {
        self.trials.len()
    }

    /// The most steps that one of those runs took.
    pub fn longest_run(&self) -> u64 {
        self.trials.iter().map(|trial| trial.run.steps).max().unwrap_or(0)
    }

    /// What was run of each entry, test and method.
    pub fn coverage(&self) -> &[TargetCoverage] {
        &self.coverage
    }

    /// Repeats every run on `module`. It gives why some of them could not be compared, if so.
    pub fn compare(&self, module: &Module) -> Result<Option<String>, Difference> {
        self.repeat(module, &mut None)
    }

    /// As [`Self::compare`], but it gives how often each block of `module` ran.
    pub fn profile(&self, module: &Module) -> Result<BlockCounts, Difference> {
        let mut counts = Some(BlockCounts::default());
        self.repeat(module, &mut counts).map(|_| counts.unwrap_or_default())
    }

    fn repeat(&self, module: &Module, counts: &mut Option<BlockCounts>) -> Result<Option<String>, Difference> {
        let mut storages: Vec<Option<Storage>> = Vec::new();
        let mut unproven = None;
        for (at, trial) in self.trials.iter().enumerate() {
            let Some(storage) = trial.after.map_or(Some(&self.storage), |earlier| storages[earlier].as_ref()) else {
                storages.push(None);
                continue;
            };
            let mut interpreter = Interpreter::new(module);
            // No useful pass makes a run this much longer.
            (interpreter.storage, interpreter.step_limit) = (storage.clone(), 20 * trial.run.steps + 100_000);
            interpreter.coverage = counts.take();
            let run = interpreter.run(&trial.input);
            *counts = interpreter.coverage;
            storages.push(match trial.run.compare(&run) {
                Verdict::Same => Some(interpreter.storage),
                Verdict::Unproven(reason) => {
                    unproven = Some(reason);
                    None
                }
                Verdict::Different(description) => {
                    let sequence = std::iter::successors(Some(at), |&at| self.trials[at].after);
                    let mut inputs: Vec<_> = sequence.map(|at| self.trials[at].input.clone()).collect();
                    inputs.reverse();
                    return Err(Difference { inputs, description });
                }
            });
        }
        Ok(unproven)
    }
}

/// One line for each entry, test and method, and one for each reason that a run proved nothing.
impl fmt::Display for Baseline {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.coverage.iter().map(|target| target.name.len()).max().unwrap_or(0);
        for TargetCoverage { name, runs, covered_blocks, blocks, unproven } in &self.coverage {
            match runs {
                0 => writeln!(out, "  {name:width$}  NOT CHECKED")?,
                _ => writeln!(out, "  {name:width$}  {runs} run(s), {covered_blocks} of {blocks} blocks")?,
            }
            unproven.iter().try_for_each(|(reason, count)| writeln!(out, "      {count} left out: {reason}"))?;
        }
        Ok(())
    }
}
