//! Giving back the whole pages behind the last object of a run or of a small region.
//!
//! A small region that has been *trimmed* stays that short until it is freed.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{Account, Kind, REGION_SIZE, Region, Space};
use crate::object::Address;

/// With less than this part of a limit left, pages are worth a system call each.
const SCARCE_PART: usize = 8;

impl Space {
    pub fn is_near_a_limit(&self) -> bool {
        let is_near = |limit: Option<usize>, room: usize| limit.is_some_and(|it| room < it / SCARCE_PART);
        let ledger = &self.ledger;
        is_near(ledger.limit(), self.headroom())
            || Account::ALL.into_iter().any(|it| is_near(ledger.account_limit(it), ledger.room_in(it)))
    }
}

impl Region<'_> {
    /// The part of a small region that objects may be put in.
    pub fn room(self) -> Range<Address> {
        self.start()..self.range().end - self.info().trimmed.load(Relaxed) as usize
    }

    /// Whether trimming has left it nothing to gain from being packed again.
    pub fn is_trimmed_tight(self) -> bool {
        let extent = self.extent();
        extent < REGION_SIZE && extent - self.used() < self.space.page_size && self.is_worth_its_addresses()
    }

    /// Trimming an emptier region would use up addresses sooner than memory.
    fn is_worth_its_addresses(self) -> bool {
        self.used() > REGION_SIZE / 2
    }

    /// For a run that will stay. It is left as it is unless the gain is worth a system call.
    pub fn trim_run(self) {
        let unused = self.extent().wrapping_neg() % REGION_SIZE;
        if unused > self.extent() / 16 {
            self.discard_behind_extent(self.space.has_huge_pages());
        }
    }

    /// Gives back all that it can.
    ///
    /// # Safety
    /// A small region must be swept and of generation 2, and no allocator may be in it.
    pub unsafe fn trim(self) {
        if self.kind() == Kind::Small && self.is_worth_its_addresses() {
            let last_hole = self.space.live.holes(self.room()).find(|hole| hole.end == self.room().end);
            let kept = last_hole.map_or(REGION_SIZE, |hole| hole.start - self.start());
            let kept = kept.next_multiple_of(self.space.page_size);
            if kept < self.extent() {
                self.tally(-1);
                self.info().trimmed.store((REGION_SIZE - kept) as u32, Relaxed);
                self.tally(1);
                self.space.forgo_huge_pages(self.indices());
            }
        }
        self.discard_behind_extent(false);
    }

    /// With `even_if_uncharged`, for what a huge page may have made resident.
    fn discard_behind_extent(self, even_if_uncharged: bool) {
        let last = self.space.region(self.indices().end - 1);
        let kept = self.start() + self.extent() - last.start();
        if even_if_uncharged || last.committed() > kept {
            // SAFETY: these pages lie past the last object, where none will be put.
            unsafe { self.space.reservation.give_back((last.start() + kept).0..last.range().end.0) };
            last.set_committed(kept);
        }
    }
}
