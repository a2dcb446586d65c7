//! How fast a concurrent cycle must mark, and how it comes to an end with no long pause. Sizes and work are in bytes.
//!
//! A cycle goes in rounds. The first marks the heap, and each later one what has changed during the one before. It ends with
//! a round that fits in one pause. Threads are slowed for that in three ways, each only as far as the last did not suffice:
//!
//! 1. They mark for what they allocate, at a *rate* that rises as the runway shortens, and that outpaces their stores.
//! 2. Their budget shrinks, so that rounds get shorter and what needs a pause gets more of them.
//! 3. Once rounds get no shorter, the slice of a pause doubles with each. So every cycle ends.

use std::time::Duration;

use super::Outcome;
use super::steps::{ASSIST, FIRST_PIECE};

/// The first round is to end this many pauses before the room does, since the later ones need them.
const LATER_PAUSES: f64 = 2.0;
/// The least rate: even with nothing promoted, a cycle without a thread of its own must end some time.
const MIN_RATE: f64 = 1.0 / 8.0;
/// The most that is asked for to keep generation 2 within its room, and to keep it within its bounds.
const MAX_SOFT_RATE: f64 = 8.0;
const MAX_RATE: f64 = 256.0;
/// The marking is to end this many times as soon as the bounds would be reached.
const MARGIN: f64 = 2.0;
/// Each round is to last for this part of what was allocated in the one before.
const SHRINKING: usize = 4;
/// Threads leave a small debt unpaid, so a smaller quota might never be worked on.
const MIN_QUOTA: usize = 2 * *ASSIST.start();

/// A quarter of the workers mark in the background, and the program keeps the other cores.
pub fn markers_among(workers: usize) -> usize {
    workers / 4
}

/// The nanoseconds of a step of `work` bytes in which the marker was on a CPU. Even a cache miss for each object of the least
/// size takes under 8 for each byte.
pub fn running_time(elapsed: Duration, work: usize) -> u64 {
    (elapsed.as_nanos() as u64).min(8 * work as u64)
}

/// The markers' counts so far.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub marked: usize,
    /// Some objects are looked at more than once, so it may wrap round.
    pub work: usize,
    /// The work of one more look at the weak slots and the handles that this round has left waiting.
    pub waiting: usize,
}

/// The work that a pause does for a cycle: between `least` and `most`, as `time` allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub least: usize,
    pub most: usize,
    pub time: Option<SliceTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceTime {
    /// From the start of the pause.
    pub end: Duration,
    /// However late it begins.
    pub least: Duration,
}

impl Slice {
    pub const ENDLESS: Self = Self { least: usize::MAX, most: usize::MAX, time: None };
}

/// What came of a slice.
#[derive(Clone, Copy, Debug, Default)]
pub struct Advance {
    /// How much it did of what needs a pause, if that was not all.
    pub pause_work: Option<usize>,
    /// What had become grey or was waiting, if it began a round.
    pub backlog: Option<usize>,
    /// It got through that round, so the cycle is to end.
    pub is_complete: bool,
    pub queued_for_finalization: usize,
}

/// What may be allocated until generation 2 has used up its room, and until it reaches its bounds.
#[derive(Clone, Copy, Debug)]
pub struct Runway {
    pub soft: f64,
    pub hard: f64,
}

/// What has happened in a round.
#[derive(Default)]
struct Round {
    allocated: usize,
    /// What became old unmarked.
    untraced: usize,
    /// The highest rate that the bounds have asked for. One that fell again would end the round only at the bounds.
    hard_rate: f64,
    /// What was marked as it began.
    marked_before: Option<usize>,
}

#[derive(Default)]
pub struct MarkPacer {
    /// The size of generation 2 at the start, which is the most that there can be to mark.
    size: usize,
    round: Round,
    is_past_first_round: bool,
    /// The work that the last round has left to this one, and what may be allocated while that is done.
    backlog: usize,
    span: Option<usize>,
    pause_work: Option<usize>,
    /// The span of the round that the last pause has failed to end the cycle after, and how many such were no shorter than
    /// the one before them.
    failed_span: Option<usize>,
    stalls: u32,
    /// The work that is due by the next young collection, and the count at the last.
    quota: usize,
    work_before: usize,
    /// What has become old during the cycle and outlives it. Much of what is not traced as it does so is swept too.
    pub promoted: usize,
}

