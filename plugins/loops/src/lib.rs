//! Passes on loops and on block arguments, and the analysis of loops.
//!
//! A pass plans for all its loops from one analysis, and repairs SSA once, so that its time does not
//! grow with the number of loops times the size of the function.

#![forbid(unsafe_code)]

mod affine;
mod analysis;
mod collapse;
mod deletion;
mod edits;
mod idiom;
mod indvars;
mod licm;
mod liveness;
mod out_of_ssa;
mod phi_simplify;
mod place_moves;
mod reduce;
mod rotate;
mod safety;
mod speculate;
mod tail_calls;
mod unroll;
mod unswitch;

swayopt_plugin::export_passes![
    analysis::PASS,
    deletion::PASS,
    idiom::PASS,
    indvars::PASS,
    licm::PASS,
    out_of_ssa::PASS,
    phi_simplify::PASS,
    place_moves::PASS,
    reduce::PASS,
    rotate::PASS,
    speculate::PASS,
    tail_calls::PASS,
    unroll::PASS,
    unswitch::PASS,
];
