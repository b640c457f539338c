//! `opt inspect`, `opt install` and `opt uninstall`. None of them runs a plugin's code.

use std::{
    env::consts::{DLL_PREFIX, DLL_SUFFIX},
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use swayopt::{
    cli::{write_file, write_output},
    pipeline,
    plugins::{Kind, LoadError, Manifest, PassSpec, PluginSources, Registry, Scope, libraries_in, user_folder},
};

/// Whether a run could use the plugin at `path` beside the bundled and the installed ones.
fn accept(path: &Path) -> Result<Registry, LoadError> {
    let search_path = PluginSources::usual_search_path();
    Registry::load(&PluginSources { files: vec![path.into()], search_path, ..PluginSources::default() })
}

fn describe(pass: &PassSpec, out: &mut String) -> std::fmt::Result {
    let scope = if pass.scope == Scope::Function { "function" } else { "module" };
    let kind = match pass.kind {
        Kind::Analysis => "analysis",
        Kind::Mandatory => "pass, mandatory",
        Kind::Optimisation => "pass",
    };
    writeln!(out, "  {} ({scope} {kind}, @{}): {}", pass.name, pass.category, pass.summary.escape_debug())?;
    for option in &pass.options {
        let (values, default) = (option.default.placeholder(), option.default.default_value());
        writeln!(out, "      option {}={values} [default: {default}]: {}", option.name, option.summary.escape_debug())?;
    }
    let joins = format!("joins, at `{}`,", pass.stage);
    let lists = [
        ("also called", &pass.aliases),
        ("requires", &pass.requires),
        ("before", &pass.before),
        ("after", &pass.after),
        ("followed by", &pass.followed_by),
        (&joins, &pass.levels),
    ];
    let mut filled = lists.iter().filter(|(_, names)| !names.is_empty());
    filled.try_for_each(|(label, names)| writeln!(out, "      {label} {}", names.join(", ")))
}

pub fn inspect(path: &Path) -> anyhow::Result<()> {
    let mut out = String::new();
    if let Some(manifest) = Manifest::read_unchecked(path) {
        let [name, version, abi] = [&manifest.name, &manifest.version, &manifest.abi].map(|text| text.escape_debug());
        writeln!(out, "{name} {version}, built for plugin ABI {abi}")?;
        for (needed, range) in &manifest.needs {
            writeln!(out, "  needs {} {}", needed.escape_debug(), range.escape_debug())?;
        }
        manifest.passes.iter().try_for_each(|pass| describe(pass, &mut out))?;
    }
    let verdict = accept(path);
    if verdict.is_ok() {
        out += "This host accepts it. The layout of its types is checked when it is first opened.\n";
    }
    write_output(None, out)?;
    verdict.map(drop).context("this host refuses it")
}

fn folder() -> anyhow::Result<PathBuf> {
    user_folder().context("there is no folder for plugins, since the home folder is unknown")
}

fn installed_path(name: &str) -> anyhow::Result<PathBuf> {
    ensure!(pipeline::is_name(name), "{name:?} is not the name of a plugin");
    Ok(folder()?.join(format!("{DLL_PREFIX}{}{DLL_SUFFIX}", name.replace('-', "_"))))
}

pub fn install(path: &Path) -> anyhow::Result<()> {
    let registry = accept(path)?;
    let canonical = path.canonicalize()?;
    let plugin =
        registry.plugins().iter().find(|plugin| plugin.path == canonical).context("the file changed meanwhile")?;
    let Manifest { name, version, .. } = &plugin.manifest;
    let target = installed_path(name)?;
    fs::create_dir_all(folder()?).with_context(|| format!("cannot write {}", target.display()))?;
    write_file(&target, plugin.bytes()?)?;
    let usage = format!("Its passes run where they are named, and join levels under `--enlist {name}`.");
    write_output(None, format!("Installed {name} {version} as {}\n{usage}\n", target.display()))
}

pub fn uninstall(name: &str) -> anyhow::Result<()> {
    let (target, folder) = (installed_path(name)?, folder()?);
    ensure!(target.symlink_metadata().is_ok(), "no plugin `{name}` is installed in {}", folder.display());
    // A plugin that misses what it needs would make every later command fail.
    let mut files = libraries_in([&folder])?;
    let load = |files: &[PathBuf]| Registry::load(&PluginSources { files: files.into(), ..PluginSources::default() });
    if load(&files).is_ok() {
        files.retain(|file| *file != target);
        load(&files).with_context(|| format!("another plugin needs `{name}`, so uninstall that first"))?;
    }
    fs::remove_file(&target).with_context(|| format!("cannot remove {}", target.display()))?;
    write_output(None, format!("Removed {}\n", target.display()))
}
