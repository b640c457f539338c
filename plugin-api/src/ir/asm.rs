//! The bodies of asm blocks: straight-line VM code with read-only inputs.

use abi_stable::{
    StableAbi,
    std_types::{ROption, RVec},
};

use super::{Asm, Handle, Metadata, Name, Tables, open_enum};

open_enum! {
    /// A reserved register of the VM, or one that an asm block declares.
    Register(u32) {
        /// Always 0.
        ZERO = 0,
        /// Always 1.
        ONE = 1,
        /// The overflow of the last ALU opcode.
        OF = 2,
        /// The program counter.
        PC = 3,
        /// The start of the writable stack.
        SSP = 4,
        /// The end of the stack.
        SP = 5,
        /// The call frame of the running contract.
        FP = 6,
        /// The start of the heap.
        HP = 7,
        /// The error of the last ALU opcode.
        ERR = 8,
        /// The gas left to the transaction.
        GGAS = 9,
        /// The gas left to this context.
        CGAS = 10,
        /// The coins forwarded to this context.
        BAL = 11,
        /// The start of the code.
        IS = 12,
        /// What the last contract call returned.
        RET = 13,
        /// The length of what the last contract call returned.
        RETL = 14,
        /// Bit 0 allows division by zero, and bit 1 overflow.
        FLAG = 15,
        /// The start of the data section.
        DS = 16,
        /// Stands for "no register".
        NONE = u32::MAX,
    }
}

impl Register {
    const FIRST_DECLARED: u32 = 64;
    const NAMES: [&str; 17] = [
        "zero", "one", "of", "pc", "ssp", "sp", "fp", "hp", "err", "ggas", "cgas", "bal", "is", "ret", "retl", "flag",
        "ds",
    ];

    /// The register that [`AsmData::slots`] declares at `index`.
    pub fn declared(index: usize) -> Self {
        Self(Self::FIRST_DECLARED + index as u32)
    }

    /// Its place in [`AsmData::slots`], unless it is reserved.
    pub fn slot(self) -> Option<usize> {
        (Self::FIRST_DECLARED..Self::NONE.0).contains(&self.0).then(|| (self.0 - Self::FIRST_DECLARED) as usize)
    }

    /// The reserved register of this name.
    pub fn reserved(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| *known == name).map(|index| Self(index as u32))
    }

    /// The name of a reserved register.
    pub fn reserved_name(self) -> Option<&'static str> {
        Self::NAMES.get(self.0 as usize).copied()
    }
}

/// The name of a VM opcode, such as `mcp`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct Mnemonic([u8; 16]);

impl Mnemonic {
    /// The mnemonic, unless `name` is longer than any opcode's.
    pub fn new(name: &str) -> Option<Self> {
        let mut bytes = [0; 16];
        bytes.get_mut(..name.len())?.copy_from_slice(name.as_bytes());
        Some(Self(bytes))
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        let length = self.0.iter().position(|&byte| byte == 0).unwrap_or(self.0.len());
        std::str::from_utf8(&self.0[..length]).unwrap_or_default()
    }
}

/// One VM instruction of an asm block.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct AsmOp {
    /// Its opcode.
    pub mnemonic: Mnemonic,
    /// Its registers, in written order.
    pub registers: RVec<Register>,
    /// Its immediate.
    pub immediate: ROption<u64>,
    /// Its source span.
    pub metadata: Metadata,
}

impl AsmOp {
    /// An instruction without metadata.
    ///
    /// # Panics
    /// If `mnemonic` is longer than any opcode's.
    pub fn new(mnemonic: &str, registers: &[Register], immediate: Option<u64>) -> Self {
        Self {
            mnemonic: Mnemonic::new(mnemonic).expect("a mnemonic has at most 16 bytes"),
            registers: registers.into(),
            immediate: immediate.into(),
            metadata: Metadata::NONE,
        }
    }
}

/// A register that an asm block declares.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct AsmSlot {
    /// Its name in the text.
    pub name: Name,
    /// Whether it takes the instruction's next operand.
    pub is_input: bool,
}

/// What an [`Asm`] stands for. The result's type is that of the instruction.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct AsmData {
    /// The declared registers.
    pub slots: RVec<AsmSlot>,
    /// The code.
    pub ops: RVec<AsmOp>,
    /// The register that holds the result, or [`Register::NONE`].
    pub result: Register,
}

impl AsmData {
    /// Which of the instruction's operands `register` holds, if it is an input.
    pub fn operand_of(&self, register: Register) -> Option<usize> {
        let slot = register.slot()?;
        self.slots.get(slot)?.is_input.then(|| self.slots[..slot].iter().filter(|slot| slot.is_input).count())
    }
}

impl Tables {
    /// What `asm` stands for.
    #[inline]
    pub fn asm_data(&self, asm: Asm) -> &AsmData {
        self.asms.get(asm.index())
    }
}
