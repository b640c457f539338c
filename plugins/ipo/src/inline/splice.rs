//! Replaces one call by a copy of its callee.

use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::calls::{fit, is_value};

/// Inlines `call`, given the reachable `blocks` of its callee with the entry first. Returns each call
/// of the callee with its copy, in the order of `blocks`.
///
/// It takes time for the rest of the call's block, so inline the calls of a block last to first.
pub fn splice(f: &mut Function<'_>, call: Value, blocks: &[Block]) -> Vec<[Value; 2]> {
    let callee = f.as_call(call).expect("only a call is inlined");
    let home = f.block_of(call);
    let cloned = f.clone_blocks(callee, blocks, home);
    let entry = cloned.blocks[0];
    cloned.locals.iter().for_each(|&[_, local]| initialise(f, call, local));
    let params = SmallVec::<[Value; 8]>::from_slice(f.args(entry));
    for (position, param) in params.into_iter().enumerate() {
        let (arg, ty) = (f.operand(call, position), f.ty(param));
        let arg = fit(&mut f.before(call), arg, ty);
        f.replace_uses(param, arg);
    }

    let last_of = |&block: &Block| f.terminator(block);
    let exits: SmallVec<[Value; 4]> =
        cloned.blocks.iter().map(last_of).filter(|&last| f.opcode(last) == Opcode::RET).collect();
    let result_type = f.ty(call);
    let has_result = is_value(result_type) && f.is_used(call);
    let first = f.first(entry).expect("a block has a terminator");
    let result = if let (&[ret], 1) = (exits.as_slice(), blocks.len()) {
        let value = f.operand(ret, 0);
        let result = has_result.then(|| fit(&mut f.before(ret), value, result_type));
        f.move_run(f.first(entry).unwrap_or(ret), ret, f.position_before(call));
        result
    } else {
        let rest = f.add_block("returned", cloned.blocks[blocks.len() - 1]);
        f.move_tail(call, rest);
        f.move_tail(first, home);
        let result = has_result.then(|| f.add_arg(rest, result_type));
        for ret in exits {
            let value = f.operand(ret, 0);
            let passed = has_result.then(|| fit(&mut f.before(ret), value, result_type));
            f.rewrite_to_br(ret, rest, passed.as_slice());
        }
        result
    };
    f.erase_blocks(&[entry]);
    if f.is_used(call) {
        let result = result.unwrap_or_else(|| f.filler(result_type));
        f.replace_uses(call, result);
    }
    f.erase(call);
    let calls = cloned.values.iter().copied().filter(|&[_, copy]| f.opcode(copy) == Opcode::CALL);
    calls.take(f.callee(callee).at_most(Opcode::CALL)).collect()
}

/// A mutable local gets its initial value when its function starts, which is now each time that
/// control reaches `call`.
fn initialise(f: &mut Function<'_>, call: Value, local: Local) {
    let data = *f.local(local);
    let Some(initial) = data.initial.get().filter(|_| data.mutable) else { return };
    f.set_local(local, LocalData { initial: Constant::NONE, ..data });
    let (size, kind) = (f.size_of(data.ty), f.tables().constant_data(initial).kind);
    if size == 0 || kind == ConstantKind::UNDEF {
        return;
    }
    let mut builder = f.before(call);
    let address = builder.get_local(local);
    match builder.tables().constant_image(initial).filter(|_| !builder.tables().is_word(data.ty)) {
        Some(image) => {
            let bytes = builder.byte_array(&image);
            let source = builder.add_fixed_local("initial", bytes);
            let source = builder.get_local(source);
            builder.copy(address, source, size);
        }
        None => {
            let value = builder.constant(initial);
            builder.store(address, value);
        }
    }
}
