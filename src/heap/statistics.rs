//! Counters, and the record of the last collection of each kind.
//!
//! Any thread may read these at any time. They guard no other memory, so all accesses are relaxed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{MemoryLoad, Reason};
use crate::os::{Held, Lock, lock, rank};
use crate::pacing::{CycleStep, Outcome, Plan};
use crate::report::{Costs, Meter};
use crate::space::{Space, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectionKind {
    Any,
    Young,
    FullBlocking,
    Background,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CollectionInfo {
    /// Counts from 1. Zero says that no such collection has run.
    pub index: u64,
    pub generation: usize,
    pub reason: Option<Reason>,
    /// Since the heap was made.
    pub started: Duration,
    pub pause: Duration,
    /// If it ended a concurrent cycle, the pause that began that.
    pub first_pause: Option<Duration>,
    pub begins_cycle: bool,
    /// The share of the heap's life so far that it has been paused, in hundredths of a percent.
    pub pause_share: u32,
    /// By reported generation: 0, 1, 2, large and pinned.
    pub before: [Usage; 5],
    pub after: [Usage; 5],
    pub committed: usize,
    /// In its pause, and beside the program since the one before.
    pub work: u64,
    pub load: MemoryLoad,
    pub outcome: Outcome,
}

impl CollectionInfo {
    /// Young collections always copy.
    pub fn is_compacting(&self) -> bool {
        self.index != 0 && (self.generation < 2 || self.outcome.compacted)
    }

    /// As `GCMemoryInfo` lists them.
    pub fn pauses(&self) -> [Duration; 2] {
        self.first_pause.map_or([self.pause, Duration::ZERO], |first| [first, self.pause])
    }

    pub fn heap_size(&self) -> usize {
        self.after.iter().map(|usage| usage.occupied).sum()
    }

    pub fn fragmentation(&self) -> usize {
        self.after.iter().map(Usage::fragmentation).sum()
    }
}

#[derive(Default)]
struct History {
    young: CollectionInfo,
    blocking: CollectionInfo,
    background: CollectionInfo,
    /// The pause that began the present or the last cycle.
    cycle_began: Duration,
    costs: Costs,
    cycles: u64,
    fallbacks: u64,
}

#[derive(Default)]
#[repr(align(128))]
struct Allocated {
    /// The bytes of all objects but those in pieces that contexts still hold.
    settled: AtomicU64,
    /// The same with those pieces.
    granted: AtomicU64,
}

pub struct Statistics {
    born: Instant,
    collections: [AtomicU64; 3],
    pause_nanoseconds: AtomicU64,
    work_beside: AtomicU64,
    /// What has been counted under the heap's lock, and with none.
    allocated: [Allocated; 2],
    /// The granted bytes that are not in the nursery's regions, or were there at the last collection.
    granted_elsewhere: AtomicU64,
    last: Lock<History, { rank::HISTORY }>,
    bounds: Lock<Option<MemoryLoad>, { rank::MEMORY_BOUNDS }>,
}

/// For counters that change only under the allocation lock.
fn add(counter: &AtomicU64, bytes: u64) {
    counter.store(counter.load(Relaxed).wrapping_add(bytes), Relaxed);
}

impl Statistics {
    pub(super) fn new(born: Instant) -> Self {
        Self {
            born,
            collections: Default::default(),
            pause_nanoseconds: AtomicU64::new(0),
            work_beside: AtomicU64::new(0),
            allocated: Default::default(),
            granted_elsewhere: AtomicU64::new(0),
            last: Lock::default(),
            bounds: Lock::default(),
        }
    }

    pub(super) fn hold(&self) -> Held<'_> {
        Box::new((lock(&self.last), lock(&self.bounds)))
    }

    pub(super) fn born(&self) -> Instant {
        self.born
    }

    pub fn age(&self) -> Duration {
        self.born.elapsed()
    }

    /// How many collections have included `generation`.
    pub fn collections(&self, generation: usize) -> u64 {
        self.collections.get(generation).map_or(0, |count| count.load(Relaxed))
    }

    pub fn total_pause(&self) -> Duration {
        Duration::from_nanos(self.pause_nanoseconds.load(Relaxed))
    }

    /// The bytes ever allocated, less those in the threads' present pieces. It never falls.
    pub fn settled_bytes(&self) -> u64 {
        self.allocated.iter().map(|it| it.settled.load(Relaxed)).sum()
    }

    /// The bytes ever allocated, counting the threads' present pieces as used up.
    pub fn granted_bytes(&self) -> u64 {
        self.allocated.iter().fold(0, |sum, it| it.granted.load(Relaxed).wrapping_add(sum))
    }

    /// The bytes of all objects that are not known to be dead, counting the present pieces as used up.
    pub fn bytes_in_use(&self, space: &Space) -> usize {
        let known: usize = space.ledger.usage().iter().map(|usage| usage.used).sum();
        known + self.granted_bytes().saturating_sub(self.granted_elsewhere.load(Relaxed)) as usize
    }

    pub fn last(&self, kind: CollectionKind) -> CollectionInfo {
        let History { young, blocking, background, .. } = &*lock(&self.last);
        *match kind {
            CollectionKind::Any => {
                [young, blocking, background].into_iter().max_by_key(|it| it.index).unwrap_or(young)
            }
            CollectionKind::Young => young,
            CollectionKind::FullBlocking => blocking,
            CollectionKind::Background => background,
        }
    }

    /// Those of the last pause.
    pub fn costs(&self) -> Costs {
        lock(&self.last).costs
    }

    /// How many concurrent cycles have been finished.
    pub fn cycles(&self) -> u64 {
        lock(&self.last).cycles
    }

    /// How many full collections have stopped the threads throughout, unasked, for want of memory.
    pub fn fallbacks(&self) -> u64 {
        lock(&self.last).fallbacks
    }

    /// Only the sweep shows what a cycle has left of the old generations.
    pub(super) fn amend_background(&self, space: &Space) {
        let (usage, after) = (space.ledger.usage(), &mut lock(&self.last).background.after);
        after[2..].copy_from_slice(&usage[2..]);
    }

    pub(super) fn memory_bounds(&self) -> Option<MemoryLoad> {
        *lock(&self.bounds)
    }

    /// Any that have been set stand.
    pub(super) fn begin_memory_bounds(&self, bounds: MemoryLoad) -> MemoryLoad {
        *lock(&self.bounds).get_or_insert(bounds)
    }

    pub(super) fn set_memory_bounds(&self, bounds: MemoryLoad) {
        *lock(&self.bounds) = Some(bounds);
    }

    pub(super) fn count_work_beside(&self, work: usize) {
        add(&self.work_beside, work as u64);
    }

    pub(super) fn count_object(&self, size: usize, is_in_nursery: bool) {
        let Allocated { settled, granted } = &self.allocated[0];
        [settled, granted].into_iter().for_each(|counter| add(counter, size as u64));
        add(&self.granted_elsewhere, if is_in_nursery { 0 } else { size as u64 });
    }

    pub(super) fn count_piece(&self, size: usize) {
        add(&self.allocated[0].granted, size as u64);
    }

    pub(super) fn count_retired(&self, piece_size: usize, unused: usize) {
        add(&self.allocated[0].settled, (piece_size - unused) as u64);
        add(&self.allocated[0].granted, (unused as u64).wrapping_neg());
    }

    /// Both of those, with no lock.
    pub(super) fn count_drawn(&self, old_size: usize, unused: usize, new_size: usize) {
        self.allocated[1].settled.fetch_add((old_size - unused) as u64, Relaxed);
        self.allocated[1].granted.fetch_add((new_size as u64).wrapping_sub(unused as u64), Relaxed);
    }

    /// Returns the sizes before the collection.
    pub(super) fn begin_collection(&self, condemned: usize, space: &Space) -> [Usage; 5] {
        self.collections[..=condemned].iter().for_each(|count| _ = count.fetch_add(1, Relaxed));
        let mut before = space.ledger.usage();
        let granted = self.granted_bytes();
        before[0].used += (granted - self.granted_elsewhere.swap(granted, Relaxed)) as usize;
        before
    }

    /// The running collection has turned out to end a cycle.
    pub(super) fn count_as_full(&self) {
        self.collections[2].fetch_add(1, Relaxed);
    }

    /// Memory goes back once the threads are running again.
    pub(super) fn amend_committed(&self, info: &mut CollectionInfo, space: &Space) {
        info.committed = space.ledger.committed();
        let History { young, blocking, background, .. } = &mut *lock(&self.last);
        [young, blocking, background]
            .into_iter()
            .filter(|it| it.index == info.index)
            .for_each(|it| it.committed = info.committed);
    }

    pub(super) fn end_collection(
        &self,
        reason: Reason,
        (plan, outcome): (&Plan, Outcome),
        load: MemoryLoad,
        before: [Usage; 5],
        meter: &mut Meter,
        space: &Space,
    ) -> CollectionInfo {
        let (started, now) = (meter.started, meter.finish());
        self.pause_nanoseconds.fetch_add((now - started).as_nanos() as u64, Relaxed);
        self.set_memory_bounds(load);
        let history = &mut *lock(&self.last);
        let is_background = plan.cycle == CycleStep::End;
        let info = CollectionInfo {
            index: self.collections(0),
            generation: plan.condemned.number(),
            first_pause: is_background.then_some(history.cycle_began),
            begins_cycle: plan.begins_cycle(),
            reason: Some(reason),
            started: started - self.born,
            pause: now - started,
            pause_share: (self.total_pause().div_duration_f64(now - self.born) * 10_000.0) as u32,
            before,
            after: space.ledger.usage(),
            committed: space.ledger.committed(),
            work: meter.costs.total().work as u64 + self.work_beside.swap(0, Relaxed),
            load,
            outcome,
        };
        *match () {
            () if is_background => &mut history.background,
            () if plan.is_full() => &mut history.blocking,
            () => &mut history.young,
        } = info;
        history.costs = meter.costs;
        history.cycles += u64::from(is_background);
        history.fallbacks += u64::from(plan.is_blocking() && reason.is_fallback());
        if info.begins_cycle {
            history.cycle_began = info.pause;
        }
        info
    }
}
