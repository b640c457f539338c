//! The results of the bundled analyses.

mod alias;
mod call_bounds;
mod control_flow;
mod cost;
mod flags;
mod frequency;
mod loops;
mod ranges;
mod summaries;

pub use alias::{Alias, Exposure, Object, ObjectKind, Place, Region, Touch, Touches};
pub use call_bounds::CallBounds;
pub use control_flow::{DominanceFrontiers, Dominators, Postorder};
pub use cost::Cost;
pub use flags::{FlagSet, FlagStates, Flags, FunctionFlagUse};
pub use frequency::{Frequencies, RevertOnly};
pub use loops::{Comparison, Counter, Induction, Loop, Loops};
pub use ranges::ValueRanges;
pub use summaries::{Extent, ParamUse, Summaries};
