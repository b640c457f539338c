//! Replacing a counted loop by its last iteration, which `loop-deletion` and `loop-idiom` both do.

use std::cell::OnceCell;

use swayopt_plugin::*;

use crate::{
    edits::{arithmetic, arithmetic_with, only, preheader},
    rotate::rotate,
};

/// An innermost loop with a counter, whose other arguments all have closed forms.
#[derive(Clone, Copy)]
pub struct Counted<'a> {
    pub loops: &'a Loops,
    pub it: Loop,
    pub counter: Counter,
}

/// What a pass needs to judge the instructions of a loop.
pub struct Evidence {
    pub ranges: ValueRanges,
    pub dominators: Dominators,
    pub flags: FlagStates,
    /// Filled when first needed, and never kept across a rotation, whose arguments it would not know.
    pub alias: OnceCell<Alias>,
}

/// Offers each counted loop to `plan`, and then to `apply` with that plan. A loop that is tested at
/// its top is rotated first, so that `apply` meets only loops that run at least once.
pub fn for_each_counted<Plan>(
    f: &mut Function,
    plan: impl Fn(&Function, &Evidence, Counted) -> Option<Plan>,
    apply: impl Fn(&mut Function, Counted, Plan),
) {
    for may_rotate in [true, false] {
        let loops = f.analysis::<Loops>();
        if !loops.innermost().any(|it| Counted::of(f, &loops, it).is_some()) {
            return;
        }
        let evidence = Evidence {
            ranges: f.analysis(),
            dominators: f.analysis(),
            flags: f.analysis::<Flags>().states(f),
            alias: OnceCell::new(),
        };
        let wanted = |f: &Function, it| {
            Counted::of(f, &loops, it).and_then(|counted| Some((counted, plan(f, &evidence, counted)?)))
        };
        let at_top: Vec<_> = loops
            .innermost()
            .filter(|&it| wanted(f, it).is_some_and(|(counted, _)| !counted.counter.tests_next))
            .collect();
        if may_rotate && !at_top.is_empty() {
            rotate(f, &loops, &at_top);
            continue;
        }
        for it in loops.innermost() {
            if let Some((counted, plan)) =
                wanted(f, it).filter(|(counted, _)| counted.starts_short(f, &evidence.ranges))
            {
                apply(f, counted, plan);
            }
        }
        return;
    }
}

impl<'a> Counted<'a> {
    fn of(f: &Function, loops: &'a Loops, it: Loop) -> Option<Self> {
        let (counter, back) = (loops.counter(f, it)?, only(loops.back_edges(f, it))?);
        only(loops.entries(f, it))?;
        let is_closed = |(&arg, &passed): (&Value, &Value)| passed == arg || loops.induction(f, it, arg).is_some();
        let can_rotate = counter.tests_next || f.source(back) != it.header;
        let are_closed = f.args(it.header).iter().zip(f.edge_args(back)).all(is_closed);
        (are_closed && can_rotate && !loops.has_inner_cycle(f, it)).then_some(Self { loops, it, counter })
    }

    /// Whether the loop tests its next value, and is entered short of its bound.
    pub fn starts_short(self, f: &Function, ranges: &ValueRanges) -> bool {
        starts_short(f, ranges, self.loops, self.it, self.counter)
    }

