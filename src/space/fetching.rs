//! Taking memory from the OS ahead of need, so that its page faults fall neither in a pause nor on a thread that allocates.
//!
//! A virtual machine may take many milliseconds to make a huge page. If the others outrun the fetching there, they pass by
//! the page that is on its way and take small ones, which cost as much in all but stall nobody.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::huge::REGIONS_IN_HUGE_PAGE;
use super::pool::{Pool, SMALL_REGION_COST};
use super::{Account, Kind, REGION_SIZE, RegionList, Space, Spender};
use crate::os::lock;

const WARMED_TOGETHER: usize = REGIONS_IN_HUGE_PAGE;
/// Zeroing a huge page takes a tenth of this.
const SLOW_FAULT: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Fetching {
    pub is_under_way: bool,
    /// Its regions, if it is of a huge page.
    pub huge_page: Range<usize>,
    /// The last huge page has taken long.
    pub is_slow: bool,
}

impl Fetching {
    fn arrive(&mut self, taken: Duration) {
        if !std::mem::take(&mut self.huge_page).is_empty() {
            self.is_slow = taken > SLOW_FAULT;
        }
    }

    /// Whether others are to do without huge pages for now.
    pub fn is_lagging(&self) -> bool {
        self.is_under_way && self.is_slow
    }

    /// Where to look for a small region in place of `index`, which would have to be waited for.
    pub fn detour(&self, index: usize) -> Option<usize> {
        (self.is_lagging() && self.huge_page.contains(&index)).then_some(self.huge_page.end)
    }
}

impl Space {
    /// Fetches up to a huge page, and returns how much. For one thread at a time.
    pub fn warm_up(&self) -> Option<usize> {
        let (indices, started) = (self.charge_cold_regions(&mut lock(&self.pool))?, Instant::now());
        self.reservation.populate(self.addresses_of(&indices));
        let taken = started.elapsed();
        lock(&self.pool).fetching.arrive(taken);
        self.populate_bitmaps(indices.clone());
        self.forget_fetch();
        Some(indices.len() * REGION_SIZE)
    }

    /// Also for the child of a fork, where one may have been under way.
    pub fn forget_fetch(&self) {
        lock(&self.pool).fetching.is_under_way = false;
    }

    /// Has the page faults of the next `bytes` of small regions come now.
    pub fn touch_next(&self, bytes: usize) {
        let mut regions = RegionList::default();
        let next = std::iter::from_fn(|| self.take(Kind::Small, REGION_SIZE, Account::Small, true));
        for region in next.take(bytes.div_ceil(REGION_SIZE)) {
            self.reservation.populate(self.addresses_of(&(region.index..region.index + 1)));
            regions.push(region);
        }
        let pool = &mut *lock(&self.pool);
        std::iter::from_fn(|| regions.pop(self)).for_each(|region| pool.deposit(region));
    }

    fn charge_cold_regions(&self, pool: &mut Pool) -> Option<Range<usize>> {
        // Pages that were given back meanwhile would come in uncharged, as only huge pages may under a limit.
        let is_allowed = self.ledger.limit().is_none() || self.has_huge_pages();
        let fits = self.ledger.committed() + SMALL_REGION_COST * WARMED_TOGETHER
            <= self.ledger.ceiling(Spender::Objects);
        if !is_allowed || !fits {
            return None;
        }
        let cold = |word: usize| !(pool.taken.0[word].load(Relaxed) | pool.warm.0[word].load(Relaxed));
        let word = (pool.lowest_free / 64..pool.taken.0.len()).find(|&word| cold(word) != 0)?;
        let (bit, bits) = (cold(word).trailing_zeros(), cold(word));
        let first = 64 * word + bit as usize;
        let end = (first + (bits >> bit).trailing_ones() as usize)
            .min((first + 1).next_multiple_of(WARMED_TOGETHER));
        if end > self.regions.len()
            || !self.open(pool, end)
            || !self.commit(self.region(first).start()..self.region(end).start())
        {
            return None;
        }
        let is_huge = self.ask_for_huge_pages(pool, first..end, Kind::Small);
        (pool.fetching.is_under_way, pool.fetching.huge_page) =
            (true, if is_huge { first..end } else { 0..0 });
        for region in self.regions_at(first..end) {
            region.set_committed(REGION_SIZE);
            self.charge_bitmaps(pool, region.index);
            pool.deposit(region);
        }
        Some(first..end)
    }
}
