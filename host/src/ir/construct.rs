//! Building a whole function, whose instructions may use later ones.
//!
//! It is compact if it gets its locals, then each block with its arguments and declared instructions, and then their
//! definitions in order.

use swayopt_plugin::*;

use super::FunctionState;

impl FunctionState {
    /// Appends an instruction to `block`. It is a `nop` until it is defined.
    #[inline]
    pub fn declare(&mut self, block: Block, ty: Type, metadata: Metadata) -> Value {
        let previous = self.terminator(block);
        let placement = Placement { block, previous, metadata, ..Placement::default() };
        let instruction = self.push_node(Opcode::NOP, ty, 0, placement);
        match previous.get() {
            Some(previous) => self.placement_mut(previous).next = instruction,
            None => self.block_mut(block).first = instruction,
        }
        self.block_mut(block).last = instruction;
        self.body.live_instructions += 1;
        instruction
    }

    /// Adds an operand to the `instruction` that is being defined. `span` is that of a constant.
    #[inline]
    pub fn push_operand(&mut self, instruction: Value, value: Value, span: Metadata) {
        let end = self.body.operand_pool.len() as u32;
        let node = self.node_mut(instruction);
        (node.first_operand, node.operand_count) = (end - node.operand_count, node.operand_count + 1);
        self.push_use(instruction, value, span);
    }

    /// Completes a declared `instruction`, which has all its operands.
    #[inline]
    pub fn define(&mut self, instruction: Value, opcode: Opcode, imm: u64) {
        self.set_opcode(instruction, opcode);
        self.node_mut(instruction).imm = imm;
        self.note_edit_of(instruction);
        self.link_edges(instruction);
    }
}
