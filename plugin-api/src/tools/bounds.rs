//! The range and the possible bits of a word.
//!
//! Types promise nothing here: a register of type `u8` or `bool` can hold any 64 bits.

use bytemuck::{Pod, Zeroable};

use crate::{Function, ir::*};

/// The size of the VM's memory, which no object's address exceeds.
const MEMORY_SIZE: u64 = 1 << 26;
/// The fields of `gtf` for the type of the transaction, of an input and of an output.
const TYPE_FIELDS: [u64; 3] = [0x001, 0x200, 0x300];
/// The fields of `gtf` for the numbers of inputs and of outputs.
const COUNT_FIELDS: [u64; 2] = [0x005, 0x006];
/// How many operations [`Function::bounds`] follows back.
const DEPTH_LIMIT: u32 = 4;
/// The most edges into a block whose arguments [`Function::bounds`] looks through.
const EDGE_LIMIT: usize = 4;

/// What a word can be: from `low` to `high` inclusive, with no bit set outside `bits`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Bounds {
    /// The least value.
    pub low: u64,
    /// The greatest value. It is no more than `bits`.
    pub high: u64,
    /// The bits that may be set.
    pub bits: u64,
}

/// Every bit up to the highest that is set in `word`.
fn smear(word: u64) -> u64 {
    u64::MAX.checked_shr(word.leading_zeros()).unwrap_or(0)
}

/// Every bit but the lowest `count`.
fn above(count: u32) -> u64 {
    u64::MAX.checked_shl(count).unwrap_or(0)
}

impl Bounds {
    /// Any word.
    pub const ANY: Self = Self { low: 0, high: u64::MAX, bits: u64::MAX };
    /// 0 or 1.
    pub const BOOLEAN: Self = Self { low: 0, high: 1, bits: 1 };

    /// Only `word`.
    pub fn exactly(word: u64) -> Self {
        Self { low: word, high: word, bits: word }
    }

    /// From `low` to `high`.
    pub fn between(low: u64, high: u64) -> Self {
        Self::new(low, high, u64::MAX)
    }

    /// Parts that contradict each other describe code that never runs, of which anything is true.
    fn new(low: u64, high: u64, bits: u64) -> Self {
        let bits = bits & smear(high);
        let high = high.min(bits);
        if low >= high { Self::exactly(high) } else { Self { low, high, bits } }
    }

    /// The word, if only one is possible.
    pub fn only(self) -> Option<u64> {
        (self.low == self.high).then_some(self.low)
    }

    /// Whether the word is not 0, if that is decided.
    pub fn truth(self) -> Option<bool> {
        (self.low > 0 || self.high == 0).then_some(self.low > 0)
    }

