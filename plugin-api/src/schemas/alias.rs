//! Which object, and which bytes of it, each address can reach.

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use super::{Extent, ParamUse, Summaries};
use crate::{
    Function,
    ir::{open_enum, *},
};

open_enum! {
    /// Where an [`Object`] lives.
    #[derive(Pod, Zeroable)]
    ObjectKind(u16) {
        /// Anything whose address has escaped, or that this function did not make.
        UNKNOWN = 0,
        /// The transaction or a call frame, which the running code cannot write.
        ENVIRONMENT = 1,
        /// A local.
        LOCAL = 2,
        /// A global, a configurable or a storage key.
        GLOBAL = 3,
        /// What a pointer parameter points into.
        PARAM = 4,
        /// The latest memory from one `alloc`.
        HEAP = 5,
    }
}

open_enum! {
    /// Who else can reach an [`Object`].
    #[derive(Pod, Zeroable)]
    Exposure(u16) {
        /// Pointers of unknown origin can.
        EXPOSED = 0,
        /// Nobody: every access to it names it.
        PRIVATE = 1,
        /// Anybody, but nothing ever writes it.
        CONSTANT = 2,
    }
}

/// A piece of memory that no access runs out of.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Object {
    /// Where it lives.
    pub kind: ObjectKind,
    /// Who else can reach it.
    pub exposure: Exposure,
    /// The index of its `Local` or `Global`, or of the `Value` of its parameter or `alloc`.
    pub handle: u32,
}

/// An address: `offset` bytes from `base`, inside an object.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Place {
    /// Its index in [`Alias::objects`].
    pub object: u32,
    /// The value that `offset` counts from, or `NONE` for the object's own address.
    pub base: Value,
    /// The distance in bytes.
    pub offset: i64,
}

impl Place {
    /// The `object` of an address of unknown origin.
    pub const UNKNOWN_OBJECT: u32 = 0;

    /// The address `value`, about which nothing is known.
    pub fn unknown(value: Value) -> Self {
        Self { object: Self::UNKNOWN_OBJECT, base: value, offset: 0 }
    }

    /// The `size` bytes that start here; `size` may be [`Access::UNKNOWN_SIZE`].
    #[inline]
    pub fn region(self, size: u64) -> Region {
        let end = self.offset.saturating_add_unsigned(size);
        Region { object: self.object, base: self.base, start: self.offset, end }
    }
}

/// The bytes `start..end`, counted from `base`, of an object. An end that is not known is the
/// least or the greatest `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// Its index in [`Alias::objects`].
    pub object: u32,
    /// The value that the bytes count from, or `NONE` for the object's own address.
    pub base: Value,
    /// The first byte.
    pub start: i64,
    /// One past the last byte.
    pub end: i64,
}

impl Region {
    /// All that a pointer of unknown origin can reach.
    pub const ANYWHERE: Self =
        Self { object: Place::UNKNOWN_OBJECT, base: Value::NONE, start: i64::MIN, end: i64::MAX };

    /// The number of bytes, if both ends are known.
    #[inline]
    pub fn size(self) -> Option<u64> {
        (self.start != i64::MIN && self.end != i64::MAX).then(|| self.end.abs_diff(self.start))
    }

    /// Whether the two count from one address, so that their offsets can be compared.
    #[inline]
    pub fn is_comparable(self, other: Self) -> bool {
        (self.object, self.base) == (other.object, other.base)
    }

    /// Whether it certainly holds all of `other`.
    #[inline]
    pub fn covers(self, other: Self) -> bool {
        self.is_comparable(other) && self.size().is_some() && self.start <= other.start && other.end <= self.end
    }
}

/// A region that an instruction reads or writes.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    /// The bytes.
    pub region: Region,
    /// The operand that holds their address; `None` for [`Region::ANYWHERE`] and for an `alloc`.
    pub operand: Option<usize>,
    /// Whether it writes; otherwise it reads.
    pub writes: bool,
    /// Whether a write leaves nothing of what the region held.
    pub definite: bool,
}

/// The [`Touch`]es of one instruction.
pub type Touches = SmallVec<[Touch; 4]>;

crate::schema! {
    /// The origin of every address in one function.
    ///
    /// Two parameters, and any address that was loaded or returned, may reach the same bytes. Only
    /// a proof tells regions apart.
    pub struct Alias("alias", 1) {
        /// The place of each value. A number that is no address has an unknown one.
        pub places: Place,
        /// The unknown object, the environment, each local in order, then the rest.
        pub objects: Object,
    }
}

impl Alias {
    /// The index in `objects` of the environment.
    pub const ENVIRONMENT_OBJECT: u32 = 1;

    /// The index in `objects` of `local`.
    pub fn object_of(local: Local) -> u32 {
        local.0 + 2
    }

    /// Where `address` points. One that is newer than the analysis is traced to an older one.
    #[inline]
    pub fn place(&self, f: &Function<'_>, address: Value) -> Place {
        let places = &*self.places;
        places.get(address.index()).copied().unwrap_or_else(|| self.newer_place(f, address))
    }

    #[cold]
    fn newer_place(&self, f: &Function<'_>, address: Value) -> Place {
        let (base, distance) = f.split_address(address);
        let is_known_local =
            |&object: &u32| self.objects.get(object as usize).is_some_and(|it| it.kind == ObjectKind::LOCAL);
        let local = f.as_local(base).map(Self::object_of).filter(is_known_local);
        let local = local.map(|object| Place { object, base: Value::NONE, offset: 0 });
        let known = self.places.get(base.index()).copied().or(local).unwrap_or(Place::unknown(base));
        Place { offset: known.offset + distance, ..known }
    }

