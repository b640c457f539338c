//! From our `Module` to a `Context` for the back end. It is not fit for sway-ir's passes or printer.

mod function;

use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use sway_features::ExperimentalFeatures;
use sway_ir::{
    self as sway, ConfigContent, ConstantContent, ConstantValue, Context, InstOp, IrMutability, MetadataIndex,
};
use sway_types::SourceEngine;
use sway_types::u256::U256;
use swayopt::ir::{Metadatum, Module};
use swayopt_plugin::{
    Constant, ConstantData, ConstantKind, FunctionFlags, FunctionId, Global, GlobalKind, Handle, Metadata, Tables,
    Type, TypeKind,
};

use super::{KINDS, stock};

/// Which source spans the back end gets. They have no effect on the bytecode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spans {
    All,
    /// Only those by which it knows a test, which is much quicker when no source map is wanted.
    OfTests,
}

struct Exporter<'m, 'eng> {
    source: &'m Module,
    tables: &'m Tables,
    wanted_spans: Spans,
    ir: Context<'eng>,
    module: sway::Module,
    types: HashMap<Type, sway::Type>,
    functions: HashMap<FunctionId, sway::Function>,
    globals: HashMap<Global, InstOp>,
    spans: HashMap<Metadata, Option<MetadataIndex>>,
    files: HashMap<Metadata, Option<MetadataIndex>>,
}

pub fn export<'eng>(
    source: &Module,
    sources: &'eng SourceEngine,
    experimental: ExperimentalFeatures,
    wanted_spans: Spans,
) -> Result<Context<'eng>> {
    let tables: &Tables = &source.tables;
    let experimental = experimental.with_str_array_no_padding(!tables.target.pads_strings);
    let mut ir = Context::new(sources, experimental, sway::Backtrace::default());
    let kind = stock(&KINDS, tables.module_kind())?;
    ir.program_kind = kind;
    let mut exporter = Exporter {
        source,
        tables,
        wanted_spans,
        module: sway::Module::new(&mut ir, kind),
        ir,
        types: HashMap::new(),
        functions: HashMap::new(),
        globals: HashMap::new(),
        spans: HashMap::new(),
        files: HashMap::new(),
    };
    tables.functions().iter().try_for_each(|&id| exporter.declare(id))?;
    // A configurable is part of the interface, used or not. Other globals come with their first use.
    for global in tables.globals().filter(|&global| tables.global(global).kind == GlobalKind::CONFIGURABLE) {
        exporter.global(global)?;
    }
    for &id in tables.functions() {
        function::export(&mut exporter, id).with_context(|| format!("in function `{}`", source.name_of(id)))?;
    }
    Ok(exporter.ir)
}

impl Exporter<'_, '_> {
    fn declare(&mut self, id: FunctionId) -> Result<()> {
        let (tables, name) = (self.tables, self.source.name_of(id));
        let signature = tables.signature(id);
        let mut params = Vec::new();
        for param in &signature.params {
            let (name, span) = (tables.text(param.name).to_owned(), self.span(param.metadata));
            params.push((IrMutability::Mutable, name, self.ty(param.ty)?, span));
        }
        let result = self.ty(signature.result)?;
        let metadata = match self.source.metadata.find(signature.metadata, "decl_index") {
            Some(&[Metadatum::Integer(index)]) => {
                let index = vec![sway::Metadatum::Integer(index)];
                let test = Some(MetadataIndex::new_struct(&mut self.ir, "decl_index", index));
                let span = self.new_span(signature.metadata);
                sway::combine(&mut self.ir, &span, &test)
            }
            _ => self.span(signature.metadata),
        };
        let has = |flag| signature.flags.contains(flag);
        let function = sway::Function::new(
            &mut self.ir,
            self.module,
            name.to_owned(),
            name.to_owned(),
            params,
            result,
            signature.selector.into_option(),
            has(FunctionFlags::PUBLIC),
            has(FunctionFlags::ENTRY),
            has(FunctionFlags::ORIGINAL_ENTRY),
            has(FunctionFlags::FALLBACK),
            metadata,
        );
        self.functions.insert(id, function);
        Ok(())
    }

