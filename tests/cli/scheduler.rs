//! What runs, how often, and that the output depends on nothing else.

use serde_json::json;

use crate::{
    probing::keep_passes,
    support::{CALLS, Sandbox, assert_has, plugin},
};

#[test]
fn follow_ups_run_only_where_something_changed() {
    let sandbox = Sandbox::with_probes();
    assert_eq!(sandbox.probe("--passes grow-first,fill(grow,grow)").nops(), [1, 3, 3]);
    assert_eq!(sandbox.probe("--passes grow-first(grow)").nops(), [2, 0, 0]);
    assert_eq!(sandbox.probe("--passes fill(grow-first),fill(grow-first)").nops(), [2, 1, 1]);
}

#[test]
fn repeat_ends_at_convergence_or_at_one_of_its_limits() {
    let sandbox = Sandbox::with_probes();
    for (passes, nops, reason) in [
        ("fill<count=5>,repeat(shrink)", 0, ""),
        ("fill<count=50>,repeat<rounds=3>(shrink)", 47, "after round 3, as that is its limit"),
        ("fill<count=50>,repeat<min-gain=5>(shrink)", 49, "gained less than 5%"),
        ("repeat(grow)", 1, "still changed by `grow`"),
        ("fill<count=50>,repeat<min-gain=0,rounds=999,budget=3>(grow)", 52, "its budget is spent"),
    ] {
        // With a barrier it goes round the module, and without it round each function.
        for passes in [passes.into(), passes.replace(')', ",barrier)")] {
            let outcome = sandbox.probe(&format!("--explain --passes {passes}"));
            assert_has(&outcome.err, &[reason]);
            assert_eq!(outcome.err.contains("a repeat on"), !reason.is_empty());
            assert_eq!(outcome.nops(), [nops; 3], "{passes}");
        }
    }
}

#[test]
fn a_repeat_can_leave_out_functions_that_nothing_has_edited() {
    let sandbox = Sandbox::with_probes();
    let passes = |revisit| format!("--passes repeat<rounds=3,min-gain=0>(repeat<revisit={revisit}>(grow),grow-first)");
    assert_eq!(sandbox.probe(&passes(true)).nops(), [6, 3, 3]);
    assert_eq!(sandbox.probe(&passes(false)).nops(), [6, 1, 1]);
}

#[test]
fn passes_that_undo_each_other_end_and_are_named() {
    let sandbox = Sandbox::with_probes();
    for passes in ["repeat(fill,idle,drain)", "repeat<min-gain=0>(fill,drain)", "repeat(fill,barrier,drain)"] {
        let outcome = sandbox.probe(&format!("--explain --passes {passes}")).ok();
        assert_has(&outcome.err, &["`drain` and `fill` undo each other"]);
    }
}

#[test]
fn a_pass_is_skipped_until_something_that_it_sees_changes() {
    let sandbox = Sandbox::with_probes();
    assert_eq!(sandbox.runs("-idle -idle --passes barrier -idle", "idle"), 3);
    assert_eq!(sandbox.runs("-idle -grow-first -idle", "idle"), 4);
    assert_eq!(sandbox.runs("-fill<count=0> -fill<count=0> -fill", "fill"), 6);
    assert_eq!(sandbox.runs("-fill-to-all -grow-first -drain --passes barrier -fill-to-all", "fill-to-all"), 4);
    assert_eq!(sandbox.probe("-fill-to-all -grow-first -fill-to-all").nops(), [1, 1, 1]);
}

#[test]
fn a_level_runs_no_pass_body_on_a_module_that_has_converged() {
    let sandbox = Sandbox::new();
    let runs = |times: usize| {
        // Enough rounds for the level to converge; then each further one must be free.
        sandbox.opt(&format!("in.ir --stats --as-json=stats.json {}", "-O2 ".repeat(times))).ok();
        let json: serde_json::Value = serde_json::from_str(&sandbox.read("stats.json")).unwrap();
        json["stats"]["passes"].as_array().unwrap().iter().map(|pass| pass["runs"].as_u64().unwrap()).sum::<u64>()
    };
    assert!(runs(1) > 0);
    assert_eq!(runs(4), runs(3));
}

