//! Prints the IR, or what changed in it, around chosen passes.

use std::{collections::BTreeMap, io::Write, time::Duration};

use similar::{ChangeTag, TextDiff};
use swayopt_plugin::FunctionId;

use crate::{
    Module, Observer, PassEvent,
    plugins::{Registry, suggestion},
    text,
};

/// After this long the search for the shortest diff settles for a longer one.
const DIFF_PATIENCE: Duration = Duration::from_secs(1);

/// Whether `wanted` is `name`, or its name in the source: the compiler appends `_NUMBER`.
pub(super) fn is_called(name: &str, wanted: &str) -> bool {
    let is_suffix = |tail: &str| tail.starts_with('_') && tail.chars().all(|it| it == '_' || it.is_ascii_digit());
    name.strip_prefix(wanted).is_some_and(|tail| tail.is_empty() || is_suffix(tail))
}

/// Whether `function` is one of those `wanted`. To name none is to want all.
pub(super) fn is_wanted(module: &Module, function: FunctionId, wanted: &[String]) -> bool {
    wanted.is_empty() || wanted.iter().any(|wanted| is_called(module.name_of(function), wanted))
}

/// The functions with this name in the IR or in the source. It is an error if there are none.
pub fn select_functions(module: &Module, wanted: &str) -> anyhow::Result<Vec<FunctionId>> {
    let all = module.tables.functions().iter().copied();
    let found: Vec<_> = all.clone().filter(|&id| is_called(module.name_of(id), wanted)).collect();
    let names = all.map(|id| module.name_of(id));
    anyhow::ensure!(!found.is_empty(), "the module has no function `{wanted}`{}", suggestion(wanted, names));
    Ok(found)
}

/// The text of `function`, which is empty once it is erased.
pub(super) fn function_text(module: &Module, function: FunctionId) -> String {
    if module.body(function).entry().get().is_some() { text::print_function(module, function) } else { String::new() }
}

pub(super) fn diff<'a>(old: &'a str, new: &'a str) -> TextDiff<'a, 'a, 'a, str> {
    TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(old, new)
}

/// Writes to standard error. Each list holds passes or `@categories`, and `all` for every pass.
pub struct Printer<'a> {
    pub registry: &'a Registry,
    pub before: &'a [String],
    pub after: &'a [String],
    pub changed: &'a [String],
    pub functions: &'a [String],
    /// The text of each function when a diff was last made of it, with its edits at the time.
    pub texts: BTreeMap<FunctionId, ((u64, u64), String)>,
}

impl Printer<'_> {
    fn is_among(&self, event: &PassEvent<'_>, chosen: &[String]) -> bool {
        chosen.iter().any(|subject| subject == "all" || self.registry.spec(event.step.pass).answers_to(subject))
    }

    fn wanted(&self, module: &Module) -> Vec<FunctionId> {
        module.tables.functions().iter().copied().filter(|&id| is_wanted(module, id, self.functions)).collect()
    }

    fn show(&self, side: &str, event: &PassEvent<'_>, module: &Module) {
        let text = match self.functions {
            [] => text::print(module),
            _ => self.wanted(module).into_iter().map(|id| function_text(module, id)).collect(),
        };
        emit(&format!("// {side} {}\n{text}", event.step.name));
    }
}

/// A reader that has gone away is no reason to lose the output.
fn emit(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

impl Observer for Printer<'_> {
    fn watches(&self) -> bool {
        !(self.before.is_empty() && self.after.is_empty() && self.changed.is_empty())
    }

    fn before(&mut self, event: &PassEvent<'_>, module: &Module) -> anyhow::Result<()> {
        if self.is_among(event, self.before) {
            self.show("before", event, module);
        }
        if self.is_among(event, self.changed) {
            for id in self.wanted(module) {
                let edits = (module.functions[id.0 as usize].edits(), module.tables.declaration_edits());
                if self.texts.get(&id).is_none_or(|(seen, _)| *seen != edits) {
                    self.texts.insert(id, (edits, function_text(module, id)));
                }
            }
        }
        Ok(())
    }

    fn after(&mut self, event: &PassEvent<'_>, module: &Module) -> anyhow::Result<()> {
        if self.is_among(event, self.after) {
            self.show("after", event, module);
        }
        if self.is_among(event, self.changed) {
            for &id in event.changed.iter().filter(|&&id| is_wanted(module, id, self.functions)) {
                let old = self.texts.remove(&id).map(|(_, text)| text).unwrap_or_default();
                let hunks = coloured_diff(&old, &function_text(module, id));
                if !hunks.is_empty() {
                    emit(&format!("\x1b[1m// {} changed {}\x1b[0m\n{hunks}", event.step.name, module.name_of(id)));
                }
            }
        }
        Ok(())
    }
}

fn coloured_diff(old: &str, new: &str) -> String {
    let mut text = String::new();
    for hunk in diff(old, new).unified_diff().iter_hunks() {
        text += &format!("\x1b[36m{}\x1b[0m\n", hunk.header());
        for change in hunk.iter_changes() {
            let line = change.value().trim_end_matches('\n');
            text += &match change.tag() {
                ChangeTag::Delete => format!("\x1b[31m-{line}\x1b[0m\n"),
                ChangeTag::Insert => format!("\x1b[32m+{line}\x1b[0m\n"),
                ChangeTag::Equal => format!(" {line}\n"),
            };
        }
    }
    text
}
