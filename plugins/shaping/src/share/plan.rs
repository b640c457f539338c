//! Decides which demands share a register.
//!
//! Each demand starts as a group of its own. Neighbouring groups of one recipe then merge, nearest
//! first, wherever that pays and a register is free between them.

use swayopt_plugin::{Block, Dominators, Frequencies, Function, Price};

use super::{
    demands::{Base, Demand, Demands, Recipe},
    pressure::{Line, Pressure},
};
use crate::goal::Goal;

/// How far up the dominator tree a value may move in one merge.
const CLIMB_LIMIT: usize = 64;

/// Consecutive demands of one recipe, served by one register.
#[derive(Clone, Copy)]
pub struct Group {
    /// The index of the demand at the other end of the group. Only the two ends are kept current.
    pub other_end: usize,
    /// The point before which the value is built.
    pub start: usize,
    /// The point of its last use.
    end: usize,
    /// Whether this demand is in one group with the one before it.
    continues: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    /// Take a demand out of its loops.
    Hoist,
    /// Close the gap after a demand.
    Merge,
}

pub struct Plan {
    /// For each recipe, a group for each of its demands.
    pub groups: Vec<Vec<Group>>,
    /// The worth of the instructions saved.
    pub gain: u64,
    /// Whether more registers would have saved more.
    pub is_cramped: bool,
}

pub struct Planner<'p, 'a> {
    pub f: &'p Function<'a>,
    pub line: &'p Line,
    pub demands: &'p Demands,
    pub dominators: &'p Dominators,
    pub frequencies: &'p Frequencies,
    pub goal: Goal,
}

impl Planner<'_, '_> {
    /// The best sharing that keeps at most `registers` in use.
    pub fn plan(&self, registers: u32) -> Plan {
        let demands = self.demands;
        let alone = |(index, demand): (usize, &Demand)| Group {
            other_end: index,
            start: demand.point,
            end: demand.point,
            continues: false,
        };
        let groups = demands.costly.iter().map(|(_, all)| all.iter().enumerate().map(alone).collect()).collect();
        let mut plan = Plan { groups, gain: 0, is_cramped: false };
        let mut pressure = demands.pressure.clone();

        // The hottest demands leave their loops first. Then the gaps close, shortest for their worth first.
        let mut gaps = Vec::new();
        for (place, (recipe, all)) in demands.costly.iter().enumerate() {
            for (index, demand) in all.iter().enumerate() {
                if self.outside_loops(*recipe, demand.point) != demand.point {
                    gaps.push((Step::Hoist, u64::MAX - self.weight(demand.point), place, index));
                }
                if let Some(next) = all.get(index + 1) {
                    let saved = self.worth(next.point).min(self.worth(demand.point));
                    gaps.push((
                        Step::Merge,
                        ((next.point - demand.point) as u64) * Frequencies::ONCE * 64 / saved,
                        place,
                        index,
                    ));
                }
            }
        }
        gaps.sort_unstable();
        for (kind, _, place, index) in gaps {
            let (recipe, _) = demands.costly[place];
            if kind == Step::Merge {
                self.merge(&mut plan, &mut pressure, registers, recipe, place, index);
            } else {
                self.hoist(&mut plan, &mut pressure, registers, &demands.costly[place], place, index);
            }
        }
        plan
    }

    fn block_at(&self, point: usize) -> Block {
        self.f.block_of(self.line.instructions[point])
    }

    fn weight(&self, point: usize) -> u64 {
        self.frequencies.weight(self.block_at(point))
    }

    /// The worth of one instruction at `point`.
    fn worth(&self, point: usize) -> u64 {
        self.goal.worth(Price::simple(1), self.weight(point))
    }

    /// Whether `recipe` can be built at `point` although the program would not have, without overflowing.
    fn can_speculate(&self, recipe: Recipe, point: usize) -> bool {
        let is_before =
            |valid: usize| valid < point && self.dominators.dominates(self.block_at(valid), self.block_at(point));
        recipe.offset >= 0
            && match recipe.base {
                Base::Value(base) => self.demands.valid_after[base].is_some_and(is_before),
                _ => true,
            }
    }

    /// The least often run of `point` and the ends of the blocks that lead into the loops around it.
    fn outside_loops(&self, recipe: Recipe, point: usize) -> usize {
        let block = self.block_at(point);
        let headers = self.line.headers(block).filter(|&header| self.dominators.dominates(header, block));
        let before = headers.filter_map(|header| self.dominators.parent(header));
        let ends = before.map(|block| self.line.point(self.f.terminator(block)));
        let points = ends.filter(|&end| self.can_speculate(recipe, end));
        points.fold(point, |best, outer| if self.weight(outer) < self.weight(best) { outer } else { best })
    }

    /// Builds a lone demand before its loop, as one with the previous demand if that is there already.
    fn hoist(
        &self,
        plan: &mut Plan,
        pressure: &mut Pressure,
        registers: u32,
        costly: &(Recipe, Vec<Demand>),
        place: usize,
        index: usize,
    ) {
        let point = costly.1[index].point;
        let start = self.outside_loops(costly.0, point);
        let end = self.line.live_until(self.f, start, point);
        let groups = &mut plan.groups[place];
        let is_there = index > 0 && groups[index - 1].start == start && groups[index - 1].end >= end;
        if !is_there && pressure.peak(start..end) >= registers {
            plan.is_cramped = true;
            return;
        }
        plan.gain += self.worth(point) - if is_there { 0 } else { self.worth(start) };
        let first = if is_there { groups[index - 1].other_end } else { index };
        let end = if is_there { groups[index - 1].end } else { end };
        groups[index].continues = is_there;
        join(groups, first, index, start, end);
        if !is_there {
            pressure.add(start..end);
        }
    }

    /// Merges the group that ends at demand `index` with the next, if that pays.
    fn merge(
        &self,
        plan: &mut Plan,
        pressure: &mut Pressure,
        registers: u32,
        recipe: Recipe,
        place: usize,
        index: usize,
    ) {
        let groups = &mut plan.groups[place];
        let (left, right) = (groups[index], groups[index + 1]);
        if right.continues {
            return;
        }
        let [early, late] = if left.start <= right.start { [left, right] } else { [right, left] };
        let above = std::iter::successors(Some(self.block_at(early.start)), |&block| self.dominators.parent(block));
        let covers_both = |&block: &Block| self.dominators.dominates(block, self.block_at(late.start));
        let Some(block) = above.take(CLIMB_LIMIT).find(covers_both) else { return };
        let start = match block == self.block_at(early.start) {
            true => early.start,
            false => self.line.point(self.f.terminator(block)),
        };
        if start != early.start && !self.can_speculate(recipe, start) {
            return;
        }
        let gain = (self.worth(left.start) + self.worth(right.start)).saturating_sub(self.worth(start));
        if gain == 0 {
            return;
        }
        let last = left.end.max(right.end);
        let end = self.line.live_until(self.f, start, last.min(self.line.instructions.len() - 1)).max(last);
        let added = [start..early.start, early.end..late.start, last..end];
        if added.iter().any(|range| pressure.peak(range.clone()) >= registers) {
            plan.is_cramped = true;
            return;
        }
        added.into_iter().for_each(|range| pressure.add(range));
        plan.gain += gain;
        join(groups, left.other_end, right.other_end, start, end);
    }
}

/// Makes the demands from `first` to `last` one group.
fn join(groups: &mut [Group], first: usize, last: usize, start: usize, end: usize) {
    groups[first] = Group { other_end: last, start, end, ..groups[first] };
    groups[last] = Group { other_end: first, start, end, ..groups[last] };
}
