//! What an instruction costs once the FuelVM back end has compiled it.
//!
//! The gas is that of `forc test`'s table, with storage taken to be warm and unknown lengths short.

use std::{iter::Sum, ops::Add};

use crate::{Function, ir::*};

/// Limits of the FuelVM and its back end.
pub mod fuel {
    /// The size of an instruction.
    pub const INSTRUCTION_BYTES: u64 = 4;
    /// The largest number that `movi` takes.
    pub const MAX_IMMEDIATE: u64 = (1 << 18) - 1;
    /// The largest number that `addi` and its kin take.
    pub const MAX_SHORT_IMMEDIATE: u64 = (1 << 12) - 1;
    /// How many arguments a call can pass in registers.
    pub const ARGUMENT_REGISTERS: usize = 6;
    /// How many registers the allocator has.
    pub const REGISTERS: usize = 37;
    /// How many of them a function saves with the push that it always makes.
    pub const FREELY_SAVED_REGISTERS: usize = 13;
}

/// How many uses of an address, and how many steps from it, are looked at.
const LOOK_LIMIT: usize = 8;

/// A number of VM instructions, and the gas of running them once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Price {
    /// Instructions of 4 bytes each.
    pub instructions: u64,
    /// Gas.
    pub gas: u64,
}

impl Price {
    /// Nothing at all.
    pub const FREE: Self = Self::simple(0);

    /// One instruction that takes `gas`.
    pub const fn one(gas: u64) -> Self {
        Self { instructions: 1, gas }
    }

    /// `count` instructions of 1 gas each.
    pub const fn simple(count: u64) -> Self {
        Self { instructions: count, gas: count }
    }

    /// The size of the code.
    pub const fn bytes(self) -> u64 {
        self.instructions * fuel::INSTRUCTION_BYTES
    }

    /// One VM instruction.
    pub fn of_mnemonic(mnemonic: &str) -> Self {
        Self::one(match mnemonic {
            "and" | "mod" | "sll" | "srl" | "gt" | "exp" | "expi" | "mlog" | "sw" | "sb" | "wqcm" | "mcl" | "mcli"
            | "meq" | "aloc" | "cfe" | "cfei" | "time" | "bhei" | "cb" => 2,
            "gtf" | "wqop" | "wqml" | "mcp" => 3,
            "mroo" | "mcpi" => 4,
            "wqdv" => 5,
            "wqam" | "wqmm" => 9,
            "wqmd" => 13,
            "srw" | "srwq" | "srdd" | "srdi" | "spld" | "csiz" | "bsiz" => 29,
            "s256" | "k256" | "ldc" | "ccp" | "bldd" => 48,
            "scwq" | "sclr" | "bhsh" | "croo" => 90,
            "log" | "sww" | "swwq" | "swrd" | "swri" | "supd" | "supi" => 138,
            "logd" | "bal" => 442,
            "call" | "tr" | "tro" | "mint" | "burn" => 900,
            "smo" | "eck1" | "ed19" | "ecr1" | "ecop" | "epar" => 3438,
            _ => 1,
        })
    }
}

impl Add for Price {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { instructions: self.instructions + other.instructions, gas: self.gas + other.gas }
    }
}

impl Sum for Price {
    fn sum<I: Iterator<Item = Self>>(prices: I) -> Self {
        prices.fold(Self::FREE, Add::add)
    }
}

