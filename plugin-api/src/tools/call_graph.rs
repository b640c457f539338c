//! Who calls whom. All calls are direct, so the graph is exact.

use std::ops::Range;

use smallvec::SmallVec;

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
    /// Each caller's calls stand together.
    made: Vec<CallSite>,
    /// The same calls, with each callee's together.
    received: Vec<CallSite>,
    nodes: SideTable<FunctionId, Node>,
    callees_first: Vec<FunctionId>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    made: Range<u32>,
    received: Range<u32>,
    is_recursive: bool,
    is_root: bool,
}

impl CallGraph {
    /// Finds the calls of `module`.
    pub fn of(module: &Module<'_>) -> Self {
        Self::find(module, true)
    }

    /// The same in less time, with each function's calls oldest first.
    pub fn unordered(module: &Module<'_>) -> Self {
        Self::find(module, false)
    }

    fn find(module: &Module<'_>, in_written_order: bool) -> Self {
        let (bound, functions) = (module.tables().function_bound(), module.tables().functions());
        let mut nodes = SideTable::<FunctionId, Node>::new(bound);
        let mut made = Vec::with_capacity(4 * (functions.len().max(1) - 1));
        for &caller in functions {
            let (body, start) = (module.function(caller), made.len() as u32);
            let add = |call| {
                let callee = FunctionId(body.imm(call) as u32);
                made.push(CallSite { caller, call, callee });
                nodes[callee].received.end += 1;
            };
            match body.at_most(Opcode::CALL) {
                0 => continue,
                2.. if in_written_order => body.instructions_of(Opcode::CALL).for_each(add),
                _ => body.values_of(Opcode::CALL).for_each(add),
            }
            nodes[caller].made = start..made.len() as u32;
        }
        // A counting sort: each range starts empty, at its place, and grows as it is filled.
        let (mut received, mut place) = (made.clone(), 0);
        for node in nodes.values_mut().take_while(|_| !made.is_empty()) {
            place += std::mem::replace(&mut node.received, place..place).end;
        }
        for &site in &made {
            let end = &mut nodes[site.callee].received.end;
            received[*end as usize] = site;
            *end += 1;
        }
        module.tables().roots().for_each(|root| nodes[root].is_root = true);
        let mut graph = Self { made, received, nodes, callees_first: Vec::with_capacity(functions.len()) };
        if graph.made.is_empty() {
            graph.callees_first.extend_from_slice(functions);
        } else {
            graph.order(functions, bound);
        }
        graph
    }

    /// Tarjan's search for strongly connected components, which finishes callees first.
    fn order(&mut self, functions: &[FunctionId], bound: usize) {
        const UNSEEN: usize = 0;
        const FINISHED: usize = usize::MAX;
        // The least depth in `open` that each function is known to reach, counted from 1.
        let mut low = SideTable::<FunctionId, usize>::filled(bound, UNSEEN);
        let (mut open, mut path) = (SmallVec::<[_; 32]>::new(), SmallVec::<[_; 32]>::new());
        for &start in functions {
            let mut entering = Some(start).filter(|&start| low[start] == UNSEEN);
            loop {
                if let Some(function) = entering.take() {
                    open.push(function);
                    low[function] = open.len();
                    path.push((function, open.len(), 0));
                }
                let Some(&mut (function, depth, ref mut next)) = path.last_mut() else { break };
                match self.calls_in(function).get(*next).copied() {
                    Some(site) if low[site.callee] == UNSEEN => entering = Some(site.callee),
                    Some(site) => {
                        low[function] = low[function].min(low[site.callee]);
                        self.nodes[function].is_recursive |= site.callee == function;
                        *next += 1;
                    }
                    None => {
                        path.pop();
                        if low[function] == depth {
                            let is_cycle = open.len() > depth;
                            for member in open.drain(depth - 1..).rev() {
                                low[member] = FINISHED;
                                self.nodes[member].is_recursive |= is_cycle;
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

    /// The calls that `caller` makes, in written order unless the graph is [`Self::unordered`].
    #[inline]
    pub fn calls_in(&self, caller: FunctionId) -> &[CallSite] {
        let Range { start, end } = self.nodes[caller].made;
        &self.made[start as usize..end as usize]
    }

    /// The calls to `callee`, in module order.
    #[inline]
    pub fn calls_to(&self, callee: FunctionId) -> &[CallSite] {
        let Range { start, end } = self.nodes[callee].received;
        &self.received[start as usize..end as usize]
    }

    /// Whether some chain of calls leads from `function` back to it.
    pub fn is_recursive(&self, function: FunctionId) -> bool {
        self.nodes[function].is_recursive
    }

    /// Whether `function` is one of [`Tables::roots`].
    pub fn is_root(&self, function: FunctionId) -> bool {
        self.nodes[function].is_root
    }

    /// Whether `function` runs through [`Self::calls_to`] and in no other way, so that a pass may
    /// change it together with those calls.
    pub fn is_private(&self, function: FunctionId) -> bool {
        !self.is_root(function) && !self.calls_to(function).is_empty()
    }
}
