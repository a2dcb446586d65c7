//! The one reservation of a heap: side tables, then the regions.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::carving::{Carver, Column};
use super::marking::WATCHED_SIZE;
use super::places::GROUP_SIZE;
use super::pool::Pool;
use super::region::RegionInfo;
use super::relocation::Relocation;
use super::table::Table;
use super::young::Young;
use super::{
    BLOCK_SIZE, BUNDLE_SHIFT, Bitmap, CyclePlaces, Fate, Generation, Kind, Ledger, Places, REGION_SHIFT,
    REGION_SIZE, Region,
};
use crate::object::{Address, ObjectRef, Slot};
use crate::os::address_space::Tenant;
use crate::os::machine::writable_limit;
use crate::os::memory::{Reservation, page_size};
use crate::os::{Lock, rank};
use crate::report::{Error, Result, Spans};

/// The heap is whole bundles, which are also huge pages.
const GRANULE: usize = 1 << BUNDLE_SHIFT;
const MIN_SIZE: usize = 4 * GRANULE;

pub struct Space {
    base: Address,
    size: usize,
    /// These two change in a pause, or for a region that nothing refers to, so relaxed order serves.
    pub(super) fates: Table<AtomicU8>,
    pub(super) generations: Table<AtomicU8>,
    pub(super) regions: Table<RegionInfo>,
    pub(super) young: Young,
    /// The objects that were live at the last sweep of their region, or have been put there since.
    pub live: Bitmap,
    /// The objects that a trace has reached in place, until their region is swept.
    pub marks: Bitmap,
    /// Slots that may refer to a younger generation. After any collection it has all that do.
    pub cards: Places,
    /// Slots that the running collection has yet to trace, since memory ran out.
    pub unscanned: Places,
    /// Weak slots and ephemerons whose targets the running collection has yet to reach.
    pub deferred: Places,
    /// Slots that may refer to a region that is to be defragmented.
    pub incoming: Places,
    pub(super) relocations: Table<Relocation>,
    /// What the barrier has seen written during the present round of a cycle.
    pub(super) watch: Table<AtomicU64>,
    /// The least that is watched at a time. It is a power of two.
    pub(super) watch_unit: usize,
    pub cycle: CyclePlaces,
    /// Workers that look for objects in one nursery region take turns.
    pub(super) indexing: [Lock<(), { rank::NURSERY_INDEX }>; 16],
    pub(super) marking: AtomicBool,
    /// No region at or above this index awaits the sweep of a cycle. The heap's lock orders the relaxed accesses.
    pub(super) unswept: AtomicUsize,
    pub ledger: Ledger,
    /// For the timeline. It is here because every collector thread has the space.
    pub spans: Spans,
    pub(super) pool: Lock<Pool, { rank::REGIONS }>,
    /// No region at or above this index has ever been used. It only grows, under the pool's lock. Readers
    /// without the lock leave what lies past their value to a pause, so relaxed order serves.
    pub(super) frontier: AtomicUsize,
    pub(super) page_size: usize,
    /// It changes under the pool's lock, and only decides what is given back, so relaxed order serves.
    pub(super) huge_pages: AtomicBool,
    /// Freed memory is overwritten, and not reused at once.
    pub poisons: bool,
    /// Some object has asked for more than word alignment. It is read in pauses, so relaxed order serves.
    aligned_objects: AtomicBool,
    blocks: AtomicBool,
    /// A figure for the pacer, so relaxed order serves.
    pub(super) indexed_objects: AtomicUsize,
    /// The tables that open with their regions.
    pub(super) columns: Vec<Column>,
    pub(super) reservation: Reservation,
    _tenant: Tenant,
}

#[derive(Clone, Copy)]
pub struct FateMap<'a> {
    base: Address,
    fates: &'a [AtomicU8],
}

