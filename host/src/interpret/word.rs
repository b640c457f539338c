//! Words and bytes that know which of their bits an optimiser may change.

use std::{fmt, rc::Rc};

use swayopt_plugin::Opcode;

/// The local, global or allocation that an address was derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ObjectId(pub u32);

impl ObjectId {
    /// Not an address.
    pub const NONE: Self = Self(0);
    /// All of memory, for addresses taken from `$sp` and its kin.
    pub const ANYWHERE: Self = Self(1);
}

/// A register's content in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    /// Its value in this run.
    pub bits: u64,
    /// The bits that a correct pass may change: they come from an address, from the gas left or from
    /// bytes that were never written.
    pub unspecified: u64,
    pub(super) object: ObjectId,
}

impl From<u64> for Word {
    fn from(bits: u64) -> Self {
        Self { bits, unspecified: 0, object: ObjectId::NONE }
    }
}

impl From<bool> for Word {
    fn from(truth: bool) -> Self {
        u64::from(truth).into()
    }
}

impl Word {
    pub(super) const ZERO: Self = Self { bits: 0, unspecified: 0, object: ObjectId::NONE };

    pub(super) fn address(bits: u64, object: ObjectId) -> Self {
        Self { bits, unspecified: u64::MAX, object }
    }

    pub(super) fn partly(bits: u64, unspecified: u64) -> Self {
        Self { bits, unspecified, object: ObjectId::NONE }
    }

    pub(super) fn is_address(self) -> bool {
        self.object != ObjectId::NONE
    }

    pub(super) fn is_specified(self) -> bool {
        self.unspecified == 0
    }

    /// Whether a correct pass could turn this word into `bits`.
    pub fn admits(self, bits: u64) -> bool {
        (self.bits ^ bits) & !self.unspecified == 0
    }

    /// Whether it is non-zero, as a `bool`.
    pub(super) fn truth(self) -> Self {
        let settled = self.is_specified() || self.is_address() || self.bits & !self.unspecified != 0;
        Self::partly((self.bits != 0).into(), (!settled).into())
    }

    /// The word `bits` that `opcode` made of `a` and `b`, with what is known of it.
    pub(super) fn derived(opcode: Opcode, a: Self, b: Self, bits: u64) -> Self {
        let either = a.unspecified | b.unspecified;
        if either == 0 {
            return bits.into();
        }
        let same_object = a.is_address() && a.object == b.object;
        let count = u32::try_from(b.bits).unwrap_or(u32::MAX);
        let unspecified = match opcode {
            Opcode::ADD | Opcode::SUB if a.is_address() && b.is_specified() => return Self::address(bits, a.object),
            Opcode::ADD if b.is_address() && a.is_specified() => return Self::address(bits, b.object),
            Opcode::SUB | Opcode::EQ | Opcode::LT | Opcode::GT if same_object => 0,
            // No object lies at address 0.
            Opcode::EQ | Opcode::LT | Opcode::GT
                if [(a, b), (b, a)].iter().any(|&(p, n)| p.is_address() && n == Self::ZERO) =>
            {
                0
            }
            Opcode::EQ if (a.bits ^ b.bits) & !either != 0 => 0,
            Opcode::EQ | Opcode::LT | Opcode::GT => 1,
            Opcode::AND => either & (a.bits | a.unspecified) & (b.bits | b.unspecified),
            Opcode::OR => either & (!a.bits | a.unspecified) & (!b.bits | b.unspecified),
            Opcode::XOR | Opcode::NOT => either,
            Opcode::LSH if b.is_specified() => a.unspecified.checked_shl(count).unwrap_or(0),
            Opcode::RSH if b.is_specified() => a.unspecified.checked_shr(count).unwrap_or(0),
            _ => u64::MAX,
        };
        Self::partly(bits, unspecified)
    }

    pub(super) fn to_cells(self) -> [Cell; 8] {
        let (bits, unspecified) = (self.bits.to_be_bytes(), self.unspecified.to_be_bytes());
        std::array::from_fn(|at| Cell { bits: bits[at], unspecified: unspecified[at], object: self.object })
    }

    /// The big-endian number in at most eight `cells`.
    pub(super) fn from_cells(cells: &[Cell]) -> Self {
        let mut word = Self::ZERO;
        if let [first, _, _, _, _, _, _, _] = cells {
            word.object = first.object;
        }
        for cell in cells {
            word.bits = word.bits << 8 | u64::from(cell.bits);
            word.unspecified = word.unspecified << 8 | u64::from(cell.unspecified);
            if cell.object != word.object {
                word.object = ObjectId::NONE;
            }
        }
        word
    }
}

