//! An optimiser for Sway IR.
