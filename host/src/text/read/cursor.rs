//! Tokens. Each method consumes the white space and comments after its token too.

use super::names::Token;
use crate::text::syntax::{DIRECTIVE, is_name_byte, is_name_char};

/// A message about the token at a byte offset. It is boxed to keep results in registers.
pub(in crate::text) type Fault = Box<(usize, String)>;
pub(in crate::text) type Parsed<T> = Result<T, Fault>;

#[cold]
pub(super) fn fault<T>(at: usize, message: String) -> Parsed<T> {
    Err(Box::new((at, message)))
}

#[inline(always)]
fn may_be_blank(byte: u8) -> bool {
    matches!(byte, 0..=b' ' | b'/')
}

/// How many of `bytes` are ASCII name characters, from the first on.
#[inline(always)]
fn name_bytes(bytes: &[u8; 16]) -> usize {
    let [first, second] = [0, 8].map(|at| u64::from_le_bytes(*bytes[at..].first_chunk().expect("there are 16")));
    let ends = name_ends(first);
    (if ends != 0 { ends.trailing_zeros() } else { 64 + name_ends(second).trailing_zeros() }) as usize / 8
}

/// The top bit of the first of eight bytes that is no ASCII name character, and perhaps of later ones.
#[inline(always)]
fn name_ends(bytes: u64) -> u64 {
    const EACH: u64 = u64::MAX / 0xff;
    let at_least = |bytes: u64, least: u8| bytes.wrapping_add(EACH * u64::from(0x80 - least));
    let within = |bytes, first, last: u8| at_least(bytes, first) & !at_least(bytes, last + 1);
    let is_name = within(bytes | (EACH * 0x20), b'a', b'z') | within(bytes, b'0', b'9') | within(bytes, b'_', b'_');
    (!is_name | bytes) & (EACH * 0x80)
}

