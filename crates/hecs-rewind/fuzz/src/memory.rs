//! Fails on a large allocation. libFuzzer's `-malloc_limit_mb` needs a sanitizer, which stable Rust lacks, and its limit
//! on resident memory misses pages that are never touched.

use std::alloc::{GlobalAlloc, Layout, System};

/// The largest input is 64 KiB, which LZ4 can unpack to 16 MiB.
const LARGEST: usize = 64 << 20;

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: every call that returns is passed on to the system's allocator.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // Returning null would let a fallible allocation hide it.
        if layout.size() > LARGEST {
            std::alloc::handle_alloc_error(layout);
        }
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}
