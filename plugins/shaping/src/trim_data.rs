//! Keeps only those bytes of constant globals and storage keys that the program reads, once each.
//!
//! A storage key takes 72 bytes, of which most code reads one run of 32. So each global is cut into
//! the pieces that are read, and a piece that occurs within another shares it. A piece is a global of
//! its own, whose address takes one instruction where a place inside one takes two.
//!
//! A global whose address is kept or looked at stays whole. Locals are left to `lower-data`.

use std::ops::Range;

use rustc_hash::FxHashMap;
use swayopt_plugin::{
    Access, Function, FunctionId, Global, GlobalData, GlobalKind, Module, Pass, SideTable, Summaries, Use, Value,
};

pub const PASS: Pass = Pass::module("trim-data", "Keep only the constant bytes that are read, once each", run)
    .category("shaping")
    .requires(&["summaries"]);

/// Longer pieces are not searched for shorter ones.
const SEARCH_LIMIT: usize = 256;
/// Pieces are looked up by this many of their first bytes.
const KEY_BYTES: usize = 32;
/// How many places with those bytes are compared.
const TRIES: usize = 8;

/// An operand that is an address in a global.
#[derive(Clone)]
struct Reader {
    function: FunctionId,
    at: Use,
    /// The bytes that it may reach. The address is that of the first.
    range: Range<usize>,
}

#[derive(Clone, Default)]
struct Usage {
    readers: Vec<Reader>,
    /// Whether some address in it is used in a way that has no range.
    is_pinned: bool,
}

/// Bytes that will be in the data section, and who reads them at what offset.
struct Piece {
    bytes: Vec<u8>,
    /// The global that holds just these bytes already, or `NONE`.
    global: Global,
    is_pinned: bool,
    readers: Vec<(Reader, usize)>,
}

fn run(module: &mut Module) {
    let tables = module.tables();
    let mut images = SideTable::<Global, Option<Vec<u8>>>::new(tables.global_bound());
    for global in tables.globals() {
        images[global] = tables.global(global).fixed_value().and_then(|value| tables.constant_image(value));
    }
    let (summaries, mut usages) = (module.analysis::<Summaries>(), SideTable::<Global, Usage>::new(0));
    for &id in tables.functions() {
        let f = module.function(id);
        for (address, global) in f.all_instructions().filter_map(|value| Some((value, f.as_global(value)?))) {
            if let Some(image) = &images[global] {
                usages[global].follow(&f, &summaries, address, image.len());
            }
        }
    }

    let mut pieces = Vec::new();
    for global in tables.globals() {
        if let Some(image) = &images[global] {
            cut(global, image, std::mem::take(&mut usages[global]), &mut pieces);
        }
    }
    share(&mut pieces);
    let mut replaced = Vec::new();
    pieces.iter().for_each(|piece| place(module, piece, &mut replaced));
    replaced.into_iter().for_each(|(function, address)| module.edit(function).erase_if_dead(address));
}

impl Usage {
    fn follow(&mut self, f: &Function, summaries: &Summaries, start: Value, size: usize) {
        let mut pending = vec![(start, 0_i64)];
        while let Some((address, offset)) = pending.pop() {
            for at in f.uses(address) {
                if let Some((_, distance)) = f.free_step(f.user(at)).filter(|&(base, _)| base == address) {
                    pending.push((f.user(at), offset + distance));
                    continue;
                }
                let start = usize::try_from(offset).ok().filter(|&start| start < size);
                // A read that runs past the end sees whatever follows, before and after.
                let range = start
                    .zip(reach(f, summaries, at))
                    .map(|(start, length)| start..start.saturating_add(length.max(1)).min(size));
                match range {
                    Some(range) => self.readers.push(Reader { function: f.id(), at, range }),
                    None => self.is_pinned = true,
                }
            }
        }
    }
}

/// How many bytes from the address at `at` its user may read, if that is all it does with it.
fn reach(f: &Function, summaries: &Summaries, at: Use) -> Option<usize> {
    let (user, index) = (f.user(at), f.operand_index(at));
    if let Some(callee) = f.as_call(user) {
        let usage = summaries.param(callee, index);
        return (usage.only_reads() && usage.read.start >= 0).then(|| usize::try_from(usage.read.end).unwrap_or(0));
    }
    let (accesses, end) = (f.accesses(user), |access: &Access| access.offset.saturating_add(access.size));
    let own = || accesses.iter().filter(|access| access.operand as usize == index);
    let only_reads = f.only_addresses(at) && !own().any(|access| access.writes);
    only_reads.then(|| usize::try_from(own().map(end).max().unwrap_or(0)).unwrap_or(usize::MAX))
}

