//! `loops`: the analysis behind [`Loops`].

use swayopt_plugin::*;

pub const PASS: Pass =
    Pass::function_analysis::<Loops>("Natural loops, with their induction variables and trip counts", run)
        .requires(&[Dominators::NAME])
        .reads_only_control_flow();

fn run(f: &Function) -> Facts {
    Loops::of(f, &f.analysis()).into()
}
