//! The IR that the host owns. Its records, and the methods that read them, are in `swayopt_plugin`.

mod asm_effects;
mod blocks;
mod construct;
mod copy;
pub mod effects;
pub mod eval;
mod function;
mod interner;
mod metadata;
mod module;

pub use asm_effects::is_known_mnemonic;
pub use function::{FunctionState, Room};
pub use interner::{Interner, LimitError, MAX_TYPE_DEPTH};
pub use metadata::{MetadataTable, Metadatum};
pub use module::Module;
