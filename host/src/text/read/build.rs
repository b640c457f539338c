//! Turns what was read into a module: it resolves callees, globals and metadata, and derives types.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use swayopt_plugin::{
    Block, Constant, FunctionId, GlobalKind, Handle, Metadata, Opcode, Position, Tables, Type, Value,
};

use super::{
    cursor::{Parsed, fault},
    draft::{Draft, DraftFunction, Item},
    metadata::Definitions,
};
use crate::{
    ir::{FunctionState, Interner, Module, Room},
    text::type_text,
    verify::{Part, Place, compatible},
};

/// Where each part of a module stands in its text.
#[derive(Default)]
pub(in crate::text) struct Offsets {
    globals: Vec<u32>,
    functions: Vec<FunctionOffsets>,
}

struct FunctionOffsets {
    signature: u32,
    locals: Vec<u32>,
    blocks: Vec<u32>,
    values: Vec<u32>,
}

impl Offsets {
    pub fn of(&self, module: &Module, place: Place) -> usize {
        let offset = match place {
            Place::Global(global) => self.globals[global.index()],
            Place::Function(id, part) => {
                let function = &self.functions[id.index()];
                match part {
                    Part::Signature => function.signature,
                    Part::Local(local) => function.locals[local.index()],
                    Part::Block(block) => function.blocks[block.index()],
                    Part::Instruction(value) => {
                        // What mending added stands at the next instruction that was written.
                        let mut onwards = std::iter::successors(Some(value), |&value| module.body(id).next(value));
                        onwards
                            .find_map(|value| function.values.get(value.index()).copied())
                            .unwrap_or(function.signature)
                    }
                }
            }
        };
        offset as usize
    }
}

/// The functions by name. Tests may share a name, with each other or with the function that calls mean.
struct Callees<'a>(FxHashMap<&'a str, (FunctionId, bool)>);

impl<'a> Callees<'a> {
    fn new(functions: &[DraftFunction<'a>]) -> Self {
        let mut ids = FxHashMap::with_capacity_and_hasher(functions.len(), Default::default());
        for (index, function) in functions.iter().enumerate() {
            let is_entry = function.signature.is_entry();
            match ids.entry(function.name) {
                Entry::Vacant(free) => _ = free.insert((FunctionId::at(index), is_entry)),
                Entry::Occupied(mut taken) => match (taken.get().1, is_entry) {
                    (true, false) => taken.get_mut().clone_from(&(FunctionId::at(index), false)),
                    (false, true) => {}
                    _ => taken.get_mut().0 = FunctionId::NONE,
                },
            }
        }
        Self(ids)
    }

    fn get(&self, name: &str, at: u32) -> Parsed<FunctionId> {
        match self.0.get(name) {
            None => fault(at as usize, format!("this module has no function `{name}`")),
            Some((FunctionId::NONE, _)) => fault(at as usize, format!("this module has several functions `{name}`")),
            Some(&(id, _)) => Ok(id),
        }
    }
}

/// The kind under which a global is looked up, and what the text calls it.
fn namespace(kind: GlobalKind) -> &'static str {
    match kind {
        GlobalKind::CONFIGURABLE => "configurable",
        GlobalKind::STORAGE_KEY => "storage key",
        _ => "global",
    }
}

pub(super) fn build(draft: Draft<'_>, tables: Interner, definitions: Definitions) -> Parsed<(Module, Offsets)> {
    let mut module =
        Module { tables, functions: Vec::with_capacity(draft.functions.len()), metadata: Default::default() };
    let mut offsets = Offsets::default();
    let callees = Callees::new(&draft.functions);
    let results: Vec<_> = draft.functions.iter().map(|function| function.signature.result).collect();

    let mut globals = FxHashMap::with_capacity_and_hasher(draft.globals.len(), Default::default());
    for mut global in draft.globals {
        if let Some((name, at)) = global.decoder {
            global.data.decoder = callees.get(name, at)?;
        }
        global.data.metadata = definitions.resolve(global.data.metadata, global.at)?;
        let space = namespace(global.data.kind);
        if globals.insert((space, global.name), module.add_global(global.data)).is_some() {
            return fault(global.at as usize, format!("this module already has a {space} `{}`", global.name));
        }
        offsets.globals.push(global.at);
    }

    let mut asms = draft.asms.into_iter();
    for mut function in draft.functions {
        for symbol in &function.symbols {
            let item = &mut function.items[symbol.item as usize];
            if symbol.kind == GlobalKind::ERASED {
                let callee = callees.get(symbol.name, symbol.at)?;
                (item.imm, item.ty) = (callee.into(), results[callee.index()]);
            } else if let Some(&global) = globals.get(&(namespace(symbol.kind), symbol.name)) {
                item.imm = global.into();
            } else {
                return fault(
                    symbol.at as usize,
                    format!("this module has no {} `{}`", namespace(symbol.kind), symbol.name),
                );
            }
        }
        for item in &mut function.items {
            item.metadata = definitions.resolve(item.metadata, item.at)?;
            if item.opcode == Opcode::ASM
                && let Some(mut asm) = asms.next()
            {
                for op in asm.ops.iter_mut() {
                    op.metadata = definitions.resolve(op.metadata, item.at)?;
                }
                item.imm = module.tables.intern_asm(&asm).into();
            }
        }
        let signature = &mut function.signature;
        for metadata in signature.params.iter_mut().map(|param| &mut param.metadata).chain([&mut signature.metadata]) {
            *metadata = definitions.resolve(*metadata, function.at)?;
        }
        derive_types(&module.tables, &mut function.items, &function.operands)?;
        let (body, body_offsets) = build_body(&module.tables, &function);
        module.add_function(function.signature, body);
        offsets.functions.push(body_offsets);
    }
    module.metadata = definitions.table;
    module.tables.freeze();
    Ok((module, offsets))
}

