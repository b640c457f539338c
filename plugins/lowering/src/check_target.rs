//! Refuses a module that breaks a rule of the back end, which would otherwise panic or, worse,
//! miscompile it without a word. It changes nothing.
//!
//! Opcodes that a script or a predicate may not contain are left to the back end, which reports them
//! with their source.

use swayopt_plugin::{
    Constant, ConstantKind, Function, FunctionId, GlobalKind, Module, Opcode, Pass, Tables, Target, Type, TypeKind,
    Value,
    fuel::{ARGUMENT_REGISTERS, MAX_IMMEDIATE, MAX_SHORT_IMMEDIATE},
};

use crate::{
    lower_data::data_size,
    lower_quirks::{is_missing_operand, meets_itself},
    values::has_wide_type,
};

pub const PASS: Pass =
    Pass::module("check-target", "Check the rules of the back end", run).category("lowering").mandatory();

const MAX_FRAME_BYTES: u64 = (1 << 24) - 1;

fn run(module: &mut Module) {
    let is_fuel = module.tables().target.register_bits == Target::FUEL.register_bits;
    for &id in module.tables().functions() {
        let f = module.function(id);
        let fault = broken_form(&f).or_else(|| is_fuel.then(|| broken_limit(&f)).flatten());
        if let Some(fault) = fault {
            f.fail(format_args!("the back end cannot compile {fault}"));
        }
    }
    if let Some(fault) = is_fuel.then(|| broken_data(module)).flatten() {
        module.fail(format_args!("the back end cannot compile {fault}"));
    }
}

fn broken_form(f: &Function) -> Option<String> {
    if !f.tables().fits_register(f.signature().result) {
        return Some("a result that fits no register; run ret-demotion".into());
    }
    if let Some(local) = f.locals().find(|&local| f.local(local).initial != Constant::NONE) {
        return Some(format!("the initialised local `{}`; run lower-data", f.tables().text(f.local(local).name)));
    }
    f.values().filter(|&value| !f.is_erased(value)).find_map(|value| broken_value(f, value)).map(String::from)
}

fn broken_value(f: &Function, value: Value) -> Option<&'static str> {
    let (tables, is_wide) = (f.tables(), has_wide_type(f, value));
    let is_entry = |callee: FunctionId| tables.signature(callee).is_entry();
    let global = f.as_global(value).map(|global| tables.global(global));
    Some(match f.opcode(value) {
        Opcode::INIT_AGGR => "init_aggr; run lower-init-aggr",
        Opcode::DATA if !f.is_used(value) => return None,
        Opcode::DATA if is_wide => "a constant that fits no register; run const-demotion",
        Opcode::DATA if f.as_data(value).is_some_and(|constant| holds_address(tables, constant)) => {
            "a constant reference"
        }
        Opcode::ARG if is_wide => "an argument that fits no register; run arg-demotion",
        Opcode::LOAD if is_wide => "a load of a value that fits no register; run the demotions, then lower-copies",
        _ if is_wide => "a value that fits no register; run misc-demotion",
        Opcode::CALL if f.as_call(value).is_some_and(is_entry) => "a call of an entry; run ret-demotion",
        Opcode::WIDE if f.as_wide(value) == Some(Opcode::MOD) && f.operands(value).len() != 4 => {
            "`wide mod` with two inputs; run misc-demotion"
        }
        Opcode::LOG if f.ty(f.operand(value, 0)) == Type::PTR => "a log of an untyped pointer",
        _ if global.is_some_and(|data| data.kind == GlobalKind::MUTABLE) => "a mutable global",
        _ if global.is_some_and(|data| data.kind == GlobalKind::CONSTANT && data.initial == Constant::NONE) => {
            "a global without a value"
        }
        _ if global.and_then(|data| data.initial.get()).is_some_and(|constant| holds_address(tables, constant)) => {
            "a constant that holds a reference or a typed slice"
        }
        _ if is_missing_operand(f, value) => "the unit result of an instruction as an operand; run lower-quirks",
        _ if meets_itself(f, value) => "a cbr with both edges to one block that has arguments; run lower-quirks",
        _ => return None,
    })
}

fn holds_address(tables: &Tables, constant: Constant) -> bool {
    let data = tables.constant_data(constant);
    let is_slice = tables.type_data(data.ty).kind == TypeKind::SLICE;
    data.kind == ConstantKind::REFERENCE
        || (data.kind == ConstantKind::ELEMENTS && is_slice)
        || data.elements.iter().any(|&element| holds_address(tables, element))
}

fn broken_limit(f: &Function) -> Option<String> {
    let sizes = f.locals().map(|local| f.size_of(f.local(local).ty).div_ceil(8).saturating_mul(8));
    let frame = sizes.fold(0, u64::saturating_add);
    let most_args = f.values_of(Opcode::CALL).map(|call| f.operands(call).len()).max();
    let stack_args = most_args.unwrap_or(0).saturating_sub(ARGUMENT_REGISTERS) as u64;
    if frame > MAX_FRAME_BYTES {
        Some(format!("a frame of {frame} bytes; the limit is {MAX_FRAME_BYTES}"))
    } else if stack_args > 0 && frame > MAX_IMMEDIATE {
        Some(format!(
            "a call with more than {ARGUMENT_REGISTERS} arguments from a frame of {frame} bytes; the limit is {MAX_IMMEDIATE}"
        ))
    } else if stack_args > MAX_SHORT_IMMEDIATE {
        Some(format!("a call with more than {} arguments", ARGUMENT_REGISTERS as u64 + MAX_SHORT_IMMEDIATE))
    } else {
        None
    }
}

fn broken_data(module: &Module) -> Option<String> {
    let tables = module.tables();
    let (mut offset, mut encoded_bytes) = (0_u64, 0);
    for data in tables.globals().map(|global| tables.global(global)).filter(|data| data.decoder != FunctionId::NONE) {
        if offset.max(data.encoded.len() as u64) > MAX_SHORT_IMMEDIATE {
            let name = tables.text(data.name);
            return Some(format!(
                "the configurable `{name}`: its encoding, and all configurables before it, must each take at most {MAX_SHORT_IMMEDIATE} bytes"
            ));
        }
        offset = offset.saturating_add(tables.size_of(data.ty));
        encoded_bytes += data.encoded.len().next_multiple_of(8) as u64;
    }
    let size = data_size(module).saturating_add(encoded_bytes);
    (size > MAX_IMMEDIATE).then(|| format!("{size} bytes of constants; the limit is {MAX_IMMEDIATE}"))
}
