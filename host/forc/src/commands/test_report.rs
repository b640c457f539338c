//! Prints test results in the lines that `forc test` uses, so that scripts can read either.

use std::time::Duration;

use anyhow::Result;
use forc_util::ansiterm::Colour;
use forc_util::tx_utils::{decode_fuel_vm_log_data, format_log_receipts, revert_info_from_receipts};
use fuel_abi_types::abi::program::{ErrorPosition, ProgramABI};
use fuel_abi_types::revert_info::RevertKind;
use fuel_tx::Receipt;
use tracing::info;

use crate::compiler::tests::Test;
use crate::vm::{Outcome, Run};

const INDENT: &str = "           ";

// What to show under each test. A failure shows all of it.
#[derive(clap::Args)]
pub struct Details {
    /// Print decoded logs.
    #[arg(long, short)]
    logs: bool,
    /// Print log receipts as JSON.
    #[arg(long)]
    raw_logs: bool,
    /// Indent the JSON of --raw-logs.
    #[arg(long)]
    pretty: bool,
    /// Print revert codes, panic messages and backtraces.
    #[arg(long)]
    reverts: bool,
    /// Print the output of `__dbg`.
    #[arg(long)]
    dbgs: bool,
}

pub struct Ran<'a> {
    pub test: &'a Test,
    pub run: Run,
    pub duration: Duration,
}

impl Ran<'_> {
    fn passed(&self) -> bool {
        self.test.expectation.is_met_by(&self.run.observation.outcome)
    }
}

/// Returns whether every test passed.
pub fn report(results: &[Ran], abi: &ProgramABI, details: &Details) -> Result<bool> {
    let verdict = |passed, word| match passed {
        true => Colour::Green.paint(word),
        false => Colour::Red.paint("FAILED"),
    };
    for ran in results {
        let (name, gas) = (&ran.test.name, ran.run.observation.gas);
        info!("      test {name} ... {} ({:?}, {gas} gas)", verdict(ran.passed(), "ok"), ran.duration);
        details.print(&ran.run, abi)?;
    }

    let failures: Vec<_> = results.iter().filter(|ran| !ran.passed()).collect();
    if !failures.is_empty() {
        info!("\n   {}", Colour::Red.paint("failures:"));
    }
    for Ran { test, run, .. } in &failures {
        info!("      test {}, {:?}:{}", test.name, test.site.file, test.line);
        Details::ALL.print(run, abi)?;
        info!("\n");
    }
    info!(
        "\ntest result: {}. {} passed; {} failed; finished in {:?}",
        verdict(failures.is_empty(), "OK"),
        results.len() - failures.len(),
        failures.len(),
        results.iter().map(|ran| ran.duration).sum::<Duration>()
    );
    Ok(failures.is_empty())
}

impl Details {
    const ALL: Self = Self { logs: true, raw_logs: true, pretty: true, reverts: true, dbgs: true };

    fn print(&self, run: &Run, abi: &ProgramABI) -> Result<()> {
        let is_log = |r: &&Receipt| matches!(r, Receipt::Log { .. } | Receipt::LogData { .. });
        let logs: Vec<_> = run.receipts.iter().filter(is_log).cloned().collect();
        if self.reverts {
            print_revert(&run.observation.outcome, &logs, abi);
        }
        if self.dbgs && !run.debug_output.is_empty() {
            info!("{INDENT}debug output:");
            run.debug_output.iter().for_each(|call| call.apply());
        }
        if self.logs && !logs.is_empty() {
            info!("{INDENT}decoded log values:");
            for log in &logs {
                let (Some(id), Some(data)) = (log.rb(), log.data()) else { continue };
                // A called contract logs types that this package's ABI does not list.
                match decode_fuel_vm_log_data(&id.to_string(), data, abi) {
                    Ok(decoded) => info!("{}, log rb: {id}", decoded.value),
                    Err(_) => info!("0x{}, log rb: {id}", hex::encode(data)),
                }
            }
        }
        if self.raw_logs && !logs.is_empty() {
            info!("{INDENT}raw logs:\n{}", format_log_receipts(&logs, self.pretty)?);
        }
        Ok(())
    }
}

fn print_revert(outcome: &Outcome, logs: &[Receipt], abi: &ProgramABI) {
    let Some(code) = outcome.revert_code() else { return };
    info!("{INDENT}revert code: {code:x}");
    let place =
        |at: &ErrorPosition| format!("in {}, at {}, {}:{}:{}", at.function, at.pkg, at.file, at.line, at.column);
    let mut facts = Vec::new();
    match (outcome, revert_info_from_receipts(logs, Some(abi), Some(code)).map(|info| info.kind)) {
        (Outcome::Trap(reason), _) => facts.push(format!("VM trap:       {reason}")),
        (_, Some(RevertKind::KnownErrorSignal { err_msg })) => {
            facts.push(format!("error message: {err_msg}"));
        }
        (_, Some(RevertKind::Panic { err_msg, err_val, pos, backtrace })) => {
            facts.extend(err_msg.map(|message| format!("panic message: {message}")));
            facts.extend(err_val.map(|value| format!("panic value:   {value}")));
            facts.push(format!("panicked:      {}", place(&pos)));
            let written = backtrace.iter().filter(|call| !call.pos.function.ends_with("__entry"));
            facts.extend(written.map(|call| format!("called:        {}", place(&call.pos))));
        }
        (_, Some(RevertKind::RawRevert) | None) => {}
    }
    for (index, fact) in facts.iter().enumerate() {
        info!("{INDENT} {} {fact}", if index + 1 == facts.len() { "└─" } else { "├─" });
    }
}
