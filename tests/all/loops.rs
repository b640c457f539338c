//! Seeded counted loops under the loop passes. The general fuzzer seldom makes the exact shapes that
//! those passes match, or the near misses of them.

use std::{collections::BTreeMap, fmt::Write};

use fastrand::Rng;
use swayopt::{
    Optimizer,
    interpret::{Input, Interpreter, Verdict},
    text::{parse_str, print},
};

const PASSES: [&str; 13] = [
    "indvars",
    "licm",
    "loop-deletion",
    "loop-idiom",
    "loop-reduce",
    "loop-rotate",
    "loop-unroll",
    "loop-unswitch",
    "phi-simplify",
    "place-moves",
    "speculate",
    "instcombine",
    "out-of-ssa",
];

/// Statements, with `|` for a line end. `@` makes a name unique, `I` is the counter, `S` the running
/// value, `P` a running pointer, `W` any word and `A` any array. One that defines `s@` gives a new running value.
const STATEMENTS: [&str; 25] = [
    "s@ = add S, W",
    "s@ = sub S, W",
    "s@ = add S, I",
    "t@ = mul W, W | s@ = xor S, t@",
    "t@ = div W, W",
    "t@ = add I, W",
    "p@ = get_elem_ptr A, __ptr u64, I | store k0 to p@",
    "o@ = mul I, k8 | p@ = add heap, o@ | store k0 to p@",
    "p@ = get_elem_ptr A, __ptr u64, I | store S to p@",
    "p@ = get_elem_ptr A, __ptr u64, I | q@ = get_elem_ptr A, __ptr u64, I | t@ = load q@ | store t@ to p@",
    "j@ = add I, k1 | p@ = get_elem_ptr A, __ptr u64, j@ | q@ = get_elem_ptr A, __ptr u64, I | mem_copy_val p@, q@",
    "o@ = mul I, k8 | p@ = add heap, o@ | q@ = get_elem_ptr A, __ptr u64, I | t@ = load q@ | store t@ to p@",
    "p@ = add bytes, I | q@ = get_elem_ptr A, __ptr u64, I | t@ = load q@ | u@ = bitcast t@ to u8 | store u@ to p@",
    "o@ = mul I, k8 | p@ = add heap, o@ | t@ = load p@ | s@ = add S, t@",
    "p@ = get_elem_ptr A, __ptr u64, W | t@ = load p@ | s@ = xor S, t@",
    "p@ = get_elem_ptr A, __ptr u64, k1 | store W to p@",
    "store W to cell | t@ = load cell | s@ = xor S, t@",
    "p@ = get_elem_ptr A, __ptr u64, I | q@ = get_elem_ptr A, __ptr u64, I | t@ = load p@ | u@ = load q@ | \
     c@ = cmp eq t@ u@ | cbr c@, on@(), end(k3) | on@():",
    "c@ = cmp lt I W | cbr c@, on@(), fail() | on@():",
    "c@ = cmp eq I W | cbr c@, end(S), on@() | on@():",
    "c@ = cmp eq I S | cbr c@, arm@(), on@(S) | arm@(): | t@ = mul S, k2 | br on@(t@) | on@(s@: u64):",
    "cbr switch, arm@(), on@(S) | arm@(): | t@ = add S, W | br on@(t@) | on@(s@: u64):",
    "log u64 S, k1",
    "t@ = load P | p@ = get_elem_ptr A, __ptr u64, I | store t@ to p@",
    "f@ = and I, k3 | g@ = asm(bits: f@) -> () { | flag bits | }",
];
const CONSTANTS: [u64; 7] = [0, 1, 2, 3, 5, 8, u64::MAX];

struct Generator {
    random: Rng,
    text: String,
    names: usize,
    words: Vec<String>,
}

