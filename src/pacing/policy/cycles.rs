//! Keeping pauses short: when generation 2 is collected in a cycle, how much of that a pause does, and what a pause leaves to it.

use std::time::Duration;

use super::Policy;
use crate::pacing::market::{AIM, LEAST_PAUSE_PRICE, MIN_YIELD, most_room};
use crate::pacing::marking::{Runway, SliceTime};
use crate::pacing::steps::ASSIST;
use crate::pacing::{Figures, LatencyMode, MarkPacer, Progress, Slice, Way};
use crate::space::Usage;

/// A cycle needs this part of the size of the live data for what is promoted while it marks, and this many bytes.
const ROOM_PART: usize = 8;
const MIN_ROOM: usize = 2 << 20;
/// Without young collections, cycles follow each other and double all that the collector costs. So a blocking collection
/// may then take this many times a pause goal that the host has not set.
const SKIPPING_LEEWAY: f64 = 2.0;
/// A blocking collection is to meet the goal as a rule, and to take no more than this many times as long if all is alive.
const WORST_CASE: f64 = 1.75;
/// If the last one has found mostly leaves, the objects that have come since are taken to cost at least this part.
const LEAF_PART: f64 = 4.0;
/// Marking what lies in a row is up to this many times as fast as copying, which only the clock can tell.
const MAX_SPEED_UP: usize = 4;
/// However long its young collection has taken, a pause gives the cycle this share of the goal.
const LEAST_SLICE: f64 = 0.15;
/// The share of small objects in a budget may rise by this factor.
const SMALL_STEP: f64 = 4.0;
/// In bytes for each nanosecond of a goal that the host has set: should all of them survive, they take a few times as long.
const SURPRISE: f64 = 3.0;
/// Residents may take this share of the goal, or this many times as long as the roots, which ending a budget early repeats.
const RESIDENT_SHARE: f64 = 0.6;
const RESIDENT_YIELD: f64 = 4.0;
/// The share of the holes that a heap near its limit counts on.
const USABLE_HOLES: f64 = 0.5;

impl Policy {
    pub fn set_concurrent(&mut self, is_concurrent: bool) {
        self.rules.is_concurrent = is_concurrent;
    }

    fn has_cycles(&self) -> bool {
        self.rules.is_concurrent && self.latency != LatencyMode::Batch
    }

    /// In nanoseconds: so many `goals`, or so many times what the `roots` take, which a shorter pause would only repeat.
    fn longest_pause(&self, goals: f64, roots: f64) -> f64 {
        (goals * self.rules.pause_goal).max(roots * self.forecast.fixed.get())
    }

    /// A small generation 2 is collected within the pause goal anyway, and a cycle needs room to run in.
    pub(super) fn prefers_cycle(&self, way: Way, figures: &Figures) -> bool {
        let garbage = self.old_size.saturating_sub(self.old.live());
        let room = figures.headroom + figures.holes() + garbage + self.budget.spent;
        self.has_cycles()
            && room > (self.old.live() / ROOM_PART).max(MIN_ROOM)
            && self.would_block_too_long(way, figures)
    }

    fn would_block_too_long(&self, way: Way, figures: &Figures) -> bool {
        let leeway = if way == Way::Skip && !self.rules.is_strict { SKIPPING_LEEWAY } else { 1.0 };
        let (longest, (likely, worst)) =
            (self.longest_pause(leeway, MIN_YIELD), self.blocking_times(way, figures));
        let size = figures.usage[2].used + if self.is_skipping() { self.budget.small() } else { 0 };
        let untried = self.forecast.untried_marking(&self.rules) * size as f64;
        likely > longest || worst > WORST_CASE * longest || untried > self.longest_pause(1.0, MIN_YIELD)
    }

    /// The nanoseconds of a blocking collection once generation 2 is due: if it goes as the last one did, and if all is alive.
    fn blocking_times(&self, way: Way, figures: &Figures) -> (f64, f64) {
        let (marked, unscanned) = (self.forecast.marked.get(), self.unscanned + self.budget.references);
        // Big leaves cost next to nothing.
        let small_share = figures.usage[2].used as f64 / figures.old_size().max(1) as f64;
        // The room that it has at present depends on the answer.
        let (live, crest) = (self.old.live() as f64, self.old.crest() as f64);
        let room = most_room(live, crest, self.forecast.leaves, way == Way::Skip);
        let room = (room as usize).min(self.old.ceiling());
        let when_due = (self.old.live() + room).max(self.old_size_now());
        // A goal that is set is not staked on leaves, or on the young dying.
        let (density, young) = match self.rules.is_strict {
            true => (1.0, self.budget.small() + self.last_copied),
            false => (
                self.density.clamp(1.0 / LEAF_PART, 1.0),
                if self.is_skipping() { self.budget.small() } else { 0 },
            ),
        };
        // Defragmenting also goes over the holes, in which the young may lie.
        let Usage { used, occupied } = figures.usage[2];
        let small = (small_share * when_due as f64).max(occupied.max(used + young) as f64);
        let besides = unscanned + Figures::HANDLE_PASSES * figures.handles;
        (
            marked * (self.old.likely_live() + unscanned) as f64,
            LEAST_PAUSE_PRICE * (density * small + besides as f64),
        )
    }

