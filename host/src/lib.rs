//! An optimiser for Sway IR. It owns the IR and the scheduler; every pass is a plugin.
//!
//! [`optimize`] is the short way in. [`Optimizer`] takes other plugins, and gives control over a run.

pub mod check;
pub mod cli;
mod extract;
pub mod fuzz;
pub mod interpret;
pub mod ir;
mod optimizer;
pub mod pipeline;
pub mod plugins;
pub mod report;
mod schedule;
pub mod session;
pub mod text;
pub mod tune;
pub mod verify;

pub use extract::extract;
pub use ir::Module;
pub use optimizer::{Cause, Error, Optimizer, PassFailure, optimize};
pub use pipeline::{Pipeline, Request};
pub use plugins::{PluginSources, running_pass};
pub use report::Report;
pub use schedule::{Observer, PassEvent, RunOptions};
