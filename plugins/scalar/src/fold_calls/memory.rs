//! The memory of an evaluated call. Each method gives nothing where the evaluation has to stop.

use std::collections::BTreeMap;

use swayopt_plugin::*;

use crate::contents::{Contents, Word};

/// The largest constant that is unpacked, and the longest read or write.
pub const SIZE_LIMIT: u64 = 512;

/// A byte of the object with this index.
#[derive(Clone, Copy, PartialEq)]
pub struct Address {
    pub object: usize,
    pub offset: u64,
}

/// Nothing stands for a byte that was never written.
pub type Byte = Option<u8>;

struct Object {
    size: u64,
    written: BTreeMap<u64, Byte>,
    is_writable: bool,
    /// Its index in the caller's [`Alias::objects`], if the caller passed it.
    passed: Option<u32>,
}

pub struct Memory<'a, 'f> {
    caller: &'a Contents<'a, 'f>,
    call: Value,
    objects: Vec<Object>,
    /// How often the caller's code was searched for a value.
    pub searches: usize,
}

impl<'a, 'f> Memory<'a, 'f> {
    pub fn new(caller: &'a Contents<'a, 'f>, call: Value) -> Self {
        Self { caller, call, objects: Vec::new(), searches: 0 }
    }

    /// A new object of type `ty`.
    pub fn add(&mut self, tables: &Tables, ty: Type, initial: Constant, is_writable: bool) -> Option<Address> {
        let size = tables.size_of(ty);
        let image = match initial.get() {
            Some(constant) => (size <= SIZE_LIMIT).then(|| tables.constant_image(constant))??,
            None => Vec::new(),
        };
        let written = (0..).zip(image.into_iter().map(Some)).collect();
        self.objects.push(Object { size, written, is_writable, passed: None });
        Some(Address { object: self.objects.len() - 1, offset: 0 })
    }

    /// The address that the caller passes as `argument`.
    pub fn import(&mut self, argument: Value) -> Option<Address> {
        let (f, alias) = (self.caller.f, &self.caller.alias);
        let place = Some(alias.place(f, argument)).filter(|place| place.base == Value::NONE)?;
        let origin = alias.object(place.region(1));
        let (ty, is_writable) = match origin.kind {
            ObjectKind::LOCAL => {
                let local = f.local(Local(origin.handle));
                (local.ty, local.fixed_value().is_none())
            }
            ObjectKind::GLOBAL => (f.tables().global(Global(origin.handle)).ty, false),
            _ => return None,
        };
        let passed = Some(place.object);
        let object = self.objects.iter().position(|object| object.passed == passed).unwrap_or_else(|| {
            self.objects.push(Object { size: f.size_of(ty), written: BTreeMap::new(), is_writable, passed });
            self.objects.len() - 1
        });
        Some(Address { object, offset: u64::try_from(place.offset).ok()? })
    }

    fn within(&self, at: Address, size: u64) -> Option<std::ops::Range<u64>> {
        let end =
            at.offset.checked_add(size).filter(|&end| size <= SIZE_LIMIT && end <= self.objects[at.object].size)?;
        Some(at.offset..end)
    }

    pub fn read(&mut self, at: Address, size: u64) -> Option<Vec<Byte>> {
        let (range, object) = (self.within(at, size)?, &self.objects[at.object]);
        let mut bytes = Vec::new();
        while let Some(offset) = Some(range.start + bytes.len() as u64).filter(|offset| range.contains(offset)) {
            let (None, Some(passed)) = (object.written.get(&offset), object.passed) else {
                bytes.push(object.written.get(&offset).copied().flatten());
                continue;
            };
            let is_whole_word = offset + 8 <= range.end && object.written.range(offset..offset + 8).next().is_none();
            let place = Place { object: passed, base: Value::NONE, offset: offset as i64 };
            let mut search = |size: u64| {
                self.searches += 1;
                let Some(Word::Constant(word)) = self.caller.read(place, size, self.call) else { return None };
                Some(word.to_be_bytes().into_iter().skip(8 - size as usize).map(Some))
            };
            bytes.extend(is_whole_word.then(|| search(8)).flatten().or_else(|| search(1))?);
        }
        Some(bytes)
    }

    /// As [`Self::read`], where every byte must have been written.
    pub fn read_written(&mut self, at: Address, size: u64) -> Option<Vec<u8>> {
        self.read(at, size)?.into_iter().collect()
    }

    pub fn write(&mut self, at: Address, bytes: impl ExactSizeIterator<Item = Byte>) -> Option<()> {
        let range = self.within(at, bytes.len() as u64)?;
        let object = &mut self.objects[at.object];
        object.is_writable.then(|| object.written.extend(range.zip(bytes)))
    }

    /// Each run of bytes that was written to a local of the caller.
    pub fn results(&self) -> Vec<(Local, u64, Vec<u8>)> {
        let mut runs = Vec::<(Local, u64, Vec<u8>)>::new();
        for object in &self.objects {
            let Some(passed) = object.passed else { continue };
            let local = Local(self.caller.alias.objects[passed as usize].handle);
            for (&offset, byte) in &object.written {
                let byte = byte.unwrap_or(0);
                match runs
                    .last_mut()
                    .filter(|(last, start, bytes)| *last == local && start + bytes.len() as u64 == offset)
                {
                    Some((.., bytes)) => bytes.push(byte),
                    None => runs.push((local, offset, vec![byte])),
                }
            }
        }
        runs
    }
}
