//! Computes a large constant in place of loading it, where that is smaller.
//!
//! A constant above 2^18 takes a load and 8 bytes of data. A power of two, or the complement of 0 or 1,
//! takes one instruction and no data. A mask, or a small number shifted or complemented (as the
//! standard library's revert codes are), takes two: that is smaller if the module has only one use of it.

use rustc_hash::FxHashMap;
use swayopt_plugin::{AsmOp, Effects, Function, Module, Opcode, Pass, Register, Type, Value, fuel};

use crate::goal;

pub const PASS: Pass = Pass::module("build-words", "Compute large constants where that is smaller than data", run)
    .category("shaping")
    .options(goal::OPTIONS);

fn large_words<'f>(f: &'f Function) -> impl Iterator<Item = (Value, u64)> + 'f {
    f.values().filter_map(|value| Some((value, f.as_word(value).filter(|&word| word > fuel::MAX_IMMEDIATE)?)))
}

fn run(module: &mut Module) {
    if !crate::is_for_fuel(module.tables()) {
        return;
    }
    let for_size = module.option::<String>("goal") == "size";
    let mut counts = FxHashMap::<u64, usize>::default();
    for &id in module.tables().functions() {
        let f = module.function(id);
        large_words(&f).for_each(|(value, word)| *counts.entry(word).or_default() += f.uses(value).count());
    }
    for id in module.functions() {
        let f = &mut module.edit(id);
        for (value, word) in large_words(f).collect::<Vec<_>>() {
            let Some(ops) = recipe(word).filter(|ops| ops.len() == 1 || counts[&word] == 1) else { continue };
            for at in f.uses(value).collect::<Vec<_>>() {
                let (user, ty) = (f.user(at), f.ty(value));
                let is_cold = f.opcode(f.terminator(f.block_of(user))) == Opcode::REVERT;
                let pays = ops.len() == 1 || for_size || is_cold;
                if pays && f.loads_constant(at) && !f.effects(user).contains(Effects::READS_STATUS) {
                    let b = &mut f.before(user);
                    let built = b.asm(&[], &ops, Register::declared(0), Type::U64);
                    let built = b.coerce(built, ty);
                    f.set_use(at, built);
                }
            }
        }
    }
}

/// At most two instructions that leave `word` in the first declared register.
fn recipe(word: u64) -> Option<Vec<AsmOp>> {
    let result = Register::declared(0);
    let then = |small: u64, mnemonic: &str, count: Option<u64>| {
        let source = [Register::ZERO, Register::ONE].get(small as usize).copied();
        let load = source.is_none().then(|| AsmOp::new("movi", &[result], Some(small)));
        load.into_iter().chain([AsmOp::new(mnemonic, &[result, source.unwrap_or(result)], count)]).collect()
    };
    let (low_zeros, high_zeros) = (u64::from(word.trailing_zeros()), u64::from(word.leading_zeros()));
    if word.is_power_of_two() || (!word > 1 && word >> low_zeros <= fuel::MAX_IMMEDIATE) {
        Some(then(word >> low_zeros, "slli", Some(low_zeros)))
    } else if !word <= fuel::MAX_IMMEDIATE {
        Some(then(!word, "not", None))
    } else if word == u64::MAX >> high_zeros {
        Some([then(0, "not", None), vec![AsmOp::new("srli", &[result, result], Some(high_zeros))]].concat())
    } else {
        None
    }
}
