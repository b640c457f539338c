//! One function's arenas, and the ways to read them.

use std::{iter::successors, ops::Range};

use abi_stable::{StableAbi, std_types::RVec};

use super::{
    Asm, Block, Census, Constant, Edge, FunctionId, Global, Handle, Local, Metadata, Name, Opcode, Type, Use, Value,
};

/// The hot record of a [`Value`].
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Node {
    /// What it is.
    pub opcode: Opcode,
    /// Whether a block argument is written with `mut`. It promises nothing.
    pub marked_mut: bool,
    /// The type of its result.
    pub ty: Type,
    /// Its immediate; see [`Opcode`].
    pub imm: u64,
    #[doc(hidden)]
    pub first_operand: u32,
    #[doc(hidden)]
    pub operand_count: u32,
}

#[doc(hidden)]
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, StableAbi)]
pub struct Placement {
    pub block: Block,
    pub previous: Value,
    pub next: Value,
    pub first_use: Use,
    pub metadata: Metadata,
}

#[doc(hidden)]
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, StableAbi)]
pub struct UseData {
    pub user: Value,
    pub previous: Use,
    pub next: Use,
    /// The span of a constant at this use: constants are interned, so they cannot hold it.
    pub metadata: Metadata,
}

#[doc(hidden)]
#[repr(C)]
#[derive(Clone, Debug, Default, StableAbi)]
pub struct BlockData {
    pub name: Name,
    pub erased: bool,
    pub first: Value,
    pub last: Value,
    pub previous: Block,
    pub next: Block,
    pub args: RVec<Value>,
    pub incoming: RVec<Edge>,
}

/// What a [`Local`] stands for.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct LocalData {
    /// Its name. The printer tells equal names apart, and the back end lays locals out in name order.
    pub name: Name,
    /// The type of what it holds; `NONE` once it is erased.
    pub ty: Type,
    /// What it holds when the function starts, or `NONE`.
    pub initial: Constant,
    /// `mut`. Only a local that has an initial value and lacks `mut` is read-only.
    pub mutable: bool,
}

impl LocalData {
    /// The value that it always holds, if it is read-only.
    pub fn fixed_value(&self) -> Option<Constant> {
        self.initial.get().filter(|_| !self.mutable)
    }
}

/// A place for an instruction.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct Position {
    /// The block.
    pub block: Block,
    /// The instruction that will follow, or `NONE` for the end of the block.
    pub before: Value,
}

impl Position {
    /// After all that `block` holds.
    pub fn end_of(block: Block) -> Self {
        Self { block, before: Value::NONE }
    }
}

/// The blocks, values and locals of one function.
#[repr(C)]
#[derive(Clone, Debug, Default, StableAbi)]
pub struct Body {
    #[doc(hidden)]
    pub nodes: RVec<Node>,
    #[doc(hidden)]
    pub placements: RVec<Placement>,
    #[doc(hidden)]
    pub operand_pool: RVec<Value>,
    #[doc(hidden)]
    pub use_pool: RVec<UseData>,
    #[doc(hidden)]
    pub block_pool: RVec<BlockData>,
    #[doc(hidden)]
    pub local_pool: RVec<LocalData>,
    #[doc(hidden)]
    pub change_log: RVec<Value>,
    #[doc(hidden)]
    pub first_block: Block,
    #[doc(hidden)]
    pub last_block: Block,
    #[doc(hidden)]
    pub live_instructions: u32,
    #[doc(hidden)]
    pub census: Census,
}

/// Values.
impl Body {
    /// One more than the highest index of a value, for sizing a side table.
    #[inline]
    pub fn value_bound(&self) -> usize {
        self.nodes.len()
    }

