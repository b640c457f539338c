//! The one table of what each instruction reads, writes and may trap on.
//!
//! It answers for ill-formed instructions too, since a pass may ask in the middle of an edit.

use swayopt_plugin::{Effects as E, *};

use super::{
    Interner,
    asm_effects::{AsmSummary, register_effects},
    eval::{self, Alu},
};

const READ: E = E::READS_MEMORY.union(E::MAY_FAULT);
const WRITE: E = E::WRITES_MEMORY.union(E::MAY_FAULT);
pub(super) const CHECKED: E = E::MAY_TRAP.union(E::READS_FLAG);
pub(super) const STORAGE_READ: E = READ.union(E::READS_STORAGE);
/// A range that the program chose can miss its slot, and programs test that this traps.
pub(super) const RANGED_STORAGE_READ: E = STORAGE_READ.union(E::MAY_TRAP);
pub(super) const STORAGE_WRITE: E = STORAGE_READ.union(E::WRITES_STORAGE).union(E::MAY_TRAP);
pub(super) const TRANSFER: E = READ.union(E::OBSERVABLE).union(E::READS_CHAIN).union(E::MAY_TRAP);
/// The callee can read all of the caller's memory. It writes only the transaction's outputs there.
pub(super) const CONTRACT_CALL: E = TRANSFER
    .union(STORAGE_WRITE)
    .union(E::READS_ANY_MEMORY)
    .union(E::WRITES_ANY_MEMORY)
    .union(E::ALLOCATES)
    .union(E::CONTROL);
pub(super) const ANYTHING: E = E::all().difference(E::READS_STATUS).difference(E::FEEDS_STATUS);

/// The opcodes whose effects depend on no operand, and which leave `$of` and `$err` to nobody.
pub(super) static PLAIN_OPCODES: [PlainOpcode; Opcode::JMP_MEM.0 as usize] = {
    const NONE: u8 = PlainOpcode::NO_OPERAND;
    const POINTEE: u8 = PlainOpcode::POINTEE_OF_FIRST;
    const fn touching(effects: E, reads: u8, fills: u8, length: u8) -> PlainOpcode {
        PlainOpcode { effects, is_plain: true, reads, fills, length }
    }
    const fn only(effects: E) -> PlainOpcode {
        touching(effects, NONE, NONE, POINTEE)
    }
    let mut rows = [PlainOpcode { is_plain: false, ..only(E::empty()) }; _];
    let mut number = 0;
    while number < rows.len() {
        rows[number] = match Opcode(number as u16) {
            Opcode::BITCAST | Opcode::CAST_PTR | Opcode::PTR_TO_INT | Opcode::INT_TO_PTR => only(E::empty()),
            Opcode::GET_LOCAL | Opcode::GET_GLOBAL | Opcode::NOP => only(E::empty()),
            Opcode::GET_ELEM_PTR => only(E::MAY_FAULT),
            Opcode::LOAD => touching(READ, 0, NONE, POINTEE),
            // The back end goes by the stored value, whose type may be one member of the pointee.
            Opcode::STORE => touching(WRITE, NONE, 0, PlainOpcode::TYPE_OF_SECOND),
            Opcode::MEM_COPY_VAL => touching(READ.union(WRITE), 1, 0, POINTEE),
            Opcode::MEM_COPY_BYTES => touching(READ.union(WRITE), 1, 0, PlainOpcode::IMMEDIATE),
            Opcode::MEM_CLEAR_VAL => touching(WRITE, NONE, 0, POINTEE),
            Opcode::ALLOC => only(E::ALLOCATES.union(E::MAY_FAULT)),
            Opcode::BR | Opcode::CBR | Opcode::REVERT => only(E::CONTROL),
            // Whoever gets the result can follow the pointers in it.
            Opcode::RET => only(E::CONTROL.union(E::READS_ANY_MEMORY)),
            _ => rows[number],
        };
        number += 1;
    }
    rows
};

/// How many bytes an instruction touches through one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Length {
    Bytes(u64),
    /// The value of this operand, times this unit.
    Operand(usize, u64),
    Unknown,
}

