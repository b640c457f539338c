//! `merge-stores`: makes one copy or clear of adjacent writes in a block.
//!
//! Stores of constants become a clear or a copy from the data section. Words that are loaded and
//! stored again, and copies, become one copy where their sources are adjacent too and cannot overlap
//! the destination. It undoes what `sroa` does to such copies, so it runs late.

use std::iter::successors;

use swayopt_plugin::*;

use crate::edits::is_used_once;

pub const PASS: Pass = Pass::function("merge-stores", "Join adjacent stores and copies into one copy or clear", run)
    .category("scalar")
    .options(&[PassOption::new("weight", "The gas that one instruction less is worth", OptionDefault::Number(3))])
    .requires(&[Alias::NAME, Summaries::NAME]);

/// How many groups are open at once.
const GROUP_LIMIT: usize = 8;
/// How far a store may be from its load, and how many pieces of a group are checked one by one.
const SCAN_LIMIT: usize = 48;
/// The longest constant or clear that is made. The back end reaches only so much data cheaply.
const LENGTH_LIMIT: i64 = 4088;

/// One write.
struct Piece {
    instruction: Value,
    /// Its place among the writes of its block.
    order: usize,
    target: Region,
    /// The address and the bytes that it copies, unless it writes `word`.
    source: Option<(Value, Region)>,
    word: u64,
    /// What merging it saves: instructions, then gas.
    cost: [i64; 2],
}

/// Writes to one base, all of constants or all from one distance, that can wait for the last of them.
struct Group {
    pieces: Vec<Piece>,
    target: Region,
    source: Option<Region>,
}

struct Memory<'a, 'f> {
    f: &'a Function<'f>,
    alias: Alias,
    summaries: Summaries,
}

fn run(f: &mut Function) {
    let writes = |value| matches!(f.opcode(value), Opcode::STORE | Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES);
    if !f.all_instructions().any(writes) {
        return;
    }
    let (memory, weight) = (Memory { f, alias: f.analysis(), summaries: f.analysis() }, f.option::<u32>("weight"));
    let mut groups: Vec<_> =
        f.blocks().flat_map(|block| memory.groups(block)).filter(|group| group.pieces.len() > 1).collect();
    groups.iter_mut().for_each(|group| group.pieces.sort_by_key(|piece| piece.target.start));
    let stretches = groups.iter().flat_map(|group| stretches(&group.pieces));
    let stretches: Vec<_> = stretches.filter(|pieces| pays(pieces, weight.into()) && memory.is_apart(pieces)).collect();
    stretches.into_iter().for_each(|pieces| merge(f, pieces));
}

fn hull(a: Region, b: Region) -> Region {
    Region { start: a.start.min(b.start), end: a.end.max(b.end), ..a }
}

/// The sorted `pieces`, cut at each gap and before they grow too long.
fn stretches(pieces: &[Piece]) -> impl Iterator<Item = &[Piece]> {
    let mut start = None;
    pieces.chunk_by(move |a, b| {
        let continues =
            a.target.end == b.target.start && b.target.end - *start.get_or_insert(a.target.start) <= LENGTH_LIMIT;
        start = start.filter(|_| continues);
        continues
    })
}

fn length(pieces: &[Piece]) -> i64 {
    pieces[pieces.len() - 1].target.end - pieces[0].target.start
}

fn is_clear(pieces: &[Piece]) -> bool {
    pieces.iter().all(|piece| piece.source.is_none() && piece.word == 0)
}

fn pays(pieces: &[Piece], weight: i64) -> bool {
    let [size, gas] = match pieces[0].source {
        _ if is_clear(pieces) => [2, 3],
        Some(_) => [3, 6],
        None => [3 + (length(pieces) + 7) / 8 * 2, 6],
    };
    let saved = |index: usize| pieces.iter().map(|piece| piece.cost[index]).sum::<i64>();
    pieces.len() > 1 && (saved(0) - size) * weight + saved(1) - gas > 0
}

fn merge(f: &mut Function, pieces: &[Piece]) {
    let (first, size) = (&pieces[0], length(pieces) as u64);
    let last = pieces.iter().fold(first, |last, piece| if piece.order > last.order { piece } else { last });
    let b = &mut f.before(last.instruction);
    let target = b.operand(first.instruction, 0);
    if let Some((source, _)) = first.source {
        b.copy(target, source, size);
    } else if is_clear(pieces) {
        b.clear(target, size);
    } else {
        let mut bytes = Vec::new();
        for piece in pieces {
            let own = (piece.target.end - piece.target.start) as usize;
            bytes.resize(bytes.len() + own.saturating_sub(8), 0);
            bytes.extend(&piece.word.to_be_bytes()[8 - own.min(8)..]);
        }
        let constant = b.byte_array(&bytes);
        let local = b.add_fixed_local("constant", constant);
        let source = b.get_local(local);
        b.copy(target, source, size);
    }
    for piece in pieces {
        let (operands, unit) = (f.operands(piece.instruction).to_vec(), f.word(Type::UNIT, 0));
        f.replace(piece.instruction, unit);
        operands.into_iter().for_each(|operand| f.erase_if_dead(operand));
    }
}

