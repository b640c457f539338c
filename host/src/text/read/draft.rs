//! What has been read of a module. Callees and metadata come after their uses, so the IR is built
//! only when the text has ended.

use std::ops::Range;

use swayopt_plugin::{AsmData, GlobalData, GlobalKind, LocalData, Metadata, Name, Opcode, Signature, Type};

/// The `N` of `!N`, in a [`Metadata`] until the definitions are known.
pub(super) type Reference = Metadata;

/// An instruction, a block argument or a constant.
#[derive(Clone, Debug)]
pub(super) struct Item {
    pub opcode: Opcode,
    pub marked_mut: bool,
    /// `NONE` until it is derived from the callee or the first operand. For `ret` and `log` it is
    /// the type stated for the operand.
    pub ty: Type,
    pub imm: u64,
    /// A part of [`DraftFunction::operands`].
    pub operands: Range<u32>,
    pub metadata: Reference,
    /// Its offset in the text.
    pub at: u32,
}

pub(super) struct DraftBlock {
    pub name: Name,
    /// Its first item, counted from the function's first.
    pub start: u32,
    pub at: u32,
}

pub(super) struct DraftFunction<'a> {
    pub name: &'a str,
    pub signature: Signature,
    pub locals: Vec<(LocalData, u32)>,
    pub blocks: Vec<DraftBlock>,
    pub items: Vec<Item>,
    /// Indices into `items`.
    pub operands: Vec<u32>,
    /// The names that `call` and `get_global` items hold, until their immediates do.
    pub symbols: Vec<Symbol<'a>>,
    pub at: u32,
}

pub(super) struct Symbol<'a> {
    pub item: u32,
    pub name: &'a str,
    /// `ERASED` for a function, and `CONSTANT` for a mutable global too.
    pub kind: GlobalKind,
    pub at: u32,
}

pub(super) struct DraftGlobal<'a> {
    pub name: &'a str,
    pub data: GlobalData,
    pub decoder: Option<(&'a str, u32)>,
    pub at: u32,
}

#[derive(Default)]
pub(super) struct Draft<'a> {
    pub globals: Vec<DraftGlobal<'a>>,
    pub functions: Vec<DraftFunction<'a>>,
    /// The body of each `asm` item, in order.
    pub asms: Vec<AsmData>,
}
