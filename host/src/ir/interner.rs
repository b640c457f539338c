//! Adding to a module's tables, alone or from many threads through overlays.

use std::{
    hash::{BuildHasher, Hash},
    sync::Arc,
};

use abi_stable::std_types::{RArc, RString, RVec};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use swayopt_plugin::*;

use super::{FunctionState, asm_effects::AsmSummary, effects::PLAIN_OPCODES};

/// The deepest nesting of types.
pub const MAX_TYPE_DEPTH: u16 = 256;

/// A type past a stated limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LimitError {
    /// See [`MAX_TYPE_DEPTH`].
    #[error("types nest more than {MAX_TYPE_DEPTH} deep")]
    TypeDepth,
    /// See [`MAX_OBJECT_SIZE`].
    #[error("the type is larger than {MAX_OBJECT_SIZE} bytes")]
    ObjectSize,
}

/// Finds the items of one [`Table`] by content.
#[derive(Clone, Debug, Default)]
struct Index {
    shared: Arc<HashTable<Entry>>,
    added: HashTable<Entry>,
}

/// It holds its item's hash, so that a table grows without reading the items.
#[derive(Clone, Copy, Debug)]
struct Entry {
    index: u32,
    hash: u32,
}

/// The table picks a place by the low bits, and a tag by the high ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Index {
    #[inline]
    fn intern<T, K>(&mut self, table: &mut Table<T>, key: &K, key_of: fn(&T) -> &K, make: impl FnOnce() -> T) -> u32
    where
        K: Hash + Eq + ?Sized,
    {
        let hash = FxBuildHasher.hash_one(key) as u32;
        let is_key = |entry: &Entry| entry.hash == hash && key_of(table.get(entry.index as usize)) == key;
        if let Some(entry) = self.shared.find(spread(hash), is_key).or_else(|| self.added.find(spread(hash), is_key)) {
            return entry.index;
        }
        let index = table.bound() as u32;
        table.added.push(make());
        self.added.insert_unique(spread(hash), Entry { index, hash }, |entry| spread(entry.hash));
        index
    }

    fn freeze<T: Clone>(&mut self, table: &mut Table<T>) {
        if table.added.is_empty() {
            return;
        }
        share_added(table);
        let (shared, added) = (Arc::make_mut(&mut self.shared), std::mem::take(&mut self.added));
        if shared.is_empty() {
            *shared = added;
        } else {
            added
                .into_iter()
                .for_each(|entry| _ = shared.insert_unique(spread(entry.hash), entry, |it| spread(it.hash)));
        }
    }
}

fn share_added<T: Clone>(table: &mut Table<T>) {
    if table.added.is_empty() {
        return;
    }
    if table.shared.is_empty() {
        table.shared = RArc::new(std::mem::take(&mut table.added));
    } else {
        RArc::make_mut(&mut table.shared).extend(std::mem::take(&mut table.added));
    }
}

/// A module's [`Tables`], which it dereferences to, and the means to add to them.
#[derive(Clone, Debug)]
pub struct Interner {
    tables: Tables,
    asm_summaries: Table<AsmSummary>,
    types: Index,
    constants: Index,
    names: Index,
    asms: Index,
    declaration_edits: u64,
}

impl std::ops::Deref for Interner {
    type Target = Tables;

    #[inline]
    fn deref(&self) -> &Tables {
        &self.tables
    }
}

impl Interner {
    /// Tables that hold only the types that [`Type`] names.
    pub fn new(kind: ModuleKind, target: Target) -> Self {
        let symbols = RArc::new(Symbols { kind, signatures: RVec::new(), order: RVec::new(), globals: RVec::new() });
        let (types, constants, names, asms) = Default::default();
        let tables = Tables { target, types, constants, names, asms, symbols, opcodes: PLAIN_OPCODES[..].into() };
        let (asm_summaries, types, constants, names, asms) = Default::default();
        let mut interner = Self { tables, asm_summaries, types, constants, names, asms, declaration_edits: 0 };
        let named = [
            (Type::UNIT, TypeKind::UNIT, 0),
            (Type::NEVER, TypeKind::NEVER, 0),
            (Type::BOOL, TypeKind::BOOL, 0),
            (Type::U8, TypeKind::UINT, 8),
            (Type::U16, TypeKind::UINT, 16),
            (Type::U32, TypeKind::UINT, 32),
            (Type::U64, TypeKind::UINT, 64),
            (Type::U256, TypeKind::UINT, 256),
            (Type::B256, TypeKind::B256, 0),
            (Type::PTR, TypeKind::POINTER, 0),
            (Type::SLICE, TypeKind::SLICE, 0),
            (Type::STR, TypeKind::STR, 0),
        ];
        for (ty, kind, count) in named {
            assert_eq!(interner.intern_type(kind, Type::NONE, count, &[]), Ok(ty));
        }
        interner
    }

