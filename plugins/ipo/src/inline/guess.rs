//! What a forecast expects values and memory to hold. Guesses steer choices and never justify an edit.

use swayopt_plugin::*;

/// A local of one of the functions being walked, numbered across all of them.
pub type Object = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guess {
    /// A number from the first to the second.
    Between(u64, u64),
    InLocal(Object, i32),
    InGlobal(Global, i32),
}

impl Guess {
    pub const UNKNOWN: Self = Self::Between(0, u64::MAX);

    pub fn exactly(word: u64) -> Self {
        Self::Between(word, word)
    }

    pub fn word(self) -> Option<u64> {
        match self {
            Self::Between(low, high) if low == high => Some(low),
            _ => None,
        }
    }

    pub fn is_address(self) -> bool {
        !matches!(self, Self::Between(..))
    }

    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Between(a, b), Self::Between(c, d)) => Self::Between(a.min(c), b.max(d)),
            _ => Self::UNKNOWN,
        }
    }

    /// The guess `distance` further on.
    pub fn moved(self, distance: i64) -> Self {
        let moved = || {
            let near = i32::try_from(distance).ok();
            Some(match self {
                Self::Between(low, high) => {
                    Self::Between(low.checked_add_signed(distance)?, high.checked_add_signed(distance)?)
                }
                Self::InLocal(object, offset) => Self::InLocal(object, offset.checked_add(near?)?),
                Self::InGlobal(global, offset) => Self::InGlobal(global, offset.checked_add(near?)?),
            })
        };
        moved().unwrap_or(Self::UNKNOWN)
    }

    /// The result of a binary operation on words.
    pub fn of_binary(opcode: Opcode, left: Self, right: Self, evaluate: impl Fn(u64, u64) -> Option<u64>) -> Self {
        if let (Some(a), Some(b)) = (left.word(), right.word()) {
            return evaluate(a, b).map_or(Self::UNKNOWN, Self::exactly);
        }
        let (Self::Between(a, b), Self::Between(c, d)) = (left, right) else {
            let distance = right.word().and_then(|word| i64::try_from(word).ok());
            return distance.filter(|_| opcode == Opcode::ADD).map_or(Self::UNKNOWN, |distance| left.moved(distance));
        };
        let between = |low: Option<u64>, high: Option<u64>| Some(Self::Between(low?, high?));
        let result = match opcode {
            Opcode::ADD => between(a.checked_add(c), b.checked_add(d)),
            Opcode::SUB => between(a.checked_sub(d), b.checked_sub(c)),
            Opcode::MUL => between(a.checked_mul(c), b.checked_mul(d)),
            Opcode::AND => Some(Self::Between(0, b.min(d))),
            Opcode::EQ => Some(Self::Between(0, (b >= c && d >= a).into())),
            Opcode::LT => Some(Self::Between((b < c).into(), (a < d).into())),
            Opcode::GT => Some(Self::Between((a > d).into(), (b > c).into())),
            _ => None,
        };
        result.unwrap_or(Self::UNKNOWN)
    }
}

/// A word or a byte of a local whose last store is known, so that a load of it is free.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub object: Object,
    pub offset: i32,
    pub content: Guess,
    /// The size of that store, which is paid only if the local turns out to be needed in memory.
    pub owed: i16,
    /// The number of the walk that stored it.
    pub writer: u32,
}

/// The known cells, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Memory(Vec<Cell>);

impl Memory {
    /// Keeps every step of a forecast short.
    const CELL_LIMIT: usize = 24;

    pub fn cells(&self) -> &[Cell] {
        &self.0
    }

    pub fn get(&self, object: Object, offset: i32) -> Option<Cell> {
        self.0.iter().copied().find(|cell| cell.object == object && cell.offset == offset)
    }

    /// Adds a cell. Returns what is owed for one that has to make room.
    pub fn put(&mut self, cell: Cell) -> i32 {
        self.forget_range(cell.object, cell.offset, 1);
        self.0.push(cell);
        if self.0.len() > Self::CELL_LIMIT { self.0.remove(0).owed.into() } else { 0 }
    }

    /// Takes some cells out.
    pub fn take(&mut self, which: impl Fn(&Cell) -> bool) -> Self {
        Self(self.0.extract_if(.., |cell| which(cell)).collect())
    }

    pub fn forget(&mut self, which: impl Fn(&Cell) -> bool) {
        self.0.retain(|cell| !which(cell));
    }

    pub fn forget_range(&mut self, object: Object, offset: i32, size: u32) {
        self.forget(|cell| cell.object == object && cell.offset >= offset && cell.offset.abs_diff(offset) < size);
    }

    /// Returns what is owed for some cells, which then owe nothing.
    pub fn settle(&mut self, which: impl Fn(&Cell) -> bool) -> i32 {
        self.0.iter_mut().filter(|cell| which(cell)).map(|cell| i32::from(std::mem::take(&mut cell.owed))).sum()
    }

    /// What is known where two paths meet. A cell that one path lacks is mostly one that it leaves
    /// unwritten, such as the payload of another variant.
    pub fn join(&mut self, other: &Self) {
        for cell in &mut self.0 {
            let Some(twin) = other.get(cell.object, cell.offset) else {
                cell.content = Guess::UNKNOWN;
                continue;
            };
            cell.content = cell.content.join(twin.content);
            cell.owed = if cell.writer == twin.writer { cell.owed.max(twin.owed) } else { cell.owed | twin.owed };
            cell.writer = cell.writer.max(twin.writer);
        }
        for &cell in &other.0 {
            if self.0.len() < Self::CELL_LIMIT && self.get(cell.object, cell.offset).is_none() {
                self.0.push(Cell { content: Guess::UNKNOWN, ..cell });
            }
        }
    }
}
