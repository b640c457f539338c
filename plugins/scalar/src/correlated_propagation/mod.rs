//! `correlated-propagation`: uses the branches and checks that an instruction lies behind.
//!
//! It decides comparisons and branches, puts a constant where a value can be only one, drops masks
//! and remainders that change nothing, and erases unused arithmetic that cannot trap. It does not
//! copy blocks, so it learns nothing from a test that only some paths pass: see `jump-threading`.

mod offsets;
mod steady;

use swayopt_plugin::*;

use crate::const_folding::fold_branch;
use crate::edits::{edge_for, feeds_status, is_number, is_pointer, reachable_instructions, word_operands};

pub const PASS: Pass = Pass::function("correlated-propagation", "Fold what earlier branches and checks decide", run)
    .category("scalar")
    .requires(&[ValueRanges::NAME, Dominators::NAME])
    .followed_by(&["simplify-cfg", "instcombine"]);

enum Finding {
    /// The instruction gives this word.
    Word(u64),
    /// The instruction gives its first operand.
    Unchanged,
    /// The branch goes one way.
    Branch(bool),
    /// One operand is this word.
    Operand(usize, u64),
}

fn run(f: &mut Function) {
    let is_decidable = |value| f.opcode(value) == Opcode::CBR || f.opcode(value).is_binary() && !is_pointer(f, value);
    if !f.all_instructions().any(is_decidable) {
        return;
    }
    fix_steady_args(f);
    let ranges = f.analysis::<ValueRanges>();
    let instructions = reachable_instructions(f);
    let mut findings = Vec::new();
    for &instruction in &instructions {
        match settle(f, &ranges, instruction) {
            Some(finding) => findings.push((instruction, finding)),
            None => findings.extend(constant_operands(f, &ranges, instruction).map(|finding| (instruction, finding))),
        }
    }
    let mut lost_edges = false;
    for (instruction, finding) in findings {
        lost_edges |= matches!(finding, Finding::Branch(_));
        if !feeds_status(f, instruction) {
            apply(f, instruction, finding);
        }
    }
    for &instruction in &instructions {
        lost_edges |= fold_branch(f, instruction);
    }
    if lost_edges {
        f.erase_unreachable();
    }
    for &instruction in &instructions {
        offsets::regroup(f, &ranges, instruction);
    }
    for &instruction in instructions.iter().rev() {
        if !f.is_erased(instruction)
            && !f.is_used(instruction)
            && (f.effects(instruction).is_removable()
                || ranges.cannot_trap(instruction) && !feeds_status(f, instruction))
        {
            f.erase(instruction);
        }
    }
}

fn fix_steady_args(f: &mut Function) {
    // The first value of an inner loop's argument may be an outer loop's, so inner ones go first.
    for (arg, first) in steady::find(f, &f.analysis(), &f.analysis()).into_iter().rev() {
        if f.is_used(arg) {
            f.replace_uses(arg, first);
        }
    }
}

fn settle(f: &Function, ranges: &ValueRanges, instruction: Value) -> Option<Finding> {
    let (opcode, bounds) = (f.opcode(instruction), |value| ranges.bounds(f, value, instruction));
    if opcode == Opcode::CBR {
        let condition = f.strip_casts(f.operand(instruction, 0));
        // A comparison made in another block may have been decided since.
        let compared = || {
            let [a, b] = word_operands(f, condition).filter(|_| f.opcode(condition).is_comparison())?;
            let is_elsewhere = f.block_of(condition) != f.block_of(instruction);
            is_elsewhere.then(|| ranges.decide(f, f.opcode(condition), a, b, instruction)).flatten()
        };
        return bounds(condition).truth().or_else(compared).map(Finding::Branch);
    }
    let [a, b] = word_operands(f, instruction)?;
    if opcode.is_comparison() {
        return ranges.decide(f, opcode, a, b, instruction).map(|truth| Finding::Word(truth.into()));
    }
    if FlagSet::bit_for(opcode).is_some() && !ranges.cannot_trap(instruction) {
        return None;
    }
    let (of_a, of_b) = (bounds(a), bounds(b));
    match opcode {
        _ if let Some(word) = Bounds::of_binary(opcode, of_a, of_b, true).only() => Some(Finding::Word(word)),
        Opcode::AND if of_b.only().is_some_and(|mask| of_a.bits & !mask == 0) => Some(Finding::Unchanged),
        Opcode::MOD if ranges.decide(f, Opcode::LT, a, b, instruction) == Some(true) => Some(Finding::Unchanged),
        _ => None,
    }
}

fn constant_operands<'a>(f: &'a Function, ranges: &'a ValueRanges, user: Value) -> impl Iterator<Item = Finding> + 'a {
    // A cast is left to its users. A reader of `$of` or `$err` must have nothing put before it.
    let is_exempt =
        f.retyped(user).is_some() || f.as_asm(user).is_some() && f.effects(user).contains(Effects::READS_STATUS);
    let operands = if is_exempt { &[] } else { f.operands(user) };
    // A pointer keeps its origin, which tells what it can reach.
    let varying =
        operands.iter().enumerate().filter(move |&(_, &value)| f.known_word(value).is_none() && is_number(f, value));
    varying.filter_map(move |(index, &value)| Some(Finding::Operand(index, ranges.bounds(f, value, user).only()?)))
}

fn apply(f: &mut Function, instruction: Value, finding: Finding) {
    match finding {
        Finding::Word(word) => {
            let word = f.u64(word);
            f.replace_word(instruction, word);
        }
        Finding::Unchanged => f.replace_word(instruction, f.operand(instruction, 0)),
        Finding::Branch(truth) => f.take_edge(edge_for(instruction, truth)),
        Finding::Operand(index, word) => {
            let (ty, word) = (f.ty(f.operand(instruction, index)), f.u64(word));
            let constant = f.before(instruction).coerce(word, ty);
            f.set_operand(instruction, index, constant);
        }
    }
}
