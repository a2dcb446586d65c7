//! Skipping a young collection: all that is young becomes old, dead or alive, and no slot is read.

use super::sweep::offer_again;
use crate::collect::trace::Crew;
use crate::collect::{Collection, lookup_work};
use crate::host::Stopped;
use crate::space::{Areas, Generation, Kind, Regions, Reuse, Space};

/// The regions that make one task.
const GRAIN: usize = 4;

impl<'a> Collection<'a> {
    pub(super) fn adopt(&self, crew: &mut Crew<'a, '_>, young: Regions<'a>) {
        let space = self.space;
        crew.for_each(young.count(), GRAIN, |worker, part| {
            for region in young.part(part) {
                if region.kind() == Kind::Run {
                    region.set_generation(Generation::OLD);
                    region.trim_run();
                    worker.tally.outcome.adopted += region.used();
                } else {
                    worker.tally.outcome.adopted += region.adopt(self.stopped);
                    offer_again(region, &self.promotion.old_holes, false);
                }
            }
        });
        // So the later stages find none to visit. A cycle has left them pending.
        self.handles.0.forget_young(self.stopped);
        crew.settle_newcomers(self.handles.0);
        // They are left unmarked, so a cycle must come back to the slots that may refer to them.
        space.cards.take_all(space.frontier(), |places| {
            if space.is_marking() {
                space.watch(places);
            }
        });
    }
}

/// Comes first in any pause. It does the same for the objects that were placed among old ones while a cycle was marking,
/// and returns the work. Nothing `stays_young` if the collection that follows is skipped.
pub fn adopt_new_objects(stopped: Stopped, space: &Space, areas: &mut Areas, stays_young: bool) -> usize {
    let has_pins = areas.nursery.reuse != Reuse::All;
    for region in areas.nursery.adopt(stopped, space, stays_young) {
        offer_again(region, &areas.promotion.old_holes, has_pins);
    }
    lookup_work(space)
}
