//! Making instructions.

use std::ops::{Deref, DerefMut};

use crate::{
    Function,
    abi::{Draft, granted},
    ir::*,
};

/// Adds instructions at one place, in the order of the calls, all with one source span.
/// It dereferences to the [`Function`].
pub struct Builder<'f, 'a> {
    function: &'f mut Function<'a>,
    at: Position,
    metadata: Metadata,
}

impl<'a> Function<'a> {
    /// Builds at `at`, with the span `metadata`.
    pub fn build(&mut self, at: Position, metadata: Metadata) -> Builder<'_, 'a> {
        Builder { function: self, at, metadata }
    }

    /// Builds just before `instruction`, with its span.
    pub fn before(&mut self, instruction: Value) -> Builder<'_, 'a> {
        self.build(self.position_before(instruction), self.metadata(instruction))
    }

    /// Builds at the first place where `value` can be used, with its span.
    pub fn after(&mut self, value: Value) -> Builder<'_, 'a> {
        self.build(self.position_after(value), self.metadata(value))
    }

    /// Builds at the end of a block that has no terminator yet.
    pub fn append(&mut self, block: Block) -> Builder<'_, 'a> {
        self.build(Position::end_of(block), Metadata::NONE)
    }
}

impl<'a> Deref for Builder<'_, 'a> {
    type Target = Function<'a>;

    fn deref(&self) -> &Function<'a> {
        self.function
    }
}

impl<'a> DerefMut for Builder<'_, 'a> {
    fn deref_mut(&mut self) -> &mut Function<'a> {
        self.function
    }
}

impl Builder<'_, '_> {
    /// Any instruction; see [`Opcode`].
    #[inline]
    pub fn instruction(&mut self, opcode: Opcode, ty: Type, imm: u64, operands: &[Value]) -> Value {
        let draft = Draft { opcode, ty, imm, operands: operands.into() };
        let id = self.id();
        granted(self.function.link.host_mut().insert(id, self.at, draft, self.metadata))
    }

    /// The same operation as `model`, on other operands.
    pub fn like(&mut self, model: Value, operands: &[Value]) -> Value {
        let Node { opcode, ty, imm, .. } = *self.node(model);
        self.instruction(opcode, ty, imm, operands)
    }

