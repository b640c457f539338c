use crate::sandbox::Sandbox;

fn script(body: &str) -> String {
    format!(
        "script {{\n entry fn main() -> u64 {{\n entry():\n zero = const u64 0\n seven = const u64 7\n{body}\n }}\n}}\n"
    )
}

#[test]
fn the_last_line_gives_the_outcome_with_gas_and_size() {
    let sandbox = Sandbox::new();
    for (body, outcome) in [
        ("ret u64 seven", "return 7 ("),
        ("revert seven", "revert 7 ("),
        ("low = sub zero, seven\n ret u64 zero", "trap ArithmeticOverflow ("),
        ("heap = alloc u8 x seven\n retd heap seven", "return-data 0x00000000000000 ("),
    ] {
        sandbox.write("script.ir", script(body));
        let output = sandbox.succeeds("run script.ir").stdout;
        assert!(output.starts_with(outcome) && output.ends_with(" bytes)\n"), "{output}");
    }
    sandbox.succeeds("run script.ir --asm final").says("aloc $r0");
}

#[test]
fn the_ir_of_a_package_runs_as_the_package_does() {
    let sandbox = Sandbox::new();
    sandbox.package("double", "script;\nfn twice(n: u64) -> u64 { __mul(n, 2) }\nfn main(n: u64) -> u64 { twice(n) }");
    let unoptimised = sandbox.succeeds("ir -p double").stdout;
    assert!(unoptimised.starts_with("script {") && unoptimised.contains("call twice"));
    sandbox.write("double.ir", unoptimised);
    sandbox.succeeds("run -O2 double.ir --script-data 0000000000000015").says("return 42 (");

    sandbox.succeeds("ir --tests -p bank/interface -o tests.ir");
    sandbox.fails("run tests.ir", "is not a script");
    sandbox.succeeds("run tests.ir --entry unequal_numbers_revert").says("revert 4 (");
    sandbox.fails("ir -p bank", "this is a workspace");
}

#[test]
fn ir_can_stop_before_a_pass_and_keep_one_function() {
    let sandbox = Sandbox::new();
    let early = sandbox.succeeds("ir --tests -p allowances --stop-before check-target").stdout;
    assert!(!early.contains("init_aggr") && early.contains("fn padding"));
    let one = sandbox.succeeds("ir --tests -p allowances --extract dirty_the_stack").stdout;
    assert!(one.contains("init_aggr") && one.contains("fn opaque") && !one.contains("fn padding"));
}

#[test]
fn generated_programs_agree_with_the_vm() {
    let sandbox = Sandbox::new();
    for level in ["-O0", "-O2", "-Os"] {
        sandbox.succeeds(&format!("fuzz {level} --count 40")).says("40 programs").says(" 0 failures");
    }
}

#[test]
fn a_run_that_the_interpreter_contradicts_fails() {
    let sandbox = Sandbox::new();
    // The VM has a limit on receipts, which the interpreter does not know.
    let body = "br again(zero)\n again(n: u64):\n one = const u64 1\n limit = const u64 70000\n \
        next = add n, one\n log u64 n, zero\n more = cmp lt next limit\n \
        cbr more, again(next), done()\n done():\n ret u64 seven";
    sandbox.write("script.ir", script(body));
    sandbox.fails("run script.ir --against-interpreter", "the FuelVM and the interpreter disagree");
    sandbox.write("script.ir", script(&body.replace("70000", "3")));
    sandbox.succeeds("run script.ir --against-interpreter").says("return 7 (");
}

#[test]
fn a_crash_in_the_back_end_is_reported_with_its_ir() {
    let sandbox = Sandbox::new();
    // The back end jumps to a contract's `__entry`, and panics without one.
    sandbox.write("contract.ir", script("ret u64 seven").replace("script", "contract"));
    let output = sandbox.fails("run contract.ir --entry main", "the back end crashed");
    let saved = output.text.rsplit("is in ").next().unwrap().trim();
    assert!(std::fs::read_to_string(saved).unwrap().contains("entry fn main"));
}
