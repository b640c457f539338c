//! Enough knowledge of memory to avoid most temporaries, with no analysis to wait for.
//!
//! A local or an exclusive parameter is *private* if its address is only ever used to reach it.
//! Nothing else can then touch it. Every question that a short scan cannot settle gets the safe answer.

use swayopt_plugin::{
    Access, Block, Effects, Function, GlobalKind, Handle, Opcode, Param, ParamFlags, SideTable, Use, Value,
};

/// How many instructions a scan looks at.
pub const SCAN_LIMIT: usize = 96;
/// An address derived in more steps than this counts as escaped.
const DERIVATION_LIMIT: u32 = 24;
/// How far an address is followed back. It is well above `DERIVATION_LIMIT`, so that an address
/// in a private object is always traced to it.
const TRACE_LIMIT: usize = 64;

/// What an address points into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Object {
    /// A local, or an exclusive parameter numbered after the locals.
    Owned(usize),
    /// Memory that nothing writes.
    ReadOnly,
    /// Whatever this value points at.
    Behind(Value),
}

/// A range of bytes.
#[derive(Clone, Copy)]
pub struct Place {
    pub object: Object,
    /// The value that the address is derived from.
    pub base: Value,
    pub offset: Option<i64>,
    pub size: u64,
}

/// How an owned object is used.
#[derive(Clone, Default)]
pub struct Usage {
    pub escapes: bool,
    pub reads: u32,
    pub writes: u32,
    /// Whether some write has an unknown range, or may leave part of its range as it was.
    pub has_vague_write: bool,
    /// The block of one of the writes.
    pub written_in: Block,
    pub written_in_many_blocks: bool,
    /// The highest position of a write.
    last_write: u32,
    /// The values that give its address.
    pub addresses: Vec<Value>,
    is_complete: bool,
}

pub struct Memory {
    usages: Vec<Usage>,
    local_bound: usize,
    /// The order of the instructions. Newer ones count as last.
    positions: SideTable<Value, u32>,
}

/// The exclusive parameter that the argument at `at` goes to.
fn exclusive_param(f: &Function, at: Use) -> Option<Param> {
    let callee = f.as_call(f.user(at))?;
    let param = *f.tables().signature(callee).params.get(f.operand_index(at))?;
    param.flags.contains(ParamFlags::EXCLUSIVE).then_some(param)
}

/// The address that `value` is derived from, with the distance if that is constant.
fn derivation(f: &Function, value: Value) -> Option<(Value, Option<i64>)> {
    match f.address_step(value) {
        Some((base, distance)) => Some((base, Some(distance))),
        None => (f.opcode(value) == Opcode::GET_ELEM_PTR).then(|| (f.operand(value, 0), None)),
    }
}

impl Memory {
    pub fn of(f: &Function) -> Self {
        let local_bound = f.local_bound();
        let mut usages = vec![Usage::default(); local_bound + f.params().len()];
        let mut positions = SideTable::filled(f.value_bound(), u32::MAX);
        for (instruction, position) in f.all_instructions().zip(0..) {
            positions[instruction] = position;
            if let Some(local) = f.as_local(instruction) {
                usages[local.index()].addresses.push(instruction);
            }
        }
        usages[local_bound..].iter_mut().zip(f.params()).for_each(|(usage, &param)| usage.addresses.push(param));
        Self { usages, local_bound, positions }
    }

    /// The `size` bytes at `address`.
    pub fn place(&self, f: &Function, address: Value, size: u64) -> Place {
        let (mut base, mut offset) = (address, Some(0));
        for _ in 0..TRACE_LIMIT {
            let Some((source, distance)) = derivation(f, base) else { break };
            (base, offset) = (source, offset.zip(distance).map(|(a, b)| a + b));
        }
        let index = f.imm(base) as usize;
        let is_fixed_global = |global| f.tables().global(global).kind != GlobalKind::MUTABLE;
        let object = match f.opcode(base) {
            _ if f.as_local(base).is_some_and(|local| f.local(local).fixed_value().is_some()) => Object::ReadOnly,
            // A decoder writes a configurable, but only through its parameter.
            _ if f.as_global(base).is_some_and(is_fixed_global) => Object::ReadOnly,
            Opcode::GET_LOCAL if index < self.local_bound => Object::Owned(index),
            // Temporaries that are newer than this table are numbered after the parameters.
            Opcode::GET_LOCAL => Object::Owned(self.usages.len() + index),
            Opcode::ARG
                if f.block_of(base) == f.entry()
                    && f.signature().params[index].flags.contains(ParamFlags::EXCLUSIVE) =>
            {
                Object::Owned(self.local_bound + index)
            }
            _ => Object::Behind(base),
        };
        Place { object, base, offset, size }
    }

    /// How `object` is used, if it is private.
    pub fn private_usage(&mut self, f: &Function, object: Object) -> Option<&Usage> {
        let Object::Owned(index) = object else { return None };
        let usage = self.usages.get_mut(index)?;
        if !std::mem::replace(&mut usage.is_complete, true) {
            usage.escapes = usage.follow_uses(f, &self.positions).is_none();
        }
        (!usage.escapes).then_some(usage)
    }

    /// Notes that the copy between two private objects is gone, and that `addresses` give `kept` in
    /// place of `gone`.
    pub fn note_merged(&mut self, gone: Object, kept: Object, addresses: Vec<Value>) {
        let (Object::Owned(gone), Object::Owned(kept)) = (gone, kept) else { return };
        let Usage { reads, writes, .. } = self.usages[gone];
        let kept = &mut self.usages[kept];
        kept.reads = kept.reads + reads - 1;
        kept.writes = kept.writes + writes - 1;
        kept.addresses.extend(addresses);
    }

