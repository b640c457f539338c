//! `memcpyopt`: reads a value where it came from, not from a copy of it.
//!
//! ```text
//! mem_copy_val b, a                 mem_copy_val b, a      // now dead
//! store x to c                      store x to c
//! y = load c                   =>   call f(a, x)
//! call f(b, y)
//! ```
//!
//! A load takes the value that was stored or loaded before; a reader of a copy reads its source, a
//! call included; a store of a load becomes a copy; a write of what is already there goes. It leaves
//! the writes that this makes dead to `dse`.

use swayopt_plugin::*;

use crate::{
    bulk,
    history::{self, Content, History, Piece, Record},
    narrow::NarrowValues,
};

pub const PASS: Pass = Pass::function("memcpyopt", "Forward stores, loads and copies to their readers", run)
    .category("memory")
    .requires(&["alias", "summaries", "dominators", "narrow-values"])
    .followed_by(&["dse"]);

/// How many copies a load is followed through.
const DEPTH: usize = 6;
/// The bytes of code that one write of a constant takes, roughly.
const WRITE_COST: u64 = 8;

fn run(f: &mut Function) {
    if !f.values().any(|value| crate::events::may_touch_memory(f, value)) {
        return;
    }
    history::walk(f, |f, history, instruction, touches| match (f.opcode(instruction), touches) {
        (Opcode::LOAD, [read]) if f.tables().is_word(f.ty(instruction)) => {
            if !forward_load(f, history, instruction, read.region) {
                forward_reads(f, history, instruction, touches);
            }
        }
        (Opcode::STORE, [write]) if !f.is_used(instruction) => simplify_store(f, history, instruction, write.region),
        (Opcode::MEM_CLEAR_VAL, [write]) if !f.is_used(instruction) => {
            if history.contents(f, write.region).is_some_and(|held| held.all(|piece| piece == Piece::Zero)) {
                f.erase(instruction);
            }
        }
        (_, [read, write]) if bulk::copy_size(f, instruction).is_some() && !f.is_used(instruction) => {
            if !simplify_copy(f, history, instruction, read.region, write.region) {
                forward_reads(f, history, instruction, touches);
            }
        }
        _ => forward_reads(f, history, instruction, touches),
    });
}

/// The value that `region` holds, and whether it came from a store (which may have truncated it).
fn held_value(f: &Function, history: &History, mut region: Region) -> Option<(Value, bool)> {
    let mut time = history.now();
    for _ in 0..DEPTH {
        let is_other_load = |record: &Record| matches!(record.content, Content::Loaded(_)) && record.region != region;
        let record = history.records(region, time).find(|record| !is_other_load(record))?;
        match record.content {
            Content::Stored(value) if record.region == region => return Some((value, true)),
            Content::Loaded(value) => return (!f.is_erased(value)).then_some((value, false)),
            Content::Copied { source, .. } if record.region.covers(region) => {
                (region, time) = (history::within(source, record, region), record.time)
            }
            _ => return None,
        }
    }
    None
}

fn forward_load(f: &mut Function, history: &History, load: Value, region: Region) -> bool {
    let ty = f.ty(load);
    let held = held_value(f, history, region).filter(|&(value, _)| f.tables().is_word(f.ty(value)));
    let value = match held {
        Some((value, true)) if f.size_of(ty) == 1 => f.analysis::<NarrowValues>().truncate(&mut f.before(load), value),
        Some((value, _)) => value,
        None => match history.contents(f, region).and_then(|held| held.bytes(f)) {
            Some(bytes) => f.u64(bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))),
            None => return false,
        },
    };
    let value = f.before(load).coerce(value, ty);
    f.replace(load, value);
    true
}

fn simplify_store(f: &mut Function, history: &History, store: Value, region: Region) {
    let value = f.operand(store, 1);
    let is_same = |(held, _)| f.strip_casts(held) == f.strip_casts(value);
    let is_zero_again = || {
        f.known_word(value) == Some(0)
            && history.contents(f, region).is_some_and(|held| held.all(|piece| piece == Piece::Zero))
    };
    if held_value(f, history, region).is_some_and(is_same) || is_zero_again() {
        return f.erase(store);
    }
    let Some([address]) = f.matches(value, Opcode::LOAD).filter(|_| !f.tables().fits_register(f.ty(value))) else {
        return;
    };
    let size = f.size_of(f.ty(value));
    let source = history.alias.place(f, address).region(size);
    let is_this_load = |record: &Record| matches!(record.content, Content::Loaded(load) if load == value);
    let loaded = history.records(source, history.now()).find(is_this_load);
    if loaded.is_some_and(|record| history.can_read_again(source, record.time))
        && !history.alias.may_overlap(source, region)
    {
        let destination = f.operand(store, 0);
        let copy = f.before(store).copy(destination, address, size);
        f.erase(store);
        forward_reads(f, history, copy, &history.alias.touches(f, &history.summaries, copy));
    }
}

