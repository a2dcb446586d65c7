//! Giving each region its fate before the trace.

use crate::collect::Collection;
use crate::collect::trace::{Crew, Worker};
use crate::pacing::Way;
use crate::space::{Action, Generation, Kind, Region, RegionFlags, Regions};

impl<'a> Collection<'a> {
    /// Returns the regions that were young.
    pub fn condemn(&self, crew: &mut Crew<'a, '_>) -> Regions<'a> {
        let (space, young) = (self.space, self.space.take_young_regions(self.stopped));
        if self.plan.way == Way::Skip {
            self.adopt(crew, young);
            return young;
        }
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
                    self.condemn_young(worker, region);
                }
            }
        });
        young
    }

    fn condemn_old(&self, region: Region) {
        region.set_fate(
            if region.kind() == Kind::Run { Action::MarkRun } else { Action::Mark },
            Generation::OLD,
        );
        self.space.cards.remove(region.whole_range());
    }

    fn condemn_young(&self, worker: &mut Worker, region: Region) {
        let (action, generation) = self.fate_of_young(region, worker.trace.traits.may_move);
        region.set_fate(action, generation);
        self.space.cards.remove(region.whole_range());
        if region.has(RegionFlags::RECYCLED) && self.plan.is_full() {
            self.space.marks.clear(region.range());
        } else if region.has(RegionFlags::RECYCLED) {
            worker.tally.outcome.residents += region.expose_residents();
        }
    }

    fn fate_of_young(&self, region: Region, may_move: bool) -> (Action, Generation) {
        let (plan, is_recycled) = (self.plan, region.has(RegionFlags::RECYCLED));
        if region.kind() == Kind::Run {
            region.set_age(region.age().saturating_add(u8::from(plan.ages)));
            let is_due = region.age() >= plan.tenure.of_run(region.has(RegionFlags::REFERENCES));
            return (Action::MarkRun, if is_due { Generation::OLD } else { Generation::SURVIVOR });
        }
        let next = match plan.way {
            Way::Age if plan.ages => region.generation().next(),
            Way::Age => region.generation().max(Generation::SURVIVOR),
            _ => Generation::OLD,
        };
        match () {
            // With its marks cleared, nothing tells a resident from a new object.
            () if plan.way == Way::InPlace || is_recycled && (plan.is_full() || !may_move) => {
                (Action::Mark, Generation::OLD)
            }
            () if !may_move => (Action::Mark, Generation::NURSERY),
            () if is_recycled || region.has(RegionFlags::IMMOVABLE) => (Action::CopyUnpinned, next),
            () => (Action::Copy, next),
        }
    }
}
