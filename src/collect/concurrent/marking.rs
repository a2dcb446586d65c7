//! What the markers of a cycle share, and what they do beside the program.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::collect::trace::{CycleNotes, Goal, Trace, Unreached, Worker};
use crate::collect::work::{Bag, Helpers, Shelves};
use crate::handles::{Handles, Scope};
use crate::host::{Stopped, Traits};
use crate::object::Address;
use crate::pacing::{Progress, markers_among, running_time};
use crate::report::{Cost, Result, Track};
use crate::space::{Action, Generation, Places, RegionFlags, Space};

/// The work between two looks at whether to halt: a few tens of microseconds.
const STEP: usize = 16 << 10;
pub(super) const TASKS: usize = 64;
const LOOKS_PER_WAIT: usize = 10;

/// Whether a marker is to leave the rest of a chunk.
pub(super) type IsOver<'a> = &'a dyn Fn(&Worker) -> bool;

/// What a round has yet to search, in the order in which it does: groups of handles, and chunks of places. They are fixed
/// as it begins, since a round that followed the heap's growth might never end.
#[derive(Default)]
pub(super) struct Searches {
    pub all_handles: Bag,
    pub grey: Bag,
    pub pending_handles: Bag,
    pub waiting: Bag,
    /// Only a pause can ask the host about these.
    pub conditional_handles: Bag,
}

/// They only share out work, or are read in a pause, so all accesses are relaxed.
#[derive(Default)]
pub(super) struct Counters {
    /// The rounds that have ended.
    pub round: AtomicUsize,
    /// How often all that is waiting has been looked at.
    pub looks: AtomicUsize,
    /// The object that the host was last asked about in this round.
    pub last_asked: AtomicUsize,
    assists: AtomicUsize,
    /// As in `Progress`.
    marked: AtomicUsize,
    work: AtomicUsize,
    pub waiting: AtomicUsize,
    /// As in `Outcome`.
    pub leaves: AtomicUsize,
    pub first_round_work: AtomicUsize,
    pub first_round_marked: AtomicUsize,
    /// What was marked when the first objects were queued for finalization, if any have been.
    pub strongly_marked: AtomicUsize,
    /// What has been done beside the program since that was last asked.
    work_beside: AtomicUsize,
    nanoseconds_beside: AtomicU64,
}

pub struct Marking {
    pub(super) space: Arc<Space>,
    pub(super) handles: Arc<Handles>,
    traits: Traits,
    shelves: Shelves,
    pub(super) notes: CycleNotes,
    pub(super) searches: Searches,
    pub(super) counters: Counters,
    /// The last pause found weak slots with unmarked targets among the roots or the young objects.
    pub(super) has_weak_roots: AtomicBool,
}

impl Marking {
    pub fn new(space: Arc<Space>, handles: Arc<Handles>, traits: Traits, workers: usize) -> Result<Self> {
        let shelves = Shelves::new(space.clone(), workers)?;
        shelves.open_ahead();
        let (notes, searches, counters, has_weak_roots) = Default::default();
        Ok(Self { space, handles, traits, shelves, notes, searches, counters, has_weak_roots })
    }

    pub fn progress(&self) -> Progress {
        let Counters { marked, work, waiting, .. } = &self.counters;
        Progress { marked: marked.load(Relaxed), work: work.load(Relaxed), waiting: waiting.load(Relaxed) }
    }

    pub fn take_cost_beside(&self) -> Cost {
        let Counters { work_beside, nanoseconds_beside, .. } = &self.counters;
        Cost {
            work: work_beside.swap(0, Relaxed),
            nanoseconds: nanoseconds_beside.swap(0, Relaxed),
            ..Cost::default()
        }
    }

    /// Whether the markers have nothing left that they can do before the next pause.
    pub fn is_dry(&self) -> bool {
        self.has_searched_all() && self.shelves.awaits_leader_at_most()
    }

    pub(super) fn has_searched_all(&self) -> bool {
        let Searches { all_handles, grey, pending_handles, waiting, .. } = &self.searches;
        [all_handles, grey, pending_handles, waiting].iter().all(|bag| bag.left().is_empty())
    }

    /// At the first look most keys have yet to be marked. Those that wait from the second on do so for the whole cycle,
    /// and finding that out for each costs several looks.
    pub(super) fn unreached(&self) -> Unreached {
        let is_due = self.counters.looks.load(Relaxed) % LOOKS_PER_WAIT == 2;
        if is_due { Unreached::Await } else { Unreached::Defer }
    }

    pub(super) fn trace<'a>(&'a self, stopped: Option<Stopped<'a>>) -> Trace<'a> {
        let trace =
            Trace::new(&self.space, self.traits, &self.shelves, Goal::MarkForCycle(&self.notes), stopped);
        Trace { unreached: self.unreached(), ..trace }
    }

    /// Runs `work`, and adds what `marker` does in it to the progress. Returns its result, and its bytes of work.
    pub(super) fn count<'a, T>(
        &self,
        marker: &mut Worker<'a>,
        work: impl FnOnce(&mut Worker<'a>) -> T,
    ) -> (T, usize) {
        let (counters, before) = (&self.counters, (marker.tally.work, marker.tally.marked));
        marker.last_asked = Address(counters.last_asked.load(Relaxed));
        let result = work(marker);
        counters.last_asked.store(marker.last_asked.0, Relaxed);
        counters.work.fetch_add(marker.tally.work - before.0, Relaxed);
        counters.marked.fetch_add(marker.tally.marked - before.1, Relaxed);
        counters.waiting.fetch_add(std::mem::take(&mut marker.tally.waiting), Relaxed);
        counters.leaves.fetch_add(std::mem::take(&mut marker.tally.outcome.leaves), Relaxed);
        (result, marker.tally.work - before.0)
    }