    /// The ways out, besides that of the counter's test.
    pub fn other_exits(self, f: &'a Function) -> impl Iterator<Item = Edge> + 'a {
        self.loops.exits(f, self.it).filter(move |&edge| edge != self.counter.stays.sibling())
    }

    /// Whether every iteration that goes round again runs `instruction`.
    pub fn always_runs(self, f: &Function, evidence: &Evidence, instruction: Value) -> bool {
        self.loops
            .back_edges(f, self.it)
            .all(|edge| evidence.dominators.dominates(f.block_of(instruction), f.source(edge)))
    }

    /// Whether nothing is lost if only the last iteration runs `instruction`. The step of an induction
    /// variable keeps its check in the closed form.
    pub fn can_skip(self, f: &Function, evidence: &Evidence, instruction: Value) -> bool {
        let effects = f.effects(instruction);
        let is_step = || self.loops.inductions(f, self.it).any(|induction| induction.next == instruction);
        f.opcode(instruction).edge_count() > 0
            || effects.is_removable() && !effects.intersects(Effects::VOLATILE | Effects::READS_STATUS)
            || !effects.contains(Effects::FEEDS_STATUS) && (evidence.ranges.cannot_trap(instruction) || is_step())
    }

    /// The way into the loop, and the number of iterations before the last.
    pub fn enter(self, f: &mut Function) -> (Value, Value) {
        let entry = preheader(f, self.loops, self.it);
        let mut b = f.before(entry);
        let distance = distance(&mut b, self.counter);
        let before_last = arithmetic_with(&mut b, Opcode::SUB, distance, 1);
        (entry, arithmetic_with(&mut b, Opcode::DIV, before_last, self.counter.step))
    }

    /// Starts the loop `skipped` iterations later, and lets it end after one.
    pub fn collapse(self, f: &mut Function, entry: Value, skipped: Value) {
        let Counter { induction: counter, step, bound, stays, .. } = self.counter;
        let inductions: Vec<_> = self.loops.inductions(f, self.it).collect();
        let mut b = f.before(entry);
        let bound = bound.get().unwrap_or_else(|| b.u64(0));
        for induction in inductions {
            let (ty, [forwards, backwards]) = (
                b.ty(induction.next),
                if induction.rises { [Opcode::ADD, Opcode::SUB] } else { [Opcode::SUB, Opcode::ADD] },
            );
            let last = if induction.arg == counter.arg && step == 1 {
                let end = b.coerce(bound, ty);
                b.replace(induction.next, end);
                arithmetic_with(&mut b, backwards, end, 1)
            } else {
                let (start, total) =
                    (b.coerce(induction.start, ty), arithmetic(&mut b, Opcode::MUL, skipped, induction.step));
                arithmetic(&mut b, forwards, start, total)
            };
            let (position, ty) = (b.imm(induction.arg) as usize, b.ty(induction.arg));
            let last = b.coerce(last, ty);
            b.set_operand(entry, position, last);
        }
        let condition = f.operand(stays.branch, 0);
        f.take_edge(stays.sibling());
        f.erase_if_dead(condition);
    }
}

/// Whether `counter` tests its next value, and the only way into `it` is taken short of the bound.
pub fn starts_short(f: &Function, ranges: &ValueRanges, loops: &Loops, it: Loop, counter: Counter) -> bool {
    let Some(entry) = only(loops.entries(f, it)).filter(|_| counter.tests_next) else { return false };
    let start = counter.induction.start;
    let (low, high) = if counter.induction.rises { (start, counter.bound) } else { (counter.bound, start) };
    let is_known = || match (low.get(), high.get()) {
        (Some(low), Some(high)) => ranges.decide(f, Opcode::LT, low, high, entry.branch) == Some(true),
        (None, Some(high)) => ranges.bounds(f, high, entry.branch).low > 0,
        (_, None) => false,
    };
    counter.trip_count(f).is_some()
        || Comparison::on(f, entry).is_some_and(|known| known.shows_less(f, low, high))
        || is_known()
}

/// How far `counter` starts from its bound, given that it starts short of it.
pub fn distance(b: &mut Builder, counter: Counter) -> Value {
    let bound = counter.bound.get().unwrap_or_else(|| b.u64(0));
    let [start, bound] = [counter.induction.start, bound].map(|value| b.coerce(value, Type::U64));
    let (high, low) = if counter.induction.rises { (bound, start) } else { (start, bound) };
    arithmetic(b, Opcode::SUB, high, low)
}
