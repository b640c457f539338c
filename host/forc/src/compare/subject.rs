//! A prepared package, which can be built with any pipeline and run without the front end.

use anyhow::{Context, Result};
use forc_pkg::NodeIx;
use swayopt::Pipeline;
use swayopt::cli::InputArgs;
use swayopt::interpret::{self, Input, Interpreter};
use swayopt::ir::Module;

use super::cache::{Entry, Key};
use super::prepare::{Prepared, Preparer, Unit};
use crate::codegen;
use crate::compiler::back_end::{Assembled, Executable};
use crate::compiler::project::Project;
use crate::compiler::tests::Test;
use crate::convert::Spans;
use crate::optimiser::{Interface, Optimiser};
use crate::vm::{Disturbance, Installed, Machine, Observation, Run, Start};

/// Changes whenever the same bytecode would give a different [`Observation`].
const OBSERVATION_FORMAT: &str = "1";
/// Unoptimised IR takes a few steps for each unit of gas, and a test may use 100 million.
const INTERPRETER_STEPS: u64 = 1_000_000_000;

pub struct Subject<'a> {
    pub project: &'a Project,
    pub node: NodeIx,
    pub optimiser: &'a Optimiser,
    pub script_data: Vec<u8>,
    /// See [`Start::last_call_only`].
    pub last_call_only: bool,
    pub prepared: Prepared,
    entry: Entry,
    size_only: bool,
}

/// The bytecode of each unit of a [`Subject`]. Units that the comparison leaves out are empty.
pub struct Build {
    executables: Vec<Executable>,
    /// The pipeline of each unit; `None` for the stock build.
    pub pipelines: Option<Vec<Pipeline>>,
}

/// Something to run: a test, or else the script's `main`.
pub struct Case<'a> {
    pub unit: usize,
    pub test: Option<&'a Test>,
}

impl Case<'_> {
    pub fn name(&self) -> &str {
        self.test.map_or("main", |test| &test.name)
    }
}

impl<'a> Subject<'a> {
    pub fn new(
        preparer: &Preparer,
        optimiser: &'a Optimiser,
        project: &'a Project,
        node: NodeIx,
        size_only: bool,
    ) -> Result<Self> {
        let (entry, prepared) = preparer.prepare(project, node, !size_only)?;
        Ok(Self {
            project,
            node,
            optimiser,
            script_data: Vec::new(),
            last_call_only: false,
            prepared,
            entry,
            size_only,
        })
    }

