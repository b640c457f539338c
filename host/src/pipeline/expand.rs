//! Looks up the names of a pipeline, and replaces levels, fragments, stages and categories by their steps.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    BUILT_IN, LEVELS, PassStep, PipelineError, Repeat, Request, Step, is_transformation,
    options::{self, Setting},
    syntax::{Item, MAX_DEPTH, Text},
};
use crate::plugins::{Kind, PassId, Registry, same_name, suggestion};

pub(super) const MAX_STEPS: usize = 20_000;

type Steps = Result<Vec<Step>, PipelineError>;

pub(super) struct Expander<'a> {
    pub registry: &'a Registry,
    /// The last definition of a name counts.
    definitions: BTreeMap<&'a str, &'a [Item<'a>]>,
    pub skipped: BTreeSet<PassId>,
    settings: Vec<(PassId, Setting)>,
    /// The outermost level that is being expanded.
    pub level: Option<Level<'a>>,
    pub dropped: BTreeSet<String>,
    depth: usize,
    step_count: usize,
}

pub(super) struct Level<'a> {
    pub name: &'a str,
    /// The passes that its text names. They have their places, and join no stage.
    pub written: BTreeSet<PassId>,
    pub stages: BTreeSet<&'a str>,
}

impl<'a> Expander<'a> {
    pub fn new(registry: &'a Registry, request: &Request, texts: &[&'a Text<'a>]) -> Result<Self, PipelineError> {
        let mut expander = Self {
            registry,
            definitions: texts
                .iter()
                .flat_map(|text| &text.definitions)
                .map(|(name, body)| (*name, &body[..]))
                .collect(),
            skipped: BTreeSet::new(),
            settings: Vec::new(),
            level: None,
            dropped: BTreeSet::new(),
            depth: 0,
            step_count: 0,
        };
        if let Some(name) = expander.definitions.keys().find(|name| !is_definable(name)) {
            return Err(misused(name, "a pass; only a level or a `%fragment` can be defined"));
        }
        request.skip.iter().try_for_each(|name| expander.skip(name))?;
        for setting in &request.settings {
            let (path, value) = setting.split_once('=').map_or((&**setting, None), |(path, value)| (path, Some(value)));
            let (pass, option) = path.split_once('.').ok_or_else(|| misused(setting, "PASS.OPTION=VALUE"))?;
            let pass = expander.find(pass)?;
            expander.settings.push((pass, options::setting(registry.spec(pass), option, value)?));
        }
        Ok(expander)
    }

    fn skip(&mut self, name: &str) -> Result<(), PipelineError> {
        let is_mandatory = |pass| self.registry.spec(pass).kind == Kind::Mandatory;
        if name.starts_with('@') {
            let members = self.category(name)?;
            self.skipped.extend(members.into_iter().filter(|&pass| !is_mandatory(pass)));
        } else if is_mandatory(self.find(name)?) {
            return Err(PipelineError::SkipsMandatory(name.into()));
        } else {
            self.skipped.insert(self.find(name)?);
        }
        Ok(())
    }

    pub fn dropped_hints(self) -> Vec<String> {
        self.dropped.into_iter().collect()
    }

    /// A step for each analysis that has a setting, since only a step can carry options.
    pub fn analysis_settings(&mut self) -> Steps {
        let mut analyses: BTreeSet<_> = self.settings.iter().map(|(pass, _)| *pass).collect();
        analyses.retain(|&pass| !is_transformation(self.registry, pass));
        analyses.into_iter().map(|pass| self.step(pass, vec![], "has an option set".into()).map(Step::Pass)).collect()
    }

