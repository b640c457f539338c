//! `merge-bytes`: handles a word as a word where the program takes it apart into bytes.
//!
//! Eight byte stores of constants, or of the bytes of one word in order, become one store. A word
//! that is shifted together from four to eight adjacent byte loads is read at once, and one that is put
//! together from its own bytes is itself. It does nothing for little-endian order, which the VM lacks.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use swayopt_plugin::*;

use crate::edits::{arithmetic_with, split_pointer, word_operands};

pub const PASS: Pass = Pass::function("merge-bytes", "Join loads, stores and shifts of adjacent bytes", run)
    .category("scalar")
    .requires(&[Postorder::NAME])
    .followed_by(&["instcombine"]);

/// Where one byte of a word comes from.
#[derive(Clone, Copy, PartialEq)]
enum Byte {
    Constant(u8),
    /// Of this word, counting from its least significant.
    Part(Value, usize),
}

/// The least significant first.
type Bytes = [Byte; 8];

/// From this many bytes on, a copy is cheaper than loads and shifts.
const SHORTEST_COPY: usize = 4;

const ZERO: Byte = Byte::Constant(0);

#[derive(Default)]
struct Merger {
    /// The bytes of the shifts, masks and unions seen so far.
    traced: FxHashMap<Value, Bytes>,
    /// Each byte load, with the number of the stretch without writes that it stands in.
    loads: FxHashMap<Value, usize>,
    stretch: usize,
    /// The byte stores to one base that nothing has read yet, by distance.
    stores: BTreeMap<i64, Value>,
    base: Value,
}

fn run(f: &mut Function) {
    let is_byte_work = |value| matches!(f.opcode(value), Opcode::OR) || is_byte_store(f, value);
    if !f.all_instructions().any(is_byte_work) || f.moves_stack() {
        return;
    }
    let mut merger = Merger::default();
    for block in f.analysis::<Postorder>().reversed() {
        let mut next = f.first(block);
        while let Some(instruction) = next {
            next = f.next(instruction);
            merger.visit(f, instruction);
        }
    }
}

fn is_byte_store(f: &Function, value: Value) -> bool {
    f.matches(value, Opcode::STORE).is_some_and(|[_, stored]| matches!(f.ty(stored), Type::U8 | Type::BOOL))
}

fn is_byte_load(f: &Function, value: Value) -> bool {
    f.opcode(value) == Opcode::LOAD && matches!(f.ty(value), Type::U8 | Type::BOOL)
}

/// The number in the `count` bytes at `address`. Bytes beyond them may not be readable, so fewer than
/// eight go by way of a local.
fn load_bytes(b: &mut Builder, address: Value, count: usize) -> Value {
    if count == 8 {
        return b.load(Type::U64, address);
    }
    let (local, zero) = (b.add_local("bytes", Type::U64), b.u64(0));
    let word = b.get_local(local);
    b.store(word, zero);
    let end = b.offset(word, 8 - count as i64);
    b.copy(end, address, count as u64);
    b.load(Type::U64, word)
}

impl Merger {
    fn visit(&mut self, f: &mut Function, instruction: Value) {
        let effects = f.effects(instruction);
        self.stretch += usize::from(effects.intersects(Effects::ANY_WRITE | Effects::CONTROL));
        if is_byte_store(f, instruction) {
            return self.add_store(f, instruction);
        }
        if effects.intersects(Effects::ANY_READ | Effects::ANY_WRITE | Effects::CONTROL) {
            self.stores.clear();
        }
        if is_byte_load(f, instruction) {
            self.loads.insert(instruction, self.stretch);
        } else if let Some(bytes) = self.trace(f, instruction) {
            let is_union = f.opcode(instruction) == Opcode::OR && !effects.contains(Effects::FEEDS_STATUS);
            let whole = is_union.then(|| self.rebuild(f, instruction, bytes)).flatten();
            let Some(whole) = whole else {
                self.traced.insert(instruction, bytes);
                return;
            };
            if f.opcode(whole) == Opcode::AND {
                self.traced.insert(whole, bytes);
            }
            let operands = f.operands(instruction).to_vec();
            f.replace_word(instruction, whole);
            operands.into_iter().for_each(|operand| f.erase_if_dead(operand));
        }
    }

    fn bytes(&self, f: &Function, value: Value) -> Bytes {
        let value = f.strip_casts(value);
        if let Some(word) = f.as_word(value) {
            return word.to_le_bytes().map(Byte::Constant);
        }
        self.traced.get(&value).copied().unwrap_or_else(|| {
            let possible = f.bounds(value).bits.to_le_bytes();
            std::array::from_fn(|index| if possible[index] == 0 { ZERO } else { Byte::Part(value, index) })
        })
    }

