//! Runs of instructions, and the one template that several similar runs fit.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::{
    calls::{fit, is_value},
    fingerprint::{describe_operation, is_transparent, resolve},
    price,
};

/// What an operand is a constant distance from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Word(u64),
    Global(Global),
    Local(Local),
    Value(Value),
}

/// An operand, seen through casts and constant offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub base: Base,
    pub offset: i64,
}

impl Operand {
    pub fn of(f: &Function<'_>, value: Value) -> Self {
        let (base, offset) = if is_value(f.ty(value)) { resolve(f, value) } else { return Base::Word(0).into() };
        let base = match f.as_word(base) {
            Some(word) => Base::Word(word),
            None if let Some(global) = f.as_global(base) => Base::Global(global),
            None => f.as_local(base).map_or(Base::Value(base), Base::Local),
        };
        Self { base, offset }
    }

    /// Whether it means the same in every function.
    pub fn is_fixed(self) -> bool {
        matches!(self.base, Base::Word(_) | Base::Global(_))
    }

    /// Whether it lies in a local or a global, so that computing a nearby address cannot trap.
    pub fn is_in_object(self) -> bool {
        matches!(self.base, Base::Local(_) | Base::Global(_))
    }

    /// Which of `steps` computes it.
    pub fn producer(self, steps: &[Step]) -> Option<usize> {
        let Base::Value(value) = self.base else { return None };
        steps.iter().rposition(|step| step.instruction == value)
    }

    /// Computes it as a `ty`.
    pub fn build(self, builder: &mut Builder<'_, '_>, ty: Type) -> Value {
        let base = match self.base {
            Base::Word(word) => builder.u64(word),
            Base::Global(global) => builder.get_global(global),
            Base::Local(local) => builder.get_local(local),
            Base::Value(value) => value,
        };
        let address = builder.offset(base, self.offset);
        fit(builder, address, ty)
    }
}

impl From<Base> for Operand {
    fn from(base: Base) -> Self {
        Self { base, offset: 0 }
    }
}

/// How an instruction takes an operand, which decides what the operand costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Register,
    /// A small constant fits in the instruction.
    Immediate,
    /// The address of a word, whose offset fits in the instruction.
    WordAddress,
    /// An argument. Its move is counted with the call, and can make a small constant.
    Argument,
}

impl Form {
    fn of(f: &Function<'_>, instruction: Value, index: usize) -> Self {
        match f.opcode(instruction) {
            Opcode::CALL => Self::Argument,
            _ if f.is_word_access(f.use_of(instruction, index)) => Self::WordAddress,
            _ if price::is_immediate(f, instruction, index, 0) => Self::Immediate,
            _ => Self::Register,
        }
    }

    /// The instructions that it takes to make `operand`. Data words are shared, so they do not count.
    pub fn size(self, operand: Operand) -> i32 {
        i32::from(match (self, operand.base) {
            (Self::Argument, _)
            | (_, Base::Word(0 | 1))
            | (Self::Immediate, Base::Word(0..=fuel::MAX_SHORT_IMMEDIATE)) => false,
            (_, Base::Word(_) | Base::Global(_)) => true,
            (Self::WordAddress, _) => false,
            (_, Base::Local(_)) => true,
            (_, Base::Value(_)) => operand.offset != 0,
        })
    }
}

/// Numbers the operations that have been seen, so that equal ones compare at once.
#[derive(Default)]
pub struct Operations(FxHashMap<Vec<u64>, u32>);

impl Operations {
    pub fn number(&mut self, description: Vec<u64>) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(description).or_insert(next)
    }
}

/// An instruction that makes code.
#[derive(Clone, Debug)]
pub struct Step {
    pub instruction: Value,
    pub operation: u32,
    pub operands: SmallVec<[(Operand, Form); 3]>,
    /// Its size without that of its operands.
    pub own_size: i32,
}

impl Step {
    /// `instruction` as a step, unless it has to stay where it is.
    pub fn of(f: &Function<'_>, instruction: Value, operations: &mut Operations) -> Option<Self> {
        const TIED: Effects =
            Effects::READS_STATUS.union(Effects::FEEDS_STATUS).union(Effects::MOVES_STACK).union(Effects::VOLATILE);
        let (opcode, operands) = (f.opcode(instruction), f.operands(instruction));
        let is_word = |&value: &Value| f.tables().is_word(f.ty(value));
        // A call has every effect, but its callee's are not tied to the place of the call.
        let is_tied = match opcode {
            Opcode::CALL => f.next(instruction).is_some_and(|next| reads_status(f, next)),
            _ => f.effects(instruction).intersects(TIED) || f.retyped(instruction).is_some(),
        };
        if is_tied || !is_word(&instruction) || !operands.iter().all(is_word) || opcode == Opcode::INIT_AGGR {
            return None;
        }
        let mut description = Vec::new();
        describe_operation(f, instruction, &mut description);
        match opcode {
            Opcode::CALL | Opcode::BR => description.push(f.imm(instruction)),
            // Its constant indices cannot become parameters.
            Opcode::GET_ELEM_PTR => {
                description.extend(operands.iter().map(|&index| f.as_word(index).unwrap_or(u64::MAX)));
            }
            _ => {}
        }
        let operand = |(index, &value)| (Operand::of(f, value), Form::of(f, instruction, index));
        Some(Self {
            instruction,
            operation: operations.number(description),
            operands: operands.iter().enumerate().map(operand).collect(),
            own_size: price::operation(f, instruction),
        })
    }

