//! Merges functions that differ only in constants, which become parameters.
//!
//! Callees go first, so functions that differ only in their callees' constants follow in the same run.
//! A merged constant no longer folds, so this belongs after the inlining that folding needs.

use swayopt_plugin::{fuel::ARGUMENT_REGISTERS, *};

use crate::{
    calls::{Fixed, Hint, add_parameters, erase_functions, fit, retarget},
    fingerprint::{Fingerprint, Hole},
    price::{self, Linkage},
    sequence::{alike, body_size},
};

pub const PASS: Pass = Pass::module("merge-similar", "Merge functions that differ only in constants", run)
    .category("ipo")
    .options(&[PassOption::new(
        "penalty",
        "Instructions that a merge must save for each 20 gas that it adds to a call",
        OptionDefault::Number(6),
    )])
    .after(&["fn-dedup-release"]);

/// How many sets a function is tried in.
const SET_LIMIT: usize = 8;

struct Member {
    function: FunctionId,
    holes: Vec<Hole>,
    calls: i32,
    /// Whether it would otherwise be inlined at its only call.
    is_sole: bool,
}

/// Functions that will be one.
struct Set {
    members: Vec<Member>,
    /// For each hole, the new parameter that fills it, unless all members agree.
    parameters: Vec<Option<usize>>,
    parameter_count: usize,
    calls: i32,
    sole_count: i32,
}

fn run(module: &mut Module<'_>) {
    let graph = CallGraph::of(module);
    let penalty = module.option::<u64>("penalty").min(1 << 16) as i32;
    let bound = module.tables().function_bound();
    // Functions that are alike stand equally high above the leaves.
    let mut heights = SideTable::<FunctionId, usize>::new(bound);
    let mut layers = Vec::<Vec<FunctionId>>::new();
    for &function in graph.callees_first() {
        let height = graph.calls_in(function).iter().map(|site| heights[site.callee] + 1).max().unwrap_or(0);
        heights[function] = height;
        layers.resize(layers.len().max(height + 1), Vec::new());
        if graph.is_private(function) && !graph.is_recursive(function) {
            layers[height].push(function);
        }
    }
    let mut is_gone = SideTable::<FunctionId, bool>::new(bound);
    for layer in layers.into_iter().filter(|layer| layer.len() > 1) {
        let printed = layer.into_iter().filter_map(|function| member(module, &graph, function));
        for part in alike(printed, |(words, _)| Some(std::mem::take(words))) {
            for set in partition(module, part.into_iter().map(|(_, member)| member).collect(), penalty) {
                set.members[1..].iter().for_each(|member| is_gone[member.function] = true);
                merge(module, &graph, &set);
            }
        }
    }
    erase_functions(module, |function| is_gone[function]);
}

fn member(module: &Module<'_>, graph: &CallGraph, function: FunctionId) -> Option<(Vec<u64>, Member)> {
    let f = module.function(function);
    let is_open = |user, index| !matches!(f.opcode(user), Opcode::INIT_AGGR | Opcode::GET_ELEM_PTR) || index == 0;
    let print = Fingerprint::of(&f, is_open).filter(|_| !f.moves_stack())?;
    let calls = graph.calls_to(function).len() as i32;
    Some((
        print.words,
        Member { function, holes: print.holes, calls, is_sole: calls == 1 && Hint::of(&f) != Hint::Never },
    ))
}

/// Sorts functions with one fingerprint into the sets that pay.
fn partition(module: &Module<'_>, members: Vec<Member>, penalty: i32) -> Vec<Set> {
    let model = module.function(members[0].function);
    let (size, linkage) = (body_size(&model), Linkage::of(&model));
    let gain = |count: i32, added: usize, calls: i32, sole_count: i32| {
        let merged = Linkage { parameters: linkage.parameters + added, ..linkage };
        let call = |linkage: Linkage| price::call(linkage.parameters, linkage.has_result);
        let apart = count * size + (count - sole_count) * linkage.size() + (calls - sole_count) * call(linkage);
        let gas = i64::from(calls) * i64::from(merged.gas() - linkage.gas()) + i64::from(sole_count * linkage.gas());
        i64::from(apart - (size + merged.size() + calls * call(merged))) - gas * i64::from(penalty) / 20
    };
    let gain_of = |set: &Set| gain(set.members.len() as i32, set.parameter_count, set.calls, set.sole_count);
    let mut sets = Vec::<Set>::new();
    for member in members {
        let home = sets.iter_mut().rev().take(SET_LIMIT).find_map(|set| {
            let (parameters, count) = widen(set, &member);
            let (calls, sole_count) = (set.calls + member.calls, set.sole_count + i32::from(member.is_sole));
            // The first two may not pay for the calls and the prologue that a third then shares.
            let before = gain(set.members.len() as i32, set.parameter_count, set.calls, set.sole_count);
            let pays = gain(set.members.len() as i32 + 1, count, calls, sole_count) > before;
            let fits = count == 0 || linkage.parameters + count <= ARGUMENT_REGISTERS + 2;
            (pays && fits).then(|| {
                (set.parameters, set.parameter_count, set.calls, set.sole_count) =
                    (parameters, count, calls, sole_count);
                set
            })
        });
        match home {
            Some(set) => set.members.push(member),
            None => sets.push(Set {
                parameters: vec![None; member.holes.len()],
                parameter_count: 0,
                calls: member.calls,
                sole_count: member.is_sole.into(),
                members: vec![member],
            }),
        }
    }
    sets.retain(|set| set.members.len() > 1 && gain_of(set) > 0);
    sets
}

/// The parameters that `set` needs once it holds `member`. Holes that are always filled alike share one.
fn widen(set: &Set, member: &Member) -> (Vec<Option<usize>>, usize) {
    let mut kinds = rustc_hash::FxHashMap::<(Option<usize>, Fixed, Fixed), usize>::default();
    let holes = set.members[0].holes.iter().zip(&member.holes).zip(&set.parameters);
    let parameter = |((old, new), &known): ((&Hole, &Hole), &Option<usize>)| {
        let next = kinds.len();
        let differs = known.is_some() || old.filling != new.filling;
        differs.then(|| *kinds.entry((known, old.filling, new.filling)).or_insert(next))
    };
    (holes.map(parameter).collect(), kinds.len())
}

fn merge(module: &mut Module<'_>, graph: &CallGraph, set: &Set) {
    let kept = &set.members[0];
    let first_hole = |parameter| set.parameters.iter().position(|&known| known == Some(parameter));
    let examples: Vec<usize> = (0..set.parameter_count).filter_map(first_hole).collect();
    let is_address = |&hole: &usize| matches!(kept.holes[hole].filling, Fixed::Address(..));
    let types: Vec<Type> = examples.iter().map(|hole| if is_address(hole) { Type::PTR } else { Type::U64 }).collect();
    let parameters = add_parameters(module, kept.function, &types);
    let mut f = module.edit(kept.function);
    for (hole, parameter) in kept.holes.iter().zip(&set.parameters) {
        if let Some(parameter) = *parameter {
            let ty = f.ty(f.operand(hole.user, hole.index));
            let value = fit(&mut f.before(hole.user), parameters[parameter], ty);
            f.set_operand(hole.user, hole.index, value);
        }
    }
    for member in &set.members {
        for site in graph.calls_to(member.function) {
            let mut caller = module.edit(site.caller);
            let mut args = caller.operands(site.call).to_vec();
            let mut builder = caller.before(site.call);
            args.extend(examples.iter().map(|&hole| member.holes[hole].filling.build(&mut builder)));
            retarget(&mut caller, site.call, kept.function, &args);
        }
    }
}
