//! Gives the calls that pass the same constants their own copy of the callee, where enough of it folds.
//!
//! It puts the constants in the copy and moves the calls; `dead-arguments` and the folding passes do the rest.

use rustc_hash::FxHashMap;
use swayopt_plugin::*;

use super::{
    forecast::Forecaster,
    guess::Guess,
    profile::{Profile, Profiles},
};
use crate::{
    calls::{Fixed, retarget, substitute},
    price,
};

pub const PASS: Pass = Pass::module("specialize", "Copy a function for the constants that some calls pass", run)
    .category("ipo")
    .options(&[PassOption::new(
        "threshold",
        "Instructions of growth to accept for each 20 gas saved",
        OptionDefault::Number(6),
    )])
    .after(&["constant-arguments"])
    .before(&["dead-arguments"]);

/// The largest function that is copied, in instructions.
const SIZE_LIMIT: usize = 600;
/// The sets of constants that are tried for one function, most frequent first.
const TRY_LIMIT: usize = 8;

/// A constant for some parameters, with the calls that pass them all.
struct Variant {
    constants: Vec<Option<Fixed>>,
    sites: Vec<CallSite>,
}

fn run(module: &mut Module<'_>) {
    let rate = module.option::<u64>("threshold").min(1 << 16) as i64;
    let graph = CallGraph::of(module);
    let profiles = Profiles::of(module, &graph, true);
    let mut forecaster = Forecaster::new(module, &profiles, true);
    let profile = |function| &profiles[function];
    let mut chosen = Vec::new();
    for function in graph.callers_first() {
        let is_small = module.function(function).instruction_count() <= SIZE_LIMIT;
        let is_copyable = graph.is_private(function) && !graph.is_recursive(function);
        if graph.calls_to(function).len() < 2 || !is_small || !is_copyable {
            continue;
        }
        let mut variants = variants(module, &graph, function);
        if variants.is_empty() {
            continue;
        }
        let general = forecaster.size_given(function, &[]);
        let mut is_moved = rustc_hash::FxHashSet::<CallSite>::default();
        for variant in &mut variants {
            variant.sites.retain(|site| !is_moved.contains(site));
            let args: Vec<Guess> = variant.constants.iter().map(|&constant| guess(constant)).collect();
            let size = forecaster.size_given(function, &args);
            let dropped = variant.constants.iter().flatten().count() as i32;
            let weight =
                |site: &CallSite| profile(site.caller).weights[module.function(site.caller).block_of(site.call)].max(0);
            let gas =
                i64::from(variant.sites.iter().map(weight).sum::<i32>()) * i64::from((general - size) / 2 + dropped);
            let growth = size + linkage_size(profile(function), dropped) - dropped * variant.sites.len() as i32;
            if variant.sites.len() > 1 && size < general && i64::from(growth) <= rate * gas / 20 {
                is_moved.extend(&variant.sites);
            } else {
                variant.sites.clear();
            }
        }
        chosen.extend(variants.into_iter().filter(|variant| !variant.sites.is_empty()));
    }
    // Callees go first, so that a copy of a caller has the calls that were moved.
    for variant in chosen.iter().rev() {
        copy(module, variant, &profile(variant.sites[0].callee).blocks);
    }
}

fn linkage_size(profile: &Profile, dropped: i32) -> i32 {
    price::Linkage { parameters: profile.linkage.parameters - dropped as usize, ..profile.linkage }.size()
}

fn guess(constant: Option<Fixed>) -> Guess {
    match constant {
        Some(Fixed::Word(word)) => Guess::exactly(word),
        Some(Fixed::Address(global, offset)) => Guess::InGlobal(global, 0).moved(offset),
        None => Guess::UNKNOWN,
    }
}

/// For each constant that several calls pass but not all, those calls with all that they agree on.
fn variants(module: &Module<'_>, graph: &CallGraph, function: FunctionId) -> Vec<Variant> {
    let all = graph.calls_to(function);
    let (mut places, mut variants) = (FxHashMap::default(), Vec::<Variant>::new());
    for site in all {
        let caller = module.function(site.caller);
        let constants: Vec<_> = caller.operands(site.call).iter().map(|&arg| Fixed::of(&caller, arg)).collect();
        for (position, constant) in constants.iter().enumerate().filter(|(_, constant)| constant.is_some()) {
            let place = *places.entry((position, *constant)).or_insert_with(|| {
                variants.push(Variant { constants: constants.clone(), sites: Vec::new() });
                variants.len() - 1
            });
            let variant = &mut variants[place];
            variant.sites.push(*site);
            variant
                .constants
                .iter_mut()
                .zip(&constants)
                .for_each(|(old, new)| *old = old.filter(|&old| Some(old) == *new));
        }
    }
    variants.retain(|variant| (2..all.len()).contains(&variant.sites.len()));
    variants.sort_by_key(|variant| std::cmp::Reverse(variant.sites.len()));
    variants.truncate(TRY_LIMIT);
    variants
}

fn copy(module: &mut Module<'_>, variant: &Variant, blocks: &[Block]) {
    let original = variant.sites[0].callee;
    let signature = module.tables().signature(original).clone();
    let copy = module.add_function(&Signature { flags: FunctionFlags::empty(), selector: None.into(), ..signature });
    let mut f = module.edit(copy);
    f.clone_blocks(original, blocks, Block::NONE);
    for (position, constant) in variant.constants.iter().enumerate() {
        if let Some(constant) = constant {
            let param = f.params()[position];
            substitute(&mut f, param, |builder| constant.build(builder));
        }
    }
    for site in &variant.sites {
        let mut caller = module.edit(site.caller);
        let args = caller.operands(site.call).to_vec();
        retarget(&mut caller, site.call, copy, &args);
    }
}
