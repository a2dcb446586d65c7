//! Taking and freeing regions, and giving their memory back to the OS.
//!
//! The lowest free addresses are taken first and the highest are given back first, so the memory in use stays
//! dense and a region that was just freed is reused while it is warm.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::bitmap_pages::BITMAP_BYTES;
use super::fetching::Fetching;
use super::huge::Advice;
use super::region_set::RegionSet;
use super::table::Table;
use super::{Account, Generation, Kind, REGION_SIZE, Region, RegionList, Space, Spender};
use crate::object::Span;
use crate::os::{Held, lock};

/// What a region that holds any memory costs in cards, write watch and its record.
const TABLE_BYTES: usize = 120;
/// Objects leave this part of the regions free, since defragmenting needs addresses to pack into.
const SPARE_PART: usize = 64;
/// With its share of the two bitmaps, which runs do not use.
pub(super) const SMALL_REGION_COST: usize = REGION_SIZE + TABLE_BYTES + 2 * BITMAP_BYTES;

pub(super) struct Pool {
    pub taken: RegionSet,
    taken_count: usize,
    /// The free regions that still hold memory.
    pub warm: RegionSet,
    /// What they are charged.
    warm_bytes: usize,
    /// The first region of each group whose bitmap pages are charged.
    pub with_bitmaps: RegionSet,
    /// Where the search for a single region starts. No lower one is free, unless the heap poisons.
    pub lowest_free: usize,
    /// No free stretch of `longer_than.0` or more regions starts below `longer_than.1`.
    longer_than: (usize, usize),
    /// How many regions have their tables open.
    pub opened: usize,
    pub advice: Advice,
    pub fetching: Fetching,
}

impl Pool {
    pub(super) fn new(tables: [Table<AtomicU64>; 3]) -> Self {
        let [taken, warm, with_bitmaps] = tables.map(RegionSet);
        Self {
            taken,
            taken_count: 0,
            warm,
            warm_bytes: 0,
            with_bitmaps,
            lowest_free: 0,
            longer_than: (0, 0),
            opened: 0,
            advice: Advice::default(),
            fetching: Fetching::default(),
        }
    }

    pub(super) fn warm_bytes(&self) -> usize {
        self.warm_bytes
    }

    pub(super) fn opened_bytes(&self) -> usize {
        self.opened * REGION_SIZE
    }

    /// The lowest `count` free regions in a row, among the first `total`.
    fn find_free(&mut self, count: usize, total: usize) -> Option<usize> {
        self.lowest_free = self.taken.find(self.lowest_free..total, false)?;
        let mut start =
            self.lowest_free.max(if count >= self.longer_than.0 { self.longer_than.1 } else { 0 });
        loop {
            start = self.taken.find(start..total, false).filter(|start| start + count <= total)?;
            match self.taken.find(start..start + count, true) {
                Some(obstacle) => start = obstacle,
                None => break,
            }
        }
        if count > 1 {
            self.longer_than = (count, start);
        }
        Some(start)
    }
}

fn cost(committed: usize) -> usize {
    if committed == 0 { 0 } else { committed + TABLE_BYTES }
}

impl Region<'_> {
    pub(super) fn committed(self) -> usize {
        self.info().committed.load(Relaxed) as usize
    }

    pub(super) fn set_committed(self, bytes: usize) {
        self.space.ledger.charge(cost(bytes));
        self.space.ledger.refund(cost(self.committed()));
        self.info().committed.store(bytes as u32, Relaxed);
    }

    /// All of a small region that has just been taken.
    ///
    /// # Safety
    /// Nothing in the region may be in use, and no other span may cover it.
    pub unsafe fn whole_span(self) -> Span {
        // SAFETY: the caller's promise.
        unsafe { Span::new(self.start(), self.start() + REGION_SIZE) }
    }

    /// Charges for all of a region from `Space::claim`, whatever the limit. Returns whether that took memory.
    pub fn back(self) -> bool {
        let was_cold = self.committed() < REGION_SIZE;
        self.set_committed(REGION_SIZE);
        was_cold
    }

    /// Gives back the memory of a small region, but keeps its side tables.
    ///
    /// # Safety
    /// Its objects must never be read again.
    pub unsafe fn discard(self) {
        self.space.forgo_huge_pages(self.indices());
        // SAFETY: the caller's promise.
        unsafe { self.space.reservation.give_back(self.start().0..self.range().end.0) };
        self.set_committed(0);
    }
}

