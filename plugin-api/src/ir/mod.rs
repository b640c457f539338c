//! The records of the IR. The host owns them; a pass reads them in place.

mod asm;
mod body;
mod census;
mod constant;
mod effects;
mod handle;
mod opcode;
mod symbol;
mod tables;
mod types;

pub use asm::{AsmData, AsmOp, AsmSlot, Mnemonic, Register};
pub use body::{BlockData, Body, LocalData, Node, Placement, Position, UseData};
pub use census::Census;
pub use constant::{ConstantData, ConstantKind, number_in};
pub use effects::{Access, Accesses, Effects, MAX_OBJECT_SIZE, PlainOpcode};
pub use handle::{Asm, Block, Constant, Edge, FunctionId, Global, Handle, Local, Metadata, Name, Type, Use, Value};
pub use opcode::Opcode;
pub use symbol::{FunctionFlags, GlobalData, GlobalKind, ModuleKind, Param, ParamFlags, Signature, Symbols};
pub use tables::{Table, Tables, Target};
pub use types::{Field, TypeData, TypeKind};

/// Declares an integer newtype with named values. Unlike an enum, it can gain values in a later
/// host without breaking a built plugin.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident($int:ty) { $($(#[$item_doc:meta])* $item:ident = $number:expr,)* }) => {
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, PartialEq, Eq, Hash, abi_stable::StableAbi)]
        pub struct $name(pub $int);

        impl $name {
            $($(#[$item_doc])* pub const $item: Self = Self($number);)*
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match *self {
                    $(Self::$item => out.write_str(stringify!($item)),)*
                    Self(other) => write!(out, "{}({other})", stringify!($name)),
                }
            }
        }
    };
}

/// Declares a set of flags that can cross the ABI.
macro_rules! flag_set {
    ($(#[$doc:meta])* $name:ident { $($(#[doc = $item_doc:literal])* $item:ident = $bits:expr,)* }) => {
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, abi_stable::StableAbi)]
        pub struct $name(u32);

        bitflags::bitflags! {
            impl $name: u32 { $($(#[doc = $item_doc])* const $item = $bits;)* }
        }
    };
}

pub(crate) use {flag_set, open_enum};
