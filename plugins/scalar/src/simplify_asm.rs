//! `simplify-asm`: turns asm blocks into plain IR, one opcode at a time.
//!
//! Casts, reads of registers, loads, stores, arithmetic, allocation, and copies and clears of a
//! constant length become instructions. An opcode that has no instruction, such as `s256`, gets a
//! block of its own. A read of `$of` or `$err` joins the instruction that sets it, in one block.
//!
//! The carry of an addition becomes a comparison, and the high word of a product a block of its own.
//! A block stays whole if it reads any other `$of`, or `$err`, `$sp`, `$pc` or the gas left, moves
//! the stack, or holds an opcode that is not listed here.

use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::edits::{arithmetic, is_pointer, reachable_instructions};

pub const PASS: Pass = Pass::function("simplify-asm", "Turn asm blocks into plain instructions", run)
    .category("scalar")
    .followed_by(&["instcombine"]);

/// Longer copies and clears fault, since the VM's memory is no larger.
const LENGTH_LIMIT: u64 = 1 << 26;
/// How far back a read of `$hp` looks for its allocation.
const SCAN_LIMIT: usize = 64;

fn run(f: &mut Function) {
    for instruction in reachable_instructions(f) {
        simplify(f, instruction);
    }
}

/// Simplifies `instruction`, if it is an asm block or a read of a register.
pub fn simplify(f: &mut Function, instruction: Value) {
    match f.opcode(instruction) {
        Opcode::ASM if f.effects(instruction).contains(Effects::READS_STATUS) => fuse_status(f, instruction),
        Opcode::ASM if can_split(f, instruction) => split(f, instruction),
        Opcode::READ_REGISTER if f.imm(instruction) == u64::from(Register::HP.0) => {
            if let Some(allocation) = last_allocation(f, instruction) {
                f.replace_word(instruction, allocation);
            }
        }
        _ => {}
    }
}

/// What becomes of one opcode.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Binary(Opcode),
    Not,
    Move,
    Load(Type),
    Store(Type),
    Copy,
    Clear,
    Allocate,
    /// It stays asm, and writes its first register.
    Computes,
    /// It stays asm, and writes no register.
    Acts,
}

impl Form {
    /// The form of `op`, if it is well made and can stand alone.
    fn of(op: &AsmOp) -> Option<Self> {
        let (form, registers, has_immediate) = match op.mnemonic.as_str() {
            "not" => (Self::Not, 2, false),
            "move" => (Self::Move, 2, false),
            "movi" => (Self::Move, 1, true),
            "lw" => (Self::Load(Type::U64), 2, true),
            "lb" => (Self::Load(Type::U8), 2, true),
            "sw" => (Self::Store(Type::U64), 2, true),
            "sb" => (Self::Store(Type::U8), 2, true),
            "mcp" => (Self::Copy, 3, false),
            "mcpi" => (Self::Copy, 2, true),
            "mcl" => (Self::Clear, 2, false),
            "mcli" => (Self::Clear, 1, true),
            "aloc" => (Self::Allocate, 1, false),
            "meq" | "mldv" => (Self::Computes, 4, false),
            "exp" | "mlog" | "mroo" | "bal" => (Self::Computes, 3, false),
            "wqcm" => (Self::Computes, 3, true),
            "expi" | "gtf" => (Self::Computes, 2, true),
            "time" | "csiz" => (Self::Computes, 2, false),
            "gm" => (Self::Computes, 1, true),
            "bhei" => (Self::Computes, 1, false),
            "wqam" | "wqmm" | "wqmd" | "log" | "logd" => (Self::Acts, 4, false),
            "s256" | "k256" => (Self::Acts, 3, false),
            "wqop" | "wqml" | "wqdv" => (Self::Acts, 3, true),
            "bhsh" | "croo" => (Self::Acts, 2, false),
            "flag" => (Self::Acts, 1, false),
            name => {
                let stem = name.strip_suffix('i');
                let &(_, opcode) = BINARY.iter().find(|(known, _)| *known == stem.unwrap_or(name))?;
                (Self::Binary(opcode), if stem.is_some() { 2 } else { 3 }, stem.is_some())
            }
        };
        (op.registers.len() == registers && op.immediate.is_some() == has_immediate).then_some(form)
    }