    /// Every value, oldest first, erased ones included. It is quicker than a walk in written order.
    #[inline]
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.value_bound()).map(Value::at)
    }

    /// The number of instructions.
    #[inline]
    pub fn instruction_count(&self) -> usize {
        self.live_instructions as usize
    }

    /// False only if no instruction has `opcode`. It takes no time, so a pass can start with it.
    #[inline]
    pub fn may_have(&self, opcode: Opcode) -> bool {
        self.at_most(opcode) != 0
    }

    /// A number that the values with `opcode` do not exceed. It is exact, but for storage and later opcodes.
    #[inline]
    pub fn at_most(&self, opcode: Opcode) -> usize {
        self.census.at_most(opcode)
    }

    /// The values that have `opcode`, oldest first.
    #[inline]
    pub fn values_of(&self, opcode: Opcode) -> impl Iterator<Item = Value> + '_ {
        let (nodes, mut next) = (self.nodes.as_slice(), 0);
        (0..self.at_most(opcode)).map_while(move |_| {
            next += nodes[next..].iter().position(|node| node.opcode == opcode)? + 1;
            Some(Value::at(next - 1))
        })
    }

    /// The instructions that have `opcode`, in written order.
    #[inline]
    pub fn instructions_of(&self, opcode: Opcode) -> impl Iterator<Item = Value> + '_ {
        let (nodes, placements) = (self.nodes.as_slice(), self.placements.as_slice());
        let (mut block, mut next) = (self.first_block, Value::NONE);
        (0..self.at_most(opcode)).map_while(move |_| {
            loop {
                // `NONE` is past the end of both.
                while let Some((node, placement)) = nodes.get(next.index()).zip(placements.get(next.index())) {
                    let value = std::mem::replace(&mut next, placement.next);
                    if node.opcode == opcode {
                        return Some(value);
                    }
                }
                let data = self.block(block.get()?);
                (block, next) = (data.next, data.first);
            }
        })
    }

    /// The opcode, type and immediate of `value`.
    #[inline]
    pub fn node(&self, value: Value) -> &Node {
        &self.nodes.as_slice()[value.index()]
    }

    #[inline]
    fn placement(&self, value: Value) -> &Placement {
        &self.placements.as_slice()[value.index()]
    }

    /// What `value` is.
    #[inline]
    pub fn opcode(&self, value: Value) -> Opcode {
        self.node(value).opcode
    }

    /// The type of `value`.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.node(value).ty
    }

    /// The immediate of `value`; see [`Opcode`].
    #[inline]
    pub fn imm(&self, value: Value) -> u64 {
        self.node(value).imm
    }

    /// The metadata of `value`, or `NONE`.
    #[inline]
    pub fn metadata(&self, value: Value) -> Metadata {
        self.placement(value).metadata
    }

    /// Whether `value` was erased.
    #[inline]
    pub fn is_erased(&self, value: Value) -> bool {
        self.opcode(value) == Opcode::ERASED
    }

    /// The operands of `value`; see [`Opcode`].
    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        let node = self.node(value);
        &self.operand_pool.as_slice()[node.first_operand as usize..][..node.operand_count as usize]
    }

    /// Operand `index` of `value`.
    #[inline]
    pub fn operand(&self, value: Value, index: usize) -> Value {
        self.operands(value)[index]
    }

    /// The operands of `value`, if it is an `opcode` with `N` of them.
    #[inline]
    pub fn matches<const N: usize>(&self, value: Value, opcode: Opcode) -> Option<[Value; N]> {
        if self.opcode(value) == opcode { self.operands(value).try_into().ok() } else { None }
    }

    #[inline]
    fn imm_of<H: Handle>(&self, value: Value, opcode: Opcode) -> Option<H> {
        let node = self.node(value);
        (node.opcode == opcode).then(|| H::at(node.imm as usize))
    }

    /// The word of a `CONST`.
    #[inline]
    pub fn as_word(&self, value: Value) -> Option<u64> {
        let node = self.node(value);
        (node.opcode == Opcode::CONST).then_some(node.imm)
    }

    /// The constant of a `DATA`.
    #[inline]
    pub fn as_data(&self, value: Value) -> Option<Constant> {
        self.imm_of(value, Opcode::DATA)
    }

    /// The local of a `get_local`.
    #[inline]
    pub fn as_local(&self, value: Value) -> Option<Local> {
        self.imm_of(value, Opcode::GET_LOCAL)
    }

    /// The global of a `GET_GLOBAL`.
    #[inline]
    pub fn as_global(&self, value: Value) -> Option<Global> {
        self.imm_of(value, Opcode::GET_GLOBAL)
    }

    /// The callee of a `call`.
    #[inline]
    pub fn as_call(&self, value: Value) -> Option<FunctionId> {
        self.imm_of(value, Opcode::CALL)
    }

    /// The body of an `asm`.
    #[inline]
    pub fn as_asm(&self, value: Value) -> Option<Asm> {
        self.imm_of(value, Opcode::ASM)
    }

    /// The plain opcode of a `WIDE` or a `WIDE_CMP`.
    #[inline]
    pub fn as_wide(&self, value: Value) -> Option<Opcode> {
        let node = self.node(value);
        matches!(node.opcode, Opcode::WIDE | Opcode::WIDE_CMP).then_some(Opcode(node.imm as u16))
    }

    /// The values that this pass's edits have created, given another operand or left with one use
    /// fewer, oldest first. Some may since have been erased.
    #[inline]
    pub fn changes(&self) -> &[Value] {
        &self.change_log
    }
}

