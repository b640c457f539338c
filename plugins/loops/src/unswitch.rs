//! `loop-unswitch`: takes a branch whose condition no iteration changes out of an innermost loop, by
//! making a version of the loop for each way.
//!
//! A version whose way leaves the loop is only the code up to there. The condition must be made
//! outside the loop already: see `licm`.

use rustc_hash::FxHashSet;
use swayopt_plugin::*;

use crate::edits::{Copier, preheader, size};

pub const PASS: Pass = Pass::function("loop-unswitch", "Take branches that no iteration changes out of a loop", run)
    .category("loops")
    .options(&[PassOption::new("growth", "The most VM instructions that one loop may gain", OptionDefault::Number(32))])
    .requires(&[Loops::NAME])
    .after(&["licm"])
    .followed_by(&["simplify-cfg", "instcombine"]);

/// How many conditions of one loop are weighed.
const CONDITION_LIMIT: usize = 4;

fn run(f: &mut Function) {
    for _ in 0..CONDITION_LIMIT {
        let loops = f.analysis::<Loops>();
        let plans: Vec<_> = loops.innermost().filter_map(|it| Some((it, choose(f, &loops, it)?))).collect();
        if plans.is_empty() {
            return;
        }
        let entries: Vec<_> = plans.iter().map(|&(it, _)| preheader(f, &loops, it)).collect();
        let mut copier = Copier::default();
        plans.iter().for_each(|&(it, _)| copier.watch(f, loops.blocks(it)));
        for (&(it, condition), entry) in plans.iter().zip(entries) {
            let (blocks, args) = (loops.blocks(it), f.operands(entry).to_vec());
            let copies = copier.copy(f, blocks, blocks[blocks.len() - 1]).blocks;
            for (version, slot) in [(blocks, 0), (&copies[..], 1)] {
                for &block in version {
                    if tested(f, block) == Some(condition) {
                        f.take_edge(Edge { branch: f.terminator(block), slot });
                    }
                }
            }
            let mut b = f.before(entry);
            let condition = b.coerce(condition, Type::BOOL);
            b.cbr(condition, (it.header, &args), (copies[0], &args));
            f.erase(entry);
        }
        copier.finish(f);
        f.erase_unreachable();
    }
}

fn tested(f: &Function, block: Block) -> Option<Value> {
    let branch = f.terminator(block);
    (f.opcode(branch) == Opcode::CBR).then(|| f.strip_casts(f.operand(branch, 0)))
}

fn choose(f: &Function, loops: &Loops, it: Loop) -> Option<Value> {
    let mut conditions = Vec::new();
    for condition in loops.blocks(it).iter().filter_map(|&block| tested(f, block)) {
        let is_fixed = loops.is_invariant(f, it, condition) && !f.opcode(condition).is_constant();
        if is_fixed && conditions.len() <= CONDITION_LIMIT && !conditions.contains(&condition) {
            conditions.push(condition);
        }
    }
    // The versions are weighed again for the other conditions, so each of those halves the allowance.
    let allowance = f.option::<u64>("growth") >> conditions.len().checked_sub(1)?;
    let allowed = size(f, loops.blocks(it)) + allowance;
    conditions.into_iter().find(|&condition| {
        [0, 1].map(|slot| version_size(f, loops, it, condition, slot)).iter().sum::<u64>() <= allowed
    })
}

/// The size of what is left of `it` when every branch on `condition` takes `slot`.
fn version_size(f: &Function, loops: &Loops, it: Loop, condition: Value, slot: u32) -> u64 {
    let mut reached = FxHashSet::from_iter([it.header]);
    let mut total = 0;
    for &block in loops.blocks(it) {
        if reached.contains(&block) {
            let is_decided = tested(f, block) == Some(condition);
            reached
                .extend(f.outgoing(block).filter(|edge| !is_decided || edge.slot == slot).map(|edge| f.target(edge)));
            total += size(f, &[block]);
        }
    }
    total
}
