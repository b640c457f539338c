//! Checks the operands, the immediate and the result type of one instruction.

use rustc_hash::FxHashSet;
use swayopt_plugin::{
    Asm, Block, Body, FunctionId, GlobalKind, Handle, Name, Node, Opcode, Register, Tables, Type, TypeKind, Value,
};

use super::{Check, compatible, constant, require};
use crate::text::{Event, keyword, type_text};

/// What an operand has to be.
#[derive(Clone, Copy)]
enum Want {
    Any,
    Exactly(Type),
    Like(Type),
    Integer,
    /// An integer or a `b256`.
    Bits,
    Comparable,
    Word,
    Pointer,
    TypedPointer,
    /// A `__ptr b256`.
    Key,
}

use Want::*;
const U64: Want = Exactly(Type::U64);
const PTR: Want = Exactly(Type::PTR);

pub(super) struct Checker<'a> {
    tables: &'a Tables,
    id: FunctionId,
    body: &'a Body,
    /// Whether some value is erased or a wide constant.
    has_odd_values: bool,
    checked_constants: FxHashSet<Value>,
}

impl<'a> Checker<'a> {
    pub(super) fn new(tables: &'a Tables, id: FunctionId, body: &'a Body) -> Self {
        let has_odd_values = body.may_have(Opcode::ERASED) || body.may_have(Opcode::DATA);
        Self { tables, id, body, has_odd_values, checked_constants: FxHashSet::default() }
    }

    #[inline]
    pub(super) fn check(&mut self, value: Value) -> Check {
        let (node, operands) = (self.body.node(value), self.body.operands(value));
        for (index, &operand) in operands.iter().enumerate().take_while(|_| self.has_odd_values) {
            require!(!self.body.is_erased(operand), "operand {} was erased", index + 1);
            if let Some(data) = self.body.as_data(operand)
                && self.checked_constants.insert(operand)
            {
                constant::check(self.tables, data, self.body.ty(operand))?;
            }
        }
        let result =
            self.result_type(node, operands).map_err(|reason| format!("`{}`: {reason}", keyword(node.opcode)))?;
        require!(
            node.ty == result,
            "expected `{}` to give `{}`, found `{}`",
            keyword(node.opcode),
            self.name(result),
            self.name(node.ty)
        );
        Ok(())
    }

    fn name(&self, ty: Type) -> String {
        type_text(self.tables, ty)
    }

    #[inline(always)]
    fn satisfies(&self, ty: Type, want: Want) -> bool {
        let is_integer = || self.tables.type_data(ty).kind == TypeKind::UINT;
        match want {
            Any => true,
            Exactly(wanted) => ty == wanted,
            Like(wanted) => ty == wanted || compatible(self.tables, ty, wanted),
            Integer => is_integer(),
            Bits => is_integer() || ty == Type::B256,
            Comparable => is_integer() || matches!(ty, Type::B256 | Type::BOOL) || self.tables.is_pointer(ty),
            Word => self.tables.is_word(ty),
            Pointer => self.tables.is_pointer(ty),
            TypedPointer => self.tables.pointee(ty).is_some(),
            Key => self.tables.pointee(ty) == Some(Type::B256),
        }
    }

    #[cold]
    fn mismatch(&self, role: &str, ty: Type, want: Want) -> String {
        let wanted = match want {
            Exactly(wanted) | Like(wanted) => &format!("`{}`", self.name(wanted)),
            Any => "a value",
            Integer => "an integer",
            Bits => "an integer or a `b256`",
            Comparable => "a `bool`, an integer, a `b256` or a pointer",
            Word => "a type of at most 64 bits",
            Pointer => "a pointer",
            TypedPointer => "a typed pointer",
            Key => "`__ptr b256`",
        };
        format!("expected {wanted} as {role}, found `{}`", self.name(ty))
    }

