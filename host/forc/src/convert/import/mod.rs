//! From the front end's `Context` to our `Module`.

mod function;

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use sway_ir::{self as sway, ConfigContent, ConstantValue, Context, InstOp, IrMutability, TypeContent};
use swayopt::ir::{Metadatum, Module};
use swayopt_plugin::{
    Constant, ConstantData, ConstantKind, FunctionFlags, FunctionId, Global, GlobalData, GlobalKind, Handle, Metadata,
    Param, ParamFlags, Signature, Target, Type, TypeKind,
};

use super::{KINDS, ours};

struct Importer<'a, 'eng> {
    ir: &'a Context<'eng>,
    module: Module,
    types: HashMap<sway::Type, Type>,
    metadata: HashMap<sway::MetadataIndex, Metadata>,
    functions: HashMap<sway::Function, FunctionId>,
    symbols: HashMap<Symbol, Global>,
}

/// The three things that are a [`Global`] to us.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Symbol {
    Variable(sway::GlobalVar),
    Configurable(sway::Config),
    StorageKey(sway::StorageKey),
}

impl Symbol {
    fn of(op: &InstOp) -> Option<Self> {
        match *op {
            InstOp::GetGlobal(variable) => Some(Self::Variable(variable)),
            InstOp::GetConfig(configurable) => Some(Self::Configurable(configurable)),
            InstOp::GetStorageKey(key) => Some(Self::StorageKey(key)),
            _ => None,
        }
    }
}

pub fn import(ir: &Context) -> Result<Module> {
    let source = ir.module_iter().next().context("the front end made no module")?;
    let target = Target { pads_strings: !ir.experimental.str_array_no_padding, ..Target::FUEL };
    let functions: Vec<_> = source.function_iter(ir).collect();
    let mut importer = Importer {
        ir,
        module: Module::new(ours(&KINDS, &source.get_kind(ir)), target),
        types: HashMap::new(),
        metadata: HashMap::new(),
        functions: functions.iter().copied().zip((0..).map(FunctionId::at)).collect(),
        symbols: HashMap::new(),
    };
    importer.declare_symbols(source)?;
    for function in functions {
        let converted = importer.signature(function).and_then(|signature| {
            let body = function::import(&mut importer, function)?;
            Ok(importer.module.add_function(signature, body))
        });
        converted.with_context(|| format!("in function `{}`", function.get_name(ir)))?;
    }
    swayopt::verify::mend(&mut importer.module);
    Ok(importer.module)
}

impl Importer<'_, '_> {
    /// sway-ir cannot list variables or storage keys, so only those that are used come across.
    fn declare_symbols(&mut self, source: sway::Module) -> Result<()> {
        let ir = self.ir;
        let instructions = source.function_iter(ir).flat_map(|function| function.instruction_iter(ir));
        let used = instructions.filter_map(|(_, value)| Symbol::of(&value.get_instruction(ir)?.op));
        let symbols: std::collections::HashSet<_> =
            used.chain(source.iter_configs(ir).map(Symbol::Configurable)).collect();
        let mut named = Vec::new();
        for symbol in symbols {
            let (section, name) = match symbol {
                Symbol::Variable(variable) => (0, source.lookup_global_variable_name(ir, &variable)),
                Symbol::Configurable(configurable) => (1, Some(configurable.get_name(ir).to_owned())),
                Symbol::StorageKey(key) => (2, source.lookup_storage_key_path(ir, &key).map(String::from)),
            };
            named.push(((section, name.context("the IR uses a global that it does not declare")?), symbol));
        }
        // The order of the text form, so that a module is the same whether converted or read.
        named.sort_by(|a, b| a.0.cmp(&b.0));
        for ((_, name), symbol) in named {
            let data = self.global(&name, symbol)?;
            self.symbols.insert(symbol, self.module.add_global(data));
        }
        Ok(())
    }

    fn global(&mut self, name: &str, symbol: Symbol) -> Result<GlobalData> {
        let ir = self.ir;
        let (kind, ty, initial) = match symbol {
            Symbol::Variable(variable) => (
                if variable.is_mutable(ir) { GlobalKind::MUTABLE } else { GlobalKind::CONSTANT },
                variable.get_inner_type(ir),
                variable.get_initializer(ir).copied(),
            ),
            Symbol::StorageKey(key) => {
                (GlobalKind::STORAGE_KEY, key.get_key(ir).get_content(ir).ty, Some(key.get_key(ir)))
            }
            Symbol::Configurable(configurable) => match *configurable.get_content(ir) {
                ConfigContent::V0 { ty, constant, .. } => (GlobalKind::CONFIGURABLE, ty, Some(constant)),
                ConfigContent::V1 { ty, .. } => (GlobalKind::CONFIGURABLE, ty, None),
            },
        };
        let name = self.module.tables.intern_name(name);
        let mut data = GlobalData::new(name, kind, self.ty(ty)?, self.initial(initial)?);
        if let Symbol::Configurable(configurable) = symbol {
            let content = configurable.get_content(ir);
            let (ConfigContent::V0 { opt_metadata, .. } | ConfigContent::V1 { opt_metadata, .. }) = content;
            data.metadata = self.metadata(*opt_metadata);
            if let ConfigContent::V1 { encoded_bytes, decode_fn, .. } = content {
                data.decoder = self.functions[&decode_fn.get()];
                data.encoded = encoded_bytes.clone().into();
            }
        }
        Ok(data)
    }

