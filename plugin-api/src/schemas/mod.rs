//! The results of the bundled analyses.

mod control_flow;

pub use control_flow::{DominanceFrontiers, Dominators, Postorder};
