//! Building a whole function, whose instructions may use later ones.
//!
//! It is compact if it gets its locals, then each block with its arguments and declared instructions, and then their
//! definitions in order.

use swayopt_plugin::*;

use super::FunctionState;

impl FunctionState {
    /// Makes an instruction. It is a `nop` until it is defined.
    #[inline(always)]
    pub fn declare(&mut self, at: Position, ty: Type, metadata: Metadata) -> Value {
        let (block, next, instruction) = (at.block, at.before, Value::at(self.value_bound()));
        let previous = match next.get() {
            Some(next) => std::mem::replace(&mut self.placement_mut(next).previous, instruction),
            None => std::mem::replace(&mut self.block_mut(block).last, instruction),
        };
        match previous.get() {
            Some(previous) => self.placement_mut(previous).next = instruction,
            None => self.block_mut(block).first = instruction,
        }
        self.body.live_instructions += 1;
        self.push_node(Opcode::NOP, ty, 0, Placement { block, previous, next, first_use: Use::NONE, metadata })
    }

    /// Adds an operand to the `instruction` that is being defined. `span` is that of a constant.
    #[inline(always)]
    pub fn push_operand(&mut self, instruction: Value, value: Value, span: Metadata) {
        let end = self.body.operand_pool.len() as u32;
        let node = self.node_mut(instruction);
        (node.first_operand, node.operand_count) = (end - node.operand_count, node.operand_count + 1);
        self.push_use(instruction, value, span);
    }

    /// Completes a declared `instruction`, which has all its operands.
    #[inline(always)]
    pub fn define(&mut self, instruction: Value, opcode: Opcode, imm: u64) {
        self.set_opcode(instruction, opcode);
        self.node_mut(instruction).imm = imm;
        self.note_edit_of(instruction);
        self.link_edges(instruction);
    }
}
