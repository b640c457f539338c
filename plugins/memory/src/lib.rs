//! Alias analysis, and the passes on loads, stores, copies and allocations.

#![forbid(unsafe_code)]

mod alias;
mod bulk;
mod coalesce;
mod dse;
mod events;
mod heap;
mod history;
mod mem2reg;
mod memcpyopt;
mod narrow;
mod reuse;
mod share_slots;
mod sroa;
mod summaries;
mod tagger;

swayopt_plugin::export_passes![
    alias::PASS,
    summaries::PASS,
    narrow::PASS,
    mem2reg::PASS,
    sroa::PASS,
    memcpyopt::PASS,
    dse::PASS,
    coalesce::PASS,
    heap::PASS,
    reuse::PASS,
    share_slots::PASS,
    tagger::PASS,
];
