//! The core's host, as seen from one of a C VM's threads.

use std::sync::atomic::Ordering::Relaxed;

use super::encoding::{condemned_pointers, pointer_in};
use super::hooks::{Hooks, News};
use super::patience::Urgency;
use super::records::Thread;
use super::stack::Stack;
use super::stragglers::HeldThread;
use super::types;
use super::world::Mode;
use crate::host::{AllocContext, Host, Milestone, RootGroup, RootPass, Sample, Stopped};
use crate::object::{Address, ObjectRef, TypeRef, Visitor, WORD};
use crate::os::aside::aside;
use crate::os::{loader, lock};
use crate::report::{CollectionEvent, HostWork, log};

/// Reaching a suspended fiber takes about as long as reading this much.
const BYTES_PER_FIBER: usize = 2 << 10;
/// And holding a blocked thread.
const BYTES_PER_HOLD: usize = 128 << 10;
/// How many threads or fibers a collector thread scans at a time.
const THREAD_GRAIN: usize = 4;
const FIBER_GRAIN: usize = 64;

impl Thread {
    /// Why the roots of a thread that has just been captured, or is held, cannot be found, if so.
    pub(super) fn fault_in_roots(&self, held: Option<&HeldThread>) -> Option<&'static str> {
        let stack = self.captured_stack(held);
        if self.has_lost_roots() {
            Some("a thread popped more roots than it pushed, or had no memory to push one")
        } else if stack.is_some_and(Stack::is_elsewhere) || held.is_some_and(|held| held.in_use.is_none()) {
            Some("a thread is on a stack that the heap does not know; report each switch with ClrSwitchFiber")
        } else if stack.is_some_and(Stack::is_partly_saved) {
            Some("a thread had no memory to save the top of its stack")
        } else {
            None
        }
    }

    /// The last capture is out of date if the thread is held on the same stack.
    fn captured_stack(&self, held: Option<&HeldThread>) -> Option<&Stack> {
        let end = held.and_then(|held| Some(held.in_use.as_ref()?.end));
        self.stack.as_ref().filter(|stack| Some(stack.bounds().end) != end)
    }

    fn scan_pins_of(&self, stopped: Stopped, group: RootGroup, condemned: usize, visitor: &mut dyn Visitor) {
        let (vm, heap) = (&*self.vm, self.heap());
        match group {
            RootGroup::Globals if vm.flags.scans_stacks => {
                let read = vm.scan_globals(condemned, &mut |_, to| visitor.pin(to));
                visitor.count_read(read);
            }
            RootGroup::Globals => {}
            RootGroup::Registered => vm.roots.scan_conservative(visitor, condemned_pointers(heap, condemned)),
            RootGroup::Stacks => {
                self.spread_threads(visitor, |thread, visitor| {
                    let Some(held) = thread.held() else { return };
                    let mut words = 0;
                    held.scan(&mut |word| {
                        words += 1;
                        pointer_in(word, heap).into_iter().for_each(|it| visitor.pin(it));
                    });
                    visitor.count_read(words * WORD + BYTES_PER_HOLD);
                });
                self.scan_stacks(stopped, condemned, visitor);
            }
        }
    }

    /// Those that have been captured, of threads and fibers.
    fn scan_stacks(&self, stopped: Stopped, condemned: usize, visitor: &mut dyn Visitor) {
        let (vm, heap) = (&*self.vm, self.heap());
        let consider = |word, visitor: &mut dyn Visitor| match pointer_in(word, heap) {
            Some(pointer) if vm.flags.stacks_only_pin => visitor.hold_in_place(pointer),
            Some(pointer) => visitor.pin(pointer),
            None => {}
        };
        self.spread_threads(visitor, |thread, visitor| {
            let mut words = 0;
            thread.captured_stack(thread.held().as_ref()).into_iter().for_each(|stack| {
                stack.scan(&mut |word| {
                    words += 1;
                    consider(word, visitor);
                })
            });
            visitor.count_read(words * WORD);
        });
        visitor.spread(vm.fibers.count(condemned), FIBER_GRAIN, &|part, visitor| {
            let read = vm.fibers.suspended(stopped, condemned, part).map(|fiber| {
                fiber.stack.scan(&mut |word| consider(word, visitor));
                BYTES_PER_FIBER + fiber.stack.size()
            });
            let read = read.sum();
            visitor.count_read(read);
        });
        vm.guests.scan(&mut |word| consider(word, visitor));
    }

    fn scan_roots_of(&self, stopped: Stopped, group: RootGroup, condemned: usize, visitor: &mut dyn Visitor) {
        match group {
            RootGroup::Registered => {
                self.vm.roots.scan_exact(visitor);
                self.call_hooks(|hooks| hooks.scan_roots(visitor));
            }
            RootGroup::Stacks => {
                self.spread_threads(visitor, Thread::scan_root_frames);
                let fibers = &self.vm.fibers;
                visitor.spread(fibers.count(condemned), FIBER_GRAIN, &|part, visitor| {
                    fibers.suspended(stopped, condemned, part).for_each(|fiber| fiber.frames.scan(visitor));
                });
            }
            RootGroup::Globals => {}
        }
    }

    fn call_hooks(&self, mut call: impl FnMut(&dyn Hooks)) {
        self.vm.hooks.for_each(|hooks| {
            if hooks.run_in_pauses() {
                self.heap().space.spans.time_host(HostWork::Hooks, || call(hooks));
            }
        });
    }

    fn spread_threads(&self, visitor: &mut dyn Visitor, scan: impl Fn(&Thread, &mut dyn Visitor) + Sync) {
        self.vm.world.with_threads(|threads| {
            visitor.spread(threads.len(), THREAD_GRAIN, &|part, visitor| {
                threads[part].iter().for_each(|it| scan(it, visitor))
            });
        });
    }

    fn stop_others(&self, urgency: Urgency) -> bool {
        if self.vm.reads_globals() {
            self.vm.globals.make_room();
        }
        if !self.is_ours() {
            return self.vm.stop(urgency);
        }
        self.vm.stop_if_unattended()
            && (self.may_call_host() || !self.vm.needs_host_to_collect() || {
                self.vm.restart();
                false
            })
    }
}

