//! `forc opt speed`

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressIterator;
use serde::Serialize;
use sway_ir::{PassGroup, PassManager};
use swayopt::cli::{OptimizeArgs, PipelineArgs, PluginArgs, write_output};
use swayopt::{Module, Optimizer, Pipeline, RunOptions};

use super::shared::Packages;
use crate::compiler::back_end;
use crate::compiler::front_end::{Program, Role, Walk};
use crate::compiler::libraries::SharedLibraries;
use crate::optimiser::Optimiser;
use crate::{codegen, convert};

/// What `forc build --release` runs, at most twice over. A test holds it to the stock build's size.
const STOCK_RELEASE_PASSES: &str = "lower-init-aggr mem2reg fn-dedup-release inline arg-mut-tagger simplify-cfg \
    globals-dce dce inline arg-mut-tagger ccp const-folding simplify-cfg cse const-folding simplify-cfg globals-dce dce \
    fn-dedup-release const-demotion arg-demotion ret-demotion misc-demotion arg-mut-tagger memcpyopt dce simplify-cfg \
    memcpyprop-reverse sroa mem2reg dce";

#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    packages: Packages,
    /// Include each package's tests.
    #[arg(long)]
    tests: bool,
    /// Take the best of this many runs.
    #[arg(long, value_name = "N", default_value = "5")]
    runs: NonZeroUsize,
    /// Print every figure as JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pipeline: PipelineArgs,
    #[command(flatten)]
    plugins: PluginArgs,
}

#[derive(Serialize)]
struct Row {
    name: String,
    instructions: usize,
    stock: Timing,
    /// Our passes of the same names, and then the mandatory ones.
    same_list: Timing,
    /// The same, with the list run again if it changed anything, as the stock one is.
    same_list_twice: Timing,
    /// The level or the passes that were asked for.
    level: Timing,
}

#[derive(Serialize)]
struct Timing {
    one_thread_ms: f64,
    /// The stock passes use one thread regardless.
    two_threads_ms: f64,
    bytes: usize,
}

struct Stopwatch<'a> {
    optimiser: &'a Optimiser,
    runs: usize,
}

pub fn run(command: &Command, host: Optimizer) -> Result<()> {
    let args =
        OptimizeArgs { pipeline: command.pipeline.clone(), plugins: command.plugins.clone(), ..Default::default() };
    let optimiser = Optimiser::for_many_builds(host, &args);
    let list = STOCK_RELEASE_PASSES.split_whitespace().collect::<Vec<_>>().join(",");
    let (same_list, same_list_twice) =
        (optimiser.parse(&list)?, optimiser.parse(&format!("repeat<rounds=2,min-gain=0>({list})"))?);
    let level = optimiser.plan(&optimiser.choice_or("O2")?)?;
    let stopwatch = Stopwatch { optimiser: &optimiser, runs: command.runs.get() };

    let (libraries, mut rows) = (SharedLibraries::default(), Vec::new());
    for path in command.packages.paths.iter().progress() {
        let project = command.packages.open(path)?;
        let (outputs, shared) = (&project.outputs[..], Some(&libraries));
        let walk = Walk { project: &project, outputs, with_tests: command.tests, shows_warnings: false, shared };
        let mut measure = |program: &Program| {
            let stock = back_end::assemble(program.handler, &program.stock_ir()?.ir, program.config);
            let ir = program.unoptimised_ir()?.ir;
            let instructions = convert::import(&ir)?.instruction_count();
            if program.role == Role::Output && instructions > 0 {
                rows.push(Row {
                    name: project.name(program.node).to_owned(),
                    instructions,
                    stock: stopwatch.stock(program)?,
                    same_list: stopwatch.ours(program, &ir, &same_list)?,
                    same_list_twice: stopwatch.ours(program, &ir, &same_list_twice)?,
                    level: stopwatch.ours(program, &ir, &level)?,
                });
            }
            Ok(stock?.executable.bytes)
        };
        walk.run(&mut measure).with_context(|| path.display().to_string())?;
    }
    ensure!(!rows.is_empty(), "there is no code to time; for a library, pass --tests");
    write_output(None, if command.json { format!("{:#}\n", serde_json::to_value(&rows)?) } else { table(&rows) })
}

