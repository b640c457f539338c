//! The transaction and the chain, made up from a seed.
//!
//! The transaction is a script with one coin and one contract as inputs. Every transfer succeeds.

use std::hash::{Hash, Hasher};

use super::{
    Bytes, Machine, Outcome, Step, unsupported,
    word::{Cell, Word},
};

/// Senders, assets and generated arguments draw on so few ids that they often meet.
pub(crate) const IDENTITIES: u8 = 4;
const BASE_ASSET: u8 = 0;
pub(super) const THIS_CONTRACT: u8 = 0xc0;
/// The types of the outputs: the contract, change, and two that a transfer may fill.
const OUTPUT_TYPES: [u64; 4] = [1, 2, 3, 3];

pub(crate) fn identity(number: u8) -> [u8; 32] {
    [number; 32]
}

/// The start of memory: the transaction's id and the base asset.
pub(super) fn header(seed: u64) -> Vec<u8> {
    let mut id = [0; 32];
    fastrand::Rng::with_seed(seed).fill(&mut id);
    [id, identity(BASE_ASSET)].concat()
}

/// Who calls, and with what. Seed 0 is the first address, with no coins.
pub(super) struct Party {
    pub sender: [u8; 32],
    pub is_contract: bool,
    pub asset: [u8; 32],
    pub coins: u64,
}

impl Party {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut unusual = |one_in: u8| seed != 0 && random.u8(..one_in) == 0;
        let (other_sender, is_contract, other_asset, pays) = (unusual(3), unusual(5), unusual(4), unusual(2));
        Self {
            sender: identity(if other_sender { random.u8(..IDENTITIES) } else { 1 }),
            is_contract,
            asset: identity(if other_asset { random.u8(..IDENTITIES) } else { BASE_ASSET }),
            coins: if pays { 10_u64.pow(random.u32(..5)) } else { 0 },
        }
    }
}

