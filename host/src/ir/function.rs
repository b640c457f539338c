//! Edits to one function, which keep its use lists and incoming edges in step.
//!
//! They trust their handles: a plugin's edits are checked in `session` first.

use abi_stable::std_types::RVec;
use rustc_hash::FxHashMap;
use swayopt_plugin::*;

use super::interner::Renumbering;

/// A function's [`Body`], which it dereferences to, and the means to edit it.
#[derive(Clone, Debug, Default)]
pub struct FunctionState {
    pub(super) body: Body,
    pub(super) constants: FxHashMap<(Type, Opcode, u64), Value>,
    /// Each edge's place among its target's incoming edges, so that it leaves in constant time.
    edge_places: Vec<[u32; 2]>,
    pub(super) edits: u64,
    pub(super) control_flow_edits: u64,
    logs_changes: bool,
}

/// About how many of each a function will hold.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// Instructions, arguments and constants.
    pub values: usize,
    /// Different constants.
    pub constants: usize,
    /// Blocks.
    pub blocks: usize,
    /// Locals.
    pub locals: usize,
}

impl std::ops::Deref for FunctionState {
    type Target = Body;

    #[inline]
    fn deref(&self) -> &Body {
        &self.body
    }
}

/// Watching edits.
impl FunctionState {
    /// A number that grows with every edit.
    pub fn edits(&self) -> u64 {
        self.edits
    }

    /// A number that grows when a block or an edge comes, goes or moves.
    pub fn control_flow_edits(&self) -> u64 {
        self.control_flow_edits
    }

    /// Starts [`Body::changes`] afresh, for a new pass.
    pub fn restart_change_log(&mut self) {
        self.logs_changes = true;
        self.body.change_log.clear();
    }

    #[inline]
    fn log(&mut self, value: Value) {
        if self.logs_changes {
            if self.body.change_log.capacity() == 0 {
                self.start_change_log();
            }
            self.body.change_log.push(value);
        }
    }

    #[cold]
    fn start_change_log(&mut self) {
        self.body.change_log.reserve(2 * self.body.nodes.len() + 16);
    }

    #[inline]
    pub(super) fn note_edit_of(&mut self, value: Value) {
        self.log(value);
        self.edits += 1;
    }

    pub(super) fn note_control_flow_edit(&mut self) {
        self.edits += 1;
        self.control_flow_edits += 1;
    }

    /// Swaps in `other` as one more edit, which leaves no handle valid.
    #[inline]
    pub fn replace_with(&mut self, mut other: Self) {
        (other.edits, other.control_flow_edits) = (self.edits, self.control_flow_edits);
        *self = other;
        self.note_control_flow_edit();
    }

    /// Erases everything.
    pub fn clear(&mut self) {
        self.replace_with(Self::default());
    }

    pub(super) fn renumber(&mut self, map: &Renumbering) {
        for node in self.body.nodes.iter_mut() {
            node.ty = map.types.get(node.ty);
            let index = node.imm as u32;
            node.imm = match node.opcode {
                Opcode::DATA => map.constants.get(Constant(index)).into(),
                Opcode::ALLOC => map.types.get(Type(index)).into(),
                Opcode::ASM => map.asms.get(Asm(index)).into(),
                Opcode::CONTRACT_CALL => map.names.get(Name(index)).into(),
                _ => node.imm,
            };
        }
        self.body.block_pool.iter_mut().for_each(|block| block.name = map.names.get(block.name));
        for local in self.body.local_pool.iter_mut() {
            local.name = map.names.get(local.name);
            local.ty = map.types.get(local.ty);
            local.initial = map.constants.get(local.initial);
        }
        let key = |node: &Node| (node.ty, node.opcode, node.imm);
        self.constants = self.constants.values().map(|&value| (key(self.body.node(value)), value)).collect();
    }
}