    fn signature(&mut self, function: sway::Function) -> Result<Signature> {
        let ir = self.ir;
        let mut params = Vec::new();
        for arg in function.args_iter(ir) {
            let mut flags = ParamFlags::empty();
            flags.set(ParamFlags::MUTABLE, matches!(arg.mutability, IrMutability::Mutable));
            params.push(Param {
                name: self.module.tables.intern_name(&arg.name),
                ty: self.type_of(arg.value)?,
                flags,
                metadata: self.metadata(arg.value.get_metadata(ir)),
            });
        }
        let name = self.module.tables.intern_name(function.get_name(ir));
        let mut signature = Signature::new(name, params, self.ty(function.get_return_type(ir))?);
        signature.flags.set(FunctionFlags::ENTRY, function.is_entry(ir));
        signature.flags.set(FunctionFlags::ORIGINAL_ENTRY, function.is_original_entry(ir));
        signature.flags.set(FunctionFlags::FALLBACK, function.is_fallback(ir));
        signature.selector = function.get_selector(ir).into();
        signature.metadata = self.metadata(function.get_metadata(ir));
        Ok(signature)
    }

    fn type_of(&mut self, value: sway::Value) -> Result<Type> {
        value.get_type(self.ir).map_or(Ok(Type::UNIT), |ty| self.ty(ty))
    }

    fn ty(&mut self, ty: sway::Type) -> Result<Type> {
        if let Some(&known) = self.types.get(&ty) {
            return Ok(known);
        }
        let (kind, element, count, fields): (_, _, _, &[_]) = match ty.get_content(self.ir) {
            TypeContent::Never => (TypeKind::NEVER, None, 0, &[]),
            TypeContent::Unit => (TypeKind::UNIT, None, 0, &[]),
            TypeContent::Bool => (TypeKind::BOOL, None, 0, &[]),
            TypeContent::Uint(bits) => (TypeKind::UINT, None, u64::from(*bits), &[]),
            TypeContent::B256 => (TypeKind::B256, None, 0, &[]),
            TypeContent::StringSlice => (TypeKind::STR, None, 0, &[]),
            TypeContent::StringArray(length) => (TypeKind::STRING, None, *length, &[]),
            TypeContent::Array(element, length) => (TypeKind::ARRAY, Some(*element), *length, &[]),
            TypeContent::Union(members) => (TypeKind::UNION, None, 0, members),
            TypeContent::Struct(fields) => (TypeKind::STRUCT, None, 0, fields),
            TypeContent::Slice => (TypeKind::SLICE, None, 0, &[]),
            TypeContent::TypedSlice(element) => (TypeKind::SLICE, Some(*element), 0, &[]),
            TypeContent::Pointer => (TypeKind::POINTER, None, 0, &[]),
            TypeContent::TypedPointer(pointee) => (TypeKind::POINTER, Some(*pointee), 0, &[]),
        };
        let element = element.map_or(Ok(Type::NONE), |element| self.ty(element))?;
        let fields = fields.iter().map(|&field| self.ty(field)).collect::<Result<Vec<_>>>()?;
        let converted = self.module.tables.intern_type(kind, element, count, &fields)?;
        self.types.insert(ty, converted);
        Ok(converted)
    }

    fn initial(&mut self, constant: Option<sway::Constant>) -> Result<Constant> {
        constant.map_or(Ok(Constant::NONE), |constant| self.constant(constant.get_content(self.ir)))
    }

    fn constant(&mut self, content: &sway::ConstantContent) -> Result<Constant> {
        let ty = self.ty(content.ty)?;
        let data = match &content.value {
            ConstantValue::Undef => ConstantData::undef(ty),
            ConstantValue::Unit => ConstantData::word(ty, 0),
            ConstantValue::Bool(value) => ConstantData::word(ty, u64::from(*value)),
            ConstantValue::Uint(value) => ConstantData::word(ty, *value),
            ConstantValue::U256(value) | ConstantValue::B256(value) => ConstantData::bytes(ty, &value.to_be_bytes()),
            ConstantValue::String(bytes) | ConstantValue::RawUntypedSlice(bytes) => ConstantData::bytes(ty, bytes),
            ConstantValue::Array(elements) | ConstantValue::Slice(elements) | ConstantValue::Struct(elements) => {
                let elements = elements.iter().map(|element| self.constant(element));
                ConstantData::elements(ty, elements.collect::<Result<_>>()?)
            }
            ConstantValue::Reference(referent) => ConstantData {
                kind: ConstantKind::REFERENCE,
                ..ConstantData::elements(ty, vec![self.constant(referent)?])
            },
        };
        Ok(self.module.tables.intern_constant(&data))
    }

    fn metadata(&mut self, index: Option<sway::MetadataIndex>) -> Metadata {
        let Some(index) = index else { return Metadata::NONE };
        if let Some(&known) = self.metadata.get(&index) {
            return known;
        }
        let item = self.metadatum(index.get_content(self.ir));
        let converted = self.module.metadata.add(item);
        self.metadata.insert(index, converted);
        converted
    }

    fn metadatum(&mut self, item: &sway::Metadatum) -> Metadatum {
        match item {
            sway::Metadatum::Integer(value) => Metadatum::Integer(*value),
            sway::Metadatum::Index(index) => Metadatum::Reference(self.metadata(Some(*index))),
            sway::Metadatum::String(text) => Metadatum::String(text.as_str().into()),
            sway::Metadatum::SourceId(id) => {
                Metadatum::String(self.ir.source_engine.get_path(id).to_string_lossy().into())
            }
            sway::Metadatum::Struct(tag, items) => {
                Metadatum::Struct(tag.as_str().into(), items.iter().map(|item| self.metadatum(item)).collect())
            }
            sway::Metadatum::List(items) => {
                Metadatum::List(items.iter().map(|&item| self.metadata(Some(item))).collect())
            }
        }
    }
}
