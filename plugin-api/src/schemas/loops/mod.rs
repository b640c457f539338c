//! The natural loops of a function, and how they nest.

mod induction;
mod nest;

use bytemuck::{Pod, Zeroable};
pub use induction::{Comparison, Counter, Induction};
pub(super) use nest::Nest;

use crate::{Dominators, ir::*};

const NOWHERE: u32 = u32::MAX;

/// A header, and all the blocks that reach one of its back edges without passing it.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Loop {
    /// The block that every entry and every back edge reaches.
    pub header: Block,
    /// How many loops hold it, besides itself.
    pub depth: u32,
    /// How deep loops nest in it; 0 for an innermost one.
    pub height: u32,
    start: u32,
    end: u32,
}

crate::schema! {
    /// The natural loops. A cycle with several entries is none, and a block that is newer than the
    /// analysis is in none. Induction variables and trip counts are read from the function on demand.
    pub struct Loops("loops", 1) {
        loops: Loop,
        /// The reachable blocks, ordered so that those of each loop stand together.
        blocks: Block,
        /// Each block's place in `blocks`.
        places: u32,
    }
}

impl Loops {
    /// Those of a function without loops.
    pub fn none() -> Self {
        Self { loops: Vec::new().into(), blocks: Vec::new().into(), places: Vec::new().into() }
    }

    /// Computes them, for a pass that has just changed the edges.
    pub fn of(body: &Body, dominators: &Dominators) -> Self {
        let goes_back = |&block: &Block| body.predecessors(block).any(|source| dominators.dominates(block, source));
        if !dominators.preorder().iter().any(goes_back) {
            return Self::none();
        }
        let bound = body.block_bound();
        let inner_first = || dominators.preorder().iter().rev().copied();
        let Nest { parents, is_header } =
            Nest::of(body, inner_first(), |header, block| dominators.dominates(header, block));
        let (mut sizes, mut heights) = (vec![1_u32; bound], vec![0; bound]);
        for block in inner_first() {
            if let Some(header) = parents[block.index()].get() {
                sizes[header.index()] += sizes[block.index()];
                let height = heights[block.index()] + u32::from(is_header[block.index()]);
                heights[header.index()] = height.max(heights[header.index()]);
            }
        }

        let (mut loops, mut blocks, mut places) = (Vec::new(), dominators.preorder().to_vec(), vec![NOWHERE; bound]);
        // The next free place and the depth inside each header's loop, and last outside all loops.
        let mut insides = vec![(0, 0); bound + 1];
        for &block in dominators.preorder() {
            let (free, depth) = &mut insides[parents[block.index()].index().min(bound)];
            let (start, depth) = (*free, *depth);
            *free += sizes[block.index()];
            (blocks[start as usize], places[block.index()]) = (block, start);
            if is_header[block.index()] {
                let height = heights[block.index()];
                insides[block.index()] = (start + 1, depth + 1);
                loops.push(Loop { header: block, depth, height, start, end: start + sizes[block.index()] });
            }
        }
        Self { loops: loops.into(), blocks: blocks.into(), places: places.into() }
    }

    /// Every loop, each before those inside it.
    pub fn all(&self) -> &[Loop] {
        &self.loops
    }

    /// The loops that hold no other.
    pub fn innermost(&self) -> impl Iterator<Item = Loop> + '_ {
        self.loops.iter().copied().filter(|it| it.height == 0)
    }

    /// The blocks of `it`, inner loops included, each after those that dominate it.
    pub fn blocks(&self, it: Loop) -> &[Block] {
        &self.blocks[it.start as usize..it.end as usize]
    }

    /// The instructions of `it`, each after its operands.
    pub fn instructions<'a>(&'a self, body: &'a Body, it: Loop) -> impl Iterator<Item = Value> + 'a {
        self.blocks(it).iter().flat_map(|&block| body.instructions(block))
    }

    /// Whether `block` is in `it`.
    #[inline]
    pub fn contains(&self, it: Loop, block: Block) -> bool {
        self.places.get(block.index()).is_some_and(|place| (it.start..it.end).contains(place))
    }

    /// Whether `value` is a constant, or is made outside `it`.
    #[inline]
    pub fn is_invariant(&self, body: &Body, it: Loop, value: Value) -> bool {
        !self.contains(it, body.block_of(value))
    }

    /// Whether an iteration of `it` can repeat a block: in an inner loop, or in a cycle with several entries.
    pub fn has_inner_cycle(&self, body: &Body, it: Loop) -> bool {
        self.blocks(it).iter().any(|&block| {
            let earlier = it.start + 1..=self.places[block.index()];
            body.successors(block)
                .any(|next| self.places.get(next.index()).is_some_and(|place| earlier.contains(place)))
        })
    }

    /// The edges into `it`.
    pub fn entries<'a>(&'a self, body: &'a Body, it: Loop) -> impl Iterator<Item = Edge> + 'a {
        body.incoming(it.header).iter().copied().filter(move |&edge| !self.contains(it, body.source(edge)))
    }

    /// The edges that start another iteration of `it`.
    pub fn back_edges<'a>(&'a self, body: &'a Body, it: Loop) -> impl Iterator<Item = Edge> + 'a {
        body.incoming(it.header).iter().copied().filter(move |&edge| self.contains(it, body.source(edge)))
    }

    /// The edges out of `it`.
    pub fn exits<'a>(&'a self, body: &'a Body, it: Loop) -> impl Iterator<Item = Edge> + 'a {
        let edges = self.blocks(it).iter().flat_map(|&block| body.outgoing(block));
        edges.filter(move |&edge| !self.contains(it, body.target(edge)))
    }
}
