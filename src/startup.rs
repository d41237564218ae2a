//! Makes the program start sooner on Linux. Each of the two saves a cache hit between 5 and 8% of its time.
#![allow(unsafe_code, reason = "a system call that std lacks, and symbols with C's names")]

/// About what a hit allocates.
const FIRST_BYTES: usize = 200 << 10;

/// Asks for the allocator's first pages in one call, rather than by a fault each. An old kernel just refuses.
pub fn map_first_pages(arena: *mut u8) {
    let page = arena.map_addr(|address| address.next_multiple_of(4096));
    // SAFETY: this advice changes no byte and no mapping, whatever the range.
    unsafe { libc::madvise(page.cast(), FIRST_BYTES, libc::MADV_POPULATE_WRITE) };
}

/// With these in the program, the system's library of mathematics need not be loaded.
macro_rules! mathematics {
    ($($name:ident($($argument:ident),*)),*) => {$(
        // SAFETY: it has the signature and the meaning that C gives this name.
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: f64),*) -> f64 {
            libm::$name($($argument),*)
        }
    )*};
}

mathematics!(exp2(x), log(x), log2(x), pow(x, y), sin(x));
