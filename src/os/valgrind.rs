//! Reading memory conservatively without alarming Valgrind.

use super::cpu::valgrind_request;

// The numbers of Valgrind's client requests.
const IS_RUNNING: usize = 0x1001;
const CHANGE_SILENCE: usize = 0x1801;
const MAKE_DEFINED: usize = 0x4d43_0002;

/// The words at `addresses`, which may hold anything. Another thread may be writing, and then any value does.
///
/// # Safety
/// They must be aligned, and stay mapped while they are read.
pub unsafe fn any_words(addresses: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
    // SAFETY: the caller's promise.
    addresses.map(unsafe { word_reader() })
}

/// Reads one such word at each call.
///
/// # Safety
/// As above, for each address that it is given.
pub unsafe fn word_reader() -> impl Fn(usize) -> usize + Copy {
    let is_watched = request(IS_RUNNING, 0, 0) != 0;
    move |address| {
        // SAFETY: the caller's promise.
        let read = move || unsafe { (address as *const usize).read_volatile() };
        if is_watched { unnoticed(read) } else { read() }
    }
}

/// Only the copy counts as written, so Valgrind still sees the host's own mistakes.
#[cold]
pub(super) fn unnoticed(read: impl Fn() -> usize) -> usize {
    // The frame may be one that a native thread has returned from.
    request(CHANGE_SILENCE, 1, 0);
    let mut word = read();
    request(CHANGE_SILENCE, usize::MAX, 0);
    request(MAKE_DEFINED, (&raw mut word).expose_provenance(), size_of_val(&word));
    word
}

#[inline(always)]
pub(super) fn request(number: usize, first: usize, second: usize) -> usize {
    valgrind_request(&[number, first, second, 0, 0, 0])
}
