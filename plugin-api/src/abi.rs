//! The boundary: the host's table of functions, and the `unsafe` behind a pass's views.

#![allow(unsafe_code, missing_docs, non_local_definitions, clippy::too_many_arguments)]

mod column;
mod root;

use std::{marker::PhantomData, ptr::NonNull};

use abi_stable::{
    RMut, StableAbi, sabi_trait,
    std_types::{ROption, RResult, RSlice, RStr, RString, RVec},
};

pub use self::{column::*, root::*};
use crate::{Facts, ir::*};

/// The host did not carry out a request. It holds the reason, and reports it when the pass ends.
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Refused(pub u8);

pub type Reply<T> = RResult<T, Refused>;

/// Unwinds out of the pass without a panic message, since the host already holds the reason.
#[cold]
pub(crate) fn abandon() -> ! {
    std::panic::resume_unwind(Box::new(Refused(0)))
}

#[inline]
pub(crate) fn granted<T>(reply: Reply<T>) -> T {
    match reply {
        RResult::ROk(value) => value,
        RResult::RErr(_) => abandon(),
    }
}

/// An instruction to be made.
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Draft<'a> {
    pub opcode: Opcode,
    pub ty: Type,
    pub imm: u64,
    pub operands: RSlice<'a, Value>,
}

/// What a copy of some blocks consists of.
#[repr(C)]
#[derive(Clone, Debug, Default, StableAbi)]
pub struct Cloned {
    /// The copy of each block, in the order given.
    pub blocks: RVec<Block>,
    /// Each argument and instruction, with its copy.
    pub values: RVec<[Value; 2]>,
    /// Each local that was copied from another function, with its copy.
    pub locals: RVec<[Local; 2]>,
}

/// All that a pass can ask of the host. A later minor version appends methods, and changes none.
#[sabi_trait]
pub trait Host {
    fn tables(&self) -> &Tables;
    fn body(&self, function: FunctionId) -> Reply<&Body>;

