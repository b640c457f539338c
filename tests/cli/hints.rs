//! Outside passes find their place in a level.

use serde_json::{Value, json};

use crate::{
    probing::keep_passes,
    support::{Outcome, Sandbox, assert_has, plugin},
};

const LEVEL: &str = "O2=(stage<early>,stage<peephole>(gvn(),dce()),stage<last>),O1=(stage<last>)";

/// Plans with `fill`, `drain`, `grow` and `shrink`, as many as there are `hints`.
fn plan(hints: Value, args: &str) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.variant("hinted.so", &plugin("probes"), |manifest| keep_passes(manifest, hints));
    sandbox.opt(&format!("--load hinted.so --passes {LEVEL} {args} --explain --print-pipeline")).ok()
}

fn joining(stage: &str, before: &[&str], after: &[&str]) -> Value {
    json!({ "stage": stage, "levels": ["O2"], "before": before, "after": after })
}

#[test]
fn the_example_joins_the_levels_that_it_asks_for() {
    let (sandbox, load) = (Sandbox::new(), format!("--load {}", plugin("mypass").display()));
    assert_has(&sandbox.opt(&format!("{load} -O2 --explain in.ir")).ok().err, &["joins O2 at the stage `last`"]);
    assert_has(&sandbox.opt(&format!("{load} -O0 in.ir")).ok().err, &["note: `mypass`", "never ran"]);
    let alone = sandbox.opt(&format!("{load} -mypass in.ir -o once.ir")).ok();
    assert_eq!(alone.err, "");
    assert_has(&sandbox.opt(&format!("{load} -mypass once.ir")).ok().err, &["note: `mypass` changed nothing"]);
}

#[test]
fn hints_place_a_pass_in_its_stage() {
    let hints = json!([
        joining("peephole", &["dce"], &["gvn"]),
        joining("early", &[], &[]),
        joining("peephole", &["@nops"], &[])
    ]);
    let outcome = plan(hints.clone(), "-O2");
    assert_eq!(outcome.out, "drain,gvn,grow,fill,dce\n");
    assert_has(&outcome.err, &["joins O2 at the stage `peephole`", "`fill` before `dce`", "`grow` before `@nops`"]);
    assert_eq!(plan(hints.clone(), "-O2 --skip fill,gvn").out, "drain,dce,grow\n");
    assert_eq!(plan(hints.clone(), "-O1").out, "\n");
    assert_eq!(plan(hints, "-dce -fill -grow").out, "dce,fill,grow\n");
}

#[test]
fn hints_order_a_category() {
    assert_eq!(plan(json!([{}, {}]), "-@nops").out, "drain,fill\n");
    assert_eq!(plan(json!([{}, { "after": ["fill"] }]), "-@nops").out, "fill,drain\n");
}

#[test]
fn hints_that_cannot_hold_are_dropped_with_a_reason() {
    let hints = [
        joining("last", &["drain", "absent"], &[]),
        joining("last", &["fill"], &[]),
        joining("peephole", &["gvn"], &["dce"]),
        joining("someday", &[], &[]),
    ];
    let outcome = plan(json!(hints), "-O2");
    assert_eq!(outcome.out, "grow,gvn,dce,drain,fill\n");
    for dropped in [
        "`fill` before `drain`: it would make a cycle",
        "`fill` before `absent`: no such pass",
        "`grow` after `dce`: it would make a cycle",
        "`shrink` joins `someday`: O2 has no such stage",
    ] {
        assert_has(&outcome.err, &[&format!("dropped hint: {dropped}")]);
    }
}

#[test]
fn follow_ups_are_added_in_levels_only_and_each_once() {
    let first = json!({ "stage": "early", "levels": ["O2"], "followed_by": ["drain", "absent"] });
    let hints = json!([first, { "followed_by": ["grow", "fill"] }, { "followed_by": ["drain"] }]);
    assert_eq!(plan(hints.clone(), "-O2").out, "fill(drain,grow),gvn,dce\n");
    assert_eq!(plan(hints.clone(), "-O2 --skip drain").out, "fill,gvn,dce\n");
    assert_eq!(plan(hints, "-fill").out, "fill\n");
}
