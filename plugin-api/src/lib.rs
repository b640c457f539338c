//! Write a pass for swayopt, the optimiser for Sway IR.
//!
//! A plugin is a `cdylib` that exports [`Pass`] descriptors. A pass reads a [`Function`] or a
//! [`Module`] in place and edits it through the host, in safe Rust.

#![deny(unsafe_code)]
#![warn(missing_docs)]

#[doc(hidden)]
pub mod abi;
mod analysis;
mod builder;
mod context;
mod export;
mod function;
mod ir;
mod manifest;
mod module;
mod pass;
mod schemas;
mod tools;

pub use abi::Cloned;
pub use abi::Column;
#[doc(hidden)]
pub use analysis::schema_hash;
pub use analysis::{Facts, Schema};
pub use builder::Builder;
pub use context::Remark;
#[doc(hidden)]
pub use export::run_caught;
pub use function::Function;
pub use ir::*;
#[doc(hidden)]
pub use manifest::Manifest;
pub use module::{FunctionRef, Module};
pub use pass::{OptionDefault, Pass, PassOption};
pub use schemas::*;
pub use tools::*;
