//! The VM's memory, with the bounds of every object in it.

use std::ops::Range;

use super::{
    Outcome, Step, Undefined,
    word::{Cell, ObjectId, Word},
};

const DATA_START: u64 = 1 << 12;
const STACK_START: u64 = 1 << 24;
const MEMORY_END: u64 = 1 << 26;
/// A cell takes eight bytes of ours, so each of data, stack and heap has a lower limit than in the VM.
const SEGMENT_LIMIT: u64 = 1 << 23;

#[derive(Clone, Copy)]
struct Object {
    start: u32,
    end: u32,
    live: bool,
}

/// What a call restores when it returns.
#[derive(Clone, Copy)]
pub(super) struct StackMark {
    cells: usize,
    objects: usize,
}

impl StackMark {
    pub fn address(self) -> u64 {
        STACK_START + self.cells as u64
    }
}

pub(super) struct Memory {
    /// The transaction's id and the base asset, which lie at address 0.
    header: Vec<Cell>,
    data: Vec<Cell>,
    stack: Vec<Cell>,
    /// Its last cell is the last of memory, and it reaches at least down to `heap_pointer`.
    heap: Vec<Cell>,
    /// The result of the last read that ran past its object.
    padded: Vec<Cell>,
    objects: Vec<Object>,
    stack_objects: Vec<ObjectId>,
    pub heap_pointer: Word,
    /// The bounds of what the running context may write: from this stack address up to this heap address.
    pub owned: Range<u64>,
    /// The first undefined thing that the run did.
    pub undefined: Option<Undefined>,
}

impl Memory {
    pub fn new(header: &[u8]) -> Self {
        let everything = Object { start: 0, end: MEMORY_END as u32, live: true };
        Self {
            header: Cell::known(header),
            data: Vec::new(),
            stack: Vec::new(),
            heap: Vec::new(),
            padded: Vec::new(),
            objects: vec![everything; 2],
            stack_objects: Vec::new(),
            heap_pointer: Word::partly(MEMORY_END, u64::MAX),
            owned: STACK_START..MEMORY_END,
            undefined: None,
        }
    }

    pub fn flag(&mut self, what: Undefined) {
        // A wild access is a fault in any program, so a lesser finding must not hide it.
        if self.undefined.is_none_or(|first| first == Undefined::Unspecified) {
            self.undefined = Some(what);
        }
    }

    /// The bits of `word`, on which the run is about to depend.
    #[inline]
    pub fn decide(&mut self, word: Word) -> u64 {
        if !word.is_specified() {
            self.flag(Undefined::Unspecified);
        }
        word.bits
    }

    fn add_object(&mut self, start: u64, size: u64) -> Word {
        self.objects.push(Object { start: start as u32, end: (start + size) as u32, live: true });
        Word::address(start, ObjectId(self.objects.len() as u32 - 1))
    }

    /// The length of a segment after it has gained `more` cells.
    pub fn grown(length: usize, more: u64) -> Step<usize> {
        match more.saturating_add(length as u64) {
            total @ ..=SEGMENT_LIMIT => Ok(total as usize),
            total if total < MEMORY_END => Err(Outcome::Unsupported("with more than 8 MiB of stack or heap".into())),
            _ => Err(Outcome::Fault("out of memory")),
        }
    }

    /// Adds read-only data. Like a local, it takes whole words.
    pub fn add_data(&mut self, cells: &[Cell]) -> Step<Word> {
        let (start, size) = (self.data.len(), cells.len().next_multiple_of(8) as u64);
        let end = Self::grown(start, size)?;
        self.data.extend_from_slice(cells);
        self.data.resize(end, Cell::UNWRITTEN);
        Ok(self.add_object(DATA_START + start as u64, size))
    }

    pub fn stack_pointer(&self) -> Word {
        Word::address(self.mark().address(), ObjectId::ANYWHERE)
    }

    pub fn extend_stack(&mut self, size: u64) -> Step<()> {
        self.stack.resize(Self::grown(self.stack.len(), size)?, Cell::UNWRITTEN);
        Ok(())
    }

    pub fn shrink_stack(&mut self, size: u64) -> Step<()> {
        let end = self.stack_pointer().bits.checked_sub(size).filter(|&end| end >= self.owned.start);
        self.stack.truncate((end.ok_or(Outcome::Fault("stack underflow"))? - STACK_START) as usize);
        Ok(())
    }

    /// Adds an unwritten object to the current frame.
    pub fn push(&mut self, size: u64) -> Step<Word> {
        let (start, size) = (self.stack_pointer().bits, size.checked_next_multiple_of(8).unwrap_or(u64::MAX));
        self.extend_stack(size)?;
        let address = self.add_object(start, size);
        self.stack_objects.push(address.object);
        Ok(address)
    }

    pub fn push_cells(&mut self, cells: &[Cell]) -> Step<Word> {
        let address = self.push(cells.len() as u64)?;
        self.write(address, cells)?;
        Ok(address)
    }

    pub fn mark(&self) -> StackMark {
        StackMark { cells: self.stack.len(), objects: self.stack_objects.len() }
    }

