//! Turns each store of a loaded or constant value that fits no register into a copy or a clear.
//!
//! A load is a snapshot and a copy traps on overlap, so the value goes through a temporary unless the
//! source is shown to be unchanged and apart from the destination. Temporaries that are only filled
//! and copied away are then replaced with their destination (see `in_place`).
//!
//! Other uses of such values belong to the demotions. Following a copy further belongs to `memcpyopt`.

use swayopt_plugin::{Constant, Function, Opcode, Pass, Type, Value};

use crate::{
    in_place,
    memory::{Memory, Object},
    values::{constant_address, has_wide_type, instructions_where, is_all_zero, is_undefined, temporary},
};

pub const PASS: Pass = Pass::function("lower-copies", "Turn loads and stores of wide values into copies", run)
    .category("lowering")
    .mandatory();

fn run(f: &mut Function) {
    let instructions = instructions_where(f, |value| match f.opcode(value) {
        Opcode::LOAD => has_wide_type(f, value),
        Opcode::STORE => f.opcode(f.operand(value, 1)) == Opcode::DATA && has_wide_type(f, f.operand(value, 1)),
        _ => false,
    });
    if instructions.is_empty() {
        return;
    }
    let mut memory = Memory::of(f);
    let mut copies = Vec::new();
    for instruction in instructions {
        if f.opcode(instruction) == Opcode::LOAD {
            lower_load(f, &mut memory, instruction, &mut copies);
        } else if let Some(constant) = f.as_data(f.operand(instruction, 1))
            && !rewrite_if_blank(f, instruction, constant)
        {
            let source = constant_address(&mut f.before(instruction), constant);
            rewrite_to_copy(f, instruction, source);
        }
    }
    in_place::remove_temporaries(f, &copies);
}

fn lower_load(f: &mut Function, memory: &mut Memory, load: Value, copies: &mut Vec<Value>) {
    let (source, ty) = (f.operand(load, 0), f.ty(load));
    let from = memory.place(f, source, f.size_of(ty));
    let constant = whole_constant(f, source, ty);
    let mut snapshot = None;
    let stores: Vec<Value> = f.users(load).filter(|&user| f.opcode(user) == Opcode::STORE).collect();
    for store in stores {
        if from.size == 0 {
            remove_store(f, store);
            continue;
        }
        if constant.is_some_and(|constant| rewrite_if_blank(f, store, constant)) {
            continue;
        }
        let to = memory.place(f, f.operand(store, 0), from.size);
        let is_unchanged = memory.still_holds(f, load, store);
        if is_unchanged
            && to.object == from.object
            && to.object != Object::ReadOnly
            && to.offset.is_some()
            && to.offset == from.offset
        {
            remove_store(f, store);
            continue;
        }
        let source = if is_unchanged && !memory.may_overlap(f, from, to) {
            source
        } else {
            *snapshot.get_or_insert_with(|| {
                let b = &mut f.before(load);
                let address = temporary(b, "__snapshot", ty);
                copies.push(b.copy(address, source, from.size));
                address
            })
        };
        rewrite_to_copy(f, store, source);
        copies.push(store);
    }
    if !f.is_used(load) {
        f.erase(load);
        if constant.is_some() && !f.is_used(source) {
            f.erase(source);
        }
    }
}

/// The constant that `address` gives the whole of.
fn whole_constant(f: &Function, address: Value, ty: Type) -> Option<Constant> {
    let in_local = f.as_local(address).and_then(|local| f.local(local).fixed_value());
    let constant = in_local.or_else(|| f.tables().global(f.as_global(address)?).fixed_value())?;
    (f.tables().constant_data(constant).ty == ty).then_some(constant)
}

fn remove_store(f: &mut Function, store: Value) {
    let unit = f.word(Type::UNIT, 0);
    f.replace(store, unit);
}

/// Removes a store of `undef`, and turns a store of zeros into a clear.
fn rewrite_if_blank(f: &mut Function, store: Value, constant: Constant) -> bool {
    let (destination, ty) = (f.operand(store, 0), f.ty(f.operand(store, 1)));
    if is_undefined(f, constant) || f.size_of(ty) == 0 {
        remove_store(f, store);
    } else if is_all_zero(f, constant) {
        let destination = f.before(store).pointing_at(destination, ty);
        f.rewrite(store, Opcode::MEM_CLEAR_VAL, Type::UNIT, 0, &[destination]);
    } else {
        return false;
    }
    true
}

fn rewrite_to_copy(f: &mut Function, store: Value, source: Value) {
    let (destination, ty) = (f.operand(store, 0), f.ty(f.operand(store, 1)));
    let operands = [destination, source].map(|address| f.before(store).pointing_at(address, ty));
    f.rewrite(store, Opcode::MEM_COPY_VAL, Type::UNIT, 0, &operands);
}
