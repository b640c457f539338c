//! Pipelines in random order.

use crate::{
    Error, Optimizer, Pipeline,
    pipeline::{PassStep, Step},
    plugins::{Kind, OptionType, Registry},
};

const MOST_PASSES: usize = 14;

/// Makes pipelines of a few optimisations, with lowering somewhere among them or not at all.
pub struct Orders<'a> {
    registry: &'a Registry,
    passes: Vec<PassStep>,
    lower: Vec<Step>,
    mandatory: Vec<Step>,
}

impl<'a> Orders<'a> {
    /// Draws on the optimisations of `pipeline`, or if it has none on all that are not in `skip`.
    pub fn new(optimizer: &'a Optimizer, pipeline: &Pipeline, skip: &[String]) -> Result<Self, Error> {
        let registry = &optimizer.registry;
        let optimises = |pass| registry.spec(pass).kind == Kind::Optimisation;
        let mut passes: Vec<_> = Step::passes(&pipeline.steps).filter(|step| optimises(step.pass)).cloned().collect();
        if passes.is_empty() {
            passes = every_optimisation(registry);
            passes.retain(|step| !skip.iter().any(|name| registry.spec(step.pass).answers_to(name)));
        }
        let (lower, mandatory) = (optimizer.plan_text("%lower")?.steps, optimizer.plan_text("%mandatory")?.steps);
        Ok(Self { registry, passes, lower, mandatory })
    }

    /// The pipeline for `seed`.
    pub fn pipeline(&self, seed: u64) -> Pipeline {
        // The program of this seed draws from the uninverted one.
        let mut random = fastrand::Rng::with_seed(!seed);
        let mut steps = Vec::new();
        for _ in 0..random.usize(1..=MOST_PASSES) {
            let Some(mut step) = random.choice(&self.passes).cloned() else { break };
            if random.u8(..3) == 0 {
                vary_option(self.registry, &mut step, &mut random);
            }
            steps.push(Step::Pass(step));
        }
        if random.u8(..4) > 0 {
            let at = random.usize(..=steps.len()).min(random.usize(..=steps.len())).saturating_sub(1);
            steps.splice(at..at, self.lower.iter().cloned());
        }
        if random.bool() {
            steps.extend(self.mandatory.iter().cloned());
        }
        Pipeline { steps, ..Pipeline::default() }
    }
}

/// Each optimisation that may run without being named, with its default options.
pub(crate) fn every_optimisation(registry: &Registry) -> Vec<PassStep> {
    let passes = registry.enlisted().filter(|&pass| registry.spec(pass).kind == Kind::Optimisation);
    let step = |pass| {
        let name = registry.spec(pass).name.clone();
        PassStep { pass, name, options: Vec::new(), follow_ups: Vec::new(), reason: String::new() }
    };
    passes.map(step).collect()
}

/// Gives one of the options of `step` another value. A number stays within a few times its default.
pub(crate) fn vary_option(registry: &Registry, step: &mut PassStep, random: &mut fastrand::Rng) {
    let specs = &registry.spec(step.pass).options;
    let Some(spec) = random.choice(specs) else { return };
    let value = match &spec.default {
        OptionType::Flag(_) => random.bool().to_string(),
        OptionType::Number(default) => {
            ((*default).max(2).saturating_mul([0, 1, 2, 3, 6, 8, 16][random.usize(..7)]) / 4).to_string()
        }
        OptionType::Choice(words) => random.choice(words).cloned().unwrap_or_default(),
        OptionType::Text(_) => return,
    };
    step.options.retain(|(name, _)| *name != spec.name);
    if value != spec.default.default_value() {
        step.options.push((spec.name.clone(), value));
        step.options.sort_by_key(|(name, _)| specs.iter().position(|spec| spec.name == *name));
    }
}