    pub fn expand(&mut self, items: &'a [Item<'a>]) -> Steps {
        self.list(items, "the command")
    }

    fn list(&mut self, items: &'a [Item<'a>], place: &str) -> Steps {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(PipelineError::TooDeep);
        }
        let mut steps = Vec::new();
        for item in items {
            self.check_length()?;
            steps.append(&mut self.item(item, place)?);
        }
        self.depth -= 1;
        Ok(steps)
    }

    fn check_length(&mut self) -> Result<(), PipelineError> {
        self.step_count += 1;
        if self.step_count > MAX_STEPS { Err(PipelineError::TooLong) } else { Ok(()) }
    }

    fn item(&mut self, item: &'a Item<'a>, place: &str) -> Steps {
        let word = item.word;
        let is_built_in = |(name, alias): (&str, &str)| same_name(word, name) || same_name(word, alias);
        let steps = match word {
            "repeat" => {
                let body = item.inner.as_ref().ok_or_else(|| misused(word, "repeat<OPTIONS>(PASSES)"))?;
                return Ok(vec![Step::Repeat(Repeat {
                    limits: options::limits(item)?,
                    body: self.list(body, place)?,
                })]);
            }
            "stage" => {
                let [(name, None)] = item.options[..] else { return Err(misused(word, "stage<NAME>(PASSES)")) };
                let written = self.list(item.inner.as_deref().unwrap_or_default(), place)?;
                return Ok([vec![Step::Stage(name.into())], self.stage(name, written)?].concat());
            }
            "barrier" => vec![Step::Barrier],
            _ if is_built_in(BUILT_IN[0]) => vec![Step::Print],
            _ if is_built_in(BUILT_IN[1]) => vec![Step::Verify],
            _ if is_definable(word) => self.definition(word)?,
            _ if word.starts_with('@') => self.category_steps(word, self.category(word)?)?,
            _ => return self.pass(item, place),
        };
        if item.options.is_empty() && item.inner.is_none() { Ok(steps) } else { Err(misused(word, "a word by itself")) }
    }

    fn pass(&mut self, item: &'a Item<'a>, place: &str) -> Steps {
        let pass = self.find(item.word)?;
        let spec = self.registry.spec(pass);
        let settings = item.options.iter().map(|(name, value)| options::setting(spec, name, value.as_deref()));
        let mut step = self.step(pass, settings.collect::<Result<_, _>>()?, format!("written in {place}"))?;
        step.follow_ups = match &item.inner {
            Some(items) => self.list(items, &format!("{place}, to follow `{}`", spec.name))?,
            None => self.follow_ups(pass)?,
        };
        Ok(if self.skipped.contains(&pass) { vec![] } else { vec![Step::Pass(step)] })
    }

    /// The command's settings override those of a level, but not those that the command wrote on the pass.
    pub fn step(&mut self, pass: PassId, written: Vec<Setting>, reason: String) -> Result<PassStep, PipelineError> {
        self.check_length()?;
        let spec = self.registry.spec(pass);
        let general = self.settings.iter().filter(|(owner, _)| *owner == pass).map(|(_, it)| it.clone()).collect();
        let settings = if self.level.is_some() { [written, general] } else { [general, written] }.concat();
        let options = options::changed_options(spec, &settings);
        Ok(PassStep { pass, name: spec.name.clone(), options, follow_ups: Vec::new(), reason })
    }

    fn definition(&mut self, name: &'a str) -> Steps {
        let body = self.body_of(name).ok_or_else(|| {
            let suggestion = suggestion(name, self.definitions.keys());
            PipelineError::Unknown { what: "fragment", name: name.into(), suggestion }
        })?;
        if self.level.is_some() || !LEVELS.contains(&name) {
            return self.list(body, name);
        }
        self.level = Some(self.survey(name, body));
        let steps = self.list(body, name)?;
        self.note_unmet_joins();
        self.level = None;
        Ok(steps)
    }

    fn body_of(&self, name: &str) -> Option<&'a [Item<'a>]> {
        self.definitions.get(name).copied()
    }

    fn survey(&self, name: &'a str, body: &'a [Item<'a>]) -> Level<'a> {
        let mut level = Level { name, written: BTreeSet::new(), stages: BTreeSet::new() };
        let mut seen = BTreeSet::new();
        let mut pending: Vec<_> = body.iter().collect();
        while let Some(item) = pending.pop() {
            pending.extend(item.inner.iter().flatten());
            if item.word == "stage" {
                level.stages.extend(item.options.first().map(|(name, _)| name));
            } else if seen.insert(item.word) {
                level.written.extend(self.registry.find(item.word));
                pending.extend(self.body_of(item.word).unwrap_or_default());
            }
        }
        level
    }

    fn find(&self, name: &str) -> Result<PassId, PipelineError> {
        self.registry.find(name).ok_or_else(|| {
            let passes = self.registry.passes().flat_map(|pass| self.registry.spec(pass).names());
            let known = passes.chain(BUILT_IN.map(|(name, _)| name)).chain(LEVELS).chain(["repeat"]);
            PipelineError::Unknown { what: "pass", name: name.into(), suggestion: suggestion(name, known) }
        })
    }

    fn category(&self, name: &str) -> Result<Vec<PassId>, PipelineError> {
        let members: Vec<_> = self.registry.enlisted().filter(|&it| self.registry.spec(it).answers_to(name)).collect();
        if members.is_empty() {
            let known = self.registry.enlisted().map(|pass| format!("@{}", self.registry.spec(pass).category));
            let suggestion = suggestion(name, known);
            return Err(PipelineError::Unknown { what: "category", name: name.into(), suggestion });
        }
        Ok(members)
    }
}

fn is_definable(word: &str) -> bool {
    word.starts_with('%') || LEVELS.contains(&word)
}

fn misused(word: &str, form: &'static str) -> PipelineError {
    PipelineError::Misused { word: word.into(), form }
}
