//! Virtual memory.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::system::mapping;
pub use super::system::mapping::{huge_page_size, page_size};

/// Whether the system has no overcommit. An open page is then charged for though it is never touched, so only what is
/// about to be used should be opened, and a page that was given back must be opened again.
pub const COMMITS_ON_OPENING: bool = mapping::COMMITS_ON_OPENING;

/// Only advice hangs on it, so relaxed order serves.
static RESERVED: AtomicUsize = AtomicUsize::new(0);

/// Of a machine or a container, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryUse {
    /// It leaves out the file cache, which the kernel would drop first.
    pub in_use: u64,
    pub total: u64,
}

/// A range of addresses that is inaccessible until opened, and unmapped when dropped. It gets huge pages only where it
/// asks for them. The ranges that its methods take are page-aligned addresses inside it, and may be empty.
pub struct Reservation {
    range: Range<usize>,
}

impl Reservation {
    pub fn new(size: usize) -> Option<Self> {
        let start = mapping::reserve(size)?;
        RESERVED.fetch_add(size, Relaxed);
        mapping::advise_huge_pages(start..start + size, false);
        Some(Self { range: start..start + size })
    }

    /// The size of all that there are.
    pub fn total() -> usize {
        RESERVED.load(Relaxed)
    }

    pub fn start(&self) -> usize {
        self.range.start
    }

    /// Makes `range` readable and writable. Pages that were not open read as zero, and are not resident until they are touched.
    #[must_use]
    pub fn open(&self, range: Range<usize>) -> bool {
        // SAFETY: the range is ours.
        unsafe { mapping::open(self.checked(range)) }
    }

    /// Gives the memory of `range` back, but leaves it open and reading as zero. Other threads may read it meanwhile.
    ///
    /// # Safety
    /// The range must be open, and nothing may rely on what it holds.
    pub unsafe fn discard(&self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { mapping::discard(self.checked(range)) }
    }

    /// The same for pages that nobody uses. Where the system `COMMITS_ON_OPENING`, it closes them.
    ///
    /// # Safety
    /// Nothing may rely on what the range holds, or read it until it is open again.
    pub unsafe fn give_back(&self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { mapping::give_back(self.checked(range)) }
    }

    /// How much of `range`, which has 256 pages at most, is in memory. All of it, if the system will not say.
    pub fn resident_bytes(&self, range: Range<usize>) -> usize {
        mapping::resident_bytes(self.checked(range))
    }

    /// Has the system back `range` now, if it can, and changes nothing in it. Another thread may be giving it back.
    pub fn populate(&self, range: Range<usize>) {
        mapping::populate(self.checked(range));
    }

    /// Asks for transparent huge pages in `range`, or for none. Returns whether the system knows of them.
    pub fn advise_huge_pages(&self, range: Range<usize>, wanted: bool) -> bool {
        mapping::advise_huge_pages(self.checked(range), wanted)
    }

    /// Has the system copy `range` into huge pages now, if it can. Returns false if a later try may do better.
    pub fn collapse(&self, range: Range<usize>) -> bool {
        mapping::collapse(self.checked(range))
    }

    fn checked(&self, range: Range<usize>) -> Range<usize> {
        assert!(self.range.start <= range.start && range.end <= self.range.end);
        range
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.range.len(), Relaxed);
        // SAFETY: the mapping is ours, and whatever pointed into it belongs to our owner.
        unsafe { mapping::unreserve(self.range.clone()) };
    }
}
