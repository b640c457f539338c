//! Starting a script or a contract, and calls between contracts.

use rustc_hash::FxHashMap;
use swayopt_plugin::{FunctionId, Global, GlobalKind, ModuleKind, Register, Type};

use super::{
    Bytes, Event, Machine, Outcome, Step, find_entry,
    memory::offset,
    transaction::{Party, THIS_CONTRACT, identity},
    unsupported,
    word::{Cell, Datum, ObjectId, Word},
};

/// Places in a call frame of the VM.
const FRAME_ASSET: usize = 32;
const FRAME_CALLER: usize = 112;
const FRAME_CODE_SIZE: usize = 576;
const FRAME_PARAMS: usize = 584;
const FRAME_SIZE: usize = 600;
/// The length of another contract's made-up reply.
const REPLY_WORDS: u64 = 64;

/// What each script and each called contract has for itself.
#[derive(Default)]
pub(super) struct Context {
    /// The call frame, in a contract.
    pub frame: Option<Word>,
    /// The frame of the calling contract, if a contract called.
    pub caller: Option<Word>,
    pub coins: u64,
    pub flags: u64,
    /// `$ret` and `$retl`.
    pub reply: Option<[Word; 2]>,
    /// The addresses of configurables and mutable globals.
    pub variables: FxHashMap<Global, Word>,
}

