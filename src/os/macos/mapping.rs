//! The kernel's calls for virtual memory. `Reservation` says what each must do, and passes only ranges of its own.

use std::ffi::c_void;
use std::ops::Range;

pub(super) use crate::os::unix::mapping::{BATCH, page_states};
pub use crate::os::unix::mapping::{page_size, reserve, resident_bytes, unreserve};

pub const COMMITS_ON_OPENING: bool = false;

const OPEN: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;

/// There are none, so any size does.
pub fn huge_page_size() -> usize {
    2 << 20
}

pub unsafe fn open(range: Range<usize>) -> bool {
    // SAFETY: this does not change what the range holds.
    range.is_empty() || unsafe { libc::mprotect(range.start as *mut c_void, range.len(), OPEN) } == 0
}

/// After any advice but one of the newest, a page may keep its contents. A new mapping replaces the old in one step, which
/// the kernel undoes if it fails.
pub unsafe fn discard(range: Range<usize>) {
    let (start, flags) = (range.start as *mut c_void, libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED);
    // SAFETY: the caller gives up the contents.
    unsafe {
        if !range.is_empty() && libc::mmap(start, range.len(), OPEN, flags, -1, 0) == libc::MAP_FAILED {
            start.write_bytes(0, range.len());
        }
    }
}

pub use self::discard as give_back;

/// The kernel takes a fault for each page that may be written.
pub fn populate(range: Range<usize>) {
    // SAFETY: the advice changes no contents.
    unsafe { libc::madvise(range.start as *mut c_void, range.len(), libc::MADV_WILLNEED) };
}

pub fn advise_huge_pages(_: Range<usize>, _wanted: bool) -> bool {
    false
}

pub fn collapse(_: Range<usize>) -> bool {
    true
}
