//! Prints the IR, or what changed in it, around chosen passes.

use std::{collections::BTreeMap, io::Write, time::Duration};

use similar::{ChangeTag, TextDiff};
use swayopt_plugin::{FunctionId, Handle};

use crate::{
    Module, Observer, PassEvent,
    plugins::{Registry, suggestion},
    text,
};

/// After this long the search for the shortest diff settles for a longer one.
pub(super) const DIFF_PATIENCE: Duration = Duration::from_secs(1);

/// Whether `wanted` is `name`, or its name in the source: the compiler appends `_NUMBER`.
pub(super) fn is_called(name: &str, wanted: &str) -> bool {
    let is_suffix = |tail: &str| tail.starts_with('_') && tail.chars().all(|it| it == '_' || it.is_ascii_digit());
    name.strip_prefix(wanted).is_some_and(|tail| tail.is_empty() || is_suffix(tail))
}

/// Those of `functions` that have one of the `names`. To name none is to want all.
pub(super) fn wanted(module: &Module, functions: &[FunctionId], names: &[String]) -> Vec<FunctionId> {
    let is_wanted = |&id: &FunctionId| names.is_empty() || names.iter().any(|name| is_called(module.name_of(id), name));
    functions.iter().copied().filter(is_wanted).collect()
}

/// The functions with this name in the IR or in the source. It is an error if there are none.
pub fn select_functions(module: &Module, wanted: &str) -> anyhow::Result<Vec<FunctionId>> {
    let all = module.tables.functions().iter().copied();
    let found: Vec<_> = all.clone().filter(|&id| is_called(module.name_of(id), wanted)).collect();
    let names = all.map(|id| module.name_of(id));
    anyhow::ensure!(!found.is_empty(), "the module has no function `{wanted}`{}", suggestion(wanted, names));
    Ok(found)
}

/// The last text of each function, to compare the next one with.
#[derive(Default)]
pub struct Texts(BTreeMap<FunctionId, (u64, String)>);

impl Texts {
    /// Prints those of `functions` that were edited since, and gives `on_change` each old and new text that differ.
    pub(super) fn update(
        &mut self,
        module: &Module,
        mut functions: Vec<FunctionId>,
        mut on_change: impl FnMut(FunctionId, &str, &str),
    ) {
        let edits = |id: FunctionId| module.functions[id.index()].edits();
        functions.retain(|&id| self.0.get(&id).is_none_or(|(seen, _)| *seen != edits(id)));
        if functions.is_empty() {
            return;
        }
        for (&id, text) in functions.iter().zip(text::print_for_diff(module, &functions)) {
            let (seen, old) = self.0.entry(id).or_default();
            if *old != text {
                on_change(id, old, &text);
            }
            (*seen, *old) = (edits(id), text);
        }
    }
}

/// Writes to standard error. Each list holds passes or `@categories`, and `all` for every pass.
pub struct Printer<'a> {
    pub registry: &'a Registry,
    pub before: &'a [String],
    pub after: &'a [String],
    pub changed: &'a [String],
    pub functions: &'a [String],
    pub texts: Texts,
}

impl Printer<'_> {
    fn is_among(&self, event: &PassEvent<'_>, chosen: &[String]) -> bool {
        chosen.iter().any(|subject| subject == "all" || self.registry.spec(event.step.pass).answers_to(subject))
    }

    fn wanted(&self, module: &Module) -> Vec<FunctionId> {
        wanted(module, module.tables.functions(), self.functions)
    }

    fn show(&self, side: &str, event: &PassEvent<'_>, module: &Module) {
        let text = match self.functions {
            [] => text::print(module),
            _ => self.wanted(module).into_iter().map(|id| text::print_function(module, id)).collect(),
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
            self.texts.update(module, self.wanted(module), |_, _, _| ());
        }
        Ok(())
    }

    fn after(&mut self, event: &PassEvent<'_>, module: &Module) -> anyhow::Result<()> {
        if self.is_among(event, self.after) {
            self.show("after", event, module);
        }
        if self.is_among(event, self.changed) {
            self.texts.update(module, wanted(module, event.changed, self.functions), |id, old, new| {
                let (pass, function) = (&event.step.name, module.name_of(id));
                emit(&format!("\x1b[1m// {pass} changed {function}\x1b[0m\n{}", coloured_diff(old, new)));
            });
        }
        Ok(())
    }
}

fn coloured_diff(old: &str, new: &str) -> String {
    let mut text = String::new();
    for hunk in TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(old, new).unified_diff().iter_hunks() {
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
