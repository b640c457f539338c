//! `forc opt tune`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use swayopt::check::Baseline;
use swayopt::cli::{CheckArgs, OptimizeArgs, PipelineArgs, PluginArgs, TuneArgs, write_output};
use swayopt::tune::{Score, Scorer};
use swayopt::{Optimizer, Pipeline};

use super::shared::{Measuring, Packages};
use crate::compare::{Build, Pair, Subject, compare};
use crate::optimiser::{Interface, Optimiser};

#[derive(clap::Args)]
#[command(mut_arg("check", |flag| flag.hide(true)))]
pub struct Command {
    #[command(flatten)]
    packages: Packages,
    /// Write the pipeline here, in place of standard output.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    search: TuneArgs,
    #[command(flatten)]
    pipeline: PipelineArgs,
    #[command(flatten)]
    plugins: PluginArgs,
    #[command(flatten)]
    checking: CheckArgs,
}

/// Scores by the real back end and the packages' own tests. Each package comes with its first build,
/// which every other must behave like.
struct PackageScorer<'a>(Vec<(Subject<'a>, Build)>);

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    let args =
        OptimizeArgs { pipeline: command.pipeline.clone(), plugins: command.plugins.clone(), ..Default::default() };
    let optimiser =
        Optimiser::for_many_builds(host, &args).checking(&CheckArgs { check: true, ..command.checking.clone() });
    let preparer = command.measuring.preparer()?;
    let projects = command.packages.paths.iter().map(|path| command.packages.open(path));
    let projects = projects.collect::<Result<Vec<_>>>()?;

    let mut subjects = Vec::new();
    for project in &projects {
        for &node in &project.outputs {
            let mut subject = Subject::new(&preparer, &optimiser, project, node, false)?;
            command.measuring.set_up_runs(&mut subject);
            if !subject.needed_units().is_empty() {
                subjects.push(subject);
            }
        }
    }
    let first = subjects.first().context("there is nothing to tune: no program, and no library with tests")?;
    let start = optimiser.choose(first.project, first.node)?;
    let mut scorer = PackageScorer(Vec::new());
    for subject in subjects {
        match why_unchecked(&subject, &command.checking)? {
            Some(why) => eprintln!("warning: `{}` is left out: {why}", subject.project.name(subject.node)),
            None => {
                let first = build(&subject, &start, false)?;
                scorer.0.push((subject, first));
            }
        }
    }
    ensure!(!scorer.0.is_empty(), "there is nothing to tune: no package can be checked");
    ensure!(
        command.search.goal == 0.0 || scorer.0.iter().any(|(subject, _)| !subject.cases().is_empty()),
        "gas is measured on tests and scripts, and there are none; add a test, or pass --goal size"
    );
    let tuned = command.search.run(&optimiser.host, &start, &mut scorer, command.checking.seed)?;
    write_output(command.output.as_deref(), tuned)
}

/// Why `--check` would refuse the package under any pipeline, if it would.
fn why_unchecked(subject: &Subject, checking: &CheckArgs) -> Result<Option<String>> {
    for unit in subject.needed_units() {
        let Interface { abi, storage } = subject.interface(unit)?;
        let baseline = Baseline::record(&subject.module(unit)?, &checking.options(abi, storage));
        if baseline.run_count() == 0 {
            return Ok(Some(format!(
                "no run of it proves anything, so no result could be checked\n{}",
                baseline.to_string().trim_end()
            )));
        }
    }
    Ok(None)
}

/// Contracts that the package depends on keep their own pipelines, as they will in its builds.
fn build(subject: &Subject, pipeline: &Pipeline, is_checked: bool) -> Result<Build> {
    let choose = |node| match node == subject.node {
        true => Ok(pipeline.clone()),
        false => subject.optimiser.choose(subject.project, node),
    };
    subject.build(choose, is_checked)
}

impl Scorer for PackageScorer<'_> {
    fn score(&mut self, pipeline: &Pipeline) -> Result<Vec<Score>> {
        let mut scores = Vec::new();
        for (subject, first) in &self.0 {
            let candidate = build(subject, pipeline, false)?;
            let report = compare(subject, Pair { baseline: first, ours: &candidate }, false)?;
            ensure!(!report.is_failure(), "the behaviour of `{}` changed", report.name);
            let logs = report.runs.iter().map(|run| (run.gas.ours.max(1) as f64).ln());
            let mean_gas = (logs.sum::<f64>() / report.runs.len().max(1) as f64).exp();
            // Scores are only ever divided, and in thousandths a gain in one test of many still shows.
            scores.push(Score {
                size: subject.size_or_of_tests(&candidate).unwrap_or(0),
                gas: (1000.0 * mean_gas) as u64,
            });
        }
        Ok(scores)
    }

    fn check(&mut self, pipeline: &Pipeline) -> Result<()> {
        self.0.iter().try_for_each(|(subject, _)| build(subject, pipeline, true).map(drop))
    }
}