    /// The work for dirty cards and young handles that one pause may be left with. The budget sees to that as a rule, but a
    /// program can make any number without allocating.
    pub fn most_remembered(&self) -> usize {
        let goals = if self.rules.is_strict { 1.0 } else { WORST_CASE };
        (goals * self.longest_pause(1.0, MIN_YIELD) / LEAST_PAUSE_PRICE) as usize
    }

    /// Whether those, or the big objects with references, are too much for a pause. If all that is young becomes old, only a
    /// cycle need scan them.
    pub(super) fn has_too_much_to_scan(&self, figures: &Figures) -> bool {
        let scanning = self.budget.references as f64 * self.forecast.carded.get().max(LEAST_PAUSE_PRICE);
        // A budget that was to be skipped is not sized for a pause. Its survivors are copied, and then start the cycle,
        // and any number of old objects may lie among them.
        let unplanned = if self.is_skipping() {
            figures.recycled.residents.saturating_add(2 * self.budget.small())
        } else {
            0
        };
        // In that mode none would come to free them.
        self.has_cycles()
            && self.latency != LatencyMode::LowLatency
            && (figures.remembered.saturating_add(unplanned) > self.most_remembered()
                || scanning > self.rules.pause_goal)
    }

    /// Bounds the small objects of the next budget, any of which may survive. A budget that has been spent on big ones says
    /// nothing of those, so their share rises in steps.
    pub(super) fn bound_small_objects(&mut self) {
        self.budget.small_limit = usize::MAX;
        if !self.has_cycles() || self.rules.fixed_budget.is_some() {
            return;
        }
        let stepped = SMALL_STEP * (self.last_small * self.budget.limit as f64).max(self.allowance() as f64);
        let longest = self.longest_pause(1.0, MIN_YIELD);
        let most = if self.rules.is_strict && !self.is_skipping() { SURPRISE * longest } else { f64::MAX };
        self.budget.small_limit = stepped.min(most) as usize;
        self.budget.limit = self.budget.limit.min((most / self.last_small.max(f64::EPSILON)) as usize);
    }

    /// Whether the next pause has enough to do with the old objects that new ones have been put among.
    pub fn has_enough_residents(&self, bytes: usize) -> bool {
        let longest = self.longest_pause(RESIDENT_SHARE, RESIDENT_YIELD);
        bytes as f64 * self.forecast.carded.get() > longest && self.has_cycles() && !self.is_skipping()
    }

    /// The bytes that one pause should copy at most.
    pub(super) fn allowance(&self) -> usize {
        (AIM * self.rules.pause_goal / self.forecast.copied.get().max(LEAST_PAUSE_PRICE)) as usize
    }

    /// What a pause may do for a cycle. One that is costly in itself does more, since a shorter slice only multiplies that.
    pub fn slice(&self) -> Slice {
        let (goal, fixed) = (self.rules.pause_goal, self.forecast.fixed.get());
        let most = self.allowance().max((fixed / self.forecast.copied.get().max(LEAST_PAUSE_PRICE)) as usize);
        let [end, least] =
            [AIM * goal, fixed.max(LEAST_SLICE * goal)].map(|it| Duration::from_nanos(it as u64));
        match self.rules.counts_time {
            true => Slice { least: most, most, time: None },
            false => Slice {
                least: *ASSIST.start(),
                most: most.saturating_mul(MAX_SPEED_UP),
                time: Some(SliceTime { end, least }),
            },
        }
    }

    /// Sets the pace of the cycle that is marking, which may cut the budget.
    pub fn pace(&mut self, pacer: &mut MarkPacer, progress: Progress, figures: &Figures) {
        let (usual, size) = (self.budget.limit, self.old_size_with_outside(figures));
        // A budget's new objects, and their copies, need memory too.
        let under_limits =
            figures.headroom.saturating_sub(2 * usual) as f64 + USABLE_HOLES * figures.holes() as f64;
        let hard = under_limits.min(self.old.leeway(size, usual) as f64);
        let promoted = self.last_promoted.max(self.course.chosen.promoted).max(f64::EPSILON);
        let runway = Runway {
            soft: self.old.remaining(size) as f64 / promoted,
            hard: hard.max(usual as f64) / promoted,
        };
        self.budget.limit = pacer.set_pace(progress, usual, self.forecast.threads, runway);
    }
}
