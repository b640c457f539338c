//! `loop-reduce`: turns the addresses that a loop computes from its counter into running pointers, and
//! counts down to 0 where only the loop's test still needs the counter.
//!
//! ```text
//! do { sum += base[i]; i += 1 } while i < n      becomes      do { sum += *p; p += 8; left -= 1 } while left
//! ```
//!
//! It takes only rising addresses that every iteration accesses: those are far below 2^64, so neither
//! the step that it adds nor the product that it removes can overflow.

use swayopt_plugin::*;

use crate::{
    affine::Affine,
    collapse::{distance, starts_short},
    edits::{arithmetic_with, only, preheader},
    safety::{ORDERED, is_in_bounds},
};

pub const PASS: Pass =
    Pass::function("loop-reduce", "Turn indexed addresses into running pointers, and count down", run)
        .category("loops")
        .requires(&[Loops::NAME, Dominators::NAME, ValueRanges::NAME])
        .after(&["indvars", "licm", "loop-idiom", "loop-rotate", "loop-unroll"])
        .followed_by(&["dce"]);

/// Each running pointer takes a register.
const POINTER_LIMIT: usize = 4;
const STRIDE_LIMIT: i64 = fuel::MAX_SHORT_IMMEDIATE as i64;

fn run(f: &mut Function) {
    let loops = f.analysis::<Loops>();
    if loops.all().is_empty() {
        return;
    }
    let (dominators, ranges) = (f.analysis::<Dominators>(), f.analysis::<ValueRanges>());
    for it in loops.innermost() {
        let (Some(back), Some(_)) = (only(loops.back_edges(f, it)), only(loops.entries(f, it))) else { continue };
        let affine = Affine { loops: &loops, it };
        let mut addresses = addresses(f, affine, &dominators, f.source(back));
        let counter = loops.counter(f, it).filter(|&counter| {
            let is_final =
                !counter.induction.rises && counter.bound.get().is_none_or(|bound| f.as_word(bound) == Some(0));
            counter.step == 1
                && !is_final
                && starts_short(f, &ranges, &loops, it, counter)
                && only_counts(f, counter, &addresses)
        });
        if counter.is_none() {
            addresses.retain(|&(address, _)| f.price(address).gas > 1 || product_of(f, address).is_some());
        }
        if addresses.is_empty() && counter.is_none() {
            test_for_last_value(f, &loops, it);
            continue;
        }
        let entry = preheader(f, &loops, it);
        let starts: Vec<_> =
            addresses.iter().map(|&(address, _)| affine.first(&mut f.before(entry), address)).collect();
        for ((address, stride), start) in addresses.into_iter().zip(starts) {
            let (pointer, _) = add_variable(f, entry, back, start, Opcode::ADD, stride);
            let (operands, product) = (f.operands(address).to_vec(), product_of(f, address));
            f.replace(address, pointer);
            operands.into_iter().for_each(|operand| f.erase_if_dead(operand));
            if let Some(product) = product.filter(|&product| !f.is_erased(product) && !f.is_used(product)) {
                let index = f.operand(product, 0);
                f.erase(product);
                f.erase_if_dead(index);
            }
        }
        match counter {
            Some(counter) => count_down(f, entry, counter),
            None => _ = test_for_last_value(f, &loops, it),
        }
    }
}

/// The addresses that can become running pointers, with their strides.
fn addresses(f: &Function, affine: Affine, dominators: &Dominators, latch: Block) -> Vec<(Value, u64)> {
    let Affine { loops, it } = affine;
    let mut found = Vec::new();
    let mut is_certain = true;
    for instruction in loops.instructions(f, it).filter(|&value| dominators.dominates(f.block_of(value), latch)) {
        for access in f
            .accesses(instruction)
            .iter()
            .filter(|access| access.size != Access::UNKNOWN_SIZE && (access.definite || !access.writes))
        {
            let address = variable_part(f, access.pointer);
            let is_computed = matches!(f.opcode(address), Opcode::ADD | Opcode::GET_ELEM_PTR)
                && f.tables().is_pointer(f.ty(address))
                && !loops.inductions(f, it).any(|induction| induction.next == address);
            let Some(stride) =
                affine.stride(f, address).filter(|stride| is_computed && (1..=STRIDE_LIMIT).contains(stride))
            else {
                continue;
            };
            // The first address is computed before the loop, where it must not add a trap.
            let is_plain = |(base, offset): (Value, u32)| {
                offset == 0 || base != Value::NONE && is_in_bounds(f, base, offset.into())
            };
            let can_start = is_certain || affine.first_offset(f, address).is_some_and(is_plain);
            if can_start && found.len() < POINTER_LIMIT && !found.contains(&(address, stride as u64)) {
                found.push((address, stride as u64));
            }
        }
        is_certain &= !f.effects(instruction).intersects(ORDERED);
    }
    found
}

