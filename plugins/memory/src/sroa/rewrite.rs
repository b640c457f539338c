//! Moves every access of a planned local to the part that it falls in.

use smallvec::SmallVec;
use swayopt_plugin::*;

use super::plan::{Home, Part, Plans, local_at};
use crate::{bulk, narrow::NarrowValues};

/// What a part has become.
#[derive(Clone, Copy)]
enum Store {
    Register(Variable, Type),
    Memory(Local),
    Nowhere,
}

/// One end of a transfer.
#[derive(Clone, Copy)]
enum End {
    /// A variable; the flag says that only the low byte of its word is meant.
    Register(Variable, Type, bool),
    Part(Local, u64),
    /// An address that is not being split, and a distance from it.
    Outside(Value, u64),
    Zero,
    Nowhere,
}

struct Rewriter<'a> {
    alias: &'a Alias,
    narrow: Option<NarrowValues>,
    parts: SideTable<Local, Option<Vec<(Part, Store)>>>,
    ssa: SsaBuilder,
}

/// Returns whether anything was split.
pub fn rewrite(f: &mut Function, alias: &Alias, plans: Plans) -> bool {
    let planned: Vec<_> = f.locals().filter(|&local| plans[local].is_some()).collect();
    if planned.is_empty() {
        return false;
    }
    let dominators: Dominators = f.analysis();
    let mut rewriter =
        Rewriter { alias, narrow: None, parts: SideTable::new(f.local_bound()), ssa: SsaBuilder::default() };
    for &local in &planned {
        let parts = plans[local].iter().flatten().map(|&part| (part, rewriter.make_store(f, local, part))).collect();
        rewriter.parts[local] = Some(parts);
    }
    // In dominator order, a stored value has been rewritten before it becomes a definition.
    let instructions: Vec<_> = dominators.preorder().iter().flat_map(|&block| f.instructions(block)).collect();
    let (addresses, others): (Vec<_>, Vec<_>) =
        instructions.into_iter().partition(|&each| rewriter.split_at(f, each).is_some());
    others.into_iter().for_each(|instruction| rewriter.rewrite_access(f, instruction));
    addresses.into_iter().for_each(|address| f.erase(address));
    planned.into_iter().for_each(|local| f.erase_local(local));
    rewriter.ssa.finish(f, &dominators);
    true
}