    fn function(&self, id: FunctionId) -> Result<sway::Function> {
        self.functions.get(&id).copied().context("a function that was erased is still used")
    }

    /// The instruction that gives the address of `global`.
    fn global(&mut self, global: Global) -> Result<InstOp> {
        if let Some(known) = self.globals.get(&global) {
            return Ok(known.clone());
        }
        let data = self.tables.global(global);
        let name = self.tables.text(data.name).to_owned();
        let ty = self.ty(data.ty)?;
        let initial = data.initial.get().map(|initial| self.constant(initial)).transpose()?;
        // Our names may repeat. Only a configurable's name reaches the output.
        let unique = format!("{name}.{}", global.index());
        let op = match data.kind {
            GlobalKind::CONFIGURABLE => {
                let ptr_ty = sway::Type::new_typed_pointer(&mut self.ir, ty);
                let (key, opt_metadata) = (name.clone(), self.span(data.metadata));
                let content = match initial {
                    Some(constant) => ConfigContent::V0 { name, ty, ptr_ty, constant, opt_metadata },
                    None => {
                        let (encoded_bytes, decode_fn) =
                            (data.encoded.to_vec(), Cell::new(self.function(data.decoder)?));
                        ConfigContent::V1 { name, ty, ptr_ty, encoded_bytes, decode_fn, opt_metadata }
                    }
                };
                InstOp::GetConfig(self.module.add_config(&mut self.ir, key, content))
            }
            GlobalKind::STORAGE_KEY => {
                let parts = |image: Vec<u8>| {
                    let (slot, rest) = image.split_first_chunk()?;
                    let (offset, field) = rest.split_first_chunk()?;
                    Some((*slot, u64::from_be_bytes(*offset), field.try_into().ok()?))
                };
                let parts = self.tables.constant_image(data.initial).and_then(parts);
                let (slot, offset, field) = parts.context("a storage key is malformed")?;
                let key = sway::StorageKey::new(&mut self.ir, slot, offset, field);
                self.module.add_storage_key(&mut self.ir, unique, key);
                InstOp::GetStorageKey(key)
            }
            kind => {
                let variable = sway::GlobalVar::new(&mut self.ir, ty, initial, kind == GlobalKind::MUTABLE);
                self.module.add_global_variable(&mut self.ir, vec![unique], variable);
                InstOp::GetGlobal(variable)
            }
        };
        self.globals.insert(global, op.clone());
        Ok(op)
    }

    fn ty(&mut self, ty: Type) -> Result<sway::Type> {
        if let Some(&known) = self.types.get(&ty) {
            return Ok(known);
        }
        let data = self.tables.type_data(ty);
        let element = data.element.get().map(|element| self.ty(element)).transpose()?;
        let fields = data.fields.iter().map(|field| self.ty(field.ty)).collect::<Result<_>>()?;
        let ir = &mut self.ir;
        let converted = match (data.kind, element) {
            (TypeKind::UNIT, _) => sway::Type::get_unit(ir),
            (TypeKind::NEVER, _) => sway::Type::get_never(ir),
            (TypeKind::BOOL, _) => sway::Type::get_bool(ir),
            (TypeKind::UINT, _) => sway::Type::new_uint(ir, data.count.try_into()?),
            (TypeKind::B256, _) => sway::Type::get_b256(ir),
            (TypeKind::POINTER, None) => sway::Type::get_ptr(ir),
            (TypeKind::POINTER, Some(pointee)) => sway::Type::new_typed_pointer(ir, pointee),
            // sway-ir has no constructor for `str`, which is laid out as a slice.
            (TypeKind::SLICE | TypeKind::STR, None) => sway::Type::get_slice(ir),
            (TypeKind::SLICE, Some(element)) => sway::Type::new_typed_slice(ir, element),
            (TypeKind::STRING, _) => sway::Type::new_string_array(ir, data.count),
            (TypeKind::ARRAY, Some(element)) => sway::Type::new_array(ir, element, data.count),
            (TypeKind::STRUCT, _) => sway::Type::new_struct(ir, fields),
            (TypeKind::UNION, _) => sway::Type::new_union(ir, fields),
            (kind, _) => bail!("Sway IR has no type of kind {kind:?}"),
        };
        self.types.insert(ty, converted);
        Ok(converted)
    }

