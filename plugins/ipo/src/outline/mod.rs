//! Moves a run of code that appears several times into a function of its own.
//!
//! A run has one way in and at most one way on; inside it may branch, loop and revert. Runs are alike
//! when they do the same operations and feed them alike. The values, locals and constants in which they
//! differ become parameters, a local that nothing else uses moves along, and one value may come back. The
//! runs that save most go first. Nothing that moves the stack or reads `$of` or `$err` is moved.
//!
//! A call costs gas, and hides its body from other passes, so this belongs after them and after `inline`.

mod extract;
mod listing;

use std::{cmp::Reverse, collections::BinaryHeap, hash::BuildHasher};

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use swayopt_plugin::{fuel::ARGUMENT_REGISTERS, *};

use self::listing::{Listing, Role, Way};
use crate::{
    price::{self, Linkage},
    sequence::{Base, Form, Operand, Step, Template, alike, run_size},
};

pub const PASS: Pass = Pass::module("outline", "Move repeated runs of code into functions", run)
    .category("ipo")
    .requires(&[Summaries::NAME])
    .options(&[PassOption::new(
        "penalty",
        "Instructions that a call must save for each 20 gas that it costs, unless it can only revert",
        OptionDefault::Number(0),
    )])
    .after(&["inline"])
    .before(&["share-slots"])
    .followed_by(&["simplify-cfg", "dce"]);

const LENGTH_LIMIT: usize = 128;
/// The most values and locals that a run takes from outside, those that move along included.
const INPUT_LIMIT: usize = 12;
/// Bounds the search where code repeats without end. Real programs need a small part of it.
const EFFORT_PER_STEP: usize = 48;
/// Past this much effort the listing fits no cache, and each further step gets a quarter as much.
const AMPLE_EFFORT: usize = 1 << 20;
const ROUND_LIMIT: usize = 3;

fn run(module: &mut Module<'_>) {
    let penalty = module.option::<u64>("penalty").min(1 << 16) as i32;
    for _ in 0..ROUND_LIMIT {
        let mut listing = Listing::of(module);
        let mut candidates = candidates(&listing, penalty);
        let mut is_taken = vec![false; listing.steps.len()];
        let mut chosen = Vec::new();
        while let Some((expected, length, Reverse(mut starts))) = candidates.pop() {
            starts.retain(|&start| !is_taken[start..start + length].contains(&true));
            let Some(outline) = Outline::judge(&listing, &starts, length, penalty) else { continue };
            if outline.gain < expected {
                candidates.push((outline.gain, length, Reverse(starts)));
                continue;
            }
            for &start in &outline.starts {
                is_taken[start..start + length].fill(true);
                listing.first_call_sizes[listing.places[start].function] = 0;
            }
            chosen.push(outline);
        }
        if chosen.is_empty() {
            break;
        }
        // Every body is made before any run goes, and every call too, since one run may feed another.
        let functions: Vec<FunctionId> = chosen.iter().map(|outline| outline.define(module, &listing)).collect();
        let calls: Vec<_> = chosen.iter().zip(functions).map(|(one, id)| one.call(module, &listing, id)).collect();
        for (outline, calls) in chosen.iter().zip(calls) {
            for (&start, call) in outline.starts.iter().zip(calls) {
                outline.remove(&mut module.edit(listing.places[start].function), &listing, start, call);
            }
        }
    }
}

/// A run that is being lengthened.
struct Growing {
    start: usize,
    /// What it takes from outside, in order of first use.
    inputs: SmallVec<[Operand; 4]>,
    /// The last step that it must hold.
    tied_to: usize,
    /// A hash of its constants.
    constants: u64,
    size: i32,
}

#[derive(PartialEq, Eq, Hash)]
enum Feed {
    Step(usize, i64),
    Input(usize, i64),
    Constant,
}

