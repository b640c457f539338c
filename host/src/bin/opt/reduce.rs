//! `opt reduce`

use std::{
    ffi::OsString,
    fs,
    path::PathBuf,
    process::{Command, ExitStatus, Stdio},
};

use anstream::eprintln;
use anyhow::{Context, bail, ensure};
use clap::Args;
use swayopt::{
    Module, Optimizer, check,
    cli::{CheckArgs, InputArgs, PackageFiles, PipelineArgs, PluginArgs, Reproducer, write_output},
    fuzz::{Case, Tester, reduce_module},
    text,
};

#[derive(Args)]
#[command(mut_arg("check", |flag| flag.hide(true)))]
pub struct Reduce {
    #[command(flatten)]
    input: InputArgs,
    /// Write the result here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Shrink while this command, given a file as its last argument, fails as it does on the input
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["passes", "passes-file"])]
    command: Vec<OsString>,
    #[command(flatten)]
    pipeline: PipelineArgs,
    #[command(flatten)]
    plugins: PluginArgs,
    #[command(flatten)]
    checking: CheckArgs,
    #[command(flatten)]
    package: PackageFiles,
}

impl Reduce {
    pub fn run(&self, optimizer: &Optimizer) -> anyhow::Result<()> {
        let input = self.input.read()?;
        let module = input.parse()?;
        let before = module.instruction_count();
        if !self.command.is_empty() {
            let module = self.reduce_by_command(module)?;
            eprintln!("reduced from {before} to {} instructions", module.instruction_count());
            return write_output(self.output.as_deref(), text::print(&module));
        }

        let request = self.pipeline.request(check::header(&input.bytes, "passes").unwrap_or_default())?;
        ensure!(
            !request.passes.is_empty(),
            "name the passes that fail on {}, or give a command after `--`",
            input.name
        );
        let case = Case { module, pipeline: optimizer.plan(&request)? };
        let (abi, storage) = self.package.read()?;
        let mut tester = Tester { optimizer, options: self.checking.options(abi, storage), is_thorough: false };
        let mut outcome = tester.test(&case)?;
        if outcome.is_ok() {
            tester.is_thorough = true;
            outcome = tester.test(&case)?;
        }
        let Err(failure) = outcome else {
            bail!("there is nothing to reduce: these passes do not fail on {}", input.name)
        };
        let (case, failure) = tester.reduce(case, failure);
        eprintln!("{}\nreduced from {before} to {} instructions", failure.message, case.module.instruction_count());
        write_output(self.output.as_deref(), Reproducer::new(&case.module, &case.pipeline).0)
    }

    fn reduce_by_command(&self, module: Module) -> anyhow::Result<Module> {
        let folder = tempfile::tempdir()?;
        let (path, name) = (folder.path().join("candidate.ir"), self.command[0].display());
        let status = |module: &Module| -> anyhow::Result<ExitStatus> {
            fs::write(&path, text::print(module))?;
            let mut command = Command::new(&self.command[0]);
            command
                .args(&self.command[1..])
                .arg(&path)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            command.status().with_context(|| format!("cannot run `{name}`"))
        };
        let failure = status(&module)?;
        ensure!(!failure.success(), "there is nothing to reduce: `{name}` succeeds on the input");
        Ok(reduce_module(module, |candidate| status(candidate).is_ok_and(|status| status == failure)))
    }
}
