//! What all functions of a module share.

use abi_stable::{
    StableAbi,
    std_types::{RArc, RSlice, RString, RVec},
};

use super::{AsmData, ConstantData, Handle, Name, PlainOpcode, Symbols, TypeData};

/// The machine that the module is compiled for.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct Target {
    /// The width of a register.
    pub register_bits: u32,
    /// Whether `string<N>` is rounded up to whole words.
    pub pads_strings: bool,
}

impl Target {
    /// The FuelVM.
    pub const FUEL: Self = Self { register_bits: 64, pads_strings: true };
    /// The EVM.
    pub const EVM: Self = Self { register_bits: 256, pads_strings: true };
}

/// Interned items: those that all threads share, then those that one function has added.
#[doc(hidden)]
#[repr(C)]
#[derive(Clone, Debug, StableAbi)]
pub struct Table<T> {
    pub shared: RArc<RVec<T>>,
    pub added: RVec<T>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { shared: RArc::new(RVec::new()), added: RVec::new() }
    }
}

impl<T> Table<T> {
    #[inline]
    pub fn get(&self, index: usize) -> &T {
        let shared = self.shared.as_slice();
        shared.get(index).unwrap_or_else(|| &self.added[index - shared.len()])
    }

    #[inline]
    pub fn bound(&self) -> usize {
        self.shared.len() + self.added.len()
    }
}

/// A module's types, constants, names, asm bodies and declarations.
#[repr(C)]
#[derive(Clone, Debug, StableAbi)]
pub struct Tables {
    /// The machine that the module is compiled for.
    pub target: Target,
    #[doc(hidden)]
    pub types: Table<TypeData>,
    #[doc(hidden)]
    pub constants: Table<ConstantData>,
    #[doc(hidden)]
    pub names: Table<RString>,
    #[doc(hidden)]
    pub asms: Table<AsmData>,
    #[doc(hidden)]
    pub symbols: RArc<Symbols>,
    /// By the number of each opcode.
    #[doc(hidden)]
    pub opcodes: RSlice<'static, PlainOpcode>,
}

impl Tables {
    /// The text of `name`.
    #[inline]
    pub fn text(&self, name: Name) -> &str {
        self.names.get(name.index())
    }
}
