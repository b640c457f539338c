//! `opt test`: run files of IR that state their own passes and outcome.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anstream::eprintln;
use anyhow::{Context, bail, ensure};
use clap::Args;
use swayopt::{
    Optimizer,
    check::IrTest,
    cli::{PluginArgs, write_file},
    text,
};

#[derive(Args)]
pub struct Test {
    /// Files that open with `// passes: PIPELINE` and `// expect: OUTCOME`, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Write each NAME.out anew, in place of comparing the output with it
    #[arg(long, env = "UPDATE_EXPECT", value_parser = clap::builder::FalseyValueParser::new())]
    update: bool,
    #[command(flatten)]
    plugins: PluginArgs,
}

impl Test {
    pub fn run(&self, optimizer: &Optimizer) -> anyhow::Result<()> {
        let mut files = Vec::new();
        for path in &self.paths {
            if !path.is_dir() {
                files.push(path.clone());
                continue;
            }
            let entries = fs::read_dir(path)
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
            let entries = entries.with_context(|| format!("cannot read {}", path.display()))?;
            files
                .extend(entries.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "ir")));
        }
        files.sort();
        ensure!(!files.is_empty(), "found no `.ir` file to test");
        let mut failures = 0;
        for path in &files {
            match self.test(optimizer, path) {
                Ok(()) => eprintln!("ok      {}", path.display()),
                Err(error) => {
                    failures += 1;
                    eprintln!("FAILED  {}: {error:#}", path.display());
                }
            }
        }
        ensure!(failures == 0, "{failures} of {} test(s) failed", files.len());
        Ok(())
    }

    fn test(&self, optimizer: &Optimizer, path: &Path) -> anyhow::Result<()> {
        let expectation = path.with_extension("out");
        ensure!(expectation != path, "this is the expected output of a test, not a test");
        let test = IrTest::read(&path.to_string_lossy(), &fs::read(path)?)?;
        let actual = text::print(&test.optimised(optimizer, &optimizer.plan_text(&test.passes)?)?);
        if self.update {
            return write_file(&expectation, actual);
        }
        let (name, advice) = (expectation.display(), "UPDATE_EXPECT=1 or --update writes it");
        let expected = fs::read_to_string(&expectation).with_context(|| format!("cannot read {name} ({advice})"))?;
        if !expected.lines().eq(actual.lines()) {
            let diff = similar::TextDiff::from_lines(&expected, &actual);
            bail!("the output differs from {name} ({advice})\n{}", diff.unified_diff());
        }
        Ok(())
    }
}
