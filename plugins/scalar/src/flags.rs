//! `flags`: what `$flag` can hold when each function starts and returns.
//!
//! A program starts with 0. That includes a contract that a proxy loads with `ldc`: its code is
//! taken to be entered with the flags of any other start.

use std::collections::BTreeSet;

use swayopt_plugin::*;

pub const PASS: Pass = Pass::module_analysis::<Flags>("What $flag can hold in each function", compute);

fn compute(m: &Module) -> Facts {
    let bound = m.tables().function_bound();
    let untouched = FunctionFlagUse { on_entry: FlagSet::EMPTY, on_return: [FlagSet::EMPTY; 4], sets: 0 };
    let mut functions = vec![untouched; bound];
    let sets_flag = |&id: &FunctionId| {
        let f = m.function(id);
        let mut opaque = f.values_of(Opcode::ASM).chain(f.values_of(Opcode::JMP_MEM));
        opaque.any(|instruction| f.effects(instruction).contains(Effects::WRITES_FLAG))
    };
    let mut setters: Vec<_> = m.tables().functions().iter().copied().filter(sets_flag).collect();
    let mut callers = Vec::new();
    // Without a setter every function starts alike, whoever calls it.
    if !setters.is_empty() {
        callers.resize(bound, Vec::new());
        for &id in m.tables().functions() {
            let f = m.function(id);
            f.instructions_of(Opcode::CALL).for_each(|call| callers[f.imm(call) as usize].push(id));
        }
    }
    let mut pending = BTreeSet::new();
    while let Some(id) = setters.pop() {
        if pending.insert(id) {
            functions[id.index()].sets = 1;
            setters.extend(&callers[id.index()]);
        }
    }
    find_returns(m, &mut functions, &callers, pending);
    find_entries(m, &mut functions, &callers);
    Flags { functions: functions.into() }.into()
}

fn find_returns(
    m: &Module,
    functions: &mut [FunctionFlagUse],
    callers: &[Vec<FunctionId>],
    mut pending: BTreeSet<FunctionId>,
) {
    // Callees mostly follow their callers, so starting from the end settles most in one visit.
    while let Some(id) = pending.pop_last() {
        let f = m.function(id);
        let on_return = [0, 1, 2, 3].map(|value| FlagStates::follow(&f, FlagSet::of(value), functions).on_return());
        if std::mem::replace(&mut functions[id.index()].on_return, on_return) != on_return {
            pending.extend(&callers[id.index()]);
        }
    }
}

fn find_entries(m: &Module, functions: &mut [FunctionFlagUse], callers: &[Vec<FunctionId>]) {
    let tables = m.tables();
    // Without an entry, the callers are elsewhere.
    let mut start = if tables.module_kind() == ModuleKind::LIBRARY && tables.roots().next().is_none() {
        FlagSet::ANY
    } else {
        FlagSet::CLEAR
    };
    // The decoders of configurables run first, one after another.
    for _ in FlagSet::ANY.values() {
        for decoder in tables.globals().filter_map(|global| tables.global(global).decoder.get()) {
            start = start.union(functions[decoder.index()].after(start));
        }
    }
    let all = tables.functions().iter().copied();
    if start == FlagSet::ANY || functions.iter().all(|function| function.sets == 0) {
        return all.for_each(|id| functions[id.index()].on_entry = start);
    }
    let mut pending: BTreeSet<_> = tables.roots().chain(all.filter(|id| callers[id.index()].is_empty())).collect();
    pending.iter().for_each(|id| functions[id.index()].on_entry = start);
    while let Some(id) = pending.pop_first() {
        let (f, own) = (m.function(id), functions[id.index()]);
        let states = (own.sets != 0).then(|| FlagStates::follow(&f, own.on_entry, functions));
        for (call, callee) in f.all_instructions().filter_map(|call| Some((call, f.as_call(call)?))) {
            let known = &mut functions[callee.index()].on_entry;
            let joined = known.union(states.as_ref().map_or(own.on_entry, |states| states.reaching(call)));
            if std::mem::replace(known, joined) != joined {
                pending.insert(callee);
            }
        }
    }
}
