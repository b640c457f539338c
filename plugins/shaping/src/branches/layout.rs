//! Chooses which way round each branch goes.
//!
//! The back end emits blocks in the reverse postorder of a search that takes true edges first. So the
//! polarities decide the whole layout, and with it which jumps are needed.

/// A block, by its number in the caller's list.
#[derive(Clone, Copy, Default)]
pub struct Node {
    /// How many of `successors` it has.
    pub ways: usize,
    pub successors: [usize; 2],
    /// The worth of a jump along each edge, or for a block that returns, of one to the epilogue.
    pub jumps: [u64; 2],
    /// The worth of the condition, when the branch jumps along each edge.
    pub conditions: [u64; 2],
}

/// How many blocks the search may visit, for each block of the function and in all.
const STEPS_PER_BLOCK: usize = 64;
const SPARE_STEPS: usize = 1 << 16;

/// Gives, for each node with two ways, the edge that its conditional jump should take. `guesses` is
/// where the search starts, and node 0 is the entry.
pub fn choose(nodes: &[Node], guesses: Vec<usize>) -> Vec<usize> {
    let mut search = Search { nodes, taken: guesses, seen: Vec::new(), stack: Vec::new() };
    let mut trials = STEPS_PER_BLOCK + SPARE_STEPS / nodes.len();
    let mut best = search.worth();
    let mut improved = true;
    while std::mem::take(&mut improved) {
        for index in (0..nodes.len()).filter(|&index| nodes[index].ways == 2) {
            if trials == 0 {
                return search.taken;
            }
            trials -= 1;
            search.taken[index] ^= 1;
            let worth = search.worth();
            if worth < best {
                (best, improved) = (worth, true);
            } else {
                search.taken[index] ^= 1;
            }
        }
    }
    search.taken
}

struct Search<'a> {
    nodes: &'a [Node],
    taken: Vec<usize>,
    seen: Vec<bool>,
    stack: Vec<(usize, usize)>,
}

impl Search<'_> {
    /// The worth of all conditions and unconditional jumps, as the back end would lay the blocks out.
    fn worth(&mut self) -> u64 {
        self.seen.clear();
        self.seen.resize(self.nodes.len(), false);
        self.stack.push((0, 0));
        let (mut total, mut following) = (0, None);
        while let Some((index, tried)) = self.stack.last_mut() {
            let (index, node) = (*index, &self.nodes[*index]);
            let taken = self.taken[index];
            if *tried < node.ways {
                let next = node.successors[*tried ^ taken];
                *tried += 1;
                if !std::mem::replace(&mut self.seen[next], true) {
                    self.stack.push((next, 0));
                }
                continue;
            }
            let other = if node.ways == 2 { taken ^ 1 } else { 0 };
            let falls_through = following == (node.ways > 0).then_some(node.successors[other]);
            total += node.conditions[taken] + if falls_through { 0 } else { node.jumps[other] };
            following = Some(index);
            self.stack.pop();
        }
        total
    }
}
