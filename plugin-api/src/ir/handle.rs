//! Typed indices into the host's arenas.
//!
//! A handle stays valid until its item is erased or the pass returns. Handles into the module's
//! tables have no order, since their numbers depend on what other functions have interned.

use abi_stable::StableAbi;
use bytemuck::{Pod, Zeroable};

/// An index into one of the host's arenas.
pub trait Handle: Copy + Eq {
    /// The handle of the item at `index`.
    fn at(index: usize) -> Self;
    /// The item's place in its arena, for use in dense side tables.
    fn index(self) -> usize;
}

macro_rules! handles {
    ($($(#[$attribute:meta])* $name:ident;)*) => {$(
        $(#[$attribute])*
        #[repr(transparent)]
        #[derive(Clone, Copy, PartialEq, Eq, Hash, StableAbi, Pod, Zeroable)]
        pub struct $name(pub u32);

        impl $name {
            /// Stands for "no item" in a record.
            pub const NONE: Self = Self(u32::MAX);

            /// The handle, unless it is [`Self::NONE`].
            #[inline]
            pub fn get(self) -> Option<Self> {
                (self != Self::NONE).then_some(self)
            }
        }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                Self::NONE
            }
        }

        impl Handle for $name {
            #[inline]
            fn at(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl From<$name> for u64 {
            #[inline]
            fn from(handle: $name) -> u64 {
                handle.0.into()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(out, "{}({})", stringify!($name), self.0 as i32)
            }
        }
    )*};
}

handles! {
    /// An instruction, a block argument or a constant of one function.
    #[derive(PartialOrd, Ord)]
    Value;
    /// A basic block of one function.
    #[derive(PartialOrd, Ord)]
    Block;
    /// A stack variable of one function.
    #[derive(PartialOrd, Ord)]
    Local;
    /// One operand position of one instruction. It lasts until that instruction's operand list is
    /// rewritten, which includes a change to the arguments of a block that it branches to.
    Use;
    /// A function of the module.
    #[derive(PartialOrd, Ord)]
    FunctionId;
    /// A global, a configurable or a storage key.
    #[derive(PartialOrd, Ord)]
    Global;
    /// An interned type: equal handles mean equal types.
    Type;
    /// An interned constant of any type.
    Constant;
    /// An interned name.
    Name;
    /// The interned body of an asm block.
    Asm;
    /// A piece of metadata, such as a source span.
    Metadata;
}

/// A way out of a block. Both edges of a `cbr` may reach one block, so a pair of blocks would not do.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, StableAbi, Pod, Zeroable)]
pub struct Edge {
    /// The terminator.
    pub branch: Value,
    /// 0 for a `br` and the true edge of a `cbr`; 1 for the false edge.
    pub slot: u32,
}

impl Edge {
    /// The other edge of a `cbr`.
    #[inline]
    pub fn sibling(self) -> Self {
        Self { slot: 1 - self.slot, ..self }
    }
}
