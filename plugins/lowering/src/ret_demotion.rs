//! Returns each result that fits no register through memory.
//!
//! A function takes a last, exclusive pointer, writes its result there and returns unit. The caller
//! passes a temporary, which `lower-copies` can replace with the result's destination. An entry
//! returns a pointer instead. An entry cannot come back to a caller, so calls go to a copy of it.

use swayopt_plugin::{
    Block, Function, FunctionId, Metadata, Module, Opcode, Param, ParamFlags, Pass, SideTable, Signature, Type, Value,
};

use crate::{
    memory::Memory,
    misc_demotion::readable,
    values::{has_wide_type, load_in_place_of, store_unless_never, temporary},
};

pub const PASS: Pass =
    Pass::module("ret-demotion", "Return wide results through a pointer", run).category("lowering").mandatory();

fn run(module: &mut Module) {
    copy_called_entries(module);
    let functions = module.functions();
    let mut results = SideTable::<FunctionId, Type>::new(module.tables().function_bound());
    for &id in &functions {
        let signature = module.tables().signature(id);
        if module.tables().fits_register(signature.result) {
            fill_impossible_results(&mut module.edit(id));
        } else if signature.is_entry() {
            demote_entry(module, id);
        } else {
            results[id] = signature.result;
            demote_function(module, id);
        }
    }
    if functions.iter().any(|&id| results[id] != Type::NONE) {
        functions.into_iter().for_each(|id| demote_calls(&mut module.edit(id), &results));
    }
}

fn returns(f: &Function) -> Vec<Value> {
    f.blocks().map(|block| f.terminator(block)).filter(|&last| f.opcode(last) == Opcode::RET).collect()
}

fn calls(f: &Function, wanted: impl Fn(FunctionId) -> bool) -> Vec<(Value, FunctionId)> {
    f.values_of(Opcode::CALL)
        .filter_map(|call| Some((call, f.as_call(call).filter(|&callee| wanted(callee))?)))
        .collect()
}

fn copy_called_entries(module: &mut Module) {
    let mut copies = SideTable::<FunctionId, FunctionId>::new(0);
    let mut pending = module.functions();
    while let Some(id) = pending.pop() {
        let entry_calls = calls(&module.function(id), |callee| module.tables().signature(callee).is_entry());
        for (call, entry) in entry_calls {
            if copies[entry] == FunctionId::NONE {
                let original = module.tables().signature(entry).clone();
                let name = format!("{}_called", module.tables().text(original.name));
                let signature = Signature::new(module.name(&name), original.params.into(), original.result);
                let blocks: Vec<Block> = module.function(entry).blocks().collect();
                copies[entry] = module.add_function(&signature);
                module.edit(copies[entry]).clone_blocks(entry, &blocks, Block::NONE);
                pending.push(copies[entry]);
            }
            let f = &mut module.edit(id);
            let args = f.operands(call).to_vec();
            f.rewrite(call, Opcode::CALL, f.ty(call), copies[entry].into(), &args);
        }
    }
}

/// Any type passes for `never`.
fn fill_impossible_results(f: &mut Function) {
    if f.signature().result == Type::NEVER {
        for ret in returns(f) {
            if has_wide_type(f, f.operand(ret, 0)) {
                let filler = f.filler(Type::NEVER);
                f.set_operand(ret, 0, filler);
            }
        }
    }
}

fn demote_entry(module: &mut Module, id: FunctionId) {
    let f = &mut module.edit(id);
    let mut signature = f.signature().clone();
    let mut memory = Memory::of(f);
    for ret in returns(f) {
        let address = readable(f, &mut memory, f.operand(ret, 0), signature.result, ret);
        f.set_operand(ret, 0, address);
    }
    signature.result = f.pointer_to(signature.result);
    module.set_signature(id, &signature);
}

fn demote_function(module: &mut Module, id: FunctionId) {
    let f = &mut module.edit(id);
    let mut signature = f.signature().clone();
    let (ty, name, unit) = (f.pointer_to(signature.result), f.name("__ret_value"), f.word(Type::UNIT, 0));
    let pointer = f.add_arg(f.entry(), ty);
    for ret in returns(f) {
        let value = f.operand(ret, 0);
        store_unless_never(&mut f.before(ret), pointer, value);
        f.set_operand(ret, 0, unit);
    }
    let flags = ParamFlags::MUTABLE | ParamFlags::EXCLUSIVE | ParamFlags::RESULT;
    signature.params.push(Param { name, ty, flags, metadata: Metadata::NONE });
    signature.result = Type::UNIT;
    module.set_signature(id, &signature);
}

fn demote_calls(f: &mut Function, results: &SideTable<FunctionId, Type>) {
    for (call, callee) in calls(f, |callee| results[callee] != Type::NONE) {
        let ty = results[callee];
        let address = temporary(&mut f.before(call), "__result", ty);
        if f.is_used(call) {
            let load = load_in_place_of(f, call, ty);
            f.set_operand(load, 0, address);
        }
        let args = [f.operands(call), &[address]].concat();
        f.rewrite(call, Opcode::CALL, Type::UNIT, callee.into(), &args);
    }
}
