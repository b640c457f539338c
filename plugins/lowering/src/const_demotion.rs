//! Turns each use of a constant that fits no register into a load from a read-only local.
//!
//! It leaves those loads to `lower-copies`, and the locals to `lower-data`.

use swayopt_plugin::{Function, Opcode, Pass, Value};

use crate::values::has_wide_type;

pub const PASS: Pass = Pass::function("const-demotion", "Put constants that fit no register in memory", run)
    .category("lowering")
    .mandatory();

fn run(f: &mut Function) {
    let is_demoted = |&value: &Value| f.is_used(value) && has_wide_type(f, value);
    for value in f.values_of(Opcode::DATA).filter(is_demoted).collect::<Vec<_>>() {
        let Some(constant) = f.as_data(value) else { continue };
        let (local, ty) = (f.add_fixed_local("__const", constant), f.ty(value));
        for at in f.uses(value).collect::<Vec<_>>() {
            let mut b = f.before(f.user(at));
            let address = b.get_local(local);
            let load = b.load(ty, address);
            f.set_use(at, load);
        }
    }
}
