//! The library's front door.

use std::fmt;

use crate::{
    Module, Observer, Pipeline, Report, Request, RunOptions,
    pipeline::PipelineError,
    plugins::{LoadError, PluginSources, Registry},
    schedule::{self, Threads},
    verify::Invalid,
};

/// Optimises `module` with the bundled plugins. `passes` is a level, such as `"O2"`, or any other pipeline.
///
/// ```
/// let mut module = swayopt::text::parse_str("script { entry fn main() -> u64 { entry(): v0 = const u64 7 ret u64 v0 } }")?;
/// swayopt::optimize(&mut module, "O2")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn optimize(module: &mut Module, passes: &str) -> Result<Report, Error> {
    Optimizer::bundled()?.optimize(module, passes)
}

/// A set of plugins, ready to run pipelines. Many threads may use one at once.
pub struct Optimizer {
    pub registry: Registry,
    threads: Threads,
}

impl Optimizer {
    pub fn new(sources: &PluginSources) -> Result<Self, Error> {
        Ok(Self { registry: Registry::load(sources)?, threads: Threads::default() })
    }

    pub fn bundled() -> Result<Self, Error> {
        Self::new(&PluginSources::default())
    }

    pub fn plan(&self, request: &Request) -> Result<Pipeline, Error> {
        Ok(Pipeline::plan(&self.registry, request)?)
    }

    pub fn plan_text(&self, passes: &str) -> Result<Pipeline, Error> {
        self.plan(&Request::new(passes))
    }

    /// Plans `passes`, and runs them with the default options.
    pub fn optimize(&self, module: &mut Module, passes: &str) -> Result<Report, Error> {
        self.run(module, &self.plan_text(passes)?, &RunOptions::default(), &mut ())
    }

    /// Runs a pipeline that this optimiser planned. After an error, `module` is as the failing pass left it.
    pub fn run(
        &self,
        module: &mut Module,
        pipeline: &Pipeline,
        options: &RunOptions,
        observer: &mut dyn Observer,
    ) -> Result<Report, Error> {
        schedule::run(&self.registry, &self.threads, module, pipeline, options, observer)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Pipeline(#[from] PipelineError),
    #[error("the module is invalid: {0}")]
    InvalidInput(Invalid),
    #[error("{0}")]
    Pass(Box<PassFailure>),
    #[error("a bundled pass left invalid IR: {0}; --verify-after-each names the pass")]
    InvalidOutput(Invalid),
    #[error(transparent)]
    Observer(anyhow::Error),
}

/// What a pass did wrong, and where.
#[derive(Debug)]
pub struct PassFailure {
    pub pass: String,
    /// The plugin's name and file.
    pub plugin: String,
    pub function: Option<String>,
    pub cause: Cause,
}

#[derive(Debug)]
pub enum Cause {
    Panicked(String),
    /// It gave up, or the host refused one of its requests.
    Failed(String),
    LeftInvalid(Invalid),
    /// It is an analysis whose cached result differs from a fresh one, last edited by that pass.
    Stale {
        after: Option<String>,
    },
}

impl fmt::Display for PassFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.function.as_ref().map(|name| format!(" in function `{name}`")).unwrap_or_default();
        write!(out, "pass `{}` of plugin {} ", self.pass, self.plugin)?;
        match &self.cause {
            Cause::Panicked(message) => write!(out, "panicked{place}: {message}"),
            Cause::Failed(reason) => write!(out, "failed{place}: {reason}"),
            Cause::LeftInvalid(invalid) => write!(out, "left invalid IR: {invalid}"),
            Cause::Stale { after: Some(editor) } => write!(out, "has a stale result{place} after `{editor}`"),
            Cause::Stale { after: None } => write!(out, "gives two results for the same IR{place}"),
        }
    }
}
