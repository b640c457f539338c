//! What each operation does to the guesses of a forecast, and how much of it would be left.
//!
//! A store to a local counts only once something needs the local in memory.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swayopt_plugin::*;

use super::{
    guess::{Cell, Guess, Memory, Object},
    profile::{LocalUse, Profile},
    sketch::{Input, Kind, Operation, Sketch, SketchBlock, Source},
};
use crate::{price, sequence::Form};

/// The longest copy whose words are followed.
const TRACKED_BYTES: u32 = 96;

/// One walk through one function.
pub struct Walk {
    pub function: FunctionId,
    /// Later walks have higher numbers.
    pub number: u32,
    pub first_object: Object,
    first_guess: usize,
    pub memory: Memory,
    pub size: i32,
}

/// What all walks under way share.
pub struct World<'m, 'a> {
    pub module: &'m Module<'a>,
    images: FxHashMap<Global, Option<Vec<u8>>>,
    objects: Vec<LocalUse>,
    guesses: Vec<Guess>,
    walks: u32,
}

impl<'m, 'a> World<'m, 'a> {
    pub fn new(module: &'m Module<'a>) -> Self {
        Self { module, images: FxHashMap::default(), objects: Vec::new(), guesses: Vec::new(), walks: 0 }
    }

    pub fn enter(&mut self, function: FunctionId, profile: &Profile, args: &[Guess], memory: Memory) -> Walk {
        self.walks += 1;
        let (first_object, first_guess) = (self.objects.len() as Object, self.guesses.len());
        self.objects.extend_from_slice(&profile.locals);
        self.guesses.extend_from_slice(args);
        self.guesses.resize(first_guess + profile.sketch.operations.len(), Guess::UNKNOWN);
        Walk { function, number: self.walks, first_object, first_guess, memory, size: 0 }
    }

    pub fn leave(&mut self, walk: &Walk) {
        self.objects.truncate(walk.first_object as usize);
        self.guesses.truncate(walk.first_guess);
    }

    pub fn usage(&self, object: Object) -> LocalUse {
        self.objects.get(object as usize).copied().unwrap_or_default()
    }

    pub fn set(&mut self, walk: &Walk, operation: u32, guess: Guess) {
        self.guesses[walk.first_guess + operation as usize] = guess;
    }

    pub fn guess(&self, walk: &Walk, input: &Input) -> Guess {
        match input.source {
            Source::Word(word) => Guess::exactly(word),
            Source::Result(index, 0) => self.guesses[walk.first_guess + index as usize],
            Source::Result(index, offset) => self.guesses[walk.first_guess + index as usize].moved(offset.into()),
            Source::Local(local, offset) => Guess::InLocal(walk.first_object + local.0, offset),
            Source::Global(global, offset) => Guess::InGlobal(global, offset),
        }
    }

    /// The size of getting `input` to its operation, with the stores that this needs to be made.
    fn fetch(&self, walk: &mut Walk, input: &Input) -> i32 {
        match (self.guess(walk, input), input.form) {
            (Guess::InLocal(..), Form::WordAddress) => 0,
            (Guess::InLocal(object, start), _) => {
                let is_inside = |cell: &Cell| cell.offset >= start && cell.offset.abs_diff(start) < input.touched;
                1 + walk.memory.settle(|cell| cell.object == object && (input.touched == 0 || is_inside(cell)))
            }
            (Guess::InGlobal(..), _) => 1,
            (guess, Form::Immediate) if guess.word().is_some_and(|word| word <= fuel::MAX_SHORT_IMMEDIATE) => 0,
            (guess, _) if let Some(word) = guess.word() => price::constant(word),
            (_, form) => i32::from(form != Form::WordAddress && !matches!(input.source, Source::Result(_, 0))),
        }
    }

    /// Counts an operation that will not fold.
    fn keep(&self, walk: &mut Walk, operation: &Operation, inputs: &[Input]) {
        walk.size += operation.size;
        for input in inputs {
            walk.size += self.fetch(walk, input);
            if input.is_written
                && let Guess::InLocal(object, offset) = self.guess(walk, input)
            {
                walk.memory.forget_range(object, offset, input.touched);
            }
        }
    }

    /// Walks an operation that stays in its block and function.
    pub fn step(&mut self, walk: &mut Walk, operation: &Operation, inputs: &[Input]) -> Guess {
        let guess = |index: usize| self.guess(walk, &inputs[index]);
        let result = match operation.kind {
            Kind::Binary(opcode, is_offset) => {
                let evaluate = |a, b| self.module.function(walk.function).evaluate(opcode, a, b);
                let (result, step) = (Guess::of_binary(opcode, guess(0), guess(1), evaluate), guess(1).word());
                if result.is_address() || (opcode == Opcode::ADD && step.is_some_and(|step| step == 0 || is_offset)) {
                    return result;
                }
                result
            }
            Kind::Alu(asm) if let (Some(a), Some(b)) = (guess(0).word(), guess(1).word()) => {
                let mnemonic = self.module.tables().asm_data(asm).ops[0].mnemonic;
                self.module.function(walk.function).evaluate_asm(mnemonic, a, b).map_or(Guess::UNKNOWN, Guess::exactly)
            }
            Kind::Truth if let Some(word) = guess(0).word() => Guess::exactly((word != 0).into()),
            Kind::Load => match self.content(walk, guess(0), inputs[0].touched) {
                Some(content) => return content,
                None => Guess::UNKNOWN,
            },
            Kind::Store if let Guess::InLocal(object, offset) = guess(0) => {
                let (content, size) = (guess(1), self.fetch(walk, &inputs[1]));
                self.store(walk, object, offset, content, 1 + size);
                return Guess::UNKNOWN;
            }
            Kind::Copy => {
                self.copy(walk, operation, inputs);
                return Guess::UNKNOWN;
            }
            _ => Guess::UNKNOWN,
        };
        if result.word().is_none() {
            self.keep(walk, operation, inputs);
        }
        result
    }

