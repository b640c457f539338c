//! What passes say about the program, placed at lines of the Sway source.

use std::{fmt, fs, path::Path};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use swayopt_plugin::{FunctionId, Handle, Metadata, Value};

use super::changes::is_called;
use crate::{
    ir::{MetadataTable, Metadatum},
    plugins::{PassId, Registry},
    session::View,
};

/// The IR names its source files, so what it names may be anything.
const MAX_SOURCE_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Remark {
    /// `applied`, `missed` or `warning`.
    pub kind: &'static str,
    pub pass: String,
    pub function: String,
    pub text: String,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Location {
    /// The path that the compiler recorded, or `<generated>` for code that it wrote itself.
    pub file: String,
    pub offset: u64,
    /// Counted from 1. They are absent when the file cannot be read.
    pub line: Option<usize>,
    pub column: Option<usize>,
}

impl Remark {
    pub fn is_warning(&self) -> bool {
        self.kind == "warning"
    }

    /// Whether its function has one of these names, in the IR or in the source. An empty list has all.
    pub fn is_about(&self, functions: &[String]) -> bool {
        functions.is_empty() || functions.iter().any(|wanted| is_called(&self.function, wanted))
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(Location { file, line: Some(line), column: Some(column), .. }) => {
                write!(out, "{}:{line}:{column}: ", file.escape_debug())?;
            }
            Some(Location { file, offset, .. }) => write!(out, "{} at byte {offset}: ", file.escape_debug())?,
            None => {}
        }
        write!(out, "{}: {} [{} in `{}`]", self.kind, self.text, self.pass, self.function)
    }
}

/// A remark as it is made. Finding its line waits until the run is over.
pub(crate) struct RawRemark {
    pass: PassId,
    kind: swayopt_plugin::Remark,
    function: String,
    text: String,
    /// That of the value, then that of its function.
    metadata: [Metadata; 2],
}

impl RawRemark {
    pub fn new(
        pass: PassId,
        view: View<'_>,
        function: FunctionId,
        at: Value,
        kind: swayopt_plugin::Remark,
        text: &str,
    ) -> Option<Self> {
        let (body, signature) = (view.function(function)?, view.tables().signature(function));
        let own = if at.index() < body.value_bound() { body.metadata(at) } else { Metadata::NONE };
        let function = view.tables().text(signature.name).into();
        Some(Self { pass, kind, function, text: text.into(), metadata: [own, signature.metadata] })
    }
}

/// A pass that runs in many rounds may say the same many times; it is reported once.
pub(crate) fn resolve_remarks(
    registry: &Registry,
    table: &MetadataTable,
    raw: impl Iterator<Item = RawRemark>,
) -> Vec<Remark> {
    let mut sources = Sources { table, by_file: FxHashMap::default() };
    let mut seen = FxHashSet::default();
    let remarks = raw.map(|raw| Remark {
        kind: match raw.kind {
            swayopt_plugin::Remark::WARNING => "warning",
            swayopt_plugin::Remark::MISSED => "missed",
            _ => "applied",
        },
        pass: registry.spec(raw.pass).name.clone(),
        location: raw.metadata.into_iter().find_map(|metadata| sources.locate(metadata)),
        function: raw.function,
        text: raw.text,
    });
    remarks.filter(|remark| seen.insert(remark.clone())).collect()
}

struct Sources<'a> {
    table: &'a MetadataTable,
    /// Each file's text, and the offset at which each of its lines starts.
    by_file: FxHashMap<Metadata, Option<(String, Vec<usize>)>>,
}

impl Sources<'_> {
    fn locate(&mut self, metadata: Metadata) -> Option<Location> {
        let &[Metadatum::Reference(file), Metadatum::Integer(offset), ..] = self.table.find(metadata, "span")? else {
            return None;
        };
        let path = if let Metadatum::String(path) = self.table.get(file)? { Some(&**path) } else { None };
        let source = self.by_file.entry(file).or_insert_with(|| {
            let text = path.map_or_else(|| self.table.text(file, "inline").map(String::from), read_source)?;
            let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
            Some((text, starts))
        });
        let place = source.as_ref().and_then(|(text, starts)| {
            let line = starts.partition_point(|&start| start as u64 <= offset);
            Some((line, text.get(starts[line - 1]..offset as usize)?.chars().count() + 1))
        });
        let (line, column) = place.unzip();
        Some(Location { file: path.unwrap_or("<generated>").into(), offset, line, column })
    }
}

fn read_source(path: &str) -> Option<String> {
    Path::new(path).metadata().ok().filter(|it| it.is_file() && (1..=MAX_SOURCE_BYTES).contains(&it.len()))?;
    fs::read_to_string(path).ok()
}
