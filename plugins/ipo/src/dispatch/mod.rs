//! Rebuilds the code that picks a contract's method from the name that the caller gives.
//!
//! The front end tests the name's length against each length in turn, and then compares the bytes with
//! each name of that length. This finds such code in an entry by its shape, and makes a search tree of
//! it that shares its addresses and the length. Every name leads where it did, unknown ones included, and
//! no byte of a name is read unless some method has its length. For size, one test of the length and one
//! comparison for each method may do instead (see [`flat`]).

mod flat;
mod table;

use rustc_hash::FxHashMap;
use swayopt_plugin::*;

use self::table::{Case, Table};
use crate::{
    fingerprint::is_transparent,
    sequence::{Base, Operand},
};

pub const PASS: Pass = Pass::function("dispatch", "Find a contract's method with fewer tests", run)
    .category("ipo")
    .requires(&["dominators"])
    .options(&[PassOption::new("goal", "What to favour", OptionDefault::Choice(&["balance", "size"]))]);

/// The lookup stands at the start of an entry, so only this many blocks are tried as its head.
const HEAD_LIMIT: usize = 4;
/// With more tests than this in a row, it takes less gas to split them in two first.
const CHAIN_LIMIT: usize = 6;

fn run(f: &mut Function<'_>) {
    if !f.signature().is_entry() || f.tables().module_kind() != ModuleKind::CONTRACT {
        return;
    }
    let dominators: Dominators = f.analysis();
    let mut heads = dominators.preorder().iter().take(HEAD_LIMIT);
    if let Some(table) = heads.find_map(|&head| Table::at(f, head, dominators.subtree(head))) {
        let favours_size = f.option::<String>("goal") == "size";
        rebuild(f, &table, favours_size);
    }
}

fn rebuild(f: &mut Function<'_>, table: &Table, favours_size: bool) {
    let first_test = f.terminator(table.head);
    // The methods may use addresses that the tests computed.
    let mut loose = f.operands(first_test).to_vec();
    for &block in &table.tests {
        let is_of_test = |value| matches!(Operand::of(f, value).base, Base::Value(base) if f.block_of(base) == block);
        let moved: Vec<Value> =
            f.instructions(block).filter(|&value| is_transparent(f, value) && !is_of_test(value)).collect();
        moved.iter().for_each(|&value| f.move_to(value, f.position_before(first_test)));
        loose.extend(moved);
    }

    let (metadata, is_flat) = (f.metadata(first_test), favours_size && flat::pays(f, table));
    f.erase(first_test);
    if is_flat {
        flat::build(f, table, metadata);
    } else {
        let mut builder = f.build(Position::end_of(table.head), metadata);
        let name = table.name.build(&mut builder, Type::PTR);
        let mut bases = FxHashMap::default();
        for case in table.cases.values().flatten() {
            let base = case.stored_at.base;
            bases.entry(base).or_insert_with(|| Operand::from(base).build(&mut builder, Type::PTR));
        }
        let chain = if favours_size { usize::MAX } else { CHAIN_LIMIT };
        let mut tree = Tree { f, table, chain, name, bases, metadata };
        tree.by_length(table.head, &table.cases.keys().copied().collect::<Vec<_>>());
    }
    f.erase_blocks(&table.tests);
    loose.into_iter().rev().for_each(|value| f.erase_if_dead(value));
}

/// Ends a block in a branch on whether two addresses hold the same `length` bytes.
fn branch_on_bytes(builder: &mut Builder<'_, '_>, [a, b, length]: [Value; 3], equal: Block, different: Block) {
    let [left, right, count, result] = [0, 1, 2, 3].map(Register::declared);
    let compare = AsmOp::new("meq", &[result, left, right, count], None);
    let is_equal = builder.asm(&[a, b, length], &[compare], result, Type::BOOL);
    builder.cbr(is_equal, (equal, &[]), (different, &[]));
}

struct Tree<'t, 'a> {
    f: &'t mut Function<'a>,
    table: &'t Table,
    chain: usize,
    name: Value,
    /// The address of each global that holds names.
    bases: FxHashMap<Base, Value>,
    metadata: Metadata,
}

impl<'a> Tree<'_, 'a> {
    fn at(&mut self, block: Block) -> Builder<'_, 'a> {
        self.f.build(Position::end_of(block), self.metadata)
    }

    /// Ends `block` in a test of `value`. The side for which it fails is `no`, or else new.
    fn test(&mut self, block: Block, opcode: Opcode, value: Value, word: u64, no: Option<Block>) -> [Block; 2] {
        let yes = self.f.add_block("method", block);
        let no = no.unwrap_or_else(|| self.f.add_block("method", yes));
        let mut builder = self.at(block);
        let constant = builder.u64(word);
        let condition = builder.binary(opcode, value, constant);
        builder.cbr(condition, (yes, &[]), (no, &[]));
        [yes, no]
    }

    fn by_length(&mut self, mut block: Block, lengths: &[u64]) {
        let table = self.table;
        if lengths.len() > self.chain {
            let (short, long) = lengths.split_at(lengths.len() / 2);
            let [yes, no] = self.test(block, Opcode::LT, table.length, long[0], None);
            self.by_length(yes, short);
            return self.by_length(no, long);
        }
        // The length that most methods have comes first.
        let mut lengths = lengths.to_vec();
        lengths.sort_by_key(|length| std::cmp::Reverse(table.cases[length].len()));
        for (place, length) in lengths.iter().enumerate() {
            let last = (place + 1 == lengths.len()).then_some(table.otherwise);
            let [yes, no] = self.test(block, Opcode::EQ, table.length, *length, last);
            // A name that misses fails the remaining tests too, and going on to them takes no jump.
            self.by_name(yes, table.cases[length].iter().collect(), no, 0);
            block = no;
        }
    }

    fn by_name(&mut self, mut block: Block, cases: Vec<&Case>, miss: Block, depth: u32) {
        const DEPTH_LIMIT: u32 = 16;
        if let Some((position, pivot)) = (cases.len() > self.chain && depth < DEPTH_LIMIT).then(|| best_split(&cases)) {
            let name = self.name;
            let mut builder = self.at(block);
            let address = builder.offset(name, position as i64);
            let byte = builder.load(Type::U8, address);
            let byte = builder.coerce(byte, Type::U64);
            let [yes, no] = self.test(block, Opcode::LT, byte, pivot.into(), None);
            let (low, high) = cases.into_iter().partition(|case| case.name[position] < pivot);
            self.by_name(yes, low, miss, depth + 1);
            return self.by_name(no, high, miss, depth + 1);
        }
        for (place, case) in cases.iter().enumerate() {
            let no = if place + 1 == cases.len() { miss } else { self.f.add_block("method", block) };
            let (name, base, length) = (self.name, self.bases[&case.stored_at.base], self.table.length);
            let mut builder = self.at(block);
            let stored = builder.offset(base, case.stored_at.offset);
            branch_on_bytes(&mut builder, [name, stored, length], case.target, no);
            block = no;
        }
    }
}

/// The position of a byte, and a value for it, that split two or more different names most evenly.
fn best_split(cases: &[&Case]) -> (usize, u8) {
    let mut best = (0, 0, 0);
    for position in 0..cases[0].name.len() {
        let mut bytes: Vec<u8> = cases.iter().map(|case| case.name[position]).collect();
        bytes.sort_unstable();
        for below in (1..bytes.len()).filter(|&below| bytes[below - 1] < bytes[below]) {
            best = best.max((below.min(bytes.len() - below), position, bytes[below]));
        }
    }
    (best.1, best.2)
}