impl Length {
    #[inline]
    fn bytes(self, body: &Body, instruction: Value) -> Option<u64> {
        let size = match self {
            Self::Bytes(size) => size,
            Self::Operand(index, unit) => body.as_word(*body.operands(instruction).get(index)?)?.checked_mul(unit)?,
            Self::Unknown => return None,
        };
        // A larger access faults, and its size would overflow a pass's sums.
        (size <= MAX_OBJECT_SIZE).then_some(size)
    }
}

/// An [`Access`] whose operands are not looked up yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Touch {
    pub operand: usize,
    pub offset: u64,
    pub length: Length,
    pub writes: bool,
    pub definite: bool,
}

pub(super) const fn reads(operand: usize, length: Length) -> Touch {
    Touch { operand, offset: 0, length, writes: false, definite: false }
}

pub(super) const fn fills(operand: usize, length: Length) -> Touch {
    Touch { operand, offset: 0, length, writes: true, definite: true }
}

pub(super) const fn may_write(operand: usize, length: Length) -> Touch {
    Touch { definite: false, ..fills(operand, length) }
}

pub(super) const B256: Length = Length::Bytes(32);

/// Of the transaction, only the contents of an output change while it runs.
pub(super) fn transaction_field_effects(field: u64) -> E {
    const OUTPUT_CONTENTS: std::ops::Range<u64> = 0x301..0x400;
    // Every transaction has a type, and counts of inputs, outputs and witnesses.
    const ALWAYS_PRESENT: [u64; 4] = [0x001, 0x005, 0x006, 0x007];
    match field {
        _ if ALWAYS_PRESENT.contains(&field) => E::empty(),
        _ if OUTPUT_CONTENTS.contains(&field) => E::MAY_TRAP | E::READS_CHAIN,
        _ => E::MAY_TRAP,
    }
}

fn summary_of<'a>(tables: &'a Interner, node: &Node) -> &'a AsmSummary {
    tables.asm_summary(Asm(node.imm as u32))
}

fn arithmetic_effects(tables: &Tables, body: &Body, instruction: Value) -> E {
    let node = body.node(instruction);
    if tables.is_pointer(node.ty) {
        return E::MAY_FAULT;
    }
    let &[a, b] = body.operands(instruction) else { return CHECKED };
    let is_safe = match (node.opcode, body.as_word(a), body.as_word(b)) {
        (opcode, Some(a), Some(b)) => matches!(eval::word(Alu::Plain(opcode), a, b, 0), Some(Ok(_))),
        (Opcode::ADD, Some(0), _) | (Opcode::ADD | Opcode::SUB, _, Some(0)) => true,
        (Opcode::MUL, Some(0 | 1), _) | (Opcode::MUL, _, Some(0 | 1)) => true,
        (Opcode::DIV | Opcode::MOD, _, Some(divisor)) => divisor != 0,
        _ => false,
    };
    if is_safe { E::empty() } else { CHECKED }
}

#[inline]
fn own_effects(tables: &Interner, body: &Body, instruction: Value) -> E {
    let node = body.node(instruction);
    match node.opcode {
        Opcode::ADD | Opcode::SUB | Opcode::MUL | Opcode::DIV | Opcode::MOD => {
            arithmetic_effects(tables, body, instruction)
        }
        Opcode::WIDE_CMP => READ,
        Opcode::INIT_AGGR => WRITE,
        Opcode::WIDE if Alu::Plain(Opcode(node.imm as u16)).is_checked() => READ | WRITE | CHECKED,
        Opcode::WIDE => READ | WRITE,
        // A result too wide for a register is loaded from the address that the block computed.
        Opcode::ASM if !tables.is_word(node.ty) => {
            summary_of(tables, node).effects | E::READS_ANY_MEMORY | E::MAY_FAULT
        }
        Opcode::ASM => summary_of(tables, node).effects,
        Opcode::LOG => {
            let logged = body.operands(instruction).first().map(|&value| body.ty(value));
            let logged = logged.map(|ty| tables.pointee(ty).unwrap_or(ty));
            let is_slice =
                logged.is_some_and(|ty| matches!(tables.type_data(ty).kind, TypeKind::SLICE | TypeKind::STR));
            READ | E::OBSERVABLE | if is_slice { E::READS_ANY_MEMORY } else { E::empty() }
        }
        Opcode::SMO => TRANSFER,
        Opcode::CONTRACT_CALL => CONTRACT_CALL,
        Opcode::GTF => transaction_field_effects(node.imm),
        Opcode::READ_REGISTER => register_effects(Register(node.imm as u32)),
        Opcode::STATE_LOAD_WORD if node.imm != 0 => RANGED_STORAGE_READ,
        Opcode::STATE_LOAD_WORD | Opcode::STATE_PRELOAD => STORAGE_READ,
        Opcode::STATE_LOAD_QUAD_WORD => STORAGE_READ | WRITE,
        Opcode::STATE_READ_SLOT => RANGED_STORAGE_READ | WRITE,
        Opcode::STATE_STORE_WORD
        | Opcode::STATE_STORE_QUAD_WORD
        | Opcode::STATE_CLEAR
        | Opcode::STATE_CLEAR_SLOTS
        | Opcode::STATE_WRITE_SLOT
        | Opcode::STATE_UPDATE_SLOT => STORAGE_WRITE,
        Opcode::RETD => E::CONTROL | E::READS_ANY_MEMORY | READ,
        Opcode::CALL | Opcode::JMP_MEM => ANYTHING,
        opcode => tables.plain(opcode).map_or(E::empty(), |plain| plain.effects),
    }
}

