//! Cuts a pipeline at its barriers, and works out once what each run of a pass would have to.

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

pub(super) struct Planner<'a> {
    registry: &'a Registry,
    /// The analysis that estimates costs.
    cost: Option<PassId>,
    always_costs: bool,
    /// For each pass.
    seen: Vec<Seen>,
    /// The variants whose options are not the defaults.
    with_options: FxHashMap<Variant<'a>, usize>,
    variant_count: usize,
    repeats: usize,
    /// The number of the stretch that is being planned, from 1, and the module analyses that it needs so far.
    stretch: u32,
    needs: Vec<PassId>,
    shows_module: bool,
}

/// A pass, with the options that are not at their defaults.
type Variant<'a> = (PassId, &'a [(String, String)]);

#[derive(Clone, Copy, Default)]
struct Seen {
    /// The last stretch that could ask for it. A pass between stretches counts for one of its own.
    in_stretch: u32,
    /// Its variant with the default options.
    variant: Option<u32>,
}

pub(super) fn all_options(registry: &Registry, pass: PassId, changed: &[(String, String)]) -> Vec<(String, String)> {
    let options = registry.spec(pass).options.iter().map(|option| {
        let set = changed.iter().find(|(name, _)| *name == option.name).cloned();
        set.unwrap_or_else(|| (option.name.clone(), option.default.default_value()))
    });
    options.collect()
}

impl<'a> Planner<'a> {
    pub fn new(registry: &'a Registry, cost: Option<PassId>, always_costs: bool) -> Self {
        let mut planner = Self {
            registry,
            cost,
            always_costs,
            seen: vec![Seen::default(); registry.passes().len()],
            with_options: FxHashMap::default(),
            variant_count: 0,
            repeats: 0,
            stretch: 0,
            needs: Vec::new(),
            shows_module: false,
        };
        planner.start_stretch();
        planner
    }

    /// The passes that have been planned, and all that they may ask for.
    pub fn passes_used(&self) -> impl Iterator<Item = PassId> + '_ {
        self.registry.passes().filter(|pass| self.seen[pass.index()].in_stretch != 0)
    }

    pub fn variant_count(&self) -> usize {
        self.variant_count
    }

    pub fn phases(&mut self, steps: &'a [Step]) -> Vec<Phase<'a>> {
        let (mut phases, mut rest) = (Vec::with_capacity(steps.len()), steps);
        while let Some(first) = rest.first() {
            let length = rest.iter().take_while(|step| is_per_function(self.registry, step)).count();
            self.start_stretch();
            if length > 0 {
                let nodes = self.nodes(&rest[..length]);
                phases.push(self.end_stretch(nodes));
            } else {
                phases.extend(self.phase(first));
            }
            rest = &rest[length.max(1)..];
        }
        phases
    }

    fn start_stretch(&mut self) {
        (self.stretch, self.shows_module) = (self.stretch + 1, false);
        self.needs.clear();
        self.use_cost_if(self.always_costs);
    }

    fn end_stretch(&mut self, nodes: Vec<Node<'a>>) -> Phase<'a> {
        Phase::Stretch(Stretch { nodes, needs: std::mem::take(&mut self.needs), shows_module: self.shows_module })
    }

    /// The phase of a step that needs barriers.
    fn phase(&mut self, step: &'a Step) -> Option<Phase<'a>> {
        Some(match step {
            Step::Repeat(repeat) => {
                self.use_cost_if(repeat.limits.min_gain > 0.0);
                Phase::Repeat(repeat.limits, self.phases(&repeat.body))
            }
            Step::Pass(step) => {
                let (spec, call) = (self.registry.traits(step.pass), self.call(step));
                let first = if spec.scope == Scope::Module || (spec.callees_first && spec.kind != Kind::Analysis) {
                    Phase::Whole(call)
                } else {
                    self.end_stretch(vec![Node::Pass(call, Vec::new())])
                };
                if step.follow_ups.is_empty() {
                    return Some(first);
                }
                Phase::Followed(Box::new(first), self.phases(&step.follow_ups))
            }
            _ => return None,
        })
    }

    fn nodes(&mut self, steps: &'a [Step]) -> Vec<Node<'a>> {
        let mut nodes = Vec::with_capacity(steps.len());
        for step in steps {
            self.shows_module |= matches!(step, Step::Print | Step::Verify);
            nodes.push(match step {
                Step::Pass(step) if step.follow_ups.is_empty() => Node::Pass(self.call(step), Vec::new()),
                Step::Pass(step) => Node::Pass(self.call(step), self.nodes(&step.follow_ups)),
                Step::Repeat(repeat) => {
                    self.use_cost_if(repeat.limits.min_gain > 0.0);
                    self.repeats += 1;
                    Node::Repeat(self.repeats - 1, repeat.limits, self.nodes(&repeat.body))
                }
                Step::Print => Node::Print,
                Step::Verify => Node::Verify,
                Step::Barrier | Step::Stage(_) => continue,
            });
        }
        nodes
    }

    fn use_cost_if(&mut self, is_asked: bool) {
        self.cost.filter(|_| is_asked).into_iter().for_each(|cost| self.use_pass(cost));
    }

    /// Notes that the stretch may run `pass`. Its needs list each analysis after those that it requires.
    fn use_pass(&mut self, pass: PassId) {
        if self.seen[pass.index()].in_stretch == self.stretch {
            return;
        }
        for &used in self.registry.all_requirements(pass).iter().chain([&pass]) {
            let is_new = std::mem::replace(&mut self.seen[used.index()].in_stretch, self.stretch) != self.stretch;
            if is_new && self.registry.traits(used).is_module_analysis() {
                self.needs.push(used);
            }
        }
    }

    #[inline]
    fn call(&mut self, step: &'a PassStep) -> Call<'a> {
        self.use_pass(step.pass);
        let variant = if step.options.is_empty() {
            *self.seen[step.pass.index()].variant.get_or_insert(self.variant_count as u32) as usize
        } else {
            *self.with_options.entry((step.pass, &step.options)).or_insert(self.variant_count)
        };
        self.variant_count = self.variant_count.max(variant + 1);
        let has_options = self.registry.traits(step.pass).has_options;
        Call {
            step,
            variant,
            options: if has_options { all_options(self.registry, step.pass, &step.options) } else { Vec::new() },
        }
    }
}
