//! Expressions.

use super::{
    Generator, INPUT_WORDS, Ty, emit, interesting_word, join,
    places::{Access, Pointer},
    value,
};

/// The field of `gtf` that gives the address of the script data.
const SCRIPT_DATA: u64 = 10;

impl Generator {
    /// Any value of `ty`.
    pub(super) fn value(&mut self, ty: &Ty) -> String {
        if *ty == Ty::Unit {
            return value!(self, "const unit ()");
        }
        if self.chance(if ty.is_word() { self.style.constants } else { 12 }) {
            return self.constant(ty);
        }
        let leaf = self.chance(20 + 16 * self.draft.nesting.min(5) as u8);
        let known = self.draft.scope.values.iter().filter(|(_, found)| found == ty).map(|(name, _)| name.clone());
        if leaf && let Some(name) = self.pick_recent(known.collect()).filter(|_| self.chance(60)) {
            return name;
        }
        let name = self.nested(|generator| if leaf { generator.leaf(ty) } else { generator.compound(ty) });
        self.draft.scope.values.push((name.clone(), ty.clone()));
        if self.chance(self.style.spills) {
            let place = self.local_holding(&name, ty);
            let pointer = self.address(&place);
            return value!(self, "load {pointer}");
        }
        name
    }

    pub(super) fn constant(&mut self, ty: &Ty) -> String {
        let [literal, other] = [(); 2].map(|()| self.literal(ty));
        let name = value!(self, "const {literal}");
        self.may_vary(&literal, &other);
        name
    }

    fn leaf(&mut self, ty: &Ty) -> String {
        if self.chance(80)
            && let Some(pointer) = self.find(&|found| found == ty, Access::Read)
        {
            return self.load(&pointer);
        }
        match ty {
            Ty::U64 if !self.draft.quiet => self.input(),
            Ty::Bool if self.draft.nesting < 8 => self.comparison(),
            _ => self.constant(ty),
        }
    }

    pub(super) fn input(&mut self) -> String {
        let zero = self.number(0);
        let data = value!(self, "gtf {zero}, {SCRIPT_DATA}");
        let offset = 8 * self.random.u64(..INPUT_WORDS);
        let address = self.with_number("add", &data, offset);
        let pointer = value!(self, "int_to_ptr {address} to __ptr u64");
        value!(self, "load {pointer}")
    }

    pub(super) fn load(&mut self, pointer: &Pointer) -> String {
        let ty = &pointer.ty;
        match ty {
            Ty::U64 | Ty::U8 | Ty::Bool if self.style.asm && self.chance(12) => {
                let op = if *ty == Ty::U64 { "lw rb ra i0" } else { "lb rb ra i0" };
                self.asm(&format!("ra: {pointer}, rb"), &format!("{ty} rb"), &[op])
            }
            _ if !ty.is_word() && self.style.asm && self.chance(6) => {
                self.asm(&format!("ra: {pointer}"), &format!("{ty} ra"), &[])
            }
            _ => value!(self, "load {pointer}"),
        }
    }

    fn compound(&mut self, ty: &Ty) -> String {
        match self.random.u8(..20) {
            0 | 1 => {
                let condition = self.value(&Ty::Bool);
                self.select(&condition, &ty.to_string(), |generator, _| generator.value(ty))
            }
            2 | 3 if let Some(result) = self.call(ty) => result,
            4..7 => {
                let pointer = self.pointer_to(ty, Access::Read);
                self.load(&pointer)
            }
            _ => match ty {
                Ty::U64 => self.word(),
                Ty::U8 => self.byte(),
                Ty::Bool => self.condition(),
                Ty::U256 | Ty::B256 => self.wide(ty),
                _ => self.aggregate(ty),
            },
        }
    }

    /// A `u64` of at most `bits` bits, unless the program takes a risk.
    fn modest(&mut self, bits: u32) -> String {
        if self.chance(25) {
            let number = interesting_word(&mut self.random) & ((1 << bits) - 1);
            return self.number(number);
        }
        let word = self.value(&Ty::U64);
        let kept = self.random.u32(1..=bits);
        match self.random.u8(..6) {
            _ if self.risky() => word,
            0 => self.with_number("rsh", &word, (64 - bits).into()),
            1 => self.with_number("mod", &word, (1 << kept) - 1),
            _ => self.with_number("and", &word, (1 << kept) - 1),
        }
    }

