//! Puts behind pointers the values that fit no register in arithmetic, comparisons, `log`,
//! `ptr_to_int` and asm blocks. 256-bit arithmetic becomes `wide` instructions.
//!
//! An input is read where it was loaded from, if that still holds it. A result goes to a temporary,
//! which `lower-copies` can replace with its destination.

use swayopt_plugin::{ConstantData, Function, Opcode, Pass, Type, Value};

use crate::{
    memory::Memory,
    values::{
        constant_address, has_wide_type, instructions_where, load_in_place_of, private_copy, temporary,
        turn_into_pointer,
    },
};

pub const PASS: Pass = Pass::function("misc-demotion", "Pass wide operands of arithmetic, log and asm by pointer", run)
    .category("lowering")
    .mandatory();

fn is_arithmetic(opcode: Opcode) -> bool {
    opcode.is_binary() || opcode == Opcode::NOT
}

fn needs_demotion(f: &Function, instruction: Value) -> bool {
    match f.opcode(instruction) {
        Opcode::WIDE => f.as_wide(instruction) == Some(Opcode::MOD) && f.operands(instruction).len() == 3,
        opcode if is_arithmetic(opcode) || matches!(opcode, Opcode::LOG | Opcode::PTR_TO_INT | Opcode::ASM) => {
            has_wide_type(f, instruction) || f.operands(instruction).iter().any(|&input| has_wide_type(f, input))
        }
        _ => false,
    }
}

fn run(f: &mut Function) {
    let instructions = instructions_where(f, |value| needs_demotion(f, value));
    if instructions.is_empty() {
        return;
    }
    // These let addresses escape, so they come before any question about memory.
    for &instruction in &instructions {
        match f.opcode(instruction) {
            Opcode::ASM => demote_asm(f, instruction),
            Opcode::PTR_TO_INT => demote_address_of(f, instruction),
            _ => {}
        }
    }
    let instructions: Vec<Value> = instructions.into_iter().filter(|&value| needs_demotion(f, value)).collect();
    if instructions.is_empty() {
        return;
    }
    let mut memory = Memory::of(f);
    for instruction in instructions {
        match f.opcode(instruction) {
            Opcode::LOG => demote_log(f, &mut memory, instruction),
            Opcode::WIDE => rewrite_to_wide(f, instruction, Opcode::MOD, f.operands(instruction).to_vec()),
            _ => demote_arithmetic(f, &mut memory, instruction),
        }
    }
}

/// An address where `user` can read `value` as a `ty`.
pub fn readable(f: &mut Function, memory: &mut Memory, value: Value, ty: Type, user: Value) -> Value {
    let address = match (f.as_data(value), f.matches(value, Opcode::LOAD)) {
        (Some(constant), _) => constant_address(&mut f.before(user), constant),
        (_, Some([source])) if f.ty(value) == ty && memory.still_holds(f, value, user) => source,
        _ => private_copy(&mut f.before(user), "__operand", value, ty),
    };
    f.before(user).pointing_at(address, ty)
}

fn demote_asm(f: &mut Function, asm: Value) {
    for index in 0..f.operands(asm).len() {
        let input = f.operand(asm, index);
        if has_wide_type(f, input) {
            // The block may write through the pointer, so it gets a copy.
            let ty = f.ty(input);
            let copy = private_copy(&mut f.before(asm), "__asm_arg", input, ty);
            f.set_operand(asm, index, copy);
        }
    }
    if has_wide_type(f, asm) {
        turn_into_pointer(f, asm);
    }
}

fn demote_address_of(f: &mut Function, cast: Value) {
    let (value, ty) = (f.operand(cast, 0), f.ty(f.operand(cast, 0)));
    if has_wide_type(f, cast) {
        f.fail("ptr_to_int must give an integer that fits a register");
    }
    let address = match f.matches(value, Opcode::LOAD) {
        Some([source]) => source,
        None => private_copy(&mut f.before(cast), "__addressed", value, ty),
    };
    f.set_operand(cast, 0, address);
}

fn demote_log(f: &mut Function, memory: &mut Memory, log: Value) {
    let value = f.operand(log, 0);
    let address = readable(f, memory, value, f.ty(value), log);
    f.set_operand(log, 0, address);
}

fn demote_arithmetic(f: &mut Function, memory: &mut Memory, instruction: Value) {
    let (opcode, inputs) = (f.opcode(instruction), f.operands(instruction).to_vec());
    let mut types = inputs.iter().chain([&instruction]).map(|&value| f.ty(value));
    let Some(ty) = types.find(|ty| ty.is_wide_integer()) else { f.fail("arithmetic on an aggregate") };
    let is_shift = matches!(opcode, Opcode::LSH | Opcode::RSH);
    let mut operands = Vec::with_capacity(4);
    for (index, &input) in inputs.iter().enumerate() {
        if is_shift && index == 1 && has_wide_type(f, input) {
            f.fail("the count of a shift must fit a register");
        }
        operands.push(if is_shift && index == 1 { input } else { readable(f, memory, input, ty, instruction) });
    }
    if opcode.is_comparison() {
        return f.rewrite(instruction, Opcode::WIDE_CMP, Type::BOOL, opcode.into(), &operands);
    }
    let result = temporary(&mut f.before(instruction), "__wide", ty);
    if f.is_used(instruction) {
        let load = load_in_place_of(f, instruction, ty);
        f.set_operand(load, 0, result);
    }
    operands.insert(0, result);
    rewrite_to_wide(f, instruction, opcode, operands);
}

fn rewrite_to_wide(f: &mut Function, instruction: Value, opcode: Opcode, mut operands: Vec<Value>) {
    if opcode == Opcode::MOD {
        // The VM has only `(a + b) mod m`.
        let zero = f.intern_constant(&ConstantData::bytes(Type::U256, &[0; 32]));
        operands.insert(2, constant_address(&mut f.before(instruction), zero));
    }
    f.rewrite(instruction, Opcode::WIDE, Type::UNIT, opcode.into(), &operands);
}
