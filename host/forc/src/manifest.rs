//! `[project.metadata.opt]` in `Forc.toml`. It has no key for a plugin, on purpose.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use forc_pkg::PackageManifestFile;
use forc_pkg::manifest::GenericManifestFile;
use serde::Deserialize;
use swayopt::pipeline::LEVELS;

use crate::optimiser::Choice;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    level: Option<toml::Value>,
    passes: Option<Passes>,
    skip: Vec<String>,
    set: Vec<String>,
    /// By build profile: a table that takes the place of this one.
    profile: BTreeMap<String, Table>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a pipeline as one string, or a list of strings")]
enum Passes {
    Text(String),
    List(Vec<String>),
}

/// What the manifest asks for under `profile`, with `default_level` if it names no level or pass.
pub fn choice(manifest: &PackageManifestFile, profile: &str, default_level: &str) -> Result<Choice> {
    let table = manifest.project.metadata.as_ref().and_then(|metadata| metadata.get("opt"));
    let table = table.map_or(Ok(Table::default()), |table| table.clone().try_into());
    let choice = table.map_err(Into::into).and_then(|table| table.choice(profile, default_level));
    choice.with_context(|| format!("in [project.metadata.opt] of {}", manifest.path().display()))
}

impl Table {
    fn choice(mut self, profile: &str, default_level: &str) -> Result<Choice> {
        let table = self.profile.remove(profile).unwrap_or(self);
        let mut parts = Vec::from_iter(table.level.as_ref().map(level).transpose()?);
        match table.passes {
            Some(Passes::Text(text)) => parts.push(text),
            Some(Passes::List(list)) => parts.extend(list),
            None if parts.is_empty() => parts.push(default_level.to_owned()),
            None => {}
        }
        Ok(Choice { passes: parts.join("\n"), skip: table.skip, set: table.set, stop_before: None })
    }
}

/// Takes `"O2"`, `"-O2"`, `"2"` and `2` alike.
fn level(value: &toml::Value) -> Result<String> {
    let written = value.as_str().map_or_else(|| value.to_string(), String::from);
    let name = format!("O{}", written.trim_start_matches(['-', 'O']));
    if !LEVELS.contains(&name.as_str()) {
        bail!("`{written}` is not a level; the levels are {}", LEVELS.join(", "));
    }
    Ok(name)
}
