//! Passes on words and branches, and the analyses of `$flag` and of value ranges.
//!
//! Casts between word types cost nothing and change no bits, so every pass here looks through them
//! and takes no promise from a type.

#![forbid(unsafe_code)]

mod const_folding;
mod correlated_propagation;
mod edits;
mod flags;
mod fold_flags;
mod gvn;
mod instcombine;
mod sccp;
mod simplify_asm;
mod value_ranges;

swayopt_plugin::export_passes![
    flags::PASS,
    value_ranges::PASS,
    const_folding::PASS,
    correlated_propagation::PASS,
    fold_flags::PASS,
    gvn::PASS,
    instcombine::PASS,
    sccp::PASS,
    simplify_asm::PASS,
];
