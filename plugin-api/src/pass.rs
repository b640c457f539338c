//! The descriptor of a pass: what it is, what it needs and where it would like to run.

use crate::{Facts, Function, Module, Schema, abi::HostObject, ir::FunctionId};

#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum Runner {
    Function(fn(&mut Function<'_>)),
    Module(fn(&mut Module<'_>)),
    FunctionAnalysis(fn(&Function<'_>) -> Facts),
    ModuleAnalysis(fn(&Module<'_>) -> Facts),
}

/// The type and default of a [`PassOption`].
#[derive(Clone, Copy, Debug)]
pub enum OptionDefault {
    /// `true` or `false`; naming the option alone means `true`.
    Flag(bool),
    /// A whole number.
    Number(u64),
    /// One of these words; the first is the default.
    Choice(&'static [&'static str]),
    /// Any text.
    Text(&'static str),
}

/// An option, written `pass<name=value>` and read with [`Function::option`].
#[derive(Clone, Copy, Debug)]
pub struct PassOption {
    /// Its name.
    pub name: &'static str,
    /// One line for `--help`.
    pub summary: &'static str,
    /// Its type and default.
    pub default: OptionDefault,
}

impl PassOption {
    /// Declares an option.
    pub const fn new(name: &'static str, summary: &'static str, default: OptionDefault) -> Self {
        Self { name, summary, default }
    }
}

/// Describes a pass. List a plugin's descriptors in `export_passes!`.
///
/// ```
/// use swayopt_plugin::{Function, Opcode, Pass};
///
/// const PASS: Pass = Pass::function("drop-nops", "Remove every nop", run).category("cleanup");
///
/// fn run(f: &mut Function) {
///     let nops: Vec<_> = f.all_instructions().filter(|&v| f.opcode(v) == Opcode::NOP).collect();
///     nops.into_iter().for_each(|nop| f.erase(nop));
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Pass {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) runner: Runner,
    /// The hash of an analysis's schema.
    pub(crate) schema: u64,
    pub(crate) category: &'static str,
    pub(crate) aliases: &'static [&'static str],
    pub(crate) options: &'static [PassOption],
    pub(crate) requires: &'static [&'static str],
    pub(crate) before: &'static [&'static str],
    pub(crate) after: &'static [&'static str],
    pub(crate) followed_by: &'static [&'static str],
    pub(crate) stage: &'static str,
    pub(crate) levels: &'static [&'static str],
    pub(crate) mandatory: bool,
    pub(crate) callees_first: bool,
    pub(crate) reads_only_control_flow: bool,
}

impl Pass {
    const fn new(name: &'static str, summary: &'static str, category: &'static str, runner: Runner) -> Self {
        Self {
            name,
            summary,
            runner,
            schema: 0,
            category,
            aliases: &[],
            options: &[],
            requires: &[],
            before: &[],
            after: &[],
            followed_by: &[],
            stage: "",
            levels: &[],
            mandatory: false,
            callees_first: false,
            reads_only_control_flow: false,
        }
    }

    /// A pass that edits one function at a time. It must keep no state: the host runs it on many
    /// threads, and skips it where nothing that it can see has changed.
    pub const fn function(name: &'static str, summary: &'static str, run: fn(&mut Function<'_>)) -> Self {
        Self::new(name, summary, "other", Runner::Function(run))
    }

    /// A pass that may edit any function, signature or global.
    pub const fn module(name: &'static str, summary: &'static str, run: fn(&mut Module<'_>)) -> Self {
        Self::new(name, summary, "other", Runner::Module(run))
    }

    /// The analysis that computes `S` for one function.
    pub const fn function_analysis<S: Schema>(summary: &'static str, compute: fn(&Function<'_>) -> Facts) -> Self {
        Self { schema: S::HASH, ..Self::new(S::NAME, summary, "analysis", Runner::FunctionAnalysis(compute)) }
    }

    /// The analysis that computes `S` for the module.
    pub const fn module_analysis<S: Schema>(summary: &'static str, compute: fn(&Module<'_>) -> Facts) -> Self {
        Self { schema: S::HASH, ..Self::new(S::NAME, summary, "analysis", Runner::ModuleAnalysis(compute)) }
    }

    /// Its family, which `@category` names in a pipeline.
    pub const fn category(self, category: &'static str) -> Self {
        Self { category, ..self }
    }

    /// Other names that it answers to.
    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Its options.
    pub const fn options(self, options: &'static [PassOption]) -> Self {
        Self { options, ..self }
    }

    /// The analyses that it may ask for. Each is computed only when it is asked for.
    pub const fn requires(self, requires: &'static [&'static str]) -> Self {
        Self { requires, ..self }
    }

    /// A hint: run before these passes or `@categories`.
    pub const fn before(self, before: &'static [&'static str]) -> Self {
        Self { before, ..self }
    }

    /// A hint: run after these passes or `@categories`.
    pub const fn after(self, after: &'static [&'static str]) -> Self {
        Self { after, ..self }
    }

    /// A hint: in a level, run these passes wherever this one has changed something.
    pub const fn followed_by(self, followed_by: &'static [&'static str]) -> Self {
        Self { followed_by, ..self }
    }

    /// A hint: join `levels` (such as `"O2"`) at `stage`: `early`, `peephole`, `loops-end`,
    /// `before-lowering` or `last`.
    pub const fn joins(self, stage: &'static str, levels: &'static [&'static str]) -> Self {
        Self { stage, levels, ..self }
    }

    /// Marks a pass that makes the module legal for the target. No skip, budget or bisection drops it.
    pub const fn mandatory(self) -> Self {
        Self { mandatory: true, ..self }
    }

    /// Asks that a function pass reach each callee before its callers, one function at a time, so that
    /// it can read them with [`Function::callee`].
    pub const fn callees_first(self) -> Self {
        Self { callees_first: true, ..self }
    }

    /// Marks a function analysis that looks only at blocks and their edges, and holds no value or
    /// edge handle, so that its result outlasts other edits.
    pub const fn reads_only_control_flow(self) -> Self {
        Self { reads_only_control_flow: true, ..self }
    }

    /// Runs the pass on `function`, which a module pass ignores.
    #[inline]
    pub(crate) fn run(&self, host: &mut HostObject<'_>, function: FunctionId) {
        let mut module = Module::new(host);
        let facts = match self.runner {
            Runner::Function(run) => return run(&mut module.edit(function)),
            Runner::Module(run) => return run(&mut module),
            Runner::FunctionAnalysis(compute) => compute(&module.function(function)),
            Runner::ModuleAnalysis(compute) => compute(&module),
        };
        host.answer(facts)
    }
}
