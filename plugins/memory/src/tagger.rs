//! `arg-mut-tagger`: records in each signature what the function and its callers allow.
//!
//! A pointer parameter keeps `mut` only if the function may write through it or keep it. One becomes
//! `EXCLUSIVE` when every call passes private or constant memory that the call reaches in no other way.

use swayopt_plugin::*;

pub const PASS: Pass = Pass::module("arg-mut-tagger", "Mark read-only and unaliased pointer parameters", run)
    .category("memory")
    .requires(&["summaries", "postorder"]);

/// Positions of parameters, in order.
type Positions = smallvec::SmallVec<[usize; 2]>;

fn run(module: &mut Module) {
    let tables = module.tables();
    let takes_pointer = |&id: &FunctionId| tables.signature(id).params.iter().any(|param| tables.is_pointer(param.ty));
    if !tables.functions().iter().any(takes_pointer) {
        return;
    }
    let (summaries, graph) = (module.analysis::<Summaries>(), CallGraph::unordered(module));
    // The parameters that become exclusive unless a call shares their memory.
    let mut hopeful = SideTable::<FunctionId, Positions>::new(tables.function_bound());
    for id in graph.callers_first().filter(|&id| graph.is_private(id) && !graph.is_recursive(id)) {
        let params = tables.signature(id).params.iter().enumerate();
        let unmarked = params.filter(|(_, param)| !param.flags.contains(ParamFlags::EXCLUSIVE));
        let within =
            unmarked.filter(|&(position, param)| stays_within_pointee(module, param, summaries.param(id, position)));
        hopeful[id] = within.map(|(position, _)| position).collect();
    }
    // Callers first, so that a parameter that has become exclusive can be passed on as such.
    for id in graph.callers_first() {
        let mut changed = None::<Signature>;
        let signature = module.tables().signature(id);
        for (position, param) in signature.params.iter().enumerate() {
            if module.tables().is_pointer(param.ty) {
                let mut flags = param.flags;
                flags.set(ParamFlags::MUTABLE, !summaries.param(id, position).only_reads());
                if hopeful[id].binary_search(&position).is_ok() {
                    flags |= ParamFlags::EXCLUSIVE;
                }
                if flags != param.flags {
                    changed.get_or_insert_with(|| signature.clone()).params[position].flags = flags;
                }
            }
        }
        changed.inspect(|signature| module.set_signature(id, signature));
        drop_shared_arguments(&module.function(id), &summaries, graph.calls_in(id), &mut hopeful);
    }
}

fn stays_within_pointee(module: &Module, param: &Param, used: ParamUse) -> bool {
    let reached = used.read.hull(used.written);
    let size = module.tables().pointee(param.ty).map(|ty| module.size_of(ty) as i64);
    used.captured == 0 && size.is_some_and(|size| reached.is_empty() || (reached.start >= 0 && reached.end <= size))
}

/// Drops each parameter to which one of `calls` passes memory that may be reached in another way.
fn drop_shared_arguments(
    f: &Function,
    summaries: &Summaries,
    calls: &[CallSite],
    hopeful: &mut SideTable<FunctionId, Positions>,
) {
    if calls.iter().all(|site| hopeful[site.callee].is_empty()) {
        return;
    }
    let heap_is_watched = summaries.of_module().contains(Effects::READS_HEAP_POINTER);
    let alias =
        crate::alias::trace(f, &f.postorder(), heap_is_watched, |callee, position| summaries.param(callee, position))
            .alias;
    for site in calls {
        if hopeful[site.callee].is_empty() {
            continue;
        }
        let touches = alias.touches(f, summaries, site.call);
        hopeful[site.callee].retain(|&mut position| {
            let Some(&argument) = f.operands(site.call).get(position) else { return true };
            let pointee = f.tables().pointee(f.tables().signature(site.callee).params[position].ty);
            let region = alias.place(f, argument).region(pointee.map_or(0, |ty| f.size_of(ty)));
            let is_written = touches.iter().any(|touch| touch.writes && touch.operand == Some(position));
            let clashes = |touch: &Touch| {
                touch.operand != Some(position)
                    && (touch.writes || is_written)
                    && alias.may_overlap(touch.region, region)
            };
            alias.object(region).exposure != Exposure::EXPOSED && !touches.iter().any(clashes)
        });
    }
}
