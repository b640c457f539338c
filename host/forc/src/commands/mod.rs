//! One module for each subcommand.

pub mod build;
pub mod compare;
pub mod fuzz;
pub mod identify;
pub mod ir;
pub mod run;
mod shared;
pub mod speed;
pub mod test;
mod test_report;
pub mod tune;
pub mod verify;
