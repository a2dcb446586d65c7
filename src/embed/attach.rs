//! How a thread joins a heap.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::current::check_outside_collector;
use super::presence::record_in;
use super::records::{HeapId, Presence, Thread, Vm};
use super::{hosts, registry};
use crate::os::aside::aside;
use crate::report::{Error, Result, check_room};

/// Makes the calling thread run in `heap`, which it joins if it has not yet.
///
/// # Safety
/// A `Running` that the thread has in another heap must not be used again.
pub unsafe fn attach(heap: HeapId) -> Result<Arc<Thread>> {
    check_outside_collector()?;
    // The list stays locked until the thread has joined, so that the heap is not destroyed in between.
    let join_open = || aside(|| join(registry::find_open(&registry::all(), heap)?));
    let thread = record_in(heap).map_or_else(join_open, Ok)?;
    if thread.is_parked() {
        registry::find_open(&registry::all(), heap).map(|_| thread.is_parked.store(false, Relaxed))?;
    }
    thread.switch_to();
    Ok(thread)
}

pub(super) fn join(vm: &Arc<Vm>) -> Result<Arc<Thread>> {
    if !hosts::admit() {
        return Err(Error::out_of_memory("the OS has no room to note this thread's exit"));
    }
    // The list of threads may double.
    check_room(2 * vm.world.thread_count() * size_of::<Arc<Thread>>())?;
    let thread = Arc::new(Thread::new(vm.clone(), Presence::of_this_thread())?);
    // SAFETY: the heap keeps the record until `detach`, or until its thread is gone.
    unsafe { thread.presence.add(&thread) };
    vm.world.add(thread.clone());
    Ok(thread)
}
