//! Takes a module through the phases of a pipeline.

use std::time::Instant;

use swayopt_plugin::{CallGraph, FunctionId, Handle, abi::host_object};

use super::{
    Observer, PassEvent, RunOptions, Threads,
    analyses::{FunctionAnalyses, Memory, ModuleAnalyses, Snapshots},
    engine::Engine,
    plan::{Call, Phase, Planner},
    repeat::{Rounds, fingerprint},
    stretch::{Driver, Functions, Unit, is_idle, tidy, union, walk},
};
use crate::{
    Cause, Error, Module,
    ir::{FunctionState, Interner},
    pipeline::{Limits, Pipeline, Step},
    plugins::{self, Kind, PassId, Registry},
    report::{Bisection, Measure, Report, resolve_remarks},
    session::{NoServices, Scope, Session, View},
    verify::verify,
};

pub(crate) fn run(
    registry: &Registry,
    threads: &Threads,
    module: &mut Module,
    pipeline: &Pipeline,
    options: &RunOptions,
    observer: &mut dyn Observer,
) -> Result<Report, Error> {
    let engine = Engine::new(registry, threads, pipeline, options);
    let mut planner = Planner::new(registry, engine.cost, options.costs);
    let phases = planner.phases(&pipeline.steps);
    planner.passes_used().try_for_each(|pass| registry.plugin(pass).open())?;

    let start = Instant::now();
    if !options.input_is_verified {
        verify(module).map_err(Error::InvalidInput)?;
    }
    if Step::passes(&pipeline.steps).next().is_some() {
        // Passes may go by the order of handles, which must not depend on how the module was built.
        engine.for_each(
            &mut module.functions,
            |function| function.instruction_count(),
            |(), function| function.compact(),
        );
    }
    let analyses = ModuleAnalyses { engine: &engine, snapshots: Snapshots::default(), memories: Vec::new() };
    let bisection = options.bisect_limit.map(|limit| Bisection { limit, runs: 0, last: None });
    let mut run = Run {
        module,
        analyses,
        observer,
        bisection,
        idle: vec![None; planner.variant_count()],
        editors: Vec::new(),
        endings: Vec::new(),
    };
    let before = run.analyses.measure(run.module, options.costs)?;
    if run.phases(&phases, None)?.any {
        verify(run.module).map_err(Error::InvalidOutput)?;
    }
    let after = run.analyses.measure(run.module, options.costs)?;

    let Run { analyses: ModuleAnalyses { mut memories, .. }, bisection, mut endings, .. } = run;
    endings.extend(memories.iter_mut().flat_map(|memory| memory.endings.drain(..)));
    Ok(Report {
        passes: engine.totals(),
        remarks: resolve_remarks(registry, &module.metadata, memories.into_iter().flat_map(|memory| memory.remarks)),
        before,
        after,
        has_estimates: options.costs && engine.cost.is_some(),
        endings,
        bisection,
        ran_out_of_time: engine.is_out_of_time(),
        time: start.elapsed(),
    })
}

struct Run<'a> {
    module: &'a mut Module,
    analyses: ModuleAnalyses<'a>,
    observer: &'a mut dyn Observer,
    bisection: Option<Bisection>,
    /// For each variant of a module pass, the module's edits when it last made none.
    idle: Vec<Option<u64>>,
    /// When explaining: the passes that have changed the module, in the order of their phases.
    editors: Vec<PassId>,
    endings: Vec<String>,
}

#[derive(Default)]
struct Changes {
    /// True also when only a declaration changed.
    any: bool,
    functions: Functions,
}

impl Changes {
    fn add(&mut self, more: &Self) {
        self.any |= more.any;
        union(&mut self.functions, &more.functions);
    }
}

/// What became of one function on its thread.
struct Job<'a> {
    id: FunctionId,
    state: &'a mut FunctionState,
    memory: &'a mut Memory,
    outcome: Result<bool, Box<Error>>,
    additions: Option<Box<Interner>>,
    growth: Measure,
}

