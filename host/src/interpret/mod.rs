//! Runs IR, before or after lowering, as the FuelVM would run the code made from it.
//!
//! Every bit carries a mark if a correct pass may change it, and every address the object that it
//! came from. So a comparison of two runs ignores exactly what may differ, and a run that leaves
//! defined behaviour is known to prove nothing.

mod arithmetic;
mod asm;
mod context;
mod data;
mod execute;
mod memory;
mod outcome;
mod storage;
mod transaction;
mod word;

use std::fmt;

pub use outcome::{Event, Outcome, Run, Undefined, Verdict};
use rustc_hash::FxHashMap;
pub use storage::Storage;
use swayopt_plugin::{Block, Constant, FunctionId, ModuleKind, Tables};
pub(crate) use transaction::{IDENTITIES, identity};
pub use word::{Bytes, Word};

use self::{arithmetic::Status, context::Context, memory::Memory};
use crate::ir::Module;

/// An error is the end of the run, whether by a trap or by `retd`.
type Step<T> = Result<T, Outcome>;

/// How often each block ran.
pub type BlockCounts = FxHashMap<(FunctionId, Block), u64>;

/// The step limit of [`Interpreter::new`].
pub const DEFAULT_STEP_LIMIT: u64 = 20_000_000;

/// What one transaction gives to a program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Input {
    /// The function to start at. Without one, a contract starts at `__entry` and others at their first entry.
    pub entry: Option<String>,
    /// That function's arguments, big-endian; for a typed pointer, the pointee.
    pub arguments: Vec<Vec<u8>>,
    /// The name of the contract method to call.
    pub method: Option<String>,
    /// The encoded arguments of the method, or else the data of the script or predicate.
    pub data: Vec<u8>,
    /// Encoded values that replace the defaults of these configurables.
    pub configurables: Vec<(String, Vec<u8>)>,
    /// Chooses the sender, the coins, the state of the chain and the replies of other contracts.
    pub seed: u64,
}

/// The options of `opt --run` that give this input.
impl fmt::Display for Input {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "--seed {}", self.seed)?;
        self.entry.iter().try_for_each(|name| write!(out, " --entry {name}"))?;
        self.arguments.iter().try_for_each(|bytes| write!(out, " --arg 0x{}", hex::encode(bytes)))?;
        self.method.iter().try_for_each(|name| write!(out, " --method {name}"))?;
        for (name, bytes) in &self.configurables {
            write!(out, " --configurable {name}=0x{}", hex::encode(bytes))?;
        }
        if self.data.is_empty() { Ok(()) } else { write!(out, " --data 0x{}", hex::encode(&self.data)) }
    }
}

/// Runs one transaction after another on a module.
pub struct Interpreter<'m> {
    module: &'m Module,
    /// The contract's storage. A transaction that fails leaves it as it was.
    pub storage: Storage,
    /// The number of instructions after which a run is stopped.
    pub step_limit: u64,
    /// If it is set, each block that runs is counted in it.
    pub coverage: Option<BlockCounts>,
}

impl<'m> Interpreter<'m> {
    /// An interpreter with empty storage.
    pub fn new(module: &'m Module) -> Self {
        Self { module, storage: Storage::default(), step_limit: DEFAULT_STEP_LIMIT, coverage: None }
    }

    /// Runs one transaction.
    pub fn run(&mut self, input: &Input) -> Run {
        let mut machine = Machine {
            module: self.module,
            tables: &self.module.tables,
            input,
            memory: Memory::new(&transaction::header(input.seed)),
            storage: self.storage.clone(),
            context: Context::default(),
            status: Status::default(),
            constants: FxHashMap::default(),
            transaction_parts: FxHashMap::default(),
            events: Vec::new(),
            steps: 0,
            step_limit: self.step_limit,
            function: FunctionId::NONE,
            undefined: None,
            used_environment: false,
            coverage: self.coverage.as_mut(),
        };
        let (Ok(outcome) | Err(outcome)) = machine.start();
        machine.note_undefined();
        let name = |function: FunctionId| {
            function.get().map_or("", |id| machine.tables.text(machine.tables.signature(id).name)).to_owned()
        };
        let undefined = machine.undefined.map(|(what, function)| (what, name(function)));
        let ended_in = name(machine.function);
        if outcome.is_success() {
            self.storage = machine.storage;
        }
        let Machine { events, steps, used_environment, .. } = machine;
        Run { outcome, events, undefined, ended_in, steps, used_environment }
    }
}

/// Runs the entry of `module` once, without input.
pub fn run(module: &Module) -> Run {
    Interpreter::new(module).run(&Input::default())
}

/// The function called `name`, or else the one that the VM starts at.
pub fn find_entry(tables: &Tables, name: Option<&str>) -> Option<FunctionId> {
    let functions = || tables.functions().iter().copied();
    let named = |name| functions().find(|&id| tables.text(tables.signature(id).name) == name);
    match name {
        Some(name) => named(name),
        None if tables.module_kind() == ModuleKind::CONTRACT
            && let Some(entry) = named("__entry") =>
        {
            Some(entry)
        }
        None => functions().find(|&id| tables.signature(id).is_entry()),
    }
}

/// The state of one run.
struct Machine<'a> {
    module: &'a Module,
    tables: &'a Tables,
    input: &'a Input,
    memory: Memory,
    storage: Storage,
    context: Context,
    status: Status,
    /// Where each constant lies in the data section.
    constants: FxHashMap<Constant, Word>,
    /// Where the parts of the transaction lie, by field and index.
    transaction_parts: FxHashMap<(u64, u64), Word>,
    events: Vec<Event>,
    steps: u64,
    step_limit: u64,
    function: FunctionId,
    undefined: Option<(Undefined, FunctionId)>,
    used_environment: bool,
    coverage: Option<&'a mut BlockCounts>,
}

impl Machine<'_> {
    /// Charges what memory has flagged to the running function. It is called whenever that changes.
    fn note_undefined(&mut self) {
        if self.memory.undefined != self.undefined.map(|(what, _)| what) {
            self.undefined = self.memory.undefined.map(|what| (what, self.function));
        }
    }

    fn emit(&mut self, kind: &'static str, parts: Vec<Bytes>) {
        self.events.push(Event { kind, parts, reachable: Vec::new() });
    }

    /// Reads bytes that are about to leave the program.
    fn bytes(&mut self, address: Word, size: impl Into<Word>) -> Step<Bytes> {
        let size = self.length(size.into())?;
        Ok(Bytes(self.memory.read(address, size)?.to_vec()))
    }

    /// A count of bytes to work on. Large ones count as many steps, so that the limit bounds the time.
    fn length(&mut self, size: Word) -> Step<u64> {
        let size = self.memory.decide(size);
        self.steps += size.min(1 << 23) / 64;
        if self.steps > self.step_limit { Err(Outcome::OutOfSteps) } else { Ok(size) }
    }
}

fn unsupported<T>(what: impl fmt::Display) -> Step<T> {
    Err(Outcome::Unsupported(what.to_string()))
}
