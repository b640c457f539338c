//! `summaries`: the effects of each function and what it does with its parameters, callees first.
//!
//! A call within a cycle of recursion is taken to do anything. The addresses of a function that nothing
//! calls are not traced, so it is taken to reach any memory.

use swayopt_plugin::*;

use crate::alias::{self, Traced};

pub const PASS: Pass = Pass::module_analysis::<Summaries>("What each function reads, writes and captures", |module| {
    summarise(module).into()
})
.requires(&["postorder"]);

const ANY_MEMORY: Effects = Effects::ANY_READ.union(Effects::ANY_WRITE);
/// These tie an instruction to its neighbour, and a call always clears `$of` and `$err` between them.
const STATUS: Effects = Effects::READS_STATUS.union(Effects::FEEDS_STATUS);

struct Progress {
    effects: Vec<Effects>,
    first_params: Vec<u32>,
    params: Vec<ParamUse>,
    module_effects: Effects,
}

fn summarise(module: &Module) -> Summaries {
    let tables = module.tables();
    let mut first_params = Vec::with_capacity(tables.function_bound() + 1);
    first_params.push(0);
    for index in 0..tables.function_bound() {
        first_params.push(first_params[index] + tables.signature(FunctionId::at(index)).params.len() as u32);
    }
    let mut progress = Progress {
        effects: vec![Effects::all() - STATUS; tables.function_bound()],
        params: vec![ParamUse::UNKNOWN; first_params[tables.function_bound()] as usize],
        first_params,
        module_effects: Effects::empty(),
    };
    let graph = CallGraph::unordered(module);
    for &function in graph.callees_first() {
        let f = module.function(function);
        if graph.calls_to(function).is_empty() && f.params().is_empty() {
            progress.add_untraced(&f);
        } else {
            progress.add(&f);
        }
    }
    Summaries {
        effect_bits: progress.effects.iter().map(Effects::bits).collect::<Vec<_>>().into(),
        first_params: progress.first_params.into(),
        params: progress.params.into(),
        module_effect_bits: vec![progress.module_effects.bits()].into(),
    }
}

impl Progress {
    /// The effects of `instruction`, a call's included, other than passing control on.
    #[inline(always)]
    fn effects_of(&self, f: &Function, instruction: Value, direct: &mut Effects) -> Effects {
        match f.opcode(instruction) {
            Opcode::BR | Opcode::CBR | Opcode::RET => Effects::empty(),
            opcode if opcode.is_inert() => Effects::empty(),
            Opcode::CALL => self.effects[f.imm(instruction) as usize],
            Opcode::REVERT => Effects::CONTROL | Effects::MAY_TRAP,
            _ => {
                let effects = f.effects(instruction);
                *direct |= effects;
                effects
            }
        }
    }

    fn add_untraced(&mut self, f: &Function) {
        let (mut total, mut direct) = (ANY_MEMORY | Effects::CONTROL, Effects::empty());
        for instruction in f.values().filter(|&value| f.opcode(value).is_instruction()) {
            total |= self.effects_of(f, instruction, &mut direct);
        }
        self.effects[f.id().index()] = total - STATUS;
        self.module_effects |= direct;
    }

    fn add(&mut self, f: &Function) {
        let order = f.postorder();
        let param = |callee: FunctionId, position| self.params[self.first_params[callee.index()] as usize + position];
        let Traced { alias, escapes } = alias::trace(f, &order, false, param);
        let unused = |&arg| match alias.place(f, arg).object {
            Place::UNKNOWN_OBJECT => ParamUse::UNKNOWN,
            object => {
                ParamUse { read: Extent::EMPTY, written: Extent::EMPTY, captured: escapes[object as usize].into() }
            }
        };
        let mut params: smallvec::SmallVec<[_; 8]> = f.params().iter().map(unused).collect();
        let (mut total, mut direct) = (Effects::empty(), Effects::empty());
        let mut touches = Touches::new();
        let mut visited = SideTable::<Block, bool>::new(f.block_bound());
        for block in order.reversed() {
            visited[block] = true;
            if f.successors(block).any(|next| visited[next]) {
                total |= Effects::CONTROL;
            }
            for instruction in f.instructions(block) {
                let effects = self.effects_of(f, instruction, &mut direct);
                total |= effects - ANY_MEMORY - STATUS;
                if effects.intersects(ANY_MEMORY) || f.opcode(instruction) == Opcode::CALL {
                    alias.add_touches(f, instruction, effects, param, &mut touches);
                    touches.iter().for_each(|&touch| total |= note_touch(f, &alias, touch, &mut params));
                    touches.clear();
                }
            }
        }
        let first = self.first_params[f.id().index()] as usize;
        self.params[first..][..params.len()].copy_from_slice(&params);
        self.effects[f.id().index()] = total;
        self.module_effects |= direct;
    }
}

/// Adds `touch` to the use of its parameter, and gives the effects that a caller sees of it.
fn note_touch(f: &Function, alias: &Alias, touch: Touch, params: &mut [ParamUse]) -> Effects {
    let object = alias.object(touch.region);
    match object.kind {
        ObjectKind::PARAM => {
            let Region { base, start, end, .. } = touch.region;
            let extent = if base == Value::NONE { Extent { start, end } } else { Extent::ALL };
            let used = &mut params[f.imm(Value(object.handle)) as usize];
            let (known, effect) = if touch.writes {
                (&mut used.written, Effects::WRITES_MEMORY)
            } else {
                (&mut used.read, Effects::READS_MEMORY)
            };
            *known = known.hull(extent);
            effect
        }
        ObjectKind::LOCAL | ObjectKind::HEAP => Effects::empty(),
        _ if touch.writes => Effects::WRITES_ANY_MEMORY,
        _ if object.exposure == Exposure::CONSTANT => Effects::empty(),
        _ => Effects::READS_ANY_MEMORY,
    }
}
