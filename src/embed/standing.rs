//! What each of the OS's threads is to the library.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;

/// The threads that have loaded the library or attached, and have not ended. A plain count.
pub(super) static HOST_COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    pub(super) static STANDING: Cell<Standing> = const { Cell::new(Standing::Stranger) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Stranger,
    Host,
    /// It is in the destructors of its keys, and may get no further call of the exit hook.
    Ending,
    /// One of the library's threads.
    Ours,
}

pub(super) fn own() -> Standing {
    STANDING.get()
}

pub(super) fn declare_ours() {
    STANDING.set(Standing::Ours);
}
