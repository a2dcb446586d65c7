//! Fibers.

use std::ffi::c_void;

use super::arguments::{Arg, required};
use super::status::{ClrStatus, or_fail, status};
use crate::embed::FiberId;
use crate::embed::abi::ClrThread;
use crate::object::WORD;
use crate::report::Error;

/// A stack that the host switches to and from, with root frames of its own. It belongs to a heap, and any of that
/// heap's threads may resume it.
///
/// Code on it may go on to another heap, with no further call. Its locals are roots there too, until it is destroyed.
/// But it has no root frames of its own there, so pop those before it is suspended.
pub struct ClrFiber {
    _opaque: [u8; 0],
}

fn id_of(fiber: *mut ClrFiber) -> Option<FiberId> {
    (!fiber.is_null()).then_some(FiberId(fiber as usize))
}

/// Makes a fiber of the `size` bytes at `stack`, as `makecontext` takes them. Never collects.
///
/// Fails with CLR_ARGUMENT_OUT_OF_RANGE for a size that no stack has, or CLR_OUT_OF_MEMORY.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrCreateFiber(
    thread: Arg<*mut ClrThread>,
    stack: *mut c_void,
    size: usize,
) -> *mut ClrFiber {
    or_fail(std::ptr::null_mut(), || {
        let thread = thread.running()?;
        let start = required(Some(stack as usize).filter(|&start| start != 0), "stack")?;
        let end = start.checked_add(size).filter(|_| size != 0);
        let end =
            end.ok_or_else(|| Error::ArgumentOutOfRange(format!("size is {size}, which no stack has")))?;
        // SAFETY: the host frees a stack only after its fiber is destroyed.
        Ok(unsafe { thread.create_fiber(start..end & !(WORD - 1)) }?.0 as *mut ClrFiber)
    })
}

/// Says that the thread is about to switch to `fiber`, or with NULL to its own stack. Call it right before each
/// switch, in the function that makes it, and before a fiber's function returns. The stack that is left stays a
/// root, and its root frames are put aside until it is resumed. Never collects.
///
/// Fails with CLR_INVALID_OPERATION if another thread is on `fiber`, or if an earlier switch went unreported. Like
/// the calls below, it fails with CLR_ARGUMENT for a fiber that has been destroyed or is of another heap.
#[unsafe(no_mangle)]
pub extern "C" fn ClrSwitchFiber(thread: Arg<*mut ClrThread>, fiber: *mut ClrFiber) -> ClrStatus {
    status(|| thread.running()?.switch_fiber(id_of(fiber)))
}

/// Records that a reference has been stored into a local variable of a suspended fiber, or with NULL into one on
/// the thread's own stack. Only a heap with CLR_HEAP_SKIP_IDLE_FIBERS needs it. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrFiberBarrier(thread: Arg<*mut ClrThread>, fiber: *mut ClrFiber) -> ClrStatus {
    status(|| thread.running()?.fiber_barrier(id_of(fiber)))
}

/// Forgets a fiber, after which its stack may be freed. Never collects.
///
/// Fails with CLR_INVALID_OPERATION while a thread is on it.
#[unsafe(no_mangle)]
pub extern "C" fn ClrDestroyFiber(thread: Arg<*mut ClrThread>, fiber: *mut ClrFiber) -> ClrStatus {
    status(|| thread.running()?.destroy_fiber(required(id_of(fiber), "fiber")?))
}
