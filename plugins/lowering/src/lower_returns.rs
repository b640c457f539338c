//! Moves a contract's result from its frame to the heap before it returns it, unless it is small and plain.
//!
//! The frame is free memory once the call ends, and the caller's decoder builds its own frames over
//! it. What protects the result is its distance from the frame's start: 600 bytes, the code, and the
//! locals before it. Optimising shrinks the last two, so only a result whose decoder needs little
//! stack may stay.
//!
//! It reads the result's type from its local, so a level runs it before the passes that merge locals.

use swayopt_plugin::{Function, ModuleKind, Opcode, Pass, Tables, Type, TypeKind, Value};

pub const PASS: Pass =
    Pass::function("lower-returns", "Return a contract's larger results and its enums from the heap", run)
        .category("lowering")
        .mandatory();

/// A decoder pushes up to 300 bytes of registers, and holds a few copies of the result.
const MAX_BYTES_IN_FRAME: u64 = 64;
/// A decoder may make a call for each level of a type.
const MAX_NESTING_IN_FRAME: u32 = 3;

fn run(f: &mut Function) {
    if f.tables().module_kind() != ModuleKind::CONTRACT || !f.may_have(Opcode::RETD) {
        return;
    }
    let exposed = |exit: Value| {
        let [data, length] = f.matches(exit, Opcode::RETD)?;
        let (size, base) = (f.known_word(length)?, f.split_address(data).0);
        let ty = f.pointee(base).filter(|&ty| f.size_of(ty) == size && ty != Type::BOOL);
        let may_stay = size <= MAX_BYTES_IN_FRAME && ty.is_none_or(|ty| is_plain(f.tables(), ty, MAX_NESTING_IN_FRAME));
        (!may_stay && may_be_in_frame(f, base)).then_some((exit, data, size))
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

/// Whether a caller decodes `ty` with one copy. To check a tag or a `bool` it calls the decoder of each
/// level above it, which in a debug build takes up to 570 bytes of stack for one enum and 1,800 for seven.
fn is_plain(tables: &Tables, ty: Type, nesting: u32) -> bool {
    let data = tables.type_data(ty);
    let is_plain_part = |part| nesting > 0 && is_plain(tables, part, nesting - 1);
    match (data.kind, data.fields.as_slice()) {
        (TypeKind::BOOL | TypeKind::UNION, _) => false,
        _ if data.size == 0 => true,
        // An enum without payloads is a struct that holds only its tag.
        (TypeKind::STRUCT, [only]) if only.ty == Type::U64 => false,
        (TypeKind::STRUCT, fields) => fields.iter().all(|field| is_plain_part(field.ty)),
        (TypeKind::ARRAY, _) => is_plain_part(data.element),
        _ => true,
    }
}
