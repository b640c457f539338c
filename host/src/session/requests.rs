//! The host's table of functions: each request is checked, then carried out.

use abi_stable::std_types::{ROption, RResult, RSlice, RStr, RString};
use ethnum::U256;
use swayopt_plugin::{
    abi::{Draft, Host, Refused, Reply},
    *,
};

use super::{
    Failure, Scope, Session,
    checks::{self as check, Checked, require},
};
use crate::ir::{
    self, FunctionState, Interner, MetadataTable, effects,
    eval::{self, Alu},
};

const READ_ONLY: &str = "an analysis cannot edit";

#[cold]
fn out_of_scope(function: FunctionId) -> String {
    format!("{function:?} is not in this pass's scope")
}

/// What an edit to one function works on.
struct Editable<'a> {
    tables: &'a mut Interner,
    metadata: &'a MetadataTable,
    state: &'a mut FunctionState,
    is_module_pass: bool,
}

impl Editable<'_> {
    fn check_args_can_change(&self, block: Block) -> Checked {
        check::block(self.state, block)?;
        require(self.is_module_pass || block != self.state.entry(), || "only a module pass changes parameters".into())
    }
}

impl Session<'_> {
    #[inline]
    fn reply<T>(&self, function: FunctionId, outcome: Checked<T>) -> Reply<T> {
        match outcome {
            Ok(value) => RResult::ROk(value),
            Err(reason) => {
                self.failure.get_or_init(|| Failure { function, reason, is_panic: false });
                RResult::RErr(Refused(0))
            }
        }
    }

    #[inline]
    fn ask<'s, T>(
        &'s self,
        function: FunctionId,
        answer: impl FnOnce(&'s Interner, &'s Body) -> Checked<T>,
    ) -> Reply<T> {
        let view = self.view();
        let body = view.function(function).ok_or_else(|| out_of_scope(function));
        self.reply(function, body.and_then(|body| answer(view.tables(), body)))
    }

    #[inline]
    fn edit<T>(&mut self, function: FunctionId, apply: impl FnOnce(Editable<'_>) -> Checked<T>) -> Reply<T> {
        let outcome = match &mut self.scope {
            Scope::Function { tables, metadata, id, state } if *id == function => {
                apply(Editable { tables, metadata, state, is_module_pass: false })
            }
            Scope::Module(ir::Module { tables, functions, metadata }) if function.index() < functions.len() => {
                apply(Editable { tables, metadata, state: &mut functions[function.index()], is_module_pass: true })
            }
            Scope::ReadOnly(_) => Err(READ_ONLY.into()),
            _ => Err(out_of_scope(function)),
        };
        self.reply(function, outcome)
    }

    /// Edits `function` while reading another, as only a module pass may.
    #[inline]
    fn edit_from<T>(
        &mut self,
        function: FunctionId,
        from: FunctionId,
        apply: impl FnOnce(&mut FunctionState, &Body) -> Checked<T>,
    ) -> Reply<T> {
        let both = match &mut self.scope {
            Scope::Module(module) => module.functions.get_disjoint_mut([function.index(), from.index()]).ok(),
            _ => None,
        };
        let outcome = both.ok_or_else(|| out_of_scope(from)).and_then(|[state, source]| apply(state, source));
        self.reply(function, outcome)
    }

    #[inline]
    fn intern<T>(&mut self, add: impl FnOnce(&mut Interner, &MetadataTable) -> Checked<T>) -> Reply<T> {
        let (function, outcome) = match &mut self.scope {
            Scope::Function { tables, metadata, id, .. } => (*id, add(tables, metadata)),
            Scope::Module(module) => (FunctionId::NONE, add(&mut module.tables, &module.metadata)),
            Scope::ReadOnly(_) => (FunctionId::NONE, Err(READ_ONLY.into())),
        };
        self.reply(function, outcome)
    }

    /// Edits the declarations; `apply` also says whether it changed any.
    fn declare<T>(&mut self, apply: impl FnOnce(&mut ir::Module) -> Checked<(T, bool)>) -> Reply<T> {
        let outcome = match &mut self.scope {
            Scope::Module(module) => apply(module),
            _ => Err("only a module pass changes declarations".into()),
        };
        if let (Ok((_, true)), Scope::Module(module)) = (&outcome, &mut self.scope) {
            module.tables.note_declaration_edits(1);
        }
        self.reply(FunctionId::NONE, outcome.map(|(value, _)| value))
    }
}

