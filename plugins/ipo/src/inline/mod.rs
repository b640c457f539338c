//! Replaces calls by copies of their callees, where a forecast of the simplified result says it pays.
//!
//! One wave takes three kinds of call:
//!
//! - those that are larger than their callee would be in their place;
//! - those whose growth is made up for by the gas that they save, or by the callee's going away;
//! - the only call of a function.
//!
//! The last two wait while anything below the callee is changing, so that under `repeat` the callee is
//! simplified, and merged with its twins, before it is judged. Copies are made callers first, so that a
//! chain of functions is copied once. A function whose last call goes is erased.
//!
//! The goal `quick` makes no forecast. It takes sole calls, tiny callees and small tests of constants, all in one wave.
//!
//! It never inlines a function that is recursive, is marked `inline(never)`, or moves the stack. It does
//! not simplify what it has copied.

mod count;
mod forecast;
mod guess;
mod profile;
mod sketch;
pub mod specialize;
mod splice;
mod walk;

use rustc_hash::FxHashMap;
use swayopt_plugin::*;

use self::{
    count::Verdict,
    forecast::{Forecaster, Plan, Prospect, SHRINK_LIMIT},
    profile::Profiles,
};
use crate::calls::{Hint, erase_functions};

pub const PASS: Pass = Pass::module("inline", "Inline the calls that cost more than they save", run)
    .category("ipo")
    .options(&[
        PassOption::new(
            "goal",
            "What a forecast is to save; `shrink` takes only sole calls and callees no larger than a call, and \
             `quick` takes the same by counting, without a forecast",
            OptionDefault::Choice(&["quick", "balance", "size", "gas", "shrink"]),
        ),
        PassOption::new(
            "threshold",
            "Instructions of growth to accept for each 20 gas saved, or for each call under `size`; fourfold under `gas`, \
             and a sixth for each call under `quick`",
            OptionDefault::Number(12),
        ),
        PassOption::new("waves", "Stop after one wave, to alternate with other passes", OptionDefault::Flag(false)),
    ])
    .after(&["fn-dedup-release"])
    .followed_by(&["simplify-cfg"]);

/// The waves of one run without the option `waves`.
const WAVE_LIMIT: usize = 16;
/// The largest body that is copied more than once.
const COPY_LIMIT: i32 = 200;
/// The back end's time grows faster than a function does, and long jumps take more instructions.
const CALLER_LIMIT: usize = 6000;
/// Locals further into a frame cost more to reach. Slots are shared later, so this is generous.
const FRAME_LIMIT: u64 = 16 << 10;
/// A few registers are left for addresses and constants.
const PRESSURE_LIMIT: u32 = fuel::REGISTERS as u32 - 5;

struct Policy {
    /// Instructions of growth for each 20 gas.
    rate: i64,
    only_certain: bool,
    /// Otherwise the growth is accepted because simplifying mostly gains more than is foreseen.
    counts_gas: bool,
}

fn run(module: &mut Module<'_>) {
    let goal: String = module.option("goal");
    let threshold = module.option::<u64>("threshold").min(1 << 20) as i64;
    let rate = match goal.as_str() {
        "shrink" => 0,
        "gas" => 4 * threshold,
        _ => threshold,
    };
    let policy = Policy { rate, only_certain: goal == "shrink", counts_gas: matches!(&*goal, "balance" | "gas") };
    let forecasts = goal != "quick";
    for _ in 0..if module.option("waves") || !forecasts { 1 } else { WAVE_LIMIT } {
        if !module.tables().functions().iter().any(|&function| module.function(function).may_have(Opcode::CALL)) {
            break;
        }
        let mut wave = Wave::survey(module, CallGraph::of(module), forecasts);
        if forecasts {
            wave.choose(module, &policy)
        } else {
            wave.verdicts = count::verdicts(module, &wave.graph, &wave.profiles, threshold)
        }
        if !wave.apply(module) {
            break;
        }
    }
}

/// What a caller has grown to.
#[derive(Clone, Copy)]
struct Load {
    instructions: usize,
    frame_bytes: u64,
}

impl Load {
    /// Whether a call that was chosen can still be inlined, after others that were chosen with it.
    fn can_ever_take(self, added: Self) -> bool {
        let is_tiny = added.instructions <= SHRINK_LIMIT as usize;
        (is_tiny || self.instructions + added.instructions <= 4 * CALLER_LIMIT)
            && (added.frame_bytes == 0 || self.frame_bytes.saturating_add(added.frame_bytes) <= 8 * FRAME_LIMIT)
    }
}

/// What the forecasts of one wave say.
struct Findings {
    sizes: SideTable<FunctionId, i32>,
    /// The functions that are being copied to several places.
    is_copied: SideTable<FunctionId, bool>,
    /// The calls that would grow their callers.
    growing: FxHashMap<CallSite, Prospect>,
}