/// Values and their operands.
impl FunctionState {
    /// An empty function.
    #[inline]
    pub fn with_room(Room { values, constants, blocks, locals }: Room) -> Self {
        let body = Body {
            nodes: RVec::with_capacity(values),
            placements: RVec::with_capacity(values),
            operand_pool: RVec::with_capacity(values * 5 / 4),
            use_pool: RVec::with_capacity(values * 5 / 4),
            block_pool: RVec::with_capacity(blocks),
            local_pool: RVec::with_capacity(locals),
            ..Body::default()
        };
        Self { body, constants: FxHashMap::with_capacity_and_hasher(constants, Default::default()), ..Self::default() }
    }

    #[inline]
    pub(super) fn add_node(&mut self, opcode: Opcode, ty: Type, imm: u64, metadata: Metadata) -> Value {
        self.push_node(opcode, ty, imm, Placement { metadata, ..Placement::default() })
    }

    #[inline]
    pub(super) fn push_node(&mut self, opcode: Opcode, ty: Type, imm: u64, placement: Placement) -> Value {
        let value = Value::at(self.body.nodes.len());
        self.body.nodes.push(Node { opcode, marked_mut: false, ty, imm, first_operand: 0, operand_count: 0 });
        self.body.placements.push(placement);
        self.body.census.add(opcode);
        value
    }

    #[inline]
    pub(super) fn set_opcode(&mut self, value: Value, opcode: Opcode) {
        let old = std::mem::replace(&mut self.node_mut(value).opcode, opcode);
        self.body.census.remove(old);
        self.body.census.add(opcode);
    }

    #[inline]
    pub(super) fn node_mut(&mut self, value: Value) -> &mut Node {
        &mut self.body.nodes.as_mut_slice()[value.index()]
    }

    #[inline]
    pub(super) fn placement_mut(&mut self, value: Value) -> &mut Placement {
        &mut self.body.placements.as_mut_slice()[value.index()]
    }

    #[inline]
    fn use_mut(&mut self, at: Use) -> &mut UseData {
        &mut self.body.use_pool.as_mut_slice()[at.index()]
    }

