//! Checks the options of passes and of `repeat` against their types.

use super::{Goal, Limits, PipelineError, syntax::Item};
use crate::plugins::{OptionType, PassSpec, same_name};

/// The position of an option among those of its pass, and its value in canonical form.
pub(super) type Setting = (usize, String);

/// A lone word sets the flag of that name, or the option that has it as a choice.
pub(super) fn setting(pass: &PassSpec, name: &str, value: Option<&str>) -> Result<Setting, PipelineError> {
    let Some(index) = pass.options.iter().position(|option| same_name(&option.name, name)) else {
        let is_choice = |ty: &OptionType| matches!(ty, OptionType::Choice(words) if words.iter().any(|it| it == name));
        return match pass.options.iter().position(|option| is_choice(&option.default)) {
            Some(index) if value.is_none() => Ok((index, name.into())),
            _ => Err(unknown_option(&pass.name, name, pass.options.iter().map(|option| &*option.name).collect())),
        };
    };
    let ty = &pass.options[index].default;
    let value = value.or(matches!(ty, OptionType::Flag(_)).then_some("true"));
    let canonical = value.and_then(|value| ty.canonical(value));
    Ok((index, canonical.ok_or_else(|| bad_value(&pass.name, name, &ty.placeholder(), value))?))
}

/// The options that `settings`, the last one winning, take away from their defaults.
pub(super) fn changed_options(pass: &PassSpec, settings: &[Setting]) -> Vec<(String, String)> {
    let changed = pass.options.iter().enumerate().filter_map(|(index, option)| {
        let (_, value) = settings.iter().rfind(|(set, _)| *set == index)?;
        (*value != option.default.default_value()).then(|| (option.name.clone(), value.clone()))
    });
    changed.collect()
}

pub(super) fn limits(repeat: &Item<'_>) -> Result<Limits, PipelineError> {
    let mut limits = Limits::default();
    for (name, value) in &repeat.options {
        let bad = |expected| bad_value("repeat", name, expected, value.as_deref());
        let text = value.as_deref().unwrap_or_default();
        let count = || text.parse().ok().filter(|&count| count > 0).ok_or_else(|| bad("a NUMBER above 0"));
        match *name {
            "rounds" => limits.rounds = count()?,
            "budget" => limits.budget = count()?,
            "revisit" => limits.revisit = text.parse().map_err(|_| bad("true|false"))?,
            "min-gain" => {
                let percent = text.trim_end_matches('%').parse().ok().filter(|gain| (0.0..=100.0).contains(gain));
                limits.min_gain = percent.ok_or_else(|| bad("a percentage"))?;
            }
            "goal" => {
                let found = Goal::NAMES.iter().find(|(name, _)| *name == text);
                limits.goal = found.ok_or_else(|| bad("either|gas|size"))?.1;
            }
            _ => return Err(unknown_option("repeat", name, vec!["rounds", "min-gain", "goal", "budget", "revisit"])),
        }
    }
    Ok(limits)
}

fn unknown_option(owner: &str, name: &str, known: Vec<&str>) -> PipelineError {
    let known = if known.is_empty() { "it takes none".into() } else { format!("it takes {}", known.join(", ")) };
    PipelineError::UnknownOption { owner: owner.into(), name: name.into(), known }
}

fn bad_value(owner: &str, name: &str, expected: &str, value: Option<&str>) -> PipelineError {
    let value = value.unwrap_or_default().escape_debug().to_string();
    PipelineError::BadValue { owner: owner.into(), name: name.into(), expected: expected.into(), value }
}
