//! What can be made of a type-checked program: its IR and its ABI.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, anyhow};
use forc_pkg::{BuildProfile, NodeIx};
use fuel_abi_types::abi::program::ProgramABI;
use sway_core::abi_generation::fuel_abi::{AbiContext, generate_program_abi};
use sway_core::language::ty::TyProgram;
use sway_core::{BuildConfig, CompiledIr, Engines, Programs};
use sway_error::handler::{ErrorEmitted, Handler};
use sway_error::warning::{CompileWarning, Warning};
use sway_features::ExperimentalFeatures;
use sway_ir::InstOp;
use sway_types::Spanned;
use swayopt_plugin::Register;

use crate::compiler::purity;

/// Why a program is being compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A contract without its tests, whose id later programs are compiled against.
    Callee,
    /// One of the requested members.
    Output,
}

/// A type-checked program. Diagnostics given to `handler` are printed in forc's way.
pub struct Program<'a> {
    pub node: NodeIx,
    pub role: Role,
    pub engines: &'a Engines,
    pub handler: &'a Handler,
    pub typed: &'a TyProgram,
    pub config: &'a BuildConfig,
    pub profile: &'a BuildProfile,
    pub experimental: ExperimentalFeatures,
    pub(super) programs: &'a Programs,
}

impl<'a> Program<'a> {
    /// The IR as generated, with its storage attributes checked.
    pub fn unoptimised_ir(&self) -> Result<CompiledIr<'a>> {
        let mut panic_occurrences = Default::default();
        let mut panicking_call_occurrences = Default::default();
        let generated = sway_core::ir_generation::compile_program(
            self.typed,
            &mut panic_occurrences,
            &mut panicking_call_occurrences,
            self.profile.include_tests,
            self.engines,
            self.experimental,
            self.profile.backtrace.into(),
        );
        let ir = generated.map_err(|errors| {
            for error in errors {
                self.handler.emit_err(error);
            }
            self.handler.dedup();
            anyhow!("IR generation failed")
        })?;
        purity::check(self.handler, &ir);
        warn_of_hidden_registers(self.handler, &ir);
        anyhow::ensure!(!self.handler.has_errors(), "wrong storage attributes");
        Ok(CompiledIr { ir, panic_occurrences, panicking_call_occurrences })
    }

    /// The IR after the stock compiler's own passes.
    pub fn stock_ir(&self) -> Result<CompiledIr<'a>> {
        let (engines, experimental) = (self.engines, self.experimental);
        sway_core::ast_to_ir(self.handler, engines, self.programs, self.config, experimental).map_err(reported)
    }

    /// The JSON ABI, without the offsets of configurables.
    pub fn abi(&self, ir: &CompiledIr) -> Result<ProgramABI> {
        const SPECIFICATION: &str = "1.2";
        let encoding = if self.experimental.new_encoding { "1" } else { "0" };
        let mut context = AbiContext {
            program: self.typed,
            panic_occurrences: &ir.panic_occurrences,
            panicking_call_occurrences: &ir.panicking_call_occurrences,
            abi_with_callpaths: true,
            type_ids_to_full_type_str: HashMap::new(),
            unique_names: HashMap::new(),
        };
        let versions = (encoding.into(), SPECIFICATION.into());
        generate_program_abi(self.handler, &mut context, self.engines, versions.0, versions.1).map_err(reported)
    }
}

/// The stock back end gives this warning, but from us it gets registers without their names.
fn warn_of_hidden_registers(handler: &Handler, ir: &sway_ir::Context) {
    let functions = ir.module_iter().flat_map(|module| module.function_iter(ir));
    let mut warned = HashSet::new();
    for (_, value) in functions.flat_map(|function| function.instruction_iter(ir)) {
        let Some(InstOp::AsmBlock(_, args)) = value.get_instruction(ir).map(|found| &found.op) else {
            continue;
        };
        for name in args.iter().map(|arg| &arg.name) {
            if Register::reserved(name.as_str()).is_some() && warned.insert(name.span()) {
                let warning_content = Warning::ShadowingReservedRegister { reg_name: name.clone() };
                handler.emit_warn(CompileWarning { span: name.span(), warning_content });
            }
        }
    }
}

/// For an error that is already in the handler, where [`Walk`](super::Walk) finds and prints it.
pub fn reported(_: ErrorEmitted) -> anyhow::Error {
    anyhow!("the compiler reported an error")
}
