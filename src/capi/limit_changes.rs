//! Changing the memory limits of a running heap.

use super::arguments::Arg;
use super::growable::Growable;
use super::status::{ClrStatus, status};
use crate::config::LimitChanges;
use crate::embed::abi::ClrThread;
use crate::report::{Error, Result};

/// For a field of `ClrMemoryLimits`: go back to the default, which outside a container is no limit.
pub const CLR_DEFAULT_LIMIT: i64 = -1;

/// New limits. Set `size`, and leave zero what is to stay as it is.
#[repr(C)]
pub struct ClrMemoryLimits {
    /// `sizeof(ClrMemoryLimits)`.
    pub size: usize,
    /// GCHeapHardLimit, in bytes.
    pub hard_limit: i64,
    /// GCHeapHardLimitPercent.
    pub hard_limit_percent: i64,
    /// GCHeapHardLimitSOH, LOH and POH, in bytes.
    pub object_heap_limits: [i64; 3],
    /// GCHeapHardLimitSOHPercent, LOHPercent and POHPercent.
    pub object_heap_percents: [i64; 3],
}

// SAFETY: it begins with `size`, and each of its fields may be zero.
unsafe impl Growable for ClrMemoryLimits {
    const FIRST_SIZE: usize = std::mem::offset_of!(Self, object_heap_percents) + size_of::<[i64; 3]>();
}

fn change(value: i64, field: &str) -> Result<Option<u64>> {
    match value {
        0 => Ok(None),
        CLR_DEFAULT_LIMIT => Ok(Some(0)),
        1.. => Ok(Some(value as u64)),
        _ => Err(Error::ArgumentOutOfRange(format!(
            "limits->{field} has {value}, but only CLR_DEFAULT_LIMIT may be negative"
        ))),
    }
}

fn changes_of(limits: &ClrMemoryLimits) -> Result<LimitChanges> {
    let each = |[small, large, pinned]: [i64; 3], field| -> Result<_> {
        Ok([change(small, field)?, change(large, field)?, change(pinned, field)?])
    };
    Ok(LimitChanges {
        hard_limit: change(limits.hard_limit, "hardLimit")?,
        hard_limit_percent: change(limits.hard_limit_percent, "hardLimitPercent")?,
        account_limits: each(limits.object_heap_limits, "objectHeapLimits")?,
        account_percents: each(limits.object_heap_percents, "objectHeapPercents")?,
    })
}

/// `GC.RefreshMemoryLimit`: reads the container's memory limit again, and applies `limits` unless it is NULL.
/// The limit cannot rise above GCRegionRange. Collects if the heap is over a new limit.
///
/// Fails with CLR_OUT_OF_MEMORY if it is still over it then, CLR_INVALID_OPERATION if no collection can run,
/// CLR_ARGUMENT_OUT_OF_RANGE for another negative number than CLR_DEFAULT_LIMIT, and CLR_CONFIGURATION for limits
/// that contradict each other. The limits then stay as they were.
#[unsafe(no_mangle)]
pub extern "C" fn ClrRefreshMemoryLimit(
    thread: Arg<*mut ClrThread>,
    limits: Arg<*const ClrMemoryLimits>,
) -> ClrStatus {
    status(|| {
        let thread = thread.running()?;
        let read = || changes_of(&limits.read_struct("limits")?);
        let changes = if limits.raw().is_null() { LimitChanges::default() } else { read()? };
        thread.unscanned(|| thread.heap().refresh_limits(thread.host(), &changes))
    })
}