// SAFETY: `world` stops every attached thread, and the C API has the host report its other roots.
unsafe impl Host for Thread {
    fn blocking(&self, work: &mut dyn FnMut()) {
        self.leave_heap(Mode::Blocked);
        work();
        self.enter_heap();
    }

    fn aside(&self, work: &mut dyn FnMut()) {
        aside(work);
    }

    fn is_the_programs_thread(&self) -> bool {
        !self.is_ours()
    }

    fn stop_threads(&self) {
        self.stop_others(Urgency::Needed);
    }

    fn try_stop_threads(&self) -> bool {
        self.stop_others(Urgency::Idle)
    }

    fn restart_threads(&self) {
        self.vm.restart();
    }

    fn veto(&self) -> Option<&'static str> {
        let mut fault = None;
        // The other threads can be looked at only once they are stopped, and then this one is not running.
        let is_stopped = self.mode.get() != Mode::Running;
        if is_stopped {
            self.vm
                .world
                .for_each_thread(|thread| fault = fault.or(thread.fault_in_roots(thread.held().as_ref())));
        }
        // Allocation goes on without collections, so nothing else would tell the host.
        if let Some(fault) = fault.filter(|&fault| lock(&self.vm.last_fault).replace(fault) != Some(fault)) {
            log::warn(&format!("the heap is growing without collections, because {fault}"));
        }
        // That thread is about to have its own turn, or to leave the callback.
        let has_the_loader = |other: &Thread| {
            other.mode.get() != Mode::Native
                && !other.presence.is_own()
                && loader::is_locked_by(other.presence.holdable.id())
        };
        let waits = is_stopped && self.vm.flags.scans_stacks && self.vm.world.any_thread(has_the_loader);
        let fault = fault.or(waits.then_some("another thread is in a callback of dl_iterate_phdr"));
        fault.or((self.vm.deferrals.load(Relaxed) != 0).then_some("collections are deferred"))
    }

    fn wants_pause(&self) -> bool {
        types::any_unused()
    }

    fn finalizers_ready(&self) {
        self.tell(News::FinalizersReady);
    }

    fn collected(&self, event: &CollectionEvent) {
        self.tell(News::Collected(*event));
    }

    fn sampled(&self, sample: &mut Sample) {
        // The context is empty, so any allocation in a hook comes to the check of this flag.
        self.update_fast_limit(false);
        self.is_in_hook.set(true);
        self.vm.hooks.for_each(|hooks| hooks.sampled(self.as_ptr(), sample));
        self.is_in_hook.set(false);
    }

    fn pass(&self, stopped: Stopped, milestone: Milestone, condemned: usize) {
        match milestone {
            Milestone::Starting { ends_cycle } => {
                self.vm.guard_census(stopped, ends_cycle);
                if !ends_cycle {
                    self.vm.note_stores_into_open(stopped);
                }
            }
            Milestone::BeforeRoots if self.heap().verifies() && !self.vm.flags.scans_stacks => {
                lock(&self.vm.globals_check).run(stopped, self);
            }
            Milestone::Finished => {
                self.vm.fibers.relist(stopped, self.heap());
                self.vm.guests.forget_destroyed();
                self.vm.world.for_each_thread(|thread| thread.remember_newest(stopped));
                self.unload_types(stopped, condemned == 2);
            }
            _ => {}
        }
    }

    fn for_each_context(&self, _: Stopped, visit: &mut dyn FnMut(&AllocContext)) {
        self.vm.world.for_each_thread(|thread| visit(thread.context()));
    }

    fn scan_pins(&self, stopped: Stopped, condemned: usize, visitor: &mut dyn Visitor) {
        for group in [RootGroup::Registered, RootGroup::Globals, RootGroup::Stacks] {
            self.scan_pins_of(stopped, group, condemned, visitor);
        }
    }

    fn scan_roots(&self, stopped: Stopped, _pass: RootPass, condemned: usize, visitor: &mut dyn Visitor) {
        self.scan_roots_of(stopped, RootGroup::Stacks, condemned, visitor);
        self.scan_roots_of(stopped, RootGroup::Registered, condemned, visitor);
    }

    fn scan_root_group(&self, stopped: Stopped, group: RootGroup, visitor: &mut dyn Visitor) {
        self.scan_pins_of(stopped, group, 2, visitor);
        self.scan_roots_of(stopped, group, 2, visitor);
    }

    fn release(&self, dead: ObjectRef, _extra: usize) {
        self.heap().space.spans.time_host(HostWork::Release, || types::release_instance(dead));
    }

    fn sweep_weak_tables(
        &self,
        _: Stopped,
        condemned: usize,
        survivor: &mut dyn FnMut(ObjectRef) -> Option<ObjectRef>,
    ) {
        // A block never moves, so the address that the host knows it by stays right.
        let survivor = &mut |named| match self.vm.meant(named) {
            object if object == named => survivor(object),
            block => survivor(block).and(Some(named)),
        };
        self.call_hooks(|hooks| hooks.sweep_weak_tables(condemned, survivor));
    }

    fn has_weak_tables(&self) -> bool {
        self.vm.hooks.any_sweeps() || types::any_may_be_weak()
    }

    fn is_type(&self, address: Address) -> bool {
        types::is_type(address)
    }

    fn type_name(&self, ty: TypeRef) -> String {
        types::definition_of(&ty).name.to_string_lossy().into_owned()
    }
}
