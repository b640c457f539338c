//! Where block arguments and their sources are live, and which of them can share a variable.

use std::collections::BTreeMap;

use swayopt_plugin::*;

/// A value that lives through more blocks than this shares with no other, which keeps the search linear.
const BLOCK_LIMIT: usize = 256;

/// Disjoint stretches of the code, as first and last points. Instruction `n` reads at `2n` and writes at `2n + 1`.
type Stretches = BTreeMap<u32, u32>;

/// Sets of values whose lifetimes do not overlap.
pub struct Classes {
    /// The number of each instruction; an argument has that of its block's label.
    numbers: SideTable<Value, u32>,
    labels: SideTable<Block, u32>,
    parents: SideTable<Value, Value>,
    /// The lifetime of each class by its root, once it is known; empty for one that is too long.
    lifetimes: SideTable<Value, Option<Stretches>>,
    /// The last value that was found live on entry to each block.
    visited: SideTable<Block, Value>,
}

impl Classes {
    /// Every value in a class of its own.
    pub fn new(f: &Body) -> Self {
        let (mut numbers, mut labels) = (SideTable::new(f.value_bound()), SideTable::new(f.block_bound()));
        let mut next = 0;
        for block in f.blocks() {
            labels[block] = next;
            f.args(block).iter().for_each(|&arg| numbers[arg] = next);
            for instruction in f.instructions(block) {
                next += 1;
                numbers[instruction] = next;
            }
            next += 1;
        }
        Self { numbers, labels, parents: SideTable::new(0), lifetimes: SideTable::new(0), visited: SideTable::new(0) }
    }

    /// The value that stands for the class of `value`.
    pub fn root(&self, mut value: Value) -> Value {
        while let Some(parent) = self.parents[value].get() {
            value = parent;
        }
        value
    }

    /// Joins the classes of two values unless their lifetimes overlap, and tells whether they are one now.
    pub fn try_join(&mut self, f: &Body, a: Value, b: Value) -> bool {
        let mut roots = [self.root(a), self.root(b)];
        if roots[0] == roots[1] {
            return true;
        }
        let mut lifetimes = roots.map(|root| self.lifetimes[root].take().unwrap_or_else(|| self.lifetime(f, root)));
        if lifetimes[0].len() > lifetimes[1].len() {
            roots.reverse();
            lifetimes.reverse();
        }
        let [mut small, mut large] = lifetimes;
        let overlaps =
            |(&first, &last): (&u32, &u32)| large.range(..=last).next_back().is_some_and(|(_, &end)| end >= first);
        if !small.is_empty() && !small.iter().any(overlaps) {
            large.extend(std::mem::take(&mut small));
            self.parents[roots[0]] = roots[1];
        }
        (self.lifetimes[roots[0]], self.lifetimes[roots[1]]) = (Some(small), Some(large));
        self.parents[roots[0]] == roots[1]
    }

    fn lifetime(&mut self, f: &Body, value: Value) -> Stretches {
        let (home, born) = (f.block_of(value), 2 * self.numbers[value] + 1);
        let mut stretches = Stretches::from([(born, born)]);
        // Blocks in which it is live up to a point.
        let mut pending: Vec<_> = f.users(value).map(|user| (f.block_of(user), 2 * self.numbers[user])).collect();
        while let Some((block, until)) = pending.pop() {
            let first = if block == home { born } else { 2 * self.labels[block] };
            let last = stretches.entry(first).or_insert(first);
            *last = until.max(*last);
            if block != home && std::mem::replace(&mut self.visited[block], value) != value {
                pending
                    .extend(f.incoming(block).iter().map(|edge| (f.source(*edge), 2 * self.numbers[edge.branch] + 1)));
            }
            if stretches.len() > BLOCK_LIMIT {
                return Stretches::new();
            }
        }
        stretches
    }
}
