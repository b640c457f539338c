//! `hoist-constants`: keeps the constants of a loop in registers.
//!
//! The back end loads a constant again at each use, unless the instruction takes it as an immediate.
//! An empty asm block before the loop hides that it is one. Other passes see through that block and
//! would undo the work, so this one runs after them.

use rustc_hash::FxHashMap;
use swayopt_plugin::*;

use crate::edits::{HEIGHT_LIMIT, preheader};

pub const PASS: Pass = Pass::function("hoist-constants", "Keep the constants of a loop in registers", run)
    .category("loops")
    .options(&[PassOption::new("registers", "The most constants for one nest of loops", OptionDefault::Number(6))])
    .requires(&[Loops::NAME, Frequencies::NAME]);

/// How many times as often as the start of its loop a constant must be used.
const LEAST_GAIN: u64 = 2;

fn run(f: &mut Function) {
    let loops = f.analysis::<Loops>();
    if loops.all().is_empty() {
        return;
    }
    let (frequencies, limit) = (f.analysis::<Frequencies>(), f.option::<usize>("registers"));
    let mut is_done = SideTable::<Block, bool>::new(f.block_bound());
    for &it in loops.all().iter().filter(|it| it.height <= HEIGHT_LIMIT) {
        if is_done[it.header] {
            continue;
        }
        loops.blocks(it).iter().for_each(|&block| is_done[block] = true);
        // Operand positions, since making a preheader can renew the handles of a branch's uses.
        let mut uses = FxHashMap::<u64, (u64, Vec<(Value, usize)>)>::default();
        for user in loops.instructions(f, it).filter(|&user| takes_any_register(f, user)) {
            for (index, &operand) in f.operands(user).iter().enumerate() {
                if f.loads_constant(f.use_of(user, index)) {
                    let (weight, positions) = uses.entry(f.imm(operand)).or_default();
                    *weight += frequencies.weight(f.block_of(user));
                    positions.push((user, index));
                }
            }
        }
        let once: u64 = loops.entries(f, it).map(|edge| frequencies.weight(f.source(edge))).sum();
        let mut constants: Vec<_> = uses.into_iter().filter(|(_, (weight, _))| *weight > LEAST_GAIN * once).collect();
        constants.sort_unstable_by_key(|&(word, (weight, _))| (std::cmp::Reverse(weight), word));
        if constants.is_empty() {
            continue;
        }
        let entry = preheader(f, &loops, it);
        for (word, (_, positions)) in constants.into_iter().take(limit) {
            let mut b = f.before(entry);
            let constant = b.u64(word);
            let held = b.asm(&[constant], &[], Register::declared(0), Type::U64);
            for (user, index) in positions {
                let ty = b.ty(b.operand(user, index));
                let typed = if ty == Type::U64 { held } else { b.asm(&[held], &[], Register::declared(0), ty) };
                b.set_operand(user, index, typed);
            }
        }
    }
}

/// A call or a branch moves the value to a register of its own anyway, and asm may have a form for a constant.
fn takes_any_register(f: &Function, user: Value) -> bool {
    f.opcode(user).is_binary() || matches!(f.opcode(user), Opcode::STORE | Opcode::WIDE)
}
