//! The count of each opcode in a function.

use abi_stable::StableAbi;

use super::Opcode;

/// How many values there are of each opcode. Later opcodes may share a counter with others.
#[doc(hidden)]
#[repr(transparent)]
#[derive(Clone, Debug, StableAbi)]
pub struct Census([u32; 64]);

impl Default for Census {
    fn default() -> Self {
        Self([0; 64])
    }
}

impl Census {
    #[inline]
    fn place(opcode: Opcode) -> usize {
        match opcode.0 {
            number @ 0..56 => number.into(),
            // Storage.
            56..256 => 56,
            number => 57 + usize::from(number - 256).min(6),
        }
    }

    #[inline]
    pub(super) fn at_most(&self, opcode: Opcode) -> usize {
        self.0[Self::place(opcode)] as usize
    }

    #[inline]
    pub fn add(&mut self, opcode: Opcode) {
        self.0[Self::place(opcode)] += 1;
    }

    #[inline]
    pub fn remove(&mut self, opcode: Opcode) {
        self.0[Self::place(opcode)] -= 1;
    }
}
