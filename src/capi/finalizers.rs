//! Finalization. The library runs no finalizer: the host takes each object from the queue and does as it likes.

use std::ffi::c_void;

use super::arguments::{Arg, ClrObject};
use super::status::{ClrStatus, or_fail, status};
use crate::embed::Running;
use crate::embed::abi::ClrThread;

/// `GC.ReRegisterForFinalize`, for an object of any type: it will be queued, with `data`, once it is found dead.
/// Registrations add up, but on a suppressed object this only lifts the suppression. Never collects.
///
/// Fails with CLR_ARGUMENT for an object outside the heap, or CLR_OUT_OF_MEMORY.
#[unsafe(no_mangle)]
pub extern "C" fn ClrRegisterForFinalize(
    thread: Arg<*mut ClrThread>,
    object: Arg<*mut ClrObject>,
    data: *mut c_void,
) -> ClrStatus {
    status(move || {
        let thread = thread.running()?;
        let object = thread.vm.meant(object.object("object")?);
        thread.check_in_heap(object)?;
        thread.register_for_finalization(object, data as usize)
    })
}

/// `GC.SuppressFinalize`: cancels one registration, even one that is queued already. It does nothing to an object
/// that is suppressed or was never registered. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrSuppressFinalize(thread: Arg<*mut ClrThread>, object: Arg<*mut ClrObject>) -> ClrStatus {
    status(move || thread.with_object(object, Running::suppress_finalization))
}

/// Takes the next object to finalize from the queue, and stores its registration's data unless `data` is NULL.
/// It returns NULL, with no error, if none waits: see `ClrClearLastError`. Objects come in the order in which they were found dead, then
/// in that of their registration; critical ones wait until no other is left. The object and all that it refers to
/// are intact, and live on if the host keeps a reference. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrNextFinalizable(
    thread: Arg<*mut ClrThread>,
    data: Arg<*mut *mut c_void>,
) -> *mut ClrObject {
    or_fail(std::ptr::null_mut(), move || {
        let thread = thread.running()?;
        let (object, registered) = thread.next_finalizable().unzip();
        data.store(registered.unwrap_or(0) as *mut c_void);
        Ok(thread.vm.name_of(object).pointer())
    })
}

/// Queues every registered object, dead or alive, as for a shutdown. May collect.
#[unsafe(no_mangle)]
pub extern "C" fn ClrQueueAllFinalizers(thread: Arg<*mut ClrThread>) -> ClrStatus {
    status(move || thread.running().map(|thread| thread.queue_all_finalizers()))
}
