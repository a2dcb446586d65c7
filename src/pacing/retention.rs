//! How much free memory to keep. A page fault costs far more than reusing a page, so memory goes back only once it
//! has gone unused for a while, and then bit by bit.

use std::ops::RangeInclusive;
use std::time::Duration;

/// In bytes: under a tighter limit, what huge pages round up would be a noticeable part of it.
pub const MIN_LIMIT_FOR_HUGE_PAGES: usize = 256 << 20;
/// What a collection that the host asked for leaves for the next allocations.
const KEPT_WHEN_ASKED: usize = 4 << 20;
/// A while is over after this much time or allocation.
const WHILE: (Duration, usize) = (Duration::from_secs(1), 1 << 30);
/// Less than this is not worth a system call, and more would lengthen a pause.
const RELEASE: RangeInclusive<usize> = 256 << 10..=16 << 20;

#[derive(Default)]
pub struct Retention {
    /// The present while: when it began, what was allocated in it, and the least that was spare.
    since: Duration,
    allocated: usize,
    least_spare: usize,
    /// What was spare all through the last while, and has yet to go.
    surplus: usize,
}

impl Retention {
    /// How many of `free` bytes to keep after a cycle that `allocated` some, when the next will need `needed`.
    pub fn after_cycle(&mut self, now: Duration, allocated: usize, needed: usize, free: usize) -> usize {
        let spare = free.saturating_sub(needed.saturating_add(needed / 2));
        self.least_spare = self.least_spare.min(spare);
        self.allocated += allocated;
        if now - self.since >= WHILE.0 || self.allocated >= WHILE.1 {
            *self = Self { since: now, allocated: 0, least_spare: spare, surplus: self.least_spare };
        }
        let released = self.surplus.min(spare).min(*RELEASE.end());
        if released < *RELEASE.start() {
            return free;
        }
        self.surplus -= released;
        self.least_spare = self.least_spare.min(spare - released);
        free - released
    }

    /// How many to keep when the host wants memory back now.
    pub fn when_asked(&self) -> usize {
        KEPT_WHEN_ASKED
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn free_memory_decays_to_what_the_cycles_need_with_time_or_with_allocation() {
        for (step, allocated) in [(Duration::from_millis(10), 0), (Duration::ZERO, 8 * MIB)] {
            let (mut retention, mut free) = (Retention::default(), 1024 * MIB);
            (0..400).for_each(|cycle| free = retention.after_cycle(step * cycle, allocated, 8 * MIB, free));
            assert_eq!(free, 12 * MIB);
        }
    }

    #[test]
    fn memory_that_is_needed_now_and_then_stays() {
        let mut retention = Retention::default();
        for cycle in 0..1000 {
            let needed = if cycle % 50 == 0 { 64 * MIB } else { MIB };
            assert_eq!(retention.after_cycle(Duration::ZERO, 8 * MIB, needed, 64 * MIB), 64 * MIB);
        }
    }
}