// The frequent requests are inlined into the table's entries, so that their replies stay in registers.
impl Host for Session<'_> {
    #[inline]
    fn tables(&self) -> &Tables {
        self.view().tables()
    }

    #[inline]
    fn body(&self, function: FunctionId) -> Reply<&Body> {
        self.ask(function, |_, body| Ok(body))
    }

    #[inline]
    fn effects(&self, function: FunctionId, instruction: Value) -> Reply<Effects> {
        self.ask(function, |tables, body| {
            check::value(body, instruction).map(|()| effects::effects(tables, body, instruction))
        })
    }

    #[inline]
    fn accesses(&self, function: FunctionId, instruction: Value) -> Reply<Accesses> {
        self.ask(function, |tables, body| {
            check::value(body, instruction).map(|()| effects::accesses(tables, body, instruction))
        })
    }

    #[inline]
    fn only_addresses(&self, function: FunctionId, at: Use) -> Reply<bool> {
        self.ask(function, |tables, body| check::operand(body, at).map(|()| effects::only_addresses(tables, body, at)))
    }

    fn same_operation(&self, a_in: FunctionId, a: Value, b_in: FunctionId, b: Value) -> Reply<bool> {
        self.ask(a_in, |tables, body| {
            let other = self.view().function(b_in).ok_or_else(|| out_of_scope(b_in))?;
            check::value(body, a).and(check::value(other, b))?;
            Ok(effects::same_operation(tables, body.node(a), other.node(b), a_in == b_in))
        })
    }

    #[inline]
    fn evaluate(&self, opcode: Opcode, a: u64, b: u64) -> ROption<u64> {
        eval::word(Alu::Plain(opcode), a, b, 0).and_then(Result::ok).map(|computed| computed.value).into()
    }

    fn evaluate_asm(&self, mnemonic: Mnemonic, a: u64, b: u64) -> ROption<u64> {
        let outcome = Alu::named(mnemonic.as_str()).and_then(|operation| eval::word(operation, a, b, 0));
        outcome.and_then(Result::ok).map(|computed| computed.value).into()
    }

    fn evaluate_wide(&self, opcode: Opcode, inputs: RSlice<'_, [u8; 32]>) -> ROption<[u8; 32]> {
        let inputs: Vec<_> = inputs.iter().copied().map(U256::from_be_bytes).collect();
        eval::wide(opcode, &inputs, 0).and_then(Result::ok).map(|computed| computed.value.to_be_bytes()).into()
    }

    fn metadata_text(&self, metadata: Metadata, tag: RStr<'_>) -> ROption<RString> {
        self.view().metadata().text(metadata, &tag).map(RString::from).into()
    }

    fn same_metadata(&self, a: Metadata, b: Metadata) -> bool {
        self.view().metadata().same(a, b)
    }

    #[inline]
    fn analysis(&self, function: FunctionId, name: RStr<'_>, schema: u64) -> Reply<Facts> {
        self.reply(function, self.services.borrow_mut().analysis(self.view(), function, &name, schema))
    }

    fn option(&self, name: RStr<'_>) -> Reply<RStr<'_>> {
        let value = self.options.iter().find(|(declared, _)| declared == name.as_str());
        let value = value.map(|(_, value)| value.as_str().into());
        self.reply(FunctionId::NONE, value.ok_or_else(|| format!("it declares no option `{name}`")))
    }

    fn wants_remarks(&self) -> bool {
        self.services.borrow().wants_remarks()
    }

    fn remark(&self, function: FunctionId, at: Value, kind: Remark, text: RStr<'_>) {
        self.services.borrow_mut().remark(self.view(), function, at, kind, &text);
    }

    fn fail(&self, function: FunctionId, reason: RStr<'_>) {
        self.failure.get_or_init(|| Failure { function, reason: reason.into(), is_panic: false });
    }

    fn panicked(&self, function: FunctionId, message: RStr<'_>) {
        self.failure.get_or_init(|| Failure { function, reason: message.into(), is_panic: true });
    }

    #[inline]
    fn answer(&mut self, facts: Facts) {
        self.answer = facts;
    }

    fn intern_type(&mut self, kind: TypeKind, element: Type, count: u64, fields: RSlice<'_, Type>) -> Reply<Type> {
        self.intern(|tables, _| {
            check::type_parts(tables, kind, element, count, &fields)?;
            tables.intern_type(kind, element, count, &fields).map_err(|limit| limit.to_string())
        })
    }

    fn intern_constant(&mut self, data: &ConstantData) -> Reply<Constant> {
        self.intern(|tables, _| check::constant_data(tables, data).map(|()| tables.intern_constant(data)))
    }

    fn intern_name(&mut self, text: RStr<'_>) -> Reply<Name> {
        self.intern(|tables, _| Ok(tables.intern_name(&text)))
    }

    fn intern_asm(&mut self, data: &AsmData) -> Reply<Asm> {
        self.intern(|tables, metadata| check::asm_data(tables, metadata, data).map(|()| tables.intern_asm(data)))
    }

    #[inline]
    fn word(&mut self, function: FunctionId, ty: Type, word: u64) -> Reply<Value> {
        self.edit(function, |it| check::word(it.tables, ty, word).map(|()| it.state.word(ty, word)))
    }

    fn constant(&mut self, function: FunctionId, constant: Constant) -> Reply<Value> {
        self.edit(function, |it| check::constant(it.tables, constant).map(|()| it.state.constant(it.tables, constant)))
    }

    #[inline]
    fn insert(&mut self, function: FunctionId, at: Position, draft: Draft<'_>, metadata: Metadata) -> Reply<Value> {
        self.edit(function, |it| {
            check::position(it.state, at)?;
            check::draft(it.tables, it.state, &draft)?;
            check::metadata(it.metadata, metadata)?;
            Ok(it.state.insert(at, draft.opcode, draft.ty, draft.imm, &draft.operands, metadata))
        })
    }

    fn rewrite(&mut self, function: FunctionId, instruction: Value, draft: Draft<'_>) -> Reply<()> {
        self.edit(function, |it| {
            check::instruction(it.state, instruction)?;
            check::draft(it.tables, it.state, &draft)?;
            it.state.rewrite(instruction, draft.opcode, draft.ty, draft.imm, &draft.operands);
            Ok(())
        })
    }

    #[inline]
    fn move_to(&mut self, function: FunctionId, instruction: Value, at: Position) -> Reply<()> {
        self.edit(function, |it| {
            check::instruction(it.state, instruction)?;
            check::position(it.state, at).map(|()| it.state.move_to(instruction, at))
        })
    }

    fn move_run(&mut self, function: FunctionId, first: Value, end: Value, at: Position) -> Reply<()> {
        self.edit(function, |it| {
            check::instruction(it.state, first)?;
            check::position(it.state, at)?;
            require(it.state.block_of(first) != at.block, || format!("{first:?} is in {:?} already", at.block))?;
            let mut onwards = std::iter::successors(Some(first), |&value| it.state.next(value));
            require(end == Value::NONE || onwards.any(|value| value == end), || {
                format!("{end:?} does not follow {first:?}")
            })?;
            it.state.move_run(first, end, at);
            Ok(())
        })
    }

    #[inline]
    fn erase(&mut self, function: FunctionId, instruction: Value) -> Reply<()> {
        self.edit(function, |it| check::instruction(it.state, instruction).map(|()| it.state.erase(instruction)))
    }

    #[inline]
    fn set_use(&mut self, function: FunctionId, at: Use, value: Value) -> Reply<()> {
        self.edit(function, |it| {
            check::operand(it.state, at)?;
            check::value(it.state, value).map(|()| it.state.set_use(at, value))
        })
    }

    #[inline]
    fn replace_uses(&mut self, function: FunctionId, old: Value, new: Value) -> Reply<()> {
        self.edit(function, |it| {
            check::any_value(it.state, old)?;
            check::value(it.state, new).map(|()| it.state.replace_uses(old, new))
        })
    }

    fn set_type(&mut self, function: FunctionId, value: Value, ty: Type) -> Reply<()> {
        self.edit(function, |it| {
            check::value(it.state, value).and(check::ty(it.tables, ty))?;
            match it.state.opcode(value) {
                Opcode::ARG => it.check_args_can_change(it.state.block_of(value))?,
                _ => check::instruction(it.state, value)?,
            }
            it.state.set_type(value, ty);
            Ok(())
        })
    }

    fn add_block(&mut self, function: FunctionId, name: Name, after: Block) -> Reply<Block> {
        self.edit(function, |it| {
            check::name(it.tables, name)?;
            check::block_or_none(it.state, after).map(|()| it.state.add_block(name, after))
        })
    }

    fn erase_blocks(&mut self, function: FunctionId, blocks: RSlice<'_, Block>) -> Reply<()> {
        self.edit(function, |it| {
            check::distinct_blocks(it.state, &blocks)?;
            blocks.iter().try_for_each(|&block| it.check_args_can_change(block))?;
            // Their own branches go first, so that what is left shows branches from elsewhere.
            for &block in blocks.iter() {
                while let Some(last) = it.state.terminator(block).get() {
                    it.state.erase(last);
                }
            }
            blocks.iter().try_for_each(|&block| {
                require(it.state.incoming(block).is_empty(), || {
                    format!("{block:?} cannot be erased while a branch reaches it")
                })?;
                it.state.erase_block(block);
                Ok(())
            })
        })
    }

    fn add_args(&mut self, function: FunctionId, block: Block, types: RSlice<'_, Type>) -> Reply<()> {
        self.edit(function, |it| {
            it.check_args_can_change(block)?;
            let filler = |&ty: &Type| {
                check::ty(it.tables, ty)?;
                if it.tables.is_word(ty) {
                    return Ok(it.state.word(ty, 0));
                }
                let undef = it.tables.intern_constant(&ConstantData::undef(ty));
                Ok(it.state.constant(it.tables, undef))
            };
            let fillers = types.iter().map(filler).collect::<Checked<Vec<_>>>()?;
            it.state.add_args(block, &fillers);
            Ok(())
        })
    }

    fn retain_args(&mut self, function: FunctionId, block: Block, keep: RSlice<'_, bool>) -> Reply<()> {
        self.edit(function, |it| {
            check::block(it.state, block)?;
            if keep.contains(&false) {
                it.check_args_can_change(block)?;
            }
            check::arity(it.state.args(block).len(), keep.len()).map(|()| it.state.retain_args(block, &keep))
        })
    }

    fn set_edge(&mut self, function: FunctionId, edge: Edge, target: Block, args: RSlice<'_, Value>) -> Reply<()> {
        self.edit(function, |it| {
            check::edge(it.state, edge).and(check::block(it.state, target)).and(check::values(it.state, &args))?;
            check::arity(it.state.args(target).len(), args.len()).map(|()| it.state.set_edge(edge, target, &args))
        })
    }

    fn clone_blocks(
        &mut self,
        function: FunctionId,
        from: FunctionId,
        blocks: RSlice<'_, Block>,
        after: Block,
    ) -> Reply<Cloned> {
        let copy = |state: &mut FunctionState, source: Option<&Body>| {
            check::distinct_blocks(source.unwrap_or(state), &blocks).and(check::block_or_none(state, after))?;
            state
                .copy_blocks(source, &blocks, after)
                .ok_or_else(|| "the blocks use a value or a block outside them".to_owned())
        };
        if from == function {
            return self.edit(function, |it| copy(it.state, None));
        }
        self.edit_from(function, from, |state, source| copy(state, Some(source)))
    }

    fn clone_straight(
        &mut self,
        function: FunctionId,
        from: FunctionId,
        args: RSlice<'_, Value>,
        at: Position,
    ) -> Reply<Cloned> {
        self.edit_from(function, from, |state, source| {
            let exit =
                source.entry().get().filter(|_| source.is_one_block()).and_then(|it| source.terminator(it).get());
            let returns = exit.is_some_and(|exit| source.matches::<1>(exit, Opcode::RET).is_some());
            require(returns && !source.may_have(Opcode::BR) && !source.may_have(Opcode::CBR), || {
                format!("{from:?} is not one block that returns")
            })?;
            check::position(state, at).and(check::values(state, &args))?;
            check::arity(source.params().len(), args.len())?;
            state.copy_straight(source, &args, at).ok_or_else(|| format!("{from:?} uses a value before it is defined"))
        })
    }

    #[inline]
    fn set_local(&mut self, function: FunctionId, local: Local, data: LocalData) -> Reply<Local> {
        self.edit(function, |it| {
            check::local_data(it.tables, &data)?;
            let Some(local) = local.get() else { return Ok(it.state.add_local(data)) };
            require(local.index() < it.state.local_bound(), || format!("{local:?} does not exist"))?;
            it.state.set_local(local, data);
            Ok(local)
        })
    }

    fn set_signature(&mut self, function: FunctionId, signature: &Signature) -> Reply<FunctionId> {
        self.declare(|module| {
            check::signature(&module.tables, &module.metadata, signature)?;
            if function == FunctionId::NONE {
                return Ok((module.add_function(signature.clone(), FunctionState::default()), true));
            }
            check::function(&module.tables, function)?;
            let old =
                std::mem::replace(&mut module.tables.symbols_mut().signatures[function.index()], signature.clone());
            Ok((function, old != *signature))
        })
    }

    fn set_functions(&mut self, order: RSlice<'_, FunctionId>) -> Reply<()> {
        self.declare(|module| {
            order.iter().try_for_each(|&function| check::function(&module.tables, function))?;
            check::distinct(&order)?;
            let changed = module.tables.functions() != order.as_slice();
            module.set_functions(&order);
            Ok(((), changed))
        })
    }

    fn set_global(&mut self, global: Global, data: &GlobalData) -> Reply<Global> {
        self.declare(|module| {
            check::global_data(&module.tables, &module.metadata, data)?;
            if global == Global::NONE {
                return Ok((module.add_global(data.clone()), true));
            }
            check::global(&module.tables, global)?;
            let old = std::mem::replace(&mut module.tables.symbols_mut().globals[global.index()], data.clone());
            Ok((global, old != *data))
        })
    }
}
