//! Logic that many passes need.

mod address;
mod bounds;
mod call_graph;
mod constants;
mod price;
mod side_table;
mod ssa;
mod tidy;
mod worklist;

pub use bounds::Bounds;
pub use call_graph::{CallGraph, CallSite};
pub use price::{Price, fuel};
pub use side_table::SideTable;
pub use ssa::{SsaBuilder, Variable};
pub use worklist::Worklist;
