//! Edits to calls and signatures that several passes make.

use swayopt_plugin::*;

use crate::fingerprint::is_transparent;

/// What the source says about inlining a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hint {
    #[default]
    None,
    Always,
    Never,
}

impl Hint {
    pub fn of(f: &Function<'_>) -> Self {
        match f.metadata_text(f.signature().metadata, "inline").as_deref() {
            Some("always") => Self::Always,
            Some("never") => Self::Never,
            _ => Self::None,
        }
    }
}

/// `value` as a `ty`. The front end's types are loose, so only words are retyped.
pub fn fit(builder: &mut Builder<'_, '_>, value: Value, ty: Type) -> Value {
    let from = builder.ty(value);
    match from {
        _ if from == ty => value,
        Type::NEVER => builder.filler(ty),
        _ if builder.tables().is_word(from) && builder.tables().is_word(ty) => builder.coerce(value, ty),
        _ => value,
    }
}

fn fit_arguments(builder: &mut Builder<'_, '_>, callee: FunctionId, args: &[Value]) -> Vec<Value> {
    let fit_one = |(position, &arg): (usize, &Value)| {
        let ty = builder.tables().signature(callee).params[position].ty;
        fit(builder, arg, ty)
    };
    args.iter().enumerate().map(fit_one).collect()
}

/// Makes `call` pass `args` to `callee`. It keeps its handle, and its users keep their types.
pub fn retarget(f: &mut Function<'_>, call: Value, callee: FunctionId, args: &[Value]) {
    let args = fit_arguments(&mut f.before(call), callee, args);
    let (old, new) = (f.ty(call), f.tables().signature(callee).result);
    f.rewrite(call, Opcode::CALL, new, callee.into(), &args);
    if old != new && f.is_used(call) {
        let uses: Vec<Use> = f.uses(call).collect();
        let result = fit(&mut f.after(call), call, old);
        uses.into_iter().for_each(|at| f.set_use(at, result));
    }
}

/// Makes the users of `old` use `new`, retyped at the place where `old` is defined.
pub fn substitute(f: &mut Function<'_>, old: Value, make: impl FnOnce(&mut Builder<'_, '_>) -> Value) {
    if f.is_used(old) {
        let ty = f.ty(old);
        let mut builder = f.after(old);
        let new = make(&mut builder);
        let new = fit(&mut builder, new, ty);
        f.replace_uses(old, new);
    }
}

/// Drops the unused parameters of `function` whose entry in `keep` is false, and their arguments.
pub fn retain_parameters(module: &mut Module<'_>, graph: &CallGraph, function: FunctionId, keep: &[bool]) {
    let mut signature = module.tables().signature(function).clone();
    signature.params = signature.params.iter().zip(keep).filter(|(_, kept)| **kept).map(|(param, _)| *param).collect();
    let mut f = module.edit(function);
    f.retain_args(f.entry(), keep);
    module.set_signature(function, &signature);
    for site in graph.calls_to(function) {
        let mut f = module.edit(site.caller);
        let old = f.operands(site.call).to_vec();
        let args: Vec<Value> = old.iter().zip(keep).filter(|(_, kept)| **kept).map(|(arg, _)| *arg).collect();
        retarget(&mut f, site.call, function, &args);
        old.into_iter().rev().for_each(|value| f.erase_if_dead(value));
    }
}

/// Erases the functions for which `doomed` holds.
pub fn erase_functions(module: &mut Module<'_>, doomed: impl Fn(FunctionId) -> bool) {
    let mut order = module.functions();
    order.retain(|&function| !doomed(function));
    if order.len() < module.tables().functions().len() {
        module.set_functions(&order);
    }
}

/// The `ret` instructions of `body`, reachable or not.
pub fn returns(body: &Body) -> Vec<Value> {
    body.blocks().map(|block| body.terminator(block)).filter(|&last| body.opcode(last) == Opcode::RET).collect()
}

/// Whether a result of type `ty` travels in a register.
pub fn is_value(ty: Type) -> bool {
    !matches!(ty, Type::UNIT | Type::NEVER)
}

/// A value that means the same in every function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fixed {
    Word(u64),
    /// An address some bytes into a global.
    Address(Global, i64),
}

impl Fixed {
    pub fn of(f: &Function<'_>, value: Value) -> Option<Self> {
        if !f.tables().is_word(f.ty(value)) {
            return None;
        }
        if let Some(word) = f.known_word(value) {
            return Some(Self::Word(word));
        }
        let (base, offset) = f.split_address(value);
        f.as_global(base).map(|global| Self::Address(global, offset))
    }

    /// Computes it, as a word of any type.
    pub fn build(self, builder: &mut Builder<'_, '_>) -> Value {
        match self {
            Self::Word(word) => builder.u64(word),
            Self::Address(global, offset) => {
                let base = builder.get_global(global);
                builder.offset(base, offset)
            }
        }
    }
}

/// The item that all of `items` are, if there is one.
pub fn agreed<T: PartialEq>(mut items: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = items.next()?;
    if items.all(|item| item == first) { first } else { None }
}

/// The parameter of a function that a pass makes.
pub fn new_parameter(module: &mut Module<'_>, position: usize, ty: Type) -> Param {
    Param { name: module.name(&format!("arg{position}")), ty, flags: ParamFlags::empty(), metadata: Metadata::NONE }
}

/// Appends parameters to `function`. Its calls are left for the pass to mend.
pub fn add_parameters(module: &mut Module<'_>, function: FunctionId, types: &[Type]) -> Vec<Value> {
    let mut signature = module.tables().signature(function).clone();
    for &ty in types {
        let param = new_parameter(module, signature.params.len(), ty);
        signature.params.push(param);
    }
    module.set_signature(function, &signature);
    let mut f = module.edit(function);
    let entry = f.entry();
    f.add_args(entry, types).to_vec()
}

/// Ends a block after a call that never returns.
///
/// The IR has no terminator for "unreachable", so this is one that takes a single instruction and
/// tells later passes how the callee leaves: `retd` if it may succeed, and `revert` if it only fails.
pub fn end_unreachably(builder: &mut Builder<'_, '_>, ends_with_data: bool) {
    let zero = builder.u64(0);
    if ends_with_data {
        let nowhere = builder.coerce(zero, Type::PTR);
        builder.instruction(Opcode::RETD, Type::UNIT, 0, &[nowhere, zero]);
    } else {
        builder.instruction(Opcode::REVERT, Type::UNIT, 0, &[zero]);
    }
}

/// Erases `instructions`, last first. Whatever still uses one must be dead or unreachable.
pub fn erase_run(f: &mut Function<'_>, instructions: impl DoubleEndedIterator<Item = Value>) {
    let mut loose = Vec::new();
    for instruction in instructions.rev() {
        if f.is_used(instruction) {
            loose.extend(f.users(instruction));
            let filler = f.filler(f.ty(instruction));
            f.replace_uses(instruction, filler);
        }
        loose.extend_from_slice(f.operands(instruction));
        f.erase(instruction);
    }
    loose.retain(|&value| f.opcode(value).is_instruction() && is_transparent(f, value));
    while let Some(value) = loose.pop() {
        if f.opcode(value).is_instruction() && !f.is_used(value) && is_transparent(f, value) {
            loose.extend_from_slice(f.operands(value));
            f.erase(value);
        }
    }
}
