//! `arg-mut-tagger`: records in each signature what the function and its callers allow.
//!
//! A pointer parameter keeps `mut` only if the function may write through it or keep it. One becomes
//! `EXCLUSIVE` when every call passes private or constant memory that the call reaches in no other way.

use swayopt_plugin::*;

pub const PASS: Pass = Pass::module("arg-mut-tagger", "Mark read-only and unaliased pointer parameters", run)
    .category("memory")
    .requires(&["summaries", "postorder"]);

fn run(module: &mut Module) {
    let (summaries, graph) = (module.analysis::<Summaries>(), CallGraph::of(module));
    let mut shared = SideTable::<FunctionId, Vec<usize>>::new(module.tables().function_bound());
    // Callers first, so that a parameter that has become exclusive can be passed on as such.
    for id in graph.callers_first() {
        let mut signature = module.tables().signature(id).clone();
        for (position, param) in
            signature.params.iter_mut().enumerate().filter(|(_, param)| module.tables().is_pointer(param.ty))
        {
            let used = summaries.param(id, position);
            param.flags.set(ParamFlags::MUTABLE, !used.only_reads());
            if graph.is_private(id)
                && !graph.is_recursive(id)
                && !shared[id].contains(&position)
                && stays_within_pointee(module, param, used)
            {
                param.flags |= ParamFlags::EXCLUSIVE;
            }
        }
        module.set_signature(id, &signature);
        find_shared_arguments(&module.function(id), &summaries, graph.calls_in(id), &mut shared);
    }
}

fn stays_within_pointee(module: &Module, param: &Param, used: ParamUse) -> bool {
    let reached = used.read.hull(used.written);
    let size = module.tables().pointee(param.ty).map(|ty| module.size_of(ty) as i64);
    used.captured == 0 && size.is_some_and(|size| reached.is_empty() || (reached.start >= 0 && reached.end <= size))
}

/// Notes each parameter to which one of `calls` passes memory that may be reached in another way.
fn find_shared_arguments(
    f: &Function,
    summaries: &Summaries,
    calls: &[CallSite],
    shared: &mut SideTable<FunctionId, Vec<usize>>,
) {
    if calls.is_empty() {
        return;
    }
    let heap_is_watched = summaries.of_module().contains(Effects::READS_HEAP_POINTER);
    let alias =
        crate::alias::trace(f, &f.analysis(), heap_is_watched, |callee, position| summaries.param(callee, position))
            .alias;
    for site in calls {
        let touches = alias.touches(f, summaries, site.call);
        for (position, (&argument, param)) in
            f.operands(site.call).iter().zip(&f.tables().signature(site.callee).params).enumerate()
        {
            let Some(pointee) = f.tables().pointee(param.ty) else { continue };
            let region = alias.place(f, argument).region(f.size_of(pointee));
            let is_written = touches.iter().any(|touch| touch.writes && touch.operand == Some(position));
            let clashes = |touch: &Touch| {
                touch.operand != Some(position)
                    && (touch.writes || is_written)
                    && alias.may_overlap(touch.region, region)
            };
            let is_shared = alias.object(region).exposure == Exposure::EXPOSED || touches.iter().any(clashes);
            if is_shared && !shared[site.callee].contains(&position) {
                shared[site.callee].push(position);
            }
        }
    }
}
