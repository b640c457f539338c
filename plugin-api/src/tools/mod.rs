//! Logic that many passes need.

mod address;
mod side_table;
mod worklist;

pub use side_table::SideTable;
pub use worklist::Worklist;