    #[inline(always)]
    fn operand(&self, role: &str, operand: Value, want: Want) -> Result<Type, String> {
        let ty = self.body.ty(operand);
        if self.satisfies(ty, want) { Ok(ty) } else { Err(self.mismatch(role, ty, want)) }
    }

    /// Checks all the operands, and gives their types.
    #[inline(always)]
    fn expect<const N: usize>(&self, operands: &[Value], wants: [(&str, Want); N]) -> Result<[Type; N], String> {
        require!(operands.len() == N, "expected {N} operands, found {}", operands.len());
        let mut types = [Type::NONE; N];
        for (index, (role, want)) in wants.into_iter().enumerate() {
            types[index] = self.operand(role, operands[index], want)?;
        }
        Ok(types)
    }

    /// The type that the text states for the result, if it is of the right kind.
    fn stated(&self, node: &Node, want: Want) -> Result<Type, String> {
        if self.satisfies(node.ty, want) { Ok(node.ty) } else { Err(self.mismatch("the result", node.ty, want)) }
    }

    /// Checks that the stated result points at `pointee`.
    fn address_of(&self, node: &Node, pointee: Type) -> Result<Type, String> {
        require!(
            self.tables.pointee(node.ty) == Some(pointee),
            "expected `__ptr {}` as the result, found `{}`",
            self.name(pointee),
            self.name(node.ty)
        );
        Ok(node.ty)
    }

    fn pointee(&self, pointer: Type) -> Type {
        self.tables.type_data(pointer).element
    }

    fn arguments(&self, receiver: Name, args: &[Value], params: impl ExactSizeIterator<Item = Type>) -> Check {
        let receiver = || self.tables.text(receiver);
        require!(
            args.len() == params.len(),
            "expected {} arguments for `{}`, found {}",
            params.len(),
            receiver(),
            args.len()
        );
        for (index, (&arg, param)) in args.iter().zip(params).enumerate() {
            let ty = self.body.ty(arg);
            if !compatible(self.tables, ty, param) {
                return Err(self.mismatch(&format!("argument {} of `{}`", index + 1, receiver()), ty, Like(param)));
            }
        }
        Ok(())
    }

