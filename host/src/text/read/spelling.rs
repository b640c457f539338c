//! A name as the key of a map. Most names of values fit a word, and so hash and compare in a step.

use std::hash::{Hash, Hasher};

#[derive(Clone, Copy, Eq)]
pub(super) struct Spelling<'a> {
    /// Its first eight bytes, or all of them and then zeros, which no name holds.
    head: u64,
    tail: &'a [u8],
}

impl<'a> Spelling<'a> {
    #[inline(always)]
    pub fn of(name: &'a str) -> Self {
        let bytes = name.as_bytes();
        if let Some((&head, tail)) = bytes.split_first_chunk() {
            return Self { head: u64::from_le_bytes(head), tail };
        }
        let word = |half: &[u8; 4]| u64::from(u32::from_le_bytes(*half));
        let head = match bytes.first_chunk().zip(bytes.last_chunk()) {
            Some((first, last)) => word(first) | word(last) << (8 * (bytes.len() - 4)),
            None => bytes.iter().rev().fold(0, |head, &byte| head << 8 | u64::from(byte)),
        };
        Self { head, tail: &[] }
    }
}

impl PartialEq for Spelling<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.head == other.head && self.tail.iter().eq(other.tail)
    }
}

impl Hash for Spelling<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.head);
        if !self.tail.is_empty() {
            state.write(self.tail);
        }
    }
}

#[test]
fn spellings_are_equal_only_when_their_names_are() {
    let names: Vec<String> = (1..=11)
        .flat_map(|length| {
            (0..=length).map(move |odd| (0..length).map(|at| if at == odd { 'b' } else { 'a' }).collect())
        })
        .collect();
    for first in &names {
        for second in &names {
            assert_eq!(Spelling::of(first) == Spelling::of(second), first == second, "{first} and {second}");
        }
    }
}