    /// What either allows.
    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high), bits: self.bits | other.bits }
    }

    /// What both allow.
    pub fn intersection(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high), self.bits & other.bits)
    }

    /// What is left without `word`.
    pub fn without(self, word: u64) -> Self {
        match word {
            _ if self.low == self.high => self,
            _ if word == self.low => Self::new(word + 1, self.high, self.bits),
            _ if word == self.high => Self::new(self.low, word - 1, self.bits),
            _ => self,
        }
    }

    /// The outcome of the comparison `opcode`, if it is the same for all words in `a` and `b`.
    pub fn compare(opcode: Opcode, a: Self, b: Self) -> Option<bool> {
        let excludes = |a: Self, b: Self| a.high < b.low || a.only().is_some_and(|word| word & !b.bits != 0);
        match opcode {
            Opcode::GT => Self::compare(Opcode::LT, b, a),
            Opcode::LT => (a.high < b.low || a.low >= b.high).then_some(a.high < b.low),
            _ if excludes(a, b) || excludes(b, a) => Some(false),
            _ => a.only().and(b.only()).map(|_| true),
        }
    }

    /// Whether the binary `opcode` neither overflows nor divides by zero on any words in `a` and `b`.
    pub fn is_safe(opcode: Opcode, a: Self, b: Self) -> bool {
        match opcode {
            Opcode::ADD => a.high.checked_add(b.high).is_some(),
            Opcode::SUB => a.low >= b.high,
            Opcode::MUL => a.high.checked_mul(b.high).is_some(),
            Opcode::DIV | Opcode::MOD => b.low > 0,
            _ => true,
        }
    }

    /// The result of the binary `opcode`. `exact` says that it is known not to have wrapped around
    /// or divided by zero.
    pub fn of_binary(opcode: Opcode, a: Self, b: Self, exact: bool) -> Self {
        let exact = exact || Self::is_safe(opcode, a, b);
        let (either, zeros) = (a.bits | b.bits, a.bits.trailing_zeros() + b.bits.trailing_zeros());
        let aligned = above(either.trailing_zeros());
        match (opcode, b.only()) {
            (Opcode::ADD, _) if a.bits & b.bits == 0 => Self::new(a.low + b.low, a.high + b.high, either),
            (Opcode::ADD, _) if exact => Self::new(a.low.saturating_add(b.low), a.high.saturating_add(b.high), aligned),
            (Opcode::SUB, _) if exact => Self::new(a.low.saturating_sub(b.high), a.high.saturating_sub(b.low), aligned),
            (Opcode::ADD | Opcode::SUB, _) => Self::new(0, u64::MAX, aligned),
            (Opcode::MUL, _) if exact => {
                Self::new(a.low.saturating_mul(b.low), a.high.saturating_mul(b.high), above(zeros))
            }
            (Opcode::MUL, _) => Self::new(0, u64::MAX, above(zeros)),
            // Where it is allowed, division by zero gives 0.
            (Opcode::DIV, _) => Self::between(if exact { a.low / b.high.max(1) } else { 0 }, a.high / b.low.max(1)),
            (Opcode::MOD, _) if a.high < b.low => a,
            (Opcode::MOD, _) => Self::between(0, a.high.min(b.high.saturating_sub(1))),
            (Opcode::AND | Opcode::OR | Opcode::XOR, Some(b)) if let Some(a) = a.only() => {
                Self::exactly(match opcode {
                    Opcode::AND => a & b,
                    Opcode::OR => a | b,
                    _ => a ^ b,
                })
            }
            (Opcode::AND, _) => Self::new(0, a.high.min(b.high), a.bits & b.bits),
            (Opcode::OR, _) => Self::new(a.low.max(b.low), u64::MAX, either),
            (Opcode::XOR, _) => Self::new(0, u64::MAX, either),
            (Opcode::LSH | Opcode::RSH, _) if b.low >= 64 || a.high == 0 => Self::exactly(0),
            (Opcode::LSH, count) if b.high <= a.high.leading_zeros().into() => {
                Self::new(a.low << b.low, a.high << b.high, count.map_or(u64::MAX, |count| a.bits << count))
            }
            (Opcode::LSH, Some(count)) => Self::new(0, u64::MAX, a.bits << count),
            (Opcode::RSH, Some(count)) => Self::new(a.low >> count, a.high >> count, a.bits >> count),
            (Opcode::RSH, _) => Self::between(0, a.high >> b.low),
            (Opcode::EQ | Opcode::LT | Opcode::GT, _) => {
                Self::compare(opcode, a, b).map_or(Self::BOOLEAN, |truth| Self::exactly(truth.into()))
            }
            _ => Self::ANY,
        }
    }
}

