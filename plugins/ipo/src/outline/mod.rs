//! Moves a run of instructions that appears several times into a function of its own.
//!
//! Runs are alike when they do the same operations and feed them alike. The values, locals and constants
//! in which they differ become parameters, and one value may come back. A run may hold checks that
//! revert, and may end in `revert` or `retd`; it holds no other branch. The runs that save most go
//! first. Nothing that moves the stack or reads `$of` or `$err` is moved.
//!
//! A call costs gas, and hides its body from other passes, so this belongs after them and after `inline`.

mod traces;

use std::{cmp::Reverse, collections::BinaryHeap};

use smallvec::SmallVec;
use swayopt_plugin::{fuel::ARGUMENT_REGISTERS, *};

use self::traces::Traces;
use crate::{
    calls::{call_fitted, end_unreachably, erase_run, fit, new_parameter},
    price::{self, Linkage},
    sequence::{Base, Blueprint, Operand, Step, Template, alike},
};

pub const PASS: Pass = Pass::module("outline", "Move repeated runs of instructions into functions", run)
    .category("ipo")
    .options(&[PassOption::new(
        "penalty",
        "Instructions that a call must save for each 20 gas that it costs, unless it can only revert",
        OptionDefault::Number(0),
    )])
    .after(&["inline"])
    .followed_by(&["simplify-cfg"]);

const LENGTH_LIMIT: usize = 64;
const ROUND_LIMIT: usize = 4;

fn run(module: &mut Module<'_>) {
    let penalty = module.option::<u64>("penalty").min(1 << 16) as i32;
    for _ in 0..ROUND_LIMIT {
        let mut traces = Traces::of(module);
        let mut candidates = candidates(&traces, penalty);
        let mut is_taken = vec![false; traces.steps.len()];
        let mut chosen = Vec::new();
        while let Some((expected, length, Reverse(mut starts))) = candidates.pop() {
            starts.retain(|&start| !is_taken[start..start + length].contains(&true));
            let Some(outline) = Outline::judge(&traces, &starts, length, penalty) else { continue };
            if outline.gain < expected {
                candidates.push((outline.gain, length, Reverse(starts)));
                continue;
            }
            for &start in &outline.starts {
                is_taken[start..start + length].fill(true);
                traces.first_call_sizes[traces.places[start].function] = 0;
            }
            chosen.push(outline);
        }
        if chosen.is_empty() {
            break;
        }
        // Every body is made before any run goes, and every call too, since one run may feed another.
        let functions: Vec<FunctionId> = chosen.iter().map(|outline| outline.define(module, &traces)).collect();
        let calls: Vec<_> = chosen.iter().zip(functions).map(|(one, id)| one.call(module, &traces, id)).collect();
        chosen.iter().zip(calls).for_each(|(outline, calls)| outline.remove(module, &traces, &calls));
    }
}

/// A run that is being lengthened.
struct Growing {
    start: usize,
    /// What it takes from outside, in order of first use.
    inputs: SmallVec<[Operand; ARGUMENT_REGISTERS]>,
}

#[derive(PartialEq, Eq, Hash)]
enum Feed {
    Step(usize, i64),
    Input(usize, i64),
    Constant(Option<Operand>),
}

