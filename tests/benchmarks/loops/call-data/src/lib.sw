// Encoding and decoding the arguments of a call, and unpacking a message from another chain.
library;

use inputs::{ascii, numbers};
use std::bytes::Bytes;

pub struct Transfer {
    pub to: Identity,
    pub amount: u64,
    pub decimals: u8,
    pub memo: Option<u32>,
}

pub fn transfers(amounts: Vec<u64>) -> Vec<Transfer> {
    let mut transfers = Vec::new();
    for amount in amounts.iter() {
        let to = Identity::Address(Address::from(amount.as_u256().as_b256()));
        transfers.push(Transfer { to, amount, decimals: 9, memo: if amount % 2 == 0 { Some(7) } else { None } });
    }
    transfers
}

pub fn big_endian(data: Bytes, start: u64, width: u64) -> u64 {
    let mut number = 0;
    let mut index = start;
    while index < start + width {
        number = (number << 8) + data.get(index).unwrap().as_u64();
        index += 1;
    }
    number
}

/// Adds up the fields of a message of 7-byte records: a 2-byte chain id and a 5-byte amount.
pub fn total_of_records(message: Bytes) -> (u64, u64) {
    let mut totals = (0, 0);
    let mut start = 0;
    while start + 7 <= message.len() {
        totals.0 += big_endian(message, start, 2);
        totals.1 += big_endian(message, start + 2, 5);
        start += 7;
    }
    totals
}

#[test]
fn structs() {
    let decoded = abi_decode::<Vec<Transfer>>(encode(transfers(numbers(10, 12, 1_000))));
    assert(decoded.len() == 12 && decoded.get(11).unwrap().amount == 835);
}

#[test]
fn nested_vectors() {
    let mut rows = Vec::new();
    for length in numbers(11, 6, 8).iter() {
        rows.push(numbers(12, length + 1, 100));
    }
    let decoded = abi_decode::<Vec<Vec<u64>>>(encode(rows));
    assert(decoded.get(5).unwrap().last() == Some(74));
}

#[test]
fn packed_message() {
    let (chains, amounts) = total_of_records(ascii("sample bridge payload: 3 transfers follow here."));
    assert(chains == 152886 && amounts == 2569256142917);
}
