//! The text of types and constants.

use smallvec::SmallVec;
use swayopt_plugin::{Constant, ConstantKind, Field, SideTable, Tables, Type, TypeKind};

use crate::{ir::MAX_TYPE_DEPTH, text::syntax::simple_type_word};

/// `ty` as it is written.
pub fn type_text(tables: &Tables, ty: Type) -> String {
    let mut text = String::new();
    TypeWriter::new(tables).ty(&mut text, ty);
    text
}

#[inline(always)]
pub(super) fn push_number(out: &mut String, number: u64) {
    // Most numbers are short, and a call to copy them would cost more than their digits.
    let digit = |power| char::from(b'0' + (number / power % 10) as u8);
    match number {
        0..10 => {}
        10..100 => out.push(digit(10)),
        100..1000 => {
            out.push(digit(100));
            out.push(digit(10));
        }
        _ => return push_long_number(out, number),
    }
    out.push(digit(1));
}

#[inline(never)]
fn push_long_number(out: &mut String, number: u64) {
    out.push_str(itoa::Buffer::new().format(number));
}

pub(super) fn push_hex(out: &mut String, bytes: &[u8]) {
    let mut digits = SmallVec::<[u8; 64]>::from_elem(0, 2 * bytes.len());
    hex::encode_to_slice(bytes, &mut digits).expect("there are two digits for each byte");
    out.push_str("0x");
    out.push_str(str::from_utf8(&digits).expect("digits are ASCII"));
}

/// Writes to one string, and copies the text of a type from where it first stands there.
pub(super) struct TypeWriter<'a> {
    tables: &'a Tables,
    written: SideTable<Type, (usize, usize)>,
}

impl<'a> TypeWriter<'a> {
    pub fn new(tables: &'a Tables) -> Self {
        Self { tables, written: SideTable::new(0) }
    }

    #[inline]
    pub fn ty(&mut self, out: &mut String, ty: Type) {
        let (start, end) = self.written[ty];
        if start < end {
            return out.extend_from_within(start..end);
        }
        let start = out.len();
        self.spell(out, ty);
        self.written[ty] = (start, out.len());
    }

    fn spell(&mut self, out: &mut String, ty: Type) {
        if let Some(word) = simple_type_word(ty) {
            return out.push_str(if ty == Type::UNIT { "()" } else { word });
        }
        let data = self.tables.type_data(ty);
        let mut enclose = |open, close| {
            out.push_str(open);
            self.ty(out, data.element);
            out.push_str(close);
        };
        match data.kind {
            TypeKind::POINTER => enclose("__ptr ", ""),
            TypeKind::SLICE => enclose("__slice[", "]"),
            TypeKind::ARRAY => enclose("[", &format!("; {}]", data.count)),
            TypeKind::STRING => out.push_str(&format!("string<{}>", data.count)),
            TypeKind::UNION => self.fields(out, &data.fields, ["( ", " | ", " )"]),
            _ => self.fields(out, &data.fields, ["{ ", ", ", " }"]),
        }
    }

    fn fields(&mut self, out: &mut String, fields: &[Field], [open, separator, close]: [&str; 3]) {
        out.push_str(open);
        for (index, field) in fields.iter().enumerate() {
            out.push_str(if index > 0 { separator } else { "" });
            self.ty(out, field.ty);
        }
        out.push_str(close);
    }

    /// A constant that fits a register, after its type.
    #[inline]
    pub fn word(&mut self, out: &mut String, ty: Type, word: u64) {
        match (ty, word) {
            (Type::UNIT, 0) => out.push_str("unit ()"),
            (Type::BOOL, 0) => out.push_str("bool false"),
            (Type::BOOL, 1) => out.push_str("bool true"),
            _ => {
                self.ty(out, ty);
                out.push(' ');
                push_number(out, word);
            }
        }
    }

    /// Any constant, after its type.
    pub fn constant(&mut self, out: &mut String, constant: Constant, depth: usize) {
        let data = self.tables.constant_data(constant);
        if data.kind == ConstantKind::WORD {
            return self.word(out, data.ty, data.word);
        }
        self.ty(out, data.ty);
        let [open, close] = match (data.kind, self.tables.type_data(data.ty).kind) {
            // Only invalid IR is this deep.
            _ if depth > MAX_TYPE_DEPTH.into() => return out.push_str(" ..."),
            (ConstantKind::BYTES, TypeKind::STRING) => return push_string(out, &data.bytes),
            (ConstantKind::BYTES, _) => {
                out.push(' ');
                return push_hex(out, &data.bytes);
            }
            (ConstantKind::ELEMENTS, TypeKind::STRUCT) => [" { ", " }"],
            (ConstantKind::ELEMENTS, _) => [" [", "]"],
            (ConstantKind::REFERENCE, _) => [" &(", ")"],
            _ => return out.push_str(" undef"),
        };
        out.push_str(open);
        for (index, &element) in data.elements.iter().enumerate() {
            out.push_str(if index > 0 { ", " } else { "" });
            self.constant(out, element, depth + 1);
        }
        out.push_str(close);
    }
}

fn push_string(out: &mut String, bytes: &[u8]) {
    out.push_str(" \"");
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => out.push(byte.into()),
            _ => out.push_str(&format!("\\x{byte:02x}")),
        }
    }
    out.push('"');
}
