//! The runtime as the core's host.

use std::sync::atomic::Ordering::Relaxed;

use super::Gc;
use super::allocation::IS_FINALIZER_THREAD;
use super::barrier::Operation;
use super::runtime::{ContextVisitor, MAX_GENERATION, Scan};
use super::tools::events::COLLECTIONS;
use super::version::Release;
use crate::host::{AllocContext, Host, Milestone, RootPass, Source, Stopped, Traits};
use crate::object::{Address, Edge, Form, ObjectRef, Slot, TypeRef, ValueEncoding, Visitor, WORD};
use crate::report::CollectionEvent;

pub fn traits(release: Release) -> Traits {
    Traits {
        zeroed_contexts: true,
        described_types: false,
        barriers: true,
        watches_pages: true,
        may_move: true,
        allows_threads: true,
        charges_handles: false,
        encoding: ValueEncoding::PLAIN,
        critical_finalizer: release.critical_finalizer,
    }
}

const SUSPEND_FOR_GC: i32 = 1;
const SUSPEND_FOR_BACKGROUND: i32 = 6;
const INTERIOR_ROOT: u32 = 1;
const PINNED_ROOT: u32 = 2;
/// The runtime maps nothing outside this, while poison and small integers lie there.
const MAPPABLE: std::ops::Range<usize> = 1 << 16..1 << 47;

impl Gc {
    fn for_each_root(&self, promotion: bool, condemned: usize, visit: &mut dyn FnMut(Slot, u32)) {
        extern "C" fn report(slot: Slot, scan: &mut Scan, flags: u32) {
            // Most slots hold null.
            if slot.load() != 0 {
                (scan.visit)(slot, flags);
            }
        }
        self.runtime.scan_roots(report, condemned as i32, MAX_GENERATION, &mut Scan::new(promotion, visit));
    }
}

// SAFETY: the runtime suspends every thread that is in cooperative mode, and reports all roots.
unsafe impl Host for Gc {
    fn blocking(&self, work: &mut dyn FnMut()) {
        let was_cooperative = self.runtime.enter_preemptive_mode();
        work();
        if was_cooperative {
            self.runtime.leave_preemptive_mode();
        }
    }

    fn is_the_programs_thread(&self) -> bool {
        !IS_FINALIZER_THREAD.get()
    }

    fn stop_threads(&self) {
        self.runtime.suspend(SUSPEND_FOR_GC);
    }

    /// During a cycle, a pause that can wait is as a rule part of the background collection.
    fn try_stop_threads(&self) -> bool {
        let is_background = self.heap.space.is_marking() && !self.is_followed();
        self.runtime.suspend(if is_background { SUSPEND_FOR_BACKGROUND } else { SUSPEND_FOR_GC });
        true
    }

    fn restart_threads(&self) {
        self.runtime.restart(true);
        // The finalizer thread also cleans up after dead threads, sync blocks and assemblies.
        self.runtime.wake_finalizer_thread(false);
    }

    fn finalizers_ready(&self) {
        self.runtime.wake_finalizer_thread(true);
    }

    fn pass(&self, _: Stopped, milestone: Milestone, condemned: usize) {
        let (runtime, generation) = (self.runtime, condemned as i32);
        self.condemned.store(condemned, Relaxed);
        self.is_collecting.store(milestone != Milestone::Finished, Relaxed);
        match milestone {
            Milestone::Starting { .. } => runtime.start_work(generation, MAX_GENERATION),
            Milestone::BeforeRoots => runtime.before_scan_roots(generation, false, false),
            Milestone::AfterRoots => {
                runtime.after_scan_roots(generation, MAX_GENERATION, &mut Scan::new(true, &mut |_, _| {}));
            }
            Milestone::Finished => {
                runtime.promote_sync_blocks(MAX_GENERATION);
                runtime.done(generation);
            }
        }
    }

    fn weighs_sources(&self) -> bool {
        COLLECTIONS.is_shown()
    }

