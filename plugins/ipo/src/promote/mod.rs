//! Passes small aggregates in registers.
//!
//! A pointer parameter through which a function only reaches a few words gives way to those words: the
//! callers load them. If the function writes one of them and has no result, it returns that word and the
//! callers store it. The tag of a larger result travels the same way, beside its pointer.
//!
//! Inside the function each word becomes a local, which is left to `mem2reg`.

mod slots;

use smallvec::SmallVec;
use swayopt_plugin::{fuel::ARGUMENT_REGISTERS, *};

use self::slots::{Slot, Usage};
use crate::{
    calls::{add_parameters, retain_parameters, retarget, returns, substitute},
    price::Linkage,
};

pub const PASS: Pass = Pass::module("promote-arguments", "Pass and return small aggregates in registers", run)
    .category("ipo")
    .after(&["arg-mut-tagger", "dead-arguments"])
    .followed_by(&["mem2reg"]);

/// How far from a call its caller's stores and loads are looked for.
const NEARBY: usize = 32;

/// The bytes from an address on that can be touched without a fault.
#[derive(Clone, Copy, Debug, Default)]
struct Reach {
    readable: i64,
    writable: i64,
}

type Reaches = SideTable<FunctionId, SmallVec<[Reach; ARGUMENT_REGISTERS]>>;

fn run(module: &mut Module<'_>) {
    let graph = CallGraph::of(module);
    let reaches = reaches(module, &graph);
    for &function in graph.callees_first() {
        let is_changeable = graph.is_private(function) && !graph.is_recursive(function);
        // Last first, so that a parameter keeps its position until its turn.
        for (position, &reach) in reaches[function].iter().enumerate().rev().filter(|_| is_changeable) {
            if let Some(promotion) = Promotion::of(module, &graph, function, position, reach) {
                promotion.apply(module, &graph, function, position);
            }
        }
    }
}

/// The reach that all calls give each parameter.
fn reaches(module: &Module<'_>, graph: &CallGraph) -> Reaches {
    let mut reaches = Reaches::new(module.tables().function_bound());
    for function in graph.callers_first().filter(|&id| graph.is_private(id) && !graph.is_recursive(id)) {
        let everything = Reach { readable: i64::MAX, writable: i64::MAX };
        let mut own: SmallVec<[Reach; ARGUMENT_REGISTERS]> =
            SmallVec::from_elem(everything, module.tables().signature(function).params.len());
        for site in graph.calls_to(function) {
            let caller = module.function(site.caller);
            for (reach, &arg) in own.iter_mut().zip(caller.operands(site.call)) {
                let given = reach_of(&caller, arg, &reaches[site.caller]);
                *reach = Reach {
                    readable: reach.readable.min(given.readable),
                    writable: reach.writable.min(given.writable),
                };
            }
        }
        reaches[function] = own;
    }
    reaches
}

fn reach_of(f: &Function<'_>, address: Value, params: &[Reach]) -> Reach {
    let (base, offset) = f.split_address(address);
    let size = |ty| i64::try_from(f.size_of(ty)).unwrap_or(0);
    let whole = if let Some(data) = f.as_local(base).map(|local| f.local(local)) {
        Reach { readable: size(data.ty), writable: if data.fixed_value().is_some() { 0 } else { size(data.ty) } }
    } else if let Some(global) = f.as_global(base) {
        Reach { readable: size(f.tables().global(global).ty), writable: 0 }
    } else {
        let position = f.params().iter().position(|&param| param == base);
        position.and_then(|position| params.get(position).copied()).unwrap_or_default()
    };
    if offset < 0 {
        Reach::default()
    } else {
        Reach { readable: whole.readable - offset, writable: whole.writable - offset }
    }
}

struct Promotion {
    /// Each slot that moves, with whether its value is passed in.
    slots: Vec<(Slot, bool)>,
    copies: Vec<(Value, usize)>,
    keeps_pointer: bool,
}

