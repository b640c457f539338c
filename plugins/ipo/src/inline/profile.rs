//! What the inliner knows about a function, whoever calls it.

use swayopt_plugin::*;

use crate::{
    calls::{Hint, is_fragile},
    heat::weights,
    price::{self, Linkage},
};

/// A local larger than this is not expected to be split into registers.
const SPLITTABLE_BYTES: u64 = 160;
/// A callee with more instructions than this is not expected to be inlined at all its calls.
const SMALL_CALLEE: usize = 150;

/// What a function does with one local.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalUse {
    /// Whether it will stay in memory whatever is inlined.
    pub is_pinned: bool,
    /// A bit for each of its first 64 words in which something is loaded.
    loaded: u64,
}

impl LocalUse {
    fn bit(offset: i64) -> u64 {
        u32::try_from(offset / 8).ok().and_then(|word| 1_u64.checked_shl(word)).unwrap_or(0)
    }

    pub fn is_loaded_at(self, offset: i32) -> bool {
        self.loaded & Self::bit(offset.into()) != 0
    }
}

#[derive(Clone)]
pub struct Profile {
    /// The reachable blocks, in reverse postorder.
    pub blocks: Vec<Block>,
    /// Each block's place in `blocks`.
    pub rank: SideTable<Block, u32>,
    pub weights: SideTable<Block, i32>,
    /// By the index of each local.
    pub locals: Vec<LocalUse>,
    pub hint: Hint,
    /// Whether a copy of its body can stand in for a call.
    pub is_inlinable: bool,
    /// Whether it moves the stack itself, so that it must not spill.
    pub is_fragile: bool,
    pub linkage: Linkage,
    pub frame_bytes: u64,
    /// The most values that are live at once, roughly.
    pub pressure: u32,
    /// The values that are live across each call, roughly.
    pub live_across: SideTable<Value, u8>,
}

/// The profile of every function.
pub fn profiles(module: &Module<'_>, graph: &CallGraph) -> SideTable<FunctionId, Option<Profile>> {
    let mut profiles = SideTable::new(module.tables().function_bound());
    graph.callers_first().for_each(|function| profiles[function] = Some(Profile::of(module, graph, function)));
    profiles
}

impl Profile {
    fn of(module: &Module<'_>, graph: &CallGraph, function: FunctionId) -> Self {
        let f = module.function(function);
        let order = Postorder::of(&f);
        let blocks: Vec<Block> = order.reversed().collect();
        let mut rank = SideTable::filled(f.block_bound(), u32::MAX);
        blocks.iter().zip(0..).for_each(|(&block, place)| rank[block] = place);
        let (is_fragile, frame_bytes) = (is_fragile(&f), price::frame_bytes(&f));
        let hint = Hint::of(&f);
        let (pressure, live_across) = pressure(&f, &blocks);
        Self {
            weights: weights(&f, &order),
            locals: local_uses(module, graph, &f),
            hint,
            is_inlinable: hint != Hint::Never
                && !is_fragile
                && !f.signature().is_entry()
                && !graph.is_recursive(function),
            is_fragile,
            linkage: Linkage::of(&f),
            frame_bytes,
            pressure,
            live_across,
            blocks,
            rank,
        }
    }
}

fn local_uses(module: &Module<'_>, graph: &CallGraph, f: &Function<'_>) -> Vec<LocalUse> {
    let mut uses = vec![LocalUse::default(); f.local_bound()];
    f.locals().for_each(|local| uses[local.index()].is_pinned = f.size_of(f.local(local).ty) > SPLITTABLE_BYTES);
    for user in f.all_instructions().filter(|&user| f.address_step(user).is_none()) {
        for (index, &operand) in f.operands(user).iter().enumerate() {
            let (base, offset) = f.split_address(operand);
            let Some(local) = f.as_local(base) else { continue };
            if f.opcode(user) == Opcode::LOAD {
                uses[local.index()].loaded |= LocalUse::bit(offset);
            }
            uses[local.index()].is_pinned |= match f.opcode(user) {
                Opcode::LOAD | Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES | Opcode::MEM_CLEAR_VAL => false,
                Opcode::STORE => index != 0,
                _ if let Some(callee) = f.as_call(user) => {
                    graph.calls_to(callee).len() > 1 && module.function(callee).instruction_count() > SMALL_CALLEE
                }
                _ => true,
            };
        }
    }
    uses
}

/// Liveness in one sweep against the flow, which misses only values that live round a loop unused.
fn pressure(f: &Function<'_>, blocks: &[Block]) -> (u32, SideTable<Value, u8>) {
    let mut is_live = SideTable::<Value, bool>::new(f.value_bound());
    let mut live_across = SideTable::new(f.value_bound());
    let (mut live, mut most) = (0_u32, 0);
    for &block in blocks.iter().rev() {
        for instruction in f.instructions_reversed(block).filter(|&value| f.address_step(value).is_none()) {
            live -= u32::from(is_live[instruction]);
            if f.opcode(instruction) == Opcode::CALL {
                live_across[instruction] = u8::try_from(live).unwrap_or(u8::MAX);
            }
            for &operand in f.operands(instruction) {
                let base = f.split_address(operand).0;
                let opcode = f.opcode(base);
                let is_rebuilt = opcode.is_constant() || matches!(opcode, Opcode::GET_LOCAL | Opcode::GET_GLOBAL);
                if !is_rebuilt && !std::mem::replace(&mut is_live[base], true) {
                    live += 1;
                }
            }
            most = most.max(live);
        }
        live -= f.args(block).iter().filter(|&&arg| is_live[arg]).count() as u32;
    }
    (most, live_across)
}