/// Returns whether the copy is gone.
fn simplify_copy(f: &mut Function, history: &History, copy: Value, source: Region, destination: Region) -> bool {
    let (Some(held), Some(size)) = (history.contents(f, source), source.size()) else { return false };
    let address = f.operand(copy, 0);
    let is_idle = source == destination || held.all(|piece| piece == Piece::Unwritten);
    if is_idle || history.contents(f, destination).is_some_and(|there| there == held) {
        f.erase(copy);
        return true;
    }
    let bytes = held.bytes(f);
    if let Some(word) = bytes.as_deref().and_then(|bytes| bytes.try_into().ok()).map(u64::from_be_bytes) {
        let value = f.u64(word);
        f.before(copy).store(address, value);
    } else if held.all(|piece| matches!(piece, Piece::Zero | Piece::Unwritten))
        || bytes.is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0))
    {
        f.before(copy).clear(address, size);
    } else if let Some((value, _)) =
        held_value(f, history, source).filter(|&(value, _)| size == 8 && f.tables().is_word(f.ty(value)))
    {
        f.before(copy).store(address, value);
    } else {
        return false;
    }
    f.erase(copy);
    true
}

/// Points each operand that is only read through at the origin of its bytes.
fn forward_reads(f: &mut Function, history: &History, instruction: Value, touches: &[Touch]) {
    for touch in touches.iter().filter(|touch| !touch.writes) {
        let Some(index) = touch.operand else { continue };
        let object = history.alias.object(touch.region);
        let is_temporary =
            object.exposure == Exposure::PRIVATE && matches!(object.kind, ObjectKind::LOCAL | ObjectKind::HEAP);
        let is_sole_touch = touches.iter().filter(|other| other.operand == touch.operand).count() == 1;
        if !is_temporary || !is_sole_touch || f.opcode(instruction) == Opcode::INIT_AGGR {
            continue;
        }
        if object.kind == ObjectKind::HEAP && crate::heap::hands_memory_to_caller(f, &history.summaries, instruction) {
            continue;
        }
        if is_overwritten(f, history, instruction, touches, touch.region) {
            continue;
        }
        let pointer = history.alias.place(f, f.operand(instruction, index));
        let read = within_object(f, object, touch.region);
        let copied = copied_from(f, history, instruction, touches, read).map(|(address, copy)| (address, copy.start));
        if let Some((origin, start)) =
            copied.or_else(|| Some((constant_for(f, history, instruction, read)?, read.start)))
        {
            let address = bulk::shifted(&mut f.before(instruction), origin, pointer.offset - start);
            bulk::redirect(f, instruction, index, address);
        }
    }
}

/// Whether `reader` may itself change `region` before it has read it.
fn is_overwritten(f: &Function, history: &History, reader: Value, touches: &[Touch], region: Region) -> bool {
    // A 256-bit operation reads all its inputs before it writes.
    f.opcode(reader) != Opcode::WIDE
        && touches.iter().any(|touch| touch.writes && history.alias.may_overlap(touch.region, region))
}

/// `region`, with the ends of its local for those that are not known. A read that is known to run
/// past a local is harmless in the frame, but could fault at the source of a copy.
fn within_object(f: &Function, object: Object, region: Region) -> Region {
    if object.kind != ObjectKind::LOCAL || region.base != Value::NONE {
        return region;
    }
    Region {
        start: if region.start == i64::MIN { 0 } else { region.start },
        end: if region.end == i64::MAX { f.size_of(f.local(Local(object.handle)).ty) as i64 } else { region.end },
        ..region
    }
}

/// The source address and the destination of the copy that `reader` can read in place of `read`.
fn copied_from(
    f: &Function,
    history: &History,
    reader: Value,
    touches: &[Touch],
    read: Region,
) -> Option<(Value, Region)> {
    let record = history.last_write_to(read).filter(|record| record.region.covers(read))?;
    let Content::Copied { source, address } = record.content else { return None };
    let source = history::within(source, record, read);
    let is_call = f.as_call(reader).is_some();
    let is_safe = history.can_read_again(source, record.time)
        && !is_overwritten(f, history, reader, touches, source)
        && !(is_call && history.is_untrusted(source));
    is_safe.then_some((address, record.region))
}

/// The address of a new read-only local with the bytes of `read`, where that is less code than writing them.
fn constant_for(f: &mut Function, history: &History, reader: Value, read: Region) -> Option<Value> {
    let size = read.size().filter(|&size| size > 8 && f.opcode(reader) != Opcode::LOAD)?;
    let held = history.contents(f, read)?;
    let cost_of = |&(_, size, piece): &(u64, u64, Piece)| match piece {
        Piece::Constant { .. } => WRITE_COST + size,
        Piece::Unwritten => 0,
        _ => WRITE_COST,
    };
    let bytes = held.bytes(f).filter(|_| held.0.iter().map(cost_of).sum::<u64>() >= size)?;
    Some(bulk::constant_address(&mut f.before(reader), &bytes))
}
