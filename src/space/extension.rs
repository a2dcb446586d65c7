//! Making the object of a run longer where it lies, and giving back the pages of one that has been replaced.

use std::sync::atomic::Ordering::Relaxed;

use super::{Generation, Kind, REGION_SIZE, Region};
use crate::object::{Address, Span};
use crate::os::lock;

/// No pause can begin while an extension is zeroed, so more than this is dropped instead.
const MAX_ZEROED: usize = 1 << 20;

impl Region<'_> {
    /// Makes the object of this run `size` bytes long, with zeros, if the regions behind it are free and the limits allow.
    ///
    /// # Safety
    /// No marker may be reading the run. If this succeeds, the object must have that size before the next pause.
    pub unsafe fn extend_run(self, size: usize) -> bool {
        let (space, start) = (self.space, self.run_object().start());
        let (added, own) = (start + self.used()..start + size, self.indices().len());
        let extent = (added.end - self.start()).next_multiple_of(space.page_size);
        {
            let pool = &mut *lock(&space.pool);
            let wanted = self.index..self.index + extent.div_ceil(REGION_SIZE);
            let is_free = wanted.end <= space.regions.len()
                && pool.taken.find(wanted.start + own..wanted.end, true).is_none();
            if !is_free
                || extent - self.extent() > space.ledger.room_in(self.account())
                || !space.occupy(pool, (self.index, own), Kind::Run, extent, true)
            {
                return false;
            }
        }
        self.tally(-1);
        self.info().used.store(size, Relaxed);
        self.tally(1);
        self.claim_tails(own);
        self.spread_generation(self.generation());
        if self.generation() != Generation::OLD {
            space.widen_young(self);
        }

        let soiled = |region: Region| {
            let end = region.start() + region.info().soiled.load(Relaxed) as usize;
            region.start().max(added.start)..end.min(added.end)
        };
        let dirty = space.regions_at(self.indices()).skip(own - 1).map(soiled).filter(|it| !it.is_empty());
        let is_much = dirty.clone().map(|it| it.end - it.start).sum::<usize>() > MAX_ZEROED;
        // SAFETY: this memory belongs to the run, and lies behind what its object has had.
        unsafe {
            if is_much {
                space
                    .reservation
                    .discard((self.start() + (own * REGION_SIZE).min(extent)).0..(self.start() + extent).0);
            }
            let is_left =
                |it: &std::ops::Range<Address>| !is_much || it.start < self.start() + own * REGION_SIZE;
            dirty.take_while(is_left).for_each(|it| Span::new(it.start, it.end).zero());
        }
        true
    }

    /// Gives back the whole pages of this run from `from` on. They read as zero then, and stay charged.
    ///
    /// # Safety
    /// Zeros must be as good there as what its object has.
    pub unsafe fn discard_from(self, from: Address) {
        let pages = from.0.next_multiple_of(self.space.page_size)..(self.start() + self.extent()).0;
        if !pages.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { self.space.reservation.discard(pages) };
        }
    }
}
