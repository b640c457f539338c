//! Stands in for the standard library: what generated code calls, for programs that pass only words.
library;

pub mod codec;
pub mod ops;
pub mod prelude;
