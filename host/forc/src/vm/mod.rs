//! Runs bytecode on the FuelVM, in the world that `forc test` sets up.
//!
//! We step the VM ourselves because forc-test reports every trap as a revert with code 0, keeps
//! only the logs, and cannot install code under an id of our choosing.

mod caller;
mod charges;
mod observation;
mod transaction;

use anyhow::{Result, anyhow};
use forc_test::TestGasLimit;
use forc_test::ecal::{EcalSyscallHandler, Syscall};
use fuel_tx::consts::BALANCE_ENTRY_SIZE;
use fuel_tx::{Bytes32, ContractId, Receipt, Script, StorageSlot};
use fuel_vm::checked_transaction::Ready;
use fuel_vm::fuel_asm::{Instruction, Opcode, RegId};
use fuel_vm::interpreter::{Interpreter, InterpreterParams, MemoryInstance};
use fuel_vm::state::ExecuteState;
use fuel_vm::storage::{InterpreterStorage, MemoryStorage};

pub use self::caller::call_contract;
pub use self::charges::Charges;
use self::charges::Meter;
pub use self::observation::{Effect, Observation, Outcome, TrapSite};
use crate::compiler::back_end::Executable;

/// Where a call frame holds the selector.
const SELECTOR_WORD: u16 = 73;

type Vm = Interpreter<MemoryInstance, MemoryStorage, Script, EcalSyscallHandler>;

/// A contract to install. Its id need not be the hash of its code.
pub struct Installed<'a> {
    pub id: ContractId,
    pub storage_slots: &'a [StorageSlot],
    pub code: &'a [u8],
}

/// A script and the chain that it runs on. Every run starts from the same state.
pub struct Machine {
    transaction: Ready<Script>,
    parameters: InterpreterParams,
    storage: MemoryStorage,
    /// The offsets at which the prologue, which decodes configurables, hands over to the program.
    prologue_ends: Vec<u64>,
}

/// A change to the machine that shows which results the program itself does not decide.
#[derive(Clone, Copy)]
pub enum Disturbance {
    /// Fills each new stack frame with this byte.
    FillFrames(u8),
    /// Moves the code, the stack and the heap.
    MoveMemory,
}

/// What to run.
#[derive(Clone, Copy, Default)]
pub struct Start {
    /// The offset of a test to run in place of the main entry.
    pub test: Option<u64>,
    pub disturbance: Option<Disturbance>,
    /// Whether to count only the gas of the script's last contract call, if it makes one. Each call
    /// then reads storage cold, as it would in a transaction of its own.
    pub last_call_only: bool,
}

pub struct Run {
    pub observation: Observation,
    pub receipts: Vec<Receipt>,
    pub storage: MemoryStorage,
    pub changed_slots: Vec<Bytes32>,
    pub debug_output: Vec<Syscall>,
}

impl Run {
    /// The observation with every slot that storage ends with, changed or not. Padding alone can
    /// decide whether a write changes a slot, so only these lists line up between two builds.
    pub fn with_all_slots(self) -> Observation {
        let mut effects: Vec<_> = self.receipts.iter().filter_map(Effect::of_receipt).collect();
        if self.observation.outcome.revert_code().is_none() {
            effects.extend(
                observation::changed_slots(&MemoryStorage::default(), &self.storage).iter().map(Effect::of_slot),
            );
        }
        Observation { effects, ..self.observation }
    }
}

impl Machine {
    pub fn new(
        script: &Executable,
        script_data: &[u8],
        contracts: &[Installed],
        gas_limit: TestGasLimit,
    ) -> Result<Self> {
        let mut storage = MemoryStorage::default();
        for contract in contracts {
            storage.deploy_contract_with_id(contract.storage_slots, contract.code, &contract.id)?;
        }
        let consensus = transaction::consensus_parameters(gas_limit)?;
        let ids = contracts.iter().map(|contract| contract.id);

        // Under the old encoding a contract's prologue ends in a dispatch on the selector, which
        // it loads from the call frame that a test does not have.
        let mut prologue_ends: Vec<_> = script.entries.iter().map(|e| e.byte_offset).collect();
        prologue_ends.sort_unstable();
        let loads_selector = |word: &[u8; 4]| match Instruction::try_from(*word) {
            Ok(Instruction::LW(load)) => load.rb() == RegId::FP && load.imm12().to_u16() == SELECTOR_WORD,
            _ => false,
        };
        let prologue = &script.bytes[..prologue_ends.first().copied().unwrap_or(0) as usize];
        if let Some(index) = prologue.as_chunks().0.iter().position(loads_selector) {
            prologue_ends.push(index as u64 * 4);
        }
        Ok(Self {
            transaction: transaction::script(&consensus, &script.bytes, script_data, ids)?,
            parameters: InterpreterParams::new(0, &consensus),
            storage,
            prologue_ends,
        })
    }

