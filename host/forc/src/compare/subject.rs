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
use crate::optimiser::Optimiser;
use crate::vm::{Installed, Machine, Observation, Run, Start};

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

    /// Our build, with `pipeline` or else with the one that `forc opt build` would choose.
    pub fn build(&self, pipeline: Option<&Pipeline>) -> Result<Build> {
        let choose = |unit| match pipeline {
            Some(pipeline) => Ok(pipeline.clone()),
            None => self.optimiser.choose(self.project, self.node_of(unit)?),
        };
        let pipelines = self.prepared.units.iter().map(choose);
        let pipelines = pipelines.collect::<Result<Vec<_>>>()?;
        let mut executables = vec![Executable::default(); pipelines.len()];
        for unit in self.needed_units() {
            executables[unit] = self.assemble(unit, &pipelines[unit], Spans::OfTests)?.executable;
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

    pub fn assemble(&self, unit: usize, pipeline: &Pipeline, spans: Spans) -> Result<Assembled> {
        let mut module = self.module(unit)?;
        self.optimiser.run(pipeline, &mut module)?;
        let node = self.node_of(&self.prepared.units[unit])?;
        let config = crate::compiler::back_end::config_without_package(self.project.profile.optimization_level);
        codegen::assemble_alone(&module, self.project.experimental(node)?, &config, spans)
    }

    /// Runs every case, unless the same bytecode has been run before.
    pub fn observe(&self, build: &Build) -> Result<Vec<Observation>> {
        let cases = self.cases();
        if cases.is_empty() {
            return Ok(Vec::new());
        }
        let mut key = Key::default().with(&self.script_data).with([u8::from(self.last_call_only)]);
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

    pub fn run(&self, build: &Build, case: &Case, frame_fill: Option<u8>) -> Result<Run> {
        self.machine(build, case)?.run(self.start(build, case, frame_fill)?)
    }

    /// Runs `case` in our interpreter. `module` is the IR of its unit.
    pub fn interpret(&self, module: &Module, case: &Case) -> Result<interpret::Run> {
        let mut interpreter = Interpreter::new(module);
        interpreter.step_limit = INTERPRETER_STEPS;
        for slot in &self.prepared.units[case.unit].storage_slots {
            interpreter.storage.insert(**slot.key(), slot.value().as_slice());
        }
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

    fn start(&self, build: &Build, case: &Case, frame_fill: Option<u8>) -> Result<Start> {
        let executable = &build.executables[case.unit];
        let test = case.test.map(|test| executable.offset_of(test)).transpose()?;
        Ok(Start { test, frame_fill, last_call_only: self.last_call_only })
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