    fn result_type(&self, node: &Node, operands: &[Value]) -> Result<Type, String> {
        let (key, slots) = (("the key", Key), ("the number of slots", Integer));
        let (offset, length) = (("the offset", Integer), ("the length", Integer));
        let (destination, source) = (("the destination", TypedPointer), ("the source", TypedPointer));
        let unit = |_| Type::UNIT;
        let pair = |want| {
            let [left, _] = self.expect(operands, [("the left operand", want), ("the right operand", Any)])?;
            self.operand("the right operand", operands[1], Like(left)).map(|_| left)
        };
        match node.opcode {
            Opcode::ADD | Opcode::SUB if operands.first().is_some_and(|&a| self.tables.is_pointer(self.body.ty(a))) => {
                Ok(self.expect(operands, [("the address", Pointer), ("the number of bytes", U64)])?[0])
            }
            Opcode::ADD | Opcode::SUB | Opcode::MUL | Opcode::DIV | Opcode::MOD => pair(Integer),
            Opcode::AND | Opcode::OR | Opcode::XOR => pair(Bits),
            Opcode::LSH | Opcode::RSH => Ok(self.expect(operands, [("the value", Bits), ("the count", Integer)])?[0]),
            Opcode::EQ | Opcode::LT | Opcode::GT => pair(Comparable).map(|_| Type::BOOL),
            Opcode::NOT => Ok(self.expect(operands, [("the operand", Bits)])?[0]),

            Opcode::BITCAST => self.cast(node, operands, Word, Word),
            Opcode::CAST_PTR => self.cast(node, operands, Pointer, Pointer),
            Opcode::PTR_TO_INT => self.cast(node, operands, Pointer, Integer),
            Opcode::INT_TO_PTR => self.cast(node, operands, Integer, Pointer),

            Opcode::GET_LOCAL => {
                self.expect(operands, [])?;
                let local = self.body.local_pool.get(node.imm as usize).and_then(|local| local.ty.get());
                self.address_of(node, local.ok_or("its local was erased")?)
            }
            Opcode::GET_GLOBAL => {
                self.expect(operands, [])?;
                let global = self.tables.symbols.globals.get(node.imm as usize);
                let global = global.filter(|global| global.kind != GlobalKind::ERASED);
                self.address_of(node, global.ok_or("its global was erased")?.ty)
            }
            Opcode::GET_ELEM_PTR => self.element_pointer(node, operands),
            Opcode::LOAD => Ok(self.pointee(self.expect(operands, [source])?[0])),
            Opcode::STORE => {
                let [pointer, _] = self.expect(operands, [destination, ("the value", Any)])?;
                self.operand("the value", operands[1], Like(self.pointee(pointer))).map(unit)
            }
            Opcode::MEM_COPY_VAL => {
                let [pointer, _] = self.expect(operands, [destination, source])?;
                self.operand("the source", operands[1], Like(pointer)).map(unit)
            }
            Opcode::MEM_COPY_BYTES => self.expect(operands, [destination, source]).map(|_| Type::UNIT),
            Opcode::MEM_CLEAR_VAL => self.expect(operands, [destination]).map(|_| Type::UNIT),
            Opcode::INIT_AGGR => self.initialiser(node, operands),
            Opcode::ALLOC => {
                require!(node.imm < self.tables.types.bound() as u64, "expected the type of an element");
                self.expect(operands, [("the count", U64)]).map(|_| Type::PTR)
            }
            Opcode::WIDE => self.wide(node, operands).map(|()| Type::UNIT),
            Opcode::WIDE_CMP => {
                require!(plain_opcode(node).is_comparison(), "expected `eq`, `lt` or `gt`");
                self.expect(operands, [("the left operand", Pointer), ("the right operand", Pointer)])
                    .map(|_| Type::BOOL)
            }

            Opcode::CALL => {
                let callee =
                    self.tables.symbols.signatures.get(node.imm as usize).ok_or("its callee does not exist")?;
                self.arguments(callee.name, operands, callee.params.iter().map(|param| param.ty))?;
                Ok(callee.result)
            }
            Opcode::ASM => self.asm(node, operands).map(|()| node.ty),
            Opcode::NOP | Opcode::JMP_MEM => self.expect(operands, []).map(|_| Type::UNIT),
            Opcode::LOG => {
                self.expect(operands, [("the value", Any), ("the log id", U64)])?;
                check_event(node.imm).map(|()| Type::UNIT)
            }
            Opcode::SMO => {
                let wants =
                    [("the recipient", Key), ("the message", TypedPointer), ("the size", U64), ("the coins", U64)];
                let message = self.tables.type_data(self.pointee(self.expect(operands, wants)?[1]));
                let is_pair = message.kind == TypeKind::STRUCT && message.fields.len() == 2;
                require!(is_pair, "expected the message to point at a struct of two fields");
                Ok(Type::UNIT)
            }
            Opcode::CONTRACT_CALL => {
                let is_name = node.imm == u64::from(Name::NONE) || node.imm < self.tables.names.bound() as u64;
                require!(is_name, "expected the name of a method");
                let wants = [("the parameters", Word), ("the coins", Word), ("the asset id", Any), ("the gas", Word)];
                self.expect(operands, wants).map(|_| node.ty)
            }
            Opcode::GTF => {
                require!(node.imm < 1 << 12, "expected a field id below 4096, found {}", node.imm);
                self.expect(operands, [("the index", Integer)]).map(|_| Type::U64)
            }
            Opcode::READ_REGISTER => {
                let name = u32::try_from(node.imm).ok().and_then(|number| Register(number).reserved_name());
                require!(name.is_some(), "expected a reserved register");
                self.expect(operands, []).map(|_| Type::U64)
            }

            Opcode::STATE_LOAD_WORD => {
                require!(node.imm < 64, "expected an offset below 64 words, found {}", node.imm);
                self.expect(operands, [key]).map(|_| Type::U64)
            }
            Opcode::STATE_LOAD_QUAD_WORD | Opcode::STATE_STORE_QUAD_WORD => {
                self.expect(operands, [("the buffer", Key), key, slots]).map(|_| Type::BOOL)
            }
            Opcode::STATE_STORE_WORD => self.expect(operands, [("the value", U64), key]).map(|_| Type::BOOL),
            Opcode::STATE_CLEAR => self.expect(operands, [key, slots]).map(|_| Type::BOOL),
            Opcode::STATE_CLEAR_SLOTS => self.expect(operands, [key, slots]).map(|_| Type::UNIT),
            Opcode::STATE_READ_SLOT | Opcode::STATE_UPDATE_SLOT => {
                self.expect(operands, [("the buffer", PTR), key, offset, length]).map(|_| Type::UNIT)
            }
            Opcode::STATE_WRITE_SLOT => self.expect(operands, [("the buffer", PTR), key, length]).map(|_| Type::UNIT),
            Opcode::STATE_PRELOAD => self.expect(operands, [key]).map(|_| Type::U64),

            Opcode::BR => self.edge(Block(node.imm as u32), operands).map(|()| Type::UNIT),
            Opcode::CBR => {
                let (&condition, args) = operands.split_first().ok_or("expected a condition")?;
                self.operand("the condition", condition, Exactly(Type::BOOL))?;
                let (yes, no) = (Block(node.imm as u32), Block((node.imm >> 32) as u32));
                let (for_yes, for_no) = args.split_at(self.block_args(yes)?.len().min(args.len()));
                self.edge(yes, for_yes)?;
                self.edge(no, for_no).map(|()| Type::UNIT)
            }
            Opcode::RET => {
                let result = self.tables.signature(self.id).result;
                self.expect(operands, [("the function's result", Like(result))]).map(|_| Type::UNIT)
            }
            Opcode::REVERT => self.expect(operands, [("the code", U64)]).map(|_| Type::UNIT),
            Opcode::RETD => self.expect(operands, [("the address", Word), ("the length", Word)]).map(|_| Type::UNIT),
            other => Err(format!("{other:?} is not an instruction")),
        }
    }