/// Whether `$of` or `$err` is read straight after `instruction`, casts apart.
#[inline]
fn status_is_read(tables: &Interner, body: &Body, instruction: Value) -> bool {
    const CASTS_SKIPPED: usize = 4;
    if !body.may_have(Opcode::ASM) && !body.may_have(Opcode::READ_REGISTER) {
        return false;
    }
    let mut following = std::iter::successors(body.next(instruction), |&next| body.next(next)).take(CASTS_SKIPPED);
    let is_cast = |opcode| matches!(opcode, Opcode::CAST_PTR | Opcode::PTR_TO_INT | Opcode::INT_TO_PTR | Opcode::NOP);
    following.find(|&next| !is_cast(body.opcode(next))).is_some_and(|next| {
        matches!(body.opcode(next), Opcode::ASM | Opcode::READ_REGISTER)
            && own_effects(tables, body, next).contains(E::READS_STATUS)
    })
}

/// What `instruction` does besides giving its result.
#[inline]
pub fn effects(tables: &Interner, body: &Body, instruction: Value) -> E {
    let own = own_effects(tables, body, instruction);
    let opcode = body.opcode(instruction);
    // Arithmetic that cannot overflow still clears what an earlier instruction left.
    let is_alu = opcode.is_binary() || matches!(opcode, Opcode::NOT | Opcode::WIDE | Opcode::WIDE_CMP | Opcode::ASM);
    let sets_status = is_alu || own.intersects(E::MAY_TRAP | E::READS_STORAGE);
    if sets_status && status_is_read(tables, body, instruction) { own | E::FEEDS_STATUS } else { own }
}

#[inline]
fn with_touches<R>(tables: &Interner, body: &Body, instruction: Value, then: impl FnOnce(&[Touch]) -> R) -> R {
    use Length::{Bytes, Operand};
    let node = body.node(instruction);
    let type_of = |index: usize| body.operands(instruction).get(index).map(|&value| body.ty(value));
    let size = |ty: Option<Type>| ty.map_or(Length::Unknown, |ty| Bytes(tables.size_of(ty)));
    let pointee = || type_of(0).and_then(|ty| tables.pointee(ty));
    let touches: &[Touch] = match node.opcode {
        Opcode::INIT_AGGR => &[may_write(0, size(pointee()))],
        Opcode::WIDE => match (Opcode(node.imm as u16), node.operand_count) {
            (Opcode::NOT | Opcode::LSH | Opcode::RSH, _) => &[reads(1, B256), fills(0, B256)],
            (_, 4) => &[reads(1, B256), reads(2, B256), reads(3, B256), fills(0, B256)],
            _ => &[reads(1, B256), reads(2, B256), fills(0, B256)],
        },
        Opcode::WIDE_CMP => &[reads(0, B256), reads(1, B256)],
        Opcode::ASM => &summary_of(tables, node).touches,
        Opcode::LOG if pointee().is_some() => &[reads(0, size(pointee()))],
        Opcode::SMO => &[reads(0, B256), reads(1, Operand(2, 1))],
        Opcode::CONTRACT_CALL => &[reads(0, Bytes(48)), reads(2, B256)],
        Opcode::RETD => &[reads(0, Operand(1, 1))],
        Opcode::STATE_LOAD_WORD | Opcode::STATE_PRELOAD | Opcode::STATE_CLEAR | Opcode::STATE_CLEAR_SLOTS => {
            &[reads(0, B256)]
        }
        Opcode::STATE_LOAD_QUAD_WORD => &[reads(1, B256), fills(0, Operand(2, 32))],
        Opcode::STATE_STORE_WORD => &[reads(1, B256)],
        Opcode::STATE_STORE_QUAD_WORD => &[reads(1, B256), reads(0, Operand(2, 32))],
        Opcode::STATE_READ_SLOT => &[reads(1, B256), may_write(0, Operand(3, 1))],
        Opcode::STATE_WRITE_SLOT => &[reads(1, B256), reads(0, Operand(2, 1))],
        Opcode::STATE_UPDATE_SLOT => &[reads(1, B256), reads(0, Operand(3, 1))],
        _ => &[],
    };
    then(touches)
}

