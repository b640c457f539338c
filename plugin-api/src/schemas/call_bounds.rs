//! The ranges of the words that cross calls.

use crate::{Bounds, CallGraph, Function, Module, ir::*};

/// How many operations are followed back from an argument or a result.
const DEPTH_LIMIT: u32 = 5;
/// The most edges into a block whose arguments are looked through.
const EDGE_LIMIT: usize = 8;

crate::schema! {
    /// What each function can return, and what its calls can pass for each parameter.
    pub struct CallBounds("call-bounds", 1) {
        results: Bounds,
        /// Where each function's parameters start in `params`, and then where the last ends.
        first_params: u32,
        params: Bounds,
    }
}

/// The columns, while they are filled or read.
struct View<'c> {
    results: &'c [Bounds],
    first_params: &'c [u32],
    params: &'c [Bounds],
}

impl View<'_> {
    fn of_crossing(&self, f: &Function<'_>, value: Value) -> Option<Bounds> {
        if let Some(callee) = f.as_call(value) {
            return self.results.get(callee.index()).copied();
        }
        let is_param = f.opcode(value) == Opcode::ARG && f.block_of(value) == f.entry();
        let span = self.first_params.get(f.id().index()..f.id().index() + 2).filter(|_| is_param)?;
        self.params[span[0] as usize..span[1] as usize].get(f.imm(value) as usize).copied()
    }

    fn within(&self, f: &Function<'_>, value: Value, depth: u32) -> Bounds {
        if !f.tables().is_word(f.ty(value)) {
            return Bounds::ANY;
        }
        let value = f.strip_casts(value);
        let inner = |value, cost| depth.checked_sub(cost).map_or(Bounds::ANY, |depth| self.within(f, value, depth));
        match self.of_crossing(f, value) {
            Some(bounds) => bounds,
            None if f.opcode(value) == Opcode::ARG && f.incoming(f.block_of(value)).len() <= EDGE_LIMIT => {
                f.arg_sources(value).map(|source| inner(source, 2)).reduce(Bounds::union).unwrap_or(Bounds::ANY)
            }
            None => f.bounds_from(value, false, |operand| inner(operand, 1)),
        }
    }
}

impl CallBounds {
    /// Computes them: results from the leaves up, and then parameters from the roots down.
    pub fn of(module: &Module<'_>, graph: &CallGraph) -> Self {
        let tables = module.tables();
        let mut first_params = Vec::with_capacity(tables.function_bound() + 1);
        first_params.push(0);
        for function in (0..tables.function_bound()).map(FunctionId::at) {
            first_params.push(first_params[function.index()] + tables.signature(function).params.len() as u32);
        }
        let mut results = vec![Bounds::ANY; tables.function_bound()];
        let mut params = vec![Bounds::ANY; first_params[tables.function_bound()] as usize];
        for &function in graph.callees_first().iter().filter(|&&function| !graph.calls_to(function).is_empty()) {
            let (f, view) =
                (module.function(function), View { results: &results, first_params: &first_params, params: &params });
            let returned = f.blocks().filter_map(|block| f.matches(f.terminator(block), Opcode::RET));
            let bounds = returned.map(|[value]| view.within(&f, value, DEPTH_LIMIT)).reduce(Bounds::union);
            results[function.index()] = bounds.unwrap_or(Bounds::ANY);
        }
        let is_closed = tables.module_kind() != ModuleKind::LIBRARY;
        for function in graph.callers_first().filter(|&function| is_closed && graph.is_private(function)) {
            for position in 0..tables.signature(function).params.len() {
                let view = View { results: &results, first_params: &first_params, params: &params };
                let passed = graph.calls_to(function).iter().map(|site| {
                    let caller = module.function(site.caller);
                    view.within(&caller, caller.operand(site.call, position), DEPTH_LIMIT)
                });
                params[first_params[function.index()] as usize + position] =
                    passed.reduce(Bounds::union).unwrap_or(Bounds::ANY);
            }
        }
        Self { results: results.into(), first_params: first_params.into(), params: params.into() }
    }

    fn view(&self) -> View<'_> {
        View { results: &self.results, first_params: &self.first_params, params: &self.params }
    }

    /// What `value` can be, if it is a call or a parameter of `f`.
    pub fn of_crossing(&self, f: &Function<'_>, value: Value) -> Option<Bounds> {
        self.view().of_crossing(f, value)
    }

    /// As [`Function::bounds`], with what is known of calls and parameters.
    pub fn bounds(&self, f: &Function<'_>, value: Value) -> Bounds {
        self.view().within(f, value, DEPTH_LIMIT)
    }
}
