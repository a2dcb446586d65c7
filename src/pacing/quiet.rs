//! When to look for garbage in a heap whose program has gone quiet. Budgets never run out there, and dropping a
//! reference takes no call, so a heap of some size is looked at some time after the program was last seen to run.

use std::ops::RangeInclusive;
use std::time::Duration;

/// A smaller heap has too little to give back.
const MIN_SIZE: u64 = 16 << 20;
/// A program is busy while it allocates over this part of the heap's size in a second. Its budgets then do the job.
const BUSY_PART: u64 = 10;
const SECOND: Duration = Duration::from_secs(1);
/// The quiet time before a look. It doubles each time that one frees little.
const PATIENCE: RangeInclusive<Duration> = Duration::from_secs(5)..=Duration::from_secs(20);
/// But looks that free little never take over this part of the time.
const TIME_PART: u32 = 5;
/// The second finds what waited for a finalizer, or was kept by garbage of another age.
const LOOKS: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuietStage {
    Watching,
    /// A collection of generation 2 is to start.
    Due,
    Looking,
    /// That has left mostly holes.
    Compacting,
    Releasing,
}

/// Times count from the start of the heap.
pub struct Quiet {
    stage: QuietStage,
    /// When the quiet time began, or the look.
    since: Duration,
    /// A recent time, and all that had been allocated by then.
    sample: (Duration, u64),
    patience: Duration,
    looks_left: u8,
}

impl Default for Quiet {
    fn default() -> Self {
        let (stage, patience) = (QuietStage::Watching, *PATIENCE.start());
        Self { stage, since: Duration::ZERO, sample: (Duration::ZERO, 0), patience, looks_left: 0 }
    }
}

impl Quiet {
    pub fn matters(size: u64) -> bool {
        size >= MIN_SIZE
    }

    pub fn stage(&self) -> QuietStage {
        self.stage
    }

    /// Whether `note_activity` would change anything.
    pub fn awaits_activity(&self) -> bool {
        self.looks_left < LOOKS
    }

    /// Learns that the program has run.
    pub fn note_activity(&mut self, now: Duration) {
        if std::mem::replace(&mut self.looks_left, LOOKS) == 0 && self.stage == QuietStage::Watching {
            self.since = now;
        }
    }

    /// Learns the heap's `size` and all that has been `allocated`. Returns when there is work next, if ever.
    pub fn review(&mut self, now: Duration, allocated: u64, size: u64) -> Option<Duration> {
        if self.stage != QuietStage::Watching {
            return Some(now);
        }
        let passed = now - self.sample.0;
        let is_busy =
            (allocated - self.sample.1) as f64 > (size / BUSY_PART) as f64 * passed.max(SECOND).as_secs_f64();
        if is_busy || passed >= SECOND {
            self.sample = (now, allocated);
        }
        if is_busy {
            (self.since, self.patience) = (now, *PATIENCE.start());
        }
        let patience = if self.looks_left == LOOKS { self.patience } else { *PATIENCE.start() };
        let due = (self.looks_left != 0 && Self::matters(size)).then_some(self.since + patience)?;
        if due <= now {
            self.stage = QuietStage::Due;
        }
        Some(due.max(now))
    }

    /// Learns that generation 2 is being collected from the roots as they are now.
    pub fn observe_start(&mut self, now: Duration) {
        if self.stage == QuietStage::Due {
            (self.stage, self.since) = (QuietStage::Looking, now);
            self.looks_left -= 1;
        }
    }

    /// Learns that such a collection has taken the generation from `before` bytes to `live`.
    pub fn observe_end(&mut self, now: Duration, before: usize, live: usize, is_sparse: bool) {
        match self.stage {
            QuietStage::Watching => self.since = now,
            QuietStage::Looking => {
                let longer = (2 * self.patience).min(*PATIENCE.end()).max(TIME_PART * (now - self.since));
                self.patience = if live > before - before / 4 { longer } else { *PATIENCE.start() };
                self.stage = if is_sparse { QuietStage::Compacting } else { QuietStage::Releasing };
            }
            QuietStage::Compacting => self.stage = QuietStage::Releasing,
            QuietStage::Due | QuietStage::Releasing => {}
        }
    }

    /// Learns that free memory has gone back, which ends the look.
    pub fn observe_release(&mut self, now: Duration) {
        self.looks_left -= u8::from(self.stage == QuietStage::Due);
        (self.stage, self.since) = (QuietStage::Watching, now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    /// The seconds at which looks start in a heap where all lives, if each takes `cost` of them.
    fn looks(size: u64, bytes_a_second: u64, active_for: u32, cost: u32) -> Vec<u32> {
        let (mut quiet, mut starts) = (Quiet::default(), Vec::new());
        for second in 0..200 {
            let now = second * SECOND;
            if second < active_for {
                quiet.note_activity(now);
            }
            quiet.review(now, u64::from(second.min(active_for)) * bytes_a_second, size);
            if quiet.stage() == QuietStage::Due {
                quiet.observe_start(now);
                starts.push(second);
            }
            if quiet.stage() == QuietStage::Looking && starts.last() == Some(&(second - cost.min(second))) {
                quiet.observe_end(now, size as usize, size as usize, false);
                quiet.observe_release(now);
            }
        }
        starts
    }

    #[test]
    fn a_program_that_sleeps_is_looked_at_twice_and_then_left_alone() {
        assert_eq!(looks(GIB, 0, 1, 0), [5, 10]);
    }

    #[test]
    fn a_slow_program_is_looked_at_ever_more_rarely_but_within_half_a_minute() {
        assert_eq!(looks(GIB, 10 << 20, 100, 0), [5, 15, 35, 55, 75, 95, 115, 120]);
    }

    #[test]
    fn looks_that_take_long_come_as_much_more_rarely() {
        assert_eq!(looks(GIB, 0, 200, 8), [5, 53, 101, 149, 197]);
    }

    #[test]
    fn neither_a_busy_program_nor_a_small_heap_is_looked_at() {
        assert_eq!(looks(GIB, GIB / 4, 100, 0), [105, 110]);
        assert_eq!(looks(MIN_SIZE - 1, 0, 100, 0).len(), 0);
    }
}