    /// A checked operation with operands that seldom make it trap.
    pub(super) fn checked_operands(&mut self) -> (&'static str, String, String) {
        match self.random.u8(..10) {
            0..4 => ("add", self.modest(63), self.modest(63)),
            4 | 5 => ("mul", self.modest(32), self.modest(32)),
            6 | 7 => {
                let (a, b) = (self.value(&Ty::U64), self.value(&Ty::U64));
                if self.risky() { ("sub", a, b) } else { ("sub", value!(self, "or {a}, {b}"), b) }
            }
            _ => {
                let (opcode, a) = (self.pick(&["div", "mod"]), self.value(&Ty::U64));
                let b = match self.random.u8(..3) {
                    _ if self.risky() => self.value(&Ty::U64),
                    0 => {
                        let b = self.value(&Ty::U64);
                        self.with_number("or", &b, 1)
                    }
                    _ => {
                        let divisor = interesting_word(&mut self.random).max(1);
                        self.number(divisor)
                    }
                };
                (opcode, a, b)
            }
        }
    }

    pub(super) fn arithmetic(&mut self, opcode: &str, a: &str, b: &str) -> String {
        let text = format!("{opcode} {a}, {b}");
        // What wraps here would trap if it were repeated outside, which only a risky program wants.
        if !self.draft.wrapping || self.style.risk > 0 {
            self.draft.scope.arithmetic.push(text.clone());
        }
        let name = self.define(text);
        self.may_vary(opcode, if opcode == "xor" { "or" } else { "xor" });
        name
    }

    fn shift_count(&mut self, width: u64) -> String {
        if self.chance(25) {
            return self.value(&Ty::U64);
        }
        let any = self.random.u64(..width);
        let count = self.pick(&[0, 1, 3, 8, 32, 56, width - 1, width, any, any]);
        self.number(count)
    }

    fn word(&mut self) -> String {
        match self.random.u8(..26) {
            0..8 => {
                let (opcode, a, b) = self.checked_operands();
                self.arithmetic(opcode, &a, &b)
            }
            8 | 9 => {
                let (opcode, a, count) = (self.pick(&["lsh", "rsh"]), self.value(&Ty::U64), self.shift_count(64));
                self.arithmetic(opcode, &a, &count)
            }
            10 => {
                let a = self.value(&Ty::U64);
                value!(self, "not {a}")
            }
            11..14 if let Some(text) = self.pick_recent(self.draft.scope.arithmetic.clone()) => self.define(text),
            14 | 15 => {
                let from = self.pick(&[Ty::U8, Ty::U8, Ty::Bool]);
                let narrow = self.value(&from);
                self.retype(&narrow, &Ty::U64)
            }
            16 | 17 if self.style.asm => self.asm_arithmetic(),
            18 => {
                let (a, b) = (self.value(&Ty::U64), self.value(&Ty::U64));
                // Only one of these tests rules the trap out.
                let test = if self.risky() { self.pick(&["eq", "gt"]) } else { "lt" };
                let less = value!(self, "cmp {test} {a} {b}");
                self.select(&less, "u64", |generator, less| match less {
                    true => generator.arithmetic("sub", &b, &a),
                    false => generator.arithmetic("sub", &a, &b),
                })
            }
            19 | 20 => {
                // A chain with constants, which invites reassociation.
                let mut word = self.modest(40);
                for _ in 0..self.random.u8(2..4) {
                    let mut opcode = self.pick(&["add", "add", "mul", "div", "mod", "and", "or", "xor", "lsh", "rsh"]);
                    if self.risky() && self.chance(40) {
                        opcode = "sub";
                    }
                    let number = self.pick(&[1, 1, 2, 3, 4, 7, 8]);
                    word = self.with_number(opcode, &word, number);
                }
                word
            }
            _ => {
                let (opcode, a, b) = (self.pick(&["and", "or", "xor"]), self.value(&Ty::U64), self.value(&Ty::U64));
                self.arithmetic(opcode, &a, &b)
            }
        }
    }

