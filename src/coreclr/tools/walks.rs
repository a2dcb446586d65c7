//! The walks of objects and roots, from which the runtime makes heap dumps and the callbacks of profilers. It scans the stacks
//! itself.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use crate::coreclr::Gc;
use crate::coreclr::interface::This;
use crate::handles::HandleKind::{
    Conditional, Dependent, Pinned, Ready, Strong, WeakInterior, WeakLong, WeakShort,
};
use crate::handles::{Handle, Scope};
use crate::host::{Host, Stopped, visit_owner};
use crate::object::{Address, Edge, ObjectRef, Slot, Visitor};
use crate::space::Account;

type Context = *mut c_void;
/// Returns whether to go on.
type Visit = extern "C" fn(ObjectRef, Context) -> bool;
/// Takes a handle, its secondary object, its flags, the context and whether it is a dependent one.
type VisitHandle = extern "C" fn(&Handle, Option<ObjectRef>, u32, Context, bool);

const PINNING: u32 = 1;
const WEAK: u32 = 2;
const REF_COUNTED: u32 = 8;

thread_local! {
    static IS_ALLOWED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, in which the runtime may call back for a walk. No collection is under way.
pub(super) fn allowing(_: Stopped, work: impl FnOnce()) {
    IS_ALLOWED.set(true);
    work();
    IS_ALLOWED.set(false);
}

fn if_allowed<T>(work: impl FnOnce(Stopped) -> T) -> Option<T> {
    // SAFETY: this call lies within one of `allowing`, which has the proof.
    IS_ALLOWED.get().then(|| work(unsafe { Stopped::assumed() }))
}

impl Gc {
    /// Visits those that are not known to be dead. `None` is all of them, the frozen ones too.
    fn walk_objects(&self, stopped: Stopped, oldest: Option<usize>, visit: Visit, context: Context) {
        let (space, filler, mut goes_on) = (&*self.heap.space, self.runtime.filler_type(), true);
        let mut report =
            |object: ObjectRef| goes_on = goes_on && (object.ty() == filler || visit(object, context));
        let Some(oldest) = oldest else {
            self.frozen.for_each_object(&mut report);
            return space.regions_in_use().for_each(|region| region.for_each_object(stopped, &mut report));
        };
        let small = space.regions_in_use().filter(|it| it.account() == Account::Small);
        for region in small.filter(|it| it.generation().number() <= oldest) {
            region
                .for_each_object(stopped, |it| _ = (space.age_of(it).number() <= oldest).then(|| report(it)));
        }
    }

    /// Visits each slot that is not null, until `visit` returns false.
    fn walk_slots(&self, object: ObjectRef, visit: impl FnMut(Slot, ObjectRef) -> bool) {
        struct Reader<F>(F, bool);
        impl<F: FnMut(Slot, ObjectRef) -> bool> Visitor for Reader<F> {
            fn strong(&mut self, Edge { slot, .. }: Edge) {
                // SAFETY: the runtime's slots hold a reference or null.
                let target = unsafe { ObjectRef::or_null(Address(slot.load())) };
                self.1 = self.1 && target.is_none_or(|target| self.0(slot, target));
            }
        }
        let mut reader = Reader(visit, true);
        visit_owner(self, object, &mut reader);
        self.heap.traits.scan(object.instance(), None, &mut reader);
    }
}

/// The runtime asks for everything, or on behalf of a profiler for the small objects of generation 0.
pub extern "C" fn heap(gc: This, visit: Visit, context: Context, generation: u32, has_large: bool) {
    gc.tools.is_profiled.fetch_or(!has_large, Relaxed);
    if_allowed(|stopped| {
        gc.walk_objects(stopped, (!has_large).then_some(generation as usize), visit, context)
    });
}

/// The same for a profiler that has stopped the threads itself.
pub extern "C" fn suspended_heap(gc: This, visit: Visit, context: Context, generation: u32, has_large: bool) {
    // SAFETY: the runtime makes this call only while it has its threads suspended.
    let stopped = unsafe { Stopped::assumed() };
    gc.heap.while_stopped(gc.gc(), stopped, |stopped| {
        allowing(stopped, || heap(gc, visit, context, generation, has_large));
    });
}

pub extern "C" fn references(gc: This, object: Option<ObjectRef>, visit: Visit, context: Context) {
    object.inspect(|&object| gc.walk_slots(object, |_, target| visit(target, context)));
}

pub extern "C" fn slots(
    gc: This,
    object: Option<ObjectRef>,
    visit: extern "C" fn(ObjectRef, Slot, Context) -> bool,
    context: Context,
) {
    object.inspect(|&object| gc.walk_slots(object, |slot, _| visit(object, slot, context)));
}

/// The object that an interior root points into.
pub extern "C" fn containing(gc: This, pointer: Address) -> Option<ObjectRef> {
    if_allowed(|stopped| gc.heap.space.object_at(stopped, pointer))?
}

pub extern "C" fn finalization_queue(
    gc: This,
    visit: extern "C" fn(&Handle, Context, u32),
    context: Context,
) {
    gc.heap.handles.for_each(Scope::All, &[Ready], |handle| visit(handle, context, 0));
}

pub extern "C" fn handles(gc: This, visit: VisitHandle, _generation: i32, context: Context) {
    let kinds = &[WeakShort, WeakLong, WeakInterior, Strong, Pinned, Conditional];
    gc.heap.handles.for_each(Scope::All, kinds, |handle| {
        let flags = match (handle.kind(), handle.target()) {
            (_, None) => return,
            (Strong, _) => 0,
            (Pinned, _) => PINNING,
            (Conditional, Some(target)) => REF_COUNTED | if gc.holds_strongly(target) { 0 } else { WEAK },
            _ => WEAK,
        };
        visit(handle, None, flags, context, false);
    });
}

pub extern "C" fn dependent_handles(gc: This, visit: VisitHandle, _generation: i32, context: Context) {
    gc.heap.handles.for_each(Scope::All, &[Dependent], |handle| {
        if handle.target().is_some() && handle.secondary().is_some() {
            visit(handle, handle.secondary(), 0, context, true);
        }
    });
}
