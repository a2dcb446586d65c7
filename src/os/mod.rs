//! Everything that the library asks of the operating system. A refusal comes back as a value, for the caller to report.
//!
//! Memory is a *reservation* of addresses, of which parts are *opened* and *discarded* (`memory`). The library's own
//! records come from malloc, with a *reserve* for the calls that cannot fail (`allocator`). Heavy work runs *aside*, on a
//! stack of the library's and with cancellation off, since a host's stack may be tiny. Each lock has a *rank*, and is
//! taken only after those of lower ranks (`rank`). Of the loaded *modules*, `users` picks those that use the library.
//!
//! Those are the same everywhere. Each system has a folder for the rest, which offers the same names:
//!
//! | Name | What it offers | A pause may call |
//! |---|---|---|
//! | `affinity` | The CPUs that the process may use, and binding a thread to some | |
//! | `at_load!` | A call before the program's own constructors | |
//! | `files` | Paths from C, private files, and a lock that keeps out other writers but no reader | |
//! | `hold` | *Holding* a thread that is blocked in the kernel outside the library, with its registers | All |
//! | `image` | The modules, their global variables, and what `users` asks of them. One stays loaded during its visit. | All |
//! | `loader` | The owner of any lock that such a visit takes, who must not be stopped | `is_locked_by` |
//! | `locals` | Where another thread's thread-local variables lie | `blocks_of` |
//! | `machine` | The memory and the CPUs of the machine, and the limits of a container | `memory_use` |
//! | `mapping` | The calls behind `memory`, and whether opening commits | All |
//! | `pages` | Reading someone else's memory around its guards, and which pages have been written to | All |
//! | `sanitizer` | Where AddressSanitizer has moved local variables | `frame_at` |
//! | `scrub` or `wipe_below` | Zeroing the stack for `wipe`, in a way that no compiler leaves out | All |
//! | `spare_stack` | A stack to run aside on | |
//! | `spawn` | The library's own threads | |
//! | `stack` | The bounds of the calling thread's stack | `holds` |
//! | `thread` | A thread's identity, a sign of its end, and calls at its exit, at a fork and at the process's exit | `LifeSign` |
//! | `usage` | What the kernel has counted for a thread, if it says | All |
//!
//! What a pause may call neither allocates nor needs a lock that a held thread can have.

// It comes first, since Windows has a `thread_local!` of its own.
#[macro_use]
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
#[cfg(unix)]
mod unix;

pub mod address_space;
pub mod allocator;
pub mod aside;
pub mod cpu;
mod hashing;
pub mod memory;
pub mod rank;
mod shield;
mod sync;
pub mod users;
pub mod valgrind;
pub mod wipe;

use std::time::Duration;

pub use hashing::{HashMap, HashSet, random_seed};
pub use sync::{Bell, Guard, Held, Lock, apart, lock};
pub use system::*;
#[cfg(unix)]
use unix::spare_stack;

/// How much longer than it was asked to a short sleep lasts, even on an idle machine.
pub const SLEEP_GRAIN: Duration = Duration::from_millis(if cfg!(windows) { 16 } else { 0 });

/// How to read an address from which a module's `bias` has been taken.
pub const UNBIASED: &str = if cfg!(windows) { "from its image base" } else { "as nm shows it" };

/// For what may run as the process exits. `None` if the lock's owner has been killed for that, as Windows does.
pub fn lock_unless_orphaned<T, const RANK: u8>(wanted: &Lock<T, RANK>) -> Option<Guard<'_, T>> {
    if are_others_killed() { wanted.try_lock() } else { Some(lock(wanted)) }
}

/// Whether the process is exiting, and has killed all other threads wherever they were. Only Windows does that.
#[cfg(not(windows))]
pub fn are_others_killed() -> bool {
    false
}

/// How often a thread looks again before it sleeps. The loom models, which try every order, make that once.
pub const fn spins(usual: u32) -> u32 {
    usual
}
