//! `forc opt run`

use anyhow::{Result, bail, ensure};
use forc::cli::shared::PrintAsmCliOpt;
use sway_core::OptLevel;
use sway_features::ExperimentalFeatures;
use swayopt::Optimizer;
use swayopt::cli::{InputArgs, OptimizeArgs, TargetName};
use swayopt::interpret::{Input, Interpreter};

use super::shared::parse_hex;
use crate::agreement::{self, Agreement};
use crate::codegen;
use crate::compiler::back_end::config_without_package;
use crate::convert::Spans;
use crate::optimiser::Optimiser;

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
    /// Fail unless the run agrees with our interpreter on the IR as given.
    #[arg(long)]
    against_interpreter: bool,
    #[command(flatten)]
    opt: OptimizeArgs,
}

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    let optimiser = Optimiser::new(host, &command.opt);
    let pipeline = optimiser.plan(&optimiser.choice_or("O0")?)?;
    ensure!(command.input.target == TargetName::Fuel, "only the target `fuel` can be run");
    let mut module = command.input.read()?.parse()?;
    let (entry, data) = (command.entry.as_deref(), command.script_data.as_deref().unwrap_or_default());
    let expected = command.against_interpreter.then(|| {
        Interpreter::new(&module).run(&Input { entry: command.entry.clone(), data: data.to_vec(), ..Input::default() })
    });
    optimiser.run(&pipeline, &mut module)?;

    let config = config_without_package(if command.debug_back_end { OptLevel::Opt0 } else { OptLevel::Opt1 })
        .with_print_asm(PrintAsmCliOpt::from(&command.asm).0)
        .with_print_bytecode(command.bytecode, false);
    let executable = codegen::assemble_alone(&module, ExperimentalFeatures::default(), &config, Spans::All)?.executable;
    let run = crate::standalone::run(&module, &executable, entry, data)?;
    let seen = &run.observation;
    let mut lines: String = seen.effects.iter().map(|effect| format!("{effect}\n")).collect();
    lines += &format!("{} ({} gas, {} bytes)\n", seen.outcome, seen.gas, executable.bytes.len());
    swayopt::cli::write_output(None, lines)?;
    match expected.map(|expected| agreement::judge(&expected, &run)) {
        Some(Agreement::Disagrees(how)) => bail!("the FuelVM and the interpreter disagree\n{how}"),
        Some(Agreement::Unproven(why)) => bail!("the interpreter's run proves nothing: {why}"),
        Some(Agreement::Agrees) | None => Ok(()),
    }
}
