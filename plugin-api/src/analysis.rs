//! Analysis results: columns of plain data, which any plugin can write and any other can read.

use abi_stable::{
    StableAbi,
    std_types::{RArc, ROption},
};

use crate::abi::{RawColumn, SharedColumns};

/// The result of any analysis, as the host holds it. A [`Schema`] converts with `into()`.
#[repr(C)]
#[derive(Clone, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct Facts {
    #[doc(hidden)]
    pub schema: u64,
    columns: ROption<SharedColumns>,
}

#[doc(hidden)]
impl Facts {
    #[inline]
    pub fn new(schema: u64, columns: Vec<RawColumn>) -> Self {
        Self { schema, columns: ROption::RSome(RArc::new(columns.into())) }
    }

    #[inline]
    pub fn columns(&self) -> &SharedColumns {
        self.columns.as_ref().expect("only an analysis gives facts")
    }
}

/// The shape of an analysis's result. Declare one with [`schema!`](crate::schema).
pub trait Schema: Into<Facts> {
    /// The name of the analysis that computes it.
    const NAME: &'static str;
    /// A hash of its version and columns. The host refuses a reader whose hash is not the writer's.
    const HASH: u64;

    #[doc(hidden)]
    fn from_facts(facts: Facts) -> Self;
}

/// FNV-1a, without white space, which `stringify!` may place differently in another compiler.
#[doc(hidden)]
pub const fn schema_hash(text: &str, numbers: &[usize]) -> u64 {
    const PRIME: u64 = 0x100_0000_01b3;
    let (mut hash, mut index) = (0xcbf2_9ce4_8422_2325_u64, 0);
    while index < text.len() {
        let byte = text.as_bytes()[index];
        if !byte.is_ascii_whitespace() {
            hash = (hash ^ byte as u64).wrapping_mul(PRIME);
        }
        index += 1;
    }
    index = 0;
    while index < numbers.len() {
        hash = (hash ^ numbers[index] as u64).wrapping_mul(PRIME);
        index += 1;
    }
    hash
}

/// Declares the result of an analysis: its name, its version, and a [`Column`](crate::Column) for each field.
///
/// ```
/// swayopt_plugin::schema! {
///     /// The number of instructions in each block.
///     pub struct BlockSizes("block-sizes", 1) {
///         pub sizes: u32,
///     }
/// }
///
/// let result = BlockSizes { sizes: vec![3, 1].into() };
/// assert_eq!(result.sizes[0], 3);
/// ```
#[macro_export]
macro_rules! schema {
    (
        $(#[$doc:meta])*
        $visibility:vis struct $name:ident($analysis:literal, $version:literal) {
            $($(#[$field_doc:meta])* $field_visibility:vis $field:ident: $item:ty,)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        $visibility struct $name {
            $($(#[$field_doc])* $field_visibility $field: $crate::Column<$item>,)*
        }

        impl From<$name> for $crate::Facts {
            fn from(result: $name) -> Self {
                Self::new(<$name as $crate::Schema>::HASH, vec![$(result.$field.into_raw()),*])
            }
        }

        impl $crate::Schema for $name {
            const NAME: &'static str = $analysis;
            const HASH: u64 = $crate::schema_hash(stringify!($($field: $item),*), &[$version, $(size_of::<$item>()),*]);

            fn from_facts(facts: $crate::Facts) -> Self {
                let (columns, mut indices) = (facts.columns(), 0..);
                Self { $($field: $crate::Column::among(columns, indices.next().unwrap_or_default()),)* }
            }
        }
    };
}
