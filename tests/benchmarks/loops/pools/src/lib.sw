// The iterations of automated market makers.
library;

use inputs::{numbers, opaque};

/// The invariant of a pool of three stable coins, by Newton's method.
pub fn invariant(balances: [u64; 3], amplification: u64) -> u256 {
    let mut sum: u256 = 0;
    let mut coin = 0;
    while coin < 3 {
        sum += balances[coin].as_u256();
        coin += 1;
    }
    let leverage = (amplification * 3).as_u256();
    let mut d = sum;
    let mut round = 0;
    while round < 255 {
        let mut product = d * d / (balances[0].as_u256() * 3);
        let mut coin = 1;
        while coin < 3 {
            product = product * d / (balances[coin].as_u256() * 3);
            coin += 1;
        }
        let next = (leverage * sum + product * 3) * d / ((leverage - 1) * d + product * 4);
        if next <= d + 1 && d <= next + 1 {
            return next;
        }
        d = next;
        round += 1;
    }
    revert(1)
}

/// The shares that a pool's first deposit earns.
pub fn first_shares(a: u64, b: u64) -> u256 {
    let product = a.as_u256() * b.as_u256();
    let mut root = product;
    let mut guess = (product + 1) >> 1;
    while guess < root {
        root = guess;
        guess = (product / guess + guess) >> 1;
    }
    root
}

/// What `amount` buys along a route of constant-product pools, given as pairs of reserves.
pub fn quote(amount: u64, reserves: Vec<u64>, virtual_reserve: u64) -> u64 {
    let mut amount = amount;
    let mut index = 0;
    while index + 1 < reserves.len() {
        let reserve_in = reserves.get(index).unwrap() + virtual_reserve;
        let reserve_out = reserves.get(index + 1).unwrap() + virtual_reserve;
        amount = amount * 997 * reserve_out / (reserve_in * 1_000 + amount * 997);
        index += 2;
    }
    amount
}

#[test]
fn stable_swap() {
    let balances = [opaque(9_000_000_000), opaque(150_000_000), opaque(4_200_000_000)];
    assert_eq(invariant(balances, opaque(20)), 11_583_220_183);
}

#[test]
fn square_root() {
    assert_eq(first_shares(opaque(5_000_000_000), opaque(123_456_789)), 785_674_197);
}

#[test]
fn route() {
    assert_eq(quote(opaque(50_000), numbers(6, 16, 9_000_000), opaque(1_000_000)), 181_507);
}
