//! Analyses of control flow and cost.

#![forbid(unsafe_code)]

mod control_flow;
mod cost;

swayopt_plugin::export_passes![
    control_flow::POSTORDER,
    control_flow::DOMINATORS,
    control_flow::FRONTIERS,
    cost::REVERT_ONLY,
    cost::FREQUENCIES,
    cost::COST
];
