//! Makes blocks that end alike share one ending: reverts, returns, and branches to one block.
//!
//! Operands that differ become arguments of the shared block. A path that is merged pays a jump and a
//! move for each argument, so endings are shared only where that leaves less code. It does not merge
//! endings that span several blocks in one step; those follow, one block at a time.

use std::{cmp::Reverse, collections::BinaryHeap};

use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::{
    calls::erase_run,
    fingerprint::is_transparent,
    heat::weights,
    sequence::{Base, Blueprint, Operations, Step, Template, alike, run_size},
};

pub const PASS: Pass = Pass::function("merge-tails", "Share the endings of blocks, such as revert paths", run)
    .category("ipo")
    .options(&[PassOption::new(
        "penalty",
        "Instructions that a path must save for each jump that it gains, unless it can only revert",
        OptionDefault::Number(1),
    )])
    .followed_by(&["simplify-cfg"]);

const LENGTH_LIMIT: usize = 48;
const ARGUMENT_LIMIT: usize = 6;
const ROUND_LIMIT: usize = 8;

/// The last steps of a block, which nothing outside them uses.
struct Tail {
    block: Block,
    steps: Vec<Step>,
    /// Whether the steps are the whole block, so that its predecessors can branch past it.
    is_whole: bool,
    penalty: i32,
}

impl Tail {
    fn last(&self, length: usize) -> &[Step] {
        &self.steps[self.steps.len() - length..]
    }
}

fn run(f: &mut Function<'_>) {
    let penalty = f.option::<u64>("penalty").min(1 << 16) as i32;
    for _ in 0..ROUND_LIMIT {
        let tails = tails(f, penalty);
        let mut candidates = candidates(f, &tails);
        let mut is_merged = vec![false; tails.len()];
        let mut has_changed = false;
        while let Some((expected, length, Reverse(mut members))) = candidates.pop() {
            members.retain(|&member| !is_merged[member]);
            let Some((gain, template)) = judge(f, &tails, &members, length) else { continue };
            if gain < expected {
                candidates.push((gain, length, Reverse(members)));
                continue;
            }
            members.iter().for_each(|&member| is_merged[member] = true);
            merge(f, &members.iter().map(|&member| &tails[member]).collect::<Vec<_>>(), length, &template);
            has_changed = true;
        }
        if !has_changed {
            break;
        }
    }
}

fn tails(f: &Function<'_>, penalty: i32) -> Vec<Tail> {
    let order = Postorder::of(f);
    let weights = weights(f, &order);
    let key = |&mut block: &mut Block| {
        let last = f.terminator(block);
        let is_mergeable = matches!(f.opcode(last), Opcode::BR | Opcode::RET | Opcode::REVERT | Opcode::RETD);
        is_mergeable.then(|| (f.opcode(last), f.imm(last)))
    };
    let mut operations = Operations::default();
    let tail = |block: Block| {
        let mut steps = Vec::new();
        let mut is_whole = block != f.entry();
        for instruction in f.instructions_reversed(block) {
            let is_local = f.users(instruction).all(|user| f.block_of(user) == block);
            if is_transparent(f, instruction) && (is_local || f.operands(instruction).is_empty()) {
                continue;
            }
            match Step::of(f, instruction, &mut operations).filter(|_| is_local && steps.len() < LENGTH_LIMIT) {
                Some(step) => steps.push(step),
                None => {
                    is_whole = false;
                    break;
                }
            }
        }
        steps.reverse();
        Tail { block, steps, is_whole, penalty: penalty * weights[block] }
    };
    alike(order.reversed(), key).into_iter().flatten().map(tail).collect()
}

/// The gain, the length and the tails of each set that ends alike.
fn candidates(f: &Function<'_>, tails: &[Tail]) -> BinaryHeap<(i32, usize, Reverse<Vec<usize>>)> {
    let mut found = BinaryHeap::new();
    // Tails that agree in their very operands pass nothing, so they are also tried apart from the rest.
    for is_exact in [true, false] {
        let mut waiting = vec![((0..tails.len()).collect::<Vec<_>>(), 1)];
        while let Some((members, length)) = waiting.pop() {
            for part in alike(members, |&mut member| shape(&tails[member], length, is_exact)) {
                if let Some((gain, _)) = judge(f, tails, &part, length) {
                    found.push((gain, length, Reverse(part.clone())));
                }
                waiting.push((part, length + 1));
            }
        }
    }
    found
}

