//! The words of the text form that the reader and the printer share.

use swayopt_plugin::{ModuleKind, Opcode, ParamFlags, Type};

/// Opens a comment that holds what the compiler's grammar has no form for.
pub(super) const DIRECTIVE: &str = "swayopt:";
/// The directive of a module whose `string<N>` takes exactly N bytes.
pub(super) const UNPADDED_STRINGS: &str = "unpadded-strings";
/// The directives of a function, each followed by names of parameters.
pub(super) const PARAM_DIRECTIVES: [(&str, ParamFlags); 3] =
    [("exclusive", ParamFlags::EXCLUSIVE), ("scratch", ParamFlags::SCRATCH), ("result", ParamFlags::RESULT)];
/// Metadata that says nothing. The compiler's parser needs some to see where an asm opcode ends.
pub(super) const END_OF_OPCODE: &str = "end_of_opcode";

pub(super) const MODULE_KINDS: [(&str, ModuleKind); 4] = [
    ("script", ModuleKind::SCRIPT),
    ("contract", ModuleKind::CONTRACT),
    ("predicate", ModuleKind::PREDICATE),
    ("library", ModuleKind::LIBRARY),
];

/// Declares a two-way map between words and values.
macro_rules! vocabulary {
    ($item:ident, $parse:ident, $print:ident: $($word:literal => $name:ident,)*) => {
        #[inline]
        pub(super) fn $parse(word: &str) -> Option<$item> {
            match word {
                $($word => Some($item::$name),)*
                _ => None,
            }
        }

        #[inline(always)]
        pub(super) fn $print(item: $item) -> Option<&'static str> {
            match item {
                $($item::$name => Some($word),)*
                _ => None,
            }
        }
    };
}

vocabulary! { Type, simple_type, simple_type_word:
    "u64" => U64,
    "bool" => BOOL,
    "u8" => U8,
    "ptr" => PTR,
    "b256" => B256,
    "u256" => U256,
    "slice" => SLICE,
    "never" => NEVER,
    "u16" => U16,
    "u32" => U32,
    "str" => STR,
    "unit" => UNIT,
}

vocabulary! { Opcode, predicate, predicate_word:
    "eq" => EQ,
    "lt" => LT,
    "gt" => GT,
}

vocabulary! { Opcode, opcode, opcode_word:
    "get_local" => GET_LOCAL,
    "load" => LOAD,
    "store" => STORE,
    "call" => CALL,
    "const" => CONST,
    "get_elem_ptr" => GET_ELEM_PTR,
    "br" => BR,
    "cbr" => CBR,
    "ret" => RET,
    "cmp" => EQ,
    "add" => ADD,
    "sub" => SUB,
    "mul" => MUL,
    "div" => DIV,
    "mod" => MOD,
    "and" => AND,
    "or" => OR,
    "xor" => XOR,
    "lsh" => LSH,
    "rsh" => RSH,
    "not" => NOT,
    "bitcast" => BITCAST,
    "cast_ptr" => CAST_PTR,
    "ptr_to_int" => PTR_TO_INT,
    "int_to_ptr" => INT_TO_PTR,
    "get_global" => GET_GLOBAL,
    "mem_copy_val" => MEM_COPY_VAL,
    "mem_copy_bytes" => MEM_COPY_BYTES,
    "mem_clear_val" => MEM_CLEAR_VAL,
    "init_aggr" => INIT_AGGR,
    "alloc" => ALLOC,
    "wide" => WIDE,
    "asm" => ASM,
    "nop" => NOP,
    "log" => LOG,
    "smo" => SMO,
    "contract_call" => CONTRACT_CALL,
    "gtf" => GTF,
    "read_register" => READ_REGISTER,
    "state_load_word" => STATE_LOAD_WORD,
    "state_load_quad_word" => STATE_LOAD_QUAD_WORD,
    "state_store_word" => STATE_STORE_WORD,
    "state_store_quad_word" => STATE_STORE_QUAD_WORD,
    "state_clear" => STATE_CLEAR,
    "state_clear_slots" => STATE_CLEAR_SLOTS,
    "state_read_slot" => STATE_READ_SLOT,
    "state_write_slot" => STATE_WRITE_SLOT,
    "state_update_slot" => STATE_UPDATE_SLOT,
    "state_preload" => STATE_PRELOAD,
    "revert" => REVERT,
    "retd" => RETD,
    "jmp_mem" => JMP_MEM,
}

