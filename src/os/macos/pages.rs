//! Reading memory that is someone else's. The kernel copies it, since a page may be a guard, and an ending thread's
//! variables may be freed meanwhile. Nothing here allocates, so a pause may.

use std::ops::Range;

use libc::{KERN_INVALID_ADDRESS, KERN_PROTECTION_FAILURE, KERN_SUCCESS, kern_return_t, mach_port_t};

use super::mach::this_task;
use super::mapping::{BATCH, page_size, page_states};
use crate::os::cpu::WORD;

const MAX_PAGE_SIZE: usize = 16 << 10;

unsafe extern "C" {
    fn mach_vm_read_overwrite(
        task: mach_port_t,
        from: usize,
        size: usize,
        to: *mut u8,
        done: &mut usize,
    ) -> kern_return_t;
}

/// Fills `to` from any address, and says whether that could be read. `None` if the kernel fails for a reason of its own.
pub(super) fn try_copy(from: usize, to: &mut [u8]) -> Option<bool> {
    // SAFETY: the kernel checks the source, and there is room for that size.
    match unsafe { mach_vm_read_overwrite(this_task(), from, to.len(), to.as_mut_ptr(), &mut 0) } {
        KERN_SUCCESS => Some(true),
        KERN_INVALID_ADDRESS | KERN_PROTECTION_FAILURE => Some(false),
        _ => None,
    }
}

/// The pages of `range` that are in memory, compressed or swapped out. Reading any other would give it memory of its own.
fn pages_in_use(range: Range<usize>) -> impl Iterator<Item = usize> {
    const MINCORE_PAGED_OUT: i32 = 0x20;
    const IN_USE: i32 = libc::MINCORE_INCORE | MINCORE_PAGED_OUT;
    let page = page_size();
    (range.start & !(page - 1)..range.end).step_by(BATCH * page).flat_map(move |start| {
        let batch = start..range.end.next_multiple_of(page).min(start + BATCH * page);
        // For one page, asking takes as long as reading.
        let states = if batch.len() > page { page_states(batch.clone()) } else { [u8::MAX; BATCH] };
        batch.step_by(page).zip(states).filter(|&(_, state)| i32::from(state) & IN_USE != 0).map(|it| it.0)
    })
}

/// Visits the address of each word in `range` that passes the `sieve`, with what that gives. Returns how many it has
/// read. Pages that cannot be read, such as guards, are left out, and those never written may be.
///
/// # Safety
/// The range must be someone's private memory, or have been a moment ago.
#[inline]
pub unsafe fn for_each_word<T>(
    range: Range<usize>,
    _area: &Range<usize>,
    sieve: impl Fn(usize) -> Option<T> + Copy,
    visit: &mut dyn FnMut(usize, T),
) -> usize {
    let (words, page) = (range.start.next_multiple_of(WORD)..range.end & !(WORD - 1), page_size());
    let (mut copy, mut count) = ([[0; WORD]; MAX_PAGE_SIZE / WORD], 0);
    for start in pages_in_use(words.clone()) {
        let part = start.max(words.start)..(start + page).min(words.end);
        let copy = &mut copy[..part.len() / WORD];
        let is_read = try_copy(part.start, copy.as_flattened_mut()).unwrap_or_else(|| {
            // SAFETY: the caller's promise. A fault on a guard is better than a lost root.
            unsafe { copy.as_mut_ptr().copy_from(part.start as *const _, copy.len()) };
            true
        });
        if is_read {
            count += copy.len();
            for (address, &word) in part.step_by(WORD).zip(&*copy) {
                sieve(usize::from_ne_bytes(word)).into_iter().for_each(|it| visit(address, it));
            }
        }
    }
    count
}

/// Only huge pages would gain from knowing which pages have been written to, and macOS has none.
pub enum PageMap {}

impl PageMap {
    pub fn open() -> Option<Self> {
        None
    }

    pub fn written_bytes(&mut self, _: Range<usize>) -> usize {
        match *self {}
    }
}
