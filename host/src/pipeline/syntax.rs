//! Reads the text of a pipeline into a tree, without looking up any name.
//!
//! ```text
//! list   = (item | word "=" "(" list ")")*      separated by commas or white space
//! item   = word ["<" option* ">"] ["(" list ")"]
//! option = word ["=" (word | string)]           separated by commas or semicolons
//! ```

use std::borrow::Cow;

use super::PipelineError;

/// How deep lists may nest, in the text and through the fragments that it names.
pub(super) const MAX_DEPTH: usize = 64;

/// Each name, with its value if it has one.
type Options<'a> = Vec<(&'a str, Option<Cow<'a, str>>)>;

#[derive(Debug)]
pub(super) struct Item<'a> {
    /// With its `@` or `%`.
    pub word: &'a str,
    pub options: Options<'a>,
    pub inner: Option<Vec<Item<'a>>>,
}

#[derive(Debug, Default)]
pub(super) struct Text<'a> {
    pub items: Vec<Item<'a>>,
    pub definitions: Vec<(&'a str, Vec<Item<'a>>)>,
}

pub(super) fn parse(text: &str) -> Result<Text<'_>, PipelineError> {
    if text.len() > super::MAX_TEXT_BYTES {
        return Err(PipelineError::TooLong);
    }
    let mut parser = Parser { text, rest: text.trim_start_matches('\u{feff}'), definitions: Vec::new() };
    let items = parser.list(0)?;
    if parser.rest.is_empty() {
        Ok(Text { items, definitions: parser.definitions })
    } else {
        Err(parser.expected("a pass"))
    }
}

fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_' | '.' | '@' | '%')
}

/// `value` as the parser reads it back, on one line.
pub(crate) fn quoted(value: &str) -> Cow<'_, str> {
    if !value.is_empty() && value.chars().all(is_word_letter) {
        value.into()
    } else {
        serde_json::Value::from(value).to_string().into()
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    definitions: Vec<(&'a str, Vec<Item<'a>>)>,
}

impl<'a> Parser<'a> {
    fn list(&mut self, depth: usize) -> Result<Vec<Item<'a>>, PipelineError> {
        if depth > MAX_DEPTH {
            return Err(PipelineError::TooDeep);
        }
        let mut items = Vec::new();
        loop {
            while self.eat(',') {}
            if self.rest.is_empty() || self.rest.starts_with(')') {
                return Ok(items);
            }
            let word = self.word("a pass")?;
            if depth == 0 && self.eat('=') {
                let body = self.parenthesised(depth)?.ok_or_else(|| self.expected("`(`"))?;
                self.definitions.push((word, body));
            } else {
                items.push(Item { word, options: self.options()?, inner: self.parenthesised(depth)? });
            }
        }
    }

    fn parenthesised(&mut self, depth: usize) -> Result<Option<Vec<Item<'a>>>, PipelineError> {
        if !self.eat('(') {
            return Ok(None);
        }
        let items = self.list(depth + 1)?;
        if self.eat(')') { Ok(Some(items)) } else { Err(self.expected("`)`")) }
    }

    fn options(&mut self) -> Result<Options<'a>, PipelineError> {
        let mut options = Vec::new();
        if self.eat('<') {
            while !self.eat('>') {
                let name = self.word("an option or `>`")?;
                options.push((name, if self.eat('=') { Some(self.value()?) } else { None }));
                while self.eat(',') || self.eat(';') {}
            }
        }
        Ok(options)
    }

    fn value(&mut self) -> Result<Cow<'a, str>, PipelineError> {
        self.skip_blanks();
        if !self.rest.starts_with('"') {
            return self.word("a value").map(Cow::from);
        }
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let string = strings.next().and_then(Result::ok).ok_or_else(|| self.expected("a complete JSON string"))?;
        self.rest = &self.rest[strings.byte_offset()..];
        Ok(string.into())
    }

    fn word(&mut self, what: &'static str) -> Result<&'a str, PipelineError> {
        self.skip_blanks();
        match self.rest.split_at(self.rest.find(|letter| !is_word_letter(letter)).unwrap_or(self.rest.len())) {
            ("", _) => Err(self.expected(what)),
            (word, rest) => {
                self.rest = rest;
                Ok(word)
            }
        }
    }

    fn eat(&mut self, sign: char) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
    }

    fn expected(&self, expected: &'static str) -> PipelineError {
        let read = &self.text[..self.text.len() - self.rest.len()];
        PipelineError::Syntax {
            line: read.matches('\n').count() + 1,
            column: read.chars().rev().take_while(|&letter| letter != '\n').count() + 1,
            expected,
            found: self.rest.chars().next().map_or("the end".into(), |letter| format!("`{}`", letter.escape_debug())),
        }
    }
}
