//! Removes needless control flow: unreachable blocks, branches that can go only one way, block
//! arguments that always get one value, blocks that only pass control on, and jumps to a block that
//! nothing else reaches.
//!
//! It copies no instruction and replaces no arithmetic, and it never sends both edges of a `cbr` to one
//! block with different arguments.

use swayopt_plugin::{Block, Edge, Function, Opcode, Pass, Postorder, SideTable, Type, Value};

pub const PASS: Pass =
    Pass::function("simplify-cfg", "Remove unreachable blocks, merge blocks and skip empty ones", run)
        .category("cleanup");

const UNREACHED: u32 = u32::MAX;

fn run(f: &mut Function) {
    while !f.is_one_block() {
        let order = Postorder::of(f);
        let mut ranks = SideTable::filled(f.block_bound(), UNREACHED);
        order.reversed().zip(0..).for_each(|(block, rank)| ranks[block] = rank);
        f.erase_all_but(order.blocks());

        // Constants flow forwards and empty blocks collapse backwards, so one round does nearly all.
        let mut changed = false;
        for block in order.reversed() {
            changed |= simplify_forwards(f, block);
        }
        for &block in order.blocks() {
            if !is_dropped(f, block) {
                changed |= fold_branch(f, block) | bypass(f, block, &ranks);
            }
        }
        if !changed {
            break;
        }
    }
}

/// Whether `block` was merged away or lost its last edge. The next round erases it.
fn is_dropped(f: &Function, block: Block) -> bool {
    block != f.entry() && f.incoming(block).is_empty()
}

/// Takes away the edges of a block that nothing reaches, so that its successors simplify in this round.
fn disconnect(f: &mut Function, block: Block) {
    if f.outgoing(block).len() > 0 {
        let code = f.u64(0);
        f.rewrite(f.terminator(block), Opcode::REVERT, Type::UNIT, 0, &[code]);
    }
}

fn simplify_forwards(f: &mut Function, block: Block) -> bool {
    if is_dropped(f, block) {
        disconnect(f, block);
        return false;
    }
    let mut changed = block != f.entry() && remove_trivial_args(f, block);
    loop {
        changed |= fold_branch(f, block);
        let branch = f.terminator(block);
        if f.opcode(branch) != Opcode::BR {
            return changed;
        }
        let next = f.target(Edge { branch, slot: 0 });
        if next == block || f.incoming(next).len() != 1 {
            return changed;
        }
        changed |= remove_trivial_args(f, next);
        let Some(first) = f.first(next).filter(|_| f.args(next).is_empty()) else { return changed };
        f.erase(branch);
        f.move_tail(first, block);
        changed = true;
    }
}

/// Turns a `cbr` that can go only one way into a `br`.
#[inline]
fn fold_branch(f: &mut Function, block: Block) -> bool {
    let branch = f.terminator(block);
    if f.opcode(branch) != Opcode::CBR {
        return false;
    }
    let [yes, no] = [0, 1].map(|slot| Edge { branch, slot });
    let taken = match f.computed_word(f.operand(branch, 0)) {
        Some(0) => no,
        Some(_) => yes,
        None if f.target(yes) == f.target(no) && f.edge_args(yes) == f.edge_args(no) => yes,
        None => return false,
    };
    f.take_edge(taken);
    true
}

/// The one value that `arg` ever gets. The front end passes `never` for any type.
fn only_source(f: &mut Function, arg: Value) -> Option<Value> {
    let ty = f.ty(arg);
    if matches!(ty, Type::UNIT | Type::NEVER) {
        return Some(f.filler(ty));
    }
    let source = {
        let mut sources = f.arg_sources(arg).filter(|&source| source != arg);
        sources.next().filter(|&first| sources.all(|other| other == first))?
    };
    match f.ty(source) {
        same if same == ty => Some(source),
        Type::NEVER => Some(f.filler(ty)),
        other if f.tables().is_word(other) && f.tables().is_word(ty) => Some(f.after(arg).coerce(source, ty)),
        _ => None,
    }
}

fn remove_trivial_args(f: &mut Function, block: Block) -> bool {
    let mut keep = Vec::new();
    for position in 0..f.args(block).len() {
        let arg = f.args(block)[position];
        if let Some(source) = only_source(f, arg) {
            f.replace_uses(arg, source);
            keep.resize(f.args(block).len(), true);
            keep[position] = false;
        }
    }
    if !keep.is_empty() {
        f.retain_args(block, &keep);
    }
    !keep.is_empty()
}

/// If `block` holds only a branch, sends each edge that is known to leave it one way straight on.
fn bypass(f: &mut Function, block: Block, ranks: &SideTable<Block, u32>) -> bool {
    let branch = f.terminator(block);
    let only_branches = f.first(block) == Some(branch) && f.opcode(branch).edge_count() > 0;
    if !only_branches || !f.args(block).iter().all(|&arg| f.users(arg).all(|user| user == branch)) {
        return false;
    }
    // Jumping past the test of a loop could give the loop a second entry, or never end.
    if f.opcode(branch) == Opcode::CBR && f.predecessors(block).any(|source| ranks[source] >= ranks[block]) {
        return false;
    }

    let mut changed = false;
    for edge in f.incoming(block).to_vec().into_iter().rev() {
        let Some((target, args)) = onward(f, edge, branch) else { continue };
        let sibling = edge.sibling();
        let meets_sibling = f.opcode(edge.branch) == Opcode::CBR && f.target(sibling) == target;
        if target != block && !(meets_sibling && f.edge_args(sibling) != args) {
            f.set_edge(edge, target, &args);
            changed = true;
        }
    }
    if is_dropped(f, block) {
        disconnect(f, block);
    }
    changed
}

/// Where `edge` goes on to, and with what, when its target holds only `branch`.
fn onward(f: &Function, edge: Edge, branch: Value) -> Option<(Block, Vec<Value>)> {
    let passed = |value: Value| {
        let is_arg = f.block_of(value) == f.block_of(branch);
        if is_arg { f.edge_args(edge)[f.imm(value) as usize] } else { value }
    };
    let slot = if f.opcode(branch) == Opcode::BR {
        0
    } else {
        let condition = passed(f.operand(branch, 0));
        let was_just_tested = f.opcode(edge.branch) == Opcode::CBR && f.operand(edge.branch, 0) == condition;
        f.known_word(condition).map(|word| u32::from(word == 0)).or(was_just_tested.then_some(edge.slot))?
    };
    let exit = Edge { branch, slot };
    Some((f.target(exit), f.edge_args(exit).iter().map(|&value| passed(value)).collect()))
}