impl Function<'_> {
    /// What `value` can be, from the few operations that lead to it and under any `$flag`.
    /// [`ValueRanges`](crate::ValueRanges) knows more.
    pub fn bounds(&self, value: Value) -> Bounds {
        self.bounds_within(value, DEPTH_LIMIT)
    }

    /// Whether `value` is sure to be 0 or 1.
    pub fn is_boolean(&self, value: Value) -> bool {
        self.bounds(value).high <= 1
    }

    fn bounds_within(&self, value: Value, depth: u32) -> Bounds {
        let value = self.strip_casts(value);
        let inner = |value| depth.checked_sub(1).map_or(Bounds::ANY, |depth| self.bounds_within(value, depth));
        match self.opcode(value) {
            Opcode::ARG if depth > 1 && self.incoming(self.block_of(value)).len() <= EDGE_LIMIT => {
                let sources = self.arg_sources(value).map(|source| self.bounds_within(source, depth - 2));
                sources.reduce(Bounds::union).unwrap_or(Bounds::ANY)
            }
            _ => self.bounds_from(value, false, inner),
        }
    }

    /// What `value`, which is no cast, can be, given what each `operand` can be.
    pub(crate) fn bounds_from(&self, value: Value, exact: bool, operand: impl Fn(Value) -> Bounds) -> Bounds {
        let node = self.node(value);
        match (node.opcode, self.operands(value)) {
            (Opcode::CONST, _) => Bounds::exactly(node.imm),
            (opcode, &[a, b]) if opcode.is_binary() && self.tables().is_word(self.ty(a)) => {
                Bounds::of_binary(opcode, operand(a), operand(b), exact)
            }
            (Opcode::EQ | Opcode::LT | Opcode::GT | Opcode::WIDE_CMP, _) => Bounds::BOOLEAN,
            (Opcode::STATE_LOAD_QUAD_WORD, _) => Bounds::BOOLEAN,
            (Opcode::BITCAST, _) if node.ty == Type::BOOL => Bounds::BOOLEAN,
            (Opcode::LOAD, _) if matches!(node.ty, Type::BOOL | Type::U8) => Bounds::between(0, u8::MAX.into()),
            (Opcode::GET_LOCAL | Opcode::GET_GLOBAL | Opcode::ALLOC, _) => Bounds::between(1, MEMORY_SIZE),
            _ if self.is_flag_read(value) => Bounds::between(0, 3),
            (Opcode::READ_REGISTER, _) if matches!(Register(node.imm as u32), Register::FP | Register::HP) => {
                Bounds::between(0, MEMORY_SIZE)
            }
            // Later versions of the VM may add types, so only the width of these fields is relied on.
            (Opcode::GTF, _) if TYPE_FIELDS.contains(&node.imm) => Bounds::between(0, u8::MAX.into()),
            (Opcode::GTF, _) if COUNT_FIELDS.contains(&node.imm) => Bounds::between(0, u16::MAX.into()),
            (Opcode::ASM, _) if self.is_asm_comparison(value) => Bounds::BOOLEAN,
            _ => Bounds::ANY,
        }
    }

    fn is_asm_comparison(&self, value: Value) -> bool {
        let asm = self.tables().asm_data(Asm(self.imm(value) as u32));
        let compares = |op: &AsmOp| op.mnemonic.as_str() == "meq" && op.registers.first() == Some(&asm.result);
        self.tables().is_word(self.ty(value)) && asm.ops.last().is_some_and(compares)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORDS: [u64; 14] = [0, 1, 2, 3, 8, 24, 63, 64, 255, 256, 1 << 32, 1 << 63, u64::MAX - 1, u64::MAX];

    /// The result under both flags, and whether it is exact.
    fn run(opcode: Opcode, a: u64, b: u64) -> (u64, bool) {
        let count = u32::try_from(b).unwrap_or(u32::MAX);
        match opcode {
            Opcode::ADD => (a.wrapping_add(b), a.checked_add(b).is_some()),
            Opcode::SUB => (a.wrapping_sub(b), a >= b),
            Opcode::MUL => (a.wrapping_mul(b), a.checked_mul(b).is_some()),
            Opcode::DIV => (a.checked_div(b).unwrap_or(0), b != 0),
            Opcode::MOD => (a.checked_rem(b).unwrap_or(0), b != 0),
            Opcode::AND => (a & b, true),
            Opcode::OR => (a | b, true),
            Opcode::XOR => (a ^ b, true),
            Opcode::LSH => (a.checked_shl(count).unwrap_or(0), true),
            Opcode::RSH => (a.checked_shr(count).unwrap_or(0), true),
            Opcode::EQ => ((a == b).into(), true),
            Opcode::LT => ((a < b).into(), true),
            _ => ((a > b).into(), true),
        }
    }

    #[test]
    fn every_result_lies_within_its_bounds() {
        let members: Vec<_> = WORDS
            .iter()
            .flat_map(|&word| WORDS.map(|other| (word, Bounds::exactly(word).union(Bounds::exactly(other)))))
            // What a test for inequality leaves of two words.
            .flat_map(|(word, pair)| {
                [(word, pair), (word, pair.without(if word == pair.low { pair.high } else { pair.low }))]
            })
            .collect();
        for opcode in (Opcode::ADD.0..=Opcode::GT.0).map(Opcode) {
            for (&(a, of_a), &(b, of_b)) in members.iter().flat_map(|a| members.iter().map(move |b| (a, b))) {
                let (result, exact) = run(opcode, a, b);
                assert!(exact || !Bounds::is_safe(opcode, of_a, of_b), "{opcode:?} {a} {b}");
                for claim in [false, exact] {
                    let bounds = Bounds::of_binary(opcode, of_a, of_b, claim);
                    let holds = (bounds.low..=bounds.high).contains(&result)
                        && result & !bounds.bits == 0
                        && bounds.high <= bounds.bits;
                    assert!(holds, "{opcode:?} of {a} in {of_a:?} and {b} in {of_b:?} is not in {bounds:?}");
                }
            }
        }
    }
}
