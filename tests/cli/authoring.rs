//! `opt new`, `test`, `inspect`, `install` and `uninstall`. `tests/tutorial.py` builds and uses a new crate.

use std::fs;

use crate::support::{CALLS, Sandbox, assert_has, plugin};

fn with_plugins(packages: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    packages.iter().for_each(|package| sandbox.write(&format!("{package}.so"), fs::read(plugin(package)).unwrap()));
    sandbox
}

#[test]
fn new_refuses_a_bad_name_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    sandbox.opt("new 2fast").refused(&["cannot name a pass"]);
    sandbox.opt("new simplify_cfg").refused(&["already means something"]);
    sandbox.write("mine/src/lib.rs", "my work");
    sandbox.opt("new mine").refused(&["cannot create mine"]);
    assert_eq!(sandbox.read("mine/src/lib.rs"), "my work");

    sandbox.opt("new deep/er/my-pass").ok();
    assert_has(&sandbox.read("deep/er/my-pass/src/lib.rs"), &["\"my-pass\""]);
    assert_has(&sandbox.read("deep/er/my-pass/swayopt-plugin/src/export.rs"), &["macro_rules! export_passes"]);
}

#[test]
fn test_compares_the_outcome_and_the_text() {
    let sandbox = with_plugins(&["mypass"]);
    let failure = || {
        let outcome = sandbox.opt("test --load mypass.so cases");
        assert_eq!(outcome.code, Some(1));
        outcome.err
    };
    sandbox.write("cases/notes.txt", "");
    assert_has(&failure(), &["no `.ir` file"]);
    sandbox.write("cases/swap.ir", format!("// passes: mypass\n// expect: return 1\n{CALLS}"));
    assert_has(&failure(), &["cannot read cases/swap.out", "--update"]);
    sandbox.opt("test --load mypass.so --update cases").ok();
    sandbox.opt("test --load mypass.so cases").ok();
    sandbox.write("cases/swap.ir", format!("// passes: dce\n// expect: return 1\n{CALLS}"));
    assert_has(&failure(), &["-        v1 = cmp lt", "+        v1 = cmp gt"]);
    sandbox.write("cases/swap.ir", format!("// passes: mypass\n// expect: return 0\n{CALLS}"));
    assert_has(&failure(), &["expected `return 0`, found `return 1`"]);
}

#[test]
fn inspect_shows_the_manifest_even_of_a_refused_plugin() {
    let sandbox = with_plugins(&["mypass", "stack-limit"]);
    assert_has(&sandbox.opt("inspect mypass.so").ok().out, &["mypass 0.1.0", "function pass", "`last`", "accepts it"]);
    sandbox.variant("later.so", &plugin("mypass"), |manifest| manifest["abi"] = "9.0.0".into());
    for (file, shown, reason) in
        [("later.so", "ABI 9.0.0", "newer than"), ("stack-limit.so", "option bytes", "stack-usage")]
    {
        let refused = sandbox.opt(&format!("inspect {file}"));
        assert_eq!(refused.code, Some(1));
        assert_has(&refused.out, &[shown]);
        assert_has(&refused.err, &["refuses it", reason]);
    }
    sandbox.opt("inspect in.ir").refused(&["not a shared library"]);
}

#[test]
fn an_installed_plugin_is_available_but_joins_no_level_unasked() {
    let sandbox = with_plugins(&["mypass"]);
    let before = sandbox.opt("-O2 --print-pipeline").ok().out;
    sandbox.opt("install mypass.so").ok();
    sandbox.opt("install mypass.so").ok();
    fs::remove_file(sandbox.path("mypass.so")).unwrap();
    assert_has(&sandbox.opt("-mypass in.ir").ok().out, &["cmp lt"]);
    assert_eq!(sandbox.opt("-O2 --print-pipeline").ok().out, before);
    assert_has(&sandbox.opt("-O2 --enlist mypass --print-pipeline").ok().out, &["mypass"]);
    sandbox.opt("uninstall mypass").ok();
    sandbox.opt("-mypass in.ir").refused(&["mypass"]);
    sandbox.opt("uninstall mypass").refused(&["no plugin `mypass`"]);
    sandbox.opt("uninstall ../mypass").refused(&["not the name of a plugin"]);
}

#[test]
fn installing_and_uninstalling_never_leave_a_set_that_cannot_load() {
    let sandbox = with_plugins(&["stack-usage", "stack-limit"]);
    sandbox.opt("install in.ir").refused(&["not a shared library"]);
    sandbox.opt("install stack-limit.so").refused(&["stack-usage"]);
    sandbox.opt("install stack-usage.so").ok();
    let installed = sandbox.opt("install stack-limit.so").ok().out;
    sandbox.opt("uninstall stack-usage").refused(&["another plugin needs", "stack-limit"]);

    // A damaged plugin stops every run, but can still be removed.
    fs::write(installed.lines().next().unwrap().split_once(" as ").unwrap().1, "damaged").unwrap();
    sandbox.opt("-dce in.ir").refused(&["not a shared library"]);
    sandbox.opt("uninstall stack-limit").ok();
    sandbox.opt("-dce in.ir").ok();
}
