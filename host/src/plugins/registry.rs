//! All passes of all plugins, by name, with their hard dependences checked.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swayopt_plugin::{FunctionId, abi::Host};

use super::{Kind, LoadError, Origin, PassSpec, Plugin, PluginSources, Scope, manifest::is_in_range};

/// How long a chain of analyses that require each other may be. Each link is a nested call.
const MAX_REQUIREMENT_DEPTH: usize = 64;

/// A pass of a [`Registry`]. Ids are in name order, so the order of loading never shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PassId(u32);

impl PassId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What the scheduler asks about a pass at each step, kept where that takes one look.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    pub scope: Scope,
    pub kind: Kind,
    pub schema: u64,
    pub callees_first: bool,
    pub reads_only_control_flow: bool,
    pub has_options: bool,
    pub is_bundled: bool,
}

impl Traits {
    fn of(spec: &PassSpec, origin: Origin) -> Self {
        let PassSpec { scope, kind, schema, callees_first, reads_only_control_flow, .. } = *spec;
        let (has_options, is_bundled) = (!spec.options.is_empty(), origin == Origin::Bundled);
        Self { scope, kind, schema, callees_first, reads_only_control_flow, has_options, is_bundled }
    }

    pub fn is_module_analysis(self) -> bool {
        self.scope == Scope::Module && self.kind == Kind::Analysis
    }
}

struct Registered {
    traits: Traits,
    plugin: usize,
    index_in_plugin: u32,
    requires: Vec<PassId>,
    /// Everything that it requires, however indirectly, each after what that requires in turn.
    closure: Vec<PassId>,
}

/// The plugins in use, and their passes.
pub struct Registry {
    plugins: Vec<Plugin>,
    passes: Vec<Registered>,
    by_name: FxHashMap<Letters, PassId>,
}

impl Registry {
    /// Reads the manifests. It opens no plugin.
    pub fn load(sources: &PluginSources) -> Result<Self, LoadError> {
        Self::new(sources.read()?)
    }

    pub(crate) fn new(plugins: Vec<Plugin>) -> Result<Self, LoadError> {
        let mut passes = Vec::new();
        for (plugin, file) in plugins.iter().enumerate() {
            passes.extend((0..).zip(&file.manifest.passes).map(|(index_in_plugin, spec)| {
                let traits = Traits::of(spec, file.origin);
                Registered { traits, plugin, index_in_plugin, requires: vec![], closure: vec![] }
            }));
        }
        passes.sort_by_key(|pass| &plugins[pass.plugin].manifest.passes[pass.index_in_plugin as usize].name);

        let mut registry = Self { plugins, passes, by_name: FxHashMap::default() };
        registry.by_name = registry.index_names()?;
        registry.check_needs()?;
        for pass in registry.passes() {
            registry.passes[pass.index()].requires = registry.resolve_requirements(pass)?;
        }
        for pass in registry.passes() {
            let mut closure = Vec::new();
            registry.close_over(&mut vec![pass], &mut closure)?;
            registry.passes[pass.index()].closure = closure;
        }
        Ok(registry)
    }

    fn index_names(&self) -> Result<FxHashMap<Letters, PassId>, LoadError> {
        let mut by_name = FxHashMap::default();
        for pass in self.passes() {
            for name in self.spec(pass).names() {
                if let Some(other) = by_name.insert(letters(name).collect(), pass).filter(|&other| other != pass) {
                    let [first, second] = [other, pass].map(|pass| self.plugin(pass).to_string());
                    return Err(LoadError::SameName { name: name.into(), first, second });
                }
            }
        }
        Ok(by_name)
    }

    fn check_needs(&self) -> Result<(), LoadError> {
        for plugin in &self.plugins {
            for (needed, range) in plugin.manifest.needs.iter().filter(|(needed, _)| needed != "swayopt") {
                let found = match self.plugins.iter().find(|other| other.manifest.name == *needed) {
                    Some(other) if is_in_range(&other.manifest.version, range) => continue,
                    Some(other) => format!("but version {} is loaded", other.manifest.version),
                    None => "which is not loaded".into(),
                };
                let (plugin, needed, range) = (plugin.to_string(), needed.clone(), range.clone());
                return Err(LoadError::UnmetNeed { plugin, needed, range, found });
            }
        }
        Ok(())
    }

