// Arrays of fixed size: a risk matrix, a window of prices, and the bytes of a signature.
library;

use inputs::{next, numbers, opaque};

pub fn variance(covariance: [[u64; 4]; 4], holdings: [u64; 4]) -> u64 {
    let mut total = 0;
    let mut row = 0;
    while row < 4 {
        let mut column = 0;
        while column < 4 {
            total += holdings[row] * covariance[row][column] * holdings[column];
            column += 1;
        }
        row += 1;
    }
    total
}

pub fn highest_moving_average(prices: Vec<u64>) -> u64 {
    let mut window = [0; 16];
    let mut highest = 0;
    for price in prices.iter() {
        let mut sum = price;
        let mut index = 1;
        while index < 16 {
            window[index - 1] = window[index];
            sum += window[index];
            index += 1;
        }
        window[15] = price;
        if sum / 16 > highest {
            highest = sum / 16;
        }
    }
    highest
}

/// The first half of a signature.
pub fn r_of(signature: [u8; 64]) -> [u8; 32] {
    let mut half = [0u8; 32];
    let mut index = 0;
    while index < 32 {
        half[index] = signature[index];
        index += 1;
    }
    half
}

pub fn starts_with(signature: [u8; 64], half: [u8; 32]) -> bool {
    let mut index = 0;
    while index < 32 {
        if signature[index] != half[index] {
            return false;
        }
        index += 1;
    }
    true
}

#[test]
fn matrix() {
    let mut covariance = [[0; 4]; 4];
    let mut state = opaque(18);
    let mut cell = 0;
    while cell < 16 {
        state = next(state);
        covariance[cell / 4][cell % 4] = state % 100;
        cell += 1;
    }
    assert_eq(variance(covariance, [opaque(3), opaque(1), opaque(4), opaque(1)]), 4441);
}

#[test]
fn window() {
    assert_eq(highest_moving_average(numbers(19, 24, 1_000)), 384);
}

#[test]
fn signature() {
    let mut signature = [0u8; 64];
    let mut state = opaque(20);
    let mut index = 0;
    while index < 64 {
        state = next(state);
        signature[index] = (state % 256).try_as_u8().unwrap();
        index += 1;
    }
    let half = r_of(signature);
    assert(half[31] == 152u8 && starts_with(signature, half));
}
