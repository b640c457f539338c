//! Runs one call. Each method gives nothing where the evaluation has to stop.

use std::iter::repeat_n;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swayopt_plugin::*;

use super::memory::{Address, Memory, SIZE_LIMIT};
use crate::{const_folding::evaluate, contents::Contents, fold_flags::evaluate_unchecked};

/// How deeply calls may nest.
const DEPTH_LIMIT: u32 = 16;
/// What one search of the caller's code counts as.
const STEPS_PER_SEARCH: usize = 16;

/// All that a call does.
pub struct Results {
    pub word: u64,
    /// Bytes for the caller's locals, each run with its offset.
    pub writes: Vec<(Local, u64, Vec<u8>)>,
}

#[derive(Clone, Copy)]
enum Datum {
    Word(u64),
    Address(Address),
}

impl Datum {
    fn word(self) -> Option<u64> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    fn address(self) -> Option<Address> {
        if let Self::Address(address) = self { Some(address) } else { None }
    }
}

#[derive(Default)]
struct Frame {
    values: FxHashMap<Value, Datum>,
    locals: FxHashMap<Local, Address>,
}

impl Frame {
    fn get(&self, f: &Function, value: Value) -> Option<Datum> {
        f.as_word(value).map(Datum::Word).or_else(|| self.values.get(&value).copied())
    }

    fn all(&self, f: &Function, values: &[Value]) -> Option<SmallVec<[Datum; 4]>> {
        values.iter().map(|&value| self.get(f, value)).collect()
    }
}

pub struct Machine<'a, 'f> {
    module: &'a Module<'f>,
    caller: &'a Function<'a>,
    call: Value,
    memory: Memory<'a, 'a>,
    flag: FlagSet,
    steps: usize,
}

impl<'a, 'f> Machine<'a, 'f> {
    pub fn new(module: &'a Module<'f>, caller: &'a Contents<'a, 'a>, call: Value, flag: FlagSet, steps: usize) -> Self {
        Self { module, caller: caller.f, call, memory: Memory::new(caller, call), flag, steps }
    }

    pub fn steps_left(&self) -> usize {
        self.steps.saturating_sub(self.memory.searches * STEPS_PER_SEARCH)
    }

    pub fn evaluate(&mut self) -> Option<Results> {
        let (f, flag) = (self.caller, self.flag);
        let import = |&argument| {
            f.known_word(argument).map(Datum::Word).or_else(|| self.memory.import(argument).map(Datum::Address))
        };
        let arguments: Vec<_> = f.operands(self.call).iter().map(import).collect::<Option<_>>()?;
        let word = self.run(f.as_call(self.call)?, &arguments, DEPTH_LIMIT)?.word()?;
        let writes = self.memory.results();
        (self.flag == flag && f.tables().is_word(f.ty(self.call))).then_some(Results { word, writes })
    }

    fn run(&mut self, id: FunctionId, arguments: &[Datum], depth: u32) -> Option<Datum> {
        let f = &*self.module.function(id);
        if depth == 0 || f.metadata_text(f.signature().metadata, "inline").as_deref() == Some("never") {
            return None;
        }
        let mut frame = Frame::default();
        frame.values.extend(f.params().iter().copied().zip(arguments.iter().copied()));
        let mut instruction = f.first(f.entry())?;
        loop {
            self.steps -= (self.steps_left() > 0).then_some(1)?;
            let inputs = frame.all(f, f.operands(instruction))?;
            let slot = match f.opcode(instruction) {
                Opcode::RET => return Some(inputs[0]),
                Opcode::BR => 0,
                Opcode::CBR => (inputs[0].word()? == 0).into(),
                _ => {
                    let result = match f.as_call(instruction) {
                        Some(callee) => self.run(callee, &inputs, depth - 1)?,
                        None => self.step(f, &mut frame, instruction, &inputs)?,
                    };
                    frame.values.insert(instruction, result);
                    instruction = f.next(instruction)?;
                    continue;
                }
            };
            let edge = Edge { branch: instruction, slot };
            frame
                .values
                .extend(f.args(f.target(edge)).iter().copied().zip(inputs[f.edge_operands(edge)].iter().copied()));
            instruction = f.first(f.target(edge))?;
        }
    }

