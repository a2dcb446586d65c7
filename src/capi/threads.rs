//! Attaching threads, and their cooperation with the collector.

use super::arguments::Arg;
use super::heaps::{ClrHeap, id_or_default};
use super::status::{ClrStatus, or_fail, status};
use crate::embed::abi::ClrThread;
use crate::embed::{HeapId, attach, detach, heaps, record_in, with_attached_thread, with_current_thread};

/// The calling thread's record in its heap. A thread that is in none joins the default heap, which starts on
/// first use; then it may wait for a collection, and otherwise never collects.
///
/// Fails with CLR_CONFIGURATION or CLR_OUT_OF_MEMORY if the heap cannot start.
#[unsafe(no_mangle)]
pub extern "C" fn ClrCurrentThread() -> *mut ClrThread {
    or_fail(std::ptr::null_mut(), || with_current_thread(|thread| Ok(thread.as_ptr())))
}

/// Makes `heap`, or with NULL the default heap, the one that the calling thread runs in, and returns its record
/// there, which is made on the first call. In the heap that it ran in before, the thread enters native mode.
/// May collect.
///
/// Fails with CLR_ARGUMENT for a heap that has been destroyed, and otherwise like `ClrCurrentThread`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrAttachThread(heap: *mut ClrHeap) -> *mut ClrThread {
    let id = || if heap.is_null() { heaps::default() } else { Ok(HeapId(heap as usize)) };
    // SAFETY: no export that is under way has a `Running`, unless this is in a callback, where it fails.
    or_fail(std::ptr::null_mut(), || Ok(unsafe { attach(id()?) }?.as_ptr()))
}

/// The calling thread's record in `heap`, or with NULL in the default heap. It returns NULL, with no error, if the
/// thread is not attached there. It starts and attaches nothing, and never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrFindThread(heap: *mut ClrHeap) -> *mut ClrThread {
    or_fail(std::ptr::null_mut(), || {
        Ok(id_or_default(heap)
            .and_then(record_in)
            .filter(|thread| !thread.is_parked())
            .map_or(std::ptr::null_mut(), |thread| thread.as_ptr()))
    })
}

/// The same for whichever heap the calling thread runs in: NULL if it is native in all. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrRunningThread() -> *mut ClrThread {
    with_attached_thread(|thread| {
        thread.filter(|it| !it.is_native()).map_or(std::ptr::null_mut(), |it| it.as_ptr())
    })
}

/// Takes the calling thread out of the heap of `thread`, and frees that. A thread that exits is detached without
/// this. It also works in native mode. May collect.
///
/// Fails with CLR_INVALID_OPERATION in a callback of the collector.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrDetachThread(thread: Arg<*mut ClrThread>) -> ClrStatus {
    // SAFETY: the host gives the record up, and the only export that could be using it is one in a callback, where this
    // fails.
    status(|| unsafe { detach(thread.attached()?) }.map(drop))
}

/// Enters native mode, in which the thread may block for as long as it likes without delaying a collection. Its
/// roots stay roots, but until `ClrLeaveNative` it must not touch them, nor any object that is not pinned.
/// Collections may run from here on.
///
/// Functions may return meanwhile, as long as their frames take under 64 KiB together and have no root pushed. So
/// a thread that exits or is cancelled with roots pushed must leave native mode first, as in a cleanup handler.
///
/// Fails with CLR_INVALID_OPERATION in native mode, as does every other call that touches the heap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrEnterNative(thread: Arg<*mut ClrThread>) -> ClrStatus {
    // SAFETY: no export that is under way has a `Running`, unless this is in a callback, where it fails.
    status(|| unsafe { thread.attached()?.enter_native() })
}

/// Leaves native mode, after waiting for any collection to end, and enters it in any other heap that the thread
/// was running in. It leaves errno as it was. May collect.
///
/// Fails with CLR_INVALID_OPERATION outside native mode.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrLeaveNative(thread: Arg<*mut ClrThread>) -> ClrStatus {
    // SAFETY: no export that is under way has a `Running`, unless this is in a callback, where it fails.
    crate::os::thread::keeping_errno(|| status(|| unsafe { thread.attached()?.leave_native() }))
}

/// The slow path of `ClrPoll`: lets a waiting collection run. A failure only sets the last error. May collect.
#[unsafe(no_mangle)]
pub extern "C" fn ClrPollSlow(thread: Arg<*mut ClrThread>) {
    status(|| thread.running().map(|thread| thread.poll()));
}

/// Keeps the thread's heap from collecting, so that nothing in it moves or dies, until the same thread has called
/// `ClrAllowCollections` as often or has detached. The heap grows meanwhile, and at a limit allocation fails.
/// Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrDeferCollections(thread: Arg<*mut ClrThread>) -> ClrStatus {
    status(|| thread.running().map(|thread| thread.defer_collections()))
}

/// Undoes one `ClrDeferCollections`. Never collects.
///
/// Fails with CLR_INVALID_OPERATION if the thread has made none.
#[unsafe(no_mangle)]
pub extern "C" fn ClrAllowCollections(thread: Arg<*mut ClrThread>) -> ClrStatus {
    status(|| thread.running()?.allow_collections())
}
