//! Dense maps from handles.

use std::{
    marker::PhantomData,
    ops::{Index, IndexMut},
};

use crate::ir::Handle;

/// A value for every handle of one kind. It grows when written, so handles may be newer than it is.
#[derive(Clone, Debug)]
pub struct SideTable<H, T> {
    items: Vec<T>,
    absent: T,
    key: PhantomData<H>,
}

impl<H: Handle, T: Clone> SideTable<H, T> {
    /// A table with room for `bound` handles, all of which map to `absent`.
    pub fn filled(bound: usize, absent: T) -> Self {
        Self { items: vec![absent.clone(); bound], absent, key: PhantomData }
    }

    /// A table with room for `bound` handles, all of which map to the default (`NONE` for a handle).
    pub fn new(bound: usize) -> Self
    where
        T: Default,
    {
        Self::filled(bound, T::default())
    }

    /// The entries that it has room for, in the order of their handles.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.items.iter_mut()
    }

    #[cold]
    fn grow_to(&mut self, index: usize) {
        assert!(index != u32::MAX as usize, "a side table has no entry for NONE");
        self.items.resize(index + 1, self.absent.clone());
    }
}

impl<H: Handle, T> Index<H> for SideTable<H, T> {
    type Output = T;

    #[inline]
    fn index(&self, handle: H) -> &T {
        self.items.get(handle.index()).unwrap_or(&self.absent)
    }
}

impl<H: Handle, T: Clone> IndexMut<H> for SideTable<H, T> {
    #[inline]
    fn index_mut(&mut self, handle: H) -> &mut T {
        let index = handle.index();
        if index >= self.items.len() {
            self.grow_to(index);
        }
        &mut self.items[index]
    }
}
