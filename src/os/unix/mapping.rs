//! The calls for virtual memory that mean the same on each of these systems.

use std::ops::Range;

/// How many pages can be asked about at once.
pub const BATCH: usize = 256;

pub fn page_size() -> usize {
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub fn reserve(size: usize) -> Option<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) };
    (start != libc::MAP_FAILED).then_some(start as usize)
}

pub unsafe fn unreserve(range: Range<usize>) {
    // SAFETY: the caller gives the mapping up.
    unsafe { libc::munmap(range.start as *mut _, range.len()) };
}

/// What `mincore` says of each page. All bits are set if it will not say.
pub fn page_states(range: Range<usize>) -> [u8; BATCH] {
    let mut states = [u8::MAX; BATCH];
    let wanted = &mut states[..range.len() / page_size()];
    // SAFETY: there is a byte for each page.
    unsafe { libc::mincore(range.start as *mut _, range.len(), wanted.as_mut_ptr().cast()) };
    states
}

pub fn resident_bytes(range: Range<usize>) -> usize {
    let pages = range.len() / page_size();
    page_states(range)[..pages].iter().filter(|&state| state & 1 != 0).count() * page_size()
}
