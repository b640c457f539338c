//! Shapes that passes look for and chance would not make, each with its near misses.

use super::{Generator, Ty, emit, join, places::Access, value};

/// The room for each method name in the table that the called one is taken from.
const NAME_ROOM: usize = 24;

impl Generator {
    /// Calls `write` with the same random choices as every other call for `seed`, and may then vary one line.
    fn echo<T>(&mut self, seed: u64, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.random, fastrand::Rng::with_seed(seed));
        let (budget, known) = (std::mem::replace(&mut self.draft.budget, 3), self.draft.variations.len());
        // A new function or global would change the choices that the next echo has.
        let (open_functions, read_only) =
            (std::mem::replace(&mut self.open_functions, u32::MAX / 2), self.read_only.len());
        let result = self.scoped(write);
        self.read_only.truncate(read_only);
        (self.random, self.draft.budget, self.open_functions) = (outer, budget, open_functions);
        if let Some((at, line)) = self.pick_recent(self.draft.variations[known..].to_vec()).filter(|_| self.chance(60))
        {
            self.draft.lines[at] = line;
        }
        result
    }

    /// The same code several times: one after the other, on both sides of a branch, or as ways out.
    pub(super) fn repeated_code(&mut self) {
        let seed = self.random.u64(..);
        match self.random.u8(..3) {
            0 => (0..self.random.u8(2..6)).for_each(|_| self.echo(seed, Self::body)),
            1 => {
                let condition = self.value(&Ty::Bool);
                let result = self.select(&condition, "u64", |generator, _| {
                    if generator.chance(30) {
                        generator.assign();
                    }
                    generator.echo(seed, |generator| {
                        generator.statements(1);
                        generator.value(&Ty::U64)
                    })
                });
                self.mix(&result);
            }
            _ => {
                for _ in 0..self.random.u8(2..5) {
                    let (word, rare) = (self.value(&Ty::U64), self.random.u64(..12));
                    let (condition, [leave, stay]) = (self.with_number("cmp eq", &word, rare), self.labels());
                    emit!(self, "cbr {condition}, {leave}(), {stay}()");
                    emit!(self, "{leave}():");
                    self.echo(seed, |generator| generator.abort(&stay));
                    emit!(self, "{stay}():");
                    self.update();
                }
            }
        }
    }

    /// Takes a word apart into bytes in memory, or puts one together from them.
    pub(super) fn byte_order(&mut self) {
        let count = self.pick(&[2, 4, 4, 5, 8, 8, 8]);
        let mut shifts: Vec<u64> = (0..count).rev().map(|byte| 8 * byte).collect();
        let flawed = self.random.usize(..shifts.len());
        match self.random.u8(..8) {
            0 => shifts.reverse(),
            1 => shifts[flawed] = self.pick(&[0, 4, 8, 56]),
            _ => {}
        }
        let (bytes, word) = (self.pointer_to(&Ty::array(Ty::U8, count), Access::Write), self.value(&Ty::U64));
        let (splits, meddles) = (self.chance(60), self.chance(20));
        let mut whole = self.number(0);
        for is_store in [true, false].into_iter().skip((!splits).into()) {
            for (at, &shift) in shifts.iter().enumerate() {
                if meddles && at == flawed {
                    self.nested(Self::assign);
                }
                let place = self.field(&bytes, at as u64, &Ty::U8);
                if is_store {
                    let mut part = self.with_number("rsh", &word, shift);
                    if flawed.is_multiple_of(2) {
                        part = self.with_number("and", &part, 255);
                    }
                    let byte = self.retype(&part, &Ty::U8);
                    self.store(&byte, &place);
                } else {
                    let byte = self.load(&place);
                    let part = self.retype(&byte, &Ty::U64);
                    let part = self.with_number("lsh", &part, shift);
                    whole = value!(self, "or {whole}, {part}");
                }
            }
            if is_store && self.chance(60) {
                return self.observe(&bytes);
            }
        }
        self.mix(&whole);
    }

    /// Ends a contract's entry as the front end does: by the length of a method's name, then by its bytes.
    pub(super) fn dispatch(&mut self) {
        let name = |generator: &mut Self| {
            let length = generator.pick(&[1, 3, 3, 7, 8, 8, 9, 9, 16, 17]);
            (0..length)
                .map(|at| if at + 2 < length && generator.chance(90) { 'm' } else { generator.pick(&['a', 'b', 'z']) })
                .collect()
        };
        let mut methods: Vec<String> = (0..self.random.u8(2..12)).map(|_| name(self)).collect();
        let unknown: Vec<String> = (0..2).map(|_| name(self)).collect();
        let mut callable = [methods.clone(), unknown].concat();
        self.random.shuffle(&mut callable);
        methods.sort_by_key(String::len);

        let entry = format!("{{ u64, string<{NAME_ROOM}> }}");
        let table = format!("[{entry}; {}]", callable.len());
        let rows = callable
            .iter()
            .map(|name| format!("{entry} {{ u64 {}, string<{NAME_ROOM}> \"{name:<NAME_ROOM$}\" }}", name.len()));
        let (all, names) = (methods.concat(), format!("string<{}>", methods.concat().len()));
        self.globals.push(format!("global CALLABLE : {table} = const {table} [{}]", join(rows, ", ")));
        self.globals.push(format!("global METHODS : {names} = const {names} \"{all}\""));

        let choice = self.input();
        let choice = self.with_number("mod", &choice, callable.len() as u64);
        let table_at = value!(self, "get_global __ptr {table}, CALLABLE");
        let row = value!(self, "get_elem_ptr {table_at}, __ptr {entry}, {choice}");
        let (length_at, start) = (value!(self, "cast_ptr {row} to __ptr u64"), value!(self, "cast_ptr {row} to ptr"));
        let (length, called) = (value!(self, "load {length_at}"), self.with_number("add", &start, 8));
        let names_at = value!(self, "get_global __ptr {names}, METHODS");
        let names_at = value!(self, "cast_ptr {names_at} to ptr");
        let mut offset = 0;
        for group in methods.chunk_by(|a, b| a.len() == b.len()) {
            let size = group[0].len();
            let fits = self.with_number("cmp eq", &length, size as u64);
            self.when(&fits, |generator| {
                for _ in group {
                    let (size_value, locate) = (generator.number(size as u64), format!("addi rd rb i{offset}"));
                    let registers = format!("rd, ra: {called}, rb: {names_at}, rc: {size_value}");
                    let (same, [method, next]) =
                        (generator.asm(&registers, "bool rd", &[&locate, "meq rd ra rd rc"]), generator.labels());
                    emit!(generator, "cbr {same}, {method}(), {next}()");
                    emit!(generator, "{method}():");
                    generator.scoped(|generator| {
                        let id = generator.number(offset as u64);
                        generator.log_value(&id, "u64");
                        generator.statements(1);
                        generator.finish(&Ty::U64);
                    });
                    emit!(generator, "{next}():");
                    offset += size;
                }
            });
        }
        let code = self.number(123);
        emit!(self, "revert {code}");
    }

    /// A call to another contract, a transfer or a question about the chain.
    pub(super) fn chain(&mut self) {
        if !self.style.chain || self.draft.quiet {
            return;
        }
        let [id, asset] = [(); 2].map(|()| self.pointer_to(&Ty::B256, Access::Read));
        let (coins, data) = (self.value(&Ty::U64), self.any_pointer(Access::Read));
        let registers = format!("ra: {id}, rb: {asset}, rc: {coins}, rd");
        let result = match self.random.u8(..8) {
            0 => return drop(self.asm(&registers, "()", &["tr ra rc rb"])),
            1 => {
                let size = self.length_up_to(data.ty.size());
                return drop(self.asm(&format!("{registers}, re: {data}, rf: {size}"), "()", &["smo ra re rf rc"]));
            }
            2 | 3 => self.asm(&registers, "u64 rd", &["bal rd rb ra"]),
            _ => {
                let (params, callee) = (self.scratch("{ b256, u64, u64 }"), value!(self, "load {id}"));
                let (selector, arguments) = (self.number(7), value!(self, "ptr_to_int {data} to u64"));
                value!(self, "init_aggr {params} [{callee}, {selector}, {arguments}]");
                let gas = value!(self, "read_register cgas");
                value!(self, "contract_call () {params}, {coins}, {asset}, {gas}");
                self.nested(|generator| generator.statements(1));
                let (reply, offset) = (self.asm("", "ptr ret", &[]), self.random.u8(..4));
                self.asm(&format!("ra: {reply}, rb"), "u64 rb", &[&format!("lw rb ra i{offset}")])
            }
        };
        self.mix(&result);
    }
}
