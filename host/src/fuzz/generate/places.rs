//! Objects in memory, and the many ways to reach a part of one.

use super::{Generator, Ty, emit, value};

/// Which object a place lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Root {
    /// One that this function made, or a global.
    Own(u32),
    /// One of the callers'. Two parameters may point at the same.
    Caller,
    Any,
}

#[derive(Clone, Debug)]
pub(super) enum Reach {
    /// An instruction that gives the address, repeated at each use as the front end does.
    Instruction(String),
    Pointer(String),
    /// The address is stored at this address.
    StoredAt(String),
}

/// Memory that holds a valid value of its type.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub reach: Reach,
    pub ty: Ty,
    pub root: Root,
    pub writable: bool,
}

/// A place whose address is in a value. It displays as that value's name.
#[derive(Clone, Debug)]
pub(super) struct Pointer {
    pub name: String,
    pub ty: Ty,
    pub root: Root,
    pub writable: bool,
}

impl Pointer {
    pub fn is_apart_from(&self, other: &Pointer) -> bool {
        self.root != other.root && self.root != Root::Any && other.root != Root::Any
    }

    pub fn part(&self, name: String, ty: &Ty) -> Self {
        Self { name, ty: ty.clone(), ..*self }
    }

    pub fn into_place(self) -> Place {
        Place { reach: Reach::Pointer(self.name), ty: self.ty, root: self.root, writable: self.writable }
    }
}

impl std::fmt::Display for Pointer {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.name)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

impl Generator {
    pub(super) fn new_root(&mut self) -> Root {
        self.names += 1;
        Root::Own(self.names)
    }

    /// Declares a local of any written type, and gives the instruction for its address.
    pub(super) fn declare_local(&mut self, ty: &str, keyword: &str, initial: &str) -> String {
        // The back end lays locals out in name order.
        let prefix = self.pick(&["x", "y", "z"]);
        let name = self.fresh(prefix);
        self.draft.locals.push(format!("local {keyword}{ty} {name}{initial}"));
        format!("get_local __ptr {ty}, {name}")
    }

    /// The address of a new local of any written type.
    pub(super) fn scratch(&mut self, ty: &str) -> String {
        let instruction = self.declare_local(ty, "", "");
        self.define(instruction)
    }

    /// A local that is not yet written, nor in scope.
    pub(super) fn blank_local(&mut self, ty: &Ty) -> Place {
        let keyword = self.pick(&["", "mut "]);
        let reach = Reach::Instruction(self.declare_local(&ty.to_string(), keyword, ""));
        Place { reach, ty: ty.clone(), root: self.new_root(), writable: true }
    }

    pub(super) fn temporary(&mut self, ty: &Ty) -> Pointer {
        let place = self.blank_local(ty);
        self.address(&place)
    }

    pub(super) fn local_holding(&mut self, value: &str, ty: &Ty) -> Place {
        let place = self.blank_local(ty);
        let pointer = self.address(&place);
        emit!(self, "store {value} to {pointer}");
        place
    }

    /// Brings a new, initialised object into scope.
    pub(super) fn new_place(&mut self, ty: &Ty, access: Access) -> Place {
        let place = match self.random.u8(..24) {
            0..3 if access == Access::Read => {
                let (name, literal) = (self.fresh("G"), self.literal(ty));
                self.globals.push(format!("global {name} : {ty} = const {literal}"));
                self.new_read_only(format!("get_global __ptr {ty}, {name}"), ty)
            }
            3 if access == Access::Read && ty.is_dense() => self.new_configurable(ty),
            choice @ (4 | 5) => {
                let writable = access == Access::Write || choice == 4;
                let initial = format!(" = const {}", self.literal(ty));
                let instruction = self.declare_local(&ty.to_string(), if writable { "mut " } else { "" }, &initial);
                Place { reach: Reach::Instruction(instruction), ty: ty.clone(), root: self.new_root(), writable }
            }
            6..10 => {
                let place = self.blank_local(ty);
                let pointer = self.address(&place);
                self.nested(|generator| generator.fill(&pointer));
                if self.chance(50) { pointer.into_place() } else { place }
            }
            _ => {
                let value = self.value(ty);
                self.local_holding(&value, ty)
            }
        };
        self.draft.scope.places.push(place.clone());
        place
    }

    fn new_read_only(&mut self, instruction: String, ty: &Ty) -> Place {
        let place =
            Place { reach: Reach::Instruction(instruction), ty: ty.clone(), root: self.new_root(), writable: false };
        self.read_only.push(place.clone());
        place
    }