impl Run<'_> {
    /// Function passes reach `only` those functions, if any are given.
    fn phases(&mut self, phases: &[Phase<'_>], only: Option<&[FunctionId]>) -> Result<Changes, Error> {
        let mut changes = Changes::default();
        for phase in phases {
            changes.add(&self.phase(phase, only)?);
        }
        Ok(changes)
    }

    fn phase(&mut self, phase: &Phase<'_>, only: Option<&[FunctionId]>) -> Result<Changes, Error> {
        match phase {
            Phase::Stretch(stretch) => {
                let mut functions = Functions::from_slice(only.unwrap_or(self.module.tables.functions()));
                functions.retain(|&mut id| self.module.body(id).entry().get().is_some());
                functions.sort_unstable();
                self.analyses.refresh(self.module, &stretch.needs)?;
                let changes_before = self.changes_by_pass();
                let changed = if stretch.shows_module || self.observer.watches() || self.bisection.is_some() {
                    walk(self, &stretch.nodes, &functions)?
                } else {
                    self.on_each(&functions, |unit, id| Ok(!walk(unit, &stretch.nodes, &[id])?.is_empty()))?.0
                };
                let grown = changes_before.into_iter().zip(self.changes_by_pass()).filter(|(old, new)| old != new);
                self.editors.extend(grown.map(|((pass, _), _)| pass));
                Ok(Changes { any: !changed.is_empty(), functions: changed })
            }
            Phase::Whole(call) => self.whole(call),
            Phase::Followed(first, follow_ups) => {
                let mut changes = self.phase(first, only)?;
                if changes.any {
                    changes.add(&self.phases(follow_ups, Some(&changes.functions))?);
                }
                Ok(changes)
            }
            Phase::Repeat(limits, body) => self.repeat(*limits, body, only),
        }
    }

    #[inline]
    fn changes_by_pass(&self) -> Vec<(PassId, u64)> {
        let engine = self.analyses.engine;
        if engine.options.explains { engine.changes_by_pass().collect() } else { Vec::new() }
    }

    fn repeat(&mut self, limits: Limits, body: &[Phase<'_>], only: Option<&[FunctionId]>) -> Result<Changes, Error> {
        let (engine, estimates) = (self.analyses.engine, limits.min_gain > 0.0);
        let mut rounds = Rounds::new(limits, self.analyses.measure(self.module, estimates)?);
        let mut all_changes = Changes::default();
        loop {
            if engine.options.explains {
                rounds.remember(fingerprint(&self.module.functions), &self.editors);
            }
            let changes = self.phases(body, only)?;
            all_changes.add(&changes);
            if !changes.any {
                return Ok(all_changes);
            }
            if let Some(ending) = rounds.after_change(self.analyses.measure(self.module, estimates)?) {
                if engine.options.explains {
                    let now = fingerprint(&self.module.functions);
                    self.endings.push(rounds.explain(engine.registry, "the module", ending, now, &self.editors));
                }
                return Ok(all_changes);
            }
        }
    }

    /// Does `work` on each function with tables of its own, and then merges the tables in a fixed order.
    fn on_each(
        &mut self,
        functions: &[FunctionId],
        work: impl Fn(&mut Unit<'_>, FunctionId) -> Result<bool, Error> + Sync,
    ) -> Result<(Functions, Measure), Error> {
        let Module { tables, functions: states, metadata } = &mut *self.module;
        let ModuleAnalyses { engine, snapshots, memories } = &mut self.analyses;
        memories.resize_with(states.len(), Memory::default);
        if let &[id] = functions {
            // A lone function adds to the tables just what merging its overlay would.
            let analyses = FunctionAnalyses { engine, snapshots, memory: &mut memories[id.index()], id };
            let state = &mut states[id.index()];
            let mut unit = Unit { analyses, tables, metadata, state, growth: Measure::default() };
            return Ok((work(&mut unit, id)?.then_some(id).into_iter().collect(), unit.growth));
        }
        tables.freeze();
        let (mut unvisited, mut next) = (states.iter_mut().zip(memories), 0);
        let job = |&id: &FunctionId| {
            let skipped = id.index() - std::mem::replace(&mut next, id.index() + 1);
            let (state, memory) = unvisited.nth(skipped).expect("the functions exist, and are in order");
            Job { id, state, memory, outcome: Ok(false), additions: None, growth: Measure::default() }
        };
        let mut jobs: Vec<_> = functions.iter().map(job).collect();

        // An overlay that is still empty serves the next function too.
        let do_job = |spare: &mut Option<Box<Interner>>, job: &mut Job<'_>| {
            let analyses = FunctionAnalyses { engine, snapshots, memory: job.memory, id: job.id };
            let overlay = spare.get_or_insert_with(|| Box::new(tables.overlay()));
            let mut unit = Unit { analyses, tables: overlay, metadata, state: job.state, growth: job.growth };
            job.outcome = work(&mut unit, job.id).map_err(Box::new);
            job.growth = unit.growth;
            job.additions = spare.take_if(|overlay| overlay.has_additions());
        };
        engine.for_each(&mut jobs, |job| job.state.instruction_count(), do_job);

        for job in &mut jobs {
            if job.additions.take().is_some_and(|overlay| tables.merge(&overlay, job.state)) {
                job.memory.forget_analyses();
            }
        }
        let growth = jobs.iter().map(|job| job.growth).sum();
        let changed = jobs.into_iter().filter_map(|job| job.outcome.map(|it| it.then_some(job.id)).transpose());
        Ok((changed.collect::<Result<_, _>>().map_err(|error| *error)?, growth))
    }

    /// Counts a run for the bisection, and says whether it is within the limit.
    fn is_allowed(&mut self, pass: PassId, function: Option<FunctionId>) -> bool {
        let engine = self.analyses.engine;
        let Some(bisection) = self.bisection.as_mut().filter(|_| engine.is_optional(pass)) else { return true };
        bisection.runs += 1;
        if bisection.runs <= bisection.limit {
            let function = function.map(|id| self.module.name_of(id).into());
            bisection.last = Some((engine.registry.spec(pass).name.clone(), function));
        }
        bisection.runs <= bisection.limit
    }

    /// Shows the module to the observer on both sides of `work`.
    fn watched(
        &mut self,
        call: &Call<'_>,
        work: impl FnOnce(&mut Self) -> Result<(Functions, Measure), Error>,
    ) -> Result<Changes, Error> {
        let (step, declarations) = (call.step, self.module.tables.declaration_edits());
        let plugin = self.analyses.engine.registry.plugin(step.pass);
        let event = PassEvent { step, plugin, changed: &[], changed_declarations: false, growth: Measure::default() };
        if self.observer.watches() {
            self.observer.before(&event, self.module).map_err(Error::Observer)?;
        }
        let (changed, growth) = work(self)?;
        let changed_declarations = self.module.tables.declaration_edits() != declarations;
        let event = PassEvent { changed: &changed, changed_declarations, growth, ..event };
        if self.observer.watches() {
            self.observer.after(&event, self.module).map_err(Error::Observer)?;
        }
        changed.iter().for_each(|id| tidy(&mut self.module.functions[id.index()]));
        Ok(Changes { any: event.has_changed(), functions: changed })
    }

    fn whole(&mut self, call: &Call<'_>) -> Result<Changes, Error> {
        let (engine, pass) = (self.analyses.engine, call.step.pass);
        self.watched(call, |run| {
            if engine.registry.traits(pass).kind == Kind::Analysis {
                return run.analyses.refresh_for(run.module, pass).map(|()| Default::default());
            }
            let is_late = engine.is_optional(pass) && engine.is_out_of_time();
            let edits = run.module.edits();
            if run.idle[call.variant] == Some(edits) || is_late || !run.is_allowed(pass, None) {
                engine.count_skip(pass);
                return Ok(Default::default());
            }
            run.apply_to_module(call, edits)
        })
    }

    fn apply_to_module(&mut self, call: &Call<'_>, edits: u64) -> Result<(Functions, Measure), Error> {
        let (engine, pass, module) = (self.analyses.engine, call.step.pass, &mut *self.module);
        let before = self.analyses.measure(module, engine.options.costs)?;
        let edits_of = |module: &Module, id: FunctionId| module.functions[id.index()].edits();
        let existing: Vec<_> = module.tables.functions().iter().map(|&id| (id, edits_of(module, id))).collect();
        let bound = module.functions.len();
        let order = match engine.registry.traits(pass).scope {
            plugins::Scope::Module => &[FunctionId::NONE][..],
            plugins::Scope::Function => &callees_first(module),
        };
        self.analyses.call(pass, Scope::Module(module), &call.options, order)?;
        let new_edits = module.edits() - edits;
        if new_edits == 0 {
            self.idle[call.variant] = Some(edits);
            return Ok(Default::default());
        }

        if engine.verifies_after(pass) {
            let blame = |invalid| engine.blame(pass, &module.tables, FunctionId::NONE, Cause::LeftInvalid(invalid));
            verify(module).map_err(blame)?;
        }
        let edited = existing.into_iter().filter(|&(id, edits)| edits_of(module, id) != edits).map(|(id, _)| id);
        let mut changed: Functions = edited.chain((bound..module.functions.len()).map(FunctionId::at)).collect();
        changed.sort_unstable();
        for &id in &changed {
            let mut analyses = self.analyses.of_function(id);
            analyses.note_editor(pass);
            if module.body(id).entry().get().is_none() {
                analyses.memory.forget_analyses();
            } else if let Some(view) = View::Module(module).narrowed_to(id).filter(|_| engine.options.verify_analyses) {
                analyses.verify_survivors(view)?;
            }
        }
        let growth = self.analyses.measure(module, engine.options.costs)? - before;
        engine.count_change(pass, new_edits, growth);
        self.editors.push(pass);
        Ok((changed, growth))
    }
}

fn callees_first(module: &Module) -> Vec<FunctionId> {
    let mut services = NoServices;
    let mut session = Session::new(Scope::ReadOnly(View::Module(module)), &[], &mut services);
    CallGraph::of(&swayopt_plugin::Module::new(&mut host_object(&mut session))).callees_first().to_vec()
}

impl Driver for Run<'_> {
    fn run(&mut self, call: &Call<'_>, functions: &[FunctionId]) -> Result<Functions, Error> {
        let changes = self.watched(call, |run| {
            let mut allowed = functions.to_vec();
            allowed.retain(|&id| {
                run.inspect(id, |it, view| is_idle(it, view, call)) || run.is_allowed(call.step.pass, Some(id))
            });
            run.on_each(&allowed, |unit, _| unit.apply(call))
        })?;
        Ok(changes.functions)
    }

    fn inspect<T>(&mut self, function: FunctionId, look: impl FnOnce(&mut FunctionAnalyses<'_>, View<'_>) -> T) -> T {
        let view = View::Module(self.module).narrowed_to(function).expect("the function exists");
        look(&mut self.analyses.of_function(function), view)
    }

    fn print(&mut self) -> Result<(), Error> {
        self.observer.print(self.module).map_err(Error::Observer)
    }

    fn verify(&mut self) -> Result<(), Error> {
        verify(self.module).map_err(Error::InvalidOutput)
    }
}
