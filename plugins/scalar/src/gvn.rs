//! `gvn`: replaces an instruction by an earlier one that dominates it and gives the same result.
//!
//! Operands are compared under their casts. Arithmetic is reused where it was checked, or where
//! `$flag` is the same at both places, and so is a call that only computes. Two counters of a loop
//! that start and step alike become one. Nothing that reads memory or storage is reused, and no
//! instruction is moved.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::edits::is_pointer;

pub const PASS: Pass = Pass::function("gvn", "Reuse results that were already computed", run)
    .aliases(&["cse"])
    .category("scalar")
    .requires(&[Dominators::NAME, Flags::NAME, Summaries::NAME])
    .followed_by(&["instcombine"]);

/// The most arguments of a block, and edges into it, that are compared in pairs.
const ARG_LIMIT: usize = 16;
/// How many operations of two counters' steps are compared.
const DEPTH_LIMIT: u32 = 3;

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

/// An instruction for each key, with its hash. Without the keys, the table of a large function fits the cache.
struct Known(HashTable<(u32, Value)>);

impl Known {
    /// The entry for the key of `instruction`, which is `instruction` if there was none.
    fn twin_of(&mut self, f: &Function, instruction: Value) -> &mut Value {
        let sought = key(f, instruction);
        let hash = FxBuildHasher.hash_one(&sought) as u32;
        // The table picks a place by the low bits, and a tag by the high ones.
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let is_twin = |&(other, twin): &(u32, Value)| other == hash && key(f, twin) == sought;
        &mut self.0.entry(spread(hash), is_twin, |entry| spread(entry.0)).or_insert((hash, instruction)).into_mut().1
    }
}

fn run(f: &mut Function) {
    let (dominators, flags) = (f.analysis::<Dominators>(), f.analysis::<Flags>().states(f));
    // In this order, an entry that does not dominate one block dominates no later one.
    let mut known = Known(HashTable::with_capacity(f.instruction_count() / 3));
    let mut addresses = SideTable::<Local, Option<Value>>::new(f.local_bound());
    let summaries = f.may_have(Opcode::CALL).then(|| f.analysis::<Summaries>());
    for &block in dominators.preorder() {
        merge_args(f, block);
        let mut next = f.first(block);
        while let Some(instruction) = next {
            next = f.next(instruction);
            // A call that has returned once returns again.
            let effects = match f.as_call(instruction).zip(summaries.as_ref()) {
                Some((callee, summaries)) => summaries.of_function(callee).difference(Effects::CONTROL),
                None => f.effects(instruction),
            };
            if !effects.is_repeatable() || f.opcode(instruction).is_terminator() {
                continue;
            }
            let earlier = match f.as_local(instruction) {
                Some(local) => addresses[local].get_or_insert(instruction),
                None => known.twin_of(f, instruction),
            };
            let agrees = !effects.contains(Effects::READS_FLAG)
                || flags.same_at(*earlier, instruction)
                || flags.at(*earlier).checks(f.opcode(instruction));
            if *earlier != instruction && agrees && dominators.dominates(f.block_of(*earlier), block) {
                f.replace_word(instruction, *earlier);
            } else {
                *earlier = instruction;
            }
        }
    }
}

/// Replaces each argument of `block` that always equals an earlier one.
fn merge_args(f: &mut Function, block: Block) {
    let args = f.args(block);
    if !(2..=ARG_LIMIT).contains(&args.len()) || !(1..=ARG_LIMIT).contains(&f.incoming(block).len()) {
        return;
    }
    let args = args.to_vec();
    for (position, &arg) in args.iter().enumerate() {
        let is_twin = |&twin: &Value| {
            let mut sources = f.arg_sources(twin).zip(f.arg_sources(arg));
            f.ty(twin) == f.ty(arg) && sources.all(|pair| is_equal(f, pair, (twin, arg), DEPTH_LIMIT))
        };
        if let Some(twin) = args[..position].iter().copied().find(is_twin).filter(|_| f.is_used(arg)) {
            f.replace_uses(arg, twin);
        }
    }
}

/// Whether the two values of `pair` are equal, given that those of `twins` are.
fn is_equal(f: &Function, pair: (Value, Value), twins: (Value, Value), depth: u32) -> bool {
    let (a, b) = (f.strip_casts(pair.0), f.strip_casts(pair.1));
    let mut operands = f.operands(a).iter().copied().zip(f.operands(b).iter().copied());
    a == b
        || (a, b) == twins
        || depth > 0
            && f.opcode(a).is_binary()
            && f.opcode(a) == f.opcode(b)
            && operands.all(|pair| is_equal(f, pair, twins, depth - 1))
}

fn key(f: &Function, instruction: Value) -> Key {
    let Node { mut opcode, mut ty, mut imm, .. } = *f.node(instruction);
    let operand = |&value: &Value| {
        let value = f.strip_casts(value);
        f.as_word(value).map_or(Operand::Value(value), Operand::Word)
    };
    let mut operands = SmallVec::new();
    f.operands(instruction).iter().for_each(|value| operands.push(operand(value)));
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
