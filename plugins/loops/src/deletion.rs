//! `loop-deletion`: removes an innermost loop that only counts, and computes what it leaves behind.
//!
//! A sum that grows by a fixed amount becomes a product, which overflows exactly when the sum would.
//! A loop stays if it might not end, has a second way out, or holds any other effect or check.

use swayopt_plugin::*;

use crate::collapse::{Counted, Evidence, for_each_counted};

pub const PASS: Pass = Pass::function("loop-deletion", "Remove loops that only count", run)
    .category("loops")
    .requires(&[Loops::NAME, Dominators::NAME, Flags::NAME, ValueRanges::NAME])
    .followed_by(&["simplify-cfg", "correlated-propagation", "dce"]);

fn run(f: &mut Function) {
    for_each_counted(f, plan, |f, counted, ()| {
        let (entry, skipped) = counted.enter(f);
        counted.collapse(f, entry, skipped);
    });
}

fn plan(f: &Function, evidence: &Evidence, counted: Counted) -> Option<()> {
    let mut instructions = counted.loops.instructions(f, counted.it);
    (counted.other_exits(f).next().is_none() && instructions.all(|value| counted.can_skip(f, evidence, value)))
        .then_some(())
}
