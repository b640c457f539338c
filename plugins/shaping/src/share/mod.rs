//! Decides where each constant and each address is built, and which uses share its register.
//!
//! The back end loads a constant at every use, and merges an offset into a word load or store only if
//! nothing but straight code lies between them. So this pass first builds every such operand again just
//! before its user, which frees its register. It then shares those that take an instruction, and takes
//! them out of loops, as far as that causes no spill and is worth any extra saving of registers.
//!
//! It moves no other computation.

mod demands;
mod plan;
mod pressure;

use swayopt_plugin::{Dominators, Frequencies, Function, Opcode, Pass, Price, Type, Value, fuel};

use self::{
    demands::{Base, Demand, Demands, Recipe},
    plan::{Plan, Planner},
    pressure::Line,
};
use crate::goal::{self, Goal};

pub const PASS: Pass = Pass::function("share-operands", "Keep constants and addresses in registers where it pays", run)
    .category("shaping")
    .options(goal::OPTIONS)
    .requires(&["dominators", "block-frequency"]);

/// Registers left for operands that live for one instruction, and for the allocator's imperfection.
const SPARE_OF_ALL: usize = 8;
const SPARE_OF_FREELY_SAVED: usize = 2;
/// The second push and pop.
const EXTRA_SAVING: Price = Price { instructions: 2, gas: 6 };

fn run(f: &mut Function) {
    let (dominators, frequencies) = (f.analysis::<Dominators>(), f.analysis::<Frequencies>());
    // Code that frees its own frame must not be made to spill.
    if f.blocks().any(|block| f.opcode(f.terminator(block)) == Opcode::JMP_MEM) {
        return;
    }
    let line = Line::of(f, &dominators);
    let demands = Demands::of(f, &line);
    let planner = Planner {
        f,
        line: &line,
        demands: &demands,
        dominators: &dominators,
        frequencies: &frequencies,
        goal: Goal::of(f),
    };
    let plan = best_plan(&planner);

    let mut replaced = Vec::new();
    for ((recipe, all), groups) in demands.costly.iter().zip(&plan.groups) {
        let mut first = 0;
        while let Some(group) = groups.get(first) {
            let members = &all[first..=group.other_end];
            let is_shared = members.len() > 1 || group.start != members[0].point;
            let shared = is_shared.then(|| recipe.build(&mut f.before(line.instructions[group.start])));
            members.iter().for_each(|&demand| supply(f, *recipe, shared, demand, &mut replaced));
            first = group.other_end + 1;
        }
    }
    for &(recipe, demand) in &demands.free {
        supply(f, recipe, None, demand, &mut replaced);
    }
    replaced.into_iter().for_each(|value| f.erase_if_dead(value));
}

fn best_plan(planner: &Planner) -> Plan {
    let [few, all] =
        [fuel::FREELY_SAVED_REGISTERS - SPARE_OF_FREELY_SAVED, fuel::REGISTERS - SPARE_OF_ALL].map(|n| n as u32);
    let saves_more_anyway = planner.demands.pressure.peak(0..usize::MAX) as usize > fuel::FREELY_SAVED_REGISTERS;
    if planner.f.signature().is_entry() || saves_more_anyway {
        return planner.plan(all);
    }
    let modest = planner.plan(few);
    let generous = modest.is_cramped.then(|| planner.plan(all));
    let extra = planner.goal.worth(EXTRA_SAVING, Frequencies::ONCE);
    generous.filter(|generous| generous.gain > modest.gain + extra).unwrap_or(modest)
}

/// Gives `demand` the `shared` value, or else one that is built just before its user.
fn supply(f: &mut Function, recipe: Recipe, shared: Option<Value>, demand: Demand, replaced: &mut Vec<Value>) {
    let (user, old) = (f.user(demand.at), f.used(demand.at));
    let (ty, b) = (f.ty(old), &mut f.before(user));
    let is_pointer = b.tables().is_pointer(ty);
    let new = match (recipe.base, shared) {
        (Base::Word(_), None) if b.as_word(old).is_some() => return,
        (Base::Word(word), None) => {
            let word = b.u64(word);
            b.coerce(word, ty)
        }
        // `coerce` would see through the cast that hides the constant.
        (Base::Word(_), Some(word)) if ty == Type::U64 => word,
        (Base::Word(_), Some(word)) => {
            b.instruction(if is_pointer { Opcode::INT_TO_PTR } else { Opcode::BITCAST }, ty, 0, &[word])
        }
        (_, shared) => {
            let base = shared.unwrap_or_else(|| recipe.build(b));
            let address = b.offset(base, demand.further);
            b.coerce(address, ty)
        }
    };
    f.set_use(demand.at, new);
    replaced.push(old);
}
