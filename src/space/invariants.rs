//! What must hold of the side tables between collections.

use super::{Action, Generation, Kind, Region, RegionFlags, Space};
use crate::host::Stopped;

impl Space {
    /// Names the first thing that does not hold. It takes time in proportion to the heap.
    pub fn check(&self, stopped: Stopped) -> Result<(), String> {
        let (mut usage, mut young) = ([(0, 0); 5], 0);
        for region in self.regions_in_use() {
            region.check().map_err(|fault| format!("{fault} in the region at {:?}", region.start()))?;
            let (occupied, used) = &mut usage[region.reported_generation()];
            (*occupied, *used) = (*occupied + region.extent(), *used + region.used());
            young += usize::from(region.generation() != Generation::OLD);
        }
        let listed = self.young_regions(stopped);
        let is_young =
            |it: Region| matches!(it.kind(), Kind::Small | Kind::Run) && it.generation() != Generation::OLD;
        let idle_cycle = self.cycle.all().into_iter().chain([&self.incoming]).filter(|_| !self.is_marking());
        let mut has_places = false;
        for places in idle_cycle.chain([&self.deferred, &self.unscanned]) {
            places.take_all(self.frontier(), |_| has_places = true);
        }
        let fault = match () {
            () if usage != self.ledger.usage().map(|it| (it.occupied, it.used)) => {
                "the ledger is not the regions' sum"
            }
            () if young != listed.count() || !listed.iter().all(is_young) => {
                "the list of young regions is wrong"
            }
            () if has_places => "places are left in a table that is not in use",
            () => return Ok(()),
        };
        Err(fault.into())
    }
}

impl Region<'_> {
    fn check(self) -> Result<(), &'static str> {
        let (space, is_old) = (self.space, self.generation() == Generation::OLD);
        let may_have_marks =
            is_old && space.is_marking() || self.is_unswept() || self.has(RegionFlags::RECYCLED);
        let is_counted = self.kind() == Kind::Small && self.generation() != Generation::NURSERY;
        let has_marks = self.has(RegionFlags::MARKED) || space.marks.object_bytes(self.range()) != 0;
        Err(match () {
            () if !self.fate().is(Action::Stay) || self.fate().generation() != self.generation() => {
                "a fate is left"
            }
            () if !may_have_marks && has_marks => "marks are left",
            () if is_counted && self.used() != space.live.object_bytes(self.range()) => {
                "the used bytes are miscounted"
            }
            () if is_counted && space.live.object_bytes(self.room()) != self.used() => {
                "an object lies in what was trimmed"
            }
            () if self.is_unswept() && !space.live.covers(&space.marks, self.range()) => {
                "what is no object is marked"
            }
            () => return Ok(()),
        })
    }
}
