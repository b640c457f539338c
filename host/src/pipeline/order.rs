//! Orders the members of one stage or category by their hints.

/// An order under construction, as a graph that never has a cycle.
pub(super) struct Precedence {
    successors: Vec<Vec<usize>>,
}

impl Precedence {
    /// For `count` members, of which the first `written` keep their order whatever is hinted.
    pub fn new(count: usize, written: usize) -> Self {
        Self { successors: (1..=count).map(|next| if next < written { vec![next] } else { vec![] }).collect() }
    }

    /// Puts `first` before `second`, unless the opposite is already settled.
    pub fn try_add(&mut self, first: usize, second: usize) -> bool {
        let mut is_seen = vec![false; self.successors.len()];
        let mut pending = vec![second];
        while let Some(member) = pending.pop() {
            if member == first {
                return false;
            }
            if !std::mem::replace(&mut is_seen[member], true) {
                pending.extend(&self.successors[member]);
            }
        }
        self.successors[first].push(second);
        true
    }

    /// The members in order. Where there is a choice, the lowest number comes first.
    pub fn sorted(&self) -> Vec<usize> {
        let mut waits_for = vec![0_usize; self.successors.len()];
        self.successors.iter().flatten().for_each(|&member| waits_for[member] += 1);
        let mut ready: std::collections::BTreeSet<_> = (0..waits_for.len()).filter(|&it| waits_for[it] == 0).collect();
        let mut order = Vec::new();
        while let Some(member) = ready.pop_first() {
            order.push(member);
            for &next in &self.successors[member] {
                waits_for[next] -= 1;
                if waits_for[next] == 0 {
                    ready.insert(next);
                }
            }
        }
        order
    }
}
