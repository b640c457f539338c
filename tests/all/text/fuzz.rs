//! Seeded damage to valid text.

use swayopt::text::{ReadOptions, parse, print};

use super::{EVERY_FORM, reprint};

const SPLINTERS: [&str; 24] = [
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    ",",
    ":",
    "=",
    "!",
    "\"",
    "\\",
    "&",
    "\n",
    "\r",
    "//",
    "é",
    "\0",
    "\x1b[",
    "99999999999999999999",
    "\n// IR: Initial\n",
    "\n// swayopt: ",
];

fn damage(random: &mut fastrand::Rng, words: &[&str]) -> Vec<u8> {
    let mut words = words.to_vec();
    for _ in 0..random.u8(1..4) {
        let (at, other) = (random.usize(..words.len()), words[random.usize(..words.len())]);
        match random.u8(..5) {
            0 => _ = words.remove(at),
            1 => words.insert(at, other),
            2 => words.insert(at, SPLINTERS[random.usize(..SPLINTERS.len())]),
            _ => words[at] = other,
        }
    }
    let mut bytes = words.concat().into_bytes();
    let at = random.usize(..bytes.len());
    match random.u8(..16) {
        0 => bytes.truncate(at),
        1 => bytes[at] = random.u8(..),
        _ => {}
    }
    bytes
}

/// `SWAYOPT_FUZZ_RUNS` sets a longer run.
#[test]
fn damaged_text_is_refused_with_a_place_or_survives_a_second_reading() {
    let runs = std::env::var("SWAYOPT_FUZZ_RUNS").map_or(5000, |runs| runs.parse().expect("a number of runs"));
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let words =
        EVERY_FORM.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b) || a.is_ascii_whitespace() && b == &b' ');
    let words: Vec<_> = words.map(|word| str::from_utf8(word).unwrap()).collect();
    let mut accepted = 0;
    for seed in 0..runs {
        match parse(&damage(&mut fastrand::Rng::with_seed(seed), &words), &ReadOptions::default()) {
            Err(error) => assert!(error.to_string().starts_with("error: <input>:"), "seed {seed}: {error}"),
            Ok(module) => {
                let printed = print(&module);
                assert_eq!(reprint(&printed), printed, "seed {seed}");
                accepted += 1;
            }
        }
    }
    assert!(accepted > runs / 200, "only {accepted} texts were read");
}
