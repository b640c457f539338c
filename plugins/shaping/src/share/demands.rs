//! Finds the operands that can be built where they are used, and what the other values need.

use rustc_hash::FxHashMap;
use swayopt_plugin::{
    Builder, Constant, Effects, Function, Global, GlobalKind, Local, Opcode, Register, SideTable, Type, Use, Value,
    fuel,
};

use super::pressure::{Line, Pressure};

/// What a [`Recipe`] counts from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Base {
    Word(u64),
    Local(Local),
    Global(Global),
    /// A register that never changes.
    Register(Register),
    Value(Value),
}

/// A constant, or an address at a constant distance from a base.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub base: Base,
    pub offset: i64,
}

/// An operand that is built from a recipe.
#[derive(Clone, Copy)]
pub struct Demand {
    pub at: Use,
    pub point: usize,
    /// A further distance, which is added just before the use, or merges into it.
    pub further: i64,
}

pub struct Demands {
    /// The recipes that take an instruction, each with its demands in the order of their points.
    pub costly: Vec<(Recipe, Vec<Demand>)>,
    /// The operands that take none if they are built just before their user.
    pub free: Vec<(Recipe, Demand)>,
    /// The registers that all other values take.
    pub pressure: Pressure,
    /// For each value, the first point after which it is known to be an address within memory.
    pub valid_after: SideTable<Value, Option<usize>>,
}

impl Recipe {
    fn of(f: &Function, operand: Value) -> Self {
        let (value, offset) = f.split_freely(operand);
        let base = match f.opcode(value) {
            Opcode::CONST if offset == 0 => Base::Word(f.imm(value)),
            Opcode::GET_LOCAL => Base::Local(Local(f.imm(value) as u32)),
            Opcode::GET_GLOBAL => Base::Global(Global(f.imm(value) as u32)),
            Opcode::READ_REGISTER if matches!(Register(f.imm(value) as u32), Register::FP | Register::IS) => {
                Base::Register(Register(f.imm(value) as u32))
            }
            _ => Base::Value(value),
        };
        Self { base, offset }
    }

    pub fn build(self, b: &mut Builder) -> Value {
        let base = match self.base {
            // The back end loads a constant at each use, but a cast of one only once.
            Base::Word(word) => {
                let word = b.u64(word);
                b.instruction(Opcode::BITCAST, Type::U64, 0, &[word])
            }
            Base::Local(local) => b.get_local(local),
            Base::Global(global) => b.get_global(global),
            Base::Register(register) => b.instruction(Opcode::READ_REGISTER, Type::U64, register.0.into(), &[]),
            Base::Value(value) => value,
        };
        b.offset(base, self.offset)
    }
}

impl Demands {
    pub fn of(f: &Function, line: &Line) -> Self {
        let mut demands = Self {
            costly: Vec::new(),
            free: Vec::new(),
            pressure: Pressure::new(line.instructions.len()),
            valid_after: SideTable::new(0),
        };
        let repeats = count_places_in_globals(f, line);
        let mut places = FxHashMap::default();
        let mut ends = SideTable::<Value, usize>::new(f.value_bound());
        let is_on_stack = |local: Local| f.local(local).initial == Constant::NONE;
        let has_one_local = f.locals().filter(|&local| is_on_stack(local)).count() == 1;
        // Whether the base is a register, or with `merges` a constant distance from one.
        let is_at_hand = |base: Base, merges: bool| match base {
            Base::Local(local) => is_on_stack(local) && (merges || has_one_local),
            Base::Global(global) => {
                let data = f.tables().global(global);
                merges && data.kind == GlobalKind::CONFIGURABLE && data.decoder.get().is_some()
            }
            Base::Word(word) => word <= 1,
            Base::Register(_) | Base::Value(_) => true,
        };

        for (point, &user) in line.instructions.iter().enumerate() {
            if f.free_step(user).is_some() {
                continue;
            }
            // Nothing may come between the reader of `$of` or `$err` and what set it.
            let is_pinned = f.opcode(user) == Opcode::ASM && f.effects(user).contains(Effects::READS_STATUS);
            for (index, &operand) in f.operands(user).iter().enumerate() {
                let (at, mut recipe) = (f.use_of(user, index), Recipe::of(f, operand));
                if let Base::Value(value) = recipe.base {
                    ends[value] = ends[value].max(line.live_until(f, line.point(value), point));
                    if recipe.offset >= 0 && f.is_word_access(at) {
                        demands.valid_after[value].get_or_insert(point);
                    }
                }
                let is_plain = recipe.offset == 0 && matches!(recipe.base, Base::Value(_));
                if is_plain || is_pinned || !f.tables().is_word(f.ty(operand)) {
                    continue;
                }
                let reach = 0..8 * fuel::MAX_SHORT_IMMEDIATE as i64;
                let merges = f.is_word_access(at) && recipe.offset % 8 == 0 && reach.contains(&recipe.offset);
                // A place in a global that only this use wants is best reached from its shared start.
                let is_rare = repeats.get(&recipe) == Some(&1);
                let demand = Demand {
                    at,
                    point,
                    further: if merges || is_rare { std::mem::take(&mut recipe.offset) } else { 0 },
                };
                let is_free = match recipe.base {
                    Base::Word(word) => !needs_register(f, at, word),
                    base => recipe.offset == 0 && is_at_hand(base, merges),
                };
                // A block argument needs a register of its own, so sharing would only add a move.
                if is_free || f.fed_arg(at).is_some() {
                    demands.free.push((recipe, demand));
                    continue;
                }
                let place = *places.entry(recipe).or_insert(demands.costly.len());
                if place == demands.costly.len() {
                    demands.costly.push((recipe, Vec::new()));
                }
                demands.costly[place].1.push(demand);
            }
        }

        // A function that calls nothing leaves its parameters where they arrive.
        let calls = line.instructions.iter().any(|&value| f.opcode(value) == Opcode::CALL);
        if !calls && !f.signature().is_entry() {
            f.params().iter().take(fuel::ARGUMENT_REGISTERS).for_each(|&param| ends[param] = 0);
        } else if !f.signature().is_entry() {
            // The return address.
            demands.pressure.add(0..line.instructions.len());
        }
        for value in f.values().filter(|&value| ends[value] > 0 && !f.opcode(value).is_constant()) {
            demands.pressure.add(line.point(value)..ends[value]);
        }
        demands
    }
}

/// How many operands other than word accesses want each place inside a global.
fn count_places_in_globals(f: &Function, line: &Line) -> FxHashMap<Recipe, usize> {
    let mut counts = FxHashMap::default();
    let has_globals = line.instructions.iter().any(|&value| f.opcode(value) == Opcode::GET_GLOBAL);
    for &user in line.instructions.iter().filter(|&&user| has_globals && f.free_step(user).is_none()) {
        for (index, &operand) in f.operands(user).iter().enumerate() {
            let recipe = Recipe::of(f, operand);
            if matches!(recipe.base, Base::Global(_)) && !f.is_word_access(f.use_of(user, index)) {
                *counts.entry(recipe).or_default() += 1;
            }
        }
    }
    counts
}

/// Whether the constant `word` would take an instruction of its own at `at`.
fn needs_register(f: &Function, at: Use, word: u64) -> bool {
    f.ty(f.used(at)) != Type::BOOL && f.loads_word(at, word)
}
