//! Gives all constant data the one form that the back end emits exactly: a global of flat bytes.
//!
//! The back end mistakes a read-only word for its address, writes unit and `undef` as one byte, and
//! merges aggregates that differ only in padding. So a read-only local becomes a global, shared with
//! its equals; a global aggregate is flattened; and a mutable local is initialised by a copy.
//!
//! A large word is read from the data section by an instruction that reaches only 32 KiB. Where there
//! is more data than that, such words become globals too.

use rustc_hash::{FxHashMap, FxHashSet};
use swayopt_plugin::{
    Constant, ConstantData, ConstantKind, Effects, Function, FunctionId, Global, GlobalData, GlobalKind, Local,
    LocalData, Metadata, Module, Opcode, Pass, SideTable, Tables, Type, Value, fuel::MAX_IMMEDIATE,
};

pub const PASS: Pass = Pass::module("lower-data", "Turn initialised locals and aggregate globals into flat data", run)
    .category("lowering")
    .mandatory();

/// How far into the data section a word can be loaded from, less room for the back end's own entries.
const WORD_LOAD_REACH: u64 = 31 * 1024;

/// The globals that this pass may share, by value.
type Pool = FxHashMap<Constant, Global>;

fn run(module: &mut Module) {
    let mut pool = Pool::default();
    let functions = module.functions();
    for &id in &functions {
        lower_locals(module, id, &mut pool);
    }
    flatten_globals(module, &functions);
    if data_size(module) > WORD_LOAD_REACH {
        functions.into_iter().for_each(|id| lower_large_words(module, id, &mut pool));
    }
}

/// Whether the back end could emit `constant` wrongly, although it has a plain image.
fn needs_flattening(tables: &Tables, constant: Constant) -> bool {
    let data = tables.constant_data(constant);
    data.kind == ConstantKind::UNDEF
        || (data.kind == ConstantKind::ELEMENTS && tables.constant_image(constant).is_some())
}

fn flattened(module: &mut Module, constant: Constant) -> Constant {
    let tables = module.tables();
    let image = needs_flattening(tables, constant).then(|| tables.constant_image(constant)).flatten();
    image.map_or(constant, |image| module.flat_bytes(&image))
}

fn shared_global(module: &mut Module, pool: &mut Pool, original: Constant) -> Global {
    if let Some(&global) = pool.get(&original) {
        return global;
    }
    let constant = flattened(module, original);
    let global = *pool.entry(constant).or_insert_with(|| {
        let name = format!("__data_{}", module.tables().global_bound());
        let (name, ty) = (module.name(&name), module.tables().constant_data(constant).ty);
        module.add_global(&GlobalData::new(name, GlobalKind::CONSTANT, ty, constant))
    });
    pool.insert(original, global);
    global
}

fn lower_locals(module: &mut Module, id: FunctionId, pool: &mut Pool) {
    let f = module.function(id);
    let locals: Vec<(Local, LocalData)> =
        f.locals().map(|local| (local, *f.local(local))).filter(|(_, data)| data.initial != Constant::NONE).collect();
    if locals.is_empty() {
        return;
    }
    let fixed_value = |address: Value| Some((address, f.local(f.as_local(address)?).fixed_value()?));
    for (address, constant) in f.all_instructions().filter_map(fixed_value).collect::<Vec<_>>() {
        let global = shared_global(module, pool, constant);
        module.edit(id).replace_by_global(address, global);
    }
    for (local, data) in locals.into_iter().rev() {
        if data.mutable {
            initialise(module, id, pool, local, data);
        } else {
            module.edit(id).erase_local(local);
        }
    }
}

fn initialise(module: &mut Module, id: FunctionId, pool: &mut Pool, local: Local, data: LocalData) {
    let is_word = module.tables().constant_data(data.initial).kind == ConstantKind::WORD;
    let source = (!is_word).then(|| shared_global(module, pool, data.initial));
    let f = &mut module.edit(id);
    f.set_local(local, LocalData { initial: Constant::NONE, ..data });
    let Some(first) = f.first(f.entry()) else { return };
    let b = &mut f.build(f.position_before(first), Metadata::NONE);
    let (address, size) = (b.get_local(local), b.size_of(data.ty));
    if let Some(source) = source {
        let source = b.get_global(source);
        b.copy(address, source, size);
    } else {
        let value = b.constant(data.initial);
        b.store(address, value);
    }
}

fn flatten_globals(module: &mut Module, functions: &[FunctionId]) {
    let mut is_flattened = SideTable::<Global, bool>::new(0);
    let mut any = false;
    for global in module.tables().globals().collect::<Vec<_>>() {
        let data = module.tables().global(global);
        let Some(value) = data.fixed_value().filter(|_| data.kind == GlobalKind::CONSTANT) else { continue };
        let initial = flattened(module, value);
        if initial != value {
            let ty = module.tables().constant_data(initial).ty;
            module.set_global(global, &GlobalData { ty, initial, ..module.tables().global(global).clone() });
            (is_flattened[global], any) = (true, true);
        }
    }
    for &id in functions.iter().filter(|_| any) {
        let f = &mut module.edit(id);
        let flattened = |address: Value| Some((address, f.as_global(address).filter(|&global| is_flattened[global])?));
        for (address, global) in f.values().filter_map(flattened).collect::<Vec<_>>() {
            f.replace_by_global(address, global);
        }
    }
}

fn large_word(f: &Function, value: Value) -> Option<u64> {
    f.as_word(value).filter(|&word| word > MAX_IMMEDIATE && f.is_used(value))
}

/// The bytes that the module's constants take in the data section.
pub fn data_size(module: &Module) -> u64 {
    let (mut constants, mut words) = (FxHashSet::default(), FxHashSet::default());
    let tables = module.tables();
    for &id in tables.functions() {
        let f = module.function(id);
        let globals = f.values_of(Opcode::GET_GLOBAL).filter_map(|value| f.as_global(value));
        constants.extend(globals.filter_map(|global| tables.global(global).initial.get()));
        words.extend(f.values_of(Opcode::CONST).filter_map(|value| large_word(&f, value)));
    }
    let size_of = |&constant: &Constant| tables.size_of(tables.constant_data(constant).ty).next_multiple_of(8);
    constants.iter().map(size_of).fold(8 * words.len() as u64, u64::saturating_add)
}

fn lower_large_words(module: &mut Module, id: FunctionId, pool: &mut Pool) {
    let f = module.function(id);
    let words: Vec<_> = f.values().filter_map(|value| Some((value, large_word(&f, value)?))).collect();
    for (value, word) in words {
        let constant = module.intern_constant(&ConstantData::word(Type::U64, word));
        let global = shared_global(module, pool, constant);
        let f = &mut module.edit(id);
        for at in f.uses(value).collect::<Vec<_>>() {
            let (user, ty) = (f.user(at), f.ty(value));
            // Nothing may come between an instruction and the reader of its `$of` or `$err`.
            let reads_status = f.effects(user).contains(Effects::READS_STATUS);
            let b = &mut f.before(f.previous(user).filter(|_| reads_status).unwrap_or(user));
            let address = b.get_global(global);
            let word = b.load(Type::U64, address);
            let typed = b.coerce(word, ty);
            f.set_use(at, typed);
        }
    }
}
