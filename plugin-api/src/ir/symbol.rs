//! What a module declares: function signatures and globals.

use abi_stable::{
    StableAbi,
    std_types::{ROption, RVec},
};

use super::{Constant, FunctionId, Global, Handle, Metadata, Name, Tables, Type, flag_set, open_enum};

open_enum! {
    /// The kind of program.
    ModuleKind(u16) {
        /// `script`
        SCRIPT = 0,
        /// `contract`
        CONTRACT = 1,
        /// `predicate`
        PREDICATE = 2,
        /// `library`
        LIBRARY = 3,
    }
}

flag_set! {
    /// The keywords before `fn`.
    FunctionFlags {
        /// `pub`
        PUBLIC = 1,
        /// `entry`: the VM starts here, and `ret` ends the context.
        ENTRY = 2,
        /// `entry_orig`: an entry in the source, which generated code calls.
        ORIGINAL_ENTRY = 4,
        /// `fallback`
        FALLBACK = 8,
    }
}

flag_set! {
    /// Facts about a parameter. Callers and callee both rely on them, so only a module pass sets them.
    ParamFlags {
        /// `mut`. The front end puts it everywhere, so its absence promises nothing.
        MUTABLE = 1,
        /// The callee reaches only the pointee through it. While the call lasts, a byte of the pointee
        /// that anything writes is reached through no other pointer, and no copy of this one outlasts it.
        EXCLUSIVE = 2,
        /// The caller never reads what the call writes to the pointee: it is a private copy.
        SCRATCH = 4,
        /// The pointee receives a result. The call counts as writing all of it: what it held before
        /// is lost, and a byte that the callee does not write counts as never written.
        RESULT = 8,
    }
}

/// A parameter of a function. Its value is the entry block's argument in the same position.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct Param {
    /// Its name.
    pub name: Name,
    /// Its type.
    pub ty: Type,
    /// What is known about it.
    pub flags: ParamFlags,
    /// Its metadata, or `NONE`.
    pub metadata: Metadata,
}

/// All that a caller sees of a function.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct Signature {
    /// Its name. The printer tells equal names apart.
    pub name: Name,
    /// Its parameters.
    pub params: RVec<Param>,
    /// The type of its result.
    pub result: Type,
    /// Its keywords.
    pub flags: FunctionFlags,
    /// The selector of a contract method under the old encoding.
    pub selector: ROption<[u8; 4]>,
    /// Its metadata, or `NONE`.
    pub metadata: Metadata,
}

impl Signature {
    /// The signature of a private function.
    pub fn new(name: Name, params: Vec<Param>, result: Type) -> Self {
        let (flags, selector) = (FunctionFlags::empty(), ROption::RNone);
        Self { name, params: params.into(), result, flags, selector, metadata: Metadata::NONE }
    }

    /// Whether the VM starts here.
    pub fn is_entry(&self) -> bool {
        self.flags.contains(FunctionFlags::ENTRY)
    }
}

open_enum! {
    /// The kind of a [`Global`].
    GlobalKind(u16) {
        /// A global that was erased.
        ERASED = 0,
        /// An immutable global in the data section.
        CONSTANT = 1,
        /// A mutable global, which the FuelVM back end refuses.
        MUTABLE = 2,
        /// A configurable. Deployers patch it, so its initial value says nothing about a run.
        CONFIGURABLE = 3,
        /// A storage key: a constant `{ b256, u64, b256 }` of slot, offset and field id.
        STORAGE_KEY = 4,
    }
}

/// What a [`Global`] stands for.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct GlobalData {
    /// Its whole path, as written in the text.
    pub name: Name,
    /// Its kind.
    pub kind: GlobalKind,
    /// The type of what it holds.
    pub ty: Type,
    /// Its initial value; `NONE` for an encoded configurable.
    pub initial: Constant,
    /// The function that decodes an encoded configurable before any entry runs, or `NONE`.
    pub decoder: FunctionId,
    /// The default bytes of an encoded configurable.
    pub encoded: RVec<u8>,
    /// Its metadata, or `NONE`.
    pub metadata: Metadata,
}

impl GlobalData {
    /// A global without a decoder or metadata.
    pub fn new(name: Name, kind: GlobalKind, ty: Type, initial: Constant) -> Self {
        Self { name, kind, ty, initial, decoder: FunctionId::NONE, encoded: RVec::new(), metadata: Metadata::NONE }
    }

    /// The value that it holds in every run, if there is one.
    pub fn fixed_value(&self) -> Option<Constant> {
        self.initial.get().filter(|_| matches!(self.kind, GlobalKind::CONSTANT | GlobalKind::STORAGE_KEY))
    }
}

/// The declarations of a module.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, StableAbi)]
pub struct Symbols {
    /// The kind of program.
    pub kind: ModuleKind,
    /// The signature of each [`FunctionId`], erased ones included.
    pub signatures: RVec<Signature>,
    /// The functions that exist, in module order.
    pub order: RVec<FunctionId>,
    /// Each [`Global`], erased ones included.
    pub globals: RVec<GlobalData>,
}

impl Tables {
    /// The kind of program.
    pub fn module_kind(&self) -> ModuleKind {
        self.symbols.kind
    }

    /// The functions, in module order.
    pub fn functions(&self) -> &[FunctionId] {
        &self.symbols.order
    }

    /// One more than the highest index of a function, for sizing a side table.
    pub fn function_bound(&self) -> usize {
        self.symbols.signatures.len()
    }

    /// The signature of `function`.
    #[inline]
    pub fn signature(&self, function: FunctionId) -> &Signature {
        &self.symbols.signatures[function.index()]
    }

    /// The globals, configurables and storage keys.
    pub fn globals(&self) -> impl Iterator<Item = Global> + '_ {
        let all = (0..self.symbols.globals.len()).map(Global::at);
        all.filter(|&global| self.global(global).kind != GlobalKind::ERASED)
    }

    /// One more than the highest index of a global, for sizing a side table.
    pub fn global_bound(&self) -> usize {
        self.symbols.globals.len()
    }

    /// What `global` stands for.
    #[inline]
    pub fn global(&self, global: Global) -> &GlobalData {
        &self.symbols.globals[global.index()]
    }

    /// The functions that run without a `call`, whose signatures the back end fixes: entries, the
    /// fallback, and the decoders of configurables.
    pub fn roots(&self) -> impl Iterator<Item = FunctionId> + '_ {
        let starts = FunctionFlags::ENTRY | FunctionFlags::FALLBACK;
        let entries = self.functions().iter().copied().filter(move |&id| self.signature(id).flags.intersects(starts));
        entries.chain(self.globals().filter_map(|global| self.global(global).decoder.get()))
    }
}
