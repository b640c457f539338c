//! Decides where to cut each local, and whether that pays.

use swayopt_plugin::*;

use crate::bulk;

/// A run of bytes that is only ever copied becomes words if it has at most this many.
const COPIED_WORDS: u64 = 3;
/// A local with more parts than this stays whole: its copies would grow too long.
const MAX_PARTS: usize = 96;

/// Costs, in instructions: a copy has two addresses to make.
const COPY: i64 = 3;
/// A tag in a register lets branches on it fold, which is worth more than its load.
const TESTED_LOAD: i64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// A load or a store of a word or a byte.
    Scalar,
    /// One side of a copy, with the local on the other side, or a clear. It can be cut anywhere.
    Bulk(Local),
    /// Anything else: these bytes stay together, in memory.
    Opaque,
    /// No access, but 32 bytes that are better not cut.
    Wide,
}

#[derive(Clone, Copy)]
struct Slice {
    instruction: Value,
    start: u64,
    end: u64,
    kind: Kind,
    reads: bool,
    writes: bool,
}

/// Where a part of a local goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// A register of this type, which is a byte or a word wide.
    Register(Type),
    /// A smaller local.
    Memory,
    /// Nowhere: it is only copied, and either never read or never written.
    Nowhere,
}

#[derive(Clone, Copy)]
pub struct Part {
    pub start: u64,
    pub end: u64,
    pub home: Home,
}

/// The parts of each local, in order; none for a local that stays as it is.
pub type Plans = SideTable<Local, Option<Vec<Part>>>;

/// The local that `address` points into, and the constant offset there.
pub fn local_at(f: &Function, alias: &Alias, address: Value) -> Option<(Local, i64)> {
    let place = alias.place(f, address);
    let object = alias.objects[place.object as usize];
    (object.kind == ObjectKind::LOCAL && place.base == Value::NONE).then_some((Local(object.handle), place.offset))
}

pub fn plan(f: &Function, alias: &Alias, summaries: &Summaries) -> Plans {
    let slices = collect_slices(f, alias, summaries);
    let mut plans = Plans::new(f.local_bound());
    let mut cuts = SideTable::<Local, Vec<u64>>::new(f.local_bound());
    share_cuts(f, alias, &slices, &mut cuts);
    for local in f.locals() {
        let parts = slices[local].as_ref().map(|slices| partition(f, slices, &cuts[local]));
        plans[local] = parts.filter(|parts| parts.len() <= MAX_PARTS && !stays_whole(f, local, parts));
    }
    // Dropping one plan makes the copies of its neighbours dearer, so they are weighed again.
    let mut waiting: Vec<_> = f.locals().collect();
    while let Some(local) = waiting.pop() {
        let (Some(parts), Some(own)) = (&plans[local], &slices[local]) else { continue };
        if gain(f, own, parts, &plans) < 0 {
            plans[local] = None;
            waiting.extend(
                own.iter().filter_map(|slice| if let Kind::Bulk(other) = slice.kind { other.get() } else { None }),
            );
        }
    }
    plans
}

fn stays_whole(f: &Function, local: Local, parts: &[Part]) -> bool {
    matches!(parts, [Part { start: 0, end, home: Home::Memory }] if end.next_multiple_of(8) >= f.size_of(f.local(local).ty))
}

/// The accesses to each local that can be split.
fn collect_slices(f: &Function, alias: &Alias, summaries: &Summaries) -> SideTable<Local, Option<Vec<Slice>>> {
    let mut slices = SideTable::<Local, Option<Vec<Slice>>>::new(f.local_bound());
    for local in f.locals() {
        let is_private = alias.objects[Alias::object_of(local) as usize].exposure == Exposure::PRIVATE;
        if is_private && f.local(local).initial == Constant::NONE {
            slices[local] = Some(Vec::new());
        }
    }
    if f.locals().all(|local| slices[local].is_none()) {
        return slices;
    }
    for instruction in f.all_instructions() {
        let mut touches = None;
        for (index, &operand) in f.operands(instruction).iter().enumerate() {
            let Some((local, offset)) = local_at(f, alias, operand) else { continue };
            let Some(own) = &mut slices[local] else { continue };
            if f.opcode(instruction) != Opcode::INIT_AGGR && local_at(f, alias, instruction).is_some() {
                continue;
            }
            let touches = touches.get_or_insert_with(|| alias.touches(f, summaries, instruction));
            let size = f.size_of(f.local(local).ty);
            match slice_of(f, alias, instruction, index, offset, touches).filter(|slice| slice.end <= size) {
                Some(slice) => own.push(slice),
                None => slices[local] = None,
            }
        }
    }
    for local in f.locals() {
        if let Some(own) = &mut slices[local] {
            keep_wide_integers_whole(f, f.local(local).ty, own);
        }
    }
    slices
}

