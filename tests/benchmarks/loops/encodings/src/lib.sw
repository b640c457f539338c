// Hex, Base64 and a checksum, a byte at a time.
library;

use inputs::ascii;
use std::bytes::Bytes;

pub fn to_hex(data: Bytes) -> Bytes {
    let mut text = Bytes::with_capacity(2 * data.len());
    for byte in data.iter() {
        text.push(hex_digit(byte >> 4));
        text.push(hex_digit(byte & 15u8));
    }
    text
}

fn hex_digit(nibble: u8) -> u8 {
    if nibble < 10u8 { nibble + 48u8 } else { nibble + 87u8 }
}

/// For data whose length is a multiple of 3.
pub fn to_base64(data: Bytes) -> Bytes {
    let alphabet = ascii("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    let mut text = Bytes::new();
    let mut start = 0;
    while start < data.len() {
        let mut group = 0;
        let mut index = 0;
        while index < 3 {
            group = (group << 8) | data.get(start + index).unwrap().as_u64();
            index += 1;
        }
        let mut index = 0;
        while index < 4 {
            text.push(alphabet.get((group >> (18 - 6 * index)) & 63).unwrap());
            index += 1;
        }
        start += 3;
    }
    text
}

pub fn crc32(data: Bytes) -> u32 {
    let mut crc = 0xffffffffu32;
    for byte in data.iter() {
        crc = crc ^ byte.as_u32();
        let mut bit = 0;
        while bit < 8 {
            crc = if crc & 1u32 == 1u32 { (crc >> 1) ^ 0xedb88320u32 } else { crc >> 1 };
            bit += 1;
        }
    }
    !crc
}

#[test]
fn hex() {
    assert(to_hex(ascii("The quick brown fox jumps")) == ascii("54686520717569636b2062726f776e20666f78206a756d7073"));
}

#[test]
fn base64() {
    let text = to_base64(ascii("The quick brown fox jumps over the lazy dog.!"));
    assert(text == ascii("VGhlIHF1aWNrIGJyb3duIGZveCBqdW1wcyBvdmVyIHRoZSBsYXp5IGRvZy4h"));
}

#[test]
fn checksum() {
    assert_eq(crc32(ascii("The quick brown fox jumps")), 0xd78ce11eu32);
}
