//! Logs a slice with `logd`, from its address and length in registers.
//!
//! The back end loads the two words from memory itself, where no pass can forward them, and a `log`
//! counts as reading all escaped memory. Unlike the rest of this plugin, the pass belongs early.

use swayopt_plugin::{AsmOp, Function, Opcode, Pass, Register, Type};

pub const PASS: Pass =
    Pass::function("expand-log", "Log a slice from its address and length in registers", run).category("shaping");

fn run(f: &mut Function) {
    for log in f.values() {
        let Some([slice, id]) = f.matches(log, Opcode::LOG) else { continue };
        if f.pointee(slice) != Some(Type::SLICE) {
            continue;
        }
        let (event, b) = (f.imm(log), &mut f.before(log));
        let length_address = b.offset(slice, 8);
        let inputs = [b.u64(event), id, b.load(Type::PTR, slice), b.load(Type::U64, length_address)];
        let logd = AsmOp::new("logd", &[0, 1, 2, 3].map(Register::declared), None);
        let logged = b.asm(&inputs, &[logd], Register::NONE, Type::UNIT);
        f.replace(log, logged);
    }
}
