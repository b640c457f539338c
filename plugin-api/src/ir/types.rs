//! Types and their layout in memory.

use abi_stable::{StableAbi, std_types::RVec};

use super::{Handle, Tables, Type, open_enum};

open_enum! {
    /// The form of a [`Type`].
    TypeKind(u16) {
        /// `()`
        UNIT = 0,
        /// `never`
        NEVER = 1,
        /// `bool`
        BOOL = 2,
        /// `u8` to `u256`; `count` is the width in bits.
        UINT = 3,
        /// `b256`
        B256 = 4,
        /// `ptr` when `element` is `NONE`, otherwise `__ptr element`.
        POINTER = 5,
        /// `slice` when `element` is `NONE`, otherwise `__slice[element]`.
        SLICE = 6,
        /// `str`
        STR = 7,
        /// `string<count>`
        STRING = 8,
        /// `[element; count]`
        ARRAY = 9,
        /// `{ fields }`
        STRUCT = 10,
        /// `( fields )`
        UNION = 11,
    }
}

impl Type {
    /// `()`
    pub const UNIT: Self = Self(0);
    /// `never`
    pub const NEVER: Self = Self(1);
    /// `bool`
    pub const BOOL: Self = Self(2);
    /// `u8`
    pub const U8: Self = Self(3);
    /// `u16`, which takes a whole word.
    pub const U16: Self = Self(4);
    /// `u32`, which takes a whole word.
    pub const U32: Self = Self(5);
    /// `u64`
    pub const U64: Self = Self(6);
    /// `u256`
    pub const U256: Self = Self(7);
    /// `b256`
    pub const B256: Self = Self(8);
    /// The untyped `ptr`.
    pub const PTR: Self = Self(9);
    /// The untyped `slice`.
    pub const SLICE: Self = Self(10);
    /// `str`
    pub const STR: Self = Self(11);

    /// Whether it is `u256` or `b256`.
    #[inline]
    pub fn is_wide_integer(self) -> bool {
        matches!(self, Self::U256 | Self::B256)
    }
}

/// A member of a struct or a union, or an element of an array.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct Field {
    /// Its type.
    pub ty: Type,
    /// Its distance in bytes from the start of the aggregate.
    pub offset: u64,
}

/// What a [`Type`] stands for.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct TypeData {
    /// Its form.
    pub kind: TypeKind,
    /// How many types are nested in it, along the deepest path.
    pub depth: u16,
    /// The pointee or element, or `NONE`.
    pub element: Type,
    /// The length of an array or a string, or the width of an integer.
    pub count: u64,
    /// Its size in bytes.
    pub size: u64,
    /// The members of a struct or a union.
    pub fields: RVec<Field>,
}

impl Tables {
    /// What `ty` stands for.
    #[inline]
    pub fn type_data(&self, ty: Type) -> &TypeData {
        self.types.get(ty.index())
    }

    /// The size of `ty` in bytes.
    #[inline]
    pub fn size_of(&self, ty: Type) -> u64 {
        self.type_data(ty).size
    }

    /// Whether `ty` is `ptr` or a typed pointer.
    #[inline]
    pub fn is_pointer(&self, ty: Type) -> bool {
        self.type_data(ty).kind == TypeKind::POINTER
    }

    /// What a typed pointer points at.
    #[inline]
    pub fn pointee(&self, ty: Type) -> Option<Type> {
        let data = self.type_data(ty);
        data.element.get().filter(|_| data.kind == TypeKind::POINTER)
    }

    /// Whether a value of `ty` is one 64-bit word: unit, never, bool, a pointer or a narrow integer.
    #[inline]
    pub fn is_word(&self, ty: Type) -> bool {
        ty.0 <= Type::U64.0 || self.is_pointer(ty)
    }

    /// Whether a value of `ty` fits one of the target's registers.
    #[inline]
    pub fn fits_register(&self, ty: Type) -> bool {
        self.is_word(ty) || (ty.is_wide_integer() && self.target.register_bits >= 256)
    }

    /// Member or element `index` of an aggregate. An array's bounds are not checked.
    pub fn field(&self, ty: Type, index: u64) -> Option<Field> {
        let data = self.type_data(ty);
        if data.kind == TypeKind::ARRAY {
            let offset = index.checked_mul(self.size_of(data.element))?;
            return Some(Field { ty: data.element, offset });
        }
        data.fields.get(usize::try_from(index).ok()?).copied()
    }
}
