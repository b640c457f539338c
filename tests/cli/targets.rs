//! `--target evm`, whose registers hold 256 bits.

use crate::support::{Sandbox, assert_has};

/// The block's register holds an address, and its result is the number there.
const WIDE_ASM_RESULT: &str = "script {
    entry fn main() -> u256 {
        local u256 number

        entry():
        seven = const u256 0x0000000000000000000000000000000000000000000000000000000000000007
        number_at = get_local __ptr u256, number
        store seven to number_at
        result = asm(address: number_at) -> u256 address {
        }
        ret u256 result
    }
}
";

#[test]
fn a_wide_asm_result_is_loaded_from_its_register_on_every_target() {
    let sandbox = Sandbox::new();
    sandbox.write("wide.ir", WIDE_ASM_RESULT);
    let seven = format!("return-data 0x{:064x}", 7);
    for target in ["fuel", "evm"] {
        assert_has(&sandbox.opt(&format!("--target {target} -simplify-asm wide.ir")).ok().out, &["= load "]);
        for passes in ["", "-simplify-asm", "-O0", "-O1", "-O2", "-Os"] {
            assert_has(&sandbox.opt(&format!("--target {target} {passes} --run wide.ir")).ok().out, &[&seven]);
        }
    }
}
