//! What holds for any set of hints.

use fastrand::Rng;

use super::{PassStep, Pipeline, Request, Step};
use crate::plugins::{Kind, Manifest, PassSpec, Plugin, Registry, Scope};

const ANALYSES: usize = 4;
const WRITTEN: usize = 3;
const PASSES: usize = 9;

fn spec(name: String, kind: Kind, requires: Vec<String>) -> PassSpec {
    PassSpec {
        name,
        summary: String::new(),
        scope: Scope::Function,
        kind,
        schema: 0,
        category: "other".into(),
        aliases: vec![],
        options: vec![],
        requires,
        before: vec![],
        after: vec![],
        followed_by: vec![],
        stage: "peephole".into(),
        levels: if kind == Kind::Analysis { vec![] } else { vec!["O2".into()] },
        callees_first: false,
        reads_only_control_flow: false,
    }
}

/// Passes with random hints, and the ones to write in the level. Without `cycles`, one hidden order satisfies all.
fn random_case(rng: &mut Rng, cycles: bool) -> (Vec<PassSpec>, Vec<String>) {
    let mut names: Vec<_> = (0..PASSES).map(|index| format!("p{index}")).collect();
    rng.shuffle(&mut names);
    let some_analyses = |rng: &mut Rng, below| (0..below).filter(|_| rng.bool()).map(|it| format!("a{it}")).collect();
    let mut specs = Vec::new();
    for (rank, name) in names.iter().enumerate() {
        let mut pass = spec(name.clone(), Kind::Optimisation, some_analyses(rng, ANALYSES));
        for _ in 0..rng.usize(0..4) {
            let other = rng.usize(..PASSES);
            let is_before = if cycles { rng.bool() } else { rank < other };
            if is_before { &mut pass.before } else { &mut pass.after }.push(names[other].clone());
        }
        pass.after.extend(rng.bool().then(|| "absent".into()));
        pass.followed_by = (0..rng.usize(0..3)).map(|_| names[rng.usize(..PASSES)].clone()).collect();
        specs.push(pass);
    }
    specs.extend((0..ANALYSES).map(|index| spec(format!("a{index}"), Kind::Analysis, some_analyses(rng, index))));
    let mut written = rng.choose_multiple(0..PASSES, WRITTEN);
    written.sort_unstable();
    (specs, written.into_iter().map(|rank| names[rank].clone()).collect())
}

/// Deals the passes out to plugins in a random order, and plans the level.
fn plan(rng: &mut Rng, mut specs: Vec<PassSpec>, written: &[String]) -> (Registry, Pipeline) {
    rng.shuffle(&mut specs);
    let plugin = |passes: &[PassSpec]| {
        let (abi, name, version, needs) = Default::default();
        Plugin::described_by(Manifest { abi, name, version, needs, passes: passes.to_vec() })
    };
    let registry = Registry::new(specs.chunks(rng.usize(1..6)).map(plugin).collect()).unwrap();
    let request = Request::new(format!("O2 = (stage<peephole>({})) O2", written.join(",")));
    let pipeline = Pipeline::plan(&registry, &request).unwrap();
    (registry, pipeline)
}

#[test]
fn any_hints_give_one_order_that_keeps_all_it_can() {
    let mut broken_cycles = 0;
    for seed in 0..600 {
        let (rng, cycles) = (&mut Rng::with_seed(seed), seed % 2 == 0);
        let (specs, written) = random_case(rng, cycles);
        let (registry, pipeline) = plan(rng, specs.clone(), &written);
        assert_eq!(plan(rng, specs.clone(), &written).1.explanation(), pipeline.explanation(), "seed {seed}");

        let names: Vec<_> = pipeline.steps.iter().map(Step::head).collect();
        let place = |name: &String| names.iter().position(|other| other == name);
        assert!(names.len() == PASSES && specs[..PASSES].iter().all(|spec| place(&spec.name).is_some()));
        assert!(written.iter().map(place).is_sorted(), "seed {seed}: the written order changed");

        for spec in &specs[..PASSES] {
            let before = spec.before.iter().map(|other| ("before", other, place(&spec.name) <= place(other)));
            let after = spec.after.iter().map(|other| ("after", other, place(&spec.name) >= place(other)));
            for (side, other, _) in before.chain(after).filter(|(.., holds)| !holds) {
                let hint = format!("`{}` {side} `{other}`", spec.name);
                let is_explained = pipeline.dropped_hints.iter().any(|dropped| dropped.starts_with(&hint));
                let is_overruled = written.contains(&spec.name) && written.contains(other);
                assert!(cycles && (is_explained || is_overruled), "seed {seed}: {hint} does not hold");
                broken_cycles += 1;
            }
        }

        // Whatever the order, each pass gets each analysis that it requires, after those that this requires.
        for &PassStep { pass, .. } in Step::passes(&pipeline.steps) {
            let order: Vec<_> = registry.all_requirements(pass).iter().copied().chain([pass]).collect();
            for (position, &user) in order.iter().enumerate() {
                let is_ready = |name: &String| order[..position].iter().any(|&it| registry.spec(it).name == *name);
                assert!(registry.spec(user).requires.iter().all(is_ready), "seed {seed}");
            }
        }
    }
    assert!(broken_cycles > 100);
}
