//! `jump-threading`: sends an edge past a branch whose outcome is known on that edge.
//!
//! The outcome comes from the arguments that the edge passes (the tag of an `Option`, the result of
//! `&&`) or from the branches just before it. The edges that agree share one copy of the block.
//! It never copies the head of a loop.

use swayopt_plugin::*;

use crate::arrival::Arrival;
use crate::edits::{edge_for, is_free, is_used_once};

pub const PASS: Pass = Pass::function("jump-threading", "Skip branches whose outcome is known on an edge", run)
    .category("scalar")
    .options(&[PassOption::new("limit", "The most instructions to duplicate for one branch", OptionDefault::Number(4))])
    .followed_by(&["simplify-cfg", "instcombine"]);

/// Each round sees the constants that the one before brought together.
const ROUND_LIMIT: usize = 4;
/// Larger blocks are not examined, however little of them would be copied.
const BLOCK_LIMIT: usize = 64;

fn run(f: &mut Function) {
    if f.blocks().all(|block| f.incoming(block).len() < 2) {
        return;
    }
    let limit = f.option("limit");
    for _ in 0..ROUND_LIMIT {
        let order = Postorder::of(f);
        if order.blocks().len() != f.blocks().count() {
            f.erase_unreachable();
        }
        let heads_loop = loop_heads(f, &order);
        let candidates = order.blocks().iter().copied().filter(|&block| !heads_loop[block]);
        let plans: Vec<_> = candidates.filter_map(|block| Some((block, plan(f, block, limit, &heads_loop)?))).collect();
        if plans.is_empty() {
            return;
        }
        // Successors go first, so that a copy starts with the edges that were planned for its original.
        let mut copies = Vec::new();
        plans.into_iter().for_each(|(block, groups)| thread(f, block, groups, &mut copies));
        repair(f, copies);
        f.erase_unreachable();
    }
}

fn loop_heads(f: &Function, order: &Postorder) -> SideTable<Block, bool> {
    let (mut is_seen, mut heads_loop) =
        (SideTable::<Block, bool>::new(f.block_bound()), SideTable::new(f.block_bound()));
    for block in order.reversed() {
        heads_loop[block] = f.predecessors(block).any(|source| !is_seen[source]);
        is_seen[block] = true;
    }
    heads_loop
}

/// The edges into `block` for which the next branch is true, and those for which it is false.
fn plan(f: &Function, block: Block, limit: usize, heads_loop: &SideTable<Block, bool>) -> Option<[Vec<Edge>; 2]> {
    let end = Some(f.terminator(block)).filter(|_| f.incoming(block).len() > 1)?;
    // A block that only leads to the branch is copied first, and the branch's own block after it.
    let jump = (f.opcode(end) == Opcode::BR).then_some(Edge { branch: end, slot: 0 });
    let deciding = jump.map_or(block, |jump| f.target(jump));
    let branch = Some(f.terminator(deciding)).filter(|&branch| f.opcode(branch) == Opcode::CBR)?;
    let condition = f.operand(branch, 0);
    if let Some(jump) = jump
        && (f.args(block).is_empty() || heads_loop[deciding] || Arrival::by(f, &[jump]).truth(condition).is_some())
    {
        return None;
    }
    let mut groups = [Vec::new(), Vec::new()];
    for &edge in f.incoming(block) {
        let path = [edge, jump.unwrap_or(edge)];
        if let Some(truth) = Arrival::by(f, &path[..1 + usize::from(jump.is_some())]).truth(condition) {
            groups[usize::from(!truth)].push(edge);
        }
    }
    let keeps_original = groups[0].len() + groups[1].len() < f.incoming(block).len();
    let versions = groups.iter().filter(|group| !group.is_empty()).count();
    let duplicates = (versions + usize::from(keeps_original)).checked_sub(1).filter(|_| versions > 0)?;
    let size = copied_size(f, block)? + if jump.is_some() { copied_size(f, deciding)? } else { 0 };
    (duplicates * size <= limit && (duplicates > 0 || jump.is_none())).then_some(groups)
}

/// About how many instructions a copy of `block` adds once its branch is gone.
fn copied_size(f: &Function, block: Block) -> Option<usize> {
    let end = f.terminator(block);
    let test = (f.opcode(end) == Opcode::CBR).then(|| f.strip_casts(f.operand(end, 0)));
    let size = |value| match f.opcode(value) {
        _ if value == end || is_free(f, value) => 0,
        opcode if opcode.is_comparison() && Some(value) == test && is_used_once(f, value) => 0,
        Opcode::LOAD | Opcode::STORE => 1,
        opcode if opcode.is_binary() => 1,
        _ => 1 + f.operands(value).len(),
    };
    f.instructions(block).nth(BLOCK_LIMIT).is_none().then(|| f.instructions(block).map(size).sum())
}

/// Gives each group of edges its own copy of `block`, and adds each value's copy to `copies`.
fn thread(f: &mut Function, block: Block, groups: [Vec<Edge>; 2], copies: &mut Vec<[Value; 2]>) {
    remake_addresses(f, block);
    for (truth, edges) in [true, false].into_iter().zip(groups).filter(|(_, edges)| !edges.is_empty()) {
        let cloned = f.clone_blocks(f.id(), &[block], block);
        let copy = cloned.blocks[0];
        for edge in edges {
            let args = f.edge_args(edge).to_vec();
            f.set_edge(edge, copy, &args);
        }
        if f.opcode(f.terminator(copy)) == Opcode::CBR {
            f.take_edge(edge_for(f.terminator(copy), truth));
        }
        copies.extend(cloned.values);
    }
}

/// Makes the casts and constant addresses of `block` again wherever another block uses them. As
/// block arguments they would cost a move, and hide what they point at.
fn remake_addresses(f: &mut Function, block: Block) {
    for value in f.instructions_reversed(block).filter(|&value| is_free(f, value)).collect::<Vec<_>>() {
        let operands = f.operands(value).to_vec();
        for at in f.uses(value).filter(|&at| f.block_of(f.user(at)) != block).collect::<Vec<_>>() {
            let remade = f.before(f.user(at)).like(value, &operands);
            f.set_use(at, remade);
        }
    }
}

/// Makes each use outside a copied block see the original or a copy, whichever ran.
fn repair(f: &mut Function, mut copies: Vec<[Value; 2]>) {
    copies.sort_unstable();
    let mut ssa = SsaBuilder::default();
    for versions in copies.chunk_by(|a, b| a[0] == b[0]) {
        let (original, block) = (versions[0][0], f.block_of(versions[0][0]));
        let outside: Vec<_> = f.uses(original).filter(|&at| f.block_of(f.user(at)) != block).collect();
        if outside.is_empty() {
            continue;
        }
        let variable = ssa.variable(f.ty(original));
        for value in versions.iter().map(|pair| pair[1]).chain([original]) {
            ssa.define(variable, f.block_of(value), value);
        }
        for at in outside {
            let reaching = ssa.on_entry(f, variable, f.block_of(f.user(at)));
            f.set_use(at, reaching);
        }
    }
    ssa.finish(f, &Dominators::of(f));
}