struct Wave {
    graph: CallGraph,
    profiles: Profiles,
    /// The calls to inline in each function, other than sole calls.
    chosen: SideTable<FunctionId, FxHashMap<Value, Plan>>,
    /// What counting says of each function, where there is no forecast.
    verdicts: SideTable<FunctionId, Verdict>,
    /// The functions that should be simplified again before their only call is inlined.
    waits: SideTable<FunctionId, bool>,
}

impl Wave {
    fn survey(module: &Module<'_>, graph: CallGraph, forecasts: bool) -> Self {
        let profiles = Profiles::of(module, &graph, forecasts);
        Self { graph, profiles, chosen: SideTable::new(0), verdicts: SideTable::new(0), waits: SideTable::new(0) }
    }

    fn load(&self, function: FunctionId) -> Load {
        let profile = &self.profiles[function];
        Load { instructions: profile.instructions, frame_bytes: profile.frame_bytes }
    }

    /// Whether `caller`, which holds `load`, can take `callee` where `live` values are in registers.
    fn has_room(&self, caller: FunctionId, load: Load, live: u32, callee: FunctionId) -> bool {
        let added = self.load(callee);
        !self.profiles[caller].is_fragile
            && load.instructions + added.instructions <= CALLER_LIMIT
            && (added.frame_bytes == 0 || load.frame_bytes.saturating_add(added.frame_bytes) <= FRAME_LIMIT)
            && (live <= 1 || live + self.profiles[callee].pressure <= PRESSURE_LIMIT)
    }

    fn is_safe(&self, caller: FunctionId, callee: FunctionId) -> bool {
        !self.profiles[caller].is_fragile || self.profiles[callee].is_light
    }

    fn site_has_room(&self, site: &CallSite) -> bool {
        let live = self.profiles[site.caller].live_across[site.call].into();
        self.has_room(site.caller, self.load(site.caller), live, site.callee)
    }

    fn choose(&mut self, module: &Module<'_>, policy: &Policy) {
        let bound = module.tables().function_bound();
        (self.chosen, self.waits) = (SideTable::new(bound), SideTable::new(bound));
        let mut forecaster = Forecaster::new(module, &self.profiles, !policy.only_certain);
        let mut findings =
            Findings { sizes: SideTable::new(bound), is_copied: SideTable::new(bound), growing: FxHashMap::default() };
        for &caller in self.graph.callees_first() {
            let f = module.function(caller);
            let (size, prospects) = forecaster.forecast(caller);
            for prospect in prospects {
                let callee = f.as_call(prospect.call).expect("a prospect is a call");
                let site = CallSite { caller, call: prospect.call, callee };
                let is_asked = policy.counts_gas && self.profiles[callee].hint == Hint::Always;
                if (prospect.growth <= 0 && self.is_safe(caller, callee)) || (is_asked && self.site_has_room(&site)) {
                    self.chosen[caller].insert(prospect.call, prospect.plan);
                    findings.is_copied[callee] |= self.graph.calls_to(callee).len() > 1;
                } else {
                    findings.growing.insert(site, prospect);
                }
            }
            let callee_waits = self.graph.calls_in(caller).iter().any(|site| self.waits[site.callee]);
            self.waits[caller] = callee_waits || !self.chosen[caller].is_empty();
            findings.sizes[caller] = size;
            forecaster.set_size_limit(caller, self.size_limit(module, caller, size, policy));
        }
        if !policy.only_certain {
            self.choose_growing(module, policy, &findings);
        }
    }

    /// The largest that `function`, whose general form has `size`, can be at a call and still be chosen.
    fn size_limit(&self, module: &Module<'_>, function: FunctionId, size: i32, policy: &Policy) -> i32 {
        let sites = self.graph.calls_to(function);
        if policy.counts_gas && self.profiles[function].hint == Hint::Always {
            return COPY_LIMIT;
        }
        if sites.len() < 2 || self.waits[function] || policy.only_certain {
            return SHRINK_LIMIT;
        }
        let worth = sites.iter().map(|site| self.worth(module, site, size, policy)).max().unwrap_or(0);
        (i64::from(SHRINK_LIMIT + size / sites.len() as i32) + worth).min(COPY_LIMIT.into()) as i32
    }

