//! `forc-opt` as a user runs it, on packages that need no standard library.
//! One test binary, because each links the whole Sway compiler.

mod build;
mod compare;
mod measure;
mod record;
mod run;
mod sandbox;
mod test;
