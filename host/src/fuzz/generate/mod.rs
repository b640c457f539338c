//! Random programs that are valid, end, and mostly keep to defined behaviour.
//!
//! A program reads its input from the script data, so no pass can see it. Everything in scope is
//! initialised, every index is in range, and a copy is made only between ranges known to be apart.

mod calls;
mod control;
mod effects;
mod idioms;
mod interference;
mod loops;
mod memory;
mod places;
mod types;
mod values;

use std::fmt::Display;

pub use types::interesting_word;
use {calls::Callee, places::Place, types::Ty};

/// The number of words of script data that a generated program may read.
pub const INPUT_WORDS: u64 = 8;

/// Appends an instruction with a result, and gives the result's name.
macro_rules! value {
    ($generator:ident, $($format:tt)*) => {{
        let text = format!($($format)*);
        $generator.define(text)
    }};
}

/// Appends an instruction without a result.
macro_rules! emit {
    ($generator:ident, $($format:tt)*) => {{
        let text = format!($($format)*);
        $generator.line(text)
    }};
}

use {emit, value};

/// The text of the program for `seed`: a script with `main`, or a contract with `__entry`.
/// It calls no contract and moves no coins, so it runs on the VM as it does in the interpreter.
pub fn generate(seed: u64) -> String {
    program(Generator::new(seed))
}

/// The same, except that one seed in five may also call other contracts and move coins.
pub fn generate_with_chain(seed: u64) -> String {
    let mut generator = Generator::new(seed);
    generator.style.chain = seed.is_multiple_of(5);
    program(generator)
}

fn program(mut generator: Generator) -> String {
    for _ in 0..generator.random.u8(1..5) {
        let ty = generator.new_aggregate();
        generator.aggregates.push(ty);
    }
    let entry = generator.entry_function();
    let kind = if generator.style.contract { "contract" } else { "script" };
    let declarations = [generator.configurables, generator.globals, generator.storage_keys].concat();
    let (declarations, functions) = (join(declarations, "\n"), join(generator.functions, "\n"));
    format!("{kind} {{\n{declarations}\n{entry}\n{functions}}}\n\n!0 = inline \"never\"\n!1 = inline \"always\"\n")
}

fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

type Statement = fn(&mut Generator);

/// Each kind of statement, with its usual weight.
const STATEMENTS: [(Statement, u32); 31] = [
    (Generator::repeated_code, 4),
    (Generator::byte_order, 2),
    (Generator::chain, 8),
    (Generator::call_family, 2),
    (Generator::interfere, 14),
    (Generator::compute, 6),
    (Generator::declare, 6),
    (Generator::assign, 10),
    (Generator::update, 5),
    (Generator::copy, 7),
    (Generator::save_and_restore, 4),
    (Generator::clear, 2),
    (Generator::copy_bytes, 3),
    (Generator::wide_in_memory, 2),
    (Generator::bind_reference, 4),
    (Generator::allocate, 3),
    (Generator::grow_buffer, 1),
    (Generator::late_initialisation, 1),
    (Generator::branch, 6),
    (Generator::guard, 3),
    (Generator::match_enum, 4),
    (Generator::counted_loop, 4),
    (Generator::array_loop, 3),
    (Generator::call_statement, 9),
    (Generator::log, 3),
    (Generator::hash, 1),
    (Generator::with_flags, 3),
    (Generator::unused_arithmetic, 2),
    (Generator::storage, 8),
    (Generator::observe_place, 5),
    (Generator::unreachable_block, 1),
];

/// What one program leans towards. Leaving features out lets the others meet more often.
struct Style {
    contract: bool,
    chain: bool,
    wide: bool,
    asm: bool,
    /// The chance, in percent, of an operation that may well trap.
    risk: u8,
    /// The chance that an address takes a detour.
    detours: u8,
    /// The chance that a word is a constant.
    constants: u8,
    /// The chance that a value passes through a local, as it does in the front end's output.
    spills: u8,
    weights: Vec<u32>,
}

/// What dominates the next instruction.
#[derive(Default)]
struct Scope {
    values: Vec<(String, Ty)>,
    places: Vec<Place>,
    /// The object that most accesses should go to, for a while.
    focus: Option<Place>,
    /// Words, each with a number that it is below.
    indices: Vec<(String, u64)>,
    /// The right-hand sides of earlier `u64` arithmetic, to be computed again.
    arithmetic: Vec<String>,
    conditions: Vec<String>,
}

