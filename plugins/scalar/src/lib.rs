//! Passes on words and branches, and the analyses of `$flag` and of value ranges.
//!
//! Casts between word types cost nothing and change no bits, so every pass here looks through them
//! and takes no promise from a type.

#![forbid(unsafe_code)]

mod adce;
mod arrival;
mod bdce;
mod call_bounds;
mod ccp;
mod const_folding;
mod contents;
mod correlated_propagation;
mod edits;
mod flags;
mod fold_calls;
mod fold_flags;
mod gvn;
mod instcombine;
mod jump_threading;
mod merge_bytes;
mod merge_load_store;
mod merge_stores;
mod reassociate;
mod sccp;
mod simplify_asm;
mod value_ranges;
mod wide_operands;

swayopt_plugin::export_passes![
    adce::PASS,
    bdce::PASS,
    call_bounds::PASS,
    ccp::PASS,
    const_folding::PASS,
    correlated_propagation::PASS,
    flags::PASS,
    fold_calls::PASS,
    fold_flags::PASS,
    gvn::PASS,
    instcombine::PASS,
    jump_threading::PASS,
    merge_bytes::PASS,
    merge_load_store::PASS,
    merge_stores::PASS,
    reassociate::PASS,
    sccp::PASS,
    simplify_asm::PASS,
    value_ranges::PASS,
    wide_operands::PASS,
];
