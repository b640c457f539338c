//! The edits that the reducer tries. None need keep behaviour, and the verifier judges each.

use rustc_hash::{FxHashMap, FxHashSet};
use swayopt_plugin::*;

use crate::{
    Module,
    ir::{FunctionState, Interner, effects::effects},
};

/// Erases the functions, globals and locals that nothing reaches.
pub(super) fn drop_unused_declarations(module: &mut Module, keeps_uncalled: bool) {
    let mut pending = if keeps_uncalled { module.tables.functions().to_vec() } else { module.tables.roots().collect() };
    let mut functions = SideTable::<FunctionId, bool>::new(module.functions.len());
    let mut globals = SideTable::<Global, bool>::new(module.tables.symbols.globals.len());
    while let Some(id) = pending.pop() {
        if std::mem::replace(&mut functions[id], true) {
            continue;
        }
        let body = &mut module.functions[id.index()];
        let mut locals = SideTable::<Local, bool>::new(body.local_bound());
        for value in body.all_instructions() {
            pending.extend(body.as_call(value));
            body.as_global(value).into_iter().for_each(|global| globals[global] = true);
            body.as_local(value).into_iter().for_each(|local| locals[local] = true);
        }
        for local in body.locals().filter(|&local| !locals[local]).collect::<Vec<_>>() {
            body.set_local(local, LocalData { ty: Type::NONE, initial: Constant::NONE, ..*body.local(local) });
        }
    }
    let order: Vec<_> = module.tables.functions().iter().copied().filter(|&id| functions[id]).collect();
    module.set_functions(&order);
    for global in module.tables.globals().filter(|&global| !globals[global]).collect::<Vec<_>>() {
        module.tables.symbols_mut().globals[global.index()].kind = GlobalKind::ERASED;
    }
}

pub(super) fn drop_metadata(module: &mut Module) {
    for id in module.tables.functions().to_vec() {
        let is_test = module.is_test(id);
        let signature = &mut module.tables.symbols_mut().signatures[id.index()];
        signature.params.iter_mut().for_each(|param| param.metadata = Metadata::NONE);
        if !is_test {
            signature.metadata = Metadata::NONE;
        }
        let body = &mut module.functions[id.index()];
        for value in body.values().collect::<Vec<_>>() {
            body.set_metadata(value, Metadata::NONE);
            body.uses(value).collect::<Vec<_>>().into_iter().for_each(|at| body.set_use_metadata(at, Metadata::NONE));
        }
    }
}

pub(super) fn drop_functions(module: &mut Module, functions: &[FunctionId]) -> Option<()> {
    let had_entry = module.tables.roots().next().is_some();
    let order: Vec<_> = module.tables.functions().iter().copied().filter(|id| !functions.contains(id)).collect();
    module.set_functions(&order);
    (module.tables.roots().next().is_some() == had_entry).then_some(())
}

/// Erases an unused block argument or parameter, and what is passed for it.
pub(super) fn drop_argument(module: &mut Module, function: FunctionId, arg: Value) -> Option<()> {
    let body = &mut module.functions[function.index()];
    if arg.index() >= body.value_bound() || body.is_erased(arg) || body.is_used(arg) {
        return None;
    }
    let (block, position) = (body.block_of(arg), body.imm(arg) as usize);
    body.retain_args(block, &body.args(block).iter().map(|&other| other != arg).collect::<Vec<_>>());
    if block == body.entry() {
        module.tables.symbols_mut().signatures[function.index()].params.remove(position);
        for body in &mut module.functions {
            for call in
                body.all_instructions().filter(|&value| body.as_call(value) == Some(function)).collect::<Vec<_>>()
            {
                let mut operands = body.operands(call).to_vec();
                operands.remove(position);
                body.rewrite(call, Opcode::CALL, body.ty(call), function.into(), &operands);
            }
        }
    }
    Some(())
}

