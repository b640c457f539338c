//! A module pass's view of the whole program.

use std::ops::Deref;

use crate::{
    Function,
    abi::{HostObject, Link, granted},
    ir::*,
};

/// The whole program. Read its declarations through [`Self::tables`].
pub struct Module<'a> {
    pub(crate) link: Link<'a>,
}

/// A function that can only be read.
pub struct FunctionRef<'a>(Function<'a>);

impl<'a> Deref for FunctionRef<'a> {
    type Target = Function<'a>;

    #[inline]
    fn deref(&self) -> &Function<'a> {
        &self.0
    }
}

impl Function<'_> {
    /// Another function, for reading. Only a module pass, or one that is
    /// [`callees_first`](crate::Pass::callees_first), may ask.
    pub fn callee(&self, id: FunctionId) -> FunctionRef<'_> {
        FunctionRef(Function { link: self.link.to_function(id), id })
    }
}

impl<'a> Module<'a> {
    #[doc(hidden)]
    pub fn new<'host: 'a>(host: &'a mut HostObject<'host>) -> Self {
        Self { link: Link::new(host) }
    }

    pub(crate) fn scope(&self) -> FunctionId {
        FunctionId::NONE
    }

    /// The functions in module order, as a list that edits do not disturb.
    pub fn functions(&self) -> Vec<FunctionId> {
        self.tables().functions().to_vec()
    }

    /// The function `id`, for reading.
    pub fn function(&self, id: FunctionId) -> FunctionRef<'_> {
        FunctionRef(Function { link: self.link.to_function(id), id })
    }

    /// The function `id`, for editing.
    pub fn edit(&mut self, id: FunctionId) -> Function<'_> {
        Function { link: self.link.to_function(id), id }
    }

    /// Adds a function without blocks, last in module order. Its first block will be its entry.
    pub fn add_function(&mut self, signature: &Signature) -> FunctionId {
        granted(self.link.host_mut().set_signature(FunctionId::NONE, signature))
    }

    /// Changes a signature. The entry block's arguments and all calls must match when the pass returns.
    pub fn set_signature(&mut self, id: FunctionId, signature: &Signature) {
        granted(self.link.host_mut().set_signature(id, signature));
    }

    /// Sets the order of the functions, and erases those that `order` leaves out.
    pub fn set_functions(&mut self, order: &[FunctionId]) {
        granted(self.link.host_mut().set_functions(order.into()));
    }

    /// Adds a global.
    pub fn add_global(&mut self, data: &GlobalData) -> Global {
        granted(self.link.host_mut().set_global(Global::NONE, data))
    }

    /// Redefines `global`.
    pub fn set_global(&mut self, global: Global, data: &GlobalData) {
        granted(self.link.host_mut().set_global(global, data));
    }

    /// Erases `global`. Its uses must be gone by the time the pass returns.
    pub fn erase_global(&mut self, global: Global) {
        let erased = GlobalData { kind: GlobalKind::ERASED, ..self.tables().global(global).clone() };
        self.set_global(global, &erased);
    }
}
