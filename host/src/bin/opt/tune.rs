//! `opt tune`

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use swayopt::{
    Optimizer, Request,
    cli::{CheckArgs, InputArgs, PipelineArgs, PluginArgs, TuneArgs, write_output},
    interpret::Storage,
    tune::ModuleScorer,
};

#[derive(Args)]
#[command(mut_arg("check", |flag| flag.hide(true)))]
pub struct Tune {
    /// The modules to tune for
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Write the pipeline here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    search: TuneArgs,
    #[command(flatten)]
    pipeline: PipelineArgs,
    #[command(flatten)]
    plugins: PluginArgs,
    #[command(flatten)]
    checking: CheckArgs,
}

impl Tune {
    pub fn run(&self, optimizer: &Optimizer) -> anyhow::Result<()> {
        let start = optimizer.plan(&Request { legal: true, ..self.pipeline.request("O2")? })?;
        let (mut scorer, options) = (ModuleScorer::new(optimizer), self.checking.options(None, Storage::default()));
        let output = self.output.as_ref().and_then(|path| path.canonicalize().ok());
        for path in &self.files {
            anyhow::ensure!(output.is_none() || path.canonicalize().ok() != output, "{} is an input", path.display());
            let module = InputArgs { file: Some(path.clone()), ..InputArgs::default() }.read()?.parse()?;
            scorer.add(module, &options).with_context(|| format!("cannot tune for {}", path.display()))?;
        }
        write_output(self.output.as_deref(), self.search.run(optimizer, &start, &mut scorer, self.checking.seed)?)
    }
}