    /// Does a few tasks, or finds more. Returns false if there are none.
    pub(super) fn step(&self, marker: &mut Worker, is_over: IsOver) -> bool {
        let (searches, places) = (&self.searches, &self.space.cycle);
        marker.drain(TASKS)
            || marker.stack.refill()
            || self.sift(marker, &searches.all_handles, Scope::All)
            || rescan(marker, &places.grey, &searches.grey, is_over)
            || self.sift(marker, &searches.pending_handles, Scope::Pending)
            || rescan(marker, &places.waiting, &searches.waiting, is_over)
    }

    fn sift(&self, marker: &mut Worker, groups: &Bag, scope: Scope) -> bool {
        let Some(group) = groups.take_first(|left| self.handles.find_group(left, scope)) else {
            return false;
        };
        let seen = self.handles.sift(group, scope, |handle| marker.settle_handle(handle));
        marker.count_handles(seen);
        true
    }

    /// Does about `budget` bytes of work. Returns false if it found none left.
    fn mark(&self, marker: &mut Worker, budget: usize) -> bool {
        let (started, end) = (Instant::now(), marker.tally.work.saturating_add(budget));
        let (has_more, work) = self.count(marker, |marker| {
            while marker.tally.work < end {
                if !self.step(marker, &|_| false) {
                    return false;
                }
            }
            true
        });
        marker.stack.share();
        self.counters.work_beside.fetch_add(work, Relaxed);
        self.counters.nanoseconds_beside.fetch_add(running_time(started.elapsed(), work), Relaxed);
        has_more
    }

    /// The same on a running thread.
    pub fn assist(&self, budget: usize) -> bool {
        let mut marker = Worker::new(self.trace(None), self.counters.assists.fetch_add(1, Relaxed), None);
        let has_more = self.mark(&mut marker, budget);
        self.count(&mut marker, Worker::rest);
        has_more
    }

    /// The same, but with no task to take, as along a list, it waits for the other markers to do the work. So threads
    /// cannot outrun them.
    pub fn pay(&self, work: usize, patience: Duration) {
        let (before, started) = (self.progress().work, Instant::now());
        let owed = || work.checked_sub(self.progress().work.wrapping_sub(before)).filter(|&owed| owed != 0);
        while owed().is_some_and(|owed| !self.assist(owed)) && !self.is_dry() && started.elapsed() < patience
        {
            std::thread::yield_now();
        }
    }

    /// Marks until nothing is left or `is_halted` says so. Whoever halts it calls `wake`.
    pub(super) fn work_in_background(&self, helpers: &Helpers, is_halted: impl Fn() -> bool + Sync) {
        let is_over = || is_halted() || self.shelves.awaits_leader_at_most();
        let mark_all = |number| {
            let mut marker = Worker::new(self.trace(None), number, None);
            while !is_halted() && (self.mark(&mut marker, STEP) || marker.stack.await_refill(is_over)) {}
            self.count(&mut marker, Worker::rest);
            marker.tally.work
        };
        let (spans, markers) = (&self.space.spans, markers_among(helpers.count + 1));
        let lead = || spans.record(Track::Marker, "mark", || mark_all(0));
        let help = |number| {
            if number < markers {
                spans.record(Track::Helper(number), "mark", || mark_all(number));
            }
        };
        if markers > 1 { helpers.run(&help, lead) } else { lead() }
    }

    pub(super) fn wake(&self) {
        self.shelves.changed.ring();
    }

    /// Drops all that the cycle has found. `reset` must follow.
    pub fn abandon(&self, stopped: Stopped) {
        let space = &*self.space;
        for region in space.regions_in_use().filter(|region| region.generation() == Generation::OLD) {
            region.clear_marks();
            region.take(RegionFlags::PINNED);
            region.set_fate(Action::Stay, Generation::OLD);
        }
        space.absorb_watch(stopped);
        for places in space.cycle.all().into_iter().chain([&space.incoming]) {
            places.take_all(space.frontier(), drop);
        }
    }

    /// Makes ready for the next cycle, and gives the memory of this one back.
    ///
    /// # Safety
    /// No marker may be at work.
    pub unsafe fn reset(&self) {
        self.notes.awaited.clear();
        // SAFETY: the caller's promise.
        unsafe { self.shelves.reset() };
        self.shelves.trim(0);
        let Counters { round, looks, marked, work, waiting, leaves, strongly_marked, .. } = &self.counters;
        for counter in
            [round, looks, marked, work, waiting, leaves, strongly_marked, &self.notes.incoming_room]
        {
            counter.store(0, Relaxed);
        }
    }
}

/// Scans the marked objects in a few `chunks` of `places`. Returns false if there were none.
fn rescan(marker: &mut Worker, places: &Places, chunks: &Bag, is_over: IsOver) -> bool {
    let has_chunks = !chunks.left().is_empty();
    marker.rescan(places, chunks, is_over);
    has_chunks
}
