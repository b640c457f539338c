//! The example plugins do what their documentation says.

use std::fs;

use crate::support::{Sandbox, assert_has, plugin};

fn sandbox(packages: &[&str], ir: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    packages
        .iter()
        .for_each(|package| sandbox.write(&format!("plugins/{package}.so"), fs::read(plugin(package)).unwrap()));
    sandbox.write("in.ir", ir);
    sandbox
}

#[test]
fn stack_limit_counts_the_deepest_chain_of_calls() {
    let function = |head: &str, words: u32, calls: &str| {
        format!("{head}() -> () {{\nlocal [u64; {words}] frame\nentry():\n{calls}\nv0 = const unit ()\nret () v0\n}}\n")
    };
    let main = function("entry fn main", 1, "v1 = call large()\nv2 = call small()");
    let ir = |last_calls| {
        format!("script {{\n{main}{}{}}}", function("fn large", 10, ""), function("fn small", 2, last_calls))
    };
    let sandbox = sandbox(&["stack-usage", "stack-limit"], &ir(""));
    sandbox.opt("--plugin-dir plugins -stack-limit<bytes=88> in.ir").ok();
    assert_has(&sandbox.opt("--plugin-dir plugins -stack-limit<bytes=87> in.ir").err, &["`main` can use 88 bytes"]);
    sandbox.write("in.ir", ir("v1 = call small()"));
    assert_has(&sandbox.opt("--plugin-dir plugins -stack-limit in.ir").err, &["can recurse"]);
}

/// Each line of the source is 10 bytes long, so `!N` is a span on line N.
fn with_source(sandbox: &Sandbox, ir: &str) {
    sandbox.write("main.sw", "some code\n".repeat(9));
    let spans: String =
        (1..9).map(|line| format!("!{line} = span !0 {} {}\n", 10 * line - 10, 10 * line - 1)).collect();
    sandbox.write("in.ir", format!("{ir}\n!0 = \"main.sw\"\n{spans}"));
}

#[test]
fn the_lint_reports_a_write_after_a_call_at_its_source_line() {
    let sandbox = sandbox(&["reentrancy-lint"], "");
    with_source(
        &sandbox,
        "contract {
        fn pay(at: __ptr b256) -> () {
            entry(at: __ptr b256):
            v0 = const u64 0
            v1 = asm(to: at, coins: v0) -> () {
                call to coins to coins
            }
            ret () v1
        }
        fn save(at: __ptr b256) -> bool {
            entry(at: __ptr b256):
            v0 = const u64 0
            v1 = state_store_word v0, key at, !1
            ret bool v1
        }
        entry fn withdraw(at: __ptr b256) -> bool {
            entry(at: __ptr b256):
            v0 = call save(at), !2
            cbr v0, paying(), not_paying()
            paying():
            v1 = call pay(at), !3
            br after()
            not_paying():
            v2 = call save(at), !4
            br after()
            after():
            v3 = call save(at), !5
            ret bool v3
        }
        }",
    );
    let linted = sandbox.opt("--plugin-dir plugins -O0 in.ir").ok();
    assert_eq!(linted.err.lines().count(), 1, "{}", linted.err);
    assert_has(&linted.err, &["main.sw:5:1: warning: storage is written after a call", "`withdraw`"]);
    assert_eq!(linted.out, sandbox.opt("-O0 in.ir").ok().out);
}

#[test]
fn coverage_reports_the_blocks_that_no_run_reached() {
    let sandbox = sandbox(&["block-coverage"], "");
    with_source(
        &sandbox,
        "script {
        entry fn main(choice: bool) -> bool, !1 {
            entry(choice: bool):
            cbr choice, yes(), no(), !2
            yes():
            ret bool choice, !3
            no():
            ret bool choice, !4
        }
        }",
    );
    let run =
        |choice| sandbox.opt(&format!("--plugin-dir plugins -block-coverage -O2 --run in.ir --arg {choice}")).ok().out;
    let report = |log: String| {
        sandbox.write("run.log", log);
        let warnings = sandbox.opt("--plugin-dir plugins -uncovered-blocks in.ir").ok().err;
        warnings.lines().filter_map(|line| Some(line.split_once(": warning")?.0.to_owned())).collect::<Vec<_>>()
    };
    assert_eq!(report(String::new()), ["main.sw:1:1"]);
    assert_eq!(report(run(true)), ["main.sw:4:1"]);
    assert_eq!(report(run(true) + &run(false)), [""; 0]);
}
