//! Copying blocks, within a function or from another, and compacting a function by copying it whole.

use std::cell::RefCell;

use abi_stable::std_types::RVec;
use swayopt_plugin::*;

use super::{FunctionState, Room};

/// A function with more values outgrows the cache, where each erased one slows every walk.
const LARGE: usize = 1 << 16;

/// The copy of each item. All are `NONE` between copies, so that a small one costs little in a large function.
#[derive(Default)]
struct Copies {
    values: Vec<Value>,
    blocks: Vec<Block>,
    locals: Vec<Local>,
    /// Lists for a caller that has no use for them.
    spare: Cloned,
}

thread_local! {
    static COPIES: RefCell<Copies> = RefCell::default();
}

impl Copies {
    #[inline]
    fn forget(&mut self, cloned: &Cloned) {
        cloned.values.iter().for_each(|[old, _]| self.values[old.index()] = Value::NONE);
        cloned.locals.iter().for_each(|[old, _]| self.locals[old.index()] = Local::NONE);
    }

    #[inline]
    fn make_room(&mut self, from: &Body) {
        self.values.resize(from.value_bound().max(self.values.len()), Value::NONE);
        self.blocks.resize(from.block_bound().max(self.blocks.len()), Block::NONE);
        self.locals.resize(from.local_bound().max(self.locals.len()), Local::NONE);
    }
}

impl FunctionState {
    /// Copies `blocks` of `source` (or of this function) to stand after `after`, or last for `NONE`.
    ///
    /// Gives nothing, and leaves the copy unfinished, if blocks of another function use a value or a
    /// block that is not among them.
    pub fn copy_blocks(&mut self, source: Option<&Body>, blocks: &[Block], after: Block) -> Option<Cloned> {
        let (values, locals) = source.map_or((0, 0), |from| (from.value_bound().min(256), from.locals().count()));
        let mut cloned = Cloned {
            blocks: RVec::with_capacity(blocks.len()),
            values: RVec::with_capacity(values),
            locals: RVec::with_capacity(locals),
        };
        let finished = COPIES.with_borrow_mut(|copies| {
            copies.make_room(source.unwrap_or(&self.body));
            self.copy_with(source, blocks, after, copies, &mut cloned)
        });
        finished.map(|()| cloned)
    }

    #[inline(always)]
    fn copy_with(
        &mut self,
        source: Option<&Body>,
        blocks: &[Block],
        mut after: Block,
        copies: &mut Copies,
        cloned: &mut Cloned,
    ) -> Option<()> {
        for &block in blocks {
            after = self.copy_without_operands(source, block, after, copies, cloned);
        }
        let finished = self.connect_copies(source, copies, cloned);

        copies.forget(cloned);
        blocks.iter().for_each(|block| copies.blocks[block.index()] = Block::NONE);
        finished
    }

    #[inline(always)]
    fn copy_without_operands(
        &mut self,
        source: Option<&Body>,
        block: Block,
        after: Block,
        copies: &mut Copies,
        cloned: &mut Cloned,
    ) -> Block {
        let from = source.unwrap_or(&self.body);
        let (name, arg_count, mut next) = (from.block_name(block), from.args(block).len(), from.first(block));
        let copy = self.add_block(name, after);
        copies.blocks[block.index()] = copy;
        cloned.blocks.push(copy);
        for position in 0..arg_count {
            let from = source.unwrap_or(&self.body);
            let old = from.args(block)[position];
            let (node, metadata) = (*from.node(old), from.metadata(old));
            let new = self.push_arg(copy, node.ty);
            self.set_marked_mut(new, node.marked_mut);
            self.set_metadata(new, metadata);
            copies.values[old.index()] = new;
            cloned.values.push([old, new]);
        }
        while let Some(old) = next {
            let from = source.unwrap_or(&self.body);
            let (ty, metadata) = (from.ty(old), from.metadata(old));
            next = from.next(old);
            let new = self.declare(Position::end_of(copy), ty, metadata);
            copies.values[old.index()] = new;
            cloned.values.push([old, new]);
        }
        copy
    }

    #[inline(always)]
    fn connect_copies(&mut self, source: Option<&Body>, copies: &mut Copies, cloned: &mut Cloned) -> Option<()> {
        let Cloned { values, locals, .. } = cloned;
        for &[old, new] in values.iter() {
            if source.unwrap_or(&self.body).opcode(old) != Opcode::ARG {
                self.define_copy(source, [old, new], copies, locals)?;
            }
        }
        Some(())
    }

    /// What stands for `operand` in a copy.
    #[inline(always)]
    fn copied_operand(&mut self, source: Option<&Body>, operand: Value, copies: &Copies) -> Option<Value> {
        match (copies.values[operand.index()].get(), source) {
            (Some(copy), _) => Some(copy),
            (None, None) => Some(operand),
            (None, Some(from)) => {
                let node = Some(from.node(operand)).filter(|node| node.opcode.is_constant())?;
                Some(self.intern_node(node.opcode, node.ty, node.imm))
            }
        }
    }

