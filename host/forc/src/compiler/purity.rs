//! Checks `#[storage(..)]` attributes against what functions do.
//!
//! sway-core keeps its own check private, between IR generation and its passes. This one reports
//! through the same public diagnostics, callees before callers.

use std::collections::HashMap;

use sway_core::language::{Purity, promote_purity};
use sway_error::error::{CompileError, StorageAccess};
use sway_error::handler::Handler;
use sway_error::warning::{CompileWarning, Warning};
use sway_ir::{Context, FuelVmInstruction, Function, InstOp, MetadataIndex, Metadatum};
use sway_types::Span;

#[derive(Clone, Copy, Default)]
struct Usage {
    reads: bool,
    writes: bool,
}

pub fn check(handler: &Handler, ir: &Context) {
    let functions = ir.module_iter().flat_map(|module| module.function_iter(ir));
    let entries: Vec<_> = functions.filter(|function| function.is_entry(ir)).collect();
    let mut usage = HashMap::new();
    // Each function is on the stack twice: to queue its callees, and then to be judged.
    let mut stack: Vec<_> = entries.into_iter().rev().map(|f| (f, false)).collect();
    while let Some((function, callees_done)) = stack.pop() {
        if callees_done {
            let accesses = accesses(ir, function, &usage);
            usage.insert(function, judge(handler, ir, function, accesses));
        } else if let std::collections::hash_map::Entry::Vacant(slot) = usage.entry(function) {
            slot.insert(Usage::default());
            stack.push((function, true));
            for (_, value) in function.instruction_iter_rev(ir) {
                if let Some(InstOp::Call(callee, _)) = value.get_instruction(ir).map(|i| &i.op) {
                    stack.push((*callee, false));
                }
            }
        }
    }
}

/// An access, with the metadata that locates it. Its span is only worked out for a diagnostic.
type Site = (Option<MetadataIndex>, StorageAccess);

fn accesses(ir: &Context, function: Function, usage: &HashMap<Function, Usage>) -> Vec<Site> {
    let mut found = Vec::new();
    for (_, value) in function.instruction_iter(ir) {
        let metadata = value.get_metadata(ir);
        match value.get_instruction(ir).map(|instruction| &instruction.op) {
            Some(InstOp::FuelVm(op)) => found.extend(of_instruction(op).map(|a| (metadata, a))),
            Some(InstOp::AsmBlock(block, _)) => {
                found.extend((block.body.iter()).filter_map(|op| Some((op.metadata, of_opcode(op.op_name.as_str())?))))
            }
            Some(InstOp::Call(callee, _)) => {
                let Usage { reads, writes } = usage[callee];
                if reads || writes {
                    let call = StorageAccess::ImpureFunctionCall(Span::dummy(), reads, writes);
                    found.push((metadata, call));
                }
            }
            _ => {}
        }
    }
    found
}

fn of_instruction(op: &FuelVmInstruction) -> Option<StorageAccess> {
    use FuelVmInstruction as I;
    Some(match op {
        I::StateLoadWord { .. } => StorageAccess::ReadWord,
        I::StateStoreWord { .. } => StorageAccess::WriteWord,
        I::StateClear { .. } | I::StateClearSlots { .. } => StorageAccess::Clear,
        I::StateLoadQuadWord { .. } | I::StateReadSlot { .. } | I::StatePreload { .. } => StorageAccess::ReadSlots,
        I::StateStoreQuadWord { .. } | I::StateWriteSlot { .. } | I::StateUpdateSlot { .. } => {
            StorageAccess::WriteSlots
        }
        _ => return None,
    })
}

fn of_opcode(name: &str) -> Option<StorageAccess> {
    Some(match name {
        "srw" => StorageAccess::ReadWord,
        "sww" => StorageAccess::WriteWord,
        "sclr" | "scwq" => StorageAccess::Clear,
        "spld" | "srdd" | "srdi" | "srwq" => StorageAccess::ReadSlots,
        "supd" | "supi" | "swrd" | "swri" | "swwq" => StorageAccess::WriteSlots,
        _ => return None,
    })
}

