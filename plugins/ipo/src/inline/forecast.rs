//! Foresees how large each call of a function would be once inlined and simplified.
//!
//! The function is walked with guesses for its values and locals. At a call the callee is walked in
//! turn, with the guesses of that place, and only what would not fold is counted. Stores to locals
//! count only once something needs the local in memory. So a chain of appends to a buffer of known
//! length is seen to vanish link by link, though no link would pay alone.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swayopt_plugin::*;

use super::{
    guess::{Cell, Guess, Memory, Object},
    profile::{LocalUse, Profile},
};
use crate::price;

/// Limits on the work for one call: the instructions walked, and the depth of calls within calls.
const STEP_LIMIT: u32 = 1500;
const DEPTH_LIMIT: u32 = 8;
/// No call that is judged alone makes up for a body larger than this.
pub const SHRINK_LIMIT: i32 = 40;
/// The longest copy whose words are followed.
const TRACKED_BYTES: u64 = 96;

/// The calls within a callee that are to be inlined with it.
#[derive(Clone, Debug, Default)]
pub struct Plan(pub Vec<(Value, Plan)>);

/// A call that could be inlined.
#[derive(Clone, Debug)]
pub struct Prospect {
    pub call: Value,
    /// The size of the callee's body in this place.
    pub size: i32,
    /// That size, less all that the call costs now.
    pub growth: i32,
    pub plan: Plan,
}

/// The forecast for one function.
#[derive(Clone, Debug, Default)]
pub struct Forecast {
    /// The size of its body, once the calls that do not grow it are inlined.
    pub size: i32,
    /// Its calls, without those that are plainly too large.
    pub prospects: Vec<Prospect>,
}

pub struct Forecaster<'m, 'a> {
    module: &'m Module<'a>,
    profiles: &'m SideTable<FunctionId, Option<Profile>>,
    /// The largest size of each callee that is worth knowing.
    size_limits: &'m SideTable<FunctionId, i32>,
    /// Whether a callee may gain from what its caller knows.
    uses_context: bool,
    images: FxHashMap<Global, Option<Vec<u8>>>,
    objects: Vec<LocalUse>,
    steps: u32,
    walks: u32,
}

/// One walk through one function.
struct Walk {
    number: u32,
    depth: u32,
    first_object: Object,
    guesses: SideTable<Value, Guess>,
    memory: Memory,
    size: i32,
    prospects: Vec<Prospect>,
}

/// What is known after the `ret`s of a walk.
struct Exit {
    memory: Memory,
    result: Guess,
}

impl Walk {
    fn guess(&self, f: &Function<'_>, value: Value) -> Guess {
        f.as_word(value).map_or(self.guesses[value], Guess::exactly)
    }

    /// The size of getting a value that is guessed to be `guess` into a register.
    fn materialise(&mut self, guess: Guess) -> i32 {
        match guess {
            Guess::InLocal(object, _) => 1 + self.memory.settle(|cell| cell.object == object),
            Guess::InGlobal(..) => 1,
            _ => guess.word().map_or(0, price::constant),
        }
    }

    /// As [`Self::materialise`], for an address at which only `bytes` are touched.
    fn expose(&mut self, address: Guess, bytes: u64) -> i32 {
        let Guess::InLocal(object, start) = address else { return self.materialise(address) };
        let is_inside = |cell: &Cell| cell.offset >= start && u64::from(cell.offset.abs_diff(start)) < bytes;
        1 + self.memory.settle(|cell| cell.object == object && is_inside(cell))
    }

    fn clobber(&mut self, guess: Guess) {
        if let Guess::InLocal(object, _) = guess {
            self.memory.forget(|cell| cell.object == object);
        }
    }
}

impl<'m, 'a> Forecaster<'m, 'a> {
    pub fn new(
        module: &'m Module<'a>,
        profiles: &'m SideTable<FunctionId, Option<Profile>>,
        size_limits: &'m SideTable<FunctionId, i32>,
        uses_context: bool,
    ) -> Self {
        let (images, objects) = (FxHashMap::default(), Vec::new());
        Self { module, profiles, size_limits, uses_context, images, objects, steps: 0, walks: 0 }
    }