    fn traced(&self, source: Source, bytes: usize) {
        self.announce_traced(source, bytes);
    }

    fn collected(&self, event: &CollectionEvent) {
        self.journal.amend_committed(event.index, event.committed);
        self.announce_ended_cycle();
    }

    fn watch_writes(&self, _: Stopped, watching: bool) {
        self.set_barrier(if watching { Operation::StartWriteWatch } else { Operation::StopWriteWatch });
    }

    fn for_each_context(&self, _: Stopped, mut visit: &mut dyn FnMut(&AllocContext)) {
        extern "C" fn report(context: &AllocContext, visit: &mut ContextVisitor) {
            visit(context);
        }
        self.runtime.for_each_context(report, &mut visit);
    }

    fn scan_pins(&self, stopped: Stopped, condemned: usize, visitor: &mut dyn Visitor) {
        if condemned < 2 {
            self.spare_large_objects(stopped, visitor);
        }
        self.for_each_root(true, condemned, &mut |slot, flags| {
            if flags & PINNED_ROOT != 0 {
                visitor.pin(Address(slot.load()));
            }
        });
    }

    fn scan_roots(&self, _: Stopped, pass: RootPass, condemned: usize, visitor: &mut dyn Visitor) {
        self.for_each_root(pass == RootPass::Trace, condemned, &mut |slot, flags| {
            if flags & PINNED_ROOT == 0 {
                let form = if flags & INTERIOR_ROOT != 0 { Form::Interior } else { Form::Plain };
                visitor.strong(Edge { slot, form });
            }
        });
    }

    fn owner_of_type(&self, instance: ObjectRef) -> Option<ObjectRef> {
        instance.ty().has(self.release.collectible).then(|| self.runtime.loader_allocator_of(instance))?
    }

    fn holds_strongly(&self, target: ObjectRef) -> bool {
        self.runtime.is_ref_counted_handle_strong(target)
    }

    fn finalize_eagerly(&self, dead: ObjectRef) -> bool {
        self.runtime.finalize_eagerly(dead)
    }

    fn queuing(&self, dead: ObjectRef) {
        self.report_queued(dead);
    }

    fn sweep_weak_tables(
        &self,
        _: Stopped,
        _condemned: usize,
        survivor: &mut dyn FnMut(ObjectRef) -> Option<ObjectRef>,
    ) {
        extern "C" fn report(slot: Slot, _: usize, scan: &mut Scan, _: usize) {
            (scan.visit)(slot, 0);
        }
        let mut update = |slot: Slot, _| {
            // SAFETY: an entry of the sync block table that is in use holds a reference or null.
            let object = unsafe { ObjectRef::or_null(Address(slot.load())) };
            slot.store(ObjectRef::address_of(object.and_then(&mut *survivor)).0);
        };
        self.runtime.scan_sync_blocks(report, &mut Scan::new(true, &mut update), 0);
    }

    fn follows_objects(&self) -> bool {
        self.has_survivors()
    }

    fn follow_objects(&self, stopped: Stopped, survivor: &mut dyn FnMut(ObjectRef) -> Option<ObjectRef>) {
        self.follow_survivors(stopped, survivor);
    }

    /// The runtime has no list of its types, so this only rules out what cannot be one.
    fn is_type(&self, address: Address) -> bool {
        MAPPABLE.contains(&address.0) && address.0.is_multiple_of(WORD) && !self.heap.space.contains(address)
    }

    fn type_name(&self, ty: TypeRef) -> String {
        let (epoch, is_collectible) = (self.heap.statistics.collections(2), ty.has(self.release.collectible));
        self.names.of(ty, self.runtime, epoch, is_collectible).unwrap_or_else(|| {
            match ty.is_laid_out_as_string() {
                true => "System.String".into(),
                false => format!("MethodTable {:?}", ty.address()),
            }
        })
    }
}
