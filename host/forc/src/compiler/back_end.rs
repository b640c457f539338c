//! The stock back end: from IR that meets its rules to bytecode.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use sway_core::source_map::SourceMap;
use sway_core::{BuildConfig, BuildTarget, CompiledAsm, DbgGeneration, OptLevel};
use sway_error::handler::Handler;
use sway_ir::Context;
use sway_types::Spanned;

use super::front_end::reported;
use super::tests::{Site, Test};

/// Bytecode, and where its entry functions start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Executable {
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub byte_offset: u64,
    pub test: Option<Site>,
}

impl Executable {
    pub fn offset_of(&self, test: &Test) -> Result<u64> {
        let mut entries = self.entries.iter();
        let entry = entries.find(|entry| entry.test.as_ref() == Some(&test.site));
        let entry = entry.with_context(|| format!("test `{}` is not in the bytecode", test.name))?;
        Ok(entry.byte_offset)
    }
}

pub struct Assembled {
    pub executable: Executable,
    /// Byte offsets into the executable, by name.
    pub configurables: BTreeMap<String, u64>,
    pub source_map: SourceMap,
}

/// A configuration for IR that comes from no package.
pub fn config_without_package(level: OptLevel) -> BuildConfig {
    BuildConfig::root_from_file_name_and_manifest_path(
        "/main.sw".into(),
        "/".into(),
        BuildTarget::Fuel,
        DbgGeneration::None,
    )
    .with_optimization_level(level)
}

/// Errors that the back end reports go to `handler`; a crash becomes the returned error.
pub fn assemble(handler: &Handler, ir: &Context, config: &BuildConfig) -> Result<Assembled> {
    crate::crash::guard("the back end", || assemble_unguarded(handler, ir, config))
}

fn assemble_unguarded(handler: &Handler, ir: &Context, config: &BuildConfig) -> Result<Assembled> {
    let sources = ir.source_engine();
    let asm = CompiledAsm {
        finalized_asm: sway_core::compile_ir_context_to_finalized_asm(handler, ir, Some(config))
            .inspect_err(|_| handler.dedup())
            .map_err(reported)?,
        panic_occurrences: Default::default(),
        panicking_call_occurrences: Default::default(),
    };
    let mut source_map = SourceMap::new();
    let mut compiled = sway_core::asm_to_bytecode(handler, &asm, &mut source_map, sources, config).map_err(reported)?;

    // Loaders split the binary at this offset, to deploy the code as a blob without configurables.
    let first = compiled.named_data_section_entries_offsets.values().min();
    let split = first.copied().unwrap_or(compiled.bytecode.len() as u64);
    sway_core::set_bytecode_configurables_offset(&mut compiled, &split.to_be_bytes());

    let entries = asm.finalized_asm.entries.iter().map(|entry| Entry {
        byte_offset: entry.imm * 4,
        test: (entry.test_decl_ref.as_ref()).and_then(|test| Site::of(sources, &test.span())),
    });
    Ok(Assembled {
        executable: Executable { bytes: compiled.bytecode, entries: entries.collect() },
        configurables: compiled.named_data_section_entries_offsets,
        source_map,
    })
}
