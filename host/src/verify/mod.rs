//! Checks that a module is well formed: structure, types and dominance.
//!
//! It takes whatever a plugin's edits left, so each check relies only on the ones before it.

mod constant;
mod flow;
mod instruction;
mod mend;
mod types;

use swayopt_plugin::{Block, Body, FunctionId, Global, GlobalKind, Handle, Local, Opcode, Tables, Type, Value};

use crate::ir::Module;
pub use mend::mend;
pub use types::compatible;

/// The part of a module that is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A global, a configurable or a storage key.
    Global(Global),
    /// A part of a function.
    Function(FunctionId, Part),
}

/// A part of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Its first line.
    Signature,
    /// The declaration of a local.
    Local(Local),
    /// The label of a block.
    Block(Block),
    /// An instruction.
    Instruction(Value),
}

/// The first fault found. [`crate::text::explain`] shows its line.
#[derive(Clone, Debug, thiserror::Error)]
#[error("in `{owner}`: {reason}")]
pub struct Invalid {
    /// Where it is.
    pub place: Place,
    /// The name of the function or global.
    pub owner: String,
    /// What is wrong.
    pub reason: String,
}

/// The outcome of one check: nothing, or the reason.
type Check = Result<(), String>;

/// Fails the enclosing check unless the condition holds.
macro_rules! require {
    ($condition:expr, $($reason:tt)*) => {
        if !$condition {
            return Err(format!($($reason)*));
        }
    };
}
use require;

/// Checks all of `module`.
pub fn verify(module: &Module) -> Result<(), Invalid> {
    let tables = &*module.tables;
    let mut exists = vec![false; tables.function_bound()];
    tables.functions().iter().for_each(|id| exists[id.index()] = true);
    let exists = |id: FunctionId| exists.get(id.index()) == Some(&true);
    for global in tables.globals() {
        check_global(tables, global, exists).map_err(|reason| Invalid {
            place: Place::Global(global),
            owner: tables.text(tables.global(global).name).to_owned(),
            reason,
        })?;
    }
    for &id in tables.functions() {
        let body = module.body(id);
        verify_function(tables, id, body)?;
        let calls_erased = |&value: &Value| !exists(FunctionId(body.imm(value) as u32));
        if let Some(call) = body.values_of(Opcode::CALL).find(calls_erased) {
            return Err(in_function(tables, id, Part::Instruction(call), "it calls a function that was erased".into()));
        }
    }
    Ok(())
}

/// Checks one function. Only [`verify`] finds a call to a function that a module pass erased.
pub fn verify_function(tables: &Tables, id: FunctionId, body: &Body) -> Result<(), Invalid> {
    let invalid = |(part, reason)| in_function(tables, id, part, reason);
    for local in body.locals() {
        let data = body.local(local);
        if let Some(initial) = data.initial.get() {
            constant::check(tables, initial, data.ty).map_err(|reason| invalid((Part::Local(local), reason)))?;
        }
    }
    let order = flow::check_blocks(tables, id, body).map_err(invalid)?;
    let mut checker = instruction::Checker::new(tables, id, body);
    let mut dominance = flow::Dominance::new(tables, body, order);
    for value in body.all_instructions() {
        checker
            .check(value)
            .and_then(|()| dominance.check(value))
            .map_err(|reason| invalid((Part::Instruction(value), reason)))?;
    }
    Ok(())
}

fn in_function(tables: &Tables, id: FunctionId, part: Part, reason: String) -> Invalid {
    Invalid { place: Place::Function(id, part), owner: tables.text(tables.signature(id).name).to_owned(), reason }
}

fn check_global(tables: &Tables, global: Global, exists: impl Fn(FunctionId) -> bool) -> Check {
    let data = tables.global(global);
    if let Some(decoder) = data.decoder.get() {
        require!(data.kind == GlobalKind::CONFIGURABLE, "only a configurable has a decoder");
        require!(exists(decoder), "its decoder was erased");
        return Ok(());
    }
    let Some(initial) = data.initial.get() else {
        require!(data.kind == GlobalKind::MUTABLE, "expected an initial value: only a mutable global may lack one");
        return Ok(());
    };
    constant::check(tables, initial, data.ty)?;
    if data.kind == GlobalKind::STORAGE_KEY {
        let parts = tables.constant_data(initial).elements.iter().map(|&part| tables.constant_data(part).ty);
        require!(parts.eq([Type::B256, Type::U64, Type::B256]), "expected a `{{ b256, u64, b256 }}` as a storage key");
    }
    Ok(())
}
