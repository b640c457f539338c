//! What a value is, with the meaning of its operands and its immediate.

use super::open_enum;

open_enum! {
    /// The operation of a [`Value`](super::Value). Operands are listed in brackets, and `imm` is the
    /// immediate. An instruction without a result has the type `()`.
    ///
    /// A later host may add opcodes, so ask [`Function::effects`](crate::Function::effects) about
    /// those that a pass does not match.
    Opcode(u16) {
        /// A value that was erased.
        ERASED = 0,
        /// A block argument; `imm` is its position. The entry block's are the parameters.
        ARG = 1,
        /// A constant that fits a register; `imm` is the word. Constants stand in no block.
        CONST = 2,
        /// Any other constant; `imm` is a [`Constant`](super::Constant).
        DATA = 3,

        /// `[a, b]`. On a pointer, `b` is a count of bytes.
        ADD = 8,
        /// `[a, b]`. On a pointer, `b` is a count of bytes.
        SUB = 9,
        /// `[a, b]`
        MUL = 10,
        /// `[a, b]`
        DIV = 11,
        /// `[a, b]`
        MOD = 12,
        /// `[a, b]`
        AND = 13,
        /// `[a, b]`
        OR = 14,
        /// `[a, b]`
        XOR = 15,
        /// `[value, count]`
        LSH = 16,
        /// `[value, count]`
        RSH = 17,
        /// `[a, b]`: `cmp eq`.
        EQ = 18,
        /// `[a, b]`: `cmp lt`.
        LT = 19,
        /// `[a, b]`: `cmp gt`.
        GT = 20,
        /// `[a]`. It flips the whole register, whatever the type.
        NOT = 21,

        /// `[value]`. To `bool` it tests for non-zero, to `()` it gives 0, and otherwise it only retypes.
        BITCAST = 24,
        /// `[pointer]`
        CAST_PTR = 25,
        /// `[pointer]`
        PTR_TO_INT = 26,
        /// `[integer]`
        INT_TO_PTR = 27,

        /// `imm` is a [`Local`](super::Local).
        GET_LOCAL = 32,
        /// `imm` is a [`Global`](super::Global): `get_global`, `get_config` or `get_storage_key`.
        GET_GLOBAL = 33,
        /// `[base, index...]`
        GET_ELEM_PTR = 34,
        /// `[pointer]`
        LOAD = 35,
        /// `[pointer, value]`
        STORE = 36,
        /// `[destination, source]`. It traps on any overlap.
        MEM_COPY_VAL = 37,
        /// `[destination, source]`; `imm` is the length. It traps on any overlap.
        MEM_COPY_BYTES = 38,
        /// `[destination]`
        MEM_CLEAR_VAL = 39,
        /// `[pointer, value...]`, giving the pointer. A non-zero `imm` repeats one value that often.
        INIT_AGGR = 40,
        /// `[count]`; `imm` is the element's [`Type`](super::Type).
        ALLOC = 41,
        /// `[destination, input...]`: 256-bit arithmetic on memory; `imm` is the plain opcode. `NOT`
        /// has one input, the modular `MOD` three, and the rest two. A shift count is a value.
        WIDE = 42,
        /// `[a, b]`: compares 256 bits at two pointers; `imm` is `EQ`, `LT` or `GT`.
        WIDE_CMP = 43,

        /// `[argument...]`; `imm` is a [`FunctionId`](super::FunctionId).
        CALL = 48,
        /// `[input...]`; `imm` is an [`Asm`](super::Asm).
        ASM = 49,
        /// Nothing.
        NOP = 50,
        /// `[value, id]`; `imm` is the event word of `log_data`, or 0 without one.
        LOG = 51,
        /// `[recipient, message, size, coins]`
        SMO = 52,
        /// `[params, coins, asset id, gas]`; `imm` is the method's [`Name`](super::Name), or its `NONE`.
        CONTRACT_CALL = 53,
        /// `[index]`; `imm` is the field.
        GTF = 54,
        /// `imm` is a reserved [`Register`](super::Register).
        READ_REGISTER = 55,

        /// `[key]`; `imm` is the offset in words.
        STATE_LOAD_WORD = 64,
        /// `[destination, key, slots]`
        STATE_LOAD_QUAD_WORD = 65,
        /// `[value, key]`
        STATE_STORE_WORD = 66,
        /// `[source, key, slots]`
        STATE_STORE_QUAD_WORD = 67,
        /// `[key, slots]`
        STATE_CLEAR = 68,
        /// `[key, slots]`
        STATE_CLEAR_SLOTS = 69,
        /// `[destination, key, offset, length]`
        STATE_READ_SLOT = 70,
        /// `[source, key, length]`
        STATE_WRITE_SLOT = 71,
        /// `[source, key, offset, length]`
        STATE_UPDATE_SLOT = 72,
        /// `[key]`
        STATE_PRELOAD = 73,

        /// `[argument...]`; `imm` is the target block.
        BR = 256,
        /// `[condition, true argument..., false argument...]`; `imm` holds the true block in its low
        /// half and the false block in its high half.
        CBR = 257,
        /// `[value]`
        RET = 258,
        /// `[code]`
        REVERT = 259,
        /// `[pointer, length]`
        RETD = 260,
        /// Jumps to the address stored at `$hp`.
        JMP_MEM = 261,
    }
}

impl Opcode {
    /// Whether it ends a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        self.0 >= Self::BR.0
    }

    /// Whether a value of this kind stands in a block's list of instructions.
    #[inline]
    pub fn is_instruction(self) -> bool {
        self.0 >= Self::ADD.0
    }

    /// Whether it is `CONST` or `DATA`.
    #[inline]
    pub fn is_constant(self) -> bool {
        matches!(self, Self::CONST | Self::DATA)
    }

    /// Whether it is arithmetic, logic, a shift or a comparison on two values.
    #[inline]
    pub fn is_binary(self) -> bool {
        (Self::ADD.0..=Self::GT.0).contains(&self.0)
    }

    /// Whether it is `EQ`, `LT` or `GT`.
    #[inline]
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::EQ | Self::LT | Self::GT)
    }

    /// Whether it is one of the four casts.
    #[inline]
    pub fn is_cast(self) -> bool {
        (Self::BITCAST.0..=Self::INT_TO_PTR.0).contains(&self.0)
    }

    /// Whether it never has an effect: logic, a shift, a comparison, a cast, or the address of a
    /// local or a global.
    #[inline]
    pub fn is_inert(self) -> bool {
        (Self::AND.0..=Self::GET_GLOBAL.0).contains(&self.0)
    }

    /// Whether its two operands can swap, given that they have one type.
    #[inline]
    pub fn is_commutative(self) -> bool {
        matches!(self, Self::ADD | Self::MUL | Self::AND | Self::OR | Self::XOR | Self::EQ)
    }

    /// The number of edges that leave it.
    #[inline]
    pub fn edge_count(self) -> u32 {
        match self {
            Self::BR => 1,
            Self::CBR => 2,
            _ => 0,
        }
    }
}

impl From<Opcode> for u64 {
    fn from(opcode: Opcode) -> u64 {
        opcode.0.into()
    }
}
