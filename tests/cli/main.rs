//! Tests of the `opt` command, one module for each topic.

mod authoring;
mod checking;
mod examples;
mod files;
mod flags;
mod fuzz;
mod hints;
mod loader;
mod probing;
mod scheduler;
#[path = "../support/mod.rs"]
mod support;
mod targets;
mod tuning;
mod views;
