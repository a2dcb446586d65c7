//! Windows on x64, from version 1703 of Windows 10.
//!
//! A thread that is held may own the loader's lock or that of the process's heap, so nothing that a pause calls here takes
//! either. And the loader calls `notices` with its lock held, so nothing that follows from there waits for a thread to
//! start or to end.

#[macro_use]
pub mod per_thread;

mod absent;
pub mod affinity;
mod emulated_locals;
pub mod files;
pub mod hold;
pub mod image;
mod job;
mod loaded;
pub mod locals;
pub mod machine;
pub(super) mod mapping;
mod notices;
pub mod pages;
pub(super) mod spare_stack;
pub mod spawn;
pub mod stack;
mod teb;
pub mod thread;

pub use absent::{loader, sanitizer, usage};
pub(super) use notices::are_others_killed;

/// Defines a static that has `$function` called before the constructors of a program that has the library linked in.
macro_rules! at_load {
    ($visibility:vis static $name:ident = $function:expr) => {
        // The C runtime calls these in the order of their sections' names, and a program's own are in `XCU`.
        #[used]
        #[unsafe(link_section = ".CRT$XCT")]
        $visibility static $name: extern "C" fn() = $function;
    };
}
pub(crate) use at_load;

/// Zeroes memory that is about to die, in a way that no compiler leaves out.
///
/// # Safety
/// The bytes must be the caller's to write, and a multiple of 16 that is not zero.
#[inline(always)]
pub(super) unsafe fn scrub(start: *mut u8, size: usize) {
    // SAFETY: the caller's promise. It uses no register that would have to be saved on the stack.
    unsafe {
        std::arch::asm!(
            "xorps xmm0, xmm0", "2: sub rcx, 16", "movups [rdx + rcx], xmm0", "jnz 2b",
            in("rdx") start, inout("rcx") size => _, out("xmm0") _, options(nostack),
        );
    }
}
