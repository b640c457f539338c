//! Clearing away what an edit leaves behind.

use super::SideTable;
use crate::{Function, Postorder, ir::*};

impl Function<'_> {
    /// Replaces `instruction` by the word `new`, which may have another type.
    pub fn replace_word(&mut self, instruction: Value, new: Value) {
        if self.is_used(instruction) {
            let ty = self.ty(instruction);
            let new = self.before(instruction).coerce(new, ty);
            self.replace_uses(instruction, new);
        }
        self.erase(instruction);
    }

    /// Replaces `address` by that of `global`, under the type that it had.
    pub fn replace_by_global(&mut self, address: Value, global: Global) {
        let (ty, b) = (self.ty(address), &mut self.before(address));
        let start = b.get_global(global);
        let typed = b.coerce(start, ty);
        self.replace(address, typed);
    }

    /// Erases `value` if nothing needs it, and then whatever only it needed.
    pub fn erase_if_dead(&mut self, value: Value) {
        let mut pending = smallvec::SmallVec::<[Value; 16]>::from_slice(&[value]);
        while let Some(value) = pending.pop() {
            if self.opcode(value).is_instruction() && !self.is_used(value) && self.effects(value).is_removable() {
                pending.extend_from_slice(self.operands(value));
                self.erase(value);
            }
        }
    }

    /// Erases the blocks that no path reaches.
    pub fn erase_unreachable(&mut self) {
        if self.is_one_block() {
            return;
        }
        self.erase_all_but(Postorder::of(self).blocks());
    }

    /// Erases the blocks that are not among the `reachable` ones.
    pub fn erase_all_but(&mut self, reachable: &[Block]) {
        if self.blocks().count() == reachable.len() {
            return;
        }
        let mut reached = SideTable::<Block, bool>::new(self.block_bound());
        reachable.iter().for_each(|&block| reached[block] = true);
        let unreachable: Vec<_> = self.blocks().filter(|&block| !reached[block]).collect();
        self.erase_blocks(&unreachable);
    }
}