    /// Whether `a` and `b` may share a byte.
    pub fn may_overlap(&mut self, f: &Function, a: Place, b: Place) -> bool {
        match (a.object, b.object) {
            (Object::ReadOnly, _) | (_, Object::ReadOnly) => false,
            _ if a.object == b.object => a.offset.zip(b.offset).is_none_or(|(start_a, start_b)| {
                let (first, gap) = (if start_a <= start_b { a } else { b }, start_a.abs_diff(start_b));
                gap < first.size
            }),
            (Object::Owned(_), Object::Owned(_)) => false,
            _ => self.private_usage(f, a.object).is_none() && self.private_usage(f, b.object).is_none(),
        }
    }

    /// Whether `instruction` may write `place`, or with `or_read` touch it at all.
    pub fn may_touch(&mut self, f: &Function, instruction: Value, place: Place, or_read: bool) -> bool {
        let effects = f.effects(instruction);
        let (named, any) = match or_read {
            true => {
                (Effects::WRITES_MEMORY | Effects::READS_MEMORY, Effects::WRITES_ANY_MEMORY | Effects::READS_ANY_MEMORY)
            }
            false => (Effects::WRITES_MEMORY, Effects::WRITES_ANY_MEMORY),
        };
        // Freeing stack space ends the life of what is there.
        if effects.intersects(any | Effects::MOVES_STACK) && self.private_usage(f, place.object).is_none() {
            return true;
        }
        if let Some(callee) = f.as_call(instruction) {
            return f.operands(instruction).iter().zip(&f.tables().signature(callee).params).any(|(&arg, param)| {
                let size = f.tables().pointee(param.ty).map_or(Access::UNKNOWN_SIZE, |ty| f.size_of(ty));
                param.flags.contains(ParamFlags::EXCLUSIVE) && self.may_overlap(f, self.place(f, arg, size), place)
            });
        }
        effects.intersects(named)
            && (f.accesses(instruction).iter().filter(|access| or_read || access.writes))
                .any(|access| self.may_overlap(f, self.accessed(f, access), place))
    }

    /// The bytes that `access` covers.
    pub fn accessed(&self, f: &Function, access: &Access) -> Place {
        let place = self.place(f, access.pointer, access.size);
        Place { offset: place.offset.and_then(|offset| offset.checked_add_unsigned(access.offset)), ..place }
    }

    /// Whether the memory that `load` read is sure to hold the same when `user` is reached.
    pub fn still_holds(&mut self, f: &Function, load: Value, user: Value) -> bool {
        let place = self.place(f, f.operand(load, 0), f.size_of(f.ty(load)));
        if place.object == Object::ReadOnly || f.next(load) == Some(user) {
            return true;
        }
        // No path from the load to a use meets a write without meeting the load again.
        let (block, position) = (f.block_of(load), self.positions[load]);
        let is_settled = |usage: &Usage| match usage.written_in {
            _ if usage.written_in_many_blocks => false,
            written_in if written_in == block => position != u32::MAX && usage.last_write < position,
            written_in => written_in == Block::NONE || written_in == f.entry(),
        };
        if self.private_usage(f, place.object).is_some_and(is_settled) {
            return true;
        }
        let mut between = std::iter::successors(f.next(load), |&instruction| f.next(instruction)).take(SCAN_LIMIT);
        // A caller may have aimed an unknown address at this very frame, to have two reads differ.
        let is_unknown = matches!(place.object, Object::Behind(_));
        let mut interferes = |next: Value| {
            (is_unknown && f.effects(next).intersects(Effects::ANY_WRITE)) || self.may_touch(f, next, place, false)
        };
        f.block_of(user) == block && between.find(|&next| next == user || interferes(next)) == Some(user)
    }
}

impl Usage {
    /// Counts the reads and writes; `None` if the address escapes.
    fn follow_uses(&mut self, f: &Function, positions: &SideTable<Value, u32>) -> Option<()> {
        let mut pending: Vec<_> = self.addresses.iter().map(|&address| (address, 0, true)).collect();
        while let Some((address, depth, is_exact)) = pending.pop() {
            for at in f.uses(address) {
                let (user, index) = (f.user(at), f.operand_index(at));
                let position = positions[user];
                let derived = derivation(f, user).filter(|&(base, _)| base == address);
                if let Some((_, distance)) = derived.filter(|_| index == 0 || f.opcode(user) == Opcode::ADD) {
                    (depth < DERIVATION_LIMIT).then_some(())?;
                    pending.push((user, depth + 1, is_exact && distance.is_some()));
                    if f.opcode(user) == Opcode::INIT_AGGR {
                        self.note_write(f.block_of(user), position, is_exact);
                    }
                } else if let Some(param) = exclusive_param(f, at) {
                    let is_result = param.flags.contains(ParamFlags::RESULT);
                    self.reads += u32::from(!is_result);
                    self.note_write(f.block_of(user), position, is_exact && is_result);
                } else {
                    f.only_addresses(at).then_some(())?;
                    for access in f.accesses(user).iter().filter(|access| access.operand as usize == index) {
                        match access.writes {
                            true => self.note_write(f.block_of(user), position, is_exact && access.definite),
                            false => self.reads += 1,
                        }
                    }
                }
            }
        }
        Some(())
    }

    fn note_write(&mut self, block: Block, position: u32, is_exact: bool) {
        self.written_in_many_blocks |= self.writes > 0 && self.written_in != block;
        self.written_in = block;
        self.last_write = self.last_write.max(position);
        self.has_vague_write |= !is_exact;
        self.writes += 1;
    }
}
