//! Giving each region its fate before the trace.

use crate::collect::Collection;
use crate::collect::concurrent::Marking;
use crate::collect::trace::Crew;
use crate::pacing::Aging;
use crate::space::{Action, Generation, Kind, Region, RegionFlags, Regions};

/// A big object costs nothing to keep young unless it must be scanned, and a short-lived buffer that is
/// promoted costs a full collection. So these are the collections that each kind stays young for.
const RUN_TENURE: u8 = 6;
const RUN_TENURE_WITH_REFERENCES: u8 = 2;

impl<'a> Collection<'a> {
    /// Returns the regions that were young.
    pub fn condemn(&self, crew: &mut Crew<'a, '_>) -> Regions<'a> {
        let (space, young) = (self.space, self.space.take_young_regions(self.stopped));
        if self.plan.is_full() {
            crew.for_each_region(|_, regions| {
                regions
                    .filter(|region| region.generation() == Generation::OLD)
                    .for_each(|it| self.condemn_old(it));
            });
        }
        crew.for_each_of(young, |worker, regions| {
            for region in regions {
                if region.generation() > self.plan.condemned {
                    space.add_young(region);
                } else {
                    let (action, generation) = self.fate_of_young(region, worker.trace.traits.may_move);
                    region.set_fate(action, generation);
                    space.cards.remove(region.whole_range());
                }
            }
        });
        young
    }

    fn condemn_old(&self, region: Region) {
        let is_candidate = region.fate().is_candidate() && self.cycle.is_some_and(Marking::has_candidates);
        region.set_fate(
            if region.kind() == Kind::Run { Action::MarkRun } else { Action::Mark },
            Generation::OLD,
        );
        if is_candidate {
            region.make_candidate();
        } else if self.cycle.is_none() {
            self.space.cards.remove(region.whole_range());
        }
    }

    fn fate_of_young(&self, region: Region, may_move: bool) -> (Action, Generation) {
        let next = region.generation().next();
        if region.kind() == Kind::Run {
            let tenure =
                if region.has(RegionFlags::REFERENCES) { RUN_TENURE_WITH_REFERENCES } else { RUN_TENURE };
            region.set_age(region.age().saturating_add(1));
            let generation = match self.plan.aging {
                _ if self.plan.in_place => Generation::OLD,
                Aging::Stepwise => next,
                _ if region.age() < tenure => Generation::SURVIVOR,
                _ => Generation::OLD,
            };
            return (Action::MarkRun, generation);
        }
        if !may_move {
            return (Action::Mark, if self.plan.in_place { Generation::OLD } else { Generation::NURSERY });
        }
        let action = if region.has(RegionFlags::IMMOVABLE) { Action::CopyUnpinned } else { Action::Copy };
        (action, if self.plan.aging == Aging::Skipped { Generation::OLD } else { next })
    }
}
