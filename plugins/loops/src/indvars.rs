//! `indvars`: removes the checks that a loop's own test makes needless.
//!
//! It decides comparisons from the range of each induction variable, and finds the arguments that change
//! only behind such a comparison, like the capacity of a `Vec` that was reserved. It puts the bound for
//! the counter after the loop, and erases steps that nothing uses and that cannot overflow. Running
//! pointers are left to `loop-reduce`, since they hide what other passes look for.

use swayopt_plugin::*;

use crate::{
    collapse::starts_short,
    edits::{HEIGHT_LIMIT, only},
};

pub const PASS: Pass = Pass::function("indvars", "Remove the checks that a loop's test implies", run)
    .category("loops")
    .requires(&[Loops::NAME, Dominators::NAME, ValueRanges::NAME])
    .followed_by(&["simplify-cfg", "phi-simplify", "instcombine"]);

/// How many merges and dominators are searched for the branch behind which an argument changes.
const SEARCH_LIMIT: usize = 12;

struct Prover<'a> {
    loops: &'a Loops,
    it: Loop,
    ranges: &'a ValueRanges,
    dominators: &'a Dominators,
    /// Set if it is short of its bound wherever its test has been passed.
    counter: Option<Counter>,
}

fn run(f: &mut Function) {
    let loops = f.analysis::<Loops>();
    if loops.all().is_empty() {
        return;
    }
    let (ranges, dominators) = (f.analysis::<ValueRanges>(), f.analysis::<Dominators>());
    for &it in loops.all().iter().filter(|it| it.height <= HEIGHT_LIMIT) {
        let counter = loops
            .counter(f, it)
            .filter(|&counter| !counter.tests_next || starts_short(f, &ranges, &loops, it, counter));
        let prover = Prover { loops: &loops, it, ranges: &ranges, dominators: &dominators, counter };
        for arg in f.args(it.header).to_vec() {
            if let Some(start) = prover.steady_value(f, arg) {
                f.replace_uses(arg, start);
            }
        }
        for instruction in loops.instructions(f, it).collect::<Vec<_>>() {
            if let Some(truth) = prover.outcome(f, instruction) {
                let (operands, truth) = (f.operands(instruction).to_vec(), f.bool(truth));
                f.replace(instruction, truth);
                operands.into_iter().for_each(|operand| f.erase_if_dead(operand));
            }
        }
        prover.use_bound_after_loop(f);
        for induction in loops.inductions(f, it).collect::<Vec<_>>() {
            if prover.is_needless(f, induction) {
                let ty = f.ty(induction.next);
                let filler = f.filler(ty);
                f.replace(induction.next, filler);
            }
        }
    }
}