    fn gives_carry(self) -> bool {
        matches!(self, Self::Binary(Opcode::ADD | Opcode::MUL))
    }

    fn writes_register(self) -> bool {
        matches!(self, Self::Binary(_) | Self::Not | Self::Move | Self::Load(_) | Self::Computes)
    }
}

const BINARY: [(&str, Opcode); 13] = [
    ("add", Opcode::ADD),
    ("sub", Opcode::SUB),
    ("mul", Opcode::MUL),
    ("div", Opcode::DIV),
    ("mod", Opcode::MOD),
    ("and", Opcode::AND),
    ("or", Opcode::OR),
    ("xor", Opcode::XOR),
    ("sll", Opcode::LSH),
    ("srl", Opcode::RSH),
    ("eq", Opcode::EQ),
    ("lt", Opcode::LT),
    ("gt", Opcode::GT),
];

/// Whether the reserved `register` reads the same outside the block as inside.
fn can_read(register: Register) -> bool {
    use Register as R;
    matches!(register, R::ZERO | R::ONE | R::FP | R::HP | R::BAL | R::IS | R::RET | R::RETL | R::FLAG)
}

fn can_split(f: &Function, block: Value) -> bool {
    let (asm, ty) = (f.tables().asm_data(Asm(f.imm(block) as u32)), f.ty(block));
    let mut is_set: SmallVec<[bool; 16]> = asm.slots.iter().map(|slot| slot.is_input).collect();
    let mut has_carry = false;
    let readable = |is_set: &[bool], has_carry, register: Register| {
        register.slot().map_or(can_read(register) || register == Register::OF && has_carry, |slot| is_set[slot])
    };
    for op in &asm.ops {
        let Some(form) = Form::of(op) else { return false };
        let (written, read) = op.registers.split_at(form.writes_register().into());
        if !read.iter().all(|&register| readable(&is_set, has_carry, register)) {
            return false;
        }
        has_carry = form.gives_carry() || has_carry && matches!(form, Form::Load(_) | Form::Store(_));
        for register in written {
            let Some(slot) = register.slot() else { return false };
            is_set[slot] = true;
        }
    }
    (if asm.result == Register::NONE { ty == Type::UNIT } else { readable(&is_set, has_carry, asm.result) })
        && ty != Type::NEVER
        && f.operands(block).iter().all(|&input| f.tables().is_word(f.ty(input)))
        && !is_simplest(f, block, asm)
        && !f.effects(block).contains(Effects::FEEDS_STATUS)
}

/// Whether splitting `block` would only make it again.
fn is_simplest(f: &Function, block: Value, asm: &AsmData) -> bool {
    let input = |register| asm.operand_of(register).map(|index| f.operand(block, index));
    match asm.ops.as_slice() {
        // Only a block can make a `bool` of a word without testing it.
        [] => input(asm.result).is_some_and(|source| {
            let is_bool =
                f.ty(f.strip_casts(source)) == Type::BOOL || f.known_word(source).is_some_and(|word| word <= 1);
            f.ty(block) == Type::BOOL && f.ty(source) != Type::BOOL && !is_bool
        }),
        [op] => {
            let Some(form) = Form::of(op) else { return true };
            let read = &op.registers[form.writes_register().into()..];
            let Some(last) = read.iter().map(|&register| input(register)).try_fold(None, |_, value| value.map(Some))
            else {
                return false;
            };
            match form {
                Form::Computes => asm.result == op.registers[0] && f.tables().is_word(f.ty(block)),
                Form::Binary(Opcode::MUL) => asm.result == Register::OF && f.tables().is_word(f.ty(block)),
                Form::Acts => f.ty(block) == Type::UNIT,
                Form::Copy | Form::Clear => {
                    let length = op.immediate.into_option().or_else(|| f.known_word(last?));
                    f.ty(block) == Type::UNIT && length.is_none_or(|length| length > LENGTH_LIMIT)
                }
                _ => false,
            }
        }
        _ => false,
    }
}

/// The values in an asm block's registers.
struct Registers {
    declared: Vec<Value>,
    /// `$hp`, if the allocation that set it is known.
    heap: Option<Value>,
    /// The last addition or multiplication.
    carrying: Value,
}

