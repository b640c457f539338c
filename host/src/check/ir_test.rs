//! A file of IR that states its own passes and outcome.

use anyhow::{Context, ensure};

use super::{Baseline, CheckOptions, KEPT_ROUNDS};
use crate::{
    Module, Optimizer, Pipeline, RunOptions, interpret,
    text::{self, ReadOptions},
};

/// The rest of the opening comment line of `source` that starts with `// KEY:`.
pub fn header<'a>(source: &'a [u8], key: &str) -> Option<&'a str> {
    let lines = source.split(|&byte| byte == b'\n').map_while(|line| std::str::from_utf8(line).ok());
    let mut comments = lines.filter(|line| !line.trim().is_empty()).map_while(|line| line.strip_prefix("//"));
    comments.find_map(|comment| Some(comment.trim_start().strip_prefix(key)?.strip_prefix(':')?.trim()))
}

/// A file that opens with `// passes: PIPELINE` and `// expect: OUTCOME`.
pub struct IrTest {
    /// The pipeline under test.
    pub passes: String,
    expected: String,
    module: Module,
    baseline: Baseline,
}

impl IrTest {
    /// Reads the test, and checks that it has its outcome before any pass runs.
    pub fn read(name: &str, source: &[u8]) -> anyhow::Result<Self> {
        let line =
            |key| header(source, key).map(str::to_owned).with_context(|| format!("expected a line `// {key}: ...`"));
        let module = text::parse(source, &ReadOptions { name, ..ReadOptions::default() })?;
        let baseline = Baseline::record(&module, &CheckOptions { rounds: KEPT_ROUNDS, ..CheckOptions::default() });
        let test = Self { passes: line("passes")?, expected: line("expect")?, module, baseline };
        test.has_outcome(&test.module).context("before any pass")?;
        Ok(test)
    }

    fn has_outcome(&self, module: &Module) -> anyhow::Result<()> {
        let outcome = interpret::run(module).outcome;
        ensure!(outcome.meets(&self.expected), "expected `{}`, found `{outcome}`", self.expected);
        Ok(())
    }

    /// What `pipeline` makes of the module, which must have the same outcome, logs, writes and calls.
    pub fn optimised(&self, optimizer: &Optimizer, pipeline: &Pipeline) -> anyhow::Result<Module> {
        let mut module = self.module.clone();
        optimizer.run(&mut module, pipeline, &RunOptions { verify_each: true, ..RunOptions::default() }, &mut ())?;
        self.has_outcome(&module)?;
        self.baseline.compare(&module).map_err(|difference| anyhow::anyhow!("the behaviour changed\n{difference}"))?;
        Ok(module)
    }
}