    pub fn forecast(&mut self, function: FunctionId) -> Forecast {
        let (walk, _) = self.walk(function, &[], Memory::default(), 0, i32::MAX).expect("the walk has no limit");
        Forecast { size: walk.size, prospects: walk.prospects }
    }

    /// The size of `function` if its parameters were `args`.
    pub fn size_given(&mut self, function: FunctionId, args: &[Guess]) -> i32 {
        self.walk(function, args, Memory::default(), 0, i32::MAX).expect("the walk has no limit").0.size
    }

    fn profile(&self, function: FunctionId) -> &'m Profile {
        self.profiles[function].as_ref().expect("every function has a profile")
    }

    /// Walks `function`, giving up once its size passes `limit`.
    fn walk(
        &mut self,
        function: FunctionId,
        args: &[Guess],
        memory: Memory,
        depth: u32,
        limit: i32,
    ) -> Option<(Walk, Option<Exit>)> {
        let (f, profile) = (self.module.function(function), self.profile(function));
        self.walks += 1;
        let mut walk = Walk {
            number: self.walks,
            depth,
            first_object: self.objects.len() as Object,
            guesses: SideTable::filled(f.value_bound(), Guess::UNKNOWN),
            memory,
            size: 0,
            prospects: Vec::new(),
        };
        f.params().iter().zip(args).for_each(|(&param, &arg)| walk.guesses[param] = arg);
        self.objects.extend_from_slice(&profile.locals);
        let exit = self.walk_blocks(&f, profile, &mut walk, limit);
        self.objects.truncate(walk.first_object as usize);
        Some((walk, exit?))
    }

    fn walk_blocks(
        &mut self,
        f: &Function<'_>,
        profile: &Profile,
        walk: &mut Walk,
        limit: i32,
    ) -> Option<Option<Exit>> {
        let mut arriving = FxHashMap::<Block, Memory>::default();
        let mut exit: Option<Exit> = None;
        for &block in &profile.blocks {
            if block != f.entry() {
                let Some(memory) = arriving.remove(&block) else { continue };
                walk.memory = memory;
            }
            if f.predecessors(block).any(|from| (profile.rank[block]..u32::MAX).contains(&profile.rank[from])) {
                // What a loop changes is not known on its first visit.
                walk.size += walk.memory.settle(|_| true) / 2 + f.args(block).len() as i32;
                walk.memory = Memory::default();
                f.args(block).iter().for_each(|&arg| walk.guesses[arg] = Guess::UNKNOWN);
            }
            let last = f.terminator(block);
            for instruction in f.instructions(block).take_while(|&instruction| instruction != last) {
                self.steps += 1;
                walk.guesses[instruction] = self.step(f, walk, instruction);
                if walk.depth > 0 && (walk.size > limit || self.steps > STEP_LIMIT) {
                    return None;
                }
            }
            match f.opcode(last) {
                Opcode::BR | Opcode::CBR => branch(f, profile, walk, block, &mut arriving),
                Opcode::RET => {
                    let result = walk.guess(f, f.operand(last, 0));
                    walk.memory.forget(|cell| cell.object >= walk.first_object);
                    if let Some(exit) = &mut exit {
                        walk.size += 1 + i32::from(profile.linkage.has_result);
                        exit.memory.join(&walk.memory);
                        exit.result = exit.result.join(result);
                    } else {
                        exit = Some(Exit { memory: std::mem::take(&mut walk.memory), result });
                    }
                }
                _ => keep(f, walk, last),
            }
        }
        (walk.size <= limit).then_some(exit)
    }

    fn step(&mut self, f: &Function<'_>, walk: &mut Walk, instruction: Value) -> Guess {
        let (opcode, ty) = (f.opcode(instruction), f.ty(instruction));
        let operand = |walk: &Walk, index| walk.guess(f, f.operand(instruction, index));
        match opcode {
            _ if let Some(local) = f.as_local(instruction) => return Guess::InLocal(walk.first_object + local.0, 0),
            _ if let Some(global) = f.as_global(instruction) => return Guess::InGlobal(global, 0),
            _ if let Some(callee) = f.as_call(instruction) => return self.call(f, walk, instruction, callee),
            _ if let Some((base, distance)) = f.address_step(instruction).filter(|_| opcode != Opcode::INIT_AGGR) => {
                let guess = walk.guess(f, base).moved(distance);
                if distance != 0 && !guess.is_address() && guess.word().is_none() {
                    walk.size += price::operation(f, instruction);
                }
                return guess;
            }
            _ if opcode.is_binary() && f.tables().is_word(f.ty(f.operand(instruction, 0))) => {
                let (left, right) = (operand(walk, 0), operand(walk, 1));
                let guess = Guess::of_binary(f, opcode, left, right);
                let is_offset = opcode == Opcode::ADD
                    && right.word().is_some_and(|word| word == 0 || feeds_word_accesses(f, instruction));
                if !is_offset && !guess.is_address() && guess.word().is_none() {
                    keep(f, walk, instruction);
                }
                return guess;
            }
            Opcode::LOAD if f.tables().is_word(ty) => {
                if let Some(content) = self.content(f, walk, operand(walk, 0), f.size_of(ty)) {
                    return content;
                }
                walk.size += 1 + i32::from(matches!(operand(walk, 0), Guess::InGlobal(..)));
            }
            Opcode::STORE if f.tables().is_word(f.ty(f.operand(instruction, 1))) => {
                self.store(walk, operand(walk, 0), operand(walk, 1));
            }
            Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES => self.copy(f, walk, instruction),
            Opcode::BITCAST if let Some(word) = operand(walk, 0).word() => return Guess::exactly((word != 0).into()),
            _ => {
                keep(f, walk, instruction);
                for access in f.accesses(instruction).iter().filter(|access| access.writes) {
                    if let Guess::InLocal(object, offset) = walk.guess(f, access.pointer) {
                        walk.memory.forget_range(object, offset.saturating_add(access.offset as i32), access.size);
                    }
                }
            }
        }
        Guess::UNKNOWN
    }

    /// What a load of `size` bytes from `address` gives, if it would be folded.
    fn content(&mut self, f: &Function<'_>, walk: &Walk, address: Guess, size: u64) -> Option<Guess> {
        match address {
            Guess::InLocal(object, offset) => Some(walk.memory.get(object, offset)?.content),
            Guess::InGlobal(global, offset) => {
                let image = self.images.entry(global).or_insert_with(|| {
                    let value = f.tables().global(global).fixed_value();
                    value.and_then(|value| f.tables().constant_image(value))
                });
                let bytes = image.as_ref()?.get(usize::try_from(offset).ok()?..)?.get(..size as usize)?;
                Some(Guess::exactly(bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))))
            }
            Guess::Between(..) => None,
        }
    }

    fn is_pinned(&self, object: Object) -> bool {
        self.objects.get(object as usize).is_none_or(|usage| usage.is_pinned)
    }

    fn store(&mut self, walk: &mut Walk, address: Guess, content: Guess) {
        let mut size = 1 + walk.materialise(content);
        if let Guess::InLocal(object, offset) = address {
            let is_loaded = self.objects.get(object as usize).is_some_and(|usage| usage.is_loaded_at(offset));
            let owed = if self.is_pinned(object) && !is_loaded { 0 } else { std::mem::take(&mut size) };
            size += walk.memory.put(Cell { object, offset, content, owed: owed as i16, writer: walk.number });
        }
        walk.size += size;
    }

    fn copy(&mut self, f: &Function<'_>, walk: &mut Walk, instruction: Value) {
        let [to, from] = [0, 1].map(|index| walk.guess(f, f.operand(instruction, index)));
        let bytes = f.accesses(instruction).first().map_or(0, |access| access.size);
        let offsets = (0..bytes.min(TRACKED_BYTES) as i64).step_by(8);
        let words: SmallVec<[Option<Guess>; 12]> =
            offsets.map(|offset| self.content(f, walk, from.moved(offset), bytes.min(8))).collect();
        let is_split = matches!(from, Guess::InLocal(object, _) if !self.is_pinned(object))
            && bytes <= TRACKED_BYTES
            && words.iter().all(Option::is_some);
        if is_split || bytes <= 8 {
            for (offset, word) in (0..).step_by(8).zip(words) {
                walk.size += i32::from(word.is_none());
                self.store(walk, to.moved(offset), word.unwrap_or(Guess::UNKNOWN));
            }
            return;
        }
        let size = 1 + walk.expose(from, bytes) + i32::from(to.is_address());
        let Guess::InLocal(object, start) = to else {
            walk.size += size;
            return;
        };
        // A copy into a local is mostly forwarded or built in place.
        walk.size += if self.is_pinned(object) { size } else { size - 1 };
        walk.memory.forget_range(object, start, bytes);
        for (offset, word) in (0..).step_by(8).zip(words) {
            if let Some(content) = word {
                let offset = start.saturating_add(offset);
                walk.size += walk.memory.put(Cell { object, offset, content, owed: 0, writer: walk.number });
            }
        }
    }

    fn call(&mut self, f: &Function<'_>, walk: &mut Walk, call: Value, callee: FunctionId) -> Guess {
        let args: SmallVec<[Guess; 8]> = f.operands(call).iter().map(|&arg| walk.guess(f, arg)).collect();
        let is_passed = |cell: &Cell| args.iter().any(|arg| matches!(arg, Guess::InLocal(o, _) if *o == cell.object));
        // An address is computed first and then moved to its argument register.
        let call_size = price::operation(f, call) + args.iter().filter(|arg| arg.is_address()).count() as i32;
        if let Some((mut prospect, exit)) = self.try_inlining(walk, call, callee, &args) {
            let mut saved = call_size;
            if self.uses_context {
                // Some of the stores that ready the arguments will stay all the same, for other calls.
                let readied = walk.memory.cells().iter().filter(|cell| is_passed(cell));
                saved += readied.map(|cell| i32::from(cell.owed)).sum::<i32>() / 2;
                saved += exit.as_ref().map_or(0, |exit| self.saved_afterwards(f, walk, call, exit));
            }
            prospect.growth = prospect.size - saved;
            let shrinks = prospect.growth <= 0;
            if shrinks {
                walk.size += prospect.size;
            }
            if shrinks || walk.depth == 0 {
                walk.prospects.push(prospect);
            }
            if shrinks {
                let Some(exit) = exit.filter(|_| self.uses_context) else { return Guess::UNKNOWN };
                walk.memory = exit.memory;
                return exit.result;
            }
        }
        walk.size += call_size + walk.memory.settle(is_passed);
        args.iter().for_each(|&arg| walk.clobber(arg));
        Guess::UNKNOWN
    }

    /// What the caller would save once it sees how the callee makes its results.
    fn saved_afterwards(&self, f: &Function<'_>, walk: &Walk, call: Value, exit: &Exit) -> i32 {
        // In half instructions. A constant folds its users, and a tag that each path sets threads its test.
        let folded = |guess| match guess {
            Guess::Between(low, high) if low == high => 6,
            Guess::Between(low, high) if high - low < 8 => 3,
            _ => 0,
        };
        let of_cell = |cell: &Cell| match self.objects.get(cell.object as usize) {
            Some(usage) if usage.is_loaded_at(cell.offset) => 2 + folded(cell.content),
            _ => i32::from(cell.owed > 0),
        };
        let in_memory: i32 = exit.memory.cells().iter().filter(|cell| cell.writer > walk.number).map(of_cell).sum();
        let is_taken = f.is_used(call) && f.ty(call) != Type::UNIT;
        let is_computed = f.ty(call) == Type::BOOL && exit.result.word().is_none();
        (in_memory + if is_taken && !is_computed { folded(exit.result) } else { 0 }) / 2
    }

    fn try_inlining(
        &mut self,
        walk: &Walk,
        call: Value,
        callee: FunctionId,
        args: &[Guess],
    ) -> Option<(Prospect, Option<Exit>)> {
        let is_huge = self.module.function(callee).instruction_count() > STEP_LIMIT as usize;
        if !self.profile(callee).is_inlinable || is_huge || walk.depth >= DEPTH_LIMIT {
            return None;
        }
        if walk.depth == 0 {
            self.steps = 0;
        }
        let limit = if walk.depth == 0 { self.size_limits[callee] } else { SHRINK_LIMIT };
        let (args, memory) = if self.uses_context { (args, walk.memory.clone()) } else { (&[][..], Memory::default()) };
        let (inner, exit) = self.walk(callee, args, memory, walk.depth + 1, limit)?;
        let plan = Plan(inner.prospects.into_iter().map(|prospect| (prospect.call, prospect.plan)).collect());
        Some((Prospect { call, size: inner.size, growth: 0, plan }, exit))
    }
}

