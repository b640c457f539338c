//! Branches.

use super::{
    Generator, Ty, emit,
    places::{Access, Pointer},
    value,
};

impl Generator {
    pub(super) fn labels<const N: usize>(&mut self) -> [String; N] {
        [(); N].map(|()| self.fresh("block"))
    }

    /// An `if` with a result, whose two sides `side` writes.
    pub(super) fn select(
        &mut self,
        condition: &str,
        ty: &str,
        mut side: impl FnMut(&mut Self, bool) -> String,
    ) -> String {
        let ([yes, no, join], result) = (self.labels(), self.fresh("v"));
        // A side that is computed early passes its value straight to the join. The sides may trap, so few are.
        let mut early =
            |generator: &mut Self, which| (generator.risky() && generator.chance(50)).then(|| side(generator, which));
        let direct = [early(self, true), early(self, false)];
        let mut edges = [format!("{yes}()"), format!("{no}()")];
        let branch_at = self.draft.lines.len();
        self.line(String::new());
        for (slot, (label, direct)) in [yes, no].into_iter().zip(direct).enumerate() {
            let start = self.draft.lines.len();
            emit!(self, "{label}():");
            let value = direct.unwrap_or_else(|| self.scoped(|generator| side(generator, slot == 0)));
            if self.draft.lines.len() == start + 1 && self.chance(70) {
                self.draft.lines.pop();
                edges[slot] = format!("{join}({value})");
            } else {
                emit!(self, "br {join}({value})");
            }
        }
        self.draft.lines[branch_at] = format!("cbr {condition}, {}, {}", edges[0], edges[1]);
        emit!(self, "{join}({result}: {ty}):");
        result
    }

    pub(super) fn when(&mut self, condition: &str, write: impl FnOnce(&mut Self)) {
        let [yes, after] = self.labels();
        emit!(self, "cbr {condition}, {yes}(), {after}()");
        emit!(self, "{yes}():");
        self.scoped(write);
        emit!(self, "br {after}()");
        emit!(self, "{after}():");
    }

    pub(super) fn maybe(&mut self, write: impl FnOnce(&mut Self)) {
        let condition = self.value(&Ty::Bool);
        self.when(&condition, write);
    }

    /// A few statements, some of whose results are seen.
    pub(super) fn body(&mut self) {
        let count = self.random.u32(1..4);
        self.statements(count);
        if self.chance(50) {
            self.compute();
        }
    }

    pub(super) fn branch(&mut self) {
        let condition = self.value(&Ty::Bool);
        match self.random.u8(..10) {
            0..3 => self.when(&condition, Self::body),
            3 => {
                let [after] = self.labels();
                emit!(self, "cbr {condition}, {after}(), {after}()");
                emit!(self, "{after}():");
                self.compute();
            }
            _ => {
                let ty = if self.chance(50) { Ty::Unit } else { self.any_type() };
                let result = self.select(&condition, &ty.to_string(), |generator, _| {
                    generator.body();
                    generator.value(&ty)
                });
                self.draft.scope.values.push((result, ty));
            }
        }
    }

    /// Leaves the loop, the function or the program under some condition.
    pub(super) fn guard(&mut self) {
        let choice = self.random.u8(..5);
        let jump = self.draft.loops.last().cloned().filter(|_| choice < 3).map(|labels| self.pick(&labels));
        let early_result = self.draft.early_result.clone().filter(|_| choice == 3);
        let condition = if jump.is_some() || early_result.is_some() || self.risky() {
            self.value(&Ty::Bool)
        } else {
            let (word, rare) = (self.value(&Ty::U64), self.random.u64(5..40));
            self.with_number("cmp eq", &word, rare)
        };
        let [leave, stay] = self.labels();
        emit!(self, "cbr {condition}, {leave}(), {stay}()");
        emit!(self, "{leave}():");
        self.scoped(|generator| match (jump, early_result) {
            (Some(label), _) => emit!(generator, "br {label}()"),
            (_, Some(ty)) => generator.finish(&ty),
            _ => generator.abort(&stay),
        });
        emit!(self, "{stay}():");
    }

    pub(super) fn abort(&mut self, next: &str) {
        if self.chance(30) {
            self.log();
        }
        match self.random.u8(..8) {
            0 => {
                let data = self.any_pointer(Access::Read);
                let size = self.length_up_to(data.ty.size());
                emit!(self, "retd {data} {size}");
            }
            1 | 2 => {
                let code = self.value(&Ty::U64);
                self.call_helper("code: u64", "never", "revert code", &code);
                emit!(self, "br {next}()");
            }
            _ => {
                let code = self.value(&Ty::U64);
                emit!(self, "revert {code}");
            }
        }
    }

    pub(super) fn match_enum(&mut self) {
        match self.find(&|ty| matches!(ty, Ty::Enum(_)), Access::Read) {
            Some(pointer) => self.match_on(&pointer, |generator, payload| {
                // The arm may overwrite the enum, so it works on a copy of the payload.
                let value = value!(generator, "load {payload}");
                let place = generator.local_holding(&value, &payload.ty);
                let copy = generator.address(&place);
                generator.draft.scope.places.push(place);
                generator.statements(1);
                generator.observe(&copy);
            }),
            None => self.declare(),
        }
    }

    /// Tests the tag against each variant in turn.
    pub(super) fn match_on(&mut self, pointer: &Pointer, arm: fn(&mut Self, &Pointer)) {
        let Ty::Enum(variants) = &pointer.ty else { return };
        let [after] = self.labels();
        for (tag, variant) in variants.iter().enumerate() {
            let [hit, miss] = self.labels();
            let tag_at = self.field(pointer, 0, &Ty::U64);
            let found = value!(self, "load {tag_at}");
            let matches = self.with_number("cmp eq", &found, tag as u64);
            emit!(self, "cbr {matches}, {hit}(), {miss}()");
            emit!(self, "{hit}():");
            let payload = self.payload(pointer, tag, variant);
            self.scoped(|generator| arm(generator, &payload));
            emit!(self, "br {after}()");
            emit!(self, "{miss}():");
        }
        let code = self.number(0xffff_ffff_ffff_0005);
        emit!(self, "revert {code}");
        emit!(self, "{after}():");
    }

    /// Code that nothing reaches, as the front end leaves after a `return`.
    pub(super) fn unreachable_block(&mut self) {
        let [dead, after] = self.labels();
        emit!(self, "br {after}()");
        emit!(self, "{dead}():");
        self.scoped(|generator| generator.statements(1));
        emit!(self, "br {after}()");
        emit!(self, "{after}():");
    }
}