    fn constant(&mut self, constant: Constant) -> Result<sway::Constant> {
        self.constant_of(self.tables.constant_data(constant))
    }

    fn constant_of(&mut self, data: &ConstantData) -> Result<sway::Constant> {
        let content = self.content(data)?;
        Ok(sway::Constant::unique(&mut self.ir, content))
    }

    fn content(&mut self, data: &ConstantData) -> Result<ConstantContent> {
        let tables = self.tables;
        let elements = data.elements.iter().map(|&element| self.content(tables.constant_data(element)));
        let mut elements = elements.collect::<Result<Vec<_>>>()?;
        let wide = || anyhow::Ok(U256::from_be_bytes(data.bytes.as_slice().try_into()?));
        let value = match (data.kind, tables.type_data(data.ty).kind) {
            (ConstantKind::UNDEF, _) => ConstantValue::Undef,
            (ConstantKind::WORD, TypeKind::UNIT | TypeKind::NEVER) => ConstantValue::Unit,
            (ConstantKind::WORD, TypeKind::BOOL) if data.word <= 1 => ConstantValue::Bool(data.word == 1),
            (ConstantKind::WORD, _) => ConstantValue::Uint(data.word),
            (ConstantKind::BYTES, TypeKind::UINT) => ConstantValue::U256(wide()?),
            (ConstantKind::BYTES, TypeKind::B256) => ConstantValue::B256(wide()?),
            (ConstantKind::BYTES, TypeKind::STRING) => ConstantValue::String(data.bytes.to_vec()),
            (ConstantKind::BYTES, _) => ConstantValue::RawUntypedSlice(data.bytes.to_vec()),
            (ConstantKind::ELEMENTS, TypeKind::ARRAY) => ConstantValue::Array(elements),
            (ConstantKind::ELEMENTS, TypeKind::SLICE) => ConstantValue::Slice(elements),
            (ConstantKind::ELEMENTS, _) => ConstantValue::Struct(elements),
            _ => ConstantValue::Reference(Box::new(elements.pop().context("a reference to nothing")?)),
        };
        Ok(ConstantContent { ty: self.ty(data.ty)?, value })
    }

    fn span(&mut self, metadata: Metadata) -> Option<MetadataIndex> {
        if self.wanted_spans == Spans::OfTests {
            return None;
        }
        if let Some(&known) = self.spans.get(&metadata) {
            return known;
        }
        let span = self.new_span(metadata);
        self.spans.insert(metadata, span);
        span
    }

    fn new_span(&mut self, metadata: Metadata) -> Option<MetadataIndex> {
        use Metadatum::{Integer, Reference};
        let &[Reference(file), Integer(start), Integer(end)] = self.source.metadata.find(metadata, "span")? else {
            return None;
        };
        // Generated code has no file, and the back end would look for it again at every instruction.
        let file = *self.files.entry(file).or_insert_with(|| {
            let Metadatum::String(path) = self.source.metadata.get(file)? else { return None };
            let path = Some(PathBuf::from(&**path)).filter(|path| path.is_file())?;
            let id = self.ir.source_engine.get_source_id(&path);
            Some(MetadataIndex::new_source_id(&mut self.ir, id))
        });
        let fields =
            vec![sway::Metadatum::Index(file?), sway::Metadatum::Integer(start), sway::Metadatum::Integer(end)];
        Some(MetadataIndex::new_struct(&mut self.ir, "span", fields))
    }
}
