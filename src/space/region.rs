//! Regions: the equal pieces of the heap, each of one generation.
//!
//! What is known of a region changes under the pool's lock or in a pause, which order the relaxed accesses.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicUsize, Ordering::Relaxed};

use bitflags::bitflags;

use super::Space;
use super::table::Zeroed;
use crate::object::{Address, ObjectRef, WORD};

pub const REGION_SHIFT: u32 = 16;
pub const REGION_SIZE: usize = 1 << REGION_SHIFT;

/// The byte that the barrier compares: only the order matters, and the CLR's wants 0x82 for the oldest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Generation(pub(super) u8);

impl Generation {
    pub const NURSERY: Self = Self(0);
    pub const SURVIVOR: Self = Self(1);
    pub const OLD: Self = Self(0x82);

    /// Generation 0, 1, or for any greater number 2.
    pub fn from_number(number: usize) -> Self {
        [Self::NURSERY, Self::SURVIVOR, Self::OLD][number.min(2)]
    }

    pub fn number(self) -> usize {
        (self.0 & 3) as usize
    }

    pub fn next(self) -> Self {
        Self::from_number(self.number() + 1)
    }
}

/// What the running collection does with an object that it reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Nothing: the region is not being collected.
    Stay,
    Copy,
    /// Copy it, unless it is one of those that must stay.
    CopyUnpinned,
    Mark,
    /// Mark the one object of a run.
    MarkRun,
    /// Defragmenting has moved it.
    Relocate,
}

const CANDIDATE: u8 = 0x20;

/// An action and the generation that survivors end up in, packed so that tracing needs one load.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fate(pub(super) u8);

impl Fate {
    /// What lies outside the heap is immortal.
    pub const OUTSIDE: Self = Self::new(Action::Stay, Generation::OLD);

    pub const fn new(action: Action, generation: Generation) -> Self {
        Self((action as u8) << 2 | generation.0)
    }

    #[inline(always)]
    pub fn is(self, action: Action) -> bool {
        self.0 & 0b11100 == (action as u8) << 2
    }

    /// The same, but never for a candidate.
    #[inline(always)]
    pub fn is_just(self, action: Action) -> bool {
        self.0 & (CANDIDATE | 0b11100) == (action as u8) << 2
    }

    #[inline(always)]
    pub fn generation(self) -> Generation {
        Generation(self.0 & 0x83)
    }

    /// Whether it is not being collected, and is as old as can be.
    #[inline(always)]
    pub fn is_settled(self) -> bool {
        self.0 == Self::OUTSIDE.0
    }

    /// Whether the last pause of the concurrent cycle is to empty this old region.
    #[inline(always)]
    pub fn is_candidate(self) -> bool {
        self.0 & CANDIDATE != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Free,
    /// Shared by small objects.
    Small,
    /// The first region of a run, which holds one object that never moves.
    Run,
    RunTail,
}

/// The heap that .NET would count an object in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Account {
    Small,
    Large,
    Pinned,
}

impl Account {
    pub const ALL: [Self; 3] = [Self::Small, Self::Large, Self::Pinned];

    /// As in the names of the settings.
    pub fn name(self) -> &'static str {
        ["SOH", "LOH", "POH"][self as usize]
    }
}

bitflags! {
    #[derive(Clone, Copy)]
    pub struct RegionFlags: u16 {
        /// The live bitmap describes this nursery region, as it always does the older ones.
        const INDEXED = 1;
        /// Something here is pinned for the present collection.
        const PINNED = 4;
        /// An object here may be pinned by a bit in its header.
        const IMMOVABLE = 8;
        /// The object of this run may hold references.
        const REFERENCES = 16;
        /// Some of this nursery region's bits in the live bitmap may be set.
        const HAS_BITS = 32;
        /// The sweep of a concurrent cycle has yet to come here, but has nothing to do.
        const SWEPT = 2;
        /// A trace has reached the object of this run.
        const MARKED = 64;
        /// This region was old when the process was forked, and nothing has been put in it since.
        const INHERITED = 128;
        /// This old region passes for nursery, and its marks show the old objects.
        const RECYCLED = 256;
    }
}

