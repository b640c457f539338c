//! Tests passes on generated programs, and shrinks what they fail on.

mod case;
mod generate;
mod orders;
mod reduce;
mod shrink;

pub use case::{Case, Failure, FailureKind, Tester};
pub use generate::{INPUT_WORDS, generate, generate_with_chain, interesting_word};
pub use orders::Orders;
pub(crate) use orders::{every_optimisation, vary_option};
pub use reduce::{reduce_module, reduce_pipeline};
