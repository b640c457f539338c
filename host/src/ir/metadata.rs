//! Source spans and attributes. Passes only carry their handles along.

use swayopt_plugin::{Handle, Metadata};

/// How deep a search follows references, since a file can make them circular.
const SEARCH_DEPTH: u32 = 8;

/// One piece of metadata.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Metadatum {
    /// `42`
    Integer(u64),
    /// `!7`
    Reference(Metadata),
    /// `"text"`, which is also how a source file is named.
    String(Box<str>),
    /// `tag item...`
    Struct(Box<str>, Box<[Metadatum]>),
    /// `(!1 !2)`
    List(Box<[Metadata]>),
}

/// All the metadata of a module.
#[derive(Clone, Debug, Default)]
pub struct MetadataTable {
    items: Vec<Metadatum>,
}

impl MetadataTable {
    /// Adds `item`.
    pub fn add(&mut self, item: Metadatum) -> Metadata {
        self.items.push(item);
        Metadata::at(self.items.len() - 1)
    }

    /// Redefines `metadata`, for a reader that meets references before their definitions.
    pub fn set(&mut self, metadata: Metadata, item: Metadatum) {
        self.items[metadata.index()] = item;
    }

    /// What `metadata` stands for; nothing for `NONE`.
    pub fn get(&self, metadata: Metadata) -> Option<&Metadatum> {
        self.items.get(metadata.index())
    }

    /// One more than the highest index.
    pub fn bound(&self) -> usize {
        self.items.len()
    }

    /// The items of the first struct with this tag in `metadata`, looking through lists.
    pub fn find(&self, metadata: Metadata, tag: &str) -> Option<&[Metadatum]> {
        self.find_within(metadata, tag, SEARCH_DEPTH)
    }

    fn find_within(&self, metadata: Metadata, tag: &str, depth: u32) -> Option<&[Metadatum]> {
        let depth = depth.checked_sub(1)?;
        match self.get(metadata)? {
            Metadatum::Struct(found, items) if **found == *tag => Some(items),
            Metadatum::Reference(inner) => self.find_within(*inner, tag, depth),
            // Halving the depth keeps a web of lists from being searched along every path.
            Metadatum::List(items) => items.iter().find_map(|&item| self.find_within(item, tag, depth / 2)),
            _ => None,
        }
    }

    /// The string under `tag`, such as `never` for `inline`.
    pub fn text(&self, metadata: Metadata, tag: &str) -> Option<&str> {
        match self.find(metadata, tag)? {
            [Metadatum::String(text), ..] => Some(text),
            // A span names its file by reference.
            [Metadatum::Reference(file), ..] if let Some(Metadatum::String(text)) = self.get(*file) => Some(text),
            _ => None,
        }
    }

    /// Whether `a` and `b` say the same.
    pub fn same(&self, a: Metadata, b: Metadata) -> bool {
        self.same_within(a, b, SEARCH_DEPTH)
    }

    fn same_within(&self, a: Metadata, b: Metadata, depth: u32) -> bool {
        a == b || self.get(a).zip(self.get(b)).is_some_and(|(a, b)| self.same_item(a, b, depth))
    }

    fn same_item(&self, a: &Metadatum, b: &Metadatum, depth: u32) -> bool {
        let Some(depth) = depth.checked_sub(1) else { return false };
        match (a, b) {
            (Metadatum::Reference(a), Metadatum::Reference(b)) => self.same_within(*a, *b, depth),
            (Metadatum::Struct(a_tag, a), Metadatum::Struct(b_tag, b)) => {
                a_tag == b_tag && a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.same_item(a, b, depth))
            }
            (Metadatum::List(a), Metadatum::List(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| self.same_within(a, b, depth / 2))
            }
            _ => a == b,
        }
    }
}
