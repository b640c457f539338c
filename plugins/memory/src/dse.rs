//! `dse`: removes writes whose bytes are never read, and trims copies and clears to the bytes that are.
//!
//! ```text
//! mem_clear_val buffer       // 1,024 bytes      mem_clear_val buffer + 8   // 8 bytes
//! store x to buffer                          =>  store x to buffer
//! log the first 16 bytes                         log the first 16 bytes
//! ```
//!
//! A private object is followed over the whole function. Other memory is followed within a block,
//! where a later write or a revert hides an earlier write.

use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::{
    bulk,
    events::{self, Atoms, Event, Layout},
};

pub const PASS: Pass = Pass::function("dse", "Remove dead stores and trim partly dead ones", run)
    .category("memory")
    .requires(&["alias", "summaries", "postorder"])
    .followed_by(&["dce"]);

/// How many later writes are remembered within a block.
const WINDOW: usize = 16;
/// Removing a dead copy can leave the writes to its source dead; this many rounds follow that up.
const ROUNDS: usize = 8;

fn run(f: &mut Function) {
    if !f.values().any(|value| f.opcode(value) != Opcode::LOAD && events::may_touch_memory(f, value)) {
        return;
    }
    let (alias, summaries, layout): (Alias, Summaries, _) = (f.analysis(), f.analysis(), Layout::of(f));
    let mut events = events::collect(f, &alias, &summaries, &layout);
    let mut liveness = Liveness {
        layout: &layout,
        blocks: vec![BlockState::default(); layout.blocks.len()],
        budget: events::search_budget(f),
    };
    let mut waiting: Vec<usize> =
        (0..events.len()).filter(|&object| events[object].iter().any(|event| event.writes)).collect();
    // The ends of copy chains come first, so that a whole chain dies in one round.
    waiting.sort_by_key(|&object| std::cmp::Reverse(events[object].last().map(|event| event.time)));
    for _ in 0..ROUNDS {
        let mut again = Vec::new();
        for object in waiting {
            again.retain(|&other| other != object);
            events[object].retain(|event| !f.is_erased(event.instruction));
            for (event, live) in liveness.live_parts(f, &events[object]) {
                if let Some(source) =
                    shrink(f, &alias, &summaries, event, live, &mut events).filter(|_| again.len() < WINDOW)
                {
                    again.push(source);
                }
            }
        }
        waiting = again;
    }
    for &block in &layout.blocks {
        remove_hidden_writes(f, &alias, &summaries, block);
    }
}

#[derive(Clone, Copy, Default)]
struct BlockState {
    read_first: u64,
    overwritten: u64,
    live_out: u64,
}

struct Liveness<'a> {
    layout: &'a Layout,
    /// All zero between objects.
    blocks: Vec<BlockState>,
    budget: usize,
}

impl Liveness<'_> {
    /// Each write of one object that has dead bytes at an end, with the hull of its live ones.
    fn live_parts(&mut self, f: &Function, events: &[Event]) -> Vec<(Event, Extent)> {
        let Some(floor) =
            events.iter().filter(|event| event.writes).map(|event| self.layout.floors[event.block as usize]).min()
        else {
            return Vec::new();
        };
        let atoms = Atoms::of(events.iter().map(|event| event.extent));
        let step_back = |event: &Event, live: u64| match (event.writes, event.definite) {
            (false, _) => live | atoms.touched(event.extent),
            (true, true) => live & !atoms.covered(event.extent),
            (true, false) => live,
        };
        let by_block = || events.chunk_by(|a, b| a.block == b.block);
        let mut changed = Vec::new();
        for group in by_block() {
            let through = |live| group.iter().rev().fold(live, |live, event| step_back(event, live));
            self.blocks[group[0].block as usize] =
                BlockState { read_first: through(0), overwritten: !through(u64::MAX), live_out: 0 };
            changed.push(group[0].block);
        }
        let is_exact = self.spread(f, floor, &mut changed);

        let mut parts = Vec::new();
        for group in by_block() {
            let mut live = if is_exact { self.blocks[group[0].block as usize].live_out } else { u64::MAX };
            for event in group.iter().rev() {
                let needed = live & atoms.touched(event.extent);
                if event.writes && needed != atoms.touched(event.extent) {
                    parts.push((*event, if needed == 0 { Extent::EMPTY } else { atoms.hull(needed) }));
                }
                live = step_back(event, live);
            }
        }
        changed.into_iter().for_each(|block| self.blocks[block as usize] = BlockState::default());
        parts
    }

    /// Spreads liveness back to the blocks that a write can reach, unless the budget runs out.
    fn spread(&mut self, f: &Function, floor: u32, changed: &mut Vec<u32>) -> bool {
        let mut waiting = changed.clone();
        while let Some(number) = waiting.pop() {
            let state = self.blocks[number as usize];
            let live_in = state.read_first | (state.live_out & !state.overwritten);
            for from in f.predecessors(self.layout.blocks[number as usize]).map(|from| self.layout.numbers[from]) {
                let Some(budget) = self.budget.checked_sub(1) else { return false };
                self.budget = budget;
                if let Some(earlier) = self
                    .blocks
                    .get_mut(from as usize)
                    .filter(|earlier| from >= floor && live_in & !earlier.live_out != 0)
                {
                    earlier.live_out |= live_in;
                    waiting.push(from);
                    changed.push(from);
                }
            }
        }
        true
    }
}

