//! The memory that the child of a fork shares with its parent. The first write to such a page copies all of it, so
//! filling the holes of an inherited region, or emptying it, costs as much memory as its objects take.

use super::{Generation, Kind, REGION_SIZE, Region, RegionFlags, Space};

impl Space {
    /// In the child. Young regions are about to be emptied or reused in any case.
    pub fn inherit_old_regions(&self) {
        let is_old = |region: &Region| region.kind() == Kind::Small && region.generation() == Generation::OLD;
        self.regions_in_use().filter(is_old).for_each(|region| region.set(RegionFlags::INHERITED));
    }
}

impl Region<'_> {
    /// Whether a copy of its objects would take more memory than its holes have to give.
    pub fn is_best_left_shared(self) -> bool {
        self.has(RegionFlags::INHERITED) && self.used() > REGION_SIZE - self.used()
    }
}
