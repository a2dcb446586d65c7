//! Everything that the library asks of Linux and glibc. A refusal comes back as a value, for the caller to report.
//!
//! Memory is a *reservation* of addresses, of which parts are *opened* and *discarded* (`memory`). The library's own
//! records come from malloc, with a *reserve* for the calls that cannot fail (`allocator`). Heavy work runs *aside*, on a
//! stack of the library's and with cancellation off, since a host's stack may be tiny.
//!
//! Each lock has a *rank*, and is taken only after those of lower ranks (`rank`). A thread that is blocked in the kernel
//! can be *held* there by a signal (`hold`). To find global variables, `image` reads the loaded *modules*, `users` picks
//! those that use the library, and `locals` finds each thread's own. Only `signals`, `locals` and `loader` rest on
//! glibc's insides.

pub mod address_space;
pub mod affinity;
pub mod allocator;
pub mod aside;
pub mod cgroup;
mod figures;
mod futex;
pub mod hold;
pub mod image;
pub mod library;
pub mod loader;
pub mod locals;
pub mod machine;
pub mod memory;
pub mod pages;
pub mod rank;
pub mod sanitizer;
pub mod signals;
pub mod spawn;
pub mod stack;
mod sync;
pub mod thread;
pub mod usage;
pub mod users;
pub mod valgrind;
pub mod wipe;

use std::hash::{BuildHasher, RandomState};

pub use sync::{Bell, Guard, Held, Lock, apart, lock};

/// How often a thread looks again before it sleeps. The loom models, which try every order, make that once.
pub const fn spins(usual: u32) -> u32 {
    usual
}

/// Has the code that follows start a cache line. Otherwise a hot loop's speed changes by a fifth with the length of
/// unrelated functions.
#[inline(always)]
pub fn align_code() {
    // SAFETY: the padding is instructions that do nothing.
    unsafe { std::arch::asm!(".p2align 6", options(nomem, nostack, preserves_flags)) };
}

/// Runs aside, since asking the kernel for randomness is a cancellation point.
pub fn random_seed() -> u64 {
    aside::aside(|| RandomState::new().hash_one(()))
}

fn last_error() -> i32 {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}
