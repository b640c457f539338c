//! `merge-load-store`: does once what every arm of a branch does.
//!
//! An instruction that opens both arms moves above the branch. One that closes every way into a
//! block moves into that block; a single operand in which they differ becomes a block argument. This
//! holds for loads, stores, copies, calls and arithmetic alike, since nothing changes order.
//!
//! It never passes an address as an argument, which would hide what it points at.

use smallvec::SmallVec;
use swayopt_plugin::*;

use crate::edits::{is_free, is_number, split_pointer};

pub const PASS: Pass = Pass::function("merge-load-store", "Move what all arms of a branch do out of them", run)
    .category("scalar")
    .requires(&[Postorder::NAME])
    .followed_by(&["simplify-cfg", "instcombine"]);

/// How many casts and addresses are stepped over in search of an instruction.
const SCAN_LIMIT: usize = 24;

/// A block with this many arguments gets no more, since each takes a register.
const ARG_LIMIT: usize = 8;

/// An operand in a form that is equal across blocks, and can be built again in any of them.
#[derive(Clone, Copy, PartialEq)]
struct Operand {
    base: Base,
    distance: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum Base {
    Word(u64),
    /// A `get_local` or a `get_global`.
    Object(Opcode, Type, u64),
    Value(Value),
}

impl Operand {
    fn of(f: &Function, value: Value) -> Self {
        let (base, distance) = split_pointer(f, value);
        let base = match *f.node(base) {
            Node { opcode: Opcode::CONST, imm, .. } => Base::Word(imm),
            Node { opcode: opcode @ (Opcode::GET_LOCAL | Opcode::GET_GLOBAL), ty, imm, .. } => {
                Base::Object(opcode, ty, imm)
            }
            _ => Base::Value(base),
        };
        Self { base, distance }
    }

    fn is_made_in(self, f: &Function, block: Block) -> bool {
        matches!(self.base, Base::Value(value) if f.block_of(value) == block)
    }

