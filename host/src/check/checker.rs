//! The observer that repeats a baseline's runs after each pass.

use std::fmt;

use super::{Baseline, Difference};
use crate::{Cause, Error, Module, Observer, PassEvent, PassFailure, pipeline::PassStep, verify::verify};

/// A pass that changed what a module does.
#[derive(Debug, thiserror::Error)]
pub struct Miscompile {
    /// Its name.
    pub pass: String,
    /// Its plugin's name and file.
    pub plugin: String,
    /// The function whose change makes the difference, or else all that it changed.
    pub functions: Vec<String>,
    /// The input, and both results.
    pub difference: Difference,
}

impl fmt::Display for Miscompile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_NAMED: usize = 5;
        write!(out, "pass `{}` of plugin {} changed the behaviour of ", self.pass, self.plugin)?;
        match self.functions.len() {
            0 => out.write_str("the module")?,
            1 => write!(out, "function `{}`", self.functions[0])?,
            2..=MOST_NAMED => write!(out, "one of `{}`", self.functions.join("`, `"))?,
            count => write!(out, "one of the {count} functions that it edited")?,
        }
        write!(out, "\n{}", self.difference)
    }
}

/// Ends a run with a [`Miscompile`] at the first pass after which the module no longer matches a baseline.
pub struct Checker<'a> {
    baseline: &'a Baseline,
    /// The module before the running pass, or the one that failed.
    pub last_good: Module,
    /// The running pass, or the one that failed.
    pub step: Option<PassStep>,
    /// The number of pass runs that changed the module, and so were checked.
    pub checked_passes: usize,
    /// Why some run of a changed module could not be compared, if so.
    pub unproven: Option<String>,
}

impl<'a> Checker<'a> {
    /// `baseline` must have been recorded on `module`.
    pub fn new(baseline: &'a Baseline, module: &Module) -> Self {
        Self { baseline, last_good: module.clone(), step: None, checked_passes: 0, unproven: None }
    }

    /// Finds the edited function that is wrong by itself, by trying each among the others' old forms.
    fn culprits(&self, event: &PassEvent<'_>, module: &Module) -> Vec<String> {
        const MOST_TRIED: usize = 500;
        let alone = event.changed.iter().take(MOST_TRIED).filter(|_| !event.changed_declarations).find(|id| {
            let mut mixed = Module { functions: self.last_good.functions.clone(), ..module.clone() };
            let at = id.0 as usize;
            mixed.functions[at] = module.functions[at].clone();
            verify(&mixed).is_ok() && self.baseline.compare(&mixed).is_err()
        });
        alone.map_or(event.changed, std::slice::from_ref).iter().map(|&id| module.name_of(id).to_owned()).collect()
    }
}

impl Observer for Checker<'_> {
    fn before(&mut self, event: &PassEvent<'_>, _: &Module) -> anyhow::Result<()> {
        self.step = Some(event.step.clone());
        Ok(())
    }

    fn after(&mut self, event: &PassEvent<'_>, module: &Module) -> anyhow::Result<()> {
        if !event.has_changed() {
            return Ok(());
        }
        let (pass, plugin) = (event.step.name.clone(), event.plugin.to_string());
        if let Err(invalid) = verify(module) {
            let failure = PassFailure { pass, plugin, function: None, cause: Cause::LeftInvalid(invalid) };
            return Err(Error::Pass(failure.into()).into());
        }
        match self.baseline.compare(module) {
            Ok(unproven) => self.unproven = self.unproven.take().or(unproven),
            Err(difference) => {
                return Err(Miscompile { pass, plugin, functions: self.culprits(event, module), difference }.into());
            }
        }
        self.checked_passes += 1;
        self.last_good = module.clone();
        Ok(())
    }
}
