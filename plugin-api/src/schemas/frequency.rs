//! Which blocks can only revert, and how often each block is expected to run.

use super::{Postorder, loops::Nest};
use crate::ir::{Block, Body, Handle, Opcode};

crate::schema! {
    /// The blocks from which no path returns. Their gas does not matter. A call just before a `revert`
    /// is taken to end the context with a result.
    pub struct RevertOnly("revert-only", 1) {
        marks: u8,
    }
}

impl RevertOnly {
    /// Computes it, for a pass that has just changed the edges.
    pub fn of(body: &Body) -> Self {
        let is_exit =
            |&block: &Block| !matches!(body.opcode(body.terminator(block)), Opcode::BR | Opcode::CBR | Opcode::REVERT);
        let mut marks = vec![1_u8; body.block_bound()];
        let mut pending: Vec<Block> = body.blocks().filter(is_exit).collect();
        while let Some(block) = pending.pop() {
            if std::mem::take(&mut marks[block.index()]) == 1 {
                pending.extend(body.predecessors(block));
            }
        }
        Self { marks: marks.into() }
    }

    /// Whether no path from `block` returns. A block that is newer than the analysis might.
    #[inline]
    pub fn contains(&self, block: Block) -> bool {
        self.marks.get(block.index()) == Some(&1)
    }
}

crate::schema! {
    /// A guess at how often each block runs in one call: a branch goes each way equally often, unless
    /// one way can only revert, and a loop goes round eight times.
    pub struct Frequencies("block-frequency", 1) {
        weights: u32,
        loop_depths: u32,
    }
}

impl Frequencies {
    /// The weight of the entry block.
    pub const ONCE: u64 = 256;
    const TRIPS: u32 = 8;
    /// Deeper loops count as this deep.
    const MAX_DEPTH: u32 = 4;

    /// Computes them, for a pass that has just changed the edges.
    pub fn of(body: &Body, order: &Postorder, revert_only: &RevertOnly) -> Self {
        let mut ranks = vec![u32::MAX; body.block_bound()];
        order.reversed().zip(0..).for_each(|(block, rank)| ranks[block.index()] = rank);
        let depths = loop_depths(body, order, &ranks);
        // Where everything reverts, as in a test that expects to, no way is colder than another.
        let is_cold = |block: Block| revert_only.contains(block) && !revert_only.contains(body.entry());

        let mut shares = vec![0_u32; body.block_bound()];
        let mut weights = shares.clone();
        shares[body.entry().index()] = Self::ONCE as u32;
        for block in order.reversed().filter(|&block| !is_cold(block)) {
            let (share, depth) = (shares[block.index()].clamp(1, Self::ONCE as u32), depths[block.index()]);
            weights[block.index()] = share * Self::TRIPS.pow(depth.min(Self::MAX_DEPTH));
            let stays = |next: &Block| !is_cold(*next) && depths[next.index()] >= depth;
            let ways = body.successors(block).filter(stays).count().max(1) as u32;
            for next in body.successors(block).filter(|next| ranks[next.index()] > ranks[block.index()]) {
                shares[next.index()] = shares[next.index()].saturating_add(share / ways);
            }
        }
        Self { weights: weights.into(), loop_depths: depths.into() }
    }

    /// Whether `block` lies in a loop.
    pub fn is_in_loop(&self, block: Block) -> bool {
        self.loop_depths.get(block.index()).is_some_and(|&depth| depth > 0)
    }

    /// How often `block` runs, in units of which [`Self::ONCE`] make one run. It is 0 for a block that
    /// is unreachable, can only revert, or is newer than the analysis.
    #[inline]
    pub fn weight(&self, block: Block) -> u64 {
        self.weights.get(block.index()).map_or(0, |&weight| weight.into())
    }
}

/// How many loops hold each block. Any edge against the order makes one, so a cycle with several entries counts.
fn loop_depths(body: &Body, order: &Postorder, ranks: &[u32]) -> Vec<u32> {
    let is_not_before = |header: Block, block: Block| (ranks[header.index()]..u32::MAX).contains(&ranks[block.index()]);
    let Nest { parents, is_header } = Nest::of(body, order.blocks().iter().copied(), is_not_before);
    let mut depths = vec![0; body.block_bound()];
    for block in order.reversed() {
        let around = parents[block.index()].get().map_or(0, |header| depths[header.index()]);
        depths[block.index()] = around + u32::from(is_header[block.index()]);
    }
    depths
}
