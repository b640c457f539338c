use forc_test::{BuiltTests, GasCostsSource, TestRunnerCount, Tested};

use crate::sandbox::Sandbox;

#[test]
fn a_workspace_and_its_contracts_are_tested() {
    let sandbox = Sandbox::new();
    let line = forc_util::Regex::new(r"test stops_at_the_limit \.\.\. ok \(\S+s, \d+ gas\)").unwrap();
    for profile in ["", "--release", "-Os"] {
        let output = sandbox.succeeds(&format!("test -p bank --logs {profile}"));
        output.says("Running 4 tests, filtered 0 tests").says("tested -- counter");
        output.says("Added { amount: 3, total: 45 }");
        assert!(line.is_match(&output.text), "{}", output.text);
    }
}

#[test]
fn configurables_are_decoded_before_a_method_runs() {
    let sandbox = Sandbox::new();
    for level in ["-O0", "-O1", "-O2", "-O3", "-Os"] {
        sandbox.succeeds(&format!("test -p scale {level}")).says("1 passed");
    }
}

#[test]
fn a_contract_dependency_is_installed_under_its_salted_id() {
    let sandbox = Sandbox::new();
    sandbox.edit("client/Forc.toml", "counter\" }", &format!("counter\", salt = \"0x{:064x}\" }}", 9));
    sandbox.succeeds("test -p client").says("test calls_its_dependency ... ok");
}

#[test]
fn a_filter_chooses_tests() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("test -p bank/interface equal_numbers").says("2 passed");
    sandbox
        .succeeds("test -p bank/interface --filter-exact equal_numbers_pass")
        .says("Running 1 test, filtered 1 test");
}

#[test]
fn a_failure_has_forcs_exit_code_and_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.edit("bank/interface/src/main.sw", "expect(3, 3)", "expect(255, 3)");
    let output = sandbox.fails("test -p bank/interface", "test equal_numbers_pass ... FAILED");
    output.says("revert code: ff").says("1 passed; 1 failed");
    assert_eq!(output.code, Some(101));
    sandbox.fails("test -p allowances unused", "VM trap:       ArithmeticOverflow");
}

#[test]
fn tests_of_one_name_in_two_modules_stay_apart() {
    let sandbox = Sandbox::new();
    sandbox.package("twins", "library;\nmod other;\n#[test]\nfn twin() {}\n");
    sandbox.write("twins/src/other.sw", "library;\n#[test(should_revert = \"8\")]\nfn twin() { __revert(8) }\n");
    sandbox.succeeds("test -p twins --release").says("2 passed");
    sandbox.succeeds("compare twins").says("tests passed: 2 of 2");
}

#[test]
fn our_vm_driver_charges_the_gas_that_forc_test_does() {
    let sandbox = Sandbox::new();
    let options = sandbox.stock_options("scale").include_tests(true);
    let plan = forc_pkg::BuildPlan::from_pkg_opts(&options.pkg).unwrap();
    let built = BuiltTests::from_built(forc_pkg::build_with_options(&options, None).unwrap(), &plan).unwrap();
    let costs = GasCostsSource::BuiltIn.provide_gas_costs().unwrap();
    let Ok(Tested::Package(stock)) = built.run(TestRunnerCount::Auto, None, costs, Default::default()) else {
        panic!("forc-test did not run the package");
    };
    let report = sandbox.succeeds("compare --json scale").json();
    let runs = report["packages"][0]["runs"].as_array().unwrap();
    let measured: Vec<_> = runs.iter().map(|run| run["gas"]["baseline"].as_u64().unwrap()).collect();
    assert!(stock.tests.len() == 1 && stock.tests_passed());
    assert_eq!(measured, stock.tests.iter().map(|test| test.gas_used).collect::<Vec<_>>());
}
