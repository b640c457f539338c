//! `loop-idiom`: turns a loop that copies, clears or compares consecutive elements into one `mcp`,
//! `mcl` or `meq`.
//!
//! The loop must count upwards and do nothing else. A copy needs ranges that cannot overlap. A
//! comparison needs ranges that lie in known objects, since the loop may stop short of their ends.

use swayopt_plugin::*;

use crate::{
    affine::Affine,
    collapse::{Counted, Evidence, for_each_counted},
    edits::{arithmetic_with, only},
    safety::is_in_bounds,
};

pub const PASS: Pass =
    Pass::function("loop-idiom", "Turn copying, clearing and comparing loops into one instruction", run)
        .category("loops")
        .requires(&[Loops::NAME, Dominators::NAME, Flags::NAME, ValueRanges::NAME, Alias::NAME])
        .before(&["loop-unroll"])
        .followed_by(&["simplify-cfg", "instcombine", "correlated-propagation", "dce"]);

#[derive(Clone, Copy)]
enum Idiom {
    Clear {
        write: Value,
        to: Value,
    },
    Copy {
        write: Value,
        to: Value,
        from: Value,
    },
    /// `differs` is the way out for unequal elements.
    Compare {
        differs: Edge,
        a: Value,
        b: Value,
    },
}

#[derive(Clone, Copy)]
struct Plan {
    idiom: Idiom,
    /// The size of an element.
    size: u64,
}

fn run(f: &mut Function) {
    for_each_counted(f, plan, apply);
}

fn plan(f: &Function, evidence: &Evidence, counted: Counted) -> Option<Plan> {
    let plan = match counted.other_exits(f).next() {
        None => plan_write(f, evidence, counted)?,
        Some(_) => plan_comparison(f, evidence, counted)?,
    };
    let affine = Affine { loops: counted.loops, it: counted.it };
    let addresses = match plan.idiom {
        Idiom::Clear { to, .. } => [to, to],
        Idiom::Copy { to: a, from: b, .. } | Idiom::Compare { a, b, .. } => [a, b],
    };
    let are_consecutive = addresses.iter().all(|&address| affine.stride(f, address) == i64::try_from(plan.size).ok());
    (plan.size > 0 && are_consecutive).then_some(plan)
}

/// The address and the size of the word that `value` is loaded from in each iteration.
fn loaded(f: &Function, evidence: &Evidence, counted: Counted, value: Value) -> Option<(Value, u64)> {
    let load = f.strip_casts(value);
    let [address] = f.matches(load, Opcode::LOAD)?;
    let is_in_loop = !counted.loops.is_invariant(f, counted.it, load) && counted.always_runs(f, evidence, load);
    is_in_loop.then(|| (address, f.size_of(f.ty(load))))
}

fn plan_write(f: &Function, evidence: &Evidence, counted: Counted) -> Option<Plan> {
    let affine = Affine { loops: counted.loops, it: counted.it };
    // The last iteration stays, and has the greatest result of a rising sum or product.
    let peaks_last = |value| {
        matches!(f.opcode(value), Opcode::ADD | Opcode::MUL)
            && affine.stride(f, value).is_some_and(|stride| stride >= 0)
            && counted.always_runs(f, evidence, value)
    };
    let instructions = || counted.loops.instructions(f, counted.it);
    let write = only(instructions().filter(|&value| !counted.can_skip(f, evidence, value) && !peaks_last(value)))?;
    // The header of a loop that is tested there runs once more than its body.
    let in_body = counted.counter.tests_next || f.block_of(write) != counted.it.header;
    let is_exact = evidence.flags.at(write).checks(Opcode::ADD) || counted.counter.trip_count(f).is_some();
    if !(in_body && is_exact && counted.always_runs(f, evidence, write)) {
        return None;
    }
    let size = f.accesses(write).iter().find(|access| access.writes)?.size;
    let (idiom, reader) = match (f.opcode(write), f.operands(write)) {
        (Opcode::MEM_CLEAR_VAL, &[to]) => (Idiom::Clear { write, to }, write),
        (Opcode::STORE, &[to, value]) if f.known_word(value) == Some(0) => (Idiom::Clear { write, to }, write),
        (Opcode::STORE, &[to, value]) => {
            let (from, _) = loaded(f, evidence, counted, value).filter(|&(_, read)| read == size)?;
            (Idiom::Copy { write, to, from }, f.strip_casts(value))
        }
        (Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES, &[to, from]) => (Idiom::Copy { write, to, from }, write),
        _ => return None,
    };
    // Any other read could tell that the writes have moved.
    let reads_elsewhere = instructions().any(|value| value != reader && f.effects(value).intersects(Effects::ANY_READ));
    let may_overlap = |to, from| {
        let alias = evidence.alias.get_or_init(|| f.analysis());
        let whole = |address| Region { object: alias.place(f, address).object, ..Region::ANYWHERE };
        alias.may_overlap(whole(to), whole(from))
    };
    (!reads_elsewhere && !matches!(idiom, Idiom::Copy { to, from, .. } if may_overlap(to, from)))
        .then_some(Plan { idiom, size })
}

