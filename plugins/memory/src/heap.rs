//! `heap-to-stack`: turns small private heap allocations into locals.
//!
//! It leaves memory that a contract returns on the heap, where the caller can still find it, and
//! does nothing in a module that reads `$hp` or a function that moves the stack. It also leaves an
//! allocation that nothing touches: a program makes one to keep two empty allocations at different addresses.

use swayopt_plugin::*;

use crate::{
    bulk,
    events::{self, Event, Layout},
};

pub const PASS: Pass = Pass::function("heap-to-stack", "Turn private heap allocations into locals", run)
    .category("memory")
    .requires(&["alias", "summaries", "postorder"])
    .followed_by(&["dse", "sroa"]);

/// The most bytes that move, when every offset is known and when not. A large frame makes every
/// local beyond it dearer to address.
const MAX_KNOWN: u64 = 2048;
const MAX_INDEXED: u64 = 256;

/// Whether `instruction` may end a contract call with its memory as the returned data. The callee's
/// stack is gone by the time the caller decodes that in place.
pub fn hands_memory_to_caller(f: &Function, summaries: &Summaries, instruction: Value) -> bool {
    f.tables().module_kind() == ModuleKind::CONTRACT
        && matches!(f.opcode(instruction), Opcode::RETD | Opcode::CALL)
        && summaries.effects(f, instruction).contains(Effects::CONTROL | Effects::READS_ANY_MEMORY)
}

/// Whether `region` certainly runs past the end of its allocation. Programs test that this traps, so
/// such an access stays, although nothing promises it.
pub fn runs_past_allocation(f: &Function, alias: &Alias, region: Region) -> bool {
    let object = alias.object(region);
    let allocated = (object.kind == ObjectKind::HEAP).then(|| f.allocated_size(Value(object.handle))).flatten();
    let end = u64::try_from(region.end).ok().filter(|_| region.base == Value::NONE && region.end != i64::MAX);
    end.zip(allocated).is_some_and(|(end, size)| end > size)
}

fn is_private_heap(object: &Object) -> bool {
    (object.kind, object.exposure) == (ObjectKind::HEAP, Exposure::PRIVATE)
}

fn run(f: &mut Function) {
    if !f.may_have(Opcode::ALLOC) || f.moves_stack() {
        return;
    }
    let (alias, summaries): (Alias, Summaries) = (f.analysis(), f.analysis());
    if !alias.objects.iter().any(is_private_heap) {
        return;
    }
    let events = events::collect(f, &alias, &summaries, &Layout::of(f));
    for (object, events) in alias.objects.iter().zip(&events) {
        if !is_private_heap(object) {
            continue;
        }
        let alloc = Value(object.handle);
        let uses = || events.iter().filter(|event| event.instruction != alloc);
        if uses().any(|event| !event.writes && hands_memory_to_caller(f, &summaries, event.instruction)) {
            f.remark(Remark::MISSED, alloc, "this memory is returned to the caller, so it stays on the heap");
            continue;
        }
        let asked = f.allocated_size(alloc);
        let overruns_any = |event: &Event| {
            let touches = alias.touches(f, &summaries, event.instruction);
            touches.iter().any(|touch| runs_past_allocation(f, &alias, touch.region))
        };
        if uses().any(overruns_any) || (uses().next().is_none() && asked != Some(0)) {
            continue;
        }
        let used = uses().fold(Extent { start: 0, end: 0 }, |hull, event| hull.hull(event.extent));
        let size = match used {
            Extent { start: 0, end } if end as u64 <= MAX_KNOWN => end as u64,
            _ => match asked.filter(|&asked| asked <= MAX_INDEXED) {
                Some(asked) => asked,
                None => continue,
            },
        };
        move_to_stack(f, alloc, size);
    }
}

fn move_to_stack(f: &mut Function, alloc: Value, size: u64) {
    f.remark(Remark::APPLIED, alloc, format_args!("{size} bytes of heap became a local"));
    let (ty, bytes) = (f.ty(alloc), bulk::bytes_type(f, size));
    let local = f.add_local("heap", bytes);
    let mut b = f.before(alloc);
    let address = b.get_local(local);
    if size > 0 {
        b.clear(address, size);
    }
    let address = b.coerce(address, ty);
    f.replace(alloc, address);
}
