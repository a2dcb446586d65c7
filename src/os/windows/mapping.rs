//! Windows's calls for virtual memory. `Reservation` says what each must do, and passes only ranges of its own.
//!
//! These calls take a size of zero for a whole reservation or for a mistake, so none is made for an empty range.

use std::ffi::c_void;
use std::ops::Range;

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, MEM_RESET, PAGE_READWRITE, VirtualAlloc, VirtualFree,
    VirtualLock, VirtualUnlock,
};
use windows_sys::Win32::System::ProcessStatus::{K32QueryWorkingSetEx, PSAPI_WORKING_SET_EX_INFORMATION};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

pub const COMMITS_ON_OPENING: bool = true;

const PAGE_SIZE: usize = 4 << 10;
/// A process may lock a little less than its least working set, which by default is 200 KiB.
const LOCKED_TOGETHER: usize = 64 << 10;
/// Looking at a page brings it into memory, so no more than this is there only to be dropped.
const DISCARDED_TOGETHER: usize = 1 << 20;
const PAGES_ASKED_TOGETHER: usize = 32;

pub fn page_size() -> usize {
    PAGE_SIZE
}

pub fn huge_page_size() -> usize {
    2 << 20
}

fn start_of(range: &Range<usize>) -> *mut c_void {
    range.start as *mut c_void
}

pub(super) fn parts(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

pub fn reserve(size: usize) -> Option<usize> {
    // SAFETY: a new reservation at an address of the system's choice disturbs nothing. The rights are for the
    // pages that a stack grows into, and none can be used until it is committed.
    let start = unsafe { VirtualAlloc(std::ptr::null(), size, MEM_RESERVE, PAGE_READWRITE) };
    (!start.is_null()).then_some(start as usize)
}

pub unsafe fn unreserve(range: Range<usize>) {
    // SAFETY: the caller gives the reservation up.
    unsafe { VirtualFree(start_of(&range), 0, MEM_RELEASE) };
}

pub unsafe fn open(range: Range<usize>) -> bool {
    // SAFETY: pages that are committed already keep what they hold.
    range.is_empty()
        || !unsafe { VirtualAlloc(start_of(&range), range.len(), MEM_COMMIT, PAGE_READWRITE) }.is_null()
}

/// Pages that are reset either keep what they hold or read as zero, so they are zeroed first. Decommitting them for a
/// moment would make a reader fault, and committing them again could fail.
pub unsafe fn discard(range: Range<usize>) {
    for part in parts(range, DISCARDED_TOGETHER) {
        // SAFETY: the caller gives up the contents of these pages, which are open. Unlocking pages that are not locked
        // takes them out of the working set.
        unsafe {
            for page in part.clone().step_by(PAGE_SIZE).map(|page| page as *mut [u128; PAGE_SIZE / 16]) {
                if (*page).iter().any(|&bits| bits != 0) {
                    page.write_bytes(0, 1);
                }
            }
            VirtualAlloc(start_of(&part), part.len(), MEM_RESET, PAGE_READWRITE);
            VirtualUnlock(start_of(&part), part.len());
        }
    }
}

pub unsafe fn give_back(range: Range<usize>) {
    if !range.is_empty() {
        // SAFETY: the caller gives up the pages.
        unsafe { VirtualFree(start_of(&range), range.len(), MEM_DECOMMIT) };
    }
}

/// Of a few pages. Those in the working set can be read: a guard page never is there.
pub(super) fn count_resident(range: Range<usize>) -> Option<usize> {
    let mut pages = [PSAPI_WORKING_SET_EX_INFORMATION::default(); PAGES_ASKED_TOGETHER];
    let pages = &mut pages[..range.len() / PAGE_SIZE];
    pages.iter_mut().zip(range.step_by(PAGE_SIZE)).for_each(|(page, at)| page.VirtualAddress = at as _);
    // SAFETY: the size is that of the entries, in which any bits are a value. The lowest says that a page is there.
    unsafe {
        (K32QueryWorkingSetEx(GetCurrentProcess(), pages.as_mut_ptr().cast(), size_of_val(pages) as u32) != 0)
            .then(|| pages.iter().filter(|page| page.VirtualAttributes.Flags & 1 != 0).count())
    }
}

pub fn resident_bytes(range: Range<usize>) -> usize {
    let resident_in =
        |part: Range<usize>| count_resident(part.clone()).map_or(part.len(), |it| it * PAGE_SIZE);
    parts(range, PAGES_ASKED_TOGETHER * PAGE_SIZE).map(resident_in).sum()
}

/// Locking brings pages in as touching them would, but only fails on those that have been decommitted meanwhile.
pub fn populate(range: Range<usize>) {
    for part in parts(range, LOCKED_TOGETHER) {
        // SAFETY: neither changes any contents.
        unsafe {
            if VirtualLock(start_of(&part), part.len()) != 0 {
                VirtualUnlock(start_of(&part), part.len());
            }
        }
    }
}

/// Large pages take a privilege, and can never be given back.
pub fn advise_huge_pages(_range: Range<usize>, _wanted: bool) -> bool {
    false
}

pub fn collapse(_range: Range<usize>) -> bool {
    true
}
