//! Reads one instruction or constant of a block.

use swayopt_plugin::{AsmData, AsmOp, AsmSlot, ConstantKind, GlobalKind, Mnemonic, Name, Opcode, Register, Type};

use super::{
    Reader,
    cursor::{Cursor, Parsed, fault},
    draft::{Item, Reference, Symbol},
    function::Jump,
    names::Token,
};
use crate::text::syntax::{Event, List, opcode, predicate};

impl<'a> Reader<'a> {
    /// Adds the item that starts at `at`, and whose keyword has been read.
    #[inline(always)]
    pub(super) fn instruction(&mut self, at: usize, token: Token<'a>) -> Parsed<()> {
        let keyword = token.as_str();
        let (opcode, global) = match opcode(keyword) {
            Some(opcode) => (opcode, GlobalKind::CONSTANT),
            None if keyword == "get_config" => (Opcode::GET_GLOBAL, GlobalKind::CONFIGURABLE),
            None if keyword == "get_storage_key" => (Opcode::GET_GLOBAL, GlobalKind::STORAGE_KEY),
            None => return self.cursor.back_at(token.at).expected("an instruction"),
        };
        let first = self.scope.operands.len();
        let (ty, metadata) = (Type::UNIT, Reference::NONE);
        let mut item = Item { opcode, marked_mut: false, ty, imm: 0, operands: 0..0, metadata, at: at as u32 };
        match opcode {
            Opcode::GET_LOCAL => {
                item.ty = self.ty()?;
                self.cursor.expect(b',')?;
                let name = self.cursor.token("the name of a local")?;
                let Some((local, ty)) = self.scope.local_names.get(name) else {
                    return fault(name.at, format!("this function has no local `{}`", name.as_str()));
                };
                item.imm = local.into();
                if item.ty == ty {
                    // The compiler's parser ignores the type, and some of its tests leave out `__ptr`.
                    item.ty = self.pointer_to(name.at, ty)?;
                }
            }
            Opcode::GET_GLOBAL => {
                item.ty = self.ty()?;
                self.cursor.expect(b',')?;
                let (at, name) = (self.cursor.at, self.cursor.path()?);
                self.symbol(name, global, at);
            }
            Opcode::CONST => {
                let data = self.constant_data(0)?;
                (item.ty, item.imm, item.metadata) = (data.ty, data.word, self.reference()?);
                if data.kind != ConstantKind::WORD {
                    (item.opcode, item.imm) = (Opcode::DATA, self.interner.intern_constant(&data).into());
                }
            }
            Opcode::STORE => {
                let value = self.cursor.token("the name of a value")?;
                self.destination()?;
                self.scope.push_operand(value);
            }
            Opcode::CALL => {
                let (at, name) = (self.cursor.at, self.cursor.name("the name of a function")?);
                self.symbol(name, GlobalKind::ERASED, at);
                self.arguments()?;
                item.ty = Type::NONE;
            }
            Opcode::GET_ELEM_PTR => {
                self.operand()?;
                self.cursor.expect(b',')?;
                item.ty = self.ty()?;
                self.cursor.expect(b',')?;
                self.operand()?;
                while self.eat_comma_before_operand() {
                    self.operand()?;
                }
            }
            Opcode::BR => self.jump(0)?,
            Opcode::CBR => {
                self.operand()?;
                for slot in 0..2 {
                    self.cursor.expect(b',')?;
                    self.jump(slot)?;
                }
            }
            Opcode::RET => {
                item.ty = self.ty()?;
                self.operand()?;
            }
            Opcode::EQ => (item.opcode, item.ty) = (self.comparison()?, Type::BOOL),
            Opcode::BITCAST | Opcode::CAST_PTR | Opcode::PTR_TO_INT | Opcode::INT_TO_PTR => {
                self.operand()?;
                self.cursor.expect_word("to")?;
                item.ty = self.ty()?;
            }
            Opcode::INIT_AGGR => (item.ty, item.imm) = (Type::NONE, self.initialisers()?),
            Opcode::ALLOC => {
                (item.ty, item.imm) = (Type::PTR, self.ty()?.into());
                self.cursor.expect_word("x")?;
                self.operand()?;
            }
            Opcode::WIDE if self.cursor.eat_word("cmp") => {
                (item.opcode, item.ty, item.imm) = (Opcode::WIDE_CMP, Type::BOOL, self.comparison()?.into());
            }
            Opcode::WIDE => item.imm = self.wide()?.into(),
            Opcode::ASM => (item.ty, item.metadata) = self.asm()?,
            Opcode::LOG => {
                item.ty = self.ty()?;
                self.operands(2, None)?;
                if self.cursor.on_same_line() && self.cursor.eat_word("log_data") {
                    item.imm = self.event()?.word();
                }
            }
            Opcode::CONTRACT_CALL => {
                item.ty = self.ty()?;
                let mut ahead = self.cursor;
                let method = ahead.try_name().filter(|_| ahead.peek() != b',');
                item.imm = method.map_or(Name::NONE, |method| self.interner.intern_name(method)).into();
                self.cursor = if method.is_some() { ahead } else { self.cursor };
                self.operands(4, None)?;
            }
            Opcode::READ_REGISTER => {
                (item.ty, item.imm) =
                    (Type::U64, self.cursor.one_of("a reserved register", Register::reserved)?.0.into());
            }
            Opcode::RETD => {
                self.operand()?;
                self.operand()?;
            }
            _ => {
                let Some(list) = List::of(opcode) else {
                    return self.cursor.back_at(token.at).expected("an instruction");
                };
                item.ty = list.result;
                self.operands(list.operands, list.key)?;
                if list.has_number {
                    self.cursor.expect(b',')?;
                    item.imm = self.cursor.number()?;
                }
            }
        }
        item.metadata = self.trailing_reference()?.get().unwrap_or(item.metadata);
        item.operands = first as u32..self.scope.operands.len() as u32;
        self.scope.items.push(item);
        Ok(())
    }