    /// What a load of `size` bytes from `address` gives, if it would be folded.
    fn content(&mut self, walk: &Walk, address: Guess, size: u32) -> Option<Guess> {
        match address {
            Guess::InLocal(object, offset) => Some(walk.memory.get(object, offset)?.content),
            Guess::InGlobal(global, offset) => {
                let tables = self.module.tables();
                let image = self
                    .images
                    .entry(global)
                    .or_insert_with(|| tables.constant_image(tables.global(global).fixed_value()?));
                number_in(image.as_ref()?, offset.into(), size.into()).map(Guess::exactly)
            }
            Guess::Between(..) => None,
        }
    }

    fn store(&self, walk: &mut Walk, object: Object, offset: i32, content: Guess, size: i32) {
        let usage = self.usage(object);
        let owed = if usage.is_pinned && !usage.is_loaded_at(offset) { 0 } else { size };
        walk.size +=
            size - owed + walk.memory.put(Cell { object, offset, content, owed: owed as i16, writer: walk.number });
    }

    fn copy(&mut self, walk: &mut Walk, operation: &Operation, inputs: &[Input]) {
        let (to, from, bytes) = (self.guess(walk, &inputs[0]), self.guess(walk, &inputs[1]), inputs[0].touched);
        let offsets = (0..if from.is_address() { bytes.min(TRACKED_BYTES) as i32 } else { 0 }).step_by(8);
        let known =
            offsets.filter_map(|offset| Some((offset, self.content(walk, from.moved(offset.into()), bytes.min(8))?)));
        let words: SmallVec<[(i32, Guess); 4]> = known.collect();
        let is_split = matches!(from, Guess::InLocal(object, _) if !self.usage(object).is_pinned)
            && words.len() as u32 == bytes.div_ceil(8);
        let size_of = |content: Guess| 1 + content.word().map_or(0, price::constant);
        let Guess::InLocal(object, start) = to else {
            if is_split {
                walk.size += words.iter().map(|&(_, content)| size_of(content)).sum::<i32>();
                return;
            }
            return self.keep(walk, operation, inputs);
        };
        if !is_split {
            self.keep(walk, operation, inputs);
            // A copy into a local is mostly forwarded or built in place.
            walk.size -= i32::from(!self.usage(object).is_pinned);
        }
        for (offset, content) in words {
            self.store(
                walk,
                object,
                start.saturating_add(offset),
                content,
                if is_split { size_of(content) } else { 0 },
            );
        }
    }

    /// What a loop changes is not known on its first visit.
    pub fn enter_loop(&mut self, walk: &mut Walk, header: &SketchBlock) {
        walk.size += std::mem::take(&mut walk.memory).settle(|_| true) / 2 + header.arguments as i32;
        (0..header.arguments).for_each(|position| self.set(walk, header.operations.start + position, Guess::UNKNOWN));
    }

    /// Carries what is known along each edge that may be taken out of the block `rank`.
    pub fn branch(
        &mut self,
        walk: &mut Walk,
        sketch: &Sketch,
        branch: &Operation,
        rank: u32,
        targets: [u32; 2],
        arriving: &mut [Option<Memory>],
    ) {
        // Only a `cbr` has a size of its own.
        let (condition, passed) = sketch.inputs(branch).split_at(branch.size as usize);
        let slots = match condition.first().map_or(Some(1), |condition| self.guess(walk, condition).word()) {
            Some(0) => 1..2,
            Some(_) => 0..1,
            None => 0..2,
        };
        walk.size += slots.len() as i32 - 1;
        for slot in slots.clone() {
            let (target, is_back_edge) = (&sketch.blocks[targets[slot] as usize], targets[slot] <= rank);
            let earlier = &mut arriving[targets[slot] as usize];
            let is_first = earlier.is_none() && !is_back_edge;
            walk.size += i32::from(!is_first);
            if is_back_edge {
                continue;
            }
            let skipped = slot * sketch.blocks[targets[0] as usize].arguments as usize;
            for (position, input) in (0..target.arguments).zip(&passed[skipped..]) {
                let index = target.operations.start + position;
                let (old, new) = (self.guesses[walk.first_guess + index as usize], self.guess(walk, input));
                self.set(walk, index, if is_first { new } else { old.join(new) });
                if !is_first {
                    walk.size +=
                        i32::from(old != new || new == Guess::UNKNOWN) + i32::from(old != new && old.word().is_some());
                }
            }
            match earlier {
                Some(memory) => memory.join(&walk.memory),
                None if slot + 1 == slots.end => *earlier = Some(std::mem::take(&mut walk.memory)),
                None => *earlier = Some(walk.memory.clone()),
            }
        }
    }
}
