//! A pass's view of one function: reads in place, and edits through the host.

use std::{fmt::Display, ops::Deref};

use crate::{
    Remark,
    abi::{Cloned, Draft, Link, granted},
    ir::*,
};

/// One function. It dereferences to its [`Body`], which has the methods for reading.
///
/// The host checks every handle. An edit that it refuses stops the pass, with an error that says why.
pub struct Function<'a> {
    pub(crate) link: Link<'a>,
    pub(crate) id: FunctionId,
}

impl Deref for Function<'_> {
    type Target = Body;

    #[inline]
    fn deref(&self) -> &Body {
        self.link.body()
    }
}

/// Questions that the host answers.
impl Function<'_> {
    /// This function's handle in the module.
    pub fn id(&self) -> FunctionId {
        self.id
    }

    pub(crate) fn scope(&self) -> FunctionId {
        self.id
    }

    /// This function's signature.
    pub fn signature(&self) -> &Signature {
        self.tables().signature(self.id)
    }

    /// What the typed pointer `pointer` points at.
    #[inline]
    pub fn pointee(&self, pointer: Value) -> Option<Type> {
        self.tables().pointee(self.ty(pointer))
    }

    /// What `instruction` does besides giving its result.
    #[inline]
    pub fn effects(&self, instruction: Value) -> Effects {
        match self.tables().plain(self.opcode(instruction)) {
            Some(plain) => plain.effects,
            None => granted(self.link.host().effects(self.id, instruction)),
        }
    }

    /// Whether this function moves the stack itself. It may have given up its frame, so it must gain no local,
    /// no spill and no call.
    pub fn moves_stack(&self) -> bool {
        self.values_of(Opcode::JMP_MEM).next().is_some()
            || self.values_of(Opcode::ASM).any(|asm| self.effects(asm).contains(Effects::MOVES_STACK))
    }

    /// The memory that `instruction` reads and writes through its operands, reads first.
    #[inline]
    pub fn accesses(&self, instruction: Value) -> Accesses {
        let mut accesses = Accesses::default();
        self.for_each_access(instruction, |access| _ = accesses.try_push(access));
        accesses
    }

    /// As [`Self::accesses`], without making a list.
    #[inline(always)]
    pub fn for_each_access(&self, instruction: Value, mut visit: impl FnMut(Access)) {
        match self.tables().plain(self.opcode(instruction)) {
            Some(plain) => plain.for_each_access(self.tables(), self, instruction, visit),
            None => granted(self.link.host().accesses(self.id, instruction)).iter().for_each(|&access| visit(access)),
        }
    }

    /// Whether the operand at `at` serves only as the address of its user's [`Access`]es, so that
    /// the user neither keeps it nor lets its bits be seen.
    #[inline]
    pub fn only_addresses(&self, at: Use) -> bool {
        match self.tables().plain(self.opcode(self.user(at))) {
            Some(plain) => plain.addresses(self.operand_index(at)),
            None => granted(self.link.host().only_addresses(self.id, at)),
        }
    }

    /// Whether `a` here and `b` in `other` have one opcode, type and immediate. Operands, metadata,
    /// branch targets, callees and the names of asm registers are not compared, nor locals across
    /// two functions.
    pub fn same_operation(&self, a: Value, other: &Function<'_>, b: Value) -> bool {
        granted(self.link.host().same_operation(self.id, a, other.id, b))
    }

    /// The result of arithmetic, logic or a comparison on words, unless it depends on `$flag`
    /// (that is, unless it would trap). `NOT` ignores `b`.
    pub fn evaluate(&self, opcode: Opcode, a: u64, b: u64) -> Option<u64> {
        self.link.host().evaluate(opcode, a, b).into_option()
    }

    /// As [`Self::evaluate`], for an ALU opcode of the VM. An immediate is passed as `b`.
    pub fn evaluate_asm(&self, mnemonic: Mnemonic, a: u64, b: u64) -> Option<u64> {
        self.link.host().evaluate_asm(mnemonic, a, b).into_option()
    }

    /// As [`Self::evaluate`], on big-endian 256-bit numbers. A comparison gives 0 or 1, and `MOD`
    /// with three inputs is the modular form.
    pub fn evaluate_wide(&self, opcode: Opcode, inputs: &[[u8; 32]]) -> Option<[u8; 32]> {
        self.link.host().evaluate_wide(opcode, inputs.into()).into_option()
    }

    /// Tells the user something, at the source line of `at` (or of the function, for `NONE`).
    /// `text` is formatted only if it will be shown.
    pub fn remark(&self, kind: Remark, at: Value, text: impl Display) {
        let host = self.link.host();
        if kind == Remark::WARNING || host.wants_remarks() {
            host.remark(self.id, at, kind, text.to_string().as_str().into());
        }
    }
}

