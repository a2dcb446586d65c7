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
pub mod allocator;
pub mod aside;
pub mod cpu;
pub mod memory;
pub mod rank;
mod sync;
pub mod users;
pub mod valgrind;
pub mod wipe;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
#[cfg(unix)]
mod unix;

use std::hash::{BuildHasher, RandomState};

pub use sync::{Bell, Guard, Held, Lock, apart, lock};
pub use system::*;
#[cfg(unix)]
use unix::spare_stack;

/// How often a thread looks again before it sleeps. The loom models, which try every order, make that once.
pub const fn spins(usual: u32) -> u32 {
    usual
}

/// Runs aside, since asking the kernel for randomness is a cancellation point.
pub fn random_seed() -> u64 {
    aside::aside(|| RandomState::new().hash_one(()))
}
