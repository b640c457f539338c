//! Records a run, and writes it as one self-contained page.

use std::collections::BTreeMap;

use serde::Serialize;
use swayopt_plugin::FunctionId;

use super::{
    Measure, Report,
    changes::{Texts, wanted},
    patch::{Part, patch},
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
#[serde(rename_all = "camelCase")]
struct PageData<'a> {
    pipeline: String,
    has_estimates: bool,
    start: &'a Measure,
    steps: &'a [(String, Measure)],
    functions: Vec<&'a History>,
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
    /// From the previous version.
    patch: Vec<Part>,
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
        let data = PageData {
            pipeline: pipeline.to_string(),
            has_estimates: report.has_estimates,
            start: &report.before,
            steps: &self.steps,
            functions: self.functions.values().collect(),
        };
        let data = serde_json::to_string(&data).expect("it has no map, so it is JSON");
        let frame = PAGE.replace("SCRIPT_GOES_HERE", SCRIPT);
        let (head, tail) = frame.split_once("DATA_GOES_HERE").expect("the page has a place for its data");
        // Without a `<`, nothing from the input can end the element that holds it.
        let escaped = data.split('<').flat_map(|piece| ["\\u003c", piece]).skip(1);
        [head].into_iter().chain(escaped).chain([tail]).collect::<Vec<_>>().concat()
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