fn plan_comparison(f: &Function, evidence: &Evidence, counted: Counted) -> Option<Plan> {
    let Counted { loops, it, counter } = counted;
    let (differs, trips) = (only(counted.other_exits(f))?, counter.trip_count(f)?);
    let known = Comparison::on(f, differs).filter(|known| known.opcode == Opcode::EQ && !known.holds)?;
    let ((a, size), (b, other_size)) =
        (loaded(f, evidence, counted, known.a)?, loaded(f, evidence, counted, known.b.get()?)?);
    let affine = Affine { loops, it };
    let lies_in_object = |address| {
        let first = affine.stride(f, address).and_then(|_| affine.first_offset(f, address));
        let end = |offset: u32| trips.checked_mul(size)?.checked_add(offset.into());
        first.is_some_and(|(base, offset)| {
            base != Value::NONE && end(offset).is_some_and(|end| is_in_bounds(f, base, end))
        })
    };
    // Which element differs is not found, so nothing outside may depend on it.
    let values =
        || loops.blocks(it).iter().flat_map(|&block| f.args(block).iter().copied().chain(f.instructions(block)));
    let stays_inside = |value| f.users(value).all(|user| loops.contains(it, f.block_of(user)));
    let is_sound = size == other_size
        && loops.inductions(f, it).count() == 1
        && counted.always_runs(f, evidence, differs.branch)
        && f.edge_args(differs).iter().all(|&value| loops.is_invariant(f, it, value))
        && values().all(stays_inside)
        && loops.instructions(f, it).all(|value| counted.can_skip(f, evidence, value))
        && lies_in_object(a)
        && lies_in_object(b);
    is_sound.then_some(Plan { idiom: Idiom::Compare { differs, a, b }, size })
}

fn apply(f: &mut Function, counted: Counted, Plan { idiom, size }: Plan) {
    let affine = Affine { loops: counted.loops, it: counted.it };
    let (entry, skipped) = counted.enter(f);
    let mut b = f.before(entry);
    let count = arithmetic_with(&mut b, Opcode::ADD, skipped, 1);
    let length = arithmetic_with(&mut b, Opcode::MUL, count, size);
    let fixed = b.as_word(length).filter(|&length| length <= fuel::MAX_SHORT_IMMEDIATE);
    let registers = [0, 1, 2, 3].map(Register::declared);
    let op = |mnemonic, registers: &[Register]| [AsmOp::new(mnemonic, registers, None)];
    match idiom {
        Idiom::Clear { write, to } => {
            let to = affine.first(&mut b, to);
            match fixed {
                Some(length) => b.clear(to, length),
                None => b.asm(&[to, length], &op("mcl", &registers[..2]), Register::NONE, Type::UNIT),
            };
            erase_write(f, write);
        }
        Idiom::Copy { write, to, from } => {
            let [to, from] = [to, from].map(|address| affine.first(&mut b, address));
            match fixed {
                Some(length) => b.copy(to, from, length),
                None => b.asm(&[to, from, length], &op("mcp", &registers[..3]), Register::NONE, Type::UNIT),
            };
            erase_write(f, write);
        }
        Idiom::Compare { differs, a, b: other } => {
            let [a, other] = [a, other].map(|address| affine.first(&mut b, address));
            let ops = op("meq", &[registers[3], registers[0], registers[1], registers[2]]);
            let mut condition = b.asm(&[a, other, length], &ops, registers[3], Type::BOOL);
            if differs.slot == 0 {
                let no = b.bool(false);
                condition = b.binary(Opcode::EQ, condition, no);
            }
            let old = f.operand(differs.branch, 0);
            f.set_operand(differs.branch, 0, condition);
            f.erase_if_dead(old);
        }
    }
    counted.collapse(f, entry, skipped);
}

fn erase_write(f: &mut Function, write: Value) {
    let (operands, unit) = (f.operands(write).to_vec(), f.filler(Type::UNIT));
    f.replace(write, unit);
    operands.into_iter().for_each(|operand| f.erase_if_dead(operand));
}