impl FateMap<'_> {
    pub(super) fn part(self, indices: Range<usize>) -> Self {
        Self { base: self.base + indices.start * REGION_SIZE, fates: &self.fates[indices] }
    }

    /// `None` outside the map.
    #[inline(always)]
    pub fn get(self, address: Address) -> Option<Fate> {
        self.fates.get((address - self.base) >> REGION_SHIFT).map(|fate| Fate(fate.load(Relaxed)))
    }

    /// The same with no branch: whether it is inside, and any fate if it is not. The map must not be empty.
    #[inline(always)]
    pub fn peek(self, address: Address) -> (bool, Fate) {
        let index = (address - self.base) >> REGION_SHIFT;
        let is_inside = index < self.fates.len();
        (is_inside, Fate(self.fates[std::hint::select_unpredictable(is_inside, index, 0)].load(Relaxed)))
    }

    #[inline(always)]
    pub fn of(self, address: Address) -> Fate {
        self.get(address).unwrap_or(Fate::OUTSIDE)
    }
}

impl Space {
    /// Reserves `size` bytes for regions, or as many as the OS allows.
    pub fn reserve(size: usize, poisons: bool) -> Result<Self> {
        // Tables for addresses that can never be opened would use up what can.
        let size = size.min(writable_limit().map_or(usize::MAX, |limit| limit.saturating_mul(4)));
        let halved =
            |&size: &usize| (size > MIN_SIZE).then(|| (size / 2).next_multiple_of(GRANULE).max(MIN_SIZE));
        std::iter::successors(Some(size.next_multiple_of(GRANULE).max(MIN_SIZE)), halved)
            .find_map(|size| Self::try_reserve(size, poisons))
            .ok_or_else(|| {
                Error::out_of_memory("the OS refused to reserve even 8 MiB of addresses for the heap")
            })
    }

    fn try_reserve(size: usize, poisons: bool) -> Option<Self> {
        let count = size / REGION_SIZE;
        // The bitmaps and the relocations, under 1/192 for the rest, and a page of rounding for each table.
        let table_bytes =
            (size / BLOCK_SIZE * 18 + size / 192 + 33 * page_size()).next_multiple_of(page_size());
        let reservation = Reservation::new(size.checked_add(table_bytes + GRANULE)?)?;
        let tables = reservation.start()..reservation.start() + table_bytes;
        let base = Address(tables.end.next_multiple_of(GRANULE));
        let mut carver = Carver::new(Address(tables.start), count);
        // SAFETY: the tables are fresh, fit as asserted below, are opened before use, and share the reservation's owner.
        let space = unsafe {
            let [live, marks] = [(); 2].map(|()| Bitmap::new(base, carver.big_column(BLOCK_SIZE)));
            let relocations = carver.closed_table(count);
            let groups = [(); 6].map(|()| carver.column(GROUP_SIZE));
            let (regions, watch) = (carver.column(REGION_SIZE), carver.column(64 * WATCHED_SIZE));
            let young = Young::new([(); 2].map(|()| carver.column(REGION_SIZE)));
            let [cards, unscanned, deferred, incoming, grey, waiting] =
                groups.map(|groups| Places::new(base, groups, carver.table(size >> BUNDLE_SHIFT)));
            Self {
                base,
                size,
                fates: carver.table(count),
                generations: carver.table(count),
                regions,
                young,
                live,
                marks,
                cards,
                unscanned,
                deferred,
                incoming,
                relocations,
                watch,
                watch_unit: WATCHED_SIZE,
                cycle: CyclePlaces { grey, waiting },
                indexing: Default::default(),
                marking: AtomicBool::new(false),
                unswept: AtomicUsize::new(0),
                ledger: Ledger::default(),
                spans: Spans::default(),
                pool: Lock::new(Pool::new([(); 3].map(|()| carver.table(count.div_ceil(64))))),
                frontier: AtomicUsize::new(0),
                page_size: page_size(),
                huge_pages: AtomicBool::new(false),
                poisons,
                aligned_objects: AtomicBool::new(false),
                blocks: AtomicBool::new(false),
                indexed_objects: AtomicUsize::new(0),
                columns: std::mem::take(&mut carver.columns),
                reservation,
                _tenant: Tenant::default(),
            }
        };
        assert!(carver.to_open.end.0 <= tables.end);
        space.reservation.open(carver.to_open.start.0..carver.to_open.end.0).then_some(space)
    }

