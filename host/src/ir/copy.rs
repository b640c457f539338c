//! Copying blocks, within a function or from another, and compacting a function by copying it whole.

use swayopt_plugin::*;

use super::{FunctionState, function::Operands};

impl FunctionState {
    /// Copies `blocks` of `source` (or of this function) to stand after `after`, or last for `NONE`.
    ///
    /// Gives nothing, and leaves the copy unfinished, if blocks of another function use a value or a
    /// block that is not among them.
    pub fn copy_blocks(&mut self, source: Option<&Body>, blocks: &[Block], after: Block) -> Option<Cloned> {
        let mut locals = SideTable::new(source.map_or(0, Body::local_bound));
        self.copy_with_locals(source, blocks, after, &mut locals)
    }

    fn copy_with_locals(
        &mut self,
        source: Option<&Body>,
        blocks: &[Block],
        after: Block,
        locals: &mut SideTable<Local, Local>,
    ) -> Option<Cloned> {
        let from = source.unwrap_or(&self.body);
        let (value_bound, block_bound) = (from.value_bound(), from.block_bound());
        self.copied_values.resize(value_bound.max(self.copied_values.len()), Value::NONE);
        self.copied_blocks.resize(block_bound.max(self.copied_blocks.len()), Block::NONE);

        let mut cloned = Cloned::default();
        let mut previous = after;
        for &block in blocks {
            previous = self.copy_without_operands(source, block, previous, &mut cloned);
        }
        let finished = self.connect_copies(source, &mut cloned, locals);

        cloned.values.iter().for_each(|[old, _]| self.copied_values[old.index()] = Value::NONE);
        blocks.iter().for_each(|block| self.copied_blocks[block.index()] = Block::NONE);
        finished.map(|()| cloned)
    }

    fn copy_without_operands(
        &mut self,
        source: Option<&Body>,
        block: Block,
        after: Block,
        cloned: &mut Cloned,
    ) -> Block {
        let from = source.unwrap_or(&self.body);
        let (name, arg_count, mut next) = (from.block_name(block), from.args(block).len(), from.first(block));
        let copy = self.add_block(name, after);
        self.copied_blocks[block.index()] = copy;
        cloned.blocks.push(copy);
        for position in 0..arg_count {
            let from = source.unwrap_or(&self.body);
            let old = from.args(block)[position];
            let (node, metadata) = (*from.node(old), from.metadata(old));
            let new = self.push_arg(copy, node.ty);
            self.set_marked_mut(new, node.marked_mut);
            self.set_metadata(new, metadata);
            self.copied_values[old.index()] = new;
            cloned.values.push([old, new]);
        }
        while let Some(old) = next {
            let from = source.unwrap_or(&self.body);
            let (node, metadata) = (*from.node(old), from.metadata(old));
            next = from.next(old);
            // It gets its opcode with its operands, so that an unfinished copy has no false edge.
            let new = self.add_node(Opcode::NOP, node.ty, 0, metadata);
            self.place(new, Position::end_of(copy));
            self.copied_values[old.index()] = new;
            cloned.values.push([old, new]);
        }
        copy
    }

    fn connect_copies(
        &mut self,
        source: Option<&Body>,
        cloned: &mut Cloned,
        locals: &mut SideTable<Local, Local>,
    ) -> Option<()> {
        let mut operands = Operands::new();
        for &[old, new] in cloned.values.iter() {
            let Node { opcode, mut imm, first_operand, .. } = *source.unwrap_or(&self.body).node(old);
            if opcode == Opcode::ARG {
                continue;
            }
            operands.clear();
            operands.extend_from_slice(source.unwrap_or(&self.body).operands(old));
            for operand in &mut operands {
                *operand = match (self.copied_values[operand.index()].get(), source) {
                    (Some(copy), _) => copy,
                    (None, None) => *operand,
                    (None, Some(from)) => {
                        let node = Some(from.node(*operand)).filter(|node| node.opcode.is_constant())?;
                        self.intern_node(node.opcode, node.ty, node.imm)
                    }
                };
            }
            if opcode.edge_count() > 0 {
                let targets = (0..opcode.edge_count()).map(|slot| {
                    let target = Block((imm >> (32 * slot)) as u32);
                    let copy = self.copied_blocks[target.index()].get().or(source.is_none().then_some(target))?;
                    Some(u64::from(copy) << (32 * slot))
                });
                imm = targets.sum::<Option<u64>>()?;
            } else if let (Opcode::GET_LOCAL, Some(from)) = (opcode, source) {
                let local = Local(imm as u32);
                if locals[local] == Local::NONE {
                    locals[local] = self.add_local(*from.local(local));
                    cloned.locals.push([local, locals[local]]);
                }
                imm = locals[local].into();
            }
            let node = self.node_mut(new);
            (node.opcode, node.imm) = (opcode, imm);
            self.set_operands(new, &operands);
            self.link_edges(new);
            for index in 0..operands.len() {
                let metadata = source.unwrap_or(&self.body).use_pool[first_operand as usize + index].metadata;
                self.set_use_metadata(self.use_of(new, index), metadata);
            }
        }
        Some(())
    }

    /// Whether most of the arenas is erased, so that side tables are far larger than they need be.
    pub fn is_sparse(&self) -> bool {
        self.value_bound() > 3 * self.instruction_count() + 128
    }

    /// Renumbers everything in written order and frees what was erased. The result depends only on
    /// the function's text, not on the edits that led to it. No handle stays valid, so it counts as
    /// an edit. A function that uses an erased value is left for the verifier.
    pub fn compact(&mut self) {
        let mut fresh = Self::default();
        fresh.reserve(self.instruction_count() * 5 / 4);
        let mut locals = SideTable::new(self.local_bound());
        for local in self.locals() {
            locals[local] = fresh.add_local(*self.local(local));
        }
        let blocks: Vec<_> = self.blocks().collect();
        if fresh.copy_with_locals(Some(self), &blocks, Block::NONE, &mut locals).is_some() {
            (fresh.copied_values, fresh.copied_blocks) = Default::default();
            self.replace_with(fresh);
        }
    }
}