impl Memory<'_, '_> {
    fn groups(&self, block: Block) -> Vec<Group> {
        let (mut open, mut closed) = (Vec::<Group>::new(), Vec::new());
        for (order, instruction) in self.f.instructions(block).enumerate() {
            let touches = self.alias.touches(self.f, &self.summaries, instruction);
            closed.extend(open.extract_if(.., |group| touches.iter().any(|touch| self.disturbs(touch, group))));
            let Some(piece) = self.piece(instruction, order, &touches) else { continue };
            let (target, source) = (piece.target, piece.source.map(|(_, region)| region));
            let fits = |group: &&mut Group| {
                let same_source = match (group.source, source) {
                    (Some(known), Some(new)) => {
                        known.is_comparable(new) && known.start - group.target.start == new.start - target.start
                    }
                    (known, new) => known == new,
                };
                group.target.is_comparable(target) && same_source
            };
            if let Some(group) = open.iter_mut().find(fits) {
                (group.target, group.source) =
                    (hull(group.target, target), group.source.zip(source).map(|(a, b)| hull(a, b)));
                group.pieces.push(piece);
                continue;
            }
            if open.len() == GROUP_LIMIT {
                closed.push(open.remove(0));
            }
            open.push(Group { pieces: vec![piece], target, source });
        }
        closed.append(&mut open);
        closed
    }

    /// Whether the writes of `group` must come before `touch`.
    fn disturbs(&self, touch: &Touch, group: &Group) -> bool {
        let overlaps = |region| self.alias.may_overlap(touch.region, region);
        let any_piece = || group.pieces.len() > SCAN_LIMIT || group.pieces.iter().any(|piece| overlaps(piece.target));
        overlaps(group.target) && any_piece() || touch.writes && group.source.is_some_and(overlaps)
    }

    fn piece(&self, instruction: Value, order: usize, touches: &[Touch]) -> Option<Piece> {
        let f = self.f;
        let target =
            touches.last().filter(|touch| touch.writes && touch.definite && touch.region.size().is_some())?.region;
        let (source, word, cost) = match (f.opcode(instruction), f.operands(instruction)) {
            (Opcode::MEM_CLEAR_VAL, _) => (None, 0, [2, 3]),
            (Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES, &[_, from]) => (Some((from, touches[0].region)), 0, [3, 6]),
            (Opcode::STORE, &[_, value]) if f.tables().is_word(f.ty(value)) => match f.known_word(value) {
                Some(word @ 0..=1) => (None, word, [1, 2]),
                Some(word) => (None, word, [if word <= fuel::MAX_IMMEDIATE { 2 } else { 4 }, 3]),
                None => {
                    let load = f.strip_casts(value);
                    let is_only_stored = is_used_once(f, load);
                    // A hostile caller may aim an address at this frame, where a second read could differ.
                    let can_copy = |&(_, from): &(Value, Region)| {
                        from.size() == target.size()
                            && (is_only_stored || self.alias.object(from).exposure != Exposure::EXPOSED)
                    };
                    let source = self.still_there(load, instruction).filter(can_copy)?;
                    (Some(source), 0, if is_only_stored { [2, 3] } else { [1, 2] })
                }
            },
            _ => return None,
        };
        Some(Piece { instruction, order, target, source, word, cost })
    }

    /// What `load` read, if it is still the same at `store`.
    fn still_there(&self, load: Value, store: Value) -> Option<(Value, Region)> {
        let f = self.f;
        let [address] = f.matches(load, Opcode::LOAD)?;
        let region = self.alias.place(f, address).region(f.size_of(f.ty(load)));
        let changes = |instruction| {
            let touches = self.alias.touches(f, &self.summaries, instruction);
            touches.iter().any(|touch| touch.writes && self.alias.may_overlap(touch.region, region))
        };
        let mut earlier = successors(Some(store), |&instruction| f.previous(instruction)).take(SCAN_LIMIT);
        (earlier.find(|&instruction| instruction == load || changes(instruction)) == Some(load))
            .then_some((address, region))
    }

    /// Whether one copy can do the work of `pieces`, since it traps on any overlap.
    fn is_apart(&self, pieces: &[Piece]) -> bool {
        let whole = |first: Region| Region { end: first.start + length(pieces), ..first };
        pieces[0].source.is_none_or(|(_, source)| !self.alias.may_overlap(whole(source), whole(pieces[0].target)))
    }
}
