//! Charging for the pages of the two bitmaps, and giving them back.
//!
//! A page serves a *group* of regions. Only small regions write to it, so a group of runs costs nothing.

use std::ops::Range;

use super::pool::Pool;
use super::{BLOCK_SIZE, Kind, REGION_SIZE, Space};
use crate::os::lock;

/// A region's part of one bitmap.
pub(super) const BITMAP_BYTES: usize = REGION_SIZE / BLOCK_SIZE * 8;

impl Space {
    fn regions_in_group(&self) -> usize {
        self.page_size / BITMAP_BYTES
    }

    fn first_of_group(&self, index: usize) -> usize {
        index & !(self.regions_in_group() - 1)
    }

    /// What `charge_bitmaps` would add.
    pub(super) fn price_of_bitmaps(&self, pool: &Pool, index: usize) -> usize {
        if pool.with_bitmaps.contains(self.first_of_group(index)) { 0 } else { 2 * self.page_size }
    }

    /// Comes before the region at `index` is used for small objects.
    pub(super) fn charge_bitmaps(&self, pool: &mut Pool, index: usize) {
        let price = self.price_of_bitmaps(pool, index);
        if price != 0 {
            self.ledger.charge(price);
            pool.with_bitmaps.assign(self.first_of_group(index), true);
        }
    }

    /// Takes the page faults for `regions`, whose pages have been charged.
    pub(super) fn populate_bitmaps(&self, regions: Range<usize>) {
        let groups =
            self.first_of_group(regions.start)..regions.end.next_multiple_of(self.regions_in_group());
        for bitmap in [&self.live, &self.marks] {
            let table = bitmap.words.start().0;
            self.reservation.populate(table + groups.start * BITMAP_BYTES..table + groups.end * BITMAP_BYTES);
        }
    }

    /// Gives back the pages of `cold` regions, unless a neighbour uses them or is likely to.
    pub(super) fn discard_cold_bitmaps(&self, pool: &mut Pool, cold: Range<usize>) {
        self.discard_bitmaps(pool, cold, |pool, index| pool.warm.contains(index));
    }

    /// Gives back all pages that no region uses.
    pub fn discard_unused_bitmaps(&self) {
        self.discard_bitmaps(&mut lock(&self.pool), 0..self.region_count(), |_, _| false);
    }

    fn discard_bitmaps(&self, pool: &mut Pool, regions: Range<usize>, may_want: fn(&Pool, usize) -> bool) {
        // A region that has just been taken has no kind yet.
        let uses = |pool: &Pool, index: usize| {
            pool.taken.contains(index) && matches!(self.region(index).kind(), Kind::Small | Kind::Free)
        };
        let is_spare = |pool: &Pool, first: usize| {
            let mut group = first..self.regions.len().min(first + self.regions_in_group());
            pool.with_bitmaps.contains(first) && !group.any(|it| uses(pool, it) || may_want(pool, it))
        };
        let mut next = self.first_of_group(regions.start);
        while next < regions.end {
            let start = next;
            while next < regions.end && is_spare(pool, next) {
                pool.with_bitmaps.assign(next, false);
                next += self.regions_in_group();
            }
            if start < next {
                for table in [self.live.words.start().0, self.marks.words.start().0] {
                    let pages = table + start * BITMAP_BYTES..table + next * BITMAP_BYTES;
                    self.ledger.refund(pages.len());
                    // SAFETY: the bitmaps of runs and free regions are all zeros, which is what they will read as.
                    unsafe { self.reservation.discard(pages) };
                }
            }
            next += self.regions_in_group();
        }
    }
}