impl Rewriter<'_> {
    fn make_store(&mut self, f: &mut Function, local: Local, part: Part) -> Store {
        match part.home {
            Home::Register(ty) => Store::Register(self.ssa.variable(ty), ty),
            Home::Memory => {
                let ty = bulk::bytes_type(f, part.end - part.start);
                Store::Memory(f.set_local(Local::NONE, LocalData { ty, ..*f.local(local) }))
            }
            Home::Nowhere => Store::Nowhere,
        }
    }

    /// The planned local and the offset that `address` points at.
    fn split_at(&self, f: &Function, address: Value) -> Option<(Local, u64)> {
        // A value made here is never the address of a planned local, nor is one that replaced a load.
        let (local, offset) =
            local_at(f, self.alias, Some(address).filter(|address| address.index() < self.alias.places.len())?)?;
        self.parts[local].is_some().then_some((local, offset as u64))
    }

    /// What lies `distance` bytes from `address`, and how many bytes of it follow.
    fn end_at(&self, f: &Function, address: Value, distance: u64) -> (End, u64) {
        let Some((local, offset)) = self.split_at(f, address) else {
            return (End::Outside(address, distance), u64::MAX);
        };
        let (offset, parts) = (offset + distance, self.parts[local].as_deref().unwrap_or_default());
        let Some(&(part, store)) =
            parts.get(parts.partition_point(|(part, _)| part.end <= offset)).filter(|(part, _)| part.start <= offset)
        else {
            return (End::Nowhere, u64::MAX);
        };
        let end = match store {
            Store::Register(variable, ty) => End::Register(variable, ty, offset > part.start),
            Store::Memory(local) => End::Part(local, offset - part.start),
            Store::Nowhere => End::Nowhere,
        };
        (end, part.end - offset)
    }

    fn rewrite_access(&mut self, f: &mut Function, instruction: Value) {
        if !f.operands(instruction).iter().any(|&operand| self.split_at(f, operand).is_some()) {
            return;
        }
        let operands = SmallVec::<[Value; 4]>::from_slice(f.operands(instruction));
        let moved = match f.opcode(instruction) {
            Opcode::LOAD => Some(f.ty(instruction)),
            Opcode::STORE => Some(f.ty(operands[1])),
            _ => None,
        };
        if let Some(ty) = moved.filter(|&ty| f.tables().is_word(ty)) {
            return self.rewrite_scalar(f, instruction, &operands, ty);
        }
        if let Some(size) = bulk::copy_size(f, instruction).or(bulk::clear_size(f, instruction)) {
            self.transfer(f, instruction, operands[0], operands.get(1).copied(), size);
            return bulk::erase_write(f, instruction);
        }
        for (index, &operand) in operands.iter().enumerate() {
            if self.split_at(f, operand).is_some() {
                let end = self.end_at(f, operand, 0).0;
                let address = address_of(&mut f.before(instruction), end);
                bulk::redirect(f, instruction, index, address);
            }
        }
    }

    fn rewrite_scalar(&mut self, f: &mut Function, instruction: Value, operands: &[Value], ty: Type) {
        let end = if f.size_of(ty) == 0 { End::Nowhere } else { self.end_at(f, operands[0], 0).0 };
        let block = f.block_of(instruction);
        match (end, operands.get(1)) {
            (End::Part(..), _) => {
                let address = address_of(&mut f.before(instruction), end);
                bulk::redirect(f, instruction, 0, address);
            }
            (_, Some(&value)) => {
                let mut b = f.before(instruction);
                let is_byte = b.size_of(ty) == 1;
                let value = if is_byte {
                    self.narrow.get_or_insert_with(|| b.analysis()).truncate(&mut b, value)
                } else {
                    value
                };
                self.write(&mut b, block, end, value);
                bulk::erase_write(f, instruction);
            }
            (_, None) => {
                let value = self.read(&mut f.before(instruction), block, end, ty);
                f.replace(instruction, value);
            }
        }
    }

    /// Rewrites a copy, or a clear, one piece at a time.
    fn transfer(&mut self, f: &mut Function, instruction: Value, destination: Value, source: Option<Value>, size: u64) {
        let block = f.block_of(instruction);
        let mut b = f.before(instruction);
        let mut done = 0;
        while done < size {
            let (to, room) = self.end_at(&b, destination, done);
            let (from, left) = source.map_or((End::Zero, u64::MAX), |source| self.end_at(&b, source, done));
            let piece = room.min(left).min(size - done);
            match (to, from) {
                (End::Nowhere, _) | (_, End::Nowhere) => {}
                (End::Register(..), _) | (_, End::Register(..)) => {
                    done +=
                        self.transfer_register(&mut b, block, [destination, source.unwrap_or(Value::NONE)], done, size);
                    continue;
                }
                (_, End::Zero) => {
                    let address = address_of(&mut b, to);
                    b.clear(address, piece);
                }
                _ => {
                    let (to, from) = (address_of(&mut b, to), address_of(&mut b, from));
                    b.copy(to, from, piece);
                }
            }
            done += piece;
        }
    }

    /// Moves the bytes at `done`, where one end is a register, and returns how many it moved. Where
    /// the two ends are cut differently it goes a byte at a time.
    fn transfer_register(
        &mut self,
        b: &mut Builder,
        block: Block,
        [destination, source]: [Value; 2],
        done: u64,
        size: u64,
    ) -> u64 {
        let (to, room) = self.end_at(b, destination, done);
        let (from, left) = source.get().map_or((End::Zero, u64::MAX), |source| self.end_at(b, source, done));
        if room.min(left).min(size - done) >= 8 {
            let ty =
                [to, from].into_iter().find_map(|end| if let End::Register(_, ty, _) = end { Some(ty) } else { None });
            let value = self.read(b, block, from, ty.unwrap_or(Type::U64));
            self.write(b, block, to, value);
            return 8;
        }
        let byte = self.read_byte(b, block, from, left - 1);
        self.write_byte(b, block, to, room - 1, byte);
        1
    }

    fn read(&mut self, b: &mut Builder, block: Block, from: End, ty: Type) -> Value {
        match from {
            End::Register(.., true) => {
                let byte = self.read_byte(b, block, from, 0);
                b.coerce(byte, ty)
            }
            End::Register(variable, ..) => {
                let value = self.ssa.current(b, variable, block);
                b.coerce(value, ty)
            }
            End::Zero | End::Nowhere => b.word(ty, 0),
            End::Part(..) | End::Outside(..) => {
                let address = address_of(b, from);
                b.load(ty, address)
            }
        }
    }

    fn write(&mut self, b: &mut Builder, block: Block, to: End, value: Value) {
        match to {
            End::Register(.., true) => self.write_byte(b, block, to, 0, value),
            End::Register(variable, ty, _) => {
                let value = b.coerce(value, ty);
                self.ssa.define(variable, block, value);
            }
            End::Zero | End::Nowhere => {}
            End::Part(..) | End::Outside(..) => {
                let address = address_of(b, to);
                b.store(address, value);
            }
        }
    }

    /// The byte at `from`, which has `below` more bytes after it if it is part of a register.
    fn read_byte(&mut self, b: &mut Builder, block: Block, from: End, below: u64) -> Value {
        let End::Register(variable, ty, _) = from else { return self.read(b, block, from, Type::U8) };
        if b.size_of(ty) == 1 {
            return self.read(b, block, from, Type::U8);
        }
        let word = self.read(b, block, End::Register(variable, ty, false), Type::U64);
        let word = shift(b, Opcode::RSH, word, below);
        let mask = b.u64(0xff);
        let byte = b.binary(Opcode::AND, word, mask);
        b.coerce(byte, Type::U8)
    }

    fn write_byte(&mut self, b: &mut Builder, block: Block, to: End, below: u64, byte: Value) {
        let End::Register(variable, ty, _) = to else { return self.write(b, block, to, byte) };
        let whole = End::Register(variable, ty, false);
        if b.size_of(ty) == 1 {
            return self.write(b, block, whole, byte);
        }
        let (old, mask) = (self.read(b, block, whole, Type::U64), b.u64(!(0xff << (8 * below))));
        let others = b.binary(Opcode::AND, old, mask);
        let byte = b.coerce(byte, Type::U64);
        let placed = shift(b, Opcode::LSH, byte, below);
        let word = b.binary(Opcode::OR, others, placed);
        self.write(b, block, whole, word);
    }
}

fn shift(b: &mut Builder, direction: Opcode, word: Value, bytes: u64) -> Value {
    let bits = b.u64(8 * bytes);
    if bytes == 0 { word } else { b.binary(direction, word, bits) }
}

fn address_of(b: &mut Builder, end: End) -> Value {
    match end {
        End::Part(local, offset) => {
            let start = b.get_local(local);
            b.offset(start, offset as i64)
        }
        End::Outside(address, distance) => bulk::shifted(b, address, distance as i64),
        // No byte is touched through it, so any address serves.
        End::Register(..) | End::Zero | End::Nowhere => b.u64(0),
    }
}
