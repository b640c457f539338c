//! `value-ranges`: the bounds and bits of each word, with what branches and passed checks imply.

use swayopt_plugin::*;

pub const PASS: Pass = Pass::function_analysis::<ValueRanges>("The range and known bits of each word", compute)
    .requires(&[Dominators::NAME, Flags::NAME, CallBounds::NAME]);

fn compute(f: &Function) -> Facts {
    ValueRanges::of(f, &f.analysis(), &f.analysis::<Flags>().states(f), &f.analysis()).into()
}