    fn cast(&self, node: &Node, operands: &[Value], from: Want, to: Want) -> Result<Type, String> {
        self.expect(operands, [("the operand", from)])?;
        self.stated(node, to)
    }

    fn block_args(&self, block: Block) -> Result<&[Value], String> {
        let exists = block.index() < self.body.block_bound() && !self.body.is_block_erased(block);
        require!(exists, "its target was erased");
        Ok(self.body.args(block))
    }

    fn edge(&self, target: Block, args: &[Value]) -> Check {
        let params = self.block_args(target)?.iter().map(|&arg| self.body.ty(arg));
        self.arguments(self.body.block_name(target), args, params)
    }

    fn element_pointer(&self, node: &Node, operands: &[Value]) -> Result<Type, String> {
        require!(operands.len() >= 2, "expected a base and at least one index");
        let mut ty = self.pointee(self.operand("the base", operands[0], TypedPointer)?);
        for &index in &operands[1..] {
            self.operand("an index", index, Integer)?;
            let data = self.tables.type_data(ty);
            ty = match (data.kind, self.body.as_word(index)) {
                (TypeKind::ARRAY, _) => data.element,
                (TypeKind::STRUCT | TypeKind::UNION, Some(index)) => {
                    let field = self.tables.field(ty, index);
                    field.ok_or_else(|| format!("`{}` has no field {index}", self.name(ty)))?.ty
                }
                (TypeKind::STRUCT | TypeKind::UNION, None) => {
                    return Err(format!("expected a constant as an index into `{}`", self.name(ty)));
                }
                _ => return Err(format!("expected an aggregate to index, found `{}`", self.name(ty))),
            };
        }
        match self.tables.pointee(node.ty) {
            Some(stated) if compatible(self.tables, stated, ty) => Ok(node.ty),
            _ => self.address_of(node, ty),
        }
    }

