//! Who calls whom. All calls are direct, so the graph is exact.

use super::SideTable;
use crate::{Module, ir::*};

/// One `call` instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallSite {
    /// The function that holds it.
    pub caller: FunctionId,
    /// The instruction.
    pub call: Value,
    /// The function that it calls.
    pub callee: FunctionId,
}

/// The calls of a module when the graph was made, those in unreachable blocks included.
#[derive(Clone, Debug)]
pub struct CallGraph {
    made: SideTable<FunctionId, Vec<CallSite>>,
    received: SideTable<FunctionId, Vec<CallSite>>,
    callees_first: Vec<FunctionId>,
    recursive: SideTable<FunctionId, bool>,
    root: SideTable<FunctionId, bool>,
}

impl CallGraph {
    /// Finds the calls of `module`.
    pub fn of(module: &Module<'_>) -> Self {
        let bound = module.tables().function_bound();
        let mut graph = Self {
            made: SideTable::new(bound),
            received: SideTable::new(bound),
            callees_first: Vec::new(),
            recursive: SideTable::new(bound),
            root: SideTable::new(bound),
        };
        for &caller in module.tables().functions() {
            let body = module.function(caller);
            for call in body.all_instructions() {
                if let Some(callee) = body.as_call(call) {
                    let site = CallSite { caller, call, callee };
                    graph.made[caller].push(site);
                    graph.received[callee].push(site);
                }
            }
        }
        module.tables().roots().for_each(|root| graph.root[root] = true);
        graph.order(module.tables().functions(), bound);
        graph
    }

    /// Tarjan's search for strongly connected components, which finishes callees first.
    fn order(&mut self, functions: &[FunctionId], bound: usize) {
        const UNSEEN: usize = 0;
        const FINISHED: usize = usize::MAX;
        // The least depth in `open` that each function is known to reach, counted from 1.
        let mut low = SideTable::<FunctionId, usize>::filled(bound, UNSEEN);
        let (mut open, mut path) = (Vec::new(), Vec::new());
        for &start in functions {
            let mut entering = Some(start).filter(|&start| low[start] == UNSEEN);
            loop {
                if let Some(function) = entering.take() {
                    open.push(function);
                    low[function] = open.len();
                    path.push((function, open.len(), 0));
                }
                let Some(&mut (function, depth, ref mut next)) = path.last_mut() else { break };
                match self.made[function].get(*next) {
                    Some(site) if low[site.callee] == UNSEEN => entering = Some(site.callee),
                    Some(site) => {
                        low[function] = low[function].min(low[site.callee]);
                        self.recursive[function] |= site.callee == function;
                        *next += 1;
                    }
                    None => {
                        path.pop();
                        if low[function] == depth {
                            let is_cycle = open.len() > depth;
                            for member in open.drain(depth - 1..).rev() {
                                low[member] = FINISHED;
                                self.recursive[member] |= is_cycle;
                                self.callees_first.push(member);
                            }
                        }
                    }
                }
            }
        }
    }

    /// Every function, each after those that it calls, except within a cycle.
    pub fn callees_first(&self) -> &[FunctionId] {
        &self.callees_first
    }

    /// Every function, each before those that it calls, except within a cycle.
    pub fn callers_first(&self) -> impl Iterator<Item = FunctionId> + '_ {
        self.callees_first.iter().rev().copied()
    }

    /// The calls that `caller` makes, in written order.
    pub fn calls_in(&self, caller: FunctionId) -> &[CallSite] {
        &self.made[caller]
    }

    /// The calls to `callee`, in module order.
    pub fn calls_to(&self, callee: FunctionId) -> &[CallSite] {
        &self.received[callee]
    }

    /// Whether some chain of calls leads from `function` back to it.
    pub fn is_recursive(&self, function: FunctionId) -> bool {
        self.recursive[function]
    }

    /// Whether `function` is one of [`Tables::roots`].
    pub fn is_root(&self, function: FunctionId) -> bool {
        self.root[function]
    }

    /// Whether `function` runs through [`Self::calls_to`] and in no other way, so that a pass may
    /// change it together with those calls.
    pub fn is_private(&self, function: FunctionId) -> bool {
        !self.root[function] && !self.received[function].is_empty()
    }
}
