//! Passes each argument that fits no register through memory.
//!
//! A caller passes a pointer to a private copy, which is marked exclusive and scratch. A block argument
//! becomes a local that each incoming edge writes and the block loads. The loads and stores are left
//! to `lower-copies`, and doing without a copy to the whole-program passes.

use swayopt_plugin::{
    Block, Function, FunctionId, Metadata, Module, ModuleKind, Opcode, Param, ParamFlags, Pass, SideTable, Type, Value,
};

use crate::values::{has_wide_type, load_in_place_of, private_copy, store_unless_never, turn_into_pointer};

pub const PASS: Pass = Pass::module("arg-demotion", "Pass wide arguments of functions and blocks in memory", run)
    .category("lowering")
    .mandatory();

fn run(module: &mut Module) {
    let functions = module.functions();
    let mut changes = SideTable::<FunctionId, bool>::new(module.tables().function_bound());
    for &id in &functions {
        let tables = module.tables();
        changes[id] = tables.signature(id).params.iter().any(|param| !tables.fits_register(param.ty));
    }
    for &id in &functions {
        let f = &mut module.edit(id);
        demote_calls(f, &changes);
        demote_block_args(f);
    }
    for id in functions.into_iter().filter(|&id| changes[id]) {
        demote_params(module, id);
    }
}

/// In a script or a predicate, the back end takes a lone pointer parameter of an entry for a word of
/// the data. With a second parameter beside it, it gives the address of the data.
fn needs_spacer(f: &Function, id: FunctionId) -> bool {
    let (signature, kind) = (f.tables().signature(id), f.tables().module_kind());
    signature.is_entry() && signature.params.len() == 1 && matches!(kind, ModuleKind::SCRIPT | ModuleKind::PREDICATE)
}

fn demote_calls(f: &mut Function, changes: &SideTable<FunctionId, bool>) {
    let is_demoted = |&call: &Value| {
        f.as_call(call).is_some_and(|id| changes[id] || f.operands(call).iter().any(|&arg| has_wide_type(f, arg)))
    };
    for call in f.values_of(Opcode::CALL).filter(is_demoted).collect::<Vec<_>>() {
        let Some(callee) = f.as_call(call) else { continue };
        for index in 0..f.operands(call).len() {
            let (arg, ty) = (f.operand(call, index), f.tables().signature(callee).params[index].ty);
            if !f.tables().fits_register(ty) {
                let copy = private_copy(&mut f.before(call), "__arg", arg, ty);
                f.set_operand(call, index, copy);
            } else if has_wide_type(f, arg) {
                // Any type passes for `never`.
                let filler = f.filler(ty);
                f.set_operand(call, index, filler);
            }
        }
        if changes[callee] && needs_spacer(f, callee) {
            let args = [f.operand(call, 0), f.word(Type::UNIT, 0)];
            f.rewrite(call, Opcode::CALL, f.ty(call), callee.into(), &args);
        }
    }
}

fn demote_params(module: &mut Module, id: FunctionId) {
    let f = &mut module.edit(id);
    let mut signature = f.signature().clone();
    // An entry's arguments lie in the transaction or in its caller's memory.
    let promises = if signature.is_entry() { ParamFlags::empty() } else { ParamFlags::EXCLUSIVE | ParamFlags::SCRATCH };
    for (index, param) in signature.params.iter_mut().enumerate().rev() {
        let value = f.params()[index];
        if has_wide_type(f, value) {
            turn_into_pointer(f, value);
            param.ty = f.ty(value);
            param.flags |= promises;
        }
    }
    if needs_spacer(f, id) {
        f.add_arg(f.entry(), Type::UNIT);
        let name = f.name("__spacer");
        signature.params.push(Param { name, ty: Type::UNIT, flags: ParamFlags::empty(), metadata: Metadata::NONE });
    }
    module.set_signature(id, &signature);
}

fn demote_block_args(f: &mut Function) {
    let is_demoted = |f: &Function, arg: Value| {
        has_wide_type(f, arg) || (f.ty(arg) == Type::NEVER && f.arg_sources(arg).any(|value| has_wide_type(f, value)))
    };
    let has_demoted_arg = |&block: &Block| f.args(block).iter().any(|&arg| is_demoted(f, arg));
    for block in f.blocks().skip(1).filter(has_demoted_arg).collect::<Vec<_>>() {
        // The other way out of a `cbr` must not see the stores.
        for edge in f.incoming(block).to_vec() {
            if f.opcode(edge.branch) == Opcode::CBR {
                f.split_edge(edge);
            }
        }
        let args = f.args(block).to_vec();
        let keep: Vec<bool> = args.iter().map(|&arg| !is_demoted(f, arg)).collect();
        for (position, &arg) in args.iter().enumerate().filter(|&(position, _)| !keep[position]) {
            demote_block_arg(f, block, arg, position);
        }
        f.retain_args(block, &keep);
    }
}

fn demote_block_arg(f: &mut Function, block: Block, arg: Value, position: usize) {
    let ty = f.ty(arg);
    if ty == Type::NEVER || !f.is_used(arg) {
        let filler = f.filler(ty);
        return f.replace_uses(arg, filler);
    }
    let local = f.add_local("__join", ty);
    let load = load_in_place_of(f, arg, ty);
    let address = f.before(load).get_local(local);
    f.set_operand(load, 0, address);
    for edge in f.incoming(block).to_vec() {
        let value = f.edge_args(edge)[position];
        let b = &mut f.before(edge.branch);
        let address = b.get_local(local);
        store_unless_never(b, address, value);
    }
}
