//! What a run did, without the addresses and program counters that an optimiser may change.

use std::collections::BTreeMap;
use std::fmt;

use fuel_tx::{ContractId, Receipt};
use fuel_vm::storage::{ContractsStateKey, MemoryStorage};
use serde::{Deserialize, Serialize};

use super::Charges;

#[derive(Clone, Serialize, Deserialize)]
pub struct Observation {
    pub outcome: Outcome,
    /// Receipts in order, then the storage slots that changed.
    pub effects: Vec<Effect>,
    pub gas: u64,
    pub charges: Charges,
    pub trap_site: Option<TrapSite>,
}

impl Observation {
    pub fn behaves_like(&self, other: &Self) -> bool {
        self.outcome == other.outcome && self.effects == other.effects
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Return(u64),
    ReturnData(#[serde(with = "hex")] Vec<u8>),
    Revert(u64),
    Trap(String),
}

impl Outcome {
    /// As `forc test` sees it: a trap counts as a revert with code 0.
    pub fn revert_code(&self) -> Option<u64> {
        match self {
            Self::Return(_) | Self::ReturnData(_) => None,
            Self::Revert(code) => Some(*code),
            Self::Trap(_) => Some(0),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Return(value) => write!(f, "return {value}"),
            Self::ReturnData(data) => write!(f, "return-data 0x{}", hex::encode(data)),
            Self::Revert(code) => write!(f, "revert {code}"),
            Self::Trap(reason) => write!(f, "trap {reason}"),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TrapSite {
    /// `None` in the script itself.
    pub contract: Option<ContractId>,
    pub byte_offset: u64,
    pub opcode: Option<String>,
}

/// Something that the world outside the transaction can see.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    pub what: String,
    #[serde(with = "hex")]
    pub data: Vec<u8>,
}

impl Effect {
    /// `None` for the receipts that only restate the outcome.
    pub fn of_receipt(receipt: &Receipt) -> Option<Self> {
        let by = |id: &ContractId| match *id == ContractId::zeroed() {
            true => String::new(),
            false => format!(" by {id}"),
        };
        let what = match receipt {
            Receipt::Return { id, .. } | Receipt::ReturnData { id, .. } if by(id).is_empty() => {
                return None;
            }
            Receipt::Panic { .. } | Receipt::Revert { .. } | Receipt::ScriptResult { .. } => {
                return None;
            }
            Receipt::Return { id, .. } => format!("return{}", by(id)),
            Receipt::ReturnData { id, .. } => format!("return-data{}", by(id)),
            Receipt::Log { id, .. } => format!("log{}", by(id)),
            Receipt::LogData { id, ra, rb, .. } => format!("log-data {ra} {rb}{}", by(id)),
            Receipt::Call { id, to, amount, asset_id, .. } => {
                format!("call {to} with {amount} of {asset_id}{}", by(id))
            }
            Receipt::Transfer { id, to, amount, asset_id, .. } => {
                format!("transfer {amount} of {asset_id} to contract {to}{}", by(id))
            }
            Receipt::TransferOut { id, to, amount, asset_id, .. } => {
                format!("transfer {amount} of {asset_id} to address {to}{}", by(id))
            }
            // The sender of a script's message is the transaction id, a hash of the bytecode.
            Receipt::MessageOut { recipient, amount, .. } => {
                format!("message with {amount} to {recipient}")
            }
            Receipt::Mint { sub_id, contract_id, val, .. } => {
                format!("mint {val} of {sub_id}{}", by(contract_id))
            }
            Receipt::Burn { sub_id, contract_id, val, .. } => {
                format!("burn {val} of {sub_id}{}", by(contract_id))
            }
        };
        let data = match *receipt {
            Receipt::Return { val, .. } => val.to_be_bytes().to_vec(),
            Receipt::Log { ra, rb, rc, rd, .. } => [ra, rb, rc, rd].map(u64::to_be_bytes).concat(),
            _ => receipt.data().unwrap_or_default().to_vec(),
        };
        Some(Self { what, data })
    }

    pub fn is_call(&self) -> bool {
        self.what.starts_with("call ")
    }

    pub fn of_slot((key, value): &SlotChange) -> Self {
        let change = if value.is_some() { "written" } else { "cleared" };
        let what = format!("slot {} of {} {change}", key.state_key(), key.contract_id());
        Self { what, data: value.clone().unwrap_or_default() }
    }
}

/// A slot and what it now holds.
type SlotChange = (ContractsStateKey, Option<Vec<u8>>);

pub fn changed_slots(before: &MemoryStorage, after: &MemoryStorage) -> Vec<SlotChange> {
    let mut old: BTreeMap<_, _> = before.all_contract_state().collect();
    let written = after.all_contract_state().filter(|&(key, value)| old.remove(key) != Some(value));
    let mut changes: Vec<_> = written.map(|(key, value)| (*key, Some(value.as_ref().to_vec()))).collect();
    changes.extend(old.into_keys().map(|key| (*key, None)));
    changes
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.what)?;
        if !self.data.is_empty() {
            write!(f, ": 0x{}", hex::encode(&self.data))?;
        }
        Ok(())
    }
}
