//! Writes what `forc build` writes, and the record of how it was built.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use forc::cli::shared::Build;
use forc_pkg::{BuildProfile, BuiltPackage, BuiltPackageBytecode, MinifyOpts};
use sway_core::asm_generation::ProgramABI;

use crate::build::Package;
use crate::compiler::front_end::descriptor;
use crate::compiler::project::Project;
use crate::record::Record;

pub fn default_directory(package_dir: &Path, profile: &str) -> PathBuf {
    forc_util::default_output_directory(package_dir).join(profile)
}

/// The files of one package, with where each belongs. Nothing in the project is touched yet.
pub fn render(project: &Project, package: Package, record: &Record, args: &Build) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let name = project.name(package.node);
    let directory = match &args.pkg.output_directory {
        Some(directory) => directory.into(),
        None => default_directory(project.dir(package.node), &project.profile.name),
    };
    let built = BuiltPackage {
        descriptor: descriptor(project, package.node),
        program_abi: ProgramABI::Fuel(package.abi),
        storage_slots: package.storage_slots,
        warnings: Vec::new(),
        source_map: package.assembled.source_map,
        tree_type: package.kind,
        bytecode: BuiltPackageBytecode { bytes: package.assembled.executable.bytes, entries: Vec::new() },
        bytecode_without_tests: None,
    };
    let minify = MinifyOpts { json_abi: args.minify.json_abi, json_storage_slots: args.minify.json_storage_slots };

    // forc-pkg knows the formats, but only writes them to files.
    let staging = tempfile::tempdir()?;
    let mut files = Vec::new();
    built.write_output(&minify, name, staging.path())?;
    for file in fs::read_dir(staging.path())? {
        let file = file?;
        files.push((directory.join(file.file_name()), fs::read(file.path())?));
    }
    let mut stage = |path: &str, write: fn(&BuiltPackage, &Path) -> Result<()>| -> Result<()> {
        let extension = Path::new(path).extension().unwrap_or_default();
        let staged = staging.path().join("extra").with_extension(extension);
        write(&built, &staged)?;
        files.push((directory.join(path), fs::read(staged)?));
        Ok(())
    };
    let by_default = (project.profile.name == BuildProfile::DEBUG).then_some("debug_symbols.obj");
    if let Some(path) = args.output.debug_file.as_deref().or(by_default) {
        stage(path, BuiltPackage::write_debug_info)?;
    }
    if let Some(path) = &args.output.hex_file {
        stage(path, BuiltPackage::write_hexcode)?;
    }
    if let Some(path) = &args.output.bin_file {
        files.push((path.into(), built.bytecode.bytes));
    }
    files.push((directory.join(Record::file_name(name)), serde_json::to_vec_pretty(record)?));
    Ok(files)
}
