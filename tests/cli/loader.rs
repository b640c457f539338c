//! Finding plugins, and refusing those that cannot be used. Every file here is a real library.

use std::fs;

use serde_json::json;
use swayopt::plugins::ABI_VERSION;

use crate::{
    probing::keep_passes,
    support::{OPT, Sandbox, assert_has, library_name, plugin, run},
};

#[test]
fn the_example_plugin_runs_by_its_bare_name() {
    let sandbox = Sandbox::new();
    fs::copy(plugin("mypass"), sandbox.path("libmypass.so")).unwrap();
    for args in ["--load libmypass.so -mypass in.ir", "-mypass in.ir --load=libmypass.so"] {
        assert_has(&sandbox.opt(args).ok().out, &["cmp lt"]);
    }
    sandbox.opt("-mypass in.ir").refused(&["unknown pass `-mypass`"]);
}

#[test]
fn bundled_passes_have_no_fallback() {
    let sandbox = Sandbox::new();
    sandbox.opt("-dce in.ir").ok();
    sandbox.opt("--no-bundled-plugins -dce in.ir").refused(&["unknown pass `-dce`"]);
}

#[test]
fn folders_and_the_search_path_are_read_but_never_the_current_folder() {
    let (sandbox, name) = (Sandbox::new(), library_name("mypass"));
    let library = fs::read(plugin("mypass")).unwrap();
    sandbox.write(&name, &library);
    sandbox.write(&format!("more/{name}"), &library);
    sandbox.write("more/notes.txt", "not a library");
    let with_path = |path: &str, args: &[&str]| run(sandbox.command(OPT).env("SWAYOPT_PLUGIN_PATH", path).args(args));

    sandbox.opt("--plugin-dir more -mypass in.ir").ok();
    sandbox.opt(&format!("--plugin-dir more --load more/{name} -mypass in.ir")).ok();
    sandbox.opt("--plugin-dir absent in.ir").refused(&["absent"]);
    with_path("absent:more", &["-mypass", "in.ir"]).ok();
    with_path("::", &["-mypass", "in.ir"]).refused(&["unknown pass"]);
    let listed = with_path("more", &["--list-plugins"]).ok().out;
    assert_has(&listed, &[&format!("more/{name}"), "0.1.0", ABI_VERSION, "swayopt-lowering", "(bundled)"]);

    // What is merely there joins no level, so that the command alone decides the output.
    assert!(!with_path("more", &["-O2", "--print-pipeline"]).ok().out.contains("mypass"));
    assert_has(&with_path("more", &["-O2", "--enlist", "mypass", "--print-pipeline"]).ok().out, &["mypass"]);
    with_path("more", &["--enlist", "mypas", "in.ir"]).refused(&["did you mean `mypass`"]);
}

