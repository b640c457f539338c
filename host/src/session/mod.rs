//! The host's side of the ABI, for the length of one pass run.

mod checks;
mod requests;

use std::cell::{OnceCell, RefCell};

use swayopt_plugin::{Facts, FunctionId, Handle, Remark, Value};

use crate::ir::{FunctionState, Interner, MetadataTable, Module};

/// What a pass can see, read-only.
#[derive(Clone, Copy)]
pub enum View<'a> {
    /// One function, and the module's tables.
    Function {
        /// The tables, or this function's overlay of them.
        tables: &'a Interner,
        /// The module's metadata.
        metadata: &'a MetadataTable,
        /// Which function it is.
        id: FunctionId,
        /// Its body.
        state: &'a FunctionState,
    },
    /// Everything.
    Module(&'a Module),
}

impl<'a> View<'a> {
    /// The tables.
    #[inline]
    pub fn tables(self) -> &'a Interner {
        match self {
            Self::Function { tables, .. } => tables,
            Self::Module(module) => &module.tables,
        }
    }

    /// The metadata.
    pub fn metadata(self) -> &'a MetadataTable {
        match self {
            Self::Function { metadata, .. } => metadata,
            Self::Module(module) => &module.metadata,
        }
    }

    /// The body of `function`, if it is in view.
    #[inline]
    pub fn function(self, function: FunctionId) -> Option<&'a FunctionState> {
        match self {
            Self::Function { id, state, .. } => (id == function).then_some(state),
            Self::Module(module) => module.functions.get(function.index()),
        }
    }

    /// The view that an analysis of `function` gets, if that is in view.
    pub fn narrowed_to(self, id: FunctionId) -> Option<Self> {
        Some(Self::Function { tables: self.tables(), metadata: self.metadata(), id, state: self.function(id)? })
    }
}

/// What a pass can change.
pub enum Scope<'a> {
    /// Nothing: it is an analysis.
    ReadOnly(View<'a>),
    /// One function.
    Function {
        /// This function's overlay of the tables.
        tables: &'a mut Interner,
        /// The module's metadata.
        metadata: &'a MetadataTable,
        /// Which function it is.
        id: FunctionId,
        /// Its body.
        state: &'a mut FunctionState,
    },
    /// Everything.
    Module(&'a mut Module),
}

/// What the scheduler provides to a running pass.
pub trait Services {
    /// The result of the analysis `name`, whose schema must hash to `schema`. `function` is the one
    /// that asked, or `NONE` when a module pass asks about the module. An error is the reason.
    fn analysis(&mut self, view: View<'_>, function: FunctionId, name: &str, schema: u64) -> Result<Facts, String>;
    /// Whether remarks other than warnings are shown.
    fn wants_remarks(&self) -> bool;
    /// Takes a remark about `at`, which may be `NONE` or any other number.
    fn remark(&mut self, view: View<'_>, function: FunctionId, at: Value, kind: Remark, text: &str);
}

/// For using the plugin API's tools on a module outside any run.
pub struct NoServices;

impl Services for NoServices {
    fn analysis(&mut self, _: View<'_>, _: FunctionId, name: &str, _: u64) -> Result<Facts, String> {
        Err(format!("there is no analysis `{name}` outside a run"))
    }

    fn wants_remarks(&self) -> bool {
        false
    }

    fn remark(&mut self, _: View<'_>, _: FunctionId, _: Value, _: Remark, _: &str) {}
}

/// Why a pass was stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The function that it was working on, or `NONE`.
    pub function: FunctionId,
    /// What went wrong.
    pub reason: String,
    /// Whether that is the message of a panic.
    pub is_panic: bool,
}

/// Serves one run of one pass, and checks all that the pass asks for.
pub struct Session<'a> {
    scope: Scope<'a>,
    /// The name and value of each of the pass's options.
    options: &'a [(String, String)],
    services: RefCell<&'a mut dyn Services>,
    /// The first is the cause: a refusal makes the pass unwind.
    failure: OnceCell<Failure>,
    answer: Facts,
}

impl<'a> Session<'a> {
    /// A session for a pass that can change `scope`.
    #[inline(always)]
    pub fn new(mut scope: Scope<'a>, options: &'a [(String, String)], services: &'a mut dyn Services) -> Self {
        match &mut scope {
            Scope::ReadOnly(_) => {}
            Scope::Function { state, .. } => state.restart_change_log(),
            Scope::Module(Module { tables, functions, .. }) => {
                tables.functions().iter().for_each(|id| functions[id.index()].restart_change_log())
            }
        }
        Self { scope, options, services: RefCell::new(services), failure: OnceCell::new(), answer: Facts::default() }
    }

    /// Why the pass was stopped, if it was. Its edits show in [`FunctionState::edits`] and
    /// [`Interner::declaration_edits`].
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.get()
    }

    /// What an analysis gave.
    pub fn take_answer(&mut self) -> Facts {
        std::mem::take(&mut self.answer)
    }

    #[inline]
    fn view(&self) -> View<'_> {
        match &self.scope {
            Scope::ReadOnly(view) => *view,
            Scope::Function { tables, metadata, id, state } => View::Function { tables, metadata, id: *id, state },
            Scope::Module(module) => View::Module(module),
        }
    }
}