impl MarkPacer {
    pub fn new(size: usize) -> Self {
        Self { size, ..Self::default() }
    }

    /// The first leaves the next all that has changed in a long time, and much waiting that has been marked since.
    pub fn is_past_first_round(&self) -> bool {
        self.is_past_first_round
    }

    /// Whether much that this round has left waiting may have been marked since, as along a chain of ephemerons. The last
    /// pause would take all of that to be dying.
    pub fn has_stale_waiting(&self, progress: Progress, slice: Slice) -> bool {
        let found = progress.marked - self.round.marked_before.unwrap_or(0);
        found.min(progress.waiting) > slice.most
    }

    pub fn slice(&self, usual: Slice) -> Slice {
        // One long round may just have found more to mark.
        let stretch = self.stalls.saturating_sub(1).min(u32::BITS - 1);
        let stretched = |work: usize| work.saturating_mul(1 << stretch);
        let time = usual.time.map(|time| SliceTime { least: time.least * (1 << stretch), ..time });
        Slice { least: stretched(usual.least), most: stretched(usual.most), time }
    }

    /// Learns from a pause that came after `allocated` bytes, and that `was_due` to end the cycle if it began a round.
    pub fn observe(&mut self, allocated: usize, outcome: &Outcome, advance: Advance, was_due: bool) {
        self.promoted += outcome.tenured() + outcome.untraced() / 2;
        // A pause that got through says little of the next: the markers may not yet have come to the rest.
        self.pause_work = advance.pause_work.or(self.pause_work.map(|work| work.saturating_mul(2)));
        self.round.allocated = self.round.allocated.saturating_add(allocated);
        self.round.untraced += outcome.untraced();
        if let Some(backlog) = advance.backlog {
            let round = std::mem::take(&mut self.round);
            self.is_past_first_round = true;
            self.backlog = backlog.saturating_add(round.untraced);
            self.failed_span = self.span.replace(round.allocated / SHRINKING).filter(|_| was_due);
        }
    }

    /// Sets the work that is due until the next pause, and returns the budget for that: `usual`, or less.
    pub fn set_pace(&mut self, progress: Progress, usual: usize, threads: usize, runway: Runway) -> usize {
        let unmarked =
            (self.size.saturating_sub(progress.marked) + self.round.untraced) as f64 + self.backlog as f64;
        self.round.marked_before.get_or_insert(progress.marked);
        let rate_within = |runway: f64| unmarked / runway.max(1.0);
        let soft_rate = rate_within(runway.soft - LATER_PAUSES * usual as f64).min(MAX_SOFT_RATE);
        self.round.hard_rate = self.round.hard_rate.max(MARGIN * rate_within(runway.hard));
        let least = usual.min(FIRST_PIECE * threads);
        let span = self.span.unwrap_or(usize::MAX).max(least);
        self.stalls += u32::from(self.failed_span.take().is_some_and(|last| span > last.max(least) / 2));
        let needed = self.round.hard_rate.clamp(MIN_RATE, MAX_RATE).max(self.backlog as f64 / span as f64);
        // No thread can help with what needs a pause.
        let between_slices = self.pause_work.map_or(usize::MAX, |work| (work as f64 / needed) as usize);
        // A round that outlasts its span has found more to mark, and gains nothing from more pauses.
        let budget = usual.min(span.max(self.round.allocated / 2)).min(between_slices).max(least);
        self.quota = ((needed.max(soft_rate) * budget as f64) as usize).max(MIN_QUOTA);
        self.work_before = progress.work;
        budget
    }

    /// The work that is due once that much of the `budget` is spent. None is at first, which gives a background thread its
    /// head start.
    pub fn due(&self, spent: usize, budget: usize) -> usize {
        let paying = (budget - budget / 4).max(1);
        (self.quota as u128 * spent.saturating_sub(budget / 8).min(paying) as u128 / paying as u128) as usize
    }

