//! Loops. Each runs a small number of times, whatever its body does.

use super::{
    Generator, Ty, emit,
    places::{Access, Pointer},
    value,
};

/// A loop is not nested so deep that its body could run more often than this.
const MOST_REPEATS: u64 = 200;

impl Generator {
    /// A loop whose counter, which `body` is given, stays below `bound`.
    fn repeat(&mut self, bound: u64, body: impl FnOnce(&mut Self, &str)) {
        let [head, inside, latch, after] = self.labels();
        let (downwards, step) = (self.chance(20), self.pick(&[1, 1, 1, 1, 1, 2, 3]));
        let mut limit = self.length_up_to(bound);
        if !self.draft.quiet && self.chance(35) {
            let input = self.input();
            limit = self.with_number("mod", &input, bound + 1);
        }
        let first = self.pick(&[0, 0, 0, 0, 1]);
        let mut start = self.number(first);
        if downwards {
            (start, limit) = (limit, start);
        }
        let cell = self.chance(50).then(|| self.scratch("u64"));
        let counter = match &cell {
            Some(cell) => {
                emit!(self, "store {start} to {cell}");
                emit!(self, "br {head}()");
                emit!(self, "{head}():");
                value!(self, "load {cell}")
            }
            None => {
                let counter = self.fresh("v");
                emit!(self, "br {head}({start})");
                emit!(self, "{head}({counter}: u64):");
                counter
            }
        };
        let (low, high) = if downwards { (&limit, &counter) } else { (&counter, &limit) };
        let (test, ends) = match self.random.u8(..5) {
            0 if first == 0 && (downwards || step == 1) => (value!(self, "cmp eq {low} {high}"), true),
            1 => (value!(self, "cmp gt {high} {low}"), false),
            _ => (value!(self, "cmp lt {low} {high}"), false),
        };
        let (yes, no) = if ends { (&after, &inside) } else { (&inside, &after) };
        emit!(self, "cbr {test}, {yes}(), {no}()");
        emit!(self, "{inside}():");
        let index = if downwards { self.with_number("sub", &counter, 1) } else { counter.clone() };
        self.draft.repeats *= bound;
        self.draft.loops.push([latch.clone(), after.clone()]);
        self.scoped(|generator| {
            generator.draft.scope.indices.push((index.clone(), bound));
            generator.draft.scope.values.push((index.clone(), Ty::U64));
            generator.draft.scope.conditions.push(format!("{index} {limit}"));
            body(generator, &index);
        });
        self.draft.loops.pop();
        self.draft.repeats /= bound;
        emit!(self, "br {latch}()");
        emit!(self, "{latch}():");
        let next = if downwards { index } else { self.with_number("add", &counter, step) };
        match cell {
            Some(cell) => {
                emit!(self, "store {next} to {cell}");
                emit!(self, "br {head}()");
            }
            None => emit!(self, "br {head}({next})"),
        }
        emit!(self, "{after}():");
        self.draft.scope.values.push((counter, Ty::U64));
    }

    pub(super) fn counted_loop(&mut self) {
        let bound = self.pick(&[1, 2, 3, 4, 5, 9, 20, 41]);
        let invariant = self.chance(40).then(|| (self.value(&Ty::Bool), self.checked_operands()));
        match self.random.u8(..8) {
            _ if self.draft.repeats * bound > MOST_REPEATS => self.assign(),
            0 | 1 => self.rotating_loop(bound),
            2 => self.two_entry_loop(bound),
            _ => self.repeat(bound, |generator, index| {
                if generator.chance(30) {
                    // Arithmetic on the counter, which may reach the edge of its range on the last round.
                    let edge = bound - generator.random.u64(1..=bound.min(2));
                    let (opcode, number) = match generator.risky() {
                        true => {
                            generator.pick(&[("add", u64::MAX - edge), ("sub", 1), ("mul", u64::MAX / edge.max(1))])
                        }
                        false => generator.pick(&[("add", 1), ("mul", 8), ("add", u64::MAX - (bound - 1))]),
                    };
                    let word = generator.with_number(opcode, index, number);
                    generator.mix(&word);
                    generator.draft.scope.values.push((word, Ty::U64));
                }
                match invariant {
                    Some((condition, (opcode, a, b))) => {
                        let compute = |generator: &mut Self| {
                            let word = generator.arithmetic(opcode, &a, &b);
                            generator.mix(&word);
                        };
                        if generator.chance(50) {
                            generator.mix(index);
                            generator.when(&condition, compute);
                        } else {
                            generator.statements(1);
                            compute(generator);
                        }
                    }
                    None => generator.body(),
                }
            }),
        }
    }

    /// A loop tested at its end, whose block arguments trade places each round.
    fn rotating_loop(&mut self, bound: u64) {
        let ([head, after], ty) = (self.labels(), self.any_type());
        let [counter, a, b, result] = [(); 4].map(|()| self.fresh("v"));
        let (zero, limit) = (self.number(0), self.length_up_to(bound));
        let (first, second) = (self.value(&ty), self.value(&ty));
        emit!(self, "br {head}({zero}, {first}, {second})");
        emit!(self, "{head}({counter}: u64, {a}: {ty}, {b}: {ty}):");
        self.draft.repeats *= bound;
        self.draft.scope.indices.push((counter.clone(), bound));
        self.draft.scope.values.extend([(a.clone(), ty.clone()), (b.clone(), ty.clone())]);
        self.nested(|generator| generator.statements(1));
        let computed = self.value(&ty);
        self.draft.repeats /= bound;
        let [x, y] = self.pick(&[[&b, &a], [&b, &computed], [&computed, &a], [&a, &computed], [&computed, &computed]]);
        let next = self.with_number("add", &counter, 1);
        let again = value!(self, "cmp lt {next} {limit}");
        emit!(self, "cbr {again}, {head}({next}, {x}, {y}), {after}({a})");
        emit!(self, "{after}({result}: {ty}):");
        self.observe_value(&result, &ty);
    }