    fn new_configurable(&mut self, ty: &Ty) -> Place {
        if self.configurables.is_empty() {
            let params = "from: ptr, length: u64, into: ptr";
            let body =
                "v1 = asm(ra: into, rb: from, rc: length) -> () {\nmcp ra rb rc\n}\nv2 = const unit ()\nret () v2";
            self.functions.push(format!("pub fn decode({params}) -> () {{\nentry({params}):\n{body}\n}}\n"));
        }
        let name = self.fresh("C");
        let bytes: Vec<u8> = (1..=ty.size()).map(|at| if at % 8 == 0 { self.random.u8(..) } else { 0 }).collect();
        self.configurables.push(format!("{name} = config {ty}, decode, 0x{}", hex::encode(bytes)));
        self.new_read_only(format!("get_config __ptr {ty}, {name}"), ty)
    }

    pub(super) fn address(&mut self, place: &Place) -> Pointer {
        let name = match &place.reach {
            Reach::Instruction(instruction) => self.define(instruction.clone()),
            Reach::Pointer(name) => name.clone(),
            Reach::StoredAt(holder) => value!(self, "load {holder}"),
        };
        Pointer { name, ty: place.ty.clone(), root: place.root, writable: place.writable }
    }

    /// A part of an object in scope whose type is `wanted`.
    pub(super) fn find(&mut self, wanted: &dyn Fn(&Ty) -> bool, access: Access) -> Option<Pointer> {
        let all = self.read_only.iter().chain(&self.draft.scope.places);
        let fitting =
            all.filter(|place| (place.writable || access == Access::Read) && place.ty.holds(wanted)).cloned().collect();
        let focus = self.draft.scope.focus.clone().filter(|place| place.ty.holds(wanted));
        let place = focus
            .filter(|_| self.chance(if access == Access::Write { 85 } else { 35 }))
            .or_else(|| self.pick_recent(fitting))?;
        let whole = self.address(&place);
        let part = self.descend(whole, wanted);
        Some(if self.chance(self.style.detours) && self.draft.nesting <= 4 { self.take_detour(part) } else { part })
    }

    /// A pointer to a `ty`, in a new object if need be.
    pub(super) fn pointer_to(&mut self, ty: &Ty, access: Access) -> Pointer {
        let (size, reinterprets) = (ty.size(), ty.is_dense() && self.chance(self.style.detours));
        if reinterprets && let Some(whole) = self.find(&|found| found.is_dense() && found.size() >= size, access) {
            let step = self.pick(&[1, 8, 8]);
            let offset = self.random.u64(..=whole.ty.size() - size) / step * step;
            return self.view(&whole, offset, ty);
        }
        if self.chance(90)
            && let Some(found) = self.find(&|found| found == ty, access)
        {
            return found;
        }
        let place = self.new_place(ty, access);
        self.address(&place)
    }

    /// A pointer to something in scope, of any type but `()`.
    pub(super) fn any_pointer(&mut self, access: Access) -> Pointer {
        self.find(&|ty| *ty != Ty::Unit, access).unwrap_or_else(|| {
            let ty = self.any_type();
            self.pointer_to(&ty, access)
        })
    }

    /// A pointer to something without padding, of at least `size` bytes.
    pub(super) fn dense_pointer(&mut self, size: u64, access: Access) -> Pointer {
        self.find(&|ty| ty.is_dense() && ty.size() >= size, access).unwrap_or_else(|| {
            let words = size.div_ceil(8) + self.random.u64(..3);
            self.pointer_to(&Ty::array(Ty::U64, words.max(1)), access)
        })
    }

    pub(super) fn descend(&mut self, mut pointer: Pointer, wanted: &dyn Fn(&Ty) -> bool) -> Pointer {
        let (mut ty, mut indices) = (pointer.ty.clone(), Vec::new());
        loop {
            let parts: Vec<(usize, Ty)> = match &ty {
                Ty::Array(element, _) => vec![(0, (**element).clone())],
                Ty::Struct(fields) => fields.iter().cloned().enumerate().collect(),
                _ => Vec::new(),
            };
            let parts: Vec<_> = parts.into_iter().filter(|(_, part)| part.holds(wanted)).collect();
            let arrived = parts.is_empty() || (wanted(&ty) && self.chance(60));
            if !indices.is_empty() && (arrived || self.chance(60)) {
                let name = value!(self, "get_elem_ptr {pointer}, __ptr {ty}, {}", indices.join(", "));
                (pointer, indices) = (pointer.part(name, &ty), Vec::new());
            }
            if arrived {
                return pointer;
            }
            let (position, part) = self.pick(&parts);
            indices.push(match ty {
                Ty::Array(_, count) => self.index_below(count),
                _ => self.number(position as u64),
            });
            ty = part;
        }
    }

    pub(super) fn index_below(&mut self, count: u64) -> String {
        let known = self.draft.scope.indices.iter().filter(|(_, bound)| *bound <= count).map(|(name, _)| name.clone());
        if let Some(index) = self.pick_recent(known.collect()).filter(|_| self.chance(70)) {
            return index;
        }
        if self.chance(75) || self.draft.nesting > 4 {
            let index = self.random.u64(..count);
            return self.number(index);
        }
        let word = self.value(&Ty::U64);
        let index = match count.is_power_of_two() && self.chance(60) {
            true => self.with_number("and", &word, count - 1),
            false => self.with_number("mod", &word, count),
        };
        self.draft.scope.indices.push((index.clone(), count));
        index
    }

