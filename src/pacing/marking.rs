//! How fast a concurrent cycle must mark, and when it is ready for its last pause.
//!
//! A cycle goes in rounds. The first marks the heap, and each later one what has changed during the one before.

use std::time::Duration;

use super::Outcome;

/// By then the threads are changing the heap as fast as it can be rescanned.
const MAX_ROUNDS: u32 = 6;
/// The first round is to end this many pauses before the room does, since the later ones and the last pause need them.
const LATER_PAUSES: usize = 2;
/// The most marking that is asked for, as a multiple of what is allocated meanwhile.
const MAX_WORK_PER_BYTE: usize = 8;
/// In bytes: threads leave a small debt unpaid, so a smaller quota might never be worked on.
const MIN_QUOTA: usize = 32 << 10;

/// In bytes: a young object that is bigger is not scanned for a cycle until it is promoted.
pub const MAX_SHADED_SIZE: usize = 256 << 10;

/// A quarter of the workers mark in the background, and the program keeps the other cores.
pub fn markers_among(workers: usize) -> usize {
    workers / 4
}

/// The nanoseconds of a step of `work` bytes in which the marker was on a CPU. Even a cache miss for each object of the least
/// size takes under 8 for each byte.
pub fn running_time(elapsed: Duration, work: usize) -> usize {
    (elapsed.as_nanos() as usize).min(8 * work)
}

/// A marker's counts so far, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub marked: usize,
    pub work: usize,
}

pub struct MarkPacer {
    /// The size of generation 2 at the start, which is the most that there can be to mark.
    size: usize,
    round: u32,
    marked_before_round: usize,
    /// The bytes that have become grey since this round began, and those that it began with.
    backlog: usize,
    round_size: usize,
    /// The last pause left nothing that only a pause can do.
    pause_work_is_done: bool,
    /// The work that is due by the next young collection, and the count at the last.
    quota: usize,
    work_before: usize,
    pub promoted: usize,
}

impl MarkPacer {
    pub fn new(size: usize) -> Self {
        let [marked_before_round, backlog, round_size, quota, work_before, promoted] = [0; 6];
        let (round, pause_work_is_done) = (0, false);
        Self {
            size,
            round,
            marked_before_round,
            backlog,
            round_size,
            pause_work_is_done,
            quota,
            work_before,
            promoted,
        }
    }

    pub fn round_is_over(&self, is_dry: bool) -> bool {
        is_dry && self.pause_work_is_done
    }

    /// Whether the last pause is likely to find no more than `allowance` unmarked.
    pub fn is_ready(&self, is_dry: bool, progress: Progress, allowance: usize) -> bool {
        let found_little = progress.marked - self.marked_before_round <= allowance;
        self.round_is_over(is_dry) && self.round != 0 && (found_little || self.round >= MAX_ROUNDS)
    }

    /// Learns that a young collection has found some bytes `changed`. Little of what it has traced is grey.
    pub fn observe_young(&mut self, outcome: &Outcome, changed: usize) {
        self.promoted += outcome.promoted();
        self.backlog += outcome.tenured() / 8 + outcome.adopted + changed;
    }

    pub fn begin_round(&mut self, progress: Progress) {
        self.round += 1;
        (self.marked_before_round, self.round_size) = (progress.marked, std::mem::take(&mut self.backlog));
    }

    pub fn set_pause_work_done(&mut self, is_done: bool) {
        self.pause_work_is_done = is_done;
    }

    /// Sets the work that is due during the next `budget` of allocation, so that marking ends before generation 2
    /// has grown by `runway`, at `promoted` bytes a collection.
    pub fn set_quota(&mut self, progress: Progress, budget: usize, promoted: usize, runway: usize) {
        let unmarked = self.size.saturating_sub(progress.marked) + self.backlog;
        let needed = unmarked / (runway / promoted.max(1)).saturating_sub(LATER_PAUSES).max(1);
        let wanted = if self.round == 0 { needed } else { needed.max(2 * self.round_size) };
        // Even with nothing promoted, a cycle without a thread of its own must end some time.
        self.quota = wanted.clamp(budget / 8, budget.saturating_mul(MAX_WORK_PER_BYTE)).max(MIN_QUOTA);
        self.work_before = progress.work;
    }

    pub fn quota(&self) -> usize {
        self.quota
    }

    /// The work that an allocating thread should do now. The quota falls due over the middle half of the budget,
    /// which gives a background thread its head start.
    pub fn debt(&self, progress: Progress, spent: usize, budget: usize) -> usize {
        let part = spent.saturating_sub(budget / 4).min(budget / 2) as u128;
        let due = self.quota as u128 * part / (budget / 2).max(1) as u128;
        (due as usize).saturating_sub(progress.work - self.work_before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn a_marker_that_keeps_up_needs_no_help() {
        let mut pacer = MarkPacer::new(100 * MIB);
        pacer.set_quota(Progress::default(), 8 * MIB, 2 * MIB, 24 * MIB);
        let debt = |work, spent| pacer.debt(Progress { marked: work, work }, spent, 8 * MIB);
        assert_eq!([debt(0, 2 * MIB), debt(0, 4 * MIB), debt(0, 8 * MIB)], [0, 5 * MIB, 10 * MIB]);
        assert_eq!([debt(5 * MIB, 4 * MIB), debt(9 * MIB, 8 * MIB)], [0, MIB]);
    }

    #[test]
    fn a_cycle_is_ready_after_a_later_round_that_found_little() {
        let (mut pacer, marked) = (MarkPacer::new(100 * MIB), |marked| Progress { marked, work: marked });
        pacer.set_pause_work_done(true);
        assert!(!pacer.is_ready(true, marked(0), MIB));
        pacer.begin_round(marked(50 * MIB));
        assert!(
            !pacer.is_ready(true, marked(60 * MIB), MIB) && !pacer.is_ready(false, marked(50 * MIB), MIB)
        );
        assert!(pacer.is_ready(true, marked(51 * MIB), MIB));
    }
}
