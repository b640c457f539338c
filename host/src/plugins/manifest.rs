//! Reads a plugin's manifest from its file, and decides whether this host accepts it. No plugin code runs.

use std::{env::consts, fs::File, path::Path};

use object::{Architecture, BinaryFormat, FileKind, Object, ObjectSection, ObjectSegment, ReadCache, ReadRef};
use semver::{Version, VersionReq};
use serde::Deserialize;
use swayopt_plugin::abi::MANIFEST_SECTION;

use super::{ABI_VERSION, HOST_VERSION, Refusal, same_name};
use crate::pipeline;

const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// What a plugin says of itself.
#[derive(Clone, Debug, Deserialize)]
pub struct Manifest {
    pub abi: String,
    pub name: String,
    pub version: String,
    /// Other plugins, or `swayopt`, each with a semver range.
    pub needs: Vec<(String, String)>,
    pub passes: Vec<PassSpec>,
}

/// A pass's descriptor. `swayopt_plugin::Pass` explains each field.
#[derive(Clone, Debug, Deserialize)]
pub struct PassSpec {
    pub name: String,
    pub summary: String,
    pub scope: Scope,
    pub kind: Kind,
    pub schema: u64,
    pub category: String,
    pub aliases: Vec<String>,
    pub options: Vec<OptionSpec>,
    pub requires: Vec<String>,
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub followed_by: Vec<String>,
    pub stage: String,
    pub levels: Vec<String>,
    pub callees_first: bool,
    pub reads_only_control_flow: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Function,
    Module,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Analysis,
    Mandatory,
    Optimisation,
}

#[derive(Clone, Debug, Deserialize)]
pub struct OptionSpec {
    pub name: String,
    pub summary: String,
    pub default: OptionType,
}

/// The type of an option, with its default.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OptionType {
    Flag(bool),
    Number(u64),
    Choice(Vec<String>),
    Text(String),
}

impl OptionType {
    pub fn default_value(&self) -> String {
        match self {
            Self::Flag(flag) => flag.to_string(),
            Self::Number(number) => number.to_string(),
            Self::Choice(words) => words.first().cloned().unwrap_or_default(),
            Self::Text(text) => text.clone(),
        }
    }

    /// The values that it takes, as help shows them.
    pub fn placeholder(&self) -> String {
        match self {
            Self::Flag(_) => "true|false".into(),
            Self::Number(_) => "NUMBER".into(),
            Self::Choice(words) => words.join("|"),
            Self::Text(_) => "TEXT".into(),
        }
    }

    /// The one way to write `value`, if it is of this type.
    pub(crate) fn canonical(&self, value: &str) -> Option<String> {
        match self {
            Self::Flag(_) => value.parse::<bool>().ok().map(|flag| flag.to_string()),
            Self::Number(_) => value.parse::<u64>().ok().map(|number| number.to_string()),
            Self::Choice(words) => words.iter().find(|word| *word == value).cloned(),
            Self::Text(_) => Some(value.into()),
        }
    }
}

impl PassSpec {
    /// Its name, then its aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.aliases).map(String::as_str)
    }

    /// Whether `subject`, a pass's name or a `@category`, means this pass.
    pub fn answers_to(&self, subject: &str) -> bool {
        match subject.strip_prefix('@') {
            Some(category) => same_name(&self.category, category),
            None => self.names().any(|name| same_name(name, subject)),
        }
    }

    fn check(&self) -> Result<(), String> {
        let options = self.options.iter().map(|option| option.name.as_str());
        if let Some(name) = self.names().chain(options).chain([&*self.category]).find(|name| !pipeline::is_name(name)) {
            return Err(format!("{name:?} is not a name: a letter, then letters, digits, `-` or `_`"));
        }
        if let Some(name) = self.names().find(|name| pipeline::is_reserved(name)) {
            return Err(format!("`{name}` is a word of the pipeline language, so no pass can have that name"));
        }
        match self
            .options
            .iter()
            .find(|option| matches!(&option.default, OptionType::Choice(words) if words.is_empty()))
        {
            Some(option) => Err(format!("the option `{}` of `{}` has no choices", option.name, self.name)),
            None => Ok(()),
        }
    }
}

impl Manifest {
    /// The manifest of the plugin at `path`, if this host accepts the plugin.
    pub fn read(path: &Path) -> Result<Self, Refusal> {
        // Opening a pipe would wait for ever.
        if !path.metadata()?.is_file() {
            return Err(Refusal::NotALibrary);
        }
        Self::from_library(&ReadCache::new(File::open(path)?))
    }

    /// What the plugin at `path` says of itself, even if this host refuses it.
    pub fn read_unchecked(path: &Path) -> Option<Self> {
        let library = ReadCache::new(path.is_file().then(|| File::open(path).ok())??);
        let file = object::File::parse(&library).ok()?;
        let section = file.section_by_name(MANIFEST_SECTION).filter(|section| section.size() <= MAX_MANIFEST_BYTES)?;
        serde_json::from_slice(section.data().ok()?).ok()
    }

