//! Scores pipelines without a back end: size by the cost model, and gas by pricing what the interpreter runs.

use anyhow::{anyhow, ensure};
use swayopt_plugin::abi::host_object;

use super::{Score, Scorer};
use crate::{
    Module, Optimizer, Pipeline, RunOptions,
    check::{Baseline, CheckOptions, Checker},
    session::{NoServices, Scope, Session},
};

/// Judges pipelines on modules of IR.
pub struct ModuleScorer<'a> {
    optimizer: &'a Optimizer,
    modules: Vec<(Module, Baseline)>,
}

impl<'a> ModuleScorer<'a> {
    /// A scorer without modules.
    pub fn new(optimizer: &'a Optimizer) -> Self {
        Self { optimizer, modules: Vec::new() }
    }

    /// Adds a module. Its gas is that of the runs that a check makes, so it needs some.
    pub fn add(&mut self, module: Module, options: &CheckOptions) -> anyhow::Result<()> {
        let baseline = Baseline::record(&module, options);
        ensure!(baseline.run_count() > 0, "it has nothing that can be run, so no result could be checked");
        self.modules.push((module, baseline));
        Ok(())
    }
}

fn gas(module: &mut Module, baseline: &Baseline) -> anyhow::Result<u64> {
    let counts = baseline.profile(module).map_err(|difference| anyhow!("the behaviour changed\n{difference}"))?;
    let mut services = NoServices;
    let mut session = Session::new(Scope::Module(module), &[], &mut services);
    let mut host = host_object(&mut session);
    let view = swayopt_plugin::Module::new(&mut host);
    let prices = counts.iter().map(|(&(function, block), count)| {
        let f = view.function(function);
        let linkage = if block == f.entry() { f.linkage_price().gas } else { 0 };
        count * (linkage + f.instructions(block).map(|instruction| f.price(instruction).gas).sum::<u64>())
    });
    Ok(prices.sum())
}

impl Scorer for ModuleScorer<'_> {
    fn score(&mut self, pipeline: &Pipeline) -> anyhow::Result<Vec<Score>> {
        let options = RunOptions { input_is_verified: true, ..RunOptions::default() };
        let scores = self.modules.iter().map(|(module, baseline)| {
            let mut module = module.clone();
            self.optimizer.run(&mut module, pipeline, &options, &mut ())?;
            let estimating = RunOptions { costs: true, ..options.clone() };
            let size = self.optimizer.run(&mut module, &Pipeline::default(), &estimating, &mut ())?.after.size;
            Ok(Score { size: size.unsigned_abs(), gas: gas(&mut module, baseline)? })
        });
        scores.collect()
    }

    fn check(&mut self, pipeline: &Pipeline) -> anyhow::Result<()> {
        for (module, baseline) in &self.modules {
            let mut checker = Checker::new(baseline, module);
            self.optimizer.run(&mut module.clone(), pipeline, &RunOptions::default(), &mut checker)?;
        }
        Ok(())
    }
}