/// Gives a type to each item that takes it from its first operand, and checks those stated for an operand.
fn derive_types(tables: &Tables, items: &mut [Item], operands: &[u32]) -> Parsed<()> {
    let first_operand = |item: &Item| operands[item.operands.start as usize] as usize;
    let states_operand = |item: &Item| matches!(item.opcode, Opcode::RET | Opcode::LOG);
    let result = |item: &Item| if states_operand(item) { Type::UNIT } else { item.ty };
    let mut chain = Vec::new();
    for start in 0..items.len() {
        if items[start].ty != Type::NONE {
            continue;
        }
        let mut known = start;
        while items[known].ty == Type::NONE {
            if chain.len() == items.len() {
                return fault(items[known].at as usize, "this value is defined in terms of itself".into());
            }
            chain.push(known);
            known = first_operand(&items[known]);
        }
        let mut ty = result(&items[known]);
        while let Some(index) = chain.pop() {
            if items[index].opcode == Opcode::LOAD {
                let Some(pointee) = tables.pointee(ty) else {
                    let reason =
                        format!("`load`: expected a typed pointer as the source, found `{}`", type_text(tables, ty));
                    return fault(items[index].at as usize, reason);
                };
                ty = pointee;
            }
            items[index].ty = ty;
        }
    }
    for index in 0..items.len() {
        let item = &items[index];
        if states_operand(item) {
            let found = result(&items[first_operand(item)]);
            if !compatible(tables, found, item.ty) {
                let [stated, found] = [item.ty, found].map(|ty| type_text(tables, ty));
                return fault(
                    item.at as usize,
                    format!("expected a value of the stated type `{stated}`, found `{found}`"),
                );
            }
            items[index].ty = Type::UNIT;
        }
    }
    Ok(())
}

fn build_body(tables: &Tables, function: &DraftFunction<'_>) -> (FunctionState, FunctionOffsets) {
    let DraftFunction { items, blocks, .. } = function;
    let constants = items.iter().filter(|item| item.opcode.is_constant()).count();
    let mut body = FunctionState::with_room(Room {
        values: items.len().max(function.operands.len()),
        constants,
        blocks: blocks.len(),
        locals: function.locals.len(),
    });
    let mut offsets = FunctionOffsets {
        signature: function.at,
        locals: function.locals.iter().map(|&(_, at)| at).collect(),
        blocks: blocks.iter().map(|block| block.at).collect(),
        values: Vec::with_capacity(items.len()),
    };
    function.locals.iter().for_each(|&(local, _)| _ = body.add_local(local));

    // Every value gets its number before any gets its operands, so that the function is compact.
    let mut values = vec![Value::NONE; items.len()];
    let ends = blocks.iter().skip(1).map(|block| block.start as usize).chain([items.len()]);
    for (block, end) in blocks.iter().zip(ends) {
        let (start, block) = (block.start as usize, body.add_block(block.name, Block::NONE));
        for (item, value) in items[start..end].iter().zip(&mut values[start..end]) {
            *value = match item.opcode {
                Opcode::CONST | Opcode::DATA => continue,
                Opcode::ARG => {
                    let arg = body.push_arg(block, item.ty);
                    body.set_marked_mut(arg, item.marked_mut);
                    body.set_metadata(arg, item.metadata);
                    arg
                }
                _ => body.declare(Position::end_of(block), item.ty, item.metadata),
            };
            offsets.values.push(item.at);
        }
    }
    for (index, item) in items.iter().enumerate().filter(|(_, item)| item.opcode.is_instruction()) {
        let instruction = values[index];
        for &source in &function.operands[item.operands.start as usize..item.operands.end as usize] {
            let (operand, value) = (&items[source as usize], &mut values[source as usize]);
            match operand.opcode {
                Opcode::CONST if *value == Value::NONE => *value = body.word(operand.ty, operand.imm),
                Opcode::DATA if *value == Value::NONE => *value = body.constant(tables, Constant(operand.imm as u32)),
                _ => {}
            }
            let span = if operand.opcode.is_constant() { operand.metadata } else { Metadata::NONE };
            body.push_operand(instruction, *value, span);
        }
        body.define(instruction, item.opcode, item.imm);
    }
    (body, offsets)
}
