//! The heaps of the process: creating, finding and destroying them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::current::{check_outside_collector, join};
use super::presence::record_in;
use super::{HeapId, Options, Vm, attached_thread, detach, diagnostics, fcalls, fork, types};
use crate::handles::{HandleKind, Scope};
use crate::host::Host;
use crate::os::aside::aside;
use crate::os::{Guard, Lock, loader, lock, rank};
use crate::report::{Error, Result, check_room};

/// Never held while waiting for a pause, since a callback of the collector may need it.
static HEAPS: Lock<BTreeMap<HeapId, Arc<Vm>>, { rank::HEAPS }> = Lock::new(BTreeMap::new());
/// What the default heap is to start with. Held while it starts.
pub(super) static DEFAULT: Lock<Option<Box<Options>>, { rank::DEFAULT_HEAP }> = Lock::new(None);
/// Set under that lock, which comes too early in the order for a callback of the collector.
pub(super) static DEFAULT_ID: OnceLock<HeapId> = OnceLock::new();

pub(super) fn all() -> Guard<'static, BTreeMap<HeapId, Arc<Vm>>> {
    lock(&HEAPS)
}

pub(super) fn listed() -> Vec<Arc<Vm>> {
    all().values().cloned().collect()
}

fn unknown(id: HeapId) -> Error {
    Error::Argument(format!("heap is {:#x}, which has been destroyed or never was a heap", id.0))
}

pub(super) fn find_open(heaps: &BTreeMap<HeapId, Arc<Vm>>, id: HeapId) -> Result<&Arc<Vm>> {
    heaps.get(&id).filter(|vm| !vm.is_closed.load(Relaxed)).ok_or_else(|| unknown(id))
}

/// Lends a heap to a thread that need not be attached. `work` must not wait for a pause.
pub fn with<T>(id: HeapId, work: impl FnOnce(&Vm) -> Result<T>) -> Result<T> {
    match record_in(id) {
        Some(thread) => work(&thread.vm),
        None => work(find_open(&all(), id)?),
    }
}

pub fn create(options: &Options) -> Result<HeapId> {
    check_room(0)?;
    // A linker takes from an archive only what is referred to.
    std::hint::black_box(&fork::AT_LOAD);
    aside(|| {
        let vm = Arc::new(Vm::new(options)?);
        if vm.reads_globals() {
            loader::find_lock();
        }
        vm.appoint_caretaker();
        fcalls::start_up(vm.heap.is_checking());
        diagnostics::finish_reports_at_exit(&vm.heap);
        let id = vm.id;
        all().insert(id, vm);
        Ok(id)
    })
}

fn lock_unstarted_default() -> Option<Guard<'static, Option<Box<Options>>>> {
    let is_unstarted = || default_if_started().is_none();
    is_unstarted().then(|| lock(&DEFAULT)).filter(|_| is_unstarted())
}

pub fn configure_default(options: Options) -> Result<()> {
    let Some(mut pending) = lock_unstarted_default() else {
        let message = "the default heap has already started; configure it before the first call that uses it";
        return Err(Error::InvalidOperation(message.into()));
    };
    *pending = Some(Box::new(options));
    Ok(())
}

/// Starts the default heap if it has not started. A start that fails is tried again next time.
pub fn default() -> Result<HeapId> {
    if let Some(mut options) = lock_unstarted_default() {
        let id = create(options.get_or_insert_default())?;
        DEFAULT_ID.get_or_init(|| id);
        *options = None;
    }
    Ok(default_if_started().expect("it has started"))
}

pub fn default_if_started() -> Option<HeapId> {
    DEFAULT_ID.get().copied()
}

/// Detaches the calling thread, runs the release callbacks of all objects, and frees the heap.
pub fn destroy(id: HeapId) -> Result<()> {
    check_outside_collector()?;
    if default_if_started() == Some(id) {
        return Err(Error::InvalidOperation("the default heap lasts as long as the process".into()));
    }
    let own = record_in(id);
    let vm = close(id)?;
    // The heap's own thread may be waiting for a fork that waits for this one.
    let mut dismiss = || aside(|| vm.heap.dismiss_threads());
    match attached_thread().filter(|thread| !thread.is_native()) {
        Some(thread) => thread.blocking(&mut dismiss),
        None => dismiss(),
    }
    aside(|| {
        vm.remove_threads(|thread| thread.presence.life.has_ended());
        vm.heap.finish_reports();
    });
    let release_all = || {
        aside(|| {
            vm.heap.handles.for_each(Scope::All, &[HandleKind::Release], |handle| {
                handle.target().into_iter().for_each(types::release_instance);
            })
        });
    };
    match own.or_else(|| aside(|| join(&vm).ok())) {
        // As in a collection, the callbacks may use the record to free handles, but not to allocate.
        Some(thread) => {
            thread.as_collector(release_all);
            detach(&thread)?;
        }
        // With no memory for a record, it matters more that the memory is given back.
        None => release_all(),
    }
    all().remove(&id);
    aside(|| {
        drop(vm);
        types::forget_heap(id);
    });
    Ok(())
}

/// Keeps threads from attaching. The heap stays listed for now, so that a type that is released meanwhile outlasts its
/// instances here.
fn close(id: HeapId) -> Result<Arc<Vm>> {
    let heaps = all();
    let vm = find_open(&heaps, id)?.clone();
    let others = vm.world.count_threads(|thread| {
        let is_gone = thread.is_parked() || thread.presence.life.has_ended();
        !(is_gone || thread.presence.is_own() || thread.is_ours())
    });
    if others != 0 {
        return Err(Error::InvalidOperation(format!(
            "{others} other threads are attached to the heap; each must call ClrDetachThread or exit first"
        )));
    }
    vm.is_closed.store(true, Relaxed);
    Ok(vm)
}
