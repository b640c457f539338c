//! A whole program.

use swayopt_plugin::*;

use super::{FunctionState, Interner, MetadataTable};

/// A Sway IR module.
#[derive(Clone, Debug)]
pub struct Module {
    /// Its types, constants, names and declarations.
    pub tables: Interner,
    /// The body of each [`FunctionId`]. That of an erased function has no blocks.
    pub functions: Vec<FunctionState>,
    /// Its source spans and attributes.
    pub metadata: MetadataTable,
}

impl Module {
    /// An empty module.
    pub fn new(kind: ModuleKind, target: Target) -> Self {
        Self { tables: Interner::new(kind, target), functions: Vec::new(), metadata: MetadataTable::default() }
    }

    /// The body of `function`.
    #[inline]
    pub fn body(&self, function: FunctionId) -> &Body {
        &self.functions[function.index()]
    }

    /// The name of `function`.
    pub fn name_of(&self, function: FunctionId) -> &str {
        self.tables.text(self.tables.signature(function).name)
    }

    /// Whether `function` is a `#[test]`.
    pub fn is_test(&self, function: FunctionId) -> bool {
        let signature = self.tables.signature(function);
        signature.is_entry() && self.metadata.find(signature.metadata, "decl_index").is_some()
    }

    /// Adds a function, last in module order.
    pub fn add_function(&mut self, signature: Signature, body: FunctionState) -> FunctionId {
        let id = FunctionId::at(self.functions.len());
        let symbols = self.tables.symbols_mut();
        symbols.signatures.push(signature);
        symbols.order.push(id);
        self.functions.push(body);
        id
    }

    /// Sets the order of the functions, and erases those that `order` leaves out.
    pub fn set_functions(&mut self, order: &[FunctionId]) {
        let mut kept = SideTable::<FunctionId, bool>::new(self.functions.len());
        order.iter().for_each(|&id| kept[id] = true);
        let old = std::mem::replace(&mut self.tables.symbols_mut().order, order.into());
        for &id in old.iter().filter(|&&id| !kept[id]) {
            self.functions[id.index()].clear();
            self.tables.note_declaration_edits(self.functions[id.index()].edits());
        }
    }

    /// A number that grows with every edit. That of the declarations takes over the count of an erased function.
    pub fn edits(&self) -> u64 {
        let of_functions = self.tables.functions().iter().map(|id| self.functions[id.index()].edits());
        of_functions.sum::<u64>() + self.tables.declaration_edits()
    }

    /// Adds a global, a configurable or a storage key.
    pub fn add_global(&mut self, data: GlobalData) -> Global {
        let globals = &mut self.tables.symbols_mut().globals;
        globals.push(data);
        Global::at(globals.len() - 1)
    }

    /// The number of instructions in all functions.
    pub fn instruction_count(&self) -> usize {
        self.tables.functions().iter().map(|&id| self.body(id).instruction_count()).sum()
    }
}