impl Growing {
    /// Takes in step `length`, and tells how it is fed.
    fn lengthen(&mut self, listing: &Listing, length: usize) -> Option<(u32, SmallVec<[Feed; 3]>)> {
        let place = listing.places.get(self.start + length - 1)?;
        self.tied_to = self.tied_to.max(place.ties[1]);
        if place.role == Role::Fixture || place.ties[0] < self.start || self.tied_to >= self.start + LENGTH_LIMIT {
            return None;
        }
        let (step, earlier) = listing.run(self.start, length).split_last()?;
        self.size += step.size();
        let mut feeds = SmallVec::new();
        for &(operand, _) in &step.operands {
            feeds.push(match operand.producer(earlier) {
                Some(position) => Feed::Step(position, operand.offset),
                None if operand.is_fixed() => {
                    self.constants = FxBuildHasher.hash_one((self.constants, operand));
                    Feed::Constant
                }
                None => {
                    let known = self.inputs.iter().position(|input| input.base == operand.base);
                    let position = known.unwrap_or(self.inputs.len());
                    if known.is_none() {
                        self.inputs.push(operand);
                    }
                    let origin = if operand.is_in_object() { self.inputs[position].offset } else { 0 };
                    Feed::Input(position, operand.offset - origin)
                }
            });
        }
        (self.inputs.len() <= INPUT_LIMIT).then_some((step.operation, feeds))
    }

    /// Whether it is complete, and larger than the least that a call could cost.
    fn could_pay(&self, listing: &Listing, length: usize, penalty: i32) -> bool {
        let values = self.inputs.iter().filter(|input| !input.is_in_object()).count();
        let least = Linkage { parameters: values, ..Linkage::default() };
        let call = i64::from(price::call(values, false)) + fine(listing, self.start, least, penalty);
        self.tied_to < self.start + length && i64::from(self.size) > call
    }

    /// A bit for each input that could move along.
    fn private_inputs(&self, listing: &Listing, length: usize) -> u32 {
        self.inputs.iter().fold(0, |bits, &input| bits << 1 | u32::from(listing.is_private(input, self.start, length)))
    }
}

/// The gain, the length and the starts of each set of runs that would pay.
fn candidates(listing: &Listing, penalty: i32) -> BinaryHeap<(i32, usize, Reverse<Vec<usize>>)> {
    let mut found = BinaryHeap::new();
    let begin = |start| Growing { start, inputs: SmallVec::new(), tied_to: start, constants: 0, size: 0 };
    // Runs are large, so those of one first operation are made at a time.
    let mut unbegun = alike(0..listing.steps.len(), |&mut start| Some(listing.steps[start].operation));
    let mut begin_more = || Some((unbegun.pop()?.into_iter().map(begin).collect::<Vec<_>>(), 1));
    let mut waiting = Vec::new();
    let full_effort = EFFORT_PER_STEP * (listing.steps.len() + LENGTH_LIMIT);
    let mut effort = full_effort.min(AMPLE_EFFORT + full_effort / 4);
    while let Some((runs, length)) = waiting.pop().or_else(&mut begin_more).filter(|_| effort > 0) {
        effort = effort.saturating_sub(runs.len());
        for part in alike(runs, |run| run.lengthen(listing, length)) {
            let whole: Vec<&Growing> = part.iter().filter(|run| run.could_pay(listing, length, penalty)).collect();
            // Runs that agree in their constants or their own locals pass fewer arguments, so they are
            // also tried apart from the rest.
            let mut sets =
                alike(whole.iter().copied(), |run| Some((run.constants, run.private_inputs(listing, length))));
            if whole.len() > 1 && sets.first().is_none_or(|set| set.len() < whole.len()) {
                sets.push(whole);
            }
            for set in sets {
                let starts: Vec<usize> = set.iter().map(|run| run.start).collect();
                effort = effort.saturating_sub((starts.len() * length).min(listing.steps.len()) / 4);
                let outline = Outline::judge(listing, &starts, length, penalty);
                found.extend(outline.map(|outline| (outline.gain, length, Reverse(outline.starts))));
            }
            waiting.push((part, length + 1));
        }
    }
    found
}

