//! `licm`: moves what every iteration of a loop computes alike to before the loop.
//!
//! It moves arithmetic, loads and calls whose inputs the loop does not change, and writes to a private
//! local that only later code of the same iteration reads. What can trap moves only if the loop is sure
//! to start with it. What costs no code stays unless something moved needs it. It sinks nothing.

use rustc_hash::{FxHashMap, FxHashSet};
use swayopt_plugin::*;

use crate::{
    edits::{HEIGHT_LIMIT, preheader},
    safety::{ORDERED, cannot_fail},
};

pub const PASS: Pass = Pass::function("licm", "Move what no iteration changes out of a loop", run)
    .category("loops")
    .options(&[PassOption::new(
        "registers",
        "The most values that a loop may need from outside",
        OptionDefault::Number(20),
    )])
    .requires(&[Loops::NAME, Dominators::NAME, Alias::NAME, Summaries::NAME])
    .after(&["loop-rotate"])
    .followed_by(&["gvn"]);

/// With more writes in a loop, or more accesses to a local, nothing is known of that memory.
const TOUCH_LIMIT: usize = 128;
/// What one round moves can free more, in the same loop or in the one round it.
const ROUND_LIMIT: usize = 4;

const MOVABLE: Effects = Effects::MAY_TRAP
    .union(Effects::MAY_FAULT)
    .union(Effects::READS_FLAG)
    .union(Effects::READS_CHAIN)
    .union(Effects::ANY_READ)
    .union(Effects::WRITES_MEMORY);

struct Context {
    loops: Loops,
    dominators: Dominators,
    alias: Alias,
    summaries: Summaries,
    /// The reads of each private object, with the number of each instruction in its block.
    reads: FxHashMap<u32, Vec<(Value, Region)>>,
    order: SideTable<Value, u32>,
}

fn run(f: &mut Function) {
    for _ in 0..ROUND_LIMIT {
        let loops = f.analysis::<Loops>();
        if loops.all().is_empty() {
            return;
        }
        let context = Context::new(f, loops);
        let mut changed = false;
        // Outer loops go first, since the analysis would take a new preheader to lie outside them.
        for &it in context.loops.all().iter().filter(|it| it.height <= HEIGHT_LIMIT) {
            let moved = context.worth_moving(f, it, &context.invariants(f, it));
            if !moved.is_empty() {
                let entry = preheader(f, &context.loops, it);
                moved.into_iter().for_each(|instruction| f.move_to(instruction, f.position_before(entry)));
                changed = true;
            }
        }
        if !changed {
            return;
        }
    }
}

impl Context {
    fn new(f: &Function, loops: Loops) -> Self {
        let (alias, summaries) = (f.analysis::<Alias>(), f.analysis::<Summaries>());
        let (mut reads, mut order) = (FxHashMap::<_, Vec<_>>::default(), SideTable::new(f.value_bound()));
        for (instruction, number) in f.all_instructions().zip(0..) {
            order[instruction] = number;
            for touch in alias.touches(f, &summaries, instruction) {
                if !touch.writes && alias.object(touch.region).exposure == Exposure::PRIVATE {
                    reads.entry(touch.region.object).or_default().push((instruction, touch.region));
                }
            }
        }
        Self { loops, dominators: f.analysis(), alias, summaries, reads, order }
    }

    /// The instructions of `it` that may move, each after its operands.
    fn invariants(&self, f: &Function, it: Loop) -> Vec<Value> {
        let (mut all_effects, mut writes) = (Effects::empty(), Vec::new());
        for instruction in self.loops.instructions(f, it) {
            all_effects |= self.summaries.effects(f, instruction);
            let touches = self.alias.touches(f, &self.summaries, instruction);
            writes.extend(touches.iter().filter(|touch| touch.writes).map(|touch| (instruction, touch.region)));
        }
        let mut allowed = MOVABLE;
        allowed.set(Effects::READS_FLAG, !all_effects.contains(Effects::WRITES_FLAG));
        allowed.set(Effects::READS_CHAIN, !all_effects.contains(Effects::OBSERVABLE));
        if writes.len() > TOUCH_LIMIT || all_effects.contains(Effects::MOVES_STACK) {
            allowed.remove(Effects::ANY_READ | Effects::WRITES_MEMORY);
        }

        let (mut found, mut is_found) = (Vec::new(), FxHashSet::default());
        // The block that is sure to run next, while nothing has happened that a trap must follow.
        let mut certain = it.header;
        for instruction in self.loops.instructions(f, it) {
            let (effects, is_certain) = (self.summaries.effects(f, instruction), f.block_of(instruction) == certain);
            let is_fixed = |operand: &Value| self.loops.is_invariant(f, it, *operand) || is_found.contains(operand);
            let is_steady = |touch: &Touch| {
                let is_other = |&&(writer, _): &&(Value, Region)| !(touch.writes && writer == instruction);
                !writes.iter().filter(is_other).any(|&(_, written)| self.alias.may_overlap(written, touch.region))
                    && (!touch.writes || touch.definite && self.is_only_read_after(f, it, instruction, touch.region))
            };
            if allowed.contains(effects)
                && f.operands(instruction).iter().all(is_fixed)
                && (is_certain || effects.is_empty() || cannot_fail(f, instruction))
                && self.alias.touches(f, &self.summaries, instruction).iter().all(is_steady)
            {
                found.push(instruction);
                is_found.insert(instruction);
            } else if is_certain && effects.intersects(ORDERED) {
                let goes_on = f.opcode(instruction) == Opcode::BR;
                certain = goes_on.then(|| f.successors(certain).next()).flatten().unwrap_or(Block::NONE);
            }
        }
        found
    }

    /// Whether `region` is in a private local, and is read only in `it` and after `writer`.
    fn is_only_read_after(&self, f: &Function, it: Loop, writer: Value, region: Region) -> bool {
        let (object, reads) =
            (self.alias.object(region), self.reads.get(&region.object).map_or(&[][..], Vec::as_slice));
        let follows = |reader| {
            let (home, block) = (f.block_of(writer), f.block_of(reader));
            let is_later = if home == block {
                self.order[writer] < self.order[reader]
            } else {
                self.dominators.dominates(home, block)
            };
            is_later && self.loops.contains(it, block)
        };
        (object.kind, object.exposure) == (ObjectKind::LOCAL, Exposure::PRIVATE)
            && reads.len() <= TOUCH_LIMIT
            && reads.iter().all(|&(reader, read)| !self.alias.may_overlap(read, region) || follows(reader))
    }

    /// Those of `invariants` that cost gas and leave registers enough, with all that they need.
    fn worth_moving(&self, f: &Function, it: Loop, invariants: &[Value]) -> Vec<Value> {
        if invariants.is_empty() {
            return Vec::new();
        }
        let operands = self.loops.instructions(f, it).flat_map(|instruction| f.operands(instruction));
        let is_held = |value: &&Value| self.loops.is_invariant(f, it, **value) && !f.opcode(**value).is_constant();
        let held = operands.filter(is_held).collect::<FxHashSet<_>>().len() + f.args(it.header).len();
        let free = f.option::<usize>("registers").saturating_sub(held);
        let costly = invariants.iter().copied().filter(|&value| f.retyped(value).is_none() && f.price(value).gas > 0);
        let mut wanted: FxHashSet<_> = costly.take(free).collect();
        for value in invariants.iter().rev() {
            if wanted.contains(value) {
                wanted.extend(f.operands(*value));
            }
        }
        invariants.iter().copied().filter(|value| wanted.contains(value)).collect()
    }
}
