//! Functions, their near-duplicates, and calls.

use super::{
    Draft, Generator, Ty, emit, join,
    places::{Access, Pointer, Root},
    value,
};

/// A call is left out if it could make its function run more instructions than this.
const MOST_COST: u64 = 30_000;
const MOST_FUNCTIONS: usize = 10;

#[derive(Clone)]
enum Param {
    Value(Ty),
    Pointer(Ty, Access),
    /// How many more times the function calls itself.
    Depth,
}

#[derive(Clone)]
pub(super) struct Callee {
    /// Its name, and those of its near-duplicates.
    names: Vec<String>,
    params: Vec<Param>,
    result: Ty,
    /// The result is a pointer into what a parameter points at.
    returns_pointer: bool,
    quiet: bool,
    cost: u64,
    /// The constants that most callers pass.
    usual: Vec<Option<String>>,
}

impl Generator {
    fn open(&mut self, budget: u32, quiet: bool) -> Draft {
        self.open_functions += 1;
        let outer = std::mem::replace(&mut self.draft, Draft { budget, quiet, repeats: 1, ..Draft::default() });
        self.draft.locals.push("local mut u64 checksum".to_owned());
        let (sum_at, zero) = (value!(self, "get_local __ptr u64, checksum"), self.number(0));
        emit!(self, "store {zero} to {sum_at}");
        outer
    }

    fn close(&mut self, outer: Draft) -> Draft {
        self.open_functions -= 1;
        std::mem::replace(&mut self.draft, outer)
    }