/// Uses.
impl Body {
    /// The operand positions that hold `value`.
    #[inline]
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Use> + '_ {
        successors(self.placement(value).first_use.get(), |at| self.use_pool.as_slice()[at.index()].next.get())
    }

    /// The instructions that use `value`, once for each use.
    #[inline]
    pub fn users(&self, value: Value) -> impl Iterator<Item = Value> + '_ {
        self.uses(value).map(|at| self.user(at))
    }

    /// Whether anything uses `value`.
    #[inline]
    pub fn is_used(&self, value: Value) -> bool {
        self.placement(value).first_use != Use::NONE
    }

    /// The use of `value`, if there is exactly one.
    #[inline]
    pub fn only_use(&self, value: Value) -> Option<Use> {
        let mut uses = self.uses(value);
        uses.next().filter(|_| uses.next().is_none())
    }

    /// The instruction that `at` belongs to.
    #[inline]
    pub fn user(&self, at: Use) -> Value {
        self.use_pool.as_slice()[at.index()].user
    }

    /// The value that `at` holds.
    #[inline]
    pub fn used(&self, at: Use) -> Value {
        self.operand_pool.as_slice()[at.index()]
    }

    /// Which of its user's operands `at` is.
    #[inline]
    pub fn operand_index(&self, at: Use) -> usize {
        (at.0 - self.node(self.user(at)).first_operand) as usize
    }

    /// Operand position `index` of `instruction`.
    #[inline]
    pub fn use_of(&self, instruction: Value, index: usize) -> Use {
        let node = self.node(instruction);
        assert!(index < node.operand_count as usize, "{instruction:?} has no operand {index}");
        Use(node.first_operand + index as u32)
    }
}

/// Blocks and the order of instructions.
impl Body {
    /// One more than the highest index of a block, for sizing a side table.
    #[inline]
    pub fn block_bound(&self) -> usize {
        self.block_pool.len()
    }

    #[inline]
    fn block(&self, block: Block) -> &BlockData {
        &self.block_pool.as_slice()[block.index()]
    }

    /// The block where the function starts. It has no incoming edge.
    #[inline]
    pub fn entry(&self) -> Block {
        self.first_block
    }

    /// The blocks in written order, reachable or not.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> + '_ {
        successors(self.first_block.get(), |&block| self.block(block).next.get())
    }

    /// Whether the entry is the only block.
    #[inline]
    pub fn is_one_block(&self) -> bool {
        self.first_block == self.last_block
    }

    /// Whether `block` was erased.
    #[inline]
    pub fn is_block_erased(&self, block: Block) -> bool {
        self.block(block).erased
    }

    /// The label of `block`. The printer tells equal labels apart.
    pub fn block_name(&self, block: Block) -> Name {
        self.block(block).name
    }

    /// The arguments of `block`.
    #[inline]
    pub fn args(&self, block: Block) -> &[Value] {
        &self.block(block).args
    }

    /// The function's parameters.
    #[inline]
    pub fn params(&self) -> &[Value] {
        self.args(self.entry())
    }

    /// The instructions of `block`, in order.
    #[inline]
    pub fn instructions(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        successors(self.first(block), |&instruction| self.next(instruction))
    }

    /// The instructions of `block`, last first.
    #[inline]
    pub fn instructions_reversed(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        successors(self.block(block).last.get(), |&instruction| self.previous(instruction))
    }

    /// Every instruction, in written order.
    #[inline]
    pub fn all_instructions(&self) -> impl Iterator<Item = Value> + '_ {
        let (mut block, mut next) = (self.first_block, Value::NONE);
        std::iter::from_fn(move || {
            while next == Value::NONE {
                let data = self.block(block.get()?);
                (block, next) = (data.next, data.first);
            }
            let following = self.placement(next).next;
            Some(std::mem::replace(&mut next, following))
        })
    }

    /// The first instruction of `block`.
    #[inline]
    pub fn first(&self, block: Block) -> Option<Value> {
        self.block(block).first.get()
    }

    /// The last instruction of `block`; `NONE` while the block is empty.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        self.block(block).last
    }

    /// The instruction after this one in its block.
    #[inline]
    pub fn next(&self, instruction: Value) -> Option<Value> {
        self.placement(instruction).next.get()
    }

    /// The instruction before this one in its block.
    #[inline]
    pub fn previous(&self, instruction: Value) -> Option<Value> {
        self.placement(instruction).previous.get()
    }

    /// The block of an instruction or an argument; `NONE` for a constant.
    #[inline]
    pub fn block_of(&self, value: Value) -> Block {
        self.placement(value).block
    }

    /// The place just before `instruction`.
    #[inline]
    pub fn position_before(&self, instruction: Value) -> Position {
        Position { block: self.block_of(instruction), before: instruction }
    }

    /// The first place where `value` can be used.
    pub fn position_after(&self, value: Value) -> Position {
        let block = self.block_of(value).get().unwrap_or(self.entry());
        let before = if self.opcode(value).is_instruction() { self.next(value) } else { self.first(block) };
        Position { block, before: before.unwrap_or(Value::NONE) }
    }
}

