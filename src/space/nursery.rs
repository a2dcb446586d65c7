//! Where new small objects go: the gaps around survivors first, then holes of generation 2, then fresh regions.
//!
//! Every byte of a nursery region belongs to an object, a filler, a context or a span that is kept here or in the
//! tap, so the region can be walked once the last two have been retired.

use std::ops::Range;

use super::{
    Account, Generation, HoleLists, REGION_SHIFT, REGION_SIZE, Region, RegionFlags, RegionList, Reuse, Space,
};
use crate::host::Stopped;
use crate::object::{Address, Scraps, Span};

/// Smaller gaps cost more in refills than they give. With 2 KiB, allocation among pins is a sixth faster, but small
/// pins then split the big gaps, and the heap can grow fivefold.
const MIN_GAP_SHIFT: u32 = 9;
/// An object of this size is not followed by small ones while they have gaps of their own to go to.
const MIN_SEPARATED_SIZE: usize = 2 << 10;
const CLASSES: usize = (REGION_SHIFT - MIN_GAP_SHIFT + 1) as usize;

#[derive(Default)]
pub struct Nursery {
    /// What pieces are cut from. It lies in one region.
    span: Span,
    /// Whole regions that were taken for the tap.
    ahead: Span,
    /// Lists of gaps, linked through their own memory, by the power of two below their size.
    gaps: [Address; CLASSES],
    /// The size of the gaps that the last collection left around survivors.
    inherited: usize,
    pub reuse: Reuse,
    /// The regions whose new objects the next pause is to adopt.
    adoptees: RegionList,
    adoptee_count: usize,
    pub recycled: Recycled,
}

/// What the nursery has had from generation 2 since the last collection.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recycled {
    /// In bytes.
    pub holes: usize,
    pub residents: usize,
    pub adopted: usize,
    /// How many of the holes were scraps.
    pub scraps: usize,
}

fn class_of(size: usize) -> usize {
    size.ilog2().saturating_sub(MIN_GAP_SHIFT) as usize
}

impl Nursery {
    pub fn is_usable(gap_size: usize) -> bool {
        gap_size >= 1 << MIN_GAP_SHIFT
    }

    /// At least `least` bytes, and up to `wanted` if they are at hand. A thread that `takes_scraps` may get some too.
    pub fn take(
        &mut self,
        (least, wanted): (usize, usize),
        takes_scraps: bool,
        holes: &HoleLists,
        space: &Space,
    ) -> Option<(Span, (Scraps, usize))> {
        // Small objects fill small gaps first, so that a pin among them does not split a big one.
        let wanted =
            if least >= MIN_SEPARATED_SIZE && self.has_gap_in(0..class_of(least)) { least } else { wanted };
        let prefers_gap = least < 1 << MIN_GAP_SHIFT && self.has_gap_in(0..class_of(self.span.size().max(1)));
        let mut scraps = Default::default();
        if self.span.size() < least || prefers_gap {
            let next = self.take_gap(least).or_else(|| self.ahead.take(REGION_SIZE));
            let (reuse, mut open) =
                (self.reuse, |region| self.open(region, least, takes_scraps.then_some(&mut scraps)));
            let next = next
                .or_else(|| holes.take_fitting(least, reuse, false, space).map(&mut open))
                .or_else(|| fresh_region(space))
                .or_else(|| holes.take_fitting(least, Reuse::All, true, space).map(&mut open))?;
            self.move_to(next);
        }
        Some((self.span.take_at_most(wanted.max(least)), scraps))
    }

    fn has_gap_in(&self, classes: Range<usize>) -> bool {
        self.inherited + self.recycled.holes != 0
            && self.gaps.get(classes).is_some_and(|it| it.iter().any(|gap| !gap.is_null()))
    }

    fn move_to(&mut self, next: Span) {
        let rest = std::mem::replace(&mut self.span, next);
        self.add_gap(rest);
    }

    /// Takes the holes of an old region, and returns the first with `least` bytes, which it must have. Those behind it become
    /// `scraps`, if there is a place for them.
    fn open(&mut self, region: Region, least: usize, mut scraps: Option<&mut (Scraps, usize)>) -> Span {
        region.take(RegionFlags::INHERITED);
        if region.space().is_marking() {
            self.adoptees.push(region);
            self.adoptee_count += 1;
        } else {
            self.recycled.residents += region.used();
            region.recycle();
        }
        let (space, end, mut first) = (region.space(), region.room().end, Span::default());
        for hole in region.holes() {
            // SAFETY: the live bitmap shows every object in the region, which has left the lists.
            let hole = unsafe { Span::new(hole.start, hole.end) };
            self.recycled.holes += hole.size();
            if first.size() != 0 || hole.size() < least {
                self.add_gap(hole);
            } else if let Some(scraps) = scraps.take() {
                let (count, bytes) = space.live.survey(hole.end()..end);
                self.recycled.scraps += count;
                self.recycled.holes += bytes;
                // SAFETY: likewise, and the loop does not come to them.
                *scraps = (unsafe { space.scraps_in(hole.end()..end) }, bytes);
                return hole;
            } else {
                first = hole;
            }
        }
        first
    }

