// Splitting revenue, vesting grants and amortising a loan.
library;

use inputs::{numbers, opaque};

pub struct Grant {
    pub start: u64,
    pub cliff: u64,
    pub duration: u64,
    pub amount: u64,
}

/// The last payee also gets what rounding leaves.
pub fn split(amount: u64, weights: Vec<u64>) -> Vec<u64> {
    let mut total = 0;
    for weight in weights.iter() {
        total += weight;
    }
    let mut shares = Vec::with_capacity(weights.len());
    let mut left = amount;
    let mut index = 0;
    while index < weights.len() {
        let share = if index == weights.len() - 1 { left } else { amount * weights.get(index).unwrap() / total };
        shares.push(share);
        left -= share;
        index += 1;
    }
    shares
}

pub fn vested(grants: Vec<Grant>, now: u64) -> u64 {
    let mut total = 0;
    for grant in grants.iter() {
        if now < grant.start + grant.cliff {
            continue;
        }
        let elapsed = now - grant.start;
        total += if elapsed >= grant.duration { grant.amount } else { grant.amount * elapsed / grant.duration };
    }
    total
}

pub fn interest_paid(principal: u64, yearly_basis_points: u64, instalment: u64, months: u64) -> u64 {
    let mut debt = principal;
    let mut paid = 0;
    let mut month = 0;
    while month < months {
        let interest = debt * yearly_basis_points / (12 * 10_000);
        paid += interest;
        debt += interest;
        debt -= if debt < instalment { debt } else { instalment };
        month += 1;
    }
    paid
}

#[test]
fn revenue() {
    assert(split(opaque(1_000_000_000), numbers(16, 20, 10_000)).last() == Some(85_102_492));
}

#[test]
fn vesting() {
    let mut grants = Vec::new();
    for start in numbers(17, 20, 720).iter() {
        grants.push(Grant { start, cliff: 90, duration: 360, amount: start * 1_000 });
    }
    assert_eq(vested(grants, opaque(700)), 4_433_173);
}

#[test]
fn loan() {
    assert_eq(interest_paid(opaque(1_000_000_000), opaque(650), opaque(30_000_000), opaque(36)), 105_721_059);
}
