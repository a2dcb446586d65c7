//! Callbacks that belong to a heap.

use std::ffi::c_void;
use std::mem::offset_of;

use super::arguments::{Arg, ClrObject, Context, required};
use super::events::{ClrCollectionEvent, ClrSample, describe_collection, describe_sample};
use super::growable::Growable;
use super::slots::{ClrVisitor, with_visitor};
use super::status::{ClrStatus, or_fail_in_callback, status};
use crate::embed::Hooks;
use crate::embed::abi::ClrThread;
use crate::host::Sample;
use crate::object::{Address, ObjectRef, Visitor, WORD};
use crate::report::{CollectionEvent, Result};

type Survivor<'a> = &'a mut dyn FnMut(ObjectRef) -> Option<ObjectRef>;

/// Answers `ClrSurvivorOf` during one call of a sweep hook.
pub struct ClrSweep {
    _opaque: [u8; 0],
}

impl<'call> Arg<'call, *mut ClrSweep> {
    fn survivor(self) -> Result<Survivor<'call>> {
        // SAFETY: it is NULL or comes from `sweep_weak_tables`, which is waiting for the hook.
        Ok(*required(unsafe { self.raw().cast::<Survivor>().as_mut() }, "sweep")?)
    }
}

/// A heap's callbacks. All but `sampled` run on the thread that collects, and they never overlap. That is one of the
/// host's, unless the heap has CLR_HEAP_CALLBACKS_ON_ANY_THREAD: when the library's own thread has collected,
/// `finalizersReady` and `collected` run on the next of the host's to poll, allocate or leave native mode. They must
/// return normally, and calls that touch a heap fail in them. Set `size`, and leave NULL what you do not need.
#[repr(C)]
pub struct ClrHooks {
    /// `sizeof(ClrHooks)`.
    pub size: usize,
    /// Passed to each.
    pub context: *mut c_void,
    /// Reports roots through `ClrVisitSlots`, with the threads stopped. It must read no object, and report the
    /// same slots each time that a collection asks.
    pub scan_roots: Option<unsafe extern "C" fn(context: *mut c_void, visitor: *mut ClrVisitor)>,
    /// Puts each entry of the host's weak tables through `ClrSurvivorOf`, with the threads stopped, after long
    /// weak handles are cleared. Objects older than `generation` stay as they are. A collection that compacts
    /// calls it a second time.
    pub sweep_weak_tables:
        Option<unsafe extern "C" fn(context: *mut c_void, generation: i32, sweep: *mut ClrSweep)>,
    /// Says that objects have been queued for `ClrNextFinalizable`. Other threads may be running: set a flag, or
    /// wake one. The next collection waits for it, so it must take no lock that a thread holds while it allocates.
    pub finalizers_ready: Option<unsafe extern "C" fn(context: *mut c_void)>,
    /// Describes each collection once the other threads are running again. It must read no object.
    pub collected: Option<unsafe extern "C" fn(context: *mut c_void, event: *const ClrCollectionEvent)>,
    /// Receives each allocation that GCSampleInterval or GCProfile picks, on the allocating thread and before the
    /// object is ready. It may read other objects, and give the profile its stack through `ClrAddSampleFrame`.
    pub sampled: Option<unsafe extern "C" fn(context: *mut c_void, sample: *const ClrSample)>,
}

// SAFETY: it begins with `size`, and each of its fields may be zero.
unsafe impl Growable for ClrHooks {
    const FIRST_SIZE: usize = offset_of!(Self, sampled) + WORD;
}

struct HostHooks {
    context: Context,
    has_wide_values: bool,
    scan_roots: Option<unsafe extern "C" fn(*mut c_void, *mut ClrVisitor)>,
    sweep_weak_tables: Option<unsafe extern "C" fn(*mut c_void, i32, *mut ClrSweep)>,
    finalizers_ready: Option<unsafe extern "C" fn(*mut c_void)>,
    collected: Option<unsafe extern "C" fn(*mut c_void, *const ClrCollectionEvent)>,
    sampled: Option<unsafe extern "C" fn(*mut c_void, *const ClrSample)>,
}

impl Hooks for HostHooks {
    fn run_in_pauses(&self) -> bool {
        self.scan_roots.is_some() || self.sweeps()
    }

    fn sweeps(&self) -> bool {
        self.sweep_weak_tables.is_some()
    }

    fn scan_roots(&self, visitor: &mut dyn Visitor) {
        if let Some(hook) = self.scan_roots {
            // SAFETY: the host gave the hook and the context to be used together.
            with_visitor(visitor, self.has_wide_values, |visitor| unsafe {
                hook(self.context.get(), visitor)
            });
        }
    }

    fn sweep_weak_tables(&self, condemned: usize, mut survivor: Survivor) {
        if let Some(hook) = self.sweep_weak_tables {
            // SAFETY: as above.
            unsafe { hook(self.context.get(), condemned as i32, (&raw mut survivor).cast()) };
        }
    }

    fn finalizers_ready(&self) {
        if let Some(hook) = self.finalizers_ready {
            // SAFETY: as above.
            unsafe { hook(self.context.get()) };
        }
    }

    fn collected(&self, event: &CollectionEvent) {
        if let Some(hook) = self.collected {
            // SAFETY: as above.
            unsafe { hook(self.context.get(), &describe_collection(event)) };
        }
    }

    fn sampled(&self, thread: *mut ClrThread, sample: &mut Sample) {
        if let Some(hook) = self.sampled {
            // SAFETY: as above.
            unsafe { hook(self.context.get(), &describe_sample(thread, sample)) };
        }
    }
}

/// Gives the thread's heap a set of hooks, in place of any with the same context, and beside any with another. A
/// set with no functions only removes. The struct is copied. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrSetHooks(thread: Arg<*mut ClrThread>, hooks: Arg<*const ClrHooks>) -> ClrStatus {
    status(|| {
        let (thread, given) = (thread.running()?, hooks.read_struct("hooks")?);
        let ClrHooks { context, scan_roots, sweep_weak_tables, finalizers_ready, collected, sampled, .. } =
            given;
        let any = scan_roots.is_some()
            || sweep_weak_tables.is_some()
            || finalizers_ready.is_some()
            || collected.is_some()
            || sampled.is_some();
        let hooks = HostHooks {
            context: Context::new(context),
            has_wide_values: thread.heap().traits.encoding.is_wide(),
            scan_roots,
            sweep_weak_tables,
            finalizers_ready,
            collected,
            sampled,
        };
        thread.vm.hooks.set(Address::of(context), any.then(|| Box::new(hooks) as _))
    })
}

/// In a sweep hook: where `object` is now, or NULL if it is dead or NULL. The hook may read the object that this
/// returns, or else the dead one, but must not follow their references. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrSurvivorOf(sweep: Arg<*mut ClrSweep>, object: Arg<*mut ClrObject>) -> *mut ClrObject {
    or_fail_in_callback(std::ptr::null_mut(), || {
        let survivor = sweep.survivor()?;
        Ok(ObjectRef::address_of(object.optional_object().and_then(survivor)).pointer())
    })
}