/// Prices in the FuelVM back end. A value that fits no register is priced as the copy that it will need.
impl Function<'_> {
    /// The price of `instruction`, with that of putting its constant operands in registers. A call
    /// counts without its callee, and a branch as if its next block came straight after it.
    pub fn price(&self, instruction: Value) -> Price {
        let needs_load = |index: &usize| self.loads_constant(self.use_of(instruction, *index));
        let loads = (0..self.operands(instruction).len()).filter(needs_load).count();
        self.own_price(instruction) + Price::simple(loads as u64)
    }

    /// The price of entering and leaving this function, without the call.
    pub fn linkage_price(&self) -> Price {
        if self.signature().is_entry() {
            return Price { instructions: 2, gas: 3 };
        }
        let (returns, calls) = (self.may_have(Opcode::RET), self.may_have(Opcode::CALL));
        let has_frame = self.locals().any(|local| self.local(local).fixed_value().is_none());
        let used_params = self.params().iter().filter(|&&param| self.is_used(param)).count() as u64;
        let frame = if has_frame { Price::simple(1) + Price::one(2) } else { Price::FREE };
        let entering = Price::one(3) + frame + Price::simple(if calls { used_params + u64::from(returns) } else { 0 });
        let leaving = Price::one(3) + Price::one(2) + Price::simple(u64::from(has_frame) + u64::from(calls));
        if returns { entering + leaving } else { entering }
    }

    /// Whether the operand at `at` is a constant that takes an instruction of its own to load.
    pub fn loads_constant(&self, at: Use) -> bool {
        self.as_word(self.used(at)).is_some_and(|word| self.loads_word(at, word))
    }

    /// Whether the constant `word` would take an instruction of its own to load, as the operand at `at`.
    pub fn loads_word(&self, at: Use, word: u64) -> bool {
        let (user, index) = (self.user(at), self.operand_index(at));
        let is_short = word <= fuel::MAX_SHORT_IMMEDIATE;
        match self.opcode(user) {
            _ if word <= 1 => false,
            Opcode::GET_ELEM_PTR | Opcode::ALLOC => false,
            Opcode::CALL | Opcode::RET => word > fuel::MAX_IMMEDIATE,
            Opcode::STATE_READ_SLOT | Opcode::STATE_UPDATE_SLOT if index == 3 => word >= 64,
            Opcode::STATE_WRITE_SLOT if index == 2 => !is_short,
            opcode if opcode.is_binary() && !opcode.is_comparison() => {
                !(is_short && (index == 1 || opcode.is_commutative()))
            }
            _ => true,
        }
    }

    /// Whether the operand at `at` is the address of a word that its user loads or stores.
    pub fn is_word_access(&self, at: Use) -> bool {
        let user = self.user(at);
        let accessed = match self.opcode(user) {
            Opcode::LOAD => self.ty(user),
            Opcode::STORE if self.operand_index(at) == 0 => self.ty(self.operand(user, 1)),
            _ => return false,
        };
        self.size_of(accessed) == 8 && self.tables().is_word(accessed)
    }

    /// Whether the back end can merge the constant offset `address` into all that uses it.
    fn merges_into_accesses(&self, address: Value, depth: usize) -> bool {
        self.uses(address).take(LOOK_LIMIT).all(|at| {
            let user = self.user(at);
            let merges_later = || {
                let is_step = self.address_step(user).is_some_and(|(_, distance)| distance % 8 == 0 && distance >= 0);
                is_step && depth < LOOK_LIMIT && self.merges_into_accesses(user, depth + 1)
            };
            self.block_of(user) == self.block_of(address) && (self.is_word_access(at) || merges_later())
        })
    }

    fn own_price(&self, instruction: Value) -> Price {
        let (node, operands) = (self.node(instruction), self.operands(instruction));
        let vm = Price::of_mnemonic;
        let is_wide = |&value: &Value| !self.tables().fits_register(self.ty(value));
        let is_constant = |index: usize| self.as_word(operands[index]).is_some();
        let moves = |count: usize| Price::simple(count as u64);
        if let Some((_, distance)) = self.address_step(instruction).filter(|_| node.opcode != Opcode::INIT_AGGR) {
            let merges = distance % 8 == 0 && distance > 0 && self.merges_into_accesses(instruction, 0);
            return Price::simple((distance != 0 && !merges).into());
        }
        match node.opcode {
            Opcode::NOP | Opcode::READ_REGISTER | Opcode::BR | Opcode::PTR_TO_INT => Price::FREE,
            Opcode::GET_LOCAL => Price::simple((!self.merges_into_accesses(instruction, 0)).into()),
            Opcode::LOAD if self.size_of(node.ty) == 0 || is_wide(&instruction) => Price::FREE,
            Opcode::STORE if self.size_of(self.ty(operands[1])) == 0 => Price::FREE,
            Opcode::STORE if is_wide(&operands[1]) => vm("mcpi"),
            Opcode::STORE | Opcode::MEM_CLEAR_VAL => vm("sw"),
            Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES => vm("mcpi"),
            Opcode::INIT_AGGR => operands[1..].iter().map(|value| vm(if is_wide(value) { "mcpi" } else { "sw" })).sum(),
            Opcode::GET_ELEM_PTR => moves(operands.len()),
            Opcode::BITCAST => moves(if node.ty == Type::BOOL { 2 } else { 0 }),
            Opcode::ALLOC => vm("aloc") + moves(if is_constant(0) { 2 } else { 1 }),
            opcode if opcode.is_binary() && is_wide(&operands[0]) => vm("wqop") + moves(3),
            Opcode::AND | Opcode::MOD | Opcode::LSH | Opcode::RSH if !is_constant(1) => vm("and"),
            Opcode::GT | Opcode::WIDE_CMP => vm("gt"),
            Opcode::WIDE => match self.as_wide(instruction) {
                Some(Opcode::DIV) => vm("wqdv"),
                Some(Opcode::MOD) => vm("wqam"),
                _ => vm("wqop"),
            },
            Opcode::CALL => {
                let on_stack = operands.len().checked_sub(fuel::ARGUMENT_REGISTERS + 1).map_or(0, |extra| extra + 2);
                let stacking = Price { instructions: u64::from(on_stack > 0), gas: on_stack as u64 };
                let takes_result = node.ty != Type::UNIT && self.is_used(instruction);
                Price::one(2) + moves(operands.len() + usize::from(takes_result)) + stacking
            }
            Opcode::ASM => {
                let asm = self.tables().asm_data(Asm(node.imm as u32));
                let price = |op: &AsmOp| match op.mnemonic.as_str() {
                    // It stands for that many `noop`s.
                    "blob" => Price::simple(op.immediate.unwrap_or(0).min(1 << 24)),
                    mnemonic => vm(mnemonic),
                };
                asm.ops.iter().map(price).sum()
            }
            Opcode::LOG if self.tables().is_word(self.ty(operands[0])) && self.pointee(operands[0]).is_none() => {
                vm("log")
            }
            Opcode::LOG => vm("logd") + moves(2),
            Opcode::SMO => vm("smo"),
            Opcode::CONTRACT_CALL => vm("call"),
            Opcode::GTF => vm("gtf"),
            Opcode::STATE_LOAD_WORD
            | Opcode::STATE_LOAD_QUAD_WORD
            | Opcode::STATE_READ_SLOT
            | Opcode::STATE_PRELOAD => vm("srw"),
            Opcode::STATE_CLEAR | Opcode::STATE_CLEAR_SLOTS => vm("sclr"),
            Opcode::STATE_STORE_WORD
            | Opcode::STATE_STORE_QUAD_WORD
            | Opcode::STATE_WRITE_SLOT
            | Opcode::STATE_UPDATE_SLOT => vm("sww"),
            Opcode::RET if self.signature().is_entry() => Price::one(64),
            Opcode::RET => moves((self.ty(operands[0]) != Type::UNIT).into()),
            Opcode::REVERT => Price::one(65),
            Opcode::RETD => Price::one(347),
            Opcode::JMP_MEM => moves(4),
            _ => Price::simple(1),
        }
    }
}
