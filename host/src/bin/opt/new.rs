//! `opt new`: a plugin crate that builds at once. The API is not published, so the crate gets a copy.

use std::{
    env::consts::{DLL_PREFIX, DLL_SUFFIX},
    fs,
    path::Path,
};

use anyhow::{Context, ensure};
use swayopt::{Optimizer, cli::write_output, pipeline, plugins::ABI_VERSION};

/// Each file of the API crate, by its path within that.
const API_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/api_files.rs"));
const API_MANIFEST: &str = include_str!("../../../../plugin-api/Cargo.toml");
const WORKSPACE_MANIFEST: &str = include_str!("../../../../Cargo.toml");

const TEMPLATES: [(&str, &str); 6] = [
    ("Cargo.toml", include_str!("../../../templates/Cargo.toml.in")),
    (".gitignore", "/target\n"),
    ("src/lib.rs", include_str!("../../../templates/lib.rs.in")),
    ("tests/ir.rs", include_str!("../../../templates/ir.rs.in")),
    ("tests/ir/divide.ir", include_str!("../../../templates/divide.ir.in")),
    ("tests/ir/divide.out", include_str!("../../../templates/divide.out")),
];

/// The lines of our workspace's table `table` that the API's manifest inherits.
fn inherited(table: &str) -> String {
    let lines =
        WORKSPACE_MANIFEST.lines().skip_while(|line| *line != table).skip(1).take_while(|line| !line.starts_with('['));
    let is_inherited = |line: &&str| {
        line.split_once(" = ").is_some_and(|(key, _)| API_MANIFEST.contains(&format!("\n{key}.workspace = true")))
    };
    [table].into_iter().chain(lines.filter(is_inherited)).map(|line| format!("{line}\n")).collect()
}

pub fn create(folder: &Path, optimizer: &Optimizer) -> anyhow::Result<()> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    ensure!(
        pipeline::is_name(name),
        "`{name}` cannot name a pass: start with a letter, and use letters, digits, `-` and `_`"
    );
    let registry = &optimizer.registry;
    let is_taken = registry.find(name).is_some() || pipeline::is_reserved(name) || name.starts_with("swayopt");
    ensure!(!is_taken, "`{name}` already means something to opt; choose another name");

    let context = || format!("cannot create {}", folder.display());
    fs::create_dir_all(folder.parent().unwrap_or(folder))
        .and_then(|()| fs::create_dir(folder))
        .with_context(context)?;
    let workspace = ["[workspace.package]", "[workspace.dependencies]"].map(inherited).join("\n");
    let fill = |text: &str| {
        text.replace("{{name}}", name).replace("{{workspace}}\n", &workspace).replace("{{abi}}", ABI_VERSION)
    };
    let own = TEMPLATES.map(|(path, text)| (folder.join(path), fill(text)));
    let api = API_FILES.iter().chain(&[("Cargo.toml", API_MANIFEST)]);
    for (path, text) in api.map(|&(path, text)| (folder.join("swayopt-plugin").join(path), text.to_owned())).chain(own)
    {
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text))
            .with_context(context)?;
    }
    let (place, library) = (folder.to_string_lossy(), format!("{DLL_PREFIX}{}{DLL_SUFFIX}", name.replace('-', "_")));
    let next =
        format!("cd {}\n    cargo test\n    opt fuzz --load target/debug/{library} -{name}", shlex::try_quote(&place)?);
    write_output(None, format!("Created the plugin `{name}`. Its pass is in src/lib.rs. Next:\n\n    {next}\n"))
}
