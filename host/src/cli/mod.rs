//! The parts of a command line that `opt` and `forc-opt` share.

mod args;
mod checking;
mod flags;
mod input;
mod listing;
mod output;
mod tuning;
mod views;

use std::ffi::OsString;

pub use args::{OptimizeArgs, PipelineArgs, PluginArgs, RunArgs};
pub use checking::{CheckArgs, PackageFiles, Reproducer};
use clap::{Command, Parser};
pub use input::{Input, InputArgs, TargetName};
pub use listing::{list_passes, list_plugins, with_pass_flags};
pub use output::{write_file, write_output};
pub use tuning::TuneArgs;
pub use views::ViewArgs;

use crate::{Optimizer, plugins::PluginSources};

/// Loads the plugins that `args` name, and then parses `args`, in which their passes are flags.
///
/// Like `clap`, it ends the process after `--help` or a usage error.
pub fn parse<Cli: Parser>(args: impl IntoIterator<Item = OsString>) -> anyhow::Result<(Cli, Optimizer)> {
    let args: Vec<_> = args.into_iter().collect();
    let mut command = Cli::command();
    let words = flags::classify(&command, &args);
    // A command that takes no plugins, such as one that removes a broken plugin, must not read them.
    let takes_plugins = flags::takes(&command, &words, "load");
    let sources = if flags::names_only_files(&command, &words) {
        PluginSources { without_bundled: true, ..PluginSources::default() }
    } else if takes_plugins {
        flags::plugin_sources(&words)
    } else {
        PluginSources::default()
    };
    let optimizer = Optimizer::new(&sources)?;

    let rewritten = flags::rewrite(&command, &words, &optimizer.registry)?;
    if args.iter().filter_map(|arg| arg.to_str()).any(asks_for_help) {
        command = with_pass_help(command, &list_passes(&optimizer.registry));
    }
    let cli = Cli::from_arg_matches(&command.get_matches_from(rewritten));
    Ok((cli.unwrap_or_else(|error| error.exit()), optimizer))
}

/// Whether `word` on a command line may make `clap` print help.
pub fn asks_for_help(word: &str) -> bool {
    ["-h", "--help", "help"].contains(&word)
}

/// Prints `error` and its causes on one line of standard error, or as the snippet that it is.
pub fn print_error(error: &anyhow::Error) {
    match error.downcast_ref::<crate::text::Diagnostic>() {
        Some(diagnostic) => anstream::eprintln!("{diagnostic}"),
        None => anstream::eprintln!("\x1b[1;31merror:\x1b[0m {error:#}"),
    }
}

fn with_pass_help(command: Command, passes: &str) -> Command {
    let command = command.mut_subcommands(|subcommand| with_pass_help(subcommand, passes));
    if flags::has_flag(&command, "passes") { command.after_help(passes.to_string()) } else { command }
}
