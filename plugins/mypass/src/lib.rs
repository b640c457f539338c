//! An example plugin. Copy this folder to start your own.
//!
//! The FuelVM charges 2 gas for `gt` and 1 for `lt`, so `a > b` is cheaper as `b < a`.
//!
//! ```text
//! cargo build --release -p mypass
//! opt --load target/release/libmypass.so -mypass input.ir
//! ```

#![forbid(unsafe_code)]

use swayopt_plugin::{Function, Opcode, Pass, Remark, Type, Value};

const PASS: Pass = Pass::function("mypass", "Write `a > b` as the cheaper `b < a`", run)
    // With the plugin loaded, these levels run the pass after their own optimisations.
    .joins("last", &["O1", "O2", "O3", "Os"]);

fn run(f: &mut Function) {
    // Reading borrows the function, so find first and edit afterwards.
    let comparisons: Vec<(Value, [Value; 2])> =
        f.all_instructions().filter_map(|value| Some((value, f.matches(value, Opcode::GT)?))).collect();

    for (comparison, [a, b]) in comparisons {
        // A comparison of 256-bit numbers costs the same either way round.
        if f.tables().is_word(f.ty(a)) {
            // The instruction keeps its uses and its source span. The host sees the edit, so there
            // is no "changed" flag to return.
            f.rewrite(comparison, Opcode::LT, Type::BOOL, 0, &[b, a]);
            f.remark(Remark::APPLIED, comparison, "swapped a comparison");
        }
    }
}

swayopt_plugin::export_passes![PASS];