impl Generator {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())].clone()
    }

    fn word(&mut self) -> String {
        self.words[self.random.usize(..self.words.len())].clone()
    }

    /// Writes `template`, and gives the running value after it.
    fn emit(&mut self, template: &str, id: usize, counter: &str, sum: &str) -> String {
        for letter in template.chars() {
            let piece = match letter {
                '@' => format!("_{id}"),
                'I' => counter.to_owned(),
                'S' => sum.to_owned(),
                'P' => counter.replace('i', "w"),
                'W' => self.word(),
                'A' => self.pick(&["a", "b"]).to_owned(),
                '|' => "\n".to_owned(),
                other => other.to_string(),
            };
            self.text += &piece;
        }
        self.text.push('\n');
        if template.contains("s@") { format!("s_{id}") } else { sum.to_owned() }
    }

    fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    /// Writes a loop that starts with the running value `sum`, and gives the one after it.
    fn counted_loop(&mut self, sum: &str, depth: u32) -> String {
        let (id, rises) = (self.fresh(), self.random.u8(..4) > 0);
        let (low, high) = (if self.random.bool() { "k0".to_owned() } else { self.word() }, self.word());
        let (start, bound) = if rises { (low, high) } else { (high, low) };
        let (stops_if_equal, step) = (self.random.u8(..4) == 0, self.pick(&["k1", "k1", "k1", "k2", "k3"]));
        let test = |name: &str, value: &str, stay: &str, leave: &str| match stops_if_equal {
            true => format!("{name}@ = cmp eq {value} {bound} | cbr {name}@, {leave}, {stay}"),
            false => format!(
                "{name}@ = cmp {} {value} {bound} | cbr {name}@, {stay}, {leave}",
                if rises { "lt" } else { "gt" }
            ),
        };
        let from = self.pick(&["first", "heap"]);
        let (enter, header, form) =
            (format!("head@({start}, S, {from})"), "head@(i@: u64, r@: u64, w@: __ptr u64):", self.random.u8(..5));
        let opening = match form {
            0..3 => format!("br {enter} | {header} | {} | body@():", test("top", "i@", "body@()", "done@(i@, r@)")),
            3 => format!("{} | {header}", test("guard", &start, &enter, &format!("done@({start}, S)"))),
            _ => format!("br {enter} | {header}"),
        };
        self.emit(&opening, id, "", sum);

        let (counter, mut sum, outer_words) = (format!("i_{id}"), format!("r_{id}"), self.words.len());
        for _ in 0..self.pick(&[0, 1, 1, 1, 1, 2, 2, 3]) {
            if depth < 2 && self.random.u8(..8) == 0 {
                self.words.push(counter.clone());
                sum = self.counted_loop(&sum, depth + 1);
            } else {
                let (statement, id) = (self.pick(&STATEMENTS), self.fresh());
                sum = self.emit(statement, id, &counter, &sum);
            }
        }
        self.words.truncate(outer_words);
        let again = if form < 3 {
            "br head@(n@, S, v@)".to_owned()
        } else {
            test("bottom", "n@", "head@(n@, S, v@)", "done@(n@, S)")
        };
        let closing = format!(
            "v@ = add w@, k8 | n@ = {} i@, {step} | {again} | done@(last@: u64, out@: u64):",
            if rises { "add" } else { "sub" }
        );
        self.emit(&closing, id, "", &sum);
        self.words.push(format!("last_{id}"));
        format!("out_{id}")
    }
}

