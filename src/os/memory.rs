//! Virtual memory.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::last_error;
use super::valgrind::unnoticed;

/// Only advice hangs on it, so relaxed order serves.
static RESERVED: AtomicUsize = AtomicUsize::new(0);

pub fn page_size() -> usize {
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// What one page of page table covers: 2 MiB with pages of 4 KiB, but 512 MiB with those of 64 KiB.
pub fn huge_page_size() -> usize {
    page_size() / size_of::<usize>() * page_size()
}

/// How much `ulimit -d` lets the process open.
pub fn writable_limit() -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is a valid place to write to.
    let known = unsafe { libc::getrlimit(libc::RLIMIT_DATA, &mut limit) } == 0;
    (known && limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
}

/// A range of addresses that is inaccessible until opened, and unmapped when dropped. It gets huge pages only where it
/// asks for them. The ranges that its methods take are page-aligned addresses inside it.
pub struct Reservation {
    range: Range<usize>,
}

impl Reservation {
    pub fn new(size: usize) -> Option<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return None;
        }
        RESERVED.fetch_add(size, Relaxed);
        let reservation = Self { range: start as usize..start as usize + size };
        reservation.advise_huge_pages(reservation.range.clone(), false);
        Some(reservation)
    }

    /// The size of all that there are.
    pub fn total() -> usize {
        RESERVED.load(Relaxed)
    }

    pub fn start(&self) -> usize {
        self.range.start
    }

    /// Makes `range` readable and writable. Its pages read as zero and cost nothing until they are touched.
    #[must_use]
    pub fn open(&self, range: Range<usize>) -> bool {
        let (start, page) = (self.check(&range), page_size());
        // SAFETY: the range is ours, and none of this changes what it holds. Unlike glibc's, this msync cannot be
        // cancelled, and it only fails on locked memory. Under mlockall, opening would otherwise fill every page.
        unsafe {
            let sync = || libc::syscall(libc::SYS_msync, start, page, libc::MS_INVALIDATE) as usize;
            if unnoticed(sync) != 0 && last_error() == libc::EBUSY {
                libc::mlock2(start, range.len(), libc::MLOCK_ONFAULT);
            }
            libc::mprotect(start, range.len(), libc::PROT_READ | libc::PROT_WRITE) == 0
        }
    }

    /// Gives the pages of `range` back, and leaves it reading as zero.
    ///
    /// # Safety
    /// The range must be open, and nothing may rely on what it holds.
    pub unsafe fn discard(&self, range: Range<usize>) {
        let start = self.check(&range);
        // SAFETY: the caller gives up the contents.
        unsafe {
            let drop_pages = || libc::madvise(start, range.len(), libc::MADV_DONTNEED) == 0;
            let drop_locked = || {
                let is_dropped = libc::munlock(start, range.len()) == 0 && drop_pages();
                libc::mlock2(start, range.len(), libc::MLOCK_ONFAULT);
                is_dropped
            };
            let is_dropped = drop_pages() || last_error() == libc::EINVAL && drop_locked();
            if !is_dropped {
                start.write_bytes(0, range.len());
            }
        }
    }

    /// How much of `range`, which has 256 pages at most, is in memory. All of it, if the kernel will not say.
    pub fn resident_bytes(&self, range: Range<usize>) -> usize {
        let pages = &mut [1u8; 256][..range.len() / page_size()];
        // SAFETY: there is a byte for each page.
        unsafe { libc::mincore(self.check(&range), range.len(), pages.as_mut_ptr()) };
        pages.iter().filter(|&page| page & 1 != 0).count() * page_size()
    }

    /// Has the kernel back an open `range` now, if it can, and changes nothing in it.
    pub fn populate(&self, range: Range<usize>) {
        // SAFETY: the range is ours, and this advice does not change its contents.
        unsafe { libc::madvise(self.check(&range), range.len(), libc::MADV_POPULATE_WRITE) };
    }

    /// Asks for transparent huge pages in `range`, or for none. Returns whether the kernel knows of them.
    pub fn advise_huge_pages(&self, range: Range<usize>, wanted: bool) -> bool {
        let advice = if wanted { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
        // SAFETY: the range is ours, and this advice does not change its contents.
        unsafe { libc::madvise(self.check(&range), range.len(), advice) == 0 }
    }

    /// Has the kernel copy `range` into huge pages now, which it can from Linux 6.1 on.
    pub fn collapse(&self, range: Range<usize>) {
        // SAFETY: the range is ours, and this advice does not change its contents.
        unsafe { libc::madvise(self.check(&range), range.len(), libc::MADV_COLLAPSE) };
    }

    fn check(&self, range: &Range<usize>) -> *mut c_void {
        assert!(self.range.start <= range.start && range.end <= self.range.end);
        range.start as *mut c_void
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.range.len(), Relaxed);
        // SAFETY: the mapping is ours, and whatever pointed into it belongs to our owner.
        unsafe { libc::munmap(self.range.start as *mut c_void, self.range.len()) };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_size_of_a_huge_page_is_the_kernels() {
        let path = std::path::Path::new("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
        match crate::os::figures::word(path, 0) {
            Some(size) => assert_eq!(super::huge_page_size(), size),
            None => eprintln!("skipped: this kernel has no transparent huge pages"),
        }
    }
}
