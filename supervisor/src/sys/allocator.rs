//! The supervisor's heap.
//!
//! musl's allocator maps and unmaps memory for small blocks, hundreds of times in one start. dlmalloc
//! does not, but it copies a large block to grow it, and keeps the old one. So each serves one kind.

use super::fork::has_threads;
use dlmalloc::Dlmalloc;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::sync::Mutex;

const LARGE: usize = 128 << 10;

pub struct Allocator;

fn serving(size: usize) -> &'static dyn GlobalAlloc {
    if size < LARGE { &SMALL_BLOCKS } else { &System }
}

static SMALL_BLOCKS: SmallBlocks = SmallBlocks {
    heap: UnsafeCell::new(Dlmalloc::new()),
    lock: Mutex::new(()),
};

/// As a libc does, it takes its lock only once there is a second thread: that costs more than the rest.
struct SmallBlocks {
    heap: UnsafeCell<Dlmalloc>,
    lock: Mutex<()>,
}

// SAFETY: only `with` reaches the heap.
unsafe impl Sync for SmallBlocks {}

impl SmallBlocks {
    fn with<T>(&self, work: impl FnOnce(&mut Dlmalloc) -> T) -> T {
        let _held = has_threads().then(|| self.lock.lock());
        // SAFETY: there is one thread, or this one has the lock. No signal handler allocates.
        work(unsafe { &mut *self.heap.get() })
    }
}

// SAFETY: dlmalloc keeps these promises.
unsafe impl GlobalAlloc for SmallBlocks {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        self.with(|heap| unsafe { heap.malloc(layout.size(), layout.align()) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        self.with(|heap| unsafe { heap.free(block, layout.size(), layout.align()) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        self.with(|heap| unsafe { heap.realloc(block, layout.size(), layout.align(), size) })
    }
}

// SAFETY: a block's size decides whose it is, so each goes back to the allocator that made it.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { serving(layout.size()).alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { serving(layout.size()).alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { serving(layout.size()).dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if (layout.size() < LARGE) == (size < LARGE) {
            // SAFETY: the caller's promises are passed on.
            return unsafe { serving(size).realloc(block, layout, size) };
        }
        // SAFETY: the caller promises that this size and alignment make a layout.
        let new_layout = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        // SAFETY: the caller promises that the size is not zero.
        let new = unsafe { self.alloc(new_layout) };
        if !new.is_null() {
            // SAFETY: two distinct blocks, neither of which is smaller than this.
            unsafe { new.copy_from_nonoverlapping(block, size.min(layout.size())) };
            // SAFETY: the caller has given the old block up.
            unsafe { self.dealloc(block, layout) };
        }
        new
    }
}