/// Erases the unreachable blocks and the unused, effect-free instructions of `function`, and then unused declarations.
pub(super) fn tidy(module: &mut Module, function: FunctionId) {
    let body = &mut module.functions[function.index()];
    let (mut reached, mut pending) = (SideTable::<Block, bool>::new(body.block_bound()), vec![body.entry()]);
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block], true) {
            pending.extend(body.successors(block));
        }
    }
    body.blocks()
        .filter(|&block| !reached[block])
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|block| body.erase_block(block));
    for value in body.all_instructions().collect::<Vec<_>>().into_iter().rev() {
        if !body.is_used(value) && effects(&module.tables, body, value).is_removable() {
            body.erase(value);
        }
    }
    drop_unused_declarations(module, true);
}

/// Edits within one function. Each gives nothing if it does not apply.
pub(super) struct Editor<'a> {
    module: &'a mut Module,
    id: FunctionId,
    /// This function's value for each of the model's.
    counterparts: FxHashMap<Value, Value>,
}

/// The arguments and instructions of `body`, in written order.
pub(super) fn in_order(body: &Body) -> impl Iterator<Item = Value> + '_ {
    body.blocks().flat_map(|block| body.args(block).iter().copied().chain(body.instructions(block)))
}

impl<'a> Editor<'a> {
    /// An editor of the function `id`, which has the shape of `model`.
    pub fn new(module: &'a mut Module, id: FunctionId, model: &Body) -> Option<Self> {
        let counterparts = in_order(model).zip(in_order(module.body(id))).collect();
        module.body(id).entry().get().map(|_| Self { module, id, counterparts })
    }

    /// What stands here where the model has `value`, unless an earlier edit has erased that.
    pub fn at(&self, value: Value) -> Option<Value> {
        self.counterparts.get(&value).copied()
    }

    fn parts(&mut self) -> (&mut Interner, &mut FunctionState) {
        (&mut self.module.tables, &mut self.module.functions[self.id.index()])
    }

    /// The parts, unless an earlier edit has erased `value`.
    fn holding(&mut self, value: Value) -> Option<(&mut Interner, &mut FunctionState)> {
        Some(self.parts()).filter(|(_, body)| !body.is_erased(value))
    }

    /// A constant of `ty` whose words are all `word`.
    fn filler(&mut self, ty: Type, word: u64) -> Option<Value> {
        let (tables, body) = self.parts();
        let constant = filled(tables, ty, word)?;
        Some(body.constant(tables, constant))
    }

    fn replace(&mut self, old: Value, new: Value) -> Option<()> {
        let (_, body) = self.parts();
        body.replace_uses(old, new);
        if body.opcode(old).is_instruction() {
            body.erase(old);
        }
        Some(())
    }

    pub fn take_edge(&mut self, branch: Value, slot: u32) -> Option<()> {
        let (_, body) = self.holding(branch).filter(|(_, body)| body.opcode(branch) == Opcode::CBR)?;
        let edge = Edge { branch, slot };
        let (target, args) = (body.target(edge), body.edge_args(edge).to_vec());
        body.rewrite(branch, Opcode::BR, Type::UNIT, target.into(), &args);
        Some(())
    }

    pub fn return_at(&mut self, branch: Value) -> Option<()> {
        self.holding(branch).filter(|(_, body)| body.opcode(branch) != Opcode::RET)?;
        let result = self.filler(self.module.tables.signature(self.id).result, 0)?;
        self.parts().1.rewrite(branch, Opcode::RET, Type::UNIT, 0, &[result]);
        Some(())
    }

    /// Makes the function return as soon as it is called, unless it does little more than that already.
    pub fn hollow_out(&mut self) -> Option<()> {
        let result = self.module.tables.signature(self.id).result;
        let (_, body) = Some(self.parts()).filter(|(_, body)| body.instruction_count() > 1)?;
        let instructions: Vec<_> = body.instructions_reversed(body.entry()).collect();
        let (opcode, operand) = match self.filler(result, 0) {
            Some(result) => (Opcode::RET, result),
            None => (Opcode::REVERT, self.filler(Type::U64, 0)?),
        };
        let (_, body) = self.parts();
        body.rewrite(*instructions.first()?, opcode, Type::UNIT, 0, &[operand]);
        body.blocks().skip(1).collect::<Vec<_>>().into_iter().for_each(|block| body.erase_block(block));
        instructions[1..].iter().for_each(|&instruction| body.erase(instruction));
        Some(())
    }

