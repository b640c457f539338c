//! Builds the bundled plugins with a nested cargo, and lists their files for the host to embed.
//!
//! `cargo install` installs no libraries, so embedding is the one way that they reach every user. Each start copies
//! and opens what is embedded, so the plugins are linked into one library, with one copy of the standard library.

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Names a folder of plugin files to embed, in place of building them.
const PREBUILT: &str = "SWAYOPT_PREBUILT_BUNDLE";

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let prebuilt = env::var_os(PREBUILT).filter(|folder| !folder.is_empty());
    let mut files = match &prebuilt {
        // Nothing runs what clippy compiles.
        _ if cfg!(clippy) => Vec::new(),
        Some(folder) => files_in(Path::new(folder))?,
        None => build_bundle(&out)?,
    };
    files.sort();
    list_api_files(&out)?;
    if env::var("TARGET")?.ends_with("-linux-gnu") {
        // Like a C compiler, `opt` is run often and briefly, so it lies at a fixed address and needs no relocating.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With an unwinder of its own, it has one library less to load.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
    }

    let mut entries = String::new();
    for file in &files {
        // A copy, since another build may replace the file before rustc reads it.
        let name = file.file_name().ok_or("a plugin has no file name")?;
        fs::copy(file, out.join(name))?;
        entries += &format!("embed!({name:?}),");
    }
    let source = format!(
        "const BUILT_WITH_HOST: bool = {};\nstatic FILES: [Embedded; {}] = [{entries}];\n",
        prebuilt.is_none(),
        files.len()
    );
    Ok(fs::write(out.join("bundle.rs"), source)?)
}

/// Lists the sources of the plugin API, which `opt new` copies into each new crate.
fn list_api_files(out: &Path) -> Result<()> {
    let api = Path::new(&env::var("CARGO_MANIFEST_DIR")?).with_file_name("plugin-api");
    let (mut pending, mut entries) = (vec![api.join("src")], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(files_in(&path)?);
        } else {
            entries.push(format!("({:?}, include_str!({path:?}))", path.strip_prefix(&api)?));
        }
    }
    entries.sort();
    Ok(fs::write(out.join("api_files.rs"), format!("&[{}]", entries.join(",")))?)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    watch(folder);
    let entries = fs::read_dir(folder).map_err(|error| format!("{PREBUILT}={}: {error}", folder.display()))?;
    entries.map(|entry| Ok(entry?.path())).collect()
}

fn build_bundle(out: &Path) -> Result<Vec<PathBuf>> {
    let host = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let workspace = host.parent().ok_or("the host is not in a workspace")?;
    // Relative, so that two checkouts that share a target directory each watch their own files.
    for input in ["../Cargo.toml", "../Cargo.lock", "../plugin-api", "../plugins"] {
        watch(Path::new(input));
    }

    let metadata = messages(cargo(workspace).args(["metadata", "--no-deps", "--format-version=1"]))?;
    let packages = metadata.iter().flat_map(|metadata| items(&metadata["packages"]));
    let plugins: Vec<_> = packages.filter(|package| is_bundled(package, workspace)).collect();
    if plugins.is_empty() {
        return Ok(Vec::new());
    }

    // The outer cargo holds the lock on its own directory. This one outlives OUT_DIR, which changes
    // between `check`, `build` and `test`.
    let directory = out.ancestors().nth(3).ok_or("OUT_DIR is not in a target directory")?.join("bundle");
    let manifest = write_bundle_crate(&directory.join("crate"), workspace, &plugins)?;
    let profile = if env::var("PROFILE")? == "release" { "bundle" } else { "dev" };
    let mut build = cargo(workspace);
    build.args(["build", "--message-format=json-render-diagnostics", "--profile", profile]);
    // Read as configuration, our own manifest gives the profiles.
    build.args(["--config", "./Cargo.toml", "--manifest-path"]).arg(manifest);
    build.env("CARGO_TARGET_DIR", &directory).env("CARGO_BUILD_BUILD_DIR", &directory);
    if env::var("TARGET")? != env::var("HOST")? {
        build.arg("--target").arg(env::var("TARGET")?);
    }
    let built = messages(&mut build)?;
    let libraries = built.iter().filter(|message| is_cdylib(&message["target"]));
    Ok(libraries.filter_map(|library| library["filenames"][0].as_str()).map(PathBuf::from).collect())
}

