//! The flags that name a file of IR, and the reading of it.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use swayopt_plugin::Target;

use crate::{Module, text};

#[derive(Args, Clone, Debug, Default)]
pub struct InputArgs {
    /// The IR, or the captured output of `forc build --ir initial` [default: standard input]
    #[arg(value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// The same as FILE
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    pub input: Option<PathBuf>,
    /// The module to take from a file that has several
    #[arg(long, value_name = "NAME|NUMBER")]
    pub module: Option<String>,
    /// The machine, which says what is too wide for a register
    #[arg(long, value_enum, default_value_t)]
    pub target: TargetName,
}

#[derive(ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TargetName {
    #[default]
    Fuel,
    Evm,
}

impl From<TargetName> for Target {
    fn from(name: TargetName) -> Self {
        match name {
            TargetName::Fuel => Self::FUEL,
            TargetName::Evm => Self::EVM,
        }
    }
}

/// The bytes of the input, which can be parsed more than once.
pub struct Input<'a> {
    pub args: &'a InputArgs,
    pub name: String,
    pub bytes: Vec<u8>,
}

impl InputArgs {
    /// The file, unless it is standard input.
    pub fn path(&self) -> Option<&PathBuf> {
        self.file.as_ref().or(self.input.as_ref()).filter(|path| *path != "-")
    }

    pub fn read(&self) -> anyhow::Result<Input<'_>> {
        let named = self.file.as_ref().or(self.input.as_ref());
        ensure!(named.is_some() || !io::stdin().is_terminal(), "no input: name a file, or `-` to type it; see --help");
        let path = self.path();
        let name = path.map_or("<stdin>".into(), |path| path.display().to_string());
        // One byte too many, so that the parser can refuse an input that is too long, even an endless one.
        let limit = text::MAX_INPUT_BYTES as u64 + 1;
        let mut bytes = Vec::new();
        let outcome = match path {
            Some(path) => File::open(path).and_then(|file| {
                bytes.reserve(file.metadata()?.len().min(limit) as usize);
                file.take(limit).read_to_end(&mut bytes)
            }),
            None => io::stdin().take(limit).read_to_end(&mut bytes),
        };
        outcome.with_context(|| format!("cannot read {name}"))?;
        Ok(Input { args: self, name, bytes })
    }
}

impl Input<'_> {
    /// The module, verified.
    pub fn parse(&self) -> Result<Module, text::Diagnostic> {
        let (module, target) = (self.args.module.as_deref(), self.args.target.into());
        text::parse(&self.bytes, &text::ReadOptions { name: &self.name, module, target })
    }
}