    fn resolve_requirements(&self, pass: PassId) -> Result<Vec<PassId>, LoadError> {
        let resolve = |required: &String| {
            let found = self.find(required);
            found.filter(|&found| self.spec(found).kind == Kind::Analysis).ok_or_else(|| {
                let (plugin, required) = (self.plugin(pass).to_string(), required.clone());
                let pass = self.spec(pass).name.clone();
                match found {
                    Some(_) => LoadError::RequiresTransformation { pass, plugin, required },
                    None => LoadError::MissingAnalysis { pass, plugin, required },
                }
            })
        };
        self.spec(pass).requires.iter().map(resolve).collect()
    }

    fn close_over(&self, chain: &mut Vec<PassId>, closure: &mut Vec<PassId>) -> Result<(), LoadError> {
        for &required in self.requirements(chain[chain.len() - 1]) {
            if chain.contains(&required) || chain.len() > MAX_REQUIREMENT_DEPTH {
                let names: Vec<_> = chain.iter().chain([&required]).map(|&pass| &*self.spec(pass).name).collect();
                return Err(LoadError::Circular(names.join(" -> ")));
            }
            if !closure.contains(&required) {
                chain.push(required);
                self.close_over(chain, closure)?;
                closure.extend(chain.pop());
            }
        }
        Ok(())
    }

    pub fn plugins(&self) -> &[Plugin] {
        &self.plugins
    }

    /// Every pass, in name order.
    pub fn passes(&self) -> impl ExactSizeIterator<Item = PassId> + use<> {
        (0..self.passes.len() as u32).map(PassId)
    }

    /// The passes that may run without being named: in a category, or by a hint.
    pub fn enlisted(&self) -> impl Iterator<Item = PassId> + '_ {
        self.passes().filter(|&pass| self.plugin(pass).origin != Origin::Available)
    }

    /// The pass of this name or alias. Hyphens and underscores do not count.
    pub fn find(&self, name: &str) -> Option<PassId> {
        self.by_name.get(&letters(name).collect::<Letters>()).copied()
    }

    pub fn spec(&self, pass: PassId) -> &PassSpec {
        &self.plugin(pass).manifest.passes[self.passes[pass.index()].index_in_plugin as usize]
    }

    #[inline]
    pub(crate) fn traits(&self, pass: PassId) -> Traits {
        self.passes[pass.index()].traits
    }

    pub fn plugin(&self, pass: PassId) -> &Plugin {
        &self.plugins[self.passes[pass.index()].plugin]
    }

    /// The analyses that `pass` may ask for.
    pub fn requirements(&self, pass: PassId) -> &[PassId] {
        &self.passes[pass.index()].requires
    }

    /// Those analyses and all that they need in turn, each after its own requirements.
    pub fn all_requirements(&self, pass: PassId) -> &[PassId] {
        &self.passes[pass.index()].closure
    }

    /// Calls `pass`, whose plugin must be open.
    #[inline]
    pub(crate) fn call(&self, pass: PassId, host: &mut impl Host, function: FunctionId) {
        self.plugin(pass).run(self.passes[pass.index()].index_in_plugin, host, function)
    }
}

/// A name without its hyphens and underscores.
type Letters = SmallVec<[u8; 32]>;

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|letter| !matches!(letter, b'-' | b'_'))
}

/// Whether two names are equal but for hyphens and underscores.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

/// "; did you mean `x`?" for the known name that is closest to `name`, or nothing if none is close.
pub(crate) fn suggestion(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let plain = |name: &str| name.replace(['-', '_'], "").chars().take(100).collect::<String>().to_lowercase();
    let likeness = |known: &str| strsim::normalized_damerau_levenshtein(&plain(name), &plain(known));
    let rated = known.into_iter().map(|known| (likeness(known.as_ref()), known));
    let best = rated.filter(|(likeness, _)| *likeness >= 0.5).min_by(|a, b| b.0.total_cmp(&a.0));
    best.map(|(_, known)| format!("; did you mean `{}`?", known.as_ref())).unwrap_or_default()
}
