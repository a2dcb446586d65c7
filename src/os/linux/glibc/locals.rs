//! Finding a thread's thread-local variables, from any thread.
//!
//! No call does that, so this reads glibc's dynamic thread vector, as debuggers do. It has an entry for each module:
//! the address of its block, and what to free. Blocks that need no freeing lie together, beside the thread's
//! descriptor: at the top of its stack, unless it is the first thread. The others come from malloc at their first use.

use std::ops::Range;

use crate::os::cpu::WORD;
use crate::os::image::{Module, for_each_module};
use crate::os::system::arch::{HAS_LOCALS_BELOW, thread_pointer};
use crate::os::system::pages::is_readable;
use crate::os::thread::current_handle;
use crate::os::valgrind::any_words;

/// The part of the descriptor up to the values of the first 32 keys of `pthread_setspecific`.
const DESCRIPTOR_BYTES: usize = 192 * WORD;
/// What glibc leaves beyond the fixed blocks, for libraries that are loaded later. They may get no entry.
const SURPLUS_BYTES: usize = 1664;
const UNALLOCATED: usize = usize::MAX;

pub struct ThreadLocals {
    /// Where the address of the vector is kept.
    vector: usize,
    /// The descriptor and the blocks beside it.
    pub fixed: Range<usize>,
}

impl ThreadLocals {
    /// The calling thread's. If they are at the top of its `stack`, that part is taken off.
    pub fn split_from(stack: &mut Range<usize>) -> Self {
        let descriptor = current_handle();
        let vector = thread_pointer() + if HAS_LOCALS_BELOW { WORD } else { 0 };
        let mut locals = Self { vector, fixed: descriptor..descriptor + DESCRIPTOR_BYTES };
        for_each_module(|module| {
            // SAFETY: the thread is the calling one.
            if let Some((block, false)) = unsafe { locals.entry(module) } {
                locals.fixed = locals.fixed.start.min(block.start)..locals.fixed.end.max(block.end);
            }
        });
        let fixed = &mut locals.fixed;
        if stack.contains(&fixed.start) {
            fixed.end = std::mem::replace(&mut stack.end, fixed.start & !(WORD - 1));
        } else {
            let is_mapped = |address: usize| is_readable(address & !(WORD - 1));
            let surplus = (0..=SURPLUS_BYTES).rev().step_by(64);
            // A static program has less.
            if HAS_LOCALS_BELOW {
                fixed.start =
                    surplus.map(|it| fixed.start - it).find(|&it| is_mapped(it)).unwrap_or(fixed.start);
            } else {
                fixed.end =
                    surplus.map(|it| fixed.end + it).find(|&it| is_mapped(it - 1)).unwrap_or(fixed.end);
            }
        }
        locals
    }

    /// The block of `module`, if the thread has one that came from malloc. After a
    /// `dlclose`, it may be an old one of another module's.
    ///
    /// # Safety
    /// The thread must be alive.
    pub unsafe fn blocks_of(&self, module: &Module) -> Option<Range<usize>> {
        // SAFETY: the caller's promise.
        let (block, is_from_malloc) = unsafe { self.entry(module) }?;
        (is_from_malloc && [block.start, block.end - 1].iter().all(|&end| is_readable(end & !(WORD - 1))))
            .then_some(block)
    }

    /// # Safety
    /// The thread must be alive.
    unsafe fn entry(&self, module: &Module) -> Option<(Range<usize>, bool)> {
        let (number, size) = module.thread_locals()?;
        // SAFETY: the descriptor and the vector last as long as their thread. If that is in native mode it may be
        // moving the vector, whose old memory malloc then keeps.
        let read = |at: usize| unsafe { (at as *const usize).read_volatile() };
        let vector = read(self.vector);
        // The length comes before the first entry.
        let entry = (number <= read(vector - 2 * WORD)).then_some(vector + 2 * WORD * number)?;
        let start = Some(read(entry)).filter(|&start| start != 0 && start != UNALLOCATED)?;
        Some((start..start.checked_add(size)?, read(entry + WORD) != 0))
    }
}

/// The part of the calling thread's descriptor that has the values of its keys.
pub fn key_values() -> [usize; DESCRIPTOR_BYTES / WORD] {
    // SAFETY: the descriptor is aligned, and is bigger than this.
    let mut words = unsafe { any_words((current_handle()..).step_by(WORD)) };
    std::array::from_fn(|_| words.next().unwrap_or(0))
}

/// At most what the C library takes from each new thread's stack for these variables.
pub fn fixed_size() -> usize {
    let mut size = DESCRIPTOR_BYTES + SURPLUS_BYTES;
    for_each_module(|module| size += module.thread_locals().map_or(0, |(_, size)| size));
    size
}
