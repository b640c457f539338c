//! `loops`: the analysis behind [`Loops`].

use swayopt_plugin::*;

pub const PASS: Pass =
    Pass::function_analysis::<Loops>("Natural loops, with their induction variables and trip counts", run)
        .requires(&[Dominators::NAME])
        .reads_only_control_flow();

fn run(f: &Function) -> Facts {
    // A header has a way in and a way back, so most small functions need no dominators.
    let has_join = f.blocks().any(|block| f.incoming(block).len() > 1);
    if has_join { Loops::of(f, &f.analysis()) } else { Loops::none() }.into()
}
