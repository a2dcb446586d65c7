//! The two functions that the runtime looks for.

use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::barrier::Operation;
use super::configuration::AskedLimits;
use super::debugger::DebuggerVariables;
use super::interface::{E_FAIL, Interface, S_OK, This};
use super::runtime::Runtime;
use super::version::{NEWEST, Release};
use super::{Gc, handles, host, vtable};
use crate::config::Sources;
use crate::heap::Heap;
use crate::os::Lock;
use crate::report::{Result, log};

/// One thread makes both calls, so relaxed order serves.
static OFFERED_CALLBACKS_VERSION: AtomicU32 = AtomicU32::new(0);

#[repr(C)]
struct VersionInfo {
    major: u32,
    minor: u32,
    build: u32,
    name: *const c_char,
}

/// `info` arrives with the version of the runtime's callbacks, and leaves with that of our interface.
#[unsafe(no_mangle)]
extern "C" fn GC_VersionInfo(info: &mut VersionInfo) {
    OFFERED_CALLBACKS_VERSION.store(info.major, Relaxed);
    let [major, minor] = NEWEST.heap.map(u32::from);
    *info = VersionInfo { major, minor, build: 0, name: c"clrheap".as_ptr() };
}

#[unsafe(no_mangle)]
extern "C" fn GC_Initialize(
    runtime: Runtime,
    heap: &mut Option<This>,
    handle_manager: &mut Option<This>,
    debugger: &mut DebuggerVariables,
) -> i32 {
    let release = Release::with(debugger.version, OFFERED_CALLBACKS_VERSION.load(Relaxed));
    match release.and_then(|release| Gc::new(runtime, release)) {
        Ok(gc) => {
            debugger.describe_no_heaps();
            let gc: &Gc = Box::leak(Box::new(gc));
            gc.heap.set_chore(|| gc.heap.tend_in_background(|| gc.heap.collect_for_idleness(gc) == Ok(true)));
            gc.heap.set_witness(gc);
            super::exit::write_at_exit(gc);
            *heap = Some(Interface::leak(&vtable::HEAP, gc));
            *handle_manager = Some(Interface::leak(&handles::MANAGER, gc));
            S_OK
        }
        Err(error) => {
            log::warn(&error.to_string());
            E_FAIL
        }
    }
}

impl Gc {
    fn new(runtime: Runtime, release: Release) -> Result<Self> {
        let sources = Sources { runtime: Some(Arc::new(runtime)), ..Sources::default() };
        Ok(Self {
            heap: Heap::new(&sources, host::traits(release))?,
            runtime,
            release,
            suspension: Default::default(),
            condemned: Default::default(),
            is_collecting: Default::default(),
            forbids_cycles: Default::default(),
            journal: Default::default(),
            tools: Default::default(),
            names: Default::default(),
            unused_by_dead_threads: Default::default(),
            frozen: Default::default(),
            accepted_limits: Lock::new(AskedLimits::read(runtime)),
        })
    }
}

pub extern "C" fn initialize(gc: This) -> i32 {
    gc.set_barrier(Operation::Install);
    S_OK
}
