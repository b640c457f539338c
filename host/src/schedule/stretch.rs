//! Takes functions through a stretch of function passes.
//!
//! One walk serves two drivers. [`Unit`] takes a single function through the whole stretch, which is
//! the fast way. The other takes all functions through one pass at a time, so that the module can be shown.

use smallvec::SmallVec;
use swayopt_plugin::FunctionId;

use super::{
    analyses::FunctionAnalyses,
    plan::{Call, Node},
    repeat::{Rounds, fingerprint},
};
use crate::{
    Cause, Error,
    ir::{FunctionState, Interner, MetadataTable},
    pipeline::Limits,
    plugins::Kind,
    report::Measure,
    session::{Scope, View},
    verify::verify_function,
};

/// Functions in the order of their ids.
pub(super) type Functions = SmallVec<[FunctionId; 4]>;

pub(super) trait Driver {
    /// Gives those of `functions` that the pass changed.
    fn run(&mut self, call: &Call<'_>, functions: &[FunctionId]) -> Result<Functions, Error>;
    fn inspect<T>(&mut self, function: FunctionId, look: impl FnOnce(&mut FunctionAnalyses<'_>, View<'_>) -> T) -> T;
    fn print(&mut self) -> Result<(), Error>;
    fn verify(&mut self) -> Result<(), Error>;
}

pub(super) fn union(all: &mut Functions, more: &[FunctionId]) {
    if all.is_empty() {
        all.extend_from_slice(more);
    } else if !more.is_empty() && all[..] != *more {
        all.extend_from_slice(more);
        all.sort();
        all.dedup();
    }
}

/// Gives those of `functions` that changed.
pub(super) fn walk(driver: &mut impl Driver, nodes: &[Node<'_>], functions: &[FunctionId]) -> Result<Functions, Error> {
    let mut all_changed = Functions::new();
    for node in nodes {
        match node {
            Node::Pass(call, follow_ups) => {
                let changed = driver.run(call, functions)?;
                if !changed.is_empty() {
                    walk(driver, follow_ups, &changed)?;
                    union(&mut all_changed, &changed);
                }
            }
            Node::Repeat(_, limits, body) if limits.revisit => {
                union(&mut all_changed, &repeat(driver, *limits, body, functions)?)
            }
            Node::Repeat(number, limits, body) => {
                union(&mut all_changed, &repeat_on_edited(driver, *number, *limits, body, functions)?)
            }
            Node::Print => driver.print()?,
            Node::Verify => driver.verify()?,
        }
    }
    Ok(all_changed)
}

/// Each function has its own rounds and budget, so none depends on which others the module holds.
fn repeat(
    driver: &mut impl Driver,
    limits: Limits,
    body: &[Node<'_>],
    functions: &[FunctionId],
) -> Result<Functions, Error> {
    let estimates = limits.min_gain > 0.0;
    let mut going = Vec::with_capacity(functions.len());
    for &id in functions {
        going.push((id, Rounds::new(limits, driver.inspect(id, |it, view| it.measure(view, estimates))?)));
    }
    let mut all_changed = Functions::new();
    while !going.is_empty() {
        for (id, rounds) in &mut going {
            driver.inspect(*id, |it, view| {
                if it.engine.options.explains {
                    rounds.remember(fingerprint(view.function(it.id)), &it.memory.editors);
                }
            });
        }
        let changed = walk(driver, body, &going.iter().map(|(id, _)| *id).collect::<Functions>())?;
        union(&mut all_changed, &changed);
        let mut next = Vec::new();
        for (id, mut rounds) in going.into_iter().filter(|(id, _)| changed.binary_search(id).is_ok()) {
            if driver.inspect(id, |it, view| goes_on(it, view, &mut rounds, estimates))? {
                next.push((id, rounds));
            }
        }
        going = next;
    }
    Ok(all_changed)
}

/// As [`repeat`], on the functions that have been edited since `repeat` number `number` last left them.
fn repeat_on_edited(
    driver: &mut impl Driver,
    number: usize,
    limits: Limits,
    body: &[Node<'_>],
    functions: &[FunctionId],
) -> Result<Functions, Error> {
    let note = |it: &mut FunctionAnalyses<'_>, view: View<'_>| {
        let (left, edits) = (&mut it.memory.left_by_repeat, view.function(it.id).map(FunctionState::edits));
        left.resize(left.len().max(number + 1), None);
        std::mem::replace(&mut left[number], edits) != edits
    };
    let edited: Functions = functions.iter().copied().filter(|&id| driver.inspect(id, note)).collect();
    let changed = repeat(driver, limits, body, &edited)?;
    for &id in &changed {
        driver.inspect(id, note);
    }
    Ok(changed)
}

fn goes_on(it: &mut FunctionAnalyses<'_>, view: View<'_>, rounds: &mut Rounds, estimates: bool) -> Result<bool, Error> {
    let Some(ending) = rounds.after_change(it.measure(view, estimates)?) else { return Ok(true) };
    if it.engine.options.explains {
        let subject = format!("`{}`", view.tables().text(view.tables().signature(it.id).name));
        let now = fingerprint(view.function(it.id));
        let explanation = rounds.explain(it.engine.registry, &subject, ending, now, &it.memory.editors);
        it.memory.endings.push(explanation);
    }
    Ok(false)
}

/// One function, with all that a thread needs to work on it alone.
pub(super) struct Unit<'a> {
    pub analyses: FunctionAnalyses<'a>,
    /// The function's own overlay.
    pub tables: &'a mut Interner,
    pub metadata: &'a MetadataTable,
    pub state: &'a mut FunctionState,
    /// What its passes have added to the cost.
    pub growth: Measure,
}

/// Follows each run that changes a function, once any observer has seen it with its old handles.
pub(super) fn tidy(function: &mut FunctionState) {
    if function.is_sparse() {
        function.compact();
    }
}

/// Whether `call` made no edit when it last saw the function just as it is now.
pub(super) fn is_idle(analyses: &FunctionAnalyses<'_>, view: View<'_>, call: &Call<'_>) -> bool {
    let stamp = analyses.memory.idle.get(call.variant).copied().flatten();
    stamp.is_some_and(|stamp| analyses.is_current(view, call.step.pass, stamp))
}

impl Unit<'_> {
    #[inline(always)]
    fn look<T>(&mut self, look: impl FnOnce(&mut FunctionAnalyses<'_>, View<'_>) -> T) -> T {
        let (tables, metadata, id) = (&*self.tables, self.metadata, self.analyses.id);
        look(&mut self.analyses, View::Function { tables, metadata, id, state: self.state })
    }

    /// Whether the pass changed the function.
    #[inline]
    pub fn apply(&mut self, call: &Call<'_>) -> Result<bool, Error> {
        let (engine, pass, id) = (self.analyses.engine, call.step.pass, self.analyses.id);
        if engine.registry.traits(pass).kind == Kind::Analysis {
            return self.look(|it, view| it.get(view, pass)).map(|_| false);
        }
        if self.look(|it, view| is_idle(it, view, call)) || (engine.is_optional(pass) && engine.is_out_of_time()) {
            engine.count_skip(pass);
            return Ok(false);
        }

        let (edits, before) = (self.state.edits(), self.look(|it, view| it.measure(view, engine.options.costs))?);
        let scope = Scope::Function { tables: self.tables, metadata: self.metadata, id, state: self.state };
        let ((), saw_module) = self.analyses.call(pass, scope, &call.options, |_| ())?;
        let edits = self.state.edits() - edits;
        if edits == 0 {
            let stamp = self.look(|it, view| it.stamp(view, pass, saw_module));
            let idle = &mut self.analyses.memory.idle;
            if idle.len() <= call.variant {
                idle.resize((call.variant + 1).next_multiple_of(16), None);
            }
            idle[call.variant] = Some(stamp);
            return Ok(false);
        }

        if engine.verifies_after(pass) {
            let blame = |invalid| engine.blame(pass, self.tables, id, Cause::LeftInvalid(invalid));
            verify_function(self.tables, id, self.state).map_err(blame)?;
        }
        self.analyses.note_editor(pass);
        if engine.options.verify_analyses {
            self.look(|it, view| it.verify_survivors(view))?;
        }
        let growth = self.look(|it, view| it.measure(view, engine.options.costs))? - before;
        engine.count_change(pass, edits, growth);
        self.growth = self.growth + growth;
        Ok(true)
    }
}

impl Driver for Unit<'_> {
    #[inline(always)]
    fn run(&mut self, call: &Call<'_>, functions: &[FunctionId]) -> Result<Functions, Error> {
        if !self.apply(call)? {
            return Ok(Functions::new());
        }
        tidy(self.state);
        Ok(functions.into())
    }

    fn inspect<T>(&mut self, _: FunctionId, look: impl FnOnce(&mut FunctionAnalyses<'_>, View<'_>) -> T) -> T {
        self.look(look)
    }

    fn print(&mut self) -> Result<(), Error> {
        unreachable!("a stretch that shows the module keeps its functions in step")
    }

    fn verify(&mut self) -> Result<(), Error> {
        unreachable!("a stretch that shows the module keeps its functions in step")
    }
}
