//! The walk down the dominator tree that finds bounds and writes notes.

use super::{
    Change, Definition, EQUAL, EXACT, GREATER, LESS, NO_NOTE, Note, SAFE, ValueRanges,
    prove::Prover,
    steps::{Step, is_checked},
};
use crate::{Bounds, CallBounds, Dominators, FlagStates, Function, SideTable, ir::*};

type Edges = smallvec::SmallVec<[Edge; 4]>;

/// How many operations a condition or a bound is followed through.
const DEPTH_LIMIT: u32 = 3;

struct Survey<'a, 'f> {
    f: &'a Function<'f>,
    dominators: &'a Dominators,
    flags: &'a FlagStates,
    calls: &'a CallBounds,
    definitions: Vec<Definition>,
    notes: Vec<Note>,
    changes: Vec<Change>,
    latest: SideTable<Value, u32>,
    /// The values of the notes that hold here, oldest first.
    noted: Vec<Value>,
    /// For each block argument, what the edges seen so far pass.
    passed: SideTable<Value, Option<Bounds>>,
    /// `passed` as an earlier walk left it, with back edges included.
    passed_before: SideTable<Value, Option<Bounds>>,
    /// The arguments of blocks that were met before one of their predecessors.
    loop_args: Vec<Value>,
    place: u32,
}

pub(super) fn run(f: &Function<'_>, dominators: &Dominators, flags: &FlagStates, calls: &CallBounds) -> ValueRanges {
    let mut survey = Survey::walk(f, dominators, flags, calls, SideTable::new(0));
    // The first walk assumed little of what comes round a loop, so what it found there is sound.
    let narrows = |&arg: &Value| {
        let assumed = survey.definitions[arg.index()].bounds;
        survey.passed[arg].is_some_and(|passed| assumed.intersection(passed) != assumed)
    };
    if survey.loop_args.iter().any(narrows) {
        survey = Survey::walk(f, dominators, flags, calls, survey.passed);
    }
    let (changes, first_changes) = by_value(&survey.changes, f.value_bound());
    ValueRanges {
        definitions: survey.definitions.into(),
        notes: survey.notes.into(),
        changes: changes.into(),
        first_changes: first_changes.into(),
    }
}

/// A stable counting sort, which also gives where each value's changes start.
fn by_value(changes: &[Change], value_bound: usize) -> (Vec<Change>, Vec<u32>) {
    if changes.is_empty() {
        return Default::default();
    }
    let (mut sorted, mut places, mut total) = (changes.to_vec(), vec![0; value_bound + 1], 0);
    changes.iter().for_each(|change| places[change.value.index()] += 1);
    for place in &mut places {
        total += *place;
        *place = total;
    }
    for &change in changes.iter().rev() {
        places[change.value.index()] -= 1;
        sorted[places[change.value.index()] as usize] = change;
    }
    (sorted, places)
}

fn mirrored(order: u32) -> u32 {
    order & EQUAL | (order & LESS) << 2 | (order & GREATER) >> 2
}

impl<'a, 'f> Survey<'a, 'f> {
    fn walk(
        f: &'a Function<'f>,
        dominators: &'a Dominators,
        flags: &'a FlagStates,
        calls: &'a CallBounds,
        passed_before: SideTable<Value, Option<Bounds>>,
    ) -> Self {
        let mut survey = Self {
            f,
            dominators,
            flags,
            calls,
            definitions: vec![Definition::UNKNOWN; f.value_bound()],
            notes: Vec::new(),
            changes: Vec::new(),
            latest: SideTable::filled(f.value_bound(), NO_NOTE),
            noted: Vec::new(),
            passed: SideTable::new(0),
            passed_before,
            loop_args: Vec::new(),
            place: 0,
        };
        let mut open: Vec<(Block, usize)> = Vec::new();
        for &block in dominators.preorder() {
            while let Some((_, count)) = open.pop_if(|(outer, _)| !dominators.dominates(*outer, block)) {
                survey.forget(count);
            }
            open.push((block, survey.noted.len()));
            survey.enter(block);
            f.instructions(block).for_each(|instruction| survey.define(instruction));
            f.outgoing(block).for_each(|edge| survey.leave_by(edge));
        }
        survey
    }

    fn prover(&self) -> Prover<'_, 'f, impl Fn(Value) -> u32> {
        Prover { f: self.f, definitions: &self.definitions, notes: &self.notes, latest: |value| self.latest[value] }
    }

    /// Drops all but the oldest `count` notes.
    fn forget(&mut self, count: usize) {
        for value in self.noted.drain(count..).rev() {
            self.latest[value] = self.notes[self.latest[value] as usize].earlier;
            self.changes.push(Change { value, place: self.place, note: self.latest[value] });
        }
    }