/// The word that an instruction starts with.
#[inline]
pub fn keyword(opcode: Opcode) -> &'static str {
    match opcode {
        Opcode::LT | Opcode::GT => "cmp",
        Opcode::WIDE_CMP => "wide cmp",
        _ => opcode_word(opcode).unwrap_or("unknown"),
    }
}

/// An instruction that is a plain list of operands.
pub(super) struct List {
    pub operands: usize,
    /// The operand that `key` stands before.
    pub key: Option<usize>,
    /// Whether the immediate ends the list.
    pub has_number: bool,
    /// `NONE` if it has the type of the first operand, or what that points at.
    pub result: Type,
}

impl List {
    #[inline]
    pub(super) fn of(opcode: Opcode) -> Option<Self> {
        let (operands, key, has_number, result) = match opcode {
            Opcode::LOAD | Opcode::NOT => (1, None, false, Type::NONE),
            _ if opcode.is_binary() && !opcode.is_comparison() => (2, None, false, Type::NONE),
            Opcode::MEM_COPY_VAL => (2, None, false, Type::UNIT),
            Opcode::MEM_COPY_BYTES => (2, None, true, Type::UNIT),
            Opcode::MEM_CLEAR_VAL | Opcode::REVERT => (1, None, false, Type::UNIT),
            Opcode::NOP | Opcode::JMP_MEM => (0, None, false, Type::UNIT),
            Opcode::SMO => (4, None, false, Type::UNIT),
            Opcode::GTF => (1, None, true, Type::U64),
            Opcode::STATE_LOAD_WORD => (1, Some(0), true, Type::U64),
            Opcode::STATE_LOAD_QUAD_WORD | Opcode::STATE_STORE_QUAD_WORD => (3, Some(1), false, Type::BOOL),
            Opcode::STATE_STORE_WORD => (2, Some(1), false, Type::BOOL),
            Opcode::STATE_CLEAR => (2, Some(0), false, Type::BOOL),
            Opcode::STATE_CLEAR_SLOTS => (2, Some(0), false, Type::UNIT),
            Opcode::STATE_READ_SLOT | Opcode::STATE_UPDATE_SLOT => (4, Some(1), false, Type::UNIT),
            Opcode::STATE_WRITE_SLOT => (3, Some(1), false, Type::UNIT),
            Opcode::STATE_PRELOAD => (1, Some(0), false, Type::U64),
            _ => return None,
        };
        Some(Self { operands, key, has_number, result })
    }
}

/// The `log_data` of a `log`, which its immediate holds as the word that the receipt carries.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    pub version: u8,
    pub is_event: bool,
    pub is_indexed: bool,
    pub element_size: u8,
    pub elements: u16,
}

impl Event {
    pub(crate) fn from_word(word: u64) -> Self {
        let [version, is_event, is_indexed, element_size, high, low, ..] = word.to_be_bytes();
        let elements = u16::from_be_bytes([high, low]);
        Self { version, is_event: is_event != 0, is_indexed: is_indexed != 0, element_size, elements }
    }

    pub(crate) fn word(self) -> u64 {
        let [high, low] = self.elements.to_be_bytes();
        u64::from_be_bytes([
            self.version,
            self.is_event.into(),
            self.is_indexed.into(),
            self.element_size,
            high,
            low,
            0,
            0,
        ])
    }
}

/// Whether a name may hold `c`. It may not start with a digit.
pub(super) fn is_name_char(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}

/// The same for ASCII.
#[inline(always)]
pub(super) const fn is_name_byte(byte: u8) -> bool {
    ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10) | (byte == b'_')
}