    /// The bytes of `value`, if it only moves or selects whole bytes.
    fn trace(&self, f: &Function, value: Value) -> Option<Bytes> {
        let opcode = Some(f.opcode(value))
            .filter(|&opcode| matches!(opcode, Opcode::AND | Opcode::OR | Opcode::LSH | Opcode::RSH))?;
        let [left, right] = word_operands(f, value)?;
        let (a, b) = (self.bytes(f, left), self.bytes(f, right));
        let shift = f.as_word(right).filter(|count| count % 8 == 0 && *count < 64).map(|count| count as usize / 8);
        let mut bytes = [ZERO; 8];
        for (index, byte) in bytes.iter_mut().enumerate() {
            *byte = match (opcode, a[index], b[index]) {
                (Opcode::LSH, ..) => index.checked_sub(shift?).map_or(ZERO, |from| a[from]),
                (Opcode::RSH, ..) => a.get(index + shift?).copied().unwrap_or(ZERO),
                (Opcode::AND, ZERO, _) | (Opcode::AND, _, ZERO) => ZERO,
                (Opcode::AND, kept, Byte::Constant(u8::MAX)) | (Opcode::OR, kept, ZERO) | (Opcode::OR, ZERO, kept) => {
                    kept
                }
                _ => return None,
            };
        }
        Some(bytes)
    }

    /// The word with these `bytes` in one instruction, built before `at`.
    fn rebuild(&self, f: &mut Function, at: Value, bytes: Bytes) -> Option<Value> {
        let source =
            bytes.iter().find_map(|byte| if let Byte::Part(source, _) = *byte { Some(source) } else { None })?;
        // Bytes that were traced may have gone with the last word that was made of them.
        if bytes.iter().any(|byte| matches!(*byte, Byte::Part(source, _) if f.is_erased(source))) {
            return None;
        }
        if bytes.iter().enumerate().all(|(index, &byte)| byte == ZERO || byte == Byte::Part(source, index)) {
            let mask = u64::from_le_bytes(bytes.map(|byte| if byte == ZERO { 0 } else { u8::MAX }));
            return Some(arithmetic_with(&mut f.before(at), Opcode::AND, source, mask));
        }
        let address = |byte: Byte| match byte {
            Byte::Part(load, 0)
                if self.loads.get(&load) == self.loads.get(&source) && self.loads.contains_key(&load) =>
            {
                Some(split_pointer(f, f.operand(load, 0)))
            }
            _ => None,
        };
        let count = bytes.iter().rposition(|&byte| byte != ZERO)? + 1;
        let (base, start) = address(bytes[count - 1])?;
        let is_adjacent =
            (0..count).all(|index| address(bytes[count - 1 - index]) == Some((base, start + index as i64)));
        let is_finished = || f.users(at).all(|user| !matches!(f.opcode(user), Opcode::OR | Opcode::LSH));
        (is_adjacent && (count == 8 || count >= SHORTEST_COPY && is_finished())).then(|| {
            let b = &mut f.before(source);
            let address = b.offset(base, start);
            load_bytes(b, address, count)
        })
    }

    fn add_store(&mut self, f: &mut Function, store: Value) {
        let (base, distance) = split_pointer(f, f.operand(store, 0));
        if std::mem::replace(&mut self.base, base) != base {
            self.stores.clear();
        }
        self.stores.insert(distance, store);
        // Stores come in ascending or in descending order.
        if self.merge_stores(f, distance - 7, store).is_none() {
            self.merge_stores(f, distance, store);
        }
    }

    /// Replaces the eight stores from `start` on by one, at the `latest` of them.
    fn merge_stores(&mut self, f: &mut Function, start: i64, latest: Value) -> Option<()> {
        let stores: Vec<_> = self.stores.range(start..start + 8).map(|(_, &store)| store).collect();
        let stores: [Value; 8] = stores.try_into().ok()?;
        let bytes = stores.map(|store| self.bytes(f, f.operand(store, 1))[0]);
        let word = match bytes[7] {
            Byte::Part(source, _) => {
                let is_whole = !f.is_erased(source) && bytes.into_iter().rev().eq(self.bytes(f, source));
                is_whole.then_some(source)?
            }
            Byte::Constant(_) => {
                let append = |word: u64, byte| {
                    if let Byte::Constant(low) = byte { Some(word << 8 | u64::from(low)) } else { None }
                };
                f.u64(bytes.into_iter().try_fold(0, append)?)
            }
        };
        let b = &mut f.before(latest);
        let (address, word) = (b.offset(self.base, start), b.coerce(word, Type::U64));
        b.store(address, word);
        for (distance, store) in (start..).zip(stores) {
            self.stores.remove(&distance);
            let (operands, unit) = (f.operands(store).to_vec(), f.word(Type::UNIT, 0));
            f.replace(store, unit);
            operands.into_iter().for_each(|operand| f.erase_if_dead(operand));
        }
        Some(())
    }
}
