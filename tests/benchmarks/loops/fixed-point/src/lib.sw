// Interest and prices in fixed point.
library;

use inputs::opaque;

const WAD: u256 = 1_000_000_000_000_000_000;
const NANO: u64 = 1_000_000_000;

pub fn power(base: u256, exponent: u64) -> u256 {
    let mut result = WAD;
    let mut base = base;
    let mut exponent = exponent;
    while exponent > 0 {
        if exponent % 2 == 1 {
            result = result * base / WAD;
        }
        base = base * base / WAD;
        exponent /= 2;
    }
    result
}

pub fn exponential(x: u256) -> u256 {
    let mut sum = WAD;
    let mut term = WAD;
    let mut order: u64 = 1;
    while term > 0 {
        term = term * x / WAD / order.as_u256();
        sum += term;
        order += 1;
    }
    sum
}

/// For `x` of at least 1, with nine decimals.
pub fn binary_logarithm(x: u64) -> u64 {
    let mut x = x;
    let mut result = 0;
    while x >= 2 * NANO {
        x >>= 1;
        result += NANO;
    }
    let mut step = NANO / 2;
    while step > 0 {
        x = x * x / NANO;
        if x >= 2 * NANO {
            result += step;
            x >>= 1;
        }
        step >>= 1;
    }
    result
}

#[test]
fn compound_interest() {
    assert_eq(power(opaque(1_000_000_001_585_489_599).as_u256(), opaque(31_536_000)), 1_051_271_096_315_505_140);
}

#[test]
fn continuous_interest() {
    assert_eq(exponential(opaque(1_500_000_000_000_000_000).as_u256()), 4_481_689_070_338_064_811);
}

#[test]
fn price_tick() {
    assert_eq(binary_logarithm(opaque(1_234_567_000_000)), 10_269_789_411);
}