    fn effects(&self, function: FunctionId, instruction: Value) -> Reply<Effects>;
    fn accesses(&self, function: FunctionId, instruction: Value) -> Reply<Accesses>;
    fn only_addresses(&self, function: FunctionId, at: Use) -> Reply<bool>;
    fn same_operation(&self, a_in: FunctionId, a: Value, b_in: FunctionId, b: Value) -> Reply<bool>;
    fn evaluate(&self, opcode: Opcode, a: u64, b: u64) -> ROption<u64>;
    fn evaluate_asm(&self, mnemonic: Mnemonic, a: u64, b: u64) -> ROption<u64>;
    fn evaluate_wide(&self, opcode: Opcode, inputs: RSlice<'_, [u8; 32]>) -> ROption<[u8; 32]>;
    fn metadata_text(&self, metadata: Metadata, tag: RStr<'_>) -> ROption<RString>;
    fn same_metadata(&self, a: Metadata, b: Metadata) -> bool;

    /// `function` is `NONE` for a request about the whole module.
    fn analysis(&self, function: FunctionId, name: RStr<'_>, schema: u64) -> Reply<Facts>;
    fn option(&self, name: RStr<'_>) -> Reply<RStr<'_>>;
    fn wants_remarks(&self) -> bool;
    fn remark(&self, function: FunctionId, at: Value, kind: crate::Remark, text: RStr<'_>);
    fn fail(&self, function: FunctionId, reason: RStr<'_>);
    fn panicked(&self, function: FunctionId, message: RStr<'_>);
    /// The result of the running analysis.
    fn answer(&mut self, facts: Facts);

    fn intern_type(&mut self, kind: TypeKind, element: Type, count: u64, fields: RSlice<'_, Type>) -> Reply<Type>;
    fn intern_constant(&mut self, data: &ConstantData) -> Reply<Constant>;
    fn intern_name(&mut self, text: RStr<'_>) -> Reply<Name>;
    fn intern_asm(&mut self, data: &AsmData) -> Reply<Asm>;

    fn word(&mut self, function: FunctionId, ty: Type, word: u64) -> Reply<Value>;
    fn constant(&mut self, function: FunctionId, constant: Constant) -> Reply<Value>;
    fn insert(&mut self, function: FunctionId, at: Position, draft: Draft<'_>, metadata: Metadata) -> Reply<Value>;
    fn rewrite(&mut self, function: FunctionId, instruction: Value, draft: Draft<'_>) -> Reply<()>;
    fn move_to(&mut self, function: FunctionId, instruction: Value, at: Position) -> Reply<()>;
    /// Moves `first` and what follows it in its block, up to `end` (which stays) or for `NONE` all.
    fn move_run(&mut self, function: FunctionId, first: Value, end: Value, at: Position) -> Reply<()>;
    fn erase(&mut self, function: FunctionId, instruction: Value) -> Reply<()>;
    fn set_use(&mut self, function: FunctionId, at: Use, value: Value) -> Reply<()>;
    fn replace_uses(&mut self, function: FunctionId, old: Value, new: Value) -> Reply<()>;
    fn set_type(&mut self, function: FunctionId, value: Value, ty: Type) -> Reply<()>;

    fn add_block(&mut self, function: FunctionId, name: Name, after: Block) -> Reply<Block>;
    fn erase_blocks(&mut self, function: FunctionId, blocks: RSlice<'_, Block>) -> Reply<()>;
    fn add_args(&mut self, function: FunctionId, block: Block, types: RSlice<'_, Type>) -> Reply<()>;
    fn retain_args(&mut self, function: FunctionId, block: Block, keep: RSlice<'_, bool>) -> Reply<()>;
    fn set_edge(&mut self, function: FunctionId, edge: Edge, target: Block, args: RSlice<'_, Value>) -> Reply<()>;
    fn clone_blocks(
        &mut self,
        function: FunctionId,
        from: FunctionId,
        blocks: RSlice<'_, Block>,
        after: Block,
    ) -> Reply<Cloned>;
    /// `from` is one block that returns.
    fn clone_straight(
        &mut self,
        function: FunctionId,
        from: FunctionId,
        args: RSlice<'_, Value>,
        at: Position,
    ) -> Reply<Cloned>;
    /// `local` is `NONE` to add one.
    fn set_local(&mut self, function: FunctionId, local: Local, data: LocalData) -> Reply<Local>;

    /// `function` is `NONE` to add one.
    fn set_signature(&mut self, function: FunctionId, signature: &Signature) -> Reply<FunctionId>;
    fn set_functions(&mut self, order: RSlice<'_, FunctionId>) -> Reply<()>;
    /// `global` is `NONE` to add one.
    #[sabi(last_prefix_field)]
    fn set_global(&mut self, global: Global, data: &GlobalData) -> Reply<Global>;
}

/// The host as it crosses the boundary.
pub type HostObject<'a> = Host_TO<'a, RMut<'a, ()>>;

/// Wraps `host` for the length of one pass run.
pub fn host_object<'a>(host: &'a mut (impl Host + 'a)) -> HostObject<'a> {
    Host_TO::from_ptr(host, sabi_trait::TD_Opaque)
}

/// The host, with the addresses of its records kept so that a read makes no call.
///
/// The host moves neither its tables nor a body while a link to it lives, and changes them only in
/// its `&mut self` methods. Those need `&mut Link`, which no reference from a read can outlive.
pub(crate) struct Link<'a> {
    host: NonNull<HostObject<'a>>,
    tables: NonNull<Tables>,
    /// Set for a link to one function.
    body: Option<NonNull<Body>>,
    borrow: PhantomData<&'a mut ()>,
}

impl<'a> Link<'a> {
    #[inline]
    pub(crate) fn new<'host: 'a>(host: &'a mut HostObject<'host>) -> Self {
        let tables = NonNull::from(host.tables());
        Self { host: NonNull::from(host).cast(), tables, body: None, borrow: PhantomData }
    }

    /// A link to one function. Only one made from `&mut self` may be handed out mutably.
    #[inline]
    pub(crate) fn to_function(&self, function: FunctionId) -> Link<'_> {
        let body = Some(NonNull::from(granted(self.host().body(function))));
        Link { host: self.host.cast(), tables: self.tables, body, borrow: PhantomData }
    }

    #[inline]
    pub(crate) fn host(&self) -> &HostObject<'a> {
        // SAFETY: the object is borrowed for `'a`, and mutably only through `host_mut`.
        unsafe { self.host.as_ref() }
    }

    #[inline]
    pub(crate) fn host_mut(&mut self) -> &mut HostObject<'a> {
        // SAFETY: a link that is reachable mutably holds the only live borrow of the object.
        unsafe { self.host.as_mut() }
    }

    #[inline]
    pub(crate) fn tables(&self) -> &Tables {
        // SAFETY: see the type's contract.
        unsafe { self.tables.as_ref() }
    }

    #[inline]
    pub(crate) fn body(&self) -> &Body {
        // SAFETY: only `Function` calls this, on a link from `to_function`; see the type's contract.
        unsafe { self.body.unwrap_unchecked().as_ref() }
    }
}
