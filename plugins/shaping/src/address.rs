//! Taking addresses apart.

use swayopt_plugin::{Function, Opcode, Value};

const CHAIN_LIMIT: usize = 32;

/// The step that `value` makes from its operand, unless it is integer arithmetic, whose check must stay.
pub fn free_step(f: &Function, value: Value) -> Option<(Value, i64)> {
    match f.opcode(value) {
        Opcode::INIT_AGGR => None,
        Opcode::ADD | Opcode::SUB if !f.tables().is_pointer(f.ty(value)) => None,
        _ => f.address_step(value),
    }
}

/// `address` as a base and a constant distance from it, by steps that can be made anywhere.
pub fn split(f: &Function, mut address: Value) -> (Value, i64) {
    let mut total = 0;
    for _ in 0..CHAIN_LIMIT {
        let Some((base, distance)) = free_step(f, address) else { break };
        (address, total) = (base, total + distance);
    }
    (address, total)
}