    /// A cycle that can be entered at either of its two blocks.
    fn two_entry_loop(&mut self, bound: u64) {
        let [left, right, after] = self.labels();
        let (condition, zero) = (self.value(&Ty::Bool), self.number(0));
        emit!(self, "cbr {condition}, {left}({zero}), {right}({zero})");
        self.draft.repeats *= bound;
        for (this, other) in [(&left, &right), (&right, &left)] {
            let counter = self.fresh("v");
            emit!(self, "{this}({counter}: u64):");
            self.scoped(|generator| {
                generator.draft.scope.indices.push((counter.clone(), bound));
                generator.statements(1);
            });
            let next = self.with_number("add", &counter, 1);
            let again = self.with_number("cmp lt", &next, bound);
            emit!(self, "cbr {again}, {other}({next}), {after}()");
        }
        self.draft.repeats /= bound;
        emit!(self, "{after}():");
    }

    /// Copies, fills, sums or compares arrays one element at a time. The two arrays may overlap.
    pub(super) fn array_loop(&mut self) {
        let found = self.find(&|ty| matches!(ty, Ty::Array(..)), Access::Write).filter(|_| self.chance(70));
        let mut target = found.unwrap_or_else(|| {
            let ty = self.pick(&[
                Ty::array(Ty::U64, 4),
                Ty::array(Ty::U8, 12),
                Ty::array(Ty::U64, 20),
                Ty::array(Ty::U8, 41),
            ]);
            self.pointer_to(&ty, Access::Write)
        });
        let Ty::Array(element, mut count) = target.ty.clone() else { return };
        if self.draft.repeats * count > MOST_REPEATS {
            return;
        }
        let mut source = self.pointer_to(&target.ty, Access::Read);
        if count > 1 && self.chance(15) {
            count -= 1;
            let (shorter, offsets) = (Ty::Array(element.clone(), count), self.pick(&[[0, 1], [1, 0]]));
            [target, source] = offsets.map(|offset| self.view(&target, offset * element.size(), &shorter));
        }
        let filler = if element.size() <= 8 && element.is_dense() && element.is_word() && self.chance(50) {
            value!(self, "const {element} 0")
        } else {
            self.value(&element)
        };
        let kind = self.random.u8(..6);
        self.repeat(count, |generator, index| {
            let (to, from) = (generator.checked_element(&target, index), generator.checked_element(&source, index));
            match kind {
                0 => emit!(generator, "store {filler} to {to}"),
                1 => generator.observe(&from),
                2 => generator.fill(&to),
                3 if element.is_word() => {
                    let (a, b) = (value!(generator, "load {to}"), value!(generator, "load {from}"));
                    let same = value!(generator, "cmp eq {a} {b}");
                    let ([differ], [next, after]) =
                        (generator.labels(), generator.draft.loops[generator.draft.loops.len() - 1].clone());
                    emit!(generator, "cbr {same}, {next}(), {differ}()");
                    emit!(generator, "{differ}():");
                    let seen = if generator.chance(50) { index.to_owned() } else { generator.number(1) };
                    generator.mix(&seen);
                    emit!(generator, "br {after}()");
                    let [unreached] = generator.labels();
                    emit!(generator, "{unreached}():");
                }
                _ => {
                    let value = value!(generator, "load {from}");
                    emit!(generator, "store {value} to {to}");
                }
            }
        });
        if self.chance(70) {
            self.observe(&target);
        }
    }

    /// An element of an array, perhaps after a bounds check and perhaps by pointer arithmetic.
    fn checked_element(&mut self, array: &Pointer, index: &str) -> Pointer {
        let Ty::Array(element, count) = &array.ty else { return array.clone() };
        if self.chance(35) {
            let [fits, refuse] = self.labels();
            let bound = count - u64::from(self.risky());
            let inside = self.with_number("cmp lt", index, bound);
            emit!(self, "cbr {inside}, {fits}(), {refuse}()");
            emit!(self, "{refuse}():");
            let code = self.number(0);
            emit!(self, "revert {code}");
            emit!(self, "{fits}():");
        }
        let (start, size) = match self.random.u8(..4) {
            0 | 1 => return self.element(array, index, element),
            _ => (self.untyped(array), self.number(element.size())),
        };
        let address = if self.style.asm && self.chance(50) {
            self.asm(
                &format!("ra: {index}, rb: {size}, rc: {start}, rd, re"),
                "ptr re",
                &["mul rd ra rb", "add re rc rd"],
            )
        } else {
            let distance = value!(self, "mul {size}, {index}");
            value!(self, "add {start}, {distance}")
        };
        array.part(value!(self, "cast_ptr {address} to __ptr {element}"), element)
    }
}
