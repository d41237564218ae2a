//! mimalloc, after a small arena that serves a process's first allocations.
//!
//! A cache hit's time goes to page faults. mimalloc touches a page for each size of object and more for its own tables,
//! which was a third of a hit's faults. A hit fits in the arena, and anything longer soon leaves it behind.
#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mimalloc::MiMalloc;

const ARENA_BYTES: usize = 1 << 20;

pub struct Allocator {
    arena: UnsafeCell<[u8; ARENA_BYTES]>,
    /// It only grows, so no byte of the arena is handed out twice.
    used: AtomicUsize,
}

// SAFETY: `used` gives each byte of the arena to at most one owner, and the allocator itself never reads or writes it.
unsafe impl Sync for Allocator {}

impl Allocator {
    pub const fn new() -> Self {
        Self { arena: UnsafeCell::new([0; ARENA_BYTES]), used: AtomicUsize::new(0) }
    }

    pub fn start(&self) -> *mut u8 {
        self.arena.get().cast()
    }

    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.start().addr()) < ARENA_BYTES
    }

    #[inline]
    fn carve(&self, layout: Layout) -> Option<*mut u8> {
        if self.used.load(Relaxed) >= ARENA_BYTES { None } else { self.carve_slowly(layout) }
    }

    #[cold]
    fn carve_slowly(&self, layout: Layout) -> Option<*mut u8> {
        // Room for any padding. The request that passes the end closes the arena.
        let room = layout.size().saturating_add(layout.align() - 1).min(ARENA_BYTES + 1);
        let offset = self.used.fetch_add(room, Relaxed);
        let aligned = |address: usize| address.next_multiple_of(layout.align());
        (offset + room <= ARENA_BYTES).then(|| self.start().wrapping_add(offset).map_addr(aligned))
    }
}

// SAFETY: a carved block is aligned, lies within the arena, overlaps no other, and is still zero. Every other block is
// mimalloc's, and goes back to it with the caller's own arguments.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.carve(layout).unwrap_or_else(|| unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.carve(layout).unwrap_or_else(|| unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !self.holds(block) {
            unsafe { MiMalloc.dealloc(block, layout) }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !self.holds(block) {
            return unsafe { MiMalloc.realloc(block, layout, size) };
        }
        // SAFETY: the caller promises that `size` makes a valid layout, and that `block` has `layout.size()` bytes.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
            }
            moved
        }
    }
}
