//! Records a run, and writes it as one self-contained page.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;
use similar::DiffTag;
use swayopt_plugin::FunctionId;

use super::{
    Measure, Report,
    changes::{Texts, diff, wanted},
};
use crate::{Module, Observer, PassEvent, Pipeline};

const PAGE: &str = include_str!("page.html");
const SCRIPT: &str = include_str!("page.js");

/// The observer behind `--report`. The run must estimate costs.
pub struct Recorder<'a> {
    wanted: &'a [String],
    /// The passes that changed something, each with what it added to the cost.
    steps: Vec<(String, Measure)>,
    functions: BTreeMap<FunctionId, History>,
    texts: Texts,
}

#[derive(Serialize)]
struct History {
    name: String,
    versions: Vec<Version>,
}

#[derive(Serialize)]
struct Version {
    /// The number of steps that had been taken.
    step: usize,
    /// From the previous version: lines to keep, lines to drop after them, and lines to add there.
    patch: Vec<(usize, usize, Vec<String>)>,
    /// It only renumbers values, so it is not shown.
    is_quiet: bool,
}

impl<'a> Recorder<'a> {
    /// Starts with `module` as it is. It keeps the `wanted` functions, or all if none is named.
    pub fn new(module: &Module, wanted: &'a [String]) -> Self {
        let mut recorder = Self { wanted, steps: Vec::new(), functions: BTreeMap::new(), texts: Texts::default() };
        recorder.record(module, module.tables.functions(), false);
        recorder
    }

    fn record(&mut self, module: &Module, functions: &[FunctionId], is_quiet: bool) {
        self.texts.update(module, wanted(module, functions, self.wanted), |id, old, new| {
            let history =
                self.functions.entry(id).or_insert(History { name: module.name_of(id).into(), versions: vec![] });
            history.versions.push(Version { step: self.steps.len(), patch: patch(old, new), is_quiet });
        });
    }

    pub fn page(&self, pipeline: &Pipeline, report: &Report) -> String {
        let data = json!({
            "pipeline": pipeline.to_string(),
            "hasEstimates": report.has_estimates,
            "start": report.before,
            "steps": self.steps,
            "functions": self.functions.values().collect::<Vec<_>>(),
        });
        // Without a `<`, nothing from the input can end the element that holds it.
        let data = data.to_string().replace('<', "\\u003c");
        PAGE.replace("SCRIPT_GOES_HERE", SCRIPT).replace("DATA_GOES_HERE", &data)
    }
}

impl Observer for Recorder<'_> {
    fn before(&mut self, _: &PassEvent<'_>, module: &Module) -> anyhow::Result<()> {
        self.record(module, module.tables.functions(), true);
        Ok(())
    }

    fn after(&mut self, event: &PassEvent<'_>, module: &Module) -> anyhow::Result<()> {
        if event.has_changed() {
            self.steps.push((event.step.name.clone(), event.growth));
            self.record(module, event.changed, false);
        }
        Ok(())
    }
}

fn patch(old: &str, new: &str) -> Vec<(usize, usize, Vec<String>)> {
    let diff = diff(old, new);
    let parts = diff.ops().iter().map(|op| match op.as_tag_tuple() {
        (DiffTag::Equal, kept, _) => (kept.len(), 0, Vec::new()),
        (_, dropped, added) => {
            (0, dropped.len(), diff.new_slices()[added].iter().map(|line| line.trim_end().into()).collect())
        }
    });
    parts.collect()
}
