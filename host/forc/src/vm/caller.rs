//! Runs a contract's entry as if it were a script, through a script that only calls it.

use anyhow::Result;
use fuel_tx::{AssetId, ContractId, Receipt};
use fuel_vm::fuel_asm::{RegId, op};

use super::{Installed, Machine, Outcome, Run, Start};
use crate::compiler::back_end::Executable;

/// The contract starts with empty storage, and can read `script_data` with `gtf`.
pub fn call_contract(code: &[u8], script_data: &[u8]) -> Result<Run> {
    const CODE_BYTES: u16 = 16;
    const CALL_BYTES: u16 = 48;
    let id = ContractId::new([0xc0; 32]);
    let (call, asset) = (RegId::new(16), RegId::new(17));
    let instructions = [
        op::addi(call, RegId::IS, CODE_BYTES),
        op::addi(asset, call, CALL_BYTES),
        op::call(call, RegId::ZERO, asset, RegId::CGAS),
        op::ret(RegId::ZERO),
    ];
    let mut bytes: Vec<u8> = instructions.into_iter().collect();
    bytes.extend([id.as_slice(), &[0; 16], AssetId::BASE.as_slice()].concat());

    let script = Executable { bytes, entries: Vec::new() };
    let contract = Installed { id, storage_slots: &[], code };
    let machine = Machine::new(&script, script_data, &[contract], Default::default())?;
    let mut run = machine.run(Start { last_call_only: true, ..Start::default() })?;
    if let [.., reply, Receipt::Return { .. }] = run.receipts.as_slice()
        && run.observation.outcome.revert_code().is_none()
    {
        run.observation.outcome = match reply.val() {
            Some(value) => Outcome::Return(value),
            None => Outcome::ReturnData(reply.data().unwrap_or_default().to_vec()),
        };
    }
    Ok(run)
}
