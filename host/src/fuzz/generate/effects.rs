//! What the world sees of a program: its checksum, logs, traps and storage.

use super::{
    Generator, Ty, emit,
    places::{Access, Pointer},
    value,
};

impl Generator {
    /// Makes the function's checksum depend on `word`.
    pub(super) fn mix(&mut self, word: &str) {
        if !self.draft.quiet && self.chance(15) {
            return self.log_value(word, "u64");
        }
        let sum_at = value!(self, "get_local __ptr u64, checksum");
        let old = value!(self, "load {sum_at}");
        // The shift keeps a word that is mixed in twice from cancelling out.
        let shifted = self.with_number("lsh", &old, 3);
        let stirred = value!(self, "xor {old}, {shifted}");
        let new = value!(self, "xor {stirred}, {word}");
        emit!(self, "store {new} to {sum_at}");
    }

    pub(super) fn log_value(&mut self, value: &str, ty: &str) {
        let id = self.random.u64(..4);
        let id_name = self.number(id);
        self.may_vary(&format!(" {id}"), " 9");
        emit!(self, "log {ty} {value}, {id_name}");
    }

    pub(super) fn observe_value(&mut self, value: &str, ty: &Ty) {
        match ty {
            Ty::Unit => {}
            Ty::U64 => self.mix(value),
            Ty::U8 | Ty::Bool => {
                let word = self.retype(value, &Ty::U64);
                self.mix(&word);
            }
            _ if !self.draft.quiet && self.chance(40) => self.log_value(value, &ty.to_string()),
            _ => {
                let place = self.local_holding(value, ty);
                let pointer = self.address(&place);
                self.observe(&pointer);
            }
        }
    }

    /// Makes the outcome depend on what `pointer` points at, or on a part of it.
    pub(super) fn observe(&mut self, pointer: &Pointer) {
        match &pointer.ty {
            ty if ty.is_word() => {
                let value = self.load(pointer);
                self.observe_value(&value, ty);
            }
            ty if !self.draft.quiet && self.chance(35) => self.log_value(&pointer.name, &format!("__ptr {ty}")),
            Ty::Enum(_) => self.match_on(pointer, Self::observe),
            Ty::Struct(fields) => {
                for (position, ty) in (0..).zip(fields.iter()) {
                    if self.chance(70) {
                        let field = self.field(pointer, position, ty);
                        self.observe(&field);
                    }
                }
            }
            Ty::Array(element, count) => {
                for _ in 0..if element.is_word() { (*count).min(2) } else { 1 } {
                    let index = self.index_below(*count);
                    let part = self.element(pointer, &index, element);
                    self.observe(&part);
                }
            }
            _ => {
                let offset = self.pick(&[0, 16, 24, 24]);
                let word = self.view(pointer, offset, &Ty::U64);
                self.observe(&word);
            }
        }
    }

    pub(super) fn observe_place(&mut self) {
        let pointer = self.any_pointer(Access::Read);
        self.observe(&pointer);
    }

    pub(super) fn compute(&mut self) {
        let ty = if self.chance(50) { Ty::U64 } else { self.any_type() };
        let value = self.value(&ty);
        self.observe_value(&value, &ty);
    }

    pub(super) fn log(&mut self) {
        if self.draft.quiet {
            return;
        }
        let data = self.any_pointer(Access::Read);
        if self.chance(40) {
            let value = self.load(&data);
            return self.log_value(&value, &data.ty.to_string());
        }
        let (start, length) = (self.untyped(&data), self.length_up_to(data.ty.size()));
        if self.style.asm && self.chance(20) {
            self.asm(&format!("ra: {start}, rb: {length}"), "()", &["logd zero one ra rb"]);
            return;
        }
        let (parts, slice) = (self.scratch("{ ptr, u64 }"), self.scratch("slice"));
        value!(self, "init_aggr {parts} [{start}, {length}]");
        emit!(self, "mem_copy_bytes {slice}, {parts}, 16");
        self.nested(|generator| generator.statements(1));
        if self.chance(50) {
            return self.log_value(&slice, "__ptr slice");
        }
        let value = value!(self, "load {slice}");
        self.log_value(&value, "slice");
    }

    pub(super) fn hash(&mut self) {
        let (data, digest) = (self.dense_pointer(1, Access::Read), self.pointer_to(&Ty::B256, Access::Write));
        let (length, op) = (self.length_up_to(data.ty.size()), self.pick(&["s256 ra rb rc", "k256 ra rb rc"]));
        let result = self.pick(&["()", "b256 ra"]);
        self.asm(&format!("ra: {digest}, rb: {data}, rc: {length}"), result, &[op]);
        self.may_vary("s256", "k256");
        self.observe(&digest);
    }

    pub(super) fn unused_arithmetic(&mut self) {
        if self.style.wide && self.risky() {
            let (opcode, a, b) =
                (self.pick(&["add", "sub", "mul", "div", "mod"]), self.value(&Ty::U256), self.value(&Ty::U256));
            value!(self, "{opcode} {a}, {b}");
            return;
        }
        let (opcode, a, b) = self.checked_operands();
        if self.style.asm && self.chance(20) {
            self.asm(&format!("ra: {a}, rb: {b}, rc"), "u64 rc", &[&format!("{opcode} rc ra rb")]);
        } else {
            self.arithmetic(opcode, &a, &b);
        }
    }

