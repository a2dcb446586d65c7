//! Finding a thread's thread-local variables, from any thread.
//!
//! A thread's descriptor has the values of its pthread keys. dyld makes a key for each module, whose value is the address
//! of a block from malloc once the thread has used a variable in it.

use std::ops::Range;

use super::image::Module;
use super::pages::try_copy;
use super::thread::current_handle;
use crate::os::cpu::WORD;

/// Where the values lie in the descriptor. Apple's source says that released programs depend on it.
const VALUES: usize = 224;
/// Those that `pthread_key_create` gives out. The lower ones are the system's.
const KEYS: Range<usize> = 256..768;

pub struct ThreadLocals {
    /// The values of those keys.
    pub fixed: Range<usize>,
}

fn own_values() -> Range<usize> {
    let values = current_handle() + VALUES;
    values + KEYS.start * WORD..values + KEYS.end * WORD
}

impl ThreadLocals {
    /// The calling thread's. None of them lie in its stack.
    pub fn split_from(_stack: &mut Range<usize>) -> Self {
        Self { fixed: own_values() }
    }

    /// The block of `module`, if the thread has one. A thread that is ending frees it with no notice to the library.
    ///
    /// # Safety
    /// The thread must be alive, or have ended only a moment ago.
    pub unsafe fn blocks_of(&self, module: &Module) -> Option<Range<usize>> {
        let (key, size) = module.thread_locals().filter(|(key, _)| KEYS.contains(key))?;
        let (place, mut value) = (self.fixed.start + (key - KEYS.start) * WORD, [0; WORD]);
        let start = match try_copy(place, &mut value) {
            Some(is_copied) => is_copied.then(|| usize::from_ne_bytes(value))?,
            // SAFETY: the descriptor lasts as long as its thread.
            None => unsafe { (place as *const usize).read_volatile() },
        };
        (start != 0).then_some(start..start.checked_add(size)?)
    }
}

/// Those of the calling thread.
pub fn key_values() -> [usize; KEYS.end - KEYS.start] {
    // SAFETY: the descriptor has a word for each key.
    unsafe { (own_values().start as *const [usize; KEYS.end - KEYS.start]).read() }
}

/// macOS takes nothing from the size that is asked for a new thread's stack.
pub fn fixed_size() -> usize {
    0
}