    pub fn release(&mut self, mark: StackMark) {
        self.stack.truncate(mark.cells);
        for object in self.stack_objects.drain(mark.objects..) {
            self.objects[object.0 as usize].live = false;
        }
    }

    /// Takes zeroed bytes from the heap, just below the last ones.
    pub fn allocate(&mut self, size: u64) -> Step<Word> {
        let used = Self::grown((MEMORY_END - self.heap_pointer.bits) as usize, size)?;
        if used > self.heap.len() {
            let added = used.next_power_of_two().max(256) - self.heap.len();
            self.heap.splice(..0, std::iter::repeat_n(Cell::ZERO, added));
        }
        self.heap_pointer = self.add_object(MEMORY_END - used as u64, size);
        Ok(self.heap_pointer)
    }

    /// The number of bytes from `address` to the end of its object.
    pub fn reach(&self, address: Word) -> u64 {
        let object = self.objects[address.object.0 as usize];
        let known = address.is_address() && address.object != ObjectId::ANYWHERE && object.live;
        if known && address.bits >= object.start.into() {
            u64::from(object.end).saturating_sub(address.bits)
        } else {
            0
        }
    }

    #[inline]
    fn cells(&mut self, address: Word, size: u64) -> Step<&mut [Cell]> {
        if size == 0 {
            return Ok(&mut []);
        }
        let (start, end) = (address.bits, address.bits.saturating_add(size));
        let object = self.objects[address.object.0 as usize];
        if !address.is_address() {
            if end > self.header.len() as u64 {
                self.flag(if address.is_specified() { Undefined::OutsideObject } else { Undefined::Unspecified });
            }
        } else if !object.live {
            self.flag(Undefined::Dangling);
            // The VM leaves a dead frame readable.
            let missing = end.saturating_sub(self.stack_pointer().bits);
            if missing <= SEGMENT_LIMIT {
                self.extend_stack(missing)?;
            }
        } else if start < object.start.into() || end > object.end.into() {
            self.flag(Undefined::OutsideObject);
        }
        let (base, segment) = match start {
            _ if start >= self.heap_pointer.bits => (MEMORY_END - self.heap.len() as u64, &mut self.heap),
            STACK_START.. => (STACK_START, &mut self.stack),
            DATA_START.. => (DATA_START, &mut self.data),
            _ => (0, &mut self.header),
        };
        match segment.get_mut((start - base) as usize..(end - base) as usize) {
            Some(cells) => Ok(cells),
            None => Err(Outcome::Fault("bad address")),
        }
    }

    #[inline]
    pub fn read(&mut self, address: Word, size: u64) -> Step<&[Cell]> {
        // The standard library decodes a string by reading its padding too, which may lie past the buffer.
        let reach = self.reach(address);
        if reach > 0 && (1..8).contains(&size.saturating_sub(reach)) {
            self.padded = self.cells(address, reach)?.to_vec();
            self.padded.resize(size as usize, Cell::UNWRITTEN);
            return Ok(&self.padded);
        }
        Ok(self.cells(address, size)?)
    }

    #[inline]
    pub fn writable(&mut self, address: Word, size: u64) -> Step<&mut [Cell]> {
        if size != 0 && !self.owned.contains(&address.bits) {
            return Err(Outcome::Fault("write to read-only memory"));
        }
        self.cells(address, size)
    }

    #[inline]
    pub fn write(&mut self, address: Word, cells: &[Cell]) -> Step<()> {
        self.writable(address, cells.len() as u64)?.copy_from_slice(cells);
        Ok(())
    }

    /// Loads a big-endian number of at most eight bytes.
    #[inline]
    pub fn load(&mut self, address: Word, size: u64) -> Step<Word> {
        self.read(address, size).map(Word::from_cells)
    }

    /// Stores the low `size` bytes of `word`.
    #[inline]
    pub fn store(&mut self, address: Word, word: Word, size: u64) -> Step<()> {
        self.write(address, &word.to_cells()[8 - size as usize..])
    }

    /// The VM checks who owns an address even when it writes no bytes there.
    pub fn check_owned(&self, address: Word) -> Step<()> {
        let (stack, heap) = (self.owned.start..=self.stack_pointer().bits, self.heap_pointer.bits..=self.owned.end);
        let is_owned = stack.contains(&address.bits) || heap.contains(&address.bits);
        if is_owned { Ok(()) } else { Err(Outcome::Fault("write to memory that is not owned")) }
    }

    pub fn copy(&mut self, destination: Word, source: Word, size: u64) -> Step<()> {
        let cells = self.read(source, size)?.to_vec();
        if destination.bits.abs_diff(source.bits) < size {
            return Err(Outcome::Fault("overlapping copy"));
        }
        self.write(destination, &cells)
    }
}

/// The address `bytes` past `address`. One that overflows is beyond memory either way.
pub(super) fn offset(address: Word, bytes: u64) -> Word {
    Word { bits: address.bits.saturating_add(bytes), ..address }
}
