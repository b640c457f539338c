//! Names as tokens, and maps from them. Most names fit a word, and so hash and compare in a step.

use std::hash::BuildHasher;

use hashbrown::{HashTable, hash_table::Entry};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// A name, where it stands in the text.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub at: usize,
    pub length: usize,
    /// If it is short, its bytes and then anything.
    pub head: u64,
}

impl<'a> Token<'a> {
    #[inline(always)]
    pub fn as_str(self) -> &'a str {
        &self.text[self.at..self.at + self.length]
    }

    /// A number for a name of at most eight bytes. No name holds a zero, so no two have the same.
    #[inline(always)]
    fn as_number(self) -> Option<u64> {
        (self.length <= 8).then(|| self.head << (64 - 8 * self.length))
    }
}

#[inline(always)]
fn hash(number: u64) -> u64 {
    FxBuildHasher.hash_one(number)
}

pub(super) struct NameMap<'a, V> {
    short: HashTable<(u64, V)>,
    long: FxHashMap<&'a str, V>,
}

impl<V> Default for NameMap<'_, V> {
    fn default() -> Self {
        Self { short: HashTable::new(), long: FxHashMap::default() }
    }
}

impl<'a, V: Copy> NameMap<'a, V> {
    #[inline(always)]
    pub fn get(&self, name: Token<'a>) -> Option<V> {
        match name.as_number() {
            Some(number) => self.short.find(hash(number), |entry| entry.0 == number).map(|entry| entry.1),
            None => self.long.get(name.as_str()).copied(),
        }
    }

    /// Gives what the name stood for before.
    #[inline(always)]
    pub fn insert(&mut self, name: Token<'a>, value: V) -> Option<V> {
        match name.as_number() {
            Some(number) => match self.short.entry(hash(number), |entry| entry.0 == number, |entry| hash(entry.0)) {
                Entry::Occupied(taken) => Some(std::mem::replace(&mut taken.into_mut().1, value)),
                Entry::Vacant(free) => {
                    free.insert((number, value));
                    None
                }
            },
            None => self.long.insert(name.as_str(), value),
        }
    }

    /// Clearing a map costs its capacity, so one that a large function has grown is given up.
    pub fn clear(&mut self) {
        if self.short.capacity().max(self.long.capacity()) > 4096 {
            *self = Self::default();
        }
        self.short.clear();
        self.long.clear();
    }
}

#[test]
fn a_name_finds_only_its_own_entry_whatever_follows_it() {
    let spell = |length, odd| (0..length).map(|at| if at == odd { 'é' } else { 'a' }).collect::<String>();
    let names: Vec<String> = (1..=18).flat_map(|length| (0..=length).map(move |odd| spell(length, odd))).collect();
    let texts = ["", " = load and so on", ", other(), another()"]
        .map(|rest| names.iter().map(|name| format!("{name}{rest}")).collect::<Vec<_>>());
    let token = |text| super::cursor::Cursor::new(text, 0).try_token().unwrap();
    let mut map = NameMap::default();
    texts[0].iter().zip(0..).for_each(|(text, number)| assert_eq!(map.insert(token(text), number), None));
    for texts in &texts {
        texts.iter().zip(0..).for_each(|(text, number)| assert_eq!(map.get(token(text)), Some(number), "{text}"));
    }
}
