//! Reads references to metadata, and the definitions after the module.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swayopt_plugin::Metadata;

use super::{
    Reader,
    cursor::{Cursor, Parsed, fault},
    draft::Reference,
};
use crate::{
    ir::{MetadataTable, Metadatum},
    text::syntax::END_OF_OPCODE,
};

/// How many tags one definition may nest. The compiler nests none.
const MAX_DEPTH: usize = 16;

impl Reader<'_> {
    /// `!N`, or `NONE` if that does not follow.
    #[inline]
    pub(super) fn reference(&mut self) -> Parsed<Reference> {
        if self.cursor.peek() == b'!' { reference(&mut self.cursor) } else { Ok(Reference::NONE) }
    }

    /// `, !N`, or `NONE` if no comma follows.
    #[inline(always)]
    pub(super) fn trailing_reference(&mut self) -> Parsed<Reference> {
        Ok(if self.cursor.eat(b',') { reference(&mut self.cursor)? } else { Reference::NONE })
    }
}

#[inline]
fn reference(cursor: &mut Cursor<'_>) -> Parsed<Reference> {
    if !cursor.eat(b'!') {
        return cursor.expected("metadata such as `!0`");
    }
    let before = *cursor;
    Metadata(cursor.small_number()?).get().map_or_else(|| before.expected("a smaller number"), Ok)
}

/// The definitions, by their numbers in the text.
#[derive(Default)]
pub(super) struct Definitions {
    pub table: MetadataTable,
    /// Those that are numbered in order from 0, as printers number them.
    in_order: Vec<Metadata>,
    others: FxHashMap<Reference, Metadata>,
}

impl Definitions {
    pub fn read(cursor: &mut Cursor<'_>) -> Parsed<Self> {
        let mut definitions = Self::default();
        while cursor.peek() == b'!' {
            let (at, number) = (cursor.at, reference(cursor)?);
            if definitions.get(number).is_some() {
                return fault(at, format!("`!{}` is already defined", number.0));
            }
            cursor.expect(b'=')?;
            let metadata = match definitions.item(cursor, 0)? {
                Metadatum::Struct(tag, items) if items.is_empty() && *tag == *END_OF_OPCODE => Metadata::NONE,
                item => definitions.table.add(item),
            };
            if cursor.on_same_line() {
                return cursor.expected("the end of the line");
            }
            if number.0 as usize == definitions.in_order.len() {
                definitions.in_order.push(metadata);
            } else {
                definitions.others.insert(number, metadata);
            }
        }
        Ok(definitions)
    }

    #[inline]
    fn get(&self, number: Reference) -> Option<Metadata> {
        self.in_order.get(number.0 as usize).or_else(|| self.others.get(&number)).copied()
    }

    /// What `number`, on the line at `at`, stands for. Output that forc printed without `print-md`
    /// defines nothing, so there it stands for nothing.
    #[inline]
    pub fn resolve(&self, number: Reference, at: u32) -> Parsed<Metadata> {
        if number == Reference::NONE || self.table.bound() == 0 {
            return Ok(Metadata::NONE);
        }
        self.get(number).map_or_else(
            || fault(at as usize, format!("expected a definition of `!{}` after the module", number.0)),
            Ok,
        )
    }

    /// A reference within a definition. It must look back, so that no chain of them is circular.
    fn earlier(&self, cursor: &mut Cursor<'_>) -> Parsed<Metadata> {
        let (at, number) = (cursor.at, reference(cursor)?);
        let defined = self.get(number).and_then(Metadata::get);
        defined.map_or_else(|| fault(at, format!("expected a definition of `!{}` before this one", number.0)), Ok)
    }

    fn item(&self, cursor: &mut Cursor<'_>, depth: usize) -> Parsed<Metadatum> {
        match cursor.peek() {
            b'0'..=b'9' => cursor.number().map(Metadatum::Integer),
            b'!' => self.earlier(cursor).map(Metadatum::Reference),
            b'"' => string(cursor).map(|text| Metadatum::String(text.into())),
            b'(' => {
                cursor.advance(1);
                let mut members = SmallVec::<[Metadata; 8]>::new();
                while !cursor.eat(b')') {
                    members.push(self.earlier(cursor)?);
                }
                Ok(Metadatum::List(members.as_slice().into()))
            }
            _ if depth == MAX_DEPTH => {
                fault(cursor.at, format!("tags nest more than {MAX_DEPTH} deep, which is the limit"))
            }
            _ => {
                let tag = cursor.name("a number, a string, a tag, a reference or a list")?;
                let mut items = Vec::with_capacity(3);
                while cursor.on_same_line() {
                    items.push(self.item(cursor, depth + 1)?);
                }
                Ok(Metadatum::Struct(tag.into(), items.into()))
            }
        }
    }
}

/// A string with Rust's escapes, which may span lines. The ends of those read as line feeds.
fn string(cursor: &mut Cursor<'_>) -> Parsed<String> {
    let (text, mut string) = (cursor.rest_text(), String::new());
    let mut rest = &text[1..];
    loop {
        let Some(special) = memchr::memchr3(b'"', b'\\', b'\r', rest.as_bytes()) else {
            return fault(cursor.at, "expected this string to end".into());
        };
        string.push_str(&rest[..special]);
        rest = &rest[special..];
        let (character, length) = match rest.as_bytes() {
            [b'"', ..] => break,
            [b'\r', b'\n', ..] => (Some('\n'), 2),
            [b'\r', ..] => (Some('\n'), 1),
            [_, b'n', ..] => (Some('\n'), 2),
            [_, b'r', ..] => (Some('\r'), 2),
            [_, b't', ..] => (Some('\t'), 2),
            [_, b'0', ..] => (Some('\0'), 2),
            [_, quoted @ (b'"' | b'\'' | b'\\'), ..] => (Some(char::from(*quoted)), 2),
            [_, b'u', b'{', digits @ ..] => {
                let count = digits.iter().take(6).take_while(|digit| digit.is_ascii_hexdigit()).count();
                let code =
                    u32::from_str_radix(&rest[3..3 + count], 16).ok().filter(|_| digits.get(count) == Some(&b'}'));
                (code.and_then(char::from_u32), count + 4)
            }
            _ => (None, 0),
        };
        let Some(character) = character else {
            let escapes = r#"expected one of the escapes `\n`, `\r`, `\t`, `\0`, `\"`, `\'`, `\\` and `\u{...}`"#;
            return fault(cursor.at + text.len() - rest.len(), escapes.into());
        };
        string.push(character);
        rest = &rest[length..];
    }
    cursor.advance(text.len() - rest.len() + 1);
    Ok(string)
}
