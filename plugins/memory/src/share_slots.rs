//! `share-slots`: private locals that are never in use at the same time take one stack slot.
//!
//! A local is in use from its first access to its last in reverse postorder, and throughout any loop
//! that holds one. Sharing hides which bytes belong together, so this runs after the other passes.

use std::{cmp::Reverse, collections::BinaryHeap};

use swayopt_plugin::*;

use crate::events::{self, Event, Layout};

pub const PASS: Pass = Pass::function("share-slots", "Let locals share stack slots", run)
    .category("frame")
    .requires(&["alias", "summaries", "postorder"]);

/// A block's number in reverse postorder, and a time within it.
type Point = (u32, u32);

fn run(f: &mut Function) {
    if f.locals().nth(1).is_none() {
        return;
    }
    let (alias, layout) = (f.analysis::<Alias>(), Layout::of(f));
    let events = events::collect(f, &alias, &f.analysis(), &layout);
    let loops = loop_spans(f, &layout);
    let span_of = |local: Local| {
        let own = &events[Alias::object_of(local) as usize];
        let (first, last) = own.first().zip(own.last()).filter(|_| f.local(local).initial == Constant::NONE)?;
        let widened = |event: &Event, end: usize, time| {
            loops[event.block as usize].map_or((event.block, event.time), |span| (span[end], time))
        };
        Some((widened(first, 0, 0), widened(last, 1, u32::MAX), first.instruction, last.instruction, local))
    };
    let mut spans: Vec<(Point, Point, Value, Value, Local)> = f.locals().filter_map(span_of).collect();
    spans.sort_unstable();

    let mut slots = SideTable::<Local, Local>::new(f.local_bound());
    let mut busy = BinaryHeap::<Reverse<(Point, Value, Local)>>::new();
    let mut free = std::collections::BTreeSet::<(u64, Local)>::new();
    for (start, end, first, last, local) in spans {
        // One instruction's reads and writes count as simultaneous.
        while let Some(&Reverse((_, _, slot))) = busy.peek().filter(|next| next.0.0 < start && next.0.1 != first) {
            busy.pop();
            free.insert((f.size_of(f.local(slot).ty), slot));
        }
        let data = *f.local(local);
        let size = f.size_of(data.ty);
        let fitting = free.range((size, Local(0))..).next().or(free.last()).copied();
        let slot = fitting.map_or(local, |(room, slot)| {
            free.remove(&(room, slot));
            if room < size {
                f.set_local(slot, LocalData { ty: data.ty, ..*f.local(slot) });
            }
            slot
        });
        slots[local] = slot;
        busy.push(Reverse((end, last, slot)));
    }
    readdress(f, &slots);
}

/// For each block in a loop, the first and last block of the run of overlapping loops that it is in.
fn loop_spans(f: &Function, layout: &Layout) -> Vec<Option<[u32; 2]>> {
    let mut runs = Vec::<[u32; 2]>::new();
    for (number, &block) in (0..).zip(&layout.blocks) {
        let Some(mut start) = f.successors(block).map(|next| layout.numbers[next]).filter(|&next| next <= number).min()
        else {
            continue;
        };
        while let Some(inner) = runs.pop_if(|run| run[1] >= start) {
            start = start.min(inner[0]);
        }
        runs.push([start, number]);
    }
    let mut spans = vec![None; layout.blocks.len()];
    runs.into_iter().for_each(|run| spans[run[0] as usize..=run[1] as usize].fill(Some(run)));
    spans
}

fn readdress(f: &mut Function, slots: &SideTable<Local, Local>) {
    for address in f.all_instructions().collect::<Vec<_>>() {
        let Some((local, slot)) = f.as_local(address).and_then(|local| Some((local, slots[local].get()?))) else {
            continue;
        };
        if slot != local || f.pointee(address) != Some(f.local(slot).ty) {
            let ty = f.ty(address);
            let mut b = f.before(address);
            let shared = b.get_local(slot);
            let shared = b.coerce(shared, ty);
            f.replace(address, shared);
        }
    }
    for local in f.locals().filter(|&local| slots[local].get().is_some_and(|slot| slot != local)).collect::<Vec<_>>() {
        f.erase_local(local);
    }
}
