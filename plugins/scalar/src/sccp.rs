//! `sccp`: sparse conditional constant propagation.
//!
//! It assumes that no block runs and no word varies until shown otherwise, so it finds the constants
//! that flow round loops and past branches never taken. Those values are replaced, those branches
//! become jumps, and blocks that never run are erased. It does not follow memory or calls.

use swayopt_plugin::*;

use crate::{
    const_folding::{evaluate, fold_branch},
    edits::{edge_for, feeds_status},
};

pub const PASS: Pass = Pass::function("sccp", "Propagate constants through branches and block arguments", run)
    .category("scalar")
    .followed_by(&["simplify-cfg", "instcombine"]);

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Unseen,
    Word(u64),
    Varies,
}

struct Solver<'a, 'f> {
    f: &'a Function<'f>,
    states: SideTable<Value, State>,
    runs: SideTable<Block, bool>,
    /// For each terminator, a bit for each edge that is taken.
    taken: SideTable<Value, u8>,
    blocks: Vec<Block>,
    changed: Vec<Value>,
}

fn run(f: &mut Function) {
    let Solver { states, runs, .. } = Solver::solve(f);
    for block in f.blocks().filter(|&block| runs[block]).collect::<Vec<_>>() {
        replace_args(f, block, &states);
        for instruction in f.instructions(block).collect::<Vec<_>>() {
            if let State::Word(word) = states[instruction]
                && f.retyped(instruction).is_none()
                && !feeds_status(f, instruction)
            {
                let word = f.u64(word);
                f.replace_word(instruction, word);
            }
        }
    }
    for block in f.blocks().filter(|&block| runs[block]).collect::<Vec<_>>() {
        fold_branch(f, f.terminator(block));
    }
    if f.blocks().any(|block| !runs[block]) {
        f.erase_unreachable();
    }
}

fn replace_args(f: &mut Function, block: Block, states: &SideTable<Value, State>) {
    let args = f.args(block).to_vec();
    let keep: Vec<_> = args.iter().map(|&arg| !matches!(states[arg], State::Word(_))).collect();
    for arg in args {
        if let State::Word(word) = states[arg] {
            let (ty, word) = (f.ty(arg), f.u64(word));
            let constant = f.after(arg).coerce(word, ty);
            f.replace_uses(arg, constant);
        }
    }
    if keep.contains(&false) {
        f.retain_args(block, &keep);
    }
}

impl<'a, 'f> Solver<'a, 'f> {
    fn solve(f: &'a Function<'f>) -> Self {
        let mut solver = Self {
            f,
            states: SideTable::new(f.value_bound()),
            runs: SideTable::new(f.block_bound()),
            taken: SideTable::new(f.value_bound()),
            blocks: vec![f.entry()],
            changed: Vec::new(),
        };
        f.params().iter().for_each(|&param| solver.states[param] = State::Varies);
        solver.runs[f.entry()] = true;
        loop {
            if let Some(value) = solver.changed.pop() {
                f.uses(value).for_each(|at| solver.revisit(at));
            } else if let Some(block) = solver.blocks.pop() {
                f.instructions(block).for_each(|instruction| solver.visit(instruction));
            } else {
                return solver;
            }
        }
    }

    fn state(&self, value: Value) -> State {
        match self.f.opcode(value) {
            Opcode::CONST => State::Word(self.f.imm(value)),
            Opcode::DATA => State::Varies,
            _ => self.states[value],
        }
    }

    fn merge(&mut self, value: Value, state: State) {
        let old = self.states[value];
        if state != old && state != State::Unseen && old != State::Varies {
            let is_first = old == State::Unseen && self.f.tables().is_word(self.f.ty(value));
            self.states[value] = if is_first { state } else { State::Varies };
            self.changed.push(value);
        }
    }

    fn revisit(&mut self, at: Use) {
        let user = self.f.user(at);
        match self.f.fed_arg(at) {
            Some((edge, arg)) if self.taken[user] >> edge.slot & 1 == 1 => self.merge(arg, self.state(self.f.used(at))),
            None if self.runs[self.f.block_of(user)] && self.states[user] != State::Varies => self.visit(user),
            _ => {}
        }
    }

    fn visit(&mut self, instruction: Value) {
        let f = self.f;
        match f.opcode(instruction) {
            Opcode::BR => self.take(Edge { branch: instruction, slot: 0 }),
            Opcode::CBR => match self.state(f.operand(instruction, 0)) {
                State::Unseen => {}
                State::Word(word) => self.take(edge_for(instruction, word != 0)),
                State::Varies => [true, false].into_iter().for_each(|truth| self.take(edge_for(instruction, truth))),
            },
            _ => self.merge(instruction, self.compute(instruction)),
        }
    }

    fn compute(&self, instruction: Value) -> State {
        let f = self.f;
        if let Some(source) = f.retyped(instruction) {
            return self.state(source);
        }
        let word_of = |value| if let State::Word(word) = self.state(value) { Some(word) } else { None };
        let mut operands = f.operands(instruction).iter().map(|&operand| self.state(operand));
        match evaluate(f, instruction, word_of) {
            Some(word) => State::Word(word),
            None if operands.any(|state| state == State::Unseen) => State::Unseen,
            None => State::Varies,
        }
    }

    fn take(&mut self, edge: Edge) {
        let (f, target) = (self.f, self.f.target(edge));
        if self.taken[edge.branch] >> edge.slot & 1 == 1 {
            return;
        }
        self.taken[edge.branch] |= 1 << edge.slot;
        for (&arg, &value) in f.args(target).iter().zip(f.edge_args(edge)) {
            self.merge(arg, self.state(value));
        }
        if !std::mem::replace(&mut self.runs[target], true) {
            self.blocks.push(target);
        }
    }
}
