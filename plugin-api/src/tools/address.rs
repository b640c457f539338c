//! Seeing through casts and constant address arithmetic.

use crate::{Function, ir::*};

/// How far a chain of casts or offsets is followed, so that a long one costs no more than a short one.
const CHAIN_LIMIT: usize = 32;
/// Larger distances are not addresses in any real program, and could overflow when added up.
const OFFSET_LIMIT: u64 = 1 << 32;

impl Function<'_> {
    /// The operand of `value`, if `value` only gives that word another type.
    #[inline]
    pub fn retyped(&self, value: Value) -> Option<Value> {
        let node = self.node(value);
        if node.opcode.is_cast() || node.opcode == Opcode::ASM { self.retyped_by(value, node) } else { None }
    }

    fn retyped_by(&self, value: Value, node: &Node) -> Option<Value> {
        let source = match node.opcode {
            Opcode::CAST_PTR => return Some(self.operand(value, 0)),
            Opcode::PTR_TO_INT | Opcode::INT_TO_PTR => self.operand(value, 0),
            Opcode::BITCAST if !matches!(node.ty, Type::BOOL | Type::UNIT) => self.operand(value, 0),
            Opcode::ASM => {
                let asm = self.tables().asm_data(Asm(node.imm as u32));
                self.operand(value, asm.operand_of(asm.result).filter(|_| asm.ops.is_empty())?)
            }
            _ => return None,
        };
        let is_word = |ty| self.tables().is_word(ty);
        (is_word(node.ty) && is_word(self.ty(source))).then_some(source)
    }

    /// The value that `value` is a retyping of, or `value` itself.
    #[inline]
    pub fn strip_casts(&self, mut value: Value) -> Value {
        for _ in 0..CHAIN_LIMIT {
            let Some(source) = self.retyped(value) else { break };
            value = source;
        }
        value
    }

    /// The constant word that `value` is, under any casts.
    #[inline]
    pub fn known_word(&self, value: Value) -> Option<u64> {
        self.as_word(self.strip_casts(value))
    }

    /// The operand that `value` lies a constant number of bytes from, with that distance.
    #[inline]
    pub fn address_step(&self, value: Value) -> Option<(Value, i64)> {
        match self.opcode(value) {
            Opcode::ADD | Opcode::SUB | Opcode::GET_ELEM_PTR | Opcode::INIT_AGGR => self.arithmetic_step(value),
            _ => self.retyped(value).map(|source| (source, 0)),
        }
    }

    fn arithmetic_step(&self, value: Value) -> Option<(Value, i64)> {
        let small = |distance: u64| (distance < OFFSET_LIMIT).then_some(distance as i64);
        match (self.opcode(value), self.operands(value)) {
            (Opcode::ADD, &[a, b]) => match (self.as_word(a), self.as_word(b)) {
                (_, Some(distance)) => Some((a, small(distance)?)),
                (Some(distance), _) => Some((b, small(distance)?)),
                _ => None,
            },
            (Opcode::SUB, &[base, distance]) => Some((base, -small(self.as_word(distance)?)?)),
            (Opcode::GET_ELEM_PTR, &[base, ref indices @ ..]) => {
                let (mut ty, mut distance) = (self.pointee(base)?, 0_u64);
                for &index in indices {
                    let field = self.tables().field(ty, self.as_word(index)?)?;
                    (ty, distance) = (field.ty, distance.checked_add(field.offset)?);
                }
                Some((base, small(distance)?))
            }
            (Opcode::INIT_AGGR, &[base, ..]) => Some((base, 0)),
            _ => None,
        }
    }

    /// The number of bytes that an `alloc` takes, if it is constant.
    pub fn allocated_size(&self, alloc: Value) -> Option<u64> {
        let [count] = self.matches(alloc, Opcode::ALLOC)?;
        self.known_word(count)?.checked_mul(self.size_of(Type(self.imm(alloc) as u32)))
    }

    /// As [`Self::address_step`], unless `value` is integer arithmetic, whose check must stay, or writes memory.
    #[inline]
    pub fn free_step(&self, value: Value) -> Option<(Value, i64)> {
        match self.opcode(value) {
            Opcode::INIT_AGGR => None,
            Opcode::ADD | Opcode::SUB if !self.tables().is_pointer(self.ty(value)) => None,
            _ => self.address_step(value),
        }
    }

    /// `address` as a base and a constant distance in bytes from it.
    pub fn split_address(&self, address: Value) -> (Value, i64) {
        follow(address, |value| self.address_step(value))
    }

    /// As [`Self::split_address`], by free steps alone, which can be made anywhere.
    pub fn split_freely(&self, address: Value) -> (Value, i64) {
        follow(address, |value| self.free_step(value))
    }
}

#[inline]
fn follow(mut address: Value, step: impl Fn(Value) -> Option<(Value, i64)>) -> (Value, i64) {
    let mut total = 0;
    for _ in 0..CHAIN_LIMIT {
        let Some((base, distance)) = step(address) else { break };
        (address, total) = (base, total + distance);
    }
    (address, total)
}
