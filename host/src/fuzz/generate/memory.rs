//! Statements that write memory.

use super::{
    Generator, Ty, emit,
    places::{Access, Place, Pointer, Reach, Root},
    value,
};

impl Generator {
    pub(super) fn declare(&mut self) {
        let (ty, access) = (self.any_type(), self.pick(&[Access::Read, Access::Write]));
        self.new_place(&ty, access);
    }

    pub(super) fn assign(&mut self) {
        let target = self.any_pointer(Access::Write);
        if self.chance(15) {
            return self.fill(&target);
        }
        let value = self.value(&target.ty);
        self.store(&value, &target);
    }

    /// `place ^= word`
    pub(super) fn update(&mut self) {
        let target = self.pointer_to(&Ty::U64, Access::Write);
        let (old, word) = (self.load(&target), self.value(&Ty::U64));
        let new = self.arithmetic("xor", &old, &word);
        self.store(&new, &target);
    }

    fn transfer(&mut self, target: &Pointer, source: &Pointer) {
        match self.random.u8(..6) {
            0..3 if target.is_apart_from(source) => emit!(self, "mem_copy_val {target}, {source}"),
            3 if target.is_apart_from(source) && self.style.asm => {
                let size = self.number(target.ty.size());
                self.asm(&format!("ra: {target}, rb: {source}, rc: {size}"), "()", &["mcp ra rb rc"]);
            }
            _ => {
                let value = self.load(source);
                emit!(self, "store {value} to {target}");
            }
        }
    }

    pub(super) fn copy(&mut self) {
        let source = self.any_pointer(Access::Read);
        if self.chance(50) {
            let target = self.pointer_to(&source.ty, Access::Write);
            return self.transfer(&target, &source);
        }
        let place = self.blank_local(&source.ty);
        let target = self.address(&place);
        self.transfer(&target, &source);
        self.draft.scope.places.push(place);
    }

    /// Takes a snapshot, lets other code run, and only then stores the snapshot.
    pub(super) fn save_and_restore(&mut self) {
        let source = self.any_pointer(Access::Read);
        let in_memory = self.chance(50).then(|| self.temporary(&source.ty));
        let snapshot = value!(self, "load {source}");
        if let Some(saved) = &in_memory {
            emit!(self, "store {snapshot} to {saved}");
        }
        self.draft.scope.places.push(source.clone().into_place());
        let count = self.random.u32(..3);
        self.nested(|generator| generator.statements(count));
        let target = self.pointer_to(&source.ty, Access::Write);
        match in_memory {
            Some(saved) if self.chance(30) => self.maybe(|generator| generator.transfer(&target, &saved)),
            Some(saved) => self.transfer(&target, &saved),
            None => emit!(self, "store {snapshot} to {target}"),
        }
    }

    pub(super) fn clear(&mut self) {
        let target = self.any_pointer(Access::Write);
        match self.random.u8(..5) {
            0 if self.style.asm => {
                drop(self.asm(&format!("ra: {target}"), "()", &[&format!("mcli ra i{}", target.ty.size())]))
            }
            1 if self.style.asm && target.ty.is_dense() => {
                let size = self.length_up_to(target.ty.size());
                self.asm(&format!("ra: {target}, rb: {size}"), "()", &["mcl ra rb"]);
            }
            _ => emit!(self, "mem_clear_val {target}"),
        }
    }

    /// Copies part of one object to part of another, or of the same.
    pub(super) fn copy_bytes(&mut self) {
        let target = self.dense_pointer(2, Access::Write);
        let other = self.dense_pointer(2, Access::Read);
        let source = if other.is_apart_from(&target) { other } else { target.clone() };
        let within = !source.is_apart_from(&target);
        let room = if within { target.ty.size() / 2 } else { target.ty.size().min(source.ty.size()) };
        let step = if room >= 8 && self.chance(60) { 8 } else { 1 };
        let size = self.random.u64(1..=room / step) * step;
        let mut offsets = [&target, &source].map(|whole| self.random.u64(..=whole.ty.size() - size) / step * step);
        let bytes = Ty::array(Ty::U8, size);
        let overlaps = within && offsets[0].abs_diff(offsets[1]) < size;
        if overlaps && self.chance(50) {
            let (to, from) = (self.view(&target, offsets[0], &bytes), self.view(&source, offsets[1], &bytes));
            return self.transfer(&to, &from);
        }
        if overlaps {
            offsets = self.pick(&[[0, size], [size, 0]]);
        }
        let (to, from) = (self.view(&target, offsets[0], &bytes), self.view(&source, offsets[1], &bytes));
        match self.random.u8(..4) {
            0 if self.style.asm => {
                let length = self.length_up_to(size);
                self.asm(&format!("ra: {to}, rb: {from}, rc: {length}"), "()", &["mcp ra rb rc"]);
            }
            1 if self.style.asm => {
                drop(self.asm(&format!("ra: {to}, rb: {from}"), "()", &[&format!("mcpi ra rb i{size}")]))
            }
            _ => {
                emit!(self, "mem_copy_bytes {to}, {from}, {size}");
                self.may_vary(&format!(", {size}"), &format!(", {}", size - 1));
            }
        }
    }

