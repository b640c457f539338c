//! `tail-call-elim`: turns a function's call of itself, whose result it only returns, into a jump.
//!
//! The iterations then share one frame, so no address of a local may reach the call, and no local may
//! need filling on entry. Calls of other functions stay: the back end has no jump between functions.

use swayopt_plugin::*;

pub const PASS: Pass = Pass::function("tail-call-elim", "Turn self-recursive tail calls into loops", run)
    .category("loops")
    .requires(&[Alias::NAME])
    .followed_by(&["simplify-cfg", "phi-simplify"]);

/// How many blocks that only pass a result on are followed to a `ret`.
const JUMP_LIMIT: usize = 8;

fn run(f: &mut Function) {
    let is_tail_call = |&call: &Value| f.as_call(call) == Some(f.id()) && is_returned(f, call);
    let mut calls: Vec<_> =
        f.blocks().filter_map(|block| f.previous(f.terminator(block))).filter(is_tail_call).collect();
    if calls.is_empty() || f.signature().is_entry() {
        return;
    }
    let alias = f.analysis::<Alias>();
    let can_share = |local| {
        let (data, object) = (f.local(local), alias.objects[Alias::object_of(local) as usize]);
        data.fixed_value().is_some() || data.initial == Constant::NONE && object.exposure == Exposure::PRIVATE
    };
    let is_in_frame = |&arg: &Value| alias.objects[alias.place(f, arg).object as usize].kind == ObjectKind::LOCAL;
    calls.retain(|&call| !f.operands(call).iter().any(is_in_frame));
    if calls.is_empty() || !f.locals().all(can_share) {
        return;
    }

    let (entry, params) = (f.entry(), f.params().to_vec());
    let Some(first) = f.first(entry) else { return };
    let (start, types) = (f.split_block(first, "again"), params.iter().map(|&param| f.ty(param)).collect::<Vec<_>>());
    for (&param, arg) in params.iter().zip(f.add_args(start, &types).to_vec()) {
        f.replace_uses(param, arg);
    }
    f.append(entry).br(start, &params);
    for call in calls {
        let (args, exit) = (f.operands(call).to_vec(), f.terminator(f.block_of(call)));
        f.rewrite_to_br(exit, start, &args);
        // Only code that can no longer run still uses the result.
        let filler = f.filler(f.ty(call));
        f.replace(call, filler);
    }
}

/// Whether nothing but the return of its result follows `call`, which stands before a terminator.
fn is_returned(f: &Function, call: Value) -> bool {
    let (mut result, mut exit) = (call, f.terminator(f.block_of(call)));
    for _ in 0..JUMP_LIMIT {
        match f.opcode(exit) {
            Opcode::RET => return f.operand(exit, 0) == result || f.ty(call) == Type::UNIT,
            Opcode::BR => {
                let target = f.target(Edge { branch: exit, slot: 0 });
                let position = f.operands(exit).iter().position(|&value| value == result);
                result = position.map_or(result, |position| f.args(target)[position]);
                exit = f.first(target).unwrap_or(exit);
            }
            _ => break,
        }
    }
    false
}
