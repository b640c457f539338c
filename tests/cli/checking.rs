//! `--run`, `--check`, `opt fuzz` and `opt reduce`, on passes that are wrong on purpose.

use std::fs;

use swayopt::plugins::Manifest;

use crate::support::{OPT, Outcome, Sandbox, assert_has, plugin, run};

/// `main` returns its argument, after an unused subtraction in `pay` that traps below 3.
const PAYS: &str = "script {
    fn idle() -> u64 {
        entry():
        v0 = const u64 9
        v1 = sub v0, v0
        ret u64 v0
    }

    fn pay(balance: u64) -> u64 {
        entry(balance: u64):
        v0 = const u64 3
        v1 = sub balance, v0
        log u64 balance, v0
        ret u64 balance
    }

    entry fn main(balance: u64) -> u64 {
        entry(balance: u64):
        v0 = call idle()
        v1 = call pay(balance)
        ret u64 v1
    }
}
";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("wrong.so", fs::read(plugin("wrong")).unwrap());
    sandbox.write("pays.ir", PAYS);
    sandbox
}

/// Runs `opt` with the sandbox as the place for temporary files.
fn opt(sandbox: &Sandbox, args: &str) -> Outcome {
    run(sandbox.command(OPT).env("TMPDIR", sandbox.path("")).args(args.split_whitespace()))
}

fn replay(sandbox: &Sandbox, report: &str) -> Outcome {
    let command = report.lines().find_map(|line| line.strip_prefix("replay: opt ")).expect(report);
    opt(sandbox, command)
}

#[test]
fn run_prints_the_effects_and_then_the_outcome() {
    let sandbox = sandbox();
    let zero = "0x0000000000000000";
    let expected = format!("log 0x000000000000002a 0x0000000000000003 {zero} {zero}\nreturn 42\n");
    assert_eq!(sandbox.opt("-O2 --run pays.ir --arg 42").ok().out, expected);
    assert_eq!(sandbox.opt("--run pays.ir --arg 0x2").ok().out, "trap overflow\n");
    assert_eq!(sandbox.opt("--run pays.ir --entry idle").ok().out, "return 9\n");
    sandbox.opt("--run pays.ir").refused(&["takes 1 argument(s), and was given 0"]);
    sandbox.opt("--run pays.ir --entry nothing").refused(&["`nothing`", "no such function"]);
    sandbox.opt("--run pays.ir --arg 0x010000000000000000").refused(&["does not fit 8 byte(s)"]);
    sandbox.opt("--run pays.ir --arg 5 --step-limit 2").refused(&["step limit"]);
    sandbox.opt("--run pays.ir --arg 5 --configurable FEE=00").refused(&["no configurable `FEE`"]);
    sandbox.opt("--run pays.ir --arg 5 --storage pays.ir").refused(&["pays.ir is not a list of storage slots"]);
}

#[test]
fn check_names_the_pass_the_function_and_the_input() {
    let sandbox = sandbox();
    let failed = opt(&sandbox, "--load wrong.so --check -simplify-cfg -drops-traps -dce pays.ir");
    assert_eq!((failed.code, &*failed.out), (Some(1), ""));
    assert_has(&failed.err, &["pass `drops-traps`", "function `pay`", "before: trap overflow", "after:  log"]);
    let input = failed.err.lines().find_map(|line| line.strip_prefix("input:")).unwrap();
    assert_eq!(sandbox.opt(&format!("--run pays.ir {input}")).ok().out, "trap overflow\n");
    assert_has(&replay(&sandbox, &failed.err).err, &["pass `drops-traps`", "function `pay`"]);

    assert_has(&sandbox.opt("--check -O2 pays.ir").ok().err, &["no difference", "main", "3 of 3 blocks"]);
}

#[test]
fn a_check_that_runs_nothing_fails() {
    let sandbox = sandbox();
    sandbox.write("none.ir", PAYS.replace("entry fn", "fn"));
    sandbox.opt("--check -dce none.ir").refused(&["nothing was checked", "no entry"]);
    let stopped = sandbox.opt("--check -dce pays.ir --step-limit 1");
    assert_eq!(stopped.code, Some(1));
    assert_has(&stopped.err, &["nothing was checked", "NOT CHECKED", "step limit"]);
}

