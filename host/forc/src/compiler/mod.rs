//! The stock Sway compiler, opened up between IR generation and the back end.

pub mod back_end;
pub mod front_end;
pub mod libraries;
pub mod project;
mod purity;
pub mod tests;
mod toolchain;

/// The version of every Sway crate that we link. A test holds it to `Cargo.toml`.
pub const FORC_VERSION: &str = "0.72.1";

/// The Sway compiler recurses on the nesting of expressions and on the length of paths through a
/// function, so every thread that runs it gets this much stack. Only touched pages cost memory.
pub const STACK_BYTES: usize = 1 << 30;
