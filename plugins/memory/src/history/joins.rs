//! The regions that may have been written on the way to each join, since its immediate dominator.

use swayopt_plugin::*;

use super::{ENVIRONMENT, ENVIRONMENT_LOG, EXPOSED_LOG, History, STORAGE};
use crate::events::search_budget;

/// More regions than this, in one log at one join, are taken as one.
const REGIONS_PER_LOG: usize = 12;

/// A region goes to the iterated dominance frontier of the blocks that write it.
pub fn written_before_joins(f: &Function, history: &History, dominators: &Dominators) -> SideTable<Block, Vec<Region>> {
    if f.blocks().all(|block| f.incoming(block).len() < 2) {
        return SideTable::new(0);
    }
    let mut joins = SideTable::<Block, Vec<Region>>::new(f.block_bound());
    let frontiers = DominanceFrontiers::of(f, dominators);
    let (mut writes, mut touches) = (Vec::new(), Touches::new());
    for &block in dominators.preorder().iter().filter(|&&block| frontiers.frontier(block).next().is_some()) {
        for instruction in f.instructions(block) {
            history.alias.find_touches(f, &history.summaries, instruction, &mut touches);
            if !touches.is_empty() || f.as_call(instruction).is_some() {
                history.for_each_write(f, instruction, &touches, |region, _| writes.push((region, block)));
            }
        }
    }
    writes.sort_unstable_by_key(|&(region, block)| {
        (history.log_of(region), region.object, region.base, region.start, region.end, block)
    });
    writes.dedup();

    let mut budget = search_budget(f);
    let mut reached = SideTable::<Block, usize>::new(f.block_bound());
    let mut search = 0;
    for in_log in writes.chunk_by(|a, b| history.log_of(a.0) == history.log_of(b.0)) {
        // Past the budget, one search serves a whole log.
        let is_coarse = budget == 0 && history.log_of(in_log[0].0) != ENVIRONMENT_LOG;
        for group in in_log.chunk_by(|a, b| is_coarse || a.0 == b.0) {
            let region = if is_coarse { whole_log(history, group[0].0) } else { group[0].0 };
            let mut waiting: Vec<_> = group.iter().map(|&(_, block)| block).collect();
            search += 1;
            while let Some(block) = waiting.pop() {
                for join in frontiers.frontier(block) {
                    if std::mem::replace(&mut reached[join], search) != search {
                        budget = budget.saturating_sub(1);
                        waiting.push(join);
                        add(history, &mut joins[join], seen_from(f, dominators, join, region));
                    }
                }
            }
        }
    }
    joins
}

/// A base that is computed again after `join` held another address when the write was made.
fn seen_from(f: &Function, dominators: &Dominators, join: Block, region: Region) -> Region {
    let is_settled = |block: Block| block == Block::NONE || (block != join && dominators.dominates(block, join));
    let is_same_base = region.base.get().is_none_or(|base| is_settled(f.block_of(base)));
    if is_same_base { region } else { Region { object: region.object, ..Region::ANYWHERE } }
}

fn whole_log(history: &History, region: Region) -> Region {
    match history.log_of(region) {
        EXPOSED_LOG => Region::ANYWHERE,
        _ => Region { object: region.object, ..Region::ANYWHERE },
    }
}

/// `regions` is grouped by log, and `region` belongs to the last.
fn add(history: &History, regions: &mut Vec<Region>, region: Region) {
    let (log, whole) = (history.log_of(region), whole_log(history, region));
    if region == STORAGE || region == ENVIRONMENT {
        return regions.push(region);
    }
    if regions.last().is_some_and(|&last| last == whole || last == region) {
        return;
    }
    let others = regions.iter().rev().take_while(|&&other| history.log_of(other) == log).count();
    if others < REGIONS_PER_LOG && region != whole {
        return regions.push(region);
    }
    regions.truncate(regions.len() - others);
    regions.push(whole);
}
