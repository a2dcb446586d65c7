//! `GCAllocationTick`: an event for about each 100 KiB of a kind. The runtime adds the type that it is allocating.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::events::ALLOCATIONS;
use crate::coreclr::Gc;
use crate::coreclr::trigger::Trigger;
use crate::heap::Request;
use crate::host::AllocContext;
use crate::object::Address;
use crate::space::Account;

const INTERVAL: usize = 100 << 10;

/// The bytes of each kind since its last tick. Plain counters.
#[derive(Default)]
pub struct Ticks([AtomicUsize; 3]);

impl Gc {
    /// Runs `allocate` for a listener, which also learns what any collection on the way was for.
    #[cold]
    pub fn allocate_watched(
        &self,
        context: &AllocContext,
        &Request { account, size, .. }: &Request,
        allocate: impl FnOnce() -> Option<Address>,
    ) -> Option<Address> {
        let (before, is_small) = (context.small_bytes.get(), account == Account::Small);
        let object = if is_small { allocate() } else { Trigger::LargeAllocation.run(allocate) }?;
        if ALLOCATIONS.is_shown() {
            // Small objects count by the piece, less what the last one had left.
            let granted = if is_small { (context.small_bytes.get() - before).max(0) as usize } else { size };
            let add = |before| Some(if before + granted < INTERVAL { before + granted } else { 0 });
            let counter = &self.tools.ticks.0[account as usize];
            let amount = counter.fetch_update(Relaxed, Relaxed, add).unwrap_or_default() + granted;
            if amount >= INTERVAL {
                self.runtime.events().allocated(amount, account as u32, 0, object, size);
            }
        }
        Some(object)
    }
}
