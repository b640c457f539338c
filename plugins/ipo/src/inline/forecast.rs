//! Foresees how large each call of a function would be once inlined and simplified.
//!
//! The function is walked with guesses for its values and locals. At a call the callee is walked in
//! turn, with the guesses of that place, and only what would not fold is counted. So a chain of appends
//! to a buffer of known length is seen to vanish link by link, though no link would pay alone.

use smallvec::SmallVec;
use swayopt_plugin::*;

use super::{
    guess::{Cell, Guess, Memory},
    profile::Profiles,
    sketch::{Input, Kind, Operation, Sketch},
    walk::{Walk, World},
};

/// Limits on the work for one call: the operations walked, and the depth of calls within calls.
const STEP_LIMIT: u32 = 600;
const DEPTH_LIMIT: u32 = 6;
/// The most calls that are inlined along with one, where the callee is not walked for it.
const PLAN_LIMIT: usize = 32;
/// No call that is judged alone makes up for a body larger than this.
pub const SHRINK_LIMIT: i32 = 32;

/// The calls within a callee that are to be inlined with it.
#[derive(Clone, Debug, Default)]
pub struct Plan(pub Vec<(Value, Plan)>);

impl Plan {
    fn calls(&self) -> usize {
        self.0.iter().map(|(_, inner)| 1 + inner.calls()).sum()
    }
}

/// A call that could be inlined.
#[derive(Clone, Debug)]
pub struct Prospect {
    pub call: Value,
    /// The size of the callee's body in this place.
    pub size: i32,
    /// That size, less all that the call costs now.
    pub growth: i32,
    pub plan: Plan,
}

/// What is known after the `ret`s of a walk.
struct Exit {
    memory: Memory,
    result: Guess,
}

/// What a walk found.
#[derive(Default)]
struct Outcome {
    size: i32,
    /// The share of the bodies of inlined callees that no longer needs to exist in its general form.
    credit: i32,
    prospects: Vec<Prospect>,
    exit: Option<Exit>,
}

/// What is known of a function that has had its forecast.
#[derive(Clone, Default)]
struct General {
    size: i32,
    plan: Plan,
    /// The largest size at a call that is worth knowing.
    size_limit: i32,
}

pub struct Forecaster<'m, 'a> {
    world: World<'m, 'a>,
    profiles: &'m Profiles,
    generals: SideTable<FunctionId, Option<General>>,
    /// Whether a callee may gain from what its caller knows.
    uses_context: bool,
    steps: u32,
}

impl<'m, 'a> Forecaster<'m, 'a> {
    pub fn new(module: &'m Module<'a>, profiles: &'m Profiles, uses_context: bool) -> Self {
        let generals = SideTable::new(module.tables().function_bound());
        Self { world: World::new(module), profiles, generals, uses_context, steps: 0 }
    }

    /// The size of `function` once the calls that do not grow it are inlined, and its calls but for
    /// those that are plainly too large. Only a function that has had its forecast is seen as a callee.
    pub fn forecast(&mut self, function: FunctionId) -> (i32, Vec<Prospect>) {
        let Outcome { size, prospects, .. } =
            self.walk(function, &[], Memory::default(), 0, i32::MAX).unwrap_or_default();
        let shrinking = prospects.iter().filter(|prospect| !self.uses_context && prospect.growth <= 0);
        let plan = Plan(shrinking.map(|prospect| (prospect.call, prospect.plan.clone())).collect());
        self.generals[function] =
            (plan.calls() <= PLAN_LIMIT).then_some(General { size, plan, size_limit: SHRINK_LIMIT });
        (size, prospects)
    }

    /// Asks for the size of `function` at each call, as far as `limit`.
    pub fn set_size_limit(&mut self, function: FunctionId, limit: i32) {
        self.generals[function].iter_mut().for_each(|general| general.size_limit = limit);
    }

    /// The size of `function` if its parameters were `args`.
    pub fn size_given(&mut self, function: FunctionId, args: &[Guess]) -> i32 {
        self.walk(function, args, Memory::default(), 0, i32::MAX).unwrap_or_default().size
    }

    /// Walks `function`, giving up once its size passes `limit`.
    fn walk(
        &mut self,
        function: FunctionId,
        args: &[Guess],
        memory: Memory,
        depth: u32,
        limit: i32,
    ) -> Option<Outcome> {
        let profile = &self.profiles[function];
        let mut walk = self.world.enter(function, profile, args, memory);
        let outcome = self.walk_blocks(&profile.sketch, &mut walk, depth, limit);
        self.world.leave(&walk);
        outcome
    }

    fn walk_blocks(&mut self, sketch: &Sketch, walk: &mut Walk, depth: u32, limit: i32) -> Option<Outcome> {
        let mut outcome = Outcome::default();
        let mut arriving: Vec<Option<Memory>> =
            if sketch.blocks.len() > 1 { vec![None; sketch.blocks.len()] } else { Vec::new() };
        for (rank, block) in sketch.blocks.iter().enumerate() {
            if rank > 0 {
                let Some(memory) = arriving[rank].take() else { continue };
                walk.memory = memory;
            }
            if block.is_loop_header {
                self.world.enter_loop(walk, block);
            }
            for index in block.operations.start + block.arguments..block.operations.end {
                let operation = &sketch.operations[index as usize];
                let inputs = sketch.inputs(operation);
                let guess = match operation.kind {
                    Kind::Call(callee) => self.call(walk, &mut outcome, operation, inputs, callee, depth),
                    Kind::Branch(targets) => {
                        self.world.branch(walk, sketch, operation, rank as u32, targets, &mut arriving);
                        Guess::UNKNOWN
                    }
                    Kind::Return => {
                        self.note_return(walk, &mut outcome, inputs);
                        Guess::UNKNOWN
                    }
                    _ => self.world.step(walk, operation, inputs),
                };
                self.world.set(walk, index, guess);
                self.steps += 1;
                if depth > 0 && (walk.size > limit || self.steps > STEP_LIMIT) {
                    return None;
                }
            }
        }
        Some(Outcome { size: walk.size, ..outcome })
    }

