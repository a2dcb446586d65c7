//! Where the calling thread's stack lies.
//!
//! A stack that the C library made has fixed bounds. The process's first stack grows for as long as a limit that can
//! change allows, and other mappings may lie within that limit, so only the kernel knows how far down it reaches.
//! glibc reports that limit, and musl the part that is mapped so far.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::thread::current_id;
use crate::os::aside::host_stack_pointer;
use crate::os::memory::page_size;

/// The first stack is known to reach this far down. It never shrinks, so relaxed order serves.
static DEEPEST: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The calling thread's own stack. That of the first thread is given as empty, so ask `holds` what lies in it.
pub fn own_bounds() -> Option<Range<usize>> {
    let first = first_top()..first_top();
    // In the child of a fork, any thread may have become the leader. And the leader may be on a fiber.
    let is_leader = current_id() == std::process::id() as i32;
    if is_leader && holds(&first, host_stack_pointer()) {
        return Some(first);
    }
    let told = ask_the_c_library();
    if is_leader && told.as_ref().is_none_or(|told| told.contains(&first.end) || holds(&first, told.end - 1))
    {
        Some(first)
    } else {
        told
    }
}

/// Whether a stack pointer lies in the stack that has these `bounds`.
#[inline]
pub fn holds(bounds: &Range<usize>, pointer: usize) -> bool {
    pointer <= bounds.end
        && (bounds.start <= pointer
            || bounds.is_empty() && bounds.end == first_top() && first_reaches(pointer))
}

/// Above every frame of the first stack: the kernel puts these bytes next to the arguments' text.
pub fn first_top() -> usize {
    // SAFETY: getauxval has no preconditions.
    unsafe { libc::getauxval(libc::AT_RANDOM) as usize & !(size_of::<usize>() - 1) }
}

/// The kernel keeps a gap below a growing stack, so all that is mapped from its top down to there is stack.
fn first_reaches(pointer: usize) -> bool {
    if pointer >= DEEPEST.load(Relaxed) {
        return true;
    }
    let (page, mut residence) = (page_size(), [0u8; 128]);
    let mut known = DEEPEST.load(Relaxed).min(first_top() & !(page - 1));
    while pointer < known {
        let next = known.saturating_sub(residence.len() * page).max(pointer & !(page - 1));
        // SAFETY: there is a byte for each page. The call fails if any of them is not mapped.
        if unsafe { libc::mincore(next as *mut _, known - next, residence.as_mut_ptr()) } != 0 {
            return false;
        }
        known = next;
    }
    DEEPEST.fetch_min(known, Relaxed);
    true
}

fn ask_the_c_library() -> Option<Range<usize>> {
    let mut attributes = MaybeUninit::uninit();
    let (mut low, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after pthread_getattr_np has initialised them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(low as usize..low as usize + size)
}
