//! When to collect generation 2.

use std::ops::RangeInclusive;

use crate::space::REGION_SIZE;

/// An old generation that does not grow may still have died, so it is looked at now and then: after this many times its
/// size has been allocated. That doubles each time that a look finds little.
const PATIENCE: RangeInclusive<u64> = 4..=64;
/// In bytes: a smaller one has little memory to give back, and is looked at for its finalizers and weak references alone. That
/// disturbs the nursery too, whose size therefore counts.
const MIN_IDLE_SIZE: usize = 24 << 20;
const SMALL_PATIENCE: u64 = 128;
const SMALL_INTERVAL: RangeInclusive<u64> = 128 << 20..=2 << 30;
/// Each full collection takes this part off the crest.
const FADING_PART: usize = 4;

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

/// Sizes are in bytes.
pub struct OldPacer {
    live: usize,
    /// The most that has been alive lately, while it went on filling its room.
    crest: usize,
    /// How much it may grow, and how much the limits let it after the last full collection.
    room: usize,
    headroom: usize,
    /// The share of its growth that the last full collection found alive.
    survival: f64,
    allocated_since: u64,
    patience: u64,
    /// Its size when the last cycle began, which the one before may have left over its budget.
    size_at_start: usize,
    /// How much it grew during the last concurrent cycle.
    growth_in_cycle: Option<usize>,
    /// Whether a thread marks beside the program.
    has_marker: bool,
}

impl OldPacer {
    /// `headroom` is how much the limits let the heap grow.
    pub fn new(headroom: usize, has_marker: bool) -> Self {
        let [live, crest, room, size_at_start] = [0; 4];
        let (survival, allocated_since, patience) = (1.0, 0, *PATIENCE.start());
        Self {
            live,
            crest,
            room,
            headroom,
            survival,
            allocated_since,
            patience,
            size_at_start,
            growth_in_cycle: None,
            has_marker,
        }
    }

    pub fn set_room(&mut self, room: usize) {
        self.room = room;
    }

    /// Learns that the limits have changed, and leave `headroom` now that it has `size` bytes.
    pub fn set_headroom(&mut self, size: usize, headroom: usize) {
        self.headroom = size.saturating_sub(self.live) + headroom;
    }

    /// The most room that the limits allow. A quarter is left for the young generations, but close to a limit, a failed
    /// allocation will ask for the collection soon enough.
    pub fn ceiling(&self) -> usize {
        (self.headroom - self.headroom / 4).max(self.live / 16).max(4 * REGION_SIZE)
    }

    /// The bytes by which it may grow between two full collections.
    pub fn budget(&self) -> usize {
        self.room.min(self.ceiling())
    }

    /// What the next full collection is likely to find.
    pub fn likely_live(&self) -> usize {
        self.live + self.likely_growth()
    }

    /// How much more that is than the last one found.
    pub fn likely_growth(&self) -> usize {
        (self.survival * self.budget() as f64) as usize
    }

    /// The share of what has been allocated since the last one that has taken it to `size`.
    pub fn share_promoted(&self, size: usize) -> f64 {
        (size.saturating_sub(self.live) as f64 / self.allocated_since.max(1) as f64).min(1.0)
    }

    /// The bytes by which it may still grow from `size`.
    pub fn remaining(&self, size: usize) -> usize {
        (self.live + self.budget()).saturating_sub(size)
    }

    pub fn count_allocation(&mut self, bytes: usize) {
        self.allocated_since += bytes as u64;
    }

    /// For a collection that comes after `spent` bytes, which have not been counted yet.
    pub fn verdict(&self, size: usize, headroom: usize, spent: usize) -> OldVerdict {
        let interval = if size >= MIN_IDLE_SIZE || size > headroom.saturating_mul(4) {
            self.patience * size as u64
        } else {
            (SMALL_PATIENCE * (size + spent) as u64).clamp(*SMALL_INTERVAL.start(), *SMALL_INTERVAL.end())
        };
        if self.remaining(size) == 0 {
            OldVerdict::Grown
        } else if size != 0 && self.allocated_since + spent as u64 >= interval {
            OldVerdict::Stale
        } else if self.remaining(size) <= self.lead() {
            OldVerdict::Near
        } else {
            OldVerdict::Wait
        }
    }

    /// Half as much again as the last cycle needed, since none is like the next. The longer a cycle lasts, the more it marks
    /// that dies or changes, which pays only if another CPU does the marking.
    fn lead(&self) -> usize {
        let budget = self.budget();
        let lead = self.growth_in_cycle.map_or(budget / 3, |growth| growth + growth / 2);
        lead.clamp(budget / 8, if self.has_marker { budget / 2 } else { budget / 4 })
    }

    /// The bytes by which it may grow from `size` while a cycle is under way: past its budget by as much again.
    pub fn leeway(&self, size: usize, young_budget: usize) -> usize {
        let beyond = self.budget().max(young_budget.saturating_mul(8));
        self.size_at_start.max(self.live + self.budget()).saturating_add(beyond).saturating_sub(size)
    }

