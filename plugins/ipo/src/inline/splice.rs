//! Replaces one call by a copy of its callee.

use smallvec::SmallVec;
use swayopt_plugin::{abi::Cloned, *};

use crate::calls::{fit, is_value};

/// Inlines `call`, given the reachable `blocks` of its callee with the entry first. Returns each call
/// of the callee with its copy, in the order of `blocks`.
///
/// It takes time for the rest of the call's block, so inline the calls of a block last to first.
pub fn splice(f: &mut Function<'_>, call: Value, blocks: &[Block]) -> SmallVec<[[Value; 2]; 4]> {
    let callee = f.as_call(call).expect("only a call is inlined");
    let is_straight = {
        let body = f.callee(callee);
        body.is_one_block() && body.opcode(body.terminator(body.entry())) == Opcode::RET
    };
    let cloned = if is_straight { splice_straight(f, call, callee) } else { splice_blocks(f, call, callee, blocks) };
    f.erase(call);
    let calls = cloned.values.iter().copied().filter(|&[_, copy]| f.opcode(copy) == Opcode::CALL);
    calls.collect()
}

fn splice_straight(f: &mut Function<'_>, call: Value, callee: FunctionId) -> Cloned {
    let mut args = SmallVec::<[Value; 8]>::from_slice(f.operands(call));
    for (position, arg) in args.iter_mut().enumerate() {
        let ty = f.tables().signature(callee).params[position].ty;
        if f.ty(*arg) != ty {
            *arg = fit(&mut f.before(call), *arg, ty);
        }
    }
    let mut cloned = f.clone_straight(callee, &args, f.position_before(call));
    let [_, returned] = cloned.values.pop().expect("the last pair is that of the `ret`");
    let first = cloned.values.first().map_or(call, |&[_, copy]| copy);
    cloned.locals.iter().for_each(|&[_, local]| initialise(f, [first, call], local));
    if f.is_used(call) {
        let ty = f.ty(call);
        let result = if is_value(ty) { fit(&mut f.before(call), returned, ty) } else { f.filler(ty) };
        f.replace_uses(call, result);
    }
    cloned
}

fn splice_blocks(f: &mut Function<'_>, call: Value, callee: FunctionId, blocks: &[Block]) -> Cloned {
    let home = f.block_of(call);
    let cloned = f.clone_blocks(callee, blocks, home);
    let entry = cloned.blocks[0];
    cloned.locals.iter().for_each(|&[_, local]| initialise(f, [call, call], local));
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
    let rest = f.add_block("returned", cloned.blocks[blocks.len() - 1]);
    f.move_tail(call, rest);
    f.move_tail(first, home);
    let result = has_result.then(|| f.add_arg(rest, result_type));
    for ret in exits {
        let value = f.operand(ret, 0);
        let passed = has_result.then(|| fit(&mut f.before(ret), value, result_type));
        f.rewrite_to_br(ret, rest, passed.as_slice());
    }
    f.erase_blocks(&[entry]);
    if f.is_used(call) {
        let result = result.unwrap_or_else(|| f.filler(result_type));
        f.replace_uses(call, result);
    }
    cloned
}

/// A mutable local gets its initial value when its function starts, which is now each time that
/// control reaches `first`. The code has the span of `call`.
fn initialise(f: &mut Function<'_>, [first, call]: [Value; 2], local: Local) {
    let data = *f.local(local);
    let Some(initial) = data.initial.get().filter(|_| data.mutable) else { return };
    f.set_local(local, LocalData { initial: Constant::NONE, ..data });
    let (size, kind) = (f.size_of(data.ty), f.tables().constant_data(initial).kind);
    if size == 0 || kind == ConstantKind::UNDEF {
        return;
    }
    let (at, metadata) = (f.position_before(first), f.metadata(call));
    let mut builder = f.build(at, metadata);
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