/// The function being written.
#[derive(Default)]
struct Draft {
    locals: Vec<String>,
    lines: Vec<String>,
    /// Lines that a near-duplicate may replace, with their replacements.
    variations: Vec<(usize, String)>,
    scope: Scope,
    /// How many more statements it may have.
    budget: u32,
    nesting: u32,
    /// How often the next instruction may run in one call.
    repeats: u64,
    /// A bound on the instructions that one call runs.
    cost: u64,
    /// It makes no log and touches neither storage nor flags, so that passes can move its calls.
    quiet: bool,
    wrapping: bool,
    /// The result type, if the function may return early.
    early_result: Option<Ty>,
    /// The labels that `continue` and `break` go to, in each loop that has them.
    loops: Vec<[String; 2]>,
}

struct Generator {
    random: fastrand::Rng,
    style: Style,
    names: u32,
    aggregates: Vec<Ty>,
    configurables: Vec<String>,
    globals: Vec<String>,
    storage_keys: Vec<String>,
    read_only: Vec<Place>,
    functions: Vec<String>,
    callees: Vec<Callee>,
    /// The number of functions that are being written.
    open_functions: u32,
    draft: Draft,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut one_of = |choices: &[u8]| choices[random.usize(..choices.len())];
        let style = Style {
            contract: one_of(&[0, 0, 0, 0, 1]) == 1,
            chain: false,
            wide: one_of(&[0, 1]) == 1,
            asm: one_of(&[0, 1, 1]) == 1,
            risk: one_of(&[0, 0, 2, 5, 12]),
            detours: one_of(&[0, 0, 5, 15, 30]),
            constants: one_of(&[10, 20, 30, 60]),
            spills: one_of(&[0, 5, 10, 40]),
            weights: STATEMENTS.iter().map(|(_, weight)| weight * u32::from(one_of(&[0, 1, 1, 4]))).collect(),
        };
        Self {
            random,
            style,
            names: 0,
            aggregates: Vec::new(),
            configurables: Vec::new(),
            globals: Vec::new(),
            storage_keys: Vec::new(),
            read_only: Vec::new(),
            functions: Vec::new(),
            callees: Vec::new(),
            open_functions: 0,
            draft: Draft::default(),
        }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn risky(&mut self) -> bool {
        self.draft.wrapping || self.chance(self.style.risk)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    /// One of `choices`, more often a late one.
    fn pick_recent<T>(&mut self, mut choices: Vec<T>) -> Option<T> {
        let count = choices.len();
        (count > 0).then(|| choices.swap_remove(self.random.usize(..count).max(self.random.usize(..count))))
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn line(&mut self, text: String) {
        self.draft.cost += self.draft.repeats;
        self.draft.lines.push(text);
    }

    fn define(&mut self, text: String) -> String {
        let name = self.fresh("v");
        emit!(self, "{name} = {text}");
        name
    }

    /// Lets a near-duplicate of this function have `new` for the last `old` in the last line.
    fn may_vary(&mut self, old: &str, new: &str) {
        let at = self.draft.lines.len() - 1;
        if let Some((before, after)) = self.draft.lines[at].rsplit_once(old) {
            self.draft.variations.push((at, format!("{before}{new}{after}")));
        }
    }

    fn number(&mut self, number: u64) -> String {
        value!(self, "const u64 {number}")
    }

    /// `opcode` on a `u64` and a constant.
    fn with_number(&mut self, opcode: &str, word: &str, number: u64) -> String {
        let number = self.number(number);
        let comma = if opcode.starts_with("cmp") { "" } else { "," };
        value!(self, "{opcode} {word}{comma} {number}")
    }

    fn asm(&mut self, registers: &str, result: &str, ops: &[&str]) -> String {
        value!(self, "asm({registers}) -> {result} {{\n{}\n}}", ops.join("\n"))
    }

    /// Runs `write`, then forgets what it defined.
    fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let scope = &self.draft.scope;
        let (values, places, indices) = (scope.values.len(), scope.places.len(), scope.indices.len());
        let (arithmetic, conditions) = (scope.arithmetic.len(), scope.conditions.len());
        let result = self.nested(write);
        let scope = &mut self.draft.scope;
        scope.values.truncate(values);
        scope.places.truncate(places);
        scope.indices.truncate(indices);
        scope.arithmetic.truncate(arithmetic);
        scope.conditions.truncate(conditions);
        result
    }

    /// Runs `write` one level deeper. Past a few levels only leaves are made, which bounds the recursion.
    fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.draft.nesting += 1;
        let result = write(self);
        self.draft.nesting -= 1;
        result
    }

    fn statements(&mut self, most: u32) {
        for _ in 0..most {
            if self.draft.budget == 0 || self.draft.nesting > 3 {
                return;
            }
            self.draft.budget -= 1;
            let mut ticket = self.random.u32(..=self.style.weights.iter().sum::<u32>());
            let chosen = self.style.weights.iter().position(|&weight| {
                let hit = ticket < weight;
                ticket = ticket.saturating_sub(weight);
                hit
            });
            STATEMENTS[chosen.unwrap_or(0)].0(self);
        }
    }
}
