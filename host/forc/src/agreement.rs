//! Holds a run on the FuelVM against a run of our interpreter, which checks both the interpreter and
//! our lowering against something that we did not write.

use std::collections::BTreeMap;

use fuel_tx::Receipt;
use serde::Serialize;
use swayopt::interpret::{self, Event};

use crate::vm::{self, Outcome};

#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case", tag = "verdict", content = "why")]
pub enum Agreement {
    Agrees,
    Disagrees(String),
    /// The interpreter could not run it, or the program has no one right result.
    Unproven(String),
}

pub fn judge(expected: &interpret::Run, actual: &vm::Run) -> Agreement {
    let compared = same_logs(expected, actual).and(same_outcome(expected, actual)).and(same_storage(expected, actual));
    match compared {
        Ok(()) => Agreement::Agrees,
        Err(_) if let Some(reason) = expected.why_unproven() => Agreement::Unproven(reason),
        Err(_) if expected.used_environment => {
            Agreement::Unproven("it reads the transaction or the chain, which the interpreter makes up".into())
        }
        Err((interpreter, vm)) => Agreement::Disagrees(format!("interpreter: {interpreter}\nFuelVM:      {vm}")),
    }
}

/// An error holds what the interpreter saw and what the VM saw.
type Compared = Result<(), (String, String)>;

fn same_outcome(expected: &interpret::Run, actual: &vm::Run) -> Compared {
    use interpret::Outcome as Expected;
    let same = match (&expected.outcome, &actual.observation.outcome) {
        (Expected::Return(a), Outcome::Return(b)) | (Expected::Revert(a), Outcome::Revert(b)) => a.admits(*b),
        (Expected::ReturnData(a), Outcome::ReturnData(b)) => a.admits(b),
        (Expected::Trap(_) | Expected::Fault(_), Outcome::Trap(reason)) => reason != "OutOfGas",
        _ => false,
    };
    if same { Ok(()) } else { Err((expected.outcome.to_string(), actual.observation.outcome.to_string())) }
}

fn same_logs(expected: &interpret::Run, actual: &vm::Run) -> Compared {
    let word = |word: &u64| word.to_be_bytes().to_vec();
    let mut receipts = actual.receipts.iter().filter_map(|receipt| match receipt {
        Receipt::Log { ra, rb, rc, rd, .. } => Some(("log", [ra, rb, rc, rd].map(word).to_vec())),
        Receipt::LogData { ra, rb, .. } => Some(("log-data", vec![word(ra), word(rb), receipt.data()?.to_vec()])),
        _ => None,
    });
    let mut events = expected.events.iter().filter(|event| event.kind.starts_with("log"));
    loop {
        let (event, receipt) = (events.next(), receipts.next());
        match (event, &receipt) {
            (None, None) => return Ok(()),
            (Some(event), Some((kind, parts)))
                if event.kind == *kind && event.parts.iter().zip(parts).all(|(a, b)| a.admits(b)) => {}
            _ => {
                let receipt = receipt.map(|(kind, parts)| {
                    parts.iter().fold(kind.to_owned(), |text, part| format!("{text} 0x{}", hex::encode(part)))
                });
                let interpreter = event.map_or_else(|| expected.outcome.to_string(), Event::to_string);
                return Err((interpreter, receipt.unwrap_or_else(|| actual.observation.outcome.to_string())));
            }
        }
    }
}

/// The VM shows only the final state, so each slot is held against its last write.
fn same_storage(expected: &interpret::Run, actual: &vm::Run) -> Compared {
    if !expected.outcome.is_success() {
        return Ok(());
    }
    let writes = expected.events.iter().filter(|event| event.kind.starts_with("storage"));
    let last: BTreeMap<_, _> = writes.map(|event| (event.parts[0].to_vec(), event)).collect();
    let slots: BTreeMap<_, _> =
        actual.storage.all_contract_state().map(|(key, value)| (key.state_key().to_vec(), value.as_ref())).collect();
    for (key, event) in &last {
        match (event.parts.get(1), slots.get(key)) {
            (None, None) => {}
            (Some(written), Some(held)) if written.admits(held) => {}
            (_, None) => return Err((event.to_string(), "the slot ends unset".into())),
            (_, Some(held)) => return Err((event.to_string(), format!("the slot ends as 0x{}", hex::encode(held)))),
        }
    }
    match actual.changed_slots.iter().find(|key| !last.contains_key(key.as_slice())) {
        Some(key) => Err((format!("no write to slot {key}"), "the slot changes".into())),
        None => Ok(()),
    }
}
