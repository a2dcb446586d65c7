//! After the trace: freeing regions, and deciding the generation of those that survive in place.

use crate::collect::Collection;
use crate::collect::trace::{Crew, REGION_GRAIN, Worker};
use crate::handles::{Handle, HandleKind, Scope};
use crate::object::Span;
use crate::os::lock;
use crate::space::{
    Account, Action, Areas, Generation, HoleLists, Kind, Nursery, REGION_SIZE, Region, RegionFlags,
    RegionList, Regions, Space,
};

/// A young region with less than this in usable gaps is of no more use to the nursery.
const MIN_GAP_BYTES: usize = REGION_SIZE / 4;
/// Pins tend to be brief, so a region full of them is promoted only after this many collections with no change.
const PIN_TENURE: u8 = 3;
/// After this many, even a sparse one is, so that what holds it, such as an idle fiber, stops counting as young.
const SPARSE_TENURE: u8 = 6;

/// The work of counting and moving a region's marks, and that of freeing it, under a lock.
pub const BITMAP_WORK: usize = 2 * REGION_SIZE / 64;
const FREEING_WORK: usize = 64;

impl<'a> Collection<'a> {
    pub fn sweep(&self, crew: &mut Crew<'a, '_>, young: Regions<'a>) {
        let is_condemned = |region: &Region| !region.fate().is(Action::Stay);
        if self.plan.is_full() {
            crew.for_each_region(|worker, regions| {
                let mut dead = RegionList::default();
                for region in regions.filter(|it| it.generation() == Generation::OLD).filter(is_condemned) {
                    self.sweep_old(worker, region, &mut dead);
                }
                self.space.free_all(dead);
            });
        }
        crew.for_each_of(young, |worker, regions| {
            let mut dead = RegionList::default();
            for region in regions.filter(is_condemned) {
                let survived = self.sweep_region(worker, region, &mut dead);
                let outcome = &mut worker.tally.outcome;
                outcome.survived += survived;
                match (region.kind(), region.generation()) {
                    (Kind::Run, Generation::OLD) => outcome.promoted_runs += survived,
                    (Kind::Run, _) => outcome.young_runs += survived,
                    (_, Generation::OLD) if self.plan.keeps_regions => outcome.kept_old += survived,
                    _ => outcome.retained += survived,
                }
            }
            self.space.free_all(dead);
        });
    }

    /// A cycle leaves its small regions to `sweep_lazily`, unless they are about to be defragmented.
    fn sweep_old(&self, worker: &mut Worker, region: Region, dead: &mut RegionList) {
        if region.fate().is_candidate() {
            match self.sweep_region(worker, region, dead) {
                0 => worker.tally.outcome.compacted = true,
                _ => region.make_candidate(),
            }
        } else if self.cycle.is_some() && region.kind() == Kind::Small {
            region.set(RegionFlags::UNSWEPT);
            region.set_fate(Action::Stay, Generation::OLD);
        } else {
            worker.tally.outcome.survived += self.sweep_region(worker, region, dead);
        }
    }

    pub fn add_to_free(&self, worker: &mut Worker, region: Region, dead: &mut RegionList) {
        worker.tally.count_serial(FREEING_WORK);
        dead.push(region);
    }

    /// Returns the bytes that survived in place.
    fn sweep_region(&self, worker: &mut Worker, region: Region, dead: &mut RegionList) -> usize {
        let survived = match region.kind() {
            Kind::Run => self.sweep_run(region),
            _ => self.sweep_small(worker, region),
        };
        if survived == 0 {
            self.add_to_free(worker, region, dead);
        }
        survived
    }

    fn sweep_small(&self, worker: &mut Worker, region: Region) -> usize {
        let (space, fate) = (self.space, region.fate());
        let survived = if fate.is(Action::Copy) { 0 } else { space.marks.object_bytes(region.range()) };
        if survived == 0 {
            if region.has(RegionFlags::HAS_BITS) || region.generation() != Generation::NURSERY {
                space.live.clear(region.range());
            }
            return 0;
        }
        worker.tally.work += BITMAP_WORK;
        region.take(RegionFlags::INDEXED | RegionFlags::HAS_BITS);
        space.live.move_from(&space.marks, region.range());
        region.set_age(if survived == region.used() { region.age().saturating_add(1) } else { 0 });
        region.set_used(survived);
        if fate.is(Action::Mark) && fate.generation() == Generation::OLD {
            self.make_old(region);
        } else if self.has_outstayed(region) {
            if !self.wants_gaps() {
                worker.tally.outcome.surplus_gaps += REGION_SIZE - survived;
            }
            // Any of its slots may refer to something younger now.
            space.note_change(region.range());
            self.make_old(region);
        } else {
            self.return_to_nursery(worker, region);
        }
        survived
    }

    fn sweep_run(&self, run: Region) -> usize {
        if !run.take(RegionFlags::MARKED) {
            return 0;
        }
        let (before, after) = (run.generation(), run.fate().generation());
        run.set_generation(after);
        if after != Generation::OLD {
            self.space.add_young(run);
        } else if before != Generation::OLD {
            run.trim_run();
            if self.space.is_marking() {
                run.mark_run();
            }
        }
        run.used()
    }

