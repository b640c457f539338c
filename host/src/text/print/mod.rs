//! Writes a module as text. It takes invalid IR too, since that is how a fault is shown.

mod function;
mod instruction;
mod metadata;
mod names;
mod types;

use std::borrow::Cow;

use swayopt_plugin::{Constant, FunctionId, Global, GlobalData, GlobalKind, Metadata, SideTable, Tables, Type};

use super::syntax::{DIRECTIVE, MODULE_KINDS, UNPADDED_STRINGS};
use crate::{ir::Module, verify::Place};
use metadata::MetadataWriter;
pub use names::local_names;
pub use types::type_text;
use types::{TypeWriter, push_hex, push_number};

pub(super) struct Printer<'a> {
    module: &'a Module,
    tables: &'a Tables,
    out: String,
    types: TypeWriter<'a>,
    metadata: MetadataWriter<'a>,
    function_names: SideTable<FunctionId, Cow<'a, str>>,
    global_names: SideTable<Global, Cow<'a, str>>,
    /// The place whose offset in the text is wanted, and that offset once it is written.
    sought: Option<Place>,
    found: usize,
    /// Whether to leave out all that an edit elsewhere in the function would renumber.
    is_for_diff: bool,
}

impl<'a> Printer<'a> {
    pub fn new(module: &'a Module) -> Self {
        let tables = &*module.tables;
        Self {
            module,
            tables,
            out: String::new(),
            types: TypeWriter::new(tables),
            metadata: MetadataWriter::new(&module.metadata),
            function_names: names::functions(tables),
            global_names: names::globals(tables),
            sought: None,
            found: 0,
            is_for_diff: false,
        }
    }

    pub fn whole_module(mut self) -> String {
        self.module_body();
        self.metadata.append_definitions(&mut self.out);
        self.out
    }

    pub fn one_function(mut self, id: FunctionId) -> String {
        self.function(id);
        self.out
    }

    pub fn for_diff(mut self, functions: &[FunctionId]) -> Vec<String> {
        self.is_for_diff = true;
        let text = |&id: &FunctionId| {
            let start = self.out.len();
            if self.module.body(id).entry() != swayopt_plugin::Block::NONE {
                self.function(id);
            }
            self.out[start..].to_owned()
        };
        functions.iter().map(text).collect()
    }

    /// The text without its metadata definitions, and the offset of `place` in it.
    pub fn locate(mut self, place: Place) -> (String, usize) {
        self.sought = Some(place);
        self.module_body();
        (self.out, self.found)
    }

    fn module_body(&mut self) {
        let tables = self.tables;
        let instructions: usize = tables.functions().iter().map(|&id| self.module.body(id).instruction_count()).sum();
        self.out.reserve(80 * instructions);
        let kind = MODULE_KINDS.iter().find(|(_, kind)| *kind == tables.module_kind());
        self.put(kind.map_or("unknown", |(word, _)| word));
        self.put(" {\n");
        if !tables.target.pads_strings {
            self.put(&format!("    // {DIRECTIVE} {UNPADDED_STRINGS}\n"));
        }
        let start = self.out.len();
        let separate = |printer: &mut Self| printer.put_if(printer.out.len() > start, "\n");
        for section in 0..3 {
            let globals = tables.globals().filter(|&global| names::section(tables.global(global).kind) == section);
            for (index, global) in globals.enumerate() {
                if index == 0 {
                    separate(self);
                }
                self.global(global);
            }
        }
        for &id in tables.functions() {
            separate(self);
            self.function(id);
        }
        self.put("}\n");
    }

    fn global(&mut self, global: Global) {
        let data = self.tables.global(global);
        self.put("    ");
        self.mark(Place::Global(global));
        self.put(match data.kind {
            GlobalKind::CONFIGURABLE => "",
            GlobalKind::STORAGE_KEY => "storage_key ",
            GlobalKind::MUTABLE => "global mut ",
            _ => "global ",
        });
        self.out.push_str(&self.global_names[global]);
        match data.kind {
            GlobalKind::CONFIGURABLE => self.configurable(data),
            GlobalKind::STORAGE_KEY => self.storage_key(data),
            _ => {
                self.put(" : ");
                self.ty(data.ty);
                self.initial(data.initial);
            }
        }
        self.end_line(data.metadata);
    }

    fn configurable(&mut self, data: &GlobalData) {
        self.put(" = config ");
        if let Some(decoder) = data.decoder.get() {
            self.ty(data.ty);
            self.put(", ");
            self.out.push_str(&self.function_names[decoder]);
            self.put(", ");
            push_hex(&mut self.out, &data.encoded);
        } else if let Some(initial) = data.initial.get() {
            self.types.constant(&mut self.out, initial, 0);
        }
    }

    fn storage_key(&mut self, data: &GlobalData) {
        let tables = self.tables;
        let parts = data.initial.get().map(|initial| tables.constant_data(initial).elements.as_slice());
        let Some(&[slot, offset, field]) = parts else { return };
        let offset = tables.constant_data(offset).word;
        self.put(" = ");
        push_hex(&mut self.out, &tables.constant_data(slot).bytes);
        if offset != 0 || field != slot {
            self.put(" : ");
            push_number(&mut self.out, offset);
        }
        if field != slot {
            self.put(" : ");
            push_hex(&mut self.out, &tables.constant_data(field).bytes);
        }
    }

    fn initial(&mut self, initial: Constant) {
        if initial != Constant::NONE {
            self.put(" = const ");
            self.types.constant(&mut self.out, initial, 0);
        }
    }

    #[inline(always)]
    fn put(&mut self, text: &str) {
        self.out.push_str(text);
    }

    #[inline(always)]
    fn put_if(&mut self, is_wanted: bool, text: &str) {
        if is_wanted {
            self.put(text);
        }
    }

    #[inline]
    fn ty(&mut self, ty: Type) {
        self.types.ty(&mut self.out, ty);
    }

    #[inline(always)]
    fn mark(&mut self, place: Place) {
        if self.sought == Some(place) {
            self.found = self.out.len();
        }
    }

    /// `lead` and the number of `metadata`, unless that is `NONE`.
    #[inline(always)]
    fn reference(&mut self, lead: &str, metadata: Metadata) {
        if metadata != Metadata::NONE && !self.is_for_diff {
            self.put(lead);
            push_number(&mut self.out, self.metadata.number(metadata).into());
        }
    }

    #[inline]
    fn end_line(&mut self, metadata: Metadata) {
        self.reference(", !", metadata);
        self.out.push('\n');
    }
}
