//! What `$flag` can hold, for each function and at each instruction.

use bytemuck::{Pod, Zeroable};

use crate::{Function, Postorder, SideTable, ir::*};

/// How many operations are followed back from a value that is written to `$flag`.
const DEPTH_LIMIT: u32 = 4;

/// Some of the four values of `$flag`. Bit 0 of a value allows division by zero, and bit 1 overflow.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct FlagSet(u8);

impl FlagSet {
    /// No value: the place is never reached.
    pub const EMPTY: Self = Self(0);
    /// Only 0: all arithmetic is checked.
    pub const CLEAR: Self = Self(1);
    /// Any value.
    pub const ANY: Self = Self(0b1111);
    /// The bit of `$flag` that allows division by zero.
    pub const UNSAFE_MATH: u64 = 1;
    /// The bit of `$flag` that allows overflow.
    pub const WRAPPING: u64 = 2;

    /// Only the low two bits of `value`.
    pub fn of(value: u64) -> Self {
        Self(1 << (value & 3))
    }

    /// Its members.
    pub fn values(self) -> impl Iterator<Item = u64> {
        (0..4).filter(move |value| self.0 >> value & 1 == 1)
    }

    /// The members of both.
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Its member, if it has exactly one.
    pub fn only(self) -> Option<u64> {
        self.0.is_power_of_two().then(|| self.0.trailing_zeros().into())
    }

    /// Whether `bit` is set, if all members agree.
    pub fn bit(self, bit: u64) -> Option<bool> {
        let mut bits = self.values().map(|value| value & bit != 0);
        bits.next().filter(|&first| bits.all(|other| other == first))
    }

    /// The bit that turns off the check of the arithmetic `opcode`.
    pub fn bit_for(opcode: Opcode) -> Option<u64> {
        match opcode {
            Opcode::ADD | Opcode::SUB | Opcode::MUL => Some(Self::WRAPPING),
            Opcode::DIV | Opcode::MOD => Some(Self::UNSAFE_MATH),
            _ => None,
        }
    }

    /// Whether the arithmetic `opcode` is sure to trap rather than give an inexact result.
    pub fn checks(self, opcode: Opcode) -> bool {
        Self::bit_for(opcode).is_some_and(|bit| self.bit(bit) == Some(false))
    }
}

impl FromIterator<FlagSet> for FlagSet {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::EMPTY, Self::union)
    }
}

/// How one function meets and leaves `$flag`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct FunctionFlagUse {
    /// What it can hold when the function starts.
    pub on_entry: FlagSet,
    /// What it can hold when the function returns, for each value on entry.
    pub on_return: [FlagSet; 4],
    /// 1 if the function or one that it calls sets it, otherwise 0.
    pub sets: u8,
}

impl FunctionFlagUse {
    /// A function about which nothing is known.
    pub const UNKNOWN: Self = Self { on_entry: FlagSet::ANY, on_return: [FlagSet::ANY; 4], sets: 1 };

    /// What `$flag` can hold after a call that starts with one of `before`.
    pub fn after(&self, before: FlagSet) -> FlagSet {
        if self.sets == 0 { before } else { before.values().map(|value| self.on_return[value as usize]).collect() }
    }
}

crate::schema! {
    /// How each function meets and leaves `$flag`. Every program starts with 0.
    pub struct Flags("flags", 1) {
        /// By [`FunctionId`].
        pub functions: FunctionFlagUse,
    }
}

impl Flags {
    /// What `$flag` can hold at each instruction of `f`.
    pub fn states(&self, f: &Function<'_>) -> FlagStates {
        let own = use_of(&self.functions, f.id());
        if own.sets == 0 {
            return FlagStates { before: SideTable::filled(0, own.on_entry), on_return: own.on_entry, steady: true };
        }
        FlagStates::follow(f, own.on_entry, &self.functions)
    }
}

fn use_of(functions: &[FunctionFlagUse], id: FunctionId) -> &FunctionFlagUse {
    functions.get(id.index()).unwrap_or(&FunctionFlagUse::UNKNOWN)
}

/// What `$flag` can hold at each instruction of one function.
#[derive(Clone, Debug)]
pub struct FlagStates {
    before: SideTable<Value, FlagSet>,
    on_return: FlagSet,
    /// Whether it keeps one value while the function runs.
    steady: bool,
}

