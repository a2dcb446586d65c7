//! Giving back the pages that regions in use do not need, once memory is short.

use crate::collect::Collection;
use crate::collect::trace::Crew;
use crate::pacing::Compaction;
use crate::space::{Generation, Kind};

impl<'a> Collection<'a> {
    /// Comes before the holes are listed.
    pub fn trim(&self, crew: &mut Crew<'a, '_>) {
        let is_wanted = self.plan.compaction == Compaction::Thorough || self.space.is_near_a_limit();
        if !is_wanted {
            return;
        }
        crew.for_each_region(|_, regions| {
            for region in regions.filter(|it| it.kind() == Kind::Run || it.generation() == Generation::OLD) {
                // SAFETY: the sweep is over, and the allocators of generation 2 begin anew after a full collection.
                unsafe { region.trim() };
            }
        });
        self.space.discard_unused_bitmaps();
    }
}
