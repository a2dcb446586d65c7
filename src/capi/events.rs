//! What the hooks for collections and samples are told.

use std::ffi::{c_char, c_void};

use super::arguments::{Arg, required};
use super::status::or_fail;
use crate::embed::abi::{ClrThread, ClrType};
use crate::host::{Frame, Sample};
use crate::report::{CollectionEvent, Pause, Result};

/// One collection, with the figures of its line in the log. The library may add fields at the end.
#[repr(C)]
pub struct ClrCollectionEvent {
    /// The library's `sizeof(ClrCollectionEvent)`.
    pub size: usize,
    /// The collection's number, counting from 1.
    pub index: i64,
    /// Why it ran, such as "budget" or "asked". The text lasts for good.
    pub reason: *const c_char,
    /// The oldest generation that it collected.
    pub generation: i32,
    /// Whether it began a concurrent cycle.
    pub begins_cycle: bool,
    /// Whether it ended one. What that found dead in generation 2 is still counted in `usedAfterBytes`.
    pub ends_cycle: bool,
    /// Whether it was a full collection that stopped the threads throughout because memory had run out.
    pub fallback: bool,
    /// When its pause began, since the heap was made.
    pub start_nanoseconds: i64,
    /// How long that took.
    pub pause_nanoseconds: i64,
    /// All objects that were not known to be dead before it.
    pub used_before_bytes: i64,
    /// And after it.
    pub used_after_bytes: i64,
    /// What survived in the generations collected.
    pub survived_bytes: i64,
    /// What it moved into generation 2, which the log calls promoted.
    pub tenured_bytes: i64,
    /// All the memory that counts against a hard limit.
    pub committed_bytes: i64,
    /// The collector's work since the last collection, in this pause and beside the program, as bytes read or written.
    pub work_bytes: i64,
    /// The part of that work which was done in this pause.
    pub pause_work_bytes: i64,
    /// The part of the pause's work that went to the host's roots: threads, stacks, globals, registered ranges and hooks,
    /// with the objects that they refer to directly. Handles are not among them.
    pub root_work_bytes: i64,
    /// The part that went to the weak references, finalizers and release callbacks of what a cycle has found dead.
    pub dying_work_bytes: i64,
}

pub(super) fn describe_collection(event: &CollectionEvent) -> ClrCollectionEvent {
    ClrCollectionEvent {
        size: size_of::<ClrCollectionEvent>(),
        index: event.index as i64,
        reason: event.reason.as_ptr(),
        generation: event.generation as i32,
        begins_cycle: event.kind == Pause::BeginsCycle,
        ends_cycle: event.kind == Pause::EndsCycle,
        fallback: event.kind == Pause::Fallback,
        start_nanoseconds: event.started.as_nanos() as i64,
        pause_nanoseconds: event.pause.as_nanos() as i64,
        used_before_bytes: event.before.iter().sum::<usize>() as i64,
        used_after_bytes: event.after.iter().sum::<usize>() as i64,
        survived_bytes: event.survived as i64,
        tenured_bytes: event.promoted as i64,
        committed_bytes: event.committed as i64,
        work_bytes: event.work as i64,
        pause_work_bytes: event.pause_work as i64,
        root_work_bytes: event.root_work as i64,
        dying_work_bytes: event.dying_work as i64,
    }
}

/// An allocation that sampling has picked. The library may add fields at the end.
#[repr(C)]
pub struct ClrSample {
    /// The library's `sizeof(ClrSample)`.
    pub size: usize,
    /// The thread that is allocating.
    pub thread: *mut ClrThread,
    /// The object's type.
    pub r#type: *const ClrType,
    /// Its size, with its header.
    pub bytes: i64,
    /// How many such allocations it stands for. Sums of weights, and of weights times bytes, have no bias.
    pub weight: f64,
    /// The library's.
    pub reserved: *mut c_void,
}

pub(super) fn describe_sample(thread: *mut ClrThread, sample: &mut Sample) -> ClrSample {
    ClrSample {
        size: size_of::<ClrSample>(),
        thread,
        r#type: sample.ty.map_or(std::ptr::null(), |ty| ty.address().pointer()),
        bytes: sample.size as i64,
        weight: sample.weight,
        reserved: std::ptr::from_mut(sample).cast(),
    }
}

impl<'call> Arg<'call, *const ClrSample> {
    fn sample(self) -> Result<&'call mut Sample> {
        // SAFETY: it is NULL or comes from `describe_sample`, whose caller is waiting for the hook.
        required(unsafe { self.raw().as_ref().map(|sample| &mut *sample.reserved.cast()) }, "sample")
    }
}

/// In a `sampled` hook: adds a frame of the VM's stack to the profile, the innermost first. The texts are copied,
/// and `file` may be NULL. Returns whether there is room for another, up to 128, and false on failure. Never
/// collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrAddSampleFrame(
    sample: Arg<*const ClrSample>,
    function: Arg<*const c_char>,
    file: Arg<*const c_char>,
    line: i64,
) -> bool {
    or_fail(false, || {
        let sample = sample.sample()?;
        let function = function.text("function")?.to_string_lossy().into();
        let file = file.text("file").unwrap_or_default().to_string_lossy().into();
        Ok(sample.add_frame(Frame { function, file, line }))
    })
}
