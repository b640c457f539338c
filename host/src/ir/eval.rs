//! The VM's arithmetic. The folder and the interpreter both use it, so they cannot disagree.

use ethnum::U256;
use swayopt_plugin::Opcode;

/// The bit of `$flag` that allows division by zero and the like.
pub const UNSAFE_MATH: u64 = 1;
/// The bit of `$flag` that allows overflow.
pub const WRAPPING: u64 = 2;

/// Why arithmetic stopped the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArithmeticTrap {
    /// The result does not fit.
    Overflow,
    /// There is no result, as for a zero divisor.
    Undefined,
}

/// A result, with what it leaves in `$of` and `$err`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Computed<T> {
    /// The result.
    pub value: T,
    /// `$of`
    pub overflow: u64,
    /// `$err`
    pub error: bool,
}

type Outcome<T> = Result<Computed<T>, ArithmeticTrap>;

/// An operation on two words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    /// One that the IR has: arithmetic, logic, a shift or a comparison.
    Plain(Opcode),
    /// `exp`
    Power,
    /// `mlog`
    Logarithm,
    /// `mroo`
    Root,
}

impl Alu {
    /// The operation of an asm opcode with two inputs (one for `not`), the second perhaps immediate.
    pub fn named(mnemonic: &str) -> Option<Self> {
        Some(Self::Plain(match mnemonic {
            "add" | "addi" => Opcode::ADD,
            "sub" | "subi" => Opcode::SUB,
            "mul" | "muli" => Opcode::MUL,
            "div" | "divi" => Opcode::DIV,
            "mod" | "modi" => Opcode::MOD,
            "and" | "andi" => Opcode::AND,
            "or" | "ori" => Opcode::OR,
            "xor" | "xori" => Opcode::XOR,
            "sll" | "slli" => Opcode::LSH,
            "srl" | "srli" => Opcode::RSH,
            "eq" => Opcode::EQ,
            "lt" => Opcode::LT,
            "gt" => Opcode::GT,
            "not" => Opcode::NOT,
            "exp" | "expi" => return Some(Self::Power),
            "mlog" => return Some(Self::Logarithm),
            "mroo" => return Some(Self::Root),
            _ => return None,
        }))
    }

    /// Whether some operands make it trap while `$flag` is clear.
    pub fn is_checked(self) -> bool {
        match self {
            Self::Plain(opcode) => {
                matches!(opcode, Opcode::ADD | Opcode::SUB | Opcode::MUL | Opcode::DIV | Opcode::MOD)
            }
            _ => true,
        }
    }
}

fn exact<T>(value: T) -> Outcome<T> {
    Ok(Computed { value, overflow: 0, error: false })
}

fn overflowing<T>(value: T, overflow: u64, flag: u64) -> Outcome<T> {
    if overflow != 0 && flag & WRAPPING == 0 {
        return Err(ArithmeticTrap::Overflow);
    }
    Ok(Computed { value, overflow, error: false })
}

fn partial<T: Default>(value: Option<T>, flag: u64) -> Outcome<T> {
    match value {
        Some(value) => exact(value),
        None if flag & UNSAFE_MATH == 0 => Err(ArithmeticTrap::Undefined),
        None => Ok(Computed { value: T::default(), overflow: 0, error: true }),
    }
}

/// The largest number whose `degree`th power is at most `radicand`.
fn root(radicand: u64, degree: u64) -> u64 {
    let degree = degree.min(64) as u32;
    let fits = |candidate: u64| candidate.checked_pow(degree).is_some_and(|power| power <= radicand);
    (0..64).rev().fold(0, |found, bit| if fits(found | 1 << bit) { found | 1 << bit } else { found })
}

