//! When to collect generation 2.

use std::ops::RangeInclusive;

/// Below this, growth is not worth a full collection.
const MIN_GROWTH: usize = 8 << 20;
/// An old generation that does not grow may still have died, so it is looked at now and then: after this many times its
/// size has been allocated. That doubles each time that a look finds little.
const PATIENCE: RangeInclusive<usize> = 4..=64;
/// A smaller one has little memory to give back, and is looked at for its finalizers and weak references alone. That
/// disturbs the nursery too, whose size therefore counts.
const MIN_IDLE_SIZE: usize = 24 << 20;
const SMALL_PATIENCE: usize = 128;
const SMALL_INTERVAL: RangeInclusive<usize> = 128 << 20..=2 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OldVerdict {
    Wait,
    /// It will have used up its budget by the end of a concurrent cycle that starts now.
    Near,
    /// It has used up its budget.
    Grown,
    /// It has not been looked at for long.
    Stale,
}

/// The bytes that objects hold outside the heap.
#[derive(Clone, Copy, Debug, Default)]
pub struct External {
    /// Those that outlived the last full collection.
    pub old: usize,
    /// Those that have outlived a young one since.
    pub promoted: usize,
}

pub struct OldPacer {
    /// How much it may grow, as a share of what was live.
    growth_percent: usize,
    live: usize,
    /// How much the limits let it grow after the last full collection.
    headroom: usize,
    allocated_since: usize,
    /// Between the last two collections.
    last_allocated: usize,
    patience: usize,
    /// How much it grew during the last concurrent cycle.
    growth_in_cycle: Option<usize>,
}

impl OldPacer {
    /// `headroom` is how much the limits let the heap grow.
    pub fn new(growth_percent: usize, headroom: usize) -> Self {
        let mut pacer = Self {
            growth_percent,
            live: 0,
            headroom,
            allocated_since: 0,
            last_allocated: 0,
            patience: 0,
            growth_in_cycle: None,
        };
        pacer.observe_full(0, 0, headroom, false);
        pacer
    }

    pub fn growth_percent(&self) -> usize {
        self.growth_percent
    }

    pub fn set_growth_percent(&mut self, percent: usize) {
        self.growth_percent = percent;
    }

    /// Learns that the limits have changed, and leave `headroom` now that it has `size` bytes.
    pub fn set_headroom(&mut self, size: usize, headroom: usize) {
        self.headroom = size.saturating_sub(self.live) + headroom;
    }

    /// The bytes by which it may grow between two full collections.
    pub fn budget(&self) -> usize {
        let growth = self.live.max(MIN_GROWTH) / 100 * self.growth_percent;
        // Close to a limit, a failed allocation will ask for the collection soon enough.
        growth.min((self.headroom - self.headroom / 4).max(self.live / 16).max(1 << 18))
    }

    /// What outside memory adds to its size. That may first grow by the same share as the generation itself.
    pub fn weight_of(&self, external: External) -> usize {
        external.promoted.saturating_sub(external.old / 100 * self.growth_percent)
    }

    /// The bytes by which it may still grow from `size`.
    pub fn remaining(&self, size: usize) -> usize {
        (self.live + self.budget()).saturating_sub(size)
    }

    pub fn count_allocation(&mut self, bytes: usize) {
        self.allocated_since += bytes;
        self.last_allocated = bytes;
    }

    pub fn verdict(&self, size: usize, headroom: usize) -> OldVerdict {
        let interval = if size >= MIN_IDLE_SIZE || size > 4 * headroom {
            self.patience * size
        } else {
            (SMALL_PATIENCE * (size + self.last_allocated))
                .clamp(*SMALL_INTERVAL.start(), *SMALL_INTERVAL.end())
        };
        if self.remaining(size) == 0 {
            OldVerdict::Grown
        } else if size != 0 && self.allocated_since >= interval {
            OldVerdict::Stale
        } else if self.remaining(size) <= self.lead() {
            OldVerdict::Near
        } else {
            OldVerdict::Wait
        }
    }

    fn lead(&self) -> usize {
        let budget = self.budget();
        self.growth_in_cycle.map_or(budget / 3, |growth| (growth + growth / 2).clamp(budget / 8, budget / 2))
    }

    /// Whether it has run so far past its budget that a cycle under way can be waited for no longer.
    pub fn is_overrun(&self, size: usize, young_budget: usize) -> bool {
        size > self.live + self.budget() + self.budget().max(8 * young_budget)
    }

    /// Whether enough has been allocated since the last full collection to pay for another.
    pub fn has_rested(&self) -> bool {
        self.allocated_since >= 2 * self.live
    }

    pub fn live(&self) -> usize {
        self.live
    }

    pub fn observe_cycle(&mut self, growth: usize) {
        self.growth_in_cycle = Some(growth);
    }

    /// Learns from a full collection that took the old generation from `before` bytes to `live`.
    pub fn observe_full(&mut self, before: usize, live: usize, headroom: usize, was_stale: bool) {
        let found_little = was_stale && live > before - before / 4;
        self.patience =
            if found_little { (self.patience * 2).min(*PATIENCE.end()) } else { *PATIENCE.start() };
        (self.live, self.headroom, self.allocated_since) = (live, headroom, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;
    const ROOMY: usize = 1 << 40;

    fn after_full(live: usize, headroom: usize) -> OldPacer {
        let mut pacer = OldPacer::new(100, headroom);
        pacer.observe_full(live, live, headroom, false);
        pacer
    }

    #[test]
    fn the_old_generation_may_double_unless_a_limit_is_near() {
        assert_eq!(after_full(100 * MIB, ROOMY).verdict(160 * MIB, ROOMY), OldVerdict::Wait);
        assert_eq!(after_full(100 * MIB, ROOMY).verdict(199 * MIB, ROOMY), OldVerdict::Near);
        assert_eq!(after_full(100 * MIB, ROOMY).verdict(200 * MIB, ROOMY), OldVerdict::Grown);
        assert_eq!(after_full(100 * MIB, 40 * MIB).budget(), 30 * MIB);
    }

    #[test]
    fn a_generation_that_stays_alive_is_looked_at_ever_more_rarely() {
        let (size, mut allocated_between) = (100 * MIB, vec![]);
        let mut pacer = after_full(size, ROOMY);
        for _ in 0..6 {
            let mut rounds = 0;
            while pacer.verdict(size, ROOMY) == OldVerdict::Wait {
                pacer.count_allocation(size);
                rounds += 1;
            }
            allocated_between.push(rounds);
            pacer.observe_full(size, size, ROOMY, true);
        }
        assert_eq!(allocated_between, [4, 8, 16, 32, 64, 64]);
    }

    #[test]
    fn a_small_generation_is_looked_at_within_a_bounded_allocation() {
        for (size, expected) in [(24, 129), (4 * MIB, 640), (23 * MIB, 2048)] {
            let mut pacer = after_full(size, ROOMY);
            let waits = |_: &usize| {
                pacer.count_allocation(MIB);
                pacer.verdict(size, ROOMY) == OldVerdict::Wait
            };
            assert_eq!((0..10_000).take_while(waits).count() + 1, expected);
        }
    }
}