impl Registers {
    fn read(&self, b: &mut Builder, register: Register) -> Value {
        match (register, register.slot(), self.heap) {
            (_, Some(slot), _) => self.declared[slot],
            (Register::ZERO | Register::ONE, ..) => b.u64(register.0.into()),
            (Register::OF, ..) => carry(b, self.carrying),
            (Register::HP, _, Some(heap)) => heap,
            _ => b.instruction(Opcode::READ_REGISTER, Type::U64, register.0.into(), &[]),
        }
    }
}

/// What the addition or multiplication `result` leaves in `$of`.
fn carry(b: &mut Builder, result: Value) -> Value {
    let (left, right) = (b.operand(result, 0), b.operand(result, 1));
    if b.opcode(result) == Opcode::ADD {
        return arithmetic(b, Opcode::LT, result, left);
    }
    let [r0, r1, r2] = [0, 1, 2].map(Register::declared);
    b.asm(&[left, right], &[AsmOp::new("mul", &[r2, r0, r1], None)], Register::OF, Type::U64)
}

fn split(f: &mut Function, block: Value) {
    let (asm, ty) = (f.tables().asm_data(Asm(f.imm(block) as u32)).clone(), f.ty(block));
    let mut inputs = f.operands(block).iter().copied();
    let declared = asm.slots.iter().map(|slot| slot.is_input.then(|| inputs.next()).flatten().unwrap_or_default());
    let reads_carry = asm.result == Register::OF || asm.ops.iter().any(|op| op.registers.contains(&Register::OF));
    let reads_heap = f.effects(block).contains(Effects::READS_HEAP_POINTER);
    let heap = reads_heap.then(|| last_allocation(f, block)).flatten();
    let mut registers = Registers { declared: declared.collect(), heap, carrying: Value::NONE };
    for op in &asm.ops {
        let Some(form) = Form::of(op) else { continue };
        let (at, metadata) = (f.position_before(block), op.metadata.get().unwrap_or(f.metadata(block)));
        let b = &mut f.build(at, metadata);
        let (written, read) = op.registers.split_at(form.writes_register().into());
        let values: SmallVec<[Value; 4]> = read.iter().map(|&register| registers.read(b, register)).collect();
        let wanted = if written.first() == Some(&asm.result) { ty } else { Type::NONE };
        let result = translate(b, op, form, &values, wanted, reads_carry);
        if form.gives_carry() {
            registers.carrying = result;
        }
        if let Some(slot) = written.first().and_then(|register| register.slot()) {
            registers.declared[slot] = result;
        } else if form == Form::Allocate {
            registers.heap = Some(result);
        }
    }
    let b = &mut f.before(block);
    let result = if ty == Type::UNIT {
        b.word(ty, 0)
    } else {
        let word = registers.read(b, asm.result);
        if b.tables().is_word(ty) { b.coerce(word, ty) } else { b.load(ty, word) }
    };
    f.replace(block, result);
}

/// Builds `op` on the `values` that it reads. Its result may have any word type, but best `wanted`.
fn translate(b: &mut Builder, op: &AsmOp, form: Form, values: &[Value], wanted: Type, reads_carry: bool) -> Value {
    let immediate = op.immediate.into_option();
    let last = match immediate {
        Some(immediate) => b.u64(immediate),
        None => values.last().copied().unwrap_or_default(),
    };
    let length = last.get().and_then(|last| b.known_word(last)).filter(|&length| length <= LENGTH_LIMIT);
    let address = |b: &mut Builder, unit: Type| {
        let distance = b.size_of(unit) * immediate.unwrap_or(0);
        b.offset(values[0], distance as i64)
    };
    match (form, length) {
        (Form::Binary(opcode), _) if reads_carry => arithmetic(b, opcode, values[0], last),
        (Form::Binary(opcode), _) => binary(b, opcode, values[0], last),
        (Form::Not, _) => {
            let word = b.coerce(last, Type::U64);
            b.instruction(Opcode::NOT, Type::U64, 0, &[word])
        }
        (Form::Move, _) => last,
        (Form::Load(unit), _) => {
            let fits = wanted != Type::NONE && b.tables().is_word(wanted) && b.size_of(wanted) == b.size_of(unit);
            let address = address(b, unit);
            b.load(if fits { wanted } else { unit }, address)
        }
        (Form::Store(unit), _) => {
            let fits = b.size_of(b.ty(values[1])) == b.size_of(unit);
            let (address, value) = (address(b, unit), if fits { values[1] } else { b.coerce(values[1], unit) });
            b.store(address, value)
        }
        (Form::Copy | Form::Clear, Some(0)) => Value::NONE,
        (Form::Copy, Some(length)) => b.copy(values[0], values[1], length),
        (Form::Clear, Some(length)) => b.clear(values[0], length),
        (Form::Allocate, _) => {
            let count = b.coerce(last, Type::U64);
            b.instruction(Opcode::ALLOC, Type::PTR, Type::U8.into(), &[count])
        }
        (Form::Computes, _) => {
            let result = Register::declared(values.len());
            let registers = std::iter::once(result).chain((0..values.len()).map(Register::declared)).collect();
            let ty = if op.mnemonic.as_str() == "meq" { Type::BOOL } else { Type::U64 };
            b.asm(values, &[AsmOp { registers, metadata: Metadata::NONE, ..op.clone() }], result, ty)
        }
        (Form::Copy | Form::Clear | Form::Acts, _) => {
            let registers = (0..values.len()).map(Register::declared).collect();
            b.asm(values, &[AsmOp { registers, metadata: Metadata::NONE, ..op.clone() }], Register::NONE, Type::UNIT)
        }
    }
}

