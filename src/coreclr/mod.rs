//! The door for .NET: the runtime loads the library as its standalone GC, and calls the heap through the C++
//! interfaces `IGCHeap`, `IGCHandleManager` and `IGCHandleStore`.
//!
//! It counts collections in its own way (`journal`), and passes what happens in them on to its `tools`.
//!
//! The runtime is trusted, so its pointers arrive typed as references. A panic in a method ends the process.

mod allocation;
pub mod barrier;
mod configuration;
mod control;
mod counters;
mod debugger;
mod exit;
mod frozen;
mod handles;
mod host;
mod interface;
mod journal;
mod no_gc;
mod objects;
mod runtime;
mod start;
mod suspension;
mod tools;
mod trigger;
mod version;
mod vtable;

use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::heap::Heap;
use crate::os::{Lock, rank};
use configuration::AskedLimits;
use frozen::Frozen;
use journal::Journal;
use runtime::Runtime;
use suspension::Suspension;
use tools::Tools;
use tools::names::Names;
use version::Release;

/// The one collector of the process, which lives until it exits.
pub struct Gc {
    heap: Heap,
    runtime: Runtime,
    release: Release,
    suspension: Suspension,
    /// Of the running or the last collection, and whether one is running. The collecting thread writes them and reads them back.
    condemned: AtomicUsize,
    is_collecting: AtomicBool,
    /// A profiler has asked for that. It guards nothing.
    forbids_cycles: AtomicBool,
    journal: Journal,
    tools: Tools,
    names: Names,
    /// What threads left in their contexts when they ended. A plain counter.
    unused_by_dead_threads: AtomicUsize,
    frozen: Frozen,
    accepted_limits: Lock<AskedLimits, { rank::ACCEPTED_LIMITS }>,
}