/// A 256-bit member that is copied whole is used whole, somewhere. A word of another member of its
/// union would otherwise cut it up, and every use would have to put it together again.
fn keep_wide_integers_whole(f: &Function, ty: Type, slices: &mut Vec<Slice>) {
    let mut members = vec![Field { ty, offset: 0 }];
    let mut looked_at = 0;
    while let Some(Field { ty, offset }) = members.pop().filter(|_| looked_at < MAX_PARTS) {
        looked_at += 1;
        let (start, end) = (offset, offset + 32);
        let whole = || slices.iter().find(|slice| slice.start <= start && end <= slice.end);
        if let Some(&slice) = ty.is_wide_integer().then(whole).flatten() {
            slices.push(Slice { start, end, kind: Kind::Wide, reads: false, writes: false, ..slice });
        }
        let fields = f.tables().type_data(ty).fields.iter().filter(|field| f.size_of(field.ty) >= 32);
        members.extend(fields.map(|field| Field { offset: offset + field.offset, ..*field }));
    }
}

fn slice_of(
    f: &Function,
    alias: &Alias,
    instruction: Value,
    index: usize,
    offset: i64,
    touches: &[Touch],
) -> Option<Slice> {
    let own = || touches.iter().filter(|touch| touch.operand == Some(index));
    let mut extent = own().fold(Extent { start: offset, end: offset }, |hull, touch| {
        hull.hull(Extent { start: touch.region.start, end: touch.region.end })
    });
    // The address itself must fall in the part, even when only bytes below it are touched.
    extent.end = extent.end.max(offset + i64::from(extent.start < offset));
    let kind = match f.opcode(instruction) {
        Opcode::LOAD if f.tables().is_word(f.ty(instruction)) => Kind::Scalar,
        Opcode::STORE if f.tables().is_word(f.ty(f.operand(instruction, 1))) => Kind::Scalar,
        Opcode::MEM_CLEAR_VAL => Kind::Bulk(Local::NONE),
        _ if bulk::copy_size(f, instruction).is_some() => {
            Kind::Bulk(local_at(f, alias, f.operand(instruction, 1 - index)).map_or(Local::NONE, |(other, _)| other))
        }
        Opcode::CALL => {
            // A parameter's promises are about its whole pointee.
            let param = f.tables().signature(f.as_call(instruction)?).params.get(index)?;
            let promised = f.tables().pointee(param.ty).filter(|_| param.flags.intersects(!ParamFlags::MUTABLE));
            extent = extent.hull(Extent { start: offset, end: offset + promised.map_or(0, |ty| f.size_of(ty) as i64) });
            Kind::Opaque
        }
        Opcode::INIT_AGGR => return None,
        _ if f.only_addresses(f.use_of(instruction, index)) => Kind::Opaque,
        _ => return None,
    };
    let (start, end) = (u64::try_from(extent.start).ok()?, u64::try_from(extent.end).ok()?);
    Some(Slice {
        instruction,
        start,
        end,
        kind,
        reads: own().any(|touch| !touch.writes),
        writes: own().any(|touch| touch.writes),
    })
}

/// Carries the ends of each scalar access across copies between locals that can both be split, so
/// that a chain of copies is cut alike in one round.
fn share_cuts(
    f: &Function,
    alias: &Alias,
    slices: &SideTable<Local, Option<Vec<Slice>>>,
    cuts: &mut SideTable<Local, Vec<u64>>,
) {
    let mut waiting = Vec::new();
    for local in f.locals() {
        let Some(own) = &slices[local] else { continue };
        cuts[local] =
            own.iter().filter(|slice| slice.start < slice.end).flat_map(|slice| [slice.start, slice.end]).collect();
        cuts[local].sort_unstable();
        cuts[local].dedup();
        waiting.push(local);
    }
    let is_inside = |whole: &[(u64, u64)], cut| whole.iter().any(|&(start, end)| start < cut && cut < end);
    while let Some(local) = waiting.pop() {
        let whole = slices[local].iter().flatten().filter(|slice| matches!(slice.kind, Kind::Opaque | Kind::Wide));
        let whole: Vec<_> = whole.map(|slice| (slice.start, slice.end)).take(MAX_PARTS).collect();
        for slice in slices[local].iter().flatten() {
            let Kind::Bulk(other) = slice.kind else { continue };
            if other == Local::NONE || other == local || slices[other].is_none() || cuts[local].len() > MAX_PARTS {
                continue;
            }
            let Some((_, there)) = local_at(f, alias, f.operand(slice.instruction, slice.writes.into())) else {
                continue;
            };
            let known = cuts[other].len();
            for index in 0..cuts[local].len() {
                let cut = cuts[local][index];
                if slice.start < cut && cut < slice.end && !is_inside(&whole, cut) {
                    let moved = cut - slice.start + there as u64;
                    if let Err(place) = cuts[other].binary_search(&moved) {
                        cuts[other].insert(place, moved);
                    }
                }
            }
            if cuts[other].len() > known {
                waiting.push(other);
            }
        }
    }
}

