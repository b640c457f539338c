// A bitmap of claimed airdrops or initialised ticks.
library;

use inputs::{numbers, opaque};

pub struct Bitmap {
    words: [u64; 4],
}

impl Bitmap {
    pub fn of(positions: Vec<u64>) -> Self {
        let mut words = [0; 4];
        for position in positions.iter() {
            words[position / 64] = words[position / 64] | (1 << (position % 64));
        }
        Self { words }
    }

    pub fn contains(self, position: u64) -> bool {
        (self.words[position / 64] >> (position % 64)) & 1 == 1
    }

    pub fn count(self) -> u64 {
        let mut count = 0;
        let mut index = 0;
        while index < 4 {
            let mut word = self.words[index];
            while word != 0 {
                word = word & (word - 1);
                count += 1;
            }
            index += 1;
        }
        count
    }

    pub fn count_between(self, start: u64, end: u64) -> u64 {
        let mut count = 0;
        let mut position = start;
        while position < end {
            if self.contains(position) {
                count += 1;
            }
            position += 1;
        }
        count
    }
}

pub fn highest_bit(value: u256) -> u64 {
    let mut value = value;
    let mut position = 0;
    let mut width = 128;
    while width > 0 {
        if value >> width > 0 {
            value >>= width;
            position += width;
        }
        width /= 2;
    }
    position
}

#[test]
fn population() {
    assert_eq(Bitmap::of(numbers(13, 30, 256)).count(), 30);
}

#[test]
fn range() {
    assert_eq(Bitmap::of(numbers(13, 30, 256)).count_between(opaque(40), opaque(140)), 13);
}

#[test]
fn most_significant() {
    assert_eq(highest_bit(opaque(5).as_u256() << opaque(171)), 173);
}
