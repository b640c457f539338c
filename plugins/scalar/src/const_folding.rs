//! `const-folding`: replaces an operation by a constant or by one of its operands, a load from a constant by
//! its word, and a branch on a constant by a jump.
//!
//! It leaves an operation that overflows or divides by zero, since `$flag` decides its outcome. It
//! makes no new operation and erases no block.

use swayopt_plugin::*;

use crate::edits::{edge_for, feeds_status, reachable_instructions, word_operands};

pub const PASS: Pass = Pass::function("const-folding", "Evaluate operations on constants", run)
    .category("scalar")
    .followed_by(&["simplify-cfg", "dce"]);

fn run(f: &mut Function) {
    for instruction in reachable_instructions(f) {
        let opcode = f.opcode(instruction);
        if opcode == Opcode::CBR {
            fold_branch(f, instruction);
        } else if opcode == Opcode::LOAD
            && let Some(word) = f.loaded_word(instruction)
        {
            let word = f.u64(word);
            f.replace_word(instruction, word);
        } else if (opcode.is_binary() || matches!(opcode, Opcode::NOT | Opcode::BITCAST | Opcode::ASM))
            && let Some(new) = fold(f, instruction).filter(|_| !feeds_status(f, instruction))
        {
            f.replace_word(instruction, new);
        }
    }
}

/// Turns `branch` into a jump if it is a `cbr` on a constant.
pub fn fold_branch(f: &mut Function, branch: Value) -> bool {
    let condition = (f.opcode(branch) == Opcode::CBR).then(|| f.known_word(f.operand(branch, 0))).flatten();
    condition.map(|word| f.take_edge(edge_for(branch, word != 0))).is_some()
}

/// A constant or an operand that `value` equals. A word may come with another type.
pub fn fold(f: &mut Function, value: Value) -> Option<Value> {
    let &first = f.operands(value).first()?;
    let opcode = f.opcode(value);
    if f.ty(first).is_wide_integer() && (opcode.is_binary() || opcode == Opcode::NOT) {
        return fold_wide(f, value);
    }
    if let Some(word) = evaluate(f, value, |operand| f.known_word(operand)) {
        return Some(f.u64(word));
    }
    let [a, b] = word_operands(f, value)?;
    let (a, b) = if opcode.is_commutative() && f.as_word(a).is_some() { (b, a) } else { (a, b) };
    let word = match (opcode, f.as_word(a), f.as_word(b)) {
        (Opcode::ADD | Opcode::SUB | Opcode::OR | Opcode::XOR | Opcode::LSH | Opcode::RSH, _, Some(0))
        | (Opcode::MUL | Opcode::DIV, _, Some(1))
        | (Opcode::AND, _, Some(u64::MAX)) => return Some(a),
        (Opcode::AND | Opcode::OR, ..) if a == b => return Some(a),
        (Opcode::MUL | Opcode::AND, _, Some(0))
        | (Opcode::MOD, _, Some(1))
        | (Opcode::LSH | Opcode::RSH, Some(0), _)
        | (Opcode::LSH | Opcode::RSH, _, Some(64..)) => 0,
        (Opcode::OR, _, Some(u64::MAX)) => u64::MAX,
        (Opcode::SUB | Opcode::XOR | Opcode::LT | Opcode::GT, ..) if a == b => 0,
        (Opcode::EQ, ..) if a == b => 1,
        _ => return None,
    };
    Some(f.u64(word))
}

/// The word that the operation `value` gives, if `word_of` knows its operands. Casts are not operations.
pub fn evaluate(f: &Function, value: Value, word_of: impl Fn(Value) -> Option<u64>) -> Option<u64> {
    match (f.opcode(value), f.operands(value)) {
        (opcode, &[a, b]) if opcode.is_binary() => f.evaluate(opcode, word_of(a)?, word_of(b)?),
        (Opcode::NOT, &[a]) => f.evaluate(Opcode::NOT, word_of(a)?, 0),
        (Opcode::BITCAST, &[a]) if f.ty(value) == Type::BOOL => Some((word_of(a)? != 0).into()),
        (Opcode::ASM, _) if let Some([a, b]) = high_product(f, value) => {
            f.evaluate(Opcode::MUL, word_of(a)?, word_of(b)?).map(|_| 0)
        }
        _ => asm_operation(f, value, word_of).and_then(|(op, a, b)| f.evaluate_asm(op, a, b)),
    }
}

/// The factors of `value`, if it is an asm block that gives the high word of their product.
pub fn high_product(f: &Function, value: Value) -> Option<[Value; 2]> {
    let asm = f.tables().asm_data(f.as_asm(value)?);
    let [op] = asm.ops.as_slice() else { return None };
    let input = |index: usize| Some(f.operand(value, asm.operand_of(*op.registers.get(index)?)?));
    let is_high_word = asm.result == Register::OF && op.mnemonic.as_str() == "mul" && f.tables().is_word(f.ty(value));
    is_high_word.then_some([input(1)?, input(2)?])
}

/// The opcode and the inputs of `value`, if it is an asm block that gives the result of one opcode on two known words.
pub fn asm_operation(
    f: &Function,
    value: Value,
    word_of: impl Fn(Value) -> Option<u64>,
) -> Option<(Mnemonic, u64, u64)> {
    let asm = f.tables().asm_data(f.as_asm(value)?);
    let [op] = asm.ops.as_slice() else { return None };
    let input = |index: usize| word_of(f.operand(value, asm.operand_of(*op.registers.get(index)?)?));
    let second = op.immediate.into_option().or_else(|| input(2))?;
    let is_result = op.registers.first() == Some(&asm.result) && asm.result.slot().is_some();
    (is_result && f.tables().is_word(f.ty(value))).then_some((op.mnemonic, input(1)?, second))
}

fn fold_wide(f: &mut Function, value: Value) -> Option<Value> {
    let number = |&operand: &Value| -> Option<[u8; 32]> {
        let mut bytes = [0; 32];
        match f.as_word(operand) {
            Some(word) => bytes[24..].copy_from_slice(&word.to_be_bytes()),
            None => bytes = f.tables().constant_data(f.as_data(operand)?).bytes.as_slice().try_into().ok()?,
        }
        Some(bytes)
    };
    let inputs: Vec<_> = f.operands(value).iter().map(number).collect::<Option<_>>()?;
    let result = f.evaluate_wide(f.opcode(value), &inputs)?;
    if f.opcode(value).is_comparison() {
        return Some(f.bool(result[31] != 0));
    }
    let ty = f.ty(value);
    let constant = f.intern_constant(&ConstantData::bytes(ty, &result));
    Some(f.constant(constant))
}