    /// Ends the program straight after `value`, with that as the revert code.
    pub fn revert_with(&mut self, value: Value) -> Option<()> {
        let (_, body) =
            self.holding(value).filter(|(_, body)| matches!(body.ty(value), Type::U64 | Type::U8 | Type::BOOL))?;
        let (block, mut code) = (body.block_of(value), value);
        for later in body.instructions_reversed(block).take_while(|&later| later != value).collect::<Vec<_>>() {
            body.erase(later);
        }
        if body.ty(value) != Type::U64 {
            code = body.insert(Position::end_of(block), Opcode::BITCAST, Type::U64, 0, &[value], Metadata::NONE);
        }
        body.insert(Position::end_of(block), Opcode::REVERT, Type::UNIT, 0, &[code], Metadata::NONE);
        Some(())
    }

    pub fn erase_all(&mut self, instructions: &[Value]) -> Option<()> {
        let mut erased = None;
        for value in instructions.iter().rev().filter_map(|&value| self.at(value)).collect::<Vec<_>>() {
            match self.holding(value) {
                Some((_, body)) if !body.is_used(value) => {
                    body.erase(value);
                    erased = Some(());
                }
                Some(_) => erased = self.replace_by_word(value, 0).or(erased),
                None => {}
            }
        }
        erased
    }

    pub fn replace_by_word(&mut self, value: Value, word: u64) -> Option<()> {
        let ty = self.holding(value).filter(|(_, body)| body.is_used(value))?.1.ty(value);
        let filler = self.filler(ty, word).filter(|_| word <= 1 || !matches!(ty, Type::BOOL | Type::UNIT))?;
        self.replace(value, filler)
    }

    /// Replaces `value` by another of its type: one of its sources, or one that came shortly before.
    pub fn replace_by_nearby(&mut self, value: Value, choice: usize) -> Option<()> {
        let (_, body) = self.holding(value).filter(|(_, body)| body.is_used(value))?;
        let mut candidates: Vec<_> = match body.opcode(value) {
            Opcode::ARG => body.arg_sources(value).collect(),
            _ => body.operands(value).to_vec(),
        };
        let earlier: Vec<_> = body.all_instructions().take_while(|&other| other != value).collect();
        let is_same = |other: Value| (body.opcode(other), body.imm(other)) == (body.opcode(value), body.imm(value));
        candidates
            .extend(earlier.iter().find(|&&other| is_same(other) && body.operands(other) == body.operands(value)));
        if body.opcode(value).is_instruction() {
            let near =
                earlier.iter().rev().flat_map(|&other| body.operands(other).iter().copied().chain([other]).rev());
            candidates.extend(near.chain(body.params().iter().copied()));
        }
        let mut seen = FxHashSet::from_iter([value]);
        let other = candidates
            .into_iter()
            .filter(|&other| body.ty(other) == body.ty(value) && seen.insert(other))
            .nth(choice)?;
        self.replace(value, other)
    }

    /// Replaces an address by that of a new local.
    pub fn replace_by_local(&mut self, value: Value) -> Option<()> {
        let (tables, body) = self.holding(value).filter(|(_, body)| body.opcode(value).is_instruction())?;
        let ty = tables.pointee(body.ty(value))?;
        let initial = filled(tables, ty, 1).unwrap_or_default();
        let local = body.add_local(LocalData { name: tables.intern_name("x"), ty, initial, mutable: true });
        body.rewrite(value, Opcode::GET_LOCAL, body.ty(value), local.into(), &[]);
        Some(())
    }

    /// Gives a local an initial value, in place of the first instruction that writes straight to it.
    pub fn initialise(&mut self, local: Local, word: u64) -> Option<()> {
        let (tables, body) = self.parts();
        let data = *body.local_pool.get(local.index())?;
        let writes = |&value: &Value| {
            matches!(body.opcode(value), Opcode::STORE | Opcode::INIT_AGGR | Opcode::MEM_COPY_VAL)
                && body.as_local(body.operand(value, 0)) == Some(local)
        };
        let first = body.all_instructions().find(writes)?;
        body.set_local(local, LocalData { initial: filled(tables, data.ty, word)?, mutable: true, ..data });
        let address = body.operand(first, 0);
        self.replace(first, address)
    }

