// Building a Merkle tree, and checking a proof of membership.
library;

use inputs::{numbers, opaque};
use std::hash::{Hash, sha256};

fn leaf(amount: u64) -> b256 {
    sha256((0u8, amount))
}

fn node(left: b256, right: b256) -> b256 {
    sha256((1u8, left, right))
}

pub fn root(amounts: Vec<u64>) -> b256 {
    let mut level = Vec::with_capacity(amounts.len());
    for amount in amounts.iter() {
        level.push(leaf(amount));
    }
    let mut width = level.len();
    while width > 1 {
        let mut index = 0;
        while index < width {
            let left = level.get(index).unwrap();
            level.set(index / 2, if index + 1 < width { node(left, level.get(index + 1).unwrap()) } else { left });
            index += 2;
        }
        width = (width + 1) / 2;
    }
    level.get(0).unwrap()
}

pub fn proven_root(amount: u64, position: u64, proof: Vec<b256>) -> b256 {
    let mut digest = leaf(amount);
    let mut position = position;
    for sibling in proof.iter() {
        digest = if position & 1 == 0 { node(digest, sibling) } else { node(sibling, digest) };
        position >>= 1;
    }
    digest
}

#[test]
fn tree() {
    assert_eq(root(numbers(4, 13, 1_000_000)), 0x146ad8d8d7bb14912debbf6dce000d2a5ba08a573b630d0a984689efbd749cc1);
}

#[test]
fn proof() {
    let mut proof = Vec::new();
    for number in numbers(5, 12, 2_147_483_647).iter() {
        proof.push(number.as_u256().as_b256());
    }
    let root = proven_root(opaque(77), opaque(2_741), proof);
    assert_eq(root, 0x4a292a5b6603718b6433b27f41a8cb34c3c1632cc68b2a229d9c76255476014b);
}
