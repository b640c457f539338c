//! A pipeline with every name looked up and every hint applied.

use std::fmt::{self, Display, Formatter};

use super::syntax::quoted;
use crate::plugins::PassId;

/// What a run does. It displays as one line of the pipeline language, which does exactly the same.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub steps: Vec<Step>,
    /// The hints that were not followed, each with the reason.
    pub dropped_hints: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Pass(PassStep),
    Repeat(Repeat),
    Print,
    Verify,
    /// Brings module analyses up to date.
    Barrier,
    /// The start of a stage. It does nothing, and only planning sees it.
    Stage(String),
}

#[derive(Clone, Debug)]
pub struct PassStep {
    pub pass: PassId,
    pub name: String,
    /// The options that are not at their defaults, in the order of their declaration.
    pub options: Vec<(String, String)>,
    /// These run wherever the pass has changed something.
    pub follow_ups: Vec<Step>,
    /// Why it stands here.
    pub reason: String,
}

/// Runs its body until nothing changes, or one of its limits is reached.
#[derive(Clone, Debug)]
pub struct Repeat {
    pub limits: Limits,
    pub body: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub rounds: u64,
    /// The least that a round must take off the cost for another to follow, in percent. With 0, any change will do.
    pub min_gain: f64,
    pub goal: Goal,
    /// The instructions that all rounds together may start with, as a multiple of those of the first.
    pub budget: u64,
    /// Whether a function that is as this `repeat` last left it goes through it again.
    pub revisit: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { rounds: 10, min_gain: 0.1, goal: Goal::Either, budget: 40, revisit: true }
    }
}

/// The part of the cost in which a round must gain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Either,
    Gas,
    Size,
}

impl Goal {
    pub(super) const NAMES: [(&str, Self); 3] = [("either", Self::Either), ("gas", Self::Gas), ("size", Self::Size)];
}

impl Step {
    /// A repeat's body, or a pass's follow-ups.
    pub fn inner(&self) -> &[Step] {
        match self {
            Self::Pass(pass) => &pass.follow_ups,
            Self::Repeat(repeat) => &repeat.body,
            _ => &[],
        }
    }

    /// Each of `steps` and all steps inside them, in written order.
    pub fn all(steps: &[Step]) -> impl Iterator<Item = &Step> {
        let (mut current, mut outer) = (steps.iter(), smallvec::SmallVec::<[_; 4]>::new());
        std::iter::from_fn(move || {
            loop {
                let Some(step) = current.next() else {
                    current = outer.pop()?;
                    continue;
                };
                if !step.inner().is_empty() {
                    outer.push(std::mem::replace(&mut current, step.inner().iter()));
                }
                return Some(step);
            }
        })
    }

    /// The passes among [`Self::all`].
    pub fn passes(steps: &[Step]) -> impl Iterator<Item = &PassStep> {
        Self::all(steps).filter_map(|step| if let Self::Pass(pass) = step { Some(pass) } else { None })
    }

    /// It without what is inside it.
    pub fn head(&self) -> String {
        let (word, options) = match self {
            Self::Pass(pass) => (&*pass.name, pass.options.clone()),
            Self::Repeat(repeat) => ("repeat", repeat.limits.options()),
            Self::Print => ("print", vec![]),
            Self::Verify => ("verify", vec![]),
            Self::Barrier => ("barrier", vec![]),
            Self::Stage(name) => return format!("stage<{name}>"),
        };
        let options: Vec<_> = options.iter().map(|(name, value)| format!("{name}={}", quoted(value))).collect();
        if options.is_empty() { word.into() } else { format!("{word}<{}>", options.join(",")) }
    }
}

impl Limits {
    fn options(&self) -> Vec<(String, String)> {
        let written = |limits: &Self| {
            let goal = Goal::NAMES.iter().filter(|(_, goal)| *goal == limits.goal).map(|(name, _)| *name).collect();
            [
                ("rounds", limits.rounds.to_string()),
                ("min-gain", limits.min_gain.to_string()),
                ("goal", goal),
                ("budget", limits.budget.to_string()),
                ("revisit", limits.revisit.to_string()),
            ]
        };
        let defaults = written(&Self::default());
        let changed = written(self).into_iter().filter(|option| !defaults.contains(option));
        changed.map(|(name, value)| (name.into(), value)).collect()
    }
}

impl Display for Step {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.head())?;
        if matches!(self, Self::Repeat(_)) || !self.inner().is_empty() {
            write!(out, "({})", joined(self.inner()))?;
        }
        Ok(())
    }
}

impl Display for Pipeline {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&joined(&self.steps))
    }
}

fn joined(steps: &[Step]) -> String {
    steps.iter().map(Step::to_string).collect::<Vec<_>>().join(",")
}

impl Pipeline {
    /// Why each pass stands where it does, and which hints were dropped.
    pub fn explanation(&self) -> String {
        fn explain(steps: &[Step], indent: usize, text: &mut String) {
            for step in steps {
                let reason = if let Step::Pass(pass) = step { &*pass.reason } else { "" };
                *text += format!("{:<39} {reason}", format!("{:indent$}{}", "", step.head())).trim_end();
                *text += "\n";
                explain(step.inner(), indent + 2, text);
            }
        }

        let mut text = String::new();
        explain(&self.steps, 0, &mut text);
        text.extend(self.dropped_hints.iter().map(|hint| format!("dropped hint: {hint}\n")));
        text
    }
}
