//! Going through a thread's scraps. They are found in the live bitmap, which changes only once a pause has taken them back, so
//! this needs no lock, and touches each only when its turn has come.

use std::ops::Range;

use super::Space;
use crate::object::{Address, Scraps, Span};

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
                self.fetch_holes_ahead(from..hole.end, end);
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
            self.fetch_first_holes(from..self.region_of(from).room().end);
        }
    }
}
