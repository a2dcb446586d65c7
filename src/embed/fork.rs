//! Forking. A thread that is caught between two of its stores would leave the child a broken heap, so every
//! heap is stopped as for a collection, and all locks are held until the two processes have parted.
//!
//! The host's own handlers may wait for its threads, so ours must run inside them, and are installed when the library
//! is loaded. If the host's are older still, it lets the heaps go on whenever they call it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::current::{attached_thread, check_outside_collector};
use super::presence::{in_library, renew_own};
use super::stragglers::Urgency;
use super::world::Mode;
use super::{HeapId, Thread, Vm, fcalls, heaps, hosts, types};
use crate::os::aside::aside;
use crate::os::{self, Held, Lock, lock, rank};
use crate::report::log;

/// Two threads that fork at once would each stop some of the heaps.
static FORKING: Lock<(), { rank::FORK }> = Lock::new(());
/// How many threads have a `FORK`. Each needs only to see its own count, so relaxed order serves.
static FORKS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static FORK: Cell<Option<Fork>> = const { Cell::new(None) };
    static FROZEN: ManuallyDrop<RefCell<Option<Frozen>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// A fork that the calling thread is in the middle of.
#[derive(Clone, Copy)]
pub(super) struct Fork {
    parent: u32,
    began_native: bool,
}

struct Frozen {
    /// These borrow from `heaps`, so they come first and are dropped first.
    locks: Vec<Held<'static>>,
    turns: Vec<Held<'static>>,
    heaps: BTreeMap<HeapId, Arc<Vm>>,
    was_running: bool,
}

/// Runs before the constructors of a program that has the library linked in.
#[used]
#[unsafe(link_section = ".init_array.00100")]
pub(super) static AT_LOAD: extern "C" fn() = install_handlers;

extern "C" fn install_handlers() {
    // Ours use malloc, and one that has handlers of its own installs them at its first call.
    drop(std::hint::black_box(Box::new(0u8)));
    os::thread::at_fork(before_fork, after_fork, after_fork);
    hosts::admit_first();
}

fn is_native() -> bool {
    attached_thread().is_some_and(Thread::is_native)
}

extern "C" fn before_fork() {
    // A callback of the collector can only mean to exec, and would wait for its own collection.
    if check_outside_collector().is_ok() {
        in_library(|| go_on(Fork { parent: std::process::id(), began_native: is_native() }));
    }
}

extern "C" fn after_fork() {
    os::thread::keeping_errno(|| _ = interrupt());
}

/// Lets the heaps go on, if the calling thread is in the middle of a fork.
#[inline(always)]
pub(super) fn interrupt() -> Option<Fork> {
    if FORKS.load(Relaxed) == 0 { None } else { thaw() }
}

/// A handler that has entered native mode is about to wait for the other threads, so the heaps stop once it is back.
#[cold]
pub(super) fn go_on(fork: Fork) {
    FORK.set(Some(fork));
    FORKS.fetch_add(1, Relaxed);
    if is_native() && !fork.began_native {
        return;
    }
    let running = attached_thread().filter(|thread| thread.mode.get() == Mode::Running);
    running.into_iter().for_each(|thread| thread.leave_heap(Mode::Blocked));
    os::thread::keeping_errno(|| aside(|| FROZEN.with(|slot| slot.replace(Some(freeze(running.is_some()))))));
}

fn freeze(was_running: bool) -> Frozen {
    let turns: Vec<Held> = vec![Box::new(lock(&FORKING))];
    let mut frozen = Frozen { locks: vec![], turns, heaps: BTreeMap::new(), was_running };
    // A running thread may need the list of heaps, and add to it, before it stops.
    let registry = loop {
        let registry = (lock(&heaps::DEFAULT), heaps::all());
        let unstopped: Vec<_> =
            registry.1.values().filter(|vm| !frozen.heaps.contains_key(&vm.id)).cloned().collect();
        if unstopped.is_empty() {
            break registry;
        }
        drop(registry);
        for vm in unstopped {
            frozen.turns.push(outliving_the_fork(&vm).heap.take_turn());
            vm.stop(Urgency::Fork);
            frozen.heaps.insert(vm.id, vm);
        }
    };
    frozen.locks = vec![Box::new(registry)];
    let heaps = frozen.heaps.values().map(outliving_the_fork);
    // Only a pause takes another layer's lock, or another heap's, together with one of these, and all turns are taken.
    frozen.locks.extend(heaps.clone().map(|vm| os::apart(|| vm.heap.hold())));
    frozen.locks.extend([types::hold(), fcalls::hold()]);
    frozen.locks.extend(heaps.clone().map(|vm| vm.world.hold()));
    frozen.locks.extend(heaps.map(|vm| vm.guests.hold()));
    frozen.locks.push(log::hold());
    frozen
}

fn outliving_the_fork(vm: &Arc<Vm>) -> &'static Vm {
    // SAFETY: `Frozen` keeps the heap alive for longer than the guards that are taken through this.
    unsafe { &*Arc::as_ptr(vm) }
}

/// In the child, the fork is then over.
#[cold]
fn thaw() -> Option<Fork> {
    let fork = FORK.take()?;
    FORKS.fetch_sub(1, Relaxed);
    let is_child = fork.parent != std::process::id();
    in_library(|| {
        let was_running = aside(|| {
            let mut frozen = FROZEN.with(|slot| slot.take());
            frozen.iter_mut().for_each(|frozen| frozen.locks.clear());
            if is_child {
                forget_other_threads();
            }
            frozen.iter().flat_map(|frozen| frozen.heaps.values()).for_each(|vm| vm.restart());
            frozen.is_some_and(|frozen| frozen.was_running)
        });
        attached_thread().filter(|_| was_running).into_iter().for_each(Thread::enter_heap);
    });
    (!is_child).then_some(fork)
}

fn forget_other_threads() {
    FORKS.store(0, Relaxed);
    os::loader::reset_lock();
    renew_own();
    hosts::admit_first();
    for vm in heaps::listed() {
        vm.heap.forget_threads();
        vm.remove_threads(|thread| !thread.presence.is_own());
    }
}
