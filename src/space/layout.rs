//! The one reservation of a heap: side tables, then the regions.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed};

use super::pool::Pool;
use super::region::RegionInfo;
use super::table::{Table, Zeroed};
use super::{
    BLOCK_SIZE, BUNDLE_SHIFT, Bitmap, CARD_SHIFT, Cards, Fate, Generation, GreyPages, Kind, Ledger,
    REGION_SHIFT, REGION_SIZE, Region, WATCH_SHIFT,
};
use crate::object::{Address, ObjectRef, Slot};
use crate::os::address_space::Tenant;
use crate::os::memory::{Reservation, page_size, writable_limit};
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
    /// The objects that were live at the last mark of their region, or have been put there since.
    pub live: Bitmap,
    /// The objects that the running collection has reached in place, or a concurrent cycle in generation 2.
    pub marks: Bitmap,
    pub cards: Cards,
    pub grey: GreyPages,
    pub(super) marking: AtomicBool,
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
    /// A figure for the pacer, so relaxed order serves.
    pub(super) indexed_objects: AtomicUsize,
    pub(super) reservation: Reservation,
    _tenant: Tenant,
}

#[derive(Clone, Copy)]
pub struct FateMap<'a> {
    base: Address,
    fates: &'a [AtomicU8],
}

impl FateMap<'_> {
    /// The part that covers `regions`. Its bounds then filter out most other addresses, with no load.
    pub fn around<'a>(self, regions: impl Iterator<Item = Region<'a>>) -> Self {
        let widen = |all: Range<usize>, one: Range<usize>| all.start.min(one.start)..all.end.max(one.end);
        let indices = regions.map(Region::indices).reduce(widen).unwrap_or_default();
        Self { base: self.base + indices.start * REGION_SIZE, fates: &self.fates[indices] }
    }

    /// `None` outside the map.
    #[inline(always)]
    pub fn get(self, address: Address) -> Option<Fate> {
        self.fates.get((address - self.base) >> REGION_SHIFT).map(|fate| Fate(fate.load(Relaxed)))
    }

    #[inline(always)]
    pub fn of(self, address: Address) -> Fate {
        self.get(address).unwrap_or(Fate::OUTSIDE)
    }
}

/// Hands out the tables at the start of a reservation, each on pages of its own.
struct Carver {
    next: Address,
}

impl Carver {
    /// # Safety
    /// The memory must be as `Table::new` asks, and large enough.
    unsafe fn table<T: Zeroed>(&mut self, length: usize) -> Table<T> {
        let start = self.next;
        self.next += (length * size_of::<T>()).next_multiple_of(page_size());
        // SAFETY: the caller's promise.
        unsafe { Table::new(start, length) }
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
        // A little over 1/32 for the bitmaps, and a page of rounding for each table.
        let table_bytes = (size / 30 + 16 * page_size()).next_multiple_of(page_size());
        let reservation = Reservation::new(table_bytes + GRANULE + size)?;
        let tables = reservation.start()..reservation.start() + table_bytes;
        let base = Address(tables.end.next_multiple_of(GRANULE));
        let mut carver = Carver { next: Address(tables.start) };
        // SAFETY: the tables are fresh, fit as asserted below, are opened before use, and share the reservation's owner.
        let space = unsafe {
            let [live, marks] = [(); 2].map(|()| Bitmap::new(base, carver.table(size / BLOCK_SIZE)));
            let bytes: Table<AtomicU8> = carver.table(size >> CARD_SHIFT);
            let watch: Table<AtomicU8> = carver.table(size >> WATCH_SHIFT);
            Self {
                base,
                size,
                fates: carver.table(count),
                generations: carver.table(count),
                regions: carver.table(count),
                live,
                marks,
                cards: Cards {
                    base,
                    groups: Table::new(bytes.start(), bytes.len() / 8),
                    bytes,
                    bundles: carver.table(size >> BUNDLE_SHIFT),
                },
                grey: GreyPages {
                    base,
                    flags: carver.table(size >> WATCH_SHIFT),
                    changed: carver.table(size >> WATCH_SHIFT),
                    watch_words: Table::new(watch.start(), watch.len() / 8),
                    watch,
                },
                marking: AtomicBool::new(false),
                ledger: Ledger::default(),
                spans: Spans::default(),
                pool: Lock::new(Pool::new(
                    carver.table(count.div_ceil(64)),
                    carver.table(count.div_ceil(64)),
                )),
                frontier: AtomicUsize::new(0),
                page_size: page_size(),
                huge_pages: AtomicBool::new(false),
                poisons,
                aligned_objects: AtomicBool::new(false),
                indexed_objects: AtomicUsize::new(0),
                reservation,
                _tenant: Tenant::default(),
            }
        };
        assert!(carver.next.0 <= tables.end);
        // The bitmaps, which are nearly all of it, open with their regions.
        space.reservation.open(space.cards.bytes.start().0..tables.end).then_some(space)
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

    /// The end of the regions that have ever been used.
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
        let regions = (0..self.frontier.load(Relaxed)).map(|index| self.region(index));
        regions.filter(|region| matches!(region.kind(), Kind::Small | Kind::Run))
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

    /// The real age of whatever lies at `address`. All outside the heap counts as old.
    #[inline(always)]
    pub fn generation_of(&self, address: Address) -> Generation {
        let byte = self.generations.get((address - self.base) >> REGION_SHIFT);
        byte.map_or(Generation::OLD, |byte| Generation(byte.load(Relaxed)))
    }

    /// Dirties the card of `slot`, or that of `holder` if the host keeps the slot outside the heap.
    #[inline(always)]
    pub fn remember(&self, slot: Slot, holder: Address) {
        self.cards.dirty(self.card_for(slot, holder));
    }

    #[inline(always)]
    pub fn card_for(&self, slot: Slot, holder: Address) -> Address {
        if self.contains(slot.address()) { slot.address() } else { holder }
    }

    pub fn note_aligned_object(&self) {
        self.aligned_objects.store(true, Relaxed);
    }

    pub fn has_aligned_objects(&self) -> bool {
        self.aligned_objects.load(Relaxed)
    }

    pub fn is_young(&self, object: ObjectRef) -> bool {
        self.generation_of(object.address()) != Generation::OLD
    }
}
