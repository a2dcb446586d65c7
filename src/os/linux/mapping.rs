//! The kernel's calls for virtual memory. `Reservation` says what each must do, and passes only ranges of its own.

use std::ffi::c_void;
use std::ops::Range;

use super::last_error;
pub use crate::os::unix::mapping::{page_size, reserve, resident_bytes, unreserve};
use crate::os::valgrind::unnoticed;

pub const COMMITS_ON_OPENING: bool = false;

/// What one page of page table covers: 2 MiB with pages of 4 KiB, but 512 MiB with those of 64 KiB.
pub fn huge_page_size() -> usize {
    page_size() / size_of::<u64>() * page_size()
}

fn start_of(range: &Range<usize>) -> *mut c_void {
    range.start as *mut c_void
}

pub unsafe fn open(range: Range<usize>) -> bool {
    let (start, page) = (start_of(&range), page_size());
    // SAFETY: none of this changes what the range holds. Unlike glibc's, this msync cannot be cancelled, and it only
    // fails on locked memory. Under mlockall, opening would otherwise fill every page.
    unsafe {
        let sync = || libc::syscall(libc::SYS_msync, start, page, libc::MS_INVALIDATE) as usize;
        if unnoticed(sync) != 0 && last_error() == libc::EBUSY {
            libc::mlock2(start, range.len(), libc::MLOCK_ONFAULT);
        }
        libc::mprotect(start, range.len(), libc::PROT_READ | libc::PROT_WRITE) == 0
    }
}

pub unsafe fn discard(range: Range<usize>) {
    let start = start_of(&range);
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

pub use self::discard as give_back;

fn advise(range: Range<usize>, advice: libc::c_int) -> bool {
    // SAFETY: the advice given below changes no contents.
    unsafe { libc::madvise(start_of(&range), range.len(), advice) == 0 }
}

pub fn populate(range: Range<usize>) {
    advise(range, libc::MADV_POPULATE_WRITE);
}

pub fn advise_huge_pages(range: Range<usize>, wanted: bool) -> bool {
    advise(range, if wanted { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE })
}

/// The kernel can from Linux 6.1 on, but not while it is busy with one of the pages.
pub fn collapse(range: Range<usize>) -> bool {
    const MADV_COLLAPSE: libc::c_int = 25;
    advise(range, MADV_COLLAPSE) || std::io::Error::last_os_error().raw_os_error() != Some(libc::EAGAIN)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_size_of_a_huge_page_is_the_kernels() {
        let path = std::path::Path::new("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
        match super::super::figures::word::<usize>(path, 0) {
            Some(size) => assert_eq!(super::huge_page_size(), size),
            None => eprintln!("skipped: this kernel has no transparent huge pages"),
        }
    }
}
