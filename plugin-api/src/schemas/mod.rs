//! The results of the bundled analyses.

mod control_flow;
mod cost;
mod flags;
mod ranges;

pub use control_flow::{DominanceFrontiers, Dominators, Postorder};
pub use cost::Cost;
pub use flags::{FlagSet, FlagStates, Flags, FunctionFlagUse};
pub use ranges::ValueRanges;
