//! Counts the bytes that the current thread holds.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

// An atomic counter would slow the baseline, which allocates far more often than the library does.
thread_local!(static HELD: Cell<isize> = const { Cell::new(0) });

/// The system allocator, counted.
pub struct Counting;

/// Bytes allocated less bytes freed, if [`Counting`] is the global allocator.
pub fn held() -> isize {
    HELD.get()
}

fn count(change: isize) {
    HELD.set(HELD.get() + change);
}

// SAFETY: every call is passed to `System` unchanged, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's guarantees are those that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.realloc(pointer, layout, size) }
    }
}