/// Writes a `cdylib` crate that links `plugins`, at our lock file's versions, and returns the path of its manifest.
fn write_bundle_crate(folder: &Path, workspace: &Path, plugins: &[&Value]) -> Result<PathBuf> {
    let api = serde_json::to_value(workspace.join("plugin-api"))?;
    let mut source = String::new();
    let mut manifest = format!(
        "workspace = {{}}
package = {{ name = 'swayopt-bundle', edition = '2024' }}
lib = {{ path = 'lib.rs', crate-type = ['cdylib'] }}
[dependencies]
swayopt-plugin = {{ path = {api}, features = ['bundled'] }}
"
    );
    for plugin in plugins {
        let name = plugin["name"].as_str().ok_or("a plugin has no name")?;
        update(&folder.join(name).join("Cargo.toml"), &as_rust_library(plugin)?)?;
        manifest += &format!("{name}.path = '{name}'\n");
        source += &format!("use {} as _;\n", name.replace('-', "_"));
    }
    update(&folder.join("lib.rs"), &source)?;
    update(&folder.join("Cargo.toml"), &manifest)?;
    update(&folder.join("Cargo.lock"), &fs::read_to_string(workspace.join("Cargo.lock"))?)?;
    Ok(folder.join("Cargo.toml"))
}

/// A manifest for the sources of `plugin` as a library that another crate can link, which a `cdylib` is not.
///
/// JSON's strings, flags and arrays of them are TOML too.
fn as_rust_library(plugin: &Value) -> Result<String> {
    let [name, version, edition] = ["name", "version", "edition"].map(|key| &plugin[key]);
    let source =
        &items(&plugin["targets"]).find(|target| is_cdylib(target)).ok_or("a plugin is no cdylib")?["src_path"];
    let mut manifest = format!("package = {{ name = {name}, version = {version}, edition = {edition} }}\n");
    manifest += &format!("lib.path = {source}\n");
    for dependency in items(&plugin["dependencies"]).filter(|dependency| dependency["kind"].is_null()) {
        let [name, range, path, features, defaults] =
            ["name", "req", "path", "features", "uses_default_features"].map(|key| &dependency[key]);
        let place = if path.is_null() { format!("version = {range}") } else { format!("path = {path}") };
        manifest +=
            &format!("dependencies.{name} = {{ {place}, features = {features}, default-features = {defaults} }}\n");
    }
    Ok(manifest)
}

/// Leaves a file that already holds `text` alone, so that cargo sees no change.
fn update(path: &Path, text: &str) -> Result<()> {
    if !fs::read_to_string(path).is_ok_and(|old| old == text) {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        fs::write(path, text)?;
    }
    Ok(())
}

/// Every crate directly under `plugins` is bundled, unless its manifest says otherwise.
fn is_bundled(package: &Value, workspace: &Path) -> bool {
    let manifest = Path::new(package["manifest_path"].as_str().unwrap_or_default());
    manifest.ancestors().nth(2) == Some(&workspace.join("plugins"))
        && package["metadata"]["swayopt"]["bundled"] != false
}

fn is_cdylib(target: &Value) -> bool {
    items(&target["kind"]).any(|kind| kind == "cdylib")
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn cargo(workspace: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace).env_remove("RUSTC_WORKSPACE_WRAPPER").stderr(Stdio::inherit());
    cargo
}

fn messages(command: &mut Command) -> Result<Vec<Value>> {
    let output = command.output()?;
    if !output.status.success() {
        return Err("the bundled plugins did not build".into());
    }
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    Ok(messages.collect::<std::result::Result<_, _>>()?)
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