/// Edits to values. [`Self::before`] and its kin give a shorter way to make instructions.
impl Function<'_> {
    /// The constant `word` of a type that is one word.
    #[inline]
    pub fn word(&mut self, ty: Type, word: u64) -> Value {
        granted(self.link.host_mut().word(self.id, ty, word))
    }

    /// The `u64` constant `number`.
    #[inline]
    pub fn u64(&mut self, number: u64) -> Value {
        self.word(Type::U64, number)
    }

    /// The `bool` constant `truth`.
    pub fn bool(&mut self, truth: bool) -> Value {
        self.word(Type::BOOL, truth.into())
    }

    /// `constant` as a value.
    pub fn constant(&mut self, constant: Constant) -> Value {
        granted(self.link.host_mut().constant(self.id, constant))
    }

    /// A value of `ty` for a place whose content does not matter.
    pub fn filler(&mut self, ty: Type) -> Value {
        if self.tables().is_word(ty) {
            return self.word(ty, 0);
        }
        let undef = self.intern_constant(&ConstantData::undef(ty));
        self.constant(undef)
    }

    /// Changes `instruction` in place, keeping its uses and its metadata.
    #[inline]
    pub fn rewrite(&mut self, instruction: Value, opcode: Opcode, ty: Type, imm: u64, operands: &[Value]) {
        let draft = Draft { opcode, ty, imm, operands: operands.into() };
        granted(self.link.host_mut().rewrite(self.id, instruction, draft));
    }

    /// Moves `instruction`.
    #[inline]
    pub fn move_to(&mut self, instruction: Value, at: Position) {
        granted(self.link.host_mut().move_to(self.id, instruction, at));
    }

    /// Erases `instruction`. Its uses must be gone by the time the pass returns.
    #[inline]
    pub fn erase(&mut self, instruction: Value) {
        granted(self.link.host_mut().erase(self.id, instruction));
    }

    /// Puts `value` in one operand position.
    #[inline]
    pub fn set_use(&mut self, at: Use, value: Value) {
        granted(self.link.host_mut().set_use(self.id, at, value));
    }

    /// Makes `value` operand `index` of `instruction`.
    #[inline]
    pub fn set_operand(&mut self, instruction: Value, index: usize, value: Value) {
        self.set_use(self.use_of(instruction, index), value);
    }

    /// Makes every use of `old` a use of `new`.
    #[inline]
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        granted(self.link.host_mut().replace_uses(self.id, old, new));
    }

    /// Makes every use of `instruction` a use of `new`, and erases it.
    #[inline]
    pub fn replace(&mut self, instruction: Value, new: Value) {
        self.replace_uses(instruction, new);
        self.erase(instruction);
    }

    /// Retypes an instruction or a block argument.
    pub fn set_type(&mut self, value: Value, ty: Type) {
        granted(self.link.host_mut().set_type(self.id, value, ty));
    }
}