impl FlagStates {
    /// Follows `$flag` through `f`, given what it holds `on_entry` and what all `functions` do to it.
    pub fn follow(f: &Function<'_>, on_entry: FlagSet, functions: &[FunctionFlagUse]) -> Self {
        let mut states = Self { before: SideTable::new(f.value_bound()), on_return: FlagSet::EMPTY, steady: false };
        let order = Postorder::of(f);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in order.reversed() {
                let arriving = f.incoming(block).iter().map(|edge| states.before[edge.branch]);
                let mut state = if block == f.entry() { on_entry } else { arriving.collect() };
                for instruction in f.instructions(block) {
                    state = state.union(states.before[instruction]);
                    changed |= std::mem::replace(&mut states.before[instruction], state) != state;
                    state = states.after(f, instruction, functions);
                }
                if f.opcode(f.terminator(block)) == Opcode::RET {
                    states.on_return = states.on_return.union(state);
                }
            }
        }
        states
    }

    fn after(&self, f: &Function<'_>, instruction: Value, functions: &[FunctionFlagUse]) -> FlagSet {
        let before = self.before[instruction];
        if let Some(callee) = f.as_call(instruction) {
            use_of(functions, callee).after(before)
        } else if before == FlagSet::EMPTY || !f.effects(instruction).contains(Effects::WRITES_FLAG) {
            before
        } else {
            f.as_flag_write(instruction).map_or(FlagSet::ANY, |value| self.low_bits(f, value, DEPTH_LIMIT))
        }
    }

    /// What the low two bits of `value` can be. Writing any other bit to `$flag` traps.
    fn low_bits(&self, f: &Function<'_>, value: Value, depth: u32) -> FlagSet {
        let value = f.strip_casts(value);
        match f.opcode(value) {
            Opcode::CONST => FlagSet::of(f.imm(value)),
            _ if f.is_flag_read(value) => self.before[value],
            _ if depth == 0 => FlagSet::ANY,
            opcode @ (Opcode::AND | Opcode::OR | Opcode::XOR) => {
                let [a, b] = [0, 1].map(|index| self.low_bits(f, f.operand(value, index), depth - 1));
                let results = a.values().flat_map(|a| b.values().map(move |b| f.evaluate(opcode, a, b)));
                results.map(|result| result.map_or(FlagSet::ANY, FlagSet::of)).collect()
            }
            Opcode::ARG if (1..=4).contains(&f.incoming(f.block_of(value)).len()) => {
                f.arg_sources(value).map(|source| self.low_bits(f, source, depth - 1)).collect()
            }
            _ => FlagSet::ANY,
        }
    }

    /// What it can hold just before `instruction`; [`FlagSet::EMPTY`] where no run arrives.
    pub fn reaching(&self, instruction: Value) -> FlagSet {
        self.before[instruction]
    }

    /// What it can hold just before `instruction`, which may be unreachable or newer than these states.
    pub fn at(&self, instruction: Value) -> FlagSet {
        Some(self.before[instruction]).filter(|&set| set != FlagSet::EMPTY).unwrap_or(FlagSet::ANY)
    }

    /// What it can hold when the function returns.
    pub fn on_return(&self) -> FlagSet {
        self.on_return
    }

    /// Whether it holds the same at both instructions.
    pub fn same_at(&self, a: Value, b: Value) -> bool {
        self.steady || (self.at(a).only().is_some() && self.at(a) == self.at(b))
    }
}

impl Function<'_> {
    /// Whether `value` is the content of `$flag`.
    pub fn is_flag_read(&self, value: Value) -> bool {
        let asm = self.as_asm(value).map(|asm| self.tables().asm_data(asm));
        match asm {
            Some(asm) => asm.ops.is_empty() && asm.result == Register::FLAG && self.ty(value) == Type::U64,
            None => self.opcode(value) == Opcode::READ_REGISTER && self.imm(value) == u64::from(Register::FLAG.0),
        }
    }

    /// The input that `instruction` writes to `$flag`, if it does nothing else.
    pub fn as_flag_write(&self, instruction: Value) -> Option<Value> {
        let asm = self.tables().asm_data(self.as_asm(instruction)?);
        let [op] = asm.ops.as_slice() else { return None };
        let register = op.registers.first().filter(|_| op.mnemonic.as_str() == "flag")?;
        Some(self.operand(instruction, asm.operand_of(*register)?))
    }
}