    /// The part of that which has yet to be done.
    pub fn debt(&self, progress: Progress, spent: usize, budget: usize) -> usize {
        self.due(spent, budget).saturating_sub(progress.work.wrapping_sub(self.work_before))
    }

    /// What a thread may allocate for one step of marking.
    pub fn bytes_per_step(&self, budget: usize) -> usize {
        let bytes = *ASSIST.end() as u128 * (budget / 2) as u128 / self.quota.max(1) as u128;
        bytes.clamp(1, isize::MAX as u128) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;
    const SLICE: Slice = Slice { least: 0, most: MIB, time: None };

    fn runway(soft: usize, hard: usize) -> Runway {
        Runway { soft: soft as f64, hard: hard as f64 }
    }

    /// The budget and the quota.
    fn pace(pacer: &mut MarkPacer, runway: Runway) -> (usize, usize) {
        let budget = pacer.set_pace(Progress::default(), 8 * MIB, 1, runway);
        (budget, pacer.due(budget, budget))
    }

    #[test]
    fn a_marker_that_keeps_up_needs_no_help() {
        let mut pacer = MarkPacer::new(120 * MIB);
        pace(&mut pacer, runway(96 * MIB, usize::MAX));
        let debt = |work, spent| pacer.debt(Progress { work, ..Progress::default() }, spent, 8 * MIB);
        assert_eq!([debt(0, MIB), debt(0, 4 * MIB), debt(0, 8 * MIB)], [0, 6 * MIB, 12 * MIB]);
        assert_eq!([debt(6 * MIB, 4 * MIB), debt(11 * MIB, 8 * MIB)], [0, MIB]);
    }

    #[test]
    fn only_the_bounds_raise_the_rate_past_the_soft_one_and_the_steps_stay_small() {
        let mut pacer = MarkPacer::new(1024 * MIB);
        assert_eq!(pace(&mut pacer, runway(0, usize::MAX)), (8 * MIB, 64 * MIB));
        assert_eq!(pace(&mut pacer, runway(0, 64 * MIB)), (8 * MIB, 256 * MIB));
        assert_eq!(pacer.bytes_per_step(8 * MIB), ASSIST.end() / 64);
    }

    #[test]
    fn work_that_needs_pauses_brings_them_sooner_and_they_thin_out_in_steps() {
        let mut pacer = MarkPacer::new(1024 * MIB);
        let advance = Advance { pause_work: Some(2 * MIB), ..Advance::default() };
        pacer.observe(8 * MIB, &Outcome::default(), advance, true);
        assert_eq!(pace(&mut pacer, runway(0, 512 * MIB)).0, MIB / 2);
        let afterwards = [(); 5].map(|()| {
            pacer.observe(0, &Outcome::default(), Advance::default(), true);
            pace(&mut pacer, runway(0, 512 * MIB)).0 / MIB
        });
        assert_eq!(afterwards, [1, 2, 4, 8, 8]);
    }

    #[test]
    fn rounds_that_fail_get_shorter_and_only_then_does_the_slice_grow() {
        let (mut pacer, mut budget, mut seen) = (MarkPacer::new(0), 8 * MIB, Vec::new());
        for _ in 0..9 {
            pacer.observe(
                budget,
                &Outcome::default(),
                Advance { backlog: Some(MIB), ..Advance::default() },
                true,
            );
            let quota;
            (budget, quota) = pace(&mut pacer, runway(usize::MAX, usize::MAX));
            assert_eq!(quota, MIB);
            seen.push((budget >> 10, pacer.slice(SLICE).most / MIB));
        }
        assert_eq!(seen, [(2048, 1), (512, 1), (128, 1), (32, 1), (8, 1), (4, 1), (4, 1), (4, 2), (4, 4)]);
    }

    #[test]
    fn the_slice_also_grows_if_rounds_cannot_be_made_shorter() {
        let mut pacer = MarkPacer::new(0);
        for _ in 0..5 {
            pacer.observe(
                MIB,
                &Outcome::default(),
                Advance { backlog: Some(MIB), ..Advance::default() },
                true,
            );
            pace(&mut pacer, runway(usize::MAX, usize::MAX));
        }
        assert_eq!(pacer.slice(SLICE).most, 8 * MIB);
    }
}