/// A function to be made, with the runs that it replaces.
struct Outline {
    starts: Vec<usize>,
    length: usize,
    template: Template,
    /// For each parameter of the template, whether it is a local that moves along.
    is_private: Vec<bool>,
    /// The step whose value it returns.
    result: Option<usize>,
    returns: bool,
    gain: i32,
}

impl Outline {
    fn judge(listing: &Listing, starts: &[usize], length: usize, penalty: i32) -> Option<Self> {
        let places = &listing.places[*starts.get(1)?..][..length];
        let returns = match places[length - 1].role {
            Role::Branch(_) => return None,
            Role::Instruction(opcode) => !opcode.is_terminator(),
            _ => true,
        };
        let (mut result, mut free_from, mut kept) = (None, 0, Vec::new());
        for &start in starts {
            let mut outputs = (0..length).filter(|step| listing.places[start + step].last_use >= start + length);
            if start >= free_from
                && let (output, None) = (outputs.next(), outputs.next())
                && (output.is_none() || result.is_none() || output == result)
            {
                (result, free_from) = (result.or(output), start + length);
                kept.push(start);
            }
        }
        let runs: Vec<&[Step]> = kept.iter().map(|&start| listing.run(start, length)).collect();
        let template = Template::of(Some(&runs).filter(|runs| runs.len() > 1)?, false, INPUT_LIMIT)?;
        let is_private = |arguments: &Vec<Operand>| {
            let mut pairs = arguments.iter().zip(&kept);
            pairs.all(|(&operand, &start)| operand.offset == 0 && listing.is_private(operand, start, length))
        };
        let is_private: Vec<bool> = template.arguments.iter().map(is_private).collect();
        let passed =
            || template.arguments.iter().zip(&is_private).filter(|(_, private)| !**private).map(|(all, _)| all);
        let linkage = Linkage {
            parameters: passed().count(),
            has_result: result.is_some(),
            has_frame: is_private.contains(&true),
            makes_calls: places.iter().any(|place| place.role == Role::Instruction(Opcode::CALL)),
            returns,
        };
        let mut gain = -i64::from(
            template.size(runs[0], |parameter| is_private[parameter]) + linkage.size() + revert_size(places),
        );
        let mut last_function = FunctionId::NONE;
        for (run, &start) in kept.iter().enumerate() {
            let call = price::call(linkage.parameters, linkage.has_result) + i32::from(!returns);
            let arguments: i32 = passed().map(|arguments| Form::Argument.size(arguments[run])).sum();
            let function = listing.places[start].function;
            let is_first = std::mem::replace(&mut last_function, function) != function;
            let prologue = if is_first { listing.first_call_sizes[function] } else { 0 };
            gain +=
                i64::from(run_size(runs[run]) - call - arguments - prologue) - fine(listing, start, linkage, penalty);
        }
        let gain = i32::try_from(gain).ok().filter(|&gain| gain > 0 && linkage.parameters <= ARGUMENT_REGISTERS)?;
        Some(Self { starts: kept, length, template, is_private, result, returns, gain })
    }
}

/// The size of the blocks that a copy of `places` needs for its branches to reverts.
fn revert_size(places: &[listing::Place]) -> i32 {
    let ways = places.iter().flat_map(|place| if let Role::Branch(ways) = &place.role { ways.as_slice() } else { &[] });
    let mut codes: Vec<u64> =
        ways.filter_map(|way| if let Way::Revert(code, _) = *way { Some(code) } else { None }).collect();
    codes.sort_unstable();
    codes.dedup();
    codes.iter().map(|&code| 1 + Form::Register.size(Base::Word(code).into())).sum()
}

/// The instructions that the gas of a call at `start` is worth.
fn fine(listing: &Listing, start: usize, linkage: Linkage, penalty: i32) -> i64 {
    i64::from(listing.places[start].weight * linkage.gas()) * i64::from(penalty) / 20
}
