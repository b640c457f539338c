//! Sums that cannot trap give up their constants, so that the offsets from one position share it.

use swayopt_plugin::*;

use crate::edits::{feeds_status, is_number, is_pointer, operands_of, with_constant};

/// `p + (n + 8)` becomes `(p + n) + 8`, and `(n + 8) + 8` becomes `n + 16`.
pub fn regroup(f: &mut Function, ranges: &ValueRanges, sum: Value) -> Option<()> {
    let [a, b] = operands_of(f, sum, Opcode::ADD).filter(|_| !feeds_status(f, sum))?;
    let parts = |term| with_constant(f, term, Opcode::ADD).filter(|_| ranges.cannot_trap(term) && is_number(f, term));
    let is_immediate = |constant: &u64| *constant <= fuel::MAX_SHORT_IMMEDIATE;
    if is_pointer(f, sum) {
        let ((rest, constant), base) = (parts(b).filter(|(_, constant)| is_immediate(constant))?, f.operand(sum, 0));
        let builder = &mut f.before(sum);
        let rest = builder.coerce(rest, Type::U64);
        let position = builder.binary(Opcode::ADD, base, rest);
        let address = builder.offset(position, constant as i64);
        f.replace_word(sum, address);
    } else {
        let (rest, first) = parts(a).filter(|_| f.ty(sum) == Type::U64 && ranges.cannot_trap(sum))?;
        let total = first.checked_add(f.as_word(b)?).filter(is_immediate)?;
        let operands = [f.before(sum).coerce(rest, Type::U64), f.u64(total)];
        f.rewrite(sum, Opcode::ADD, Type::U64, 0, &operands);
    }
    Some(())
}
