//! Defragmenting generation 2: the objects of sparse regions, the *candidates*, are packed in order into fresh ones, and
//! then the slots that refer to them are traced again.
//!
//! A blocking collection picks its candidates now, and looks at every slot. A concurrent cycle has picked them at its
//! start, and has noted where the incoming slots are.
//!
//! A candidate's memory goes back to the OS for each fresh region that is taken, so this needs spare addresses, but next
//! to no spare memory. A cycle does that only near a limit.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::sweep::{BITMAP_WORK, keep_marked};
use crate::collect::Collection;
use crate::collect::trace::{Crew, Pass, Worker};
use crate::handles::HandleKind;
use crate::host::RootPass;
use crate::object::{Address, Alignment, ObjectRef, Span, SyncBits, WORD};
use crate::os::{Lock, lock, rank};
use crate::pacing::Compaction;
use crate::space::{
    Action, BLOCK_SIZE, Fate, Generation, Kind, REGION_SIZE, Region, RegionFlags, RegionList,
};

impl<'a> Collection<'a> {
    pub fn defragment(&self, crew: &mut Crew<'a, '_>) {
        let Some(max_used) = self.sparseness_worth_emptying(crew) else { return };
        self.space.with_relocations(|| {
            crew.for_each_region(|worker, regions| {
                let sparse = regions.filter(|&region| self.is_sparse(region, max_used));
                sparse.filter(|&region| self.may_be_emptied(worker, region)).for_each(Region::make_candidate);
            });
            if self.move_candidates(crew) {
                crew.for_each_region(|_, regions| regions.for_each(note_all_slots));
                self.follow_moves(crew);
            }
        });
    }

    /// The same for the candidates of a cycle, which have yet to be swept. It has not noted the slots of young objects.
    pub fn evacuate(&self, crew: &mut Crew<'a, '_>) {
        let space = self.space;
        space.with_relocations(|| {
            crew.for_each_fated(Fate::is_candidate, |worker, candidates| {
                for candidate in candidates {
                    if !self.may_be_emptied(worker, candidate) {
                        keep(candidate);
                        continue;
                    }
                    worker.tally.work += BITMAP_WORK;
                    keep_marked(candidate);
                    candidate.spare_sweep();
                }
            });
            if self.move_candidates(crew) {
                space.young_regions(self.stopped).iter().for_each(note_all_slots);
                self.follow_moves(crew);
            }
        });
        space.incoming.take_all(space.frontier(), drop);
        crew.leader.rest();
    }

    /// The most bytes that a region may hold and still be emptied, if any is to be.
    fn sparseness_worth_emptying(&self, crew: &mut Crew<'a, '_>) -> Option<usize> {
        let (max_used, min_gain) = self.plan.compaction.terms(self.space.ledger.usage()[2].used)?;
        let gain = AtomicUsize::new(0);
        if self.space.ledger.usage()[2].fragmentation() >= min_gain {
            crew.for_each_region(|_, regions| {
                let sparse = regions.filter(|&region| self.is_sparse(region, max_used));
                gain.fetch_add(sparse.map(|region| region.extent() - region.used()).sum(), Relaxed);
            });
        }
        (gain.into_inner() >= min_gain).then_some(max_used)
    }

    /// What a child shares with its parent is packed only on demand, or for want of room.
    fn is_sparse(&self, region: Region, max_used: usize) -> bool {
        let is_optional = matches!(self.plan.compaction, Compaction::IfSparse { .. });
        let used = if region.is_trimmed_tight() { REGION_SIZE } else { region.used() };
        region.is_old_and_small() && used <= max_used && !(is_optional && region.is_best_left_shared())
    }

    fn may_be_emptied(&self, worker: &Worker, region: Region) -> bool {
        worker.trace.traits.may_move && !region.has(RegionFlags::PINNED) && !self.holds_immovable(region)
    }

    /// Checks a region's flag, which may have outlived the object that it was set for.
    fn holds_immovable(&self, region: Region) -> bool {
        if region.take(RegionFlags::IMMOVABLE) {
            region.for_each_object(self.stopped, |object| {
                if object.has(SyncBits::IMMOVABLE) {
                    region.set(RegionFlags::IMMOVABLE);
                }
            });
        }
        region.has(RegionFlags::IMMOVABLE)
    }

    /// Returns whether any has been emptied.
    fn move_candidates(&self, crew: &mut Crew<'a, '_>) -> bool {
        // Each worker may take a region before it gives one back.
        match self.space.headroom() < 2 * REGION_SIZE * self.promotion.destinations.len() {
            true => crew.alone(|crew| self.pack(crew)),
            false => self.pack(crew),
        }
        crew.leader.tally.outcome.compacted
    }

    fn pack(&self, crew: &mut Crew<'a, '_>) {
        // The regions that have been begun, for the next task to go on with.
        let (space, begun) = (self.space, Lock::<RegionList, { rank::HOLES }>::default());
        // A cycle moves too little to be worth system calls in its pause, unless memory is short.
        let gives_back = self.plan.is_blocking() || space.is_near_a_limit();
        crew.for_each_fated(Fate::is_candidate, |worker, candidates| {
            let mut candidates = candidates.peekable();
            let Some(home) = candidates.peek().map(|_| lock(&begun).pop(space)) else { return };
            let rest_of =
                |home: Region| space.live.holes(home.range()).find(|hole| hole.end == home.range().end);
            let free = home.and_then(rest_of).unwrap_or_default();
            let mut packer = Packer { worker, home, free, spare: None, gives_back };
            candidates.for_each(|candidate| packer.empty(candidate));
            packer.spare.into_iter().for_each(|spare| space.free(spare));
            packer.home.into_iter().for_each(|home| lock(&begun).push(home));
        });
        let mut begun = begun.into_inner();
        std::iter::from_fn(|| begun.pop(space)).for_each(finish_home);
    }

