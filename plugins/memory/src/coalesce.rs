//! `memcpyprop-reverse`: builds a value where it ends up.
//!
//! ```text
//! call make(temporary)                   call make(result + 8)
//! store tag to result               =>   store tag to result
//! mem_copy_val result + 8, temporary
//! ```
//!
//! A private local moves into the local or the result that it is copied to or from, if on no path
//! either is read after a write to the other has changed it. The copies between them then go.

use swayopt_plugin::*;

use crate::{
    bulk,
    events::{self, Atoms, Event, Layout},
};

pub const PASS: Pass = Pass::function("memcpyprop-reverse", "Build values in their destination", run)
    .category("memory")
    .requires(&["alias", "summaries", "postorder"])
    .followed_by(&["dce"]);

struct Coalescer {
    alias: Alias,
    layout: Layout,
    events: Vec<Vec<Event>>,
    /// The object that each has moved into, and at what offset.
    homes: Vec<Option<(usize, i64)>>,
    states: Vec<Option<State>>,
    budget: usize,
}

fn run(f: &mut Function) {
    let is_copy =
        |&instruction: &Value| bulk::copy_size(f, instruction).is_some_and(|size| size > 0) && !f.is_used(instruction);
    if !f.may_have(Opcode::MEM_COPY_VAL) && !f.may_have(Opcode::MEM_COPY_BYTES) || f.locals().next().is_none() {
        return;
    }
    let copies: Vec<_> = f.all_instructions().filter(is_copy).collect();
    if copies.is_empty() {
        return;
    }
    let (alias, layout) = (f.analysis::<Alias>(), Layout::of(f));
    let events = events::collect(f, &alias, &f.analysis(), &layout);
    let (homes, states) = (vec![None; events.len()], vec![None; layout.blocks.len()]);
    let mut coalescer = Coalescer { alias, layout, events, homes, states, budget: events::search_budget(f) };
    // From the last copy back, so that each temporary goes straight to its final home.
    for &copy in copies.iter().rev() {
        if f.is_erased(copy) {
            continue;
        }
        let [Some(to), Some(from)] = [0, 1].map(|index| coalescer.locate(f, f.operand(copy, index))) else { continue };
        if to.0 != from.0 && !coalescer.try_move(f, from.0, to.0, to.1 - from.1) {
            coalescer.try_move(f, to.0, from.0, from.1 - to.1);
        }
    }
    coalescer.readdress(f);
}

/// Sets of atoms, for the guest and for the host.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct State {
    written: [u64; 2],
    /// Those where a write to the other has replaced a value.
    spoilt: [u64; 2],
}

/// An event of the guest (side 0) or of the host (side 1), in the host's bytes.
#[derive(Clone, Copy)]
struct Step {
    event: Event,
    side: usize,
    /// Whether it belongs to a copy from one to the other's same bytes.
    is_idle: bool,
}

impl Coalescer {
    fn home_of(&self, mut object: usize, mut offset: i64) -> (usize, i64) {
        while let Some((home, shift)) = self.homes[object] {
            (object, offset) = (home, offset + shift);
        }
        (object, offset)
    }

    fn locate(&self, f: &Function, address: Value) -> Option<(usize, i64)> {
        let place = self.alias.place(f, address);
        let is_private = self.alias.objects[place.object as usize].exposure == Exposure::PRIVATE;
        (is_private && place.base == Value::NONE).then(|| self.home_of(place.object as usize, place.offset))
    }

    /// The size of an object that starts unwritten, and that this function may fill as it likes.
    fn room(&self, f: &Function, object: usize) -> Option<i64> {
        let object = self.alias.objects[object];
        let ty = match object.kind {
            ObjectKind::LOCAL => {
                Some(f.local(Local(object.handle))).filter(|local| local.initial == Constant::NONE)?.ty
            }
            _ if events::flags_of(f, object).contains(ParamFlags::RESULT) => f.pointee(Value(object.handle))?,
            _ => return None,
        };
        Some(f.size_of(ty) as i64)
    }

    /// Puts the local `guest` at `shift` bytes into `host`, if that changes no value that is read.
    fn try_move(&mut self, f: &mut Function, guest: usize, host: usize, shift: i64) -> bool {
        let Some(steps) = self.steps(f, guest, host, shift).filter(|steps| self.is_harmless(f, steps)) else {
            return false;
        };
        for step in steps.iter().filter(|step| step.is_idle && step.event.writes) {
            f.erase(step.event.instruction);
        }
        let mut merged = std::mem::take(&mut self.events[host]);
        merged.extend(steps.iter().filter(|step| step.side == 0).map(|step| step.event));
        merged.retain(|event| !f.is_erased(event.instruction));
        merged.sort_by_key(|event| event.time);
        (self.events[host], self.events[guest], self.homes[guest]) = (merged, Vec::new(), Some((host, shift)));
        true
    }

