//! Where the calling thread's stack lies. Every stack has its addresses from the start, the first one too.

use std::ops::Range;

/// The calling thread's own stack. That of the first thread is as big as its limit was when any code first asked.
pub fn own_bounds() -> Option<Range<usize>> {
    // SAFETY: the thread is the calling one. The address is that of the stack's end.
    let (end, size) = unsafe {
        let thread = libc::pthread_self();
        (libc::pthread_get_stackaddr_np(thread).addr(), libc::pthread_get_stacksize_np(thread))
    };
    Some(end.checked_sub(size)?..end)
}

/// Whether a stack pointer lies in the stack that has these `bounds`.
#[inline]
pub fn holds(bounds: &Range<usize>, pointer: usize) -> bool {
    (bounds.start..=bounds.end).contains(&pointer)
}