/// `operation` on words under `flag`; nothing if it is not arithmetic, logic or a comparison.
#[inline]
pub fn word(operation: Alu, a: u64, b: u64, flag: u64) -> Option<Outcome<u64>> {
    let split = |result: u128| overflowing(result as u64, (result >> 64) as u64, flag);
    let (wide_a, wide_b) = (u128::from(a), u128::from(b));
    Some(match operation {
        Alu::Plain(Opcode::ADD) => split(wide_a + wide_b),
        Alu::Plain(Opcode::SUB) => split(wide_a.wrapping_sub(wide_b)),
        Alu::Plain(Opcode::MUL) => split(wide_a * wide_b),
        Alu::Plain(Opcode::DIV) => partial(a.checked_div(b), flag),
        Alu::Plain(Opcode::MOD) => partial(a.checked_rem(b), flag),
        Alu::Plain(Opcode::AND) => exact(a & b),
        Alu::Plain(Opcode::OR) => exact(a | b),
        Alu::Plain(Opcode::XOR) => exact(a ^ b),
        Alu::Plain(Opcode::NOT) => exact(!a),
        Alu::Plain(Opcode::LSH) => exact(if b < 64 { a << b } else { 0 }),
        Alu::Plain(Opcode::RSH) => exact(if b < 64 { a >> b } else { 0 }),
        Alu::Plain(Opcode::EQ) => exact((a == b).into()),
        Alu::Plain(Opcode::LT) => exact((a < b).into()),
        Alu::Plain(Opcode::GT) => exact((a > b).into()),
        Alu::Plain(_) => return None,
        Alu::Power => a.checked_pow(b.min(64) as u32).map_or_else(|| overflowing(0, 1, flag), exact),
        Alu::Logarithm => partial(a.checked_ilog(b).map(u64::from), flag),
        Alu::Root => partial((b != 0).then(|| root(a, b)), flag),
    })
}

/// `opcode` on 256-bit `inputs` under `flag`; nothing if they do not fit it. `MOD` with three inputs
/// gives `(a + b) mod c`, and a comparison gives 0 or 1.
pub fn wide(opcode: Opcode, inputs: &[U256], flag: u64) -> Option<Outcome<U256>> {
    let carried = |(value, carry): (U256, bool)| overflowing(value, carry.into(), flag);
    Some(match (opcode, inputs) {
        (Opcode::NOT, &[a]) => exact(!a),
        (Opcode::ADD, &[a, b]) => carried(a.overflowing_add(b)),
        (Opcode::SUB, &[a, b]) => carried(a.overflowing_sub(b)),
        (Opcode::MUL, &[a, b]) => carried(a.overflowing_mul(b)),
        (Opcode::DIV, &[a, b]) => partial(a.checked_div(b), flag),
        (Opcode::MOD, &[a, b]) => partial(a.checked_rem(b), flag),
        (Opcode::MOD, &[a, b, modulus]) => {
            let reduced = a.checked_rem(modulus).zip(b.checked_rem(modulus));
            let sum = reduced.map(|(a, b)| if a >= modulus - b { a - (modulus - b) } else { a + b });
            partial(sum, flag)
        }
        (Opcode::AND, &[a, b]) => exact(a & b),
        (Opcode::OR, &[a, b]) => exact(a | b),
        (Opcode::XOR, &[a, b]) => exact(a ^ b),
        (Opcode::LSH, &[a, b]) => exact(if b < 256 { a << b.as_u32() } else { U256::ZERO }),
        (Opcode::RSH, &[a, b]) => exact(if b < 256 { a >> b.as_u32() } else { U256::ZERO }),
        (Opcode::EQ, &[a, b]) => exact((a == b).into()),
        (Opcode::LT, &[a, b]) => exact((a < b).into()),
        (Opcode::GT, &[a, b]) => exact((a > b).into()),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overflow_traps_unless_wrapping() {
        let subtract = Alu::Plain(Opcode::SUB);
        assert_eq!(word(subtract, 1, 2, 0), Some(Err(ArithmeticTrap::Overflow)));
        assert_eq!(
            word(subtract, 1, 2, WRAPPING),
            Some(Ok(Computed { value: u64::MAX, overflow: u64::MAX, error: false }))
        );
        assert_eq!(word(Alu::Power, 2, 64, WRAPPING), Some(Ok(Computed { value: 0, overflow: 1, error: false })));
        assert_eq!(word(Alu::Power, 1, u64::MAX, 0), Some(exact(1)));
    }

    #[test]
    fn roots_round_down() {
        assert_eq!(
            [root(26, 3), root(27, 3), root(u64::MAX, 2), root(u64::MAX, 900), root(0, 5)],
            [2, 3, (1 << 32) - 1, 1, 0]
        );
    }

    #[test]
    fn the_modular_sum_does_not_overflow() {
        let inputs = [U256::MAX - 1, U256::MAX - 1, U256::MAX];
        assert_eq!(wide(Opcode::MOD, &inputs, 0), Some(exact(U256::MAX - 2)));
    }
}
