//! Code written out as numbers, so that two pieces with equal fingerprints behave alike.
//!
//! A fingerprint is a complete description, not a hash. It leaves out names, spans, free casts, the way
//! that a constant offset is reached, and all of a type but its layout.

use swayopt_plugin::*;

use crate::calls::{Fixed, Hint};

/// What stands first in the description of an operand.
#[derive(Clone, Copy)]
enum Tag {
    Word,
    Data,
    Global,
    ConstantGlobal,
    Local,
    Value,
    Hole,
}

/// Stands for `u64` and every pointer type. No type has this number.
const WORD: u64 = u64::MAX;
/// Stands for the function being described, as a callee.
const ITSELF: u64 = u64::MAX;

/// All of `ty` that matters to a value in a register.
pub fn class(tables: &Tables, ty: Type) -> u64 {
    if ty == Type::U64 || tables.is_pointer(ty) { WORD } else { ty.into() }
}

/// Whether `value` only names an address or retypes a word, so that its users describe it.
pub fn is_transparent(f: &Function<'_>, value: Value) -> bool {
    match f.opcode(value) {
        Opcode::GET_LOCAL | Opcode::GET_GLOBAL | Opcode::NOP => true,
        Opcode::INIT_AGGR => false,
        // Deep in a chain, a step counts as an operation, so that resolving an operand takes little time.
        _ => {
            f.address_step(value).is_some()
                && f.address_step(f.split_address(value).0).is_none()
                && (Effects::MAY_FAULT | Effects::READS_FLAG).contains(f.effects(value))
        }
    }
}

/// `value` as a constant distance from one that is not a transparent step.
pub fn resolve(f: &Function<'_>, mut value: Value) -> (Value, i64) {
    let mut offset = 0;
    while let Some((base, distance)) = f.address_step(value).filter(|_| is_transparent(f, value)) {
        (value, offset) = (base, offset + distance);
    }
    (value, offset)
}

/// Describes what `instruction` does, without its operands and its targets.
pub fn describe_operation(f: &Function<'_>, instruction: Value, out: &mut Vec<u64>) {
    let Node { opcode, ty, imm, .. } = *f.node(instruction);
    let (tables, operands) = (f.tables(), f.operands(instruction));
    let pointee_size = || f.pointee(operands[0]).map_or(u64::MAX, |pointee| f.size_of(pointee));
    let same_as = if opcode == Opcode::MEM_COPY_VAL { Opcode::MEM_COPY_BYTES } else { opcode };
    out.extend([same_as.into(), class(tables, ty), operands.len() as u64]);
    match opcode {
        Opcode::BR | Opcode::CBR => {}
        Opcode::CALL => out.push(if f.as_call(instruction) == Some(f.id()) { ITSELF } else { imm }),
        Opcode::MEM_COPY_VAL | Opcode::MEM_CLEAR_VAL => out.push(pointee_size()),
        Opcode::STORE => out.extend([class(tables, f.ty(operands[1])), pointee_size()]),
        Opcode::ALLOC => out.push(f.size_of(Type(imm as u32))),
        _ if let Some(asm) = f.as_asm(instruction) => describe_asm(tables.asm_data(asm), out),
        // Whether a sum is checked depends on whether it is an address.
        _ if opcode.is_binary() => out.push(f.effects(instruction).contains(Effects::MAY_TRAP).into()),
        _ if ignores_operand_types(opcode) => out.push(imm),
        _ => {
            out.extend([imm, ty.into()]);
            out.extend(operands.iter().map(|&operand| u64::from(f.ty(operand))));
        }
    }
}

fn ignores_operand_types(opcode: Opcode) -> bool {
    let is_storage = (Opcode::STATE_LOAD_WORD.0..=Opcode::STATE_PRELOAD.0).contains(&opcode.0);
    let is_memory = matches!(opcode, Opcode::LOAD | Opcode::MEM_COPY_BYTES | Opcode::WIDE | Opcode::WIDE_CMP);
    is_storage || is_memory || matches!(opcode, Opcode::RET | Opcode::RETD | Opcode::REVERT | Opcode::GTF)
}

fn describe_asm(asm: &AsmData, out: &mut Vec<u64>) {
    out.extend([asm.slots.len() as u64, asm.ops.len() as u64, asm.result.0.into()]);
    out.extend(asm.slots.iter().map(|slot| u64::from(slot.is_input)));
    for op in &asm.ops {
        let mnemonic = op.mnemonic.as_str();
        out.extend([mnemonic.len() as u64, op.registers.len() as u64, op.immediate.is_some().into()]);
        out.extend(mnemonic.bytes().map(u64::from));
        out.extend(op.registers.iter().map(|register| u64::from(register.0)));
        out.extend(op.immediate.into_option());
    }
}

