//! Copies and clears of a known length, which can be cut anywhere, and addresses within objects.

use swayopt_plugin::*;

/// The length of `instruction`, if it copies (`[destination, source]`) a known number of bytes.
pub fn copy_size(f: &Function, instruction: Value) -> Option<u64> {
    match f.opcode(instruction) {
        Opcode::MEM_COPY_BYTES => Some(f.imm(instruction)),
        Opcode::MEM_COPY_VAL => pointee_size(f, instruction),
        _ => None,
    }
}

/// The length of `instruction`, if it is a clear.
pub fn clear_size(f: &Function, instruction: Value) -> Option<u64> {
    (f.opcode(instruction) == Opcode::MEM_CLEAR_VAL).then(|| pointee_size(f, instruction)).flatten()
}

fn pointee_size(f: &Function, instruction: Value) -> Option<u64> {
    f.pointee(f.operand(instruction, 0)).map(|ty| f.size_of(ty))
}

/// The address `distance` bytes from `address`, built on its base so that offsets do not pile up.
pub fn shifted(b: &mut Builder, address: Value, distance: i64) -> Value {
    if distance == 0 {
        return address;
    }
    let (base, offset) = b.split_address(address);
    b.offset(base, offset + distance)
}

/// Writes, before a copy or a clear, one that covers only `size` of its bytes from `skipped` on.
pub fn write_part(f: &mut Function, instruction: Value, skipped: u64, size: u64) {
    let operands = f.operands(instruction).to_vec();
    let mut b = f.before(instruction);
    let destination = shifted(&mut b, operands[0], skipped as i64);
    match operands.get(1) {
        Some(&source) => {
            let source = shifted(&mut b, source, skipped as i64);
            b.copy(destination, source, size)
        }
        None => b.clear(destination, size),
    };
}

/// Makes `address` operand `index` of `instruction`, under the type that the operand had.
pub fn redirect(f: &mut Function, instruction: Value, index: usize, address: Value) {
    let ty = f.ty(f.operand(instruction, index));
    let address = f.before(instruction).coerce(address, ty);
    f.set_operand(instruction, index, address);
}

/// Erases a store, a copy or a clear. The front end sometimes uses its `()`.
pub fn erase_write(f: &mut Function, write: Value) {
    if f.is_used(write) {
        let unit = f.word(Type::UNIT, 0);
        f.replace_uses(write, unit);
    }
    f.erase(write);
}

/// A type for `size` plain bytes.
pub fn bytes_type(f: &mut Function, size: u64) -> Type {
    match size {
        1 => Type::U8,
        8 => Type::U64,
        32 => Type::B256,
        _ => f.array_of(Type::U8, size),
    }
}

/// The address of a new read-only local that holds `bytes`.
pub fn constant_address(b: &mut Builder, bytes: &[u8]) -> Value {
    let constant = if bytes.len() == 32 {
        b.intern_constant(&ConstantData::bytes(Type::B256, bytes))
    } else {
        b.byte_array(bytes)
    };
    let local = b.add_fixed_local("constant", constant);
    b.get_local(local)
}
