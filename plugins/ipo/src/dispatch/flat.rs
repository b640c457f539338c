//! The smallest lookup among many lengths.
//!
//! A mask of bits says whether any method has the name's length. The last byte of the length lies just
//! before the name, so one comparison with a stored length and name then tests both.

use swayopt_plugin::*;

use super::{branch_on_bytes, table::Table};
use crate::sequence::Operand;

/// Whether this form is possible for `table`, and smaller than a test for each length.
pub fn pays(f: &Function<'_>, table: &Table) -> bool {
    const INSTRUCTIONS_PER_LENGTH: u64 = 3;
    const INSTRUCTIONS_FOR_THE_MASK: u64 = 6;
    let longest = table.cases.keys().copied().max().unwrap_or(0);
    // The length is read again, so nothing may have written it since it was loaded.
    let load = f.strip_casts(table.length);
    let mut since = f.instructions_reversed(table.head).take_while(|&instruction| instruction != load);
    let is_fresh = f.block_of(load) == table.head
        && since.all(|instruction| !f.effects(instruction).intersects(Effects::ANY_WRITE));
    let mask_bytes = if longest > fuel::MAX_IMMEDIATE.ilog2().into() { 8 } else { 0 };
    let added = INSTRUCTIONS_FOR_THE_MASK * fuel::INSTRUCTION_BYTES
        + mask_bytes
        + table.cases.values().flatten().count() as u64;
    is_fresh
        && longest < u64::BITS.into()
        && added < table.cases.len() as u64 * INSTRUCTIONS_PER_LENGTH * fuel::INSTRUCTION_BYTES
}

/// Ends the head of `table`, which has no terminator, in the lookup.
pub fn build(f: &mut Function<'_>, table: &Table, metadata: Metadata) {
    // The longest name is stored last, so that no comparison reads past the end.
    let (mut bytes, mut entries) = (Vec::new(), Vec::new());
    for case in table.cases.values().flatten() {
        entries.push((bytes.len() as i64, case.target));
        bytes.push(case.name.len() as u8);
        bytes.extend(&case.name);
    }
    let mut block = f.add_block("method", table.head);
    let mut builder = f.build(Position::end_of(table.head), metadata);
    let mask = table.cases.keys().fold(0, |mask, length| mask | 1 << length);
    let [zero, one, mask] = [0, 1, mask].map(|word| builder.u64(word));
    let bit = builder.binary(Opcode::LSH, one, table.length);
    let known = builder.binary(Opcode::AND, bit, mask);
    let is_unknown = builder.binary(Opcode::EQ, known, zero);
    builder.cbr(is_unknown, (table.otherwise, &[]), (block, &[]));

    let names = f.byte_array(&bytes);
    let names = f.add_fixed_local("methods", names);
    let mut builder = f.build(Position::end_of(block), metadata);
    let names = builder.get_local(names);
    let given = Operand { offset: table.name.offset - 1, ..table.name }.build(&mut builder, Type::PTR);
    let count = builder.binary(Opcode::ADD, table.length, one);
    for (place, &(offset, target)) in entries.iter().enumerate() {
        let next = if place + 1 == entries.len() { table.otherwise } else { f.add_block("method", block) };
        let mut builder = f.build(Position::end_of(block), metadata);
        let stored = builder.offset(names, offset);
        branch_on_bytes(&mut builder, [given, stored, count], target, next);
        block = next;
    }
}