/// A constant operand that a fingerprint leaves open.
#[derive(Clone, Copy, Debug)]
pub struct Hole {
    pub user: Value,
    pub index: usize,
    pub filling: Fixed,
}

/// The description of a whole function.
pub struct Fingerprint {
    pub words: Vec<u64>,
    /// The instructions that it describes, in its order.
    pub instructions: Vec<Value>,
    pub holes: Vec<Hole>,
    numbers: SideTable<Value, u32>,
    /// From 1, in order of first use.
    local_numbers: SideTable<Local, u32>,
    local_count: u32,
}

impl Fingerprint {
    /// Describes `f`, leaving open each constant operand for which `is_open(user, index)` holds.
    pub fn of(f: &Function<'_>, is_open: impl Fn(Value, usize) -> bool) -> Option<Self> {
        let mut print = Self {
            words: Vec::with_capacity(f.instruction_count() * 8 + 16),
            instructions: Vec::with_capacity(f.instruction_count()),
            holes: Vec::new(),
            numbers: SideTable::new(f.value_bound()),
            local_numbers: SideTable::new(f.local_bound()),
            local_count: 0,
        };
        print.signature(f);
        let order = Postorder::of(f);
        let mut block_numbers = SideTable::<Block, u64>::new(f.block_bound());
        order.reversed().zip(0..).for_each(|(block, number)| block_numbers[block] = number);
        let mut numbers = 1..;
        for block in order.reversed() {
            print.words.push(f.args(block).len() as u64);
            for &arg in f.args(block) {
                print.words.push(class(f.tables(), f.ty(arg)));
                print.numbers[arg] = numbers.next()?;
            }
            for instruction in f.instructions(block).filter(|&instruction| !is_transparent(f, instruction)) {
                describe_operation(f, instruction, &mut print.words);
                for (index, &operand) in f.operands(instruction).iter().enumerate() {
                    match is_open(instruction, index).then(|| Fixed::of(f, operand)).flatten() {
                        Some(filling) => {
                            print.words.push(Tag::Hole as u64);
                            print.holes.push(Hole { user: instruction, index, filling });
                        }
                        None => print.operand(f, operand)?,
                    }
                }
                print.numbers[instruction] = numbers.next()?;
                print.instructions.push(instruction);
            }
            print.words.extend(f.successors(block).map(|successor| block_numbers[successor]));
        }
        Some(print)
    }

    fn signature(&mut self, f: &Function<'_>) {
        let signature = f.signature();
        self.words.extend([Hint::of(f) as u64, class(f.tables(), signature.result), signature.params.len() as u64]);
        for param in &signature.params {
            // The flags make promises about the pointee, so its size matters with them.
            let promises = param.flags - ParamFlags::MUTABLE;
            let pointee = f.tables().pointee(param.ty).filter(|_| !promises.is_empty());
            self.words.extend([promises.bits().into(), pointee.map_or(u64::MAX, |pointee| f.size_of(pointee))]);
        }
    }

    fn operand(&mut self, f: &Function<'_>, operand: Value) -> Option<()> {
        let (base, offset) = resolve(f, operand);
        let (tag, number) = match f.opcode(base) {
            Opcode::CONST => (Tag::Word, f.imm(base)),
            Opcode::DATA => (Tag::Data, f.imm(base)),
            _ if let Some(global) = f.as_global(base) => match f.tables().global(global).fixed_value() {
                Some(value) => (Tag::ConstantGlobal, value.into()),
                None => (Tag::Global, global.into()),
            },
            _ if let Some(local) = f.as_local(base) => {
                self.local(f, local);
                self.words.push(offset as u64);
                return Some(());
            }
            _ if self.numbers[base] == 0 => return None,
            _ => (Tag::Value, self.numbers[base].into()),
        };
        self.words.extend([tag as u64, number, offset as u64]);
        Some(())
    }

    fn local(&mut self, f: &Function<'_>, local: Local) {
        let is_new = self.local_numbers[local] == 0;
        if is_new {
            self.local_count += 1;
            self.local_numbers[local] = self.local_count;
        }
        self.words.extend([Tag::Local as u64, self.local_numbers[local].into()]);
        if is_new {
            let data = f.local(local);
            self.words.extend([f.size_of(data.ty), data.initial.into(), data.fixed_value().is_some().into()]);
        }
    }
}