    /// While there are any, each piece needs a choice among them.
    pub fn has_gaps(&self, holes: &HoleLists) -> bool {
        self.gaps != [Address::NULL; CLASSES] || holes.has_any(self.reuse)
    }

    /// Lends the tap up to `most` bytes in a row.
    pub fn lend(&mut self, most: usize, space: &Space) -> Option<Span> {
        if self.span.size() > most {
            return None;
        }
        let mut lent = std::mem::take(&mut self.span);
        while lent.size() + REGION_SIZE <= most {
            let Some(mut next) = self.ahead.take(REGION_SIZE).or_else(|| fresh_region(space)) else { break };
            match next.rejoin(lent).filter(|apart| apart.size() != 0) {
                None => lent = next,
                Some(apart) => {
                    self.keep_ahead(next);
                    return Some(apart);
                }
            }
        }
        Some(lent)
    }

    /// Takes back the end of what it has lent last.
    pub fn take_back(&mut self, mut rest: Span) {
        debug_assert_eq!(self.span.size(), 0);
        self.span = rest.take_at_most(rest.start().0.wrapping_neg() % REGION_SIZE);
        self.keep_ahead(rest);
    }

    fn keep_ahead(&mut self, regions: Span) {
        if let Some(apart) = self.ahead.rejoin(regions).filter(|apart| apart.size() != 0) {
            let mut others = std::mem::replace(&mut self.ahead, apart);
            while let Some(region) = others.take(REGION_SIZE) {
                self.add_gap(region);
            }
        }
    }

    /// The smallest gap in sight that fits.
    fn take_gap(&mut self, least: usize) -> Option<Span> {
        self.gaps[class_of(least)..].iter_mut().filter(|head| !head.is_null()).find_map(|head| {
            // SAFETY: the list holds only what `add_gap` linked, and the span is dropped unless it leaves it.
            let (gap, rest) = unsafe { Span::from_link(*head) };
            (gap.size() >= least).then(|| {
                *head = rest;
                rest.prefetch();
                gap
            })
        })
    }

    /// Takes back the unused end of a piece.
    pub fn give_back(&mut self, unused: Span) {
        // Neighbours across the edge of a region must stay apart.
        let same_region = !self.span.start().0.is_multiple_of(REGION_SIZE);
        if let Some(apart) = if same_region { self.span.rejoin(unused) } else { Some(unused) } {
            self.add_gap(apart);
        }
    }

    pub fn inherited(&self) -> usize {
        self.inherited
    }

    /// Takes a gap between the survivors of a collection.
    pub fn inherit(&mut self, gap: Span) {
        self.inherited += gap.size();
        self.add_gap(gap);
    }

    fn add_gap(&mut self, gap: Span) {
        debug_assert!(gap.start().0 % REGION_SIZE + gap.size() <= REGION_SIZE, "a gap lies in two regions");
        if Self::is_usable(gap.size()) {
            let head = &mut self.gaps[class_of(gap.size())];
            *head = gap.into_link(*head);
        } else {
            gap.into_filler();
        }
    }

    /// Turns the spans into gaps, so that the regions can be walked.
    pub fn make_walkable(&mut self) {
        self.move_to(Span::default());
        while let Some(region) = self.ahead.take(REGION_SIZE) {
            self.add_gap(region);
        }
    }

    /// The most bytes that `adopt` may leave under dirty cards.
    pub fn size_of_adoptees(&self) -> usize {
        self.adoptee_count * REGION_SIZE
    }

    /// Comes after `make_walkable`, once no thread has scraps. Returns the regions, which may have holes left.
    pub fn adopt<'a>(
        &mut self,
        stopped: Stopped,
        space: &'a Space,
        stays_young: bool,
    ) -> impl Iterator<Item = Region<'a>> {
        if std::mem::take(&mut self.adoptee_count) != 0 {
            // Some of them are holes again.
            self.gaps = Default::default();
        }
        std::iter::from_fn(move || {
            let region = self.adoptees.pop(space)?;
            self.recycled.adopted += region.adopt_among_old(stopped, stays_young);
            Some(region)
        })
    }
}

fn fresh_region(space: &Space) -> Option<Span> {
    // SAFETY: the region has just been taken.
    space.take_small(Account::Small, Generation::NURSERY).map(|region| unsafe { region.whole_span() })
}
