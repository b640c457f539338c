//! `place-moves`: leaves the back end fewer register moves in loops.
//!
//! A variable and its next value share a register unless their lifetimes overlap, so a step that comes
//! before the last use of the old value is moved down. A `cbr` makes the moves of both its edges before it
//! jumps, so an edge that leaves a loop and needs a move gets a block of its own. `simplify-cfg` would
//! undo that, so this pass runs after it.

use swayopt_plugin::*;

use crate::{
    edits::{HEIGHT_LIMIT, only},
    liveness::Classes,
    safety::{ORDERED, PAIRED},
};

pub const PASS: Pass = Pass::function("place-moves", "Keep the moves of block arguments out of loops", run)
    .category("loops")
    .requires(&[Loops::NAME, Dominators::NAME, ValueRanges::NAME]);

fn run(f: &mut Function) {
    let loops = f.analysis::<Loops>();
    if loops.all().is_empty() {
        return;
    }
    let (dominators, ranges) = (f.analysis::<Dominators>(), f.analysis::<ValueRanges>());
    let (mut classes, mut steps) = (Classes::new(f), Vec::new());
    // The innermost loop of each block.
    let mut homes = SideTable::<Block, Option<Loop>>::new(f.block_bound());
    for &it in loops.all().iter().filter(|it| it.height <= HEIGHT_LIMIT) {
        loops.blocks(it).iter().for_each(|&block| homes[block] = Some(it));
    }
    for &it in loops.all() {
        let Some(back) = only(loops.back_edges(f, it)).filter(|&back| homes[f.source(back)] == Some(it)) else {
            continue;
        };
        for Induction { arg, next, .. } in loops.inductions(f, it) {
            if !classes.try_join(f, arg, next) {
                steps.extend(later_place(f, &dominators, &ranges, next, f.source(back)).map(|place| (next, place)));
            }
        }
    }
    steps.into_iter().for_each(|(step, place)| f.move_to(step, f.position_before(place)));

    for &block in dominators.preorder() {
        let Some(it) = homes[block] else { continue };
        for edge in f.outgoing(block).filter(|edge| f.opcode(edge.branch) == Opcode::CBR).collect::<Vec<_>>() {
            let leaves = !loops.contains(it, f.target(edge)) && loops.contains(it, f.target(edge.sibling()));
            if leaves && !f.edge_args(edge).is_empty() {
                f.split_edge(edge);
            }
        }
    }
}

/// The first user of `step` in `latch`, if `step` can wait until then.
fn later_place(
    f: &Function,
    dominators: &Dominators,
    ranges: &ValueRanges,
    step: Value,
    latch: Block,
) -> Option<Value> {
    let place = f.instructions(latch).find(|&user| f.operands(user).contains(&step))?;
    let between = || std::iter::successors(f.next(step), |&value| f.next(value)).take_while(|&value| value != place);
    let keeps_order = || f.block_of(step) == latch && !between().any(|value| f.effects(value).intersects(ORDERED));
    let can_move = !(f.effects(step) | f.effects(place)).intersects(PAIRED)
        && f.users(step).all(|user| dominators.dominates(latch, f.block_of(user)))
        && (ranges.cannot_trap(step) || keeps_order());
    can_move.then_some(place)
}
