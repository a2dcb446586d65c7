//! Slots outside the heap, described so that a visitor can take many in one call.

use std::ops::Range;

use super::{Address, LINE_SIZE, SlotRun, Visitor, WORD, ones};

/// How many slots of a run a collector thread scans at a time.
pub const SLOT_GRAIN: usize = 4096;

/// Up to 64 runs of one shape, whose starts lie close together.
#[derive(Clone, Copy)]
pub struct Runs<'a> {
    base: Address,
    /// A bit for each word from `base` on that one is counted from.
    starts: u64,
    shape: &'a SlotRun,
}

impl<'a> Runs<'a> {
    /// # Safety
    /// `starts` must not be zero. From each of those words, `shape` must be as `SlotRun::visit` asks.
    pub unsafe fn new(base: Address, starts: u64, shape: &'a SlotRun) -> Self {
        Self { base, starts, shape }
    }

    pub fn shape(self) -> &'a SlotRun {
        self.shape
    }

    pub fn slot_count(self) -> usize {
        self.starts.count_ones() as usize * self.shape.count
    }

    /// About how much memory a visit brings into the cache.
    pub fn bytes_read(self) -> usize {
        let (SlotRun { count, stride, .. }, runs) = (*self.shape, self.starts.count_ones() as usize);
        let between_starts = (self.starts >> self.starts.trailing_zeros()).ilog2() as usize * WORD;
        let in_each = (count * stride.min(LINE_SIZE)).saturating_sub(stride.min(LINE_SIZE) - WORD);
        (runs * in_each).max(between_starts.min(runs * LINE_SIZE))
    }

    /// Lends the slots at these indices of each run.
    pub fn with_part(self, indices: Range<usize>, work: impl FnOnce(Runs)) {
        assert!(indices.end <= self.shape.count);
        work(Runs { shape: &self.shape.part(indices), ..self });
    }

    /// Visits each run alone, with the address that it is counted from.
    #[inline(always)]
    pub fn for_each_run(self, mut visit: impl FnMut(Address, Self)) {
        for index in ones(self.starts) {
            let base = self.base + index * WORD;
            visit(base, Self { base, starts: 1, ..self });
        }
    }

    /// Visits the address of each slot, whatever its tag says. Of an entry, that is the key.
    #[inline(always)]
    pub fn for_each_address(self, mut visit: impl FnMut(Address)) {
        let shape = *self.shape;
        if shape.count == 1 {
            self.for_each_run(|start, _| visit(start + shape.offset));
        } else {
            self.for_each_run(|start, _| shape.offsets().for_each(|offset| visit(start + offset)));
        }
    }

    #[inline(always)]
    pub fn visit(self, visitor: &mut (impl Visitor + ?Sized)) {
        // SAFETY: promised to `new`.
        self.for_each_run(|start, _| unsafe { self.shape.visit(start, visitor) });
    }
}
