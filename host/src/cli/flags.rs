//! Turns the flags that depend on plugins (`-dce`, `-@scalar`, `--inline-threshold=40`) into ones that `clap` knows.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
};

use anyhow::{Context, bail};
use clap::{Arg, Command};

use super::PluginArgs;
use crate::{
    pipeline,
    plugins::{OptionType, PluginSources, Registry, same_name, suggestion},
};

/// What an argument is, as far as one can tell without plugins.
pub(super) enum Word<'a> {
    /// The program's name, a flag that `clap` knows, or anything after `--`.
    Known(OsString),
    /// The value of the flag with this long name.
    Value(String, &'a OsStr),
    /// The same, for a value that the word before already holds after its `=`.
    Attached(String, &'a str),
    Subcommand(&'a str),
    Positional(&'a OsStr),
    /// A flag that only a plugin can explain.
    Other(&'a str),
}

pub(super) fn has_flag(command: &Command, long: &str) -> bool {
    command.get_arguments().any(|arg| arg.get_long() == Some(long))
}

/// Whether the subcommand that `words` choose has the flag `long`.
pub(super) fn takes(command: &Command, words: &[Word<'_>], long: &str) -> bool {
    has_flag(chosen(command, words), long)
}

/// Whether `words` only say what to read and where to write it. No pass can run then, so no manifest is needed.
pub(super) fn names_only_files(root: &Command, words: &[Word<'_>]) -> bool {
    has_flag(root, "input")
        && words.iter().skip(1).all(|word| match word {
            Word::Known(flag) => ["-i", "--input", "-o", "--output"].iter().any(|plain| flag == plain),
            Word::Value(..) => true,
            Word::Positional(arg) => !arg.to_str().is_some_and(pipeline::is_name),
            _ => false,
        })
}

fn chosen<'a>(command: &'a Command, words: &[Word<'_>]) -> &'a Command {
    words.iter().fold(command, |command, word| match word {
        Word::Subcommand(name) => command.find_subcommand(name).unwrap_or(command),
        _ => command,
    })
}

pub(super) fn classify<'a>(mut command: &Command, args: &'a [OsString]) -> Vec<Word<'a>> {
    let mut flags: Vec<_> = command.get_arguments().collect();
    let mut rest = args.iter().peekable();
    let mut words: Vec<_> = rest.next().cloned().map(Word::Known).into_iter().collect();
    while let Some(arg) = rest.next() {
        let text = arg.to_str().unwrap_or_default();
        if text == "--" {
            words.extend([arg].into_iter().chain(rest.by_ref()).cloned().map(Word::Known));
        } else if let Some(subcommand) = command.find_subcommand(text) {
            command = subcommand;
            flags.retain(|flag| flag.is_global_set());
            flags.extend(command.get_arguments());
            words.push(Word::Subcommand(text));
        } else if text == "-" || !text.starts_with('-') {
            words.push(Word::Positional(arg));
        } else if let Some((flag, attached)) = known_flag(&flags, text) {
            let long = flag.get_long().unwrap_or_default();
            let is_long = text.starts_with("--") || text[1..].split('=').next() == Some(long);
            let name = if is_long { format!("--{}", text.trim_start_matches('-')) } else { text.into() };
            match attached {
                Some(value) if is_long && !flag.is_require_equals_set() => {
                    words.extend([Word::Known(format!("--{long}={value}").into()), Word::Attached(long.into(), value)]);
                }
                Some(_) => words.push(Word::Known(name.into())),
                None => {
                    words.push(Word::Known(name.into()));
                    let takes_next = flag.get_action().takes_values() && !flag.is_require_equals_set();
                    let is_optional = flag.get_num_args().is_some_and(|count| count.min_values() == 0);
                    let value = rest.next_if(|next| takes_next && !(is_optional && is_flag(next)));
                    words.extend(value.map(|value| Word::Value(long.into(), value)));
                }
            }
        } else {
            words.push(Word::Other(text));
        }
    }
    words
}

fn is_flag(arg: &OsStr) -> bool {
    arg.as_encoded_bytes().starts_with(b"-")
}

/// A long flag may have one dash, as in the stock tool. A short one takes no attached value that makes
/// it look like a pass, so that a mistyped `-inlin` is not the input file `nlin`.
fn known_flag<'c, 't>(flags: &[&'c Arg], text: &'t str) -> Option<(&'c Arg, Option<&'t str>)> {
    let bare = text.strip_prefix("--").unwrap_or(&text[1..]);
    let (name, value) = bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value)));
    let has_alias = |flag: &Arg| flag.get_all_aliases().is_some_and(|aliases| aliases.contains(&name));
    if let Some(flag) = flags.iter().find(|flag| flag.get_long() == Some(name) || has_alias(flag)) {
        return Some((flag, value));
    }
    let short = |letter| flags.iter().copied().find(|flag| flag.get_short() == Some(letter));
    let is_switch = |letter| short(letter).is_some_and(|flag| !flag.get_action().takes_values());
    let mut letters = text[1..].chars();
    let (flag, tail) = (short(letters.next()?)?, letters.as_str());
    let is_value = tail.starts_with('=')
        || tail.chars().all(|letter| letter.is_ascii_digit())
        || !pipeline::is_name(name.split('<').next()?);
    (is_value || text[1..].chars().all(is_switch)).then_some((flag, Some(tail).filter(|tail| !tail.is_empty())))
}

/// What the flags of [`PluginArgs`] say, before `clap` can be asked.
pub(super) fn plugin_sources(words: &[Word<'_>]) -> PluginSources {
    let mut args = PluginArgs::default();
    for word in words {
        let (flag, value) = match word {
            Word::Value(flag, value) => (flag, *value),
            Word::Attached(flag, value) => (flag, OsStr::new(value)),
            Word::Known(flag) => {
                args.no_bundled_plugins |= flag == "--no-bundled-plugins";
                continue;
            }
            _ => continue,
        };
        match &**flag {
            "load" => args.load.push(value.into()),
            "plugin-dir" => args.plugin_dir.push(value.into()),
            "enlist" => args.enlist.push(value.to_string_lossy().into()),
            _ => {}
        }
    }
    args.sources()
}

pub(super) fn rewrite(root: &Command, words: &[Word<'_>], registry: &Registry) -> anyhow::Result<Vec<OsString>> {
    let command = chosen(root, words);
    let takes_passes = has_flag(command, "passes");
    // Only the stock tool's own form of command has bare pass names.
    let takes_bare_passes = takes_passes && std::ptr::eq(command, root);
    let is_pass = |name: &str| registry.find(name).is_some() || pipeline::is_reserved(name);
    let mut args = Vec::new();
    let mut rest = words.iter();
    while let Some(word) = rest.next() {
        match *word {
            Word::Known(ref arg) => args.push(arg.clone()),
            Word::Attached(..) => {}
            Word::Subcommand(name) => args.push(name.into()),
            Word::Value(_, value) => args.push(value.into()),
            Word::Positional(arg) => match arg.to_str().filter(|name| takes_bare_passes && pipeline::is_name(name)) {
                Some(name) if is_pass(name) => args.push(format!("--passes={name}").into()),
                Some(name) if !Path::new(name).exists() => {
                    bail!("`{name}` is neither a file nor a pass{}", suggestion(name, pass_names(registry)))
                }
                _ => args.push(arg.into()),
            },
            Word::Other(flag) if !takes_passes || ["-h", "--help", "-V", "--version"].contains(&flag) => {
                args.push(flag.into());
            }
            Word::Other(flag) => {
                let bare = flag.trim_start_matches('-');
                let name = bare.split(['<', '=']).next().unwrap_or_default();
                if is_pass(name) || name.starts_with('@') {
                    args.push(format!("--passes={bare}").into());
                } else if let Some((setting, ty)) = option_of_flag(registry, name) {
                    let value = match (bare.split_once('='), ty) {
                        (Some((_, value)), _) => value,
                        (None, OptionType::Flag(_)) => "true",
                        (None, _) => positional(rest.next()).with_context(|| format!("`{flag}` needs a value"))?,
                    };
                    args.push(format!("--set={setting}={value}").into());
                } else {
                    let longs = command.get_arguments().filter_map(Arg::get_long).map(|long| format!("--{long}"));
                    let known = pass_names(registry).map(|name| format!("-{name}")).chain(option_flags(registry));
                    let what = if flag.starts_with("--") { "flag" } else { "pass" };
                    bail!("unknown {what} `{flag}`{}", suggestion(name, known.chain(longs)));
                }
            }
        }
    }
    Ok(args)
}

fn positional<'a>(word: Option<&Word<'a>>) -> Option<&'a str> {
    if let Word::Positional(value) = word? { value.to_str() } else { None }
}

fn pass_names(registry: &Registry) -> impl Iterator<Item = &str> {
    let built_in = pipeline::BUILT_IN.into_iter().map(|(name, _)| name).chain(pipeline::LEVELS);
    registry.passes().flat_map(|pass| registry.spec(pass).names()).chain(built_in.map(|name| -> &str { name }))
}

fn option_flags(registry: &Registry) -> impl Iterator<Item = String> {
    let specs = registry.passes().map(|pass| registry.spec(pass));
    specs.flat_map(|spec| spec.options.iter().map(|option| format!("--{}-{}", spec.name, option.name)))
}

/// `PASS.OPTION` and the option's type, for the flag `PASS-OPTION`.
fn option_of_flag<'a>(registry: &'a Registry, flag: &str) -> Option<(String, &'a OptionType)> {
    registry.passes().map(|pass| registry.spec(pass)).find_map(|spec| {
        let option = spec.options.iter().find(|option| same_name(&format!("{}{}", spec.name, option.name), flag))?;
        Some((format!("{}.{}", spec.name, option.name), &option.default))
    })
}

#[test]
fn a_subcommands_own_and_inherited_flags_are_left_alone() {
    let flag = |long: &'static str, short| Arg::new(long).long(long).short(short);
    let switch = |long, short| flag(long, short).action(clap::ArgAction::Count);
    let build = Command::new("build").args([flag("passes", 'P'), flag("path", 'p'), switch("debug", 'g')]);
    let command = Command::new("tool").arg(switch("verbose", 'v').global(true)).subcommand(build);
    let registry = Registry::new(Vec::new()).unwrap();
    let rewritten = |line: &str| {
        let args: Vec<_> = line.split(' ').map(OsString::from).collect();
        rewrite(&command, &classify(&command, &args), &registry).map(|args| args.join(" ".as_ref())).ok()
    };
    for line in ["tool -v build -vv -gv --verbose", "tool build -p print -p./here -p=x print", "tool build -- -O2"] {
        assert_eq!(rewritten(line).unwrap(), line);
    }
    assert_eq!(rewritten("tool build -print -O2").unwrap(), "tool build --passes=print --passes=O2");
    assert_eq!(rewritten("tool build -prnt"), None);
}
