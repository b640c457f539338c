//! One plugin file, and the places where such files are found.

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use sha2::{Digest, Sha256};
use swayopt_plugin::{FunctionId, abi::Host};

use super::{
    LoadError, Manifest, Refusal,
    bundle::{self, Embedded},
    library::{Door, Library},
    same_name, suggestion,
};

/// Where plugins come from. The default is the bundled ones alone.
#[derive(Clone, Debug, Default)]
pub struct PluginSources {
    pub without_bundled: bool,
    /// Plugin files, whose passes join the levels that they ask for.
    pub files: Vec<PathBuf>,
    /// Folders of such files.
    pub folders: Vec<PathBuf>,
    /// Folders, which need not exist, of plugins whose passes run only where they are named.
    pub search_path: Vec<PathBuf>,
    /// Plugins of the search path that join levels all the same, by name.
    pub enlisted: Vec<String>,
}

/// The folder that `opt install` fills.
pub fn user_folder() -> Option<PathBuf> {
    dirs::data_dir().map(|data| data.join("swayopt").join("plugins"))
}

impl PluginSources {
    /// The folders of `SWAYOPT_PLUGIN_PATH`, then the user's own.
    pub fn usual_search_path() -> Vec<PathBuf> {
        let variable = env::var_os("SWAYOPT_PLUGIN_PATH").unwrap_or_default();
        // An empty entry does not mean the current folder.
        env::split_paths(&variable).filter(|folder| !folder.as_os_str().is_empty()).chain(user_folder()).collect()
    }

    pub(super) fn read(&self) -> Result<Vec<Plugin>, LoadError> {
        let mut plugins = if self.without_bundled { Vec::new() } else { Plugin::bundled()? };
        for path in [self.files.clone(), libraries_in(&self.folders)?].concat() {
            let plugin = Plugin::read(&path, Origin::Named)?;
            if plugins.iter().all(|earlier| earlier.path != plugin.path) {
                plugins.push(plugin);
            }
        }
        for path in libraries_in(self.search_path.iter().filter(|folder| folder.is_dir()))? {
            let mut plugin = Plugin::read(&path, Origin::Available)?;
            if self.enlisted.iter().any(|name| same_name(name, &plugin.manifest.name)) {
                plugin.origin = Origin::Named;
            }
            // An author's fresh build hides the copy that was installed earlier.
            if plugins.iter().all(|earlier| earlier.manifest.name != plugin.manifest.name) {
                plugins.push(plugin);
            }
        }
        let names = || plugins.iter().map(|plugin| plugin.manifest.name.as_str());
        match self.enlisted.iter().find(|wanted| !names().any(|name| same_name(name, wanted))) {
            Some(name) => Err(LoadError::UnknownPlugin { name: name.clone(), suggestion: suggestion(name, names()) }),
            None => Ok(plugins),
        }
    }
}

/// The shared libraries in `folders`, in name order within each.
pub fn libraries_in<'a>(folders: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<PathBuf>, LoadError> {
    let mut libraries = Vec::new();
    for folder in folders {
        let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.map_err(|cause| LoadError::Folder { path: folder.clone(), cause })?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == env::consts::DLL_EXTENSION));
        paths.sort();
        libraries.append(&mut paths);
    }
    Ok(libraries)
}

/// How a plugin came to be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Bundled,
    /// The command named it.
    Named,
    /// It lies on the search path. So that output does not depend on what is installed, it joins nothing.
    Available,
}

/// A plugin whose manifest has been accepted. It is opened only when one of its passes is to run.
pub struct Plugin {
    pub manifest: Manifest,
    pub origin: Origin,
    /// Its canonical path; for a bundled plugin, just the name of its file.
    pub path: PathBuf,
    embedded: Option<&'static Embedded>,
    /// The way in, and what `running_pass` calls each of its passes.
    opened: OnceLock<(Door, Vec<&'static str>)>,
}

impl Plugin {
    /// The bundled plugins, in name order.
    fn bundled() -> Result<Vec<Self>, LoadError> {
        let mut plugins = Vec::new();
        for file in bundle::files() {
            let path = Path::new(file.name);
            for manifest in Manifest::all_in_bundle(file.bytes()).map_err(refused(path))? {
                let (origin, path) = (Origin::Bundled, path.into());
                plugins.push(Self { manifest, origin, path, embedded: Some(file), opened: OnceLock::new() });
            }
        }
        plugins.sort_by(|a, b| a.manifest.name.cmp(&b.manifest.name));
        Ok(plugins)
    }

    /// Reads the manifest of the plugin at `path`.
    pub fn read(path: &Path, origin: Origin) -> Result<Self, LoadError> {
        let manifest = Manifest::read(path).map_err(refused(path))?;
        let path = path.canonicalize().map_err(Refusal::from).map_err(refused(path))?;
        Ok(Self { manifest, origin, path, embedded: None, opened: OnceLock::new() })
    }

    /// A plugin that can be planned with, but not opened.
    #[cfg(test)]
    pub(crate) fn described_by(manifest: Manifest) -> Self {
        Self { manifest, origin: Origin::Named, path: PathBuf::new(), embedded: None, opened: OnceLock::new() }
    }

    /// Whether it is bundled, or is another build of a bundled plugin.
    pub fn is_standard(&self) -> bool {
        Self::bundled().is_ok_and(|bundled| bundled.iter().any(|plugin| plugin.manifest.name == self.manifest.name))
    }

    /// The content of its file.
    pub fn bytes(&self) -> std::io::Result<Vec<u8>> {
        self.embedded.map_or_else(|| fs::read(&self.path), |file| Ok(file.bytes().to_vec()))
    }

    /// The SHA-256 of its file, in hexadecimal.
    pub fn sha256(&self) -> std::io::Result<String> {
        Ok(hex::encode(Sha256::digest(self.bytes()?)))
    }

    /// Opens it as code, and checks its layout.
    pub fn open(&self) -> Result<(), LoadError> {
        if self.opened.get().is_none() {
            let door = match self.embedded {
                Some(file) => file.open(&self.manifest.name),
                None => Library::open(&self.path).and_then(|library| library.plugin()),
            };
            let door = door.map_err(refused(&self.path))?;
            let labels = self.manifest.passes.iter().map(|pass| &*format!("`{}` of plugin {self}", pass.name).leak());
            self.opened.get_or_init(|| (door, labels.collect()));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn run(&self, index: u32, host: &mut impl Host, function: FunctionId) {
        let (door, labels) = self.opened.get().expect("a run opens its plugins first");
        door.run(index, labels[index as usize], host, function)
    }
}

fn refused(path: &Path) -> impl Fn(Refusal) -> LoadError {
    |refusal| LoadError::Refused { path: path.into(), refusal }
}

impl fmt::Display for Plugin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.origin {
            Origin::Bundled => write!(out, "{} (bundled)", self.manifest.name),
            _ => write!(out, "{} ({})", self.manifest.name, self.path.display()),
        }
    }
}
