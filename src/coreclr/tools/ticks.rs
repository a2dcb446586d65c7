//! `GCAllocationTick`: an event for about each 100 KiB of a kind. The runtime adds the type that it is allocating.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::coreclr::Gc;
use crate::object::Address;
use crate::space::Account;

const INTERVAL: usize = 100 << 10;

/// The bytes of each kind since its last tick. Plain counters.
#[derive(Default)]
pub struct Ticks([AtomicUsize; 3]);

impl Gc {
    /// The thread has been `granted` that many bytes, from which it has an `object` of `size`.
    #[cold]
    pub fn tick(&self, account: Account, granted: usize, object: Address, size: usize) {
        let counter = &self.tools.ticks.0[account as usize];
        let add = |before| Some(if before + granted < INTERVAL { before + granted } else { 0 });
        let amount = counter.fetch_update(Relaxed, Relaxed, add).unwrap_or_default() + granted;
        if amount >= INTERVAL {
            self.runtime.events().allocated(amount, account as u32, 0, object, size);
        }
    }
}
