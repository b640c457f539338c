//! One test for each `PASS/NAME.ir` in this folder.
//!
//! A file opens with `// passes: PIPELINE` and `// expect: OUTCOME`, and `NAME.out` beside it holds what
//! the pipeline makes of it. `UPDATE_EXPECT=1 cargo test --test ir` writes those files anew.

use std::{
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::LazyLock,
};

use expect_test::expect_file;
use libtest_mimic::{Arguments, Failed, Trial};
use swayopt::{
    Module, Optimizer,
    text::{self, ReadOptions},
};

static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(|| Optimizer::bundled().expect("the bundled plugins load"));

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

/// The rest of the line that starts with `// KEY:`.
fn header<'a>(source: &'a str, key: &str) -> Result<&'a str, Failed> {
    let value = source.lines().find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(':'));
    Ok(value.ok_or_else(|| format!("expected a line `// {key}: ...`"))?.trim())
}

fn read(path: &Path, source: &str) -> Result<Module, Failed> {
    Ok(text::parse(source.as_bytes(), &ReadOptions { name: &path.to_string_lossy(), ..ReadOptions::default() })?)
}

fn test(path: &Path) -> Result<(), Failed> {
    let source = fs::read_to_string(path)?;
    let passes = header(&source, "passes")?;
    header(&source, "expect")?;
    let mut module = read(path, &source)?;
    OPTIMIZER.optimize(&mut module, passes)?;

    let (printed, expected) = (text::print(&module), path.with_extension("out"));
    expect_file![&expected].assert_eq(&printed);
    if text::print(&read(&expected, &printed)?) != printed {
        return Err("the output prints differently after a second reading".into());
    }
    Ok(())
}