impl Promotion {
    fn of(module: &Module<'_>, graph: &CallGraph, function: FunctionId, position: usize, reach: Reach) -> Option<Self> {
        let f = module.function(function);
        let param = f.signature().params[position];
        let Usage { mut slots, mut copies, others } = Usage::of(&f, f.params()[position])?;
        let needs_input = |slot: &Slot| !param.flags.contains(ParamFlags::RESULT) && slot.needs_input(&f);
        let written = slots.iter().filter(|slot| !slot.writes.is_empty()).count();
        let keeps_pointer = !others.is_empty() || written > 1;
        if keeps_pointer {
            slots.truncate(1);
            let tag = &slots[0];
            let is_apart = others.iter().all(|range| range.start >= tag.end() || range.end <= tag.offset);
            let is_copied = copies.iter().any(|(copy, _)| tag.reads.contains(copy) || tag.writes.contains(copy));
            if !is_apart || is_copied || tag.writes.is_empty() || needs_input(tag) {
                return None;
            }
            copies.clear();
        }

        let pointee_size = f.tables().pointee(param.ty).map_or(0, |pointee| f.size_of(pointee));
        let is_alone = param.flags.contains(ParamFlags::EXCLUSIVE) && slots.last()?.end() as u64 <= pointee_size;
        let is_sound = match written {
            0 => is_alone || reads_before_any_write(&f, &slots),
            _ => is_alone && f.signature().result == Type::UNIT && !returns(&f).is_empty(),
        };
        if !is_sound || f.moves_stack() {
            return None;
        }
        let slots: Vec<_> =
            slots.into_iter().map(|slot| (needs_input(&slot), slot)).map(|(input, slot)| (slot, input)).collect();
        let can_fault = |(slot, is_input): &(Slot, bool)| {
            let limit = if slot.writes.is_empty() { reach.readable } else { reach.writable };
            *is_input && slot.end() > limit && !(slot.writes.is_empty() && is_read_at_once(&f, slot))
        };
        let is_safe = !slots.iter().any(can_fault);
        Some(Self { slots, copies, keeps_pointer })
            .filter(|promotion| is_safe && promotion.pays(module, graph, &f, position))
    }

    fn pays(&self, module: &Module<'_>, graph: &CallGraph, f: &Function<'_>, position: usize) -> bool {
        let inputs = self.slots.iter().filter(|(_, is_input)| *is_input).count();
        let added = inputs as i32 - i32::from(!self.keeps_pointer);
        if added > 0 && f.params().len() + added as usize > ARGUMENT_REGISTERS {
            return false;
        }
        let has_result = self.slots.iter().any(|(slot, _)| !slot.writes.is_empty());
        let accesses = self.slots.iter().map(|(slot, _)| slot.reads.len() + slot.writes.len()).sum::<usize>() as i32;
        let copied_words: u64 = self.copies.iter().map(|&(copy, _)| f.accesses(copy)[0].size / 8).sum();
        let mut growth = i32::from(Linkage::of(f).makes_calls) * added + i32::from(has_result) - accesses;
        growth += 2 * (copied_words as i32 - self.copies.len() as i32);
        for site in graph.calls_to(f.id()) {
            let caller = module.function(site.caller);
            let (base, start) = caller.split_address(caller.operand(site.call, position));
            let touches = |instruction: Value, slot: &Slot, opcode| {
                caller.opcode(instruction) == opcode
                    && caller.split_address(caller.operand(instruction, 0)) == (base, start + slot.offset)
            };
            growth += added;
            for (slot, is_input) in &self.slots {
                let near = |step: fn(&Body, Value) -> Option<Value>, opcode| {
                    let around = std::iter::successors(Some(site.call), |&instruction| step(&caller, instruction));
                    around.take(NEARBY).any(|instruction| touches(instruction, slot, opcode))
                };
                // A store just before the call, or a load just after it, is no longer needed.
                growth -=
                    i32::from(*is_input && caller.as_local(base).is_some() && near(Body::previous, Opcode::STORE));
                if !slot.writes.is_empty() && !near(Body::next, Opcode::LOAD) {
                    growth += 1 + i32::from(self.keeps_pointer);
                }
            }
        }
        growth <= 0
    }

    fn apply(&self, module: &mut Module<'_>, graph: &CallGraph, function: FunctionId, position: usize) {
        let inputs: Vec<&Slot> = self.slots.iter().filter(|(_, is_input)| *is_input).map(|(slot, _)| slot).collect();
        let output = self.slots.iter().map(|(slot, _)| slot).find(|slot| !slot.writes.is_empty());
        let types: Vec<Type> = inputs.iter().map(|slot| slot.ty).collect();
        let values = add_parameters(module, function, &types);
        if let Some(slot) = output {
            let signature = Signature { result: slot.ty, ..module.tables().signature(function).clone() };
            module.set_signature(function, &signature);
        }
        self.rewrite_body(&mut module.edit(function), position, &values);

        for site in graph.calls_to(function) {
            let mut caller = module.edit(site.caller);
            if output.is_some() {
                substitute(&mut caller, site.call, |builder| builder.word(Type::UNIT, 0));
            }
            let mut args = caller.operands(site.call).to_vec();
            let pointer = args[position];
            let mut builder = caller.before(site.call);
            for slot in &inputs {
                let address = builder.offset(pointer, slot.offset);
                args.push(builder.load(slot.ty, address));
            }
            retarget(&mut caller, site.call, function, &args);
            if let Some(slot) = output {
                let mut builder = caller.after(site.call);
                let address = builder.offset(pointer, slot.offset);
                builder.store(address, site.call);
            }
        }
        if !self.keeps_pointer {
            let keep: Vec<bool> =
                (0..module.function(function).params().len()).map(|other| other != position).collect();
            retain_parameters(module, graph, function, &keep);
        }
    }