    #[inline(always)]
    fn define_copy(
        &mut self,
        source: Option<&Body>,
        [old, new]: [Value; 2],
        copies: &mut Copies,
        locals: &mut RVec<[Local; 2]>,
    ) -> Option<()> {
        let Node { opcode, mut imm, first_operand, operand_count, .. } = *source.unwrap_or(&self.body).node(old);
        for at in (first_operand..first_operand + operand_count).map(Use) {
            let from = source.unwrap_or(&self.body);
            let (operand, metadata) = (from.used(at), from.use_pool.as_slice()[at.index()].metadata);
            let operand = self.copied_operand(source, operand, copies)?;
            self.push_operand(new, operand, metadata);
        }
        if opcode.edge_count() > 0 {
            let targets = (0..opcode.edge_count()).map(|slot| {
                let target = Block((imm >> (32 * slot)) as u32);
                let copy = copies.blocks[target.index()].get().or(source.is_none().then_some(target))?;
                Some(u64::from(copy) << (32 * slot))
            });
            imm = targets.sum::<Option<u64>>()?;
        } else if let (Opcode::GET_LOCAL, Some(from)) = (opcode, source) {
            let (local, copy) = (Local(imm as u32), &mut copies.locals[imm as usize]);
            if *copy == Local::NONE {
                *copy = self.add_local(*from.local(local));
                locals.push([local, *copy]);
            }
            imm = (*copy).into();
        }
        self.define(new, opcode, imm);
        Some(())
    }

    /// Copies to `at` all but the last instruction of `source`, which is one block, with `args` for its parameters.
    /// That last one is paired with the copy of its operand.
    ///
    /// Gives nothing, and leaves the copy unfinished, if `source` uses a value before its definition.
    pub fn copy_straight(&mut self, source: &Body, args: &[Value], at: Position) -> Option<Cloned> {
        let mut cloned = Cloned { values: RVec::with_capacity(source.instruction_count()), ..Cloned::default() };
        let exit = source.terminator(source.entry());
        COPIES.with_borrow_mut(|copies| {
            copies.make_room(source);
            source.params().iter().zip(args).for_each(|(param, &arg)| copies.values[param.index()] = arg);
            let finished = source.instructions(source.entry()).try_for_each(|old| {
                if old == exit {
                    let result = self.copied_operand(Some(source), source.operand(exit, 0), copies)?;
                    cloned.values.push([exit, result]);
                    return Some(());
                }
                let new = self.declare(at, source.ty(old), source.metadata(old));
                cloned.values.push([old, new]);
                self.define_copy(Some(source), [old, new], copies, &mut cloned.locals)?;
                copies.values[old.index()] = new;
                Some(())
            });
            source.params().iter().for_each(|param| copies.values[param.index()] = Value::NONE);
            copies.forget(&cloned);
            finished
        })?;
        Some(cloned)
    }

    /// Whether so much of the arenas is erased that side tables are far larger than they need be.
    pub fn is_sparse(&self) -> bool {
        let values = self.value_bound();
        values > 3 * self.instruction_count() + 128 || (values > LARGE && values < 4 * self.at_most(Opcode::ERASED))
    }

    /// Whether it is just as [`Self::compact`] would leave it.
    pub fn is_compact(&self) -> bool {
        if self.may_have(Opcode::ERASED) || self.locals().count() != self.local_bound() {
            return false;
        }
        let mut constants = self.at_most(Opcode::ARG) + self.instruction_count();
        let (mut blocks, mut values, mut uses) = (0, 0, 0);
        let is_next = |index: usize, count: &mut usize| index == std::mem::replace(count, *count + 1);
        for block in self.blocks() {
            let args_follow = self.args(block).iter().all(|arg| is_next(arg.index(), &mut values));
            if !args_follow || !is_next(block.index(), &mut blocks) || !self.incoming(block).is_sorted() {
                return false;
            }
            for instruction in self.instructions(block) {
                let Node { first_operand, operand_count, .. } = *self.node(instruction);
                if !is_next(instruction.index(), &mut values) || (operand_count > 0 && first_operand as usize != uses) {
                    return false;
                }
                uses += operand_count as usize;
            }
        }
        // Each use leads to an earlier one, and the constants come last, in the order of their first uses.
        let is_in_order = |(index, (operand, data)): (usize, (&Value, &UseData))| {
            constants += usize::from(operand.index() == constants);
            operand.index() < constants && data.next.get().is_none_or(|next| next.index() < index)
        };
        self.operand_pool.iter().zip(self.use_pool.iter()).enumerate().all(is_in_order)
            && (blocks, constants, uses) == (self.block_bound(), self.value_bound(), self.operand_pool.len())
    }

    /// Renumbers everything in written order and frees what was erased. The result depends only on
    /// the function's text, not on the edits that led to it. Where it changes anything no handle stays
    /// valid, so it counts as an edit. A function that uses an erased value is left for the verifier.
    pub fn compact(&mut self) {
        if self.is_compact() {
            return;
        }
        let values = self.value_bound().min(2 * self.instruction_count());
        let constants = self.constants.len().min(self.instruction_count());
        let room =
            Room { values: values + values / 4 + 4, constants, blocks: self.block_bound(), locals: self.local_bound() };
        let mut fresh = Self::with_room(room);
        let blocks: smallvec::SmallVec<[Block; 32]> = self.blocks().collect();
        let finished = COPIES.with_borrow_mut(|copies| {
            copies.make_room(self);
            let mut cloned = std::mem::take(&mut copies.spare);
            for local in self.locals() {
                copies.locals[local.index()] = fresh.add_local(*self.local(local));
                cloned.locals.push([local, Local::NONE]);
            }
            let finished = fresh.copy_with(Some(self), &blocks, Block::NONE, copies, &mut cloned);
            cloned.blocks.clear();
            cloned.values.clear();
            cloned.locals.clear();
            copies.spare = cloned;
            finished
        });
        if finished.is_some() {
            self.replace_with(fresh);
        }
    }
}
