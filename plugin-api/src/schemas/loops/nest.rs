//! The walk that finds which loop holds each block.

use crate::ir::{Block, Body, Handle};

/// How the loops of a function nest. A loop is all that reaches a back edge without passing its target.
pub(crate) struct Nest {
    /// The header of the innermost loop around each block, or around each header's own loop.
    pub parents: Vec<Block>,
    pub is_header: Vec<bool>,
}

impl Nest {
    /// `inner_first` has each reachable block before the headers of its loops. `may_hold(header, block)`
    /// bounds each loop, and so also says which edges go back.
    pub fn of(body: &Body, inner_first: impl Iterator<Item = Block>, may_hold: impl Fn(Block, Block) -> bool) -> Self {
        let mut parents = vec![Block::NONE; body.block_bound()];
        // A shortcut towards the outermost header found so far.
        let mut outermost = parents.clone();
        let mut is_header = vec![false; body.block_bound()];
        let mut pending = Vec::new();
        for header in inner_first {
            let sources = |block| body.predecessors(block).filter(|&source| may_hold(header, source));
            pending.extend(sources(header));
            is_header[header.index()] = !pending.is_empty();
            while let Some(mut block) = pending.pop() {
                while let Some(outer) = outermost[block.index()].get() {
                    outermost[block.index()] = header;
                    block = outer;
                }
                if block != header {
                    (parents[block.index()], outermost[block.index()]) = (header, header);
                    pending.extend(sources(block));
                }
            }
        }
        Self { parents, is_header }
    }
}