    /// Sets the width of the target's registers. No layout depends on it.
    pub fn set_register_bits(&mut self, bits: u32) {
        self.tables.target.register_bits = bits;
    }

    /// The declarations, for editing.
    pub fn symbols_mut(&mut self) -> &mut Symbols {
        RArc::make_mut(&mut self.tables.symbols)
    }

    /// A number that grows when a pass changes a signature, a global or the list of functions.
    pub fn declaration_edits(&self) -> u64 {
        self.declaration_edits
    }

    pub(crate) fn note_declaration_edits(&mut self, count: u64) {
        self.declaration_edits += count;
    }

    pub(super) fn asm_summary(&self, asm: Asm) -> &AsmSummary {
        self.asm_summaries.get(asm.index())
    }

    /// Interns a type from the parts that [`TypeKind`] names, and lays it out.
    pub fn intern_type(
        &mut self,
        kind: TypeKind,
        element: Type,
        count: u64,
        fields: &[Type],
    ) -> Result<Type, LimitError> {
        let inner = element.get().into_iter().chain(fields.iter().copied());
        let depth = inner.map(|ty| self.type_data(ty).depth + 1).max().unwrap_or(0);
        let padded = |ty: &Type| self.size_of(*ty).next_multiple_of(8);
        let size = match kind {
            TypeKind::UNIT | TypeKind::NEVER => 0,
            TypeKind::BOOL => 1,
            TypeKind::UINT if count == 8 => 1,
            TypeKind::UINT => count.max(64) / 8,
            TypeKind::B256 => 32,
            TypeKind::SLICE | TypeKind::STR => 16,
            TypeKind::STRING if self.target.pads_strings => count.checked_next_multiple_of(8).unwrap_or(u64::MAX),
            TypeKind::STRING => count,
            TypeKind::ARRAY => self.size_of(element).saturating_mul(count),
            TypeKind::STRUCT => fields.iter().map(padded).sum(),
            TypeKind::UNION => fields.iter().map(padded).max().unwrap_or(0),
            _ => 8,
        };
        if depth > MAX_TYPE_DEPTH {
            return Err(LimitError::TypeDepth);
        }
        if size > MAX_OBJECT_SIZE {
            return Err(LimitError::ObjectSize);
        }
        let mut end = 0;
        let place = |&ty: &Type| {
            let offset = if kind == TypeKind::UNION { size - self.size_of(ty) } else { end };
            end += padded(&ty);
            Field { ty, offset }
        };
        let fields = if fields.is_empty() { RVec::new() } else { fields.iter().map(place).collect() };
        Ok(self.intern_laid_out(&TypeData { kind, depth, element, count, size, fields }))
    }

    fn intern_laid_out(&mut self, data: &TypeData) -> Type {
        Type(self.types.intern(&mut self.tables.types, data, |data| data, || data.clone()))
    }

    /// `__ptr pointee`
    pub fn pointer_to(&mut self, pointee: Type) -> Result<Type, LimitError> {
        self.intern_type(TypeKind::POINTER, pointee, 0, &[])
    }

    /// Interns a constant.
    pub fn intern_constant(&mut self, data: &ConstantData) -> Constant {
        Constant(self.constants.intern(&mut self.tables.constants, data, |data| data, || data.clone()))
    }

    /// Interns a name.
    pub fn intern_name(&mut self, text: &str) -> Name {
        Name(self.names.intern(&mut self.tables.names, text, RString::as_str, || text.into()))
    }

