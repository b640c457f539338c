//! Reads a function's signature, locals and blocks, and resolves the names within it.

use rustc_hash::FxHashMap;
use swayopt_plugin::{Constant, FunctionFlags, LocalData, Opcode, Param, ParamFlags, Register, Signature, Type};

use super::{
    Reader,
    cursor::{Cursor, Parsed, fault},
    draft::{DraftBlock, DraftFunction, Item, Reference, Symbol},
    names::{NameMap, Token},
};
use crate::text::syntax::{PARAM_DIRECTIVES, opcode};

/// The function being read. It is kept from one to the next, for its allocations.
#[derive(Default)]
pub(super) struct Scope<'a> {
    pub items: Vec<Item>,
    pub operands: Vec<u32>,
    pub symbols: Vec<Symbol<'a>>,
    pub local_names: NameMap<'a, (u32, Type)>,
    locals: Vec<(LocalData, u32)>,
    blocks: Vec<DraftBlock>,
    /// For each block.
    arg_counts: Vec<usize>,
    pub jumps: Vec<Jump<'a>>,
    /// The latest item of each name.
    values: NameMap<'a, u32>,
    /// The operands that wait for a name's first definition, with the offset of the first.
    awaited: FxHashMap<&'a str, (usize, Vec<usize>)>,
    labels: NameMap<'a, u32>,
    /// Those of the asm block that is being read.
    pub registers: NameMap<'a, Register>,
}

/// An edge whose target is known only by its label.
pub(super) struct Jump<'a> {
    pub item: usize,
    pub slot: u32,
    pub label: Token<'a>,
    pub args: usize,
}

impl<'a> Scope<'a> {
    /// Adds the value called `name` to the operands.
    #[inline(always)]
    pub fn push_operand(&mut self, name: Token<'a>) {
        match self.values.get(name) {
            Some(item) => self.operands.push(item),
            None => self.push_awaited(name.as_str(), name.at),
        }
    }

    #[cold]
    fn push_awaited(&mut self, name: &'a str, at: usize) {
        self.awaited.entry(name).or_insert((at, Vec::new())).1.push(self.operands.len());
        self.operands.push(u32::MAX);
    }

    /// Gives the last item a name, which hides any earlier value of that name.
    #[inline(always)]
    fn define(&mut self, name: Token<'a>) {
        let item = self.items.len() as u32 - 1;
        self.values.insert(name, item);
        if !self.awaited.is_empty() {
            self.fill_awaited(name.as_str(), item);
        }
    }

    #[cold]
    fn fill_awaited(&mut self, name: &str, item: u32) {
        if let Some((_, operands)) = self.awaited.remove(name) {
            operands.into_iter().for_each(|operand| self.operands[operand] = item);
        }
    }
}

impl<'a> Reader<'a> {
    pub(super) fn function(&mut self) -> Parsed<()> {
        let at = self.cursor.at as u32;
        let (name, signature) = self.signature()?;
        self.locals()?;
        while self.cursor.peek() != b'}' {
            let word = self.cursor.token("an instruction, a label or `}`")?;
            if self.cursor.peek() == b'(' && (opcode(word.as_str()).is_none() || is_label(self.cursor)) {
                self.block(word)?;
            } else if self.scope.blocks.is_empty() {
                return self.cursor.back_at(word.at).expected("`local` or a label such as `entry():`");
            } else {
                let is_named = self.cursor.eat(b'=');
                let keyword = if is_named { self.cursor.token("an instruction")? } else { word };
                self.instruction(word.at, keyword)?;
                if is_named {
                    self.scope.define(word);
                }
            }
        }
        self.cursor.advance(1);
        self.resolve_names()?;

        let scope = &mut self.scope;
        let (locals, blocks) = (scope.locals.split_off(0), scope.blocks.split_off(0));
        let (items, operands, symbols) =
            (scope.items.split_off(0), scope.operands.split_off(0), scope.symbols.split_off(0));
        self.draft.functions.push(DraftFunction { name, signature, locals, blocks, items, operands, symbols, at });
        scope.arg_counts.clear();
        scope.values.clear();
        scope.local_names.clear();
        scope.labels.clear();
        Ok(())
    }

    #[inline(never)]
    fn block(&mut self, label: Token<'a>) -> Parsed<()> {
        let scope = &mut self.scope;
        if scope.labels.insert(label, scope.blocks.len() as u32).is_some() {
            return fault(label.at, format!("this function already has a block `{}`", label.as_str()));
        }
        let (name, start) = (self.interner.intern_name(label.as_str()), scope.items.len() as u32);
        scope.blocks.push(DraftBlock { name, start, at: label.at as u32 });
        self.block_args().map(|count| self.scope.arg_counts.push(count))
    }