    pub(super) fn element(&mut self, whole: &Pointer, index: &str, ty: &Ty) -> Pointer {
        whole.part(value!(self, "get_elem_ptr {whole}, __ptr {ty}, {index}"), ty)
    }

    pub(super) fn field(&mut self, whole: &Pointer, position: u64, ty: &Ty) -> Pointer {
        let index = self.number(position);
        self.element(whole, &index, ty)
    }

    pub(super) fn payload(&mut self, whole: &Pointer, tag: usize, ty: &Ty) -> Pointer {
        let indices = format!("{}, {}", self.number(1), self.number(tag as u64));
        self.element(whole, &indices, ty)
    }

    pub(super) fn untyped(&mut self, pointer: &Pointer) -> String {
        value!(self, "cast_ptr {pointer} to ptr")
    }

    /// The bytes at `offset` in `whole`, as a `ty`.
    pub(super) fn view(&mut self, whole: &Pointer, offset: u64, ty: &Ty) -> Pointer {
        let name = match self.random.u8(..5) {
            0 => {
                let start = value!(self, "ptr_to_int {whole} to u64");
                let moved = self.with_number("add", &start, offset);
                value!(self, "int_to_ptr {moved} to __ptr {ty}")
            }
            1 if self.style.asm => {
                self.asm(&format!("ra: {whole}, rb"), &format!("__ptr {ty} rb"), &[&format!("addi rb ra i{offset}")])
            }
            2 => {
                let start = self.untyped(whole);
                let end = self.with_number("add", &start, whole.ty.size());
                let moved = self.with_number("sub", &end, whole.ty.size() - offset);
                value!(self, "cast_ptr {moved} to __ptr {ty}")
            }
            _ if offset == 0 => value!(self, "cast_ptr {whole} to __ptr {ty}"),
            _ => {
                let start = self.untyped(whole);
                let moved = self.with_number("add", &start, offset);
                value!(self, "cast_ptr {moved} to __ptr {ty}")
            }
        };
        whole.part(name, ty)
    }

    /// Sends `pointer` through memory, an integer, a block argument or a call.
    pub(super) fn take_detour(&mut self, pointer: Pointer) -> Pointer {
        let ty = pointer.ty.clone();
        let name = match self.random.u8(..7) {
            0 => {
                let holder = self.hold(&pointer);
                value!(self, "load {holder}")
            }
            1 => {
                let number = value!(self, "ptr_to_int {pointer} to u64");
                let cell = self.scratch("u64");
                emit!(self, "store {number} to {cell}");
                let number = value!(self, "load {cell}");
                value!(self, "int_to_ptr {number} to __ptr {ty}")
            }
            2 if self.style.asm => self.asm(&format!("ra: {pointer}"), &format!("__ptr {ty} ra"), &[]),
            3 => self.through_call(&pointer.name, &format!("__ptr {ty}")),
            4 => {
                let number = value!(self, "ptr_to_int {pointer} to u64");
                let number = self.through_call(&number, "u64");
                value!(self, "int_to_ptr {number} to __ptr {ty}")
            }
            _ => {
                let access = if pointer.writable { Access::Write } else { Access::Read };
                let other = self.nested(|generator| generator.pointer_to(&ty, access));
                let condition = self.value(&Ty::Bool);
                let root = if other.root == pointer.root { pointer.root } else { Root::Any };
                let name = self.select(&condition, &format!("__ptr {ty}"), |_, first| {
                    if first { pointer.name.clone() } else { other.name.clone() }
                });
                return Pointer { name, root, ..pointer };
            }
        };
        Pointer { name, ..pointer }
    }

    /// Stores `pointer` in memory, and gives the address at which it can be loaded.
    pub(super) fn hold(&mut self, pointer: &Pointer) -> String {
        let ty = format!("__ptr {}", pointer.ty);
        let style = self.random.u8(..4);
        if style == 0 {
            let holder = self.scratch(&ty);
            emit!(self, "store {pointer} to {holder}");
            return holder;
        }
        let pair = format!("{{ u64, {ty} }}");
        let (mut holder, one) = (self.scratch(&pair), self.number(1));
        value!(self, "init_aggr {holder} [{one}, {pointer}]");
        if style > 1 {
            let copy = match style {
                2 => self.scratch(&pair),
                _ => {
                    let heap = value!(self, "alloc {pair} x {one}");
                    value!(self, "cast_ptr {heap} to __ptr {pair}")
                }
            };
            emit!(self, "mem_copy_val {copy}, {holder}");
            holder = copy;
        }
        value!(self, "get_elem_ptr {holder}, __ptr {ty}, {one}")
    }
}
