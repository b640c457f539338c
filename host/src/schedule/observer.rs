//! A way to watch a run without changing it.

use swayopt_plugin::FunctionId;

use crate::{Module, cli::write_output, pipeline::PassStep, plugins::Plugin, report::Measure, text};

/// One step of the pipeline, on all the functions that it reaches.
pub struct PassEvent<'a> {
    pub step: &'a PassStep,
    pub plugin: &'a Plugin,
    /// The functions that it edited, added or erased. Empty before it runs.
    pub changed: &'a [FunctionId],
    /// Whether it changed a signature, a global or the list of functions.
    pub changed_declarations: bool,
    /// What it added to the cost, if the run estimates costs.
    pub growth: Measure,
}

impl PassEvent<'_> {
    pub fn has_changed(&self) -> bool {
        self.changed_declarations || !self.changed.is_empty()
    }
}

/// Sees the whole module around each pass. An error from it ends the run. `()` watches nothing.
///
/// Watching makes all functions finish one pass before any starts the next. That is slower, but it
/// adds no barrier, so the output stays the same.
pub trait Observer {
    /// Whether `before` and `after` are to be called.
    fn watches(&self) -> bool {
        true
    }

    fn before(&mut self, _event: &PassEvent<'_>, _module: &Module) -> anyhow::Result<()> {
        Ok(())
    }

    fn after(&mut self, _event: &PassEvent<'_>, _module: &Module) -> anyhow::Result<()> {
        Ok(())
    }

    /// Carries out the `print` step.
    fn print(&mut self, module: &Module) -> anyhow::Result<()> {
        write_output(None, text::print(module))
    }
}

impl Observer for () {
    fn watches(&self) -> bool {
        false
    }
}
