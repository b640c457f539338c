//! Lists of plugins and passes, made from their manifests.

use std::collections::BTreeMap;

use clap::{Arg, Command};

use crate::{
    pipeline::LEVELS,
    plugins::{Kind, Origin, PassSpec, Registry},
};

const WITHOUT_PLUGINS: &str = "\
Levels:
  -O0  Only what makes the module legal for the target
  -O1  Quick
  -O2  Less gas and less code
  -O3  Least gas
  -Os  Least code

Passes run in the order given. A level or a -@category may stand among them.
  -print   Print the module
  -verify  Check that the module is valid
";

/// Each plugin's name, version, ABI version and file.
pub fn list_plugins(registry: &Registry) -> String {
    let lines = registry.plugins().iter().map(|plugin| {
        let (manifest, path) = (&plugin.manifest, plugin.path.display());
        let origin = match plugin.origin {
            Origin::Bundled => " (bundled)",
            Origin::Named => "",
            Origin::Available => " (joins no level without --enlist)",
        };
        format!("{:<20} {:<8} ABI {}  {path}{origin}\n", manifest.name, manifest.version, manifest.abi)
    });
    lines.collect()
}

/// The levels, and each pass with its options, by category.
pub fn list_passes(registry: &Registry) -> String {
    let mut categories: BTreeMap<&str, String> = BTreeMap::new();
    for spec in registry.passes().map(|pass| registry.spec(pass)) {
        let text = categories.entry(&spec.category).or_default();
        let kind = if spec.kind == Kind::Mandatory { " [mandatory]" } else { "" };
        let aliases: String = spec.aliases.iter().map(|alias| format!(" [also -{alias}]")).collect();
        *text += &format!("  {:<24} {}{kind}{aliases}\n", format!("-{}", spec.name), spec.summary);
        for option in &spec.options {
            let flag = format!("--{}-{}={}", spec.name, option.name, option.default.placeholder());
            *text += &format!("      {flag}  {} [default: {}]\n", option.summary, option.default.default_value());
        }
    }
    let sections: String = categories.iter().map(|(category, passes)| format!("\n@{category}:\n{passes}")).collect();
    format!("{WITHOUT_PLUGINS}{sections}")
}

/// `command` with a flag for each level, pass and option, to generate shell completions from.
///
/// They have two dashes, since `clap` knows no long flag with one. Both forms are accepted.
pub fn with_pass_flags(command: Command, registry: &Registry) -> Command {
    let flag = |name: String, help: &str| Arg::new(name.clone()).long(name).help(help.to_string());
    let switch = |name: &str, help: &str| flag(name.into(), help).action(clap::ArgAction::SetTrue);
    let of_pass = |spec: &PassSpec| {
        let options = spec.options.iter().map(|it| flag(format!("{}-{}", spec.name, it.name), &it.summary));
        options.chain([switch(&spec.name, &spec.summary)]).collect::<Vec<_>>()
    };
    let passes = registry.passes().flat_map(|pass| of_pass(registry.spec(pass)));
    let flags = passes.chain(LEVELS.map(|level| switch(level, "An optimisation level")));
    flags.fold(command, |command, flag| {
        let is_taken =
            command.get_arguments().any(|it| it.get_id() == flag.get_id() || it.get_long() == flag.get_long());
        if is_taken { command } else { command.arg(flag) }
    })
}