    #[inline(always)]
    pub fn base(&self) -> Address {
        self.base
    }

    pub fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    pub fn contains(&self, address: Address) -> bool {
        address - self.base < self.size
    }

    /// How many regions have ever been used.
    pub fn region_count(&self) -> usize {
        self.frontier.load(Relaxed)
    }

    /// The end of those.
    pub fn frontier(&self) -> Address {
        self.base + self.frontier.load(Relaxed) * REGION_SIZE
    }

    /// The barrier's table of generation bytes, indexed by offset from the base.
    pub fn generation_table(&self) -> Address {
        self.generations.start()
    }

    #[inline(always)]
    pub(super) fn region(&self, index: usize) -> Region<'_> {
        Region { space: self, index }
    }

    /// The regions at these indices, whatever their kind.
    pub fn regions_at(&self, indices: Range<usize>) -> impl DoubleEndedIterator<Item = Region<'_>> + Clone {
        indices.map(|index| self.region(index))
    }

    pub(super) fn addresses_of(&self, indices: &Range<usize>) -> Range<usize> {
        self.region(indices.start).start().0..self.region(indices.end).start().0
    }

    /// `address` must lie in the heap.
    #[inline(always)]
    pub fn region_of(&self, address: Address) -> Region<'_> {
        self.region((address - self.base) >> REGION_SHIFT)
    }

    /// The small regions and the first regions of runs, in address order.
    pub fn regions_in_use(&self) -> impl DoubleEndedIterator<Item = Region<'_>> {
        self.regions_in_use_at(0..self.region_count())
    }

    pub fn regions_in_use_at(&self, indices: Range<usize>) -> impl DoubleEndedIterator<Item = Region<'_>> {
        self.regions_at(indices).filter(|region| matches!(region.kind(), Kind::Small | Kind::Run))
    }

    /// A hot loop keeps this at hand, which spares it a load for each slot.
    #[inline(always)]
    pub fn fate_map(&self) -> FateMap<'_> {
        FateMap { base: self.base, fates: &self.fates }
    }

    /// For any address, null included.
    #[inline(always)]
    pub fn fate_of(&self, address: Address) -> Fate {
        self.fate_map().of(address)
    }

    /// The generation that the barrier sees at `address`. All outside the heap counts as old.
    #[inline(always)]
    pub fn generation_of(&self, address: Address) -> Generation {
        let byte = self.generations.get((address - self.base) >> REGION_SHIFT);
        byte.map_or(Generation::OLD, |byte| Generation(byte.load(Relaxed)))
    }

    /// What stands for `slot` in a set of places: its `holder`, if the host keeps it outside the heap.
    #[inline(always)]
    pub fn place_of(&self, slot: Slot, holder: Address) -> Address {
        if self.contains(slot.address()) { slot.address() } else { holder }
    }

    pub fn note_aligned_object(&self) {
        // Threads that only read it share its line.
        if !self.has_aligned_objects() {
            self.aligned_objects.store(true, Relaxed);
        }
    }

    pub fn note_block(&self) {
        self.blocks.store(true, Relaxed);
    }

    /// Whether the host has had a *block*: an object that it knows only by the address of its elements. Any kind of slot may
    /// then hold that address, so all targets are searched for. Stopping the threads orders the relaxed accesses.
    pub fn has_blocks(&self) -> bool {
        self.blocks.load(Relaxed)
    }

    pub fn has_aligned_objects(&self) -> bool {
        self.aligned_objects.load(Relaxed)
    }

    pub fn is_young(&self, object: ObjectRef) -> bool {
        self.age_of(object) != Generation::OLD
    }
}
