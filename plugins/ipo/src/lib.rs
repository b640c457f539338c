//! Passes that work across functions.

#![forbid(unsafe_code)]

mod calls;
mod constant_arguments;
mod constant_fields;
mod dead_arguments;
mod dedup;
mod dispatch;
mod fingerprint;
mod heat;
mod inline;
mod merge_similar;
mod merge_tails;
mod no_return;
mod outline;
mod price;
mod promote;
mod sequence;

swayopt_plugin::export_passes![
    inline::PASS,
    dedup::RELEASE,
    dedup::DEBUG,
    constant_arguments::PASS,
    constant_fields::PASS,
    dead_arguments::PASS,
    no_return::PASS,
    promote::PASS,
    inline::specialize::PASS,
    dispatch::PASS,
    merge_similar::PASS,
    merge_tails::PASS,
    outline::PASS,
];
