//! What a heap remembers, from one pause to the next, of threads that come late to them.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::object::Address;

/// Signals are used once waiting for blocked threads has taken this long, beyond a tenth of all time.
const PATIENCE: Duration = Duration::from_millis(6);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    Needed,
    Fork,
    /// It gives up on a thread that is blocked.
    Idle,
}

/// The time that a heap has lost to blocked threads.
#[derive(Default)]
pub(super) struct Impatience {
    lost: Duration,
    last_loss: Option<Instant>,
}

impl Impatience {
    /// It then stays so.
    pub fn is_complete(&self) -> bool {
        self.lost >= PATIENCE
    }

    pub fn add(&mut self, waited: Duration) {
        if !self.is_complete() {
            let passed =
                self.last_loss.replace(Instant::now()).map(|last| last.elapsed()).unwrap_or_default();
            self.lost = self.lost.saturating_sub(passed / 10) + waited;
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Grip {
    #[default]
    None,
    Asked,
    Held,
    /// It was held in the last pause, and has come to no safepoint since.
    Released,
}

/// A thread's part. The cells belong to whoever has the heap's turn, and to the thread while it runs.
#[derive(Default)]
pub(super) struct Straggler {
    pub grip: Cell<Grip>,
    /// A pointer into the object that it allocated last, or null, as of this count of allocated bytes. Until its next
    /// safepoint it may store into that without the barrier.
    pub newest: Cell<(Address, i64)>,
}
