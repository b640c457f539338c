//! The ABI cannot change unless its version does.
//!
//! `records` has a file for each minor version, with a line for each fact that a built plugin relies on.

use std::{collections::BTreeSet, fmt::Debug, fs};

use abi_stable::{
    StableAbi,
    type_layout::{TLField, TypeLayout},
};
use semver::Version;
use swayopt_plugin::{abi::Entry, *};

use crate::{
    current,
    support::{Sandbox, plugin, workspace},
};

type Facts = BTreeSet<String>;

const SCHEMA: &str = "the schema of";

/// A layout does not name its type arguments, so a type of another crate is followed to our types and numbers in it.
fn describe(layout: &'static TypeLayout) -> String {
    let (mut pending, mut seen, mut parts) = (vec![layout], BTreeSet::new(), BTreeSet::new());
    while let Some(inner) = pending.pop() {
        let fields: Vec<_> = inner.get_fields().into_iter().flatten().chain(inner.phantom_fields()).collect();
        if is_ours(inner) || fields.is_empty() {
            parts.insert(inner.name());
        } else if seen.insert(inner.get_utypeid()) && !inner.is_prefix_kind() {
            pending.extend(fields.iter().map(TLField::layout));
        }
    }
    parts.retain(|&part| part != layout.name());
    let name = layout.full_type().to_string();
    if parts.is_empty() { name } else { format!("{} of {}", name.trim(), Vec::from_iter(parts).join("+")) }
}

fn is_ours(layout: &TypeLayout) -> bool {
    layout.package() == "swayopt-plugin"
}

fn describe_field(field: &TLField) -> String {
    let Some(function) = field.function_range().iter().next() else { return describe(field.layout()) };
    let params: Vec<_> = function.param_type_layouts.iter().map(|layout| describe(layout())).collect();
    let result = function.return_type_layout().map_or("()".into(), |layout| describe(layout()));
    format!("fn({}) -> {result}", params.join(", "))
}

fn layouts(facts: &mut Facts) {
    let (mut pending, mut seen) = (vec![Entry::LAYOUT], BTreeSet::new());
    while let Some(layout) = pending.pop() {
        if !seen.insert(layout.get_utypeid()) {
            continue;
        }
        let fields: Vec<_> = layout.get_fields().into_iter().flatten().collect();
        for field in fields.iter().copied().chain(layout.phantom_fields()) {
            pending.push(field.layout());
            for function in field.function_range() {
                let types = function.param_type_layouts.iter().chain(function.return_type_layout());
                pending.extend(types.map(|layout| -> &TypeLayout { layout() }));
            }
        }
        if is_ours(layout) {
            let name = layout.full_type();
            // Only the host's table may grow.
            if !layout.is_prefix_kind() {
                facts.insert(format!("{name} has {} fields", fields.len()));
            }
            let lines = fields.iter().enumerate().map(|(at, it)| (at, it.name(), describe_field(it)));
            facts.extend(lines.map(|(at, field, ty)| format!("{name} field {at:02} is {field}: {ty}")));
        }
    }
}

/// Each number that an open enum has a name for.
fn numbers<T: Debug>(facts: &mut Facts, make: fn(u16) -> T) {
    let ty = std::any::type_name::<T>().rsplit("::").next().unwrap();
    let named = (0..1024).map(|number| (number, format!("{:?}", make(number)))).filter(|(_, name)| !name.contains('('));
    facts.extend(named.map(|(number, name)| format!("{ty}::{name} is {number}")));
}

/// The fields that a manifest has, as paths.
fn manifest_shape(facts: &mut Facts, path: &str, json: &serde_json::Value) {
    for (key, value) in json.as_object().into_iter().flatten() {
        facts.insert(format!("{path} has {key}"));
        manifest_shape(facts, &format!("{path}.{key}"), value);
    }
    json.as_array().into_iter().flatten().for_each(|item| manifest_shape(facts, path, item));
}

fn current_facts() -> Facts {
    let mut facts = Facts::new();
    layouts(&mut facts);
    numbers(&mut facts, Opcode);
    numbers(&mut facts, TypeKind);
    numbers(&mut facts, ConstantKind);
    numbers(&mut facts, GlobalKind);
    numbers(&mut facts, ModuleKind);
    numbers(&mut facts, Remark);
    numbers(&mut facts, |number| Register(number.into()));
    macro_rules! bits {
        ($($set:ident),*) => {$(
            let named = $set::all().iter_names();
            facts.extend(named.map(|(name, flag)| format!("{}::{name} is {}", stringify!($set), flag.bits())));
        )*};
    }
    bits!(Effects, FunctionFlags, ParamFlags);
    Sandbox::new().variant("probes.so", &plugin("probes"), |json| manifest_shape(&mut facts, "manifest", json));
    let registry = swayopt::Optimizer::bundled().unwrap().registry;
    let sources = fs::read_dir(workspace().join("plugin-api/src/schemas")).unwrap();
    let schemas: String = sources.filter_map(|source| fs::read_to_string(source.unwrap().path()).ok()).collect();
    // An analysis whose schema is private to a bundled plugin is no part of the ABI.
    let specs = registry.passes().map(|pass| registry.spec(pass));
    let standard = specs.filter(|spec| spec.schema != 0 && schemas.contains(&format!("({:?},", spec.name)));
    facts.extend(standard.map(|spec| format!("{SCHEMA} {} is {:x}", spec.name, spec.schema)));
    facts
}

#[test]
fn the_abi_is_what_its_version_says() {
    let (facts, version) = (current_facts(), Version { patch: 0, ..current() });
    let folder = workspace().join("tests/abi/records");
    let own = folder.join(format!("{version}.txt"));
    // The record of a released version is never written again.
    if std::env::var_os("UPDATE_EXPECT").is_some() && (!own.exists() || !version.pre.is_empty()) {
        fs::write(&own, facts.iter().map(|fact| format!("{fact}\n")).collect::<String>()).unwrap();
    }
    assert!(own.exists(), "ABI {version} has no record; write it with `UPDATE_EXPECT=1 cargo test --test abi record`");

    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let recorded_version: Version = path.file_stem().unwrap().to_str().unwrap().parse().unwrap();
        let recorded: Facts = fs::read_to_string(&path).unwrap().lines().map(String::from).collect();
        if path == own || (recorded_version.major == version.major && recorded_version.pre.is_empty()) {
            let lost: Vec<_> = recorded.difference(&facts).collect();
            assert!(
                lost.is_empty(),
                "only a new major version may change these facts of {recorded_version}: {lost:#?}"
            );
        }
        // A plugin that needs a new analysis is refused by name where that is missing.
        let new: Vec<_> = facts.difference(&recorded).filter(|fact| !fact.starts_with(SCHEMA)).collect();
        assert!(path != own || new.is_empty(), "only a new minor version may add these facts: {new:#?}");
    }
}
