//! `opt tune`

use std::fs;

use crate::support::{CALLS, Sandbox, assert_has, plugin};

#[test]
fn tuning_finds_a_better_pipeline_and_the_same_one_each_time() {
    let sandbox = Sandbox::new();
    let tune = || sandbox.opt("tune -O0 --goal gas --trials 200 --seed 3 in.ir").ok().out;
    let pipeline = tune();
    assert_eq!(pipeline, tune());
    assert_has(&pipeline, &["gas -", "check-target"]);
    sandbox.write("tuned", pipeline);
    let tuned = sandbox.opt("--passes-file tuned --check in.ir").ok().out;
    assert!(tuned.matches("call").count() < CALLS.matches("call").count(), "{tuned}");
}

#[test]
fn tuning_takes_no_gain_from_a_wrong_pass() {
    let sandbox = Sandbox::new();
    sandbox.write("wrong.so", fs::read(plugin("wrong")).unwrap());
    let main = "entry fn main(a: u64) -> u64 { entry(a: u64): v0 = const u64 3 v1 = sub a, v0 ret u64 a }";
    sandbox.write("trap.ir", format!("script {{ {main} }}"));
    sandbox.write("tuned", sandbox.opt("tune --load wrong.so -O0 --trials 600 trap.ir").ok().out);
    assert_eq!(sandbox.opt("--load wrong.so --passes-file tuned --run trap.ir --arg 2").ok().out, "trap overflow\n");
    sandbox.opt("tune --load wrong.so -drops-traps trap.ir").err.find("the behaviour changed").unwrap();
}

#[test]
fn tuning_refuses_what_it_cannot_check_or_would_overwrite() {
    let sandbox = Sandbox::new();
    sandbox.write("none.ir", CALLS.replace("entry fn", "fn"));
    sandbox.opt("tune none.ir").refused(&["none.ir", "nothing that can be run"]);
    sandbox.opt("tune in.ir -o in.ir").refused(&["in.ir is an input"]);
    assert_has(&sandbox.opt("tune in.ir --goal 2").err, &["from 0 to 1"]);
}
