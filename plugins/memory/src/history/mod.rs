//! What is known of memory at each instruction.
//!
//! A walk down the dominator tree keeps the writes that dominate the current instruction, newest
//! last. Where paths join, every region that one of them may have written gets a write of unknown
//! content (`joins`), so the newest overlapping write always tells the truth on all paths.

mod contents;
mod joins;

pub use contents::{Contents, Piece, within};
use swayopt_plugin::*;

use self::contents::whole_value;
use crate::bulk;

/// How many writes one question looks back over.
const LOOK_BACK: usize = 160;

/// The log of all exposed memory. Each private object has its own, under its index.
const EXPOSED_LOG: usize = Place::UNKNOWN_OBJECT as usize;
const ENVIRONMENT_LOG: usize = Alias::ENVIRONMENT_OBJECT as usize;
/// Stands for all of storage. It shares the environment's log, but overlaps no memory.
pub const STORAGE: Region = Region { object: Alias::ENVIRONMENT_OBJECT, base: Value::NONE, start: 0, end: 0 };
const ENVIRONMENT: Region = Region { object: Alias::ENVIRONMENT_OBJECT, ..Region::ANYWHERE };

/// A moment of the walk. Later is greater.
pub type Time = u32;

#[derive(Clone, Copy, Debug)]
pub enum Content {
    Unknown,
    Stored(Value),
    /// Not a write: a load showed what the region holds.
    Loaded(Value),
    Zero,
    Copied {
        source: Region,
        address: Value,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub time: Time,
    pub region: Region,
    pub content: Content,
}

pub struct History {
    pub alias: Alias,
    pub summaries: Summaries,
    logs: Vec<Vec<Record>>,
    /// The log of each record that is in scope, so that leaving a block can drop its own.
    trail: Vec<usize>,
    /// The addresses of read-only locals that were made during the walk, in order. `alias` does not know them.
    new_constants: Vec<(Value, Constant)>,
    /// When any memory was last written, or a call made.
    last_write: Time,
    now: Time,
}

/// Calls `visit` on each reachable instruction that touches memory, in dominator order. It may
/// replace the instruction by others, put before it, that write no more than it did.
pub fn walk(f: &mut Function, mut visit: impl FnMut(&mut Function, &History, Value, &[Touch])) {
    let (alias, summaries, dominators): (Alias, Summaries, Dominators) = (f.analysis(), f.analysis(), f.analysis());
    let logs = vec![Vec::new(); alias.objects.len()];
    let trail = Vec::with_capacity(f.instruction_count() / 2);
    let mut history = History { alias, summaries, logs, trail, new_constants: Vec::new(), last_write: 0, now: 1 };
    let joins = joins::written_before_joins(f, &history, &dominators);
    let mut touches = Touches::new();
    let mut scopes = Vec::<(Block, usize, Time)>::new();
    for &block in dominators.preorder() {
        while let Some((_, records, last_write)) = scopes.pop_if(|scope| !dominators.dominates(scope.0, block)) {
            for log in history.trail.drain(records..) {
                history.logs[log].pop();
            }
            history.last_write = last_write;
        }
        scopes.push((block, history.trail.len(), history.last_write));
        if f.incoming(block).len() > 1 {
            history.last_write = history.now;
            joins[block].iter().for_each(|&region| history.push(region, Content::Unknown));
            history.now += 1;
        }
        let mut next = f.first(block);
        while let Some(instruction) = next {
            next = f.next(instruction);
            history.alias.find_touches(f, &history.summaries, instruction, &mut touches);
            if touches.is_empty() && f.as_call(instruction).is_none() {
                continue;
            }
            let (previous, edits) = (f.previous(instruction), f.changes().len());
            visit(f, &history, instruction, &touches);
            if f.changes().len() == edits {
                history.record(f, instruction, &touches);
                continue;
            }
            let mut made = previous.map_or(f.first(block), |previous| f.next(previous));
            while let Some(each) = made.filter(|_| made != next) {
                history.note_new_constant(f, each);
                history.record(f, each, &history.alias.touches(f, &history.summaries, each));
                made = f.next(each);
            }
        }
    }
}

impl History {
    pub fn now(&self) -> Time {
        self.now
    }

    fn note_new_constant(&mut self, f: &Function, address: Value) {
        let fixed =
            f.as_local(address).and_then(|local| whole_value(f, f.local(local).fixed_value(), f.local(local).ty));
        if let Some(constant) = fixed.filter(|_| self.alias.place(f, address).object == Place::UNKNOWN_OBJECT) {
            let place = self.new_constants.partition_point(|&(other, _)| other < address);
            self.new_constants.insert(place, (address, constant));
        }
    }

    /// The constant that `region` lies in, if it was made during the walk.
    fn new_constant(&self, region: Region) -> Option<Constant> {
        let place = self.new_constants.binary_search_by_key(&region.base, |&(address, _)| address).ok()?;
        Some(self.new_constants[place].1)
    }

