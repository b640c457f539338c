//! Replaces single instructions with cheaper ones that do the same.
//!
//! | From | To | Saves |
//! |---|---|---|
//! | `gt a b` | `lt b a` | 1 gas |
//! | `bitcast x to bool` | `lt 0 x` | an instruction |
//! | a copy or a clear of one word or byte | a load and a store, or a store | the addresses, and gas |
//! | a copy of 32 bytes | a 256-bit shift by 0 | 1 gas |
//! | a byte load or store at an offset | `lb` or `sb` with an immediate | the address |
//!
//! Conditions of branches belong to `shape-branches`.

use swayopt_plugin::{AsmOp, Function, Opcode, Pass, Register, Type, Value, fuel};

pub const PASS: Pass = Pass::function("select-instructions", "Use the cheapest VM instruction for each operation", run)
    .category("shaping");

fn run(f: &mut Function) {
    if !crate::is_for_fuel(f.tables()) {
        return;
    }
    for instruction in f.values() {
        match (f.opcode(instruction), f.operands(instruction)) {
            (Opcode::GT, &[a, b]) if f.tables().is_word(f.ty(a)) => {
                f.rewrite(instruction, Opcode::LT, Type::BOOL, 0, &[b, a]);
            }
            (Opcode::BITCAST, &[value]) if f.ty(instruction) == Type::BOOL && f.tables().is_word(f.ty(value)) => {
                let operands = [f.u64(0), f.before(instruction).coerce(value, Type::U64)];
                f.rewrite(instruction, Opcode::LT, Type::BOOL, 0, &operands);
            }
            (Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES | Opcode::MEM_CLEAR_VAL, _) => select_move(f, instruction),
            (Opcode::LOAD | Opcode::STORE, _) => select_byte_access(f, instruction),
            _ => {}
        }
    }
}

fn select_move(f: &mut Function, instruction: Value) {
    let (destination, source) = (f.operand(instruction, 0), f.operands(instruction).get(1).copied());
    let old = f.operands(instruction).to_vec();
    let ty = match (f.accesses(instruction).first().map(|access| access.size), source) {
        (Some(1), _) => Type::U8,
        (Some(8), _) => Type::U64,
        (Some(32), Some(source)) => {
            let [destination, source] =
                [destination, source].map(|at| f.before(instruction).pointing_at(at, Type::U256));
            let operands = [destination, source, f.u64(0)];
            f.rewrite(instruction, Opcode::WIDE, Type::UNIT, Opcode::LSH.into(), &operands);
            return old.into_iter().for_each(|address| f.erase_if_dead(address));
        }
        _ => return,
    };
    let b = &mut f.before(instruction);
    let value = match source {
        Some(source) => b.load(ty, source),
        None => b.word(ty, 0),
    };
    let store = b.store(destination, value);
    f.replace(instruction, store);
    if source.is_some() {
        select_byte_access(f, value);
    }
    select_byte_access(f, store);
    old.into_iter().for_each(|address| f.erase_if_dead(address));
}

fn select_byte_access(f: &mut Function, access: Value) {
    let (address, stored) = (f.operand(access, 0), f.operands(access).get(1).copied());
    if !matches!(f.ty(stored.unwrap_or(access)), Type::U8 | Type::BOOL) {
        return;
    }
    let (base, offset) = f.split_freely(address);
    let Some(offset) = u64::try_from(offset).ok().filter(|offset| (1..=fuel::MAX_SHORT_IMMEDIATE).contains(offset))
    else {
        return;
    };
    let ([pointer, byte], ty) = ([0, 1].map(Register::declared), f.ty(access));
    let b = &mut f.before(access);
    let replacement = match stored {
        Some(value) => b.asm(&[base, value], &[AsmOp::new("sb", &[pointer, byte], Some(offset))], Register::NONE, ty),
        None => b.asm(&[base], &[AsmOp::new("lb", &[byte, pointer], Some(offset))], byte, ty),
    };
    f.replace(access, replacement);
    f.erase_if_dead(address);
}
