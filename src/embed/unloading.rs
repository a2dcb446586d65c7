//! Finding out which released types have no instance left, and freeing them.
//!
//! A full collection begins a *census*, and a blocking one also ends it. After a cycle it goes on beside the program, in
//! steps that threads take as they allocate or have time to spare. That is sound because no instance is made any more:
//!
//! 1. The last pause **looks at the young objects**, so it does not matter where those go.
//! 2. The steps **search the regions**, from the highest down and behind the sweep. Only defragmenting moves an old
//!    object, so the last pause of a later cycle first looks at its candidates. It does not begin the census anew.
//! 3. Further steps **acquit** the heap of the types that were not found.
//! 4. Pauses **free** the types that no heap is suspected of, a slice in each, since the host's callback needs one.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::census::Stage;
use super::records::{Thread, Vm};
use super::running::Running;
use super::types::{self, TYPE_BYTES};
use crate::host::{Host, Stopped};
use crate::object::{Address, ObjectRef};
use crate::os::lock;
use crate::report::Result;
use crate::space::{REGION_SIZE, Region};

/// A step searches a region or goes through this many types, which takes some tens of microseconds at most.
const TYPES_IN_STEP: usize = 256;
/// A thread takes a step for this many bytes of objects and released types, and only so many in a row.
const BYTES_PER_STEP: usize = REGION_SIZE / 2;
const MAX_STEPS: usize = 16;
/// The types that a pause frees, unless it is a blocking full collection.
const SLICE: usize = 512;

impl Vm {
    /// Comes before a collection moves anything.
    pub(super) fn guard_census(&self, _: Stopped, ends_cycle: bool) {
        self.census.ends_cycle.store(ends_cycle, Relaxed);
        if ends_cycle && let Stage::Searching(end) = *lock(&self.census.stage) {
            let regions = self.heap.space.regions_at(0..end);
            regions.filter(|region| region.fate().is_candidate()).for_each(|region| self.search(region));
        }
    }

    pub(super) fn may_note_copies(&self) -> bool {
        self.census.suspects.load(Relaxed) != 0
    }

    /// Copying an instance is the one way to make another with no mention of its type, which may have been released.
    pub(super) fn note_copy(&self, copy: ObjectRef) {
        if self.may_note_copies() && self.is_taking_census() {
            types::note_instances(self, |note| note(copy));
        }
    }

    /// Comes after a full collection.
    fn begin_census(&self, stopped: Stopped, is_blocking: bool) {
        let (space, stage) = (&self.heap.space, &mut *lock(&self.census.stage));
        if self.census.suspects.load(Relaxed) == 0 {
            *stage = Stage::Over;
        } else if is_blocking || *stage == Stage::Over {
            self.census.number.fetch_add(1, Relaxed);
            for region in space.young_regions(stopped).iter() {
                types::note_instances(self, |note| region.for_each_object(stopped, note));
            }
            *stage = Stage::Searching(space.region_count());
            while is_blocking && self.step(stage) {}
        }
    }

    /// A pinned object that is just being made has no type yet, and what stands in its place can only delay a freeing.
    fn search(&self, region: Region) {
        types::note_instances(self, |note| {
            region.for_each_object_in(region.range(), &self.heap.space.live, note)
        });
    }

    /// Returns false if the census is over, or must wait for the sweep. No region may be taken or freed meanwhile.
    fn step(&self, stage: &mut Stage) -> bool {
        *stage = match *stage {
            Stage::Over => return false,
            Stage::Searching(0) => Stage::Acquitting(Address::NULL),
            Stage::Searching(end) => {
                let region = self.heap.space.regions_in_use_at(end - 1..end).next();
                if region.is_some_and(Region::is_unswept) {
                    return false;
                }
                region.into_iter().for_each(|region| self.search(region));
                Stage::Searching(end - 1)
            }
            Stage::Acquitting(from) => {
                // SAFETY: the search is complete, as the top of this file argues.
                unsafe { types::acquit(self, from, TYPES_IN_STEP) }.map_or(Stage::Over, Stage::Acquitting)
            }
        };
        true
    }

    fn is_taking_census(&self) -> bool {
        *lock(&self.census.stage) != Stage::Over
    }
}

impl Thread {
    /// Comes at the end of every collection.
    pub(super) fn unload_types(&self, stopped: Stopped, is_full: bool) {
        let ends_cycle = self.vm.census.ends_cycle.load(Relaxed);
        let is_blocking = is_full && !ends_cycle;
        if is_full {
            self.vm.begin_census(stopped, is_blocking);
        }
        // A cycle ends in the pause of a young collection, which has had its slice.
        if self.may_call_host() && !ends_cycle {
            types::free_unused(if is_blocking { usize::MAX } else { SLICE });
        }
    }

    /// For a running thread. Returns whether it could take all the `steps`.
    fn advance_census(&self, steps: usize) -> bool {
        let mut took_all = false;
        self.aside(&mut || {
            took_all = self.heap().with_regions_fixed(|| {
                let stage = &mut *lock(&self.vm.census.stage);
                (0..steps).all(|_| self.vm.step(stage))
            });
        });
        took_all
    }

    /// For a running thread. Returns whether `deadline` has cut it short. May collect.
    pub(super) fn finish_census(&self, deadline: Option<Instant>) -> bool {
        while self.vm.is_taking_census() {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return true;
            }
            if !self.advance_census(2) {
                break;
            }
            // Another thread may be waiting to collect.
            self.blocking(&mut || {});
        }
        false
    }
}

impl Running {
    /// Does the share of a thread that is about to allocate.
    #[inline]
    pub(super) fn help_unloading(&self) {
        if self.vm.census.suspects.load(Relaxed) != 0 {
            self.pay_for_unloading();
        }
    }

    #[cold]
    fn pay_for_unloading(&self) {
        let census = &self.vm.census;
        let bytes = self.context().allocated_bytes() as u64
            + census.released.load(Relaxed) as u64 * TYPE_BYTES as u64;
        let due = (bytes / BYTES_PER_STEP as u64) as usize;
        let steps = due.saturating_sub(self.census_steps.replace(due));
        if steps != 0 && self.vm.is_taking_census() {
            self.advance_census(steps.min(MAX_STEPS));
        }
        // Slices do not grow, so there must be more of them if types are to be freed faster than they are released.
        if census.arrears.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(SLICE / 2)).is_ok()
            && types::any_unused()
        {
            self.heap().hasten_collection();
        }
    }

    /// Works until `deadline`, and returns whether another such call would find work. May collect.
    pub fn collect_idle(&self, deadline: Instant) -> Result<bool> {
        loop {
            let before = (self.heap().statistics.collections(0), types::any_unused());
            if self.heap().collect_idle(self.host(), Some(deadline))? || self.finish_census(Some(deadline)) {
                return Ok(true);
            }
            // The heap takes one pause at a time for the types that wait, if one fits.
            if !types::any_unused() || before == (self.heap().statistics.collections(0), true) {
                return Ok(false);
            }
        }
    }
}
