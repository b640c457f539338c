//! The code of a module as one list of steps, with labels and branches among them.
//!
//! Blocks are listed so that a piece with one way in and one way out mostly stands together. A block
//! that only reverts with a constant is not listed: each branch to it carries its code.

use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::{
    fingerprint::class,
    heat::{UNREACHABLE, weights},
    price::Linkage,
    sequence::{Base, Operand, Operations, Step, coded, revert_code},
};

/// Where an edge leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// To the label this many steps on.
    Label(isize),
    /// To a `revert` with this code and span.
    Revert(u64, Metadata),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Instruction(Opcode),
    Branch(SmallVec<[Way; 2]>),
    Label(Block),
    /// An argument of the label before it.
    Argument,
    /// An instruction that has to stay where it is.
    Fixture,
}

/// Where a [`Step`] stands.
#[derive(Clone, Debug)]
pub struct Place {
    pub function: FunctionId,
    pub role: Role,
    /// The first and the last step that a run with this one must hold.
    pub ties: [usize; 2],
    /// The last step that uses it.
    pub last_use: usize,
    pub weight: i32,
    /// For a label, the last branch to it from further on, or else 0.
    last_back_edge: usize,
}

pub struct Listing {
    pub steps: Vec<Step>,
    pub places: Vec<Place>,
    /// What each function would add to its prologue and epilogue if it gained a call.
    pub first_call_sizes: SideTable<FunctionId, i32>,
    /// The first and the last step that use each local, if nothing else can reach it and it carries
    /// nothing from one turn of a loop to the next.
    spans: SideTable<FunctionId, Vec<Option<[usize; 2]>>>,
}

/// Opcodes that no instruction has, for describing labels and their arguments.
const LABEL: u64 = u64::MAX;
const ARGUMENT: u64 = u64::MAX - 1;

impl Listing {
    pub fn of(module: &Module<'_>) -> Self {
        let bound = module.tables().function_bound();
        let (first_call_sizes, spans) = (SideTable::new(bound), SideTable::new(bound));
        let count = module.tables().functions().iter().map(|&function| module.function(function).value_bound()).sum();
        let mut listing =
            Self { steps: Vec::with_capacity(count), places: Vec::with_capacity(count), first_call_sizes, spans };
        let (mut operations, summaries) = (Operations::default(), module.analysis::<Summaries>());
        for &function in module.tables().functions() {
            let f = module.function(function);
            if !f.moves_stack() {
                listing.add_function(&f, &summaries, &mut operations);
            }
        }
        listing
    }

    pub fn run(&self, start: usize, length: usize) -> &[Step] {
        &self.steps[start..start + length]
    }

    /// Whether `operand` lies in a local that only the run uses, so that the local can move with it.
    pub fn is_private(&self, operand: Operand, start: usize, length: usize) -> bool {
        let Base::Local(local) = operand.base else { return false };
        let span = self.spans[self.places[start].function][local.index()];
        span.is_some_and(|[first, last]| start <= first && last < start + length)
    }

    fn push(&mut self, function: FunctionId, step: Step, role: Role, weight: i32) {
        let position = self.steps.len();
        self.places.push(Place { function, role, ties: [position; 2], last_use: position, weight, last_back_edge: 0 });
        self.steps.push(step);
    }

    fn tie(&mut self, a: usize, b: usize) {
        for position in [a, b] {
            let [first, last] = self.places[position].ties;
            self.places[position].ties = [first.min(a).min(b), last.max(a).max(b)];
        }
    }

    fn add_function(&mut self, f: &Function<'_>, summaries: &Summaries, operations: &mut Operations) {
        let (function, linkage) = (f.id(), Linkage::of(f));
        if !f.signature().is_entry() {
            self.first_call_sizes[function] = Linkage { makes_calls: true, ..linkage }.size() - linkage.size();
        }
        let order = Postorder::of(f);
        let weights = weights(f, &order);
        let first = self.steps.len();
        // No run reaches from one function into the next.
        self.push(function, Step::marker(Value::NONE, 0, 0), Role::Fixture, 0);
        let mut labels = SideTable::<Block, Option<usize>>::new(f.block_bound());
        for block in layout(f, &order, &weights) {
            let (weight, label) = (weights[block], self.steps.len());
            if block != f.entry() {
                let (ways_in, args) = (f.incoming(block).len(), f.args(block));
                let operation = operations.number(vec![LABEL, ways_in as u64, args.len() as u64]);
                let jumps = (ways_in - 1) * (1 + args.len());
                let is_reached_from_dead_code = f.predecessors(block).any(|from| weights[from] == UNREACHABLE);
                let role = if is_reached_from_dead_code { Role::Fixture } else { Role::Label(block) };
                self.push(function, Step::marker(Value::NONE, operation, jumps as i32), role, weight);
                for &arg in args {
                    let operation = operations.number(vec![ARGUMENT, class(f.tables(), f.ty(arg))]);
                    let role = if f.tables().is_word(f.ty(arg)) { Role::Argument } else { Role::Fixture };
                    self.push(function, Step::marker(arg, operation, 0), role, weight);
                    self.tie(label, self.steps.len() - 1);
                }
                labels[block] = Some(label);
            }
            for instruction in coded(f, block) {
                let opcode = f.opcode(instruction);
                match Step::of(f, instruction, operations).filter(|_| opcode != Opcode::RET) {
                    Some(step) => self.push(function, step, Role::Instruction(opcode), weight),
                    None => self.push(function, Step::marker(instruction, 0, 0), Role::Fixture, weight),
                }
            }
        }
        for position in first..self.steps.len() {
            self.link_branch(f, position, &labels, operations);
        }
        self.note_uses(f, first, summaries);
    }

