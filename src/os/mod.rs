//! Everything that the library asks of Linux.

pub mod address_space;
pub mod affinity;
pub mod allocator;
pub mod aside;
pub mod cgroup;
mod figures;
mod futex;
pub mod hold;
pub mod image;
pub mod loader;
pub mod locals;
pub mod machine;
pub mod memory;
pub mod pages;
pub mod sanitizer;
pub mod signals;
pub mod spawn;
pub mod stack;
pub mod thread;
pub mod users;
pub mod valgrind;

use std::hash::{BuildHasher, RandomState};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Locks `mutex`. Poisoning says nothing here, since a panic ends the process.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits on `changed` for as long as `condition` holds.
pub fn wait_while<'a, T>(
    changed: &Condvar,
    mut guard: MutexGuard<'a, T>,
    condition: impl Fn(&T) -> bool,
) -> MutexGuard<'a, T> {
    while condition(&guard) {
        guard = changed.wait(guard).unwrap_or_else(PoisonError::into_inner);
    }
    guard
}

/// How often a thread looks again before it sleeps. The loom models, which try every order, make that once.
pub const fn spins(usual: u32) -> u32 {
    usual
}

/// Locks of any kind that are held across a fork, so that the child inherits none from a thread that is gone.
pub type Held<'a> = Box<dyn Guard + 'a>;

pub trait Guard {}
impl<T> Guard for T {}

/// Runs aside, since asking the kernel for randomness is a cancellation point.
pub fn random_seed() -> u64 {
    aside::aside(|| RandomState::new().hash_one(()))
}

fn last_error() -> i32 {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}