#[test]
fn check_reaches_what_only_a_sequence_of_calls_or_initial_storage_can() {
    // The subtraction runs only once the slot is set, which the first call does if its argument is not 0.
    let contract = format!(
        "contract {{
        entry fn __entry() -> u64 {{
            local mut b256 slot = const b256 0x{:064x}
            entry():
            key = get_local __ptr b256, slot
            v0 = const u64 0
            v1 = state_load_word key key, 0
            v2 = cmp eq v1 v0
            cbr v2, first(), later()
            first():
            v3 = asm(frame, data, word) -> u64 word {{
                lw data fp i74
                lb word data i0
            }}
            v4 = state_store_word v3, key key
            ret u64 v0
            later():
            v5 = sub v0, v1
            ret u64 v0
        }}
        }}",
        0
    );
    let sandbox = sandbox();
    sandbox.write("contract.ir", contract);
    let input = r#"{"name": "on", "concreteTypeId": "b"}"#;
    let types = r#""concreteTypes": [{"type": "bool", "concreteTypeId": "b"}], "metadataTypes": []"#;
    sandbox.write("abi.json", format!(r#"{{{types}, "functions": [{{"name": "set", "inputs": [{input}]}}]}}"#));
    sandbox.write("slots.json", format!(r#"[{{"key": "{:064x}", "value": "{}"}}]"#, 0, "01".repeat(32)));
    let inputs = |flags: &str| {
        let failed = opt(&sandbox, &format!("--load wrong.so --check -drops-traps contract.ir --abi abi.json {flags}"));
        assert_has(&failed.err, &["--method set", "before: trap overflow"]);
        failed.err.matches("input:").count()
    };
    assert!(inputs("") > 1);
    assert_eq!(inputs("--storage slots.json"), 1);
}

#[test]
fn the_fuzzer_catches_and_shrinks_each_wrong_pass() {
    let sandbox = sandbox();
    let passes = Manifest::read(&plugin("wrong")).unwrap().passes;
    assert_eq!(passes.len(), 10);
    for pass in passes {
        let failed = opt(&sandbox, &format!("fuzz --load wrong.so -{} --count 20000", pass.name));
        let guilty = format!("pass `{}`", pass.name);
        assert_has(&failed.out, &[&guilty, "changed the behaviour"]);
        let program = failed.out.lines().skip_while(|line| !line.starts_with("// passes:"));
        assert!(program.take_while(|line| *line != "}").filter(|line| !line.is_empty()).count() < 30, "{}", failed.out);
        assert_has(&replay(&sandbox, &failed.out).err, &[&guilty]);
    }
}

#[test]
fn the_bundled_passes_survive_the_fuzzer() {
    let sandbox = Sandbox::new();
    for passes in ["-O0", "-O1", "-O2", "-O3", "-Os", "--random"] {
        let outcome = opt(&sandbox, &format!("fuzz {passes} --count 60"));
        assert_eq!(outcome.code, Some(0), "{passes}: {}{}", outcome.out, outcome.err);
    }
}

#[test]
fn reduce_shrinks_the_module_and_the_pipeline() {
    let sandbox = sandbox();
    let reduced =
        sandbox.opt("reduce --load wrong.so --passes simplify-cfg,repeat(drops-traps,gvn),dce pays.ir").ok().out;
    assert!(reduced.starts_with("// passes: drops-traps\n") && reduced.matches("fn ").count() == 1, "{reduced}");
    sandbox.opt("reduce -dce pays.ir").refused(&["nothing to reduce"]);
    sandbox.opt("reduce pays.ir").refused(&["name the passes"]);

    let reduced = sandbox.opt(&format!("reduce pays.ir -- {OPT} --check --load wrong.so -drops-traps")).ok().out;
    assert!(reduced.len() < PAYS.len() / 2, "{reduced}");
    sandbox.opt(&format!("reduce pays.ir -- {OPT} -dce")).refused(&["succeeds on the input"]);
}

#[test]
fn a_pass_that_panics_or_breaks_the_ir_leaves_a_file_that_replays_it() {
    let sandbox = Sandbox::with_probes();
    for (pass, cause) in [("panics", "panicked"), ("breaks", "left invalid IR")] {
        let failed = opt(&sandbox, &format!("--load probes.so -dce -{pass} in.ir"));
        assert_has(&replay(&sandbox, &failed.err).err, &[pass, cause]);
    }
}

#[cfg(unix)]
#[test]
fn a_pass_that_dies_by_a_signal_is_named() {
    let sandbox = Sandbox::with_probes();
    let died = sandbox.opt("--load probes.so -aborts in.ir");
    assert_eq!(died.code, None);
    assert_has(&died.err, &["pass `aborts` of plugin probes", "SIGABRT"]);
    for jobs in ["-j1", "-j2"] {
        let overflowed = sandbox.opt(&format!("--load probes.so -recurses in.ir {jobs}"));
        assert_has(&overflowed.err, &["pass `recurses` of plugin probes", "a stack overflow"]);
    }
    assert_has(&sandbox.opt("fuzz --load probes.so -aborts --seed 17").err, &["`aborts`", "seed 17"]);
}