    /// A step without operands, which stands for a label, a block argument or an instruction that stays.
    pub fn marker(instruction: Value, operation: u32, own_size: i32) -> Self {
        Self { instruction, operation, operands: SmallVec::new(), own_size }
    }

    pub fn size(&self) -> i32 {
        self.own_size + self.operands.iter().map(|&(operand, form)| form.size(operand)).sum::<i32>()
    }
}

/// The size of some operands, of which each is made once and then kept in a register.
fn operands_size(operands: impl Iterator<Item = (Operand, Form)>) -> i32 {
    let mut made = SmallVec::<[Operand; 8]>::new();
    for (operand, _) in operands.filter(|&(operand, form)| form.size(operand) > 0) {
        if !made.contains(&operand) {
            made.push(operand);
        }
    }
    made.len() as i32
}

pub fn run_size(run: &[Step]) -> i32 {
    run.iter().map(|step| step.own_size).sum::<i32>()
        + operands_size(run.iter().flat_map(|step| step.operands.iter().copied()))
}

fn reads_status(f: &Function<'_>, instruction: Value) -> bool {
    f.opcode(instruction) != Opcode::CALL && f.effects(instruction).contains(Effects::READS_STATUS)
}

/// The instructions of `block` that make code.
pub fn coded<'f>(f: &'f Function<'_>, block: Block) -> impl Iterator<Item = Value> + 'f {
    f.instructions(block).filter(|&instruction| !is_transparent(f, instruction))
}

/// The size of the body of `f`.
pub fn body_size(f: &Function<'_>) -> i32 {
    let size = |instruction: Value| {
        let operands = f.operands(instruction).iter().enumerate();
        let made = operands.map(|(index, &value)| Form::of(f, instruction, index).size(Operand::of(f, value)));
        price::operation(f, instruction) + made.sum::<i32>()
    };
    let jumps = |block| f.incoming(block).len().saturating_sub(1) as i32 * (1 + f.args(block).len() as i32);
    f.blocks().map(|block| jumps(block) + coded(f, block).map(size).sum::<i32>()).sum::<i32>() - 1
}

/// Where a template takes an operand from.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// The same in every run.
    Shared(Operand),
    /// Some bytes past a parameter.
    Parameter(usize, i64),
    /// Some bytes past the result of an earlier step.
    Step(usize, i64),
}

/// One body that can stand for each of several runs of equal operations.
pub struct Template {
    /// For each step, the source of each operand.
    pub sources: Vec<SmallVec<[Source; 3]>>,
    /// For each parameter, what each run passes.
    pub arguments: Vec<Vec<Operand>>,
}

impl Template {
    /// The template of `runs`, if they agree on which steps feed which. It shares values and locals
    /// with them only if it `stays_in_function`.
    pub fn of(runs: &[&[Step]], stays_in_function: bool, parameter_limit: usize) -> Option<Self> {
        let mut template = Self { sources: Vec::new(), arguments: Vec::new() };
        for (position, step) in runs[0].iter().enumerate() {
            let mut sources = SmallVec::new();
            for (index, &(first, _)) in step.operands.iter().enumerate() {
                let operand = |run: &[Step]| run[position].operands[index].0;
                let producer = |run: &[Step]| operand(run).producer(&run[..position]);
                let inner = producer(runs[0]);
                if runs.iter().any(|run| producer(run) != inner) {
                    return None;
                }
                let source = match inner {
                    Some(_) if runs.iter().any(|run| operand(run).offset != first.offset) => return None,
                    Some(step) => Source::Step(step, first.offset),
                    None if (stays_in_function || first.is_fixed()) && runs.iter().all(|run| operand(run) == first) => {
                        Source::Shared(first)
                    }
                    None => template.parameter(runs.iter().map(|run| operand(run)).collect())?,
                };
                sources.push(source);
            }
            if template.arguments.len() > parameter_limit {
                return None;
            }
            template.sources.push(sources);
        }
        Some(template)
    }

