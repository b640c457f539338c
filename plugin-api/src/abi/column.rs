//! Columns of plain data, which cross the boundary without being copied.

use std::{fmt, mem::ManuallyDrop, ops::Deref, ptr::NonNull};

use abi_stable::{
    StableAbi,
    std_types::{RArc, RVec},
};
use bytemuck::Pod;

/// The buffer of a `Vec`, with the function that gives it back to the library that made it.
#[repr(C)]
#[derive(StableAbi)]
pub struct RawColumn {
    start: NonNull<u8>,
    byte_count: usize,
    capacity: usize,
    free: unsafe extern "C" fn(NonNull<u8>, usize),
}

// SAFETY: it owns plain data, which nothing writes.
unsafe impl Send for RawColumn {}
// SAFETY: as above.
unsafe impl Sync for RawColumn {}

impl RawColumn {
    #[inline]
    fn new<T: Pod>(items: Vec<T>) -> Self {
        unsafe extern "C" fn free<T>(start: NonNull<u8>, capacity: usize) {
            // SAFETY: these are the parts of a `Vec<T>`, whose items need no dropping.
            drop(unsafe { Vec::from_raw_parts(start.cast::<T>().as_ptr(), 0, capacity) });
        }
        let mut items = ManuallyDrop::new(items);
        let (byte_count, capacity) = (size_of_val(items.as_slice()), items.capacity());
        let start = NonNull::new(items.as_mut_ptr()).expect("a vector's pointer is not null").cast();
        Self { start, byte_count, capacity, free: free::<T> }
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        // SAFETY: the buffer holds this many bytes of a type without padding.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.byte_count) }
    }
}

impl Drop for RawColumn {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the buffer is freed once, and libraries are never closed.
        unsafe { (self.free)(self.start, self.capacity) }
    }
}

impl PartialEq for RawColumn {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Eq for RawColumn {}

impl fmt::Debug for RawColumn {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bytes().fmt(out)
    }
}

/// All the columns of one result.
pub type SharedColumns = RArc<RVec<RawColumn>>;

enum Owner {
    Alone(RawColumn),
    Shared(SharedColumns),
}

/// An immutable slice of plain data. One that came from the host is cheap to clone.
pub struct Column<T> {
    /// It points into a buffer that `owner` keeps.
    items: NonNull<[T]>,
    owner: Owner,
}

// SAFETY: it only reads plain data that it keeps alive.
unsafe impl<T: Pod> Send for Column<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Sync for Column<T> {}

impl<T: Pod> From<Vec<T>> for Column<T> {
    #[inline]
    fn from(items: Vec<T>) -> Self {
        let (count, raw) = (items.len(), RawColumn::new(items));
        Self { items: NonNull::slice_from_raw_parts(raw.start.cast(), count), owner: Owner::Alone(raw) }
    }
}

impl<T: Pod> From<&[T]> for Column<T> {
    fn from(items: &[T]) -> Self {
        items.to_vec().into()
    }
}

impl<T> Deref for Column<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: `owner` keeps the buffer, which neither moves nor changes.
        unsafe { self.items.as_ref() }
    }
}

impl<T: Pod> Clone for Column<T> {
    fn clone(&self) -> Self {
        match &self.owner {
            Owner::Alone(_) => self.to_vec().into(),
            Owner::Shared(columns) => Self { items: self.items, owner: Owner::Shared(columns.clone()) },
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Column<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(out)
    }
}

#[doc(hidden)]
impl<T: Pod> Column<T> {
    #[inline]
    pub fn among(columns: &SharedColumns, index: usize) -> Self {
        let items = bytemuck::cast_slice::<u8, T>(columns[index].bytes()).into();
        Self { items, owner: Owner::Shared(columns.clone()) }
    }

    #[inline]
    pub fn into_raw(self) -> RawColumn {
        match self.owner {
            Owner::Alone(raw) => raw,
            Owner::Shared(_) => RawColumn::new(self.to_vec()),
        }
    }
}

#[test]
fn a_column_outlives_the_result_that_it_came_from() {
    let columns: SharedColumns = RArc::new(vec![RawColumn::new(vec![1_u8]), RawColumn::new(vec![2_u64, 3])].into());
    let column = Column::<u64>::among(&columns, 1);
    let copy = column.clone();
    drop((columns, column));
    assert_eq!(*copy, [2, 3]);
    assert_eq!(copy.into_raw(), RawColumn::new(vec![2_u64, 3]));
}
