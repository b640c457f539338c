//! Every read and write of each private object, in program order, and the masks that stand for bytes.

use smallvec::SmallVec;
use swayopt_plugin::*;

/// A read or a write of a private object.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub instruction: Value,
    /// The block's place in reverse postorder.
    pub block: u32,
    /// Its place among all events; an instruction's reads come before its writes.
    pub time: u32,
    /// Bytes from the object's own address; all of them where the offset varies.
    pub extent: Extent,
    pub writes: bool,
    pub definite: bool,
}

/// The reachable blocks in reverse postorder.
pub struct Layout {
    pub blocks: Vec<Block>,
    pub numbers: SideTable<Block, u32>,
    /// The lowest number that each block can reach, its own included.
    pub floors: Vec<u32>,
}

impl Layout {
    pub const UNREACHABLE: u32 = u32::MAX;

    pub fn of(f: &Function) -> Self {
        let blocks: Vec<_> = f.postorder().reversed().collect();
        let mut numbers = SideTable::filled(f.block_bound(), Self::UNREACHABLE);
        (0..).zip(&blocks).for_each(|(number, &block)| numbers[block] = number);
        // Searching backwards from each block in turn gives every block its lowest target first.
        let mut floors = vec![Self::UNREACHABLE; blocks.len()];
        let mut stack = Vec::new();
        for floor in 0..blocks.len() as u32 {
            stack.push(floor);
            while let Some(number) = stack.pop() {
                if floors.get(number as usize) == Some(&Self::UNREACHABLE) {
                    floors[number as usize] = floor;
                    stack.extend(f.predecessors(blocks[number as usize]).map(|from| numbers[from]));
                }
            }
        }
        Self { blocks, numbers, floors }
    }
}

/// The events of each object; those that are not private have none. What the caller can see of a
/// parameter is read at each `ret`.
pub fn collect(f: &Function, alias: &Alias, summaries: &Summaries, layout: &Layout) -> Vec<Vec<Event>> {
    let mut events = vec![Vec::new(); alias.objects.len()];
    let is_seen_by_caller = |object: &Object| {
        object.kind == ObjectKind::PARAM
            && object.exposure == Exposure::PRIVATE
            && !flags_of(f, *object).contains(ParamFlags::SCRATCH)
    };
    let seen: Vec<_> = (0..alias.objects.len()).filter(|&index| is_seen_by_caller(&alias.objects[index])).collect();
    let (mut time, mut touches) = (0, Touches::new());
    for (block, &handle) in (0..).zip(&layout.blocks) {
        for instruction in f.instructions(handle) {
            alias.find_touches(f, summaries, instruction, &mut touches);
            for &Touch { region, writes, definite, .. } in &touches {
                if alias.object(region).exposure == Exposure::PRIVATE {
                    let is_fixed = region.base == Value::NONE;
                    let extent = if is_fixed { Extent { start: region.start, end: region.end } } else { Extent::ALL };
                    let definite = (definite && is_fixed) || f.opcode(instruction) == Opcode::ALLOC;
                    time += 1;
                    events[region.object as usize].push(Event { instruction, block, time, extent, writes, definite });
                }
            }
            if f.opcode(instruction) == Opcode::RET {
                time += 1;
                let read = Event { instruction, block, time, extent: Extent::ALL, writes: false, definite: false };
                seen.iter().for_each(|&object| events[object].push(read));
            }
        }
    }
    events
}

/// A quick test, so that a pass asks for no analysis of a function that is all arithmetic.
pub fn may_touch_memory(f: &Function, value: Value) -> bool {
    f.opcode(value).is_instruction() && f.effects(value).intersects(Effects::READS_MEMORY | Effects::WRITES_MEMORY)
}

/// The flags of the parameter that `object` stands for; none for any other object.
pub fn flags_of(f: &Function, object: Object) -> ParamFlags {
    match object.kind {
        ObjectKind::PARAM => f.signature().params[f.imm(Value(object.handle)) as usize].flags,
        _ => ParamFlags::empty(),
    }
}

/// A division of an object into at most 64 runs of bytes, so that a set of bytes is one word.
pub struct Atoms {
    /// Where each run starts, and then where the last ends.
    bounds: SmallVec<[i64; 16]>,
}

impl Atoms {
    /// Divides at the ends of `extents`, or at as many of them as fit.
    pub fn of(extents: impl Iterator<Item = Extent>) -> Self {
        let mut bounds: SmallVec<[i64; 16]> = extents.flat_map(|extent| [extent.start, extent.end]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        if let Some(&last) = bounds.last().filter(|_| bounds.len() > 65) {
            let stride = bounds.len().div_ceil(64);
            bounds = bounds[..bounds.len() - 1].iter().copied().step_by(stride).chain([last]).collect();
        }
        Self { bounds }
    }

    fn span(first: usize, end: usize) -> u64 {
        if first < end { u64::MAX >> (64 - (end - first)) << first } else { 0 }
    }

    /// The runs that share a byte with `extent`.
    pub fn touched(&self, extent: Extent) -> u64 {
        let first = self.bounds.partition_point(|&bound| bound <= extent.start).saturating_sub(1);
        Self::span(first, self.bounds.partition_point(|&bound| bound < extent.end).min(self.bounds.len() - 1))
    }

    /// The runs that lie wholly within `extent`.
    pub fn covered(&self, extent: Extent) -> u64 {
        let first = self.bounds.partition_point(|&bound| bound < extent.start);
        Self::span(first, self.bounds.partition_point(|&bound| bound <= extent.end).saturating_sub(1))
    }

    /// The bytes from the first to the last run of `mask`, which is not empty.
    pub fn hull(&self, mask: u64) -> Extent {
        Extent {
            start: self.bounds[mask.trailing_zeros() as usize],
            end: self.bounds[64 - mask.leading_zeros() as usize],
        }
    }
}

/// How many blocks a pass may visit in one function, over all its searches. Real code uses a small
/// part of it; it keeps the time linear when thousands of objects live across thousands of blocks.
pub fn search_budget(f: &Function) -> usize {
    4096 + 48 * f.instruction_count()
}
