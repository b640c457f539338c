//! Numbers the metadata that the text refers to, and writes its definitions.

use swayopt_plugin::{Handle, Metadata};

use super::push_number;
use crate::{
    ir::{MetadataTable, Metadatum},
    text::syntax::END_OF_OPCODE,
};

const UNSEEN: u32 = u32::MAX;
const OPEN: u32 = u32::MAX - 1;

pub(super) struct MetadataWriter<'a> {
    table: &'a MetadataTable,
    numbers: Vec<u32>,
    /// What each number stands for; `NONE` for the end of an opcode.
    numbered: Vec<Metadata>,
    end_of_opcode: Option<u32>,
    stack: Vec<Metadata>,
}

impl<'a> MetadataWriter<'a> {
    pub fn new(table: &'a MetadataTable) -> Self {
        Self {
            table,
            numbers: vec![UNSEEN; table.bound()],
            numbered: Vec::new(),
            end_of_opcode: None,
            stack: Vec::new(),
        }
    }

    /// The number of metadata that says nothing.
    pub fn end_of_opcode(&mut self) -> u32 {
        *self.end_of_opcode.get_or_insert_with(|| {
            self.numbered.push(Metadata::NONE);
            self.numbered.len() as u32 - 1
        })
    }

    /// The number of `metadata`, which is above those of all that it refers to.
    #[inline]
    pub fn number(&mut self, metadata: Metadata) -> u32 {
        match self.numbers.get(metadata.index()) {
            None => self.end_of_opcode(),
            Some(&UNSEEN) => self.number_afresh(metadata),
            Some(&number) => number,
        }
    }

    fn number_afresh(&mut self, root: Metadata) -> u32 {
        self.stack.push(root);
        while let Some(&top) = self.stack.last() {
            match (self.numbers.get_mut(top.index()), self.table.get(top)) {
                (Some(number @ &mut UNSEEN), Some(item)) => {
                    *number = OPEN;
                    push_references(item, &mut self.stack);
                    continue;
                }
                (Some(number @ &mut OPEN), _) => {
                    *number = self.numbered.len() as u32;
                    self.numbered.push(top);
                }
                _ => {}
            }
            self.stack.pop();
        }
        self.numbers[root.index()]
    }

    pub fn append_definitions(&mut self, out: &mut String) {
        out.push_str(if self.numbered.is_empty() { "" } else { "\n" });
        let mut number = 0;
        while let Some(&metadata) = self.numbered.get(number) {
            out.push('!');
            push_number(out, number as u64);
            out.push_str(" = ");
            match self.table.get(metadata) {
                Some(item) => self.item(out, item),
                None => out.push_str(END_OF_OPCODE),
            }
            out.push('\n');
            number += 1;
        }
    }

    fn reference(&mut self, out: &mut String, metadata: Metadata) {
        out.push('!');
        push_number(out, self.number(metadata).into());
    }

    fn item(&mut self, out: &mut String, item: &Metadatum) {
        match item {
            Metadatum::Integer(number) => push_number(out, *number),
            Metadatum::Reference(metadata) => self.reference(out, *metadata),
            Metadatum::String(text) => push_string(out, text),
            Metadatum::Struct(tag, items) => {
                out.push_str(tag);
                for item in items {
                    out.push(' ');
                    self.item(out, item);
                }
            }
            Metadatum::List(members) => {
                out.push('(');
                for (index, &member) in members.iter().enumerate() {
                    out.push_str(if index > 0 { " " } else { "" });
                    self.reference(out, member);
                }
                out.push(')');
            }
        }
    }
}

/// Pushes them last first, so that they are numbered in written order.
fn push_references(item: &Metadatum, stack: &mut Vec<Metadata>) {
    match item {
        Metadatum::Reference(metadata) => stack.push(*metadata),
        Metadatum::List(members) => stack.extend(members.iter().rev()),
        Metadatum::Struct(_, items) => items.iter().rev().for_each(|item| push_references(item, stack)),
        Metadatum::Integer(_) | Metadatum::String(_) => {}
    }
}

/// Line feeds and tabs stand for themselves: the compiler's parser takes them, but not their escapes.
fn push_string(out: &mut String, text: &str) {
    out.push('"');
    let mut written = 0;
    for (at, special) in text.match_indices(|c: char| c == '"' || c == '\\' || c.is_control() && c != '\n' && c != '\t')
    {
        out.push_str(&text[written..at]);
        out.extend(special.escape_default());
        written = at + special.len();
    }
    out.push_str(&text[written..]);
    out.push('"');
}
