//! What a call to each function can do.

use bytemuck::{Pod, Zeroable};

use crate::{Function, ir::*};

/// Bytes counted from a pointer: `start..end`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Extent {
    /// The first byte.
    pub start: i64,
    /// One past the last byte.
    pub end: i64,
}

impl Extent {
    /// No bytes.
    pub const EMPTY: Self = Self { start: i64::MAX, end: i64::MIN };
    /// Any bytes of the object, before or after the pointer.
    pub const ALL: Self = Self { start: i64::MIN, end: i64::MAX };

    /// Whether it holds no byte.
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    /// The least extent that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// What a function does with one parameter, its callees included.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct ParamUse {
    /// What it may read through the parameter.
    pub read: Extent,
    /// What it may write through the parameter.
    pub written: Extent,
    /// Non-zero if it may store, return or look at the address itself. Accesses through such copies
    /// show in the function's effects, as `READS_ANY_MEMORY` and `WRITES_ANY_MEMORY`.
    pub captured: u64,
}

impl ParamUse {
    /// Nothing is known.
    pub const UNKNOWN: Self = Self { read: Extent::ALL, written: Extent::ALL, captured: 1 };

    /// Whether the function does no more than read through the parameter.
    pub fn only_reads(&self) -> bool {
        self.written.is_empty() && self.captured == 0
    }
}

crate::schema! {
    /// The effects of each function, and what it does with its parameters.
    pub struct Summaries("summaries", 1) {
        /// The bits of each function's [`Effects`].
        pub effect_bits: u32,
        /// Where each function's parameters start in `params`, and then where the last ends.
        pub first_params: u32,
        /// The use of every parameter.
        pub params: ParamUse,
        /// The bits of all effects that occur anywhere in the module.
        pub module_effect_bits: u32,
    }
}

impl Summaries {
    /// The effects of a call to `function`. Memory that it reaches through its parameters shows as
    /// `READS_MEMORY` and `WRITES_MEMORY`, and its own locals not at all. `CONTROL` means that it may
    /// revert, end the context or loop for ever.
    #[inline]
    pub fn of_function(&self, function: FunctionId) -> Effects {
        self.effect_bits.get(function.index()).map_or(Effects::all(), |&bits| Effects::from_bits_retain(bits))
    }

    /// As [`Function::effects`], but exact for calls.
    #[inline]
    pub fn effects(&self, f: &Function<'_>, instruction: Value) -> Effects {
        f.as_call(instruction).map_or_else(|| f.effects(instruction), |callee| self.of_function(callee))
    }

    /// What `function` does with parameter `position`. One that is not a pointer counts as captured.
    #[inline]
    pub fn param(&self, function: FunctionId, position: usize) -> ParamUse {
        match self.first_params.get(function.index()..function.index() + 2) {
            Some(&[start, end]) if position < (end - start) as usize => self.params[start as usize + position],
            _ => ParamUse::UNKNOWN,
        }
    }

    /// The effects that occur anywhere in the module.
    pub fn of_module(&self) -> Effects {
        Effects::from_bits_retain(self.module_effect_bits[0])
    }
}
