//! Computes analyses when a pass asks, and keeps each result until an edit could have changed it.

use swayopt_plugin::{Cost, Facts, FunctionId, Handle, Remark, Schema, Value};

use super::engine::Engine;
use crate::{
    Cause, Error, Module,
    plugins::{Kind, PassId, same_name},
    report::{Measure, RawRemark},
    session::{Scope, Services, Session, View},
};

/// All that a pass or an analysis saw of one function. While it is the same, so is the outcome.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    /// The sum of some counters that only grow, so it is the same only if each of them is.
    clock: u64,
    /// Making a constant is no edit, yet an analysis may have a row for each value.
    values: u32,
    /// Whether the clock includes the version of the module analyses.
    saw_module: bool,
}

/// What a run remembers about one function.
#[derive(Default)]
pub(super) struct Memory {
    analyses: Vec<(PassId, Stamp, Facts)>,
    /// For each variant of a pass, what it saw when it last made no edit.
    pub idle: Vec<Option<Stamp>>,
    /// For each `repeat` that does not revisit, the function's edits when it last ended.
    pub left_by_repeat: Vec<Option<u64>>,
    /// When explaining or verifying analyses: the passes that have changed the function, in order.
    pub editors: Vec<PassId>,
    pub remarks: Vec<RawRemark>,
    pub endings: Vec<String>,
}

impl Memory {
    pub fn forget_analyses(&mut self) {
        self.analyses.clear();
    }
}

struct Snapshot {
    facts: Facts,
    /// It grows only when the facts differ, so that recomputing alone makes no pass run again.
    version: u64,
    module_edits: u64,
}

/// The results of module analyses.
#[derive(Default)]
pub(super) struct Snapshots {
    by_pass: Vec<Option<Snapshot>>,
    versions: u64,
}

impl Snapshots {
    fn get(&self, analysis: PassId) -> Option<&Snapshot> {
        self.by_pass.get(analysis.index())?.as_ref()
    }
}

/// The analyses of one function. Those of the module stand still meanwhile.
pub(super) struct FunctionAnalyses<'a> {
    pub engine: &'a Engine<'a>,
    pub snapshots: &'a Snapshots,
    pub memory: &'a mut Memory,
    pub id: FunctionId,
}