/// Edges.
impl Body {
    /// The edges that leave `block`, the true edge first.
    #[inline]
    pub fn outgoing(&self, block: Block) -> impl DoubleEndedIterator<Item = Edge> + ExactSizeIterator + use<> {
        let branch = self.terminator(block);
        let count = branch.get().map_or(0, |branch| self.opcode(branch).edge_count());
        (0..count).map(move |slot| Edge { branch, slot })
    }

    /// The edges that reach `block`.
    #[inline]
    pub fn incoming(&self, block: Block) -> &[Edge] {
        &self.block(block).incoming
    }

    /// The block that `edge` leaves.
    #[inline]
    pub fn source(&self, edge: Edge) -> Block {
        self.block_of(edge.branch)
    }

    /// The block that `edge` reaches.
    #[inline]
    pub fn target(&self, edge: Edge) -> Block {
        Block((self.imm(edge.branch) >> (32 * edge.slot)) as u32)
    }

    /// The target of each outgoing edge.
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + '_ {
        self.outgoing(block).map(|edge| self.target(edge))
    }

    /// The source of each incoming edge.
    #[inline]
    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        self.incoming(block).iter().map(|&edge| self.source(edge))
    }

    /// Which of its terminator's operands `edge` passes.
    #[inline]
    pub fn edge_operands(&self, edge: Edge) -> Range<usize> {
        let node = self.node(edge.branch);
        let end = node.operand_count as usize;
        if node.opcode == Opcode::BR {
            return 0..end;
        }
        let middle = 1 + self.args(Block(node.imm as u32)).len();
        if edge.slot == 0 { 1..middle } else { middle..end }
    }

    /// The values that `edge` passes.
    #[inline]
    pub fn edge_args(&self, edge: Edge) -> &[Value] {
        &self.operands(edge.branch)[self.edge_operands(edge)]
    }

    /// The block argument that `at` feeds, with the edge, if it is a branch argument.
    pub fn fed_arg(&self, at: Use) -> Option<(Edge, Value)> {
        let (branch, index) = (self.user(at), self.operand_index(at));
        (0..self.opcode(branch).edge_count()).find_map(|slot| {
            let edge = Edge { branch, slot };
            let range = self.edge_operands(edge);
            range.contains(&index).then(|| (edge, self.args(self.target(edge))[index - range.start]))
        })
    }

    /// What each incoming edge passes for the block argument `arg`.
    pub fn arg_sources(&self, arg: Value) -> impl Iterator<Item = Value> + '_ {
        let position = self.imm(arg) as usize;
        self.incoming(self.block_of(arg)).iter().map(move |&edge| self.edge_args(edge)[position])
    }
}

/// Locals.
impl Body {
    /// One more than the highest index of a local, for sizing a side table.
    #[inline]
    pub fn local_bound(&self) -> usize {
        self.local_pool.len()
    }

    /// The locals, oldest first.
    pub fn locals(&self) -> impl Iterator<Item = Local> + '_ {
        (0..self.local_bound()).map(Local::at).filter(|&local| self.local(local).ty != Type::NONE)
    }

    /// What `local` stands for.
    #[inline]
    pub fn local(&self, local: Local) -> &LocalData {
        &self.local_pool.as_slice()[local.index()]
    }
}

#[test]
fn the_hot_record_stays_small() {
    assert_eq!(size_of::<Node>(), 24);
}