impl Stopwatch<'_> {
    /// The least elapsed time of `work` on fresh inputs, in milliseconds, and its last result.
    /// Asking for processor time is a system call, which would weigh on a small module.
    fn best<T>(&self, input: impl Fn() -> Result<T>, work: impl Fn(&mut T) -> Result<()>) -> Result<(f64, T)> {
        let (mut least, mut last) = (Duration::MAX, None);
        for _ in 0..self.runs {
            let subject = last.insert(input()?);
            let start = Instant::now();
            work(subject)?;
            least = least.min(start.elapsed());
        }
        Ok((least.as_secs_f64() * 1e3, last.context("nothing was run")?))
    }

    fn stock(&self, program: &Program) -> Result<Timing> {
        let mut group = PassGroup::default();
        STOCK_RELEASE_PASSES.split_whitespace().for_each(|name| group.append_pass(name));
        let (milliseconds, (ir, _)) = self.best(
            || {
                let mut manager = PassManager::default();
                sway_ir::register_known_passes(&mut manager);
                Ok((program.unoptimised_ir()?.ir, manager))
            },
            |(ir, manager)| Ok(manager.run(ir, &group, &Default::default()).map(drop)?),
        )?;
        let bytes = back_end::assemble(program.handler, &ir, program.config)?.executable.bytes.len();
        Ok(Timing { one_thread_ms: milliseconds, two_threads_ms: milliseconds, bytes })
    }

    fn ours(&self, program: &Program, ir: &sway_ir::Context, pipeline: &Pipeline) -> Result<Timing> {
        let on = |threads| {
            let options = RunOptions { jobs: NonZeroUsize::new(threads), ..RunOptions::default() };
            let optimise =
                |module: &mut Module| Ok(self.optimiser.host.run(module, pipeline, &options, &mut ()).map(drop)?);
            self.best(|| convert::import(ir), optimise)
        };
        let ((one_thread_ms, _), (two_threads_ms, optimised)) = (on(1)?, on(2)?);
        let bytes = codegen::assemble_program(&optimised, program)?.executable.bytes.len();
        Ok(Timing { one_thread_ms, two_threads_ms, bytes })
    }
}

fn table(rows: &[Row]) -> String {
    let width = rows.iter().map(|row| row.name.len()).fold("stock time over ours".len(), usize::max);
    let mut text = format!("{:width$}  instructions   stock ms  same list ms   level ms\n", "package");
    for Row { name, instructions, stock, same_list, level, .. } in rows {
        let [stock, same_list, level] = [stock, same_list, level].map(|timing| timing.one_thread_ms);
        text += &format!("{name:width$}  {instructions:12}  {stock:9.2}  {same_list:12.2}  {level:9.2}\n");
    }

    // The geometric mean of the ratios, and the ratio of the totals.
    let ratios = |figures: &dyn Fn(&Row) -> (f64, f64)| {
        let pairs = || rows.iter().map(figures);
        let mean = (pairs().map(|(over, under)| (over / under).ln()).sum::<f64>() / rows.len() as f64).exp();
        let (over, under) = pairs().fold((0.0, 0.0), |sum, pair| (sum.0 + pair.0, sum.1 + pair.1));
        format!("{mean:8.2} ({:6.2})", over / under)
    };
    text += "\ngeometric mean (totals)\n";
    text += &format!(
        "{:width$}  {:>17}  {:>17}  {:>17}\n",
        "stock time over ours", "one thread", "two threads", "our size / stock"
    );
    let same_list: fn(&Row) -> &Timing = |row| &row.same_list;
    for (name, ours) in
        [("same list", same_list), ("same list, twice", |row| &row.same_list_twice), ("level", |row| &row.level)]
    {
        let one = ratios(&|row| (row.stock.one_thread_ms, ours(row).one_thread_ms));
        let two = ratios(&|row| (row.stock.two_threads_ms, ours(row).two_threads_ms));
        let size = ratios(&|row| (ours(row).bytes as f64, row.stock.bytes as f64));
        text += &format!("{name:width$}  {one}  {two}  {size}\n");
    }
    text
}
