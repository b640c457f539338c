//! Removes instructions, block arguments and locals that nothing observable depends on, dead cycles
//! included, and every write to a local or a private copy that is never read. A call goes too, if
//! that is all it does.
//!
//! It keeps each check that may trap. It leaves branches to `simplify-cfg` and `adce`, and a write
//! that is dead only because a later one covers it to the memory passes.

use smallvec::SmallVec;
use swayopt_plugin::{
    Block, Body, Effects, Function, Handle, Local, Opcode, ParamFlags, ParamUse, Pass, Summaries, Type, Value,
};

pub const PASS: Pass = Pass::function("dce", "Remove unused instructions, block arguments, stores and locals", run)
    .category("cleanup")
    .requires(&["summaries"]);

/// How far a written address is followed towards its object.
const CHAIN_LIMIT: usize = 32;
const END: u32 = u32::MAX;
/// In place of a list of writers, for an object that is known to be read.
const IS_READ: u32 = END - 1;

/// How much of a value the program depends on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Dead,
    /// It is needed, but if it is an address then only to write there.
    Live,
    /// It is needed, and so is any memory that it points into.
    Exposed,
}

#[derive(Clone, Copy)]
struct Mark {
    need: Need,
    /// A bit for each of the first operands that serves only as an address to write to.
    written_operands: u8,
    reads_status: bool,
    /// The next instruction that waits for the same object to be read.
    next_writer: u32,
}

/// What an instruction writes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Written {
    Nothing,
    /// One object that only this function can read.
    Object(usize),
    More,
}

struct Liveness<'f, 'a> {
    f: &'f Function<'a>,
    /// That of `f`. Through a plain reference, the compiler knows that it stays as it is.
    body: &'f Body,
    summaries: Option<Summaries>,
    marks: Vec<Mark>,
    /// For each local, then each parameter, the first of the writes that wait for it to be read.
    writers: Vec<u32>,
    /// The sweep has passed all values from this index on.
    passed: usize,
    /// Values that became needed after the sweep had passed them.
    pending: Vec<Value>,
}

fn run(f: &mut Function) {
    let marks = Liveness::of(f, f).marks;
    let is_live = |value: Value| marks[value.index()].need != Need::Dead;

    let mut used_locals = SmallVec::<[bool; 128]>::from_elem(false, f.local_bound());
    let (dead, loses_arg) = sort_out(f, &marks, &mut used_locals);
    dead.into_iter().for_each(|instruction| f.erase(instruction));

    let has_dead_arg = |&block: &Block| !f.args(block).iter().all(|&arg| is_live(arg));
    for block in f.blocks().take_while(|_| loses_arg).skip(1).filter(has_dead_arg).collect::<Vec<_>>() {
        let keep: Vec<bool> = f.args(block).iter().map(|&arg| is_live(arg)).collect();
        f.retain_args(block, &keep);
    }

    for local in (0..f.local_bound()).map(Local::at) {
        if !used_locals[local.index()] && f.local(local).ty != Type::NONE {
            f.erase_local(local);
        }
    }
}

/// The dead instructions, newest first, and whether an argument is dead. It marks the locals that are still used.
#[inline(never)]
fn sort_out(body: &Body, marks: &[Mark], used_locals: &mut [bool]) -> (Vec<Value>, bool) {
    let (mut dead, mut loses_arg) = (Vec::new(), false);
    for value in body.values().rev() {
        let (node, is_live) = (body.node(value), marks[value.index()].need != Need::Dead);
        if is_live && node.opcode == Opcode::GET_LOCAL {
            used_locals[node.imm as usize] = true;
        } else if !is_live && node.opcode.is_instruction() {
            dead.push(value);
        }
        loses_arg |= !is_live && node.opcode == Opcode::ARG;
    }
    (dead, loses_arg)
}

/// Whether `value` is an address in the same object as its first operand.
#[inline]
fn derives_address(f: &Function, value: Value) -> bool {
    match f.opcode(value) {
        Opcode::CAST_PTR | Opcode::GET_ELEM_PTR | Opcode::INIT_AGGR => true,
        Opcode::ADD | Opcode::SUB => f.tables().is_pointer(f.ty(value)) || f.as_word(f.operand(value, 1)).is_some(),
        _ => f.retyped(value).is_some_and(|source| source == f.operand(value, 0)),
    }
}

impl<'f, 'a> Liveness<'f, 'a> {
    #[inline(never)]
    fn of(f: &'f Function<'a>, body: &'f Body) -> Self {
        let blank = Mark { need: Need::Dead, written_operands: 0, reads_status: false, next_writer: END };
        let mut liveness = Self {
            f,
            body,
            summaries: None,
            marks: vec![blank; f.value_bound()],
            writers: vec![END; f.local_bound() + f.params().len()],
            passed: f.value_bound(),
            pending: Vec::new(),
        };
        // Most operands are older than their users, so a value's need is mostly known when the sweep reaches it.
        for value in body.values().rev() {
            let opcode = body.opcode(value);
            if opcode.is_instruction() && !opcode.is_inert() {
                liveness.classify(value);
            }
            liveness.passed = value.index();
            if liveness.marks[value.index()].need != Need::Dead && !opcode.is_constant() {
                let mut next = Some(value);
                while let Some(value) = next {
                    liveness.propagate(value);
                    next = liveness.pending.pop();
                }
            }
        }
        liveness
    }

