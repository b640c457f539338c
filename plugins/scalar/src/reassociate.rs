//! `reassociate`: gathers the constants of a sum or product, and cancels terms.
//!
//! Every trap stays. A sum of unsigned words overflows, in any order, exactly when its total does, so
//! one check can stand for an earlier one if `$flag` is the same and nothing observable lies between.
//! A cancelled addition is left in place for its check; `correlated-propagation` may prove it safe.

use rustc_hash::FxHashMap;
use swayopt_plugin::*;

use crate::edits::{
    arithmetic, arithmetic_with, feeds_status, is_pointer, is_used_once, operands_of, sole_user, with_constant,
    word_operands,
};

pub const PASS: Pass = Pass::function("reassociate", "Gather constants and cancel terms, keeping every check", run)
    .category("scalar")
    .requires(&[Flags::NAME, Postorder::NAME])
    .followed_by(&["instcombine"]);

/// Effects across which a trap cannot be put off.
const BARRIERS: Effects =
    Effects::OBSERVABLE.union(Effects::WRITES_STORAGE).union(Effects::CONTROL).union(Effects::WRITES_FLAG);

fn run(f: &mut Function) {
    // Every rule starts from a sum, difference or product of numbers, or a quotient.
    if !f.all_instructions().any(|value| FlagSet::bit_for(f.opcode(value)).is_some() && !is_pointer(f, value)) {
        return;
    }
    let flags = f.analysis::<Flags>().states(f);
    // Instructions with one number stand in one block, with no barrier between them.
    let mut stretches = SideTable::<Value, u32>::new(f.value_bound());
    let mut stretch = 1;
    for block in f.analysis::<Postorder>().reversed() {
        let mut next = f.first(block);
        while let Some(value) = next {
            next = f.next(value);
            if FlagSet::bit_for(f.opcode(value)).is_none() && f.opcode(value) != Opcode::RSH || feeds_status(f, value) {
                stretch += u32::from(f.effects(value).intersects(BARRIERS));
                continue;
            }
            stretches[value] = stretch;
            if let Some(new) = cancel(f, value, &flags) {
                f.replace_word(value, new);
            } else {
                gather(f, value, &mut stretches, true);
            }
        }
        erase_implied_checks(f, block, &stretches);
    }
}

/// `(x + y) - y`, `(x - y) + y`, `(x + 5) - (x + 3)` and `(x * k) / k`.
fn cancel(f: &mut Function, value: Value, flags: &FlagStates) -> Option<Value> {
    let [left, right] = word_operands(f, value)?;
    // Either the inner operation was exact, or both wrap around alike.
    let inner = |inner, opcode| {
        operands_of(f, inner, opcode).filter(|_| flags.at(inner).checks(opcode) || flags.same_at(inner, value))
    };
    match f.opcode(value) {
        Opcode::ADD => [(left, right), (right, left)]
            .into_iter()
            .find_map(|(difference, y)| inner(difference, Opcode::SUB).filter(|[_, taken]| *taken == y))
            .map(|[x, _]| x),
        Opcode::SUB => {
            let [x, y] = inner(left, Opcode::ADD)?;
            if right == x || right == y {
                return Some(if right == x { y } else { x });
            }
            let [_, z] =
                inner(right, Opcode::ADD).filter(|&[base, _]| base == x && flags.at(left).checks(Opcode::ADD))?;
            let gap = f.as_word(y)?.checked_sub(f.as_word(z)?)?;
            Some(f.u64(gap))
        }
        opcode @ (Opcode::DIV | Opcode::MOD) => {
            let (x, factor) = with_constant(f, left, Opcode::MUL).filter(|_| flags.at(left).checks(Opcode::MUL))?;
            (factor != 0 && f.as_word(right) == Some(factor)).then(|| if opcode == Opcode::DIV { x } else { f.u64(0) })
        }
        Opcode::RSH => {
            let (x, factor) = with_constant(f, left, Opcode::MUL).filter(|_| flags.at(left).checks(Opcode::MUL))?;
            (factor != 0 && f.evaluate(Opcode::LSH, 1, f.as_word(right)?) == Some(factor)).then_some(x)
        }
        _ => None,
    }
}

/// `(x + 3) + 5` becomes `x + 8`, and `(x + 3) + y` becomes `(x + y) + 3`, so that constants meet.
fn gather(f: &mut Function, value: Value, stretches: &mut SideTable<Value, u32>, again: bool) -> Option<()> {
    let ([left, right], opcode, stretch) = (word_operands(f, value)?, f.opcode(value), stretches[value]);
    let absorbable = |inner| {
        let is_own = stretches[inner] == stretch && is_used_once(f, inner) && !is_pointer(f, inner);
        with_constant(f, inner, opcode).filter(|_| is_own && !is_pointer(f, value)).map(|parts| (inner, parts))
    };
    let swapped = || absorbable(right).filter(|_| opcode == Opcode::ADD).map(|found| (found, left));
    let ((inner, (x, first)), other) = absorbable(left).map(|found| (found, right)).or_else(swapped)?;
    let (variable, constant) = match (opcode, f.as_word(other)) {
        (Opcode::ADD | Opcode::SUB, Some(second)) => (None, first.checked_add(second)?),
        (Opcode::MUL | Opcode::DIV, Some(second)) => (None, first.checked_mul(second).filter(|&product| product != 0)?),
        (Opcode::ADD, None) if meets_constant(f, value, other) => (Some(other), first),
        _ => return None,
    };
    let old_operands = f.operands(value).to_vec();
    let b = &mut f.before(value);
    let partial = variable.map(|y| arithmetic(b, opcode, x, y));
    let total = arithmetic_with(b, opcode, partial.unwrap_or(x), constant);
    partial.into_iter().chain([total]).for_each(|new| stretches[new] = stretch);
    f.replace_word(value, total);
    old_operands.into_iter().for_each(|operand| f.erase_if_dead(operand));
    if !f.is_erased(inner) {
        f.erase(inner);
    }
    // With the first constant out of the way, the other term may hold one too.
    if let Some(partial) = partial.filter(|_| again)
        && gather(f, partial, stretches, false).is_some()
    {
        gather(f, total, stretches, false);
    }
    Some(())
}

/// Whether the term `other` of `sum`, or the sum that `sum` is a term of, may hold a constant.
fn meets_constant(f: &Function, sum: Value, other: Value) -> bool {
    with_constant(f, other, Opcode::ADD).is_some()
        || sole_user(f, sum).is_some_and(|user| f.opcode(user) == Opcode::ADD)
}

/// Erases an unused `x + 3` that is followed by `x + 8`, and likewise for `-` and `*`.
fn erase_implied_checks(f: &mut Function, block: Block, stretches: &SideTable<Value, u32>) {
    let mut greatest_later = FxHashMap::<(u32, Opcode, Value), u64>::default();
    let mut next = Some(f.terminator(block));
    while let Some(value) = next {
        next = f.previous(value);
        let opcode = f.opcode(value);
        if !matches!(opcode, Opcode::ADD | Opcode::SUB | Opcode::MUL) || stretches[value] == 0 || is_pointer(f, value) {
            continue;
        }
        let Some((x, constant)) = with_constant(f, value, opcode) else { continue };
        let greatest = greatest_later.entry((stretches[value], opcode, x)).or_default();
        if constant > *greatest {
            *greatest = constant;
        } else if !f.is_used(value) {
            f.erase(value);
        }
    }
}
