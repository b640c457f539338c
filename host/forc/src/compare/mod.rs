//! Builds a package two ways, runs both builds on the FuelVM, and judges the differences.

mod cache;
mod evidence;
mod prepare;
mod ratios;
mod subject;
pub mod table;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::prepare::Preparer;
pub use self::ratios::Summary;
pub use self::subject::{Build, Case, Subject};
use crate::agreement::Agreement;
use crate::vm::{Charges, Effect, Observation};

/// A figure of the baseline build and the same figure of ours.
#[derive(Clone, Copy, Serialize)]
pub struct Pair<T> {
    pub baseline: T,
    pub ours: T,
}

impl<T> Pair<T> {
    fn map<U>(self, get: impl Fn(T) -> U) -> Pair<U> {
        Pair { baseline: get(self.baseline), ours: get(self.ours) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Same,
    /// We trap on checked arithmetic that the baseline deleted as unused.
    TrapKept,
    /// The builds differ only where the program shows memory that it never wrote.
    UnwrittenBytes,
    /// As above, or where it shows a memory address.
    Addresses,
    Different,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub verdict: Verdict,
    /// What differs and, unless the verdict is `Different`, why that is allowed.
    pub evidence: Vec<String>,
}

/// One test, or the script itself.
#[derive(Serialize)]
pub struct RunReport {
    pub name: String,
    pub gas: Pair<u64>,
    pub charges: Pair<Charges>,
    pub outcome: Pair<String>,
    /// Whether a test meets its own expectation. A script has none.
    pub passed: Option<Pair<bool>>,
    pub calls_a_contract: bool,
    /// Whether our interpreter, on the unoptimised IR, agrees with our build; if that was asked.
    pub interpreter: Option<Agreement>,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Default, Serialize)]
pub struct PackageReport {
    pub name: String,
    pub path: String,
    /// Bytes of the deployed program. A library has none.
    pub size: Option<Pair<u64>>,
    pub runs: Vec<RunReport>,
    /// Whether it has tests that the stock compiler cannot build either.
    pub tests_broken: bool,
    /// Why the package could not be compared.
    pub error: Option<String>,
}

impl PackageReport {
    pub fn is_failure(&self) -> bool {
        let differs = |run: &RunReport| {
            run.finding.verdict == Verdict::Different || matches!(run.interpreter, Some(Agreement::Disagrees(_)))
        };
        self.error.is_some() || self.runs.iter().any(differs)
    }
}

pub fn compare(subject: &Subject, builds: Pair<&Build>, with_interpreter: bool) -> Result<PackageReport> {
    let cases = subject.cases();
    let baseline = subject.observe(builds.baseline)?;
    let ours = subject.observe(builds.ours)?;
    let mut runs = Vec::new();
    let mut investigator = evidence::Investigator::new(subject, builds);
    for (index, case) in cases.iter().enumerate() {
        let seen: Pair<&Observation> = Pair { baseline: &baseline[index], ours: &ours[index] };
        let finding = if seen.ours.behaves_like(seen.baseline) {
            Finding { verdict: Verdict::Same, evidence: Vec::new() }
        } else {
            investigator.explain(case, seen)?
        };
        runs.push(RunReport {
            name: case.name().to_owned(),
            gas: seen.map(|run| run.gas),
            charges: seen.map(|run| run.charges),
            outcome: seen.map(|run| run.outcome.to_string()),
            passed: (case.test).map(|test| seen.map(|run| test.expectation.is_met_by(&run.outcome))),
            calls_a_contract: seen.baseline.effects.iter().any(Effect::is_call),
            interpreter: with_interpreter.then(|| investigator.ask_interpreter(case)).transpose()?,
            finding,
        });
    }
    let (baseline, ours) = (subject.size(builds.baseline), subject.size(builds.ours));
    Ok(PackageReport {
        name: subject.project.name(subject.node).to_owned(),
        path: subject.project.dir(subject.node).display().to_string(),
        size: baseline.zip(ours).map(|(baseline, ours)| Pair { baseline, ours }),
        runs,
        tests_broken: subject.prepared.tests_broken,
        error: None,
    })
}
