// Inputs whose values an optimiser cannot know.
library;

use std::{bytes::Bytes, tx::GTF_SCRIPT_SCRIPT_DATA_LENGTH};

/// `value`, plus the length of the script's data, which is 0 in a test.
pub fn opaque(value: u64) -> u64 {
    value + __gtf::<u64>(0, GTF_SCRIPT_SCRIPT_DATA_LENGTH)
}

/// The next state of the Park-Miller generator.
pub fn next(state: u64) -> u64 {
    state * 48_271 % 2_147_483_647
}

/// `count` numbers below `bound`.
pub fn numbers(seed: u64, count: u64, bound: u64) -> Vec<u64> {
    let count = opaque(count);
    let mut state = opaque(seed);
    let mut numbers = Vec::with_capacity(count);
    while numbers.len() < count {
        state = next(state);
        numbers.push(state % bound);
    }
    numbers
}

/// The bytes of `text`.
pub fn ascii(text: str) -> Bytes {
    Bytes::from(raw_slice::from_parts::<u8>(text.as_ptr().add::<u8>(opaque(0)), opaque(text.len())))
}
