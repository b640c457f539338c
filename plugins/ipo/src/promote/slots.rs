//! The words and bytes that a function reaches through one pointer parameter.

use swayopt_plugin::*;

use crate::fingerprint::is_transparent;

/// More slots than this never fit the argument registers.
const SLOT_LIMIT: usize = 6;
/// The longest copy that is taken as words.
const COPY_LIMIT: u64 = 24;

/// A word or a byte of the pointee.
#[derive(Clone, Debug)]
pub struct Slot {
    pub offset: i64,
    /// `u64` or `u8`.
    pub ty: Type,
    pub reads: Vec<Value>,
    pub writes: Vec<Value>,
}

impl Slot {
    pub fn end(&self) -> i64 {
        self.offset + if self.ty == Type::U8 { 1 } else { 8 }
    }

    /// Whether some path reads the slot, or returns, before it is written.
    pub fn needs_input(&self, body: &Body) -> bool {
        let mut role = SideTable::<Value, Option<bool>>::new(body.value_bound());
        self.writes.iter().for_each(|&write| role[write] = Some(false));
        self.reads.iter().for_each(|&read| role[read] = Some(true));
        let mut is_seen = SideTable::<Block, bool>::new(body.block_bound());
        let mut waiting = vec![body.entry()];
        while let Some(block) = waiting.pop() {
            match body.instructions(block).find_map(|instruction| role[instruction]) {
                Some(true) => return true,
                Some(false) => {}
                None if body.opcode(body.terminator(block)) == Opcode::RET => return true,
                None => {
                    waiting.extend(body.successors(block).filter(|&next| !std::mem::replace(&mut is_seen[next], true)))
                }
            }
        }
        false
    }
}

/// All that a function does with a parameter.
#[derive(Debug, Default)]
pub struct Usage {
    /// Disjoint, in order of offset.
    pub slots: Vec<Slot>,
    /// The copies among the slots' reads and writes, each with its operand that is the parameter's.
    pub copies: Vec<(Value, usize)>,
    /// The other ranges that it reads or writes.
    pub others: Vec<std::ops::Range<i64>>,
}

impl Usage {
    /// The usage of `param`, unless it is used for more than accesses at constant offsets.
    pub fn of(f: &Function<'_>, param: Value) -> Option<Self> {
        let mut usage = Self::default();
        let mut waiting = vec![(param, 0)];
        while let Some((pointer, offset)) = waiting.pop() {
            for at in f.uses(pointer) {
                let user = f.user(at);
                match f.address_step(user) {
                    Some((_, distance)) if is_transparent(f, user) => waiting.push((user, offset + distance)),
                    _ if f.only_addresses(at) && f.opcode(user) != Opcode::CALL => usage.add_use(f, at, offset)?,
                    _ => return None,
                }
            }
        }
        usage.slots.sort_by_key(|slot| slot.offset);
        let is_disjoint = usage.slots.windows(2).all(|pair| pair[0].end() <= pair[1].offset);
        (is_disjoint && usage.slots.first()?.offset >= 0).then_some(usage)
    }

    fn add_use(&mut self, f: &Function<'_>, at: Use, offset: i64) -> Option<()> {
        let (user, index) = (f.user(at), f.operand_index(at));
        let is_copy = matches!(f.opcode(user), Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES);
        let is_scalar = match f.opcode(user) {
            Opcode::LOAD => f.tables().is_word(f.ty(user)),
            Opcode::STORE => f.tables().is_word(f.ty(f.operand(user, 1))),
            _ => false,
        };
        let accesses = f.accesses(user);
        let mut own = accesses.iter().filter(|access| access.operand as usize == index).peekable();
        own.peek()?;
        for access in own {
            if is_scalar {
                self.add_slot(offset, if access.size == 1 { Type::U8 } else { Type::U64 }, user, access.writes)?;
            } else if is_copy && access.size % 8 == 0 && access.size <= COPY_LIMIT {
                if self.copies.iter().any(|&(copy, _)| copy == user) {
                    return None;
                }
                self.copies.push((user, index));
                for word in (0..access.size as i64).step_by(8) {
                    self.add_slot(offset + word, Type::U64, user, access.writes)?;
                }
            } else {
                let start = offset.checked_add_unsigned(access.offset)?;
                self.others.push(start..start.saturating_add_unsigned(access.size));
            }
        }
        Some(())
    }

    fn add_slot(&mut self, offset: i64, ty: Type, user: Value, writes: bool) -> Option<()> {
        let known = self.slots.iter().position(|slot| slot.offset == offset && slot.ty == ty);
        let place = known.unwrap_or(self.slots.len());
        if known.is_none() {
            self.slots.push(Slot { offset, ty, reads: Vec::new(), writes: Vec::new() });
        }
        let slot = &mut self.slots[place];
        if writes { &mut slot.writes } else { &mut slot.reads }.push(user);
        (place < SLOT_LIMIT).then_some(())
    }
}
