//! The `opt` command.

#![no_main]

mod fuzz;
mod install;
mod new;
mod optimise;
mod reduce;
mod run;
mod start;
mod test;
mod tune;

use std::{ffi::OsString, mem::ManuallyDrop, path::PathBuf};

use clap::{CommandFactory, Parser, Subcommand};
use swayopt::{
    Optimizer,
    cli::{self, write_output},
    plugins::{ABI_VERSION, HOST_VERSION},
};

/// Optimise Sway IR, with passes that are plugins
#[derive(Parser)]
#[command(name = "opt", version = format!("{HOST_VERSION} (swayopt, plugin ABI {ABI_VERSION})"))]
#[command(override_usage = "opt [-LEVEL | -PASS]... [OPTIONS] [FILE]\n       opt <COMMAND>")]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
struct Cli<Commands: Subcommand = Command> {
    #[command(subcommand)]
    command: Option<Commands>,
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

/// Stands for the subcommands where none is named or shown, since declaring their flags slows every start.
#[derive(Subcommand)]
enum NoCommand {}

/// Gives the exit status.
fn main(args: Vec<OsString>) -> i32 {
    let needs_commands = |word: &str| Command::has_subcommand(word) || cli::asks_for_help(word);
    let outcome = if args.iter().filter_map(|arg| arg.to_str()).any(needs_commands) {
        cli::parse::<Cli>(args).and_then(|(cli, optimizer)| run(cli, &ManuallyDrop::new(optimizer)))
    } else {
        cli::parse::<Cli<NoCommand>>(args).and_then(|(cli, optimizer)| cli.optimise.run(&ManuallyDrop::new(optimizer)))
    };
    outcome.inspect_err(cli::print_error).is_err().into()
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
            let mut command = cli::with_pass_flags(<Cli>::command(), &optimizer.registry);
            clap_complete::generate(shell, &mut command, "opt", &mut script);
            write_output(None, script)
        }
    }
}
