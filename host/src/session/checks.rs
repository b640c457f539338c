//! Checks on what a plugin sends, so that no request can corrupt or crash the host.
//!
//! They keep every handle in range and every edge's arity right. Types are the verifier's job.

use swayopt_plugin::{abi::Draft, *};

use crate::ir::{MAX_TYPE_DEPTH, MetadataTable};

pub(super) type Checked<T = ()> = Result<T, String>;

#[inline(always)]
pub(super) fn require(holds: bool, reason: impl FnOnce() -> String) -> Checked {
    #[cold]
    #[inline(never)]
    fn refuse(reason: impl FnOnce() -> String) -> String {
        reason()
    }
    if holds { Ok(()) } else { Err(refuse(reason)) }
}

#[inline]
fn in_range<H: Handle + std::fmt::Debug>(handle: H, bound: usize) -> Checked {
    require(handle.index() < bound, move || format!("{handle:?} does not exist"))
}

#[inline]
fn none_or(is_none: bool, check: impl FnOnce() -> Checked) -> Checked {
    if is_none { Ok(()) } else { check() }
}

#[inline]
pub(super) fn ty(tables: &Tables, ty: Type) -> Checked {
    in_range(ty, tables.types.bound())
}

pub(super) fn name(tables: &Tables, name: Name) -> Checked {
    in_range(name, tables.names.bound())
}

pub(super) fn constant(tables: &Tables, constant: Constant) -> Checked {
    in_range(constant, tables.constants.bound())
}

pub(super) fn function(tables: &Tables, function: FunctionId) -> Checked {
    in_range(function, tables.function_bound())
}

pub(super) fn global(tables: &Tables, global: Global) -> Checked {
    in_range(global, tables.symbols.globals.len())
}

#[inline]
pub(super) fn metadata(table: &MetadataTable, metadata: Metadata) -> Checked {
    none_or(metadata == Metadata::NONE, || in_range(metadata, table.bound()))
}

/// A value that may have been erased.
#[inline]
pub(super) fn any_value(body: &Body, value: Value) -> Checked {
    in_range(value, body.value_bound())
}

#[inline]
pub(super) fn value(body: &Body, value: Value) -> Checked {
    any_value(body, value)?;
    require(!body.is_erased(value), move || format!("{value:?} was erased"))
}

#[inline]
pub(super) fn values(body: &Body, values: &[Value]) -> Checked {
    values.iter().try_for_each(|&each| any_value(body, each))
}

#[inline]
pub(super) fn instruction(body: &Body, instruction: Value) -> Checked {
    value(body, instruction)?;
    require(body.opcode(instruction).is_instruction(), move || format!("{instruction:?} is not an instruction"))
}

#[inline]
pub(super) fn operand(body: &Body, at: Use) -> Checked {
    in_range(at, body.use_pool.len())?;
    require(body.user(at) != Value::NONE, || format!("{at:?} is gone"))
}

#[inline]
pub(super) fn block(body: &Body, block: Block) -> Checked {
    in_range(block, body.block_bound())?;
    require(!body.is_block_erased(block), move || format!("{block:?} was erased"))
}

pub(super) fn block_or_none(body: &Body, after: Block) -> Checked {
    none_or(after == Block::NONE, || block(body, after))
}

pub(super) fn distinct_blocks(body: &Body, blocks: &[Block]) -> Checked {
    blocks.iter().try_for_each(|&each| block(body, each))?;
    distinct(blocks)
}

pub(super) fn distinct<H: Ord + Copy + std::fmt::Debug>(handles: &[H]) -> Checked {
    if handles.is_sorted_by(|a, b| a < b) {
        return Ok(());
    }
    let mut sorted = handles.to_vec();
    sorted.sort_unstable();
    sorted.windows(2).try_for_each(|pair| require(pair[0] != pair[1], || format!("{:?} is listed twice", pair[0])))
}

#[inline]
pub(super) fn position(body: &Body, at: Position) -> Checked {
    block(body, at.block)?;
    none_or(at.before == Value::NONE, || {
        instruction(body, at.before)?;
        require(body.block_of(at.before) == at.block, || format!("{:?} is not in {:?}", at.before, at.block))
    })
}

pub(super) fn edge(body: &Body, edge: Edge) -> Checked {
    instruction(body, edge.branch)?;
    require(edge.slot < body.opcode(edge.branch).edge_count(), || format!("{edge:?} does not exist"))
}

pub(super) fn arity(expected: usize, given: usize) -> Checked {
    require(expected == given, || format!("{given} values were given where a block takes {expected}"))
}

