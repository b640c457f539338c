//! Groups of flags for choosing plugins and passes, and for running them.

use std::{
    fs::File,
    io::{self, Read},
    num::NonZeroUsize,
    path::PathBuf,
    time::Duration,
};

use anstream::eprintln;
use anyhow::Context;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use super::ViewArgs;
use crate::{
    Module, Observer, Optimizer, Pipeline, Report, Request, RunOptions,
    pipeline::{MAX_TEXT_BYTES, check_syntax},
    plugins::{Kind, Origin, PluginSources, Registry},
};

/// All flags of a run. Parse them with [`parse`](super::parse).
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct OptimizeArgs {
    #[command(flatten)]
    pub pipeline: PipelineArgs,
    #[command(flatten)]
    pub plugins: PluginArgs,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub views: ViewArgs,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Plugins")]
pub struct PluginArgs {
    /// Load a plugin. It is native code, and runs with your rights
    #[arg(long, value_name = "FILE")]
    pub load: Vec<PathBuf>,
    /// Load every plugin in a folder
    #[arg(long, value_name = "DIR")]
    pub plugin_dir: Vec<PathBuf>,
    /// Let a plugin that is installed, or on SWAYOPT_PLUGIN_PATH, join levels and categories
    #[arg(long, value_name = "PLUGIN")]
    pub enlist: Vec<String>,
    /// Leave out the plugins that come with this program
    #[arg(long)]
    pub no_bundled_plugins: bool,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Pipeline")]
pub struct PipelineArgs {
    #[command(flatten)]
    pub passes: Passes,
    /// Leave a pass or a @category out
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    pub skip: Vec<String>,
    /// Set an option wherever its pass runs; the same as --PASS-OPTION=VALUE
    #[arg(long, value_name = "PASS.OPTION=VALUE")]
    pub set: Vec<String>,
    /// End the pipeline where this pass or stage would first start
    #[arg(long, value_name = "PASS")]
    pub stop_before: Option<String>,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Running")]
pub struct RunArgs {
    /// Threads to use; the output is the same for any number [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Stop optimising after this long. The output then depends on the machine and its load
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub time_limit: Option<Duration>,
    /// Stop optimising after N runs of a pass on a function, and name the last. Mandatory passes still run
    #[arg(long, value_name = "N")]
    pub bisect_limit: Option<u64>,
    /// Verify the IR after every pass, not only after those from outside the bundle
    #[arg(long)]
    pub verify_after_each: bool,
    /// Compute each cached analysis again whenever it is used, and fail if it differs
    #[arg(long)]
    pub verify_analyses: bool,
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

/// `--passes` and `--passes-file` in the order given, which derived parsing would lose.
#[derive(Clone, Debug, Default)]
pub struct Passes(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    File(PathBuf),
}

impl Args for Passes {
    fn augment_args(command: Command) -> Command {
        let flag = |name, value, help| Arg::new(name).long(name).value_name(value).help(help).action(ArgAction::Append);
        let help = "Passes, @categories and levels, such as 'inline<threshold=40>,repeat(@scalar,dce)'";
        let file = flag("passes-file", "FILE", "The same from a file, which may also redefine a level");
        command.arg(flag("passes", "PIPELINE", help)).arg(file.value_parser(value_parser!(PathBuf)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Passes {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let places = |name| matches.indices_of(name).into_iter().flatten();
        let texts = matches.get_many("passes").into_iter().flatten().cloned().map(Part::Text);
        let files = matches.get_many("passes-file").into_iter().flatten().cloned().map(Part::File);
        let mut parts: Vec<_> = places("passes").zip(texts).chain(places("passes-file").zip(files)).collect();
        parts.sort_by_key(|(place, _)| *place);
        Ok(Self(parts.into_iter().map(|(_, part)| part).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|passes| *self = passes)
    }
}

impl Passes {
    /// Whether the command named no pass and no level.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// All parts as one text.
    pub fn text(&self) -> anyhow::Result<String> {
        let read = |path: &PathBuf| -> anyhow::Result<String> {
            let text = io::read_to_string(File::open(path)?.take(MAX_TEXT_BYTES as u64 + 1))?;
            check_syntax(&text)?;
            Ok(text.trim_start_matches('\u{feff}').into())
        };
        let texts = self.0.iter().map(|part| match part {
            Part::Text(text) => Ok(check_syntax(text).map(|()| text.clone())?),
            Part::File(path) => read(path).with_context(|| path.display().to_string()),
        });
        Ok(texts.collect::<anyhow::Result<Vec<_>>>()?.join("\n"))
    }
}

impl PluginArgs {
    /// These plugins, with those of `SWAYOPT_PLUGIN_PATH` and the installed ones.
    pub fn sources(&self) -> PluginSources {
        PluginSources {
            without_bundled: self.no_bundled_plugins,
            files: self.load.clone(),
            folders: self.plugin_dir.clone(),
            search_path: PluginSources::usual_search_path(),
            enlisted: self.enlist.clone(),
        }
    }
}

impl PipelineArgs {
    /// What the flags ask for, or the `default` passes if they name none.
    pub fn request(&self, default: &str) -> anyhow::Result<Request> {
        Ok(Request {
            passes: if self.passes.is_empty() { default.into() } else { self.passes.text()? },
            skip: self.skip.clone(),
            settings: self.set.clone(),
            stop_before: self.stop_before.clone(),
            legal: false,
        })
    }
}

impl RunArgs {
    pub fn options(&self) -> RunOptions {
        RunOptions {
            jobs: self.jobs,
            time_limit: self.time_limit,
            bisect_limit: self.bisect_limit,
            verify_each: self.verify_after_each,
            verify_analyses: self.verify_analyses,
            ..RunOptions::default()
        }
    }
}

impl OptimizeArgs {
    /// Runs `pipeline`, and shows or writes all that the flags ask to see of it.
    pub fn run(
        &self,
        optimizer: &Optimizer,
        pipeline: &Pipeline,
        module: &mut Module,
        observer: &mut dyn Observer,
    ) -> anyhow::Result<Report> {
        self.run_with(optimizer, pipeline, module, self.run.options(), observer)
    }

    /// The same with `options` in place of those of the flags.
    pub fn run_with(
        &self,
        optimizer: &Optimizer,
        pipeline: &Pipeline,
        module: &mut Module,
        options: RunOptions,
        observer: &mut dyn Observer,
    ) -> anyhow::Result<Report> {
        let has_outside_plugin = optimizer.registry.plugins().iter().any(|plugin| plugin.origin != Origin::Bundled);
        let options = RunOptions { counts: options.counts || has_outside_plugin, ..options };
        let report = self.views.run(optimizer, pipeline, module, options, observer)?;
        if !pipeline.steps.is_empty() {
            idle_passes(&optimizer.registry, &report).for_each(|note| eprintln!("note: {note}"));
        }
        Ok(report)
    }
}

/// A pass that someone took the trouble to load should not fall silent unnoticed.
fn idle_passes(registry: &Registry, report: &Report) -> impl Iterator<Item = String> {
    registry.passes().filter_map(|pass| {
        let (spec, plugin) = (registry.spec(pass), registry.plugin(pass));
        if plugin.origin != Origin::Named || plugin.is_standard() || spec.kind == Kind::Analysis {
            return None;
        }
        let has_spoken = report.remarks.iter().any(|remark| remark.pass == spec.name);
        match report.passes.iter().find(|totals| totals.pass == spec.name) {
            None => Some(format!("`{0}` of {plugin} never ran; add -{0}, or see --explain", spec.name)),
            Some(totals) if totals.changes == 0 && !has_spoken => Some(format!("`{}` changed nothing", spec.name)),
            Some(_) => None,
        }
    })
}