/// Edits to blocks and edges. Every edge always passes as many values as its target has arguments.
impl Function<'_> {
    /// Adds an empty block, written after `after`, or last for `NONE`.
    pub fn add_block(&mut self, name: &str, after: Block) -> Block {
        let name = self.name(name);
        granted(self.link.host_mut().add_block(self.id, name, after))
    }

    /// Erases `blocks` and all that they hold. No other block may branch to them.
    pub fn erase_blocks(&mut self, blocks: &[Block]) {
        granted(self.link.host_mut().erase_blocks(self.id, blocks.into()));
    }

    /// Appends arguments to `block`. Its incoming edges pass fillers until [`Self::set_edge_arg`].
    /// Each call rewrites those edges, so add many at once. Only a module pass may add parameters.
    pub fn add_args(&mut self, block: Block, types: &[Type]) -> &[Value] {
        let first = self.args(block).len();
        granted(self.link.host_mut().add_args(self.id, block, types.into()));
        &self.args(block)[first..]
    }

    /// Appends one argument to `block`; see [`Self::add_args`].
    pub fn add_arg(&mut self, block: Block, ty: Type) -> Value {
        self.add_args(block, &[ty])[0]
    }

    /// Erases each argument of `block` whose entry in `keep` is false, and what edges pass for it.
    pub fn retain_args(&mut self, block: Block, keep: &[bool]) {
        granted(self.link.host_mut().retain_args(self.id, block, keep.into()));
    }

    /// Sends `edge` to `target`, passing `args`.
    pub fn set_edge(&mut self, edge: Edge, target: Block, args: &[Value]) {
        granted(self.link.host_mut().set_edge(self.id, edge, target, args.into()));
    }

    /// Makes `edge` pass `value` for its target's argument `position`.
    pub fn set_edge_arg(&mut self, edge: Edge, position: usize, value: Value) {
        self.set_operand(edge.branch, self.edge_operands(edge).start + position, value);
    }

    /// Turns the terminator `branch` into a `br`.
    pub fn rewrite_to_br(&mut self, branch: Value, target: Block, args: &[Value]) {
        self.rewrite(branch, Opcode::BR, Type::UNIT, target.into(), args);
    }

    /// Makes `edge` the only way out of its block.
    pub fn take_edge(&mut self, edge: Edge) {
        let args = self.edge_args(edge).to_vec();
        self.rewrite_to_br(edge.branch, self.target(edge), &args);
    }

    /// Moves `first` and all that follows it in its block to the end of `to`.
    pub fn move_tail(&mut self, first: Value, to: Block) {
        self.move_run(first, Value::NONE, Position::end_of(to));
    }

    /// Moves `first` and all that lies between it and the later `end` to `at`, in another block.
    /// With `NONE` for `end`, it moves the rest of the block.
    pub fn move_run(&mut self, first: Value, end: Value, at: Position) {
        granted(self.link.host_mut().move_run(self.id, first, end, at));
    }

    /// Moves `first` and all that follows it to a new block, leaving the old one without a terminator.
    pub fn split_block(&mut self, first: Value, name: &str) -> Block {
        let tail = self.add_block(name, self.block_of(first));
        self.move_tail(first, tail);
        tail
    }

    /// Puts a new block, which only branches on, in the middle of `edge`.
    pub fn split_edge(&mut self, edge: Edge) -> Block {
        let (target, args) = (self.target(edge), self.edge_args(edge).to_vec());
        let middle = self.add_block("edge", self.source(edge));
        let metadata = self.metadata(edge.branch);
        self.build(Position::end_of(middle), metadata).br(target, &args);
        self.set_edge(edge, middle, &[]);
        middle
    }

    /// Copies `blocks` of the function `from` to stand after `after`, or last for `NONE`.
    ///
    /// Within one function, the copies share outside values, blocks and locals with the originals.
    /// From another function (in a module pass), `blocks` must use no outside value or block, and
    /// the locals that they use are copied.
    pub fn clone_blocks(&mut self, from: FunctionId, blocks: &[Block], after: Block) -> Cloned {
        granted(self.link.host_mut().clone_blocks(self.id, from, blocks.into(), after))
    }

    /// Copies to `at` the instructions of another function, which is one block that ends in `ret`, with `args` for its
    /// parameters. The locals that they use are copied too. The `ret` is not: its pair, the last, has what it returns.
    pub fn clone_straight(&mut self, from: FunctionId, args: &[Value], at: Position) -> Cloned {
        granted(self.link.host_mut().clone_straight(self.id, from, args.into(), at))
    }
}

/// Edits to locals.
impl Function<'_> {
    /// Adds a mutable local whose bytes start unwritten.
    pub fn add_local(&mut self, name: &str, ty: Type) -> Local {
        let name = self.name(name);
        self.set_local(Local::NONE, LocalData { name, ty, initial: Constant::NONE, mutable: true })
    }

    /// Adds a read-only local that holds `value`.
    pub fn add_fixed_local(&mut self, name: &str, value: Constant) -> Local {
        let (name, ty) = (self.name(name), self.tables().constant_data(value).ty);
        self.set_local(Local::NONE, LocalData { name, ty, initial: value, mutable: false })
    }

    /// Redefines `local`, or adds one for `NONE`.
    pub fn set_local(&mut self, local: Local, data: LocalData) -> Local {
        granted(self.link.host_mut().set_local(self.id, local, data))
    }

    /// Erases `local`. Each `get_local` of it must be gone by the time the pass returns.
    pub fn erase_local(&mut self, local: Local) {
        self.set_local(local, LocalData { ty: Type::NONE, initial: Constant::NONE, ..*self.local(local) });
    }
}