/// Adds the pieces of one global.
fn cut(global: Global, image: &[u8], Usage { mut readers, is_pinned }: Usage, pieces: &mut Vec<Piece>) {
    readers.sort_by_key(|reader| reader.range.start);
    let mut runs: Vec<(Range<usize>, Vec<_>)> = Vec::from_iter(is_pinned.then(|| (0..image.len(), Vec::new())));
    for reader in readers {
        match runs.last_mut() {
            // Each piece is padded to whole words, so a cut within one would save nothing.
            Some((run, members)) if reader.range.start < run.start + run.len().next_multiple_of(8) => {
                run.end = run.end.max(reader.range.end);
                members.push(reader);
            }
            _ => runs.push((reader.range.clone(), vec![reader])),
        }
    }
    for (run, members) in runs {
        let is_whole = run.start == 0 && run.len().next_multiple_of(8) >= image.len();
        let (bytes, global) = if is_whole { (image, global) } else { (&image[run.clone()], Global::NONE) };
        let offset_of = |reader: &Reader| {
            let is_also_first = reader.range.len() <= SEARCH_LIMIT && bytes.starts_with(&image[reader.range.clone()]);
            if is_also_first { 0 } else { reader.range.start - run.start }
        };
        let readers = members.into_iter().map(|reader| (reader.clone(), offset_of(&reader))).collect();
        pieces.push(Piece { bytes: bytes.to_vec(), global, is_pinned, readers });
    }
}

/// Moves the readers of each piece to a longer or earlier one that holds its bytes, where that is smaller.
fn share(pieces: &mut [Piece]) {
    pieces.sort_by_key(|piece| (!piece.is_pinned, std::cmp::Reverse(piece.bytes.len())));
    // The kept piece and the offset of each run that starts on a word.
    let mut places = FxHashMap::<Vec<u8>, Vec<(usize, usize)>>::default();
    for index in 0..pieces.len() {
        let piece = &pieces[index];
        let holds = |&(other, offset): &(usize, usize)| {
            let added_bytes = if offset == 0 { 0 } else { 4 * piece.readers.len() };
            added_bytes < piece.bytes.len() && pieces[other].bytes[offset..].starts_with(&piece.bytes)
        };
        let candidates = places.get(&piece.bytes[..piece.bytes.len().min(KEY_BYTES)]).filter(|_| !piece.is_pinned);
        let found =
            candidates.and_then(|all| all.iter().copied().take(TRIES).filter(holds).min_by_key(|place| place.1));
        if let Some((other, offset)) = found {
            let readers = std::mem::take(&mut pieces[index].readers);
            pieces[other].readers.extend(readers.into_iter().map(|(reader, within)| (reader, offset + within)));
            continue;
        }
        let searched = if piece.bytes.len() <= SEARCH_LIMIT { piece.bytes.len() } else { 1 };
        for offset in (0..searched).step_by(8) {
            let key = &piece.bytes[offset..piece.bytes.len().min(offset + KEY_BYTES)];
            places.entry(key.to_vec()).or_default().push((index, offset));
        }
    }
}

/// Makes the global for `piece`, and points its readers at it.
fn place(module: &mut Module, piece: &Piece, replaced: &mut Vec<(FunctionId, Value)>) {
    let mut global = piece.global;
    for (reader, offset) in &piece.readers {
        if global == Global::NONE {
            let (value, name) = (module.flat_bytes(&piece.bytes), format!("__data_{}", module.tables().global_bound()));
            let (name, ty) = (module.name(&name), module.tables().constant_data(value).ty);
            global = module.add_global(&GlobalData::new(name, GlobalKind::CONSTANT, ty, value));
        }
        let f = &mut module.edit(reader.function);
        let old = f.used(reader.at);
        let (base, distance) = f.split_address(old);
        if f.as_global(base) == Some(global) && distance == *offset as i64 {
            continue;
        }
        let (ty, b) = (f.ty(old), &mut f.before(old));
        let start = b.get_global(global);
        let address = b.offset(start, *offset as i64);
        let address = b.coerce(address, ty);
        f.set_use(reader.at, address);
        replaced.push((reader.function, old));
    }
}
