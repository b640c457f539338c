//! One test for each `PASS/NAME.ir` in this folder.
//!
//! A file opens with `// passes: PIPELINE` and `// expect: OUTCOME`, and `NAME.out` beside it holds what
//! the pipeline makes of it. `UPDATE_EXPECT=1 cargo test --test ir` writes those files anew.
//!
//! Each file is also run after every level and every single pass, and must keep its outcome. Those in
//! `cases` each stand for a kind of wrong code, and have no expected text.

use std::{
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::LazyLock,
};

use expect_test::expect_file;
use libtest_mimic::{Arguments, Failed, Trial};
use swayopt::{Cause, Optimizer, Pipeline, check::IrTest, pipeline::LEVELS, plugins::Kind, text};

static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(|| Optimizer::bundled().expect("the bundled plugins load"));

/// Each level, and each pass alone.
static PIPELINES: LazyLock<Vec<(&str, Pipeline)>> = LazyLock::new(|| {
    let passes = OPTIMIZER.registry.passes().map(|pass| OPTIMIZER.registry.spec(pass));
    let names = passes.filter(|spec| spec.kind != Kind::Analysis).map(|spec| &*spec.name).chain(LEVELS);
    names.map(|name| (name, OPTIMIZER.plan_text(name).expect("a pass or a level is a pipeline"))).collect()
});

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("ir");
    let mut trials = Vec::new();
    for folder in sorted_entries(&root)?.iter().filter(|path| path.is_dir()) {
        for path in sorted_entries(folder)? {
            let name = path.strip_prefix(&root)?.with_extension("").display().to_string();
            match path.extension().and_then(|extension| extension.to_str()) {
                Some("ir") => trials.push(Trial::test(name, move || test(&path))),
                Some("out") if !path.with_extension("ir").exists() => {
                    trials.push(Trial::test(name, || Err("this expected output has no input".into())));
                }
                _ => {}
            }
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn sorted_entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn test(path: &Path) -> Result<(), Failed> {
    let failed = |passes: &str, error: anyhow::Error| Failed::from(format!("{passes}: {error:#}"));
    let test = IrTest::read(&path.to_string_lossy(), &fs::read(path)?).map_err(|error| failed("reading", error))?;
    let output = test.optimised(&OPTIMIZER, &OPTIMIZER.plan_text(&test.passes)?);
    let printed = text::print(&output.map_err(|error| failed(&test.passes, error))?);
    if text::print(&text::parse_str(&printed)?) != printed {
        return Err("the output prints differently after a second reading".into());
    }
    for (name, pipeline) in &*PIPELINES {
        match test.optimised(&OPTIMIZER, pipeline) {
            // By itself, a mandatory pass may refuse what the others have not lowered.
            Err(error) if is_refusal(&error, name) => {}
            outcome => drop(outcome.map_err(|error| failed(name, error))?),
        }
    }
    if !path.parent().is_some_and(|folder| folder.ends_with("cases")) {
        expect_file![path.with_extension("out")].assert_eq(&printed);
    }
    Ok(())
}

fn is_refusal(error: &anyhow::Error, name: &str) -> bool {
    let registry = &OPTIMIZER.registry;
    registry.find(name).is_some_and(|pass| registry.spec(pass).kind == Kind::Mandatory)
        && matches!(error.downcast_ref(), Some(swayopt::Error::Pass(failure)) if matches!(failure.cause, Cause::Failed(_)))
}
