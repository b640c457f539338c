//! What there is to run in a module, and random inputs for it.

use swayopt_plugin::{ConstantKind, FunctionId, GlobalKind, ModuleKind, Opcode, Tables, Type, TypeKind};

use super::Abi;
use crate::{
    fuzz::{INPUT_WORDS, interesting_word},
    interpret::{Input, find_entry},
    ir::Module,
};

/// How much call data a method gets when there is no ABI to say.
const GUESSED_WORDS: u64 = 40;

/// An entry, a test or a contract method.
pub(super) struct Target {
    pub name: String,
    pub function: FunctionId,
    pub is_method: bool,
    pub is_test: bool,
}

pub(super) fn targets(module: &Module, abi: Option<&Abi>) -> Vec<Target> {
    let tables = &module.tables;
    let dispatcher = find_entry(tables, Some("__entry")).filter(|_| tables.module_kind() == ModuleKind::CONTRACT);
    let mut targets = Vec::new();
    for &function in tables.functions().iter().filter(|&&id| tables.signature(id).is_entry()) {
        let methods = match abi {
            _ if Some(function) != dispatcher => Vec::new(),
            Some(abi) => abi.functions.iter().map(|method| method.name.clone()).collect(),
            None => dispatched_names(module, function),
        };
        if methods.is_empty() {
            let (name, is_test) = (module.name_of(function).to_owned(), module.is_test(function));
            targets.push(Target { name, function, is_method: false, is_test });
        }
        targets.extend(methods.into_iter().map(|name| Target { name, function, is_method: true, is_test: false }));
    }
    targets
}

/// The method names in an unoptimised dispatcher, which compares the called name with parts of one string.
fn dispatched_names(module: &Module, dispatcher: FunctionId) -> Vec<String> {
    let (tables, body) = (&module.tables, module.body(dispatcher));
    let constants = body.all_instructions().filter_map(|value| tables.global(body.as_global(value)?).fixed_value());
    let is_string = |ty| tables.type_data(ty).kind == TypeKind::STRING;
    let names = constants.map(|constant| tables.constant_data(constant)).find(|data| is_string(data.ty));
    let Some(names) = names.filter(|data| data.kind == ConstantKind::BYTES) else { return Vec::new() };
    let comparisons = body.all_instructions().filter_map(|value| {
        let [_, _, length] = body.matches(value, Opcode::ASM)?;
        let [locate, compare] = &tables.asm_data(body.as_asm(value)?).ops[..] else { return None };
        let start = locate.immediate.into_option().filter(|_| compare.mnemonic.as_str() == "meq")?;
        let name = names.bytes.get(start as usize..)?.get(..body.as_word(length)? as usize)?;
        String::from_utf8(name.to_vec()).ok()
    });
    comparisons.collect()
}

fn words(count: u64, random: &mut fastrand::Rng) -> Vec<u8> {
    (0..count).flat_map(|_| interesting_word(random).to_be_bytes()).collect()
}

/// Bytes that are mostly zero, so that they often decode as tags, lengths and `bool`s.
fn guessed_call_data(random: &mut fastrand::Rng) -> Vec<u8> {
    let rarity = random.u8(1..6);
    let mut word = || if random.u8(..rarity) == 0 { interesting_word(random) } else { random.u64(..2) };
    (0..GUESSED_WORDS).flat_map(|_| word().to_be_bytes()).collect()
}

/// A random value of `ty`, as its bytes in memory.
fn image(tables: &Tables, ty: Type, random: &mut fastrand::Rng) -> Vec<u8> {
    const LARGEST: u64 = 1 << 12;
    match (ty, tables.size_of(ty).min(LARGEST)) {
        (Type::BOOL, _) => vec![random.u8(..2)],
        (Type::U256, _) => words(1, random),
        (_, size) => words(size.div_ceil(8), random).split_off((size.next_multiple_of(8) - size) as usize),
    }
}

pub(super) fn input(module: &Module, abi: Option<&Abi>, target: &Target, random: &mut fastrand::Rng) -> Input {
    let tables = &module.tables;
    let is_default = find_entry(tables, None) == Some(target.function);
    let entry = (!is_default).then(|| module.name_of(target.function).to_owned());
    if target.is_test {
        return Input { entry, ..Input::default() };
    }
    let name = if target.is_method { &target.name } else { "main" };
    let described =
        abi.and_then(|abi| abi.encode(&abi.functions.iter().find(|method| method.name == name)?.inputs, random));
    // The front end's entry of a script or a predicate decodes the arguments of `main`.
    let is_decoded = target.name == "__entry" && tables.module_kind() != ModuleKind::CONTRACT;
    let data = described.unwrap_or_else(|| {
        if target.is_method || is_decoded { guessed_call_data(random) } else { words(INPUT_WORDS, random) }
    });
    let params = tables.signature(target.function).params.iter();
    let arguments = params.map(|param| image(tables, tables.pointee(param.ty).unwrap_or(param.ty), random)).collect();
    let method = target.is_method.then(|| target.name.clone());
    Input { entry, arguments, method, data, configurables: Vec::new(), seed: random.u64(..1000) }
}

/// Other values for some configurables. Without an ABI, only those for which any bytes will do.
pub(super) fn configurables(tables: &Tables, abi: Option<&Abi>, random: &mut fastrand::Rng) -> Vec<(String, Vec<u8>)> {
    let all = tables.globals().map(|global| tables.global(global)).filter(|data| data.kind == GlobalKind::CONFIGURABLE);
    let patches = all.filter_map(|data| {
        let name = tables.text(data.name);
        let room = data.decoder.get().map_or(tables.size_of(data.ty) as usize, |_| data.encoded.len());
        let described = abi.filter(|_| data.decoder.get().is_some()).and_then(|abi| {
            let variable = abi.configurables.iter().find(|variable| variable.name == name)?;
            abi.encode(std::slice::from_ref(variable), random)
        });
        let is_number = matches!(data.ty, Type::U8 | Type::U64 | Type::U256 | Type::B256);
        let number = || {
            is_number
                .then(|| words(4, random))
                .and_then(|bytes| Some(bytes.get(32_usize.checked_sub(room)?..)?.to_vec()))
        };
        let mut bytes = described.or_else(number).filter(|bytes| bytes.len() <= room)?;
        bytes.resize(room, 0);
        random.bool().then(|| (name.to_owned(), bytes))
    });
    patches.collect()
}