    /// The parameter that yields `column`. Fields of one object share a parameter.
    fn parameter(&mut self, mut column: Vec<Operand>) -> Option<Source> {
        let exact = column.iter().find(|operand| !operand.is_in_object()).map(|operand| operand.offset);
        let shift = exact.or_else(|| column.iter().map(|operand| operand.offset).min())?;
        for operand in &mut column {
            operand.offset -= shift;
            // An offset from an unknown address would be added before the checks that guard it.
            if operand.offset < 0 || (operand.offset > 0 && !operand.is_in_object()) {
                return None;
            }
        }
        let known = self.arguments.iter().position(|arguments| *arguments == column);
        let position = known.unwrap_or(self.arguments.len());
        if known.is_none() {
            self.arguments.push(column);
        }
        Some(Source::Parameter(position, shift))
    }

    /// Its size, given one of its runs and which of its parameters stand for locals of its own.
    pub fn size(&self, model: &[Step], is_local: impl Fn(usize) -> bool) -> i32 {
        let operand = |source| match source {
            Source::Shared(operand) => operand,
            Source::Parameter(index, offset) if is_local(index) => {
                Operand { base: Base::Local(Local::at(index)), offset }
            }
            // Any handles will do that tell the sources apart.
            Source::Parameter(index, offset) => Operand { base: Base::Value(Value::at(2 * index)), offset },
            Source::Step(index, offset) => Operand { base: Base::Value(Value::at(2 * index + 1)), offset },
        };
        let uses = self.sources.iter().zip(model).flat_map(|(sources, step)| sources.iter().zip(&step.operands));
        model.iter().map(|step| step.own_size).sum::<i32>()
            + operands_size(uses.map(|(&source, &(_, form))| (operand(source), form)))
    }

    /// A type for each parameter: that of its first use in `model`.
    pub fn parameter_types(&self, model: &[Blueprint]) -> Vec<Type> {
        let mut types = vec![Type::NONE; self.arguments.len()];
        for (sources, blueprint) in self.sources.iter().zip(model).rev() {
            for (source, &ty) in sources.iter().zip(&blueprint.operand_types) {
                if let Source::Parameter(position, offset) = *source {
                    types[position] = match ty {
                        _ if offset != 0 => Type::PTR,
                        // Another run may pass a whole word.
                        Type::U8 | Type::BOOL => Type::U64,
                        _ => ty,
                    };
                }
            }
        }
        types
    }

    /// Computes the operands of step `position`, given the parameters and the earlier `results`.
    pub fn operands(
        &self,
        builder: &mut Builder<'_, '_>,
        position: usize,
        blueprint: &Blueprint,
        [parameters, results]: [&[Value]; 2],
    ) -> Vec<Value> {
        let operand = |(source, &ty): (&Source, &Type)| {
            let operand = match *source {
                Source::Shared(operand) => operand,
                Source::Parameter(index, offset) => Operand { base: Base::Value(parameters[index]), offset },
                Source::Step(index, offset) => Operand { base: Base::Value(results[index]), offset },
            };
            operand.build(builder, ty)
        };
        self.sources[position].iter().zip(&blueprint.operand_types).map(operand).collect()
    }
}

/// All that it takes to make an instruction again, in any function.
pub struct Blueprint {
    pub node: Node,
    pub metadata: Metadata,
    pub operand_types: SmallVec<[Type; 3]>,
}

impl Blueprint {
    pub fn of(body: &Body, instruction: Value) -> Self {
        let operand_types = body.operands(instruction).iter().map(|&operand| body.ty(operand)).collect();
        Self { node: *body.node(instruction), metadata: body.metadata(instruction), operand_types }
    }

    pub fn build(&self, builder: &mut Builder<'_, '_>, operands: &[Value]) -> Value {
        builder.instruction(self.node.opcode, self.node.ty, self.node.imm, operands)
    }
}

/// Splits `members` by `key`, keeping the parts of two or more, in order of first appearance.
pub fn alike<T, K: std::hash::Hash + Eq>(
    members: impl IntoIterator<Item = T>,
    mut key: impl FnMut(&mut T) -> Option<K>,
) -> Vec<Vec<T>> {
    let (mut places, mut parts) = (FxHashMap::default(), Vec::<Vec<T>>::new());
    for mut member in members {
        let Some(key) = key(&mut member) else { continue };
        let place = *places.entry(key).or_insert(parts.len());
        if place == parts.len() {
            parts.push(Vec::new());
        }
        parts[place].push(member);
    }
    parts.retain(|part| part.len() > 1);
    parts
}

/// The code of a block that does nothing but revert with a constant.
pub fn revert_code(f: &Function<'_>, block: Block) -> Option<u64> {
    let [code] = f.matches(f.terminator(block), Opcode::REVERT)?;
    let is_bare = f.instructions_reversed(block).skip(1).all(|instruction| is_transparent(f, instruction));
    f.as_word(code).filter(|_| is_bare && f.args(block).is_empty())
}
