//! `forc opt`: the stock Sway front end and back end, with swayopt between them.

mod agreement;
mod artefacts;
mod build;
mod codegen;
mod commands;
mod compare;
mod compiler;
mod convert;
mod crash;
mod files;
mod manifest;
mod optimiser;
mod record;
mod standalone;
mod vm;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use forc_tracing::{TracingSubscriberOptions, TracingWriter};
use swayopt::plugins::{ABI_VERSION, last_words};
use tracing::metadata::LevelFilter;

/// forc's exit code for a failed test.
const TESTS_FAILED: u8 = 101;

/// Build, test and measure Sway packages through the swayopt optimiser.
#[derive(Parser)]
#[command(name = "forc-opt", bin_name = "forc opt", version = version())]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Say more; twice for everything.
    #[arg(short, long, action = clap::ArgAction::Count, global = true)]
    verbose: u8,
    /// Print no progress and no diagnostics.
    #[arg(short, long, global = true)]
    silent: bool,
    /// The least severe kind of message to print.
    #[arg(short = 'L', long, global = true)]
    log_level: Option<LevelFilter>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Compile a package or workspace, as `forc build` does.
    #[command(visible_alias = "b")]
    Build(commands::build::Command),
    /// Run unit tests, as `forc test` does. Writes no artefacts.
    #[command(visible_alias = "t")]
    Test(commands::test::Command),
    /// Build packages with the stock compiler and with ours, run both, and show size and gas.
    ///
    /// Fails if any test or script differs in outcome, returned data, logs, transfers or storage.
    Compare(commands::compare::Command),
    /// Print a package's IR: unoptimised, unless passes or --stop-before are given.
    Ir(commands::ir::Command),
    /// Optimise a script's IR, compile it, and run it on the FuelVM.
    Run(commands::run::Command),
    /// Run generated programs through the passes and the back end, and check them on the FuelVM.
    Fuzz(commands::fuzz::Command),
    /// Search for the pipeline that gives a package the least gas or size, and print it.
    Tune(commands::tune::Command),
    /// Time our passes beside the stock compiler's, on the same IR.
    Speed(commands::speed::Command),
    /// Print the id that each contract gets from our build.
    ContractId(commands::identify::ContractId),
    /// Print the root that each predicate gets from our build.
    PredicateRoot(commands::identify::Package),
    /// Rebuild from the sources as a build record says, and check that the bytecode is the same.
    ///
    /// A record never causes a plugin to be loaded: name the build's own plugins again.
    Verify(commands::verify::Command),
    /// Print a script that completes flags and passes in a shell.
    Completions { shell: clap_complete::Shell },
}

/// The TypeScript SDK takes the first version number here for forc's.
fn version() -> String {
    format!("{} (forc), swayopt {}, plugin ABI {ABI_VERSION}", compiler::FORC_VERSION, env!("CARGO_PKG_VERSION"))
}

fn run() -> Result<()> {
    let (cli, host) = swayopt::cli::parse::<Cli>(std::env::args_os())?;
    // These commands own standard output, and those that build many times keep forc's chatter out.
    let (writer, quiet) = match cli.command {
        Command::Compare(_) | Command::Tune(_) | Command::Speed(_) => {
            (TracingWriter::Stderr, cli.verbose == 0 && !cli.silent)
        }
        Command::Ir(_) | Command::Run(_) => (TracingWriter::Stderr, false),
        _ => (TracingWriter::Stdio, false),
    };
    forc_tracing::init_tracing_subscriber(TracingSubscriberOptions {
        verbosity: Some(cli.verbose),
        silent: Some(cli.silent),
        log_level: cli.log_level.or(quiet.then_some(LevelFilter::ERROR)),
        writer_mode: Some(writer),
        regex_filter: None,
    });
    match &cli.command {
        Command::Build(command) => commands::build::run(command, host),
        Command::Test(command) => commands::test::run(command, host),
        Command::Compare(command) => commands::compare::run(command, host),
        Command::Ir(command) => commands::ir::run(command, host),
        Command::Run(command) => commands::run::run(command, host),
        Command::Fuzz(command) => commands::fuzz::run(command, host),
        Command::Tune(command) => commands::tune::run(command, host),
        Command::Speed(command) => commands::speed::run(command, host),
        Command::ContractId(command) => commands::identify::contract_id(command, host),
        Command::PredicateRoot(command) => commands::identify::predicate_root(command, host),
        Command::Verify(command) => commands::verify::run(command, host),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            let mut command = swayopt::cli::with_pass_flags(Cli::command(), &host.registry);
            clap_complete::generate(*shell, &mut command, "forc-opt", &mut script);
            swayopt::cli::write_output(None, script)
        }
    }
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    last_words::install();
    let worker = std::thread::Builder::new().stack_size(compiler::STACK_BYTES);
    let result = worker.spawn(|| crash::guard("forc-opt", run)).map_err(Into::into);
    match result.and_then(|worker| worker.join().expect("the guard catches every panic")) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            swayopt::cli::print_error(&error);
            if error.is::<commands::test::TestsFailed>() { TESTS_FAILED.into() } else { ExitCode::FAILURE }
        }
    }
}