impl Machine<'_> {
    /// The source of an answer to `question`. Each call or transfer changes the answers.
    pub(super) fn environment(&mut self, question: impl Hash) -> fastrand::Rng {
        let moves =
            self.events.iter().filter(|event| !event.kind.starts_with("log") && !event.kind.starts_with("storage"));
        self.fixed_environment((question, moves.count()))
    }

    /// The source of an answer that holds for the whole transaction.
    fn fixed_environment(&mut self, question: impl Hash) -> fastrand::Rng {
        self.used_environment = true;
        let mut hasher = rustc_hash::FxHasher::default();
        (self.input.seed, question).hash(&mut hasher);
        fastrand::Rng::with_seed(hasher.finish())
    }

    fn transaction_part(&mut self, key: (u64, u64), bytes: &[u8]) -> Step<Word> {
        if let Some(&address) = self.transaction_parts.get(&key) {
            return Ok(address);
        }
        let address = self.memory.add_data(&Cell::known(bytes))?;
        self.transaction_parts.insert(key, address);
        Ok(address)
    }

    /// `gtf`
    pub(super) fn transaction_field(&mut self, index: Word, field: u64) -> Step<Word> {
        let (index, input) = (self.memory.decide(index), self.input);
        let absent = Err(Outcome::Trap("no such transaction field"));
        let output = usize::try_from(index).ok().and_then(|index| OUTPUT_TYPES.get(index)).copied();
        self.used_environment |= !matches!(field, 0x001 | 0x004 | 0x00a);
        let number = match (field, output) {
            (0x001, _) => 0,
            (0x004, _) => input.data.len() as u64,
            (0x00a, _) => return self.transaction_part((field, 0), &input.data),
            (0x002 | 0x501..=0x505, _) => self.fixed_environment(field).u64(..1000),
            (0x500, _) => 0b1_1111,
            (0x005 | 0x900, _) => 2,
            (0x006 | 0x901, _) => OUTPUT_TYPES.len() as u64,
            (0x007 | 0x902, _) => 1,
            (0x200, _) if index < 2 => index,
            (0x203, _) if index == 0 => return self.transaction_part((field, 0), &Party::new(input.seed).sender),
            (0x204, _) if index == 0 => 1 << 32,
            (0x205, _) if index == 0 => return self.transaction_part((field, 0), &identity(BASE_ASSET)),
            (0x207 | 0x209, _) if index == 0 => 0,
            (0x20a, _) if index == 0 => input.data.len() as u64,
            (0x20c, _) if index == 0 => return self.transaction_part((field, 0), &input.data),
            (0x225, _) if index == 1 => return self.transaction_part((field, 0), &identity(THIS_CONTRACT)),
            (0x200 | 0x203..=0x205 | 0x207 | 0x209 | 0x20a | 0x20c | 0x225 | 0x240..=0x24b, _) => return absent,
            (0x300, Some(ty)) => ty,
            (0x00c | 0x904, Some(ty)) => {
                return self.transaction_part((0x904, index), &[&ty.to_be_bytes()[..], &[0; 72]].concat());
            }
            (0x300 | 0x00c | 0x904, None) => return absent,
            (0x400, _) if index == 0 => 64,
            (0x401, _) if index == 0 => return self.transaction_part((field, 0), &[0x5a; 64]),
            (0x400 | 0x401, _) => return absent,
            _ => return unsupported(format_args!("`gtf` of field {field:#05x}")),
        };
        Ok(number.into())
    }

    /// `gm`
    pub(super) fn vm_metadata(&mut self, selector: u64) -> Step<Word> {
        self.used_environment = true;
        match selector {
            1 => self.in_contract().map(|_| self.context.caller.is_none().into()),
            2 => self.context.caller.ok_or(Outcome::Trap("no calling contract")),
            3 if self.tables.module_kind() == swayopt_plugin::ModuleKind::PREDICATE => Ok(Word::ZERO),
            3 => Err(Outcome::Trap("not in a predicate")),
            4 | 7 => Ok(self.fixed_environment(selector).u64(..10).into()),
            6 => self.transaction_part((0x205, 0), &identity(BASE_ASSET)),
            _ => unsupported(format_args!("`gm` of selector {selector}")),
        }
    }

    /// `smo`
    pub(super) fn send_message(&mut self, [recipient, message, size, coins]: [Word; 4]) -> Step<Word> {
        self.used_environment = true;
        let parts = vec![self.bytes(recipient, 32)?, self.bytes(message, size)?, coins.into()];
        self.emit("message", parts);
        Ok(Word::ZERO)
    }

    /// The 32 bytes at `address`, on which the run is about to depend.
    pub(super) fn id_at(&mut self, address: Word) -> Step<[u8; 32]> {
        let Bytes(cells) = self.bytes(address, 32)?;
        Ok(std::array::from_fn(|at| self.memory.decide(Word::from_cells(&cells[at..=at])) as u8))
    }

    /// An asm opcode that asks or changes the chain. It gives what goes to its first register, if anything.
    pub(super) fn chain_op(&mut self, name: &str, [a, b, c, d]: [Word; 4]) -> Step<Option<Word>> {
        self.used_environment = true;
        let (kind, parts) = match name {
            "bhei" => return Ok(Some(self.fixed_environment(name).u64(10..1000).into())),
            // Ten seconds a block, as TAI64.
            "time" => return Ok(Some(self.memory.decide(b).saturating_mul(10).saturating_add(1 << 62).into())),
            "bal" => {
                let question = (self.id_at(b)?, self.id_at(c)?);
                return Ok(Some((self.environment(question).u64(..4) * 5000).into()));
            }
            "csiz" | "bsiz" => {
                let question = (name, self.id_at(b)?);
                return Ok(Some((8 * self.fixed_environment(question).u64(1..500)).into()));
            }
            "bhsh" | "croo" | "cb" => {
                let (mut answer, height) = ([0; 32], self.memory.decide(if name == "bhsh" { b } else { Word::ZERO }));
                let contract = if name == "croo" { self.id_at(b)? } else { answer };
                self.fixed_environment((name, height, contract)).fill(&mut answer);
                return self.memory.write(a, &Cell::known(&answer)).map(|()| None);
            }
            "mint" | "burn" => {
                self.in_contract()?;
                (if name == "mint" { "mint" } else { "burn" }, vec![a.into(), self.bytes(b, 32)?])
            }
            "tr" => ("transfer", vec![self.bytes(a, 32)?, b.into(), self.bytes(c, 32)?]),
            "tro" => ("transfer-out", vec![self.bytes(a, 32)?, b.into(), c.into(), self.bytes(d, 32)?]),
            // The standard library's debug output: the call 1000 writes bytes, and 1001 flushes.
            "ecal" if a.bits == 1000 => ("ecal", vec![a.into(), b.into(), self.bytes(c, d)?]),
            "ecal" if a.bits == 1001 => ("ecal", vec![a.into(), b.into()]),
            _ => return unsupported(format_args!("the asm opcode `{name}`")),
        };
        self.emit(kind, parts);
        Ok(None)
    }
}
