//! `mem2reg`: keeps in registers each local of one word that is only loaded and stored.
//!
//! ```text
//! store x to a
//! y = load a          =>   call f(x)
//! call f(y)
//! ```
//!
//! It looks at the uses of each `get_local` and no further, so it needs no alias analysis. A local
//! that is reached through a cast, a copy or a call is left to `sroa`.

use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::{bulk::erase_write, narrow::NarrowValues};

pub const PASS: Pass = Pass::function("mem2reg", "Keep locals of one word in registers", run)
    .category("memory")
    .requires(&["dominators", "narrow-values"])
    .followed_by(&["dce"]);

/// Promoting one local can free another, whose address it held.
const ROUNDS: usize = 6;

/// What is known of a local that is being promoted.
#[derive(Clone, Copy)]
struct Slot {
    ty: Type,
    /// The number of its stores, with its initial value as one.
    stores: u32,
    /// The last store that the walk has passed: its block and its value.
    latest: Option<(Block, Value)>,
    /// It has one once a load has needed it.
    variable: Option<Variable>,
}

type Slots = SmallVec<[Option<Slot>; 16]>;

fn run(f: &mut Function) {
    if !f.locals().any(|local| f.tables().is_word(f.local(local).ty)) {
        return;
    }
    f.erase_unreachable();
    for _ in 0..ROUNDS {
        let mut slots = find_slots(f);
        if slots.iter().all(Option::is_none) || !promote(f, &mut slots) {
            break;
        }
    }
}

fn find_slots(f: &Function) -> Slots {
    let slot_of = |local| {
        let LocalData { ty, initial, .. } = *f.local(local);
        let starts_as_word = initial.get().is_none_or(|it| f.tables().constant_data(it).kind == ConstantKind::WORD);
        let slot = Slot { ty, stores: initial.get().is_some().into(), latest: None, variable: None };
        (ty != Type::NONE && f.tables().is_word(ty) && starts_as_word).then_some(slot)
    };
    let mut slots: Slots = (0..f.local_bound()).map(Local::at).map(slot_of).collect();
    for address in f.values_of(Opcode::GET_LOCAL) {
        let entry = &mut slots[f.imm(address) as usize];
        let Some(slot) = entry else { continue };
        let fits = |ty, own| ty == own || (f.tables().is_word(ty) && f.size_of(ty) == f.size_of(own));
        let is_direct = |at: Use| match (f.opcode(f.user(at)), f.operands(f.user(at))) {
            (Opcode::LOAD, _) => fits(f.ty(f.user(at)), slot.ty),
            (Opcode::STORE, &[_, value]) => {
                slot.stores += 1;
                value != address && fits(f.ty(value), slot.ty)
            }
            _ => false,
        };
        if !f.uses(address).all(is_direct) {
            *entry = None;
        }
    }
    slots
}

#[derive(Default)]
struct Promoter {
    /// Absent in a function of one block.
    dominators: Option<Dominators>,
    narrow: Option<NarrowValues>,
    ssa: SsaBuilder,
    /// Each store of a function that has several blocks, in the order of the walk.
    stores: Vec<(usize, Block, Value)>,
    stored_an_address: bool,
}

/// Returns whether the address of a local has left memory, so that another round may promote more.
fn promote(f: &mut Function, slots: &mut Slots) -> bool {
    let dominators = (!f.is_one_block()).then(|| f.analysis::<Dominators>());
    let mut promoter = Promoter { dominators: dominators.clone(), ..Promoter::default() };
    let entry = f.entry();
    for (index, slot) in slots.iter_mut().enumerate() {
        if let Some((slot, initial)) = slot.as_mut().zip(f.local(Local::at(index)).initial.get()) {
            let word = f.tables().constant_data(initial).word;
            let value = f.word(slot.ty, if f.size_of(slot.ty) == 1 { word & 0xff } else { word });
            promoter.define(index, slot, entry, value);
        }
    }
    let mut addresses = SmallVec::<[Value; 32]>::new();
    // In dominator order, a stored value has been rewritten before it becomes a definition.
    for &block in dominators.as_ref().map_or(&[entry][..], Dominators::preorder) {
        let mut next = f.first(block);
        while let Some(instruction) = next {
            next = f.next(instruction);
            let address = match f.opcode(instruction) {
                Opcode::GET_LOCAL => instruction,
                Opcode::LOAD | Opcode::STORE => f.operand(instruction, 0),
                _ => continue,
            };
            let Some(index) = f.as_local(address).map(Handle::index) else { continue };
            let Some(slot) = &mut slots[index] else { continue };
            match f.opcode(instruction) {
                Opcode::GET_LOCAL => addresses.push(address),
                Opcode::LOAD => promoter.load(f, slot, block, instruction),
                _ => promoter.store(f, index, slot, block, instruction),
            }
        }
    }
    addresses.into_iter().for_each(|address| f.erase(address));
    (0..slots.len()).filter(|&index| slots[index].is_some()).for_each(|index| f.erase_local(Local::at(index)));
    if let Some(dominators) = &dominators {
        for &(index, block, value) in &promoter.stores {
            slots[index].and_then(|slot| slot.variable).inspect(|&it| promoter.ssa.define(it, block, value));
        }
        promoter.ssa.finish(f, dominators);
    }
    promoter.stored_an_address
}

impl Promoter {
    fn define(&mut self, index: usize, slot: &mut Slot, block: Block, value: Value) {
        slot.latest = Some((block, value));
        if self.dominators.is_some() {
            self.stores.push((index, block, value));
        }
    }

    fn store(&mut self, f: &mut Function, index: usize, slot: &mut Slot, block: Block, store: Value) {
        let mut value = f.operand(store, 1);
        self.stored_an_address |= f.opcode(value) == Opcode::GET_LOCAL;
        let size = f.size_of(slot.ty);
        if size == 1 {
            value = self.narrow.get_or_insert_with(|| f.analysis()).truncate(&mut f.before(store), value);
        }
        if size > 0 {
            let value = if f.ty(value) == slot.ty { value } else { f.before(store).coerce(value, slot.ty) };
            self.define(index, slot, block, value);
        }
        erase_write(f, store);
    }

    fn load(&mut self, f: &mut Function, slot: &mut Slot, block: Block, load: Value) {
        let ty = f.ty(load);
        let value = match (slot.latest, &self.dominators) {
            (Some((stored_in, value)), _) if stored_in == block => value,
            (Some((stored_in, value)), Some(tree)) if slot.stores == 1 && tree.dominates(stored_in, block) => value,
            _ if block == f.entry() || slot.stores == 0 || f.size_of(ty) == 0 => f.word(ty, 0),
            _ => {
                let variable = *slot.variable.get_or_insert_with(|| self.ssa.variable(slot.ty));
                self.ssa.on_entry(f, variable, block)
            }
        };
        let value = if f.ty(value) == ty { value } else { f.before(load).coerce(value, ty) };
        f.replace(load, value);
    }
}
