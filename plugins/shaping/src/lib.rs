//! Passes that give the IR the shape that the FuelVM back end compiles best.
//!
//! They run after all other optimisation, in the order of the list below: what they leave is cheaper
//! to run, but harder to analyse.

#![forbid(unsafe_code)]

mod address;
mod branches;
mod goal;
mod order_functions;
mod pack_frame;
mod select;
mod share;

swayopt_plugin::export_passes![pack_frame::PASS, select::PASS, branches::PASS, share::PASS, order_functions::PASS];