impl Prover<'_> {
    /// The counter, if its test has let the iteration that `at` stands in go ahead.
    fn counter_at(&self, f: &Function, at: Value) -> Option<Counter> {
        self.counter.filter(|counter| counter.tests_next || f.block_of(at) != self.it.header)
    }

    /// What `induction` can be while the loop takes up to `steps` steps.
    fn sweep(&self, f: &Function, induction: Induction, steps: u64) -> Option<Bounds> {
        let (start, distance) = (f.bounds(induction.start), f.bounds(induction.step).high.checked_mul(steps)?);
        Some(match induction.rises {
            true => Bounds::between(start.low, start.high.checked_add(distance)?),
            false => Bounds::between(start.low.checked_sub(distance)?, start.high),
        })
    }

    fn bounds(&self, f: &Function, value: Value, at: Value) -> Bounds {
        let swept = || {
            let (induction, trips) = (self.loops.induction(f, self.it, value)?, self.counter_at(f, at)?.trip_count(f)?);
            self.sweep(f, induction, trips.checked_sub(1)?)
        };
        self.ranges.bounds(f, value, at).intersection(swept().unwrap_or(Bounds::ANY))
    }

    /// Whether `low < high` at `at`, because one of them is the counter and the other lies past its bound.
    fn counts_between(&self, f: &Function, low: Value, high: Value, at: Value) -> bool {
        let Some(Counter { induction, bound, .. }) = self.counter_at(f, at) else { return false };
        let is_at_most = |a, b| a == b || self.ranges.decide(f, Opcode::LT, b, a, at) == Some(false);
        match (induction.rises, bound.get()) {
            (true, Some(bound)) => low == induction.arg && is_at_most(bound, high),
            (false, Some(bound)) => high == induction.arg && is_at_most(low, bound),
            (rises, None) => !rises && high == induction.arg && f.as_word(low) == Some(0),
        }
    }

    /// The outcome of `LT` or `EQ` on two words without casts.
    fn decide(&self, f: &Function, opcode: Opcode, a: Value, b: Value, at: Value) -> Option<bool> {
        if self.counts_between(f, a, b, at) {
            return Some(opcode == Opcode::LT);
        }
        if self.counts_between(f, b, a, at) {
            return Some(false);
        }
        Bounds::compare(opcode, self.bounds(f, a, at), self.bounds(f, b, at))
            .or_else(|| self.ranges.decide(f, opcode, a, b, at))
    }

    fn outcome(&self, f: &Function, instruction: Value) -> Option<bool> {
        let (opcode, &[a, b]) = (f.opcode(instruction), f.operands(instruction)) else { return None };
        if !opcode.is_comparison() || !f.tables().is_word(f.ty(a)) || !f.effects(instruction).is_empty() {
            return None;
        }
        let (opcode, [a, b]) = if opcode == Opcode::GT { (Opcode::LT, [b, a]) } else { (opcode, [a, b]) };
        self.decide(f, opcode, f.strip_casts(a), f.strip_casts(b), instruction)
    }

    /// The first value of `arg`, if it keeps it. By induction: while it has that value, no edge that
    /// would change it can be taken.
    fn steady_value(&self, f: &Function, arg: Value) -> Option<Value> {
        let passed = |edge: Edge, arg: Value| (edge, f.edge_args(edge)[f.imm(arg) as usize]);
        let (_, start) = passed(only(self.loops.entries(f, self.it))?, arg);
        let mut pending: Vec<_> = self.loops.back_edges(f, self.it).map(|edge| passed(edge, arg)).collect();
        let mut merges = vec![arg];
        while let Some((edge, value)) = pending.pop() {
            let value = f.strip_casts(value);
            if merges.contains(&value) || self.is_ruled_out(f, edge, arg, f.strip_casts(start)) {
                continue;
            }
            let block = f.block_of(value);
            let is_merge =
                f.opcode(value) == Opcode::ARG && block != self.it.header && self.loops.contains(self.it, block);
            if !is_merge || merges.len() == SEARCH_LIMIT {
                return None;
            }
            merges.push(value);
            pending.extend(f.incoming(block).iter().map(|&edge| passed(edge, value)));
        }
        (f.is_used(arg) && f.ty(start) == f.ty(arg)).then_some(start)
    }

    /// Whether `edge` lies behind a branch that is not taken while `arg` is `start`.
    fn is_ruled_out(&self, f: &Function, edge: Edge, arg: Value, start: Value) -> bool {
        let above = std::iter::successors(Some(f.source(edge)), |&block| self.dominators.parent(block));
        let inside = above.take_while(|&block| block != self.it.header).take(SEARCH_LIMIT);
        let mut ways_in =
            std::iter::once(edge).chain(inside.filter_map(|block| only(f.incoming(block).iter().copied())));
        ways_in.any(|edge| {
            let Some(known) = Comparison::on(f, edge).filter(|known| known.b != Value::NONE) else { return false };
            let [a, b] = [known.a, known.b].map(|value| if value == arg { start } else { value });
            [known.a, known.b].contains(&arg) && self.decide(f, known.opcode, a, b, edge.branch) == Some(!known.holds)
        })
    }

    /// A counter that steps by 1, from no further than its bound, has reached it when its test fails.
    fn use_bound_after_loop(&self, f: &mut Function) -> Option<()> {
        let Counter { induction, bound, stays, tests_next, .. } = self.counter.filter(|counter| counter.step == 1)?;
        let (exit, last) = (stays.sibling(), if tests_next { induction.next } else { induction.arg });
        let bound = bound.get().unwrap_or_else(|| f.u64(0));
        let (low, high) = if induction.rises { (induction.start, bound) } else { (bound, induction.start) };
        let is_in_reach = tests_next || self.ranges.decide(f, Opcode::LT, high, low, stays.branch) == Some(false);
        let after = Some(f.target(exit)).filter(|&block| f.incoming(block).len() == 1);
        let is_after = |&at: &Use| {
            f.fed_arg(at).is_some_and(|(edge, _)| edge == exit)
                || after.is_some_and(|after| self.dominators.dominates(after, f.block_of(f.user(at))))
        };
        if is_in_reach && f.ty(bound) == f.ty(last) {
            f.uses(last).filter(is_after).collect::<Vec<_>>().into_iter().for_each(|at| f.set_use(at, bound));
        }
        Some(())
    }

    /// Whether `induction` only feeds itself, and cannot overflow.
    fn is_needless(&self, f: &Function, induction: Induction) -> bool {
        let Induction { arg, next, .. } = induction;
        let is_alone = f.users(arg).all(|user| user == next)
            && f.uses(next).all(|at| f.fed_arg(at).is_some_and(|(_, fed)| fed == arg));
        let fits = || self.counter_at(f, next)?.trip_count(f).and_then(|trips| self.sweep(f, induction, trips));
        is_alone
            && !f.effects(next).contains(Effects::FEEDS_STATUS)
            && (self.ranges.cannot_trap(next) || fits().is_some())
    }
}