    fn build(self, b: &mut Builder, ty: Type) -> Value {
        let base = match self.base {
            Base::Word(word) => b.u64(word),
            Base::Object(opcode, ty, imm) => b.instruction(opcode, ty, imm, &[]),
            Base::Value(value) => value,
        };
        let address = b.offset(base, self.distance);
        b.coerce(address, ty)
    }
}

fn run(f: &mut Function) {
    let order = f.analysis::<Postorder>();
    let mut is_reached = SideTable::<Block, bool>::new(f.block_bound());
    order.blocks().iter().for_each(|&block| is_reached[block] = true);
    for &block in order.blocks() {
        while hoist(f, block).is_some() {}
    }
    for block in order.reversed() {
        if f.predecessors(block).all(|source| is_reached[source]) {
            while sink(f, block).is_some() {}
        }
    }
}

/// The first of `instructions` that is more than a cast or a constant address, if it can move.
fn first_real(f: &Function, instructions: impl Iterator<Item = Value>) -> Option<Value> {
    const PINNED: Effects = Effects::READS_STATUS.union(Effects::FEEDS_STATUS);
    let found = instructions.take(SCAN_LIMIT).find(|&value| !is_free(f, value))?;
    let is_pinned =
        f.opcode(found).is_terminator() || f.opcode(found) == Opcode::INIT_AGGR || f.effects(found).intersects(PINNED);
    (!is_pinned).then_some(found)
}

/// Whether `a` and `b` do the same, given equal operands.
fn is_alike(f: &Function, a: Value, b: Value) -> bool {
    let types = |value| f.operands(value).iter().map(|&operand| f.ty(operand));
    f.same_operation(a, f, b) && f.as_call(a) == f.as_call(b) && types(a).eq(types(b))
}

fn operands(f: &Function, instruction: Value) -> SmallVec<[Operand; 4]> {
    f.operands(instruction).iter().map(|&operand| Operand::of(f, operand)).collect()
}

fn replace_and_tidy(f: &mut Function, old: Value, new: Value) {
    let inputs = f.operands(old).to_vec();
    f.replace(old, new);
    inputs.into_iter().for_each(|input| f.erase_if_dead(input));
}

fn hoist(f: &mut Function, block: Block) -> Option<()> {
    let branch = Some(f.terminator(block)).filter(|&branch| f.opcode(branch) == Opcode::CBR)?;
    let opening = |slot| {
        let arm = f.target(Edge { branch, slot });
        first_real(f, f.instructions(arm)).filter(|_| f.incoming(arm).len() == 1 && f.args(arm).is_empty())
    };
    let (first, second) = (opening(0)?, opening(1)?);
    let shared = is_alike(f, first, second).then(|| operands(f, first)).filter(|own| *own == operands(f, second))?;
    let types: Vec<_> = f.operands(first).iter().map(|&operand| f.ty(operand)).collect();
    let (at, metadata) = (f.position_before(branch), f.metadata(first));
    let b = &mut f.build(at, metadata);
    let inputs: Vec<_> = shared.into_iter().zip(types).map(|(operand, ty)| operand.build(b, ty)).collect();
    let merged = b.like(first, &inputs);
    [first, second].into_iter().for_each(|old| replace_and_tidy(f, old, merged));
    Some(())
}

fn sink(f: &mut Function, block: Block) -> Option<()> {
    let edges = Some(f.incoming(block)).filter(|edges| edges.len() > 1)?;
    let closing = |edge: &Edge| {
        let is_jump = f.opcode(edge.branch) == Opcode::BR && f.source(*edge) != block;
        first_real(f, f.instructions_reversed(f.source(*edge)).skip(1)).filter(|_| is_jump)
    };
    let copies: Vec<_> = edges.iter().map(closing).collect::<Option<_>>()?;
    let (model, edges) = (copies[0], edges.to_vec());
    let (shared, result) = (operands(f, model), fed_argument(f, model)?);
    let mut varying = None;
    for &copy in &copies {
        if !is_alike(f, model, copy) || fed_argument(f, copy)? != result {
            return None;
        }
        for (index, (own, common)) in operands(f, copy).into_iter().zip(&shared).enumerate() {
            // Round a loop, a value of `block` itself would be read after it has changed.
            let differs = own != *common || own.is_made_in(f, block);
            if differs && (!can_vary(f, copy, index) || *varying.get_or_insert(index) != index) {
                return None;
            }
        }
    }
    if varying.is_some() && result.is_none() && f.args(block).len() >= ARG_LIMIT {
        return None;
    }
    let types: Vec<_> = f.operands(model).iter().map(|&operand| f.ty(operand)).collect();
    let passed = varying.map(|index| {
        let (position, arg) = (f.args(block).len(), f.add_arg(block, types[index]));
        edges.iter().zip(&copies).for_each(|(&edge, &copy)| f.set_edge_arg(edge, position, f.operand(copy, index)));
        arg
    });
    let (at, metadata) = (f.position_before(f.first(block)?), f.metadata(model));
    let b = &mut f.build(at, metadata);
    let mut input = |index: usize| {
        passed.filter(|_| varying == Some(index)).unwrap_or_else(|| shared[index].build(b, types[index]))
    };
    let inputs: Vec<_> = (0..types.len()).map(&mut input).collect();
    let merged = b.like(model, &inputs);
    if let Some(arg) = result {
        f.replace_uses(arg, merged);
        let keep: Vec<_> = f.args(block).iter().map(|&other| other != arg).collect();
        f.retain_args(block, &keep);
    }
    copies.into_iter().for_each(|copy| replace_and_tidy(f, copy, merged));
    Some(())
}

/// The block argument that takes the result of `instruction`, if it has a use; nothing if it has any other.
fn fed_argument(f: &Function, instruction: Value) -> Option<Option<Value>> {
    if f.is_used(instruction) { Some(Some(f.fed_arg(f.only_use(instruction)?)?.1)) } else { Some(None) }
}

/// Whether operand `index` is a number that loses nothing by coming in a register.
fn can_vary(f: &Function, instruction: Value, index: usize) -> bool {
    let operand = f.operand(instruction, index);
    let takes_immediates = !matches!(f.opcode(instruction), Opcode::STORE | Opcode::CALL);
    is_number(f, operand) && !(takes_immediates && f.known_word(operand).is_some())
}