    fn choose_growing(&mut self, module: &Module<'_>, policy: &Policy, findings: &Findings) {
        let mut is_changing = SideTable::<FunctionId, bool>::new(module.tables().function_bound());
        for &function in self.graph.callees_first() {
            let will_absorb = |site: &CallSite| self.is_sole(site.callee) && self.site_has_room(site);
            is_changing[function] = !self.chosen[function].is_empty()
                || self.graph.calls_in(function).iter().any(|site| is_changing[site.callee] || will_absorb(site));
            let sites = self.graph.calls_to(function);
            if is_changing[function] || sites.len() < 2 {
                continue;
            }
            // Each remaining call with what it adds beyond the growth that its gas is worth.
            let remaining = sites.iter().filter(|site| !self.chosen[site.caller].contains_key(&site.call));
            let excesses: Vec<Option<(&CallSite, &Prospect, i64)>> = remaining
                .map(|site| {
                    let prospect = findings.growing.get(site)?;
                    let worth = self.worth(module, site, findings.sizes[function] - prospect.size, policy);
                    self.site_has_room(site).then_some((site, prospect, i64::from(prospect.growth) - worth))
                })
                .collect();
            let total: Option<i64> = excesses.iter().map(|excess| excess.map(|(.., excess)| excess.max(0))).sum();
            let freed = findings.sizes[function] + self.profiles[function].linkage.size();
            let takes_all = total.is_some_and(|total| total <= freed.into())
                && !self.graph.is_root(function)
                && !sites.iter().any(|site| findings.is_copied[site.caller]);
            for (site, prospect, _) in excesses.into_iter().flatten().filter(|&(.., excess)| takes_all || excess <= 0) {
                self.chosen[site.caller].insert(site.call, prospect.plan.clone());
            }
        }
    }

    /// The growth that is worth the gas of a call whose inlining folds `folded` instructions.
    fn worth(&self, module: &Module<'_>, site: &CallSite, folded: i32, policy: &Policy) -> i64 {
        let block = module.function(site.caller).block_of(site.call);
        let weight = i64::from(self.profiles[site.caller].weights[block]);
        if !policy.counts_gas {
            return policy.rate * weight.min(1);
        }
        // Only about half of what folds is on the path that a run takes.
        let gas = self.profiles[site.callee].linkage.gas() + folded.clamp(0, 60) / 2;
        policy.rate * weight * i64::from(gas) / 20
    }

    fn can_absorb(&self, function: FunctionId) -> bool {
        self.profiles[function].is_inlinable && !self.graph.is_root(function)
    }

    fn is_sole(&self, function: FunctionId) -> bool {
        self.graph.calls_to(function).len() == 1 && self.can_absorb(function)
    }

    /// Makes the copies. Returns whether there were any.
    fn apply(&self, module: &mut Module<'_>) -> bool {
        let bound = module.tables().function_bound();
        let mut calls_left = SideTable::<FunctionId, usize>::new(bound);
        self.graph.callers_first().for_each(|function| calls_left[function] = self.graph.calls_to(function).len());
        let mut is_gone = SideTable::<FunctionId, bool>::new(bound);
        let mut has_changed = false;
        for caller in self.graph.callers_first() {
            if is_gone[caller] {
                continue;
            }
            let mut load = self.load(caller);
            let pending = |site: &CallSite| Pending {
                call: site.call,
                plan: self.chosen[caller].get(&site.call),
                live: self.profiles[caller].live_across[site.call].into(),
            };
            let mut waiting: Vec<Pending<'_>> = self.graph.calls_in(caller).iter().map(pending).collect();
            while let Some(Pending { call, plan, live }) = waiting.pop() {
                let mut f = module.edit(caller);
                let callee = f.as_call(call).expect("only calls wait");
                let is_last = calls_left[callee] == 1 && self.can_absorb(callee);
                let is_taken = match plan {
                    Some(_) => load.can_ever_take(self.load(callee)),
                    None if self.verdicts[callee].takes(&f, call) => {
                        self.is_safe(caller, callee) && load.can_ever_take(self.load(callee))
                    }
                    None => is_last && !self.waits[callee] && self.has_room(caller, load, live, callee),
                };
                if !is_taken {
                    continue;
                }
                let (profile, added) = (&self.profiles[callee], self.load(callee));
                f.remark(Remark::APPLIED, call, Inlined(f.tables(), callee));
                let copies = splice::splice(&mut f, call, &profile.blocks);
                has_changed = true;
                load.instructions += added.instructions;
                load.frame_bytes = load.frame_bytes.saturating_add(added.frame_bytes);
                calls_left[callee] -= 1;
                if is_last {
                    is_gone[callee] = true;
                    self.graph.calls_in(callee).iter().for_each(|site| calls_left[site.callee] -= 1);
                }
                for [original, call] in copies {
                    calls_left[f.as_call(call).expect("the copy of a call is a call")] += 1;
                    let planned = plan.and_then(|plan| plan.0.iter().find(|(inner, _)| *inner == original));
                    let inherited = self.chosen[callee].get(&original).filter(|_| is_last);
                    let plan = planned.map(|(_, plan)| plan).or(inherited);
                    waiting.push(Pending { call, plan, live: live + u32::from(profile.live_across[original]) });
                }
            }
        }
        erase_functions(module, |function| is_gone[function]);
        has_changed
    }
}

/// A call that has yet to be looked at.
struct Pending<'w> {
    call: Value,
    plan: Option<&'w Plan>,
    /// The values that are live across it.
    live: u32,
}

struct Inlined<'t>(&'t Tables, FunctionId);

impl std::fmt::Display for Inlined<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "inlined `{}`", self.0.text(self.0.signature(self.1).name))
    }
}