    fn link_branch(
        &mut self,
        f: &Function<'_>,
        position: usize,
        labels: &SideTable<Block, Option<usize>>,
        operations: &mut Operations,
    ) {
        let Some(branch) = self.steps[position].instruction.get().filter(|&it| f.opcode(it).edge_count() > 0) else {
            return;
        };
        let (mut ways, mut description) = (SmallVec::new(), vec![f.opcode(branch).into()]);
        for target in f.successors(f.block_of(branch)) {
            if let Some(label) = labels[target] {
                let distance = label as isize - position as isize;
                self.tie(position, label);
                if distance < 0 {
                    self.places[label].last_back_edge = position;
                }
                ways.push(Way::Label(distance));
                description.extend([LABEL, distance as u64, f.args(target).len() as u64]);
            } else if let Some(code) = revert_code(f, target) {
                ways.push(Way::Revert(code, f.metadata(f.terminator(target))));
                description.extend([Opcode::REVERT.into(), code]);
            }
        }
        if self.places[position].role != Role::Fixture {
            self.steps[position].operation = operations.number(description);
            self.places[position].role = Role::Branch(ways);
        }
    }

    /// Finds the last use of each step from `first` on, and the span of each local.
    fn note_uses(&mut self, f: &Function<'_>, first: usize, summaries: &Summaries) {
        let mut positions = SideTable::<Value, Option<usize>>::new(f.value_bound());
        let mut spans = vec![Some([usize::MAX, 0]); f.local_bound()];
        f.locals()
            .filter(|&local| f.local(local).initial != Constant::NONE)
            .for_each(|local| spans[local.index()] = None);
        // Every step of a cycle lies between some label and a later branch to it.
        let mut loop_end = 0;
        for position in first..self.steps.len() {
            loop_end = loop_end.max(self.places[position].last_back_edge);
            let Some(user) = self.steps[position].instruction.get() else { continue };
            positions[user] = Some(position);
            for (index, &operand) in f.operands(user).iter().enumerate() {
                match Operand::of(f, operand).base {
                    Base::Value(used) if let Some(at) = positions[used] => self.places[at].last_use = position,
                    Base::Local(local) => {
                        let is_contained = match f.as_call(user) {
                            Some(callee) => summaries.param(callee, index).captured == 0,
                            None => f.only_addresses(f.use_of(user, index)),
                        };
                        let span = spans[local.index()].filter(|_| is_contained && position > loop_end);
                        spans[local.index()] = span.map(|[first, _]| [first.min(position), position]);
                    }
                    _ => {}
                }
            }
        }
        self.spans[f.id()] = spans;
    }
}

/// The blocks, each after those that lead to it, and paths that fail or loop before those that go on.
fn layout(f: &Function<'_>, order: &Postorder, weights: &SideTable<Block, i32>) -> Vec<Block> {
    let mut ranks = SideTable::filled(f.block_bound(), usize::MAX);
    order.reversed().enumerate().for_each(|(rank, block)| ranks[block] = rank);
    let mut awaited = SideTable::<Block, usize>::new(f.block_bound());
    order
        .reversed()
        .for_each(|block| awaited[block] = f.predecessors(block).filter(|&from| ranks[from] < ranks[block]).count());
    let (mut blocks, mut ready) = (Vec::new(), vec![f.entry()]);
    while let Some(block) = ready.pop() {
        blocks.push(block);
        let mut onward: SmallVec<[Block; 2]> =
            f.successors(block).rev().filter(|&next| ranks[next] > ranks[block]).collect();
        onward.sort_by_key(|&next| weights[next] != 1);
        for next in onward {
            awaited[next] -= 1;
            if awaited[next] == 0 && revert_code(f, next).is_none() {
                ready.push(next);
            }
        }
    }
    blocks
}
