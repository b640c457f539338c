//! The loop over instructions. Calls use a stack of our own, so deep recursion is no danger.

use swayopt_plugin::{
    Asm, Body, Constant, Edge, FunctionId, Global, Handle, Local, Opcode, ParamFlags, Register, Type, TypeKind, Value,
};

use super::{
    Bytes, Machine, Outcome, Step,
    memory::{StackMark, offset},
    unsupported,
    word::{Cell, Datum, Word},
};

use crate::ir::eval::Alu;

/// The most values that all active calls may hold together.
const VALUE_LIMIT: usize = 1 << 23;

/// One active call.
struct Frame<'a> {
    id: FunctionId,
    body: &'a Body,
    /// Where its values start in [`Calls::values`]. The addresses of its locals follow them.
    base: usize,
    mark: StackMark,
    /// The instruction that is running.
    at: Value,
}

impl Frame<'_> {
    fn local_slot(&self, local: Local) -> usize {
        self.base + self.body.value_bound() + local.index()
    }

    fn end(&self) -> usize {
        self.local_slot(Local::at(self.body.local_bound()))
    }
}

struct Calls<'a> {
    values: Vec<Datum>,
    current: Frame<'a>,
}

impl<'a> Machine<'a> {
    /// Runs `function` to its `ret`. Its frame stays, since the result may point into it.
    pub(super) fn call(&mut self, function: FunctionId, mut passed: Vec<Datum>) -> Step<Datum> {
        let mut values = Vec::new();
        let current = self.enter(function, &mut values, 0, &mut passed)?;
        let (mut calls, mut callers) = (Calls { values, current }, Vec::new());
        loop {
            self.steps += 1;
            if self.steps > self.step_limit {
                return Err(Outcome::OutOfSteps);
            }
            let Frame { body, at, .. } = calls.current;
            let node = body.node(at);
            let result = match node.opcode {
                Opcode::BR | Opcode::CBR => {
                    let taken = node.opcode == Opcode::BR || {
                        let condition = self.word(&calls, body.operand(at, 0))?;
                        self.memory.decide(condition.truth()) != 0
                    };
                    let edge = Edge { branch: at, slot: (!taken).into() };
                    self.gather(&calls, body.edge_args(edge), &mut passed)?;
                    self.arrive(&mut calls.current, &mut calls.values, body.target(edge), &mut passed);
                    continue;
                }
                Opcode::CALL => {
                    self.gather(&calls, body.operands(at), &mut passed)?;
                    let callee =
                        self.enter(FunctionId(node.imm as u32), &mut calls.values, calls.current.end(), &mut passed)?;
                    callers.push(std::mem::replace(&mut calls.current, callee));
                    continue;
                }
                Opcode::RET => {
                    let result = self.datum(&calls, body.operand(at, 0))?;
                    let Some(caller) = callers.pop() else { return Ok(result) };
                    self.memory.release(calls.current.mark);
                    self.note_undefined();
                    (self.function, calls.current) = (caller.id, caller);
                    result
                }
                _ => self.execute(&mut calls, at)?,
            };
            let frame = &mut calls.current;
            calls.values[frame.base + frame.at.index()] = result;
            frame.at = frame.body.next(frame.at).unwrap_or_default();
        }
    }

    fn gather(&mut self, calls: &Calls<'_>, operands: &[Value], into: &mut Vec<Datum>) -> Step<()> {
        operands.iter().try_for_each(|&operand| self.datum(calls, operand).map(|datum| into.push(datum)))
    }

    fn arrive(
        &mut self,
        frame: &mut Frame<'_>,
        values: &mut [Datum],
        block: swayopt_plugin::Block,
        passed: &mut Vec<Datum>,
    ) {
        for (arg, datum) in frame.body.args(block).iter().zip(passed.drain(..)) {
            values[frame.base + arg.index()] = datum;
        }
        frame.at = frame.body.first(block).unwrap_or_default();
        if let Some(coverage) = &mut self.coverage {
            *coverage.entry((frame.id, block)).or_default() += 1;
        }
    }

