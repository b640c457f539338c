//! The part of a comparison that does not depend on our passes: the front end and the stock build.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use forc_pkg::NodeIx;
use forc_pkg::manifest::GenericManifestFile;
use fuel_tx::{ContractId, StorageSlot};
use serde::{Deserialize, Serialize};
use sway_core::language::parsed::TreeType;
use tempfile::TempDir;

use super::cache::{Entry, Key};
use crate::compiler::FORC_VERSION;
use crate::compiler::back_end::{self, Executable};
use crate::compiler::front_end::{NotCompiled, Program, Role, Walk};
use crate::compiler::libraries::SharedLibraries;
use crate::compiler::project::Project;
use crate::compiler::tests::{self, Test};

/// Changes whenever the same sources would give different cache files.
const CACHE_FORMAT: &str = "1";

/// One program of a package, as the stock compiler builds it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unit {
    /// The package that it comes from, which for a called contract may be a dependency.
    pub package: String,
    /// The cache file with its unoptimised IR.
    pub ir_file: String,
    pub stock: Executable,
    /// The JSON ABI, when the program has no tests in it.
    pub abi_file: Option<String>,
    pub storage_slots: Vec<StorageSlot>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Prepared {
    pub units: Vec<Unit>,
    /// The unit that would be deployed. A library has none.
    pub deployed: Option<usize>,
    pub is_script: bool,
    /// The unit that holds `tests`.
    pub tested: Option<usize>,
    pub tests: Vec<Test>,
    #[serde(default)]
    pub tests_broken: bool,
    /// The units to install, each under the id of its stock build.
    pub contracts: Vec<(usize, ContractId)>,
}

/// What the packages of one process share.
pub struct Preparer {
    cache_root: PathBuf,
    /// Holds the cache when it is not to outlive the process.
    _scratch: Option<TempDir>,
    libraries: SharedLibraries,
    sources: Mutex<HashMap<PathBuf, Sources>>,
}

#[derive(Clone)]
struct Sources {
    hash: String,
    may_have_tests: bool,
}

impl Preparer {
    /// Without a `cache_root`, nothing is kept.
    pub fn new(cache_root: Option<PathBuf>) -> Result<Self> {
        let (cache_root, scratch) = match cache_root {
            Some(root) => (root, None),
            None => tempfile::tempdir().map(|dir| (dir.path().to_owned(), Some(dir)))?,
        };
        Ok(Self { cache_root, _scratch: scratch, libraries: SharedLibraries::default(), sources: Mutex::default() })
    }

    pub fn prepare(&self, project: &Project, node: NodeIx, with_tests: bool) -> Result<(Entry, Prepared)> {
        const FULL: &str = "with-tests.json";
        const PLAIN: &str = "plain.json";
        let entry = self.entry(project, node)?;
        let with_tests = with_tests && self.sources(project, node)?.may_have_tests;
        let cached = entry.read_json(FULL);
        let cached = cached.or_else(|| entry.read_json(PLAIN).filter(|_| !with_tests));
        if let Some(prepared) = cached {
            return Ok((entry, prepared));
        }

        let kind = project.kind(node);
        let attempt = |walks: &[bool]| {
            let mut prepared = Prepared { is_script: kind == Some(TreeType::Script), ..Prepared::default() };
            walks.iter().try_for_each(|&tests| self.walk(project, node, tests, &entry, &mut prepared))?;
            anyhow::Ok(prepared)
        };
        let prepared = match (kind, with_tests) {
            (Some(TreeType::Library), _) => attempt(&[with_tests])?,
            (_, false) => attempt(&[false])?,
            // Building a contract's tests builds the contract itself on the way.
            (_, true) => match attempt(if kind == Some(TreeType::Contract) { &[true] } else { &[false, true] }) {
                Ok(prepared) => prepared,
                Err(error) if error.is::<NotCompiled>() => Prepared { tests_broken: true, ..attempt(&[false])? },
                Err(error) => return Err(error),
            },
        };
        entry.write_json(if with_tests { FULL } else { PLAIN }, &prepared)?;
        Ok((entry, prepared))
    }