    fn enter(&mut self, block: Block) {
        let (f, dominators) = (self.f, self.dominators);
        let comes_later = |edge: &Edge| {
            dominators.is_reachable(f.source(*edge)) && dominators.rank(f.source(*edge)) >= dominators.rank(block)
        };
        let (back, forward): (Edges, Edges) = f.incoming(block).iter().copied().partition(comes_later);
        let is_natural = back.iter().all(|&edge| dominators.dominates(block, f.source(edge)));
        let only_way_in = forward.first().copied().filter(|_| forward.len() == 1 && is_natural);
        if let Some(edge) = only_way_in {
            self.assume_edge(edge);
        }
        for &arg in f.args(block) {
            self.definitions[arg.index()].bounds = self.passed[arg].unwrap_or(Bounds::ANY);
        }
        if !back.is_empty() {
            self.enter_loop(block, is_natural.then_some(&back), only_way_in);
        }
    }

    /// Widens the bounds of the arguments of `head` from their first values to those of every trip.
    fn enter_loop(&mut self, head: Block, back: Option<&[Edge]>, only_way_in: Option<Edge>) {
        let (f, args) = (self.f, self.f.args(head));
        let step_of = |arg| back.map_or(Step::UNKNOWN, |back| Step::of(f, self.flags, self.dominators, arg, back));
        let steps: Vec<_> = args.iter().map(|&arg| step_of(arg)).collect();
        let ever = |arg| self.passed_before[arg].unwrap_or(Bounds::ANY);
        let counted = args.iter().zip(&steps).filter_map(|(&arg, step)| {
            let first = self.definitions[arg.index()].bounds;
            match (u64::try_from(step.least), u64::try_from(-step.most)) {
                (Ok(rise @ 1..), _) => Some(ever(arg).high.saturating_sub(first.low) / rise),
                (_, Ok(fall @ 1..)) => Some(first.high.saturating_sub(ever(arg).low) / fall),
                _ => None,
            }
        });
        let trips = counted.min().unwrap_or(u64::MAX);
        let in_all = |step: i128| u64::try_from(step.max(0)).unwrap_or(u64::MAX).saturating_mul(trips);
        for (&arg, step) in args.iter().zip(&steps) {
            let first = self.definitions[arg.index()].bounds;
            let (low, high) =
                (first.low.saturating_sub(in_all(-step.least)), first.high.saturating_add(in_all(step.most)));
            self.definitions[arg.index()].bounds = Bounds::between(low, high).intersection(ever(arg));
        }
        self.loop_args.extend(args);
        for (position, (&arg, step)) in args.iter().zip(&steps).enumerate() {
            if let Some(edge) = only_way_in.filter(|_| step.order() != LESS | EQUAL | GREATER) {
                self.relate(arg, step.order(), f.edge_args(edge)[position]);
            }
        }
    }

    fn define(&mut self, instruction: Value) {
        let (f, place) = (self.f, self.place);
        self.place += 1;
        self.definitions[instruction.index()].place = place;
        if !f.tables().is_word(f.ty(instruction)) || f.retyped(instruction).is_some() {
            return;
        }
        let (opcode, prover) = (f.opcode(instruction), self.prover());
        let (mut marks, mut passed_check) = (0, None);
        if let (Opcode::ADD | Opcode::SUB | Opcode::MUL | Opcode::DIV | Opcode::MOD, &[a, b]) =
            (opcode, f.operands(instruction))
        {
            if prover.is_safe(opcode, a, b) {
                marks = SAFE | EXACT;
            } else if is_checked(f, self.flags, instruction) {
                (marks, passed_check) = (EXACT, Some((a, prover.recorded(a).low, b, prover.recorded(b).low)));
            }
        }
        let returned = self.calls.of_crossing(f, instruction);
        let bounds =
            returned.unwrap_or_else(|| f.bounds_from(instruction, marks != 0, |operand| prover.bounds(operand)));
        drop(prover);
        self.definitions[instruction.index()] = Definition { bounds, place, marks };
        let Some((a, least_a, b, least_b)) = passed_check else { return };
        for (operand, least_other) in [(a, least_b), (b, least_a)] {
            match opcode {
                Opcode::ADD => self.narrow(operand, Bounds::between(0, u64::MAX - least_other), DEPTH_LIMIT),
                Opcode::MUL => self.narrow(operand, Bounds::between(0, u64::MAX / least_other.max(1)), DEPTH_LIMIT),
                _ => {}
            }
        }
        match opcode {
            Opcode::SUB => self.relate(a, GREATER | EQUAL, b),
            Opcode::DIV | Opcode::MOD => self.narrow(b, Bounds::between(1, u64::MAX), DEPTH_LIMIT),
            _ => {}
        }
    }

