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
use swayopt_plugin::{Cost, FunctionId, Handle, Schema, Tables, abi::Host};

use super::{RunOptions, plan::all_options};
use crate::{
    Cause, Error, PassFailure,
    pipeline::{Pipeline, Step},
    plugins::{Kind, Origin, PassId, Registry, Scope, last_words},
    report::{Measure, PassTotals},
    session::{Failure, Session},
    verify::{Invalid, Place},
};

/// With fewer instructions than this beside the largest function, waking threads costs more than they save.
const WORTH_THREADS: usize = 1000;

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
            let pool = ThreadPoolBuilder::new().num_threads(count).stack_size(STACK_BYTES);
            let pool = pool.start_handler(|_| last_words::prepare_thread()).build().ok()?;
            *kept = Some((count, Arc::new(pool)));
        }
        kept.as_ref().map(|(_, pool)| pool.clone())
    }
}

#[derive(Default)]
#[repr(align(64))]
struct Counters {
    runs: AtomicU64,
    skips: AtomicU64,
    changes: AtomicU64,
    edits: AtomicU64,
    nanoseconds: AtomicU64,
    growth: [AtomicI64; 3],
}

pub(super) struct Engine<'a> {
    pub registry: &'a Registry,
    pub options: &'a RunOptions,
    /// The analysis that estimates costs.
    pub cost: Option<PassId>,
    /// The options of each analysis that has any.
    analysis_options: Vec<(PassId, Vec<(String, String)>)>,
    /// For each pass, or none if nobody will read them.
    counters: Vec<Counters>,
    threads: &'a Threads,
    always_uses_threads: bool,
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
        let has_options = |&pass: &PassId| {
            let traits = registry.traits(pass);
            traits.kind == Kind::Analysis && traits.has_options
        };
        // Its result is shared, so an analysis has the same options all through a run.
        let analysis_options = |pass| {
            let written = Step::passes(&pipeline.steps).find(|step| step.pass == pass && !step.options.is_empty());
            (pass, all_options(registry, pass, written.map_or(&[], |step| &step.options)))
        };
        // The size of a function does not tell how long an outside pass will take on it.
        let has_outside_pass = || registry.plugins().iter().any(|plugin| plugin.origin != Origin::Bundled);
        let counts = options.counts || options.times || options.costs || options.explains;
        Self {
            registry,
            options,
            cost: registry.find(Cost::NAME).filter(is_cost),
            analysis_options: registry.passes().filter(has_options).map(analysis_options).collect(),
            counters: registry.passes().take_while(|_| counts).map(|_| Counters::default()).collect(),
            threads,
            always_uses_threads: options.always_uses_threads || (options.jobs.is_some() && has_outside_pass()),
            start: Instant::now(),
        }
    }

    pub fn analysis_options(&self, analysis: PassId) -> &[(String, String)] {
        self.analysis_options.iter().find(|(pass, _)| *pass == analysis).map_or(&[], |(_, options)| options)
    }

    pub fn count_skip(&self, pass: PassId) {
        self.counters.get(pass.index()).inspect(|counters| _ = counters.skips.fetch_add(1, Relaxed));
    }

    /// How many runs of each pass have changed something.
    pub fn changes_by_pass(&self) -> impl Iterator<Item = (PassId, u64)> {
        self.registry.passes().zip(&self.counters).map(|(pass, counters)| (pass, counters.changes.load(Relaxed)))
    }

    /// Whether a limit may leave `pass` out.
    pub fn is_optional(&self, pass: PassId) -> bool {
        self.registry.traits(pass).kind == Kind::Optimisation
    }

    pub fn is_out_of_time(&self) -> bool {
        self.options.time_limit.is_some_and(|limit| self.start.elapsed() >= limit)
    }

    pub fn verifies_after(&self, pass: PassId) -> bool {
        self.options.verify_each || !self.registry.traits(pass).is_bundled
    }

    /// Runs `pass` on each of `functions`, until it fails.
    #[inline(always)]
    pub fn call(&self, pass: PassId, session: &mut Session<'_>, functions: &[FunctionId]) -> Result<(), Box<Error>> {
        match self.counters.get(pass.index()) {
            Some(counters) => self.call_counted(pass, session, functions, counters),
            None => self.call_each(pass, session, functions),
        }
        session.failure().map_or(Ok(()), |failure| Err(self.explain(pass, session.tables(), functions, failure)))
    }

    #[inline(always)]
    fn call_each(&self, pass: PassId, session: &mut Session<'_>, functions: &[FunctionId]) {
        for &function in functions {
            self.registry.call(pass, session, function);
            if session.failure().is_some() {
                break;
            }
        }
    }

    #[inline(never)]
    fn call_counted(&self, pass: PassId, session: &mut Session<'_>, functions: &[FunctionId], counters: &Counters) {
        let timer = self.options.times.then(|| (NESTED_TIME.take(), Instant::now()));
        self.call_each(pass, session, functions);
        counters.runs.fetch_add(functions.len() as u64, Relaxed);
        if let Some((outer, start)) = timer {
            let elapsed = start.elapsed();
            let own = elapsed.saturating_sub(NESTED_TIME.replace(outer + elapsed));
            counters.nanoseconds.fetch_add(own.as_nanos() as u64, Relaxed);
        }
    }

    #[cold]
    fn explain(&self, pass: PassId, tables: &Tables, functions: &[FunctionId], failure: &Failure) -> Box<Error> {
        let asked = functions.first().filter(|_| functions.len() == 1).copied();
        let cause = if failure.is_panic { Cause::Panicked } else { Cause::Failed };
        let function = failure.function.get().or(asked).unwrap_or(FunctionId::NONE);
        Box::new(self.blame(pass, tables, function, cause(failure.reason.clone())))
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
        let Some(counters) = self.counters.get(pass.index()) else { return };
        counters.changes.fetch_add(1, Relaxed);
        counters.edits.fetch_add(edits, Relaxed);
        for (counter, amount) in counters.growth.iter().zip([growth.instructions, growth.size, growth.gas]) {
            counter.fetch_add(amount, Relaxed);
        }
    }

    /// The totals of each pass that the run reached.
    pub fn totals(&self) -> Vec<PassTotals> {
        let totals = self.registry.passes().zip(&self.counters).map(|(pass, counters)| {
            let [instructions, size, gas] = counters.growth.each_ref().map(|counter| counter.load(Relaxed));
            PassTotals {
                pass: self.registry.spec(pass).name.clone(),
                is_analysis: self.registry.traits(pass).kind == Kind::Analysis,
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
    /// Items on one thread may share a `Kept`.
    pub fn for_each<T: Send, Kept: Default>(
        &self,
        items: &mut [T],
        instructions: impl Fn(&T) -> usize,
        work: impl Fn(&mut Kept, &mut T) + Sync,
    ) {
        let count = self.options.jobs.map_or(0, NonZeroUsize::get).min(MAX_THREADS);
        let is_worth_it = || {
            let (total, largest) =
                items.iter().map(&instructions).fold((0, 0), |(sum, most), it| (sum + it, it.max(most)));
            if self.always_uses_threads { items.len() > 1 } else { total - largest >= WORTH_THREADS }
        };
        let Some(pool) = (count != 1 && is_worth_it()).then(|| self.threads.pool(count)).flatten() else {
            let mut kept = Kept::default();
            return items.iter_mut().for_each(|item| work(&mut kept, item));
        };
        let mut queue: Vec<_> = items.iter_mut().collect();
        queue.sort_unstable_by_key(|item| std::cmp::Reverse(instructions(item)));
        pool.install(|| queue.into_iter().par_bridge().for_each_init(Kept::default, &work));
    }
}
