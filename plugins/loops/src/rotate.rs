//! `loop-rotate`: moves the test of a loop from its top to its bottom, and puts a copy before it.
//!
//! ```text
//! while i < n { body }      becomes      if i < n { do { body } while i < n }
//! ```
//!
//! An iteration then takes one jump, and the body is sure to run once the loop is entered. The test is
//! that of the loop's counter, or else a way out that does not just revert.

use swayopt_plugin::*;

use crate::edits::{Copier, HEIGHT_LIMIT, only, retarget, size};

pub const PASS: Pass = Pass::function("loop-rotate", "Move the test of a loop to its bottom", run)
    .category("loops")
    .options(&[PassOption::new("limit", "The most VM instructions that a test may have", OptionDefault::Number(8))])
    .requires(&[Loops::NAME, RevertOnly::NAME])
    .followed_by(&["simplify-cfg", "instcombine", "gvn"]);

fn run(f: &mut Function) {
    let loops = f.analysis::<Loops>();
    if loops.all().is_empty() {
        return;
    }
    let (cold, limit) = (f.analysis::<RevertOnly>(), f.option::<u64>("limit"));
    let is_wanted = |&it: &Loop| {
        let leaves = |block| f.successors(block).any(|next| !loops.contains(it, next) && !cold.contains(next));
        let is_at_top = match loops.counter(f, it) {
            Some(counter) => !counter.tests_next && loops.back_edges(f, it).all(|edge| f.source(edge) != it.header),
            None => leaves(it.header) && !loops.back_edges(f, it).any(|edge| leaves(f.source(edge))),
        };
        it.height <= HEIGHT_LIMIT && is_at_top && size(f, &[it.header]) <= limit
    };
    let chosen: Vec<_> = loops.all().iter().copied().filter(is_wanted).collect();
    rotate(f, &loops, &chosen);
}

/// Rotates `chosen`, in which outer loops come first. The header of each has a way out and no back edge.
pub fn rotate(f: &mut Function, loops: &Loops, chosen: &[Loop]) {
    let mut copier = Copier::default();
    chosen.iter().for_each(|it| copier.watch(f, &[it.header]));
    for &it in chosen {
        let entries: Vec<_> = loops.entries(f, it).collect();
        let guard = copier.copy(f, &[it.header], f.source(entries[0])).blocks[0];
        entries.into_iter().for_each(|edge| retarget(f, edge, guard));
    }
    copier.finish(f);
    chosen.iter().for_each(|it| merge_into_predecessor(f, it.header));
}

fn merge_into_predecessor(f: &mut Function, block: Block) {
    let Some(edge) = only(f.incoming(block).iter().copied()).filter(|edge| f.opcode(edge.branch) == Opcode::BR) else {
        return;
    };
    let pairs: Vec<_> = f.args(block).iter().copied().zip(f.edge_args(edge).iter().copied()).collect();
    let (Some(first), true) = (f.first(block), pairs.iter().all(|&(arg, value)| f.ty(arg) == f.ty(value))) else {
        return;
    };
    pairs.into_iter().for_each(|(arg, value)| f.replace_uses(arg, value));
    let predecessor = f.source(edge);
    f.erase(edge.branch);
    f.move_tail(first, predecessor);
    f.erase_blocks(&[block]);
}
