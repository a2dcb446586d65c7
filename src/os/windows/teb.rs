//! The thread environment block, where Windows keeps a thread's stack bounds and its thread-local storage.
//!
//! winnt.h and winternl.h publish all these places but two. Compilers build `TLS_BLOCKS` into programs, and libraries of
//! coroutines `STACK_BOTTOM`, so neither can move.

use std::arch::asm;

/// The chain of exception handlers on the stack. Only Wine uses it on x64.
pub const HANDLERS: usize = 0x00;
pub const STACK_TOP: usize = 0x08;
/// The lowest address of the stack that is committed, above its guard page.
pub const STACK_LIMIT: usize = 0x10;
const OWN_ADDRESS: usize = 0x30;
/// Points to the addresses of the thread's blocks of thread-local variables, one for each module that has any.
pub const TLS_BLOCKS: usize = 0x58;
pub const PROCESS_BLOCK: usize = 0x60;
/// Where the stack's reservation starts.
pub const STACK_BOTTOM: usize = 0x1478;
/// The values of the first indexes of `TlsAlloc`.
pub const SLOTS: usize = 0x1480;
pub const SLOT_COUNT: usize = 64;
/// Points to those of the others, once the thread has set one.
pub const MORE_SLOTS: usize = 0x1780;
pub const MORE_SLOT_COUNT: usize = 1024;

/// The word at `OFFSET` in the calling thread's.
#[inline(always)]
pub fn word<const OFFSET: usize>() -> usize {
    let word;
    // SAFETY: the segment is that block, which is longer than any of the offsets above.
    unsafe {
        asm!("mov {}, gs:[{}]", out(reg) word, const OFFSET, options(nostack, readonly, pure, preserves_flags));
    }
    word
}

/// Of the calling thread's.
#[inline(always)]
pub fn address() -> usize {
    word::<OWN_ADDRESS>()
}
