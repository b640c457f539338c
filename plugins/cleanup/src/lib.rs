//! Passes that remove dead code and needless control flow.

#![forbid(unsafe_code)]

mod dce;
mod globals_dce;
mod simplify_cfg;

swayopt_plugin::export_passes![dce::PASS, globals_dce::PASS, simplify_cfg::PASS];
