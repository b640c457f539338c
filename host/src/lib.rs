//! An optimiser for Sway IR.

pub mod ir;
pub mod session;
pub mod text;
pub mod verify;
