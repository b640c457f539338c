//! Edits to the blocks of a function, their arguments, and its locals.

use smallvec::SmallVec;
use swayopt_plugin::*;

use super::FunctionState;

type Operands = SmallVec<[Value; 8]>;

impl FunctionState {
    /// Adds an empty block after `after`, or last for `NONE`.
    pub fn add_block(&mut self, name: Name, after: Block) -> Block {
        let block = Block::at(self.body.block_pool.len());
        self.body.block_pool.push(BlockData { name, ..BlockData::default() });
        let previous = after.get().unwrap_or(self.body.last_block);
        let next = match previous.get() {
            Some(previous) => std::mem::replace(&mut self.block_mut(previous).next, block),
            None => std::mem::replace(&mut self.body.first_block, block),
        };
        match next.get() {
            Some(next) => self.block_mut(next).previous = block,
            None => self.body.last_block = block,
        }
        let data = self.block_mut(block);
        (data.previous, data.next) = (previous, next);
        self.note_control_flow_edit();
        block
    }

    /// Erases `block` and all that it holds. Branches to it must go too, before or straight after.
    pub fn erase_block(&mut self, block: Block) {
        while let Some(last) = self.terminator(block).get() {
            self.erase(last);
        }
        for arg in std::mem::take(&mut self.block_mut(block).args) {
            self.set_opcode(arg, Opcode::ERASED);
        }
        let data = self.block_mut(block);
        data.erased = true;
        let (previous, next) = (data.previous, data.next);
        match previous.get() {
            Some(previous) => self.block_mut(previous).next = next,
            None => self.body.first_block = next,
        }
        match next.get() {
            Some(next) => self.block_mut(next).previous = previous,
            None => self.body.last_block = previous,
        }
        self.note_control_flow_edit();
    }

    /// Appends an argument to `block`, leaving its incoming edges as they are.
    pub fn push_arg(&mut self, block: Block, ty: Type) -> Value {
        let arg = self.add_node(Opcode::ARG, ty, self.args(block).len() as u64, Metadata::NONE);
        self.placement_mut(arg).block = block;
        self.block_mut(block).args.push(arg);
        self.note_edit_of(arg);
        arg
    }

    /// Passes `convert(old arguments)` along each edge into `block`, whose own arguments change next.
    fn convert_incoming(&mut self, block: Block, convert: impl Fn(&[Value], &mut Operands)) {
        for index in 0..self.incoming(block).len() {
            let Edge { branch, slot } = self.incoming(block)[index];
            if slot == 1 && self.target(Edge { branch, slot: 0 }) == block {
                continue;
            }
            let condition = self.edge_operands(Edge { branch, slot: 0 }).start;
            let mut operands = Operands::from_slice(&self.operands(branch)[..condition]);
            for edge in (0..self.opcode(branch).edge_count()).map(|slot| Edge { branch, slot }) {
                if self.target(edge) == block {
                    convert(self.edge_args(edge), &mut operands);
                } else {
                    operands.extend_from_slice(self.edge_args(edge));
                }
            }
            self.set_operands(branch, &operands);
        }
    }

    /// Appends an argument to `block` for each of `fillers`, which its incoming edges pass.
    pub fn add_args(&mut self, block: Block, fillers: &[Value]) {
        if fillers.is_empty() {
            return;
        }
        self.convert_incoming(block, |old, out| out.extend(old.iter().chain(fillers).copied()));
        for &filler in fillers {
            self.push_arg(block, self.ty(filler));
        }
    }

    /// Erases each argument of `block` whose entry in `keep` is false, and what edges pass for it.
    pub fn retain_args(&mut self, block: Block, keep: &[bool]) {
        if keep.iter().all(|&kept| kept) {
            return;
        }
        self.convert_incoming(block, |old, out| {
            out.extend(old.iter().zip(keep).filter(|pair| *pair.1).map(|pair| *pair.0))
        });
        for (arg, &kept) in std::mem::take(&mut self.block_mut(block).args).into_iter().zip(keep) {
            if kept {
                self.node_mut(arg).imm = self.args(block).len() as u64;
                self.block_mut(block).args.push(arg);
            } else {
                self.set_opcode(arg, Opcode::ERASED);
            }
        }
        self.edits += 1;
    }

    /// Sends `edge` to `target`, passing `args`.
    pub fn set_edge(&mut self, edge: Edge, target: Block, args: &[Value]) {
        let (range, old) = (self.edge_operands(edge), self.operands(edge.branch));
        let operands: Operands =
            [&old[..range.start], args, &old[range.end..]].into_iter().flatten().copied().collect();
        let shift = 32 * edge.slot;
        let imm = self.imm(edge.branch) & !(u64::from(u32::MAX) << shift) | u64::from(target) << shift;
        self.rewrite(edge.branch, self.opcode(edge.branch), Type::UNIT, imm, &operands);
    }

    /// Adds a local.
    pub fn add_local(&mut self, data: LocalData) -> Local {
        self.body.local_pool.push(data);
        self.edits += 1;
        Local::at(self.body.local_pool.len() - 1)
    }

    /// Redefines `local`. A type of `NONE` erases it.
    pub fn set_local(&mut self, local: Local, data: LocalData) {
        if std::mem::replace(&mut self.body.local_pool.as_mut_slice()[local.index()], data) != data {
            self.edits += 1;
        }
    }
}
