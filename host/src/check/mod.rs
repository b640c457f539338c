//! Checks that passes preserve behaviour, by running a module before and after them.

mod abi;
mod baseline;
mod checker;
mod inputs;
mod ir_test;

pub use abi::Abi;
pub(crate) use baseline::KEPT_ROUNDS;
pub use baseline::{Baseline, Difference, TargetCoverage};
pub use checker::{Checker, Miscompile};
pub use ir_test::{IrTest, header};

use crate::interpret::Storage;

/// How the inputs of a check are made.
#[derive(Clone, Debug)]
pub struct CheckOptions {
    /// The package's ABI, which says how to call each method. Without it, call data is guessed.
    pub abi: Option<Abi>,
    /// A contract's initial storage.
    pub storage: Storage,
    /// Chooses the inputs.
    pub seed: u64,
    /// How many inputs are tried on each entry and method.
    pub rounds: u32,
    /// A run that takes more steps is left out.
    pub step_limit: u64,
}

impl Default for CheckOptions {
    fn default() -> Self {
        Self { abi: None, storage: Storage::default(), seed: 0, rounds: 64, step_limit: 2_000_000 }
    }
}