impl Space {
    /// A small region, if the limits allow one.
    pub fn take_small(&self, account: Account, generation: Generation) -> Option<Region<'_>> {
        let region = self.take(Kind::Small, REGION_SIZE, account, true)?;
        Some(region.enter_service(Kind::Small, account, generation))
    }

    /// The addresses of an old small region, whatever the limit. Only its bitmaps are charged until `Region::back`.
    pub fn claim(&self) -> Option<Region<'_>> {
        let region = self.take(Kind::Small, REGION_SIZE, Account::Small, false)?;
        Some(region.enter_service(Kind::Small, Account::Small, Generation::OLD))
    }

    pub(super) fn take(
        &self,
        kind: Kind,
        bytes: usize,
        account: Account,
        charged: bool,
    ) -> Option<Region<'_>> {
        let pool = &mut *lock(&self.pool);
        if charged && bytes > self.ledger.room_in(account) {
            return None;
        }
        let count = bytes.div_ceil(REGION_SIZE);
        let first = pool.find_free(count, self.regions.len()).or_else(|| {
            // A heap that poisons may have passed free regions by.
            (pool.lowest_free, pool.longer_than) = (0, (0, 0));
            pool.find_free(count, self.regions.len())
        })?;
        let detour = pool.fetching.detour(first).filter(|_| kind == Kind::Small);
        let first = detour.and_then(|from| pool.taken.find(from..self.regions.len(), false)).unwrap_or(first);
        self.occupy(pool, (first, 0), kind, bytes, charged).then(|| self.region(first))
    }

    /// Takes the regions for `bytes` from `first` on, which are free apart from the `own` first ones. Returns false if there
    /// is no memory.
    pub(super) fn occupy(
        &self,
        pool: &mut Pool,
        (first, own): (usize, usize),
        kind: Kind,
        bytes: usize,
        charged: bool,
    ) -> bool {
        let count = bytes.div_ceil(REGION_SIZE);
        if charged && count - own > self.regions_left(pool) {
            return false;
        }
        // The last one that it has may need more pages.
        let (regions, fresh) = (
            self.regions_at(first + own.saturating_sub(1)..first + count),
            self.regions_at(first + own..first + count),
        );
        let opened = pool.opened;
        let present = |region: Region| if region.index < opened { region.committed() } else { 0 };
        let wanted = |region: Region| {
            let needed = (bytes - (region.index - first) * REGION_SIZE).min(REGION_SIZE);
            if charged { present(region).max(needed) } else { present(region) }
        };
        let growth: usize = regions.clone().map(|region| cost(wanted(region)) - cost(present(region))).sum();
        let growth =
            growth + if charged && kind == Kind::Small { self.price_of_bitmaps(pool, first) } else { 0 };
        let is_known = |region: &Region| region.index < opened;
        fresh.clone().take_while(is_known).for_each(|region| pool.withdraw(region));
        let pages = self.region(first + own.saturating_sub(1)).start()..self.region(first).start() + bytes;
        let affordable = growth == 0 || self.make_room(pool, growth, Spender::Objects);
        if !affordable || !self.open(pool, first + count) || (growth != 0 || !charged) && !self.commit(pages)
        {
            fresh.take_while(is_known).for_each(|region| pool.deposit(region));
            return false;
        }
        fresh.skip_while(is_known).for_each(|region| pool.withdraw(region));
        if kind == Kind::Small {
            self.charge_bitmaps(pool, first);
        }
        // What is claimed gets the small pages that are given back for it.
        if charged && !pool.fetching.is_lagging() || pool.advice.is_for_everything {
            self.ask_for_huge_pages(pool, first..first + count, kind);
        }
        for region in regions {
            region.info().soiled.store(region.committed() as u32, Relaxed);
            if wanted(region) != region.committed() {
                region.set_committed(wanted(region));
            }
        }
        if self.poisons {
            pool.lowest_free = first + count;
        }
        true
    }

    /// Whether `bytes` more fit under the limit, after giving back free memory if need be.
    fn make_room(&self, pool: &mut Pool, bytes: usize, spender: Spender) -> bool {
        let excess = (self.ledger.committed() + bytes).saturating_sub(self.ledger.ceiling(spender));
        if excess > pool.warm_bytes {
            return false;
        }
        self.shrink(pool, pool.warm_bytes - excess);
        true
    }

    /// Charges memory outside the regions to the heap.
    pub(super) fn try_charge(&self, bytes: usize) -> bool {
        let pool = &mut *lock(&self.pool);
        self.make_room(pool, bytes, Spender::Collector) && {
            self.ledger.charge(bytes);
            true
        }
    }

    /// How many more the reserved range has for objects.
    fn regions_left(&self, pool: &Pool) -> usize {
        (self.regions.len() - self.regions.len() / SPARE_PART).saturating_sub(pool.taken_count)
    }

    /// The bytes that objects could still take under the hard limit, and within the reserved range.
    pub fn headroom(&self) -> usize {
        let pool = &*lock(&self.pool);
        let needed = self.ledger.committed().saturating_sub(pool.warm_bytes);
        let affordable = self.ledger.ceiling(Spender::Objects).saturating_sub(needed) / SMALL_REGION_COST;
        affordable.min(self.regions_left(pool)) * REGION_SIZE
    }

    /// The bytes of the reserved range that no region in use covers.
    pub fn free_addresses(&self) -> usize {
        self.size() - lock(&self.pool).taken_count * REGION_SIZE
    }

    /// Frees a small region or a whole run. Its bitmaps must be clear.
    pub fn free(&self, head: Region) {
        let mut list = RegionList::default();
        list.push(head);
        self.free_all(list);
    }

    /// The same, taking the lock once.
    pub fn free_all(&self, mut list: RegionList) {
        if list.is_empty() {
            return;
        }
        let pool = &mut *lock(&self.pool);
        while let Some(head) = list.pop(self) {
            debug_assert!(matches!(head.kind(), Kind::Small | Kind::Run), "a region is freed twice");
            debug_assert_eq!([&self.live, &self.marks].map(|it| it.object_bytes(head.range())), [0; 2]);
            let indices = head.indices();
            pool.advice.note_death(head);
            head.tally(-1);
            // The barrier reads the byte of any region, and this one has it do the least.
            head.write_generation(Generation::NURSERY);
            self.cards.remove(head.whole_range());
            for region in self.regions_at(indices) {
                if self.poisons {
                    // SAFETY: all that the region held is dead.
                    unsafe { Span::new(region.start(), region.start() + region.committed()) }.poison();
                }
                let info = region.info();
                [&info.kind, &info.age].iter().for_each(|field| field.store(0, Relaxed));
                info.flags.store(0, Relaxed);
                info.used.store(0, Relaxed);
                info.trimmed.store(0, Relaxed);
                pool.deposit(region);
                if region.committed() == 0 {
                    self.discard_cold_bitmaps(pool, region.index..region.index + 1);
                }
            }
        }
    }

    /// A heap that poisons takes regions in address order, so that a stale reference keeps pointing at poison
    /// for a while. This sends it back to the start once it is far enough from there.
    pub fn rewind(&self) {
        let in_use: usize =
            self.ledger.usage().iter().map(|usage| usage.occupied.div_ceil(REGION_SIZE)).sum();
        let pool = &mut *lock(&self.pool);
        if pool.lowest_free > 4 * in_use + 64 {
            (pool.lowest_free, pool.longer_than) = (0, (0, 0));
        }
    }

    pub fn hold(&self) -> Held<'_> {
        Box::new(lock(&self.pool))
    }

    /// The memory of free regions that has not gone back to the OS.
    pub fn warm_bytes(&self) -> usize {
        lock(&self.pool).warm_bytes
    }

    /// Gives free memory back until at most `kept` bytes are left. Returns how much.
    pub fn release(&self, kept: usize) -> usize {
        let pool = &mut *lock(&self.pool);
        let before = pool.warm_bytes;
        self.shrink(pool, kept);
        before - pool.warm_bytes
    }

    pub(super) fn shrink(&self, pool: &mut Pool, kept: usize) {
        let mut end = self.frontier.load(Relaxed);
        while pool.warm_bytes > kept {
            let Some(last) = pool.warm.last_below(end) else { break };
            end = last + 1;
            while pool.warm_bytes > kept && end > 0 && pool.warm.contains(end - 1) {
                end -= 1;
                pool.warm.assign(end, false);
                pool.warm_bytes -= cost(self.region(end).committed());
                self.region(end).set_committed(0);
            }
            self.forget_huge_pages(pool, end..last + 1);
            // SAFETY: the regions are free.
            unsafe { self.reservation.give_back(self.addresses_of(&(end..last + 1))) };
            self.discard_cold_bitmaps(pool, end..last + 1);
        }
    }
}

impl Pool {
    fn withdraw(&mut self, region: Region) {
        debug_assert!(!self.taken.contains(region.index) && region.kind() == Kind::Free);
        self.taken.assign(region.index, true);
        self.taken_count += 1;
        self.warm.assign(region.index, false);
        self.warm_bytes -= cost(region.committed());
    }

    pub(super) fn deposit(&mut self, region: Region) {
        // One that has been fetched ahead was free already.
        self.taken_count -= usize::from(self.taken.contains(region.index));
        self.taken.assign(region.index, false);
        self.warm.assign(region.index, region.committed() != 0);
        self.warm_bytes += cost(region.committed());
        if !region.space.poisons {
            self.lowest_free = self.lowest_free.min(region.index);
        }
        self.longer_than = (0, 0);
    }
}

impl Region<'_> {
    pub(super) fn enter_service(self, kind: Kind, account: Account, generation: Generation) -> Self {
        self.info().kind.store(kind as u8, Relaxed);
        self.info().account.store(account as u8, Relaxed);
        // A marker that finds the region old must also see its account, since `certainty_of` goes by that.
        fence(Release);
        self.write_generation(generation);
        self.tally(1);
        if generation != Generation::OLD {
            self.space.add_young(self);
        }
        self
    }
}