    fn asm_arithmetic(&mut self) -> String {
        let (opcode, a, b) = self.checked_operands();
        let registers = format!("ra: {a}, rb: {b}, rc, rd");
        let main = format!("{opcode} rc ra rb");
        let status = if matches!(opcode, "div" | "mod") { "err" } else { "of" };
        let immediate = self.pick(&[0, 1, 8, 63, 64, 255, 4095]);
        match self.random.u8(..8) {
            0 | 1 => self.asm(&registers, "u64 rc", &[&main]),
            2 => self.asm(&registers, &format!("u64 {status}"), &[&main]),
            3 => self.asm(&registers, "u64 rc", &[&main, &format!("move rd {status}"), "xor rc rc rd"]),
            4 => self.asm(&registers, "u64 rd", &["sll rc ra rb", "srl rd ra rb", "or rd rc rd"]),
            5 => {
                let opcode = self.pick(&["andi", "ori", "xori", "slli", "srli"]);
                let name = self.asm(&registers, "u64 rd", &["not rc ra", &format!("{opcode} rd rc i{immediate}")]);
                self.may_vary(&format!(" i{immediate}\n"), " i5\n");
                name
            }
            6 => {
                let last = self.pick(&["exp rc rc rd", "mlog rc rc rd", "mroo rc ra rd"]);
                self.asm(
                    &registers,
                    "u64 rc",
                    &["andi rc ra i63", "addi rc rc i1", "andi rd rb i3", "addi rd rd i2", last],
                )
            }
            _ => self.asm("", "u64 flag", &[]),
        }
    }

    /// `word` with the same bits, as a `ty` other than `bool`.
    pub(super) fn retype(&mut self, word: &str, ty: &Ty) -> String {
        match self.style.asm && self.chance(60) {
            true => self.asm(&format!("ra: {word}"), &format!("{ty} ra"), &[]),
            false => value!(self, "bitcast {word} to {ty}"),
        }
    }

    /// A `u8`. Its register may hold more than eight bits, as it does before a range check.
    fn byte(&mut self) -> String {
        if self.chance(45) {
            let word = if self.chance(70) { self.modest(8) } else { self.value(&Ty::U64) };
            return self.retype(&word, &Ty::U8);
        }
        let mask = value!(self, "const u8 255");
        let [a, b] = [(); 2].map(|()| self.value(&Ty::U8));
        let result = match self.pick(&["add", "mul", "and", "or", "xor", "lsh", "rsh", "not"]) {
            "not" => value!(self, "not {a}"),
            opcode @ ("add" | "mul") => {
                let [a, b] = [a, b].map(|operand| value!(self, "and {operand}, {mask}"));
                value!(self, "{opcode} {a}, {b}")
            }
            opcode => value!(self, "{opcode} {a}, {b}"),
        };
        if self.chance(60) { value!(self, "and {result}, {mask}") } else { result }
    }

    fn comparison(&mut self) -> String {
        let wide = if self.style.wide { Ty::U256 } else { Ty::U64 };
        let ty = self.pick(&[Ty::U64, Ty::U64, Ty::U64, Ty::U64, Ty::U8, wide]);
        let (test, a) = (self.pick(&["eq", "lt", "gt"]), self.value(&ty));
        let b = if self.chance(50) { self.constant(&ty) } else { self.value(&ty) };
        if ty == Ty::U64 {
            self.draft.scope.conditions.push(format!("{a} {b}"));
        }
        let name = value!(self, "cmp {test} {a} {b}");
        self.may_vary(test, if test == "lt" { "gt" } else { "lt" });
        name
    }

    fn condition(&mut self) -> String {
        match self.random.u8(..20) {
            0 | 1 => {
                let (a, truth) = (self.value(&Ty::Bool), self.chance(20));
                let other = value!(self, "const bool {truth}");
                value!(self, "cmp eq {a} {other}")
            }
            2..5 => {
                // `&&` or `||`.
                let (a, evaluates_on) = (self.value(&Ty::Bool), self.random.bool());
                self.select(&a, "bool", |generator, side| match side == evaluates_on {
                    true => generator.value(&Ty::Bool),
                    false => a.clone(),
                })
            }
            5 => {
                let word = self.value(&Ty::U64);
                value!(self, "bitcast {word} to bool")
            }
            6 if self.style.asm => {
                // This `bool` may be any non-zero word.
                let bits = self.pick(&[1, 1, 2, 9]);
                let word = self.modest(bits);
                self.asm(&format!("ra: {word}"), "bool ra", &[])
            }
            7 | 8 if self.style.asm => {
                let a = self.dense_pointer(1, Access::Read);
                let b = self.pointer_to(&a.ty, Access::Read);
                let size = self.length_up_to(a.ty.size());
                self.asm(&format!("ra: {a}, rb: {b}, rc: {size}, rd"), "bool rd", &["meq rd ra rb rc"])
            }
            9 if self.style.wide => {
                let [a, b] = [(); 2].map(|()| self.pointer_to(&Ty::U256, Access::Read));
                let test = self.pick(&["eq", "lt", "gt"]);
                value!(self, "wide cmp {test} {a} {b}")
            }
            10..13 if let Some(operands) = self.pick_recent(self.draft.scope.conditions.clone()) => {
                let test = self.pick(&["eq", "lt", "gt"]);
                value!(self, "cmp {test} {operands}")
            }
            _ => self.comparison(),
        }
    }

