//! From an optimised module to bytecode, keeping the IR if the back end fails on it.

use anyhow::{Error, Result, anyhow};
use sway_core::BuildConfig;
use sway_error::error::CompileError;
use sway_error::handler::Handler;
use sway_features::ExperimentalFeatures;
use sway_types::SourceEngine;
use swayopt::ir::Module;
use swayopt::text;

use crate::compiler::back_end::{self, Assembled};
use crate::compiler::front_end::Program;
use crate::convert::{Spans, export};

/// For a module of `program`, in whose diagnostics the back end's own belong.
pub fn assemble_program(module: &Module, program: &Program) -> Result<Assembled> {
    let handler = Handler::default();
    let assembled = export(module, program.engines.se(), program.experimental, Spans::All)
        .and_then(|ir| back_end::assemble(&handler, &ir, program.config));
    let (errors, warnings, infos) = handler.consume();
    match assembled {
        Err(error) if errors.is_empty() || errors.iter().any(is_internal) => {
            Err(with_reproducer(module, describe(error, &errors)))
        }
        assembled => {
            program.handler.append(Handler::from_parts(errors, warnings, infos));
            assembled
        }
    }
}

pub fn assemble_alone(
    module: &Module,
    experimental: ExperimentalFeatures,
    config: &BuildConfig,
    spans: Spans,
) -> Result<Assembled> {
    try_assemble(module, experimental, config, spans).map_err(|error| with_reproducer(module, error))
}

/// As [`assemble_alone`], for a caller that expects failures and wants no file for each.
pub fn try_assemble(
    module: &Module,
    experimental: ExperimentalFeatures,
    config: &BuildConfig,
    spans: Spans,
) -> Result<Assembled> {
    let (sources, handler) = (SourceEngine::default(), Handler::default());
    let assembled = back_end::assemble(&handler, &export(module, &sources, experimental, spans)?, config);
    let (errors, ..) = handler.consume();
    match assembled {
        Ok(assembled) if errors.is_empty() => Ok(assembled),
        Ok(_) => Err(describe(anyhow!("the back end failed"), &errors)),
        Err(error) => Err(describe(error, &errors)),
    }
}

fn is_internal(error: &CompileError) -> bool {
    matches!(error, CompileError::Internal(..) | CompileError::InternalOwned(..))
}

fn describe(error: Error, reported: &[CompileError]) -> Error {
    reported.first().map_or(error, |first| anyhow!("the back end refused the IR: {first}"))
}

fn with_reproducer(module: &Module, error: Error) -> Error {
    let save = || {
        let file = tempfile::Builder::new().prefix("forc-opt-").suffix(".ir").tempfile()?;
        std::fs::write(&file, text::print(module))?;
        anyhow::Ok(file.keep()?.1)
    };
    match save() {
        Ok(path) => anyhow!("{error:#}\nThe IR that it was given is in {}", path.display()),
        Err(cause) => anyhow!("{error:#}\nThe IR that it was given could not be saved: {cause}"),
    }
}
