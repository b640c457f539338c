//! The interpreter against facts of the VM, and what a comparison of two runs may ignore.

use swayopt::{
    Module,
    check::{Baseline, CheckOptions},
    fuzz::generate_with_chain,
    interpret::{self, Input, Interpreter, Outcome, Undefined, Verdict},
    text,
};

/// A program whose `main` has a few locals and constants, and then `body`, with `;` between lines.
fn program(kind: &str, body: &str) -> Module {
    let source = format!(
        "{kind} {{
        entry fn main() -> u64 {{
            local u64 word
            local u64 other
            local {{ u8, u64 }} padded
            local [u64; 4] row
            local mut b256 slot = const b256 0x{:064x}
            entry():
            w = get_local __ptr u64, word
            o = get_local __ptr u64, other
            p = get_local __ptr {{ u8, u64 }}, padded
            r = get_local __ptr [u64; 4], row
            k = get_local __ptr b256, slot
            k0 = const u64 0
            k1 = const u64 1
            k2 = const u64 2
            k8 = const u64 8
            top = const u64 18446744073709551615
            {}
        }}
        fn leak() -> __ptr u64 {{
            local mut u64 mine = const u64 3
            entry():
            v0 = get_local __ptr u64, mine
            ret __ptr u64 v0
        }}
        fn count(n: u64) -> u64 {{
            entry(n: u64):
            v0 = const u64 0
            v1 = cmp eq n v0
            cbr v1, done(), more()
            done():
            ret u64 v0
            more():
            v2 = const u64 1
            v3 = sub n, v2
            v4 = call count(v3)
            v5 = add v4, v2
            ret u64 v5
        }}
        }}",
        7,
        body.replace("; ", "\n")
    );
    text::parse_str(&source).unwrap_or_else(|error| panic!("{error}"))
}

fn run(body: &str) -> interpret::Run {
    interpret::run(&program("contract", body))
}

const WRAP: &str = "f = asm(a: k2) -> () {; flag a; }";

#[test]
fn programs_have_the_outcome_that_the_vm_gives() {
    let sha256_of_nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    let keccak_of_nothing = "c5d2460186f7233c927e7db2dcc703c0e500b653ca82273b7bfad8045d85a470";
    let hash = |op| format!("v = asm(a: r, n: k0) -> () {{; {op} a a n; }}; n = const u64 32; retd r n");
    let cases = [
        ("v = add top, k1; ret u64 v".into(), "trap overflow".into()),
        ("v = div k1, k0; ret u64 v".into(), "trap arithmetic error".into()),
        (format!("{WRAP}; v = mul top, k8; s = asm() -> u64 of {{; }}; ret u64 s"), "return 7".into()),
        (format!("{WRAP}; v = mod k1, k0; ret u64 v"), "trap arithmetic error".into()),
        ("f = asm(a: k8) -> () {; flag a; }; ret u64 k0".into(), "trap invalid flags".into()),
        ("b = const u8 1; n = not b; v = bitcast n to u64; ret u64 v".into(), format!("return {}", u64::MAX - 1)),
        (
            "store k0 to w; v = asm(a: w, b: top) -> () {; sb a b i6; }; x = load w; ret u64 x".into(),
            "return 65280".into(),
        ),
        (
            "b = const u8 9; v = init_aggr p [b, k2]; n = const u64 16; retd p n".into(),
            "return-data 0x09??????????????0000000000000002".into(),
        ),
        ("mem_copy_val w, w; ret u64 k0".into(), "trap overlapping copy".into()),
        ("v = asm(a: w) -> () {; mcl a zero; }; ret u64 k0".into(), "return 0".into()),
        ("v = asm(a: k8) -> () {; mcl a zero; }; ret u64 k0".into(), "trap write to memory that is not owned".into()),
        ("h = alloc u64 x k2; q = cast_ptr h to __ptr u64; v = load q; ret u64 v".into(), "return 0".into()),
        (hash("s256"), format!("return-data 0x{sha256_of_nothing}")),
        (hash("k256"), format!("return-data 0x{keccak_of_nothing}")),
        ("a = state_store_word k8, key k; v = state_load_word key k, 0; ret u64 v".into(), "return 8".into()),
        ("a = state_store_word k8, key k; v = state_preload key k; ret u64 v".into(), "return 32".into()),
        (
            "q = cast_ptr w to ptr; state_read_slot q, key k, k0, k8; e = asm() -> u64 err {; }; ret u64 e".into(),
            "return 1".into(),
        ),
        ("n = const u64 200000; v = call count(n); ret u64 v".into(), "return 200000".into()),
        ("v = asm(a: r) -> () {; eck1 a a a; }; ret u64 k0".into(), "cannot run the asm opcode `eck1`".into()),
    ];
    for (body, expected) in cases as [(String, String); _] {
        assert_eq!(run(&body).outcome.to_string(), expected, "{body}");
    }
    let outside = interpret::run(&program("script", "a = state_store_word k8, key k; ret u64 k0"));
    assert_eq!(outside.outcome, Outcome::Trap("not in a contract"));
}

