//! Gives each `cbr` the polarity and the form of condition that cost least.
//!
//! The back end never inverts a branch or moves a block: it jumps if the condition holds, and jumps
//! again unless the false block happens to come next. This pass weighs the conditions against those
//! jumps. It also turns a jump to a block that only leaves the function into that exit.
//!
//! It copies no other code, so turning loops round is left to `loop-rotate`.

mod condition;
mod layout;

use swayopt_plugin::{
    Block, Dominators, Edge, Frequencies, Function, Opcode, Pass, Postorder, Price, RevertOnly, SideTable, Type, Value,
};

use self::{
    condition::{Form, Test},
    layout::Node,
};
use crate::goal::{self, Goal};

pub const PASS: Pass = Pass::function("shape-branches", "Choose each branch's polarity and the form of its test", run)
    .category("shaping")
    .options(goal::OPTIONS);

fn run(f: &mut Function) {
    if f.blocks().nth(1).is_none() {
        return;
    }
    exit_directly(f);
    let order = Postorder::of(f);
    let (frequencies, dominators) = (Frequencies::of(f, &order, &RevertOnly::of(f)), Dominators::of(f));
    let blocks: Vec<Block> = order.reversed().collect();
    let mut numbers = SideTable::<Block, usize>::new(f.block_bound());
    blocks.iter().enumerate().for_each(|(number, &block)| numbers[block] = number);

    let goal = Goal::of(f);
    let forms_of = |&block: &Block| {
        let branch = f.terminator(block);
        (f.opcode(branch) == Opcode::CBR).then(|| condition::forms(f, f.operand(branch, 0)))
    };
    let forms: Vec<Option<[Form; 2]>> = blocks.iter().map(forms_of).collect();
    let describe = |(&block, forms): (&Block, &Option<[Form; 2]>)| {
        let (weight, mut node) = (frequencies.weight(block), Node::default());
        let warm_ways = f.successors(block).filter(|&next| frequencies.weight(next) > 0).count().max(1) as u64;
        for next in f.successors(block) {
            node.successors[node.ways] = numbers[next];
            node.jumps[node.ways] = goal.worth(Price::simple(1), frequencies.weight(next).min(weight / warm_ways));
            node.ways += 1;
        }
        if f.opcode(f.terminator(block)) == Opcode::RET && !f.signature().is_entry() {
            node.jumps[0] = goal.worth(Price::simple(1), weight);
        }
        node.conditions = forms.map_or([0; 2], |forms| forms.map(|form| goal.worth(form.price, weight)));
        node
    };
    let nodes: Vec<Node> = blocks.iter().zip(&forms).map(describe).collect();
    let guesses =
        blocks.iter().zip(&nodes).map(|(&block, node)| guess(f, &dominators, &frequencies, block, node)).collect();

    for ((&block, forms), taken) in blocks.iter().zip(forms).zip(layout::choose(&nodes, guesses)) {
        if let Some(forms) = forms {
            rewrite(f, f.terminator(block), taken, forms[taken].test);
        }
    }
}

/// The edge that the jump should probably take. A block that has no other way in can come next, and
/// what can only revert is best out of the way at once.
fn guess(f: &Function, dominators: &Dominators, frequencies: &Frequencies, block: Block, node: &Node) -> usize {
    if node.ways < 2 {
        return 0;
    }
    let worth = |taken: usize| {
        let other = f.target(Edge { branch: f.terminator(block), slot: (taken ^ 1) as u32 });
        let can_follow = f.predecessors(other).all(|source| source == block || dominators.dominates(other, source));
        (node.conditions[taken] + if can_follow { 0 } else { node.jumps[taken ^ 1] }, frequencies.weight(other) > 0)
    };
    usize::from(worth(1) < worth(0))
}

fn rewrite(f: &mut Function, branch: Value, taken: usize, test: Test) {
    let old = f.operand(branch, 0);
    if taken == 0 && matches!(test, Test::Given(value) if value == old) {
        return;
    }
    let condition = condition::build(f, branch, test);
    let [yes, no] = [taken, taken ^ 1].map(|slot| Edge { branch, slot: slot as u32 });
    let operands = [&[condition], f.edge_args(yes), f.edge_args(no)].concat();
    let targets = u64::from(f.target(yes)) | u64::from(f.target(no)) << 32;
    f.rewrite(branch, Opcode::CBR, Type::UNIT, targets, &operands);
    f.erase_if_dead(old);
}

/// A `br` to a block that is one instruction, and leaves the function, may as well be that instruction.
fn exit_directly(f: &mut Function) {
    for block in f.blocks().skip(1).collect::<Vec<_>>() {
        let exit = f.terminator(block);
        let is_one_instruction = match f.opcode(exit) {
            Opcode::RET => f.signature().result == Type::UNIT,
            Opcode::REVERT | Opcode::RETD => f.price(exit).instructions == 1,
            _ => false,
        };
        if !is_one_instruction || f.first(block) != Some(exit) {
            continue;
        }
        for edge in f.incoming(block).to_vec().into_iter().rev() {
            if f.opcode(edge.branch) == Opcode::BR {
                let passed = |&value: &Value| match f.block_of(value) == block {
                    true => f.edge_args(edge)[f.imm(value) as usize],
                    false => value,
                };
                let operands: Vec<Value> = f.operands(exit).iter().map(passed).collect();
                f.rewrite(edge.branch, f.opcode(exit), Type::UNIT, 0, &operands);
            }
        }
        if f.incoming(block).is_empty() {
            f.erase_blocks(&[block]);
        }
    }
}
