//! Chooses each package's pipeline, and runs it.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail};
use forc_pkg::NodeIx;
use fuel_tx::StorageSlot;
use serde::{Deserialize, Serialize};
use sway_core::OptLevel;
use swayopt::check::Abi;
use swayopt::cli::{CheckArgs, OptimizeArgs};
use swayopt::interpret::Storage;
use swayopt::ir::Module;
use swayopt::pipeline::Step;
use swayopt::plugins::Origin;
use swayopt::{Observer, Optimizer, Pipeline, Request};

use crate::compiler::project::Project;
use crate::manifest;

const DEBUG_LEVEL: &str = "O1";
const RELEASE_LEVEL: &str = "O2";

pub struct Optimiser {
    pub host: Optimizer,
    args: OptimizeArgs,
    checking: CheckArgs,
    notes_idle_passes: bool,
}

/// A pipeline as someone asked for it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Choice {
    pub passes: String,
    pub skip: Vec<String>,
    pub set: Vec<String>,
    pub stop_before: Option<String>,
}

/// What a check needs to get past a method's first lines.
#[derive(Default)]
pub struct Interface {
    pub abi: Option<Abi>,
    pub storage: Storage,
}

impl Interface {
    pub fn new(json_abi: Option<&[u8]>, slots: &[StorageSlot]) -> Result<Self> {
        let mut storage = Storage::default();
        slots.iter().for_each(|slot| storage.insert(**slot.key(), slot.value().as_slice()));
        Ok(Self { abi: json_abi.map(Abi::from_json).transpose()?, storage })
    }
}

impl Optimiser {
    pub fn new(host: Optimizer, args: &OptimizeArgs) -> Self {
        Self { host, args: args.clone(), checking: CheckArgs::default(), notes_idle_passes: true }
    }

    /// For a caller that uses the cores itself, and in whose many modules a pass is often idle.
    pub fn for_many_builds(host: Optimizer, args: &OptimizeArgs) -> Self {
        let mut optimiser = Self::new(host, args);
        optimiser.args.run.jobs = Some(NonZeroUsize::MIN);
        optimiser.notes_idle_passes = false;
        optimiser
    }

    pub fn checking(self, checking: &CheckArgs) -> Self {
        Self { checking: checking.clone(), ..self }
    }

    /// The passes of the command line, or else `default`.
    pub fn choice_or(&self, default: &str) -> Result<Choice> {
        let Request { passes, skip, settings, stop_before, .. } = self.args.pipeline.request(default)?;
        Ok(Choice { passes, skip, set: settings, stop_before })
    }

    /// The passes of the command line, or else those of the manifest, or else the profile's level.
    pub fn choice(&self, project: &Project, node: NodeIx) -> Result<Choice> {
        let level = match project.profile.optimization_level {
            OptLevel::Opt0 => DEBUG_LEVEL,
            OptLevel::Opt1 => RELEASE_LEVEL,
        };
        let declared = manifest::choice(project.manifest(node), &project.profile.name, level)?;
        let mut choice = self.choice_or(&declared.passes)?;
        if self.args.pipeline.passes.is_empty() {
            choice.skip.splice(..0, declared.skip);
            choice.set.splice(..0, declared.set);
        }
        Ok(choice)
    }

    pub fn choose(&self, project: &Project, node: NodeIx) -> Result<Pipeline> {
        let choice = self.choice(project, node)?;
        if !self.args.pipeline.passes.is_empty() {
            return self.plan(&choice);
        }
        let pipeline = self.plan_from_file(&choice);
        pipeline.with_context(|| format!("in the pipeline of `{}`", project.name(node)))
    }

    pub fn parse(&self, passes: &str) -> Result<Pipeline> {
        self.plan(&Choice { passes: passes.to_owned(), ..Choice::default() })
    }

    /// Whatever was chosen, the mandatory passes and the check of the back end's rules come last.
    pub fn plan(&self, choice: &Choice) -> Result<Pipeline> {
        Ok(self.host.plan(&Request {
            passes: choice.passes.clone(),
            skip: choice.skip.clone(),
            settings: choice.set.clone(),
            stop_before: choice.stop_before.clone(),
            legal: true,
        })?)
    }

    /// For a choice that a stranger may have written. Running a pass loads its library, so the
    /// pass must be bundled, or come from a plugin that this command names.
    pub fn plan_from_file(&self, choice: &Choice) -> Result<Pipeline> {
        let pipeline = self.plan(choice)?;
        let registry = &self.host.registry;
        for step in Step::passes(&pipeline.steps) {
            let plugin = registry.plugin(step.pass);
            if !matches!(plugin.origin, Origin::Bundled | Origin::Named) {
                let (pass, plugin) = (&registry.spec(step.pass).name, &plugin.manifest.name);
                bail!("the pass `{pass}` is native code of the plugin `{plugin}`; to run it, pass --enlist {plugin}");
            }
        }
        Ok(pipeline)
    }

    pub fn run(&self, pipeline: &Pipeline, module: &mut Module) -> Result<()> {
        self.run_observed(pipeline, module, &mut ())
    }

    /// Under `--check`, checks each pass on calls that fit the program's `interface`.
    pub fn run_checked(
        &self,
        pipeline: &Pipeline,
        module: &mut Module,
        interface: impl FnOnce() -> Result<Interface>,
    ) -> Result<()> {
        // A library without tests has no code.
        if !self.checking.check || module.tables.functions().is_empty() {
            return self.run(pipeline, module);
        }
        let Interface { abi, storage } = interface()?;
        let options = self.checking.options(abi, storage);
        self.checking.run(&options, module, |module, observer| self.run_observed(pipeline, module, observer))
    }

    fn run_observed(&self, pipeline: &Pipeline, module: &mut Module, observer: &mut dyn Observer) -> Result<()> {
        if self.notes_idle_passes {
            self.args.run(&self.host, pipeline, module, observer)?;
        } else {
            self.args.views.run(&self.host, pipeline, module, self.args.run.options(), observer)?;
        }
        Ok(())
    }

    pub fn plugin_hashes(&self) -> Result<BTreeMap<String, String>> {
        let plugins = self.host.registry.plugins().iter();
        let usable = plugins.filter(|plugin| matches!(plugin.origin, Origin::Bundled | Origin::Named));
        usable.map(|plugin| Ok((plugin.manifest.name.clone(), plugin.sha256()?))).collect()
    }
}
