//! No pipeline and no plugin file makes a reader panic or hang. `SWAYOPT_FUZZ_SECONDS` makes each test go on.

use std::{
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use fastrand::Rng;
use object::{Object, ObjectSection};
use swayopt::{
    Optimizer, PluginSources, Request,
    pipeline::{LEVEL_TEXT, PipelineError},
    plugins::Manifest,
};

use crate::support::plugin;

/// Runs `case` on seeds from 0. It says whether its input was accepted, and both must happen.
fn fuzz(quick_cases: u64, mut case: impl FnMut(&mut Rng) -> bool) {
    let seconds = std::env::var("SWAYOPT_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let mut counts = [0_u64; 2];
    for seed in (0..).take_while(|&seed| seed < quick_cases || Instant::now() < end) {
        let outcome = catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed))));
        counts[usize::from(outcome.unwrap_or_else(|_| panic!("seed {seed}")))] += 1;
    }
    println!("{} refused, {} accepted", counts[0], counts[1]);
    assert!(counts.iter().all(|&count| count > quick_cases / 100));
}

fn mutated(rng: &mut Rng, text: &[u8], words: &[&str]) -> Vec<u8> {
    let mut text = text.to_vec();
    for _ in 0..rng.usize(1..4) {
        let span = |rng: &mut Rng| {
            let start = rng.usize(..=text.len());
            start..text.len().min(start + rng.usize(..12))
        };
        let (target, source) = (span(rng), span(rng));
        let new = match rng.u8(..4) {
            0 => vec![rng.u8(..)],
            1 => text[source].to_vec(),
            _ => words[rng.usize(..words.len())].into(),
        };
        text.splice(if rng.bool() { target.start..target.start } else { target }, new);
    }
    text
}

fn with_probes() -> Optimizer {
    Optimizer::new(&PluginSources { files: vec![plugin("probes")], ..PluginSources::default() }).unwrap()
}

#[test]
fn any_text_is_refused_or_plans_a_pipeline_that_prints_exactly() {
    let optimizer = with_probes();
    let seeds = [
        r#"say<text="a\"b";loud,twice>,repeat<rounds=3,min-gain=0.5%,goal=gas>(@nops, grow(dce)), print"#,
        "%a = (fill<count=2>, barrier) # note\n O2 = (stage<peephole>(%a, %a), %lower) O2 verify",
        &format!("{LEVEL_TEXT} O2 Os"),
    ];
    let words =
        "( ) < > = , ; \" \\ # \n @ % é repeat( stage<last> %a O2 dce 0 -1 NaN 99999999999999999999 ,fill, ,O0,";
    let words: Vec<_> = words.split(' ').collect();
    fuzz(3000, |rng| {
        let seed = seeds[rng.usize(..seeds.len())];
        let passes = String::from_utf8_lossy(&mutated(rng, seed.as_bytes(), &words)).into();
        let stop_before = (rng.u8(..4) == 0).then(|| "dce".into());
        let planned = optimizer.plan(&Request { passes, stop_before, legal: rng.bool(), ..Request::default() });
        let Ok(line) = planned.map(|pipeline| pipeline.to_string()).map_err(|error| error.to_string()) else {
            return false;
        };
        assert_eq!(optimizer.plan_text(&line).unwrap().to_string(), line);
        true
    });
}

#[test]
fn pipelines_past_the_limits_are_refused() {
    let plan = |text: &str| swayopt::Pipeline::plan(&Optimizer::bundled().unwrap().registry, &Request::new(text));
    assert!(matches!(plan(&"repeat(".repeat(100_000)), Err(PipelineError::TooDeep)));
    for leaf in ["dce", ""] {
        let doubling: String = (0..60).map(|depth| format!("%f{} = (%f{depth}, %f{depth})", depth + 1)).collect();
        assert!(matches!(plan(&format!("%f0 = ({leaf}) {doubling} %f60")), Err(PipelineError::TooLong)));
    }
}

#[test]
fn any_manifest_is_refused_or_accepted() {
    let library = fs::read(plugin("probes")).unwrap();
    let file = object::File::parse(&*library).unwrap();
    let json = file.section_by_name(".swayopt").unwrap().data().unwrap();
    let words = ["\"", "[", "]", "{", "}", ",", "null", "-1", "1e999", "\\u0000", "\"nops\"", "a", "[[[[[[[[", ""];
    fuzz(2000, |rng| Manifest::from_json(&mutated(rng, json, &words)).map_err(|error| error.to_string()).is_ok());
}

#[test]
fn any_damage_to_a_library_is_refused_or_harmless_to_the_reader() {
    let mut library = fs::read(plugin("mypass")).unwrap();
    let length = library.len();
    fuzz(5000, |rng| {
        // The headers are at the start and at the end.
        let place = |rng: &mut Rng| if rng.bool() { rng.usize(..1024) } else { length - rng.usize(1..4096) };
        let damage: Vec<_> = (0..rng.usize(1..20)).map(|_| (place(rng), rng.u8(..))).collect();
        damage.iter().for_each(|&(at, bits)| library[at] ^= bits);
        let kept = if rng.u8(..8) == 0 { place(rng) } else { length };
        let outcome = Manifest::from_library(&library[..kept]).map_err(|error| error.to_string());
        damage.iter().for_each(|&(at, bits)| library[at] ^= bits);
        outcome.is_ok()
    });
}
