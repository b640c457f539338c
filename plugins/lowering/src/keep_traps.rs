//! Keeps each check that the back end would drop because its result is unused.
//!
//! The cheapest use that the back end respects is a branch whose two ways meet again at once. It
//! costs one instruction and 1 gas:
//!
//! ```text
//! left = sub balance, spent
//! test = asm(r0: left) -> bool r0 {}
//! cbr test, checked(), anchor()        // anchor only branches to checked
//! ```
//!
//! Inside an asm block the use is a store to a local. The back end also folds `0 / x` to 0, which
//! loses a trap, and `0 ** x` to 0, which is wrong for `x = 0`; this pass hides both from it.

use swayopt_plugin::{AsmOp, AsmSlot, Effects, Function, Mnemonic, Opcode, Pass, Position, Register, Type, Value};

use crate::{
    back_end::{Model, is_pure},
    values::temporary,
};

pub const PASS: Pass = Pass::function("keep-traps", "Anchor checked operations that the back end would drop", run)
    .category("lowering")
    .mandatory();

/// An anchor waits for the end of its block if that is this near, since a label stops the back end
/// from merging offsets into loads and stores.
const NEAR: usize = 24;

/// What to change in an asm block, by the index of an instruction.
#[derive(Default)]
struct AsmRepair {
    unused: Vec<usize>,
    divides_zero: Vec<usize>,
    raises_zero: Vec<usize>,
}

fn run(f: &mut Function) {
    let is_checked = |value: Value| {
        let has_code = f.as_asm(value).is_some_and(|asm| !f.tables().asm_data(asm).ops.is_empty());
        (has_code || is_pure(f.opcode(value)) && !f.opcode(value).is_inert())
            && f.effects(value).contains(Effects::MAY_TRAP)
    };
    if !f.values().any(is_checked) {
        return;
    }
    let mut model = Model::of(f);
    // The back end removes nothing from a function that jumps to a computed address.
    if model.blocks.iter().any(|&block| f.opcode(f.terminator(block)) == Opcode::JMP_MEM) {
        return;
    }

    // Last first, so that one anchor keeps a whole chain.
    let (mut anchored, mut zero_dividends, mut repairs) = (Vec::new(), Vec::new(), Vec::new());
    for block in model.blocks.clone().into_iter().rev() {
        for value in f.instructions_reversed(block).filter(|&value| is_checked(value)) {
            if f.opcode(value) == Opcode::ASM {
                repairs.push(value);
            } else if !model.folds(value) {
                if f.opcode(value) == Opcode::DIV && model.known(f.operand(value, 0)) == Some(0) {
                    zero_dividends.push(value);
                }
                if !model.is_live(value) {
                    model.keep(value);
                    anchored.push(value);
                }
            }
        }
    }
    let repairs: Vec<_> = repairs.into_iter().filter_map(|asm| Some((asm, plan_repair(f, &model, asm)?))).collect();

    for division in zero_dividends {
        // `0 % x` has the same result and the same trap.
        let operands = f.operands(division).to_vec();
        f.rewrite(division, Opcode::MOD, f.ty(division), 0, &operands);
    }
    repairs.into_iter().for_each(|(asm, repair)| repair_asm(f, asm, &repair));
    anchored.into_iter().for_each(|value| anchor(f, value));
}

fn anchor(f: &mut Function, value: Value) {
    let following = || std::iter::successors(f.next(value), |&instruction| f.next(instruction));
    let near_end = following().take(NEAR).find(|&instruction| f.opcode(instruction).is_terminator());
    let first_free = || {
        let feeds_status = f.effects(value).contains(Effects::FEEDS_STATUS);
        let reads_status = |&instruction: &Value| f.effects(instruction).contains(Effects::READS_STATUS);
        following().skip_while(|next| feeds_status && !reads_status(next)).find(|next| !reads_status(next))
    };
    let Some(rest) = near_end.or_else(first_free) else { return };

    let (block, metadata) = (f.block_of(value), f.metadata(value));
    let checked = f.split_block(rest, "checked");
    let detour = f.add_block("anchor", block);
    f.append(detour).br(checked, &[]);
    let b = &mut f.build(Position::end_of(block), metadata);
    let test = b.asm(&[value], &[], Register::declared(0), Type::BOOL);
    b.cbr(test, (checked, &[]), (detour, &[]));
}

fn plan_repair(f: &Function, model: &Model, value: Value) -> Option<AsmRepair> {
    let asm = f.tables().asm_data(f.as_asm(value)?);
    let mut repair = AsmRepair { unused: model.asm_uses(value, asm).0, ..AsmRepair::default() };
    for (index, (op, step)) in asm.ops.iter().zip(model.run_asm(value).0).enumerate() {
        match (op.mnemonic.as_str(), step.inputs) {
            ("div", [Some(0), None]) => repair.divides_zero.push(index),
            ("exp", [Some(0), None]) => repair.raises_zero.push(index),
            _ => {}
        }
    }
    (repair.unused.len() + repair.divides_zero.len() + repair.raises_zero.len() > 0).then_some(repair)
}

fn repair_asm(f: &mut Function, value: Value, repair: &AsmRepair) {
    let Some(mut asm) = f.as_asm(value).map(|asm| f.tables().asm_data(asm).clone()) else { return };
    let mut operands = f.operands(value).to_vec();
    let [sink, zero] = [0, 1].map(|index| Register::declared(asm.slots.len() + index));
    if repair.unused.len() + repair.raises_zero.len() > 0 {
        let reads_status = f.effects(value).contains(Effects::READS_STATUS);
        let first = f.previous(value).filter(|_| reads_status).unwrap_or(value);
        operands.push(temporary(&mut f.before(first), "__checked", Type::U64));
        for (name, is_input) in [("sink", true), ("nought", false)] {
            let name = f.name(&format!("__{name}{}", asm.slots.len()));
            asm.slots.push(AsmSlot { name, is_input });
        }
    }
    let store = |register| AsmOp::new("sw", &[sink, register], Some(0));
    for (index, mut op) in std::mem::take(&mut asm.ops).into_iter().enumerate() {
        if repair.raises_zero.contains(&index) {
            asm.ops.extend([AsmOp::new("movi", &[zero], Some(0)), store(zero)]);
            op.registers[1] = zero;
        }
        if repair.divides_zero.contains(&index) {
            op.mnemonic = Mnemonic::new("mod").unwrap_or(op.mnemonic);
        }
        let kept = repair.unused.contains(&index).then(|| store(op.registers[0]));
        asm.ops.push(op);
        asm.ops.extend(kept);
    }
    let asm = f.intern_asm(&asm);
    f.rewrite(value, Opcode::ASM, f.ty(value), asm.into(), &operands);
}