fn purity_of(reads: bool, writes: bool) -> Purity {
    match (reads, writes) {
        (false, false) => Purity::Pure,
        (true, false) => Purity::Reads,
        (false, true) => Purity::Writes,
        (true, true) => Purity::ReadsWrites,
    }
}

fn judge(handler: &Handler, ir: &Context, function: Function, sites: Vec<Site>) -> Usage {
    let used = Usage {
        reads: sites.iter().any(|(_, access)| match access {
            StorageAccess::ImpureFunctionCall(_, reads, _) => *reads,
            access => !access.is_write(),
        }),
        writes: sites.iter().any(|(_, access)| access.is_write()),
    };
    let metadata = function.get_metadata(ir);
    let attribute = fields(ir, metadata, "purity").and_then(|f| f.first()?.unwrap_string());
    let may_read = matches!(attribute, Some("reads" | "readswrites"));
    let may_write = matches!(attribute, Some("writes" | "readswrites"));
    let declared = purity_of(may_read, may_write);
    let name = || span(ir, metadata, "fn_name_span");

    // `write` alone permits reading too.
    let forbidden = |access: &StorageAccess| !may_write && (access.is_write() || !may_read);
    if sites.iter().any(|(_, access)| forbidden(access)) {
        // The generated dispatcher carries no attribute, and calls every method.
        if !function.is_entry(ir) || function.is_original_entry(ir) {
            let needed = promote_purity(declared, purity_of(used.reads && !may_read, used.writes));
            let violations = sites.into_iter().filter(|(_, access)| forbidden(access));
            handler.emit_err(CompileError::StorageAccessMismatched {
                span: name(),
                is_pure: declared == Purity::Pure,
                suggested_attributes: needed.to_attribute_syntax(),
                storage_access_violations: violations.map(|site| locate(ir, site)).collect(),
            });
        }
        return used;
    }
    let unneeded = purity_of(may_read && !used.reads, may_write && !used.writes);
    if let Some(span) = (unneeded != Purity::Pure).then(name)
        && span != Span::dummy()
    {
        let unneeded_attrib = unneeded.to_attribute_syntax();
        handler.emit_warn(CompileWarning {
            span,
            warning_content: Warning::DeadStorageDeclarationForFunction { unneeded_attrib },
        });
    }
    used
}

fn locate(ir: &Context, (metadata, access): Site) -> (Span, StorageAccess) {
    match access {
        StorageAccess::ImpureFunctionCall(_, reads, writes) => {
            let callee = span(ir, metadata, "fn_call_path_span");
            (callee.clone(), StorageAccess::ImpureFunctionCall(callee, reads, writes))
        }
        access => (span(ir, metadata, "span"), access),
    }
}

fn fields<'a>(ir: &'a Context, at: Option<MetadataIndex>, tag: &str) -> Option<&'a [Metadatum]> {
    let tagged = |index: &MetadataIndex| match index.get_content(ir) {
        Metadatum::Struct(name, fields) if name == tag => Some(fields.as_slice()),
        _ => None,
    };
    let at = at?;
    match at.get_content(ir) {
        Metadatum::List(items) => items.iter().find_map(tagged),
        _ => tagged(&at),
    }
}

/// The dummy span for generated code, which has no file to point into.
fn span(ir: &Context, at: Option<MetadataIndex>, tag: &str) -> Span {
    use Metadatum::{Index, Integer};
    let resolve = || {
        let &[Index(file), Integer(start), Integer(end)] = fields(ir, at, tag)? else {
            return None;
        };
        let id = file.get_content(ir).unwrap_source_id()?;
        // A diagnostic joins spans, which must then share one buffer.
        let text = ir.source_engine.get_source(id).filter(|_| !ir.source_engine.is_source_id_autogenerated(id))?;
        Span::new(text, start as usize, end as usize, Some(*id))
    };
    resolve().unwrap_or_else(Span::dummy)
}
