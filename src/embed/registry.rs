//! The list of the process's heaps, and which is the default one.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::options::Options;
use super::records::{HeapId, Vm};
use crate::os::{Guard, Lock, lock, lock_unless_orphaned, rank};
use crate::report::{Error, Result};

/// Never held while waiting for a pause, since a callback of the collector may need it.
static HEAPS: Lock<BTreeMap<HeapId, Arc<Vm>>, { rank::HEAPS }> = Lock::new(BTreeMap::new());
/// What the default heap is to start with. Held while it starts.
pub(super) static DEFAULT: Lock<Option<Box<Options>>, { rank::DEFAULT_HEAP }> = Lock::new(None);
/// Set under that lock, which comes too early in the order for a callback of the collector.
pub(super) static DEFAULT_ID: OnceLock<HeapId> = OnceLock::new();

pub(super) fn all() -> Guard<'static, BTreeMap<HeapId, Arc<Vm>>> {
    lock(&HEAPS)
}

pub(super) fn all_unless_orphaned() -> Option<Guard<'static, BTreeMap<HeapId, Arc<Vm>>>> {
    lock_unless_orphaned(&HEAPS)
}

pub(super) fn listed() -> Vec<Arc<Vm>> {
    all_unless_orphaned().map(|heaps| heaps.values().cloned().collect()).unwrap_or_default()
}

fn unknown(id: HeapId) -> Error {
    Error::Argument(format!("heap is {:#x}, which has been destroyed or never was a heap", id.0))
}

pub(super) fn find_open(heaps: &BTreeMap<HeapId, Arc<Vm>>, id: HeapId) -> Result<&Arc<Vm>> {
    heaps.get(&id).filter(|vm| !vm.is_closed.load(Relaxed)).ok_or_else(|| unknown(id))
}

pub fn default_if_started() -> Option<HeapId> {
    DEFAULT_ID.get().copied()
}