fn partition(f: &Function, slices: &[Slice], cuts: &[u64]) -> Vec<Part> {
    let mut fixed: Vec<_> =
        slices.iter().filter(|slice| !matches!(slice.kind, Kind::Bulk(_)) && slice.start < slice.end).collect();
    fixed.sort_by_key(|slice| (slice.start, std::cmp::Reverse(slice.end)));
    let mut parts = Vec::<Part>::new();
    for slice in fixed {
        let is_scalar = slice.kind == Kind::Scalar;
        match parts.last_mut().filter(|part| slice.start < part.end) {
            Some(part) => {
                // The members of a union share the low end of a word.
                let fits = slice.end == part.end && (slice.start == part.start || slice.end - slice.start == 1);
                part.end = part.end.max(slice.end);
                part.home = if is_scalar && fits { part.home } else { Home::Memory };
            }
            None => {
                let value = if slice.writes && is_scalar { f.operand(slice.instruction, 1) } else { slice.instruction };
                parts.push(Part {
                    start: slice.start,
                    end: slice.end,
                    home: if is_scalar { Home::Register(f.ty(value)) } else { Home::Memory },
                });
            }
        }
    }
    if cuts.len() > 2 * MAX_PARTS {
        // Far too many to be split, whatever lies between them.
        return vec![Part { start: 0, end: 0, home: Home::Nowhere }; MAX_PARTS + 1];
    }
    add_copied_parts(slices, cuts, &mut parts);
    parts
}

/// Adds the bytes between `parts`, which only copies and clears touch.
fn add_copied_parts(slices: &[Slice], cuts: &[u64], parts: &mut Vec<Part>) {
    let fixed = parts.len();
    for run in cuts.windows(2) {
        let (start, end) = (run[0], run[1]);
        let over = || slices.iter().filter(|slice| slice.start <= start && end <= slice.end);
        let inside = parts[..fixed].partition_point(|part| part.end <= start);
        if parts[..fixed].get(inside).is_some_and(|part| part.start <= start) || over().next().is_none() {
            continue;
        }
        let size = end - start;
        if !over().any(|slice| slice.reads) || !over().any(|slice| slice.writes) {
            parts.push(Part { start, end, home: Home::Nowhere });
        } else if size == 1 {
            parts.push(Part { start, end, home: Home::Register(Type::U8) });
        } else if size % 8 == 0 && size / 8 <= COPIED_WORDS {
            parts.extend((start..end).step_by(8).map(|start| Part {
                start,
                end: start + 8,
                home: Home::Register(Type::U64),
            }));
        } else {
            parts.push(Part { start, end, home: Home::Memory });
        }
    }
    parts.sort_by_key(|part| part.start);
    for part in parts.iter_mut() {
        // A register is copied whole, or else by its low byte alone.
        let is_cut = |slice: &Slice| [slice.start, slice.end].iter().any(|&cut| part.start < cut && cut < part.end);
        let is_low_byte = |slice: &Slice| slice.start + 1 == part.end;
        if matches!(part.home, Home::Register(_))
            && slices.iter().any(|slice| slice.start < slice.end && is_cut(slice) && !is_low_byte(slice))
        {
            part.home = Home::Memory;
        }
    }
}

/// The instructions saved by splitting, roughly.
fn gain(f: &Function, slices: &[Slice], parts: &[Part], plans: &Plans) -> i64 {
    let gain_of = |slice: &Slice| {
        let first = parts.partition_point(|part| part.end <= slice.start);
        let mut over = parts[first..].iter().take_while(|part| part.start < slice.end);
        let cost = |register, part: &Part| match part.home {
            Home::Register(_) => register,
            Home::Memory => COPY,
            Home::Nowhere => 0,
        };
        match slice.kind {
            Kind::Scalar if over.any(|part| part.home == Home::Memory) => 0,
            Kind::Scalar if f.users(slice.instruction).take(4).any(|user| f.opcode(user).is_comparison()) => {
                TESTED_LOAD
            }
            Kind::Scalar => 1,
            Kind::Opaque | Kind::Wide => 0,
            // Parts in memory go on to be forwarded or coalesced, so half of their cost is counted.
            Kind::Bulk(other) if other != Local::NONE && plans[other].is_some() => {
                (COPY - over.map(|part| cost(0, part)).sum::<i64>() / 2) / 2
            }
            Kind::Bulk(_) => COPY - over.map(|part| cost(1, part)).sum::<i64>(),
        }
    };
    slices.iter().map(gain_of).sum()
}