    fn symbol(&mut self, name: &'a str, kind: GlobalKind, at: usize) {
        self.scope.symbols.push(Symbol { item: self.scope.items.len() as u32, name, kind, at: at as u32 });
    }

    #[inline]
    fn operand(&mut self) -> Parsed<()> {
        self.scope.push_operand(self.cursor.token("the name of a value")?);
        Ok(())
    }

    #[inline]
    fn operands(&mut self, count: usize, key: Option<usize>) -> Parsed<()> {
        for index in 0..count {
            if index > 0 {
                self.cursor.expect(b',')?;
            }
            if key == Some(index) {
                self.cursor.expect_word("key")?;
            }
            self.operand()?;
        }
        Ok(())
    }

    fn eat_comma_before_operand(&mut self) -> bool {
        let mut ahead = self.cursor;
        let found = ahead.eat(b',') && ahead.peek() != b'!';
        if found {
            self.cursor = ahead;
        }
        found
    }

    /// Reads `(a, b)`, and gives their number.
    fn arguments(&mut self) -> Parsed<usize> {
        self.cursor.expect(b'(')?;
        let mut count = 0;
        while self.cursor.continues(count == 0, b',', b')')? {
            self.operand()?;
            count += 1;
        }
        Ok(count)
    }

    fn jump(&mut self, slot: u32) -> Parsed<()> {
        let label = self.cursor.token("a label")?;
        let args = self.arguments()?;
        self.scope.jumps.push(Jump { item: self.scope.items.len(), slot, label, args });
        Ok(())
    }

    fn comparison(&mut self) -> Parsed<Opcode> {
        let opcode = self.cursor.one_of("`eq`, `lt` or `gt`", predicate)?;
        self.operand()?;
        self.operand().map(|()| opcode)
    }

    /// Reads `to destination`. It is the first operand, although it stands last.
    #[inline]
    fn destination(&mut self) -> Parsed<()> {
        self.cursor.expect_word("to")?;
        self.operand()
    }

    fn wide(&mut self) -> Parsed<Opcode> {
        let is_plain = |plain: &Opcode| *plain == Opcode::NOT || plain.is_binary() && !plain.is_comparison();
        let plain = self.cursor.one_of("arithmetic, logic, a shift or `cmp`", |word| opcode(word).filter(is_plain))?;
        let mut inputs = vec![self.cursor.token("the name of a value")?];
        while inputs.len() < 3 && self.cursor.eat(b',') {
            inputs.push(self.cursor.token("the name of a value")?);
        }
        self.destination()?;
        inputs.into_iter().for_each(|input| self.scope.push_operand(input));
        Ok(plain)
    }

