//! How much is allocated between young collections, and how survivors age.
//!
//! A small nursery stays in cache, and a big one gives objects time to die. So it grows only while the
//! collector's work is a noticeable share of the allocation, and leaves the cache only if the survivors die soon.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Aging, Outcome};

const INITIAL_BUDGET: usize = 256 << 10;
/// Up to here the nursery is taken to stay in cache, and grows without weighing what the memory costs.
const CACHED_BUDGET: usize = 4 << 20;
/// Lasting survivors hold the budget to that for each thread, or to this for each millisecond of the pause goal.
const LASTING_BUDGET_PER_MS: usize = 1 << 20;
/// The work of a collection, as a share of what was allocated, above which the budget doubles and below which
/// it shrinks.
const GROW_ABOVE_PERMILLE: usize = 20;
const SHRINK_BELOW_PERMILLE: usize = 5;

// Costs, in bytes copied.
const COLLECTION_COST: usize = 2 << 10;
const THREAD_COST: usize = 32 << 10;
/// For waking threads by a signal at all, and for each of them.
const SIGNAL_COSTS: [usize; 2] = [48 << 10, 12 << 10];
/// This many bytes are searched for pins in the time that one is copied.
const SCANNED_PER_COPIED: usize = 16;

/// When over this share of what was allocated survives, the work is taken to grow with the budget.
const PROPORTIONAL_ABOVE_PERMILLE: usize = 125;

const DENSE_PERCENT: usize = 92;
/// When more than this share of generation 1 survives, aging only doubles the copying.
const SKIP_AGING_ABOVE_PERCENT: usize = 75;
/// The collections that then go without it. They double for as long as each new look finds the same.
const SPELLS: RangeInclusive<u32> = 16..=128;

/// What the budget may grow into.
#[derive(Clone, Copy)]
pub struct Room {
    /// The most work that a pause should do.
    pub allowance: usize,
    pub goal: Duration,
    /// The free memory that needs no page faults.
    pub warm: usize,
}

pub struct NurseryPacer {
    budget: usize,
    least: usize,
    most: usize,
    /// What the last collection copied into generation 1.
    aged: usize,
    /// Otherwise they die soon after, and a bigger nursery would spare them the copy.
    survivors_last: bool,
    is_dense: bool,
    skipping: u32,
    spell: u32,
    /// The work that has been done while the budget was too small.
    regret: usize,
}

