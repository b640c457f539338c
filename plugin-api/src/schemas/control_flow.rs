//! Block order and dominance.

use smallvec::SmallVec;

use crate::ir::{Block, Body, Handle};

const UNREACHED: u32 = u32::MAX;

crate::schema! {
    /// The reachable blocks in depth-first postorder.
    pub struct Postorder("postorder", 1) {
        blocks: Block,
    }
}

impl Postorder {
    /// Computes it, for a pass that has just changed the edges.
    pub fn of(body: &Body) -> Self {
        if body.is_one_block() {
            return Self { blocks: vec![body.entry()].into() };
        }
        let mut seen = SmallVec::<[bool; 256]>::from_elem(false, body.block_bound());
        seen[body.entry().index()] = true;
        Self { blocks: search(body, |_, block| !std::mem::replace(&mut seen[block.index()], true)).into() }
    }

    /// The blocks, successors first.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The blocks, each before its successors except along a back edge.
    pub fn reversed(&self) -> impl ExactSizeIterator<Item = Block> + '_ {
        self.blocks.iter().rev().copied()
    }
}

impl crate::Function<'_> {
    /// The analysis `postorder`, which the pass must require. For one block it is quicker not to ask.
    pub fn postorder(&self) -> Postorder {
        if self.is_one_block() { Postorder::of(self) } else { self.analysis() }
    }
}

struct DepthFirst {
    preorder: Vec<Block>,
    postorder: Vec<Block>,
    /// Each block's place in `preorder`.
    number: Vec<u32>,
    /// The number of each numbered block's parent in the search.
    parent: Vec<u32>,
}

/// The postorder of a depth-first search, which follows an edge if `is_new(source, target)`.
#[inline]
fn search(body: &Body, mut is_new: impl FnMut(Block, Block) -> bool) -> Vec<Block> {
    // Each block, with those of its successors that have not been looked at.
    let open = |block| {
        let mut successors = body.successors(block);
        (block, [successors.next().unwrap_or_default(), successors.next().unwrap_or_default()])
    };
    let mut postorder = Vec::with_capacity(body.block_bound());
    let mut stack = Vec::with_capacity(body.block_bound());
    let (mut block, mut ahead) = open(body.entry());
    loop {
        let next = ahead[0];
        ahead = [ahead[1], Block::NONE];
        if next == Block::NONE {
            postorder.push(block);
            let Some(outer) = stack.pop() else { return postorder };
            (block, ahead) = outer;
        } else if is_new(block, next) {
            stack.push((block, ahead));
            (block, ahead) = open(next);
        }
    }
}

impl DepthFirst {
    fn of(body: &Body) -> Self {
        let bound = body.block_bound();
        let (mut preorder, mut parent) = (Vec::with_capacity(bound), Vec::with_capacity(bound));
        let mut number = vec![UNREACHED; bound];
        preorder.push(body.entry());
        parent.push(0);
        number[body.entry().index()] = 0;
        let postorder = search(body, |source, block| {
            let is_new = number[block.index()] == UNREACHED;
            if is_new {
                parent.push(number[source.index()]);
                number[block.index()] = preorder.len() as u32;
                preorder.push(block);
            }
            is_new
        });
        Self { preorder, postorder, number, parent }
    }

    /// The number of each numbered block's immediate dominator, by the Semi-NCA algorithm.
    fn immediate_dominators(&self, body: &Body) -> Vec<u32> {
        let count = self.preorder.len() as u32;
        let mut semi: Vec<u32> = (0..count).collect();
        // The least semidominator on the compressed path from each block up to `ancestor`.
        let mut least = semi.clone();
        let mut ancestor = self.parent.clone();
        let mut path = Vec::new();
        for current in (1..count).rev() {
            for predecessor in body.predecessors(self.preorder[current as usize]) {
                let start = self.number[predecessor.index()];
                if start == UNREACHED {
                    continue;
                }
                let mut top = start;
                while top > current && ancestor[top as usize] > current {
                    path.push(top);
                    top = ancestor[top as usize];
                }
                while let Some(below) = path.pop() {
                    least[below as usize] = least[below as usize].min(least[top as usize]);
                    ancestor[below as usize] = ancestor[top as usize];
                    top = below;
                }
                semi[current as usize] = semi[current as usize].min(least[start as usize]);
            }
            least[current as usize] = semi[current as usize];
        }
        let mut dominator = self.parent.clone();
        // Each block also knows one far ancestor, laid out so that any climb takes logarithmic time.
        let (mut far, mut depth) = (ancestor, least);
        (far[0], depth[0]) = (0, 0);
        for current in 1..count as usize {
            let mut above = dominator[current] as usize;
            while above > semi[current] as usize {
                above = if far[above] > semi[current] { far[above] } else { dominator[above] } as usize;
            }
            let leap = far[above] as usize;
            let joins_leaps = depth[above] - depth[leap] == depth[leap] - depth[far[leap] as usize];
            (dominator[current], depth[current]) = (above as u32, depth[above] + 1);
            far[current] = if joins_leaps { far[leap] } else { above as u32 };
        }
        dominator
    }
}