    #[inline(never)]
    fn signature(&mut self) -> Parsed<(&'a str, Signature)> {
        let mut flags = FunctionFlags::empty();
        while !self.cursor.eat_word("fn") {
            let wanted =
                if flags.is_empty() { "a function, a global, a configurable, a storage key or `}`" } else { "`fn`" };
            flags |= self.cursor.one_of(wanted, |word| match word {
                "pub" => Some(FunctionFlags::PUBLIC),
                "entry" => Some(FunctionFlags::ENTRY),
                "entry_orig" => Some(FunctionFlags::ORIGINAL_ENTRY),
                "fallback" => Some(FunctionFlags::FALLBACK),
                _ => None,
            })?;
        }
        let name = self.cursor.name("the name of the function")?;
        let mut selector = None;
        if self.cursor.eat(b'<') {
            selector = self.cursor.hex("", Some(4))?.try_into().ok();
            self.cursor.expect(b'>')?;
        }
        self.cursor.expect(b'(')?;
        let mut params = Vec::new();
        while self.cursor.continues(params.is_empty(), b',', b')')? {
            let (mutable, name, metadata, ty) = self.argument()?;
            let flags = if mutable { ParamFlags::MUTABLE } else { ParamFlags::empty() };
            params.push(Param { name: self.interner.intern_name(name.as_str()), ty, flags, metadata });
        }
        self.cursor.arrow()?;
        let result = self.ty()?;
        let metadata = self.trailing_reference()?;
        self.cursor.expect(b'{')?;
        self.param_directives(&mut params)?;
        let signature = Signature::new(self.interner.intern_name(name), params, result);
        Ok((name, Signature { flags, selector: selector.into(), metadata, ..signature }))
    }

    fn param_directives(&self, params: &mut [Param]) -> Parsed<()> {
        for (at, mut words) in self.cursor.directives() {
            let word = words.next();
            let Some((_, flag)) = PARAM_DIRECTIVES.into_iter().find(|(known, _)| Some(*known) == word) else {
                return fault(at, "expected `exclusive` or `scratch`, and names of parameters".into());
            };
            let positions: FxHashMap<_, _> =
                params.iter().map(|param| self.interner.text(param.name)).zip(0..).collect();
            for name in words {
                let Some(&position) = positions.get(name) else {
                    return fault(at, format!("this function has no parameter `{name}`"));
                };
                let param: &mut Param = &mut params[position];
                param.flags |= flag;
            }
        }
        Ok(())
    }

    fn argument(&mut self) -> Parsed<(bool, Token<'a>, Reference, Type)> {
        let mutable = self.cursor.eat_modifier("mut");
        let name = self.cursor.token("the name of an argument")?;
        let metadata = self.reference()?;
        self.cursor.expect(b':')?;
        Ok((mutable, name, metadata, self.ty()?))
    }

    #[inline(never)]
    fn locals(&mut self) -> Parsed<()> {
        loop {
            let before = self.cursor;
            if !self.cursor.eat_word("local") || self.cursor.peek() == b'(' && is_label(self.cursor) {
                self.cursor = before;
                return Ok(());
            }
            let (mutable, ty) = (self.cursor.eat_word("mut"), self.ty()?);
            let token = self.cursor.token("the name of the local")?;
            let name = token.as_str();
            if self.scope.local_names.insert(token, (self.scope.locals.len() as u32, ty)).is_some() {
                return fault(token.at, format!("this function already has a local `{name}`"));
            }
            let data = LocalData { name: self.interner.intern_name(name), ty, initial: self.initial()?, mutable };
            self.scope.locals.push((data, before.at as u32));
        }
    }

    /// `= const ...`, or `NONE` if that does not follow.
    pub(super) fn initial(&mut self) -> Parsed<Constant> {
        if !self.cursor.eat(b'=') {
            return Ok(Constant::NONE);
        }
        self.cursor.expect_word("const")?;
        let constant = self.constant()?;
        self.reference().map(|_| constant)
    }

    fn block_args(&mut self) -> Parsed<usize> {
        self.cursor.advance(1);
        let mut count = 0;
        while self.cursor.continues(count == 0, b',', b')')? {
            let at = self.cursor.at as u32;
            let (marked_mut, name, metadata, ty) = self.argument()?;
            self.scope.items.push(Item {
                opcode: Opcode::ARG,
                marked_mut,
                ty,
                imm: count as u64,
                operands: 0..0,
                metadata,
                at,
            });
            self.scope.define(name);
            count += 1;
        }
        self.cursor.expect(b':').map(|()| count)
    }

    fn resolve_names(&mut self) -> Parsed<()> {
        let scope = &mut self.scope;
        if let Some((at, name)) = scope.awaited.iter().map(|(name, (at, _))| (*at, name)).min() {
            return fault(at, format!("this function defines no value `{name}`"));
        }
        for Jump { item, slot, label, args } in scope.jumps.drain(..) {
            let Some(block) = scope.labels.get(label) else {
                return fault(label.at, format!("this function has no block `{}`", label.as_str()));
            };
            let wanted = scope.arg_counts[block as usize];
            // A branch to the entry block is wrong whatever it passes, and the verifier says why.
            if wanted != args && block != 0 {
                return fault(label.at, format!("expected {wanted} arguments for `{}`, found {args}", label.as_str()));
            }
            scope.items[item].imm |= u64::from(block) << (32 * slot);
        }
        Ok(())
    }
}

/// Whether the parenthesis at `cursor` opens the arguments of a label, and not a type or an asm block.
fn is_label(mut cursor: Cursor<'_>) -> bool {
    let mut depth = 0_usize;
    loop {
        match cursor.peek() {
            b'(' => depth += 1,
            b')' => depth -= 1,
            0 => return false,
            _ => {}
        }
        cursor.advance(cursor.rest_text().ceil_char_boundary(1));
        if depth == 0 {
            return cursor.peek() == b':';
        }
    }
}
