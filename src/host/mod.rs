//! What the core asks of the *host*, which owns the threads: a C VM, or the .NET runtime.
//!
//! The host stops and restarts its threads, reports their roots, and gives each an allocation *context*. The core
//! calls it only on the thread that came into the library, so a host need not expect the collector's threads.

mod context;
mod pause;
mod sample;
mod scanner;

pub use context::AllocContext;
pub use pause::{Pause, Stopped};
pub use sample::{Frame, Sample};
pub use scanner::{Scanner, visit_owner};

use crate::object::{Address, ObjectRef, TypeFlags, TypeRef, ValueEncoding, Visitor};
use crate::report::CollectionEvent;

/// What stays true of a host for the life of its heap.
#[derive(Clone, Copy)]
pub struct Traits {
    /// The host allocates from its contexts without zeroing.
    pub zeroed_contexts: bool,
    /// A special type has an `Extension`. Otherwise it has an owner: see `Host::owner_of_type`.
    pub described_types: bool,
    /// The host stores references through the barrier. Otherwise every collection is full.
    pub barriers: bool,
    /// The barrier leaves a page's byte of the write watch alone unless it is zero.
    pub watches_pages: bool,
    pub may_move: bool,
    /// The heap may start threads of its own.
    pub allows_threads: bool,
    /// Handles count against the hard limit. Making one cannot collect, so the host must be able to bear a refusal.
    pub charges_handles: bool,
    pub encoding: ValueEncoding,
    /// The flag of the types whose finalizers wait until no other is left.
    pub critical_finalizer: TypeFlags,
}

/// The points of a collection at which a host may have work of its own, in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Milestone {
    /// `ends_cycle` says that this is the last pause of a concurrent cycle.
    Starting {
        ends_cycle: bool,
    },
    BeforeRoots,
    /// All that is strongly reachable has been found. A cycle that has finalizers to queue passes it before that, in the midst
    /// of a young collection. Its other milestones follow those of the young collection in its last pause.
    AfterRoots,
    Finished,
}

/// What keeps objects alive, in the order in which a collection comes to it.
#[derive(Clone, Copy)]
pub enum Source {
    /// The host's, and the pinned handles.
    Roots,
    FinalizationQueue,
    Handles,
    Cards,
    Ephemerons,
    /// The objects that this collection has queued for finalization.
    Dying,
}

/// Why the roots are being scanned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RootPass {
    /// To keep their targets alive, and follow those that move.
    Trace,
    /// Only to follow a compaction.
    Update,
}

/// The host's roots, as diagnostics tell them apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RootGroup {
    Registered,
    Globals,
    Stacks,
}

/// A host, as seen from the calling thread. `condemned` is the oldest generation being collected: 0, 1 or 2.
///
/// # Safety
/// From `stop_threads` to `restart_threads` no other thread may touch the heap, and the roots must be all there are.
pub unsafe trait Host {
    /// Runs `work`, which may wait, in a state in which this thread does not hold up a collection.
    fn blocking(&self, work: &mut dyn FnMut());

    /// Runs `work`, which does not call `blocking`, where it has plenty of stack and cannot be cancelled.
    fn aside(&self, work: &mut dyn FnMut()) {
        work();
    }

    /// False for a thread of the runtime's that wakes only because of a collection.
    fn is_the_programs_thread(&self) -> bool {
        true
    }

    fn stop_threads(&self);

    /// The same for a collection that can wait. Returns false, with the threads running, if it would disturb them.
    fn try_stop_threads(&self) -> bool {
        self.stop_threads();
        true
    }

    fn restart_threads(&self);

    /// Why no collection may run now, if so. The answer is final once the threads are stopped.
    fn veto(&self) -> Option<&'static str> {
        None
    }

    /// Whether it has work for the end of a collection that is worth one in idle time.
    fn wants_pause(&self) -> bool {
        false
    }

    /// Called after the restart of a collection that left objects waiting for their finalizers.
    fn finalizers_ready(&self) {}

    /// Called after the restart of every collection.
    fn collected(&self, _event: &CollectionEvent) {}

    /// Called on the allocating thread, which must not reach a safepoint. The host may add its stack.
    fn sampled(&self, _sample: &mut Sample) {}

    fn pass(&self, _: Stopped, _milestone: Milestone, _condemned: usize) {}

    /// Whether it wants calls of `traced`. Each source is then traced to its end before the next, which takes longer.
    fn weighs_sources(&self) -> bool {
        false
    }

    /// So many `bytes` have survived for `source`, and for none before it.
    fn traced(&self, _source: Source, _bytes: usize) {}

    /// `Space::is_marking` has changed. While it holds, the barrier must set the write watch at least for
    /// stores of one old object into another.
    fn watch_writes(&self, _: Stopped, _watching: bool) {}

    fn for_each_context(&self, _: Stopped, visit: &mut dyn FnMut(&AllocContext));

    /// Reports the roots that cannot be updated, to `Visitor::pin`.
    fn scan_pins(&self, _: Stopped, condemned: usize, visitor: &mut dyn Visitor);

    /// Reports the exact roots. It may be called several times in a collection.
    fn scan_roots(&self, _: Stopped, pass: RootPass, condemned: usize, visitor: &mut dyn Visitor);

    /// Reports one group of the pins and the roots, outside a collection.
    fn scan_root_group(&self, stopped: Stopped, group: RootGroup, visitor: &mut dyn Visitor) {
        if group == RootGroup::Stacks {
            self.scan_pins(stopped, 2, visitor);
            self.scan_roots(stopped, RootPass::Trace, 2, visitor);
        }
    }

    /// The object that an instance of a special type keeps alive, for a host without described types.
    fn owner_of_type(&self, _instance: ObjectRef) -> Option<ObjectRef> {
        None
    }

    /// Whether a conditional handle to `target` is strong at present.
    fn holds_strongly(&self, _target: ObjectRef) -> bool {
        false
    }

    /// Lets the host finalize a dead object on the spot. Returns whether it did.
    fn finalize_eagerly(&self, _dead: ObjectRef) -> bool {
        false
    }

    /// Otherwise, and unless its finalizer is suppressed, it is queued. It has not moved yet.
    fn queuing(&self, _dead: ObjectRef) {}

    /// The target of a release handle is gone for good, but can still be read.
    fn release(&self, _dead: ObjectRef, _extra: usize) {}

    /// Lets the host update its weak tables. `survivor` gives an object's new address, or `None` if it is
    /// dead. A collection that compacts calls this a second time.
    fn sweep_weak_tables(
        &self,
        _: Stopped,
        _condemned: usize,
        _survivor: &mut dyn FnMut(ObjectRef) -> Option<ObjectRef>,
    ) {
    }

    /// Whether it wants a call of `follow_objects` with each of those.
    fn follows_objects(&self) -> bool {
        false
    }

    /// The same for a host that goes through all that is condemned.
    fn follow_objects(&self, _: Stopped, _survivor: &mut dyn FnMut(ObjectRef) -> Option<ObjectRef>) {}

    /// Whether the program may get at unreachable objects through the weak tables, or through slots of objects.
    fn has_weak_tables(&self) -> bool {
        false
    }

    /// Whether a type lies at `address`, as far as the host can tell. For the verifier.
    fn is_type(&self, address: Address) -> bool;

    fn type_name(&self, ty: TypeRef) -> String;
}
