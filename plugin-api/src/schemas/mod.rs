//! The results of the bundled analyses.

mod control_flow;
mod cost;

pub use control_flow::{DominanceFrontiers, Dominators, Postorder};
pub use cost::Cost;
