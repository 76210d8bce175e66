//! The allocator: the system's, until a twin that was killed may have left that half updated.

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static ABANDONED: AtomicBool = AtomicBool::new(false);

/// How far into its own mapping a later block lies. `malloc` aligns to 16, so this tells them apart.
const OFFSET: usize = 8;

/// From now on each block is mapped on its own, and those from before are never freed.
pub fn abandon() {
    ABANDONED.store(true, Relaxed);
}

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

// SAFETY: each block is the system's or a mapping of its own, and goes back only to where it came from.
unsafe impl GlobalAlloc for Heap {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !ABANDONED.load(Relaxed) {
            // SAFETY: the same contract.
            return unsafe { System.alloc(layout) };
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let offset = layout.align().max(OFFSET);
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let mapping = unsafe {
            mmap_anonymous(
                null_mut(),
                layout.size() + offset,
                access,
                MapFlags::PRIVATE,
            )
        };
        let block = |start: *mut u8| start.map_addr(|start| (start + 1).next_multiple_of(offset));
        mapping.map_or(null_mut(), |start| block(start.cast()))
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !ABANDONED.load(Relaxed) {
            // SAFETY: the same contract.
            unsafe { System.dealloc(block, layout) }
        } else if block.addr() % (2 * OFFSET) == OFFSET {
            // SAFETY: `alloc` mapped exactly this.
            let _ = unsafe { munmap(block.wrapping_sub(OFFSET).cast(), layout.size() + OFFSET) };
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !ABANDONED.load(Relaxed) {
            // SAFETY: the same contract.
            return unsafe { System.realloc(block, layout, size) };
        }
        let Ok(new) = Layout::from_size_align(size, layout.align()) else {
            return null_mut();
        };
        // SAFETY: the caller gives a size that is not zero.
        let grown = unsafe { self.alloc(new) };
        if !grown.is_null() {
            // SAFETY: two different blocks, each at least this long.
            unsafe { grown.copy_from_nonoverlapping(block, layout.size().min(size)) };
            // SAFETY: the caller gives the block up.
            unsafe { self.dealloc(block, layout) };
        }
        grown
    }
}
