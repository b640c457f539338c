//! Analyses of control flow and cost.

#![forbid(unsafe_code)]

mod control_flow;

swayopt_plugin::export_passes![control_flow::POSTORDER, control_flow::DOMINATORS, control_flow::FRONTIERS];