    pub fn run(&self, start: Start) -> Result<Run> {
        let (storage, mut parameters) = (self.storage.clone(), self.parameters.clone());
        let moves_memory = matches!(start.disturbance, Some(Disturbance::MoveMemory));
        if moves_memory {
            // All else comes after a table with room for the balance of each input.
            parameters.max_inputs += 1;
            parameters.tx_offset += BALANCE_ENTRY_SIZE;
        }
        let mut vm = Vm::with_storage(MemoryInstance::new(), storage, parameters);
        vm.init_script(self.transaction.clone())
            .map_err(|error| anyhow!("the VM refused the transaction: {error:?}"))?;
        if moves_memory {
            vm.allocate(BALANCE_ENTRY_SIZE as u64).map_err(|error| anyhow!("cannot move the heap: {error:?}"))?;
        }
        let mut whole = Meter::default();
        let mut last_call = None;
        let mut trap_site = None;
        let mut pending_test = start.test;

        let outcome = loop {
            if let Some(test) = pending_test
                && self.prologue_ends.contains(&code_offset(&vm))
            {
                vm.registers_mut()[RegId::PC] = vm.registers()[RegId::IS] + test;
                pending_test = None;
            }
            let registers = vm.registers();
            let (pc, sp, frame) = (registers[RegId::PC], registers[RegId::SP], registers[RegId::FP]);
            let opcode = vm.memory().read_bytes(pc).ok();
            let opcode = opcode.and_then(|[byte]: [u8; 1]| Opcode::try_from(byte).ok());
            let (gas, byte_offset) = (vm.remaining_gas(), code_offset(&vm));

            let starts_call = frame == 0 && opcode == Some(Opcode::CALL);
            if starts_call && start.last_call_only {
                vm.bench_storage_slot_cache_mut().clear();
                last_call = Some(Meter::default());
            }

            let state = vm.execute::<false>();
            let spent = gas - vm.remaining_gas();
            whole.add(opcode, spent);
            if let Some(call) = last_call.as_mut().filter(|_| starts_call || frame != 0) {
                call.add(opcode, spent);
            }
            match state {
                Ok(ExecuteState::Revert(code)) => break Outcome::Revert(code),
                Ok(ExecuteState::Return(value)) if frame == 0 => break Outcome::Return(value),
                Ok(ExecuteState::ReturnData(_)) if frame == 0 => {
                    let data = vm.receipts().last().and_then(Receipt::data);
                    break Outcome::ReturnData(data.unwrap_or_default().to_vec());
                }
                Ok(_) => {}
                Err(error) => {
                    let reason = error.panic_reason();
                    let reason = reason.ok_or_else(|| anyhow!("the VM failed: {error:?}"))?;
                    // A call frame starts with the id of the contract that it runs.
                    let contract = vm.memory().read_bytes(frame).ok().filter(|_| frame != 0);
                    trap_site = Some(TrapSite {
                        contract: contract.map(ContractId::new),
                        byte_offset,
                        opcode: opcode.map(|op| format!("{op:?}").to_lowercase()),
                    });
                    break Outcome::Trap(format!("{reason:?}"));
                }
            }
            if let (Some(Disturbance::FillFrames(fill)), Some(Opcode::CFEI | Opcode::CFE)) = (start.disturbance, opcode)
            {
                let size = vm.registers()[RegId::SP] - sp;
                let frame = vm.memory_mut().write_noownerchecks(sp, size);
                frame.map_err(|reason| anyhow!("cannot fill a frame: {reason}"))?.fill(fill);
            }
        };

        let mut effects: Vec<_> = vm.receipts().iter().filter_map(Effect::of_receipt).collect();
        let changes = observation::changed_slots(&self.storage, vm.as_ref());
        // The chain discards the writes of a transaction that fails.
        if outcome.revert_code().is_none() {
            effects.extend(changes.iter().map(Effect::of_slot));
        }
        let Meter { gas, charges } = last_call.unwrap_or(whole);
        Ok(Run {
            observation: Observation { outcome, effects, gas, charges, trap_site },
            receipts: vm.receipts().to_vec(),
            changed_slots: changes.iter().map(|(key, _)| *key.state_key()).collect(),
            storage: std::mem::take(vm.as_mut()),
            debug_output: vm.ecal_state().captured.clone(),
        })
    }
}

/// The position of the next instruction within the running script or contract.
fn code_offset(vm: &Vm) -> u64 {
    vm.registers()[RegId::PC].wrapping_sub(vm.registers()[RegId::IS])
}
