//! What a pass of either scope can ask for.

use std::{fmt::Display, str::FromStr};

use crate::{
    Schema,
    abi::{abandon, granted},
    ir::{open_enum, *},
};

open_enum! {
    /// What a remark tells the user.
    Remark(u16) {
        /// The pass changed something. Shown under `--remarks`.
        APPLIED = 0,
        /// The pass declined to change something. Shown under `--remarks`.
        MISSED = 1,
        /// A finding about the program. Always shown.
        WARNING = 2,
    }
}

/// Gives `Function` and `Module` the same methods, without a trait that a pass would have to import.
macro_rules! shared_methods {
    ($($scope:ident),*) => {$(
        /// The module's tables, the pass's options and its analyses.
        impl crate::$scope<'_> {
            /// The module's types, constants, names and declarations.
            #[inline]
            pub fn tables(&self) -> &Tables {
                self.link.tables()
            }

            /// The size of `ty` in bytes.
            #[inline]
            pub fn size_of(&self, ty: Type) -> u64 {
                self.tables().size_of(ty)
            }

            /// The result of an analysis that the pass requires. It is a snapshot: ask again after
            /// an edit. Asked through a function, a module analysis is as it was at the last barrier;
            /// in a module pass, that is the first such request and each change to a declaration.
            pub fn analysis<S: Schema>(&self) -> S {
                S::from_facts(granted(self.link.host().analysis(self.scope(), S::NAME.into(), S::HASH)))
            }

            /// The value of one of the pass's declared options.
            pub fn option<T: FromStr>(&self, name: &str) -> T {
                let text = granted(self.link.host().option(name.into()));
                text.parse().unwrap_or_else(|_| self.fail(format_args!("option `{name}` cannot be `{text}`")))
            }

            /// Stops the run with an error that names this pass.
            pub fn fail(&self, reason: impl Display) -> ! {
                self.link.host().fail(self.scope(), reason.to_string().as_str().into());
                abandon()
            }

            /// The string under `tag` in `metadata`, such as `never` for `inline`.
            pub fn metadata_text(&self, metadata: Metadata, tag: &str) -> Option<String> {
                self.link.host().metadata_text(metadata, tag.into()).map(String::from).into_option()
            }

            /// Whether two pieces of metadata say the same.
            pub fn same_metadata(&self, a: Metadata, b: Metadata) -> bool {
                self.link.host().same_metadata(a, b)
            }

            /// Interns a name.
            pub fn name(&mut self, text: &str) -> Name {
                granted(self.link.host_mut().intern_name(text.into()))
            }

            /// Interns a constant.
            pub fn intern_constant(&mut self, data: &ConstantData) -> Constant {
                granted(self.link.host_mut().intern_constant(data))
            }

            /// Interns the body of an asm block.
            pub fn intern_asm(&mut self, data: &AsmData) -> Asm {
                granted(self.link.host_mut().intern_asm(data))
            }

            /// Interns a type from the parts that [`TypeKind`] names.
            pub fn intern_type(&mut self, kind: TypeKind, element: Type, count: u64, fields: &[Type]) -> Type {
                granted(self.link.host_mut().intern_type(kind, element, count, fields.into()))
            }

            /// `__ptr pointee`
            pub fn pointer_to(&mut self, pointee: Type) -> Type {
                self.intern_type(TypeKind::POINTER, pointee, 0, &[])
            }

            /// `[element; count]`
            pub fn array_of(&mut self, element: Type, count: u64) -> Type {
                self.intern_type(TypeKind::ARRAY, element, count, &[])
            }

            /// A constant for a global: `bytes`, padded to whole words, in the form that the back end
            /// emits exactly and shares with its equals.
            pub fn flat_bytes(&mut self, bytes: &[u8]) -> Constant {
                let mut image = bytes.to_vec();
                image.resize(image.len().next_multiple_of(8).max(8), 0);
                let data = match <[u8; 8]>::try_from(image.as_slice()) {
                    Ok(word) => ConstantData::word(Type::U64, u64::from_be_bytes(word)),
                    Err(_) => {
                        let ty = self.intern_type(TypeKind::STRING, Type::NONE, image.len() as u64, &[]);
                        ConstantData::bytes(ty, &image)
                    }
                };
                self.intern_constant(&data)
            }

            /// A `[u8; N]` constant, which the back end emits exactly as given.
            pub fn byte_array(&mut self, bytes: &[u8]) -> Constant {
                let ty = self.array_of(Type::U8, bytes.len() as u64);
                let elements = bytes.iter().map(|&byte| self.intern_constant(&ConstantData::word(Type::U8, byte.into()))).collect();
                self.intern_constant(&ConstantData::elements(ty, elements))
            }
        }
    )*};
}

shared_methods!(Function, Module);
