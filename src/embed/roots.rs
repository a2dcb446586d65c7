//! Roots that the host registers: globals, and ranges of its own memory.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::object::{Address, Slot, SlotRun, Strength, Visitor, WORD};
use crate::os::valgrind::any_words;
use crate::os::{Lock, lock, rank};
use crate::report::{Error, Result};

/// How many slots a collector thread scans at a time.
const SLOT_GRAIN: usize = 4096;

pub struct RootRange {
    pub slots: SlotRun,
    /// The words may hold anything, and pin what they point into.
    pub is_conservative: bool,
    /// A variable that holds the address where the part in use ends.
    pub top: Option<Slot>,
}

impl RootRange {
    /// Whether it is nothing but slots, from its start on.
    fn is_solid(&self) -> bool {
        let SlotRun { offset, stride, strength, .. } = self.slots;
        offset == 0 && stride == WORD && !matches!(strength, Strength::Ephemeron { .. })
    }

    fn in_use(&self, start: Address) -> SlotRun {
        let below =
            |top: Slot| top.load().saturating_sub(start.0 + self.slots.offset).div_ceil(self.slots.stride);
        SlotRun { count: self.top.map_or(usize::MAX, below).min(self.slots.count), ..self.slots }
    }
}

#[derive(Default)]
pub struct Roots {
    ranges: Lock<BTreeMap<Address, RootRange>, { rank::ROOTS }>,
}

impl Roots {
    /// Replaces any range with the same start.
    ///
    /// # Safety
    /// The range must stay valid until it is removed.
    pub unsafe fn add(&self, start: Address, range: RootRange) {
        lock(&self.ranges).insert(start, range);
    }

    pub fn remove(&self, start: Address) -> Result<()> {
        let unknown = || Error::Argument(format!("variables is {start:?}, where no registered roots start"));
        lock(&self.ranges).remove(&start).map(drop).ok_or_else(unknown)
    }

    pub(super) fn scan_exact(&self, visitor: &mut dyn Visitor) {
        // SAFETY: promised to `add`.
        self.spread(false, visitor, |start, slots, visitor| unsafe { slots.visit(start, visitor) });
    }

    pub(super) fn scan_conservative(
        &self,
        visitor: &mut dyn Visitor,
        consider: impl Fn(usize, &mut dyn Visitor) + Sync,
    ) {
        self.spread(true, visitor, |start, slots, visitor| {
            visitor.count_read(slots.count * WORD);
            // SAFETY: promised to `add`.
            unsafe { any_words(slots.offsets().map(|offset| (start + offset).0)) }
                .for_each(|word| consider(word, visitor));
        });
    }

    /// Has `scan` read what is in use of each range of one kind, a long one in parts.
    fn spread(
        &self,
        conservative: bool,
        visitor: &mut dyn Visitor,
        scan: impl Fn(Address, SlotRun, &mut dyn Visitor) + Sync,
    ) {
        for (&start, range) in
            lock(&self.ranges).iter().filter(|(_, range)| range.is_conservative == conservative)
        {
            let slots = range.in_use(start);
            visitor.spread(slots.count, SLOT_GRAIN, &|part, visitor| scan(start, slots.part(part), visitor));
        }
    }

    /// Lends the memory of the solid ranges that are registered within `area`.
    pub(super) fn with_solid_ranges(
        &self,
        area: Range<usize>,
        work: impl FnOnce(&mut dyn Iterator<Item = Range<usize>>),
    ) {
        let ranges = lock(&self.ranges);
        let solid =
            ranges.range(Address(area.start)..Address(area.end)).filter(|(_, range)| range.is_solid());
        work(&mut solid.map(|(start, range)| start.0..start.0 + range.slots.count * WORD));
    }

    /// Visits the slots of the other ranges there, also those that are not in use.
    pub(super) fn scan_loose_ranges(&self, area: Range<usize>, visitor: &mut dyn Visitor) {
        let ranges = lock(&self.ranges);
        for (&start, range) in
            ranges.range(Address(area.start)..Address(area.end)).filter(|it| !it.1.is_solid())
        {
            // SAFETY: promised to `add`.
            unsafe { range.slots.visit(start, visitor) };
        }
    }
}
