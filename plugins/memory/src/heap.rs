//! `heap-to-stack`: removes heap allocations that nothing uses, and turns small private ones into locals.
//!
//! It leaves memory that a contract returns on the heap, where the caller can still find it, and
//! does nothing in a module that reads `$hp`.

use swayopt_plugin::*;

use crate::{
    bulk,
    events::{self, Layout},
};

pub const PASS: Pass = Pass::function("heap-to-stack", "Remove heap allocations, or turn them into locals", run)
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

fn run(f: &mut Function) {
    if !f.all_instructions().any(|instruction| f.opcode(instruction) == Opcode::ALLOC) {
        return;
    }
    let (alias, summaries): (Alias, Summaries) = (f.analysis(), f.analysis());
    let events = events::collect(f, &alias, &summaries, &Layout::of(f));
    for (object, events) in alias.objects.iter().zip(&events) {
        if (object.kind, object.exposure) != (ObjectKind::HEAP, Exposure::PRIVATE) {
            continue;
        }
        let alloc = Value(object.handle);
        let uses = || events.iter().filter(|event| event.instruction != alloc);
        if uses().any(|event| !event.writes && hands_memory_to_caller(f, &summaries, event.instruction)) {
            f.remark(Remark::MISSED, alloc, "this memory is returned to the caller, so it stays on the heap");
            continue;
        }
        let asked =
            f.known_word(f.operand(alloc, 0)).and_then(|count| count.checked_mul(f.size_of(Type(f.imm(alloc) as u32))));
        let used = uses().fold(Extent { start: 0, end: 0 }, |hull, event| hull.hull(event.extent));
        let size = match used {
            Extent { start: 0, end } if end as u64 <= MAX_KNOWN => end as u64,
            _ => match asked.filter(|&asked| asked <= MAX_INDEXED) {
                Some(asked) => asked,
                None => continue,
            },
        };
        move_to_stack(f, alloc, size, uses().next().is_some());
    }
}

fn move_to_stack(f: &mut Function, alloc: Value, size: u64, is_accessed: bool) {
    f.remark(Remark::APPLIED, alloc, format_args!("{size} bytes of heap became a local"));
    let (ty, bytes) = (f.ty(alloc), bulk::bytes_type(f, size));
    let local = f.add_local("heap", bytes);
    let mut b = f.before(alloc);
    let address = b.get_local(local);
    if is_accessed {
        b.clear(address, size);
    }
    let address = b.coerce(address, ty);
    f.replace(alloc, address);
}
