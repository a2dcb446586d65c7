//! Going through a thread's scraps. They are found in the live bitmap, which changes only once a pause has taken them back, so
//! this needs no lock, and touches each only when its turn has come.

use std::ops::Range;

use super::{BLOCK_SIZE, Space};
use crate::object::{Address, LINE_SIZE, Scraps, Span, WORD};

/// The holes that lie this many bytes ahead are fetched, and no more than this many bytes of them at once. In a longer one the
/// processor takes over.
const FETCHED_AHEAD: usize = 1 << 10;
const MAX_FETCHED: usize = 2 << 10;

impl Space {
    /// The holes in `rest`, which ends with the room of its region.
    ///
    /// # Safety
    /// As for `Scraps::new`.
    #[inline(always)]
    pub(super) unsafe fn scraps_in(&self, rest: Range<Address>) -> Scraps {
        // SAFETY: the caller's promise.
        if rest.is_empty() { Scraps::default() } else { unsafe { Scraps::new(rest.start) } }
    }

    /// The next one with at least `least` bytes. Those before it are lost, so it gives up after `waste` bytes of them.
    #[inline(always)]
    pub fn take_scrap(&self, scraps: &mut Scraps, least: usize, mut waste: usize) -> Option<Span> {
        let from = scraps.start()?;
        let end = self.region_of(from).room().end;
        loop {
            let hole = self.live.next_hole(std::mem::take(scraps).start()?..end)?;
            // SAFETY: the claim covered this hole and the rest, and has been taken.
            let (scrap, rest) = unsafe { (Span::new(hole.start, hole.end), self.scraps_in(hole.end..end)) };
            *scraps = rest;
            if scrap.size() >= least {
                self.fetch_holes(from + FETCHED_AHEAD..end.min(hole.end + FETCHED_AHEAD));
                return Some(scrap);
            }
            let size = scrap.size();
            scrap.into_filler();
            waste = waste.checked_sub(size)?;
        }
    }

    /// Leaves them as fillers.
    pub fn give_up_scraps(&self, mut scraps: Scraps) {
        self.take_scrap(&mut scraps, usize::MAX, usize::MAX);
    }

    /// Comes before the first is taken.
    pub fn fetch_scraps(&self, scraps: &Scraps) {
        if let Some(from) = scraps.start() {
            self.fetch_holes(from..self.region_of(from).room().end.min(from + FETCHED_AHEAD));
        }
    }

    #[inline(always)]
    fn fetch_holes(&self, range: Range<Address>) {
        let (first, end) = (range.start.0.max(range.end.0.saturating_sub(MAX_FETCHED)), range.end.0);
        for block in (first.next_multiple_of(BLOCK_SIZE)..end).step_by(BLOCK_SIZE).map(Address) {
            let free = self.live.free_at(block);
            for line in 0..BLOCK_SIZE / LINE_SIZE {
                let has_hole = (free >> (line * LINE_SIZE / WORD)) as u8 != 0;
                std::hint::select_unpredictable(has_hole, block + line * LINE_SIZE, range.start).prefetch();
            }
        }
    }
}
