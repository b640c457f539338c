//! A plugin that shows when its code first runs, and whose memory no other allocator can free.

use std::alloc::{GlobalAlloc, Layout, System};

use swayopt_plugin::*;

#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static CONSTRUCTOR: extern "C" fn() = announce;

extern "C" fn announce() {
    eprintln!("the constructor ran");
}

/// Puts a mark before each block, and ends the process if it is given a block without one.
struct Marking;

const MARK: u64 = 0x5afe_b10c_5afe_b10c;

#[global_allocator]
static ALLOCATOR: Marking = Marking;

/// The layout with room for the mark, and the offset of the block in it.
fn widened(layout: Layout) -> (Layout, usize) {
    Layout::new::<[u64; 3]>().extend(layout).unwrap_or_else(|_| std::process::abort())
}

// SAFETY: each block lies inside one from the system's allocator, at an offset that keeps its alignment.
unsafe impl GlobalAlloc for Marking {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (whole, offset) = widened(layout);
        // SAFETY: the layout is not empty, and has the mark first and the block at `offset`.
        unsafe {
            let start = System.alloc(whole);
            if start.is_null() {
                return start;
            }
            start.cast::<u64>().write(MARK);
            start.add(offset)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (whole, offset) = widened(layout);
        // SAFETY: the caller got `block` from `alloc`, with this layout.
        unsafe {
            let start = block.sub(offset);
            if start.cast::<u64>().read() != MARK {
                std::process::abort();
            }
            System.dealloc(start, whole);
        }
    }
}

schema! {
    struct Sizes("block-sizes", 1) { sizes: usize, }
}

const SIZES: Pass = Pass::function_analysis::<Sizes>("The instructions in each block", |f| {
    Sizes { sizes: f.blocks().map(|block| f.instructions(block).count()).collect::<Vec<_>>().into() }.into()
});

/// Passes memory both ways: the host drops the analysis and keeps the signature, and the plugin drops the copy's lists.
const PASS: Pass = Pass::module("foreign", "Add a copy of the first function", |m| {
    let first = m.functions()[0];
    let sizes = m.function(first).analysis::<Sizes>().sizes;
    let mut signature = m.tables().signature(first).clone();
    signature.name = m.name(&format!("copy_of_{}_instructions", sizes.iter().sum::<usize>()));
    signature.params.reserve(100);
    let (copy, blocks) = (m.add_function(&signature), m.function(first).blocks().collect::<Vec<_>>());
    m.edit(copy).clone_blocks(first, &blocks, Block::NONE).values.reserve(100);
})
.requires(&["block-sizes"]);

export_passes![SIZES, PASS; needs "swayopt" = ">=0.1"];
