//! Opening the reservation as the heap grows into it.
//!
//! With overcommit, a page costs nothing until it is touched. The regions are then opened in big steps and stay open, and
//! so are all tables but the bitmaps from the start, which keeps the kernel's mappings few. Without it, a region has just
//! the pages open that it is charged for, and every table that is read only for regions in use opens with those.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::carving::Column;
use super::huge::REGIONS_IN_HUGE_PAGE;
use super::pool::Pool;
use super::{REGION_SIZE, Space};
use crate::object::Address;
use crate::os::memory::COMMITS_ON_OPENING;

/// Regions are opened this many at a time, so that a huge page can back them.
const OPEN_STEP: usize = 128;

impl Space {
    /// Makes the tables of the first `end` regions fit to be used.
    pub(super) fn open(&self, pool: &mut Pool, end: usize) -> bool {
        // The kernel joins the next step to the last only if that ends with no advice of its own.
        let wanted = (end + REGIONS_IN_HUGE_PAGE).min(self.regions.len());
        if wanted > pool.opened {
            let target = wanted.next_multiple_of(OPEN_STEP).min(self.regions.len());
            let open_part = |Column { start, stride }| {
                let [from, to] =
                    [pool.opened, target].map(|it| (start + it * stride).0.next_multiple_of(self.page_size));
                from == to || self.reservation.open(from..to)
            };
            let regions = (!COMMITS_ON_OPENING).then_some(Column { start: self.base(), stride: REGION_SIZE });
            if !self.columns.iter().copied().chain(regions).all(open_part) {
                return false;
            }
            pool.opened = target;
        }
        if end > self.frontier.load(Relaxed) {
            self.frontier.store(end, Relaxed);
            self.restrain_huge_pages(pool);
        }
        true
    }

    /// Comes before the regions are charged for `pages`. False if the system has no memory to promise.
    #[must_use]
    pub(super) fn commit(&self, pages: Range<Address>) -> bool {
        !COMMITS_ON_OPENING || self.reservation.open(pages.start.0..pages.end.0)
    }

    /// Whether `range` lies in one region, and in pages of it that are open. They may hold anything.
    pub fn is_readable(&self, range: Range<Address>) -> bool {
        (self.base()..self.frontier()).contains(&range.start) && {
            let region = self.region_of(range.start);
            range.end - region.start() <= region.committed()
        }
    }
}