    fn follow_moves(&self, crew: &mut Crew<'a, '_>) {
        let (space, host) = (self.space, crew.host());
        crew.update_handles(self.handles, HandleKind::IN_USE);
        crew.settle_newcomers(self.handles.0);
        crew.at_host_roots(|crew| host.scan_roots(self.stopped, RootPass::Update, 2, crew));
        crew.revisit(&space.incoming, Pass::Scan);
        crew.trace();
        crew.sweep_weak_tables(Generation::OLD);
        crew.for_each_fated(
            |fate| fate.is(Action::Relocate),
            |worker, regions| {
                let mut emptied = RegionList::default();
                for region in regions {
                    space.live.clear(region.range());
                    self.add_to_free(worker, region, &mut emptied);
                }
                space.free_all(emptied);
            },
        );
    }
}

/// For a region whose slots may refer to any candidate. Those of the candidates themselves go with their objects.
fn note_all_slots(region: Region) {
    let has_slots = region.kind() == Kind::Small || region.run_object().ty().needs_scanning();
    if has_slots && !region.fate().is(Action::Relocate) {
        region.space().incoming.add_range(region.whole_range());
    }
}

/// Leaves a candidate where it is. No slot in it has been noted as incoming.
fn keep(candidate: Region) {
    candidate.set_fate(Action::Stay, Generation::OLD);
    candidate.space().incoming.add_range(candidate.range());
}

fn finish_home(home: Region) {
    home.set_used(home.space().live.object_bytes(home.range()));
    home.space().incoming.add_range(home.range());
    // Candidates that had been trimmed do not pay for whole regions.
    if home.space().ledger.is_overdrawn() {
        // SAFETY: its bits are set, and it is on no list of holes yet.
        unsafe { home.trim() };
    }
}

/// Moves objects to their new *home*. Those that start in one block of the bitmap stay together.
struct Packer<'w, 'a> {
    worker: &'w mut Worker<'a>,
    home: Option<Region<'a>>,
    free: Range<Address>,
    /// One fresh region is enough for any candidate, since nothing lands further into it than it lay before.
    spare: Option<Region<'a>>,
    /// A candidate's memory goes back to the OS for each fresh region.
    gives_back: bool,
}

impl Packer<'_, '_> {
    fn empty(&mut self, candidate: Region) {
        let space = self.worker.space;
        self.spare = self.spare.or_else(|| space.claim());
        let Some(spare) = self.spare else { return keep(candidate) };
        let (mut objects, mut took_memory) = (space.live.objects(candidate.range()).peekable(), false);
        while let Some((first, mut end)) = objects.next() {
            let (mut size, mut is_verbatim) = (end - first.start(), self.is_aligned(first));
            let is_in_block =
                |(next, _): &(ObjectRef, _)| next.address().0 / BLOCK_SIZE == first.address().0 / BLOCK_SIZE;
            while let Some((next, next_end)) = objects.next_if(is_in_block) {
                (size, end) = (size + (next_end - next.start()), next_end);
                is_verbatim |= self.is_aligned(next);
            }
            let size = if is_verbatim { end - first.start() } else { size };
            let start_at =
                |free: Address| free + if is_verbatim { (first.start() - free) % Alignment::MAX } else { 0 };
            if start_at(self.free.start) + size > self.free.end {
                assert!(self.spare.take().is_some(), "a candidate begins one region at most");
                self.home.replace(spare).into_iter().for_each(finish_home);
                (self.free, took_memory) = (spare.range(), spare.back());
            }
            let mut to = start_at(self.free.start);
            self.free.start = to + size;
            candidate.relocate_block(
                first.address(),
                to + WORD,
                usize::from(self.spare.is_none()),
                is_verbatim,
            );
            let distance = to - first.start();
            space.live.for_each_object(first.address()..end, |object| {
                let instance = object.instance();
                to = if is_verbatim { object.start() + distance } else { to };
                // SAFETY: this memory has just been cut from the home for this object alone.
                let copy = unsafe { Span::new(to, to + instance.size()) }.copy_of(instance);
                space.live.set_object(copy.address(), instance.size());
                to += instance.size();
            });
        }
        candidate.set_fate(Action::Relocate, Generation::OLD);
        self.worker.tally.work += candidate.used();
        self.worker.tally.outcome.compacted = true;
        if (took_memory && self.gives_back || space.ledger.is_overdrawn())
            && (!space.poisons || space.ledger.limit().is_some())
        {
            // SAFETY: its objects have been copied, and are found through side tables alone.
            unsafe { candidate.discard() };
        }
    }

    fn is_aligned(&self, object: ObjectRef) -> bool {
        self.worker.space.has_aligned_objects()
            && self.worker.trace.traits.alignment_of(object.ty()).is_some()
    }
}
