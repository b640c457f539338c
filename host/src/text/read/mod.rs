//! Reads the text of one module.

mod build;
mod cursor;
mod draft;
mod function;
mod instruction;
mod metadata;
mod names;
mod types;

use rustc_hash::FxHashMap;
use swayopt_plugin::{Constant, ConstantData, GlobalData, GlobalKind, SideTable, Target, Type, TypeKind};

use super::syntax::{MODULE_KINDS, UNPADDED_STRINGS};
use crate::ir::{Interner, Module};
pub(super) use build::Offsets;
use cursor::{Cursor, Parsed, fault};
use draft::{Draft, DraftGlobal};

struct Reader<'a> {
    cursor: Cursor<'a>,
    interner: Interner,
    draft: Draft<'a>,
    scope: function::Scope<'a>,
    /// The type that each text in brackets stands for.
    aggregates: FxHashMap<&'a [u8], Type>,
    /// The latest of those for each hash of how the text starts. No such text is the start of another.
    recent_aggregates: [Option<(&'a [u8], Type)>; 256],
    /// The pointer to each type.
    pointers: SideTable<Type, Type>,
}

/// Reads the module that starts at byte `start`. Only if `is_whole` must nothing follow it.
pub(super) fn read(text: &str, start: usize, is_whole: bool, mut target: Target) -> Parsed<(Module, Offsets)> {
    let mut cursor = Cursor::new(text, start);
    if cursor.rest().starts_with(b"Building ") || cursor.rest().starts_with(b"Compiling ") {
        return fault(
            cursor.at,
            "this output of forc holds no module: expected that of `forc build --ir initial`".into(),
        );
    }
    let kind = |word| MODULE_KINDS.iter().find(|(known, _)| *known == word).map(|(_, kind)| *kind);
    let kind = cursor.one_of("`script`, `contract`, `predicate` or `library`", kind)?;
    cursor.expect(b'{')?;
    for (at, words) in cursor.directives() {
        if !words.eq([UNPADDED_STRINGS]) {
            return fault(at, format!("expected `{UNPADDED_STRINGS}`"));
        }
        target.pads_strings = false;
    }
    let (draft, scope, aggregates) = Default::default();
    let mut reader = Reader {
        cursor,
        interner: Interner::new(kind, target),
        draft,
        scope,
        aggregates,
        recent_aggregates: [None; _],
        pointers: SideTable::new(0),
    };
    while !reader.cursor.eat(b'}') {
        reader.declaration()?;
    }
    let definitions = metadata::Definitions::read(&mut reader.cursor)?;
    if is_whole && !reader.cursor.rest().is_empty() {
        return reader.cursor.expected("metadata or the end of the input");
    }
    build::build(reader.draft, reader.interner, definitions)
}

impl<'a> Reader<'a> {
    fn declaration(&mut self) -> Parsed<()> {
        let before = self.cursor;
        let (name, mut data, decoder) = match self.cursor.try_name() {
            Some(name) if self.cursor.eat(b'=') => self.configurable(name)?,
            // The compiler prints the two keywords in one order, and parses them in the other.
            Some("mut") => self.cursor.expect_word("global").and_then(|()| self.global(true))?,
            Some("global") => {
                let mutable = self.cursor.eat_modifier("mut");
                self.global(mutable)?
            }
            Some("storage_key") => self.storage_key()?,
            _ => {
                self.cursor = before;
                return self.function();
            }
        };
        data.metadata = self.trailing_reference()?;
        self.draft.globals.push(DraftGlobal { name, data, decoder, at: before.at as u32 });
        Ok(())
    }

    fn declared(&mut self, name: &'a str, kind: GlobalKind, ty: Type, initial: Constant) -> Declared<'a> {
        (name, GlobalData::new(self.interner.intern_name(name), kind, ty, initial), None)
    }

    fn global(&mut self, mutable: bool) -> Parsed<Declared<'a>> {
        let name = self.cursor.path()?;
        self.cursor.expect(b':')?;
        let (ty, initial) = (self.ty()?, self.initial()?);
        Ok(self.declared(name, if mutable { GlobalKind::MUTABLE } else { GlobalKind::CONSTANT }, ty, initial))
    }

    fn configurable(&mut self, name: &'a str) -> Parsed<Declared<'a>> {
        self.cursor.expect_word("config")?;
        let ty = self.ty()?;
        if !self.cursor.eat(b',') {
            let value = self.constant_value(ty, 0)?;
            let initial = self.interner.intern_constant(&value);
            return Ok(self.declared(name, GlobalKind::CONFIGURABLE, ty, initial));
        }
        let (at, decoder) = (self.cursor.at as u32, self.cursor.name("the name of the decoder")?);
        self.cursor.expect(b',')?;
        let encoded = self.cursor.hex("0x", None)?.into();
        let (_, data, _) = self.declared(name, GlobalKind::CONFIGURABLE, ty, Constant::NONE);
        Ok((name, GlobalData { encoded, ..data }, Some((decoder, at))))
    }

    fn storage_key(&mut self) -> Parsed<Declared<'a>> {
        let (at, name) = (self.cursor.at, self.cursor.path()?);
        self.cursor.expect(b'=')?;
        let slot = self.cursor.hex("0x", Some(32))?;
        let offset = if self.cursor.eat(b':') { self.cursor.number()? } else { 0 };
        let field = if self.cursor.eat(b':') { self.cursor.hex("0x", Some(32))? } else { slot.clone() };
        let parts = [
            ConstantData::bytes(Type::B256, &slot),
            ConstantData::word(Type::U64, offset),
            ConstantData::bytes(Type::B256, &field),
        ];
        let parts = parts.iter().map(|part| self.interner.intern_constant(part)).collect();
        let ty = self.intern_type(at, TypeKind::STRUCT, Type::NONE, 0, &[Type::B256, Type::U64, Type::B256])?;
        let initial = self.interner.intern_constant(&ConstantData::elements(ty, parts));
        Ok(self.declared(name, GlobalKind::STORAGE_KEY, ty, initial))
    }
}

/// A global's name and data, and the name and offset of its decoder.
type Declared<'a> = (&'a str, GlobalData, Option<(&'a str, u32)>);