    fn set_flags(&mut self, flags: &str) {
        if self.chance(50) {
            self.asm(&format!("ra: {flags}"), "()", &["flag ra"]);
        } else {
            let body = "v1 = asm(ra: bits) -> () {\nflag ra\n}\nv2 = const unit ()\nret () v2";
            self.call_helper("bits: u64", "()", body, flags);
        }
    }

    /// Allows overflow and division by zero for a while, as the standard library's wrapping arithmetic does.
    pub(super) fn with_flags(&mut self) {
        if self.draft.quiet {
            return self.compute();
        }
        let (before, bits) = (self.asm("", "u64 flag", &[]), self.pick(&[1, 2, 2, 3, 3, 3]));
        let relaxed = if self.chance(50) { self.number(bits) } else { self.with_number("or", &before, bits) };
        match self.risky() && self.chance(30) {
            true => self.maybe(|generator| generator.set_flags(&relaxed)),
            false => self.set_flags(&relaxed),
        }
        let outside = self.draft.wrapping;
        self.draft.wrapping |= bits == 3;
        let opcode = self.pick(if bits == 1 { &["div", "mod"][..] } else { &["add", "sub", "mul"] });
        let (a, b) = (self.value(&Ty::U64), self.value(&Ty::U64));
        let result = value!(self, "{opcode} {a}, {b}");
        if self.chance(30) {
            let status = self.asm("", if bits == 1 { "u64 err" } else { "u64 of" }, &[]);
            self.mix(&status);
        }
        self.draft.scope.values.push((result.clone(), Ty::U64));
        self.nested(|generator| generator.statements(1));
        self.draft.wrapping = outside;
        if self.chance(92) {
            self.set_flags(&before);
        }
        self.mix(&result);
        if self.style.risk > 0 && self.chance(30) {
            let again = value!(self, "{opcode} {a}, {b}");
            self.mix(&again);
        }
    }

    /// The address of one of a few neighbouring keys, counted from `first`.
    fn storage_key(&mut self, first: u64) -> String {
        let slot = first + self.random.u64(..3);
        if self.chance(50) {
            let (key, home) = (value!(self, "const b256 0x{slot:064x}"), self.scratch("b256"));
            emit!(self, "store {key} to {home}");
            return home;
        }
        let declaration = format!("storage_key storage.slot{slot} = 0x{slot:064x}");
        if !self.storage_keys.contains(&declaration) {
            self.storage_keys.push(declaration);
        }
        let (key, zero) =
            (value!(self, "get_storage_key __ptr {{ b256, u64, b256 }}, storage.slot{slot}"), self.number(0));
        value!(self, "get_elem_ptr {key}, __ptr b256, {zero}")
    }

    pub(super) fn storage(&mut self) {
        if !self.style.contract || self.draft.quiet {
            return;
        }
        // Every write leaves at least 32 bytes in a slot, and the slots of the word operations exactly 32.
        let (choice, slots) = (self.random.u8(..12), self.pick(&[1, 1, 1, 2]));
        let key = self.storage_key(if choice >= 8 && self.draft.repeats == 1 { 16 } else { 0 });
        let count = self.number(slots);
        let buffer = |generator: &mut Self, access| {
            let pointer = generator.dense_pointer(32 * slots, access);
            value!(generator, "cast_ptr {pointer} to {}", if choice < 8 { "__ptr b256" } else { "ptr" })
        };
        let (result, ty) = match choice {
            0 | 1 => {
                let word = self.value(&Ty::U64);
                (value!(self, "state_store_word {word}, key {key}"), Ty::Bool)
            }
            2 | 3 => {
                let offset = self.pick(&[0, 0, 3]);
                (value!(self, "state_load_word key {key}, {offset}"), Ty::U64)
            }
            4 => {
                let source = buffer(self, Access::Read);
                (value!(self, "state_store_quad_word {source}, key {key}, {count}"), Ty::Bool)
            }
            5 | 6 => {
                let target = buffer(self, Access::Write);
                (value!(self, "state_load_quad_word {target}, key {key}, {count}"), Ty::Bool)
            }
            7 if self.chance(50) => (value!(self, "state_clear key {key}, {count}"), Ty::Bool),
            7 => return emit!(self, "state_clear_slots key {key}, {count}"),
            8 => {
                let (source, offset, length) = (buffer(self, Access::Read), self.number(0), self.number(32));
                return match self.chance(50) {
                    true => emit!(self, "state_write_slot {source}, key {key}, {length}"),
                    false => emit!(self, "state_update_slot {source}, key {key}, {offset}, {length}"),
                };
            }
            9 => (value!(self, "state_preload key {key}"), Ty::U64),
            _ => {
                let (target, offset, length) =
                    (buffer(self, Access::Write), self.index_below(9), self.length_up_to(24));
                emit!(self, "state_read_slot {target}, key {key}, {offset}, {length}");
                (self.asm("", "u64 err", &[]), Ty::U64)
            }
        };
        if self.chance(75) {
            self.observe_value(&result, &ty);
        }
    }
}
