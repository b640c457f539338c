//! Passes that remove dead code and needless control flow.

#![forbid(unsafe_code)]

mod certain_traps;
mod dce;
mod globals_dce;
mod simplify_cfg;

swayopt_plugin::export_passes![certain_traps::PASS, dce::PASS, globals_dce::PASS, simplify_cfg::PASS];