    /// A length of at most `size`, usually a constant.
    pub(super) fn length_up_to(&mut self, size: u64) -> String {
        if self.chance(55) { self.number(size) } else { self.index_below(size + 1) }
    }

    fn wide(&mut self, ty: &Ty) -> String {
        let choice = self.random.u8(..10);
        if choice < 2 {
            // As the standard library widens words.
            let words = self.aggregate(&Ty::Struct(vec![Ty::U64; 4].into()));
            let home = self.scratch("{ u64, u64, u64, u64 }");
            emit!(self, "store {words} to {home}");
            let pointer = value!(self, "cast_ptr {home} to __ptr {ty}");
            return value!(self, "load {pointer}");
        }
        let a = self.value(ty);
        match choice {
            2 => value!(self, "not {a}"),
            3 => {
                let (opcode, count) = (self.pick(&["lsh", "rsh"]), self.shift_count(256));
                value!(self, "{opcode} {a}, {count}")
            }
            4..9 if *ty == Ty::U256 => {
                let (opcode, b) = (self.pick(&["add", "sub", "mul", "div", "mod"]), self.value(ty));
                let [a, b] = match opcode {
                    _ if self.risky() => [a, b],
                    "sub" => [value!(self, "or {a}, {b}"), b],
                    "add" | "mul" => {
                        let mask = value!(self, "const u256 0x{:064x}", u128::MAX);
                        [a, b].map(|operand| value!(self, "and {operand}, {mask}"))
                    }
                    _ => {
                        let one = value!(self, "const u256 0x{:064x}", 1);
                        [a, value!(self, "or {b}, {one}")]
                    }
                };
                value!(self, "{opcode} {a}, {b}")
            }
            _ => {
                let (opcode, b) = (self.pick(&["and", "or", "xor"]), self.value(ty));
                value!(self, "{opcode} {a}, {b}")
            }
        }
    }

    fn aggregate(&mut self, ty: &Ty) -> String {
        let home = self.temporary(ty);
        let zeros = self.chance(25);
        let part = |generator: &mut Self, ty: &Ty| match ty {
            Ty::U64 | Ty::U8 if zeros && generator.chance(80) => value!(generator, "const {ty} 0"),
            Ty::Struct(_) | Ty::Array(..) if generator.chance(50) => generator.nested(|inner| inner.aggregate(ty)),
            _ => generator.value(ty),
        };
        let parts = match ty {
            Ty::Struct(fields) => join(fields.iter().map(|field| part(self, field)), ", "),
            Ty::Array(element, count) if *count > 5 || self.chance(30) => format!("{} x {count}", part(self, element)),
            Ty::Array(element, count) => join((0..*count).map(|_| part(self, element)), ", "),
            _ => {
                self.fill(&home);
                return value!(self, "load {home}");
            }
        };
        let filled = value!(self, "init_aggr {home} [{parts}]");
        value!(self, "load {filled}")
    }

    /// Writes a whole value, part by part where it has parts.
    pub(super) fn fill(&mut self, target: &Pointer) {
        let parts: Vec<Ty> = match &target.ty {
            Ty::Struct(fields) => fields.to_vec(),
            Ty::Array(element, count @ ..=5) => vec![(**element).clone(); *count as usize],
            Ty::Enum(variants) => {
                let tag = self.random.usize(..variants.len());
                let (number, value) = (self.number(tag as u64), self.value(&variants[tag]));
                let (tag_at, payload_at) = (self.field(target, 0, &Ty::U64), self.payload(target, tag, &variants[tag]));
                emit!(self, "store {number} to {tag_at}");
                return emit!(self, "store {value} to {payload_at}");
            }
            ty => {
                let value = self.value(ty);
                return self.store(&value, target);
            }
        };
        for (position, ty) in (0..).zip(&parts) {
            let part = self.field(target, position, ty);
            self.nested(|generator| generator.fill(&part));
        }
    }

    pub(super) fn store(&mut self, value: &str, target: &Pointer) {
        if matches!(target.ty, Ty::U64 | Ty::U8 | Ty::Bool) && self.style.asm && self.chance(12) {
            let op = if target.ty == Ty::U64 { "sw ra rb i0" } else { "sb ra rb i0" };
            self.asm(&format!("ra: {target}, rb: {value}"), "()", &[op]);
        } else {
            emit!(self, "store {value} to {target}");
        }
    }
}