/// The length of the word that `bytes` start with, if it is ASCII and ends within them.
#[inline(always)]
fn short_word_length(bytes: &[u8; 16]) -> Option<usize> {
    Some(name_bytes(bytes)).filter(|&length| bytes.get(length).is_some_and(u8::is_ascii))
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    /// The start of the next token.
    pub at: usize,
    /// The end of the last token.
    end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, start: usize) -> Self {
        let mut cursor = Self { text, at: start, end: start };
        cursor.advance(0);
        cursor
    }

    /// The first byte of the next token, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    pub fn rest_text(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Consumes a token of `length` bytes.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        self.end = self.at + length;
        self.at = self.end + usize::from(self.byte(self.end) == b' ');
        if may_be_blank(self.peek()) {
            self.skip_blanks();
        }
    }

    #[inline]
    fn skip_blanks(&mut self) {
        // The usual end of a line in a function.
        if let [b'\n', indent @ .., next] = self.rest().first_chunk::<10>().unwrap_or(&[0; 10])
            && indent == b"        "
            && !may_be_blank(*next)
        {
            self.at += 9;
        } else {
            self.skip_any_blanks();
        }
    }

    #[inline(never)]
    fn skip_any_blanks(&mut self) {
        loop {
            match *self.rest() {
                [b'\n', b' ', b' ', b' ', b' ', ..] => self.at += 5,
                [b' ', b' ', b' ', b' ', ..] => self.at += 4,
                [b' ' | b'\t' | b'\n' | b'\r', ..] => self.at += 1,
                [b'/', b'/', ..] => self.at += memchr::memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len()),
                _ => return,
            }
        }
    }

    /// Whether the next token is on the line of the last one.
    #[inline]
    pub fn on_same_line(&self) -> bool {
        self.at < self.text.len() && !self.text.as_bytes()[self.end..self.at].iter().any(|&c| c == b'\n' || c == b'\r')
    }

    /// The offset and the words of each directive between the last token and the next.
    pub fn directives(&self) -> impl Iterator<Item = (usize, std::str::SplitWhitespace<'a>)> + use<'a> {
        let mut offset = self.end;
        self.text[self.end..self.at].split_inclusive(['\n', '\r']).filter_map(move |line| {
            offset += line.len();
            let words = line.trim_start().strip_prefix("//")?.trim_start().strip_prefix(DIRECTIVE)?.trim_start();
            Some((offset - words.len(), words.split_whitespace()))
        })
    }

    /// Only the fault comes from a call, so that a result on the usual path need not pass through memory.
    #[inline(always)]
    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        Err(self.complaint(what))
    }

    #[cold]
    fn complaint(&self, what: &str) -> Fault {
        let length = self.word_length().max(self.rest_text().ceil_char_boundary(1));
        let token = &self.rest_text()[..self.rest_text().floor_char_boundary(length.min(70))];
        let message = match token {
            "" => format!("expected {what}, found the end of the input"),
            "\"" | "'" | "\\" => format!("expected {what}, found `{token}`"),
            _ => format!("expected {what}, found `{}`", token.escape_debug()),
        };
        Box::new((self.at, message))
    }

    #[inline]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == punctuation;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, punctuation: u8) -> Parsed<()> {
        if self.eat(punctuation) { Ok(()) } else { self.expected_punctuation(punctuation) }
    }

    #[cold]
    fn expected_punctuation(&self, punctuation: u8) -> Parsed<()> {
        self.expected(&format!("`{}`", char::from(punctuation)))
    }

    /// Whether another item follows in a list that `close` ends. It consumes the separator or `close`.
    #[inline(always)]
    pub fn continues(&mut self, is_first: bool, separator: u8, close: u8) -> Parsed<bool> {
        if self.eat(close) {
            Ok(false)
        } else if is_first || self.eat(separator) {
            Ok(true)
        } else {
            self.expected(&format!("`{}` or `{}`", char::from(separator), char::from(close)))
        }
    }

    #[inline]
    pub fn eat_exactly(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token.as_bytes());
        if found {
            self.advance(token.len());
        }
        found
    }

    #[inline]
    pub fn arrow(&mut self) -> Parsed<()> {
        if self.eat_exactly("->") { Ok(()) } else { self.expected("`->`") }
    }

    /// The length of the run of letters, digits and underscores that comes next.
    #[inline(always)]
    fn word_length(&self) -> usize {
        self.rest().first_chunk().and_then(short_word_length).unwrap_or_else(|| self.unusual_word_length())
    }

    /// The same for a word that is long, is not ASCII, or stands near the end.
    #[inline(never)]
    fn unusual_word_length(&self) -> usize {
        let mut ascii = 0;
        while let Some(count @ 1..) = self.rest()[ascii..].first_chunk().map(name_bytes) {
            ascii += count;
            if count < 16 {
                break;
            }
        }
        let tail = &self.rest_text()[ascii..];
        ascii + tail.find(|c| !is_name_char(c)).unwrap_or(tail.len())
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes()) && self.word_length() == word.len();
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    /// Consumes `word` if a name follows it, since otherwise it is the name.
    #[inline]
    pub fn eat_modifier(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.eat_word(word) && ahead.word_length() > 0;
        if found {
            *self = ahead;
        }
        found
    }

    #[inline(always)]
    pub fn try_token(&mut self) -> Option<Token<'a>> {
        let (text, at) = (self.text, self.at);
        // With this much ahead, no step needs to look for the end of the text.
        if let Some(ahead) = self.rest().first_chunk::<18>()
            && let Some(length @ 1..) = ahead.first_chunk().and_then(short_word_length)
            && !ahead[0].is_ascii_digit()
        {
            let next = length + usize::from(ahead[length] == b' ');
            (self.end, self.at) = (at + length, at + next);
            if may_be_blank(ahead[next]) {
                self.skip_blanks();
            }
            return Some(Token { text, at, length, head: u64::from_le_bytes(*ahead.first_chunk()?) });
        }
        let (length, head) = self.unusual_name()?;
        Some(Token { text, at, length, head })
    }

    /// Consumes any name, and gives its length and its first bytes.
    #[inline(never)]
    fn unusual_name(&mut self) -> Option<(usize, u64)> {
        let length = Some(self.word_length()).filter(|&length| length > 0 && !self.peek().is_ascii_digit())?;
        let head = self.rest().iter().take(8).rev().fold(0, |head, &byte| head << 8 | u64::from(byte));
        self.advance(length);
        Some((length, head))
    }

    #[inline(always)]
    pub fn token(&mut self, what: &str) -> Parsed<Token<'a>> {
        match self.try_token() {
            Some(token) => Ok(token),
            None => self.expected(what),
        }
    }

    #[inline(always)]
    pub fn try_name(&mut self) -> Option<&'a str> {
        self.try_token().map(Token::as_str)
    }

    #[inline(always)]
    pub fn name(&mut self, what: &str) -> Parsed<&'a str> {
        self.token(what).map(Token::as_str)
    }

    /// The cursor at the token that starts at `at`.
    pub fn back_at(&self, at: usize) -> Self {
        Self { at, end: at, ..*self }
    }

    /// A name that `lookup` knows.
    #[inline]
    pub fn one_of<T>(&mut self, what: &str, lookup: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        let at = self.at;
        self.try_name().and_then(lookup).map_or_else(|| self.back_at(at).expected(what), Ok)
    }

    /// Names joined by `::` or `.`. The name of a package may hold hyphens.
    pub fn path(&mut self) -> Parsed<&'a str> {
        let mut ahead = *self;
        loop {
            let length = ahead.word_length();
            if length == 0 {
                return ahead.expected("a name");
            }
            ahead.at += length;
            match ahead.rest() {
                [b':', b':', ..] => ahead.at += 2,
                [b'.' | b'-', ..] => ahead.at += 1,
                _ => break,
            }
        }
        let path = &self.text[self.at..ahead.at];
        self.advance(path.len());
        Ok(path)
    }

    #[inline]
    pub fn number(&mut self) -> Parsed<u64> {
        let (mut number, mut length) = (0_u64, 0);
        while let digit @ b'0'..=b'9' = self.byte(self.at + length) {
            match number.checked_mul(10).and_then(|tens| tens.checked_add(u64::from(digit - b'0'))) {
                Some(more) => (number, length) = (more, length + 1),
                None => return self.expected("a number below 2^64"),
            }
        }
        if length == 0 || is_name_byte(self.byte(self.at + length)) {
            return self.expected("a decimal number");
        }
        self.advance(length);
        Ok(number)
    }

    /// A number that fits `T`.
    #[inline]
    pub fn small_number<T: TryFrom<u64>>(&mut self) -> Parsed<T> {
        let before = *self;
        T::try_from(self.number()?)
            .or_else(|_| before.expected(&format!("a number of at most {} bits", 8 * size_of::<T>())))
    }

    pub fn truth(&mut self) -> Parsed<bool> {
        self.one_of("`true` or `false`", |word| word.parse().ok())
    }

    /// Pairs of hex digits after `prefix`; `length` of them if it is given.
    pub fn hex(&mut self, prefix: &str, length: Option<usize>) -> Parsed<Vec<u8>> {
        let word = &self.rest_text()[..self.word_length()];
        let bytes = word.strip_prefix(prefix).and_then(|digits| {
            let mut bytes = vec![0; digits.len() / 2];
            hex::decode_to_slice(digits, &mut bytes).ok().map(|()| bytes)
        });
        let Some(bytes) = bytes.filter(|bytes| length.is_none_or(|length| length == bytes.len())) else {
            let count = length.map_or("an even number of".to_owned(), |length| (2 * length).to_string());
            let lead = if prefix.is_empty() { String::new() } else { format!("`{prefix}` and ") };
            return self.expected(&format!("{lead}{count} hex digits"));
        };
        self.advance(word.len());
        Ok(bytes)
    }
}

#[test]
fn a_name_ends_at_the_first_byte_that_it_cannot_hold() {
    for (place, byte, filler) in
        (0..16).flat_map(|place| (0..=u8::MAX).flat_map(move |byte| b"azAZ09_".map(|it| (place, byte, it))))
    {
        let mut bytes = [filler; 16];
        bytes[place] = byte;
        assert_eq!(name_bytes(&bytes), if is_name_byte(byte) { 16 } else { place }, "{bytes:?}");
    }
}
