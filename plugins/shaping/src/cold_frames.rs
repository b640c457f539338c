//! Makes a function's frame where it is needed, if that is only on paths that never return.
//!
//! A check that logs before it reverts needs memory for the message, and pays 4 gas for the frame on
//! every call that passes. Those paths can take the space from `$sp` themselves, and need not give it back.
//!
//! It handles only a frame of one local, as `pack-frame` leaves it.

use swayopt_plugin::{
    AsmOp, Block, Constant, Dominators, Effects, Function, Local, Opcode, Pass, Register, SideTable, Type, Use, Value,
    fuel,
};

use crate::goal;

pub const PASS: Pass = Pass::function("cold-frames", "Set up a frame only on the failing paths that use it", run)
    .category("shaping")
    .options(goal::OPTIONS)
    .requires(&["dominators"]);

/// Each path takes three instructions, and the frame took three in all.
const MAX_PATHS: usize = 3;

fn run(f: &mut Function) {
    if !crate::is_for_fuel(f.tables()) {
        return;
    }
    let on_stack: Vec<Local> = f.locals().filter(|&local| f.local(local).fixed_value().is_none()).take(2).collect();
    let &[frame] = on_stack.as_slice() else { return };
    // The VM traps on a write of no bytes at `$sp`, so the local ends a word short of it.
    let size = f.size_of(f.local(frame).ty).next_multiple_of(8) + 8;
    if f.signature().is_entry()
        || f.local(frame).initial != Constant::NONE
        || !(16..=fuel::MAX_IMMEDIATE).contains(&size)
    {
        return;
    }
    let Some(uses) = cold_uses(f, frame) else { return };
    let mut starts: Vec<Block> = uses.iter().map(|&(_, _, start)| start).collect();
    starts.sort_unstable();
    starts.dedup();
    let max_paths = if f.option::<String>("goal") == "size" { 1 } else { MAX_PATHS };
    if starts.len() > max_paths || lead_to_each_other(f, &starts) || needs_frame_anyway(f) {
        return;
    }

    let [base, length] = [0, 1].map(Register::declared);
    let ops = [
        AsmOp::new("move", &[base, Register::SP], None),
        AsmOp::new("movi", &[length], Some(size)),
        AsmOp::new("cfe", &[length], None),
    ];
    let mut bases = SideTable::<Block, Value>::new(0);
    for start in starts {
        bases[start] = f.before(f.first(start).unwrap_or_default()).asm(&[], &ops, base, Type::PTR);
    }
    for (at, offset, start) in uses {
        let old = f.used(at);
        let (ty, b) = (f.ty(old), &mut f.after(bases[start]));
        let address = b.offset(bases[start], offset);
        let address = b.coerce(address, ty);
        f.set_use(at, address);
        f.erase_if_dead(old);
    }
    if f.values().all(|value| f.as_local(value) != Some(frame)) {
        f.erase_local(frame);
    }
}

/// Each use of an address in `frame`, with its offset and the block where its path stopped being able to
/// return; unless some use is on a path that can.
fn cold_uses(f: &Function, frame: Local) -> Option<Vec<(Use, i64, Block)>> {
    let mut can_return = SideTable::<Block, bool>::new(f.block_bound());
    let mut pending: Vec<Block> = f.blocks().filter(|&block| f.opcode(f.terminator(block)) == Opcode::RET).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut can_return[block], true) {
            pending.extend(f.predecessors(block));
        }
    }
    if !can_return[f.entry()] {
        return None;
    }
    let dominators = f.analysis::<Dominators>();
    let mut starts = SideTable::<Block, Block>::new(f.block_bound());
    for &block in dominators.preorder().iter().filter(|&&block| !can_return[block]) {
        starts[block] = dominators.parent(block).and_then(|parent| starts[parent].get()).unwrap_or(block);
    }

    let mut uses = Vec::new();
    let mut addresses: Vec<_> =
        f.values().filter(|&value| f.as_local(value) == Some(frame)).map(|at| (at, 0)).collect();
    while let Some((address, offset)) = addresses.pop() {
        for at in f.uses(address) {
            match f.free_step(f.user(at)).filter(|&(base, _)| base == address) {
                Some((_, distance)) => addresses.push((f.user(at), offset + distance)),
                None => uses.push((at, offset, starts[f.block_of(f.user(at))].get()?)),
            }
        }
    }
    Some(uses)
}

/// Whether one of `starts` can follow another or itself, and so would find a new frame in place of the old.
fn lead_to_each_other(f: &Function, starts: &[Block]) -> bool {
    let mut seen = SideTable::<Block, bool>::new(f.block_bound());
    let mut pending: Vec<Block> = starts.iter().flat_map(|&start| f.successors(start)).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut seen[block], true) {
            pending.extend(f.successors(block));
        }
    }
    starts.iter().any(|&start| seen[start])
}

/// Whether it passes arguments on the stack, or has code that a moved `$sp` or a new opcode would disturb.
fn needs_frame_anyway(f: &Function) -> bool {
    let disturbed = Effects::MOVES_STACK | Effects::VOLATILE | Effects::READS_STATUS;
    f.all_instructions().any(|instruction| match f.opcode(instruction) {
        Opcode::CALL => f.operands(instruction).len() > fuel::ARGUMENT_REGISTERS,
        _ => f.effects(instruction).intersects(disturbed),
    })
}
