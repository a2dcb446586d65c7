//! Finding a thread's thread-local variables, from any thread.
//!
//! No call does that, so this reads musl's dynamic thread vector: a count, and then the address of each module's block.
//! `dlopen` gives every thread its blocks at once, and frees neither a block nor a vector. None lies in what musl calls
//! a thread's stack.

use std::ops::Range;

use crate::os::cpu::WORD;
use crate::os::image::Module;
use crate::os::system::arch::{HAS_LOCALS_BELOW, thread_pointer};
use crate::os::system::pages::is_readable;
use crate::os::thread::{ExitHook, current_handle};

/// PTHREAD_KEYS_MAX.
const KEYS: usize = 128;
/// Fewer than a descriptor has, but past the address of the values of the keys.
const DESCRIPTOR_WORDS: usize = 22;

pub struct ThreadLocals {
    /// Where the address of the vector is kept.
    vector: usize,
    /// The values of the keys of `pthread_setspecific`.
    pub fixed: Range<usize>,
}

impl ThreadLocals {
    /// The calling thread's.
    pub fn split_from(_stack: &mut Range<usize>) -> Self {
        let vector = if HAS_LOCALS_BELOW { thread_pointer() + WORD } else { thread_pointer() - WORD };
        Self { vector, fixed: place_of_key_values().unwrap_or_default() }
    }

    /// # Safety
    /// The thread must be alive.
    pub unsafe fn blocks_of(&self, module: &Module) -> Option<Range<usize>> {
        let (number, size) = module.thread_locals()?;
        // SAFETY: the descriptor lasts as long as its thread, and so does each vector that it has had.
        let read = |at: usize| unsafe { (at as *const usize).read_volatile() };
        let vector = read(self.vector);
        let start = (number <= read(vector)).then(|| read(vector + number * WORD))?;
        Some(start..start + size)
    }
}

/// The descriptor has their address, at an offset that is musl's to change. So it is known by what lies there.
fn place_of_key_values() -> Option<Range<usize>> {
    extern "C" fn ignore(_: *mut std::ffi::c_void) {}
    // With no value at all, any run of zeros would pass. If no key is left, the thread's exit hook has one.
    static MARK: ExitHook = ExitHook::new(ignore);
    MARK.arm();
    let values = key_values();
    // SAFETY: it reads the descriptor, and then only words that are aligned and readable.
    let read = |at: usize| unsafe { (at as *const usize).read_volatile() };
    let has_them = |place: &Range<usize>| {
        place.start.is_multiple_of(WORD)
            && is_readable(place.start)
            && is_readable(place.end - WORD)
            && place.clone().step_by(WORD).map(read).eq(values)
    };
    let words = (current_handle()..).step_by(WORD).take(DESCRIPTOR_WORDS).map(read);
    words.filter_map(|start| Some(start..start.checked_add(KEYS * WORD)?)).find(has_them)
}

/// Those of the calling thread.
pub fn key_values() -> [usize; KEYS] {
    // SAFETY: musl has a place for each key, in use or not, from when the first is made. Ours is, at the library's load.
    std::array::from_fn(|key| unsafe { libc::pthread_getspecific(key as libc::pthread_key_t) }.addr())
}

/// musl takes nothing from the size that is asked for a new thread's stack.
pub fn fixed_size() -> usize {
    0
}
