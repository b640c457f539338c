//! Moves a contract's larger results from its frame to the heap before it returns them.
//!
//! The frame is free memory once the call ends, and the caller's decoder builds its own frames over
//! it. What protects the result is its distance from the frame's start: 600 bytes, the code, and the
//! locals before it. Optimising shrinks the last two, so only a result whose decoder needs little
//! stack may stay.

use swayopt_plugin::{Function, ModuleKind, Opcode, Pass, Type, Value};

pub const PASS: Pass = Pass::function("lower-returns", "Return a contract's larger results from the heap", run)
    .category("lowering")
    .mandatory();

/// A decoder pushes up to 300 bytes of registers, and holds a few copies of the result.
const MAX_BYTES_IN_FRAME: u64 = 64;

fn run(f: &mut Function) {
    if f.tables().module_kind() != ModuleKind::CONTRACT {
        return;
    }
    let exposed = |exit: Value| {
        let [data, length] = f.matches(exit, Opcode::RETD)?;
        let size = f.known_word(length).filter(|&size| size > MAX_BYTES_IN_FRAME)?;
        may_be_in_frame(f, f.split_address(data).0).then_some((exit, data, size))
    };
    for (exit, data, size) in f.blocks().filter_map(|block| exposed(f.terminator(block))).collect::<Vec<_>>() {
        let mut b = f.before(exit);
        let count = b.u64(size);
        let heap = b.instruction(Opcode::ALLOC, Type::PTR, Type::U8.into(), &[count]);
        b.copy(heap, data, size);
        f.set_operand(exit, 0, heap);
    }
}

/// The data section is part of the code, which is part of the frame.
fn may_be_in_frame(f: &Function, base: Value) -> bool {
    matches!(f.opcode(base), Opcode::GET_LOCAL | Opcode::GET_GLOBAL) || f.params().contains(&base)
}