/// Whether `instruction` can go once its one write is dead.
fn is_plain_write(f: &Function, alias: &Alias, summaries: &Summaries, instruction: Value, touches: &[Touch]) -> bool {
    !f.is_used(instruction)
        && summaries.effects(f, instruction).only_writes_memory()
        && touches.iter().filter(|touch| touch.writes).count() == 1
        && !touches.iter().any(|touch| crate::heap::runs_past_allocation(f, alias, touch.region))
}

/// Cuts a write down to `live`. Gives the private object that it read, which may now have dead writes.
fn shrink(
    f: &mut Function,
    alias: &Alias,
    summaries: &Summaries,
    write: Event,
    live: Extent,
    events: &mut [Vec<Event>],
) -> Option<usize> {
    let instruction = Some(write.instruction).filter(|&instruction| !f.is_erased(instruction))?;
    let touches = alias.touches(f, summaries, instruction);
    if !is_plain_write(f, alias, summaries, instruction, &touches) {
        return None;
    }
    let source = touches.iter().find(|touch| !touch.writes).map(|touch| touch.region.object as usize);
    if live.is_empty() {
        f.erase(instruction);
        return source;
    }
    let size = bulk::copy_size(f, instruction).or(bulk::clear_size(f, instruction)).filter(|_| write.definite)?;
    // Whole words keep their place, so that neighbouring copies can still be joined.
    let skipped = live.start.saturating_sub(write.extent.start).max(0) as u64 / 8 * 8;
    let end = (live.end.min(write.extent.end).abs_diff(write.extent.start)).next_multiple_of(8).min(size);
    if end - skipped == size {
        return None;
    }
    bulk::write_part(f, instruction, skipped, end - skipped);
    let part = f.previous(instruction)?;
    for object in touches.iter().map(|touch| touch.region.object as usize) {
        let first = events[object].partition_point(|event| event.time + 1 < write.time);
        for event in events[object][first..].iter_mut().take(3).filter(|event| event.instruction == instruction) {
            event.instruction = part;
            if event.extent != Extent::ALL {
                event.extent =
                    Extent { start: event.extent.start + skipped as i64, end: event.extent.start + end as i64 };
            }
        }
    }
    f.erase(instruction);
    source
}

fn remove_hidden_writes(f: &mut Function, alias: &Alias, summaries: &Summaries, block: Block) {
    let mut all_hidden = f.opcode(f.terminator(block)) == Opcode::REVERT;
    let mut hidden = SmallVec::<[Region; WINDOW]>::new();
    let mut next = f.terminator(block).get();
    while let Some(instruction) = next {
        next = f.previous(instruction);
        if !all_hidden && hidden.is_empty() && !f.effects(instruction).contains(Effects::WRITES_MEMORY) {
            continue;
        }
        let touches = alias.touches(f, summaries, instruction);
        let is_hidden =
            |touch: &Touch| touch.writes && (all_hidden || hidden.iter().any(|later| later.covers(touch.region)));
        if touches.iter().any(is_hidden) && is_plain_write(f, alias, summaries, instruction, &touches) {
            f.erase(instruction);
            continue;
        }
        for touch in touches.iter().rev() {
            if !touch.writes {
                all_hidden = false;
                hidden.retain(|later| !alias.may_overlap(*later, touch.region));
            } else if touch.definite
                && hidden.len() < WINDOW
                && alias.object(touch.region).exposure == Exposure::EXPOSED
            {
                hidden.push(touch.region);
            }
        }
    }
}
