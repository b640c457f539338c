//! `forc opt run`

use anyhow::{Context, Result, ensure};
use forc::cli::shared::PrintAsmCliOpt;
use sway_core::OptLevel;
use sway_features::ExperimentalFeatures;
use swayopt::Optimizer;
use swayopt::cli::{InputArgs, OptimizeArgs, TargetName};
use swayopt_plugin::{FunctionId, ModuleKind};

use super::shared::parse_hex;
use crate::codegen;
use crate::compiler::back_end::config_without_package;
use crate::convert::Spans;
use crate::optimiser::Optimiser;
use crate::vm::{Machine, Start};

#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    input: InputArgs,
    /// Run this entry function, such as a test, in place of the first.
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// The script's input.
    #[arg(long, value_name = "HEX", value_parser = |text: &str| parse_hex(text).map(Box::<[u8]>::from))]
    script_data: Option<Box<[u8]>>,
    /// Print the assembly at this stage of the back end.
    #[arg(long, value_name = "STAGE", value_parser = PrintAsmCliOpt::CLI_OPTIONS)]
    asm: Vec<String>,
    /// Print the bytecode, with offsets.
    #[arg(long)]
    bytecode: bool,
    /// Run the back end as a debug build does, with one round of its own passes.
    #[arg(long)]
    debug_back_end: bool,
    #[command(flatten)]
    opt: OptimizeArgs,
}

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    let optimiser = Optimiser::new(host, &command.opt);
    let pipeline = optimiser.plan(&optimiser.choice_or("O0")?)?;
    ensure!(command.input.target == TargetName::Fuel, "only the target `fuel` can be run");
    let input = command.input.read()?;
    let mut module = input.parse()?;
    ensure!(
        module.tables.module_kind() == ModuleKind::SCRIPT || command.entry.is_some(),
        "{} is not a script; name one of its tests with --entry",
        input.name
    );
    optimiser.run(&pipeline, &mut module)?;

    let is_entry = |id: &&FunctionId| module.tables.signature(**id).is_entry();
    let mut entries = module.tables.functions().iter().filter(is_entry);
    let entry = match &command.entry {
        Some(name) => {
            let position = entries.position(|&id| module.name_of(id) == name);
            Some(position.with_context(|| format!("no entry function is named `{name}`"))?)
        }
        None => entries.next().map(|_| None).context("the script has no entry function")?,
    };

    let config = config_without_package(if command.debug_back_end { OptLevel::Opt0 } else { OptLevel::Opt1 })
        .with_print_asm(PrintAsmCliOpt::from(&command.asm).0)
        .with_print_bytecode(command.bytecode, false);
    let assembled = codegen::assemble_alone(&module, ExperimentalFeatures::default(), &config, Spans::All)?;
    let script = assembled.executable;
    let data = command.script_data.as_deref().unwrap_or_default();
    let start = Start { test: entry.map(|position| script.entries[position].byte_offset), ..Start::default() };
    let seen = Machine::new(&script, data, &[], Default::default())?.run(start)?.observation;
    let mut lines: String = seen.effects.iter().map(|effect| format!("{effect}\n")).collect();
    lines += &format!("{} ({} gas, {} bytes)\n", seen.outcome, seen.gas, script.bytes.len());
    swayopt::cli::write_output(None, lines)
}