    #[inline]
    pub(super) fn block_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.body.block_pool.as_mut_slice()[block.index()]
    }

    #[inline]
    pub(super) fn intern_node(&mut self, opcode: Opcode, ty: Type, imm: u64) -> Value {
        let next = Value::at(self.body.nodes.len());
        let value = *self.constants.entry((ty, opcode, imm)).or_insert(next);
        if value == next { self.add_node(opcode, ty, imm, Metadata::NONE) } else { value }
    }

    /// The constant `word` of a type that is one word.
    #[inline]
    pub fn word(&mut self, ty: Type, word: u64) -> Value {
        self.intern_node(Opcode::CONST, ty, word)
    }

    /// `constant` as a value.
    pub fn constant(&mut self, tables: &Tables, constant: Constant) -> Value {
        match tables.constant_data(constant) {
            &ConstantData { ty, kind: ConstantKind::WORD, word, .. } => self.word(ty, word),
            data => self.intern_node(Opcode::DATA, data.ty, constant.into()),
        }
    }

    #[inline]
    fn link_use(&mut self, at: Use, user: Value, value: Value) {
        let next = std::mem::replace(&mut self.placement_mut(value).first_use, at);
        self.body.operand_pool.as_mut_slice()[at.index()] = value;
        *self.use_mut(at) = UseData { user, previous: Use::NONE, next, metadata: Metadata::NONE };
        if let Some(next) = next.get() {
            self.use_mut(next).previous = at;
        }
    }

    /// Adds a use at the end of the pool.
    #[inline]
    pub(super) fn push_use(&mut self, user: Value, value: Value, metadata: Metadata) {
        let at = Use::at(self.body.operand_pool.len());
        let next = std::mem::replace(&mut self.placement_mut(value).first_use, at);
        self.body.operand_pool.push(value);
        self.body.use_pool.push(UseData { user, previous: Use::NONE, next, metadata });
        if let Some(next) = next.get() {
            self.use_mut(next).previous = at;
        }
    }

    #[inline(always)]
    fn unlink_use(&mut self, at: Use) {
        let value = self.used(at);
        let UseData { previous, next, .. } = std::mem::take(self.use_mut(at));
        match previous.get() {
            Some(previous) => self.use_mut(previous).next = next,
            None => self.placement_mut(value).first_use = next,
        }
        if let Some(next) = next.get() {
            self.use_mut(next).previous = previous;
        }
        self.log(value);
    }

    #[inline(always)]
    fn unlink_operands(&mut self, instruction: Value) {
        let Node { first_operand, operand_count, .. } = *self.node(instruction);
        for at in first_operand..first_operand + operand_count {
            self.unlink_use(Use(at));
        }
    }

    #[inline]
    pub(super) fn set_operands(&mut self, instruction: Value, operands: &[Value]) {
        self.unlink_operands(instruction);
        let Node { mut first_operand, operand_count, .. } = *self.node(instruction);
        if operands.len() > operand_count as usize {
            first_operand = self.body.operand_pool.len() as u32;
            operands.iter().for_each(|&value| self.push_use(instruction, value, Metadata::NONE));
        } else {
            (first_operand..).zip(operands).for_each(|(at, &value)| self.link_use(Use(at), instruction, value));
        }
        let node = self.node_mut(instruction);
        (node.first_operand, node.operand_count) = (first_operand, operands.len() as u32);
        self.note_edit_of(instruction);
    }

    /// Puts `value` in one operand position.
    #[inline]
    pub fn set_use(&mut self, at: Use, value: Value) {
        if self.used(at) != value {
            let user = self.user(at);
            self.unlink_use(at);
            self.link_use(at, user, value);
            self.note_edit_of(user);
        }
    }

    /// Makes every use of `old` a use of `new`.
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        let mut next = self.placement_mut(old).first_use.get().filter(|_| old != new);
        while let Some(at) = next {
            let UseData { user, next: following, .. } = *self.use_mut(at);
            next = following.get();
            self.placement_mut(old).first_use = following;
            self.link_use(at, user, new);
            self.log(old);
            self.note_edit_of(user);
        }
    }

    /// The span of the constant at `at`.
    #[inline]
    pub fn use_metadata(&self, at: Use) -> Metadata {
        self.body.use_pool.as_slice()[at.index()].metadata
    }

    /// Sets the span of the constant at `at`.
    #[inline]
    pub fn set_use_metadata(&mut self, at: Use, metadata: Metadata) {
        self.use_mut(at).metadata = metadata;
    }

    /// Sets the metadata of an instruction or an argument.
    pub fn set_metadata(&mut self, value: Value, metadata: Metadata) {
        self.placement_mut(value).metadata = metadata;
    }

    /// Sets whether a block argument is written with `mut`.
    pub fn set_marked_mut(&mut self, arg: Value, marked: bool) {
        self.node_mut(arg).marked_mut = marked;
    }

    /// Retypes an instruction or an argument.
    pub fn set_type(&mut self, value: Value, ty: Type) {
        if std::mem::replace(&mut self.node_mut(value).ty, ty) != ty {
            self.note_edit_of(value);
        }
    }
}

/// Instructions.
impl FunctionState {
    /// Makes `next` follow `previous` in `block`; `NONE` stands for an end of it.
    #[inline(always)]
    fn join(&mut self, block: Block, previous: Value, next: Value) {
        match previous.get() {
            Some(previous) => self.placement_mut(previous).next = next,
            None => self.block_mut(block).first = next,
        }
        match next.get() {
            Some(next) => self.placement_mut(next).previous = previous,
            None => self.block_mut(block).last = previous,
        }
    }

    #[inline]
    fn place(&mut self, instruction: Value, at: Position) {
        let previous = at.before.get().map_or(self.terminator(at.block), |next| self.placement_mut(next).previous);
        self.placement_mut(instruction).block = at.block;
        self.join(at.block, previous, instruction);
        self.join(at.block, instruction, at.before);
        self.body.live_instructions += 1;
    }

    #[inline]
    fn unplace(&mut self, instruction: Value) {
        let Placement { block, previous, next, .. } = *self.placement_mut(instruction);
        self.join(block, previous, next);
        self.body.live_instructions -= 1;
    }

    #[inline(always)]
    pub(super) fn link_edges(&mut self, branch: Value) {
        if self.opcode(branch).edge_count() > 0 {
            self.link_each_edge(branch);
        }
    }

