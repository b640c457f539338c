//! Sorts out the gas that goes to the VM's services from the gas that goes to computation.

use fuel_vm::fuel_asm::Opcode;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Charges {
    /// Entering a contract, and leaving a contract or the script.
    pub calls: u64,
    pub storage: u64,
    pub hashing: u64,
    pub logs: u64,
    /// Coins, messages and curve operations. Reported, but not among the fixed charges.
    pub coins_and_curves: u64,
}

#[derive(Default)]
pub struct Meter {
    pub gas: u64,
    pub charges: Charges,
}

impl Meter {
    pub fn add(&mut self, opcode: Option<Opcode>, gas: u64) {
        self.gas += gas;
        if let Some(opcode) = opcode {
            self.charges.add(opcode, gas);
        }
    }
}

impl Charges {
    fn add(&mut self, opcode: Opcode, gas: u64) {
        use Opcode::*;
        *match opcode {
            CALL | RET | RETD | RVRT => &mut self.calls,
            SCWQ | SRW | SRWQ | SWW | SWWQ | SCLR | SRDD | SRDI | SWRD | SWRI | SUPD | SUPI | SPLD => &mut self.storage,
            S256 | K256 => &mut self.hashing,
            LOG | LOGD => &mut self.logs,
            MINT | BURN | TR | TRO | BAL | SMO | ECK1 | ECR1 | ED19 | ECOP | EPAR => &mut self.coins_and_curves,
            _ => return,
        } += gas;
    }

    pub fn fixed(&self) -> u64 {
        self.calls + self.storage + self.hashing + self.logs
    }
}
