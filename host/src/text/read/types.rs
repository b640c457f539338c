//! Reads types and constants.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use swayopt_plugin::{Constant, ConstantData, ConstantKind, Type, TypeKind};

use super::{
    Reader,
    cursor::{Parsed, fault},
};
use crate::{
    ir::MAX_TYPE_DEPTH,
    text::{syntax::simple_type, type_text},
};

impl Reader<'_> {
    #[inline]
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.nested_type(0)
    }

    fn within_depth(&self, depth: usize) -> Parsed<()> {
        if depth > MAX_TYPE_DEPTH.into() {
            return fault(
                self.cursor.at,
                format!("this is nested more than {MAX_TYPE_DEPTH} deep, which is the limit"),
            );
        }
        Ok(())
    }

    fn nested_type(&mut self, depth: usize) -> Parsed<Type> {
        self.within_depth(depth)?;
        let at = self.cursor.at;
        if self.cursor.peek() == b'{' {
            return self.remembered_aggregate(depth);
        }
        match self.cursor.try_name() {
            Some("__ptr") => {
                let pointee = self.nested_type(depth + 1)?;
                self.pointer_to(at, pointee)
            }
            Some("__slice") => {
                self.cursor.expect(b'[')?;
                let element = self.nested_type(depth + 1)?;
                self.cursor.expect(b']')?;
                self.intern_type(at, TypeKind::SLICE, element, 0, &[])
            }
            Some("string") => {
                self.cursor.expect(b'<')?;
                let length = self.cursor.number()?;
                self.cursor.expect(b'>')?;
                self.intern_type(at, TypeKind::STRING, Type::NONE, length, &[])
            }
            Some(word) => simple_type(word).map_or_else(|| self.cursor.back_at(at).expected("a type"), Ok),
            None if self.cursor.eat_exactly("()") => Ok(Type::UNIT),
            None => self.remembered_aggregate(depth),
        }
    }

    /// Aggregates make up most of the text, and the same few recur.
    #[inline(never)]
    fn remembered_aggregate(&mut self, depth: usize) -> Parsed<Type> {
        let rest = self.cursor.rest();
        let start = rest.first_chunk().map_or(0, |&start| u128::from_le_bytes(start));
        let slot = usize::from(FxBuildHasher.hash_one(start) as u8);
        if let Some((text, known)) = self.recent_aggregates[slot]
            && rest.starts_with(text)
        {
            self.cursor.advance(text.len());
            return Ok(known);
        }
        let Some(text) = bracketed(rest) else { return self.aggregate(depth) };
        let ty = if let Some(&known) = self.aggregates.get(text) {
            self.cursor.advance(text.len());
            known
        } else {
            let ty = self.aggregate(depth)?;
            self.aggregates.insert(text, ty);
            ty
        };
        self.recent_aggregates[slot] = Some((text, ty));
        Ok(ty)
    }

    fn aggregate(&mut self, depth: usize) -> Parsed<Type> {
        let at = self.cursor.at;
        let (kind, separator, close) = if self.cursor.eat(b'{') {
            (TypeKind::STRUCT, b',', b'}')
        } else if self.cursor.eat(b'(') {
            (TypeKind::UNION, b'|', b')')
        } else if self.cursor.eat(b'[') {
            let element = self.nested_type(depth + 1)?;
            self.cursor.expect(b';')?;
            let count = self.cursor.number()?;
            self.cursor.expect(b']')?;
            return self.intern_type(at, TypeKind::ARRAY, element, count, &[]);
        } else {
            return self.cursor.expected("a type");
        };
        let mut fields = SmallVec::<[Type; 8]>::new();
        while self.cursor.continues(fields.is_empty(), separator, close)? {
            fields.push(self.nested_type(depth + 1)?);
        }
        self.intern_type(at, kind, Type::NONE, 0, &fields)
    }

    pub(super) fn intern_type(
        &mut self,
        at: usize,
        kind: TypeKind,
        element: Type,
        count: u64,
        fields: &[Type],
    ) -> Parsed<Type> {
        self.interner.intern_type(kind, element, count, fields).or_else(|reason| fault(at, reason.to_string()))
    }

    #[inline(always)]
    pub(super) fn pointer_to(&mut self, at: usize, pointee: Type) -> Parsed<Type> {
        if self.pointers[pointee] == Type::NONE {
            self.pointers[pointee] = self.intern_type(at, TypeKind::POINTER, pointee, 0, &[])?;
        }
        Ok(self.pointers[pointee])
    }

    /// A type and a value, interned.
    pub(super) fn constant(&mut self) -> Parsed<Constant> {
        self.nested_constant(0)
    }

    fn nested_constant(&mut self, depth: usize) -> Parsed<Constant> {
        let data = self.constant_data(depth)?;
        Ok(self.interner.intern_constant(&data))
    }

    /// A type and a value.
    pub(super) fn constant_data(&mut self, depth: usize) -> Parsed<ConstantData> {
        self.within_depth(depth)?;
        // The compiler prints no type before a reference.
        let ty = if self.cursor.peek() == b'&' { Type::NONE } else { self.ty()? };
        self.constant_value(ty, depth)
    }

    pub(super) fn constant_value(&mut self, ty: Type, depth: usize) -> Parsed<ConstantData> {
        let at = self.cursor.at;
        if self.cursor.eat(b'&') {
            self.cursor.expect(b'(')?;
            let referent = self.nested_constant(depth + 1)?;
            self.cursor.expect(b')')?;
            let pointee = self.interner.constant_data(referent).ty;
            let ty = if ty == Type::NONE { self.pointer_to(at, pointee)? } else { ty };
            return Ok(ConstantData { kind: ConstantKind::REFERENCE, ..ConstantData::elements(ty, vec![referent]) });
        }
        if self.cursor.eat_word("undef") {
            return Ok(ConstantData::undef(ty));
        }
        Ok(match (self.interner.type_data(ty).kind, self.cursor.peek()) {
            (_, b'0'..=b'9') if self.interner.is_word(ty) => ConstantData::word(ty, self.cursor.number()?),
            (TypeKind::UNIT, _) if self.cursor.eat_exactly("()") => ConstantData::word(ty, 0),
            (TypeKind::BOOL, _) => ConstantData::word(ty, self.cursor.truth()?.into()),
            _ if ty.is_wide_integer() => ConstantData::bytes(ty, &self.cursor.hex("0x", Some(32))?),
            (TypeKind::SLICE | TypeKind::STR, b'0') => ConstantData::bytes(ty, &self.cursor.hex("0x", None)?),
            (TypeKind::STRING | TypeKind::SLICE | TypeKind::STR, b'"') => ConstantData::bytes(ty, &self.string()?),
            (TypeKind::STRUCT, b'{') => ConstantData::elements(ty, self.elements(b'}', depth)?),
            (TypeKind::ARRAY, b'[') => ConstantData::elements(ty, self.elements(b']', depth)?),
            (TypeKind::SLICE, b'[') => {
                let elements = self.elements(b']', depth)?;
                ConstantData::elements(self.slice_type(ty, &elements), elements)
            }
            _ => return self.cursor.expected(&format!("a constant of type `{}`", type_text(&self.interner, ty))),
        })
    }

    /// The compiler prints a typed slice constant inside one `__slice[]` too many.
    fn slice_type(&self, written: Type, elements: &[Constant]) -> Type {
        let tables = &self.interner;
        let Some(inner) = tables.type_data(written).element.get() else { return written };
        let first = elements.first().map(|&element| tables.constant_data(element).ty);
        let data = tables.type_data(inner);
        if data.kind == TypeKind::SLICE && first == Some(data.element) { inner } else { written }
    }

    fn elements(&mut self, close: u8, depth: usize) -> Parsed<Vec<Constant>> {
        self.cursor.advance(1);
        let mut elements = Vec::new();
        while self.cursor.continues(elements.is_empty(), b',', close)? {
            elements.push(self.nested_constant(depth + 1)?);
            self.reference()?;
        }
        Ok(elements)
    }

    fn string(&mut self) -> Parsed<Vec<u8>> {
        let (text, mut bytes) = (self.cursor.rest(), Vec::new());
        let mut next = 1;
        loop {
            let byte = match &text[next..] {
                [b'"', ..] => break,
                [b'\\', rest @ ..] => {
                    let digits = rest.strip_prefix(b"x").and_then(|rest| rest.get(..2));
                    let mut byte = [0];
                    if digits.is_none_or(|digits| hex::decode_to_slice(digits, &mut byte).is_err()) {
                        return fault(self.cursor.at + next, "expected `\\x` and two hex digits".into());
                    }
                    next += 3;
                    byte[0]
                }
                [] | [b'\n' | b'\r', ..] => {
                    return fault(self.cursor.at, "expected this string to end on its line".into());
                }
                [byte, ..] => *byte,
            };
            bytes.push(byte);
            next += 1;
        }
        self.cursor.advance(next + 1);
        Ok(bytes)
    }
}

/// The bracketed group that `text` starts with, if it is short, ends on its line and holds no comment.
#[inline]
fn bracketed(text: &[u8]) -> Option<&[u8]> {
    /// Each level of a nested type is scanned on its own, so this bounds the repeated work.
    const LONGEST: usize = 4096;
    const STEPS: [i8; 256] = {
        let mut steps = [0; 256];
        (steps[b'{' as usize], steps[b'(' as usize], steps[b'[' as usize]) = (1, 1, 1);
        (steps[b'}' as usize], steps[b')' as usize], steps[b']' as usize]) = (-1, -1, -1);
        (steps[b'\n' as usize], steps[b'/' as usize]) = (i8::MIN, i8::MIN);
        steps
    };
    let mut depth = 0_i8;
    for (index, &byte) in text.iter().take(LONGEST).enumerate() {
        depth = depth.wrapping_add(STEPS[usize::from(byte)]);
        if depth <= 0 {
            return (depth == 0 && index > 0).then(|| &text[..=index]);
        }
    }
    None
}
