//! All tests but those of the IR files, one module for each topic.

mod arenas;
mod interpreter;
mod loops;
mod reference;
mod text;