#[test]
fn analyses_run_on_demand_and_last_until_an_edit() {
    let sandbox = Sandbox::with_probes();
    assert_eq!(sandbox.runs("-idle", "nops"), 0);
    assert_eq!(sandbox.runs("-nops -tell -all-nops", "nops"), 3);
    assert_eq!(sandbox.runs("-tell -grow-first -tell", "nops"), 4);
    assert_eq!(sandbox.runs("-nops -make-constant -nops", "nops"), 6);
    assert_eq!(sandbox.runs("-stale-nops -grow -stale-nops", "stale-nops"), 3);
    assert_has(&sandbox.probe("-tell -fill<count=4> -tell").ok().err, &["warning: 0 [tell", "warning: 4 [tell"]);
}

#[test]
fn a_stale_analysis_is_caught_where_it_arises() {
    let sandbox = Sandbox::with_probes();
    sandbox.probe("-nops -fill -tell -fill-to-all -all-nops --verify-analyses").ok();
    for editor in ["fill", "grow-first"] {
        let outcome = sandbox.probe(&format!("-stale-nops -{editor} -drain --verify-analyses"));
        assert_has(&outcome.err, &["`stale-nops`", "stale result", "leaf_1", &format!("after `{editor}`")]);
        assert_eq!(outcome.code, Some(1));
    }
}

#[test]
fn only_the_text_sets_barriers() {
    let sandbox = Sandbox::with_probes();
    assert_eq!(sandbox.probe("--passes fill,barrier,fill-to-all").nops(), [3, 3, 3]);
    for extra in ["", "-verify", "--print-after all", "--bisect-limit 99", "--stats", "--report page.html"] {
        assert_eq!(sandbox.probe(&format!("-fill {extra} -fill-to-all")).nops(), [1, 1, 1], "{extra}");
    }
}

#[test]
fn a_pass_can_ask_for_callees_first() {
    let sandbox = Sandbox::with_probes();
    let (leaf, others) = CALLS.strip_prefix("script {").unwrap().split_once("\n\n").unwrap();
    sandbox.write("in.ir", format!("script {{\n{}{leaf}\n}}", others.trim_end().strip_suffix('}').unwrap()));
    assert_eq!(sandbox.probe("-outdo-callees").nops(), [2, 3, 1]);
}

#[test]
fn output_is_the_same_on_any_number_of_threads_and_when_watched() {
    let sandbox = Sandbox::with_probes();
    let leaf = CALLS.strip_prefix("script {").unwrap().split_once("\n\n").unwrap().0;
    let more: String = (0..60).map(|number| leaf.replace("fn leaf_1", &format!("entry fn other{number}"))).collect();
    sandbox.write("in.ir", CALLS.replacen("script {", &format!("script {{{more}\n"), 1));
    for passes in ["add-types,repeat(fill<count=4>,shrink),add-types", "O2"] {
        let run = |extra: &str| sandbox.opt(&format!("--load probes.so in.ir --passes {passes} {extra}")).ok().out;
        let expected = run("-j1");
        assert_has(&expected, &["other59"]);
        for extra in ["-j2", "-j7", "-j3 --print-changed", "--stats --explain --verify-analyses"] {
            assert_eq!(run(extra), expected, "{passes} {extra}");
        }
    }
}

#[test]
fn limits_leave_out_optimisations_but_never_a_mandatory_pass() {
    let sandbox = Sandbox::new();
    let passes = json!([{ "kind": "mandatory" }, {}, {}]);
    sandbox.variant("probes.so", &plugin("probes"), |manifest| keep_passes(manifest, passes));
    let bisected = sandbox.probe("-fill -grow -grow -fill --bisect-limit 4");
    assert_has(&bisected.err, &["ran 4 of 6", "`grow` on `leaf_1`"]);
    assert_eq!(bisected.nops(), [3, 2, 2]);
    assert_eq!(sandbox.probe("-grow -grow -fill -drain --bisect-limit 0").nops(), [1, 1, 1]);
    let timed = sandbox.probe("-grow -grow -fill -drain --time-limit 0");
    assert_has(&timed.err, &["time limit"]);
    assert_eq!(timed.nops(), [1, 1, 1]);
    assert_eq!(sandbox.probe("-grow -grow --time-limit 600").nops(), [2, 2, 2]);
}