impl Growing {
    /// Takes in step `length`, and tells how it is fed.
    fn lengthen(&mut self, traces: &Traces, length: usize, is_exact: bool) -> Option<(u32, SmallVec<[Feed; 3]>)> {
        let end = self.start + length;
        let (step, earlier) =
            (end <= traces.places[self.start].line_end).then(|| traces.run(self.start..end))?.split_last()?;
        let mut feeds = SmallVec::new();
        for &(operand, _) in &step.operands {
            feeds.push(match earlier.iter().rposition(|step| operand.base == Base::Value(step.instruction)) {
                Some(position) => Feed::Step(position, operand.offset),
                None if operand.is_fixed() => Feed::Constant(is_exact.then_some(operand)),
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
        (self.inputs.len() <= ARGUMENT_REGISTERS).then_some((step.operation, feeds))
    }
}

/// The gain, the length and the starts of each set of runs that would pay.
fn candidates(traces: &Traces, penalty: i32) -> BinaryHeap<(i32, usize, Reverse<Vec<usize>>)> {
    let mut found = BinaryHeap::new();
    // Runs that agree in their constants pass fewer arguments, so they are also tried apart from the rest.
    for is_exact in [true, false] {
        let all = (0..traces.steps.len()).map(|start| Growing { start, inputs: SmallVec::new() });
        let mut waiting = vec![(all.collect::<Vec<_>>(), 1)];
        while let Some((runs, length)) = waiting.pop() {
            for part in alike(runs, |run| run.lengthen(traces, length, is_exact)) {
                let starts: Vec<usize> = part.iter().map(|run| run.start).collect();
                if let Some(outline) = Outline::judge(traces, &starts, length, penalty) {
                    found.push((outline.gain, length, Reverse(outline.starts)));
                }
                if length < LENGTH_LIMIT {
                    waiting.push((part, length + 1));
                }
            }
        }
    }
    found
}

/// A function to be made, with the runs that it replaces.
struct Outline {
    starts: Vec<usize>,
    length: usize,
    template: Template,
    /// The step whose value it returns.
    result: Option<usize>,
    gain: i32,
}

impl Outline {
    fn judge(traces: &Traces, starts: &[usize], length: usize, penalty: i32) -> Option<Self> {
        let size_at = |start: usize| traces.run(start..start + length).iter().map(Step::size).sum::<i32>();
        let places = &traces.places[*starts.first()?..][..length];
        let ending = places[length - 1].opcode;
        let returns = !matches!(ending, Opcode::REVERT | Opcode::RETD);
        let least_gas = Linkage { returns, ..Linkage::default() }.gas();
        let (mut result, mut free_from, mut kept) = (None, 0, Vec::new());
        for &start in
            starts.iter().filter(|&&start| size_at(start) > 1 + traces.places[start].weight * penalty * least_gas / 20)
        {
            let mut outputs = (0..length).filter(|position| traces.places[start + position].last_use >= start + length);
            let output = outputs.next();
            if start >= free_from
                && outputs.next().is_none()
                && (output.is_none() || result.is_none() || output == result)
            {
                (result, free_from) = (result.or(output), start + length);
                kept.push(start);
            }
        }
        if kept.len() < 2 {
            return None;
        }
        let runs: Vec<&[Step]> = kept.iter().map(|&start| traces.run(start..start + length)).collect();
        let template = Template::of(&runs, false, ARGUMENT_REGISTERS)?;
        let linkage = Linkage {
            parameters: template.arguments.len(),
            has_result: result.is_some(),
            has_frame: false,
            makes_calls: places.iter().any(|place| place.opcode == Opcode::CALL),
            returns,
        };
        let call = price::call(linkage.parameters, linkage.has_result) + i32::from(!returns);
        let (mut gain, mut last_function) = (-template.size - linkage.size(), FunctionId::NONE);
        for &start in &kept {
            let place = traces.places[start];
            gain += size_at(start) - call - place.weight * penalty * linkage.gas() / 20;
            if std::mem::replace(&mut last_function, place.function) != place.function {
                gain -= traces.first_call_sizes[place.function];
            }
        }
        let mut codes: Vec<u64> = places.iter().filter_map(|place| Some(place.check?.code)).collect();
        codes.sort_unstable();
        codes.dedup();
        gain -= codes.iter().map(|&code| 2 + i32::from(code > 1)).sum::<i32>();
        (gain > 0).then_some(Self { starts: kept, length, template, result, gain })
    }

    fn define(&self, module: &mut Module<'_>, traces: &Traces) -> FunctionId {
        let (start, home) = (self.starts[0], module.function(traces.places[self.starts[0]].function));
        let steps = traces.run(start..start + self.length);
        let model: Vec<Blueprint> = steps.iter().map(|step| Blueprint::of(&home, step.instruction)).collect();
        let types = self.template.parameter_types(&model);
        let params = types.iter().enumerate().map(|(position, &ty)| new_parameter(module, position, ty)).collect();
        let name = module.name("outlined");
        let result_type = self.result.map_or(Type::UNIT, |position| model[position].node.ty);
        let function = module.add_function(&Signature::new(name, params, result_type));

        let mut f = module.edit(function);
        let mut block = f.add_block("entry", Block::NONE);
        let parameters = f.add_args(block, &types).to_vec();
        let (mut results, mut reverts) = (Vec::new(), Vec::<(u64, Block)>::new());
        for (position, blueprint) in model.iter().enumerate() {
            let mut builder = f.build(Position::end_of(block), blueprint.metadata);
            let operands = self.template.operands(&mut builder, position, blueprint, [&parameters, &results]);
            let Some(check) = traces.places[start + position].check else {
                results.push(blueprint.build(&mut builder, &operands));
                continue;
            };
            block = builder.add_block("passed", block);
            let known = reverts.iter().find(|(code, _)| *code == check.code).map(|&(_, failed)| failed);
            let failed = known.unwrap_or_else(|| {
                let (failed, code) = (builder.add_block("failed", Block::NONE), builder.u64(check.code));
                builder.build(Position::end_of(failed), check.revert_metadata).instruction(
                    Opcode::REVERT,
                    Type::UNIT,
                    0,
                    &[code],
                );
                reverts.push((check.code, failed));
                failed
            });
            let (yes, no) = if check.passing_slot == 0 { (block, failed) } else { (failed, block) };
            results.push(builder.cbr(operands[0], (yes, &[]), (no, &[])));
        }
        if self.exit(traces).is_none() {
            let result = self.result.map_or_else(|| f.word(Type::UNIT, 0), |position| results[position]);
            f.build(Position::end_of(block), model[self.length - 1].metadata).ret(result);
        }
        function
    }

    /// The `revert` or `retd` that the runs end in.
    fn exit(&self, traces: &Traces) -> Option<Opcode> {
        Some(traces.places[self.starts[0] + self.length - 1].opcode)
            .filter(|&opcode| opcode != Opcode::CBR && opcode.is_terminator())
    }

    /// Puts a call before each run.
    fn call(&self, module: &mut Module<'_>, traces: &Traces, function: FunctionId) -> Vec<Value> {
        let call = |(place, &start): (usize, &usize)| {
            let mut f = module.edit(traces.places[start].function);
            let mut builder = f.before(traces.steps[start].instruction);
            let argument = |(position, arguments): (usize, &Vec<Operand>)| {
                let ty = builder.tables().signature(function).params[position].ty;
                arguments[place].build(&mut builder, ty)
            };
            let args: Vec<Value> = self.template.arguments.iter().enumerate().map(argument).collect();
            call_fitted(&mut builder, function, &args)
        };
        self.starts.iter().enumerate().map(call).collect()
    }

    /// Erases each run in favour of its call.
    fn remove(&self, module: &mut Module<'_>, traces: &Traces, calls: &[Value]) {
        for (&start, &call) in self.starts.iter().zip(calls) {
            let mut f = module.edit(traces.places[start].function);
            let steps = traces.run(start..start + self.length);
            if let Some(output) = self.result.map(|position| steps[position].instruction) {
                let ty = f.ty(output);
                let result = fit(&mut f.after(call), call, ty);
                f.replace_uses(output, result);
            }
            let last_block = f.block_of(steps[self.length - 1].instruction);
            let mut doomed = Vec::new();
            for (step, place) in steps.iter().zip(&traces.places[start..]) {
                match place.check {
                    Some(check) => f.take_edge(Edge { branch: step.instruction, slot: check.passing_slot }),
                    None => doomed.push(step.instruction),
                }
            }
            erase_run(&mut f, doomed.into_iter());
            if let Some(exit) = self.exit(traces) {
                let metadata = f.metadata(call);
                end_unreachably(&mut f.build(Position::end_of(last_block), metadata), exit == Opcode::RETD);
            }
        }
    }
}