    /// Adds what `edge` passes to the bounds of its target's arguments.
    fn leave_by(&mut self, edge: Edge) {
        let f = self.f;
        if f.edge_args(edge).is_empty() {
            return;
        }
        let (noted, notes, changes) = (self.noted.len(), self.notes.len(), self.changes.len());
        self.assume_edge(edge);
        for (&arg, &value) in f.args(f.target(edge)).iter().zip(f.edge_args(edge)) {
            let bounds = self.prover().bounds(value);
            self.passed[arg] = Some(self.passed[arg].map_or(bounds, |others| others.union(bounds)));
        }
        self.forget(noted);
        self.notes.truncate(notes);
        self.changes.truncate(changes);
    }

    fn assume_edge(&mut self, edge: Edge) {
        if self.f.opcode(edge.branch) == Opcode::CBR {
            self.assume(self.f.operand(edge.branch, 0), edge.slot == 0, DEPTH_LIMIT);
        }
    }

    /// Notes that `condition` is not 0 (for a `truth` of true) or is 0.
    fn assume(&mut self, condition: Value, truth: bool, depth: u32) {
        let (f, condition) = (self.f, self.f.strip_casts(condition));
        self.narrow(condition, if truth { Bounds::between(1, u64::MAX) } else { Bounds::exactly(0) }, DEPTH_LIMIT);
        let &[a, b] = f.operands(condition) else { return };
        if depth == 0 || !f.tables().is_word(f.ty(a)) {
            return;
        }
        let order = |when_true: u32| if truth { when_true } else { (LESS | EQUAL | GREATER) & !when_true };
        match (f.opcode(condition), truth) {
            (Opcode::LT, _) => self.relate(a, order(LESS), b),
            (Opcode::GT, _) => self.relate(a, order(GREATER), b),
            (Opcode::EQ, _) => {
                self.relate(a, order(EQUAL), b);
                let inner = self.prover().recorded(a).truth();
                if let Some(inner) = inner {
                    self.assume(a, inner, depth - 1);
                }
            }
            (Opcode::AND, true) | (Opcode::OR, false) => {
                [a, b].into_iter().for_each(|x| self.assume(x, truth, depth - 1))
            }
            _ => {}
        }
    }

    /// Notes that comparing `a` with `b` gives one of the outcomes in `order`.
    fn relate(&mut self, a: Value, order: u32, b: Value) {
        let (a, b) = (self.f.strip_casts(a), self.f.strip_casts(b));
        for (value, order, other) in [(a, order, b), (b, mirrored(order), a)] {
            let (own, theirs) = (self.prover().bounds(value), self.prover().bounds(other));
            let strict = u64::from(order & EQUAL == 0);
            let bounds = match (order & LESS != 0, order & GREATER != 0) {
                (true, false) => Bounds::between(0, theirs.high.saturating_sub(strict)),
                (false, true) => Bounds::between(theirs.low.saturating_add(strict), u64::MAX),
                (false, false) => theirs,
                (true, true) => theirs.only().filter(|_| strict == 1).map_or(own, |word| own.without(word)),
            };
            let bounds = own.intersection(bounds);
            // Against a constant, the bounds say all but "not equal".
            if self.f.as_word(other).is_none() || order == LESS | GREATER {
                self.write(value, bounds, other, order);
                self.narrow_operand(value, bounds, DEPTH_LIMIT);
            } else {
                self.narrow(value, bounds, DEPTH_LIMIT);
            }
        }
    }

    /// Notes that `value` lies within `bounds`.
    fn narrow(&mut self, value: Value, bounds: Bounds, depth: u32) {
        let value = self.f.strip_casts(value);
        let known = self.prover().recorded(value);
        let bounds = known.intersection(bounds);
        if bounds != known {
            self.write(value, bounds, Value::NONE, 0);
            self.narrow_operand(value, bounds, depth);
        }
    }

    /// Carries the bounds of an exact result back to the value that it was computed from.
    fn narrow_operand(&mut self, value: Value, result: Bounds, depth: u32) {
        let (&[a, b], true) = (self.f.operands(value), depth > 0 && self.prover().is_exact(value)) else { return };
        let step = self.prover().recorded(b);
        let (low, high) = match self.f.opcode(value) {
            Opcode::ADD => (result.low.saturating_sub(step.high), result.high.saturating_sub(step.low)),
            Opcode::SUB => (result.low.saturating_add(step.low), result.high.saturating_add(step.high)),
            Opcode::MUL => (u64::from(result.low > 0), result.high.checked_div(step.low).unwrap_or(u64::MAX)),
            _ => return,
        };
        self.narrow(a, Bounds::between(low, high), depth - 1);
    }

    fn write(&mut self, value: Value, bounds: Bounds, other: Value, order: u32) {
        if self.f.opcode(value).is_constant() {
            return;
        }
        let note = self.notes.len() as u32;
        self.notes.push(Note { bounds, other, order, earlier: self.latest[value], padding: 0 });
        self.latest[value] = note;
        self.noted.push(value);
        self.changes.push(Change { value, place: self.place, note });
    }
}
