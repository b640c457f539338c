//! Tests of the `opt` command, one module for each topic.

mod checking;
mod files;
mod flags;
mod fuzz;
mod hints;
mod loader;
mod probing;
mod scheduler;
#[path = "../support/mod.rs"]
mod support;
mod views;
