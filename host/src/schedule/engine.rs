//! What all threads of a run share: calling a pass, blaming it, and counting what it did.

use std::{
    cell::Cell,
    num::NonZeroUsize,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};
use swayopt_plugin::{Cost, Facts, FunctionId, Handle, Schema, Tables, abi::Host};

use super::{RunOptions, plan::all_options};
use crate::{
    Cause, Error, PassFailure,
    pipeline::{Pipeline, Step},
    plugins::{Kind, Origin, PassId, Registry, Scope},
    report::{Measure, PassTotals},
    session::Session,
    verify::{Invalid, Place},
};

/// With fewer instructions than this, starting threads costs more than they save.
const WORTH_THREADS: usize = 2000;

const MAX_THREADS: usize = 256;

/// Twice what a main thread usually has, so that no pass fails only in parallel.
const STACK_BYTES: usize = 16 << 20;

/// The worker threads, started when first needed and kept between runs.
#[derive(Default)]
pub(crate) struct Threads(Mutex<Option<(usize, Arc<ThreadPool>)>>);

impl Threads {
    /// `count` is 0 for one on each core.
    fn pool(&self, count: usize) -> Option<Arc<ThreadPool>> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.as_ref().is_none_or(|(kept_count, _)| *kept_count != count) {
            // Where the system gives no threads, one does the work.
            let pool = ThreadPoolBuilder::new().num_threads(count).stack_size(STACK_BYTES).build().ok()?;
            *kept = Some((count, Arc::new(pool)));
        }
        kept.as_ref().map(|(_, pool)| pool.clone())
    }
}

#[derive(Default)]
#[repr(align(64))]
pub(super) struct Counters {
    pub runs: AtomicU64,
    pub skips: AtomicU64,
    pub changes: AtomicU64,
    edits: AtomicU64,
    nanoseconds: AtomicU64,
    growth: [AtomicI64; 3],
}

pub(super) struct Engine<'a> {
    pub registry: &'a Registry,
    pub options: &'a RunOptions,
    /// The analysis that estimates costs.
    pub cost: Option<PassId>,
    /// For each pass, the module analyses that it can reach.
    module_needs: Vec<Vec<PassId>>,
    analysis_options: Vec<Vec<(String, String)>>,
    counters: Vec<Counters>,
    threads: &'a Threads,
    start: Instant,
}