#[test]
fn an_endless_loop_is_stopped() {
    let module = program("script", "br again(); again():; br again()");
    let mut interpreter = Interpreter::new(&module);
    interpreter.step_limit = 1000;
    assert_eq!(interpreter.run(&Input::default()).outcome, Outcome::OutOfSteps);
}

#[test]
fn a_failed_transaction_leaves_storage_as_it_was() {
    let second_run = |ending| {
        let body = format!("v = state_load_word key k, 0; a = state_store_word k8, key k; {ending} v");
        let module = program("contract", &body);
        let mut interpreter = Interpreter::new(&module);
        [(); 2].map(|()| interpreter.run(&Input::default()).outcome.to_string())[1].clone()
    };
    assert_eq!([second_run("ret u64"), second_run("revert")], ["return 8", "revert 0"]);
}

#[test]
fn leaving_defined_behaviour_is_noticed() {
    let branch = "cbr c, a(), b(); a():; ret u64 k0; b():; ret u64 k1";
    let cases = [
        ("q = add w, k8; store k1 to q; ret u64 k0".into(), Some(Undefined::OutsideObject)),
        (
            "h = alloc u64 x k1; g = alloc u64 x k1; q = add g, k8; s = cast_ptr q to __ptr u64; v = load s; ret u64 v"
                .into(),
            Some(Undefined::OutsideObject),
        ),
        ("q = call leak(); v = load q; ret u64 v".into(), Some(Undefined::Dangling)),
        (format!("v = load w; c = cmp eq v k0; {branch}"), Some(Undefined::Unspecified)),
        (format!("c = cmp lt w o; {branch}"), Some(Undefined::Unspecified)),
        (format!("q = add w, k8; c = cmp lt w q; {branch}"), None),
        (format!("v = load w; m = and v, k0; c = cmp eq m k0; {branch}"), None),
    ];
    for (body, expected) in cases as [(String, _); _] {
        assert_eq!(run(&body).undefined.map(|(what, _)| what), expected, "{body}");
    }
}

#[test]
fn a_comparison_ignores_only_what_a_pass_may_change() {
    let verdict = |before: &str, after: &str| match run(before).compare(&run(after)) {
        Verdict::Same => "same",
        Verdict::Different(_) => "different",
        Verdict::Unproven(_) => "unproven",
    };
    let (unwritten, zero) = ("v = load w; ret u64 v", "ret u64 k0");
    let cases = [
        (unwritten, zero, "same"),
        (zero, unwritten, "different"),
        ("v = ptr_to_int w to u64; ret u64 v", "v = ptr_to_int o to u64; ret u64 v", "same"),
        ("v = add top, k1; ret u64 v", "v = div k1, k0; ret u64 v", "same"),
        ("v = add top, k1; ret u64 k0", zero, "different"),
        ("log u64 k1, k0; v = add top, k1; ret u64 v", "v = add top, k1; log u64 k1, k0; ret u64 v", "different"),
        ("log u64 k1, k0; log u64 k2, k0; ret u64 k0", "log u64 k2, k0; log u64 k1, k0; ret u64 k0", "different"),
        ("a = state_store_word k8, key k; ret u64 k0", zero, "different"),
        ("revert k0", zero, "different"),
        ("mem_copy_val w, w; ret u64 k0", zero, "unproven"),
        (zero, "mem_copy_val w, w; ret u64 k0", "different"),
        (zero, "q = add w, k8; store k1 to q; ret u64 k0", "different"),
    ];
    for (before, after, expected) in cases {
        assert_eq!(verdict(before, after), expected, "{before}\n{after}");
    }
}

#[test]
fn generated_programs_are_valid_and_defined_and_most_reach_their_end() {
    const PROGRAMS: u64 = 400;
    let (mut proven, mut returned) = (0, 0);
    for seed in 0..PROGRAMS {
        let module = text::parse_str(&generate_with_chain(seed)).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        proven +=
            Baseline::record(&module, &CheckOptions { rounds: 1, seed, ..CheckOptions::default() }).run_count() as u64;
        let input = Input { data: (1..=8_u64).flat_map(u64::to_be_bytes).collect(), ..Input::default() };
        returned += u64::from(Interpreter::new(&module).run(&input).outcome.is_success());
    }
    assert!(proven >= PROGRAMS * 99 / 100 && returned >= PROGRAMS * 85 / 100, "{proven} defined, {returned} returned");
}
