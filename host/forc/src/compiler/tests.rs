//! Finds a program's `#[test]` functions and what each expects.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sway_error::handler::Handler;
use sway_types::{SourceEngine, Span};
use swayopt::ir::{Metadatum, Module};
use swayopt_plugin::FunctionId;

use super::front_end::Program;
use crate::vm::Outcome;

/// Where a test is declared. Names repeat across modules, so this is what identifies one.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub file: PathBuf,
    pub offset: usize,
}

impl Site {
    /// The function whose span starts here.
    pub fn find_in(&self, module: &Module) -> Option<FunctionId> {
        let file = Metadatum::String(self.file.to_string_lossy().into());
        module.tables.functions().iter().copied().find(|&id| {
            let span = module.metadata.find(module.tables.signature(id).metadata, "span");
            matches!(span, Some(&[Metadatum::Reference(name), Metadatum::Integer(start), _])
                if start == self.offset as u64 && module.metadata.get(name) == Some(&file))
        })
    }

    pub fn of(sources: &SourceEngine, span: &Span) -> Option<Self> {
        Some(Self { file: sources.get_path(span.source_id()?), offset: span.start() })
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Expectation {
    Success,
    AnyRevert,
    Revert(u64),
}

impl Expectation {
    pub fn is_met_by(self, outcome: &Outcome) -> bool {
        match self {
            Self::Success => outcome.revert_code().is_none(),
            Self::AnyRevert => outcome.revert_code().is_some(),
            Self::Revert(code) => outcome.revert_code() == Some(code),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Test {
    pub name: String,
    pub site: Site,
    pub line: usize,
    pub expectation: Expectation,
}

pub fn discover(program: &Program) -> Result<Vec<Test>> {
    let mut tests = Vec::new();
    for (function, _) in program.typed.test_fns(program.engines.de()) {
        let name = function.name.to_string();
        let mut arguments = function.attributes.test().into_iter().flat_map(|a| &a.args);
        let expectation = match arguments.rfind(|a| a.is_test_should_revert()) {
            None => Expectation::Success,
            Some(argument) if argument.value.is_none() => Expectation::AnyRevert,
            Some(argument) => {
                let text = argument.get_string_opt(&Handler::default()).ok().flatten();
                Expectation::Revert(text.and_then(|text| text.parse().ok()).with_context(|| {
                    format!("the revert code of test `{name}` must be a u64 in quotes, like \"42\"")
                })?)
            }
        };
        tests.push(Test {
            site: Site::of(program.engines.se(), &function.span)
                .with_context(|| format!("test `{name}` is in no file"))?,
            line: function.span.start_line_col_one_index().line,
            name,
            expectation,
        });
    }
    Ok(tests)
}