    /// 256-bit arithmetic in its lowered form, whose result may be one of its inputs.
    pub(super) fn wide_in_memory(&mut self) {
        if !self.style.wide {
            return self.assign();
        }
        let [a, b] = [(); 2].map(|()| self.pointer_to(&Ty::U256, Access::Read));
        let target = self.pointer_to(&Ty::U256, Access::Write);
        match self.random.u8(..6) {
            _ if self.risky() => match self.pick(&["add", "sub", "mul", "div", "mod"]) {
                "mod" => emit!(self, "wide mod {a}, {target}, {b} to {target}"),
                opcode => emit!(self, "wide {opcode} {a}, {b} to {target}"),
            },
            0 => emit!(self, "wide not {a} to {target}"),
            1 => {
                let (opcode, count) = (self.pick(&["lsh", "rsh"]), self.index_below(300));
                emit!(self, "wide {opcode} {a}, {count} to {target}");
            }
            2 if self.style.asm => {
                // Shift right, then add a word.
                let word = self.value(&Ty::U64);
                let ops = ["wqop ra rb one i7", "wqop ra ra rc i0"];
                self.asm(&format!("ra: {target}, rb: {a}, rc: {word}"), "()", &ops);
            }
            _ => {
                let opcode = self.pick(&["and", "or", "xor"]);
                emit!(self, "wide {opcode} {a}, {b} to {target}");
                self.may_vary(opcode, if opcode == "or" { "and" } else { "or" });
            }
        }
    }

    /// Gives a part of an object a second name, which may be pointed elsewhere later.
    pub(super) fn bind_reference(&mut self) {
        let pointer = self.any_pointer(Access::Write);
        if self.chance(40) {
            return self.draft.scope.places.push(pointer.into_place());
        }
        let (holder, mut root) = (self.hold(&pointer), pointer.root);
        if self.chance(35) {
            root = Root::Any;
            self.maybe(|generator| {
                let other = generator.pointer_to(&pointer.ty, Access::Write);
                emit!(generator, "store {other} to {holder}");
            });
        }
        self.draft.scope.places.push(Place { reach: Reach::StoredAt(holder), ty: pointer.ty, root, writable: true });
    }

    fn on_heap(&mut self, address: &str, ty: Ty) {
        let (name, root) = (value!(self, "cast_ptr {address} to __ptr {ty}"), self.new_root());
        self.draft.scope.places.push(Pointer { name, ty, root, writable: true }.into_place());
    }

    pub(super) fn allocate(&mut self) {
        let (element, count) = (self.any_type(), self.random.u64(1..4));
        let ty = if count == 1 { element.clone() } else { Ty::array(element.clone(), count) };
        let by_asm = self.style.asm && self.chance(60);
        let mut amount = self.number(if by_asm { ty.size() } else { count });
        if self.chance(25) {
            let spare = self.index_below(4);
            amount = value!(self, "add {amount}, {spare}");
        }
        let address = match self.random.u8(..4) {
            _ if !by_asm => value!(self, "alloc {element} x {amount}"),
            0 => {
                self.asm(&format!("ra: {amount}"), "()", &["aloc ra"]);
                self.asm("", "ptr hp", &[])
            }
            _ => self.asm(&format!("ra: {amount}"), "ptr hp", &["aloc ra"]),
        };
        self.on_heap(&address, ty);
    }

    /// Moves bytes to a larger allocation, as a growing buffer does.
    pub(super) fn grow_buffer(&mut self) {
        let old = self.dense_pointer(1, Access::Read);
        let words = old.ty.size().div_ceil(8) + self.random.u64(..3);
        let (capacity, length) = (self.number(8 * words), self.length_up_to(old.ty.size()));
        let address =
            self.asm(&format!("ra: {capacity}, rb: {old}, rc: {length}"), "ptr hp", &["aloc ra", "mcp hp rb rc"]);
        self.on_heap(&address, Ty::array(Ty::U64, words));
    }

    /// A local that is written and later read under one condition, and is unwritten otherwise.
    pub(super) fn late_initialisation(&mut self) {
        let (ty, condition) = (self.any_type(), self.value(&Ty::Bool));
        let place = self.blank_local(&ty);
        self.when(&condition, |generator| {
            let pointer = generator.address(&place);
            generator.fill(&pointer);
        });
        self.nested(|generator| generator.statements(1));
        self.when(&condition, |generator| {
            let pointer = generator.address(&place);
            generator.observe(&pointer);
        });
    }
}
