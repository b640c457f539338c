//! Checks the fast algorithms against the definitions, on seeded random graphs.

use super::*;
use crate::ir::{BlockData, Edge, Node, Opcode, Placement, Type, Value};

/// Blocks that hold only a terminator, with up to two edges to any block but the entry.
fn random_body(random: &mut fastrand::Rng) -> Body {
    let count = random.u32(2..24);
    let mut body = Body { first_block: Block(0), ..Body::default() };
    body.block_pool.extend((0..count).map(|index| BlockData { last: Value(index), ..BlockData::default() }));
    for index in 0..count {
        let opcode = [Opcode::RET, Opcode::BR, Opcode::BR, Opcode::CBR, Opcode::CBR, Opcode::CBR][random.usize(..6)];
        let mut imm = 0;
        for slot in 0..opcode.edge_count() {
            // Favouring the next block makes the graphs deep.
            let target = if random.bool() { index % (count - 1) + 1 } else { random.u32(1..count) };
            imm |= u64::from(target) << (32 * slot);
            body.block_pool[target as usize].incoming.push(Edge { branch: Value(index), slot });
        }
        body.nodes.push(Node { opcode, marked_mut: false, ty: Type::UNIT, imm, first_operand: 0, operand_count: 0 });
        body.placements.push(Placement { block: Block(index), ..Placement::default() });
    }
    body
}

/// The blocks that the entry reaches without passing `avoided`.
fn reached_without(body: &Body, avoided: Block) -> Vec<bool> {
    let mut reached = vec![false; body.block_bound()];
    let mut pending = vec![body.entry()];
    while let Some(block) = pending.pop() {
        if block != avoided && !std::mem::replace(&mut reached[block.index()], true) {
            pending.extend(body.successors(block));
        }
    }
    reached
}

#[test]
fn dominance_matches_its_definition() {
    for seed in 0..1000 {
        let body = random_body(&mut fastrand::Rng::with_seed(seed));
        let (tree, order) = (Dominators::of(&body), Postorder::of(&body));
        let frontiers = DominanceFrontiers::of(&body, &tree);
        let all: Vec<Block> = (0..body.block_bound()).map(Block::at).collect();
        let reached = reached_without(&body, Block::NONE);
        let without: Vec<_> = all.iter().map(|&block| reached_without(&body, block)).collect();
        let dominates = |a: Block, b: Block| reached[b.index()] && !without[a.index()][b.index()];

        for &a in &all {
            assert_eq!(tree.is_reachable(a), reached[a.index()], "seed {seed}");
            let times_listed = order.blocks().iter().filter(|&&block| block == a).count();
            assert_eq!(times_listed, usize::from(reached[a.index()]), "seed {seed}");
            for &b in &all {
                assert_eq!(tree.dominates(a, b), dominates(a, b), "seed {seed}: {a:?} over {b:?}");
            }
            let ends_at = |&join: &Block| {
                body.predecessors(join).any(|source| dominates(a, source)) && (a == join || !dominates(a, join))
            };
            let expected: Vec<Block> = all.iter().copied().filter(ends_at).collect();
            assert_eq!(frontiers.frontier(a).collect::<Vec<_>>(), expected, "seed {seed}: frontier of {a:?}");
        }
        for (place, &block) in order.blocks().iter().enumerate().filter(|&(_, &block)| block != body.entry()) {
            let parent = tree.parent(block).expect("only the entry has no dominator");
            assert!(order.blocks()[place + 1..].contains(&parent), "seed {seed}");
            assert!(tree.children(parent).any(|child| child == block), "seed {seed}");
            let mut others = all.iter().filter(|&&other| other != block);
            assert!(others.all(|&other| dominates(other, block) == dominates(other, parent)), "seed {seed}");
        }
    }
}