#[inline]
pub(super) fn draft(tables: &Tables, body: &Body, draft: &Draft<'_>) -> Checked {
    let &Draft { opcode, imm, operands, .. } = draft;
    ty(tables, draft.ty)?;
    values(body, &operands)?;
    require(opcode.is_instruction(), || format!("{opcode:?} is not an instruction"))?;
    let index = || u32::try_from(imm).map_err(|_| format!("{imm} is not a handle"));
    match opcode {
        Opcode::GET_LOCAL => in_range(Local(index()?), body.local_bound()),
        Opcode::GET_GLOBAL => global(tables, Global(index()?)),
        Opcode::ALLOC => ty(tables, Type(index()?)),
        Opcode::CALL => function(tables, FunctionId(index()?)),
        Opcode::ASM => in_range(Asm(index()?), tables.asms.bound()),
        Opcode::CONTRACT_CALL => none_or(imm == u64::from(Name::NONE), || name(tables, Name(index()?))),
        Opcode::BR => {
            let target = Block(index()?);
            block(body, target)?;
            arity(body.args(target).len(), operands.len())
        }
        Opcode::CBR => {
            let (yes, no) = (Block(imm as u32), Block((imm >> 32) as u32));
            block(body, yes).and(block(body, no))?;
            require(!operands.is_empty(), || "a `cbr` needs a condition".into())?;
            arity(body.args(yes).len() + body.args(no).len(), operands.len() - 1)
        }
        _ => Ok(()),
    }
}

pub(super) fn type_parts(tables: &Tables, kind: TypeKind, element: Type, count: u64, fields: &[Type]) -> Checked {
    element.get().iter().chain(fields).try_for_each(|&inner| ty(tables, inner))?;
    let well_formed = matches!(
        (kind, element != Type::NONE, count, fields.len()),
        (TypeKind::UNIT | TypeKind::NEVER | TypeKind::BOOL | TypeKind::B256 | TypeKind::STR, false, 0, 0)
            | (TypeKind::UINT, false, 8 | 16 | 32 | 64 | 256, 0)
            | (TypeKind::STRING, false, _, 0)
            | (TypeKind::POINTER | TypeKind::SLICE, _, 0, 0)
            | (TypeKind::ARRAY, true, _, 0)
            | (TypeKind::STRUCT, false, 0, _)
            | (TypeKind::UNION, false, 0, 1..)
    );
    require(well_formed, || format!("these parts make no {kind:?} type"))
}

pub(super) fn word(tables: &Tables, word_type: Type, word: u64) -> Checked {
    ty(tables, word_type)?;
    let fits = match word_type {
        Type::UNIT | Type::NEVER => word == 0,
        Type::BOOL => word <= 1,
        _ => tables.is_word(word_type),
    };
    require(fits, || format!("{word} is not a constant of {word_type:?}"))
}

pub(super) fn constant_data(tables: &Tables, data: &ConstantData) -> Checked {
    ty(tables, data.ty)?;
    // Elements have shallower types than their whole, which bounds every walk over a constant.
    let depth = tables.type_data(data.ty).depth.min(MAX_TYPE_DEPTH);
    data.elements.iter().try_for_each(|&element| {
        constant(tables, element)?;
        let nests = tables.type_data(tables.constant_data(element).ty).depth < depth;
        require(nests, || format!("{element:?} cannot be part of a constant of {:?}", data.ty))
    })?;
    none_or(data.kind != ConstantKind::WORD, || word(tables, data.ty, data.word))
}

pub(super) fn asm_data(tables: &Tables, table: &MetadataTable, data: &AsmData) -> Checked {
    data.slots.iter().try_for_each(|slot| name(tables, slot.name))?;
    data.ops.iter().try_for_each(|op| metadata(table, op.metadata))?;
    let result = Some(&data.result).filter(|&&result| result != Register::NONE);
    data.ops.iter().flat_map(|op| op.registers.iter()).chain(result).try_for_each(|register| {
        let exists = register.slot().map_or(register.reserved_name().is_some(), |slot| slot < data.slots.len());
        require(exists, || format!("{register:?} is not declared"))
    })
}

pub(super) fn local_data(tables: &Tables, data: &LocalData) -> Checked {
    name(tables, data.name)?;
    none_or(data.ty == Type::NONE, || ty(tables, data.ty))?;
    none_or(data.initial == Constant::NONE, || constant(tables, data.initial))
}

pub(super) fn signature(tables: &Tables, table: &MetadataTable, signature: &Signature) -> Checked {
    let params = signature.params.iter().map(|param| (param.name, param.ty, param.metadata));
    params.chain([(signature.name, signature.result, signature.metadata)]).try_for_each(
        |(its_name, its_type, its_metadata)| {
            name(tables, its_name).and(ty(tables, its_type)).and(metadata(table, its_metadata))
        },
    )
}

pub(super) fn global_data(tables: &Tables, table: &MetadataTable, data: &GlobalData) -> Checked {
    name(tables, data.name).and(ty(tables, data.ty)).and(metadata(table, data.metadata))?;
    none_or(data.initial == Constant::NONE, || constant(tables, data.initial))?;
    none_or(data.decoder == FunctionId::NONE, || function(tables, data.decoder))
}