    fn walk(
        &self,
        project: &Project,
        node: NodeIx,
        with_tests: bool,
        entry: &Entry,
        prepared: &mut Prepared,
    ) -> Result<()> {
        let walk = Walk { project, outputs: &[node], with_tests, shows_warnings: false, shared: Some(&self.libraries) };
        let mut callee_units = Vec::new();
        let callees = walk.run(&mut |program| {
            let index = prepared.units.len();
            if program.role == Role::Callee {
                callee_units.push(index);
            }
            if program.profile.include_tests {
                prepared.tested = Some(index);
                prepared.tests = tests::discover(program)?;
            } else if program.node == node && project.kind(node) != Some(TreeType::Library) {
                prepared.deployed = Some(index);
            }
            let unit = stock_unit(project, program, entry)?;
            let code = unit.stock.bytes.clone();
            prepared.units.push(unit);
            Ok(code)
        })?;
        let ids = callees.iter().map(|callee| callee.id);
        prepared.contracts = callee_units.into_iter().zip(ids).collect();
        Ok(())
    }

    fn entry(&self, project: &Project, node: NodeIx) -> Result<Entry> {
        let profile = &project.profile;
        let slot = Key::default()
            .with(project.dir(node).as_os_str().as_encoded_bytes())
            .with(&profile.name)
            .with(format!("{:?}", project.experimental(node)?));
        let mut content = Key::default()
            .with(CACHE_FORMAT)
            .with(FORC_VERSION)
            .with(format!("{:?}", (profile.optimization_level, profile.backtrace)));
        for node in project.required(&[node]) {
            let settings = (project.dir(node), project.salt(node), project.experimental(node)?);
            content = content.with(format!("{settings:?}"));
            content = content.with(self.sources(project, node)?.hash);
        }
        Entry::open(&self.cache_root, &slot.finish(), &content.finish())
    }

    fn sources(&self, project: &Project, node: NodeIx) -> Result<Sources> {
        let manifest = project.manifest(node);
        let mut known = self.sources.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(sources) = known.get(manifest.path()) {
            return Ok(sources.clone());
        }
        let entry_file = manifest.entry_path();
        let mut key = Key::default().with(read(manifest.path())?);
        let mut may_have_tests = false;
        // Modules are only ever found beside the entry file or below it.
        let files = walkdir::WalkDir::new(entry_file.parent().unwrap_or(manifest.dir()));
        for file in files.follow_links(true).sort_by_file_name() {
            let path = file?.into_path();
            if path == entry_file || path.extension().is_some_and(|end| end == "sw") {
                let text = read(&path)?;
                may_have_tests |= mentions_test_attribute(&text);
                key = key.with(path.as_os_str().as_encoded_bytes()).with(text);
            }
        }
        let sources = Sources { hash: key.finish(), may_have_tests };
        known.insert(manifest.path().to_owned(), sources.clone());
        Ok(sources)
    }
}

fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Errs towards yes, which only costs a build that finds no tests.
fn mentions_test_attribute(text: &str) -> bool {
    let attributes = text.split('#').skip(1);
    attributes.filter_map(|rest| rest.split_once(']')).any(|(attribute, _)| attribute.contains("test"))
}

fn stock_unit(project: &Project, program: &Program, entry: &Entry) -> Result<Unit> {
    let package = project.name(program.node).to_owned();
    let with_tests = program.profile.include_tests;
    let stem = format!("{package}.{}", if with_tests { "tests" } else { "plain" });

    let stock = program.stock_ir()?;
    let assembled = back_end::assemble(program.handler, &stock.ir, program.config)?;
    let abi_file = (!with_tests).then(|| format!("{stem}.abi.json"));
    if let Some(name) = &abi_file {
        entry.write_json(name, &program.abi(&stock)?)?;
    }
    drop(stock);

    let ir_file = format!("{stem}.ir");
    let text = swayopt::text::print(&crate::convert::import(&program.unoptimised_ir()?.ir)?);
    entry.write(&ir_file, text.as_bytes())?;
    Ok(Unit {
        package,
        ir_file,
        stock: assembled.executable,
        abi_file,
        storage_slots: program.typed.storage_slots.clone(),
    })
}
