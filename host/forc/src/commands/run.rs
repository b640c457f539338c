//! `forc opt run`

use anyhow::{Context, Result, bail, ensure};
use forc::cli::shared::PrintAsmCliOpt;
use sway_core::OptLevel;
use sway_features::ExperimentalFeatures;
use swayopt::Optimizer;
use swayopt::cli::{CheckArgs, InputArgs, OptimizeArgs, TargetName};
use swayopt::interpret::{Input, Interpreter};

use super::shared::parse_hex;
use crate::agreement::{self, Agreement};
use crate::codegen;
use crate::compiler::back_end::config_without_package;
use crate::convert::Spans;
use crate::optimiser::{Interface, Optimiser};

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
    /// Run exactly the passes of the `// passes:` line that opens the file, as `forc opt fuzz` writes it.
    #[arg(long, conflicts_with_all = ["passes", "passes-file"])]
    replay: bool,
    #[command(flatten)]
    opt: OptimizeArgs,
    #[command(flatten)]
    checking: CheckArgs,
}

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    let optimiser = Optimiser::new(host, &command.opt).checking(&command.checking);
    ensure!(command.input.target == TargetName::Fuel, "only the target `fuel` can be run");
    let input = command.input.read()?;
    let pipeline = if command.replay {
        let passes = swayopt::check::header(&input.bytes, "passes");
        optimiser.host.plan_text(passes.with_context(|| format!("{} has no `// passes:` line", input.name))?)?
    } else {
        optimiser.plan(&optimiser.choice_or("O0")?)?
    };
    let mut module = input.parse()?;
    let (entry, data) = (command.entry.as_deref(), command.script_data.as_deref().unwrap_or_default());
    let expected = command.against_interpreter.then(|| {
        Interpreter::new(&module).run(&Input { entry: command.entry.clone(), data: data.to_vec(), ..Input::default() })
    });
    optimiser.run_checked(&pipeline, &mut module, || Ok(Interface::default()))?;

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