    fn log_of(&self, region: Region) -> usize {
        match self.alias.object(region) {
            Object { kind: ObjectKind::ENVIRONMENT, .. } => ENVIRONMENT_LOG,
            Object { exposure: Exposure::EXPOSED, .. } => EXPOSED_LOG,
            _ => region.object as usize,
        }
    }

    fn push(&mut self, region: Region, content: Content) {
        let log = self.log_of(region);
        self.logs[log].push(Record { time: self.now, region, content });
        self.trail.push(log);
    }

    /// Calls `each` with every region that `instruction` may write, storage included.
    fn for_each_write(&self, f: &Function, instruction: Value, touches: &[Touch], mut each: impl FnMut(Region, bool)) {
        let effects = self.summaries.effects(f, instruction);
        if effects.contains(Effects::WRITES_STORAGE) {
            each(STORAGE, false);
        }
        // Only a transfer or a contract call changes the transaction; any other write there traps.
        if effects.contains(Effects::WRITES_ANY_MEMORY | Effects::OBSERVABLE) {
            each(ENVIRONMENT, false);
        }
        for touch in touches.iter().filter(|touch| touch.writes) {
            if self.log_of(touch.region) == ENVIRONMENT_LOG {
                each(ENVIRONMENT, false);
                each(Region::ANYWHERE, false);
            } else {
                each(touch.region, touch.definite);
            }
        }
    }

    fn record(&mut self, f: &Function, instruction: Value, touches: &[Touch]) {
        let content = match (f.opcode(instruction), touches) {
            (Opcode::LOAD, [read]) => {
                self.push(read.region, Content::Loaded(instruction));
                self.now += 1;
                return;
            }
            (Opcode::STORE, _) => Content::Stored(f.operand(instruction, 1)),
            (Opcode::MEM_CLEAR_VAL | Opcode::ALLOC, _) => Content::Zero,
            (_, [read, _]) if bulk::copy_size(f, instruction).is_some() => {
                Content::Copied { source: read.region, address: f.operand(instruction, 1) }
            }
            _ => Content::Unknown,
        };
        let mut writes = smallvec::SmallVec::<[_; 4]>::new();
        self.for_each_write(f, instruction, touches, |region, definite| writes.push((region, definite)));
        if !writes.is_empty() || f.as_call(instruction).is_some() {
            self.last_write = self.now;
        }
        for (region, definite) in writes {
            self.push(
                region,
                if definite || f.opcode(instruction) == Opcode::ALLOC { content } else { Content::Unknown },
            );
        }
        self.now += 1;
    }

    /// The records before `time` that may overlap `region`, newest first. If there are too many to
    /// look at, the last is a write of unknown content to all of it.
    pub fn records(&self, region: Region, time: Time) -> impl Iterator<Item = Record> + '_ {
        let log = &self.logs[self.log_of(region)];
        let log = &log[..log.partition_point(|record| record.time < time)];
        let (older, recent) = log.split_at(log.len().saturating_sub(LOOK_BACK));
        let is_constant = self.new_constant(region).is_some();
        let overlaps = move |record: &Record| match (region == STORAGE, record.region == STORAGE) {
            _ if is_constant && !record.region.is_comparable(region) => false,
            (false, false) => self.alias.may_overlap(record.region, region),
            (asked, recorded) => asked == recorded,
        };
        let cut_off = older.last().map(|record| Record { time: record.time, region, content: Content::Unknown });
        recent.iter().rev().copied().filter(overlaps).chain(cut_off)
    }

    /// The newest write that may have changed `region`.
    pub fn last_write_to(&self, region: Region) -> Option<Record> {
        self.records(region, self.now).find(|record| !matches!(record.content, Content::Loaded(_)))
    }

    /// Whether `region` holds what it did just after `time`.
    pub fn is_unchanged_since(&self, region: Region, time: Time) -> bool {
        self.last_write_to(region).is_none_or(|record| record.time <= time)
    }

    /// Whether a read of `region` at `time` can be repeated now.
    ///
    /// A value that is checked must be the value that is used, so untrusted memory is read again only
    /// if nothing at all has been written since.
    pub fn can_read_again(&self, region: Region, time: Time) -> bool {
        if self.is_untrusted(region) { self.last_write <= time } else { self.is_unchanged_since(region, time) }
    }

    /// Whether the address of `region` may come from a hostile caller, and so point into this very frame.
    pub fn is_untrusted(&self, region: Region) -> bool {
        let Object { kind, exposure, .. } = self.alias.object(region);
        matches!(kind, ObjectKind::UNKNOWN | ObjectKind::PARAM)
            && exposure == Exposure::EXPOSED
            && self.new_constant(region).is_none()
    }
}
