//! Fields of the transaction.

use swayopt_plugin::*;

/// The VM has three numbers for each count and each list of a transaction, and treats them alike.
/// Code that picks one by the transaction's type does the same on each path once they are one.
pub fn unify_field(f: &mut Function, read: Value) -> Option<Value> {
    let field = match f.imm(read) {
        0x103 | 0x900 => 0x005,
        0x104 | 0x901 => 0x006,
        0x105 | 0x902 => 0x007,
        0x108 | 0x903 => 0x00b,
        0x109 | 0x904 => 0x00c,
        0x10a | 0x905 => 0x00d,
        _ => return None,
    };
    let (ty, index) = (f.ty(read), f.operand(read, 0));
    Some(f.before(read).instruction(Opcode::GTF, ty, field, &[index]))
}
