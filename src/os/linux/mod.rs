//! Linux. What differs by processor is in `arch`, and what rests on the insides of a C library in `glibc` or `musl`.

pub mod affinity;
mod arch;
#[cfg_attr(not(target_env = "musl"), path = "glibc/mod.rs")]
#[cfg_attr(target_env = "musl", path = "musl/mod.rs")]
mod c_library;
pub mod cgroup;
mod figures;
mod futex;
pub mod hold;
pub mod image;
pub mod library;
pub mod machine;
pub(super) mod mapping;
pub mod pages;
mod signals;
pub mod stack;
pub mod thread;
pub mod usage;

pub use c_library::{loader, locals};

pub use super::unix::{files, sanitizer, spawn};

/// Defines a static that has `$function` called before the constructors of a program that has the library linked in.
macro_rules! at_load {
    ($visibility:vis static $name:ident = $function:expr) => {
        #[used]
        #[unsafe(link_section = ".init_array.00100")]
        $visibility static $name: extern "C" fn() = $function;
    };
}
pub(crate) use at_load;

/// Zeroes memory that is about to die, in a way that no compiler leaves out.
///
/// # Safety
/// The bytes must be the caller's to write.
#[inline(always)]
pub(super) unsafe fn scrub(start: *mut u8, size: usize) {
    // `explicit_bzero` may align the stack by pushing a scratch register, which may still hold an address.
    static MEMSET: unsafe extern "C" fn(*mut libc::c_void, i32, usize) -> *mut libc::c_void = libc::memset;
    // SAFETY: the caller's promise. The compiler cannot know which function it has read.
    unsafe { (&raw const MEMSET).read_volatile()(start.cast(), 0, size) };
}

fn last_error() -> i32 {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}
