//! The regions that a concurrent cycle has left to be swept. Only their marked objects are alive.
//!
//! They are the old ones below an index, which falls as the sweep goes on, so the cycle's last pause need touch none. One
//! that becomes old there meanwhile gets a flag.

use std::sync::atomic::Ordering::Relaxed;

use super::{Generation, Region, RegionFlags, Space};
use crate::host::Stopped;
use crate::object::ObjectRef;

impl Space {
    pub fn begin_sweep(&self, _: Stopped) {
        self.unswept.store(self.region_count(), Relaxed);
    }

    /// How many regions the sweep has yet to come to.
    pub fn unswept_count(&self) -> usize {
        self.unswept.load(Relaxed)
    }

    /// Moves the sweep down by up to `count` regions, and has `sweep` do those that need it. For the holder of the areas.
    pub fn advance_sweep<'a>(&'a self, count: usize, mut sweep: impl FnMut(Region<'a>)) {
        let end = self.unswept_count();
        for region in self.regions_in_use_at(end.saturating_sub(count)..end).rev() {
            if !region.take(RegionFlags::SWEPT) && region.generation() == Generation::OLD {
                sweep(region);
            }
        }
        self.unswept.store(end.saturating_sub(count), Relaxed);
    }

    /// Whether a cycle has found `object` dead, though its memory is still as it was.
    pub fn awaits_sweep(&self, object: ObjectRef) -> bool {
        let address = object.address();
        self.contains(address) && self.region_of(address).is_unswept() && !self.is_marked(address)
    }
}

impl Region<'_> {
    /// For a small region or a run.
    #[inline(always)]
    pub fn is_unswept(self) -> bool {
        self.index < self.space.unswept_count()
            && self.generation() == Generation::OLD
            && !self.has(RegionFlags::SWEPT)
    }

    /// Has the sweep pass it by.
    pub fn spare_sweep(self) {
        if self.index < self.space.unswept_count() {
            self.set(RegionFlags::SWEPT);
        }
    }

    /// The object of the run that starts here, unless it is known to be dead.
    #[inline(always)]
    pub fn occupant(self) -> Option<ObjectRef> {
        (!self.is_unswept() || self.has(RegionFlags::MARKED)).then(|| self.run_object())
    }
}