impl FunctionAnalyses<'_> {
    #[inline(always)]
    pub fn stamp(&self, view: View<'_>, pass: PassId, saw_module: bool) -> Stamp {
        let state = view.function(self.id).expect("the function is in view");
        let version = || {
            let snapshots = self.engine.registry.all_requirements(pass).iter().filter_map(|&it| self.snapshots.get(it));
            snapshots.map(|snapshot| snapshot.version).max().unwrap_or(0)
        };
        let spec = self.engine.registry.traits(pass);
        let (edits, declarations, values) = match spec.kind {
            Kind::Analysis if spec.reads_only_control_flow => (state.control_flow_edits(), 0, 0),
            Kind::Analysis => (state.edits(), view.tables().declaration_edits(), state.value_bound()),
            _ => (state.edits(), view.tables().declaration_edits(), 0),
        };
        Stamp {
            clock: edits + declarations + if saw_module { version() } else { 0 },
            values: values as u32,
            saw_module,
        }
    }

    pub fn note_editor(&mut self, pass: PassId) {
        if self.engine.options.explains || self.engine.options.verify_analyses {
            self.memory.editors.push(pass);
        }
    }

    pub fn is_current(&self, view: View<'_>, pass: PassId, stamp: Stamp) -> bool {
        stamp == self.stamp(view, pass, stamp.saw_module)
    }

    /// Runs a pass or an analysis, and shows its session to `finish`. Also says whether it looked at a module
    /// analysis, however indirectly.
    #[inline(always)]
    pub fn call<T>(
        &mut self,
        pass: PassId,
        scope: Scope<'_>,
        options: &[(String, String)],
        finish: impl FnOnce(&mut Session<'_>) -> T,
    ) -> Result<(T, bool), Error> {
        let (engine, id) = (self.engine, self.id);
        let analyses = FunctionAnalyses { memory: self.memory, ..*self };
        let mut services = FunctionServices { analyses, pass, saw_module: false, failure: None };
        let mut session = Session::new(scope, options, &mut services);
        match engine.call(pass, &mut session, &[id]) {
            Ok(()) => Ok((finish(&mut session), services.saw_module)),
            Err(error) => Err(*services.failure.unwrap_or(error)),
        }
    }

    /// The result of a function analysis, and whether it rests on a module analysis.
    pub fn get(&mut self, view: View<'_>, analysis: PassId) -> Result<(Facts, bool), Error> {
        let cached = self.memory.analyses.iter().find(|(pass, ..)| *pass == analysis);
        let cached = cached.filter(|(_, stamp, _)| self.is_current(view, analysis, *stamp));
        let cached = cached.map(|(_, stamp, facts)| (facts.clone(), stamp.saw_module));
        let cached = match cached {
            Some(cached) if !self.engine.options.verify_analyses => return Ok(cached),
            cached => cached,
        };

        let options = self.engine.analysis_options(analysis);
        let (facts, saw_module) = self.call(analysis, Scope::ReadOnly(view), options, |it| it.take_answer())?;
        check_result(
            self.engine,
            view,
            analysis,
            self.id,
            &facts,
            cached.as_ref().map(|(facts, _)| facts),
            self.memory,
        )?;
        let entry = (analysis, self.stamp(view, analysis, saw_module), facts.clone());
        match self.memory.analyses.iter_mut().find(|(pass, ..)| *pass == analysis) {
            Some(old) => *old = entry,
            None => self.memory.analyses.push(entry),
        }
        Ok((facts, saw_module))
    }

    /// Computes again each result that has outlived the last edit.
    pub fn verify_survivors(&mut self, view: View<'_>) -> Result<(), Error> {
        let survivors = self.memory.analyses.iter().filter(|(pass, stamp, _)| self.is_current(view, *pass, *stamp));
        let survivors: Vec<_> = survivors.map(|(pass, ..)| *pass).collect();
        survivors.into_iter().try_for_each(|analysis| self.get(view, analysis).map(drop))
    }

    /// Without `estimates`, or without an analysis that makes them, size and gas are the number of instructions.
    #[inline]
    pub fn measure(&mut self, view: View<'_>, estimates: bool) -> Result<Measure, Error> {
        let counted = Measure::of_instructions(view.function(self.id).map_or(0, |state| state.instruction_count()));
        let Some(analysis) = self.engine.cost.filter(|_| estimates && counted.instructions > 0) else {
            return Ok(counted);
        };
        let cost = Cost::from_facts(self.get(view, analysis)?.0);
        // Far above any real estimate, and low enough that sums cannot overflow.
        let bounded = |amount: u64| amount.min(1 << 40) as i64;
        Ok(Measure { size: bounded(cost.size()), gas: bounded(cost.gas()), ..counted })
    }
}

fn check_result(
    engine: &Engine<'_>,
    view: View<'_>,
    analysis: PassId,
    function: FunctionId,
    facts: &Facts,
    cached: Option<&Facts>,
    memory: &Memory,
) -> Result<(), Error> {
    let cause = if facts.schema != engine.registry.traits(analysis).schema {
        Cause::Failed("its result is not of the schema that it declares".into())
    } else if cached.is_some_and(|cached| cached != facts) {
        Cause::Stale { after: memory.editors.last().map(|&pass| engine.registry.spec(pass).name.clone()) }
    } else {
        return Ok(());
    };
    Err(engine.blame(analysis, view.tables(), function, cause))
}

