//! Passes that give the IR the shape that the FuelVM back end compiles best.
//!
//! All but `expand-log` run after all other optimisation, in the order of the list below: what they leave is cheaper
//! to run, but harder to analyse.

#![forbid(unsafe_code)]

mod branches;
mod build_words;
mod cold_frames;
mod configurables;
mod expand_log;
mod goal;
mod order_functions;
mod pack_frame;
mod select;
mod share;
mod trim_data;

/// Whether the module is for the FuelVM. A pass that writes its opcodes leaves any other alone.
fn is_for_fuel(tables: &swayopt_plugin::Tables) -> bool {
    tables.target.register_bits == swayopt_plugin::Target::FUEL.register_bits
}

swayopt_plugin::export_passes![
    expand_log::PASS,
    configurables::PASS,
    trim_data::PASS,
    pack_frame::PASS,
    cold_frames::PASS,
    select::PASS,
    branches::PASS,
    share::PASS,
    build_words::PASS,
    order_functions::PASS
];
