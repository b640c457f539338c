//! A contract's storage slots.

use std::rc::Rc;

use ethnum::U256;
use rustc_hash::FxHashMap;

use super::{
    Bytes, Machine, Outcome, Step,
    memory::offset,
    word::{Cell, Word},
};

/// A pass may remove an unused read, and its trap with it.
const BAD_READ: Outcome = Outcome::Fault("read outside a storage slot");

/// The slots that are set.
#[derive(Clone, Debug, Default)]
pub struct Storage(FxHashMap<U256, Rc<[Cell]>>);

impl Storage {
    /// Reads the `*-storage_slots.json` that `forc build` writes.
    pub fn from_json(json: &[u8]) -> anyhow::Result<Self> {
        #[derive(serde::Deserialize)]
        struct Slot {
            key: String,
            value: String,
        }
        let mut storage = Self::default();
        for Slot { key, value } in serde_json::from_slice::<Vec<Slot>>(json)? {
            storage.insert(hex::FromHex::from_hex(key)?, &hex::decode(value)?);
        }
        Ok(storage)
    }

    /// Sets a slot.
    pub fn insert(&mut self, key: [u8; 32], value: &[u8]) {
        self.0.insert(U256::from_be_bytes(key), Cell::known(value).into());
    }
}

impl Machine<'_> {
    fn key(&mut self, address: Word) -> Step<U256> {
        self.id_at(address).map(U256::from_be_bytes)
    }

    /// `count` keys, from the one at `address` upwards.
    fn keys(&mut self, address: Word, count: Word) -> Step<Vec<U256>> {
        let (first, count) = (self.key(address)?, self.memory.decide(count));
        self.length(count.saturating_mul(64).into())?;
        if count > 1 << 16 {
            return Err(Outcome::Fault("out of gas"));
        }
        (0..count).map(|step| first.checked_add(step.into()).ok_or(Outcome::Fault("too many storage slots"))).collect()
    }

    fn slot(&self, key: U256) -> Step<Option<Rc<[Cell]>>> {
        self.context.frame.ok_or(Outcome::Fault("not in a contract"))?;
        Ok(self.storage.0.get(&key).cloned())
    }

    /// Sets or clears a slot, and tells whether it was set.
    fn set_slot(&mut self, key: U256, value: Option<Vec<Cell>>) -> Step<bool> {
        self.in_contract()?;
        let key_bytes = Bytes(Cell::known(&key.to_be_bytes()));
        let Some(value) = value else {
            self.emit("storage-clear", vec![key_bytes]);
            return Ok(self.storage.0.remove(&key).is_some());
        };
        let was_set = self.storage.0.insert(key, value.as_slice().into()).is_some();
        self.emit("storage-write", vec![key_bytes, Bytes(value)]);
        Ok(was_set)
    }

    /// Word `index` of a slot, and whether the slot is set.
    pub(super) fn load_word_slot(&mut self, key: Word, index: u64) -> Step<(Word, Word)> {
        let key = self.key(key)?;
        let Some(value) = self.slot(key)? else { return Ok((Word::ZERO, false.into())) };
        let cells = value.chunks_exact(8).nth(index as usize).ok_or(BAD_READ)?;
        Ok((Word::from_cells(cells), true.into()))
    }

    /// Gives whether the slot was unset.
    pub(super) fn store_word_slot(&mut self, word: Word, key: Word) -> Step<Word> {
        let (key, value) = (self.key(key)?, [&word.to_cells()[..], &[Cell::ZERO; 24]].concat());
        Ok((!self.set_slot(key, Some(value))?).into())
    }

    /// Gives whether all were set.
    pub(super) fn load_slots(&mut self, destination: Word, key: Word, count: Word) -> Step<Word> {
        let mut all_set = true;
        for (index, key) in (0..).zip(self.keys(key, count)?) {
            let value = self.slot(key)?;
            all_set &= value.is_some();
            let cells = Some(value.as_deref().unwrap_or(&[Cell::ZERO; 32])).filter(|cells| cells.len() == 32);
            self.memory.write(offset(destination, 32 * index), cells.ok_or(BAD_READ)?)?;
        }
        Ok(all_set.into())
    }

    /// Gives how many were unset.
    pub(super) fn store_slots(&mut self, source: Word, key: Word, count: Word) -> Step<Word> {
        let mut unset = 0;
        for (index, key) in (0..).zip(self.keys(key, count)?) {
            let value = self.bytes(offset(source, 32 * index), 32)?;
            unset += u64::from(!self.set_slot(key, Some(value.0))?);
        }
        Ok(unset.into())
    }

    /// Gives whether all were set.
    pub(super) fn clear_slots(&mut self, key: Word, count: Word) -> Step<Word> {
        let keys = self.keys(key, count)?;
        keys.into_iter().try_fold(true, |all_set, key| Ok(self.set_slot(key, None)? && all_set)).map(Word::from)
    }

    /// A slot, with `$err` set if it is unset.
    fn slot_or_error(&mut self, key: Word) -> Step<Option<Rc<[Cell]>>> {
        let key = self.key(key)?;
        let value = self.slot(key)?;
        self.status.set(0, value.is_none().into(), self.steps);
        Ok(value)
    }

    pub(super) fn read_slot(&mut self, destination: Word, key: Word, start: Word, length: Word) -> Step<Word> {
        let (start, length) = (self.memory.decide(start) as usize, self.length(length)? as usize);
        if let Some(value) = self.slot_or_error(key)? {
            self.memory.write(destination, value.get(start..start.saturating_add(length)).ok_or(BAD_READ)?)?;
        }
        Ok(Word::ZERO)
    }

    pub(super) fn slot_length(&mut self, key: Word) -> Step<Word> {
        Ok(self.slot_or_error(key)?.map_or(0, |value| value.len() as u64).into())
    }

    /// Replaces a slot, or with a `start` only those bytes of it. `u64::MAX` appends.
    pub(super) fn write_slot(&mut self, source: Word, key: Word, start: Option<Word>, length: Word) -> Step<Word> {
        let (key, Bytes(written)) = (self.key(key)?, self.bytes(source, length)?);
        let old = self.storage.0.get(&key).filter(|_| start.is_some()).cloned().unwrap_or_default();
        let start = match start.map_or(0, |start| self.memory.decide(start)) {
            u64::MAX => old.len(),
            start => start as usize,
        };
        let head = old.get(..start).ok_or(Outcome::Trap("write outside a storage slot"))?;
        let value = [head, &written, old.get(start + written.len()..).unwrap_or_default()].concat();
        self.set_slot(key, Some(value)).map(|_| Word::ZERO)
    }
}