    /// Interns the body of an asm block.
    pub fn intern_asm(&mut self, data: &AsmData) -> Asm {
        let asm = Asm(self.asms.intern(&mut self.tables.asms, data, |data| data, || data.clone()));
        if asm.index() == self.asm_summaries.bound() {
            self.asm_summaries.added.push(AsmSummary::of(data));
        }
        asm
    }

    /// Shares all that has been added, so that overlays are cheap. It copies the tables if an
    /// overlay or a clone still holds them.
    pub fn freeze(&mut self) {
        self.types.freeze(&mut self.tables.types);
        self.constants.freeze(&mut self.tables.constants);
        self.names.freeze(&mut self.tables.names);
        self.asms.freeze(&mut self.tables.asms);
        share_added(&mut self.asm_summaries);
    }

    /// Tables that one function can add to without the others seeing it. Call [`Self::freeze`] first.
    pub fn overlay(&self) -> Self {
        debug_assert!(!self.has_additions(), "an overlay of tables that are not frozen");
        fn table<T>(frozen: &Table<T>) -> Table<T> {
            Table { shared: frozen.shared.clone(), added: RVec::new() }
        }
        let index = |frozen: &Index| Index { shared: frozen.shared.clone(), added: HashTable::new() };
        let Tables { target, opcodes, ref types, ref constants, ref names, ref asms, ref symbols } = self.tables;
        let (types, constants, names, asms) = (table(types), table(constants), table(names), table(asms));
        Self {
            tables: Tables { target, opcodes, types, constants, names, asms, symbols: symbols.clone() },
            asm_summaries: table(&self.asm_summaries),
            types: index(&self.types),
            constants: index(&self.constants),
            names: index(&self.names),
            asms: index(&self.asms),
            declaration_edits: self.declaration_edits,
        }
    }

    /// Whether anything was interned since the tables were frozen.
    pub fn has_additions(&self) -> bool {
        let Tables { types, constants, names, asms, .. } = &self.tables;
        !(types.added.is_empty() && constants.added.is_empty() && names.added.is_empty() && asms.added.is_empty())
    }

    /// Takes in what `function` added to `overlay`, and renumbers its handles. Returns whether any
    /// changed, in which case analyses of the function may hold stale ones.
    pub fn merge(&mut self, overlay: &Self, function: &mut FunctionState) -> bool {
        let Tables { types, constants, names, asms, .. } = &overlay.tables;
        let mut map = Renumbering {
            types: Moved::after(types),
            constants: Moved::after(constants),
            names: Moved::after(names),
            asms: Moved::after(asms),
        };
        map.names.to.extend(names.added.iter().map(|text| self.intern_name(text)));
        for mut data in types.added.iter().cloned() {
            data.element = map.types.get(data.element);
            data.fields.iter_mut().for_each(|field| field.ty = map.types.get(field.ty));
            map.types.to.push(self.intern_laid_out(&data));
        }
        for mut data in constants.added.iter().cloned() {
            data.ty = map.types.get(data.ty);
            data.elements.iter_mut().for_each(|element| *element = map.constants.get(*element));
            map.constants.to.push(self.intern_constant(&data));
        }
        for mut data in asms.added.iter().cloned() {
            data.slots.iter_mut().for_each(|slot| slot.name = map.names.get(slot.name));
            map.asms.to.push(self.intern_asm(&data));
        }
        let changed = map.types.any() || map.constants.any() || map.names.any() || map.asms.any();
        if changed {
            function.renumber(&map);
        }
        changed
    }
}

/// Where the items that an overlay added to one table ended up.
pub(super) struct Moved<H> {
    first: usize,
    to: Vec<H>,
}

impl<H: Handle> Moved<H> {
    fn after<T>(table: &Table<T>) -> Self {
        Self { first: table.shared.len(), to: Vec::new() }
    }

    fn any(&self) -> bool {
        self.to.iter().enumerate().any(|(index, to)| to.index() != self.first + index)
    }

    #[inline]
    pub(super) fn get(&self, handle: H) -> H {
        self.to.get(handle.index().wrapping_sub(self.first)).copied().unwrap_or(handle)
    }
}

pub(super) struct Renumbering {
    pub types: Moved<Type>,
    pub constants: Moved<Constant>,
    pub names: Moved<Name>,
    pub asms: Moved<Asm>,
}
