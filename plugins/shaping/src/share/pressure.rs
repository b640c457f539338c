//! How many registers are in use at each point of a function.
//!
//! Points number the instructions along the dominator tree's preorder. A value is taken to be live
//! from its definition to its last use, and to the end of each loop that it enters.

use std::ops::Range;

use swayopt_plugin::{Block, Dominators, Function, SideTable, Value};

/// How many loops around a use are looked at.
const DEPTH_LIMIT: usize = 16;

/// The points of a function's reachable instructions.
pub struct Line {
    /// The instruction at each point.
    pub instructions: Vec<Value>,
    points: SideTable<Value, usize>,
    starts: SideTable<Block, usize>,
    /// For each block, the header of the innermost loop whose points include it.
    innermost: SideTable<Block, Block>,
    /// For each header, the last point of its loop and the header of the loop around it.
    loops: SideTable<Block, (usize, Block)>,
}

impl Line {
    pub fn of(f: &Function, dominators: &Dominators) -> Self {
        let mut line = Self {
            instructions: Vec::with_capacity(f.instruction_count()),
            points: SideTable::new(f.value_bound()),
            starts: SideTable::new(f.block_bound()),
            innermost: SideTable::new(f.block_bound()),
            loops: SideTable::new(f.block_bound()),
        };
        for &block in dominators.preorder() {
            line.starts[block] = line.instructions.len();
            f.args(block).iter().for_each(|&arg| line.points[arg] = line.instructions.len());
            for instruction in f.instructions(block) {
                line.points[instruction] = line.instructions.len();
                line.instructions.push(instruction);
            }
        }
        let mut open = Block::NONE;
        for &block in dominators.preorder() {
            while open != Block::NONE && line.loops[open].0 < line.starts[block] {
                open = line.loops[open].1;
            }
            let sources = f.predecessors(block).filter(|&source| dominators.is_reachable(source));
            let last = sources.map(|source| line.points[f.terminator(source)]).max();
            if let Some(last) = last.filter(|&last| last >= line.starts[block]) {
                line.loops[block] = (last, open);
                open = block;
            }
            line.innermost[block] = open;
        }
        line
    }

    pub fn point(&self, value: Value) -> usize {
        self.points[value]
    }

    /// The headers of the loops around `block`, innermost first.
    pub fn headers(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        std::iter::successors(self.innermost[block].get(), |&header| self.loops[header].1.get()).take(DEPTH_LIMIT)
    }

    /// The point up to which a value defined at `start` must live for a use at `used`.
    pub fn live_until(&self, f: &Function, start: usize, used: usize) -> usize {
        let entered = self.headers(f.block_of(self.instructions[used])).filter(|&header| self.starts[header] > start);
        entered.map(|header| self.loops[header].0 + 1).fold(used, usize::max)
    }
}

/// A count for each point, with quick sums and maxima over ranges.
#[derive(Clone)]
pub struct Pressure {
    leaves: usize,
    /// For each node of a binary tree, what was added to its whole range.
    added: Vec<u32>,
    /// For each node, the greatest count in its range, without what its ancestors add.
    peaks: Vec<u32>,
}

impl Pressure {
    pub fn new(points: usize) -> Self {
        // A leaf is left over, so that no range is the whole of the root, and none ends past the tree.
        let leaves = (points + 1).next_power_of_two();
        Self { leaves, added: vec![0; 2 * leaves], peaks: vec![0; 2 * leaves] }
    }

    pub fn add(&mut self, range: Range<usize>) {
        let (mut low, mut high) = (self.leaves + range.start, self.leaves + range.end.min(self.leaves - 1));
        if low >= high {
            return;
        }
        // From the leaves up, so that a short range seldom reaches far.
        let (mut first, mut last) = (low / 2, (high - 1) / 2);
        while first > 0 {
            let is_adding = low < high;
            for (node, end) in [(low, low), (high - 1, high)] {
                let count = u32::from(is_adding && end % 2 == 1);
                self.added[node] += count;
                self.peaks[node] += count;
            }
            let has_changed = self.update(first) | self.update(last);
            (low, high, first, last) = (low.div_ceil(2), high / 2, first / 2, last / 2);
            if !has_changed && !is_adding {
                return;
            }
        }
    }

    /// Says whether the peak of `node` has changed with those below it.
    fn update(&mut self, node: usize) -> bool {
        let peak = self.added[node] + self.peaks[2 * node].max(self.peaks[2 * node + 1]);
        std::mem::replace(&mut self.peaks[node], peak) != peak
    }

    pub fn peak(&self, range: Range<usize>) -> u32 {
        self.peak_below(1, 0..self.leaves, &range)
    }

    fn peak_below(&self, node: usize, span: Range<usize>, range: &Range<usize>) -> u32 {
        if range.start <= span.start && span.end <= range.end {
            self.peaks[node]
        } else if range.start.max(span.start) < range.end.min(span.end) {
            let middle = span.start.midpoint(span.end);
            let left = self.peak_below(2 * node, span.start..middle, range);
            self.added[node] + left.max(self.peak_below(2 * node + 1, middle..span.end, range))
        } else {
            0
        }
    }
}

#[test]
fn peaks_are_those_of_plain_counts() {
    let mut random = fastrand::Rng::with_seed(1);
    for points in 1..70 {
        let (mut pressure, mut counts) = (Pressure::new(points), vec![0; points]);
        let mut range = || {
            let start = random.usize(..=points);
            start..random.usize(start..=points)
        };
        for _ in 0..100 {
            let (added, asked) = (range(), range());
            pressure.add(added.clone());
            counts[added].iter_mut().for_each(|count| *count += 1);
            assert_eq!(pressure.peak(asked.clone()), counts[asked].iter().copied().max().unwrap_or(0));
        }
    }
}
