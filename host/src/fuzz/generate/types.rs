//! The types of generated programs, and their constants.

use std::{fmt, rc::Rc};

use super::{Generator, join};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Ty {
    Unit,
    Bool,
    U8,
    U64,
    U256,
    B256,
    Array(Rc<Ty>, u64),
    Struct(Rc<[Ty]>),
    /// A tag and a union of these variants.
    Enum(Rc<[Ty]>),
}

impl Ty {
    pub fn array(element: Ty, count: u64) -> Self {
        Self::Array(element.into(), count)
    }

    pub fn size(&self) -> u64 {
        let in_words = |ty: &Ty| ty.size().next_multiple_of(8);
        match self {
            Self::Unit => 0,
            Self::Bool | Self::U8 => 1,
            Self::U64 => 8,
            Self::U256 | Self::B256 => 32,
            Self::Array(element, count) => element.size() * count,
            Self::Struct(fields) => fields.iter().map(in_words).sum(),
            Self::Enum(variants) => 8 + variants.iter().map(in_words).max().unwrap_or(0),
        }
    }

    /// Whether it has no padding and any bytes make a value of it.
    pub fn is_dense(&self) -> bool {
        match self {
            Self::Unit | Self::Bool | Self::Enum(_) => false,
            Self::Array(element, _) => element.is_dense(),
            Self::Struct(fields) => fields.iter().all(|field| field.is_dense() && field.size().is_multiple_of(8)),
            _ => true,
        }
    }

    pub fn is_word(&self) -> bool {
        matches!(self, Self::Unit | Self::Bool | Self::U8 | Self::U64)
    }

    /// Whether it, or a field or an element at any depth, is `wanted`.
    pub fn holds(&self, wanted: &dyn Fn(&Ty) -> bool) -> bool {
        wanted(self)
            || match self {
                Self::Array(element, _) => element.holds(wanted),
                Self::Struct(fields) => fields.iter().any(|field| field.holds(wanted)),
                _ => false,
            }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unit => out.write_str("()"),
            Self::Bool => out.write_str("bool"),
            Self::U8 => out.write_str("u8"),
            Self::U64 => out.write_str("u64"),
            Self::U256 => out.write_str("u256"),
            Self::B256 => out.write_str("b256"),
            Self::Array(element, count) => write!(out, "[{element}; {count}]"),
            Self::Struct(fields) => write!(out, "{{ {} }}", join(fields.iter(), ", ")),
            Self::Enum(variants) => write!(out, "{{ u64, ( {} ) }}", join(variants.iter(), " | ")),
        }
    }
}

/// A number that is small, or near an edge of some width or immediate field.
pub fn interesting_word(random: &mut fastrand::Rng) -> u64 {
    const EDGES: [u32; 10] = [3, 5, 6, 8, 12, 16, 18, 32, 63, 64];
    match random.u8(..20) {
        0..5 => random.u64(..3),
        5..12 => random.u64(..12),
        12..15 => random.u64(..300),
        15..19 => 1_u64.unbounded_shl(EDGES[random.usize(..EDGES.len())]).wrapping_sub(random.u64(..3)),
        _ => random.u64(..),
    }
}

impl Generator {
    /// A new aggregate type, whose parts may be the aggregates made so far.
    pub(super) fn new_aggregate(&mut self) -> Ty {
        let count = self.random.u64(1..=4);
        let mut parts: Vec<Ty> = (0..count).map(|_| self.any_type()).filter(|ty| ty.size() <= 48).collect();
        if parts.is_empty() {
            parts.push(Ty::U64);
        }
        match self.random.u8(..10) {
            0 => Ty::array(Ty::U8, self.pick(&[3, 5, 8, 12, 16, 32, 41])),
            1 | 2 => Ty::array(Ty::U64, self.pick(&[1, 2, 3, 4, 5, 9, 20])),
            3 => Ty::array(parts[0].clone(), count.min(3)),
            4 | 5 => {
                let at = self.random.usize(..=parts.len());
                parts.insert(at, self.pick(&[Ty::Unit, Ty::Unit, Ty::U8, Ty::U64]));
                Ty::Enum(parts.into())
            }
            6 => Ty::Struct(vec![Ty::U64; count as usize].into()),
            _ => {
                if self.chance(8) {
                    parts.insert(0, Ty::Unit);
                }
                Ty::Struct(parts.into())
            }
        }
    }

    pub(super) fn any_type(&mut self) -> Ty {
        match self.random.u8(..20) {
            0 | 1 => Ty::U8,
            2 | 3 => Ty::Bool,
            4 | 5 if self.style.wide => self.pick(&[Ty::U256, Ty::U256, Ty::B256]),
            6..13 if !self.aggregates.is_empty() => self.aggregates[self.random.usize(..self.aggregates.len())].clone(),
            _ => Ty::U64,
        }
    }

    /// A random constant, as its type followed by its value.
    pub(super) fn literal(&mut self, ty: &Ty) -> String {
        let word = interesting_word(&mut self.random);
        let value = match ty {
            Ty::Unit => "()".to_owned(),
            Ty::Bool => self.random.bool().to_string(),
            Ty::U8 => (word as u8).to_string(),
            Ty::U64 => word.to_string(),
            Ty::U256 | Ty::B256 => match self.random.u8(..8) {
                0 => format!("0x{:048x}{word:016x}", self.random.u128(..)),
                1 => format!("0x{word:016x}{:048x}", self.random.u8(..2)),
                2 if self.risky() => format!("0x{}", "f".repeat(64)),
                _ => format!("0x{word:064x}"),
            },
            Ty::Array(element, count) => format!("[{}]", join((0..*count).map(|_| self.literal(element)), ", ")),
            Ty::Struct(fields) => format!("{{ {} }}", join(fields.iter().map(|field| self.literal(field)), ", ")),
            Ty::Enum(variants) => {
                let tag = self.random.usize(..variants.len());
                format!("{{ u64 {tag}, {} }}", self.literal(&variants[tag]))
            }
        };
        format!("{ty} {value}")
    }
}
