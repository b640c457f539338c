//! What the FuelVM back end's own optimiser can find out, and so which values it keeps.
//!
//! The model knows at least every constant that the back end can know, and counts a use only where
//! the back end must count it. So a value that is live here is live there.

use std::ops::Range;

use swayopt_plugin::{AsmData, AsmOp, Block, Edge, Function, Opcode, Postorder, Register, SideTable, Type, Value};

/// Opcodes that can trap, and that the back end drops unless their result, `$of` or `$err` is used.
const SETS_STATUS: &[&str] =
    &["add", "addi", "sub", "subi", "mul", "muli", "div", "divi", "mod", "modi", "exp", "expi", "mlog", "mroo"];
/// Opcodes that can trap, and that it drops unless their result is used.
const QUERIES: &[&str] = &["gm", "gtf", "bal", "csiz", "bsiz", "time", "bhei", "epar"];
/// The other opcodes that it drops.
const UNCHECKED: &[&str] = &[
    "and", "andi", "or", "ori", "xor", "xori", "not", "sll", "slli", "srl", "srli", "eq", "lt", "gt", "move", "movi",
    "noop", "lb", "lw", "srw",
];

pub fn is_checked(op: &AsmOp) -> bool {
    [SETS_STATUS, QUERIES].iter().any(|list| list.contains(&op.mnemonic.as_str()))
}

fn is_droppable(op: &AsmOp) -> bool {
    is_checked(op) || UNCHECKED.contains(&op.mnemonic.as_str())
}

/// The positions of the registers that `op` writes. It reads the others.
fn outputs(op: &AsmOp) -> Range<usize> {
    match op.mnemonic.as_str() {
        // The second register says whether a slot was set.
        "srw" => 0..2,
        "srwq" | "sww" | "swwq" | "scwq" => 1..2,
        "meq" | "wqcm" | "spld" => 0..1,
        _ => 0..usize::from(is_droppable(op)),
    }
}

fn written(op: &AsmOp) -> &[Register] {
    op.registers.get(outputs(op)).unwrap_or_default()
}

/// The result that one known operand decides.
fn absorbed(name: &str, a: Option<u64>, b: Option<u64>) -> Option<u64> {
    match (name, a, b) {
        ("mul" | "and", Some(0), _) | ("mul" | "and", _, Some(0)) | ("mod", _, Some(1)) => Some(0),
        ("exp", _, Some(0)) | ("exp", Some(1), _) => Some(1),
        _ => None,
    }
}

/// What is known at one instruction of an asm block.
#[derive(Clone, Copy)]
pub struct Step {
    /// Its first two inputs.
    pub inputs: [Option<u64>; 2],
    pub result: Option<u64>,
}

pub struct Model<'f, 'a> {
    f: &'f Function<'a>,
    known: SideTable<Value, Option<u64>>,
    /// The blocks that can run, in reverse postorder.
    pub blocks: Vec<Block>,
    runs: SideTable<Block, bool>,
    live: SideTable<Value, bool>,
    pending: Vec<Value>,
}

impl<'f, 'a> Model<'f, 'a> {
    /// The constants, and the blocks that run.
    pub fn of_constants(f: &'f Function<'a>) -> Self {
        let mut model = Self {
            f,
            known: SideTable::new(f.value_bound()),
            blocks: Vec::new(),
            runs: SideTable::new(f.block_bound()),
            live: SideTable::new(f.value_bound()),
            pending: Vec::new(),
        };
        model.find_constants(&Postorder::of(f));
        model
    }

    /// Those, and the values that the back end keeps.
    pub fn of(f: &'f Function<'a>) -> Self {
        let mut model = Self::of_constants(f);
        for index in 0..model.blocks.len() {
            f.instructions(model.blocks[index]).for_each(|instruction| model.note_if_kept(instruction));
        }
        model.propagate();
        model
    }

    pub fn known(&self, value: Value) -> Option<u64> {
        self.f.as_word(value).or(self.known[value])
    }

    /// Whether the back end makes a constant or a move of the operation `value`, which then cannot trap.
    pub fn folds(&self, value: Value) -> bool {
        let operands = self.f.operands(value).try_into().ok().map(|pair: [Value; 2]| pair.map(|each| self.known(each)));
        let is_identity = matches!(
            (self.f.opcode(value), operands),
            (Opcode::ADD, Some([Some(0), _]))
                | (Opcode::ADD | Opcode::SUB, Some([_, Some(0)]))
                | (Opcode::MUL, Some([Some(1), _]))
                | (Opcode::MUL | Opcode::DIV, Some([_, Some(1)]))
        );
        is_identity || self.known(value).is_some()
    }

    pub fn is_live(&self, value: Value) -> bool {
        self.live[value]
    }

    /// Notes that `value` is about to get a use that the back end respects.
    pub fn keep(&mut self, value: Value) {
        self.need(value);
        self.propagate();
    }