/// Counts an instruction that will not fold.
fn keep(f: &Function<'_>, walk: &mut Walk, instruction: Value) {
    walk.size += price::operation(f, instruction);
    let accesses = f.accesses(instruction);
    for (index, &operand) in f.operands(instruction).iter().enumerate() {
        let guess = walk.guess(f, operand);
        if let Some(access) = accesses.iter().find(|access| access.operand as usize == index) {
            walk.size += walk.expose(guess, access.size);
        } else if !guess.word().is_some_and(|word| price::is_immediate(f, instruction, index, word)) {
            walk.size += walk.materialise(guess);
        }
    }
}

/// Carries what is known along each edge of `block` that may be taken.
fn branch(f: &Function<'_>, profile: &Profile, walk: &mut Walk, block: Block, arriving: &mut FxHashMap<Block, Memory>) {
    let last = f.terminator(block);
    let is_conditional = f.opcode(last) == Opcode::CBR;
    let only_slot = is_conditional.then(|| walk.guess(f, f.operand(last, 0)).word()).flatten().map(|word| word == 0);
    walk.size += i32::from(is_conditional && only_slot.is_none());
    for edge in f.outgoing(block).filter(|edge| only_slot.is_none_or(|slot| edge.slot == u32::from(slot))) {
        let target = f.target(edge);
        let is_back_edge = profile.rank[target] <= profile.rank[block];
        let earlier = arriving.get_mut(&target);
        let is_first = earlier.is_none() && !is_back_edge;
        walk.size += i32::from(!is_first);
        for (&arg, &passed) in f.args(target).iter().zip(f.edge_args(edge)) {
            let (old, new) = (walk.guesses[arg], walk.guess(f, passed));
            walk.guesses[arg] = if is_first { new } else { old.join(new) };
            if !is_first && !is_back_edge {
                walk.size +=
                    i32::from(old != new || new == Guess::UNKNOWN) + i32::from(old != new && old.word().is_some());
            }
        }
        match earlier {
            Some(memory) => memory.join(&walk.memory),
            None if is_first => drop(arriving.insert(target, walk.memory.clone())),
            None => {}
        }
    }
}

/// Whether the sum `address` would merge into its users once its offset is a constant.
fn feeds_word_accesses(f: &Function<'_>, address: Value) -> bool {
    const FEW: usize = 4;
    let is_direct = |at: Use| f.is_word_access(at);
    f.uses(address)
        .take(FEW)
        .all(|at| is_direct(at) || (f.retyped(f.user(at)).is_some() && f.uses(f.user(at)).take(FEW).all(is_direct)))
}
