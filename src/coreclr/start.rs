//! The two functions that the runtime looks for, and the check of its version.

use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::barrier::Operation;
use super::configuration::AskedLimits;
use super::debugger::DebuggerVariables;
use super::interface::{Interface, This};
use super::runtime::Runtime;
use super::{Gc, handles, host, vtable};
use crate::config::Sources;
use crate::heap::Heap;
use crate::os::Lock;
use crate::report::{Error, Result, log};

/// The versions of `IGCToCLR` and `IGCHeap` in .NET 10. The runtime would load a collector that is older than
/// itself and call slots that it lacks, so the check is ours to make.
const CALLBACKS_VERSION: u32 = 4;
const HEAP_VERSION: [u8; 2] = [5, 5];

const S_OK: i32 = 0;
const E_FAIL: i32 = 0x8000_4005_u32 as i32;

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
    let [major, minor] = HEAP_VERSION.map(u32::from);
    *info = VersionInfo { major, minor, build: 0, name: c"clrheap".as_ptr() };
}

#[unsafe(no_mangle)]
extern "C" fn GC_Initialize(
    runtime: Runtime,
    heap: &mut Option<This>,
    handle_manager: &mut Option<This>,
    debugger: &mut DebuggerVariables,
) -> i32 {
    match check_version(debugger.version).and_then(|()| Gc::new(runtime)) {
        Ok(gc) => {
            debugger.describe_no_heaps();
            let gc: &Gc = Box::leak(Box::new(gc));
            gc.heap.set_chore(|| gc.heap.tend_in_background(|| gc.heap.collect_for_idleness(gc) == Ok(true)));
            super::profile::write_at_exit(gc);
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

fn check_version(heap: [u8; 2]) -> Result<()> {
    let callbacks = OFFERED_CALLBACKS_VERSION.load(Relaxed);
    let describe = |[major, minor]: [u8; 2], callbacks: u32, machine: &str| {
        format!("GC interface {major}.{minor} with callbacks {callbacks} on {machine}")
    };
    let offered = describe(heap, callbacks, std::env::consts::ARCH);
    let tested = describe(HEAP_VERSION, CALLBACKS_VERSION, "x86_64");
    if offered == tested {
        return Ok(());
    }
    Err(Error::Configuration(format!(
        "this runtime has {offered}, but only .NET 10 is supported, which has {tested}; \
         remove DOTNET_GCPath or System.GC.Path to use the runtime's own collector"
    )))
}

impl Gc {
    fn new(runtime: Runtime) -> Result<Self> {
        let sources = Sources { runtime: Some(Arc::new(runtime)), ..Sources::default() };
        Ok(Self {
            heap: Heap::new(&sources, host::TRAITS)?,
            runtime,
            suspension: Default::default(),
            condemned: Default::default(),
            announced: Default::default(),
            unused_by_dead_threads: Default::default(),
            frozen_segments: Default::default(),
            accepted_limits: Lock::new(AskedLimits::read(runtime)),
        })
    }
}

pub extern "C" fn initialize(gc: This) -> i32 {
    gc.set_barrier(Operation::Install);
    S_OK
}