/// The analysis that `pass` means by `name`.
fn required(engine: &Engine<'_>, pass: PassId, name: &str, schema: u64) -> Result<PassId, String> {
    let registry = engine.registry;
    let mut declared = registry.requirements(pass).iter().copied();
    let found = declared.clone().find(|&it| registry.traits(it).schema == schema && registry.spec(it).name == name);
    match found.or_else(|| declared.find(|&it| registry.spec(it).names().any(|it| same_name(it, name)))) {
        Some(analysis) if registry.traits(analysis).schema == schema => Ok(analysis),
        Some(analysis) => {
            let plugin = registry.plugin(analysis);
            Err(format!("it was built for another version of the analysis `{name}` than {plugin} provides"))
        }
        None => Err(format!("it asks for the analysis `{name}`, which its descriptor must list in `requires`")),
    }
}

/// Keeps the failure of an analysis, which is the real cause, while the pass that asked is stopped.
fn set_aside(failure: &mut Option<Box<Error>>, error: Error) -> String {
    failure.get_or_insert(Box::new(error)).to_string()
}

struct FunctionServices<'a> {
    analyses: FunctionAnalyses<'a>,
    pass: PassId,
    saw_module: bool,
    failure: Option<Box<Error>>,
}

impl Services for FunctionServices<'_> {
    fn analysis(&mut self, view: View<'_>, _: FunctionId, name: &str, schema: u64) -> Result<Facts, String> {
        let analysis = required(self.analyses.engine, self.pass, name, schema)?;
        let (facts, saw_module) = match self.analyses.snapshots.get(analysis) {
            Some(snapshot) => (snapshot.facts.clone(), true),
            None => self.analyses.get(view, analysis).map_err(|error| set_aside(&mut self.failure, error))?,
        };
        self.saw_module |= saw_module;
        Ok(facts)
    }

    fn wants_remarks(&self) -> bool {
        self.analyses.engine.options.remarks
    }

    fn remark(&mut self, view: View<'_>, function: FunctionId, at: Value, kind: Remark, text: &str) {
        self.analyses.memory.remarks.extend(RawRemark::new(self.pass, view, function, at, kind, text));
    }
}

/// All that a run remembers.
pub(super) struct ModuleAnalyses<'a> {
    pub engine: &'a Engine<'a>,
    pub snapshots: Snapshots,
    /// For each [`FunctionId`].
    pub memories: Vec<Memory>,
}

impl ModuleAnalyses<'_> {
    pub fn of_function(&mut self, id: FunctionId) -> FunctionAnalyses<'_> {
        if self.memories.len() <= id.index() {
            self.memories.resize_with(id.index() + 1, Memory::default);
        }
        FunctionAnalyses { engine: self.engine, snapshots: &self.snapshots, memory: &mut self.memories[id.index()], id }
    }

    /// Brings up to date the module analyses among `passes`, each of which must follow its requirements.
    pub fn refresh(&mut self, module: &Module, passes: &[PassId]) -> Result<(), Error> {
        let (registry, mut edits) = (self.engine.registry, None);
        for &analysis in passes.iter().filter(|&&pass| registry.traits(pass).is_module_analysis()) {
            self.refresh_one(module, analysis, *edits.get_or_insert_with(|| module.edits()))?;
        }
        Ok(())
    }

    /// Brings up to date all that `analysis` rests on, and itself if it is of the module.
    pub fn refresh_for(&mut self, module: &Module, analysis: PassId) -> Result<(), Error> {
        self.refresh(module, self.engine.registry.all_requirements(analysis))?;
        self.refresh(module, &[analysis])
    }

    fn refresh_one(&mut self, module: &Module, analysis: PassId, module_edits: u64) -> Result<(), Error> {
        let (engine, view) = (self.engine, View::Module(module));
        let is_current = self.snapshots.get(analysis).is_some_and(|it| it.module_edits == module_edits);
        if is_current && !engine.options.verify_analyses {
            return Ok(());
        }
        let options = engine.analysis_options(analysis);
        let facts = self.call(analysis, Scope::ReadOnly(view), options, &[FunctionId::NONE])?;
        let old = self.snapshots.get(analysis);
        let cached = old.map(|old| &old.facts).filter(|_| is_current);
        check_result(engine, view, analysis, FunctionId::NONE, &facts, cached, &Memory::default())?;

        let unchanged = old.filter(|old| old.facts == facts).map(|old| old.version);
        self.snapshots.versions += 1;
        let version = unchanged.unwrap_or(self.snapshots.versions);
        self.snapshots.by_pass.resize_with(engine.registry.passes().len(), || None);
        self.snapshots.by_pass[analysis.index()] = Some(Snapshot { facts, version, module_edits });
        Ok(())
    }

    /// Runs a pass or an analysis that sees the whole module.
    #[inline(always)]
    pub fn call(
        &mut self,
        pass: PassId,
        scope: Scope<'_>,
        options: &[(String, String)],
        functions: &[FunctionId],
    ) -> Result<Facts, Error> {
        let engine = self.engine;
        let mut services = ModuleServices { analyses: self, pass, refreshed: Vec::new(), failure: None };
        let mut session = Session::new(scope, options, &mut services);
        match engine.call(pass, &mut session, functions) {
            Ok(()) => Ok(session.take_answer()),
            Err(error) => Err(*services.failure.unwrap_or(error)),
        }
    }

    pub fn measure(&mut self, module: &Module, estimates: bool) -> Result<Measure, Error> {
        let Some(cost) = self.engine.cost.filter(|_| estimates) else {
            return Ok(Measure::of_instructions(module.instruction_count()));
        };
        self.refresh_for(module, cost)?;
        let measure = |&id| {
            let view = View::Module(module).narrowed_to(id).expect("the function exists");
            self.of_function(id).measure(view, estimates)
        };
        module.tables.functions().iter().map(measure).sum()
    }
}