fn program(seed: u64) -> String {
    let words =
        CONSTANTS.iter().map(|word| format!("k{word}")).chain(["x", "y", "z", "x", "y"].map(String::from)).collect();
    let mut it = Generator { random: Rng::with_seed(seed), text: String::new(), names: 0, words };
    it.text += "script {\nentry fn main(x: u64, y: u64, z: u64) -> u64 {\n\
                local mut [u64; 8] a\nlocal mut [u64; 8] b\nlocal mut u64 cell\nentry(x: u64, y: u64, z: u64):\n";
    CONSTANTS.iter().for_each(|word| _ = writeln!(it.text, "k{word} = const u64 {word}"));
    let prologue = "a = get_local __ptr [u64; 8], a | b = get_local __ptr [u64; 8], b | cell = get_local __ptr u64, cell | \
                    a1 = init_aggr a [k1, k2, k3, x, k5, y, k8, z] | b1 = init_aggr b [k1, k2, k3, k3, k5, x, k8, k2] | \
                    block = alloc u64 x k8 | whole = cast_ptr block to __ptr [u64; 8] | mem_copy_val whole, a | \
                    heap = cast_ptr block to __ptr u64 | bytes = cast_ptr block to __ptr u8 | switch = cmp lt x y | \
                    first = cast_ptr a to __ptr u64";
    it.emit(prologue, 0, "", "");
    if it.random.u8(..4) == 0 {
        it.emit("wrap = asm(bits: k3) -> () { | flag bits | }", 0, "", "");
    }
    let mut sum = it.word();
    for _ in 0..it.random.u8(1..3) {
        sum = it.counted_loop(&sum, 0);
    }
    let epilogue = "both = xor S, W | br end(both) | fail(): | revert k5 | end(result: u64): | \
                    log __ptr [u64; 8] a, k1 | log __ptr [u64; 8] b, k1 | log __ptr [u64; 8] whole, k1 | ret u64 result | } | }";
    it.emit(epilogue, 0, "", &sum);
    it.text
}

/// `SWAYOPT_FUZZ_RUNS` sets a longer run.
#[test]
fn loop_passes_keep_the_behaviour_of_counted_loops() {
    let runs = std::env::var("SWAYOPT_FUZZ_RUNS").map_or(500, |runs| runs.parse().expect("a number of runs"));
    let optimizer = Optimizer::bundled().unwrap();
    let plans = PASSES.map(|pass| optimizer.plan_text(pass).unwrap());
    let mut proven_changes: BTreeMap<_, _> = PASSES.iter().map(|pass| (pass, 0)).collect();
    for seed in 0..runs {
        let (mut module, mut random) =
            (parse_str(&program(seed)).unwrap_or_else(|error| panic!("{error}")), Rng::with_seed(!seed));
        let mut argument =
            || if random.u8(..8) == 0 { u64::MAX - random.u64(..3) } else { random.u64(..8) }.to_be_bytes().to_vec();
        let inputs =
            [(); 6].map(|()| Input { arguments: vec![argument(), argument(), argument()], ..Input::default() });
        let run = |module: &_, input, step_limit| {
            let mut interpreter = Interpreter::new(module);
            interpreter.step_limit = step_limit;
            interpreter.run(input)
        };
        let expected = inputs.iter().map(|input| (input, run(&module, input, 2_000)));
        let expected: Vec<_> = expected.filter(|(_, run)| run.why_unproven().is_none()).collect();
        let mut order: Vec<_> = PASSES.iter().zip(&plans).collect();
        // `out-of-ssa` would leave the others nothing to match.
        random.shuffle(&mut order[..PASSES.len() - 1]);
        for (pass, plan) in order.into_iter().filter(|_| !expected.is_empty()) {
            let before = print(&module);
            let outcome = optimizer.run(&mut module, plan, &Default::default(), &mut ());
            outcome.unwrap_or_else(|error| panic!("seed {seed}, {pass}: {error}\n{before}"));
            if print(&module) != before {
                for (input, expected) in &expected {
                    let verdict = expected.compare(&run(&module, input, 20_000));
                    assert_eq!(verdict, Verdict::Same, "seed {seed}, {pass}, {input}\n{before}\n{}", print(&module));
                }
                proven_changes.entry(pass).and_modify(|count| *count += 1);
            }
        }
    }
    println!("{proven_changes:?}");
    assert!(proven_changes.values().all(|&count| count > 0), "a pass had nothing to do: {proven_changes:?}");
}