/// One byte of memory; see [`Word`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cell {
    pub bits: u8,
    pub unspecified: u8,
    pub object: ObjectId,
}

impl Cell {
    pub const ZERO: Self = Self { bits: 0, unspecified: 0, object: ObjectId::NONE };
    /// Its bits are unlike common data, so that a pass which loses a write shows a wrong value.
    pub const UNWRITTEN: Self = Self { bits: 0xa7, unspecified: u8::MAX, object: ObjectId::NONE };

    /// The cells of `bytes`, which were computed from `inputs` as a whole.
    pub fn computed(bytes: &[u8], inputs: &[Cell]) -> Vec<Self> {
        let unspecified = if all_specified(inputs) { 0 } else { u8::MAX };
        bytes.iter().map(|&bits| Self { bits, unspecified, object: ObjectId::NONE }).collect()
    }

    pub fn known(bytes: &[u8]) -> Vec<Self> {
        Self::computed(bytes, &[])
    }
}

pub(super) fn all_specified(cells: &[Cell]) -> bool {
    cells.iter().all(|cell| cell.unspecified == 0)
}

pub(super) fn bits_of(cells: &[Cell]) -> Vec<u8> {
    cells.iter().map(|cell| cell.bits).collect()
}

/// Whether two ranges of one length hold the same bytes, as a `bool`.
pub(super) fn cells_equal(a: &[Cell], b: &[Cell]) -> Word {
    let pairs = || a.iter().zip(b);
    let surely_differ = pairs().any(|(a, b)| (a.bits ^ b.bits) & !(a.unspecified | b.unspecified) != 0);
    let settled = surely_differ || (all_specified(a) && all_specified(b));
    Word::partly(pairs().all(|(a, b)| a.bits == b.bits).into(), (!settled).into())
}

/// What an SSA value holds.
#[derive(Clone, Debug)]
pub(super) enum Datum {
    Word(Word),
    /// A snapshot of a value that fits no register.
    Bytes(Rc<[Cell]>),
}

impl Datum {
    pub const UNIT: Self = Self::Word(Word::ZERO);
}

/// Bytes that left the program. It displays `??` for each byte that a correct pass may change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes(pub(super) Vec<Cell>);

impl Bytes {
    /// Their values in this run.
    pub fn to_vec(&self) -> Vec<u8> {
        bits_of(&self.0)
    }

    /// Whether a correct pass could turn them into `bytes`.
    pub fn admits(&self, bytes: &[u8]) -> bool {
        self.0.len() == bytes.len() && self.admits_start_of(bytes)
    }

    /// As [`Self::admits`], as far as the shorter of the two reaches.
    pub(super) fn admits_start_of(&self, bytes: &[u8]) -> bool {
        self.0.iter().zip(bytes).all(|(cell, byte)| (cell.bits ^ byte) & !cell.unspecified == 0)
    }
}

impl From<Word> for Bytes {
    fn from(word: Word) -> Self {
        Self(word.to_cells().into())
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("0x")?;
        self.0.iter().try_for_each(|cell| match cell.unspecified {
            0 => write!(out, "{:02x}", cell.bits),
            _ => out.write_str("??"),
        })
    }
}

#[test]
fn bits_called_specified_do_not_depend_on_the_others() {
    let mut random = fastrand::Rng::with_seed(1);
    type Compute = fn(u64, u64) -> u64;
    let operations: [(Opcode, Compute); 7] = [
        (Opcode::AND, |a, b| a & b),
        (Opcode::OR, |a, b| a | b),
        (Opcode::XOR, |a, b| a ^ b),
        (Opcode::LSH, |a, b| a.unbounded_shl(b as u32)),
        (Opcode::RSH, |a, b| a.unbounded_shr(b as u32)),
        (Opcode::EQ, |a, b| (a == b).into()),
        (Opcode::LT, |a, b| (a < b).into()),
    ];
    for _ in 0..20_000 {
        let (opcode, compute) = operations[random.usize(..operations.len())];
        let [a, b] = [(); 2].map(|()| Word::partly(random.u64(..16), random.u64(..16) & random.u64(..16)));
        let result = Word::derived(opcode, a, b, compute(a.bits, b.bits));
        let [other_a, other_b] = [a, b].map(|word| word.bits ^ (random.u64(..) & word.unspecified));
        assert!(result.admits(compute(other_a, other_b)), "{opcode:?} of {a:?} and {b:?}");
    }
}