    fn note_return(&self, walk: &mut Walk, outcome: &mut Outcome, inputs: &[Input]) {
        let result = self.world.guess(walk, &inputs[0]);
        let mut memory = std::mem::take(&mut walk.memory);
        memory.forget(|cell| cell.object >= walk.first_object);
        if let Some(exit) = &mut outcome.exit {
            walk.size += 1 + i32::from(self.profiles[walk.function].linkage.has_result);
            exit.memory.join(&memory);
            exit.result = exit.result.join(result);
        } else {
            outcome.exit = Some(Exit { memory, result });
        }
    }

    fn call(
        &mut self,
        walk: &mut Walk,
        outcome: &mut Outcome,
        call: &Operation,
        inputs: &[Input],
        callee: FunctionId,
        depth: u32,
    ) -> Guess {
        let args: SmallVec<[Guess; 8]> = inputs.iter().map(|input| self.world.guess(walk, input)).collect();
        let is_passed =
            |cell: &Cell| args.iter().any(|arg| matches!(arg, Guess::InLocal(object, _) if *object == cell.object));
        // An address is computed first and then moved to its argument register.
        let call_size = call.size + args.iter().filter(|arg| arg.is_address()).count() as i32;
        let passed = walk.memory.take(is_passed);
        let owed: i32 = passed.cells().iter().map(|cell| i32::from(cell.owed)).sum();
        if let Some((inner, plan)) = self.try_inlining(callee, &args, passed, depth) {
            let mut saved = if self.uses_context { call_size } else { call.size };
            let credit = if self.uses_context { inner.credit + self.credit(callee, inner.size) } else { 0 };
            if let Some(exit) = &inner.exit {
                // Some of the stores that ready the arguments will stay all the same, for other calls.
                saved += owed / 2 + self.saved_afterwards(walk, call, exit);
            }
            let prospect = Prospect { call: call.value, size: inner.size, growth: inner.size - saved - credit, plan };
            let shrinks = prospect.growth <= 0;
            if shrinks || depth == 0 {
                outcome.prospects.push(prospect);
            }
            if shrinks {
                walk.size += inner.size;
                outcome.credit += credit;
                let Some(exit) = inner.exit else { return Guess::UNKNOWN };
                exit.memory.cells().iter().for_each(|&cell| walk.size += walk.memory.put(cell));
                return exit.result;
            }
        }
        walk.size += call_size + owed;
        Guess::UNKNOWN
    }

    /// A callee that mostly folds at one call mostly does at all, so each gets its share of the body.
    fn credit(&self, callee: FunctionId, size: i32) -> i32 {
        let (profile, general) =
            (&self.profiles[callee], self.generals[callee].as_ref().map_or(0, |general| general.size));
        let whole = general + profile.linkage.size();
        if 2 * size < general { (whole / profile.calls_received as i32).min(SHRINK_LIMIT / 2) } else { 0 }
    }

    /// What the caller would save once it sees how the callee makes its results.
    fn saved_afterwards(&self, walk: &Walk, call: &Operation, exit: &Exit) -> i32 {
        // In half instructions. A constant folds its users, and a tag that each path sets threads its test.
        let folded = |guess| match guess {
            Guess::Between(low, high) if low == high => 6,
            Guess::Between(low, high) if high - low < 8 => 3,
            _ => 0,
        };
        let of_cell = |cell: &Cell| match self.world.usage(cell.object).is_loaded_at(cell.offset) {
            true => 2 + folded(cell.content),
            false => i32::from(cell.owed > 0),
        };
        let in_memory: i32 = exit.memory.cells().iter().filter(|cell| cell.writer > walk.number).map(of_cell).sum();
        let f = self.world.module.function(walk.function);
        let is_computed = f.ty(call.value) == Type::BOOL && exit.result.word().is_none();
        let is_taken = f.is_used(call.value) && f.ty(call.value) != Type::UNIT;
        (in_memory + if is_taken && !is_computed { folded(exit.result) } else { 0 }) / 2
    }

    fn try_inlining(
        &mut self,
        callee: FunctionId,
        args: &[Guess],
        memory: Memory,
        depth: u32,
    ) -> Option<(Outcome, Plan)> {
        let (profile, general) = (&self.profiles[callee], self.generals[callee].as_ref()?);
        let limit = if depth == 0 { general.size_limit } else { SHRINK_LIMIT };
        if !profile.is_inlinable || depth >= DEPTH_LIMIT || profile.sketch.operations.len() > STEP_LIMIT as usize {
            return None;
        }
        if !self.uses_context {
            return (general.size <= limit)
                .then(|| (Outcome { size: general.size, ..Outcome::default() }, general.plan.clone()));
        }
        // Without a number to go on no branch folds, so most of the body will stay.
        let is_number = |guess: &Guess| *guess != Guess::UNKNOWN && !matches!(guess, Guess::InLocal(..));
        if general.size > 2 * limit
            && !args.iter().chain(memory.cells().iter().map(|cell| &cell.content)).any(is_number)
        {
            return None;
        }
        if depth == 0 {
            self.steps = 0;
        }
        let mut inner = self.walk(callee, args, memory, depth + 1, limit)?;
        let plan = Plan(inner.prospects.drain(..).map(|prospect| (prospect.call, prospect.plan)).collect());
        Some((inner, plan))
    }
}