#[derive(Default)]
pub(super) struct RegionInfo {
    pub kind: AtomicU8,
    pub account: AtomicU8,
    pub flags: AtomicU16,
    pub age: AtomicU8,
    /// How many leading bytes are charged to the heap. The rest read as zero.
    pub committed: AtomicU32,
    /// What `committed` was when the region was last taken.
    pub soiled: AtomicU32,
    /// In the first region of a run, the bytes before the object. In the others, the distance to the first.
    pub offset: AtomicU32,
    /// The bytes at the end of a small region that have been given back.
    pub trimmed: AtomicU32,
    /// The next region on a list, plus one.
    pub next: AtomicU32,
    /// The bytes of the objects known to be here. Nursery allocation does not update it.
    pub used: AtomicUsize,
}

// SAFETY: only atomic integers.
unsafe impl Zeroed for RegionInfo {}

#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(super) space: &'a Space,
    pub(super) index: usize,
}

impl<'a> Region<'a> {
    #[inline(always)]
    pub(super) fn info(self) -> &'a RegionInfo {
        &self.space.regions[self.index]
    }

    pub fn space(self) -> &'a Space {
        self.space
    }

    pub fn index(self) -> usize {
        self.index
    }

    #[inline(always)]
    pub fn start(self) -> Address {
        self.space.base() + (self.index << REGION_SHIFT)
    }

    pub fn range(self) -> Range<Address> {
        self.start()..self.start() + REGION_SIZE
    }

    /// The addresses of all regions of this run, or just of this one.
    pub fn whole_range(self) -> Range<Address> {
        self.start()..self.start() + self.indices().len() * REGION_SIZE
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        [Kind::Free, Kind::Small, Kind::Run, Kind::RunTail][self.info().kind.load(Relaxed) as usize & 3]
    }

    /// Whether it is of the kind that defragmenting empties.
    pub fn is_old_and_small(self) -> bool {
        (self.kind(), self.account(), self.generation()) == (Kind::Small, Account::Small, Generation::OLD)
    }

    pub fn account(self) -> Account {
        Account::ALL[self.info().account.load(Relaxed) as usize]
    }

    pub fn generation(self) -> Generation {
        Generation(self.space.generations[self.index].load(Relaxed))
    }

    /// Moves the region, with the rest of its run, to `generation`, where it stays until condemned.
    pub fn set_generation(self, generation: Generation) {
        if generation == self.generation() {
            return self.set_fate(Action::Stay, generation);
        }
        self.take(RegionFlags::INHERITED);
        self.tally(-1);
        self.write_generation(generation);
        self.tally(1);
    }

    pub(super) fn write_generation(self, generation: Generation) {
        if generation == Generation::OLD {
            self.spare_sweep();
        }
        self.spread_generation(generation);
    }

    pub(super) fn spread_generation(self, generation: Generation) {
        for index in self.indices() {
            self.space.generations[index].store(generation.0, Relaxed);
            self.space.fates[index].store(Fate::new(Action::Stay, generation).0, Relaxed);
        }
    }

    pub fn fate(self) -> Fate {
        Fate(self.space.fates[self.index].load(Relaxed))
    }

    /// Applies to the rest of a run too.
    pub fn set_fate(self, action: Action, generation: Generation) {
        for index in self.indices() {
            self.space.fates[index].store(Fate::new(action, generation).0, Relaxed);
        }
    }

    /// It lasts until the next `set_fate`.
    pub fn make_candidate(self) {
        debug_assert!(self.is_old_and_small());
        self.space.fates[self.index].store(self.fate().0 | CANDIDATE, Relaxed);
    }

    #[inline(always)]
    pub fn has(self, flags: RegionFlags) -> bool {
        self.info().flags.load(Relaxed) & flags.bits() != 0
    }

    pub fn set(self, flags: RegionFlags) {
        if self.info().flags.load(Relaxed) & flags.bits() != flags.bits() {
            self.info().flags.fetch_or(flags.bits(), Relaxed);
        }
    }

    /// Clears `flags`, and returns whether any was set.
    pub fn take(self, flags: RegionFlags) -> bool {
        self.has(flags) && self.info().flags.fetch_and(!flags.bits(), Relaxed) & flags.bits() != 0
    }

    /// For a young region that survives in place, a count of collections that decides when it is promoted.
    pub fn age(self) -> u8 {
        self.info().age.load(Relaxed)
    }

    pub fn set_age(self, age: u8) {
        self.info().age.store(age, Relaxed);
    }

    pub fn used(self) -> usize {
        self.info().used.load(Relaxed)
    }

    /// For a small region.
    pub fn set_used(self, bytes: usize) {
        debug_assert!(self.kind() == Kind::Small && bytes <= REGION_SIZE);
        let before = self.info().used.swap(bytes, Relaxed);
        if bytes != before {
            self.space.ledger.tally(self.reported_generation(), 0, bytes as isize - before as isize);
        }
    }

    /// The bytes that the region, or its whole run, keeps from other uses.
    pub fn extent(self) -> usize {
        match self.kind() {
            Kind::Run => (self.offset() + self.used()).next_multiple_of(self.space.page_size),
            _ => self.room().end - self.start(),
        }
    }

    /// The regions of this run, or just this one.
    #[inline]
    pub(super) fn indices(self) -> Range<usize> {
        self.index
            ..self.index + if self.kind() == Kind::Run { self.extent().div_ceil(REGION_SIZE) } else { 1 }
    }

    /// Has the regions of this run, but for the `known` first ones, lead to it.
    pub(super) fn claim_tails(self, known: usize) {
        for tail in self.space.regions_at(self.indices()).skip(known) {
            tail.info().offset.store((tail.index - self.index) as u32, Relaxed);
            tail.info().kind.store(Kind::RunTail as u8, Relaxed);
        }
    }

    fn offset(self) -> usize {
        self.info().offset.load(Relaxed) as usize
    }

    /// The first region of this run, or this region.
    #[inline(always)]
    pub fn head(self) -> Self {
        if self.kind() == Kind::RunTail { self.space.region(self.index - self.offset()) } else { self }
    }

    /// The object of the run that starts here.
    pub fn run_object(self) -> ObjectRef {
        debug_assert_eq!(self.kind(), Kind::Run);
        // SAFETY: a run is freed as soon as its object is found dead.
        unsafe { ObjectRef::at(self.start() + self.offset() + WORD) }
    }

    /// 0, 1 and 2, then 3 for the large and 4 for the pinned heap.
    pub fn reported_generation(self) -> usize {
        match self.account() {
            Account::Small if self.has(RegionFlags::RECYCLED) => 2,
            Account::Small => self.generation().number(),
            Account::Large => 3,
            Account::Pinned => 4,
        }
    }

    pub(super) fn tally(self, sign: isize) {
        let (extent, used) = (self.extent() as isize, self.used() as isize);
        self.space.ledger.tally(self.reported_generation(), sign * extent, sign * used);
    }
}

/// A stack of regions linked through their side table, so that a collection needs no memory to keep one.
/// A region is on one list at most.
#[derive(Default)]
pub struct RegionList {
    /// An index plus one.
    head: u32,
}

impl RegionList {
    pub fn push(&mut self, region: Region) {
        region.info().next.store(self.head, Relaxed);
        self.head = region.index as u32 + 1;
    }

    pub fn pop<'a>(&mut self, space: &'a Space) -> Option<Region<'a>> {
        let region = space.region(self.head.checked_sub(1)? as usize);
        self.head = region.info().next.load(Relaxed);
        Some(region)
    }

    pub fn is_empty(&self) -> bool {
        self.head == 0
    }
}
