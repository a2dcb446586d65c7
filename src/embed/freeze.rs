//! Freezing the heaps for a fork. A thread that is caught between two of its stores would leave the child a broken
//! heap, so every heap is stopped as for a collection, and all locks are held until the two processes have parted.
//!
//! A fork handler of the host's may call the library meanwhile. So each call thaws the heaps, and freezes them again.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::current::with_attached_thread;
use super::patience::Urgency;
use super::presence::shield;
use super::records::{HeapId, Thread, Vm};
use super::world::Mode;
use super::{fcalls, registry, types};
use crate::os::aside::aside;
use crate::os::{self, Held, Lock, lock, rank};
use crate::report::log;

/// Two threads that fork at once would each stop some of the heaps.
static FORKING: Lock<(), { rank::FORK }> = Lock::new(());
/// How many threads have a `FORK`. Each needs only to see its own count, so relaxed order serves.
static FORKS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static FORK: Cell<Option<Fork>> = const { Cell::new(None) };
    static IN_CHILD: Cell<unsafe fn()> = const { Cell::new(|| {}) };
    static FROZEN: ManuallyDrop<RefCell<Option<Frozen>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// A fork that the calling thread is in the middle of.
#[derive(Clone, Copy)]
struct Fork {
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

fn is_native() -> bool {
    with_attached_thread(|thread| thread.is_some_and(Thread::is_native))
}

/// Runs a call of the host's. Meanwhile the thread cannot be held, since it may have our locks or half an object.
#[inline(always)]
pub fn in_library<T>(call: impl FnOnce() -> T) -> T {
    let was_shielded = shield(true);
    let fork = interrupt();
    let result = call();
    fork.into_iter().for_each(go_on);
    shield(was_shielded);
    result
}

/// Begins a fork. The child will call `in_child` once, before its heaps go on.
///
/// # Safety
/// It must be safe to call `in_child` in the child of a fork that has no other thread.
pub(super) unsafe fn begin(in_child: unsafe fn()) {
    IN_CHILD.set(in_child);
    in_library(|| go_on(Fork { parent: std::process::id(), began_native: is_native() }));
}

/// Ends it, in either process.
pub(super) fn end() {
    interrupt();
}

/// Lets the heaps go on, if the calling thread is in the middle of a fork.
#[inline(always)]
fn interrupt() -> Option<Fork> {
    if FORKS.load(Relaxed) == 0 { None } else { thaw() }
}

/// A handler that has entered native mode is about to wait for the other threads, so the heaps stop once it is back.
#[cold]
fn go_on(fork: Fork) {
    FORK.set(Some(fork));
    FORKS.fetch_add(1, Relaxed);
    if is_native() && !fork.began_native {
        return;
    }
    let was_running = with_attached_thread(|thread| {
        let running = thread.filter(|thread| thread.mode.get() == Mode::Running);
        running.inspect(|thread| thread.leave_heap(Mode::Blocked)).is_some()
    });
    os::thread::keeping_errno(|| aside(|| FROZEN.with(|slot| slot.replace(Some(freeze(was_running))))));
}

fn freeze(was_running: bool) -> Frozen {
    let turns: Vec<Held> = vec![Box::new(lock(&FORKING))];
    let mut frozen = Frozen { locks: vec![], turns, heaps: BTreeMap::new(), was_running };
    // A running thread may need the list of heaps, and add to it, before it stops.
    let registry = loop {
        let registry = (lock(&registry::DEFAULT), registry::all());
        let unstopped: Vec<_> =
            registry.1.values().filter(|vm| !frozen.heaps.contains_key(&vm.id)).cloned().collect();
        if unstopped.is_empty() {
            break registry;
        }
        drop(registry);
        for vm in unstopped {
            // SAFETY: both go into `frozen`.
            frozen.turns.push(unsafe { outliving_the_fork(&vm) }.heap.take_turn());
            vm.stop(Urgency::Fork);
            frozen.heaps.insert(vm.id, vm);
        }
    };
    frozen.locks = vec![Box::new(registry)];
    // SAFETY: the guards go into `frozen` too.
    let heaps = frozen.heaps.values().map(|vm| unsafe { outliving_the_fork(vm) });
    // Only a pause takes another layer's lock, or another heap's, together with one of these, and all turns are taken.
    frozen.locks.extend(heaps.clone().map(|vm| os::apart(|| vm.heap.hold())));
    frozen.locks.extend([types::hold(), fcalls::hold()]);
    frozen.locks.extend(heaps.clone().map(|vm| vm.world.hold()));
    frozen.locks.extend(heaps.map(|vm| vm.guests.hold()));
    frozen.locks.push(log::hold());
    frozen
}

/// # Safety
/// `Frozen` must keep the heap, and the guards that are taken through the result.
unsafe fn outliving_the_fork(vm: &Arc<Vm>) -> &'static Vm {
    // SAFETY: `Frozen` drops its guards before its heaps.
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
                FORKS.store(0, Relaxed);
                // SAFETY: promised to `begin`.
                unsafe { IN_CHILD.get()() };
            }
            frozen.iter().flat_map(|frozen| frozen.heaps.values()).for_each(|vm| vm.restart());
            frozen.is_some_and(|frozen| frozen.was_running)
        });
        with_attached_thread(|thread| thread.filter(|_| was_running).map(Thread::enter_heap));
    });
    (!is_child).then_some(fork)
}
