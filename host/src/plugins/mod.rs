//! Finding plugins, reading what they offer, and opening them.

mod bundle;
mod file;
mod library;
mod manifest;
mod registry;

use std::path::PathBuf;

pub use file::{Origin, Plugin, PluginSources, libraries_in, user_folder};
pub use library::{last_words, process, running_pass};
pub use manifest::{Kind, Manifest, OptionSpec, OptionType, PassSpec, Scope};
pub use registry::{PassId, Registry};
pub(crate) use registry::{Traits, same_name, suggestion};
pub use swayopt_plugin::abi::ABI_VERSION;

/// The version of the host, which a plugin can ask for under the name `swayopt`.
pub const HOST_VERSION: &str = env!("CARGO_PKG_VERSION");

/// Why one plugin file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Unreadable(#[from] std::io::Error),
    #[error("it is not a shared library; a plugin is a `cdylib` that calls `export_passes!`")]
    NotALibrary,
    #[error("the file is truncated or damaged ({0}); build or copy it again")]
    Damaged(String),
    #[error("it is built for another architecture or system ({found}), and this host runs on {host}; rebuild it here")]
    OtherPlatform { found: String, host: String },
    #[error("it is not a swayopt plugin: it has no manifest, which `export_passes!` writes")]
    NoManifest,
    #[error("its manifest is invalid: {0}")]
    BadManifest(String),
    #[error(
        "it needs plugin ABI {plugin}, newer than this host's {host}; update swayopt, or rebuild the plugin for ABI {host}"
    )]
    NewerAbi { plugin: semver::Version, host: semver::Version },
    #[error("it was built for plugin ABI {plugin}, and this host has {host}; rebuild it with swayopt-plugin {host}")]
    OlderAbi { plugin: semver::Version, host: semver::Version },
    #[error("it needs swayopt {range}, and this is {HOST_VERSION}; use such a version, or another build of the plugin")]
    OtherHost { range: String },
    #[error("the system cannot open it: {0}")]
    Unopenable(String),
    #[error(
        "its types are not laid out as plugin ABI {ABI_VERSION} says; rebuild it with an unmodified swayopt-plugin"
    )]
    OtherLayout,
}

/// Why a set of plugins cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot load {}: {refusal}", path.display())]
    Refused { path: PathBuf, refusal: Refusal },
    #[error("cannot read the plugin folder {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: std::io::Error },
    #[error("two passes are named `{name}`, in {first} and in {second}; rename one, or load only one")]
    SameName { name: String, first: String, second: String },
    #[error("`{pass}` in {plugin} requires the analysis `{required}`, which no plugin provides; load one that does")]
    MissingAnalysis { pass: String, plugin: String, required: String },
    #[error(
        "`{pass}` in {plugin} requires `{required}`, which is a transformation, not an analysis; use the hint `after`"
    )]
    RequiresTransformation { pass: String, plugin: String, required: String },
    #[error("the requirements of these analyses are circular: {0}")]
    Circular(String),
    #[error("{plugin} needs the plugin {needed} {range}, {found}")]
    UnmetNeed { plugin: String, needed: String, range: String, found: String },
    #[error("there is no plugin named `{name}`{suggestion}")]
    UnknownPlugin { name: String, suggestion: String },
}
