//! The `opt` command.

mod fuzz;
mod install;
mod new;
mod optimise;
mod reduce;
mod run;
mod test;
mod tune;

use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use swayopt::{
    Optimizer,
    cli::{self, write_output},
    plugins::{ABI_VERSION, HOST_VERSION, last_words},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Optimise Sway IR, with passes that are plugins
#[derive(Parser)]
#[command(name = "opt", version = format!("{HOST_VERSION} (swayopt, plugin ABI {ABI_VERSION})"))]
#[command(override_usage = "opt [-LEVEL | -PASS]... [OPTIONS] [FILE]\n       opt <COMMAND>")]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    optimise: optimise::Optimise,
}

#[derive(Subcommand)]
enum Command {
    /// Check passes on generated programs, and shrink any failure
    Fuzz(fuzz::Fuzz),
    /// Shrink a module and a pipeline while they still fail
    Reduce(reduce::Reduce),
    /// Search for the passes and options that suit some modules best
    Tune(tune::Tune),
    /// Run files of IR that state their own passes and outcome
    Test(test::Test),
    /// Create a plugin crate with a working pass and its test
    New {
        /// The folder to create, whose last part names the plugin and its pass
        #[arg(value_name = "NAME")]
        folder: PathBuf,
    },
    /// Show a plugin's manifest and whether this host accepts it, without running its code
    Inspect { file: PathBuf },
    /// Copy a plugin to your own folder of plugins, where every command finds its passes
    Install { file: PathBuf },
    /// Remove an installed plugin
    Uninstall { name: String },
    /// Print a script that completes flags and passes in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    last_words::install();
    match cli::parse::<Cli>(std::env::args_os()).and_then(|(cli, optimizer)| run(cli, &optimizer)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::print_error(&error);
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli, optimizer: &Optimizer) -> anyhow::Result<()> {
    match cli.command {
        None => cli.optimise.run(optimizer),
        Some(Command::Fuzz(fuzz)) => fuzz.run(optimizer),
        Some(Command::Reduce(reduce)) => reduce.run(optimizer),
        Some(Command::Tune(tune)) => tune.run(optimizer),
        Some(Command::Test(test)) => test.run(optimizer),
        Some(Command::New { folder }) => new::create(&folder, optimizer),
        Some(Command::Inspect { file }) => install::inspect(&file),
        Some(Command::Install { file }) => install::install(&file),
        Some(Command::Uninstall { name }) => install::uninstall(&name),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            let mut command = cli::with_pass_flags(Cli::command(), &optimizer.registry);
            clap_complete::generate(shell, &mut command, "opt", &mut script);
            write_output(None, script)
        }
    }
}