    fn inline_hint(&mut self) -> &'static str {
        self.pick(&["", "", "", ", !0", ", !0", ", !1"])
    }

    pub(super) fn entry_function(&mut self) -> String {
        let budget = self.pick(&[2, 4, 6, 10, 16]);
        let outer = self.open(budget, false);
        for _ in 0..2 {
            let input = self.input();
            self.draft.scope.values.push((input, Ty::U64));
        }
        let dispatches = self.style.contract && self.chance(25);
        let result = if dispatches || self.chance(75) { Ty::U64 } else { self.any_type() };
        self.draft.early_result = Some(result.clone());
        self.statements(budget);
        for place in self.draft.scope.places.clone().iter().rev().take(8) {
            if self.chance(65) {
                let pointer = self.address(place);
                self.observe(&pointer);
            }
        }
        if dispatches {
            self.draft.budget = 4;
            self.dispatch();
        } else {
            self.finish(&result);
        }
        let (draft, name) = (self.close(outer), if self.style.contract { "__entry" } else { "main" });
        function_text(&format!("pub entry fn {name}"), "", &result.to_string(), &draft.locals, &draft.lines)
    }

    /// Returns a `ty`, and lets the checksum be seen.
    pub(super) fn finish(&mut self, ty: &Ty) {
        let mut result = self.value(ty);
        let sum = self.release_checksum(*ty == Ty::U64);
        if *ty == Ty::U64 {
            result = value!(self, "xor {result}, {sum}");
        }
        emit!(self, "ret {ty} {result}");
    }

    fn release_checksum(&mut self, is_returned: bool) -> String {
        let sum_at = value!(self, "get_local __ptr u64, checksum");
        let sum = value!(self, "load {sum_at}");
        if !is_returned && !self.draft.quiet {
            self.log_value(&sum, "u64");
        }
        sum
    }

    fn new_params(&mut self) -> Vec<Param> {
        let mut params: Vec<Param> = Vec::new();
        if self.chance(20) {
            let ty = if self.chance(50) { Ty::U64 } else { self.any_type() };
            params = vec![Param::Pointer(ty, Access::Write); 2];
        }
        for _ in 0..self.pick(&[0, 1, 1, 2, 2, 2, 3, 3, 4, 8]) {
            let in_scope = self.pick_recent(self.draft.scope.places.iter().map(|place| place.ty.clone()).collect());
            let ty = in_scope.filter(|ty| *ty != Ty::Unit && self.chance(50)).unwrap_or_else(|| self.any_type());
            let ty = self.draft.scope.focus.clone().filter(|_| self.chance(50)).map_or(ty, |place| place.ty);
            let access = self.pick(&[Access::Read, Access::Write, Access::Write]);
            params.push(match params.last() {
                // A second pointer of one type can alias the first.
                Some(Param::Pointer(ty, _)) if self.chance(45) => Param::Pointer(ty.clone(), access),
                _ if self.chance(45) => Param::Pointer(ty, access),
                _ => Param::Value(ty),
            });
        }
        params
    }

    /// Brings `param` into scope under `name`, and gives its declaration.
    fn receive(&mut self, param: &Param, name: String) -> String {
        match param {
            Param::Depth => format!("{name}: u64"),
            Param::Value(ty) => {
                if !ty.is_word() || self.chance(self.style.spills) {
                    let place = self.local_holding(&name, ty);
                    self.draft.scope.places.push(place);
                }
                self.draft.scope.values.push((name.clone(), ty.clone()));
                format!("mut {name}: {ty}")
            }
            Param::Pointer(ty, access) => {
                let writable = *access == Access::Write;
                // A read-only parameter may point at a global.
                let root = if writable { Root::Caller } else { Root::Any };
                self.draft
                    .scope
                    .places
                    .push(Pointer { name: name.clone(), ty: ty.clone(), root, writable }.into_place());
                format!("mut {name}: __ptr {ty}")
            }
        }
    }

    /// A family is larger and always has near-duplicates, so that merging them pays.
    fn new_callee(&mut self, result: &Ty, may_return_pointer: bool, is_family: bool) -> Callee {
        let (name, mut params) = (self.fresh("f"), self.new_params());
        let source = params.iter().position(|param| matches!(param, Param::Pointer(_, Access::Write)));
        let source_of_writes = source.is_some();
        let source = source.filter(|_| may_return_pointer && self.chance(25));
        let recursive = source.is_none() && self.chance(7);
        params.extend(recursive.then_some(Param::Depth));
        let (budget, quiet) =
            (if is_family { 6 } else { self.pick(&[0, 1, 1, 2, 3, 5]) }, self.draft.quiet || self.chance(50));
        let outer = self.open(budget, quiet);
        let declared: Vec<String> =
            params.iter().enumerate().map(|(at, param)| self.receive(param, format!("arg{at}"))).collect();
        self.draft.early_result = source.is_none().then(|| result.clone());
        if source_of_writes && self.chance(50) {
            self.interfere();
        }
        self.statements(budget);
        let mut callee = Callee {
            names: vec![name.clone()],
            usual: Vec::new(),
            params,
            result: result.clone(),
            returns_pointer: source.is_some(),
            quiet,
            cost: 0,
        };
        if let Some(at) = source
            && let Param::Pointer(ty, _) = &callee.params[at]
        {
            let whole = Pointer { name: format!("arg{at}"), ty: ty.clone(), root: Root::Caller, writable: true };
            let part = self.descend(whole, &|ty| *ty != Ty::Unit);
            self.release_checksum(false);
            emit!(self, "ret __ptr {} {part}", part.ty);
            callee.result = part.ty;
        } else {
            if recursive {
                self.recurse(&callee);
            }
            self.finish(result);
        }
        let mut draft = self.close(outer);
        callee.cost = draft.cost * if recursive { 4 } else { 1 };
        for param in &callee.params {
            callee.usual.push(match param {
                Param::Value(ty) if !is_family && self.chance(30) => Some(self.literal(ty)),
                _ => None,
            });
        }
        let result =
            format!("{}{}{}", if callee.returns_pointer { "__ptr " } else { "" }, callee.result, self.inline_hint());
        let mut name = name;
        loop {
            self.functions.push(function_text(
                &format!("pub fn {name}"),
                &declared.join(", "),
                &result,
                &draft.locals,
                &draft.lines,
            ));
            if callee.names.len() == 3 || !(is_family || self.chance(25)) {
                break;
            }
            name = self.fresh("f");
            callee.names.push(name.clone());
            if let Some((at, line)) = self.pick_recent(draft.variations.clone()).filter(|_| self.chance(75)) {
                draft.lines[at] = line;
            }
        }
        self.callees.push(callee.clone());
        callee
    }

    /// Calls the function that is being written, perhaps as its last act, until its depth is used up.
    fn recurse(&mut self, callee: &Callee) {
        let ([deeper, after], depth) = (self.labels(), format!("arg{}", callee.params.len() - 1));
        let more = self.with_number("cmp gt", &depth, 0);
        emit!(self, "cbr {more}, {deeper}(), {after}()");
        emit!(self, "{deeper}():");
        self.scoped(|generator| {
            let mut args = generator.arguments(callee);
            args[callee.params.len() - 1] = generator.with_number("sub", &depth, 1);
            let result = value!(generator, "call {}({})", callee.names[0], args.join(", "));
            if generator.chance(60) {
                return emit!(generator, "ret {} {result}", callee.result);
            }
            generator.observe_value(&result, &callee.result);
            emit!(generator, "br {after}()");
        });
        emit!(self, "{after}():");
    }

    fn arguments(&mut self, callee: &Callee) -> Vec<String> {
        let mut last: Option<Pointer> = None;
        let mut argument = |(at, param): (usize, &Param)| match param {
            Param::Depth => self.index_below(4),
            Param::Value(ty) => match callee.usual.get(at) {
                Some(Some(literal)) if self.chance(85) => value!(self, "const {literal}"),
                _ => self.value(ty),
            },
            Param::Pointer(ty, access) => {
                let fits = |last: &Pointer| last.ty == *ty && (last.writable || *access == Access::Read);
                let same = last.take().filter(|last| fits(last) && self.chance(45));
                last.insert(same.unwrap_or_else(|| self.pointer_to(ty, *access))).name.clone()
            }
        };
        callee.params.iter().enumerate().map(&mut argument).collect()
    }

    fn choose_callee(&mut self, result: Option<&Ty>) -> Option<Callee> {
        let fits = |callee: &&Callee| {
            (callee.quiet || !self.draft.quiet)
                && result.is_none_or(|ty| callee.result == *ty && !callee.returns_pointer)
        };
        let known = self.pick_recent(self.callees.iter().filter(fits).cloned().collect());
        let has_room = self.open_functions < 3 && self.functions.len() < MOST_FUNCTIONS;
        let callee = match known {
            Some(known) if !has_room || self.chance(60) => known,
            _ if !has_room => return None,
            _ => {
                let any = if self.chance(40) { Ty::Unit } else { self.any_type() };
                self.new_callee(result.unwrap_or(&any), result.is_none(), false)
            }
        };
        (self.draft.cost + callee.cost * self.draft.repeats < MOST_COST).then_some(callee)
    }

    fn call_with(&mut self, callee: &Callee, args: &[String]) -> String {
        self.draft.cost += callee.cost * self.draft.repeats;
        let [name, other] = [(); 2].map(|()| self.pick(&callee.names));
        let result = value!(self, "call {name}({})", args.join(", "));
        self.may_vary(&format!(" {name}("), &format!(" {other}("));
        result
    }

    /// The result of a call, unless the program is large enough.
    pub(super) fn call(&mut self, result: &Ty) -> Option<String> {
        let callee = self.choose_callee(Some(result))?;
        let args = self.arguments(&callee);
        Some(self.call_with(&callee, &args))
    }

    /// Calls each of a few near-duplicates from more than one place.
    pub(super) fn call_family(&mut self) {
        if self.open_functions > 1 || self.functions.len() >= MOST_FUNCTIONS || self.draft.repeats > 1 {
            return;
        }
        let family = self.new_callee(&Ty::U64, false, true);
        for name in family.names.iter().cycle().take(2 * family.names.len()) {
            let args = self.nested(|generator| generator.arguments(&family));
            let result = self.call_with(&Callee { names: vec![name.clone()], ..family.clone() }, &args);
            self.mix(&result);
        }
    }

    pub(super) fn call_statement(&mut self) {
        let Some(callee) = self.choose_callee(None) else { return };
        let mut args = self.nested(|generator| generator.arguments(&callee));
        for round in 0..callee.names.len() + usize::from(self.chance(35)) {
            if round > 0 && self.chance(50) {
                args = self.nested(|generator| generator.arguments(&callee));
            } else if round > 0 {
                self.nested(|generator| generator.statements(1));
            }
            let (name, ty) = (self.call_with(&callee, &args), callee.result.clone());
            if callee.returns_pointer {
                self.draft.scope.places.push(Pointer { name, ty, root: Root::Any, writable: true }.into_place());
            } else if self.chance(70) {
                self.observe_value(&name, &ty);
                self.draft.scope.values.push((name, ty));
            }
        }
    }

    /// Calls a small function with this body, which is written once for each inlining hint.
    pub(super) fn call_helper(&mut self, param: &str, result: &str, body: &str, argument: &str) -> String {
        let rest = function_text("", param, &format!("{result}{}", self.inline_hint()), &[], &[body.to_owned()]);
        let known = self.functions.iter().find_map(|text| text.strip_prefix("fn ")?.strip_suffix(&rest));
        let name = known.map(str::to_owned).unwrap_or_else(|| {
            let name = self.fresh("helper");
            self.functions.push(format!("fn {name}{rest}"));
            name
        });
        value!(self, "call {name}({argument})")
    }

    /// `word` as it comes back from a function that only returns it.
    pub(super) fn through_call(&mut self, word: &str, ty: &str) -> String {
        self.call_helper(&format!("given: {ty}"), ty, &format!("ret {ty} given"), word)
    }
}

fn function_text(head: &str, params: &str, result: &str, locals: &[String], lines: &[String]) -> String {
    format!("{head}({params}) -> {result} {{\n{}\nentry({params}):\n{}\n}}\n", join(locals, "\n"), join(lines, "\n"))
}
