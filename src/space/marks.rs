//! The marks of a trace: bits for small objects, and a flag for a run.

use std::sync::atomic::Ordering::Release;

use super::{Kind, Region, RegionFlags, Space};
use crate::object::Address;

impl Space {
    /// Whether a trace has reached the object at `address` in place.
    #[inline(always)]
    pub fn is_marked(&self, address: Address) -> bool {
        self.marks.get(address) || self.region_of(address).has(RegionFlags::MARKED)
    }
}

impl Region<'_> {
    /// Marks the object of a run, and returns whether it was the first to. A flag costs no page of the bitmap. Release
    /// order is for `for_each_marked_in`.
    pub fn mark_run(self) -> bool {
        let marked = RegionFlags::MARKED;
        !self.has(marked) && self.info().flags.fetch_or(marked.bits(), Release) & marked.bits() == 0
    }

    /// For a small region or a run.
    pub fn clear_marks(self) {
        match self.kind() {
            Kind::Run => _ = self.take(RegionFlags::MARKED),
            _ => self.space.marks.clear(self.range()),
        }
    }
}