    fn rewrite_body(&self, f: &mut Function<'_>, position: usize, inputs: &[Value]) {
        let param = f.params()[position];
        let mut inputs = inputs.iter();
        let mut loose = Vec::new();
        for (slot, is_input) in &self.slots {
            let local = f.add_local("promoted", slot.ty);
            for &access in slot.reads.iter().chain(&slot.writes) {
                let copied = self.copies.iter().find(|&&(copy, _)| copy == access).map(|&(_, index)| index);
                let old = f.operand(access, copied.unwrap_or(0));
                let mut builder = f.before(access);
                let home = builder.get_local(local);
                let Some(index) = copied else {
                    let ty = builder.ty(old);
                    let address = builder.coerce(home, ty);
                    f.set_operand(access, 0, address);
                    loose.push(old);
                    continue;
                };
                let (other, start) = (builder.operand(access, 1 - index), builder.split_address(old).1);
                let other = builder.offset(other, slot.offset - start);
                let (to, from) = if index == 0 { (home, other) } else { (other, home) };
                let word = builder.load(Type::U64, from);
                builder.store(to, word);
            }
            if *is_input && let Some(&input) = inputs.next() {
                let mut builder = f.after(input);
                let home = builder.get_local(local);
                builder.store(home, input);
            }
            for ret in returns(f).into_iter().filter(|_| !slot.writes.is_empty()) {
                let mut builder = f.before(ret);
                let home = builder.get_local(local);
                let result = builder.load(slot.ty, home);
                f.set_operand(ret, 0, result);
            }
        }
        for &(copy, index) in &self.copies {
            loose.push(f.operand(copy, index));
            f.erase(copy);
        }
        loose.into_iter().rev().for_each(|value| f.erase_if_dead(value));
        if !self.keeps_pointer {
            // Only casts that were unused already are left.
            let ty = f.ty(param);
            substitute(f, param, |builder| builder.filler(ty));
        }
    }
}

/// Whether every read of `slots` comes before anything can have written memory of the callers.
fn reads_before_any_write(f: &Function<'_>, slots: &[Slot]) -> bool {
    let writes_outside = |instruction: Value| {
        let is_outside = |access: &Access| access.writes && f.as_local(f.split_address(access.pointer).0).is_none();
        f.effects(instruction).contains(Effects::WRITES_ANY_MEMORY) || f.accesses(instruction).iter().any(is_outside)
    };
    let mut is_read = SideTable::<Value, bool>::new(f.value_bound());
    slots.iter().flat_map(|slot| &slot.reads).for_each(|&read| is_read[read] = true);
    let mut is_tainted = SideTable::<Block, bool>::new(f.block_bound());
    let mut waiting = Vec::new();
    for block in f.blocks() {
        let mut rest = f.instructions(block).skip_while(|&instruction| !writes_outside(instruction));
        // A copy reads before it writes.
        if rest.next().is_some() {
            if rest.any(|instruction| is_read[instruction]) {
                return false;
            }
            waiting.extend(f.successors(block));
        }
    }
    while let Some(block) = waiting.pop() {
        if !std::mem::replace(&mut is_tainted[block], true) {
            waiting.extend(f.successors(block));
        }
    }
    slots.iter().flat_map(|slot| &slot.reads).all(|&read| !is_tainted[f.block_of(read)])
}

/// Whether every call reads `slot` before it can do anything that a fault would prevent.
fn is_read_at_once(f: &Function<'_>, slot: &Slot) -> bool {
    let is_quiet = |&instruction: &Value| f.effects(instruction).difference(Effects::WRITES_MEMORY).is_removable();
    f.instructions(f.entry()).take_while(is_quiet).any(|instruction| slot.reads.contains(&instruction))
}
