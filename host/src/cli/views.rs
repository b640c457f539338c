//! The flags that show what a run did.

use std::path::PathBuf;

use anstream::{eprint, eprintln};
use anyhow::ensure;
use clap::Args;
use serde_json::{Map, json};

use super::write_file;
use crate::{
    Module, Observer, Optimizer, PassEvent, Pipeline, Report, RunOptions,
    plugins::{Registry, suggestion},
    report::{Printer, Recorder, select_functions},
};

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Seeing it (on standard error)")]
pub struct ViewArgs {
    /// Say why each pass stands where it does, which hints were dropped, and why each repeat ended
    #[arg(long)]
    pub explain: bool,
    /// Print the IR before a pass, a @category, or `all`
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    pub print_before: Vec<String>,
    /// Print the IR after a pass, a @category, or `all`
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    pub print_after: Vec<String>,
    /// Print a diff for each pass that changes something, or only for these
    #[arg(long, value_name = "PASS", value_delimiter = ',', num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "all")]
    pub print_changed: Vec<String>,
    /// Limit printing, remarks and the report to a function; `swap` finds `swap_71`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub function: Vec<String>,
    /// Show the time that each pass took
    #[arg(long)]
    pub time_passes: bool,
    /// Show what each pass changed, and its effect on estimated size and gas
    #[arg(long)]
    pub stats: bool,
    /// Show what each pass did or declined to do, at the source line
    #[arg(long)]
    pub remarks: bool,
    /// Give times, statistics and remarks as one JSON object, in a file if one is named
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    pub as_json: Option<Option<PathBuf>>,
    /// Write a page with the cost over the pipeline, and each function's diffs and control flow
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

impl ViewArgs {
    /// Runs `pipeline` with whatever these flags need to be collected, and shows it.
    pub fn run(
        &self,
        optimizer: &Optimizer,
        pipeline: &Pipeline,
        module: &mut Module,
        mut options: RunOptions,
        observer: &mut dyn Observer,
    ) -> anyhow::Result<Report> {
        let registry = &optimizer.registry;
        self.check_names(registry, module)?;
        options.times |= self.time_passes;
        options.costs |= self.stats || self.report.is_some();
        options.remarks |= self.remarks;
        options.explains |= self.explain;
        if self.explain {
            eprint!("{}", pipeline.explanation());
        }

        let (before, after, changed) = (&self.print_before, &self.print_after, &self.print_changed);
        let mut printer =
            Printer { registry, before, after, changed, functions: &self.function, texts: Default::default() };
        let mut recorder = self.report.as_ref().map(|path| (path, Recorder::new(module, &self.function)));
        let mut others: Vec<&mut dyn Observer> = vec![&mut printer];
        others.extend(recorder.as_mut().map(|(_, recorder)| recorder as &mut dyn Observer));
        let report = optimizer.run(module, pipeline, &options, &mut Together { others, main: observer })?;

        if let Some((path, recorder)) = recorder {
            write_file(path, recorder.page(pipeline, &report))?;
        }
        self.show(&report)?;
        Ok(report)
    }

    fn check_names(&self, registry: &Registry, module: &Module) -> anyhow::Result<()> {
        let specs = || registry.passes().map(|pass| registry.spec(pass));
        for name in self.print_before.iter().chain(&self.print_after).chain(&self.print_changed) {
            let is_known = name == "all" || specs().any(|spec| spec.answers_to(name));
            ensure!(is_known, "unknown pass `{name}`{}", suggestion(name, specs().map(|spec| &spec.name)));
        }
        self.function.iter().try_for_each(|name| select_functions(module, name).map(drop))
    }

    fn show(&self, report: &Report) -> anyhow::Result<()> {
        let remarks: Vec<_> =
            report.remarks.iter().filter(|it| it.is_warning() || it.is_about(&self.function)).collect();
        report.endings.iter().for_each(|ending| eprintln!("{ending}"));
        report.bisection.iter().for_each(|bisection| eprintln!("bisect: {bisection}"));
        if report.ran_out_of_time {
            eprintln!("note: the time limit was reached, so another run may give other output");
        }
        let Some(file) = &self.as_json else {
            remarks.iter().for_each(|remark| eprintln!("{remark}"));
            eprint!("{}", if self.stats { report.stats_text() } else { String::new() });
            eprint!("{}", if self.time_passes { report.times_text() } else { String::new() });
            return Ok(());
        };
        let mut json = Map::new();
        json.extend((self.remarks || !remarks.is_empty()).then(|| ("remarks".into(), json!(remarks))));
        json.extend(self.stats.then(|| ("stats".into(), report.stats_json())));
        json.extend(self.time_passes.then(|| ("times".into(), report.times_json())));
        let text = serde_json::to_string(&json)? + "\n";
        match file {
            Some(path) => write_file(path, text)?,
            None => eprint!("{text}"),
        }
        Ok(())
    }
}

/// The main observer comes last, so that the IR is shown before it can stop the run.
struct Together<'a> {
    others: Vec<&'a mut dyn Observer>,
    main: &'a mut dyn Observer,
}

impl Together<'_> {
    fn each(&mut self, mut tell: impl FnMut(&mut dyn Observer) -> anyhow::Result<()>) -> anyhow::Result<()> {
        self.others.iter_mut().filter(|it| it.watches()).try_for_each(|observer| tell(*observer))?;
        if self.main.watches() { tell(self.main) } else { Ok(()) }
    }
}

impl Observer for Together<'_> {
    fn watches(&self) -> bool {
        self.main.watches() || self.others.iter().any(|observer| observer.watches())
    }

    fn before(&mut self, event: &PassEvent<'_>, module: &Module) -> anyhow::Result<()> {
        self.each(|observer| observer.before(event, module))
    }

    fn after(&mut self, event: &PassEvent<'_>, module: &Module) -> anyhow::Result<()> {
        self.each(|observer| observer.after(event, module))
    }

    fn print(&mut self, module: &Module) -> anyhow::Result<()> {
        self.main.print(module)
    }
}
