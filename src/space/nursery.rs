//! Where new small objects go: the gaps around pinned survivors first, then fresh regions.
//!
//! Every byte of a nursery region belongs to an object, a filler, a context or a span that is kept here or in the
//! tap, so the region can be walked once the last two have been retired.

use std::ops::Range;

use super::{Account, Generation, REGION_SHIFT, REGION_SIZE, Space};
use crate::object::{Address, Span};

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
}

fn class_of(size: usize) -> usize {
    size.ilog2().saturating_sub(MIN_GAP_SHIFT) as usize
}

impl Nursery {
    pub fn is_usable(gap_size: usize) -> bool {
        gap_size >= 1 << MIN_GAP_SHIFT
    }

    /// At least `least` bytes, and up to `wanted` if they are at hand.
    pub fn take(&mut self, least: usize, wanted: usize, space: &Space) -> Option<Span> {
        // Small objects fill small gaps first, so that a pin among them does not split a big one.
        let has_gap_in = |classes: Range<usize>| {
            self.inherited != 0
                && self.gaps.get(classes).is_some_and(|it| it.iter().any(|gap| !gap.is_null()))
        };
        let wanted =
            if least >= MIN_SEPARATED_SIZE && has_gap_in(0..class_of(least)) { least } else { wanted };
        if self.span.size() < least
            || least < 1 << MIN_GAP_SHIFT && has_gap_in(0..class_of(self.span.size().max(1)))
        {
            let next = self
                .take_gap(least)
                .or_else(|| self.ahead.take(REGION_SIZE))
                .or_else(|| fresh_region(space))?;
            let rest = std::mem::replace(&mut self.span, next);
            self.add_gap(rest);
        }
        Some(self.span.take_at_most(wanted.max(least)))
    }

    /// While there are any, each piece needs a choice among them.
    pub fn has_gaps(&self) -> bool {
        self.gaps != [Address::NULL; CLASSES]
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
        let rest = std::mem::take(&mut self.span);
        self.add_gap(rest);
        while let Some(region) = self.ahead.take(REGION_SIZE) {
            self.add_gap(region);
        }
    }
}

fn fresh_region(space: &Space) -> Option<Span> {
    // SAFETY: the region has just been taken.
    space.take_small(Account::Small, Generation::NURSERY).map(|region| unsafe { region.whole_span() })
}