    /// The object of `region`.
    #[inline]
    pub fn object(&self, region: Region) -> Object {
        self.objects[region.object as usize]
    }

    /// Whether a write to one region can change the other.
    #[inline]
    pub fn may_overlap(&self, a: Region, b: Region) -> bool {
        if a.object == b.object {
            return a.base != b.base || (a.start < b.end && b.start < a.end);
        }
        let (a, b) = (self.object(a), self.object(b));
        let reaches = |a: Object, b: Object| match a.kind {
            ObjectKind::UNKNOWN => true,
            ObjectKind::PARAM => matches!(b.kind, ObjectKind::PARAM | ObjectKind::GLOBAL | ObjectKind::ENVIRONMENT),
            _ => false,
        };
        a.exposure == Exposure::EXPOSED && b.exposure == Exposure::EXPOSED && (reaches(a, b) || reaches(b, a))
    }

    /// All the memory that `instruction` reads and writes, reads first. A call's comes from its
    /// callee's summary, and an `alloc` writes its object.
    #[inline]
    pub fn touches(&self, f: &Function<'_>, summaries: &Summaries, instruction: Value) -> Touches {
        let mut touches = Touches::new();
        self.find_touches(f, summaries, instruction, &mut touches);
        touches
    }

    /// As [`Self::touches`], in place of what `touches` held. A loop is quicker with one list.
    #[inline(always)]
    pub fn find_touches(&self, f: &Function<'_>, summaries: &Summaries, instruction: Value, touches: &mut Touches) {
        touches.clear();
        let opcode = f.opcode(instruction);
        if matches!(opcode, Opcode::LOAD | Opcode::STORE) {
            self.add_accesses(f, instruction, touches);
        } else if !(opcode.is_inert()
            || opcode.is_binary()
            || opcode.edge_count() > 0
            || opcode == Opcode::GET_ELEM_PTR)
        {
            let effects = summaries.effects(f, instruction);
            self.add_touches(f, instruction, effects, |callee, position| summaries.param(callee, position), touches);
        }
    }

    /// As [`Self::touches`], while the summaries are still being worked out.
    #[doc(hidden)]
    pub fn add_touches(
        &self,
        f: &Function<'_>,
        instruction: Value,
        effects: Effects,
        param: impl Fn(FunctionId, usize) -> ParamUse,
        touches: &mut Touches,
    ) {
        let unnamed = |region, writes, definite| Touch { region, operand: None, writes, definite };
        if effects.contains(Effects::READS_ANY_MEMORY) {
            touches.push(unnamed(Region::ANYWHERE, false, false));
        }
        if let Some(callee) = f.as_call(instruction) {
            self.add_call_touches(f, instruction, callee, param, touches);
        } else if effects.intersects(Effects::READS_MEMORY | Effects::WRITES_MEMORY) {
            self.add_accesses(f, instruction, touches);
        } else if f.opcode(instruction) == Opcode::ALLOC {
            let size = f.allocated_size(instruction).unwrap_or(Access::UNKNOWN_SIZE);
            touches.push(unnamed(self.place(f, instruction).region(size), true, false));
        }
        if effects.contains(Effects::WRITES_ANY_MEMORY) {
            touches.push(unnamed(Region::ANYWHERE, true, false));
        }
    }

    fn add_accesses(&self, f: &Function<'_>, instruction: Value, touches: &mut Touches) {
        f.for_each_access(
            instruction,
            #[inline(always)]
            |Access { pointer, operand, offset, size, writes, definite }| {
                let place = self.place(f, pointer);
                let region = Place { offset: place.offset + offset as i64, ..place }.region(size);
                touches.push(Touch { region, operand: Some(operand as usize), writes, definite });
            },
        );
    }

    fn add_call_touches(
        &self,
        f: &Function<'_>,
        call: Value,
        callee: FunctionId,
        param: impl Fn(FunctionId, usize) -> ParamUse,
        touches: &mut Touches,
    ) {
        let declared = &f.tables().signature(callee).params;
        for writes in [false, true] {
            for (position, (&argument, declared)) in f.operands(call).iter().zip(declared.iter()).enumerate() {
                if !f.tables().is_pointer(declared.ty) {
                    continue;
                }
                let used = param(callee, position);
                let result = f.tables().pointee(declared.ty).filter(|_| declared.flags.contains(ParamFlags::RESULT));
                let extent = match (result, writes) {
                    (Some(_), false) => Extent::EMPTY,
                    (Some(ty), true) => Extent { start: 0, end: f.size_of(ty) as i64 },
                    (None, false) => used.read,
                    (None, true) => used.written,
                };
                if !extent.is_empty() {
                    let Place { object, base, offset } = self.place(f, argument);
                    let shift = |bound: i64| {
                        if matches!(bound, i64::MIN | i64::MAX) { bound } else { bound.saturating_add(offset) }
                    };
                    let region = Region { object, base, start: shift(extent.start), end: shift(extent.end) };
                    touches.push(Touch { region, operand: Some(position), writes, definite: result.is_some() });
                }
            }
        }
    }
}
