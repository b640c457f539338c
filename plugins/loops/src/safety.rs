//! Whether an instruction can run where it did not, without adding a trap.

use swayopt_plugin::*;

/// Effects that tie an instruction to its neighbour.
pub const PAIRED: Effects = Effects::READS_STATUS.union(Effects::FEEDS_STATUS);
/// Effects that a trap may not be moved across.
pub const ORDERED: Effects =
    Effects::CONTROL.union(Effects::OBSERVABLE).union(Effects::WRITES_STORAGE).union(Effects::WRITES_FLAG);

/// Whether the `size` bytes at `address` lie in a local, a global or the private pointee of a parameter.
pub fn is_in_bounds(f: &Function, address: Value, size: u64) -> bool {
    let (base, offset) = f.split_address(address);
    let is_object = match f.opcode(base) {
        Opcode::GET_LOCAL | Opcode::GET_GLOBAL => true,
        Opcode::ARG if f.block_of(base) == f.entry() => {
            let flags = f.signature().params[f.imm(base) as usize].flags;
            flags.contains(ParamFlags::SCRATCH)
        }
        _ => false,
    };
    let end = u64::try_from(offset).ok().and_then(|offset| offset.checked_add(size));
    is_object && f.pointee(base).zip(end).is_some_and(|(ty, end)| end <= f.size_of(ty))
}

/// Whether `instruction` is sure to have no trap and no fault, wherever it stands and whatever `$flag` holds.
pub fn cannot_fail(f: &Function, instruction: Value) -> bool {
    let (opcode, effects) = (f.opcode(instruction), f.effects(instruction));
    match *f.operands(instruction) {
        _ if !effects.intersects(Effects::MAY_TRAP | Effects::MAY_FAULT) => true,
        [a, b]
            if opcode.is_binary()
                && f.tables().is_word(f.ty(a))
                && Bounds::is_safe(opcode, f.bounds(a), f.bounds(b)) =>
        {
            true
        }
        _ if effects.contains(Effects::MAY_TRAP) => false,
        _ if f.address_step(instruction).is_some() && opcode != Opcode::INIT_AGGR => is_in_bounds(f, instruction, 0),
        _ if matches!(
            opcode,
            Opcode::LOAD | Opcode::STORE | Opcode::MEM_CLEAR_VAL | Opcode::WIDE | Opcode::WIDE_CMP
        ) =>
        {
            f.accesses(instruction)
                .iter()
                .all(|access| is_in_bounds(f, access.pointer, access.offset.saturating_add(access.size)))
        }
        // A copy also faults on an overlap.
        [to, from] if matches!(opcode, Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES) => {
            let [into, out_of] = [to, from].map(|address| f.split_address(address).0);
            let are_apart = f.as_local(into).is_some() && f.as_local(into) != f.as_local(out_of);
            are_apart && f.accesses(instruction).iter().all(|access| is_in_bounds(f, access.pointer, access.size))
        }
        _ => false,
    }
}