/// A pointer plus or minus a number is address arithmetic.
fn binary(b: &mut Builder, opcode: Opcode, left: Value, right: Value) -> Value {
    match (opcode, is_pointer(b, left), is_pointer(b, right)) {
        (Opcode::ADD, false, true) => binary(b, opcode, right, left),
        (Opcode::ADD | Opcode::SUB, true, false) => {
            let distance = b.coerce(right, Type::U64);
            b.binary(opcode, left, distance)
        }
        _ => arithmetic(b, opcode, left, right),
    }
}

/// The `alloc` in the same block that set the `$hp` which `read` sees.
fn last_allocation(f: &Function, read: Value) -> Option<Value> {
    let earlier = std::iter::successors(f.previous(read), |&instruction| f.previous(instruction));
    let moves_heap = |&instruction: &Value| f.effects(instruction).intersects(Effects::ALLOCATES | Effects::OBSERVABLE);
    earlier.take(SCAN_LIMIT).find(moves_heap).filter(|&found| f.opcode(found) == Opcode::ALLOC)
}

/// Puts the instruction before `reader`, which only reads `$of` or `$err`, into that block.
fn fuse_status(f: &mut Function, reader: Value) {
    let (asm, ty) = (f.tables().asm_data(Asm(f.imm(reader) as u32)), f.ty(reader));
    let Some(setter) = f.previous(reader).filter(|_| asm.ops.is_empty() && f.tables().is_word(ty)) else { return };
    let (status, mut inputs) = (asm.result, f.operands(setter).to_vec());
    let registers = [0, 1, 2, 3].map(Register::declared);
    let op = match f.opcode(setter) {
        Opcode::STATE_READ_SLOT => match f.as_word(inputs[3]).filter(|&length| length < 64) {
            Some(length) => {
                inputs.pop();
                AsmOp::new("srdi", &registers[..3], Some(length))
            }
            None => AsmOp::new("srdd", &registers, None),
        },
        opcode if (opcode.is_binary() || opcode == Opcode::NOT) && FlagSet::bit_for(opcode).is_none() => {
            let zero = f.u64(0);
            return f.replace_word(reader, zero);
        }
        opcode => match BINARY.iter().find(|(_, known)| *known == opcode) {
            Some((name, _)) if FlagSet::bit_for(opcode).is_some() && f.tables().is_word(f.ty(setter)) => {
                AsmOp::new(name, &[registers[2], registers[0], registers[1]], None)
            }
            _ => return,
        },
    };
    let fused = f.before(reader).asm(&inputs, &[op], status, ty);
    f.replace(reader, fused);
    if can_split(f, fused) {
        split(f, fused);
    }
    // Arithmetic whose result is used runs twice, since a block has one result.
    if f.ty(setter) == Type::UNIT || !f.is_used(setter) {
        let unit = f.word(Type::UNIT, 0);
        f.replace(setter, unit);
    }
}