thread_local! {
    /// The time that the running pass has spent in the analyses that it asked for.
    static NESTED_TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

impl<'a> Engine<'a> {
    pub fn new(registry: &'a Registry, threads: &'a Threads, pipeline: &Pipeline, options: &'a RunOptions) -> Self {
        let is_cost = |&pass: &PassId| {
            let spec = registry.spec(pass);
            spec.schema == Cost::HASH
                && spec.scope == Scope::Function
                && registry.plugin(pass).origin != Origin::Available
        };
        let module_needs = |pass| {
            let all = registry.all_requirements(pass).iter().copied();
            all.filter(|&analysis| registry.spec(analysis).scope == Scope::Module).collect()
        };
        // Its result is shared, so an analysis has the same options all through a run.
        let analysis_options = |pass| {
            if registry.spec(pass).kind != Kind::Analysis || registry.spec(pass).options.is_empty() {
                return Vec::new();
            }
            let written = Step::passes(&pipeline.steps).find(|step| step.pass == pass && !step.options.is_empty());
            all_options(registry, pass, written.map_or(&[], |step| &step.options))
        };
        Self {
            registry,
            options,
            cost: registry.find(Cost::NAME).filter(is_cost),
            module_needs: registry.passes().map(module_needs).collect(),
            analysis_options: registry.passes().map(analysis_options).collect(),
            counters: registry.passes().map(|_| Counters::default()).collect(),
            threads,
            start: Instant::now(),
        }
    }

    pub fn module_needs(&self, pass: PassId) -> &[PassId] {
        &self.module_needs[pass.index()]
    }

    pub fn analysis_options(&self, analysis: PassId) -> &[(String, String)] {
        &self.analysis_options[analysis.index()]
    }

    pub fn counters(&self, pass: PassId) -> &Counters {
        &self.counters[pass.index()]
    }

    /// Whether a limit may leave `pass` out.
    pub fn is_optional(&self, pass: PassId) -> bool {
        self.registry.spec(pass).kind == Kind::Optimisation
    }

    pub fn is_out_of_time(&self) -> bool {
        self.options.time_limit.is_some_and(|limit| self.start.elapsed() >= limit)
    }

    pub fn verifies_after(&self, pass: PassId) -> bool {
        self.options.verify_each || self.registry.plugin(pass).origin != Origin::Bundled
    }

    /// Runs `pass` on each of `functions`, and ends its session. The last result is the answer.
    pub fn call(&self, pass: PassId, mut session: Session<'_>, functions: &[FunctionId]) -> Result<Facts, Error> {
        let timer = self.options.times.then(|| (NESTED_TIME.take(), Instant::now()));
        let run = |_, &function| self.registry.call(pass, &mut session, function).map_err(|panic| (function, panic));
        let outcome = functions.iter().try_fold(Facts::default(), run);
        self.counters(pass).runs.fetch_add(functions.len() as u64, Relaxed);
        if let Some((outer, start)) = timer {
            let elapsed = start.elapsed();
            let own = elapsed.saturating_sub(NESTED_TIME.replace(outer + elapsed));
            self.counters(pass).nanoseconds.fetch_add(own.as_nanos() as u64, Relaxed);
        }

        let tables = session.has_failed().then(|| session.tables().clone());
        let blame = |tables: &Tables, function, cause| self.blame(pass, tables, function, cause);
        let outcome = outcome.map_err(|(function, panic)| blame(session.tables(), function, Cause::Panicked(panic)));
        match session.finish().err().zip(tables) {
            Some((failure, tables)) => {
                let asked = functions.first().filter(|_| functions.len() == 1).copied();
                let function = failure.function.get().or(asked).unwrap_or(FunctionId::NONE);
                Err(blame(&tables, function, Cause::Failed(failure.reason)))
            }
            None => outcome,
        }
    }

    pub fn blame(&self, pass: PassId, tables: &Tables, function: FunctionId, cause: Cause) -> Error {
        let function = match cause {
            Cause::LeftInvalid(Invalid { place: Place::Function(function, _), .. }) => function,
            _ => function,
        };
        let function = (function.index() < tables.function_bound()).then(|| tables.signature(function).name);
        Error::Pass(Box::new(PassFailure {
            pass: self.registry.spec(pass).name.clone(),
            plugin: self.registry.plugin(pass).to_string(),
            function: function.map(|name| tables.text(name).into()),
            cause,
        }))
    }

    pub fn count_change(&self, pass: PassId, edits: u64, growth: Measure) {
        let counters = self.counters(pass);
        counters.changes.fetch_add(1, Relaxed);
        counters.edits.fetch_add(edits, Relaxed);
        for (counter, amount) in counters.growth.iter().zip([growth.instructions, growth.size, growth.gas]) {
            counter.fetch_add(amount, Relaxed);
        }
    }

    /// The totals of each pass that the run reached.
    pub fn totals(&self) -> Vec<PassTotals> {
        let totals = self.registry.passes().map(|pass| {
            let counters = self.counters(pass);
            let [instructions, size, gas] = counters.growth.each_ref().map(|counter| counter.load(Relaxed));
            PassTotals {
                pass: self.registry.spec(pass).name.clone(),
                is_analysis: self.registry.spec(pass).kind == Kind::Analysis,
                runs: counters.runs.load(Relaxed),
                skips: counters.skips.load(Relaxed),
                changes: counters.changes.load(Relaxed),
                edits: counters.edits.load(Relaxed),
                time: Duration::from_nanos(counters.nanoseconds.load(Relaxed)),
                growth: Measure { instructions, size, gas },
            }
        });
        totals.filter(|totals| totals.runs + totals.skips > 0).collect()
    }

    /// Does `work` on each item, on threads if the items have enough instructions, the largest first.
    pub fn for_each<T: Send>(&self, items: &mut [T], instructions: impl Fn(&T) -> usize, work: impl Fn(&mut T) + Sync) {
        let count = self.options.jobs.map_or(0, NonZeroUsize::get).min(MAX_THREADS);
        let is_worth_it = count > 1 || (count == 0 && items.iter().map(&instructions).sum::<usize>() >= WORTH_THREADS);
        let pool = (is_worth_it && items.len() > 1).then(|| self.threads.pool(count)).flatten();
        let Some(pool) = pool else { return items.iter_mut().for_each(work) };
        let mut queue: Vec<_> = items.iter_mut().collect();
        queue.sort_unstable_by_key(|item| std::cmp::Reverse(instructions(item)));
        pool.install(|| queue.into_iter().par_bridge().for_each(&work));
    }
}
