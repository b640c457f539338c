//! Moving values that fit no register to and from memory.

use swayopt_plugin::{Builder, Constant, ConstantKind, Function, Opcode, Type, Value};

/// Whether `ty` fits no register.
#[inline]
pub fn is_wide(f: &Function, ty: Type) -> bool {
    !f.tables().fits_register(ty)
}

/// Whether `value` fits no register.
#[inline]
pub fn has_wide_type(f: &Function, value: Value) -> bool {
    is_wide(f, f.ty(value))
}

/// The instructions that `wanted` picks, in written order. Finding none is quick.
pub fn instructions_where(f: &Function, wanted: impl Fn(Value) -> bool) -> Vec<Value> {
    if !f.values().any(|value| f.opcode(value).is_instruction() && wanted(value)) {
        return Vec::new();
    }
    f.all_instructions().filter(|&value| wanted(value)).collect()
}

/// Whether clearing memory writes `constant`.
pub fn is_all_zero(f: &Function, constant: Constant) -> bool {
    f.tables().constant_image(constant).is_some_and(|image| image.iter().all(|&byte| byte == 0))
}

/// Whether `constant` says nothing about any byte.
pub fn is_undefined(f: &Function, constant: Constant) -> bool {
    f.tables().constant_data(constant).kind == ConstantKind::UNDEF
}

/// The address of a new local.
pub fn temporary(b: &mut Builder, name: &str, ty: Type) -> Value {
    let local = b.add_local(name, ty);
    b.get_local(local)
}

/// Stores `value`, unless it is the `never` that the front end passes for any type.
pub fn store_unless_never(b: &mut Builder, address: Value, value: Value) {
    if b.ty(value) != Type::NEVER {
        b.store(address, value);
    }
}

/// The address of a new local of type `ty` that holds `value`.
pub fn private_copy(b: &mut Builder, name: &str, value: Value, ty: Type) -> Value {
    let address = temporary(b, name, ty);
    store_unless_never(b, address, value);
    address
}

/// The address of a new read-only local that holds `constant`.
pub fn constant_address(b: &mut Builder, constant: Constant) -> Value {
    let local = b.add_fixed_local("__const", constant);
    b.get_local(local)
}

/// Makes what used `value` use a load of `ty` instead, and gives the load, whose address is still to be set.
pub fn load_in_place_of(f: &mut Function, value: Value, ty: Type) -> Value {
    let placeholder = f.u64(0);
    let load = f.after(value).instruction(Opcode::LOAD, ty, 0, &[placeholder]);
    f.replace_uses(value, load);
    load
}

/// Makes `value` a pointer to what it was, and has its users load that.
pub fn turn_into_pointer(f: &mut Function, value: Value) {
    let ty = f.ty(value);
    if f.is_used(value) {
        let load = load_in_place_of(f, value, ty);
        f.set_operand(load, 0, value);
    }
    let pointer = f.pointer_to(ty);
    f.set_type(value, pointer);
}
