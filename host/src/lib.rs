//! An optimiser for Sway IR.

pub mod ir;
pub mod session;
