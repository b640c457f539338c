use crate::sandbox::{Sandbox, files_in};

#[test]
fn sizes_are_those_of_real_builds() {
    let sandbox = Sandbox::new();
    let report = sandbox.succeeds("compare --json bank/counter client").json();
    let file = "bank/counter/out/release/counter.bin";
    sandbox.succeeds("build --release -p bank/counter");
    assert_eq!(report["packages"][0]["size"]["ours"], sandbox.read(file).len());
    forc_pkg::build_with_options(&sandbox.stock_options("bank/counter"), None).unwrap();
    assert_eq!(report["packages"][0]["size"]["baseline"], sandbox.read(file).len());

    let main = &report["packages"][1]["runs"][0];
    assert_eq!((&main["name"], &main["outcome"]["ours"]), (&"main".into(), &"return 50".into()));
    assert!(main["charges"]["baseline"]["storage"].as_u64().unwrap() > 700);
    assert_eq!((&report["summary"]["runs"], &report["summary"]["different"]), (&4.into(), &0.into()));
}

#[test]
fn a_last_call_costs_the_same_whatever_came_before() {
    let sandbox = Sandbox::new();
    let one_call = "#[test]\nfn one_call() { let _ = abi(Counter, CONTRACT_ID).add(3); }";
    sandbox.append("bank/counter/src/main.sw", one_call);
    let gas = |flag: &str| {
        let report = sandbox.succeeds(&format!("compare --json {flag} bank/counter")).json();
        [0, 2].map(|test| report["packages"][0]["runs"][test]["gas"]["baseline"].as_u64().unwrap())
    };
    let ([second_of_two, only], [_, whole_test]) = (gas("--last-call"), gas(""));
    assert_eq!(second_of_two, only);
    assert!(1500 < only && only < whole_test);
}

#[test]
fn a_kept_trap_and_padding_are_listed_apart_with_evidence() {
    let output = Sandbox::new().succeeds("compare -O0 allowances");
    output.says("traps kept: 1; unwritten bytes: 1; addresses: 0; differences: 0");
    output.says("our build traps in `sub").says("allowances/src/main.sw:28");
    output.says("differing bytes change with what the stack held");
}

#[test]
fn a_logged_address_is_listed_apart() {
    let sandbox = Sandbox::new();
    sandbox.package("address", "script;\nfn top() -> u64 { asm() { sp: u64 } }\nfn main() { __log(top()); }");
    sandbox.succeeds("compare -O0 address").says("addresses: 1; differences: 0").says("move with memory");
}

#[test]
fn the_interpreter_is_held_against_the_vm() {
    let output = Sandbox::new().succeeds("compare --against-interpreter bank/interface client");
    output.says("agrees with the FuelVM on 2 of 2 runs that call no contract").says("not interpreted: client::main");
}

#[test]
fn every_kind_of_difference_fails() {
    // The gas that is left differs between any two builds of different cost.
    let leaks = [
        "__log(gas())",
        "if __gt(gas(), 0) { __revert(gas()); }",
        "let _ = __state_store_word(KEY, gas())",
        "if __gt(gas(), 0) { return gas(); }",
    ];
    for (leak, evidence) in leaks.into_iter().zip(["is log", "ours:     revert", "is slot", "is return"]) {
        let sandbox = Sandbox::new();
        let source = format!(
            "contract;
            const KEY: b256 = 0x{:064x};
            fn gas() -> u64 {{ asm() {{ ggas: u64 }} }}
            abi Leak {{ #[storage(write)] fn leak() -> u64; }}
            impl Leak for Contract {{ #[storage(write)] fn leak() -> u64 {{ {leak}; 0 }} }}
            #[test] fn leaks() {{ let _ = abi(Leak, CONTRACT_ID).leak(); }}",
            1
        );
        sandbox.package("leaky", &source);
        sandbox.fails("compare -O0 leaky", "differences: 1").says(evidence);
        sandbox.succeeds("compare -O0 --baseline O0 leaky").says("differences: 0");
    }
}

#[test]
fn the_cache_follows_the_sources_of_dependencies() {
    let sandbox = Sandbox::new();
    let compare = "compare -v --cache-dir cache client";
    let first = sandbox.succeeds(compare);
    first.says("Compiling");
    let second = sandbox.succeeds(compare);
    assert!(!second.text.contains("Compiling"));
    assert_eq!(first.stdout, second.stdout);

    let files = files_in(&sandbox.path("cache")).len();
    sandbox.edit("bank/counter/src/main.sw", "u64 = 40", "u64 = 60");
    let report = sandbox.succeeds("compare --json --cache-dir cache client").json();
    assert_eq!(report["packages"][0]["runs"][0]["outcome"]["baseline"], "return 70");
    assert_eq!(files_in(&sandbox.path("cache")).len(), files);
}

#[test]
fn a_script_gets_its_data() {
    let sandbox = Sandbox::new();
    sandbox.package("double", "script;\nfn main(n: u64) -> u64 { __mul(n, 2) }");
    let report = sandbox.succeeds("compare --json --no-cache --script-data double=0000000000000015 double").json();
    assert_eq!(report["packages"][0]["runs"][0]["outcome"]["ours"], "return 42");
    assert!(!sandbox.path("home/.forc/opt-cache").exists());
}

#[test]
fn one_broken_package_fails_the_run_and_the_rest_are_measured() {
    let sandbox = Sandbox::new();
    sandbox.package("broken", "script;\nfn main() -> u64 { missing }");
    let output = sandbox.fails("compare --size-only broken bank/gate", "1 of 2 packages");
    output.says("Failed to compile broken").says("\ngate ").says("nothing was run");
}

#[test]
fn a_slot_that_only_padding_changes_is_listed_apart() {
    Sandbox::new()
        .succeeds("compare -O2 --baseline O0 padded-slot")
        .says("unwritten bytes: 1; addresses: 0; differences: 0");
}