#[test]
fn files_that_are_no_plugins_are_refused() {
    let sandbox = Sandbox::new();
    let library = fs::read(plugin("mypass")).unwrap();
    sandbox.write("empty.so", "");
    sandbox.write("half.so", &library[..library.len() / 2]);
    sandbox.write("almost.so", &library[..library.len() - 1]);
    let mut plain = library.clone();
    for at in memchr::memmem::find_iter(&library, b".swayopt\0") {
        plain[at + 1] = b'x';
    }
    sandbox.write("plain.so", plain);
    let mut rootless = library.clone();
    for at in memchr::memmem::find_iter(&library, b"SWAYOPT_ROOT") {
        rootless[at] = b'X';
    }
    sandbox.write("rootless.so", rootless);

    for (file, cause) in [
        ("absent.so", "No such file"),
        ("in.ir", "not a shared library"),
        ("empty.so", "not a shared library"),
        (".", "not a shared library"),
        ("plain.so", "not a swayopt plugin"),
        ("half.so", "truncated"),
        ("almost.so", "truncated"),
        ("rootless.so", "SWAYOPT_ROOT"),
    ] {
        sandbox.opt(&format!("--load {file} -mypass in.ir")).refused(&[file, cause]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn another_architecture_is_refused() {
    const MACHINE_OFFSET: usize = 18;
    let (sandbox, mut library) = (Sandbox::new(), fs::read(plugin("mypass")).unwrap());
    library[MACHINE_OFFSET..][..2].copy_from_slice(&object::elf::EM_PPC64.to_le_bytes());
    sandbox.write("other.so", library);
    sandbox.opt("--load other.so in.ir").refused(&["other.so", "another architecture", "powerpc64"]);
}

#[test]
fn a_plugin_is_opened_only_when_needed_and_may_have_its_own_allocator() {
    let sandbox = Sandbox::new();
    fs::copy(plugin("foreign"), sandbox.path("foreign.so")).unwrap();
    for args in ["--list-passes", "-dce in.ir"] {
        assert!(!sandbox.opt(&format!("--load foreign.so {args}")).ok().err.contains("constructor"));
    }
    let outcome = sandbox.opt("--load foreign.so -foreign -dce in.ir");
    assert_has(&outcome.err, &["the constructor ran"]);
    assert_has(&outcome.ok().out, &["fn copy_of_2_instructions"]);
}

#[test]
fn other_versions_are_refused_before_any_code_runs() {
    let sandbox = Sandbox::new();
    for (abi, remedy) in [("1.99.0", "update swayopt"), ("2.0.0", "update swayopt"), ("0.9.0", "rebuild it")] {
        // Another version may have changed the rest of the manifest.
        sandbox.variant("other.so", &plugin("foreign"), |manifest| *manifest = json!({ "abi": abi, "new": [] }));
        sandbox.opt("--load other.so -foreign in.ir").refused(&["other.so", abi, ABI_VERSION, remedy]);
    }
    sandbox.variant("other.so", &plugin("foreign"), |manifest| manifest["needs"] = json!([["swayopt", ">=9"]]));
    sandbox.opt("--load other.so -foreign in.ir").refused(&["needs swayopt >=9", env!("CARGO_PKG_VERSION")]);
}

#[test]
fn a_plugin_can_need_a_range_of_another() {
    let sandbox = Sandbox::new();
    let needing = |needs| {
        sandbox.variant("needy.so", &plugin("probes"), |manifest| {
            keep_passes(manifest, json!([{}]));
            manifest["needs"] = json!([needs]);
        });
        sandbox.opt("--load needy.so -fill in.ir")
    };
    needing(["swayopt-analyses", "0.1"]).ok();
    needing(["swayopt-analyses", "^7"]).refused(&["needy.so", "swayopt-analyses ^7", "0.1.0 is loaded"]);
    needing(["absent", "1"]).refused(&["absent", "not loaded"]);
    needing(["absent", "soon"]).refused(&["manifest is invalid", "absent"]);
}

#[test]
fn bad_descriptors_are_refused() {
    let sandbox = Sandbox::new();
    let analysis = |name, required| json!({ "name": name, "kind": "analysis", "requires": [required] });
    for (passes, parts) in [
        (json!([{ "name": "dce" }]), &["two passes", "dce", "swayopt-cleanup", "bad.so"][..]),
        (json!([{ "name": "a-b" }, { "aliases": ["a_b"] }]), &["two passes"]),
        (json!([{ "requires": ["absent"] }]), &["`fill`", "`absent`", "no plugin provides"]),
        (json!([{ "requires": ["dce"] }]), &["`fill`", "`dce`", "transformation"]),
        (json!([analysis("a", "b"), analysis("b", "a")]), &["circular", "a -> b -> a"]),
        (json!([{ "name": "repeat" }]), &["bad.so", "`repeat`"]),
        (json!([{ "name": "a,b" }]), &["bad.so", "not a name"]),
    ] {
        sandbox.variant("bad.so", &plugin("probes"), |manifest| keep_passes(manifest, passes));
        sandbox.opt("--load bad.so in.ir").refused(parts);
    }
}

#[test]
fn a_faulty_pass_is_named_and_the_output_is_left_alone() {
    let sandbox = Sandbox::with_probes();
    sandbox.write("out.ir", "as it was");
    for (pass, parts) in [
        ("panics", ["panicked", "on purpose", "leaf_1"]),
        ("fails", ["failed", "on purpose", "leaf_1"]),
        ("breaks", ["invalid IR", "to end in", "leaf_1"]),
        ("erases-callee", ["invalid IR", "erased", "middle_2"]),
        ("invents", ["failed", "does not exist", "leaf_1"]),
        ("snoops", ["`nops`", "`requires`", "leaf_1"]),
        ("peeks", ["failed", "scope", "function `"]),
    ] {
        for jobs in [1, 3] {
            let outcome = sandbox.probe(&format!("-fill -{pass} -drain -o out.ir -j{jobs}"));
            assert_eq!((outcome.code, &*sandbox.read("out.ir")), (Some(1), "as it was"));
            let line = outcome.err.lines().next().unwrap();
            assert_has(line, &[&format!("pass `{pass}` of plugin probes"), "probes.so"]);
            assert_has(line, &parts);
        }
    }
}

#[test]
fn a_reader_of_another_schema_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.variant("probes.so", &plugin("probes"), |manifest| {
        let passes = manifest["passes"].as_array_mut().unwrap();
        passes.iter_mut().find(|pass| pass["name"] == "nops").unwrap()["schema"] = json!(1);
    });
    assert_has(&sandbox.probe("-tell").err, &["`tell`", "another version of the analysis `nops`"]);
}
