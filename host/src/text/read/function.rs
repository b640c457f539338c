//! Reads a function's signature, locals and blocks, and resolves the names within it.

use rustc_hash::FxHashMap;
use swayopt_plugin::{Constant, FunctionFlags, LocalData, Opcode, Param, ParamFlags, Signature, Type};

use super::{
    Reader,
    cursor::{Cursor, Parsed, fault},
    draft::{DraftBlock, DraftFunction, Item, Reference, Symbol},
    spelling::Spelling,
};
use crate::text::syntax::{PARAM_DIRECTIVES, opcode};

/// The function being read. It is kept from one to the next, for its allocations.
#[derive(Default)]
pub(super) struct Scope<'a> {
    pub items: Vec<Item>,
    pub operands: Vec<u32>,
    pub symbols: Vec<Symbol<'a>>,
    pub locals: FxHashMap<&'a str, (u32, Type)>,
    pub jumps: Vec<Jump<'a>>,
    /// The latest item of each name.
    values: FxHashMap<Spelling<'a>, u32>,
    /// The operands that wait for a name's first definition, with the offset of the first.
    awaited: FxHashMap<&'a str, (usize, Vec<usize>)>,
    labels: FxHashMap<&'a str, u32>,
}

/// An edge whose target is known only by its label.
pub(super) struct Jump<'a> {
    pub item: usize,
    pub slot: u32,
    pub label: &'a str,
    pub args: usize,
    pub at: usize,
}

impl<'a> Scope<'a> {
    /// Adds the value called `name` to the operands.
    #[inline(always)]
    pub fn push_operand(&mut self, name: &'a str, at: usize) {
        match self.values.get(&Spelling::of(name)) {
            Some(&item) => self.operands.push(item),
            None => self.push_awaited(name, at),
        }
    }

    #[cold]
    fn push_awaited(&mut self, name: &'a str, at: usize) {
        self.awaited.entry(name).or_insert((at, Vec::new())).1.push(self.operands.len());
        self.operands.push(u32::MAX);
    }

    /// Gives the last item a name, which hides any earlier value of that name.
    #[inline(always)]
    fn define(&mut self, name: &'a str) {
        let item = self.items.len() as u32 - 1;
        self.values.insert(Spelling::of(name), item);
        if !self.awaited.is_empty() {
            self.fill_awaited(name, item);
        }
    }

    #[cold]
    fn fill_awaited(&mut self, name: &str, item: u32) {
        if let Some((_, operands)) = self.awaited.remove(name) {
            operands.into_iter().for_each(|operand| self.operands[operand] = item);
        }
    }
}

/// Clearing a map costs its capacity, so one that a large function has grown is given up.
fn reset<K, V>(map: &mut FxHashMap<K, V>) {
    if map.capacity() > 4096 {
        *map = FxHashMap::default();
    }
    map.clear();
}

impl<'a> Reader<'a> {
    pub(super) fn function(&mut self) -> Parsed<()> {
        let at = self.cursor.at as u32;
        let (name, signature) = self.signature()?;
        let locals = self.locals()?;
        let mut blocks = Vec::new();
        let mut arg_counts = Vec::new();
        while self.cursor.peek() != b'}' {
            let before = self.cursor;
            let word = self.cursor.name("an instruction, a label or `}`")?;
            if self.cursor.peek() == b'(' && (opcode(word).is_none() || is_label(self.cursor)) {
                if self.scope.labels.insert(word, blocks.len() as u32).is_some() {
                    return fault(before.at, format!("this function already has a block `{word}`"));
                }
                let (name, start) = (self.interner.intern_name(word), self.scope.items.len() as u32);
                blocks.push(DraftBlock { name, start, at: before.at as u32 });
                arg_counts.push(self.block_args()?);
            } else if blocks.is_empty() {
                return before.expected("`local` or a label such as `entry():`");
            } else if self.cursor.eat(b'=') {
                let keyword_at = self.cursor;
                let keyword = self.cursor.name("an instruction")?;
                self.instruction(before.at, keyword_at, keyword)?;
                self.scope.define(word);
            } else {
                self.instruction(before.at, before, word)?;
            }
        }
        self.cursor.advance(1);
        self.resolve_names(&arg_counts)?;

        let scope = &mut self.scope;
        let (items, operands, symbols) =
            (scope.items.split_off(0), scope.operands.split_off(0), scope.symbols.split_off(0));
        self.draft.functions.push(DraftFunction { name, signature, locals, blocks, items, operands, symbols, at });
        reset(&mut scope.values);
        reset(&mut scope.locals);
        reset(&mut scope.labels);
        Ok(())
    }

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
            params.push(Param { name: self.interner.intern_name(name), ty, flags, metadata });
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

    fn argument(&mut self) -> Parsed<(bool, &'a str, Reference, Type)> {
        let mutable = self.cursor.eat_modifier("mut");
        let name = self.cursor.name("the name of an argument")?;
        let metadata = self.reference()?;
        self.cursor.expect(b':')?;
        Ok((mutable, name, metadata, self.ty()?))
    }

    fn locals(&mut self) -> Parsed<Vec<(LocalData, u32)>> {
        let mut locals = Vec::new();
        loop {
            let before = self.cursor;
            if !self.cursor.eat_word("local") || self.cursor.peek() == b'(' && is_label(self.cursor) {
                self.cursor = before;
                return Ok(locals);
            }
            let (mutable, ty) = (self.cursor.eat_word("mut"), self.ty()?);
            let (at, name) = (self.cursor.at, self.cursor.name("the name of the local")?);
            if self.scope.locals.insert(name, (locals.len() as u32, ty)).is_some() {
                return fault(at, format!("this function already has a local `{name}`"));
            }
            let data = LocalData { name: self.interner.intern_name(name), ty, initial: self.initial()?, mutable };
            locals.push((data, before.at as u32));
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

    fn resolve_names(&mut self, arg_counts: &[usize]) -> Parsed<()> {
        let scope = &mut self.scope;
        if let Some((at, name)) = scope.awaited.iter().map(|(name, (at, _))| (*at, name)).min() {
            return fault(at, format!("this function defines no value `{name}`"));
        }
        for Jump { item, slot, label, args, at } in scope.jumps.drain(..) {
            let Some(&block) = scope.labels.get(label) else {
                return fault(at, format!("this function has no block `{label}`"));
            };
            let wanted = arg_counts[block as usize];
            // A branch to the entry block is wrong whatever it passes, and the verifier says why.
            if wanted != args && block != 0 {
                return fault(at, format!("expected {wanted} arguments for `{label}`, found {args}"));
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
