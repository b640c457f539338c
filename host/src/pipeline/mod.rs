//! The pipeline language: from a text of passes, categories and levels to the steps of a run.

mod expand;
mod hints;
mod options;
mod order;
mod step;
mod syntax;
#[cfg(test)]
mod tests;

pub use step::{Goal, Limits, PassStep, Pipeline, Repeat, Step};

use self::expand::Expander;
use crate::plugins::{Kind, Registry, Scope, Traits, same_name};

/// The definitions of the levels, and of the fragments that they share.
pub const LEVEL_TEXT: &str = include_str!("../../levels.pipeline");

pub const MAX_TEXT_BYTES: usize = 1 << 20;

pub const LEVELS: [&str; 5] = ["O0", "O1", "O2", "O3", "Os"];

/// The fragment that makes any valid module legal for the target, and checks that it is.
const MANDATORY: &str = "%mandatory";

/// The steps that need no plugin, each with its other name.
pub(crate) const BUILT_IN: [(&str, &str); 2] = [("print", "module-printer"), ("verify", "module-verifier")];

/// What a user asks to run.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A text in the pipeline language.
    pub passes: String,
    /// Passes and `@categories` to leave out.
    pub skip: Vec<String>,
    /// Values for options wherever their pass runs, each as `PASS.OPTION=VALUE`.
    pub settings: Vec<String>,
    /// A pass or a stage. The pipeline ends where it would first start.
    pub stop_before: Option<String>,
    /// Whether the mandatory passes and the check of the back end's rules must come last.
    pub legal: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PipelineError {
    #[error("in the pipeline at line {line}, column {column}: expected {expected}, found {found}")]
    Syntax { line: usize, column: usize, expected: &'static str, found: String },
    #[error("unknown {what} `{name}`{suggestion}")]
    Unknown { what: &'static str, name: String, suggestion: String },
    #[error("`{owner}` has no option `{name}`; {known}")]
    UnknownOption { owner: String, name: String, known: String },
    #[error("the option `{name}` of `{owner}` takes {expected}, not `{value}`")]
    BadValue { owner: String, name: String, expected: String, value: String },
    #[error("`{word}` is written as {form}")]
    Misused { word: String, form: &'static str },
    #[error("`{0}` is mandatory, so it cannot be skipped")]
    SkipsMandatory(String),
    #[error("the pipeline has no pass or stage `{0}` to stop before")]
    NoStop(String),
    #[error("the pipeline nests deeper than {} lists, or a fragment uses itself", syntax::MAX_DEPTH)]
    TooDeep,
    #[error("the pipeline has more than {MAX_TEXT_BYTES} bytes, or more than {} steps", expand::MAX_STEPS)]
    TooLong,
}

impl Request {
    pub fn new(passes: impl Into<String>) -> Self {
        Self { passes: passes.into(), ..Self::default() }
    }
}

impl Pipeline {
    pub fn plan(registry: &Registry, request: &Request) -> Result<Self, PipelineError> {
        let needs_levels = request.legal || !request.passes.is_empty();
        let standard = syntax::parse(if needs_levels { LEVEL_TEXT } else { "" })?;
        let text = syntax::parse(&request.passes)?;
        let mut expander = Expander::new(registry, request, &[&standard, &text])?;
        let mut steps = expander.expand(&text.items)?;

        if let Some(stop) = &request.stop_before {
            steps = steps_before(registry, &steps, stop).ok_or_else(|| PipelineError::NoStop(stop.clone()))?;
        }
        drop_stage_marks(&mut steps);
        if request.legal {
            // From the standard text alone, since the request may have redefined the fragment.
            let fragment = syntax::parse(MANDATORY)?;
            let mandatory = Expander::new(registry, request, &[&standard])?.expand(&fragment.items)?;
            let written = |steps: &[Step]| steps.iter().map(Step::to_string).collect::<Vec<_>>();
            if !written(&steps).ends_with(&written(&mandatory)) {
                steps.extend(mandatory);
            }
        }
        Ok(Self { steps: [expander.analysis_settings()?, steps].concat(), dropped_hints: expander.dropped_hints() })
    }
}

/// Reports the first syntax error in `text`.
pub fn check_syntax(text: &str) -> Result<(), PipelineError> {
    syntax::parse(text).map(drop)
}

/// Whether a pass, an option or a category can be called `name`.
pub fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_'))
}

/// Whether `name` means something without any plugin.
pub fn is_reserved(name: &str) -> bool {
    let built_in = BUILT_IN.into_iter().flat_map(|(name, alias)| [name, alias]);
    built_in.chain(["repeat", "stage", "barrier"]).chain(LEVELS).any(|word| same_name(word, name))
}

/// Whether `step` can run on each function by itself. Any other step has a barrier on both sides.
pub(crate) fn is_per_function(registry: &Registry, step: &Step) -> bool {
    let is_own = match step {
        Step::Pass(step) => {
            matches!(registry.traits(step.pass), Traits { scope: Scope::Function, callees_first: false, .. })
        }
        Step::Barrier => false,
        _ => true,
    };
    is_own && step.inner().iter().all(|inner| is_per_function(registry, inner))
}

/// The steps that run before `stop` first would, with the same barriers.
fn steps_before(registry: &Registry, steps: &[Step], stop: &str) -> Option<Vec<Step>> {
    steps.iter().enumerate().find_map(|(index, step)| {
        let mut kept = match step {
            Step::Stage(name) if same_name(name, stop) => vec![],
            Step::Pass(pass) if registry.spec(pass.pass).answers_to(stop) => vec![],
            Step::Pass(pass) => {
                let follow_ups = steps_before(registry, &pass.follow_ups, stop)?;
                vec![Step::Pass(PassStep { follow_ups, ..pass.clone() })]
            }
            _ => steps_before(registry, step.inner(), stop)?,
        };
        if !kept.is_empty() && !is_per_function(registry, step) {
            kept.insert(0, Step::Barrier);
        }
        Some([&steps[..index], &kept].concat())
    })
}

fn drop_stage_marks(steps: &mut Vec<Step>) {
    steps.retain(|step| !matches!(step, Step::Stage(_)));
    for step in steps {
        match step {
            Step::Pass(pass) => drop_stage_marks(&mut pass.follow_ups),
            Step::Repeat(repeat) => drop_stage_marks(&mut repeat.body),
            _ => {}
        }
    }
}

fn is_transformation(registry: &Registry, pass: crate::plugins::PassId) -> bool {
    registry.spec(pass).kind != Kind::Analysis
}