    /// The same as [`Self::read`] for the bytes of a library, which must be aligned to a word.
    pub fn from_library<'a>(library: impl ReadRef<'a>) -> Result<Self, Refusal> {
        Self::from_json(Self::section_of(library)?)
    }

    /// The manifests of an embedded library, which follow each other in its section.
    pub(super) fn all_in_bundle(library: &[u8]) -> Result<Vec<Self>, Refusal> {
        let json = str::from_utf8(Self::section_of(library)?).map_err(invalid)?;
        let manifests = serde_json::Deserializer::from_str(json).into_iter::<Self>();
        manifests.map(|manifest| manifest.map_err(invalid)?.accepted()).collect()
    }

    fn section_of<'a>(library: impl ReadRef<'a>) -> Result<&'a [u8], Refusal> {
        let damaged = |error: object::Error| Refusal::Damaged(error.to_string());
        FileKind::parse(library).map_err(|_| Refusal::NotALibrary)?;
        let file = object::File::parse(library).map_err(damaged)?;
        check_platform(file.format(), file.architecture())?;

        // The system's loader maps these ranges unchecked, and a missing page is a bus error.
        let length = library.len().unwrap_or(0);
        if file.segments().map(|it| it.file_range()).any(|(start, size)| start.saturating_add(size) > length) {
            return Err(Refusal::Damaged("a segment reaches past the end".into()));
        }

        let section = file.section_by_name(MANIFEST_SECTION).ok_or(Refusal::NoManifest)?;
        if section.size() > MAX_MANIFEST_BYTES {
            return Err(Refusal::BadManifest(format!("it is larger than {MAX_MANIFEST_BYTES} bytes")));
        }
        section.data().map_err(damaged)
    }

    /// The same for the content of the manifest's section.
    pub fn from_json(json: &[u8]) -> Result<Self, Refusal> {
        /// The one field that every version of the manifest has.
        #[derive(Deserialize)]
        struct AnyVersion {
            abi: String,
        }

        match serde_json::from_slice::<Self>(json) {
            Ok(manifest) => manifest.accepted(),
            Err(error) => {
                gate(&serde_json::from_slice::<AnyVersion>(json).map_err(invalid)?.abi)?;
                Err(invalid(error))
            }
        }
    }

    fn accepted(self) -> Result<Self, Refusal> {
        gate(&self.abi)?;
        Version::parse(&self.version).map_err(invalid)?;
        for (name, range) in &self.needs {
            VersionReq::parse(range).map_err(|error| invalid(format_args!("the range of {name:?}: {error}")))?;
            if name == "swayopt" && !is_in_range(HOST_VERSION, range) {
                return Err(Refusal::OtherHost { range: range.clone() });
            }
        }
        self.passes.iter().try_for_each(PassSpec::check).map_err(Refusal::BadManifest)?;
        Ok(self)
    }
}

fn gate(abi: &str) -> Result<(), Refusal> {
    check_abi(Version::parse(abi).map_err(invalid)?, Version::parse(ABI_VERSION).map_err(invalid)?)
}

pub(super) fn is_in_range(version: &str, range: &str) -> bool {
    Version::parse(version).is_ok_and(|version| VersionReq::parse(range).is_ok_and(|range| range.matches(&version)))
}

fn invalid(cause: impl ToString) -> Refusal {
    Refusal::BadManifest(cause.to_string())
}

/// A plugin loads in every later host of its major version. A pre-release promises nothing.
fn check_abi(plugin: Version, host: Version) -> Result<(), Refusal> {
    let are_released = plugin.pre.is_empty() && host.pre.is_empty();
    if plugin.cmp_precedence(&host).is_eq()
        || (are_released && plugin.major == host.major && plugin.minor <= host.minor)
    {
        Ok(())
    } else if plugin > host {
        Err(Refusal::NewerAbi { plugin, host })
    } else {
        Err(Refusal::OlderAbi { plugin, host })
    }
}

fn check_platform(format: BinaryFormat, architecture: Architecture) -> Result<(), Refusal> {
    let native = match consts::ARCH {
        "x86_64" => Architecture::X86_64,
        "aarch64" => Architecture::Aarch64,
        "x86" => Architecture::I386,
        "arm" => Architecture::Arm,
        "riscv64" => Architecture::Riscv64,
        // Elsewhere the system's loader judges.
        _ => architecture,
    };
    let native_format = match consts::DLL_EXTENSION {
        "dylib" => BinaryFormat::MachO,
        "dll" => BinaryFormat::Pe,
        _ => BinaryFormat::Elf,
    };
    if (format, architecture) == (native_format, native) {
        return Ok(());
    }
    let describe = |architecture, format| format!("{architecture:?} {format:?}").to_lowercase();
    Err(Refusal::OtherPlatform { found: describe(architecture, format), host: describe(native, native_format) })
}

#[test]
fn a_plugin_loads_in_later_hosts_of_its_major_version_only() {
    let accepts = |plugin: &str, host: &str| check_abi(plugin.parse().unwrap(), host.parse().unwrap()).is_ok();
    for (plugin, host) in [("1.0.0", "1.0.0"), ("1.0.0", "1.7.2"), ("1.2.9", "1.2.0"), ("1.0.0-pre.2", "1.0.0-pre.2")] {
        assert!(accepts(plugin, host), "{plugin} in {host}");
    }
    for (plugin, host) in [("1.1.0", "1.0.9"), ("2.0.0", "1.9.0"), ("1.0.0", "2.0.0"), ("1.0.0-pre.1", "1.0.0")] {
        assert!(!accepts(plugin, host), "{plugin} in {host}");
    }
}
