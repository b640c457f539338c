//! `forc opt compare`

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use forc_pkg::NodeIx;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use swayopt::cli::{CheckArgs, OptimizeArgs};
use swayopt::{Optimizer, Pipeline};

use super::shared::{Measuring, Packages};
use crate::compare::table::Table;
use crate::compare::{PackageReport, Pair, Preparer, Subject, Summary};
use crate::compiler::project::Project;
use crate::optimiser::Optimiser;

#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    packages: Packages,
    /// Compare with this pipeline of ours, in place of the stock compiler.
    #[arg(long, value_name = "PIPELINE")]
    baseline: Option<String>,
    /// Measure bytecode size, and run nothing.
    #[arg(long)]
    size_only: bool,
    /// Also run the unoptimised IR in our interpreter, and fail where it disagrees with the FuelVM.
    #[arg(long, conflicts_with = "size_only")]
    against_interpreter: bool,
    /// Give each test a row of the table.
    #[arg(long, conflicts_with = "json")]
    each_test: bool,
    /// Print every figure as JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    opt: OptimizeArgs,
    #[command(flatten)]
    checking: CheckArgs,
}

struct Comparison<'a> {
    command: &'a Command,
    optimiser: Optimiser,
    baseline: Option<Pipeline>,
    preparer: Preparer,
}

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    let optimiser = Optimiser::for_many_builds(host, &command.opt).checking(&command.checking);
    let comparison = Comparison {
        command,
        baseline: command.baseline.as_deref().map(|text| optimiser.parse(text)).transpose()?,
        optimiser,
        preparer: command.measuring.preparer()?,
    };

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}")?;
    let progress = ProgressBar::new(command.packages.paths.len() as u64).with_style(style);
    // Members of one workspace share a lock file, which opening a project may write.
    let open = |path: &PathBuf| {
        progress.set_message(format!("resolving {}", path.display()));
        command.packages.open(path)
    };
    let projects: Vec<_> = command.packages.paths.iter().map(open).collect();
    let compare = |(path, project): (&PathBuf, Result<Project>)| {
        progress.set_message(path.display().to_string());
        let reports = comparison.project(path, project);
        progress.inc(1);
        reports
    };
    let pool = super::shared::package_pool(command.opt.run.jobs.map_or(0, usize::from))?;
    let packages = command.packages.paths.par_iter().zip(projects).with_max_len(1);
    let packages: Vec<_> = pool.install(|| packages.flat_map_iter(compare).collect());
    progress.finish_and_clear();

    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    if command.json {
        let report = serde_json::json!({ "packages": packages, "summary": Summary::of(&packages) });
        writeln!(out, "{report:#}")?;
    } else {
        let table = Table {
            packages: &packages,
            baseline: if command.baseline.is_some() { "baseline" } else { "stock" },
            each_test: command.each_test,
        };
        table.write(&mut out)?;
    }
    out.flush()?;
    match packages.iter().filter(|package| package.is_failure()).count() {
        0 => Ok(()),
        failed => bail!("{failed} of {} packages differ or could not be compared", packages.len()),
    }
}

impl Comparison<'_> {
    fn project(&self, path: &Path, project: Result<Project>) -> Vec<PackageReport> {
        let failed = |name: &str, path: &Path, error: anyhow::Error| PackageReport {
            name: name.to_owned(),
            path: path.display().to_string(),
            error: Some(format!("{error:#}")),
            ..PackageReport::default()
        };
        let project = match project {
            Ok(project) => project,
            Err(error) => return vec![failed("", path, error)],
        };
        let report = |&node: &NodeIx| {
            crate::crash::guard("the comparison", || self.package(&project, node))
                .unwrap_or_else(|error| failed(project.name(node), project.dir(node), error))
        };
        project.outputs.iter().map(report).collect()
    }

    fn package(&self, project: &Project, node: NodeIx) -> Result<PackageReport> {
        let size_only = self.command.size_only;
        let mut subject = Subject::new(&self.preparer, &self.optimiser, project, node, size_only)?;
        self.command.measuring.set_up_runs(&mut subject);
        let baseline = match &self.baseline {
            Some(pipeline) => subject.with_pipeline(pipeline)?,
            None => subject.stock(),
        };
        let ours = subject.ours()?;
        crate::compare::compare(&subject, Pair { baseline: &baseline, ours: &ours }, self.command.against_interpreter)
    }
}