/// The memory that `instruction` reads and writes through its operands, reads first.
pub fn accesses(tables: &Interner, body: &Body, instruction: Value) -> Accesses {
    let operands = body.operands(instruction);
    let mut accesses = Accesses::default();
    if let Some(plain) = tables.plain(body.opcode(instruction)) {
        plain.for_each_access(tables, body, instruction, |access| _ = accesses.try_push(access));
        return accesses;
    }
    with_touches(tables, body, instruction, |touches| {
        for &Touch { operand, offset, length, writes, definite } in touches {
            let size = length.bytes(body, instruction);
            if let Some(&pointer) = operands.get(operand).filter(|_| size != Some(0)) {
                let (definite, size) = (definite && size.is_some(), size.unwrap_or(Access::UNKNOWN_SIZE));
                accesses.try_push(Access { pointer, operand: operand as u32, offset, size, writes, definite });
            }
        }
    });
    accesses
}

/// Whether the operand at `at` serves only as the address of its user's accesses.
pub fn only_addresses(tables: &Interner, body: &Body, at: Use) -> bool {
    let (user, index) = (body.user(at), body.operand_index(at));
    let node = body.node(user);
    match node.opcode {
        opcode if let Some(plain) = tables.plain(opcode) => plain.addresses(index),
        Opcode::INIT_AGGR => false,
        Opcode::ASM if summary_of(tables, node).exposed_inputs.contains(&index) => false,
        opcode => with_touches(tables, body, user, |touches| {
            let mut own = touches.iter().filter(|touch| touch.operand == index).peekable();
            // The VM checks the address even of a read or a write of no bytes, which shows in no access.
            (opcode == Opcode::ASM || own.peek().is_some())
                && !own.any(|touch| touch.length.bytes(body, user) == Some(0))
        }),
    }
}

/// Whether two instructions have one opcode, type and immediate; see `Function::same_operation`.
pub fn same_operation(tables: &Tables, a: &Node, b: &Node, in_one_function: bool) -> bool {
    if (a.opcode, a.ty, a.operand_count) != (b.opcode, b.ty, b.operand_count) {
        return false;
    }
    match a.opcode {
        _ if a.imm == b.imm => true,
        Opcode::BR | Opcode::CBR | Opcode::CALL | Opcode::CONTRACT_CALL => true,
        Opcode::GET_LOCAL => !in_one_function,
        Opcode::ASM => {
            let (a, b) = (tables.asm_data(Asm(a.imm as u32)), tables.asm_data(Asm(b.imm as u32)));
            fn code(op: &AsmOp) -> (Mnemonic, &[Register], Option<u64>) {
                (op.mnemonic, &op.registers, op.immediate.into_option())
            }
            a.result == b.result
                && a.slots.iter().map(|slot| slot.is_input).eq(b.slots.iter().map(|slot| slot.is_input))
                && a.ops.iter().map(code).eq(b.ops.iter().map(code))
        }
        _ => false,
    }
}
