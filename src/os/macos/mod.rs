//! macOS from version 11, on 64-bit ARM and x64. It is written from Apple's documentation and source, and has never
//! been run.
//!
//! A thread that is held may own dyld's lock or one of malloc's, so nothing that a pause calls here takes either.

#[macro_use]
pub mod per_thread;

pub mod affinity;
mod arch;
pub mod hold;
pub mod image;
pub mod loader;
pub mod locals;
mod mach;
pub mod machine;
pub(super) mod mapping;
pub mod pages;
pub mod stack;
pub mod thread;
#[path = "../absent/usage.rs"]
pub mod usage;

pub use super::unix::{files, sanitizer, spawn};

/// Defines a static that has `$function` called when the library is loaded. Mach-O has no priorities, so a program that has
/// the library linked in may run its own constructors first.
macro_rules! at_load {
    ($visibility:vis static $name:ident = $function:expr) => {
        #[used]
        #[unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")]
        $visibility static $name: extern "C" fn() = {
            extern "C" fn on_load() {
                $crate::os::loader::find_lock();
                $function()
            }
            on_load
        };
    };
}
pub(crate) use at_load;

/// Zeroes memory that is about to die, in a way that no compiler leaves out.
///
/// # Safety
/// The bytes must be the caller's to write.
#[inline(always)]
pub(super) unsafe fn scrub(start: *mut u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::memset_s(start.cast(), size, 0, size) };
}