    fn initialiser(&self, node: &Node, operands: &[Value]) -> Result<Type, String> {
        let (&pointer, values) = operands.split_first().ok_or("expected a destination")?;
        let pointer = self.operand("the destination", pointer, TypedPointer)?;
        let (ty, data) = (self.pointee(pointer), self.tables.type_data(self.pointee(pointer)));
        let wanted = match data.kind {
            TypeKind::ARRAY => data.count,
            TypeKind::STRUCT => data.fields.len() as u64,
            _ => return Err(format!("expected a pointer to a struct or an array, found `{}`", self.name(pointer))),
        };
        require!(node.imm == 0 || data.kind == TypeKind::ARRAY && values.len() == 1, "only an array repeats one value");
        let found = if node.imm == 0 { values.len() as u64 } else { node.imm };
        require!(found == wanted, "expected {wanted} values for `{}`, found {found}", self.name(ty));
        for (index, &value) in values.iter().enumerate() {
            let wanted = data.fields.get(index).map_or(data.element, |field| field.ty);
            if !compatible(self.tables, self.body.ty(value), wanted) {
                return Err(self.mismatch(&format!("value {}", index + 1), self.body.ty(value), Like(wanted)));
            }
        }
        Ok(pointer)
    }

    fn wide(&self, node: &Node, operands: &[Value]) -> Check {
        let (to, input) = (("the destination", Pointer), ("an input", Pointer));
        match plain_opcode(node) {
            Opcode::NOT => self.expect(operands, [to, input]).map(drop),
            Opcode::LSH | Opcode::RSH => self.expect(operands, [to, input, ("the count", U64)]).map(drop),
            Opcode::MOD if operands.len() != 3 => self.expect(operands, [to, input, input, input]).map(drop),
            plain if plain.is_binary() && !plain.is_comparison() => self.expect(operands, [to, input, input]).map(drop),
            _ => Err("expected arithmetic, logic or a shift".into()),
        }
    }

    fn asm(&self, node: &Node, operands: &[Value]) -> Check {
        require!(node.imm < self.tables.asms.bound() as u64, "expected a body");
        let asm = self.tables.asm_data(Asm(node.imm as u32));
        let inputs = asm.slots.iter().filter(|slot| slot.is_input).count();
        require!(inputs == operands.len(), "expected {inputs} inputs, found {}", operands.len());
        let exists = |register: Register| {
            register.reserved_name().is_some() || register.slot().is_some_and(|slot| slot < asm.slots.len())
        };
        require!(asm.result == Register::NONE || exists(asm.result), "its result is in an undeclared register");
        for op in &asm.ops {
            let name = op.mnemonic.as_str();
            let is_name =
                name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.bytes().all(|c| c.is_ascii_alphanumeric());
            require!(is_name, "expected the name of an opcode, found {name:?}");
            require!(op.registers.iter().copied().all(exists), "`{name}` names an undeclared register");
        }
        Ok(())
    }
}

fn plain_opcode(node: &Node) -> Opcode {
    Opcode(node.imm.try_into().unwrap_or_default())
}

fn check_event(word: u64) -> Check {
    if word == 0 {
        return Ok(());
    }
    let event = Event::from_word(word);
    require!(event.word() == word, "`log_data` has stray bits");
    require!(event.version == 0, "expected version 0 of `log_data`, found {}", event.version);
    require!(event.is_event, "`log_data` must describe an event: expected `is_event: true`");
    let counts = [u16::from(event.element_size), event.elements];
    if event.is_indexed {
        require!(!counts.contains(&0), "an indexed event needs a size and a number of elements above 0");
    } else {
        require!(counts == [0, 0], "an event that is not indexed needs 0 as its size and number of elements");
    }
    Ok(())
}