    pub fn cases(&self) -> Vec<Case<'_>> {
        let prepared = &self.prepared;
        let main = prepared.deployed.filter(|_| prepared.is_script);
        let main = main.map(|unit| Case { unit, test: None });
        let tests = prepared.tests.iter().filter_map(|test| {
            let (unit, test) = (prepared.tested?, Some(test));
            Some(Case { unit, test })
        });
        let cases = main.into_iter().chain(tests);
        cases.filter(|_| !self.size_only).collect()
    }

    pub fn size(&self, build: &Build) -> Option<u64> {
        Some(build.executables[self.prepared.deployed?].bytes.len() as u64)
    }

    /// The bytes of the deployed program, or else of the library with its tests.
    pub fn size_or_of_tests(&self, build: &Build) -> Option<u64> {
        self.size(build).or_else(|| Some(build.executables[self.prepared.tested?].bytes.len() as u64))
    }

    /// The units that are measured or run.
    pub fn needed_units(&self) -> Vec<usize> {
        let mut units: Vec<_> = self.cases().iter().map(|case| case.unit).collect();
        if !units.is_empty() {
            units.extend(self.prepared.contracts.iter().map(|&(unit, _)| unit));
        }
        units.extend(self.prepared.deployed);
        units.sort_unstable();
        units.dedup();
        units
    }

    fn node_of(&self, unit: &Unit) -> Result<NodeIx> {
        let mut nodes = self.project.required(&[self.node]).into_iter();
        let node = nodes.find(|&node| self.project.name(node) == unit.package);
        node.with_context(|| format!("the cache names an unknown package, `{}`", unit.package))
    }

    pub fn stock(&self) -> Build {
        let mut executables = vec![Executable::default(); self.prepared.units.len()];
        for unit in self.needed_units() {
            executables[unit] = self.prepared.units[unit].stock.clone();
        }
        Build { executables, pipelines: None }
    }

    /// Our build, as `forc opt build` would make it.
    pub fn ours(&self) -> Result<Build> {
        self.build(|node| self.optimiser.choose(self.project, node), true)
    }

    /// Our build with `pipeline` for every package.
    pub fn with_pipeline(&self, pipeline: &Pipeline) -> Result<Build> {
        self.build(|_| Ok(pipeline.clone()), false)
    }

    /// `--check` applies only if `is_checked`.
    pub fn build(&self, choose: impl Fn(NodeIx) -> Result<Pipeline>, is_checked: bool) -> Result<Build> {
        let pipelines = self.prepared.units.iter().map(|unit| choose(self.node_of(unit)?));
        let pipelines = pipelines.collect::<Result<Vec<_>>>()?;
        let mut executables = vec![Executable::default(); pipelines.len()];
        for unit in self.needed_units() {
            let mut module = self.module(unit)?;
            match is_checked {
                true => self.optimiser.run_checked(&pipelines[unit], &mut module, || self.interface(unit))?,
                false => self.optimiser.run(&pipelines[unit], &mut module)?,
            }
            executables[unit] = self.assemble(unit, &module, Spans::OfTests)?.executable;
        }
        Ok(Build { executables, pipelines: Some(pipelines) })
    }

    /// The unoptimised IR of a unit.
    pub fn module(&self, unit: usize) -> Result<Module> {
        let unit = &self.prepared.units[unit];
        let input = InputArgs { file: Some(self.entry.path(&unit.ir_file)), ..InputArgs::default() };
        (input.read().and_then(|input| Ok(input.parse()?)))
            .context("the cached IR is unusable; delete the cache or pass --no-cache")
    }

    pub fn interface(&self, unit: usize) -> Result<Interface> {
        let unit = &self.prepared.units[unit];
        let abi = unit.abi_file.as_ref().map(|name| std::fs::read(self.entry.path(name))).transpose()?;
        Interface::new(abi.as_deref(), &unit.storage_slots)
    }

    /// `module` is the optimised IR of `unit`.
    pub fn assemble(&self, unit: usize, module: &Module, spans: Spans) -> Result<Assembled> {
        let node = self.node_of(&self.prepared.units[unit])?;
        let config = crate::compiler::back_end::config_without_package(self.project.profile.optimization_level);
        codegen::assemble_alone(module, self.project.experimental(node)?, &config, spans)
    }

    /// Runs every case, unless the same bytecode has been run before.
    pub fn observe(&self, build: &Build) -> Result<Vec<Observation>> {
        let cases = self.cases();
        if cases.is_empty() {
            return Ok(Vec::new());
        }
        let mut key =
            Key::default().with(OBSERVATION_FORMAT).with(&self.script_data).with([u8::from(self.last_call_only)]);
        for executable in &build.executables {
            key = key.with(&executable.bytes).with(serde_json::to_vec(&executable.entries)?);
        }
        self.entry.remember(key, || {
            let mut observations = Vec::new();
            for cases in cases.chunk_by(|a, b| a.unit == b.unit) {
                let machine = self.machine(build, &cases[0])?;
                for case in cases {
                    observations.push(machine.run(self.start(build, case, None)?)?.observation);
                }
            }
            Ok(observations)
        })
    }

    pub fn run(&self, build: &Build, case: &Case, disturbance: Option<Disturbance>) -> Result<Run> {
        self.machine(build, case)?.run(self.start(build, case, disturbance)?)
    }

    /// Runs `case` in our interpreter. `module` is the IR of its unit.
    pub fn interpret(&self, module: &Module, case: &Case) -> Result<interpret::Run> {
        let mut interpreter = Interpreter::new(module);
        interpreter.step_limit = INTERPRETER_STEPS;
        interpreter.storage = Interface::new(None, &self.prepared.units[case.unit].storage_slots)?.storage;
        let input = match case.test {
            None => Input { data: self.script_data.clone(), ..Input::default() },
            Some(test) => {
                let function =
                    test.site.find_in(module).with_context(|| format!("the IR has no test `{}`", test.name))?;
                Input { entry: Some(module.name_of(function).to_owned()), ..Input::default() }
            }
        };
        Ok(interpreter.run(&input))
    }

    fn start(&self, build: &Build, case: &Case, disturbance: Option<Disturbance>) -> Result<Start> {
        let executable = &build.executables[case.unit];
        let test = case.test.map(|test| executable.offset_of(test)).transpose()?;
        Ok(Start { test, disturbance, last_call_only: self.last_call_only })
    }

    /// Ids get hashed into asset ids and storage keys, so every build takes the stock build's.
    fn machine(&self, build: &Build, case: &Case) -> Result<Machine> {
        let contracts = self.prepared.contracts.iter().map(|&(unit, id)| Installed {
            id,
            storage_slots: &self.prepared.units[unit].storage_slots,
            code: &build.executables[unit].bytes,
        });
        let data = if case.test.is_none() { &self.script_data[..] } else { &[] };
        let contracts: Vec<_> = contracts.collect();
        Machine::new(&build.executables[case.unit], data, &contracts, Default::default())
    }
}
