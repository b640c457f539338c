//! The allocator of `opt`: mimalloc, but for the first four megabytes of a run.
//!
//! mimalloc sets aside up to half a megabyte for each size of block, and the system clears every huge page that those
//! reach. A short run fits one or two pages when its blocks are packed.

use std::{
    alloc::{GlobalAlloc, Layout},
    cell::Cell,
    ptr,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use mimalloc::MiMalloc;

use super::process::HUGE_PAGE;

const PACKED_BYTES: usize = 2 * HUGE_PAGE;
const ALIGNMENT: usize = 16;

/// Room for the pages, wherever their boundary falls.
static mut ROOM: [u8; PACKED_BYTES + HUGE_PAGE] = [0; _];
static IS_CLAIMED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// How much of the pages is gone. The first thread to ask gets all of them, and so needs no atomic step.
    static USED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Hands out each byte of two huge pages once, and leaves everything else to mimalloc.
pub struct Allocator;

#[inline]
fn page() -> *mut u8 {
    (&raw mut ROOM).cast::<u8>().map_addr(|address| address.next_multiple_of(HUGE_PAGE))
}

#[inline]
fn is_packed(block: *mut u8) -> bool {
    block.addr().wrapping_sub(page().addr()) < PACKED_BYTES
}

#[cold]
fn claim() -> usize {
    let is_first = !IS_CLAIMED.swap(true, Relaxed);
    #[cfg(target_os = "linux")]
    if is_first {
        // SAFETY: the pages lie within `ROOM`, and this advice changes no content.
        unsafe { libc::madvise(page().cast(), PACKED_BYTES, libc::MADV_HUGEPAGE) };
    }
    let used = if is_first { 0 } else { PACKED_BYTES };
    USED.set(Some(used));
    used
}

/// Leaves all further blocks of this thread to mimalloc, which uses them again once they are freed.
pub(super) fn stop_packing() {
    USED.set(Some(PACKED_BYTES));
}

/// Fresh bytes of the pages, which are zeros, if `layout` still fits.
#[inline]
fn packed(layout: Layout) -> Option<*mut u8> {
    let start = USED.get().unwrap_or_else(claim);
    let end = start + layout.size().next_multiple_of(ALIGNMENT);
    (end <= PACKED_BYTES && layout.align() <= ALIGNMENT).then(|| {
        USED.set(Some(end));
        page().wrapping_add(start)
    })
}

// SAFETY: a block is either a part of the pages that nobody else has, or is mimalloc's and goes back there.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        packed(layout).unwrap_or_else(|| unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        packed(layout).unwrap_or_else(|| unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !is_packed(block) {
            unsafe { MiMalloc.dealloc(block, layout) }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            let moved = match packed(wanted) {
                Some(fresh) => fresh,
                None if is_packed(block) => MiMalloc.alloc(wanted),
                None => return MiMalloc.realloc(block, layout, size),
            };
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[test]
fn blocks_keep_their_content_as_they_move_in_and_out_of_the_page() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut blocks: Vec<(*mut u8, Layout, u8)> = Vec::new();
    // One that is too large for the page at first, so that it can move in.
    let large = Layout::from_size_align(PACKED_BYTES + 1, 8).unwrap();
    // SAFETY: the layout has a size.
    blocks.push((unsafe { Allocator.alloc_zeroed(large) }, large, 0));
    let mut moves = [[0; 2]; 2];
    for _ in 0..5000 {
        let (size, mark) = (1_usize << random.u32(..15), random.u8(1..));
        let layout = Layout::from_size_align(size + random.usize(..size), 1 << random.u32(..8)).unwrap();
        // SAFETY: each block is used within its layout, and is never used after it has moved.
        unsafe {
            let is_all = |block, length, byte| std::slice::from_raw_parts(block, length).iter().all(|&it| it == byte);
            let (block, layout) = if blocks.is_empty() || random.bool() {
                let block = Allocator.alloc_zeroed(layout);
                assert!(is_all(block, layout.size(), 0));
                (block, layout)
            } else {
                let (old, old_layout, old_mark) = blocks.swap_remove(random.usize(..blocks.len()));
                let block = Allocator.realloc(old, old_layout, layout.size());
                assert!(is_all(block, layout.size().min(old_layout.size()), old_mark));
                moves[usize::from(is_packed(old))][usize::from(is_packed(block))] += 1;
                (block, Layout::from_size_align(layout.size(), old_layout.align()).unwrap())
            };
            assert_eq!(block.addr() % layout.align(), 0);
            block.write_bytes(mark, layout.size());
            blocks.push((block, layout, mark));
        }
    }
    assert!(moves.as_flattened().iter().all(|&count| count > 0), "{moves:?}");
    assert!(USED.get().unwrap() > PACKED_BYTES - 1024, "the page never filled");
}