type Shape = (u32, SmallVec<[(usize, usize, i64); 2]>, SmallVec<[(Option<Base>, i64); 3]>);

/// The step that is `length` from the end, with the way that later steps use it.
fn shape(tail: &Tail, length: usize, is_exact: bool) -> Option<Shape> {
    let (step, later) = tail.steps.get(tail.steps.len().checked_sub(length)?..)?.split_first()?;
    let mut uses = SmallVec::new();
    for (position, user) in later.iter().enumerate() {
        for (index, (operand, _)) in user.operands.iter().enumerate() {
            if operand.base == Base::Value(step.instruction) {
                uses.push((position, index, operand.offset));
            }
        }
    }
    let operands = step.operands.iter().map(|(operand, _)| match operand.base {
        Base::Value(_) => (None, operand.offset),
        base if is_exact => (Some(base), operand.offset),
        _ => (None, 0),
    });
    Some((step.operation, uses, operands.collect()))
}

fn judge(f: &Function<'_>, tails: &[Tail], members: &[usize], length: usize) -> Option<(i32, Template)> {
    let first = &tails[*members.first().filter(|_| members.len() > 1)?];
    let runs: Vec<&[Step]> = members.iter().map(|&member| tails[member].last(length)).collect();
    let template = Template::of(&runs, true, ARGUMENT_LIMIT)?;
    let last = f.terminator(first.block);
    // A `br` or a `ret` is a jump already, with a move for each of its operands.
    let is_jump = matches!(f.opcode(last), Opcode::BR | Opcode::RET);
    if is_jump && length == 1 {
        return None;
    }
    let moves = if is_jump { f.operands(last).iter().filter(|&&value| f.ty(value) != Type::UNIT).count() } else { 0 };
    let jump_size = moves as i32 + i32::from(f.opcode(last) == Opcode::BR);
    let saved = |(&member, run): (&usize, &&[Step])| {
        let tail = &tails[member];
        let passed = template.arguments.len() as i32;
        let is_bypassed = tail.is_whole && tail.steps.len() == length && passed == 0;
        let added = if is_bypassed { 0 } else { 1 + passed + tail.penalty };
        run_size(run) + jump_size - added
    };
    let gain = members.iter().zip(&runs).map(saved).sum::<i32>() - template.size(runs[0], |_| false) - jump_size;
    // One of the blocks falls into the shared one.
    let gain = gain + i32::from(!is_jump && length > 2);
    (gain > 0).then_some((gain, template))
}

fn merge(f: &mut Function<'_>, tails: &[&Tail], length: usize, template: &Template) {
    let model: Vec<Blueprint> = tails[0].last(length).iter().map(|step| Blueprint::of(f, step.instruction)).collect();
    let types = template.parameter_types(&model);
    let shared = f.add_block("shared", tails[tails.len() - 1].block);
    let parameters = f.add_args(shared, &types).to_vec();
    let mut results = Vec::new();
    for (position, blueprint) in model.iter().enumerate() {
        let mut builder = f.build(Position::end_of(shared), blueprint.metadata);
        let operands = template.operands(&mut builder, position, blueprint, [&parameters, &results]);
        results.push(blueprint.build(&mut builder, &operands));
    }
    for (place, tail) in tails.iter().enumerate() {
        let last = f.terminator(tail.block);
        let mut builder = f.before(last);
        let passed = template.arguments.iter().zip(&types);
        let args: Vec<Value> = passed.map(|(arguments, &ty)| arguments[place].build(&mut builder, ty)).collect();
        let metadata = f.metadata(last);
        erase_run(f, tail.last(length).iter().map(|step| step.instruction));
        f.build(Position::end_of(tail.block), metadata).br(shared, &args);
    }
}