struct ModuleServices<'a, 'run> {
    analyses: &'a mut ModuleAnalyses<'run>,
    pass: PassId,
    /// The analyses that have been asked for, each with the declaration edits at the time.
    refreshed: Vec<(PassId, u64)>,
    failure: Option<Box<Error>>,
}

impl ModuleServices<'_, '_> {
    fn get(&mut self, module: &Module, function: FunctionId, analysis: PassId) -> Result<Option<Facts>, Error> {
        // A pass that goes from function to function must not analyse the module again for each.
        let occasion = (analysis, module.tables.declaration_edits());
        if function == FunctionId::NONE || !self.refreshed.contains(&occasion) {
            self.analyses.refresh_for(module, analysis)?;
            self.refreshed.retain(|(other, _)| *other != analysis);
            self.refreshed.push(occasion);
        }
        if let Some(snapshot) = self.analyses.snapshots.get(analysis) {
            return Ok(Some(snapshot.facts.clone()));
        }
        let Some(view) = View::Module(module).narrowed_to(function) else { return Ok(None) };
        Ok(Some(self.analyses.of_function(function).get(view, analysis)?.0))
    }
}

impl Services for ModuleServices<'_, '_> {
    fn analysis(&mut self, view: View<'_>, function: FunctionId, name: &str, schema: u64) -> Result<Facts, String> {
        let analysis = required(self.analyses.engine, self.pass, name, schema)?;
        let View::Module(module) = view else { unreachable!("these services go with a view of the module") };
        let facts = self.get(module, function, analysis).map_err(|error| set_aside(&mut self.failure, error))?;
        facts.ok_or_else(|| format!("`{name}` is a function analysis, so it must be asked of a function"))
    }

    fn wants_remarks(&self) -> bool {
        self.analyses.engine.options.remarks
    }

    fn remark(&mut self, view: View<'_>, function: FunctionId, at: Value, kind: Remark, text: &str) {
        if let Some(remark) = RawRemark::new(self.pass, view, function, at, kind, text) {
            self.analyses.of_function(function).memory.remarks.push(remark);
        }
    }
}

impl Measure {
    fn of_instructions(count: usize) -> Self {
        Self { instructions: count as i64, size: count as i64, gas: count as i64 }
    }
}
