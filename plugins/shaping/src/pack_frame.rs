//! Lays out a function's locals, as the parts of one local.
//!
//! The back end lays locals out in name order, and takes one instruction to reach a local and another
//! to reach a place within it. The start of the frame is in a register already, so after this pass any
//! address takes at most one. The local whose address is wanted most comes first, and so costs nothing.
//! The rest follow by uses per byte, which keeps the busy ones within reach of an immediate.
//!
//! It shares no bytes between locals, and leaves initialised ones alone.

use std::cmp::Reverse;

use swayopt_plugin::{Constant, Function, Local, Pass, SideTable, Type, Value, fuel};

pub const PASS: Pass =
    Pass::function("pack-frame", "Lay out the locals as one, busiest first", run).category("shaping");

/// It sorts before the name of any temporary that a later pass adds.
const FRAME_NAME: &str = "_0_frame";
/// The back end refuses a larger frame, and a mandatory pass says so.
const MAX_FRAME_BYTES: u64 = 1 << 24;

#[derive(Clone, Copy, Default)]
struct Demand {
    /// Uses that want some address within the local in a register.
    anywhere: u64,
    /// Those that want its start.
    at_start: u64,
}

const LONG_TYPE_FIELDS: usize = 32;

fn run(f: &mut Function) {
    let mut locals: Vec<Local> = f.locals().filter(|&local| f.local(local).initial == Constant::NONE).collect();
    let words = |local: Local| f.size_of(f.local(local).ty).div_ceil(8);
    // The text repeats a local's type at each use, so a lone one is packed too if that type is long.
    let is_long = |&local: &Local| f.tables().type_data(f.local(local).ty).fields.len() > LONG_TYPE_FIELDS;
    let has_gain = locals.len() > 1 || locals.iter().any(is_long);
    if !has_gain || locals.iter().map(|&local| words(local)).fold(0, u64::saturating_add) > MAX_FRAME_BYTES / 8 {
        return;
    }

    let demands = count_demands(f);
    locals.sort_by_key(|&local| Reverse((demands[local].anywhere << 24) / words(local).max(1)));
    // A large first local would push all the others out of reach.
    let can_lead = |&index: &usize| 8 * words(locals[index]) <= fuel::MAX_SHORT_IMMEDIATE / 4;
    let first = (0..locals.len()).filter(can_lead).min_by_key(|&index| Reverse(demands[locals[index]].at_start));
    locals[..=first.unwrap_or(0)].rotate_right(1);

    let (mut offsets, mut size) = (SideTable::<Local, Option<u64>>::new(f.local_bound()), 0);
    for &local in &locals {
        offsets[local] = Some(8 * size);
        size += words(local);
    }
    let placed = |address: Value| Some((address, offsets[f.as_local(address)?]?));
    let addresses: Vec<(Value, u64)> = f.values().filter_map(placed).collect();

    let ty = f.array_of(Type::U64, size);
    let frame = f.add_local(FRAME_NAME, ty);
    for (address, offset) in addresses {
        let (ty, b) = (f.ty(address), &mut f.before(address));
        let start = b.get_local(frame);
        let place = b.offset(start, offset as i64);
        let place = b.coerce(place, ty);
        f.replace(address, place);
    }
    locals.into_iter().for_each(|local| f.erase_local(local));
}

fn count_demands(f: &Function) -> SideTable<Local, Demand> {
    let mut demands = SideTable::<Local, Demand>::new(f.local_bound());
    for user in f.all_instructions().filter(|&user| f.free_step(user).is_none()) {
        for (index, &operand) in f.operands(user).iter().enumerate() {
            let (base, offset) = f.split_freely(operand);
            if let Some(local) = f.as_local(base).filter(|_| !f.is_word_access(f.use_of(user, index))) {
                demands[local].anywhere += 1;
                demands[local].at_start += u64::from(offset == 0);
            }
        }
    }
    demands
}
