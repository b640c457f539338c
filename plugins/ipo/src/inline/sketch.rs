//! A function boiled down to what a forecast needs, so that walking it again asks the host nothing.
//!
//! Casts and constant offsets vanish into the operands that use them.

use std::ops::Range;

use swayopt_plugin::*;

use crate::{price, sequence::Form};

/// What an operand is, or lies some bytes past.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Word(u64),
    /// The result of the operation with this index.
    Result(u32, i32),
    Local(Local, i32),
    Global(Global, i32),
}

impl Source {
    fn moved(self, distance: i64) -> Option<Self> {
        let past = |offset: i32| offset.checked_add(i32::try_from(distance).ok()?);
        Some(match self {
            Self::Word(word) => Self::Word(word.checked_add_signed(distance)?),
            Self::Result(index, offset) => Self::Result(index, past(offset)?),
            Self::Local(local, offset) => Self::Local(local, past(offset)?),
            Self::Global(global, offset) => Self::Global(global, past(offset)?),
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub source: Source,
    pub form: Form,
    /// How many bytes are read or written at it, if it is only an address.
    pub touched: u32,
    pub is_written: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// A parameter or a block argument.
    Argument,
    /// With whether it only makes the address of words, should its right side be a constant.
    Binary(Opcode, bool),
    /// An asm block that is one opcode on two inputs.
    Alu(Asm),
    /// A test for zero.
    Truth,
    Load,
    Store,
    Copy,
    Call(FunctionId),
    /// With the index of each target.
    Branch([u32; 2]),
    Return,
    Other,
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub kind: Kind,
    pub value: Value,
    /// Its size without that of its inputs.
    pub size: i32,
    inputs: Range<u32>,
}

#[derive(Clone, Debug)]
pub struct SketchBlock {
    /// Its arguments come first.
    pub operations: Range<u32>,
    pub arguments: u32,
    pub is_loop_header: bool,
}

/// The reachable blocks in reverse postorder.
#[derive(Clone, Debug, Default)]
pub struct Sketch {
    pub blocks: Vec<SketchBlock>,
    pub operations: Vec<Operation>,
    inputs: Vec<Input>,
}

impl Sketch {
    /// Sketches `f`, whose reachable `blocks` stand in reverse postorder.
    pub fn of(f: &Function<'_>, blocks: &[Block]) -> Self {
        let count = f.instruction_count();
        let mut sketch = Self {
            blocks: Vec::with_capacity(blocks.len()),
            operations: Vec::with_capacity(count * 3 / 4 + 8),
            inputs: Vec::with_capacity(count + 8),
        };
        let mut ranks = vec![u32::MAX; f.block_bound()];
        blocks.iter().zip(0..).for_each(|(block, rank)| ranks[block.index()] = rank);
        let mut sources = vec![Source::Word(0); f.value_bound()];
        for (&block, rank) in blocks.iter().zip(0..) {
            let start = sketch.operations.len() as u32;
            for &arg in f.args(block) {
                sources[arg.index()] = sketch.push(Kind::Argument, arg, 0, sketch.inputs.len());
            }
            for instruction in f.instructions(block) {
                let source = |value: Value| f.as_word(value).map_or(sources[value.index()], Source::Word);
                sources[instruction.index()] = match f.opcode(instruction) {
                    Opcode::GET_LOCAL => Source::Local(Local(f.imm(instruction) as u32), 0),
                    Opcode::GET_GLOBAL => Source::Global(Global(f.imm(instruction) as u32), 0),
                    _ if let Some(moved) = f.free_step(instruction).and_then(|(base, by)| source(base).moved(by)) => {
                        moved
                    }
                    _ => sketch.add(f, instruction, &ranks, source),
                };
            }
            let is_loop_header = f.predecessors(block).any(|from| (rank..u32::MAX).contains(&ranks[from.index()]));
            let operations = start..sketch.operations.len() as u32;
            sketch.blocks.push(SketchBlock { operations, arguments: f.args(block).len() as u32, is_loop_header });
        }
        sketch
    }

    pub fn inputs(&self, operation: &Operation) -> &[Input] {
        &self.inputs[operation.inputs.start as usize..operation.inputs.end as usize]
    }

    fn push(&mut self, kind: Kind, value: Value, size: i32, first_input: usize) -> Source {
        self.operations.push(Operation { kind, value, size, inputs: first_input as u32..self.inputs.len() as u32 });
        Source::Result(self.operations.len() as u32 - 1, 0)
    }

    fn add(&mut self, f: &Function<'_>, instruction: Value, ranks: &[u32], source: impl Fn(Value) -> Source) -> Source {
        let (Node { opcode, ty, .. }, operands) = (*f.node(instruction), f.operands(instruction));
        let is_word = |value| f.tables().is_word(f.ty(value));
        let first = self.inputs.len();
        let input = |&value| Input { source: source(value), form: Form::Register, touched: 0, is_written: false };
        self.inputs.extend(operands.iter().map(input));
        let inputs = &mut self.inputs[first..];
        let mut address_of = |ty: Type| {
            let touched = f.size_of(ty) as u32;
            inputs[0] =
                Input { touched, form: if touched == 8 { Form::WordAddress } else { Form::Register }, ..inputs[0] };
        };
        let (kind, size) = match opcode {
            Opcode::LOAD if is_word(instruction) => {
                address_of(ty);
                (Kind::Load, 1)
            }
            Opcode::STORE if is_word(operands[1]) => {
                address_of(f.ty(operands[1]));
                (Kind::Store, 1)
            }
            _ if opcode.is_binary() && is_word(operands[0]) => {
                (0..2)
                    .filter(|&index| price::is_immediate(f, instruction, index, 0))
                    .for_each(|index| inputs[index].form = Form::Immediate);
                (Kind::Binary(opcode, opcode == Opcode::ADD && feeds_word_accesses(f, instruction)), 1)
            }
            Opcode::CALL => {
                inputs.iter_mut().for_each(|input| input.form = Form::Argument);
                let takes_result = ty != Type::UNIT && f.is_used(instruction);
                (Kind::Call(FunctionId(f.imm(instruction) as u32)), price::call(operands.len(), takes_result))
            }
            Opcode::BR | Opcode::CBR => {
                let rank = |slot| ranks[f.target(Edge { branch: instruction, slot }).index()];
                (Kind::Branch([rank(0), rank(opcode.edge_count() - 1)]), i32::from(opcode == Opcode::CBR))
            }
            Opcode::RET => (Kind::Return, 0),
            Opcode::BITCAST if ty == Type::BOOL => (Kind::Truth, 2),
            _ => {
                for access in f.accesses(instruction).iter() {
                    let input = &mut inputs[access.operand as usize];
                    input.touched = u32::try_from(access.size.saturating_add(access.offset)).unwrap_or(u32::MAX);
                    input.is_written |= access.writes;
                }
                match f.as_asm(instruction).map(|asm| (asm, f.tables().asm_data(asm).ops.len())) {
                    Some((asm, 1)) if inputs.len() == 2 && inputs.iter().all(|input| input.touched == 0) => {
                        (Kind::Alu(asm), 1)
                    }
                    _ if matches!(opcode, Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES) => (Kind::Copy, 1),
                    _ => (Kind::Other, price::operation(f, instruction)),
                }
            }
        };
        self.push(kind, instruction, size, first)
    }
}

/// Whether the sum `address` would merge into its users once its offset is a constant.
fn feeds_word_accesses(f: &Function<'_>, address: Value) -> bool {
    const FEW: usize = 4;
    let is_direct = |at: Use| f.is_word_access(at);
    let is_cast = |at: Use| f.retyped(f.user(at)).is_some() && f.uses(f.user(at)).take(FEW).all(is_direct);
    f.uses(address).take(FEW).all(|at| is_direct(at) || is_cast(at))
}
