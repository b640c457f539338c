library;

pub use ::codec::*;
pub use ::ops::*;
