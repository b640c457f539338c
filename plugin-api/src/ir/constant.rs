//! Constants of any type, and their bytes in memory.

use abi_stable::{StableAbi, std_types::RVec};

use super::{Constant, Handle, Tables, Type, TypeKind, open_enum};

open_enum! {
    /// Which part of a [`ConstantData`] holds its value.
    ConstantKind(u16) {
        /// `undef`.
        UNDEF = 0,
        /// Unit, a bool or an integer of up to 64 bits, in `word`.
        WORD = 1,
        /// A 256-bit number (big-endian), a string or an untyped slice, in `bytes`.
        BYTES = 2,
        /// A struct, an array or a typed slice, in `elements`. Where a struct has a union, the
        /// element has the type of the union's member.
        ELEMENTS = 3,
        /// A reference to the one constant in `elements`.
        REFERENCE = 4,
    }
}

/// What a [`Constant`] stands for.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct ConstantData {
    /// Its type.
    pub ty: Type,
    /// Which of the fields below holds its value.
    pub kind: ConstantKind,
    /// See [`ConstantKind::WORD`].
    pub word: u64,
    /// See [`ConstantKind::BYTES`].
    pub bytes: RVec<u8>,
    /// See [`ConstantKind::ELEMENTS`].
    pub elements: RVec<Constant>,
}

impl ConstantData {
    /// `undef` of `ty`.
    pub fn undef(ty: Type) -> Self {
        Self { ty, kind: ConstantKind::UNDEF, word: 0, bytes: RVec::new(), elements: RVec::new() }
    }

    /// Unit, a bool or a narrow integer.
    pub fn word(ty: Type, word: u64) -> Self {
        Self { kind: ConstantKind::WORD, word, ..Self::undef(ty) }
    }

    /// A 256-bit number, a string or an untyped slice.
    pub fn bytes(ty: Type, bytes: &[u8]) -> Self {
        Self { kind: ConstantKind::BYTES, bytes: bytes.into(), ..Self::undef(ty) }
    }

    /// A struct, an array or a typed slice.
    pub fn elements(ty: Type, elements: Vec<Constant>) -> Self {
        Self { kind: ConstantKind::ELEMENTS, elements: elements.into(), ..Self::undef(ty) }
    }
}

/// The big-endian number in `size` of `bytes`, at most 8, from `start` on, if they are all there.
pub fn number_in(bytes: &[u8], start: i64, size: u64) -> Option<u64> {
    let part = bytes.get(usize::try_from(start).ok()?..)?.get(..size as usize)?;
    Some(part.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

impl Tables {
    /// What `constant` stands for.
    #[inline]
    pub fn constant_data(&self, constant: Constant) -> &ConstantData {
        self.constants.get(constant.index())
    }

    /// The bytes of `constant` in memory, with zeros for padding and `undef`. A constant that holds
    /// an address (a slice or a reference) has none.
    pub fn constant_image(&self, constant: Constant) -> Option<Vec<u8>> {
        let size = self.size_of(self.constant_data(constant).ty);
        let mut image = vec![0; usize::try_from(size).ok()?];
        self.write_image(constant, &mut image)?;
        Some(image)
    }

    fn write_image(&self, constant: Constant, out: &mut [u8]) -> Option<()> {
        let data = self.constant_data(constant);
        let holds_address = matches!(self.type_data(data.ty).kind, TypeKind::SLICE | TypeKind::STR);
        match data.kind {
            ConstantKind::UNDEF => {}
            _ if holds_address => return None,
            ConstantKind::WORD => {
                let skipped = 8_usize.checked_sub(out.len())?;
                out.copy_from_slice(&data.word.to_be_bytes()[skipped..]);
            }
            ConstantKind::BYTES => out.get_mut(..data.bytes.len())?.copy_from_slice(&data.bytes),
            ConstantKind::ELEMENTS => {
                for (index, &element) in data.elements.iter().enumerate() {
                    let field = self.field(data.ty, index as u64)?;
                    // A union's member ends where the union does.
                    let end = field.offset + self.size_of(field.ty);
                    let start = end.checked_sub(self.size_of(self.constant_data(element).ty))?;
                    self.write_image(element, out.get_mut(start as usize..end as usize)?)?;
                }
            }
            _ => return None,
        }
        Some(())
    }
}