crate::schema! {
    /// The dominator tree of the reachable blocks. A block that is newer counts as unreachable.
    pub struct Dominators("dominators", 1) {
        parents: Block,
        /// Where each block's subtree starts and ends in `preorder`.
        spans: [u32; 2],
        preorder: Block,
    }
}

impl Dominators {
    /// Computes it, for a pass that has just changed the edges.
    pub fn of(body: &Body) -> Self {
        if body.is_one_block() {
            let mut spans = vec![[UNREACHED, 0]; body.entry().index() + 1];
            spans[body.entry().index()] = [0, 1];
            return Self { parents: Vec::new().into(), spans: spans.into(), preorder: vec![body.entry()].into() };
        }
        let search = DepthFirst::of(body);
        let numbers = search.immediate_dominators(body);
        let mut parents = vec![Block::NONE; body.block_bound()];
        for (block, &number) in search.preorder.iter().zip(&numbers).skip(1) {
            parents[block.index()] = search.preorder[number as usize];
        }
        let mut sizes = vec![1; body.block_bound()];
        for block in &search.postorder {
            if let Some(parent) = parents[block.index()].get() {
                sizes[parent.index()] += sizes[block.index()];
            }
        }
        // While children are placed, a span's end is the next free place in its subtree.
        let mut spans = vec![[UNREACHED, 0]; body.block_bound()];
        let mut preorder = search.preorder;
        for &block in search.postorder.iter().rev() {
            let start = parents[block.index()].get().map_or(0, |parent| {
                spans[parent.index()][1] += sizes[block.index()];
                spans[parent.index()][1] - sizes[block.index()]
            });
            spans[block.index()] = [start, start + 1];
            preorder[start as usize] = block;
        }
        Self { parents: parents.into(), spans: spans.into(), preorder: preorder.into() }
    }

    #[inline]
    fn span(&self, block: Block) -> [u32; 2] {
        self.spans.get(block.index()).copied().unwrap_or([UNREACHED, 0])
    }

    /// Whether some path leads from the entry to `block`.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.span(block)[0] != UNREACHED
    }

    /// The immediate dominator of `block`.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parents.get(block.index())?.get()
    }

    /// Whether `b` is reachable, and every path to it passes `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let [start, end] = self.span(a);
        (start..end).contains(&self.span(b)[0])
    }

    /// The reachable blocks, each straight before those that it dominates. Siblings stand in
    /// reverse postorder, so in a reducible graph only back edges lead to an earlier block.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The place of a reachable `block` in [`Self::preorder`].
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.span(block)[0]
    }

    /// The reachable `block` and all that it dominates, in preorder.
    pub fn subtree(&self, block: Block) -> &[Block] {
        let [start, end] = self.span(block);
        &self.preorder[start as usize..end as usize]
    }

    /// The blocks that the reachable `block` immediately dominates.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        let mut rest = &self.subtree(block)[1..];
        std::iter::from_fn(move || {
            let child = *rest.first()?;
            rest = &rest[self.subtree(child).len()..];
            Some(child)
        })
    }

    /// The nearest block that dominates both of two reachable blocks.
    pub fn common(&self, mut a: Block, b: Block) -> Block {
        while let Some(parent) = self.parent(a).filter(|_| !self.dominates(a, b)) {
            a = parent;
        }
        a
    }
}

crate::schema! {
    /// For each block, the joins where its dominance ends.
    pub struct DominanceFrontiers("dominance-frontiers", 1) {
        /// Pairs of a block and a member of its frontier, sorted.
        pairs: [Block; 2],
    }
}

impl DominanceFrontiers {
    /// Computes them from the tree.
    pub fn of(body: &Body, dominators: &Dominators) -> Self {
        let mut pairs = Vec::new();
        let mut last_join = vec![Block::NONE; body.block_bound()];
        for &join in dominators.preorder() {
            let stop = dominators.parent(join);
            for predecessor in body.predecessors(join).filter(|&block| dominators.is_reachable(block)) {
                let mut runner = Some(predecessor);
                while let Some(block) = runner.filter(|block| runner != stop && last_join[block.index()] != join) {
                    last_join[block.index()] = join;
                    pairs.push([block, join]);
                    runner = dominators.parent(block);
                }
            }
        }
        pairs.sort_unstable();
        Self { pairs: pairs.into() }
    }

    /// The frontier of `block`.
    pub fn frontier(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        let start = self.pairs.partition_point(|pair| pair[0] < block);
        self.pairs[start..].iter().take_while(move |pair| pair[0] == block).map(|pair| pair[1])
    }
}

#[cfg(test)]
mod tests;