    /// Arithmetic, logic, a shift or a comparison.
    pub fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        let ty = if opcode.is_comparison() { Type::BOOL } else { self.ty(a) };
        self.instruction(opcode, ty, 0, &[a, b])
    }

    /// The word `value`, with the same bits, as a `ty`. It costs no code.
    pub fn coerce(&mut self, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty {
            return value;
        }
        let value = self.strip_casts(value);
        let from = self.ty(value);
        let (from_pointer, to_pointer) = (self.tables().is_pointer(from), self.tables().is_pointer(ty));
        let word = self.as_word(value);
        let opcode = match ty {
            _ if from == ty => return value,
            Type::UNIT | Type::NEVER => return self.word(ty, 0),
            _ if !to_pointer
                && let Some(word) = word
                    .filter(|&word| ty != Type::BOOL || word <= 1)
                    .filter(|&word| ty != Type::U8 || word <= 255) =>
            {
                return self.word(ty, word);
            }
            // A `bitcast` to `bool` would test for zero.
            Type::BOOL => return self.asm(&[value], &[], Register::declared(0), ty),
            _ if from_pointer && to_pointer => Opcode::CAST_PTR,
            _ if from_pointer => Opcode::PTR_TO_INT,
            _ if to_pointer && self.tables().type_data(from).kind != TypeKind::UINT => {
                let number = self.coerce(value, Type::U64);
                return self.instruction(Opcode::INT_TO_PTR, ty, 0, &[number]);
            }
            _ if to_pointer => Opcode::INT_TO_PTR,
            _ => Opcode::BITCAST,
        };
        self.instruction(opcode, ty, 0, &[value])
    }

    /// The address `pointer`, as a `__ptr pointee`.
    pub fn pointing_at(&mut self, pointer: Value, pointee: Type) -> Value {
        if self.pointee(pointer) == Some(pointee) {
            return pointer;
        }
        let ty = self.pointer_to(pointee);
        self.coerce(pointer, ty)
    }

    /// The address `bytes` past `base`.
    pub fn offset(&mut self, base: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return base;
        }
        let base = if self.tables().is_pointer(self.ty(base)) { base } else { self.coerce(base, Type::PTR) };
        let distance = self.u64(bytes.unsigned_abs());
        self.binary(if bytes > 0 { Opcode::ADD } else { Opcode::SUB }, base, distance)
    }

    /// The address of `local`.
    pub fn get_local(&mut self, local: Local) -> Value {
        let pointee = self.local(local).ty;
        let ty = self.pointer_to(pointee);
        self.instruction(Opcode::GET_LOCAL, ty, local.into(), &[])
    }

    /// The address of `global`.
    pub fn get_global(&mut self, global: Global) -> Value {
        let pointee = self.tables().global(global).ty;
        let ty = self.pointer_to(pointee);
        self.instruction(Opcode::GET_GLOBAL, ty, global.into(), &[])
    }

    /// Loads a `ty` from any address.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        let pointer = self.pointing_at(address, ty);
        self.instruction(Opcode::LOAD, ty, 0, &[pointer])
    }

    /// Stores `value` at any address.
    pub fn store(&mut self, address: Value, value: Value) -> Value {
        let ty = self.ty(value);
        let pointer = self.pointing_at(address, ty);
        self.instruction(Opcode::STORE, Type::UNIT, 0, &[pointer, value])
    }

    /// Copies `size` bytes between any two addresses. The ranges must not overlap.
    pub fn copy(&mut self, destination: Value, source: Value, size: u64) -> Value {
        let operands = [destination, source].map(|address| match self.pointee(address) {
            Some(_) => address,
            None => self.pointing_at(address, Type::U8),
        });
        let whole =
            self.pointee(operands[0]).filter(|&ty| self.size_of(ty) == size && self.pointee(operands[1]) == Some(ty));
        match whole {
            Some(_) => self.instruction(Opcode::MEM_COPY_VAL, Type::UNIT, 0, &operands),
            None => self.instruction(Opcode::MEM_COPY_BYTES, Type::UNIT, size, &operands),
        }
    }

    /// Zeroes `size` bytes at any address.
    pub fn clear(&mut self, address: Value, size: u64) -> Value {
        let fitting = self.pointee(address).filter(|&ty| self.size_of(ty) == size);
        let ty = fitting.unwrap_or_else(|| self.array_of(Type::U8, size));
        let pointer = self.pointing_at(address, ty);
        self.instruction(Opcode::MEM_CLEAR_VAL, Type::UNIT, 0, &[pointer])
    }

    /// Calls `callee`.
    pub fn call(&mut self, callee: FunctionId, args: &[Value]) -> Value {
        let ty = self.tables().signature(callee).result;
        self.instruction(Opcode::CALL, ty, callee.into(), args)
    }

    /// An asm block. `Register::declared(i)` holds `inputs[i]`, and higher ones are temporaries.
    pub fn asm(&mut self, inputs: &[Value], ops: &[AsmOp], result: Register, ty: Type) -> Value {
        let named = ops.iter().flat_map(|op| op.registers.iter()).filter_map(|register| register.slot());
        let count = named.map(|slot| slot + 1).fold(inputs.len(), usize::max);
        let slots = (0..count)
            .map(|slot| AsmSlot { name: self.name(&format!("r{slot}")), is_input: slot < inputs.len() })
            .collect();
        let asm = self.intern_asm(&AsmData { slots, ops: ops.into(), result });
        self.instruction(Opcode::ASM, ty, asm.into(), inputs)
    }

    /// `br target(args)`
    pub fn br(&mut self, target: Block, args: &[Value]) -> Value {
        self.instruction(Opcode::BR, Type::UNIT, target.into(), args)
    }

    /// `cbr condition, yes(..), no(..)`
    pub fn cbr(&mut self, condition: Value, yes: (Block, &[Value]), no: (Block, &[Value])) -> Value {
        let operands = [&[condition], yes.1, no.1].concat();
        self.instruction(Opcode::CBR, Type::UNIT, u64::from(yes.0) | u64::from(no.0) << 32, &operands)
    }

    /// `ret value`
    pub fn ret(&mut self, value: Value) -> Value {
        self.instruction(Opcode::RET, Type::UNIT, 0, &[value])
    }
}
