//! After the trace: freeing regions, and deciding the generation of those that survive in place.

use crate::collect::Collection;
use crate::collect::trace::{Crew, REGION_GRAIN, Worker};
use crate::handles::{Handle, HandleKind};
use crate::object::{Span, WORD};
use crate::os::lock;
use crate::pacing::{is_sparse, is_worth_reuse};
use crate::space::{
    Account, Action, Areas, FixedAreas, Generation, HoleLists, Kind, REGION_SIZE, Region, RegionFlags,
    RegionList, Regions, Space,
};

/// The work of counting and moving a region's marks, and that of freeing it, under a lock.
pub const BITMAP_WORK: usize = 2 * REGION_SIZE / (8 * WORD);
const FREEING_WORK: usize = 64;

impl<'a> Collection<'a> {
    pub fn sweep(&self, crew: &mut Crew<'a, '_>, young: Regions<'a>) {
        let is_condemned = |region: &Region| !region.fate().is(Action::Stay);
        if self.plan.is_full() {
            crew.for_each_region(|worker, regions| {
                let mut dead = RegionList::default();
                for region in regions.filter(|it| it.generation() == Generation::OLD).filter(is_condemned) {
                    worker.tally.outcome.survived += self.sweep_region(worker, region, &mut dead);
                }
                self.space.free_all(dead);
            });
        }
        crew.for_each_of(young, |worker, regions| {
            let mut dead = RegionList::default();
            for region in regions.filter(is_condemned) {
                let (before, is_recycled) = (region.used(), region.has(RegionFlags::RECYCLED));
                let residents = if is_recycled && !self.plan.is_full() { before } else { 0 };
                let survived = self.sweep_region(worker, region, &mut dead) - residents;
                let outcome = &mut worker.tally.outcome;
                outcome.survived += survived;
                outcome.lasted +=
                    if is_recycled || region.kind() == Kind::Run { 0 } else { survived.min(before) };
                match (region.kind(), region.generation()) {
                    (Kind::Run, Generation::OLD) => outcome.promoted_runs += survived,
                    (Kind::Run, _) => outcome.young_runs += survived,
                    (_, Generation::OLD) => outcome.kept_old += survived,
                    _ => outcome.kept_young += survived,
                }
            }
            self.space.free_all(dead);
        });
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
        let (space, fate, is_recycled) = (self.space, region.fate(), region.has(RegionFlags::RECYCLED));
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
        region.set_used(survived);
        region.set_age(region.age().saturating_add(1));
        let is_known_old = fate.generation() == Generation::OLD && (fate.is(Action::Mark) || is_recycled);
        if is_known_old {
            self.make_old(region);
        } else if is_recycled || self.plan.tenure.ends_for(region.age(), survived) {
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

    fn make_old(&self, region: Region) {
        region.set_generation(Generation::OLD);
        region.take(RegionFlags::RECYCLED);
        if self.space.is_marking() {
            self.space.mark_promoted(region.range());
        }
        poison_holes(region);
        // A full collection does this once it has defragmented.
        if !self.plan.is_full() {
            region.take(RegionFlags::PINNED);
            offer_again(region, &self.promotion.old_holes, self.plan.way.copies());
        }
    }

    /// Makes a region whose live bitmap is current part of the nursery, where its gaps are reused.
    fn return_to_nursery(&self, worker: &mut Worker, region: Region) {
        region.set_generation(Generation::NURSERY);
        region.take(RegionFlags::PINNED);
        region.set(RegionFlags::INDEXED | RegionFlags::HAS_BITS);
        self.space.add_young(region);
        poison_holes(region);
        worker.tally.count_serial(BITMAP_WORK / 2);
        let mut nursery = lock(&self.nursery);
        holes_of(region).for_each(|gap| nursery.inherit(gap));
    }

    /// Lists the old regions that have room, so that about the lowest is filled first.
    pub fn list_holes(&self, crew: &mut Crew<'a, '_>) {
        self.promotion.forget(Generation::OLD);
        let count = self.space.region_count();
        crew.for_each(count, REGION_GRAIN, |_, part| {
            let regions = self.space.regions_in_use_at(count - part.end..count - part.start).rev();
            let is_old = |it: &Region| it.kind() == Kind::Small && it.generation() == Generation::OLD;
            for region in regions.filter(is_old) {
                region.set_fate(Action::Stay, Generation::OLD);
                offer_holes(region, &self.promotion.old_holes, self.fixed);
            }
        });
    }

    /// Comes once the generations are final.
    pub fn relist_handles(&self, crew: &mut Crew<'a, '_>) {
        let (handles, is_full) = (self.handles.0, self.plan.is_full());
        crew.for_each_group(handles.groups_with(HandleKind::IN_USE), |worker, groups| {
            worker.tally.work +=
                handles.relist(self.stopped, groups.clone(), self.space) * size_of::<Handle>();
            if is_full {
                handles.free_empty_blocks(groups);
            }
        });
        if is_full {
            handles.trim(self.space);
        }
    }
}

/// Sweeps up to `count` of the regions that a concurrent cycle has left, from the highest down.
pub fn sweep_lazily(count: usize, space: &Space, areas: &mut Areas) {
    space.advance_sweep(count, |region| {
        if region.kind() == Kind::Run {
            if !region.take(RegionFlags::MARKED) {
                space.free(region);
            }
        } else if keep_marked(region) == 0 {
            space.free(region);
        } else {
            region.set_fate(Action::Stay, Generation::OLD);
            poison_holes(region);
            offer_holes(region, &areas.promotion.old_holes, &areas.fixed);
        }
    });
}

/// Makes the marked objects of a small old region its only ones, and returns their size.
pub(super) fn keep_marked(region: Region) -> usize {
    let space = region.space();
    region.set_used(space.marks.object_bytes(region.range()));
    space.live.move_from(&space.marks, region.range());
    region.used()
}

fn holes_of(region: Region) -> impl Iterator<Item = Span> {
    // SAFETY: the region has just been swept, so nothing lies in its holes and no allocator is in it.
    region.holes().map(|hole| unsafe { Span::new(hole.start, hole.end) })
}

fn poison_holes(region: Region) {
    if region.space().poisons {
        holes_of(region).for_each(|hole| hole.poison());
    }
}

/// Lists the holes of a region whose new objects have become old outside a full collection.
pub(super) fn offer_again(region: Region, holes: &HoleLists, has_pins: bool) {
    if has_pins && is_sparse(region.used()) {
        holes.offer_around_pins(region);
    } else if is_worth_reuse(region.used()) {
        holes.offer(region);
    }
}

fn offer_holes(region: Region, old: &HoleLists, fixed: &FixedAreas) {
    let cannot_be_emptied = region.take(RegionFlags::PINNED) || region.has(RegionFlags::IMMOVABLE);
    match region.account() {
        account @ (Account::Large | Account::Pinned) => fixed.holes(account).offer(region),
        _ if cannot_be_emptied && is_sparse(region.used()) => old.offer_around_pins(region),
        _ => old.offer(region),
    }
}
