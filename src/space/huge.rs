//! Transparent huge pages, for memory that will be used densely.
//!
//! Where the kernel is asked for them, it fills a whole one at a touch, and in time refills one that was partly given
//! back. So the heap asks only for the few that it is just filling with small objects, and for those parts of a large
//! object that have turned out to be written. A page that has been made stays huge without the advice, and taking that
//! back lets the kernel's mappings merge again.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::pool::Pool;
use super::{BUNDLE_SHIFT, Kind, REGION_SIZE, Region, Space};
use crate::os::lock;
use crate::os::memory::huge_page_size;

pub const HUGE_PAGE_SIZE: usize = 1 << BUNDLE_SHIFT;
pub(super) const REGIONS_IN_HUGE_PAGE: usize = HUGE_PAGE_SIZE / REGION_SIZE;
/// By default they begin this far into the heap, so that a small one stays small.
const SMALL_PAGE_REGIONS: usize = (4 << 20) / REGION_SIZE;
/// Buffers that come and go fill the memory that they share, however little each writes. So once one has died, they get
/// huge pages too, but only this many, in case the next ones stay.
const MAX_PAGES_FOR_BUFFERS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HugePages {
    WhereDense,
    Everywhere,
}

#[derive(Default)]
pub(super) struct Advice {
    /// The numbers of the last pages to be asked for, which their threads may have yet to touch.
    recent: [Option<usize>; 8],
    pub is_for_everything: bool,
    /// A buffer has died since memory last went back.
    recycles_buffers: bool,
    buffer_pages: usize,
}

impl Advice {
    pub fn note_death(&mut self, run: Region) {
        self.recycles_buffers |= run.kind() == Kind::Run && run.used() <= HUGE_PAGE_SIZE;
    }

    fn grants_page_to_buffer(&mut self, size: usize) -> bool {
        let is_granted =
            size <= HUGE_PAGE_SIZE && self.recycles_buffers && self.buffer_pages < MAX_PAGES_FOR_BUFFERS;
        self.buffer_pages += usize::from(is_granted);
        is_granted
    }
}

impl Space {
    /// Comes before any region is taken. Bigger huge pages than those of x64 would be too coarse.
    pub fn use_huge_pages(&self, extent: HugePages) {
        lock(&self.pool).advice.is_for_everything = extent == HugePages::Everywhere;
        self.huge_pages.store(huge_page_size() == HUGE_PAGE_SIZE && self.advise(0..1, false), Relaxed);
    }

    /// Whether big objects get them only as they fill.
    pub(super) fn rations_huge_pages(&self) -> bool {
        self.has_huge_pages() && !lock(&self.pool).advice.is_for_everything
    }

    pub fn has_huge_pages(&self) -> bool {
        self.huge_pages.load(Relaxed)
    }

    pub(super) fn addresses_of_pages(&self, pages: &Range<usize>) -> Range<usize> {
        self.base().0 + pages.start * HUGE_PAGE_SIZE..self.base().0 + pages.end * HUGE_PAGE_SIZE
    }

    pub(super) fn advise(&self, pages: Range<usize>, wanted: bool) -> bool {
        self.reservation.advise_huge_pages(self.addresses_of_pages(&pages), wanted)
    }

    /// Comes before `regions` are charged for use as that `kind`. Returns whether it has asked for any.
    pub(super) fn ask_for_huge_pages(&self, pool: &mut Pool, regions: Range<usize>, kind: Kind) -> bool {
        let (pages, advice) = (pages_over(&regions), &mut pool.advice);
        if !self.has_huge_pages() || self.regions_at(regions.clone()).all(|region| region.committed() != 0) {
            return false;
        }
        if advice.is_for_everything {
            return self.advise(pages, true);
        }
        let page = pages.end - 1;
        let mut neighbours = self.regions_at(page * REGIONS_IN_HUGE_PAGE..pages.end * REGIONS_IN_HUGE_PAGE);
        let is_new = !advice.recent.contains(&Some(page));
        let is_unused = is_new && neighbours.all(|region| region.committed() == 0);
        let is_granted = is_unused
            && regions.end > SMALL_PAGE_REGIONS
            && (kind == Kind::Small || advice.grants_page_to_buffer(regions.len() * REGION_SIZE));
        is_granted && {
            advice.recent.rotate_left(1);
            let oldest = advice.recent[advice.recent.len() - 1].replace(page);
            oldest.into_iter().for_each(|oldest| _ = self.advise(oldest..oldest + 1, false));
            self.advise(page..page + 1, true)
        }
    }

    /// Comes before the memory of `regions` goes back, so that it stays there.
    pub(super) fn forgo_huge_pages(&self, regions: Range<usize>) {
        if self.has_huge_pages() {
            self.advise(pages_over(&regions), false);
        }
    }

    /// The same, and lets them be asked for again.
    pub(super) fn forget_huge_pages(&self, pool: &mut Pool, regions: Range<usize>) {
        for recent in &mut pool.advice.recent {
            recent.take_if(|page| pages_over(&regions).contains(page));
        }
        pool.advice.buffer_pages =
            pool.advice.buffer_pages.saturating_sub(regions.len() / REGIONS_IN_HUGE_PAGE);
        pool.advice.recycles_buffers = false;
        self.forgo_huge_pages(regions);
    }

    /// Gives huge pages up for good once they could take the heap over its limit: all the addresses that have ever been
    /// used may be resident, whatever the ledger says. The pool's lock keeps the regions' charges from growing meanwhile.
    pub(super) fn restrain_huge_pages(&self, pool: &mut Pool) {
        let Some(limit) = self.ledger.limit().filter(|_| self.has_huge_pages()) else { return };
        // A huge page lies wholly in what has been opened.
        let reach = (self.frontier() - self.base()).next_multiple_of(HUGE_PAGE_SIZE).min(pool.opened_bytes());
        // An eighth is left for the tables.
        if reach <= limit - limit / 8 {
            return;
        }
        self.forgo_huge_pages(0..self.regions.len());
        self.huge_pages.store(false, Relaxed);
        for region in self.regions_at(0..reach / REGION_SIZE) {
            let uncharged = (region.start() + region.committed()).0..region.range().end.0;
            if !uncharged.is_empty() {
                // SAFETY: what a region is not charged for holds nothing.
                unsafe { self.reservation.give_back(uncharged) };
            }
        }
    }
}

fn pages_over(regions: &Range<usize>) -> Range<usize> {
    regions.start / REGIONS_IN_HUGE_PAGE..regions.end.div_ceil(REGIONS_IN_HUGE_PAGE)
}
