use crate::sandbox::Sandbox;

#[test]
fn a_tuned_pipeline_is_better_and_a_manifest_can_keep_it() {
    let sandbox = Sandbox::new();
    let size = |passes: &str| {
        let report = sandbox.succeeds(&format!("compare --json scale {passes}")).json();
        report["packages"][0]["size"]["ours"].as_u64().unwrap()
    };
    let tuned = sandbox.succeeds("tune scale -O0 --goal size --trials 60").stdout;
    assert!(!sandbox.path("scale/out").exists());
    sandbox.append("scale/Forc.toml", &format!("[project.metadata.opt]\npasses = '''\n{tuned}'''\n"));
    let (before, after) = (size("-O0"), size(""));
    assert!(after < before, "{tuned}");
    let claim = format!("size {:+.2}%", 100.0 * (after as f64 / before as f64 - 1.0));
    assert!(tuned.contains(&claim), "{claim} is not in:\n{tuned}");
}

#[test]
fn a_package_that_cannot_be_checked_is_left_out_of_tuning() {
    let sandbox = Sandbox::new();
    // The interpreter has no program counter.
    sandbox.package("position", "script;\nfn main() -> u64 { asm() { pc: u64 } }");
    let tune = |packages: &str| format!("tune {packages} -O0 --goal size --trials 20");
    let both = sandbox.succeeds(&tune("position scale"));
    both.says("`position` is left out");
    assert_eq!(both.stdout, sandbox.succeeds(&tune("scale")).stdout);
    sandbox.fails(&tune("position"), "no package can be checked");
}

#[test]
fn gas_is_not_tuned_without_something_to_run() {
    Sandbox::new().fails("tune bank/gate", "--goal size");
}

#[test]
fn the_timed_stock_passes_are_those_of_a_release_build() {
    let sandbox = Sandbox::new();
    let packages = "scale bank/counter";
    let timed = sandbox.succeeds(&format!("speed --json --runs 1 {packages}")).json();
    let compared = sandbox.succeeds(&format!("compare --json --size-only {packages}")).json();
    for package in 0..2 {
        let size = &compared["packages"][package]["size"];
        assert_eq!(timed[package]["stock"]["bytes"], size["baseline"]);
        assert_eq!(timed[package]["level"]["bytes"], size["ours"]);
    }
}