impl Machine<'_> {
    pub(super) fn start(&mut self) -> Step<Outcome> {
        let Some(entry) = find_entry(self.tables, self.input.entry.as_deref()) else {
            return match &self.input.entry {
                Some(name) => unsupported(format_args!("`{name}`: the module has no such function")),
                None => unsupported("a module without an entry"),
            };
        };
        let params = &self.tables.signature(entry).params;
        if params.len() != self.input.arguments.len() {
            let (wanted, given) = (params.len(), self.input.arguments.len());
            return unsupported(format_args!("the entry: it takes {wanted} argument(s), and was given {given}"));
        }
        let arguments = params.iter().zip(&self.input.arguments).map(|(param, bytes)| self.argument(param.ty, bytes));
        let arguments = arguments.collect::<Step<_>>()?;
        // A contract's tests run as scripts.
        if self.tables.module_kind() == ModuleKind::CONTRACT && !self.module.is_test(entry) {
            self.context = self.first_call()?;
        }
        self.run_context(entry, arguments)
    }

    fn argument(&mut self, ty: Type, bytes: &[u8]) -> Step<Datum> {
        let pointee = self.tables.pointee(ty);
        let size = super::memory::Memory::grown(0, self.tables.size_of(pointee.unwrap_or(ty)))?;
        let digits = &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..];
        let Some(padding) = size.checked_sub(digits.len()) else {
            return unsupported(format_args!("the entry: 0x{} does not fit {size} byte(s)", hex::encode(bytes)));
        };
        let cells = [vec![Cell::ZERO; padding], Cell::known(digits)].concat();
        if pointee.is_some() { self.memory.push_cells(&cells).map(Datum::Word) } else { Ok(self.typed(&cells, ty)) }
    }

    /// The context of a contract that the transaction calls, perhaps through another contract.
    fn first_call(&mut self) -> Step<Context> {
        let party = Party::new(self.input.seed);
        let method = self.input.method.as_deref().unwrap_or_default().as_bytes();
        let name = self.memory.add_data(&Cell::known(&[&(method.len() as u64).to_be_bytes(), method].concat()))?;
        let data = self.memory.add_data(&Cell::known(&self.input.data))?;
        let asset = Cell::known(&party.asset);
        let caller = match party.is_contract {
            true => Some(self.call_frame(&Cell::known(&party.sender), &asset, None, [Word::ZERO; 2])?),
            false => None,
        };
        let frame = self.call_frame(&Cell::known(&identity(THIS_CONTRACT)), &asset, caller, [name, data])?;
        Ok(Context { frame: Some(frame), caller, coins: party.coins, ..Context::default() })
    }

    fn call_frame(&mut self, contract: &[Cell], asset: &[Cell], caller: Option<Word>, params: [Word; 2]) -> Step<Word> {
        let mut frame = vec![Cell::UNWRITTEN; FRAME_SIZE];
        let mut put = |at: usize, cells: &[Cell]| frame[at..][..cells.len()].copy_from_slice(cells);
        put(0, contract);
        put(FRAME_ASSET, asset);
        put(FRAME_CALLER, &caller.unwrap_or(Word::ZERO).to_cells());
        put(FRAME_CODE_SIZE, &Word::partly(4096, u64::MAX).to_cells());
        put(FRAME_PARAMS, &params.map(Word::to_cells).concat());
        self.memory.add_data(&frame)
    }

    /// Sets up the globals, runs `entry`, and gives what it returned.
    fn run_context(&mut self, entry: FunctionId, arguments: Vec<Datum>) -> Step<Outcome> {
        let mut encoded = Vec::new();
        for global in self.tables.globals() {
            let data = self.tables.global(global);
            if !matches!(data.kind, GlobalKind::MUTABLE | GlobalKind::CONFIGURABLE) {
                continue;
            }
            let patch = self.input.configurables.iter().find(|(name, _)| name == self.tables.text(data.name));
            let patch = patch.map(|(_, bytes)| bytes.as_slice());
            let address = self.memory.push(self.tables.size_of(data.ty))?;
            self.context.variables.insert(global, address);
            match (data.decoder.get(), patch, data.initial.get()) {
                (Some(decoder), ..) => encoded.push((decoder, patch.unwrap_or(&data.encoded), address)),
                (_, Some(bytes), _) => self.memory.write(address, &Cell::known(bytes))?,
                (.., Some(constant)) => self.memory.write(address, &self.constant_cells(constant)?)?,
                _ => {}
            }
        }
        for (decoder, bytes, address) in encoded {
            let (mark, source) = (self.memory.mark(), self.memory.add_data(&Cell::known(bytes))?);
            self.call(decoder, [source, (bytes.len() as u64).into(), address].map(Datum::Word).into())?;
            self.memory.release(mark);
        }
        let (result, ty) = (self.call(entry, arguments)?, self.tables.signature(entry).result);
        Ok(match self.exported(&result, ty)? {
            Ok(bytes) => Outcome::ReturnData(bytes),
            Err(word) => Outcome::Return(if ty == Type::UNIT { Word::ZERO } else { word }),
        })
    }

    /// The gas operand is not compared, since it usually comes from `$cgas`.
    pub(super) fn contract_call(&mut self, [params, coins, asset, gas]: [Word; 4]) -> Step<Word> {
        self.used_environment = true;
        let (contract, asset) = (self.bytes(params, 32)?, self.bytes(asset, 32)?);
        let words = [self.memory.load(offset(params, 32), 8)?, self.memory.load(offset(params, 40), 8)?];
        let reachable = words.iter().map(|&word| self.bytes(word, self.memory.reach(word))).collect::<Step<_>>()?;
        let parts =
            [vec![contract.clone(), asset.clone()], [coins, gas, words[0], words[1]].map(Bytes::from).into()].concat();
        self.events.push(Event { kind: "call", parts, reachable });

        // What a contract's test calls is nearly always the contract itself.
        let is_test = self.tables.module_kind() == ModuleKind::CONTRACT && self.context.frame.is_none();
        let reply = match find_entry(self.tables, Some("__entry")).filter(|_| is_test) {
            Some(entry) => {
                let frame = Some(self.call_frame(&contract.0, &asset.0, None, words)?);
                let coins = self.memory.decide(coins);
                self.call_own_contract(entry, Context { frame, coins, ..Context::default() })?
            }
            None => {
                let mut random = self.environment(0);
                let reply: Vec<u8> = (0..REPLY_WORDS).flat_map(|_| random.u64(..2).to_be_bytes()).collect();
                [self.memory.add_data(&Cell::known(&reply))?, (8 * REPLY_WORDS).into()]
            }
        };
        self.context.reply = Some(reply);
        Ok(reply[0])
    }

    /// This recursion is one level deep, since only a test calls its own contract.
    fn call_own_contract(&mut self, entry: FunctionId, context: Context) -> Step<[Word; 2]> {
        let (mark, function) = (self.memory.mark(), self.function);
        let owned = std::mem::replace(&mut self.memory.owned, mark.address()..self.memory.heap_pointer.bits);
        let outer = std::mem::replace(&mut self.context, context);
        let (Ok(outcome) | Err(outcome)) = self.run_context(entry, Vec::new());
        let reply = match outcome {
            Outcome::Return(word) => [word, Word::ZERO],
            Outcome::ReturnData(bytes) => [self.memory.add_data(&bytes.0)?, (bytes.0.len() as u64).into()],
            failure => return Err(failure),
        };
        self.note_undefined();
        self.memory.release(mark);
        (self.memory.owned, self.context, self.function) = (owned, outer, function);
        Ok(reply)
    }

    pub(super) fn reserved_register(&mut self, register: Register) -> Step<Word> {
        let reply = self.context.reply.unwrap_or([Word::ZERO; 2]);
        Ok(match register {
            Register::ZERO => Word::ZERO,
            Register::ONE => 1.into(),
            Register::OF | Register::ERR => self.status.read(register, self.steps),
            Register::FLAG => self.context.flags.into(),
            Register::HP => self.memory.heap_pointer,
            Register::SP => self.memory.stack_pointer(),
            Register::SSP => Word::address(self.memory.owned.start, ObjectId::ANYWHERE),
            Register::FP => self.context.frame.unwrap_or(Word::ZERO),
            Register::BAL => self.context.coins.into(),
            Register::RET => reply[0],
            Register::RETL => reply[1],
            Register::GGAS | Register::CGAS => Word::partly((1_u64 << 40) - self.steps.min(1 << 39), u64::MAX),
            _ => return unsupported(format_args!("a read of `${}`", register.reserved_name().unwrap_or("?"))),
        })
    }

    /// The call frame, for an opcode that only a contract may run.
    pub(super) fn in_contract(&self) -> Step<Word> {
        self.context.frame.ok_or(Outcome::Trap("not in a contract"))
    }
}