    fn enter(
        &mut self,
        id: FunctionId,
        values: &mut Vec<Datum>,
        base: usize,
        passed: &mut Vec<Datum>,
    ) -> Step<Frame<'a>> {
        self.note_undefined();
        self.function = id;
        let body = self.module.body(id);
        let mut frame = Frame { id, body, base, mark: self.memory.mark(), at: Value::NONE };
        if frame.end() > VALUE_LIMIT {
            return unsupported("calls that are nested so deeply");
        }
        if values.len() < frame.end() {
            values.resize(frame.end(), Datum::UNIT);
        }
        for local in body.locals() {
            let data = body.local(local);
            let address = match (data.fixed_value(), data.initial.get()) {
                (Some(constant), _) => self.constant_address(constant)?,
                (_, Some(constant)) => self.memory.push_cells(&self.constant_cells(constant)?)?,
                _ => self.memory.push(self.tables.size_of(data.ty))?,
            };
            values[frame.local_slot(local)] = Datum::Word(address);
        }
        // The caller may rely on the call to overwrite a result, so what was there is as good as lost.
        for (param, datum) in self.tables.signature(id).params.iter().zip(&*passed) {
            if let (true, Datum::Word(address)) = (param.flags.contains(ParamFlags::RESULT), datum) {
                let size = self.tables.pointee(param.ty).map_or(0, |ty| self.tables.size_of(ty));
                self.memory.writable(*address, size)?.fill(Cell::UNWRITTEN);
            }
        }
        self.length((self.memory.stack_pointer().bits - frame.mark.address()).into())?;
        self.arrive(&mut frame, values, body.entry(), passed);
        Ok(frame)
    }

    #[inline]
    fn datum(&mut self, calls: &Calls<'_>, value: Value) -> Step<Datum> {
        let node = calls.current.body.node(value);
        match node.opcode {
            Opcode::CONST => Ok(Datum::Word(node.imm.into())),
            Opcode::DATA => Ok(self.typed(&self.constant_cells(Constant(node.imm as u32))?, node.ty)),
            _ => Ok(calls.values[calls.current.base + value.index()].clone()),
        }
    }

    /// The register that holds `value`. What fits none is passed by address, as the back end passes it.
    #[inline]
    fn word(&mut self, calls: &Calls<'_>, value: Value) -> Step<Word> {
        match self.datum(calls, value)? {
            Datum::Word(word) => Ok(word),
            Datum::Bytes(cells) => self.memory.push_cells(&cells),
        }
    }

    fn words<const N: usize>(&mut self, calls: &Calls<'_>, operands: &[Value]) -> Step<[Word; N]> {
        let mut words = [Word::ZERO; N];
        for (word, &operand) in words.iter_mut().zip(operands) {
            *word = self.word(calls, operand)?;
        }
        Ok(words)
    }

    fn element_address(&mut self, calls: &Calls<'_>, operands: &[Value]) -> Step<Word> {
        let mut address = self.word(calls, operands[0])?;
        let mut ty = self.tables.pointee(calls.current.body.ty(operands[0])).unwrap_or(Type::UNIT);
        for &index in &operands[1..] {
            let index = self.word(calls, index)?;
            let field = self.tables.field(ty, self.memory.decide(index));
            let field = field.filter(|field| address.bits.checked_add(field.offset).is_some());
            let field = field.ok_or(Outcome::Fault("address overflow"))?;
            (address, ty) = (offset(address, field.offset), field.ty);
        }
        Ok(address)
    }

    fn initialise(&mut self, calls: &Calls<'_>, operands: &[Value], repeats: u64) -> Step<Word> {
        let (body, address) = (calls.current.body, self.word(calls, operands[0])?);
        let ty = self.tables.pointee(body.ty(operands[0])).unwrap_or(Type::UNIT);
        let size = self.length(self.tables.size_of(ty).into())?;
        if size == 0 {
            return Ok(address);
        }
        // Lowering may clear the padding or leave it.
        self.memory.writable(address, size)?.fill(Cell::UNWRITTEN);
        let count = if repeats == 0 { operands.len() - 1 } else { repeats as usize };
        for (index, &part) in (0..).zip(operands[1..].iter().cycle().take(count)) {
            let Some(field) = self.tables.field(ty, index) else { break };
            let is_union = self.tables.type_data(field.ty).kind == TypeKind::UNION;
            let padding = self.tables.size_of(field.ty).saturating_sub(self.tables.size_of(body.ty(part)));
            let datum = self.datum(calls, part)?;
            self.store(offset(address, field.offset + if is_union { padding } else { 0 }), &datum, body.ty(part))?;
        }
        Ok(address)
    }

    /// Runs an instruction that stays within its block, or ends the run.
    #[inline]
    fn execute(&mut self, calls: &mut Calls<'_>, at: Value) -> Step<Datum> {
        let body = calls.current.body;
        let (node, operands) = (body.node(at), body.operands(at));
        let pointee_size =
            |machine: &Self| machine.tables.pointee(body.ty(operands[0])).map_or(0, |ty| machine.tables.size_of(ty));
        let word = match node.opcode {
            Opcode::GET_LOCAL => return Ok(calls.values[calls.current.local_slot(Local(node.imm as u32))].clone()),
            Opcode::LOAD => {
                let address = self.word(calls, operands[0])?;
                return self.load(address, node.ty);
            }
            Opcode::STORE => {
                let (address, datum) = (self.word(calls, operands[0])?, self.datum(calls, operands[1])?);
                self.store(address, &datum, body.ty(operands[1]))?;
                Word::ZERO
            }
            opcode if opcode.is_binary() || opcode == Opcode::NOT => {
                let a = self.datum(calls, operands[0])?;
                let b = if opcode == Opcode::NOT { Datum::UNIT } else { self.datum(calls, operands[1])? };
                match (a, b) {
                    (Datum::Word(a), Datum::Word(b)) => self.alu(Alu::Plain(opcode), a, b)?,
                    (a, b) => return self.wide_on_values(opcode, &a, &b),
                }
            }
            Opcode::BITCAST | Opcode::CAST_PTR | Opcode::PTR_TO_INT | Opcode::INT_TO_PTR => {
                self.status.carry(self.steps);
                let word = self.word(calls, operands[0])?;
                match node.ty {
                    Type::BOOL => word.truth(),
                    Type::UNIT => Word::ZERO,
                    _ => word,
                }
            }
            Opcode::GET_GLOBAL => self.global_address(Global(node.imm as u32))?,
            Opcode::GET_ELEM_PTR => self.element_address(calls, operands)?,
            Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES => {
                let [destination, source] = self.words(calls, operands)?;
                let size = if node.opcode == Opcode::MEM_COPY_VAL { pointee_size(self) } else { node.imm };
                self.copy(destination, source, size.into())?
            }
            Opcode::MEM_CLEAR_VAL => {
                let destination = self.word(calls, operands[0])?;
                self.clear(destination, pointee_size(self).into())?
            }
            Opcode::INIT_AGGR => self.initialise(calls, operands, node.imm)?,
            Opcode::ALLOC => {
                let count = self.word(calls, operands[0])?;
                let size = self.memory.decide(count).saturating_mul(self.tables.size_of(Type(node.imm as u32)));
                self.memory.allocate(size)?
            }
            Opcode::WIDE | Opcode::WIDE_CMP => {
                let words: [Word; 4] = self.words(calls, operands)?;
                self.wide_in_memory(Opcode(node.imm as u16), &words[..operands.len()])?
            }
            Opcode::ASM => {
                let inputs = operands.iter().map(|&operand| self.word(calls, operand)).collect::<Step<_>>()?;
                let asm = self.tables.asm_data(Asm(node.imm as u32));
                // The standard library reads a `()` with a load from anywhere, which the back end drops.
                let only_loads = || asm.ops.iter().all(|op| matches!(op.mnemonic.as_str(), "lw" | "lb"));
                let result = if node.ty == Type::UNIT && only_loads() { Word::ZERO } else { self.asm(asm, inputs)? };
                match node.ty {
                    Type::UNIT => Word::ZERO,
                    ty if self.tables.is_word(ty) => result,
                    ty => return self.load(result, ty),
                }
            }
            Opcode::NOP => {
                self.status.carry(self.steps);
                Word::ZERO
            }
            Opcode::LOG => {
                let (datum, id) = (self.datum(calls, operands[0])?, self.word(calls, operands[1])?);
                match self.exported(&datum, body.ty(operands[0]))? {
                    Ok(bytes) => self.emit("log-data", vec![Word::from(node.imm).into(), id.into(), bytes]),
                    Err(word) => self.emit("log", [word, id, Word::ZERO, Word::ZERO].map(Bytes::from).into()),
                }
                Word::ZERO
            }
            Opcode::READ_REGISTER => self.reserved_register(Register(node.imm as u32))?,
            Opcode::JMP_MEM => return unsupported("`jmp_mem`"),
            opcode => {
                let words = self.words(calls, operands)?;
                self.vm_instruction(opcode, node.imm, words)?
            }
        };
        Ok(Datum::Word(word))
    }

    /// An instruction that is one opcode of the VM, on words.
    fn vm_instruction(&mut self, opcode: Opcode, imm: u64, [a, b, c, d]: [Word; 4]) -> Step<Word> {
        match opcode {
            Opcode::REVERT => Err(Outcome::Revert(a)),
            Opcode::RETD => Err(Outcome::ReturnData(self.bytes(a, b)?)),
            Opcode::SMO => self.send_message([a, b, c, d]),
            Opcode::CONTRACT_CALL => self.contract_call([a, b, c, d]),
            Opcode::GTF => self.transaction_field(a, imm),
            Opcode::STATE_LOAD_WORD => Ok(self.load_word_slot(a, imm)?.0),
            Opcode::STATE_LOAD_QUAD_WORD => self.load_slots(a, b, c),
            Opcode::STATE_STORE_WORD => self.store_word_slot(a, b),
            Opcode::STATE_STORE_QUAD_WORD => self.store_slots(a, b, c),
            Opcode::STATE_CLEAR => self.clear_slots(a, b),
            Opcode::STATE_CLEAR_SLOTS => self.clear_slots(a, b).map(|_| Word::ZERO),
            Opcode::STATE_READ_SLOT => self.read_slot(a, b, c, d),
            Opcode::STATE_WRITE_SLOT => self.write_slot(a, b, None, c),
            Opcode::STATE_UPDATE_SLOT => self.write_slot(a, b, Some(c), d),
            Opcode::STATE_PRELOAD => self.slot_length(a),
            _ => unsupported(format_args!("the instruction {opcode:?}")),
        }
    }

    pub(super) fn copy(&mut self, destination: Word, source: Word, size: Word) -> Step<Word> {
        let size = self.length(size)?;
        self.memory.copy(destination, source, size).map(|()| Word::ZERO)
    }

    pub(super) fn clear(&mut self, destination: Word, size: Word) -> Step<Word> {
        let size = self.length(size)?;
        self.memory.writable(destination, size)?.fill(Cell::ZERO);
        Ok(Word::ZERO)
    }
}
