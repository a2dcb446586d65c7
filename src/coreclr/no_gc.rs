//! No-GC regions, and their callbacks, which the finalizer thread runs.

use super::interface::This;
use crate::heap::{NoGcBudget, NoGcCallbackRefusal};

#[repr(i32)]
pub enum Start {
    Succeeded = 0,
    NoMemory = 1,
    InProgress = 3,
}

/// Programs ask for the size of their data, and count on the stock collector's margin for headers and stray objects.
fn with_margin(bytes: usize) -> usize {
    bytes.saturating_add(bytes / 20).max(256 << 10)
}

pub extern "C" fn start(gc: This, total: usize, has_large: bool, large: usize, must_be_quick: bool) -> Start {
    let asked = NoGcBudget::new(total, has_large.then_some(large));
    let budget = NoGcBudget { small: with_margin(asked.small), large: with_margin(asked.large) };
    match gc.heap.start_no_gc_region(gc.gc(), budget, !must_be_quick) {
        Ok(true) => Start::Succeeded,
        Ok(false) => Start::NoMemory,
        Err(_) => Start::InProgress,
    }
}

#[repr(i32)]
pub enum End {
    Succeeded,
    NotInProgress,
}

/// The interface can also name the cause, but programs see the stock collector give this one answer.
pub extern "C" fn end(gc: This) -> End {
    gc.heap.end_no_gc_region(gc.gc()).map_or(End::NotInProgress, |()| End::Succeeded)
}

/// The runtime's `NoGCRegionCallbackFinalizerWorkItem`. Its callback frees it.
#[repr(C)]
pub struct WorkItem {
    next: Option<&'static mut WorkItem>,
    callback: usize,
    scheduled: bool,
    abandoned: bool,
}

pub extern "C" fn set_callback(gc: This, item: *mut WorkItem, threshold: usize) -> i32 {
    match gc.heap.set_no_gc_callback(threshold, item as usize) {
        Ok(()) => 0,
        Err(NoGcCallbackRefusal::NotStarted) => 1,
        Err(NoGcCallbackRefusal::InsufficientBudget) => 2,
        Err(NoGcCallbackRefusal::AlreadyRegistered) => 3,
    }
}

pub extern "C" fn take_due_callbacks(gc: This) -> Option<&'static mut WorkItem> {
    std::iter::from_fn(|| gc.heap.take_no_gc_callback()).fold(None, |next, due| {
        // SAFETY: the token is the item that `set_callback` got, which is ours until we return it.
        let item = unsafe { &mut *(due.token as *mut WorkItem) };
        (item.next, item.scheduled, item.abandoned) = (next, true, due.abandoned);
        Some(item)
    })
}
