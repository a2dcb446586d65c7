//! Where the calling thread's stack lies. Only the part above a stack pointer is ever read, and that is committed.

use std::ops::Range;

use super::spare_stack::host_bounds;

/// The reservation of the stack that the host has the calling thread on, which may be that of a Win32 fiber.
pub fn own_bounds() -> Option<Range<usize>> {
    Some(host_bounds())
}

/// Whether a stack pointer lies in the stack that has these `bounds`.
#[inline]
pub fn holds(bounds: &Range<usize>, pointer: usize) -> bool {
    (bounds.start..=bounds.end).contains(&pointer)
}
