//! Removes what follows an operation on constants that is sure to trap, such as `1 / 0`.
//!
//! The block then ends in a `revert` of the result, which is never reached but keeps the operation in
//! use. It leaves the blocks that this cuts off to `simplify-cfg`, and 256-bit operations alone.

use swayopt_plugin::{Effects, FlagSet, Flags, Function, Opcode, Pass, Type, Value};

pub const PASS: Pass = Pass::function("certain-traps", "Remove what follows an operation that must trap", run)
    .category("cleanup")
    .requires(&["flags"]);

fn run(f: &mut Function) {
    if f.values().all(|value| failing_check(f, value).is_none()) {
        return;
    }
    let states = f.analysis::<Flags>().states(f);
    let must_trap =
        |&value: &Value| failing_check(f, value).is_some_and(|bit| states.at(value).bit(bit) == Some(false));
    for trap in f.blocks().filter_map(|block| f.instructions(block).find(must_trap)).collect::<Vec<_>>() {
        let Some(next) = f.next(trap).filter(|_| !ends_with(f, trap)) else { continue };
        let block = f.block_of(trap);
        f.split_block(next, "after_trap");
        let b = &mut f.append(block);
        let code = b.coerce(trap, Type::U64);
        b.instruction(Opcode::REVERT, Type::UNIT, 0, &[code]);
    }
}

/// Whether only casts and a `revert` follow `trap`.
fn ends_with(f: &Function, trap: Value) -> bool {
    let mut following = std::iter::successors(f.next(trap), |&value| f.next(value));
    following.find(|&value| f.retyped(value).is_none()).is_some_and(|last| f.opcode(last) == Opcode::REVERT)
}

/// If the operands of `value` fail its check, the bit of `$flag` that would turn the check off.
fn failing_check(f: &Function, value: Value) -> Option<u64> {
    let (fails, bit) = match (f.opcode(value), f.operands(value)) {
        (opcode @ (Opcode::DIV | Opcode::MOD), &[_, divisor]) => (f.as_word(divisor)? == 0, FlagSet::bit_for(opcode)?),
        (opcode @ (Opcode::ADD | Opcode::SUB | Opcode::MUL), &[a, b]) => {
            (f.evaluate(opcode, f.as_word(a)?, f.as_word(b)?).is_none(), FlagSet::bit_for(opcode)?)
        }
        (Opcode::ASM, inputs) => {
            let asm = f.tables().asm_data(f.as_asm(value)?);
            let [op] = &asm.ops[..] else { return None };
            let like = match op.mnemonic.as_str() {
                "exp" => Opcode::MUL,
                "mlog" | "mroo" => Opcode::DIV,
                _ => return None,
            };
            let input = |index: usize| f.as_word(*inputs.get(asm.operand_of(*op.registers.get(index)?)?)?);
            (f.evaluate_asm(op.mnemonic, input(1)?, input(2)?).is_none(), FlagSet::bit_for(like)?)
        }
        _ => return None,
    };
    let is_number = matches!(f.ty(value), Type::U8 | Type::U16 | Type::U32 | Type::U64);
    (fails && is_number && f.effects(value).contains(Effects::MAY_TRAP)).then_some(bit)
}
