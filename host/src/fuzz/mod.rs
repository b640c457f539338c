//! Tests passes on generated programs.

mod generate;

pub use generate::generate;
pub(crate) use generate::{INPUT_WORDS, interesting_word};