    /// The events of both on the guest's bytes, unless it does not fit or one instruction needs the two apart.
    fn steps(&mut self, f: &Function, guest: usize, host: usize, shift: i64) -> Option<Vec<Step>> {
        let size = self.room(f, guest).filter(|_| self.alias.objects[guest].kind == ObjectKind::LOCAL)?;
        let room = self.room(f, host)?;
        self.budget = self.budget.checked_sub((self.events[guest].len() + self.events[host].len()) / 4)?;
        let moved = |extent: Extent| Extent { start: extent.start.max(0) + shift, end: extent.end.min(size) + shift };
        let step = |side, event| Step { event, side, is_idle: false };
        let mut steps: Vec<_> =
            self.events[guest].iter().map(|event| step(0, Event { extent: moved(event.extent), ..*event })).collect();
        let span = steps.iter().fold(Extent::EMPTY, |hull, step| hull.hull(step.event.extent));
        if span.start < 0 || span.end > room {
            return None;
        }
        steps.extend(self.events[host].iter().filter(|event| overlap(event.extent, span)).map(|&event| step(1, event)));
        steps.sort_by_key(|step| step.event.time);
        for group in steps.chunk_by_mut(|a, b| a.event.instruction == b.event.instruction) {
            let instruction = group[0].event.instruction;
            if let [read, write] = group
                && (read.side != write.side && read.event.extent == write.event.extent && write.event.definite)
                && bulk::copy_size(f, instruction).is_some()
                && (!f.is_used(instruction) && self.locate(f, f.operand(instruction, 1)).is_some())
            {
                (read.is_idle, write.is_idle) = (true, true);
                continue;
            }
            // A 256-bit operation reads all its inputs before it writes.
            let clash =
                |a: &Step, b: &Step| a.side != b.side && a.event.writes && overlap(a.event.extent, b.event.extent);
            if f.opcode(instruction) != Opcode::WIDE && group.iter().any(|a| group.iter().any(|b| clash(a, b))) {
                return None;
            }
        }
        Some(steps)
    }

    /// Follows both values along every path, as if they shared their bytes.
    fn is_harmless(&mut self, f: &Function, steps: &[Step]) -> bool {
        let atoms = Atoms::of(steps.iter().map(|step| step.event.extent));
        let last = steps.last().map_or(0, |step| step.event.block);
        let mut waiting = std::collections::BTreeSet::from_iter(
            steps.iter().filter(|step| step.event.writes).map(|step| step.event.block),
        );
        let mut entered = Vec::new();
        let mut is_harmless = true;
        while let Some(number) = waiting.pop_first() {
            let own = &steps[steps.partition_point(|step| step.event.block < number)..];
            let mut own = own.iter().take_while(|step| step.event.block == number);
            let state =
                own.try_fold(self.states[number as usize].unwrap_or_default(), |state, step| state.after(step, &atoms));
            let Some((state, budget)) = state.zip(self.budget.checked_sub(1)) else {
                is_harmless = false;
                break;
            };
            self.budget = budget;
            for next in f.successors(self.layout.blocks[number as usize]).map(|next| self.layout.numbers[next]) {
                let known = self.states[next as usize].unwrap_or_default();
                if self.layout.floors[next as usize] <= last && known.union(state) != known {
                    self.states[next as usize] = Some(known.union(state));
                    entered.push(next);
                    waiting.insert(next);
                }
            }
        }
        entered.into_iter().for_each(|number| self.states[number as usize] = None);
        is_harmless
    }

    /// Gives each local that moved the address of its new home.
    fn readdress(&self, f: &mut Function) {
        let has_moved = |local: Local| self.homes[Alias::object_of(local) as usize].is_some();
        let addresses: Vec<_> = f
            .all_instructions()
            .filter_map(|each| Some((each, f.as_local(each).filter(|&local| has_moved(local))?)))
            .collect();
        for (address, local) in addresses {
            let (home, offset) = self.home_of(Alias::object_of(local) as usize, 0);
            let (home, ty) = (self.alias.objects[home], f.ty(address));
            let mut b = f.before(address);
            let start =
                if home.kind == ObjectKind::LOCAL { b.get_local(Local(home.handle)) } else { Value(home.handle) };
            let moved = b.offset(start, offset);
            let moved = b.coerce(moved, ty);
            f.replace(address, moved);
        }
        for local in f.locals().filter(|&local| has_moved(local)).collect::<Vec<_>>() {
            f.erase_local(local);
        }
    }
}

fn overlap(a: Extent, b: Extent) -> bool {
    a.start < b.end && b.start < a.end
}

impl State {
    fn union(self, other: Self) -> Self {
        let either = |a: [u64; 2], b: [u64; 2]| [a[0] | b[0], a[1] | b[1]];
        Self { written: either(self.written, other.written), spoilt: either(self.spoilt, other.spoilt) }
    }

    /// Nothing, if `step` reads a value that was spoilt.
    fn after(mut self, step: &Step, atoms: &Atoms) -> Option<Self> {
        let (own, other, touched) = (step.side, 1 - step.side, atoms.touched(step.event.extent));
        if !step.event.writes {
            return (self.spoilt[own] & touched == 0).then_some(self);
        }
        if step.is_idle {
            // Bytes that the source never had stay without a value worth keeping.
            self.written[own] |= self.written[other] & touched;
        } else {
            self.spoilt[other] |= self.written[other] & touched;
            self.written[own] |= touched;
        }
        if step.event.definite {
            self.spoilt[own] &= !atoms.covered(step.event.extent);
        }
        Some(self)
    }
}
