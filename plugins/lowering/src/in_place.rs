//! Removes the two kinds of local that lowering makes most of.
//!
//! ```text
//! store a to t.0                 store a to d.0
//! call f(t.1)             =>     call f(d.1)
//! mem_copy_val d, t
//!
//! mem_copy_val t, param   =>
//! load t.0                       load param.0
//! ```
//!
//! Both sides of the copy must be private, so that every access to them is in view.

use swayopt_plugin::{Function, Local, Opcode, ParamFlags, SideTable, Type, Value};

use crate::memory::{Memory, Object, Place, SCAN_LIMIT};

/// Removes those of `copies` whose source or destination can stand for the other.
pub fn remove_temporaries(f: &mut Function, copies: &[Value]) {
    if copies.is_empty() {
        return;
    }
    let mut memory = Memory::of(f);
    let mut is_candidate = SideTable::<Value, bool>::new(f.value_bound());
    copies.iter().for_each(|&copy| is_candidate[copy] = true);
    let copies: Vec<Value> = f.all_instructions().filter(|&value| is_candidate[value]).collect();
    // Last first, so that each local of a chain moves once, to the end of the chain.
    for &copy in copies.iter().rev() {
        let Some([destination, source]) = f.matches(copy, Opcode::MEM_COPY_VAL) else { continue };
        let size = f.pointee(destination).map_or(0, |ty| f.size_of(ty));
        let (to, from) = (memory.place(f, destination, size), memory.place(f, source, size));
        if to.object == from.object {
            continue;
        }
        if can_build_in_place(f, &mut memory, copy, from, to) {
            merge(f, &mut memory, copy, from, to);
        } else if can_read_in_place(f, &mut memory, copy, from, to) {
            merge(f, &mut memory, copy, to, from);
        }
    }
}

/// The local that `place` is the whole of, if it starts unwritten.
fn whole_local(f: &Function, place: Place) -> Option<Local> {
    let local = f.as_local(place.base)?;
    let data = f.local(local);
    (place.offset == Some(0) && f.size_of(data.ty) == place.size && data.initial.get().is_none()).then_some(local)
}

/// Whether `from` is only filled just before `copy`, while nothing touches `to`.
fn can_build_in_place(f: &Function, memory: &mut Memory, copy: Value, from: Place, to: Place) -> bool {
    let Some(usage) = whole_local(f, from).and_then(|_| memory.private_usage(f, from.object)) else { return false };
    let is_only_filled = usage.reads == 1 && !usage.has_vague_write && !usage.written_in_many_blocks;
    if !is_only_filled || usage.written_in != f.block_of(copy) {
        return false;
    }
    let mut writes_left = usage.writes;
    if to.offset.is_none() || memory.private_usage(f, to.object).is_none() {
        return false;
    }
    for earlier in std::iter::successors(f.previous(copy), |&value| f.previous(value)).take(SCAN_LIMIT) {
        if memory.may_touch(f, earlier, from, false) {
            writes_left -= 1;
        }
        // Wide arithmetic reads all of its inputs before it writes.
        let reads_first = writes_left == 0 && f.opcode(earlier) == Opcode::WIDE;
        if !reads_first && memory.may_touch(f, earlier, to, true) {
            return false;
        }
        if writes_left == 0 {
            return true;
        }
    }
    false
}

/// Whether `from` is a private copy from the caller that nothing writes, and `to` only ever holds it.
fn can_read_in_place(f: &Function, memory: &mut Memory, copy: Value, from: Place, to: Place) -> bool {
    let is_scratch = |param: Value| f.signature().params[f.imm(param) as usize].flags.contains(ParamFlags::SCRATCH);
    matches!(from.object, Object::Owned(_))
        && f.opcode(from.base) == Opcode::ARG
        && is_scratch(from.base)
        && from.offset.is_some()
        && f.block_of(copy) == f.entry()
        && whole_local(f, to).is_some()
        && memory.private_usage(f, from.object).is_some_and(|usage| usage.writes == 0)
        && memory.private_usage(f, to.object).is_some_and(|usage| usage.writes == 1 && !usage.has_vague_write)
}

/// Erases `copy`, and has the bytes of `kept` stand for the local `gone`.
fn merge(f: &mut Function, memory: &mut Memory, copy: Value, gone: Place, kept: Place) {
    let Some(local) = f.as_local(gone.base) else { return };
    let addresses = memory.private_usage(f, gone.object).map(|usage| usage.addresses.clone()).unwrap_or_default();
    let (unit, ty) = (f.word(Type::UNIT, 0), f.local(local).ty);
    let (operands, kept_local) = (f.operands(copy).to_vec(), f.as_local(kept.base));
    f.replace(copy, unit);
    let mut new_addresses = Vec::new();
    for address in addresses {
        if f.is_used(address) {
            let b = &mut f.before(address);
            let base = kept_local.map_or(kept.base, |kept| b.get_local(kept));
            new_addresses.extend(kept_local.and(Some(base)));
            let moved = b.offset(base, kept.offset.unwrap_or(0));
            let moved = b.pointing_at(moved, ty);
            f.replace_uses(address, moved);
        }
        if !f.is_erased(address) {
            f.erase(address);
        }
    }
    f.erase_local(local);
    memory.note_merged(gone.object, kept.object, new_addresses);
    for operand in operands {
        if matches!(f.opcode(operand), Opcode::GET_LOCAL | Opcode::GET_ELEM_PTR) && !f.is_used(operand) {
            f.erase(operand);
        }
    }
}
