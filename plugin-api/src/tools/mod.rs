//! Logic that many passes need.

mod address;
mod bounds;
mod call_graph;
mod side_table;
mod worklist;

pub use bounds::Bounds;
pub use call_graph::{CallGraph, CallSite};
pub use side_table::SideTable;
pub use worklist::Worklist;