    /// Whether enough has been allocated since the last full collection to pay for another.
    pub fn has_rested(&self) -> bool {
        self.allocated_since >= 2 * self.live as u64
    }

    pub fn live(&self) -> usize {
        self.live
    }

    pub fn crest(&self) -> usize {
        self.crest
    }

    pub fn begin_cycle(&mut self, size: usize) {
        self.size_at_start = size;
    }

    pub fn observe_cycle(&mut self, growth: usize) {
        self.growth_in_cycle = Some(growth);
    }

    /// Learns from a full collection that took the old generation from `before` bytes to `live`, and came of that `verdict`.
    pub fn observe_full(&mut self, before: usize, live: usize, headroom: usize, verdict: OldVerdict) {
        let has_filled_room = matches!(verdict, OldVerdict::Near | OldVerdict::Grown);
        self.crest = if has_filled_room { self.live.max(self.crest - self.crest / FADING_PART) } else { 0 };
        if before > self.live + self.budget() / 2 {
            self.survival = (live.saturating_sub(self.live) as f64 / (before - self.live) as f64).min(1.0);
        }
        let found_little = verdict == OldVerdict::Stale && live > before - before / 4;
        self.patience =
            if found_little { (self.patience * 2).min(*PATIENCE.end()) } else { *PATIENCE.start() };
        (self.live, self.headroom, self.allocated_since) = (live, headroom, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;
    const ROOMY: usize = isize::MAX as usize;

    fn after_full(live: usize, headroom: usize) -> OldPacer {
        let mut pacer = OldPacer::new(headroom, true);
        pacer.set_room(live.max(8 * MIB));
        pacer.observe_full(live, live, headroom, OldVerdict::Grown);
        pacer
    }

    #[test]
    fn the_old_generation_may_use_its_room_unless_a_limit_is_near() {
        assert_eq!(after_full(100 * MIB, ROOMY).verdict(160 * MIB, ROOMY, 0), OldVerdict::Wait);
        assert_eq!(after_full(100 * MIB, ROOMY).verdict(199 * MIB, ROOMY, 0), OldVerdict::Near);
        assert_eq!(after_full(100 * MIB, ROOMY).verdict(200 * MIB, ROOMY, 0), OldVerdict::Grown);
        assert_eq!(after_full(100 * MIB, 40 * MIB).budget(), 30 * MIB);
    }

    #[test]
    fn a_cycle_starts_later_with_no_thread_to_mark() {
        let mut pacer = OldPacer { has_marker: false, ..after_full(100 * MIB, ROOMY) };
        pacer.observe_cycle(40 * MIB);
        let verdicts = |pacer: &OldPacer| [151, 174, 176].map(|size| pacer.verdict(size * MIB, ROOMY, 0));
        assert_eq!(verdicts(&pacer), [OldVerdict::Wait, OldVerdict::Wait, OldVerdict::Near]);
        assert_eq!(verdicts(&OldPacer { has_marker: true, ..pacer }), [OldVerdict::Near; 3]);
    }

    #[test]
    fn the_crest_fades_while_the_room_is_filled_and_ends_when_it_is_not() {
        let mut pacer = after_full(64 * MIB, ROOMY);
        let verdicts = [OldVerdict::Grown, OldVerdict::Near, OldVerdict::Grown, OldVerdict::Stale];
        let crests = verdicts.map(|verdict| {
            pacer.observe_full(128 * MIB, MIB, ROOMY, verdict);
            pacer.crest() / MIB
        });
        assert_eq!(crests, [64, 48, 36, 0]);
    }

    #[test]
    fn a_generation_that_stays_alive_is_looked_at_ever_more_rarely() {
        let (size, mut allocated_between) = (100 * MIB, vec![]);
        let mut pacer = after_full(size, ROOMY);
        for _ in 0..6 {
            let mut rounds = 0;
            while pacer.verdict(size, ROOMY, 0) == OldVerdict::Wait {
                pacer.count_allocation(size);
                rounds += 1;
            }
            allocated_between.push(rounds);
            pacer.observe_full(size, size, ROOMY, OldVerdict::Stale);
        }
        assert_eq!(allocated_between, [4, 8, 16, 32, 64, 64]);
    }

    #[test]
    fn a_small_generation_is_looked_at_within_a_bounded_allocation() {
        for (size, expected) in [(24, 129), (4 * MIB, 640), (23 * MIB, 2048)] {
            let mut pacer = after_full(size, ROOMY);
            let waits = |_: &usize| {
                let verdict = pacer.verdict(size, ROOMY, MIB);
                pacer.count_allocation(MIB);
                verdict == OldVerdict::Wait
            };
            assert_eq!((0..10_000).take_while(waits).count() + 1, expected);
        }
    }
}
