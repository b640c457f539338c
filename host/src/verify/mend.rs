//! Mends the slips that the compiler's verifier lets through, so that no pass has to expect them.

use swayopt_plugin::{Block, Constant, ConstantData, Edge, LocalData, Metadata, Opcode, Position, Type, Value};

use crate::ir::{FunctionState, Interner, Module};

/// Mends what the front end, or the author of a test for the compiler, may leave in `module`:
///
/// - an address that is passed to a block argument of another pointer type gets a cast;
/// - the `never` or `()` that a diverging arm passes to a block argument gives way to a filler;
/// - an empty block that no branch reaches reverts;
/// - in a module without an entry, which cannot run, `call f()` stands for a call with any arguments.
///
/// Anything else is left for the verifier.
pub fn mend(module: &mut Module) {
    let Module { tables, functions, .. } = module;
    let is_fragment = !tables.functions().iter().any(|&id| tables.signature(id).is_entry());
    for body in functions {
        for block in body.blocks().collect::<Vec<_>>() {
            if body.first(block).is_none() && body.incoming(block).is_empty() {
                let code = body.word(Type::U64, 0);
                body.insert(Position::end_of(block), Opcode::REVERT, Type::UNIT, 0, &[code], Metadata::NONE);
            }
            for edge in body.outgoing(block) {
                retype_arguments(tables, body, edge);
            }
            if is_fragment {
                complete_calls(tables, body, block);
            }
        }
    }
}

/// Any value of `ty` for `user`, in a form that the compiler's parser has: it has no `undef`.
fn filler(tables: &mut Interner, body: &mut FunctionState, user: Value, ty: Type) -> Value {
    let (at, metadata) = (body.position_before(user), body.metadata(user));
    if tables.is_pointer(ty) {
        let zero = body.word(Type::U64, 0);
        return body.insert(at, Opcode::INT_TO_PTR, ty, 0, &[zero], metadata);
    }
    if tables.is_word(ty) {
        return body.word(ty, 0);
    }
    let Ok(pointer) = tables.pointer_to(ty) else {
        let undef = tables.intern_constant(&ConstantData::undef(ty));
        return body.constant(tables, undef);
    };
    let name = tables.intern_name("__unwritten");
    let local = body.add_local(LocalData { name, ty, initial: Constant::NONE, mutable: true });
    let address = body.insert(at, Opcode::GET_LOCAL, pointer, local.into(), &[], metadata);
    body.insert(at, Opcode::LOAD, ty, 0, &[address], metadata)
}

fn retype_arguments(tables: &mut Interner, body: &mut FunctionState, edge: Edge) {
    for (position, index) in body.edge_operands(edge).enumerate() {
        let (Some(&value), Some(&arg)) =
            (body.operands(edge.branch).get(index), body.args(body.target(edge)).get(position))
        else {
            return;
        };
        let (found, wanted) = (body.ty(value), body.ty(arg));
        let mut cast = |opcode| {
            body.insert(body.position_before(edge.branch), opcode, wanted, 0, &[value], body.metadata(edge.branch))
        };
        let mended = match found {
            _ if found == wanted => continue,
            Type::NEVER | Type::UNIT => filler(tables, body, edge.branch, wanted),
            Type::U64 if tables.is_pointer(wanted) => cast(Opcode::INT_TO_PTR),
            _ if tables.is_pointer(found) && tables.is_pointer(wanted) => cast(Opcode::CAST_PTR),
            _ => continue,
        };
        body.set_use(body.use_of(edge.branch, index), mended);
    }
}

fn complete_calls(tables: &mut Interner, body: &mut FunctionState, block: Block) {
    for call in body.instructions(block).collect::<Vec<_>>() {
        if let Some(callee) = body.as_call(call).filter(|_| body.operands(call).is_empty()) {
            let params = tables.signature(callee).params.clone();
            let args: Vec<_> = params.iter().map(|param| filler(tables, body, call, param.ty)).collect();
            body.rewrite(call, Opcode::CALL, body.ty(call), callee.into(), &args);
        }
    }
}
