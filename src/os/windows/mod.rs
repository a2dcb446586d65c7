//! Windows on x64, from version 1703 of Windows 10.
//!
//! A thread that is held may own the loader's lock or that of the process's heap, so nothing that a pause calls here takes
//! either. And the loader calls `notices` with its lock held, so nothing that follows from there waits for a thread to
//! start or to end.

#[macro_use]
pub mod per_thread;

pub mod affinity;
mod emulated_locals;
pub mod files;
pub mod hold;
pub mod image;
mod job;
mod loaded;
/// Modules are visited without the loader's lock, so its owner may be stopped.
#[path = "../absent/loader.rs"]
pub mod loader;
pub mod locals;
pub mod machine;
pub(super) mod mapping;
mod notices;
pub mod pages;
#[path = "../absent/sanitizer.rs"]
pub mod sanitizer;
pub(super) mod spare_stack;
pub mod spawn;
pub mod stack;
mod teb;
pub mod thread;
/// A thread's time is counted in ticks that are longer than most pauses.
#[path = "../absent/usage.rs"]
pub mod usage;

pub use notices::are_others_killed;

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

/// Zeroes at least `words` below the caller's frame, and the four that it sets aside for its callees and never writes. It
/// goes down in order, as a stack probe does, so the stack grows to meet it.
#[unsafe(naked)]
pub(super) extern "C" fn wipe_below(words: usize) {
    std::arch::naked_asm!(
        "xorps xmm0, xmm0; movups [rsp + 8], xmm0; movups [rsp + 24], xmm0",
        "mov rdx, rsp",
        "2: sub rdx, 16; movups [rdx], xmm0",
        "sub rcx, 2; ja 2b",
        "ret",
    );
}
