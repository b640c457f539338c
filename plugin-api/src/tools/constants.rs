//! Words that are constant although an instruction gives them.

use crate::{Function, ir::*};

/// How many operations deep a word is computed.
const DEPTH_LIMIT: u32 = 5;
/// A word is not picked out of a larger constant, whose image would take long to make.
const IMAGE_LIMIT: u64 = 256;

impl Function<'_> {
    /// The word that `value` always is: a constant, a load from one, or a few operations on those that cannot trap.
    #[inline]
    pub fn computed_word(&self, value: Value) -> Option<u64> {
        self.compute(value, DEPTH_LIMIT)
    }

    fn compute(&self, value: Value, depth: u32) -> Option<u64> {
        let value = self.strip_casts(value);
        let operand = |value: Value| self.compute(value, depth.checked_sub(1)?);
        match (self.opcode(value), self.operands(value)) {
            (Opcode::CONST, _) => Some(self.imm(value)),
            (Opcode::LOAD, _) => self.loaded_word(value),
            (opcode, &[a, b]) if opcode.is_binary() => self.evaluate(opcode, operand(a)?, operand(b)?),
            _ => None,
        }
    }

    /// The word that `load` reads, if that lies in a global or a local that nothing writes.
    pub fn loaded_word(&self, load: Value) -> Option<u64> {
        let (tables, [address]) = (self.tables(), self.matches(load, Opcode::LOAD)?);
        let (base, offset) = self.split_freely(address);
        let (constant, ty) = match self.as_global(base).map(|global| tables.global(global)) {
            Some(global) => (global.fixed_value()?, global.ty),
            None => {
                self.as_local(base).map(|local| self.local(local)).and_then(|it| Some((it.fixed_value()?, it.ty)))?
            }
        };
        let size = tables.size_of(ty);
        if !tables.is_word(self.ty(load))
            || size > IMAGE_LIMIT
            || size != self.size_of(tables.constant_data(constant).ty)
        {
            return None;
        }
        number_in(&tables.constant_image(constant)?, offset, self.size_of(self.ty(load)))
    }
}
