//! `gvn`: replaces an instruction by an earlier one that dominates it and gives the same result.
//!
//! Operands are compared under their casts. Arithmetic is reused where it was checked, or where
//! `$flag` is the same at both places. Nothing that reads memory or storage is reused, and no
//! instruction is moved.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::edits::{is_pointer, replace_word};

pub const PASS: Pass = Pass::function("gvn", "Reuse results that were already computed", run)
    .aliases(&["cse"])
    .category("scalar")
    .requires(&[Dominators::NAME, Flags::NAME])
    .followed_by(&["instcombine"]);

/// All that the result of a repeatable instruction depends on, besides `$flag`.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    opcode: Opcode,
    /// The type of the result, or of the base where that decides the result.
    ty: Type,
    imm: u64,
    operands: SmallVec<[Operand; 2]>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Operand {
    Value(Value),
    Word(u64),
}

fn run(f: &mut Function) {
    let (dominators, flags) = (f.analysis::<Dominators>(), f.analysis::<Flags>().states(f));
    // In this order, an entry that does not dominate one block dominates no later one.
    let mut known = FxHashMap::with_capacity_and_hasher(f.instruction_count() / 2, Default::default());
    for &block in dominators.preorder() {
        let mut next = f.first(block);
        while let Some(instruction) = next {
            next = f.next(instruction);
            let effects = f.effects(instruction);
            if !effects.is_repeatable() || f.opcode(instruction).is_terminator() {
                continue;
            }
            let earlier = known.entry(key(f, instruction)).or_insert(instruction);
            let agrees = !effects.contains(Effects::READS_FLAG)
                || flags.same_at(*earlier, instruction)
                || flags.at(*earlier).checks(f.opcode(instruction));
            if *earlier != instruction && agrees && dominators.dominates(f.block_of(*earlier), block) {
                replace_word(f, instruction, *earlier);
            } else {
                *earlier = instruction;
            }
        }
    }
}

fn key(f: &Function, instruction: Value) -> Key {
    let Node { mut opcode, mut ty, mut imm, .. } = *f.node(instruction);
    let operand = |&value: &Value| {
        let value = f.strip_casts(value);
        f.as_word(value).map_or(Operand::Value(value), Operand::Word)
    };
    let mut operands: SmallVec<[Operand; 2]> = f.operands(instruction).iter().map(operand).collect();
    if opcode == Opcode::GET_ELEM_PTR {
        imm = f.ty(f.operand(instruction, 0)).into();
    } else if opcode == Opcode::GT {
        opcode = Opcode::LT;
        operands.reverse();
    } else if opcode.is_commutative() {
        operands.sort_unstable();
    }
    // Address arithmetic may lose its check, so it must not stand in for an integer's.
    if opcode.is_binary() && f.tables().is_word(ty) {
        ty = if is_pointer(f, instruction) { Type::PTR } else { Type::U64 };
    }
    Key { opcode, ty, imm, operands }
}
