//! Trying one pipeline on one module, and turning a failure into its smallest example.

use std::num::NonZeroUsize;

use swayopt_plugin::ParamFlags;

use super::{reduce_module, reduce_pipeline};
use crate::{
    Cause, Error, Module, Observer, Optimizer, Pipeline, RunOptions,
    check::{Baseline, CheckOptions, Checker, KEPT_ROUNDS, Miscompile},
    pipeline::{PassStep, Step},
    plugins::Kind,
    text,
};

/// A module and the passes to run on it.
#[derive(Clone)]
pub struct Case {
    /// The module, which is valid.
    pub module: Module,
    /// The passes.
    pub pipeline: Pipeline,
}

/// The way in which a case fails. A reduced case fails in the same way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FailureKind {
    /// The output behaves differently.
    Wrong,
    /// The output is not valid.
    Invalid,
    /// This pass panicked or gave up, with a message of these words.
    Stopped(String, String),
    /// The output depends on the number of threads.
    Unstable,
}

/// What went wrong with a case.
#[derive(Clone, Debug)]
pub struct Failure {
    /// Its kind.
    pub kind: FailureKind,
    /// The guilty pass, if it is known.
    pub pass: Option<String>,
    /// All that is known, for a reader.
    pub message: String,
}

impl Failure {
    fn new(kind: FailureKind, message: impl ToString) -> Self {
        Self { kind, pass: None, message: message.to_string() }
    }

    /// What `error` says of a pass, unless no pass is at fault.
    pub fn of(error: &Error) -> Option<Self> {
        // Names and numbers change as a case shrinks.
        let words = |reason: &str| {
            reason.split('`').step_by(2).flat_map(str::chars).filter(char::is_ascii_alphabetic).collect()
        };
        let (kind, pass) = match error {
            Error::InvalidOutput(_) => (FailureKind::Invalid, None),
            Error::Pass(failure) => {
                let kind = match &failure.cause {
                    Cause::LeftInvalid(_) => FailureKind::Invalid,
                    Cause::Panicked(reason) | Cause::Failed(reason) => {
                        FailureKind::Stopped(failure.pass.clone(), words(reason))
                    }
                    Cause::Stale { .. } => FailureKind::Stopped(failure.pass.clone(), String::new()),
                };
                (kind, Some(failure.pass.clone()))
            }
            Error::Observer(inner) if let Some(wrong) = inner.downcast_ref::<Miscompile>() => {
                (FailureKind::Wrong, Some(wrong.pass.clone()))
            }
            Error::Observer(inner) if let Some(Error::Pass(failure)) = inner.downcast_ref() => {
                (FailureKind::Invalid, Some(failure.pass.clone()))
            }
            _ => return None,
        };
        Some(Self { kind, pass, message: error.to_string() })
    }
}

/// Tries cases with one set of plugins.
pub struct Tester<'a> {
    /// The plugins.
    pub optimizer: &'a Optimizer,
    /// How inputs are made.
    pub options: CheckOptions,
    /// Whether to run on two threads as well as on one, and check cached analyses.
    pub is_thorough: bool,
}

impl<'a> Tester<'a> {
    /// A tester for generated programs. Its few inputs are the first that `opt --check` tries.
    pub fn new(optimizer: &'a Optimizer) -> Self {
        Self { optimizer, options: CheckOptions { rounds: KEPT_ROUNDS, ..CheckOptions::default() }, is_thorough: false }
    }

    fn optimise(
        &self,
        case: &Case,
        jobs: usize,
        observer: &mut dyn Observer,
    ) -> Result<Result<Module, Failure>, Error> {
        let (jobs, verify_analyses) = (NonZeroUsize::new(jobs), self.is_thorough && jobs == 1);
        let options = RunOptions {
            jobs,
            always_uses_threads: true,
            verify_analyses,
            input_is_verified: true,
            ..RunOptions::default()
        };
        let mut module = case.module.clone();
        match self.optimizer.run(&mut module, &case.pipeline, &options, observer) {
            Ok(_) => Ok(Ok(module)),
            Err(error) => Failure::of(&error).map(Err).ok_or(error),
        }
    }