    fn step(&mut self, f: &Function, frame: &mut Frame, instruction: Value, inputs: &[Datum]) -> Option<Datum> {
        let (tables, ty) = (f.tables(), f.ty(instruction));
        let address = match (f.opcode(instruction), inputs) {
            _ if !tables.is_word(ty) => return None,
            _ if let Some(source) = f.retyped(instruction).filter(|_| ty != Type::UNIT) => return frame.get(f, source),
            (Opcode::GET_LOCAL, _) => {
                let local = f.as_local(instruction)?;
                let data = f.local(local);
                let known = frame.locals.get(&local).copied();
                let address =
                    known.or_else(|| self.memory.add(tables, data.ty, data.initial, data.fixed_value().is_none()))?;
                *frame.locals.entry(local).or_insert(address)
            }
            (Opcode::GET_GLOBAL, _) => {
                let global = tables.global(f.as_global(instruction)?);
                self.memory.add(tables, global.ty, global.fixed_value()?, false)?
            }
            (opcode @ (Opcode::ADD | Opcode::SUB), &[Datum::Address(base), Datum::Word(distance)]) => Address {
                offset: f.evaluate(opcode, base.offset, distance).filter(|&offset| offset <= u32::MAX.into())?,
                ..base
            },
            (Opcode::GET_ELEM_PTR, [Datum::Address(base), indices @ ..]) => {
                let (mut ty, mut offset) = (f.pointee(f.operand(instruction, 0))?, base.offset);
                for index in indices {
                    let field = tables.field(ty, index.word()?)?;
                    (ty, offset) =
                        (field.ty, offset.checked_add(field.offset).filter(|&offset| offset <= u32::MAX.into())?);
                }
                Address { offset, ..*base }
            }
            _ => return self.compute(f, frame, instruction, inputs).map(Datum::Word),
        };
        Some(Datum::Address(address))
    }

    /// Runs an instruction whose result is a number or nothing.
    fn compute(&mut self, f: &Function, frame: &Frame, instruction: Value, inputs: &[Datum]) -> Option<u64> {
        let word_of = |value| frame.get(f, value)?.word();
        let address = |index: usize| inputs[index].address();
        let size = || f.accesses(instruction).last().map(|access| access.size).filter(|&size| size <= SIZE_LIMIT);
        match f.opcode(instruction) {
            Opcode::LOAD => {
                let bytes = self.memory.read_written(address(0)?, f.size_of(f.ty(instruction)))?;
                return Some(bytes.into_iter().fold(0, |word, byte| word << 8 | u64::from(byte)));
            }
            Opcode::STORE => {
                let skipped = 8_u64.checked_sub(f.size_of(f.ty(f.operand(instruction, 1))))?;
                self.memory
                    .write(address(0)?, inputs[1].word()?.to_be_bytes().into_iter().skip(skipped as usize).map(Some))
            }
            Opcode::MEM_CLEAR_VAL => self.memory.write(address(0)?, repeat_n(Some(0), size()? as usize)),
            Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES => {
                let (to, from, size) = (address(0)?, address(1)?, size()?);
                let is_apart = to.object != from.object || to.offset.abs_diff(from.offset) >= size;
                let bytes = self.memory.read(from, size).filter(|_| is_apart)?;
                self.memory.write(to, bytes.into_iter())
            }
            Opcode::WIDE => {
                let result = self.wide(f, instruction, &inputs[1..])?;
                self.memory.write(address(0)?, result.into_iter().map(Some))
            }
            Opcode::WIDE_CMP => return Some(self.wide(f, instruction, inputs)?[31].into()),
            _ if f.is_flag_read(instruction) => return self.flag.only(),
            _ if let Some(value) = f.as_flag_write(instruction) => {
                // Where the caller's `$flag` is not known, the callee could not be seen to restore it.
                self.flag = FlagSet::of(word_of(value).filter(|&word| word <= 3 && self.flag.only().is_some())?);
                (f.ty(instruction) == Type::UNIT).then_some(())
            }
            _ => {
                return evaluate(f, instruction, word_of)
                    .or_else(|| evaluate_unchecked(f, instruction, self.flag, word_of));
            }
        }?;
        Some(0)
    }

    fn wide(&mut self, f: &Function, instruction: Value, inputs: &[Datum]) -> Option<[u8; 32]> {
        let opcode = f.as_wide(instruction)?;
        let number = |(index, input): (usize, &Datum)| match *input {
            Datum::Address(address) if index == 0 || !matches!(opcode, Opcode::LSH | Opcode::RSH) => {
                self.memory.read_written(address, 32)?.try_into().ok()
            }
            Datum::Word(count) if index == 1 && matches!(opcode, Opcode::LSH | Opcode::RSH) => {
                [&[0; 24][..], &count.to_be_bytes()].concat().try_into().ok()
            }
            _ => None,
        };
        let numbers: Vec<[u8; 32]> = inputs.iter().enumerate().map(number).collect::<Option<_>>()?;
        f.evaluate_wide(opcode, &numbers)
    }
}
