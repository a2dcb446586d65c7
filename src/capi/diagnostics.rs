//! Seeing inside a heap.

use std::ffi::{CString, c_char, c_void};

use super::arguments::{Arg, ClrObject, required};
use super::status::{ClrStatus, status};
use crate::embed::abi::{ClrThread, ClrType};
use crate::embed::types::definition_of;
use crate::inspect::Place;
use crate::report::Destination;

/// Changes GCLog, GCTimeline, GCProfile, GCSampleInterval, GCSnapshot or GCCensus in a running heap. `value` is
/// written as in the environment, and NULL is off. Ending a profile writes it. It stops the other threads, and so
/// may collect.
///
/// Fails with CLR_ARGUMENT for any other name, CLR_CONFIGURATION for a value that cannot be used, and CLR_IO for
/// a file that cannot be written, which leaves that diagnostic off. A snapshot or a census is written later, so
/// its failure is a warning.
#[unsafe(no_mangle)]
pub extern "C" fn ClrSetDiagnostic(
    thread: Arg<*mut ClrThread>,
    name: Arg<*const c_char>,
    value: Arg<*const c_char>,
) -> ClrStatus {
    status(|| {
        let (thread, name, value) = (thread.running()?, name.text("name")?, value.text("value").ok());
        // Copied, since they may lie in objects that move.
        let (name, value) = (CString::from(name), value.map(|value| value.to_string_lossy().into_owned()));
        thread.set_diagnostic(&name.to_string_lossy(), value.as_deref())
    })
}

/// Writes the objects that the roots reach to a `.heapsnapshot` file for Chrome's DevTools. Like the three calls
/// below, it stops the other threads and frees nothing, but may collect by waiting for another thread that does.
///
/// All four fail with CLR_INVALID_OPERATION while no collection can run, and with CLR_OUT_OF_MEMORY. This one
/// also fails with CLR_IO. Only its owner may read the file. `path` may also be "stdout", "-" or "stderr".
#[unsafe(no_mangle)]
pub extern "C" fn ClrWriteSnapshot(thread: Arg<*mut ClrThread>, path: Arg<*const c_char>) -> ClrStatus {
    status(|| {
        let (thread, destination) = (thread.running()?, Destination::from_path(path.path("path")?));
        thread.look_inside(|graph| graph.write_snapshot(destination.clone()))
    })
}

/// Receives one object and its size, and returns whether to go on. Like the two callbacks below, it runs on the
/// calling thread with the others stopped. It may read any object, and calls that touch a heap fail in it.
pub type ClrObjectFunc =
    Option<unsafe extern "C" fn(context: *mut c_void, object: *mut ClrObject, bytes: i64) -> bool>;

/// Reports each object that the roots reach, in the order of their addresses. A block is reported as an array that
/// starts 16 bytes before it, so on a 64-bit target its `ClrElements` is the block. May collect.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrWalkHeap(
    thread: Arg<*mut ClrThread>,
    callback: ClrObjectFunc,
    context: *mut c_void,
) -> ClrStatus {
    status(|| {
        let (thread, callback) = (thread.running()?, required(callback, "callback")?);
        thread.look_inside(|graph| {
            // SAFETY: the host gave the callback and its context to be used together.
            graph.objects().all(|it| unsafe { callback(context, it.address().pointer(), it.size() as i64) });
            Ok(())
        })
    })
}

/// Receives one type, with the name that it was defined with, and the number and the size of its instances.
pub type ClrCensusFunc = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        r#type: *const ClrType,
        name: *const c_char,
        objects: i64,
        bytes: i64,
    ),
>;

/// Adds up by type the objects that the roots reach, and reports the type with the most bytes first. May collect.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrTakeCensus(
    thread: Arg<*mut ClrThread>,
    callback: ClrCensusFunc,
    context: *mut c_void,
) -> ClrStatus {
    status(|| {
        let (thread, callback) = (thread.running()?, required(callback, "callback")?);
        thread.look_inside(|graph| {
            for count in graph.census() {
                let (ty, name) = (count.ty.address().pointer(), definition_of(&count.ty).name.as_ptr());
                // SAFETY: the host gave the callback and its context to be used together.
                unsafe { callback(context, ty, name, count.objects as i64, count.bytes as i64) };
            }
            Ok(())
        })
    })
}

/// Receives one object of a path, and the name of its type. `root` is the same for the whole path: "registered
/// root", "handle", "finalization queue", "global variable" or "stack". `offset` is where the object before refers to this one, or -1
/// for the first, for a slot outside that object, and for a value that it keeps alive as a key.
pub type ClrPathFunc = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        root: *const c_char,
        object: *mut ClrObject,
        name: *const c_char,
        offset: i64,
    ),
>;

/// Says why `object` is alive: reports a shortest path of strong references from a root to it, or nothing if there
/// is none. A path from a stack or a root frame is given only if there is no other. The call itself does not keep
/// `object` alive. A block is reported as an array that starts 16 bytes before it, so on a 64-bit target its
/// `ClrElements` is the block. May collect.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrFindRootPath(
    thread: Arg<*mut ClrThread>,
    object: Arg<*const ClrObject>,
    callback: ClrPathFunc,
    context: *mut c_void,
) -> ClrStatus {
    status(|| {
        let (thread, object) = (thread.running()?, object.object("object")?);
        let callback = required(callback, "callback")?;
        thread.find_path(thread.vm.meant(object), |path| {
            for (object, place) in path.steps {
                let (root, name) = (path.root.name().as_ptr(), definition_of(&object.ty()).name.as_ptr());
                let offset = if let Place::Offset(offset) = place { offset as i64 } else { -1 };
                // SAFETY: the host gave the callback and its context to be used together.
                unsafe { callback(context, root, object.address().pointer(), name, offset) };
            }
        })
    })
}
