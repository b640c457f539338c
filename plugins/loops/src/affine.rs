//! Values that change by a constant from one iteration to the next.

use swayopt_plugin::*;

use crate::edits::arithmetic;

/// How many operations lie between a value and its induction variables, at most.
const DEPTH_LIMIT: u32 = 5;

/// One loop, for questions about its values.
#[derive(Clone, Copy)]
pub struct Affine<'a> {
    pub loops: &'a Loops,
    pub it: Loop,
}

impl Affine<'_> {
    /// By how much `value` changes, as long as nothing wraps round. It is 0 for an invariant.
    pub fn stride(self, f: &Function, value: Value) -> Option<i64> {
        self.stride_within(f, value, DEPTH_LIMIT)
    }

    fn stride_within(self, f: &Function, value: Value, depth: u32) -> Option<i64> {
        let value = f.strip_casts(value);
        if self.loops.is_invariant(f, self.it, value) {
            return Some(0);
        }
        let inner = |operand| self.stride_within(f, operand, depth.checked_sub(1)?);
        let factor = |operand| i64::try_from(f.known_word(operand)?).ok();
        match (f.opcode(value), f.operands(value)) {
            _ if !f.tables().is_word(f.ty(value)) || f.effects(value).contains(Effects::FEEDS_STATUS) => None,
            (Opcode::GET_LOCAL | Opcode::GET_GLOBAL, _) => Some(0),
            (Opcode::ARG, _) => {
                let induction = self.loops.induction(f, self.it, value)?;
                factor(induction.step).map(|step| if induction.rises { step } else { -step })
            }
            (Opcode::ADD, &[a, b]) => inner(a)?.checked_add(inner(b)?),
            (Opcode::SUB, &[a, b]) => inner(a)?.checked_sub(inner(b)?),
            (Opcode::MUL, &[a, b]) if let Some(factor) = factor(b) => inner(a)?.checked_mul(factor),
            (Opcode::MUL, &[a, b]) => inner(b)?.checked_mul(factor(a)?),
            (Opcode::GET_ELEM_PTR, &[base, ref indices @ ..]) => {
                let (mut ty, mut stride) = (f.pointee(base)?, inner(base)?);
                for &index in indices {
                    ty = f.tables().field(ty, f.as_word(index).unwrap_or(0))?.ty;
                    stride = stride.checked_add(inner(index)?.checked_mul(f.size_of(ty) as i64)?)?;
                }
                Some(stride)
            }
            _ => None,
        }
    }

    /// Computes what `value`, which has a stride, is in the first iteration. `b` stands before the loop.
    pub fn first(self, b: &mut Builder, value: Value) -> Value {
        if self.loops.is_invariant(b, self.it, value) {
            return value;
        }
        let (ty, stripped) = (b.ty(value), b.strip_casts(value));
        let first = if stripped != value {
            self.first(b, stripped)
        } else if let Some(induction) = self.loops.induction(b, self.it, value) {
            induction.start
        } else {
            let operands: Vec<_> =
                b.operands(value).to_vec().into_iter().map(|operand| self.first(b, operand)).collect();
            match operands[..] {
                [left, right] if b.opcode(value).is_binary() => {
                    let opcode = b.opcode(value);
                    arithmetic(b, opcode, left, right)
                }
                _ => b.like(value, &operands),
            }
        };
        b.coerce(first, ty)
    }

    /// What `value`, which has a stride, is in the first iteration: a base (`NONE` for a number) plus a
    /// constant, if that is so and nothing on the way overflows.
    pub fn first_offset(self, f: &Function, value: Value) -> Option<(Value, u32)> {
        let value = f.strip_casts(value);
        let number =
            |operand| self.first_offset(f, operand).filter(|first| first.0 == Value::NONE).map(|first| first.1);
        match (f.opcode(value), f.operands(value)) {
            (Opcode::CONST, _) => Some((Value::NONE, f.imm(value).try_into().ok()?)),
            (Opcode::GET_LOCAL | Opcode::GET_GLOBAL, _) => Some((value, 0)),
            _ if self.loops.is_invariant(f, self.it, value) => Some((value, 0)),
            (Opcode::ARG, _) => self.first_offset(f, self.loops.induction(f, self.it, value)?.start),
            (Opcode::ADD, &[a, b]) => {
                self.first_offset(f, a).and_then(|(base, offset)| Some((base, offset.checked_add(number(b)?)?)))
            }
            (Opcode::SUB, &[a, b]) => {
                self.first_offset(f, a).and_then(|(base, offset)| Some((base, offset.checked_sub(number(b)?)?)))
            }
            (Opcode::MUL, &[a, b]) => Some((Value::NONE, number(a)?.checked_mul(number(b)?)?)),
            (Opcode::GET_ELEM_PTR, &[base, ref indices @ ..]) => {
                let ((start, mut offset), mut ty) = (self.first_offset(f, base)?, f.pointee(base)?);
                for &index in indices {
                    let field = f.tables().field(ty, number(index)?.into())?;
                    (ty, offset) = (field.ty, offset.checked_add(field.offset.try_into().ok()?)?);
                }
                Some((start, offset))
            }
            _ => None,
        }
    }
}
