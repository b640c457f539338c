//! Decides when another round of a `repeat` no longer pays.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use crate::{
    ir::FunctionState,
    pipeline::{Goal, Limits},
    plugins::{PassId, Registry},
    report::Measure,
};

/// A small function may still grow to this many instructions within its budget.
const LEAST_SIZE: u64 = 32;

/// The progress of one `repeat` on one function, or on the module.
pub(super) struct Rounds {
    limits: Limits,
    count: u64,
    budget_left: u64,
    last: Measure,
    /// When explaining: the fingerprint at the start of each round, with the number of changes until then.
    history: Vec<(u64, usize)>,
}

/// Why a `repeat` ends while passes are still making changes.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    LittleGain,
    Rounds,
    Budget,
}

impl Rounds {
    pub fn new(limits: Limits, start: Measure) -> Self {
        let size = start.instructions as u64;
        let budget_left = size.max(LEAST_SIZE).saturating_mul(limits.budget).saturating_sub(size);
        Self { limits, count: 0, budget_left, last: start, history: Vec::new() }
    }

    /// Accounts for a round that changed something.
    pub fn after_change(&mut self, now: Measure) -> Option<Ending> {
        let last = std::mem::replace(&mut self.last, now);
        let gains =
            |before: i64, now: i64| (before - now) as f64 * 100.0 >= before.max(1) as f64 * self.limits.min_gain;
        let has_gained = match self.limits.goal {
            Goal::Either => gains(last.gas, now.gas) || gains(last.size, now.size),
            Goal::Gas => gains(last.gas, now.gas),
            Goal::Size => gains(last.size, now.size),
        };
        self.count += 1;
        if self.limits.min_gain > 0.0 && !has_gained {
            Some(Ending::LittleGain)
        } else if self.count >= self.limits.rounds {
            Some(Ending::Rounds)
        } else if let Some(left) = self.budget_left.checked_sub(now.instructions as u64) {
            self.budget_left = left;
            None
        } else {
            Some(Ending::Budget)
        }
    }

    pub fn remember(&mut self, fingerprint: u64, editors: &[PassId]) {
        self.history.push((fingerprint, editors.len()));
    }

    /// `editors` are all passes that have changed `subject` so far, in order.
    pub fn explain(&self, registry: &Registry, subject: &str, ending: Ending, now: u64, editors: &[PassId]) -> String {
        let cycle = self.history.iter().rfind(|(fingerprint, _)| *fingerprint == now);
        let mut passes = editors[cycle.or(self.history.last()).map_or(0, |(_, start)| *start)..].to_vec();
        passes.sort_unstable();
        passes.dedup();
        let names: Vec<_> = passes.iter().map(|&pass| format!("`{}`", registry.spec(pass).name)).collect();
        let reason = match ending {
            Ending::LittleGain => format!("it gained less than {}%", self.limits.min_gain),
            Ending::Rounds => "that is its limit".into(),
            Ending::Budget => "its budget is spent".into(),
        };
        let activity = match (cycle, &names[..]) {
            (Some(_), [name]) => format!("{name} undoes its own changes"),
            (Some(_), _) => format!("{} undo each other", names.join(" and ")),
            (None, _) => format!("still changed by {}", names.join(", ")),
        };
        format!("a repeat on {subject} ended after round {}, as {reason}; {activity}", self.count)
    }
}

/// A hash of what the functions say, whatever edits led there. It serves explanations, never decisions.
pub(super) fn fingerprint<'a>(functions: impl IntoIterator<Item = &'a FunctionState>) -> u64 {
    let mut hasher = FxHasher::default();
    for function in functions {
        let mut function = function.clone();
        function.compact();
        function.nodes.iter().for_each(|node| (node.opcode, node.ty, node.imm).hash(&mut hasher));
        (&function.operand_pool, &function.local_pool).hash(&mut hasher);
    }
    hasher.finish()
}