    /// Replaces a constant operand by another constant of the function.
    pub fn share_constant(&mut self, instruction: Value, operand: usize, choice: usize) -> Option<()> {
        let (_, body) = self.holding(instruction)?;
        let old = body.operands(instruction).get(operand).copied().filter(|&old| body.opcode(old).is_constant())?;
        let fits = |&other: &Value| other != old && body.opcode(other).is_constant() && body.ty(other) == body.ty(old);
        let new = body.values().filter(fits).filter(|&other| body.is_used(other)).nth(choice)?;
        body.replace_uses(old, new);
        Some(())
    }

    /// Joins the block of the `br` with a target that nothing else reaches.
    pub fn merge_with_target(&mut self, branch: Value) -> Option<()> {
        let (_, body) = self.holding(branch).filter(|(_, body)| body.opcode(branch) == Opcode::BR)?;
        let (block, target) = (body.block_of(branch), body.target(Edge { branch, slot: 0 }));
        if body.incoming(target).len() > 1 || target == block {
            // Then at least skip this block, if it is empty.
            let args = body.operands(branch).to_vec();
            body.first(block).filter(|&first| first == branch && body.args(block).is_empty())?;
            body.incoming(block).to_vec().into_iter().for_each(|edge| body.set_edge(edge, target, &args));
            return Some(());
        }
        for (arg, passed) in body.args(target).to_vec().into_iter().zip(body.operands(branch).to_vec()) {
            body.replace_uses(arg, passed);
        }
        body.erase(branch);
        body.instructions(target)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|value| body.move_to(value, Position::end_of(block)));
        body.erase_block(target);
        Some(())
    }

    pub fn inline(&mut self, call: Value) -> Option<()> {
        let callee = self.holding(call)?.1.as_call(call).filter(|&callee| callee != self.id)?;
        let source = self.module.functions[callee.index()].clone();
        let (tables, body) = self.parts();
        let block = body.block_of(call);
        let rest = body.add_block(tables.intern_name("rest"), block);
        let result = body.push_arg(rest, body.ty(call));
        for later in std::iter::successors(body.next(call), |&later| body.next(later)).collect::<Vec<_>>() {
            body.move_to(later, Position::end_of(rest));
        }
        let copy = body.copy_blocks(Some(&source), &source.blocks().collect::<Vec<_>>(), block)?;
        let mut branches = vec![call];
        branches.extend(
            copy.blocks.iter().map(|&block| body.terminator(block)).filter(|&exit| body.opcode(exit) == Opcode::RET),
        );
        body.replace_uses(call, result);
        for &branch in &branches {
            let (target, args) = (if branch == call { copy.blocks[0] } else { rest }, body.operands(branch).to_vec());
            body.rewrite(branch, Opcode::BR, Type::UNIT, target.into(), &args);
        }
        for branch in branches {
            self.merge_with_target(branch);
        }
        Some(())
    }
}

/// A constant of `ty` whose words are all `word`, unless the type is large or holds an address.
fn filled(tables: &mut Interner, ty: Type, word: u64) -> Option<Constant> {
    const LARGEST: u64 = 512;
    let data = tables.type_data(ty.get()?).clone();
    let constant = match data.kind {
        _ if data.size > LARGEST || (data.kind == TypeKind::ARRAY && !(1..=LARGEST).contains(&data.count)) => {
            return None;
        }
        _ if ty.is_wide_integer() => ConstantData::bytes(ty, &ethnum::U256::from(word).to_be_bytes()),
        TypeKind::UNIT => ConstantData::word(ty, 0),
        TypeKind::BOOL => ConstantData::word(ty, word & 1),
        TypeKind::UINT => ConstantData::word(ty, word & (u64::MAX >> (64 - data.count))),
        TypeKind::UNION => {
            return filled(tables, data.fields.iter().max_by_key(|field| tables.size_of(field.ty))?.ty, word);
        }
        TypeKind::ARRAY => ConstantData::elements(ty, vec![filled(tables, data.element, word)?; data.count as usize]),
        TypeKind::STRUCT => ConstantData::elements(
            ty,
            data.fields.iter().map(|field| filled(tables, field.ty, word)).collect::<Option<_>>()?,
        ),
        _ => return None,
    };
    Some(tables.intern_constant(&constant))
}
