//! An example of a pass that requires an analysis from another plugin. It fails the build if an entry
//! can use more stack than a limit.
//!
//! ```text
//! opt --load libstack_usage.so --load libstack_limit.so -O2 --stack-limit-bytes=4096 input.ir
//! ```

#![forbid(unsafe_code)]

use swayopt_plugin::{Handle, Module, OptionDefault, Pass, PassOption, Schema};

// The two plugins share no code. The host compares a hash of this declaration with the writer's.
swayopt_plugin::schema! {
    struct StackUsage("stack-usage", 1) {
        bytes: u64,
    }
}

const PASS: Pass = Pass::module("stack-limit", "Fail if an entry can use too much stack", run)
    .options(&[PassOption::new("bytes", "The most stack that an entry may use", OptionDefault::Number(1 << 20))])
    .requires(&[StackUsage::NAME])
    .joins("last", &["O0", "O1", "O2", "O3", "Os"]);

fn run(m: &mut Module) {
    let (usage, limit) = (m.analysis::<StackUsage>(), m.option::<u64>("bytes"));
    for root in m.tables().roots() {
        let name = m.tables().text(m.tables().signature(root).name);
        match usage.bytes[root.index()] {
            u64::MAX => m.fail(format_args!("`{name}` can recurse, so its stack has no bound")),
            bytes if bytes > limit => {
                m.fail(format_args!("`{name}` can use {bytes} bytes of stack; the limit is {limit}"))
            }
            _ => {}
        }
    }
}

swayopt_plugin::export_passes![PASS; needs "stack-usage" = "0.1"];
