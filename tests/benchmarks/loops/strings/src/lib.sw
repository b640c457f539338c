// Token URIs, numbers in text, and checks on names.
library;

use inputs::{ascii, opaque};
use std::{bytes::Bytes, string::String};

pub fn token_uri(base: Bytes, id: u64) -> String {
    let mut digits = Bytes::new();
    let mut rest = id;
    while rest > 0 || digits.is_empty() {
        digits.push(48u8 + (rest % 10).try_as_u8().unwrap());
        rest /= 10;
    }
    let mut uri = Bytes::with_capacity(base.len() + digits.len());
    for byte in base.iter() {
        uri.push(byte);
    }
    while !digits.is_empty() {
        uri.push(digits.pop().unwrap());
    }
    String::from_ascii(uri)
}

pub fn parse_number(text: Bytes) -> Option<u64> {
    let mut number = 0;
    for byte in text.iter() {
        if byte < 48u8 || byte > 57u8 {
            return None;
        }
        number = number * 10 + (byte - 48u8).as_u64();
    }
    Some(number)
}

/// `name` in lower case, unless it holds more than letters, digits, hyphens and dots.
pub fn normalise(name: Bytes) -> Option<Bytes> {
    let mut result = name.clone();
    let mut index = 0;
    while index < name.len() {
        let byte = name.get(index).unwrap();
        if byte >= 65u8 && byte <= 90u8 {
            result.set(index, byte + 32u8);
        } else if !(byte >= 97u8 && byte <= 122u8 || byte >= 48u8 && byte <= 57u8 || byte == 45u8 || byte == 46u8) {
            return None;
        }
        index += 1;
    }
    Some(result)
}

pub fn find(text: Bytes, pattern: Bytes) -> Option<u64> {
    let mut start = 0;
    while start + pattern.len() <= text.len() {
        let mut matched = 0;
        while matched < pattern.len() && text.get(start + matched).unwrap() == pattern.get(matched).unwrap() {
            matched += 1;
        }
        if matched == pattern.len() {
            return Some(start);
        }
        start += 1;
    }
    None
}

#[test]
fn uri() {
    let uri = token_uri(ascii("ipfs://collection/tokens/"), opaque(9_081_726_354));
    assert(uri == String::from_ascii_str("ipfs://collection/tokens/9081726354"));
}

#[test]
fn number() {
    assert(parse_number(ascii("1844674407370955161")) == Some(1_844_674_407_370_955_161));
}

#[test]
fn name() {
    assert(normalise(ascii("Treasury-2.Sample-DAO.Fuel")).unwrap() == ascii("treasury-2.sample-dao.fuel"));
}

#[test]
fn search() {
    assert(find(ascii("transfer(address,uint256);transferFrom(address,address,uint256)"), ascii("transferFrom")) == Some(26));
}