/// `address` without its casts and the constant offsets after its last variable one.
fn variable_part(f: &Function, address: Value) -> Value {
    let (base, offset) = f.split_address(address);
    if offset >= 0 { base } else { f.strip_casts(address) }
}

/// The product that gives the offset of `address`, if that is all that it is for.
fn product_of(f: &Function, address: Value) -> Option<Value> {
    let [_, offset] = f.matches(address, Opcode::ADD)?;
    let [_, factor] = f.matches(offset, Opcode::MUL)?;
    (f.as_word(factor).is_some() && f.only_use(offset).is_some()).then_some(offset)
}

/// Whether nothing but `addresses` and its own test needs `counter` while its loop runs.
fn only_counts(f: &Function, counter: Counter, addresses: &[(Value, u64)]) -> bool {
    let Induction { arg, next, .. } = counter.induction;
    let (branch, condition) = (counter.stays.branch, f.operand(counter.stays.branch, 0));
    let goes = |user| {
        user == next || addresses.iter().any(|&(address, _)| address == user || product_of(f, address) == Some(user))
    };
    let is_test_or_passed = |at| {
        let passes = |(edge, fed): (Edge, Value)| edge.branch == branch && (edge != counter.stays || fed == arg);
        f.user(at) == condition && f.only_use(condition).is_some() || f.fed_arg(at).is_some_and(passes)
    };
    f.opcode(condition).is_comparison()
        && f.ty(next) == Type::U64
        && !f.effects(next).contains(Effects::FEEDS_STATUS)
        && f.users(arg).all(goes)
        && f.uses(next).all(is_test_or_passed)
}

/// Adds an argument to the loop's header that starts as `start`, and gives it with its next value.
fn add_variable(f: &mut Function, entry: Value, back: Edge, start: Value, opcode: Opcode, step: u64) -> (Value, Value) {
    let (header, ty) = (f.target(back), f.ty(start));
    let arg = f.add_arg(header, ty);
    let (position, next) = (f.imm(arg) as usize, arithmetic_with(&mut f.before(back.branch), opcode, arg, step));
    f.set_operand(entry, position, start);
    f.set_edge_arg(back, position, next);
    (arg, next)
}

fn count_down(f: &mut Function, entry: Value, counter: Counter) {
    let stays = counter.stays;
    let mut b = f.before(entry);
    let trips = distance(&mut b, counter);
    let bound = counter.bound.get().unwrap_or_else(|| b.u64(0));
    let bound = b.coerce(bound, Type::U64);
    let (_, left) = add_variable(f, entry, stays, trips, Opcode::SUB, 1);
    // What leaves the loop by its test has reached the bound, and nothing else reads the counter.
    f.replace(counter.induction.next, bound);
    go_on_while(f, stays, left);
}

/// A comparison has to load its constant, whereas `xor` takes a short one as an immediate.
fn test_for_last_value(f: &mut Function, loops: &Loops, it: Loop) -> Option<()> {
    let counter = loops.counter(f, it).filter(|counter| counter.tests_next && counter.induction.rises)?;
    let condition = f.operand(counter.stays.branch, 0);
    let end = counter.trip_count(f)?.checked_mul(counter.step)?.checked_add(f.as_word(counter.induction.start)?)?;
    if f.opcode(condition).is_comparison() && f.only_use(condition).is_some() && end <= fuel::MAX_SHORT_IMMEDIATE {
        let differs = arithmetic_with(&mut f.before(counter.stays.branch), Opcode::XOR, counter.induction.next, end);
        go_on_while(f, counter.stays, differs);
    }
    Some(())
}

/// Makes `stays` the true edge of its branch, which then tests `word` for non-zero.
fn go_on_while(f: &mut Function, stays: Edge, word: Value) {
    let leaves = stays.sibling();
    let (old, ways) =
        (f.operand(stays.branch, 0), [stays, leaves].map(|edge| (f.target(edge), f.edge_args(edge).to_vec())));
    let mut b = f.before(stays.branch);
    let goes_on = b.coerce(word, Type::BOOL);
    b.cbr(goes_on, (ways[0].0, &ways[0].1), (ways[1].0, &ways[1].1));
    f.erase(stays.branch);
    f.erase_if_dead(old);
}
