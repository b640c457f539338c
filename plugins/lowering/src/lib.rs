//! The passes that make a module legal for the back end.
//!
//! Each is right alone and in any order. In the order of the list below, they leave only forms that
//! `check-target` accepts.

#![forbid(unsafe_code)]

mod arg_demotion;
mod back_end;
mod check_target;
mod const_demotion;
mod in_place;
mod keep_traps;
mod lower_copies;
mod lower_data;
mod lower_globals;
mod lower_init_aggr;
mod lower_quirks;
mod lower_returns;
mod memory;
mod misc_demotion;
mod ret_demotion;
mod values;

swayopt_plugin::export_passes![
    lower_init_aggr::PASS,
    const_demotion::PASS,
    misc_demotion::PASS,
    lower_globals::PASS,
    arg_demotion::PASS,
    ret_demotion::PASS,
    lower_copies::PASS,
    lower_returns::PASS,
    lower_quirks::PASS,
    keep_traps::PASS,
    lower_data::PASS,
    check_target::PASS,
];