    fn can_take(&self, edge: Edge) -> bool {
        let condition = (self.f.opcode(edge.branch) == Opcode::CBR).then(|| self.f.operand(edge.branch, 0));
        condition.and_then(|value| self.known(value)).is_none_or(|word| u32::from(word == 0) == edge.slot)
    }

    fn find_constants(&mut self, order: &Postorder) {
        let f = self.f;
        // Blocks that are reachable and still to come: an edge from one of them may bring anything.
        let mut is_ahead = SideTable::<Block, bool>::new(f.block_bound());
        order.blocks().iter().for_each(|&block| is_ahead[block] = true);
        self.runs[f.entry()] = true;
        for block in order.reversed() {
            for (position, &arg) in f.args(block).iter().enumerate() {
                let is_open = |&&edge: &&Edge| match f.source(edge) {
                    source if is_ahead[source] => self.can_take(edge),
                    source => self.runs[source] && self.can_take(edge),
                };
                let mut words = f.incoming(block).iter().filter(is_open).map(|&e| self.known(f.edge_args(e)[position]));
                self.known[arg] = words.next().filter(|&first| words.all(|word| word == first)).flatten();
            }
            is_ahead[block] = false;
            // An irreducible loop can be entered by a later block alone.
            self.runs[block] |= f.predecessors(block).any(|source| is_ahead[source]);
            if self.runs[block] {
                f.instructions(block).for_each(|instruction| self.known[instruction] = self.fold(instruction));
                for edge in f.outgoing(block) {
                    self.runs[f.target(edge)] |= self.can_take(edge);
                }
            }
        }
        // What runs, exactly, given those constants.
        self.runs = SideTable::new(f.block_bound());
        let mut pending = vec![f.entry()];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut self.runs[block], true) {
                pending.extend(f.outgoing(block).filter(|&edge| self.can_take(edge)).map(|edge| f.target(edge)));
            }
        }
        self.blocks = order.reversed().filter(|&block| self.runs[block]).collect();
    }

    fn fold(&self, value: Value) -> Option<u64> {
        let f = self.f;
        let input = |index: usize| self.known(f.operand(value, index));
        match f.opcode(value) {
            Opcode::ASM => self.run_asm(value).1,
            _ if f.ty(value) == Type::UNIT => Some(0),
            Opcode::LOAD if f.size_of(f.ty(value)) == 0 => Some(0),
            Opcode::BITCAST if f.ty(value) == Type::BOOL => input(0).map(|word| u64::from(word != 0)),
            Opcode::BITCAST | Opcode::CAST_PTR | Opcode::PTR_TO_INT | Opcode::INT_TO_PTR => input(0),
            Opcode::GET_ELEM_PTR => input(0)?.checked_add_signed(f.address_step(value)?.1),
            Opcode::NOT => input(0).map(|word| !word),
            opcode if opcode.is_binary() => match (opcode, input(0), input(1)) {
                (_, Some(a), Some(b)) => f.evaluate(opcode, a, b),
                (Opcode::MUL | Opcode::AND, a, b) => absorbed("and", a, b),
                (Opcode::MOD, a, b) => absorbed("mod", a, b),
                _ => None,
            },
            _ => None,
        }
    }

    /// What is known at each instruction of the asm block `value`, and of its result.
    pub fn run_asm(&self, value: Value) -> (Vec<Step>, Option<u64>) {
        let f = self.f;
        let Some(asm) = f.as_asm(value).map(|asm| f.tables().asm_data(asm)) else { return (Vec::new(), None) };
        let mut inputs = f.operands(value).iter();
        let mut slots: Vec<Option<u64>> =
            asm.slots.iter().map(|slot| slot.is_input.then(|| self.known(*inputs.next()?)).flatten()).collect();
        let read = |slots: &[Option<u64>], register: Register| match register {
            Register::ZERO | Register::NONE => Some(0),
            Register::ONE => Some(1),
            _ => *slots.get(register.slot()?)?,
        };
        let mut steps = Vec::with_capacity(asm.ops.len());
        for op in &asm.ops {
            let mut words = op.registers.iter().skip(1).map(|&r| read(&slots, r)).chain([op.immediate.into_option()]);
            let inputs = [words.next().flatten(), words.next().flatten()];
            let result = match (op.mnemonic.as_str(), inputs) {
                _ if !is_droppable(op) => None,
                ("move" | "movi", [word, _]) => word,
                ("not", [word, _]) => word.map(|word| !word),
                (_, [Some(a), Some(b)]) => f.evaluate_asm(op.mnemonic, a, b),
                (name, [a, b]) => absorbed(name, a, b),
            };
            if !is_droppable(op) {
                // The back end forgets all that it knows at any side effect.
                slots.fill(None);
            }
            written(op).iter().filter_map(|register| register.slot()).for_each(|slot| slots[slot] = result);
            steps.push(Step { inputs, result });
        }
        (steps, read(&slots, asm.result))
    }

    /// Walks the asm block `value` backwards. Gives the checked instructions whose result is unused,
    /// and the inputs that are used once those are kept.
    pub fn asm_uses(&self, value: Value, asm: &AsmData) -> (Vec<usize>, Vec<Value>) {
        let mut is_needed = vec![false; asm.slots.len()];
        let need = |is_needed: &mut [bool], register: Register| {
            register.slot().into_iter().for_each(|slot| is_needed[slot] = true);
        };
        if self.live[value] {
            need(&mut is_needed, asm.result);
        }
        let is_status = |register: &Register| matches!(*register, Register::OF | Register::ERR);
        let (mut unused, mut status_is_read) = (Vec::new(), self.live[value] && is_status(&asm.result));
        for (index, (op, step)) in asm.ops.iter().zip(self.run_asm(value).0).enumerate().rev() {
            let feeds_status = std::mem::take(&mut status_is_read) && SETS_STATUS.contains(&op.mnemonic.as_str());
            let mut is_used = feeds_status || !is_droppable(op);
            for register in written(op) {
                is_used |= register.slot().is_none_or(|slot| std::mem::take(&mut is_needed[slot]));
            }
            if step.result.is_some() || !(is_used || is_checked(op)) || is_empty_copy(op, step) {
                continue;
            }
            status_is_read = op.registers.iter().any(is_status);
            unused.extend((!is_used).then_some(index));
            let read = op.registers.iter().enumerate().filter(|(position, _)| !outputs(op).contains(position));
            read.for_each(|(_, &input)| need(&mut is_needed, input));
        }
        let inputs = asm.slots.iter().zip(is_needed).filter(|(slot, _)| slot.is_input).zip(self.f.operands(value));
        (unused, inputs.filter(|((_, is_needed), _)| *is_needed).map(|(_, &input)| input).collect())
    }

    fn need(&mut self, value: Value) {
        if self.known(value).is_none() && !std::mem::replace(&mut self.live[value], true) {
            self.pending.push(value);
        }
    }

    fn need_asm_inputs(&mut self, value: Value) {
        if let Some(asm) = self.f.as_asm(value) {
            self.asm_uses(value, self.f.tables().asm_data(asm)).1.into_iter().for_each(|input| self.need(input));
        }
    }

    /// If the back end keeps `instruction` whether or not its result is used, notes what it uses.
    fn note_if_kept(&mut self, instruction: Value) {
        let f = self.f;
        let operands = f.operands(instruction);
        let target = |slot| f.target(Edge { branch: instruction, slot });
        let used = match f.opcode(instruction) {
            Opcode::ASM => return self.need_asm_inputs(instruction),
            Opcode::BR => &[],
            Opcode::ALLOC if f.size_of(Type(f.imm(instruction) as u32)) == 0 => &[],
            Opcode::CBR if target(0) == target(1) => &[],
            Opcode::CBR => &operands[..1],
            Opcode::RET if f.signature().result == Type::UNIT || f.ty(operands[0]) == Type::UNIT => &[],
            Opcode::STORE | Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES | Opcode::MEM_CLEAR_VAL
                if f.accesses(instruction).is_empty() =>
            {
                &[]
            }
            opcode if is_pure(opcode) => &[],
            _ => operands,
        };
        used.iter().for_each(|&operand| self.need(operand));
    }

    fn propagate(&mut self) {
        let f = self.f;
        while let Some(value) = self.pending.pop() {
            match f.opcode(value) {
                Opcode::ASM => self.need_asm_inputs(value),
                Opcode::ARG => {
                    for &edge in f.incoming(f.block_of(value)) {
                        if self.runs[f.source(edge)] && self.can_take(edge) {
                            self.need(f.edge_args(edge)[f.imm(value) as usize]);
                        }
                    }
                }
                // An index is multiplied by the size of an element, which may be 0.
                Opcode::GET_ELEM_PTR if f.pointee(value).is_none_or(|ty| f.size_of(ty) == 0) => {
                    self.need(f.operand(value, 0));
                }
                opcode if is_pure(opcode) => f.operands(value).iter().for_each(|&operand| self.need(operand)),
                _ => {}
            }
        }
    }
}

fn is_empty_copy(op: &AsmOp, step: Step) -> bool {
    matches!(op.mnemonic.as_str(), "mcp" | "mcpi") && step.inputs[1] == Some(0)
}

/// Whether the back end drops the instruction, or its uses of its operands, when its result is unused.
pub fn is_pure(opcode: Opcode) -> bool {
    opcode.is_binary()
        || matches!(
            opcode,
            Opcode::NOT
                | Opcode::BITCAST
                | Opcode::CAST_PTR
                | Opcode::PTR_TO_INT
                | Opcode::INT_TO_PTR
                | Opcode::GET_ELEM_PTR
                | Opcode::LOAD
                | Opcode::GTF
                | Opcode::STATE_LOAD_WORD
        )
}
