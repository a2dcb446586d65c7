//! Reading memory that is someone else's. Nothing here allocates, so a pause may.
//!
//! An ending thread's variables are freed with no notice to the library, so every read can bear a fault. That is only for
//! such races: debuggers stop at a fault, and touching a guard page would disarm it.

use std::arch::naked_asm;
use std::ffi::c_void;
use std::ops::Range;

use windows_sys::Win32::Foundation::EXCEPTION_ACCESS_VIOLATION;
use windows_sys::Win32::System::Diagnostics::Debug::{CONTEXT, EXCEPTION_RECORD};
use windows_sys::Win32::System::Kernel::{ExceptionContinueExecution, ExceptionContinueSearch};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEMORY_BASIC_INFORMATION, PAGE_EXECUTE, PAGE_GUARD, PAGE_NOACCESS, VirtualQuery,
};

use super::mapping::{count_resident, page_size, parts};
use crate::os::cpu::WORD;

const COPIED_TOGETHER: usize = 4 << 10;

/// Copies `size` bytes, and returns false if some could not be read.
#[unsafe(naked)]
unsafe extern "C" fn try_copy(to: *mut usize, from: usize, size: usize) -> bool {
    naked_asm!(
        ".seh_proc {this}",
        ".seh_handler {give_up}, @except",
        "push rdi; .seh_pushreg rdi",
        "push rsi; .seh_pushreg rsi",
        ".seh_endprologue",
        "mov rdi, rcx; mov rsi, rdx; mov rcx, r8; mov eax, 1",
        "rep movsb",
        // An instruction that is part of no epilogue, where handlers are not called.
        "nop",
        "pop rsi; pop rdi; ret",
        ".seh_endproc",
        this = sym try_copy,
        give_up = sym give_up,
    );
}

/// Has the copy go on with nothing left to do. A jump elsewhere would be refused where shadow stacks are enforced.
extern "system" fn give_up(
    record: &EXCEPTION_RECORD,
    _: usize,
    context: &mut CONTEXT,
    _: *mut c_void,
) -> i32 {
    if record.ExceptionCode != EXCEPTION_ACCESS_VIOLATION {
        return ExceptionContinueSearch;
    }
    (context.Rcx, context.Rax) = (0, 0);
    ExceptionContinueExecution
}

/// The words at `address`, which was readable a moment ago.
pub(super) fn words_at<const COUNT: usize>(address: usize) -> Option<[usize; COUNT]> {
    let mut words = [0; COUNT];
    // SAFETY: there is room for them.
    unsafe { try_copy(words.as_mut_ptr(), address, COUNT * WORD) }.then_some(words)
}

/// The same at an address that may be any number.
pub(super) fn words_at_any<const COUNT: usize>(address: usize) -> Option<[usize; COUNT]> {
    /// Where a process can have memory.
    const ADDRESSES: Range<usize> = 64 << 10..1 << 47;
    let page = page_size();
    (ADDRESSES.contains(&address) && address.is_multiple_of(WORD)).then_some(())?;
    let pages = address / page * page..(address + COUNT * WORD).next_multiple_of(page);
    // The second question takes as long as the region is big.
    let is_readable = count_resident(pages.clone()) == Some(pages.len() / page)
        || readable_parts(pages.clone()).map(|it| it.len()).sum::<usize>() == pages.len();
    is_readable.then(|| words_at(address))?
}

pub(super) fn readable_parts(mut left: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let next = move || {
        let mut region = MEMORY_BASIC_INFORMATION::default();
        // SAFETY: any address may be asked about, and the size is the record's.
        if left.is_empty() || unsafe { VirtualQuery(left.start as _, &mut region, size_of_val(&region)) } == 0
        {
            return None;
        }
        let end = left.end.min(region.BaseAddress.addr() + region.RegionSize);
        let part = std::mem::replace(&mut left.start, end)..end;
        let is_readable =
            region.State == MEM_COMMIT && region.Protect & (PAGE_NOACCESS | PAGE_EXECUTE | PAGE_GUARD) == 0;
        Some(is_readable.then_some(part))
    };
    std::iter::from_fn(next).flatten()
}

/// Visits the address of each word in `range` that passes the `sieve`, with what that gives. Returns how many it has
/// read. It lies in `area`, a piece of someone else's private memory. Pages that cannot be read, such as guards, are left out.
///
/// # Safety
/// The pages that the area shares with its neighbours must not be guards.
#[inline]
pub unsafe fn for_each_word<T>(
    range: Range<usize>,
    area: &Range<usize>,
    sieve: impl Fn(usize) -> Option<T> + Copy,
    visit: &mut dyn FnMut(usize, T),
) -> usize {
    let (words, page) = (range.start.next_multiple_of(WORD)..range.end / WORD * WORD, page_size());
    let (mut copy, mut count) = ([0; COPIED_TOGETHER / WORD], 0);
    let scan = |readable| {
        for part in parts(readable, COPIED_TOGETHER) {
            // SAFETY: there is room for the part.
            if unsafe { try_copy(copy.as_mut_ptr(), part.start, part.len()) } {
                count += part.len() / WORD;
                for (address, &word) in part.step_by(WORD).zip(&copy) {
                    sieve(word).into_iter().for_each(|it| visit(address, it));
                }
            }
        }
    };
    if area.start.next_multiple_of(page) + page <= area.end {
        readable_parts(words).for_each(scan);
    } else {
        std::iter::once(words).for_each(scan);
    }
    count
}

/// Windows does not say which pages have been written to, and only huge pages would gain from knowing.
pub enum PageMap {}

impl PageMap {
    pub fn open() -> Option<Self> {
        None
    }

    pub fn written_bytes(&mut self, _range: Range<usize>) -> usize {
        match *self {}
    }
}
