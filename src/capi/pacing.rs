//! Steering when collections happen.

use super::arguments::Arg;
use super::status::{CLR_OK, ClrStatus, or_fail, status};
use crate::embed::abi::ClrThread;
use crate::heap::{LatencyMode, NoGcBudget};
use crate::report::Error;

/// A latency mode: full collections are blocking. It is the default without ConcurrentGC; with it, generation 2 may
/// also grow twice as far between them.
pub const CLR_LATENCY_BATCH: i32 = 0;
/// A latency mode: the default with ConcurrentGC.
pub const CLR_LATENCY_INTERACTIVE: i32 = 1;
/// A latency mode: no full collection starts unasked, unless memory is short.
pub const CLR_LATENCY_LOW: i32 = 2;
/// A latency mode: unless memory is short, a full collection starts unasked only when generation 2 has used up
/// its budget, and does not compact.
pub const CLR_LATENCY_SUSTAINED_LOW: i32 = 3;
/// A latency mode that cannot be set: a no-GC region is open.
pub const CLR_LATENCY_NO_GC_REGION: i32 = 4;

/// `GCSettings.LatencyMode`: a CLR_LATENCY_ mode, or -1 on failure. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetLatencyMode(thread: Arg<*mut ClrThread>) -> i32 {
    or_fail(-1, || Ok(thread.running()?.heap().latency_mode() as i32))
}

/// Sets the heap's CLR_LATENCY_ mode. Never collects.
///
/// Fails with CLR_ARGUMENT_OUT_OF_RANGE for an unknown mode or CLR_LATENCY_NO_GC_REGION, and with
/// CLR_INVALID_OPERATION in a no-GC region.
#[unsafe(no_mangle)]
pub extern "C" fn ClrSetLatencyMode(thread: Arg<*mut ClrThread>, mode: i32) -> ClrStatus {
    status(|| {
        let heap = thread.running()?.heap();
        let unknown = || Error::ArgumentOutOfRange(format!("mode is {mode}, which is no CLR_LATENCY_ mode"));
        heap.set_latency_mode(LatencyMode::from_number(mode.into()).ok_or_else(unknown)?)
    })
}

/// For `lohSize`: small objects and large ones may each take all of `totalSize`.
pub const CLR_ANY_LOH_SIZE: i64 = -1;

/// `GC.TryStartNoGCRegion`: runs a full collection, and then none until all threads together have allocated
/// `totalSize` bytes, of which `lohSize` are for large and pinned objects. If the first collection leaves too little
/// room, a second compacts, unless `disallowFullBlockingGc`. Allocating more, or asking for a collection, ends the
/// region. May collect.
///
/// Fails with CLR_OUT_OF_MEMORY if there is no room, with CLR_ARGUMENT_OUT_OF_RANGE unless `totalSize` is positive
/// and `lohSize` is CLR_ANY_LOH_SIZE or from 1 to `totalSize`, and with CLR_INVALID_OPERATION while no collection
/// can run or inside a region, which then ends.
#[unsafe(no_mangle)]
pub extern "C" fn ClrStartNoGcRegion(
    thread: Arg<*mut ClrThread>,
    total_size: i64,
    loh_size: i64,
    disallow_full_blocking_gc: bool,
) -> ClrStatus {
    status(|| {
        let thread = thread.running()?;
        if total_size <= 0 {
            return Err(Error::ArgumentOutOfRange(format!(
                "totalSize is {total_size}, but must be positive"
            )));
        }
        if loh_size != CLR_ANY_LOH_SIZE && !(1..=total_size).contains(&loh_size) {
            return Err(Error::ArgumentOutOfRange(format!(
                "lohSize is {loh_size}, but must be CLR_ANY_LOH_SIZE or from 1 to totalSize, {total_size}"
            )));
        }
        // More than the target has addresses is refused like any other size that the heap cannot promise.
        let bytes = |size| usize::try_from(size).unwrap_or(usize::MAX);
        let budget =
            NoGcBudget::new(bytes(total_size), (loh_size != CLR_ANY_LOH_SIZE).then(|| bytes(loh_size)));
        if thread.unscanned(|| {
            thread.heap().start_no_gc_region(thread.host(), budget, !disallow_full_blocking_gc)
        })? {
            return Ok(());
        }
        Err(Error::out_of_memory(format!("totalSize is {total_size}, and the heap cannot promise that much")))
    })
}

/// `GC.EndNoGCRegion`. Never collects.
///
/// Fails with CLR_INVALID_OPERATION if no region is open. The message says what ended it.
#[unsafe(no_mangle)]
pub extern "C" fn ClrEndNoGcRegion(thread: Arg<*mut ClrThread>) -> ClrStatus {
    status(|| {
        let thread = thread.running()?;
        let ended = thread.heap().end_no_gc_region(thread.host());
        ended.map_err(|loss| Error::InvalidOperation(format!("no no-GC region is open: {loss}")))
    })
}

/// `GC.AddMemoryPressure`, or with a negative `delta` `GC.RemoveMemoryPressure`: objects hold that many more bytes
/// outside the heap, which count towards its budgets but not its limits. It touches no heap. Never collects, but
/// may make the next allocation do so. It is cheap enough for every `malloc` and `free`.
///
/// Fails with CLR_ARGUMENT_OUT_OF_RANGE if more would be removed than was added. Up to 32 KiB for each other thread that
/// has called it may go unnoticed.
#[unsafe(no_mangle)]
pub extern "C" fn ClrAddMemoryPressure(thread: Arg<*mut ClrThread>, delta: i64) -> ClrStatus {
    let is_settled = thread.optional_thread().is_some_and(|it| it.add_small_pressure(delta));
    if is_settled { CLR_OK } else { status(|| thread.attached()?.add_pressure(delta)) }
}
