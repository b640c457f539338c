//! Block order and dominance, for the host to cache. The algorithms are in the plugin API, since a
//! pass that has just changed the edges runs them itself.

use swayopt_plugin::{DominanceFrontiers, Dominators, Pass, Postorder};

pub const POSTORDER: Pass =
    Pass::function_analysis::<Postorder>("The reachable blocks, successors first", |f| Postorder::of(f).into())
        .reads_only_control_flow();

pub const DOMINATORS: Pass =
    Pass::function_analysis::<Dominators>("The dominator tree", |f| Dominators::of(f).into()).reads_only_control_flow();

pub const FRONTIERS: Pass =
    Pass::function_analysis::<DominanceFrontiers>("The joins where each block's dominance ends", |f| {
        DominanceFrontiers::of(f, &f.analysis()).into()
    })
    .requires(&["dominators"])
    .reads_only_control_flow();