    fn link_each_edge(&mut self, branch: Value) {
        for slot in 0..self.opcode(branch).edge_count() {
            let edge = Edge { branch, slot };
            let target = self.target(edge);
            if self.edge_places.len() <= branch.index() {
                self.edge_places.resize(self.body.nodes.capacity(), [0; 2]);
            }
            self.edge_places[branch.index()][slot as usize] = self.incoming(target).len() as u32;
            self.block_mut(target).incoming.push(edge);
            self.note_control_flow_edit();
        }
    }

    #[inline(always)]
    fn unlink_edges(&mut self, branch: Value) {
        if self.opcode(branch).edge_count() > 0 {
            self.unlink_each_edge(branch);
        }
    }

    fn unlink_each_edge(&mut self, branch: Value) {
        for slot in 0..self.opcode(branch).edge_count() {
            let place = self.edge_places[branch.index()][slot as usize];
            let incoming = &mut self.block_mut(self.target(Edge { branch, slot })).incoming;
            incoming.swap_remove(place as usize);
            if let Some(&moved) = incoming.get(place as usize) {
                self.edge_places[moved.branch.index()][moved.slot as usize] = place;
            }
            self.note_control_flow_edit();
        }
    }

    /// Makes an instruction. A branch must pass as many values as its targets will have arguments.
    #[inline]
    pub fn insert(
        &mut self,
        at: Position,
        opcode: Opcode,
        ty: Type,
        imm: u64,
        operands: &[Value],
        metadata: Metadata,
    ) -> Value {
        let instruction = self.declare(at, ty, metadata);
        operands.iter().for_each(|&operand| self.push_operand(instruction, operand, Metadata::NONE));
        self.define(instruction, opcode, imm);
        instruction
    }

    /// Changes `instruction` in place, keeping its uses and its metadata.
    pub fn rewrite(&mut self, instruction: Value, opcode: Opcode, ty: Type, imm: u64, operands: &[Value]) {
        let old = *self.node(instruction);
        if (old.opcode, old.imm) != (opcode, imm) {
            self.unlink_edges(instruction);
            self.set_opcode(instruction, opcode);
            self.node_mut(instruction).imm = imm;
            self.link_edges(instruction);
        } else if old.ty == ty && self.operands(instruction) == operands {
            return;
        }
        self.node_mut(instruction).ty = ty;
        self.set_operands(instruction, operands);
    }

    /// Moves `instruction`.
    pub fn move_to(&mut self, instruction: Value, at: Position) {
        let stays = at.block == self.block_of(instruction) && at.before.get() == self.next(instruction);
        if stays || at.before == instruction {
            return;
        }
        self.unplace(instruction);
        self.place(instruction, at);
        self.edits += 1;
        if self.opcode(instruction).is_terminator() {
            self.note_control_flow_edit();
        }
    }

    /// Moves `first` and what follows it, up to `end` or the end of its block, to `at` in another block.
    pub fn move_run(&mut self, first: Value, end: Value, at: Position) {
        let Placement { block, previous: before, .. } = *self.placement_mut(first);
        let (mut next, mut last, mut moves_exit) = (first, Value::NONE, false);
        while next != end {
            last = next;
            moves_exit |= self.opcode(last).is_terminator();
            let placement = self.placement_mut(last);
            (placement.block, next) = (at.block, placement.next);
        }
        if last == Value::NONE {
            return;
        }
        self.join(block, before, end);
        let previous = at.before.get().map_or(self.terminator(at.block), |next| self.placement_mut(next).previous);
        self.join(at.block, previous, first);
        self.join(at.block, last, at.before);
        self.edits += 1;
        if moves_exit {
            self.note_control_flow_edit();
        }
    }

    /// Erases `instruction`. Any use of it is left for the verifier to find.
    pub fn erase(&mut self, instruction: Value) {
        self.unlink_edges(instruction);
        self.unlink_operands(instruction);
        self.node_mut(instruction).operand_count = 0;
        self.note_edit_of(instruction);
        self.unplace(instruction);
        self.set_opcode(instruction, Opcode::ERASED);
    }
}
