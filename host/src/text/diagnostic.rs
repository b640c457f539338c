//! An error that shows its line.

use std::fmt;

use annotate_snippets::{Level, Renderer, Snippet};

use super::syntax::is_name_char;

/// How much of a long line is shown on either side of the fault, in bytes.
const CONTEXT: usize = 100;

/// Why a text was refused, and where.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    message: String,
    location: Option<Box<Location>>,
}

#[derive(Clone, Debug)]
struct Location {
    file: String,
    line: usize,
    column: usize,
    /// The part of the line that is shown, and the bytes of it that are marked.
    excerpt: String,
    marked: std::ops::Range<usize>,
}

impl Diagnostic {
    /// An error about the input as a whole.
    pub(super) fn whole(message: String) -> Self {
        Self { message, location: None }
    }

    /// An error about the token at byte `offset` of `text`.
    pub(super) fn at(file: &str, text: &str, offset: usize, message: String) -> Self {
        // The end of the input is shown after its last token, not on an empty line.
        let offset = text.floor_char_boundary(offset.min(text.trim_end().len()));
        let (before, after) = text.split_at(offset);
        let before = &before[before.rfind(['\n', '\r']).map_or(0, |end| end + 1)..];
        let after = &after[..after.find(['\n', '\r']).unwrap_or(after.len())];
        let line = 1 + text[..offset].matches('\n').count();
        let column = 1 + before.chars().count();

        let start = before.ceil_char_boundary(before.len().saturating_sub(CONTEXT));
        let end = after.floor_char_boundary(CONTEXT);
        let printable = |part: &str| part.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}");
        let head = format!("{}{}", if start > 0 { "..." } else { "" }, printable(&before[start..]));
        let tail = format!("{}{}", printable(&after[..end]), if end < after.len() { "..." } else { "" });
        let token = tail.find(|c| !is_name_char(c)).unwrap_or(tail.len());
        let marked = head.len()..head.len() + token.max(tail.ceil_char_boundary(1));
        let location = Location { file: file.to_owned(), line, column, excerpt: head + &tail, marked };
        Self { message, location: Some(Box::new(location)) }
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line and the column, both counted from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.location.as_ref().map(|location| (location.line, location.column))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(location) = &self.location else { return write!(out, "error: {}", self.message) };
        let Location { file, line, column, excerpt, marked } = &**location;
        // The place is in the title, since the renderer would count the column within the excerpt.
        let title = format!("{file}:{line}:{column}: {}", self.message);
        let snippet = Snippet::source(excerpt).line_start(*line).annotation(Level::Error.span(marked.clone()));
        write!(out, "{}", Renderer::plain().term_width(4 * CONTEXT).render(Level::Error.title(&title).snippet(snippet)))
    }
}

impl std::error::Error for Diagnostic {}
