//! `--run`: interpret the module in place of printing it.

use std::fmt::Write;

use anyhow::{Context, bail};
use clap::Args;
use swayopt::{
    Module,
    cli::{CheckArgs, write_output},
    interpret::{DEFAULT_STEP_LIMIT, Input, Interpreter, Outcome, Storage},
};

/// Named, so that `clap` takes it for one value.
type Bytes = Vec<u8>;

#[derive(Args)]
#[command(next_help_heading = "Interpreting")]
pub struct InterpretArgs {
    /// Run the resulting module, and print its logs, storage writes and calls, then its outcome
    #[arg(long)]
    pub run: bool,
    /// The entry or test to run [default: the one that the VM starts at]
    #[arg(long, value_name = "NAME", requires = "run")]
    entry: Option<String>,
    /// The entry's next argument: a number, `true`, `false`, or bytes as 0x…
    #[arg(long = "arg", value_name = "VALUE", value_parser = argument, requires = "run")]
    arguments: Vec<Bytes>,
    /// The contract method to call
    #[arg(long, value_name = "NAME", requires = "run")]
    method: Option<String>,
    /// The encoded arguments of the method, or the data of the script or predicate
    #[arg(long, value_name = "HEX", value_parser = bytes, requires = "run")]
    data: Option<Bytes>,
    /// An encoded value in place of a configurable's default
    #[arg(long = "configurable", value_name = "NAME=HEX", value_parser = configurable, requires = "run")]
    configurables: Vec<(String, Bytes)>,
}

fn bytes(text: &str) -> anyhow::Result<Bytes> {
    Ok(hex::decode(text.strip_prefix("0x").unwrap_or(text))?)
}

fn argument(text: &str) -> anyhow::Result<Bytes> {
    match (text.parse::<bool>(), text.strip_prefix("0x")) {
        (Ok(truth), _) => Ok(vec![truth.into()]),
        (_, Some(digits)) => bytes(&format!("{}{digits}", "0".repeat(digits.len() % 2))),
        _ => Ok(text.parse::<ethnum::U256>()?.to_be_bytes().into()),
    }
}

fn configurable(text: &str) -> anyhow::Result<(String, Bytes)> {
    let (name, value) = text.split_once('=').context("expected NAME=HEX")?;
    Ok((name.to_owned(), bytes(value)?))
}

impl InterpretArgs {
    pub fn interpret(&self, module: &Module, checking: &CheckArgs, storage: Storage) -> anyhow::Result<()> {
        let tables = &module.tables;
        for (name, _) in &self.configurables {
            let mut names = tables.globals().map(|global| tables.text(tables.global(global).name));
            anyhow::ensure!(names.any(|known| known == name), "the module has no configurable `{name}`");
        }
        let mut interpreter = Interpreter::new(module);
        (interpreter.storage, interpreter.step_limit) = (storage, checking.step_limit.unwrap_or(DEFAULT_STEP_LIMIT));
        let run = interpreter.run(&Input {
            entry: self.entry.clone(),
            arguments: self.arguments.clone(),
            method: self.method.clone(),
            data: self.data.clone().unwrap_or_default(),
            configurables: self.configurables.clone(),
            seed: checking.seed,
        });
        if let Some((what, function)) = &run.undefined {
            anstream::eprintln!("warning: passes need not preserve this run: it made {what}, in `{function}`");
        }
        let mut lines = String::new();
        run.events.iter().try_for_each(|event| writeln!(lines, "{event}"))?;
        let place = if run.ended_in.is_empty() { String::new() } else { format!(" (in `{}`)", run.ended_in) };
        match &run.outcome {
            Outcome::Unsupported(_) => write_output(None, lines).and_then(|()| bail!("{}{place}", run.outcome)),
            Outcome::OutOfSteps => {
                write_output(None, lines).and_then(|()| bail!("{}{place}; --step-limit raises it", run.outcome))
            }
            Outcome::Return(word) | Outcome::Revert(word) if word.unspecified != 0 => {
                anstream::eprintln!("warning: this word depends on unwritten bytes, an address or the gas left");
                write_output(None, format!("{lines}{}\n", run.outcome))
            }
            outcome => write_output(None, format!("{lines}{outcome}\n")),
        }
    }
}
