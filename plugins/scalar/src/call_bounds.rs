//! `call-bounds`: the range of each function's result and parameters, such as the tags of an enum.

use swayopt_plugin::*;

pub const PASS: Pass = Pass::module_analysis::<CallBounds>("The ranges of results and parameters", |module| {
    CallBounds::of(module, &CallGraph::unordered(module)).into()
});