impl NurseryPacer {
    /// A `fixed` budget of zero adapts, up to `most`.
    pub fn new(fixed: usize, most: usize) -> Self {
        let (least, most) = if fixed == 0 { (INITIAL_BUDGET.min(most), most) } else { (fixed, fixed) };
        Self {
            budget: least,
            least,
            most,
            aged: 0,
            survivors_last: false,
            is_dense: false,
            skipping: 0,
            spell: *SPELLS.start(),
            regret: 0,
        }
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn aging(&self) -> Aging {
        if self.skipping > 0 { Aging::Skipped } else { Aging::Adaptive }
    }

    /// Whether the nursery is likely to be nearly all alive, and to stay so.
    pub fn is_dense(&self) -> bool {
        self.is_dense && self.skipping > 0
    }

    /// Learns from a young collection that came after `allocated` bytes, and stopped `threads` threads.
    pub fn observe(&mut self, allocated: usize, threads: usize, room: Room, outcome: &Outcome) {
        let held = outcome.fixed.held_threads;
        let signalling = SIGNAL_COSTS[0] * held.min(1) + SIGNAL_COSTS[1] * held;
        let stopping = THREAD_COST * threads.saturating_sub(1) + signalling;
        let scanning = outcome.fixed.scanned_bytes / SCANNED_PER_COPIED;
        let overhead = COLLECTION_COST + stopping + scanning + outcome.promoted_runs;
        let (work, window) = (outcome.work(), allocated.max(self.budget));
        let permille = (work + overhead) * 1000 / window;
        let mut budget = match permille {
            ..SHRINK_BELOW_PERMILLE => self.budget - self.budget / 8,
            SHRINK_BELOW_PERMILLE..=GROW_ABOVE_PERMILLE => self.budget,
            _ => self.grown(work + overhead, room),
        };
        // A collection that ages nothing promotes what the one before it has aged, and the new survivors too.
        let fresh = if self.skipping > 0 {
            outcome.promoted_small().saturating_sub(self.aged)
        } else {
            outcome.copied_young
        };
        self.is_dense = fresh * 100 >= window * DENSE_PERCENT;
        self.observe_aging(allocated, outcome);
        if self.survivors_last && (outcome.copied() + outcome.kept_old) * 3 > work + overhead {
            // A bigger nursery would see as many of them, and miss the cache.
            let by_goal = room.goal.as_millis() as usize * LASTING_BUDGET_PER_MS;
            budget = budget.min(by_goal.max(threads.max(1) * CACHED_BUDGET));
        }
        if self.survivors_last && fresh * 1000 / window > PROPORTIONAL_ABOVE_PERMILLE {
            // Around a spell of aging, a pause copies the survivors of two budgets.
            let copies = if self.skipping == 0 || self.aged != 0 { 2 } else { 1 };
            let next_work =
                copies * fresh as u128 * work as u128 / (outcome.copied() + outcome.kept_old) as u128;
            budget = budget.min((window as u128 * room.allowance as u128 / next_work) as usize);
        }
        self.budget = budget.clamp(self.least, self.most);
    }

    fn observe_aging(&mut self, allocated: usize, outcome: &Outcome) {
        if self.skipping > 0 {
            // Once little survives any more, aging is cheap again.
            self.skipping = if outcome.promoted_small() >= allocated / 16 { self.skipping - 1 } else { 0 };
        } else if self.aged != 0 {
            self.survivors_last = outcome.promoted_small() * 100 > self.aged * SKIP_AGING_ABOVE_PERCENT;
            let skips = self.survivors_last && self.aged > allocated / 16;
            self.skipping = if skips { self.spell } else { 0 };
            self.spell = if skips { (2 * self.spell).min(*SPELLS.end()) } else { *SPELLS.start() };
        }
        self.aged = outcome.copied_young;
    }

    /// Fresh memory costs about as much as copying into it, so it is taken once as much has been lost without it.
    /// A dense nursery is promoted whole, and so is fresh memory at any size.
    fn grown(&mut self, work: usize, room: Room) -> usize {
        self.regret += work;
        let fresh = (2 * self.budget).saturating_sub(room.warm.max(self.budget));
        if self.regret < fresh && self.budget >= CACHED_BUDGET && !self.is_dense() {
            return self.budget;
        }
        self.regret = 0;
        2 * self.budget
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn room(allowance: usize) -> Room {
        Room { allowance, goal: Duration::from_secs(1), warm: 0 }
    }

    fn collect(pacer: &mut NurseryPacer, outcome: Outcome) {
        pacer.observe(pacer.budget(), 1, room(16 * MIB), &outcome);
    }

    #[test]
    fn the_budget_settles_where_work_is_under_two_percent() {
        let mut pacer = NurseryPacer::new(0, 32 * MIB);
        (0..20).for_each(|_| collect(&mut pacer, Outcome { copied_young: 60_000, ..Outcome::default() }));
        assert_eq!(pacer.budget(), 4 * MIB);
        (0..40).for_each(|_| collect(&mut pacer, Outcome::default()));
        assert!(pacer.budget() < MIB / 2);
    }

    #[test]
    fn the_budget_keeps_to_its_bounds() {
        let busy = Outcome { copied_young: 8 * MIB, ..Outcome::default() };
        for (fixed, expected) in [(0, 2 * MIB), (MIB, MIB)] {
            let mut pacer = NurseryPacer::new(fixed, 2 * MIB);
            (0..10).for_each(|_| collect(&mut pacer, busy));
            assert_eq!(pacer.budget(), expected);
        }
    }

    #[test]
    fn a_dense_nursery_doubles_though_promotion_in_place_is_cheap() {
        let mut pacer = NurseryPacer::new(0, 64 * MIB);
        for _ in 0..8 {
            let (all, aged) = (pacer.budget(), pacer.aged);
            let outcome = match pacer.aging() {
                Aging::Skipped => Outcome { kept_old: all + aged, ..Outcome::default() },
                _ => Outcome { copied_young: all, copied_old: aged, ..Outcome::default() },
            };
            pacer.observe(all, 1, room(1 << 30), &outcome);
        }
        assert_eq!(pacer.budget(), 64 * MIB);
    }

    #[test]
    fn lasting_survivors_hold_the_budget_to_what_a_pause_allows() {
        for (allowance, expected) in [(MIB, 4 * MIB), (4 * MIB, 16 * MIB), (64 * MIB, 32 * MIB)] {
            let mut pacer = NurseryPacer::new(0, 32 * MIB);
            let mut aged = 0;
            for _ in 0..40 {
                let fresh = pacer.budget() / 4;
                let copied_young = if pacer.aging() == Aging::Skipped { 0 } else { fresh };
                let copied_old = std::mem::replace(&mut aged, copied_young) + fresh - copied_young;
                let outcome = Outcome { copied_young, copied_old, ..Outcome::default() };
                pacer.observe(pacer.budget(), 1, room(allowance), &outcome);
            }
            assert_eq!(pacer.budget(), expected);
        }
    }

    #[test]
    fn the_budget_leaves_the_cache_only_if_that_can_spare_work() {
        let settled = |lasting_percent, pinned, threads| {
            let mut pacer = NurseryPacer::new(0, 32 * MIB);
            for _ in 0..200 {
                let (budget, copied_old) = (pacer.budget(), pacer.aged * lasting_percent / 100);
                let outcome = Outcome { copied_young: budget / 20, copied_old, pinned, ..Outcome::default() };
                let room = Room { goal: Duration::from_millis(4), ..room(16 * MIB) };
                pacer.observe(budget, threads, room, &outcome);
            }
            pacer.budget() / MIB
        };
        assert_eq!([settled(100, 0, 1), settled(100, 0, 2)], [4, 8]);
        assert_eq!([settled(50, 0, 1), settled(100, 200_000, 1)], [32, 32]);
    }

    #[test]
    fn aging_is_skipped_only_while_nearly_all_of_generation_one_survives() {
        let mut pacer = NurseryPacer::new(MIB, MIB);
        let survivors = |copied_young, copied_old| Outcome { copied_young, copied_old, ..Outcome::default() };
        collect(&mut pacer, survivors(MIB / 2, 0));
        collect(&mut pacer, survivors(MIB / 2, MIB / 4));
        assert_eq!(pacer.aging(), Aging::Adaptive);
        collect(&mut pacer, survivors(MIB / 2, MIB / 2));
        assert_eq!(pacer.aging(), Aging::Skipped);
        collect(&mut pacer, survivors(0, 0));
        assert_eq!(pacer.aging(), Aging::Adaptive);
    }
}