    /// Makes `instruction` a root, or has it wait for the object that it writes, or neither.
    #[inline]
    fn classify(&mut self, instruction: Value) {
        let f = self.f;
        let effects = match self.body.as_call(instruction) {
            Some(callee) => self.summaries.get_or_insert_with(|| f.analysis()).of_function(callee),
            None => f.effects(instruction),
        };
        if effects.contains(Effects::READS_STATUS) {
            self.marks[instruction.index()].reads_status = true;
        }
        // An instruction that feeds `$of` or `$err` to the next one lives if that one does.
        let effects = effects.difference(Effects::FEEDS_STATUS);
        if effects.is_removable() {
            return;
        }
        if effects.contains(Effects::WRITES_MEMORY) {
            let mut written = Written::Nothing;
            self.for_each_write(instruction, |this, operand, is_only_written| {
                if is_only_written && operand < u8::BITS as usize {
                    this.marks[instruction.index()].written_operands |= 1 << operand;
                }
                written =
                    match (written, this.object_behind(self.body.operand(instruction, operand)).map(Written::Object)) {
                        (Written::Nothing, Some(object)) => object,
                        (earlier, Some(object)) if earlier == object => object,
                        _ => Written::More,
                    };
            });
            match written {
                Written::Nothing if effects.only_writes_memory() => return,
                Written::Object(object) if effects.only_writes_memory() && self.writers[object] != IS_READ => {
                    let next = std::mem::replace(&mut self.writers[object], instruction.0);
                    self.marks[instruction.index()].next_writer = next;
                    return;
                }
                _ => {}
            }
        }
        self.need(instruction, Need::Live);
    }

    /// Visits each operand that `instruction` writes through, and says whether that is all it is for.
    fn for_each_write(&mut self, instruction: Value, mut visit: impl FnMut(&mut Self, usize, bool)) {
        let f = self.f;
        if let Some(callee) = self.body.as_call(instruction) {
            for operand in 0..self.body.operands(instruction).len() {
                let usage = self.summaries.as_ref().map_or(ParamUse::UNKNOWN, |all| all.param(callee, operand));
                if !usage.written.is_empty() {
                    visit(self, operand, usage.read.is_empty() && usage.captured == 0);
                }
            }
            return;
        }
        let mut read = 0_u64;
        f.for_each_access(instruction, |access| {
            let (operand, bit) = (access.operand as usize, 1_u64.checked_shl(access.operand).unwrap_or(u64::MAX));
            if access.writes {
                visit(self, operand, read & bit == 0 && f.only_addresses(self.body.use_of(instruction, operand)));
            } else {
                read |= bit;
            }
        });
    }

    /// The object that `value` is the address of, if only this function can read what is written there.
    #[inline(always)]
    fn private_object(&self, value: Value) -> Option<usize> {
        let f = self.f;
        match self.body.opcode(value) {
            Opcode::GET_LOCAL => Some(self.body.imm(value) as usize),
            Opcode::ARG if self.body.block_of(value) == f.entry() => {
                let position = self.body.imm(value) as usize;
                let flags = f.signature().params[position].flags;
                flags.contains(ParamFlags::EXCLUSIVE | ParamFlags::SCRATCH).then_some(f.local_bound() + position)
            }
            _ => None,
        }
    }

    fn object_behind(&self, mut address: Value) -> Option<usize> {
        for _ in 0..CHAIN_LIMIT {
            if !derives_address(self.f, address) {
                break;
            }
            address = self.body.operand(address, 0);
        }
        self.private_object(address)
    }

    #[inline(always)]
    fn need(&mut self, value: Value, need: Need) {
        let mark = &mut self.marks[value.index()];
        if mark.need < need {
            mark.need = need;
            if value.index() >= self.passed && !self.body.opcode(value).is_constant() {
                self.pending.push(value);
            }
        }
    }

    #[inline(always)]
    fn propagate(&mut self, value: Value) {
        let (f, mark) = (self.f, self.marks[value.index()]);
        if mark.need == Need::Exposed
            && let Some(object) = self.private_object(value)
        {
            let mut writer = std::mem::replace(&mut self.writers[object], IS_READ);
            while writer < IS_READ {
                self.need(Value(writer), Need::Live);
                writer = self.marks[writer as usize].next_writer;
            }
        }
        if mark.reads_status {
            let mut earlier = std::iter::successors(f.previous(value), |&next| f.previous(next)).take(CHAIN_LIMIT);
            let feeder = earlier.find(|&instruction| f.effects(instruction).contains(Effects::FEEDS_STATUS));
            feeder.into_iter().for_each(|feeder| self.need(feeder, Need::Live));
        }
        match self.body.opcode(value) {
            Opcode::ARG => self.body.arg_sources(value).for_each(|source| self.need(source, Need::Exposed)),
            Opcode::BR => {}
            Opcode::CBR => self.need(self.body.operand(value, 0), Need::Exposed),
            _ => {
                let Some((&first, others)) = self.body.operands(value).split_first() else { return };
                let by_use = |index: usize| match index {
                    0..8 if mark.written_operands & (1 << index) != 0 => Need::Live,
                    _ => Need::Exposed,
                };
                let inherits = mark.need != by_use(0) && derives_address(f, value);
                self.need(first, if inherits { mark.need } else { by_use(0) });
                (1..).zip(others).for_each(|(index, &operand)| self.need(operand, by_use(index)));
            }
        }
    }
}
