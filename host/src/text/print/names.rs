//! Names that are unique, and that both our parser and the compiler's read back as they were meant.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use swayopt_plugin::{
    AsmData, Block, Body, FunctionId, Global, GlobalKind, Handle, Local, Param, ParamFlags, Register, SideTable, Tables,
};

use crate::text::syntax::{is_name_byte, is_name_char};

/// The compiler's parser takes a label that starts with one of these for an instruction.
const GREEDY_KEYWORDS: [&str; 12] = [
    "br",
    "call",
    "const",
    "jmp_mem",
    "load",
    "mem_clear_val",
    "nop",
    "not",
    "read_register",
    "ret",
    "revert",
    "state_",
];

fn holds_only_name_chars(name: &str) -> bool {
    const IS_NAME_BYTE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            (table[byte], byte) = (is_name_byte(byte as u8), byte + 1);
        }
        table
    };
    name.bytes().all(|byte| IS_NAME_BYTE[usize::from(byte)]) || name.chars().all(is_name_char)
}

/// `name` with only what a name may hold.
pub(super) fn identifier(name: &str) -> Cow<'_, str> {
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
    if starts_well && holds_only_name_chars(name) {
        return name.into();
    }
    let name = name.replace(|c| !is_name_char(c), "_");
    if starts_well { name } else { format!("_{name}") }.into()
}

/// `name` as an identifier, after an underscore if it would be misread.
fn escaped(name: &str, is_misread: impl Fn(&str) -> bool) -> Cow<'_, str> {
    let name = identifier(name);
    if is_misread(&name) { format!("_{name}").into() } else { name }
}

fn is_numbered(name: &str, letter: char) -> bool {
    name.strip_prefix(letter).is_some_and(|rest| !rest.is_empty() && rest.bytes().all(|c| c.is_ascii_digit()))
}

/// Adds a number to each name that an earlier one has.
fn tell_apart(mut names: Vec<Cow<'_, str>>) -> Vec<Cow<'_, str>> {
    if names.len() < 2 {
        return names;
    }
    let mut taken = FxHashSet::with_capacity_and_hasher(names.len(), Default::default());
    let repeated: Vec<_> = (0..names.len()).filter(|&index| !taken.insert(names[index].clone())).collect();
    let mut counters = FxHashMap::default();
    for index in repeated {
        let counter = counters.entry(names[index].clone()).or_insert(0_usize);
        names[index] = loop {
            *counter += 1;
            let candidate = Cow::from(format!("{}_{counter}", names[index]));
            if taken.insert(candidate.clone()) {
                break candidate;
            }
        };
    }
    names
}

fn side_table<'a, H: Handle>(handles: &[H], names: Vec<Cow<'a, str>>) -> SideTable<H, Cow<'a, str>> {
    let mut table = SideTable::filled(handles.len(), Cow::Borrowed("erased"));
    handles.iter().zip(tell_apart(names)).for_each(|(&handle, name)| table[handle] = name);
    table
}

/// Entries are found by name, so they are the first to keep theirs.
pub(super) fn functions(tables: &Tables) -> SideTable<FunctionId, Cow<'_, str>> {
    let mut ids = tables.functions().to_vec();
    ids.sort_by_key(|&id| !tables.signature(id).is_entry());
    side_table(&ids, ids.iter().map(|&id| identifier(tables.text(tables.signature(id).name))).collect())
}

/// Configurables, globals and storage keys, which each have their own names and their own part of the text.
pub(super) fn section(kind: GlobalKind) -> usize {
    match kind {
        GlobalKind::CONFIGURABLE => 0,
        GlobalKind::STORAGE_KEY => 2,
        _ => 1,
    }
}

/// Whether `text` is names that are joined by `::`, `.` or `-`.
fn is_path(mut text: &str) -> bool {
    loop {
        let length = text.bytes().position(|byte| matches!(byte, b':' | b'.' | b'-')).unwrap_or(text.len());
        let (part, rest) = text.split_at(length);
        if part.is_empty() || !holds_only_name_chars(part) {
            return false;
        }
        match rest.strip_prefix("::").or_else(|| rest.strip_prefix(['.', '-'])) {
            Some(more) => text = more,
            None => return rest.is_empty(),
        }
    }
}

pub(super) fn globals(tables: &Tables) -> SideTable<Global, Cow<'_, str>> {
    let mut table = SideTable::filled(0, Cow::Borrowed("erased"));
    for wanted in 0..3 {
        let globals: Vec<_> =
            tables.globals().filter(|&global| section(tables.global(global).kind) == wanted).collect();
        let names = globals.iter().map(|&global| {
            let name = tables.text(tables.global(global).name);
            let is_path = wanted > 0 && is_path(name);
            if is_path { name.into() } else { identifier(name) }
        });
        globals.iter().zip(tell_apart(names.collect())).for_each(|(&global, name)| table[global] = name);
    }
    table
}

pub(super) fn params<'a>(tables: &'a Tables, params: &[Param]) -> Vec<Cow<'a, str>> {
    let names = params.iter().map(|param| {
        escaped(tables.text(param.name), |name| {
            let looks_mutable = name.starts_with("mut") && !param.flags.contains(ParamFlags::MUTABLE);
            looks_mutable || is_numbered(name, 'v') || name.starts_with("true") || name.starts_with("false")
        })
    });
    tell_apart(names.collect())
}

pub(super) fn labels<'a>(tables: &'a Tables, body: &Body, blocks: &[Block]) -> SideTable<Block, Cow<'a, str>> {
    let is_misread = |name: &str| GREEDY_KEYWORDS.iter().any(|keyword| name.starts_with(keyword));
    let name = |&block| {
        if block == body.entry() { "entry".into() } else { escaped(tables.text(body.block_name(block)), is_misread) }
    };
    side_table(blocks, blocks.iter().map(name).collect())
}

/// A declared register hides the reserved one of its name, and `i5` is an immediate.
pub(super) fn registers<'a>(tables: &'a Tables, asm: &AsmData) -> Vec<Cow<'a, str>> {
    let is_used = |reserved| asm.result == reserved || asm.ops.iter().any(|op| op.registers.contains(&reserved));
    let is_misread = |name: &str| {
        matches!(name.as_bytes(), [b'i', b'0'..=b'9', ..]) || Register::reserved(name).is_some_and(is_used)
    };
    tell_apart(asm.slots.iter().map(|slot| escaped(tables.text(slot.name), is_misread)).collect())
}

/// The locals in the order of the frame, which is that of their names and then of their age, under
/// names that are unique and in the same order.
pub fn local_names<'a>(tables: &'a Tables, body: &Body) -> Vec<(Local, Cow<'a, str>)> {
    let mut locals: Vec<_> =
        body.locals().map(|local| (local, Cow::from(tables.text(body.local(local).name)))).collect();
    locals.sort_by(|a, b| a.1.cmp(&b.1));
    let width = locals.len().max(1).ilog10() as usize + 1;
    // A name that does not sort after the one before it counts on from the last name that did.
    let mut base = 0;
    for index in 0..locals.len() {
        if let Cow::Owned(mended) = identifier(&locals[index].1) {
            locals[index].1 = mended.into();
        }
        if index == 0 || locals[index].1 > locals[index - 1].1 {
            base = index;
        } else {
            locals[index].1 = format!("{}_{:0width$}", locals[base].1, index - base).into();
        }
    }
    locals
}
