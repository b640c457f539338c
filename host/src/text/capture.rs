//! Finds the wanted module in the captured output of `forc build --ir initial`.

use std::{fmt::Write, ops::Range};

use memchr::memmem;

use super::syntax::MODULE_KINDS;

/// Starts the line that forc prints before each module.
const MARKER: &str = "// IR: ";

/// One module of the output.
struct Section<'a> {
    range: Range<usize>,
    /// `Initial`, `Final` or the name of a pass.
    stage: &'a str,
    kind: &'a str,
    /// The name and the folder of its package, unless forc was silent.
    package: Option<(&'a str, &'a str)>,
}

/// The part of `text` that holds the module, or `None` if `text` is plain IR.
pub(super) fn select(text: &str, choice: Option<&str>) -> Result<Option<Range<usize>>, String> {
    let is_plain = MODULE_KINDS.iter().any(|(kind, _)| text.strip_prefix(kind).is_some_and(|it| it.starts_with(" {")));
    let sections = if is_plain { Vec::new() } else { sections(text) };
    if sections.is_empty() {
        return match choice {
            None | Some("1") => Ok(None),
            Some(choice) => {
                Err(format!("cannot pick module `{choice}`: the input is one module, not the output of forc"))
            }
        };
    }
    let matching = |test: &dyn Fn(usize, &Section<'_>) -> bool| -> Vec<_> {
        sections.iter().enumerate().filter(|&(index, section)| test(index, section)).map(|pair| pair.1).collect()
    };
    let candidates = match choice {
        Some(choice) => matching(&|index, section| {
            choice.parse() == Ok(index + 1) || section.package.is_some_and(|(name, _)| name == choice)
        }),
        None => {
            let built = built_folder(&text[..sections[0].range.start]);
            let own =
                matching(&|_, section| section.package.zip(built).is_some_and(|((_, at), built)| is_folder(at, built)));
            let programs = matching(&|_, section| section.kind != "library");
            // A package is compiled after the libraries that it depends on.
            let last = sections.last().into_iter().collect();
            [own, programs, last].into_iter().find(|found: &Vec<_>| !found.is_empty()).unwrap_or_default()
        }
    };
    if let [only] = candidates[..] {
        return Ok(Some(only.range.clone()));
    }
    let mut message = match choice {
        Some(choice) if candidates.is_empty() => format!("the input has no module `{choice}`"),
        _ => "the input holds several modules that could be meant".to_owned(),
    };
    message += "; pick one with `--module NAME` or `--module NUMBER`:";
    for (number, Section { stage, kind, package, .. }) in (1..).zip(&sections) {
        let name = package.map_or(String::new(), |(name, _)| format!(" {name}"));
        _ = write!(message, "\n{number:4}  {kind}{name} ({stage})");
    }
    Err(message)
}

fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections: Vec<Section<'_>> = Vec::new();
    for start in memmem::find_iter(text.as_bytes(), MARKER).filter(|&at| at == 0 || text.as_bytes()[at - 1] == b'\n') {
        let mut lines = text[start + MARKER.len()..].lines();
        let stage = lines.next().unwrap_or_default().trim();
        let Some(kind) = lines.next().and_then(|line| line.trim().strip_suffix(" {")) else { continue };
        let previous = sections.last_mut();
        let since = previous.as_ref().map_or(0, |previous| previous.range.start);
        let package = text[since..start].lines().rev().find_map(compiled_package);
        let package = package.or(previous.as_ref().and_then(|previous| previous.package));
        if let Some(previous) = previous {
            previous.range.end = start;
        }
        sections.push(Section { range: start..text.len(), stage, kind, package });
    }
    sections
}

/// Reads `Compiling KIND NAME (FOLDER)`.
fn compiled_package(line: &str) -> Option<(&str, &str)> {
    let (_kind, rest) = line.trim().strip_prefix("Compiling ")?.split_once(' ')?;
    let (name, folder) = rest.split_once(" (")?;
    Some((name, folder.strip_suffix(')')?))
}

/// Reads `Building FOLDER`, which gives the folder as the user typed it.
fn built_folder(preamble: &str) -> Option<&str> {
    preamble.lines().find_map(|line| line.trim().strip_prefix("Building "))
}

fn is_folder(absolute: &str, typed: &str) -> bool {
    let typed = typed.trim_start_matches("./").trim_end_matches(['/', '\\']);
    absolute.strip_suffix(typed).is_some_and(|rest| rest.is_empty() || rest.ends_with(['/', '\\']))
}
