//! Memory that objects hold outside the heap, which only a collection can make the host release.
//!
//! It is released some time after the collection that finds its owner dead, so what survived a collection is
//! taken to be the least that has been held since. The counters take no lock, since a host may release memory
//! inside a pause. They only steer and guard no other memory, so all accesses are relaxed.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::Heap;
use crate::pacing::{Budget, External};
use crate::report::{Error, Result};

/// Far beyond any address space, and small enough for the pacers to multiply. What is held need have no addresses, as in a
/// file or on a graphics card, so it is the same for any target.
const MAX_HELD: u64 = 1 << 56;

#[derive(Default)]
pub(super) struct Pressure {
    held: AtomicU64,
    least_since_collection: AtomicU64,
    least_since_full: AtomicU64,
    /// About the most that has been added at once since the last collection.
    largest: AtomicU64,
    young_budget: AtomicUsize,
    /// The young budget counts as used up until the next collection.
    is_hastened: AtomicBool,
}

impl Pressure {
    pub fn held(&self) -> u64 {
        self.held.load(Relaxed)
    }

    /// The part of the young budget that what was added since the last collection has used.
    pub fn budget_used(&self) -> usize {
        let budget = self.young_budget.load(Relaxed);
        if self.is_hastened.load(Relaxed) { budget } else { Budget::share_of_outside(&self.by_age(), budget) }
    }

    fn note_fall(&self, held: u64) {
        self.least_since_collection.fetch_min(held, Relaxed);
        self.least_since_full.fetch_min(held, Relaxed);
    }

    fn young(&self) -> u64 {
        self.held.load(Relaxed).saturating_sub(self.least_since_collection.load(Relaxed))
    }

    pub fn by_age(&self) -> External {
        let old = self.least_since_full.load(Relaxed);
        External {
            young: self.young(),
            largest: self.largest.load(Relaxed),
            old,
            promoted: self.least_since_collection.load(Relaxed).saturating_sub(old),
        }
    }

    pub fn start_cycle(&self, young_budget: usize, after_full: bool) {
        let held = self.held.load(Relaxed);
        self.young_budget.store(young_budget, Relaxed);
        self.is_hastened.store(false, Relaxed);
        self.largest.store(0, Relaxed);
        self.least_since_collection.store(held, Relaxed);
        if after_full {
            self.least_since_full.store(held, Relaxed);
        }
    }
}

impl Heap {
    /// Has the next allocation that needs more memory collect, as if it were over budget.
    pub fn hasten_collection(&self) {
        self.pressure.is_hastened.store(true, Relaxed);
        // That shuts the tap.
        drop(self.state());
    }

    /// The bytes that are held outside the heap, with those that threads have had counted ahead.
    #[inline(always)]
    pub fn pressure(&self) -> u64 {
        self.pressure.held()
    }

    /// Counts `delta` more bytes as held outside the heap. It never collects or waits, and any thread may call it
    /// at any time. It returns true if the next allocation to take the slow path will collect: `retire_context`
    /// makes that the caller's next one.
    pub fn add_pressure(&self, delta: i64) -> Result<bool> {
        self.add_pressure_on_credit(delta, 0, 0)
    }

    /// The same, and changes what is counted ahead for the caller from the `old` credit to the `new`.
    pub fn add_pressure_on_credit(&self, delta: i64, old: usize, new: usize) -> Result<bool> {
        let (pressure, old, new) = (&self.pressure, old as u64, new as u64);
        let add = |held: u64| {
            let sum = held.saturating_sub(old).checked_add_signed(delta);
            sum.filter(|&sum| sum <= MAX_HELD).map(|sum| sum + new)
        };
        let before = pressure.held.fetch_update(Relaxed, Relaxed, add).map_err(|held| {
            let held = held.saturating_sub(old);
            Error::ArgumentOutOfRange(format!(
                "delta is {delta}, but {held} bytes are held, and the sum must be from 0 to {MAX_HELD}"
            ))
        })?;
        if delta < 0 {
            pressure.note_fall(add(before).unwrap_or(0));
        } else if delta as u64 > pressure.largest.load(Relaxed) {
            pressure.largest.store(delta as u64, Relaxed);
        }
        Ok(delta > 0 && pressure.budget_used() >= pressure.young_budget.load(Relaxed))
    }

    /// For the credit of a thread that leaves.
    pub fn take_back_pressure(&self, credit: usize) {
        let take = |held: u64| Some(held.saturating_sub(credit as u64));
        let (Ok(before) | Err(before)) = self.pressure.held.fetch_update(Relaxed, Relaxed, take);
        self.pressure.note_fall(before.saturating_sub(credit as u64));
    }
}
