//! What the inliner knows about a function, whoever calls it.

use smallvec::{SmallVec, smallvec};
use swayopt_plugin::*;

use super::sketch::{Kind, Sketch, Source};
use crate::{
    calls::{Hint, is_value},
    heat::weights,
    price::{self, Linkage},
};

/// A local larger than this is not expected to be split into registers.
const SPLITTABLE_BYTES: u64 = 160;
/// A callee with more instructions than this is not expected to be inlined at all its calls.
const SMALL_CALLEE: usize = 150;

/// The most values that a callee may add to a function that must not spill.
const FEW_VALUES: usize = 3;

/// What a function does with one local.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalUse {
    /// Whether it will stay in memory whatever is inlined.
    pub is_pinned: bool,
    /// A bit for each of its first 64 words in which something is loaded.
    loaded: u64,
}

impl LocalUse {
    fn bit(offset: i32) -> u64 {
        u32::try_from(offset / 8).ok().and_then(|word| 1_u64.checked_shl(word)).unwrap_or(0)
    }

    pub fn is_loaded_at(self, offset: i32) -> bool {
        self.loaded & Self::bit(offset) != 0
    }
}

#[derive(Clone)]
pub struct Profile {
    /// The reachable blocks, in reverse postorder.
    pub blocks: SmallVec<[Block; 4]>,
    pub sketch: Sketch,
    /// For a function that makes calls, how often each block runs.
    pub weights: SideTable<Block, i32>,
    /// By the index of each local.
    pub locals: Vec<LocalUse>,
    pub hint: Hint,
    /// Whether a copy of its body can stand in for a call.
    pub is_inlinable: bool,
    /// Whether it moves the stack itself, so that it must not spill.
    pub is_fragile: bool,
    /// Whether its body would bring such a function no local, no call and hardly a value.
    pub is_light: bool,
    pub linkage: Linkage,
    pub instructions: usize,
    pub frame_bytes: u64,
    pub calls_received: usize,
    /// The most values that are live at once, roughly.
    pub pressure: u32,
    /// The values that are live across each call, roughly.
    pub live_across: SideTable<Value, u8>,
}

/// The profile of every function.
pub struct Profiles(SideTable<FunctionId, Option<Box<Profile>>>);

impl Profiles {
    /// Without `forecasts`, all that comes from a sketch is left empty.
    pub fn of(module: &Module<'_>, graph: &CallGraph, forecasts: bool) -> Self {
        let mut profiles = SideTable::new(module.tables().function_bound());
        for function in graph.callers_first() {
            profiles[function] = Some(Box::new(Profile::of(module, graph, function, forecasts)));
        }
        Self(profiles)
    }
}

impl std::ops::Index<FunctionId> for Profiles {
    type Output = Profile;

    fn index(&self, function: FunctionId) -> &Profile {
        self.0[function].as_ref().expect("every function has a profile")
    }
}

impl Profile {
    fn of(module: &Module<'_>, graph: &CallGraph, function: FunctionId, forecasts: bool) -> Self {
        let f = module.function(function);
        let order = (forecasts || !f.is_one_block()).then(|| Postorder::of(&f));
        let blocks: SmallVec<[Block; 4]> =
            order.as_ref().map_or_else(|| smallvec![f.entry()], |order| order.reversed().collect());
        let sketch = if forecasts { Sketch::of(&f, &blocks) } else { Sketch::default() };
        let is_fragile = f.moves_stack();
        let (hint, frame_bytes) = (Hint::of(&f), price::frame_bytes(&f));
        let makes_calls = !graph.calls_in(function).is_empty();
        let (pressure, live_across) = pressure(&sketch);
        Self {
            weights: order.filter(|_| makes_calls && forecasts).map_or(SideTable::new(0), |order| weights(&f, &order)),
            locals: if forecasts { local_uses(module, graph, &f, &sketch) } else { Vec::new() },
            hint,
            is_inlinable: hint != Hint::Never
                && !is_fragile
                && !f.signature().is_entry()
                && !graph.is_recursive(function),
            is_fragile,
            is_light: frame_bytes == 0 && !makes_calls && needs_few_registers(&f, forecasts.then_some(pressure)),
            linkage: Linkage {
                parameters: f.params().len(),
                has_result: is_value(f.signature().result),
                has_frame: frame_bytes > 0,
                makes_calls,
                returns: sketch.operations.iter().any(|operation| matches!(operation.kind, Kind::Return)),
            },
            instructions: f.instruction_count(),
            frame_bytes,
            calls_received: graph.calls_to(function).len(),
            pressure,
            live_across,
            blocks,
            sketch,
        }
    }
}

/// Without a forecast of the `pressure`, each instruction counts as a live value.
fn needs_few_registers(f: &Function<'_>, pressure: Option<u32>) -> bool {
    let values = pressure.map_or(f.instruction_count(), |pressure| pressure as usize);
    let mut asms = f.values_of(Opcode::ASM).filter_map(|value| f.as_asm(value));
    values <= FEW_VALUES && asms.all(|asm| f.tables().asm_data(asm).slots.len() <= FEW_VALUES)
}

fn local_uses(module: &Module<'_>, graph: &CallGraph, f: &Function<'_>, sketch: &Sketch) -> Vec<LocalUse> {
    let mut uses = vec![LocalUse::default(); f.local_bound()];
    f.locals().for_each(|local| uses[local.index()].is_pinned = f.size_of(f.local(local).ty) > SPLITTABLE_BYTES);
    for operation in &sketch.operations {
        for (index, input) in sketch.inputs(operation).iter().enumerate() {
            let Source::Local(local, offset) = input.source else { continue };
            let usage = &mut uses[local.index()];
            match operation.kind {
                Kind::Load => usage.loaded |= LocalUse::bit(offset),
                Kind::Copy => {}
                Kind::Store => usage.is_pinned |= index != 0,
                Kind::Call(callee) => {
                    let is_large = || module.function(callee).instruction_count() > SMALL_CALLEE;
                    usage.is_pinned |= graph.calls_to(callee).len() > 1 && is_large();
                }
                _ => usage.is_pinned |= f.opcode(operation.value) != Opcode::MEM_CLEAR_VAL,
            }
        }
    }
    uses
}

/// Liveness in one sweep against the flow, which misses only values that live round a loop unused.
fn pressure(sketch: &Sketch) -> (u32, SideTable<Value, u8>) {
    let mut is_live = vec![false; sketch.operations.len()];
    let (mut live, mut most, mut live_across) = (0_u32, 0, SideTable::new(0));
    for (index, operation) in sketch.operations.iter().enumerate().rev() {
        live -= u32::from(is_live[index]);
        if let Kind::Call(_) = operation.kind {
            live_across[operation.value] = u8::try_from(live).unwrap_or(u8::MAX);
        }
        for input in sketch.inputs(operation) {
            if let Source::Result(used, _) = input.source {
                live += u32::from(!std::mem::replace(&mut is_live[used as usize], true));
            }
        }
        most = most.max(live);
    }
    (most, live_across)
}
