//! The door for .NET: the runtime loads the library as its standalone GC, and calls the heap through the C++
//! interfaces `IGCHeap`, `IGCHandleManager` and `IGCHandleStore`.
//!
//! The runtime is trusted, so its pointers arrive typed as references. A panic in a method ends the process.

mod allocation;
pub mod barrier;
mod configuration;
mod control;
mod counters;
mod debugger;
mod events;
mod handles;
mod host;
mod interface;
mod no_gc;
mod objects;
mod profile;
mod runtime;
mod start;
mod suspension;
mod version;
mod vtable;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::heap::Heap;
use crate::object::Address;
use crate::os::{Lock, rank};
use configuration::AskedLimits;
use runtime::Runtime;
use suspension::Suspension;
use version::Release;

/// The one collector of the process, which lives until it exits.
pub struct Gc {
    heap: Heap,
    runtime: Runtime,
    release: Release,
    suspension: Suspension,
    /// Of the running or the last collection. The collecting thread writes it and reads it back.
    condemned: AtomicUsize,
    /// The last collection whose sizes went out as an event. Only the thread that has stopped the others uses it.
    announced: AtomicU64,
    /// What threads left in their contexts when they ended. A plain counter.
    unused_by_dead_threads: AtomicUsize,
    frozen_segments: Lock<Vec<Range<Address>>, { rank::FROZEN_SEGMENTS }>,
    accepted_limits: Lock<AskedLimits, { rank::ACCEPTED_LIMITS }>,
}