    pub fn wants_gaps(&self) -> bool {
        lock(&self.nursery).inherited() < self.plan.wanted_gaps
    }

    /// Whether a small region that has survived in place should leave the nursery.
    fn has_outstayed(&self, region: Region) -> bool {
        let is_affordable = || self.space.ledger.usage()[2].fragmentation() < self.plan.allowed_fragmentation;
        let gap_bytes =
            || holes_of(region).map(|gap| gap.size()).filter(|&it| Nursery::is_usable(it)).sum::<usize>();
        region.age() >= SPARSE_TENURE && is_affordable()
            || (!region.has(RegionFlags::PINNED) || region.age() >= PIN_TENURE)
                && (gap_bytes() < MIN_GAP_BYTES || !self.wants_gaps())
    }

    fn make_old(&self, region: Region) {
        region.set_generation(Generation::OLD);
        if self.space.is_marking() {
            self.space.mark_promoted(region.range());
        }
        poison_holes(region);
        // A full collection does this once it has defragmented.
        if !self.plan.is_full() {
            region.take(RegionFlags::PINNED);
            self.promotion.old_holes.offer(region);
        }
    }

    /// Makes a region whose live bitmap is current part of the nursery, where its gaps are reused.
    pub fn return_to_nursery(&self, worker: &mut Worker, region: Region) {
        region.set_generation(Generation::NURSERY);
        region.take(RegionFlags::PINNED);
        region.set(RegionFlags::INDEXED | RegionFlags::HAS_BITS);
        self.space.add_young(region);
        poison_holes(region);
        worker.tally.count_serial(BITMAP_WORK / 2);
        let mut nursery = lock(&self.nursery);
        holes_of(region).for_each(|gap| nursery.inherit(gap));
    }

    /// Lists the old regions that have been swept and have room, so that about the lowest is filled first.
    pub fn list_holes(&self, crew: &mut Crew<'a, '_>) {
        self.promotion.forget(Generation::OLD);
        let count = self.space.region_count();
        crew.for_each(count, REGION_GRAIN, |_, part| {
            let regions = self.space.regions_in_use_at(count - part.end..count - part.start).rev();
            let is_old = |it: &Region| it.kind() == Kind::Small && it.generation() == Generation::OLD;
            for region in regions.filter(is_old).filter(|region| !region.has(RegionFlags::UNSWEPT)) {
                region.take(RegionFlags::PINNED);
                region.set_fate(Action::Stay, Generation::OLD);
                offer_holes(region, &self.promotion.old_holes, self.pinned_holes);
            }
        });
    }

    /// Comes once the generations are final.
    pub fn relist_handles(&self, crew: &mut Crew<'a, '_>) {
        let (handles, is_full) = (self.handles.0, self.plan.is_full());
        let scope = if crew.leader.tally.outcome.demoted { Scope::All } else { Scope::Young };
        crew.for_each_group(handles.groups_with(HandleKind::IN_USE), |worker, groups| {
            worker.tally.work +=
                handles.relist(self.stopped, groups.clone(), scope, self.space) * size_of::<Handle>();
            if is_full {
                handles.free_empty_blocks(self.stopped, groups);
            }
        });
        if is_full {
            handles.trim(self.stopped, self.space);
        }
    }
}

/// Sweeps up to `count` of the regions that a concurrent cycle has left, from the highest down. Returns the bytes in the
/// gaps of those that are sparse and had pins.
pub fn sweep_lazily(count: usize, space: &Space, areas: &mut Areas) -> usize {
    let (end, mut gaps) = (areas.unswept, 0);
    areas.unswept = end.saturating_sub(count);
    for region in space.regions_at(areas.unswept..end).rev().filter(|it| it.take(RegionFlags::UNSWEPT)) {
        region.set_used(space.marks.object_bytes(region.range()));
        space.live.move_from(&space.marks, region.range());
        if region.take(RegionFlags::PINNED) && region.used() <= REGION_SIZE / 2 {
            gaps += REGION_SIZE - region.used();
        }
        if region.used() == 0 {
            space.free(region);
        } else {
            poison_holes(region);
            offer_holes(region, &areas.promotion.old_holes, &areas.pinned_holes);
        }
    }
    gaps
}

fn holes_of(region: Region) -> impl Iterator<Item = Span> {
    // SAFETY: the region has just been swept, so nothing lies in its holes and no allocator is in it.
    region.space().live.holes(region.room()).map(|hole| unsafe { Span::new(hole.start, hole.end) })
}

fn poison_holes(region: Region) {
    if region.space().poisons {
        holes_of(region).for_each(|hole| hole.poison());
    }
}

fn offer_holes(region: Region, old: &HoleLists, pinned: &HoleLists) {
    if region.account() == Account::Pinned { pinned } else { old }.offer(region);
}
