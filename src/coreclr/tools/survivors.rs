//! For whoever follows objects by their addresses: what a pause has moved, what it has left in place, and what it has queued
//! for finalization.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use super::events::MOVEMENT;
use crate::coreclr::Gc;
use crate::coreclr::interface::This;
use crate::host::Stopped;
use crate::inspect::{Stretch, Survivors};
use crate::object::{Address, ObjectRef, Visitor};
use crate::os::lock;
use crate::space::Account;

/// Threads that need memory wait while so many are read.
const REGIONS_TOGETHER: usize = 256;

/// Takes the start and the end of a stretch, how far it has gone, the context, whether that is a move, and whether only a trace
/// is to hear of it.
type Report = extern "C" fn(Address, Address, isize, *mut c_void, bool, bool);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Moved,
    InPlace,
    /// All, where they are now, for a background collection.
    Kept,
}

/// What the runtime hands back to `walk`, if anyone is following. It batches one part at a time.
pub struct Walk<'a> {
    stretches: &'a [Stretch],
    part: Part,
    is_wanted: bool,
}

pub extern "C" fn walk(_: This, walk: &mut Walk, report: Report, context: *mut c_void) {
    walk.is_wanted = true;
    for &Stretch { from, to, size } in walk.stretches {
        match (walk.part, to.0.wrapping_sub(from.0) as isize) {
            (Part::Kept, _) => report(to, to + size, 0, context, false, true),
            (Part::InPlace, 0) => report(to, to + size, 0, context, false, false),
            (Part::Moved, distance) if distance != 0 => {
                report(from, from + size, distance, context, true, false)
            }
            _ => {}
        }
    }
}

/// `object` is what `report_queued` has passed.
pub extern "C" fn walk_queued(gc: This, object: ObjectRef, report: extern "C" fn(bool, ObjectRef)) {
    report(object.ty().has_critical_finalizer(gc.release.critical_finalizer), object);
}

impl Gc {
    /// Returns whether anyone has wanted them.
    fn offer(&self, stretches: &[Stretch], part: Part) -> bool {
        let mut walk = Walk { stretches, part, is_wanted: false };
        match part {
            Part::Kept => self.runtime.offer_survivors_of_cycle(&mut walk),
            _ => self.runtime.offer_survivors(&mut walk, part == Part::Moved),
        }
        walk.is_wanted
    }

    pub fn is_followed(&self) -> bool {
        self.offer(&[], Part::Moved)
    }

    pub(super) fn begin_following(&self, stopped: Stopped, condemned: usize) {
        *lock(&self.tools.survivors) = Some(Survivors::new(&self.heap.space, stopped, condemned));
    }

    pub fn has_survivors(&self) -> bool {
        lock(&self.tools.survivors).is_some()
    }

    pub fn follow_survivors(
        &self,
        stopped: Stopped,
        survivor: &mut dyn FnMut(ObjectRef) -> Option<ObjectRef>,
    ) {
        if let Some(survivors) = &mut *lock(&self.tools.survivors) {
            survivors.follow(&self.heap.space, stopped, survivor);
        }
    }

    pub(super) fn report_survivors(&self) {
        let Some(survivors) = lock(&self.tools.survivors).take() else { return };
        for part in [Part::Moved, Part::InPlace] {
            self.offer(survivors.stretches(), part);
        }
    }

    /// Comes beside the program, since it goes through all of generation 2. Only a trace hears of these.
    pub(super) fn report_survivors_of_cycle(&self) {
        let space = &self.heap.space;
        for first in (0..space.region_count()).step_by(REGIONS_TOGETHER).take_while(|_| MOVEMENT.is_shown()) {
            let indices = first..space.region_count().min(first + REGIONS_TOGETHER);
            self.offer(
                self.heap.with_regions_fixed(|| Survivors::of_cycle(space, indices)).stretches(),
                Part::Kept,
            );
        }
    }

    /// For a cycle that is cut short, and so has freed nothing.
    pub(super) fn report_all_as_surviving(&self) {
        if MOVEMENT.is_shown() {
            self.offer(Survivors::all(&self.heap.space).stretches(), Part::Kept);
        }
    }

    /// A profiler takes every large object to outlive a young collection, so with one they do.
    pub fn spare_large_objects(&self, stopped: Stopped, visitor: &mut dyn Visitor) {
        if self.tools.is_profiled.load(Relaxed) {
            let large = self.heap.space.regions_in_use().filter(|it| it.account() == Account::Large);
            large.for_each(|run| run.for_each_object(stopped, |object| visitor.pin(object.address())));
        }
    }

    /// Comes while `object` can still be read where it was.
    pub fn report_queued(&self, object: ObjectRef) {
        self.runtime.offer_queued(object);
    }
}
