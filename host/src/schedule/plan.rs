//! Cuts a pipeline at its barriers, and works out once what each run of a pass would have to.

use std::slice;

use rustc_hash::FxHashMap;

use crate::{
    pipeline::{Limits, PassStep, Step, is_per_function},
    plugins::{Kind, PassId, Registry, Scope},
};

/// A part of the pipeline between two barriers.
pub(super) enum Phase<'a> {
    Stretch(Stretch<'a>),
    /// A pass that gets the whole module.
    Whole(Call<'a>),
    /// The others run where the first has changed something.
    Followed(Box<Phase<'a>>, Vec<Phase<'a>>),
    Repeat(Limits, Vec<Phase<'a>>),
}

/// Steps that each function can go through by itself.
pub(super) struct Stretch<'a> {
    pub nodes: Vec<Node<'a>>,
    /// The module analyses that it may ask for, which are brought up to date first.
    pub needs: Vec<PassId>,
    /// Whether some step looks at the whole module, so that the functions must keep in step.
    pub shows_module: bool,
}

pub(super) enum Node<'a> {
    /// A pass and its follow-ups.
    Pass(Call<'a>, Vec<Node<'a>>),
    /// With its own number among the `repeat`s of function passes.
    Repeat(usize, Limits, Vec<Node<'a>>),
    Print,
    Verify,
}

pub(super) struct Call<'a> {
    pub step: &'a PassStep,
    /// The same for all steps with this pass and these options.
    pub variant: usize,
    /// Every option of the pass, with its value.
    pub options: Vec<(String, String)>,
}

/// A pass, with the options that are not at their defaults.
type Variant<'a> = (PassId, &'a [(String, String)]);

pub(super) struct Planner<'a> {
    registry: &'a Registry,
    /// The analysis that estimates costs.
    cost: Option<PassId>,
    always_costs: bool,
    variants: FxHashMap<Variant<'a>, usize>,
    repeats: usize,
}

pub(super) fn all_options(registry: &Registry, pass: PassId, changed: &[(String, String)]) -> Vec<(String, String)> {
    let options = registry.spec(pass).options.iter().map(|option| {
        let set = changed.iter().find(|(name, _)| *name == option.name).cloned();
        set.unwrap_or_else(|| (option.name.clone(), option.default.default_value()))
    });
    options.collect()
}

pub(super) fn is_module_analysis(registry: &Registry, pass: PassId) -> bool {
    let spec = registry.spec(pass);
    spec.scope == Scope::Module && spec.kind == Kind::Analysis
}

/// The passes of `steps`, each after all that it requires, with `cost` if anything will ask for it.
pub(super) fn passes_used(registry: &Registry, steps: &[Step], cost: Option<PassId>, always: bool) -> Vec<PassId> {
    let mut is_listed = smallvec::SmallVec::<[bool; 256]>::from_elem(false, registry.passes().len());
    let mut used = Vec::with_capacity(16);
    let asked = Step::all(steps).filter_map(|step| match step {
        Step::Pass(step) => Some(step.pass),
        Step::Repeat(repeat) => cost.filter(|_| repeat.limits.min_gain > 0.0),
        _ => None,
    });
    for asked in asked.chain(cost.filter(|_| always)) {
        if !is_listed[asked.index()] {
            let all = registry.all_requirements(asked).iter().copied().chain([asked]);
            used.extend(all.filter(|pass| !std::mem::replace(&mut is_listed[pass.index()], true)));
        }
    }
    used
}

impl<'a> Planner<'a> {
    pub fn new(registry: &'a Registry, cost: Option<PassId>, always_costs: bool) -> Self {
        Self {
            registry,
            cost,
            always_costs,
            variants: FxHashMap::with_capacity_and_hasher(registry.passes().len(), Default::default()),
            repeats: 0,
        }
    }

    pub fn phases(&mut self, steps: &'a [Step]) -> Vec<Phase<'a>> {
        let (mut phases, mut rest) = (Vec::with_capacity(steps.len()), steps);
        while let Some(first) = rest.first() {
            let length = rest.iter().take_while(|step| is_per_function(self.registry, step)).count();
            phases.extend(if length > 0 { Some(self.stretch(&rest[..length])) } else { self.phase(first) });
            rest = &rest[length.max(1)..];
        }
        phases
    }

    fn stretch(&mut self, steps: &'a [Step]) -> Phase<'a> {
        let shows_module = Step::all(steps).any(|step| matches!(step, Step::Print | Step::Verify));
        Phase::Stretch(Stretch { nodes: self.nodes(steps), needs: self.needs(steps), shows_module })
    }

    /// The phase of a step that needs barriers.
    fn phase(&mut self, step: &'a Step) -> Option<Phase<'a>> {
        Some(match step {
            Step::Repeat(repeat) => Phase::Repeat(repeat.limits, self.phases(&repeat.body)),
            Step::Pass(step) => {
                let (spec, call) = (self.registry.spec(step.pass), self.call(step));
                let first = if spec.scope == Scope::Module || (spec.callees_first && spec.kind != Kind::Analysis) {
                    Phase::Whole(call)
                } else {
                    let alone = Step::Pass(PassStep { follow_ups: Vec::new(), ..step.clone() });
                    let (nodes, needs) = (vec![Node::Pass(call, Vec::new())], self.needs(slice::from_ref(&alone)));
                    Phase::Stretch(Stretch { nodes, needs, shows_module: false })
                };
                if step.follow_ups.is_empty() {
                    first
                } else {
                    Phase::Followed(Box::new(first), self.phases(&step.follow_ups))
                }
            }
            _ => return None,
        })
    }

    fn needs(&self, steps: &[Step]) -> Vec<PassId> {
        let mut used = passes_used(self.registry, steps, self.cost, self.always_costs);
        used.retain(|&pass| is_module_analysis(self.registry, pass));
        used
    }

    fn nodes(&mut self, steps: &'a [Step]) -> Vec<Node<'a>> {
        let mut nodes = Vec::with_capacity(steps.len());
        nodes.extend(steps.iter().filter_map(|step| match step {
            Step::Pass(step) => Some(Node::Pass(self.call(step), self.nodes(&step.follow_ups))),
            Step::Repeat(repeat) => {
                self.repeats += 1;
                Some(Node::Repeat(self.repeats - 1, repeat.limits, self.nodes(&repeat.body)))
            }
            Step::Print => Some(Node::Print),
            Step::Verify => Some(Node::Verify),
            Step::Barrier | Step::Stage(_) => None,
        }));
        nodes
    }

    fn call(&mut self, step: &'a PassStep) -> Call<'a> {
        let next = self.variants.len();
        let variant = *self.variants.entry((step.pass, &step.options)).or_insert(next);
        Call { step, variant, options: all_options(self.registry, step.pass, &step.options) }
    }
}
