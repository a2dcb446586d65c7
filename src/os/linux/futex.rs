//! Sleeping on a word, which unlike a lock is safe in a signal handler.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// Sleeps if `word` holds `expected`. It may wake for no reason.
pub fn wait(word: &AtomicU32, expected: u32) {
    wait_at(word.as_ptr().addr(), expected, None);
}

/// The same at any address. Returns the error, if there was one.
pub fn wait_at(address: usize, expected: u32, timeout: Option<Duration>) -> Option<i32> {
    // This call takes two words, however wide the C library's `time_t` is.
    let timeout = timeout.map(|it| [it.as_secs() as usize, it.subsec_nanos() as usize]);
    let timeout = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel checks the address, and only reads there.
    let has_failed = unsafe { libc::syscall(libc::SYS_futex, address, operation, expected, timeout) } != 0;
    has_failed.then(super::last_error)
}

pub fn wake_all(word: &AtomicU32) {
    // SAFETY: waking touches no memory.
    unsafe {
        libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, i32::MAX)
    };
}