    /// Reads `pointer [a, b]` or `pointer [a x count]`, and gives that count, or 0.
    fn initialisers(&mut self) -> Parsed<u64> {
        self.operand()?;
        self.cursor.expect(b'[')?;
        let mut is_first = true;
        while self.cursor.continues(is_first, b',', b']')? {
            self.operand()?;
            if std::mem::take(&mut is_first) && self.cursor.eat_word("x") {
                let before = self.cursor;
                let count = self.cursor.number()?;
                return if count == 0 {
                    before.expected("a count above 0")
                } else {
                    self.cursor.expect(b']').map(|()| count)
                };
            }
        }
        Ok(0)
    }

    fn event(&mut self) -> Parsed<Event> {
        fn field<'c, 'a>(cursor: &'c mut Cursor<'a>, lead: u8, name: &str) -> Parsed<&'c mut Cursor<'a>> {
            cursor.expect(lead)?;
            cursor.expect_word(name)?;
            cursor.expect(b':').map(|()| cursor)
        }
        let cursor = &mut self.cursor;
        let event = Event {
            version: field(cursor, b'(', "version")?.small_number()?,
            is_event: field(cursor, b',', "is_event")?.truth()?,
            is_indexed: field(cursor, b',', "is_indexed")?.truth()?,
            element_size: field(cursor, b',', "event_type_size")?.small_number()?,
            elements: field(cursor, b',', "num_elements")?.small_number()?,
        };
        cursor.expect(b')').map(|()| event)
    }

    /// Gives the type of the result, and the metadata.
    #[inline(never)]
    fn asm(&mut self) -> Parsed<(Type, Reference)> {
        let (mut slots, mut declared) = (Vec::new(), std::mem::take(&mut self.scope.registers));
        self.cursor.expect(b'(')?;
        while self.cursor.continues(slots.is_empty(), b',', b')')? {
            let token = self.cursor.token("the name of a register")?;
            let name = token.as_str();
            if declared.insert(token, Register::declared(slots.len())).is_some() {
                return fault(token.at, format!("this asm block already declares `{name}`"));
            }
            let is_input = self.cursor.eat(b':');
            if is_input {
                self.asm_input()?;
            }
            slots.push(AsmSlot { name: self.interner.intern_name(name), is_input });
        }
        let register = |cursor: &mut Cursor<'a>| {
            let (at, name) = (cursor.at, cursor.try_token());
            let register = name.and_then(|name| declared.get(name).or_else(|| Register::reserved(name.as_str())));
            register.map_or_else(|| cursor.back_at(at).expected("a declared or reserved register"), Ok)
        };
        self.cursor.arrow()?;
        let ty = self.ty()?;
        let result =
            if matches!(self.cursor.peek(), b',' | b'{') { Register::NONE } else { register(&mut self.cursor)? };
        let metadata = self.trailing_reference()?;
        self.cursor.expect(b'{')?;

        let mut ops = Vec::new();
        while !self.cursor.eat(b'}') {
            let mnemonic = self.cursor.one_of("a VM opcode or `}`", Mnemonic::new)?;
            let (mut registers, mut immediate) = (Vec::new(), None);
            while immediate.is_none() && self.cursor.on_same_line() && !matches!(self.cursor.peek(), b',' | b'}') {
                let mut ahead = self.cursor;
                let is_declared = |name| declared.get(name).is_some();
                if matches!(self.cursor.rest(), [b'i', b'0'..=b'9', ..]) && !ahead.try_token().is_some_and(is_declared)
                {
                    self.cursor.advance(1);
                    immediate = Some(self.cursor.number()?);
                } else {
                    registers.push(register(&mut self.cursor)?);
                }
            }
            let metadata = self.trailing_reference()?;
            ops.push(AsmOp { mnemonic, registers: registers.into(), immediate: immediate.into(), metadata });
        }
        self.draft.asms.push(AsmData { slots: slots.into(), ops: ops.into(), result });
        declared.clear();
        self.scope.registers = declared;
        Ok((ty, metadata))
    }

    /// A value, or a number that stands for a `u64` constant.
    fn asm_input(&mut self) -> Parsed<()> {
        if !self.cursor.peek().is_ascii_digit() {
            return self.operand();
        }
        let (at, imm, metadata) = (self.cursor.at as u32, self.cursor.number()?, self.reference()?);
        self.scope.operands.push(self.scope.items.len() as u32);
        self.scope.items.push(Item {
            opcode: Opcode::CONST,
            marked_mut: false,
            ty: Type::U64,
            imm,
            operands: 0..0,
            metadata,
            at,
        });
        Ok(())
    }
}
