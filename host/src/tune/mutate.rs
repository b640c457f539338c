//! Small changes to a pipeline. Mandatory passes stay, and nothing enters the run of them that ends it.

use crate::{
    Pipeline,
    fuzz::{every_optimisation, vary_option},
    pipeline::{Limits, Repeat, Step},
    plugins::{Kind, Registry},
};

pub(super) fn step_count(pipeline: &Pipeline) -> usize {
    Step::all(&pipeline.steps).count()
}

fn is_fixed(registry: &Registry, step: &Step) -> bool {
    Step::passes(std::slice::from_ref(step)).any(|step| registry.spec(step.pass).kind == Kind::Mandatory)
}

/// The list that holds step `number` of [`Step::all`], with its place there.
fn locate(mut steps: &mut Vec<Step>, mut number: usize) -> (&mut Vec<Step>, usize) {
    let mut at = 0;
    while number > 0 {
        let size = Step::all(&steps[at..=at]).count();
        if number >= size {
            (number, at) = (number - size, at + 1);
            continue;
        }
        steps = match &mut steps[at] {
            Step::Pass(pass) => &mut pass.follow_ups,
            Step::Repeat(repeat) => &mut repeat.body,
            _ => unreachable!("no other step has steps inside it"),
        };
        (number, at) = (number - 1, 0);
    }
    (steps, at)
}

/// `pipeline` without step `number`, unless that is mandatory or all that a `repeat` holds.
pub(super) fn without(registry: &Registry, pipeline: &Pipeline, number: usize) -> Option<Pipeline> {
    Step::all(&pipeline.steps).nth(number).filter(|step| !is_fixed(registry, step))?;
    let mut steps = pipeline.steps.clone();
    let (list, at) = locate(&mut steps, number);
    list.remove(at);
    let is_hollow = Step::all(&steps).any(|step| matches!(step, Step::Repeat(repeat) if repeat.body.is_empty()));
    (!is_hollow).then(|| Pipeline { steps, ..Pipeline::default() })
}

pub(super) fn mutated(registry: &Registry, pipeline: &Pipeline, random: &mut fastrand::Rng) -> Pipeline {
    let mut pipeline = pipeline.clone();
    for _ in 0..[1, 1, 1, 2, 3][random.usize(..5)] {
        pipeline = changed(registry, &pipeline, random).unwrap_or(pipeline);
    }
    pipeline
}

fn changed(registry: &Registry, pipeline: &Pipeline, random: &mut fastrand::Rng) -> Option<Pipeline> {
    let ending = pipeline.steps.iter().rev().take_while(|step| is_fixed(registry, step)).count();
    let (free, ending) = pipeline.steps.split_at(pipeline.steps.len() - ending);
    let all: Vec<_> = Step::all(free).collect();
    let mut steps = free.to_vec();
    let number = random.usize(..all.len().max(1));
    let chosen = all.get(number).filter(|step| !is_fixed(registry, step)).map(|&step| step.clone());
    let added = match (random.u8(..10), chosen) {
        (0 | 1, Some(_)) => return without(registry, pipeline, number),
        (2 | 3, Some(moved)) => {
            steps = without(registry, pipeline, number)?.steps;
            steps.truncate(steps.len() - ending.len());
            Some(moved)
        }
        (4, Some(copy)) => Some(copy),
        (5, Some(_)) => {
            let (list, at) = locate(&mut steps, number);
            let length =
                list[at..].iter().take(random.usize(2..6)).take_while(|step| !is_fixed(registry, step)).count();
            let body = list.drain(at..at + length).collect();
            list.insert(at, Step::Repeat(Repeat { limits: Limits { rounds: 3, ..Limits::default() }, body }));
            None
        }
        (6 | 7, Some(_)) => {
            let has_options =
                |step: &Step| matches!(step, Step::Pass(pass) if !registry.spec(pass.pass).options.is_empty());
            let tunable: Vec<_> = (0..all.len()).filter(|&number| has_options(all[number])).collect();
            let (list, at) = locate(&mut steps, *random.choice(&tunable)?);
            if let Step::Pass(pass) = &mut list[at] {
                vary_option(registry, pass, random);
            }
            None
        }
        _ => Some(Step::Pass(random.choice(every_optimisation(registry))?)),
    };
    if let Some(step) = added {
        let count = Step::all(&steps).count();
        match random.usize(..=count) {
            number if number == count => steps.push(step),
            number => {
                let (list, at) = locate(&mut steps, number);
                list.insert(at, step);
            }
        }
    }
    Some(Pipeline { steps: [&steps, ending].concat(), ..Pipeline::default() })
}