    /// Compares the module with what the whole pipeline makes of it, and gives the number of runs
    /// compared. The outer error is for trouble that is no pass's fault.
    pub fn test(&self, case: &Case) -> Result<Result<usize, Failure>, Error> {
        let output = match self.optimise(case, 1, &mut ())? {
            Ok(output) => output,
            Err(failure) => return Ok(Err(failure)),
        };
        let baseline = Baseline::record(&case.module, &self.options);
        let compared = match baseline.compare(&output) {
            Ok(None) => baseline.run_count(),
            Ok(Some(_)) => 0,
            Err(difference) => return Ok(Err(Failure::new(FailureKind::Wrong, difference))),
        };
        if self.is_thorough
            && !self.optimise(case, 2, &mut ())?.is_ok_and(|other| text::print(&other) == text::print(&output))
        {
            return Ok(Err(Failure::new(FailureKind::Unstable, "one thread and two give different output")));
        }
        Ok(Ok(compared))
    }

    /// Checks after each pass. With the first failure, it gives that pass and the module before it.
    fn locate(&self, case: &Case) -> Option<(Failure, Option<Case>)> {
        let baseline = Baseline::record(&case.module, &self.options);
        let mut checker = Checker::new(&baseline, &case.module);
        let failure = self.optimise(case, 1, &mut checker).ok()?.err()?;
        let alone = checker.step.map(|step| {
            let steps = vec![Step::Pass(PassStep { follow_ups: Vec::new(), ..step })];
            Case { module: checker.last_good, pipeline: Pipeline { steps, ..Pipeline::default() } }
        });
        Some((failure, alone))
    }

    /// `failure`, which [`Self::test`] found in `case`, with the guilty pass if one can be found.
    pub fn explain(&self, case: &Case, failure: Failure) -> Failure {
        self.locate(case).map_or(failure, |(located, _)| located)
    }

    fn fails(&self, case: &Case, kind: &FailureKind) -> bool {
        matches!(self.test(case), Ok(Err(failure)) if failure.kind == *kind)
    }

    /// The smallest case that it can find with the same fault as `case`, and that case's failure.
    pub fn reduce(&self, case: Case, failure: Failure) -> (Case, Failure) {
        // Many edits make a loop endless, and each would otherwise run to the usual limit.
        let step_limit = 2 * Baseline::record(&case.module, &self.options).longest_run() + 1000;
        let options = CheckOptions { step_limit, ..self.options.clone() };
        Tester { options, is_thorough: self.is_thorough && failure.kind != FailureKind::Wrong, ..*self }
            .shrink(case, failure)
    }

    fn shrink(&self, mut case: Case, mut failure: Failure) -> (Case, Failure) {
        // A mandatory pass may rightly refuse what the others have not yet lowered.
        let registry = &self.optimizer.registry;
        let is_mandatory = |pass| registry.spec(pass).kind == Kind::Mandatory;
        let needs_lowering =
            matches!(&failure.kind, FailureKind::Stopped(pass, _) if registry.find(pass).is_some_and(is_mandatory));
        let lowering = |pipeline: &Pipeline| -> Vec<_> {
            Step::passes(&pipeline.steps)
                .map(|step| step.pass)
                .filter(|&pass| needs_lowering && is_mandatory(pass))
                .collect()
        };
        let kept = lowering(&case.pipeline);
        if !needs_lowering && let Some((located, Some(mut alone))) = self.locate(&case) {
            // Shrinking would make promises about parameters untrue, so the pass must fail without them.
            let params = alone
                .module
                .tables
                .symbols_mut()
                .signatures
                .iter_mut()
                .flat_map(|signature| signature.params.iter_mut());
            params.for_each(|param| param.flags &= ParamFlags::MUTABLE);
            if self.fails(&alone, &located.kind) {
                (case, failure) = (alone, located);
            }
        }
        for _ in 0..2 {
            let Case { mut module, pipeline } = case;
            let pipeline = reduce_pipeline(pipeline, |pipeline| {
                lowering(pipeline) == kept
                    && self.fails(&Case { module: module.clone(), pipeline: pipeline.clone() }, &failure.kind)
            });
            module = reduce_module(module, |module| {
                self.fails(&Case { module: module.clone(), pipeline: pipeline.clone() }, &failure.kind)
            });
            case = Case { module, pipeline };
        }
        let failure = self.test(&case).ok().and_then(Result::err).unwrap_or(failure);
        let failure = self.explain(&case, failure);
        (case, failure)
    }
}
