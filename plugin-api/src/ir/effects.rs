//! What an instruction does besides giving its result. The host holds the one table of this.

use abi_stable::StableAbi;

use super::{Body, Opcode, Tables, Value, flag_set};

/// The size in bytes of the largest type: 16 times the VM's memory.
pub const MAX_OBJECT_SIZE: u64 = 1 << 30;

flag_set! {
    /// The effects of an instruction. A `call` has them all; an analysis of the callee can say more.
    Effects {
        /// It reads the memory that its [`Access`]es name.
        READS_MEMORY = 1,
        /// It writes the memory that its [`Access`]es name.
        WRITES_MEMORY = 1 << 1,
        /// It may also read any memory whose address has escaped.
        READS_ANY_MEMORY = 1 << 2,
        /// It may also write any memory whose address has escaped.
        WRITES_ANY_MEMORY = 1 << 3,
        /// It has a check that must stay, even when its result is unused.
        MAY_TRAP = 1 << 4,
        /// It can trap on a bad address or for lack of memory. Such a trap may go, but not be added.
        MAY_FAULT = 1 << 5,
        /// Its result or its trap depends on `$flag`.
        READS_FLAG = 1 << 6,
        /// It sets `$flag`.
        WRITES_FLAG = 1 << 7,
        /// It reads the `$of` or `$err` of the instruction before it, so the two stay adjacent.
        READS_STATUS = 1 << 8,
        /// The next instruction reads its `$of` or `$err`.
        FEEDS_STATUS = 1 << 9,
        /// It reads storage.
        READS_STORAGE = 1 << 10,
        /// It writes storage.
        WRITES_STORAGE = 1 << 11,
        /// It reads state that an `OBSERVABLE` instruction can change: balances, outputs, `$ret`, `$retl`.
        READS_CHAIN = 1 << 12,
        /// It makes a receipt, moves coins or calls a contract. These keep their order.
        OBSERVABLE = 1 << 13,
        /// It takes zeroed heap memory, and so lowers `$hp`.
        ALLOCATES = 1 << 14,
        /// It reads `$hp`, so it keeps its place among allocations.
        READS_HEAP_POINTER = 1 << 15,
        /// It reads `$sp`, `$pc` or the gas left, so no two runs of it are the same.
        VOLATILE = 1 << 16,
        /// It moves `$sp` or `$ssp`.
        MOVES_STACK = 1 << 17,
        /// It is a terminator, or may not come back.
        CONTROL = 1 << 18,
    }
}

impl Effects {
    /// Any reading of memory.
    pub const ANY_READ: Self = Self::READS_MEMORY.union(Self::READS_ANY_MEMORY);
    /// Any writing of memory.
    pub const ANY_WRITE: Self = Self::WRITES_MEMORY.union(Self::WRITES_ANY_MEMORY);

    const DROPPABLE: Self = Self::ANY_READ
        .union(Self::MAY_FAULT)
        .union(Self::READS_FLAG)
        .union(Self::READS_STATUS)
        .union(Self::READS_STORAGE)
        .union(Self::READS_CHAIN)
        .union(Self::READS_HEAP_POINTER)
        .union(Self::VOLATILE);

    /// Whether the instruction can go when its result is unused.
    ///
    /// An allocation is not: code may find it through `$hp`.
    #[inline]
    pub fn is_removable(self) -> bool {
        Self::DROPPABLE.contains(self)
    }

    /// Whether the instruction can go when its result is unused and nothing reads what it writes.
    #[inline]
    pub fn only_writes_memory(self) -> bool {
        self.contains(Self::WRITES_MEMORY) && self.difference(Self::WRITES_MEMORY).is_removable()
    }

    /// Whether its outcome depends on its operands alone, given the same `$flag`.
    #[inline]
    pub fn is_repeatable(self) -> bool {
        (Self::MAY_TRAP | Self::MAY_FAULT | Self::READS_FLAG).contains(self)
    }
}

