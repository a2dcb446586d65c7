//! The heaps of the process: creating, lending and destroying them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::attach::{attach, join};
use super::current::{check_outside_collector, detach, with_attached_thread};
use super::options::Options;
use super::presence::record_in;
use super::records::{HeapId, Thread, Vm};
use super::registry::{DEFAULT, DEFAULT_ID, all, all_unless_orphaned, default_if_started, find_open};
use super::{diagnostics, fcalls, fork, types};
use crate::handles::{HandleKind, Scope};
use crate::host::Host;
use crate::os::aside::aside;
use crate::os::{Guard, are_others_killed, loader, lock};
use crate::report::{Error, Result, check_room};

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
        if vm.heap.traits.encoding.is_wide() {
            super::types::expect_wide_values();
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
    default_or(Options::default)
}

/// The same, with options for one that the host has not configured.
fn default_or(unconfigured: fn() -> Options) -> Result<HeapId> {
    if let Some(mut options) = lock_unstarted_default() {
        let id = options.as_deref().map_or_else(|| create(&Box::new(unconfigured())), create)?;
        DEFAULT_ID.get_or_init(|| id);
        *options = None;
    }
    Ok(default_if_started().expect("it has started"))
}

/// Lends the calling thread's record in the heap that it is in. One that is in none joins the default heap.
#[inline(always)]
pub fn with_current_thread<T>(work: impl FnOnce(&Thread) -> Result<T>) -> Result<T> {
    with_thread_or_default(Options::default, work)
}

/// The same, but a default heap that this starts is fit for blocks, unless the host has configured it.
#[inline(always)]
pub fn with_thread_for_blocks<T>(work: impl FnOnce(&Thread) -> Result<T>) -> Result<T> {
    with_thread_or_default(Options::for_blocks, work)
}

#[inline(always)]
fn with_thread_or_default<T>(
    unconfigured: fn() -> Options,
    work: impl FnOnce(&Thread) -> Result<T>,
) -> Result<T> {
    #[cold]
    fn join_default(unconfigured: fn() -> Options) -> Result<()> {
        // SAFETY: the thread runs in no heap.
        unsafe { attach(default_or(unconfigured)?) }.map(drop)
    }
    if with_attached_thread(|thread| thread.is_none()) {
        join_default(unconfigured)?;
    }
    with_attached_thread(|thread| work(thread.expect("it has just attached")))
}

/// What the calling thread has allocated in that heap.
#[inline(always)]
pub fn allocated_bytes() -> Result<i64> {
    with_current_thread(|thread| Ok(thread.allocated_bytes()))
}

/// Detaches the calling thread, runs the release callbacks of all objects, and frees the heap.
///
/// # Safety
/// If it succeeds, the heap's objects, and a record in it that was lent without an `Arc`, must not be used again.
pub unsafe fn destroy(id: HeapId) -> Result<()> {
    check_outside_collector()?;
    if default_if_started() == Some(id) {
        return Err(Error::InvalidOperation("the default heap lasts as long as the process".into()));
    }
    let own = record_in(id);
    let vm = close(id)?;
    // The heap's own thread may be waiting for a fork that waits for this one.
    let mut dismiss = || aside(|| vm.heap.dismiss_threads());
    with_attached_thread(|thread| match thread.filter(|thread| !thread.is_native()) {
        Some(thread) => thread.blocking(&mut dismiss),
        None => dismiss(),
    });
    aside(|| {
        vm.remove_threads(|thread| thread.presence.life.has_ended());
        vm.heap.finish_reports();
    });
    let release_all = || {
        aside(|| {
            vm.heap.handles.for_each(Scope::All, &[HandleKind::Release], |handle| {
                handle.target().into_iter().for_each(types::release_instance);
            });
            vm.heap.handles.newcomers().for_each(types::release_instance);
        });
    };
    match own.or_else(|| aside(|| join(&vm).ok())) {
        // As in a collection, the callbacks may use the record to free handles, but not to allocate.
        Some(thread) => {
            thread.as_collector(release_all);
            // SAFETY: the caller's promise.
            unsafe { detach(&thread) }?;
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
    let killed = || {
        Error::InvalidOperation(
            "the process's exit has killed a thread in the midst of using the heap".into(),
        )
    };
    let heaps = all_unless_orphaned().ok_or_else(killed)?;
    let vm = find_open(&heaps, id)?.clone();
    let was_inside = |thread: &Thread| !thread.is_native() && !thread.presence.is_own();
    if are_others_killed() && (vm.world.is_locked() || vm.world.any_thread(was_inside)) {
        return Err(killed());
    }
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