/// A range of memory that an instruction reads or writes. All of an instruction's reads see memory
/// as it was before the instruction, or as its own earlier writes left it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct Access {
    /// The address that `offset` counts from.
    pub pointer: Value,
    /// Which of the instruction's operands `pointer` is.
    pub operand: u32,
    /// The first byte.
    pub offset: u64,
    /// The number of bytes, or [`Access::UNKNOWN_SIZE`].
    pub size: u64,
    /// Whether it writes; otherwise it reads.
    pub writes: bool,
    /// Whether a write sets every byte of the range whenever the instruction completes.
    pub definite: bool,
}

impl Access {
    /// The size of a range that may reach to the end of its object.
    pub const UNKNOWN_SIZE: u64 = u64::MAX;
}

/// The [`Access`]es of one instruction. Empty ranges are left out.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, StableAbi)]
pub struct Accesses {
    items: [Access; 4],
    count: u32,
}

impl Accesses {
    /// Adds `access`, unless the list is full.
    #[doc(hidden)]
    #[inline]
    pub fn try_push(&mut self, access: Access) -> bool {
        let Some(free) = self.items.get_mut(self.count as usize) else { return false };
        *free = access;
        self.count += 1;
        true
    }
}

impl std::ops::Deref for Accesses {
    type Target = [Access];

    #[inline]
    fn deref(&self) -> &[Access] {
        &self.items[..self.count as usize]
    }
}

/// A row of the host's table, for an opcode whose instructions all do the same. A pass reads it in
/// place, where it would otherwise ask the host.
#[doc(hidden)]
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct PlainOpcode {
    pub effects: Effects,
    /// Without it the other fields say nothing.
    pub is_plain: bool,
    /// The operand that it reads through, or [`Self::NO_OPERAND`].
    pub reads: u8,
    /// The operand through which it sets every byte, or [`Self::NO_OPERAND`].
    pub fills: u8,
    /// What gives the number of those bytes.
    pub length: u8,
}

#[doc(hidden)]
impl PlainOpcode {
    pub const NO_OPERAND: u8 = u8::MAX;
    pub const POINTEE_OF_FIRST: u8 = 0;
    pub const TYPE_OF_SECOND: u8 = 1;
    pub const IMMEDIATE: u8 = 2;

    /// The number of bytes that `instruction` reads or fills, or [`Access::UNKNOWN_SIZE`].
    #[inline(always)]
    pub fn size(self, tables: &Tables, body: &Body, instruction: Value) -> u64 {
        let type_of = |index: usize| body.operands(instruction).get(index).map(|&value| body.ty(value));
        let size = match self.length {
            Self::POINTEE_OF_FIRST => type_of(0).and_then(|ty| tables.pointee(ty)).map(|ty| tables.size_of(ty)),
            Self::TYPE_OF_SECOND => type_of(1).map(|ty| tables.size_of(ty)),
            _ => Some(body.imm(instruction)).filter(|&size| size <= MAX_OBJECT_SIZE),
        };
        size.unwrap_or(Access::UNKNOWN_SIZE)
    }

    /// Visits the accesses of `instruction`, the read first.
    #[inline(always)]
    pub fn for_each_access(self, tables: &Tables, body: &Body, instruction: Value, mut visit: impl FnMut(Access)) {
        if self.reads == Self::NO_OPERAND && self.fills == Self::NO_OPERAND {
            return;
        }
        let size = self.size(tables, body, instruction);
        for (operand, writes) in [(self.reads, false), (self.fills, true)] {
            let pointer = body.operands(instruction).get(usize::from(operand));
            if let Some(&pointer) = pointer.filter(|_| size != 0 && operand != Self::NO_OPERAND) {
                let definite = writes && size != Access::UNKNOWN_SIZE;
                visit(Access { pointer, operand: operand.into(), offset: 0, size, writes, definite });
            }
        }
    }

    /// Whether operand `index` is an address that it reads or fills.
    #[inline]
    pub fn addresses(self, index: usize) -> bool {
        index < Self::NO_OPERAND.into() && (index == self.reads.into() || index == self.fills.into())
    }
}

impl Tables {
    /// The row of `opcode`, if it is plain.
    #[doc(hidden)]
    #[inline]
    pub fn plain(&self, opcode: Opcode) -> Option<PlainOpcode> {
        self.opcodes.get(usize::from(opcode.0)).copied().filter(|row| row.is_plain)
    }
}
