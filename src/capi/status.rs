//! Errors and the log.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::arguments::{ClrObject, Context};
use crate::embed::in_library;
use crate::object::ObjectRef;
use crate::os::allocator::has_room;
use crate::os::thread::ExitHook;
use crate::os::wipe::{MIDDLING, SHALLOW, wipe, wiping};
use crate::report::{Error, Result, log};

/// The outcome of a call. Each failure stands for a .NET exception, which `ClrStatusName` names.
pub type ClrStatus = i32;
/// Success.
pub const CLR_OK: ClrStatus = 0;
/// There is no memory, or the size asked for is past the CLR's limit.
pub const CLR_OUT_OF_MEMORY: ClrStatus = 1;
/// An array's length is negative.
pub const CLR_OVERFLOW: ClrStatus = 2;
/// An argument is not of the kind needed.
pub const CLR_ARGUMENT: ClrStatus = 3;
/// An argument is NULL.
pub const CLR_ARGUMENT_NULL: ClrStatus = 4;
/// A number is out of range.
pub const CLR_ARGUMENT_OUT_OF_RANGE: ClrStatus = 5;
/// The call is not allowed in the present state.
pub const CLR_INVALID_OPERATION: ClrStatus = 6;
/// A setting cannot be used.
pub const CLR_CONFIGURATION: ClrStatus = 7;
/// A file cannot be written.
pub const CLR_IO: ClrStatus = 8;

thread_local! {
    static STATUS: Cell<ClrStatus> = const { Cell::new(CLR_OK) };
    static MESSAGE: ManuallyDrop<RefCell<Cow<'static, CStr>>> =
        const { ManuallyDrop::new(RefCell::new(Cow::Borrowed(c""))) };
}

static EXIT_HOOK: ExitHook = ExitHook::new(free_message);

extern "C" fn free_message(_: *mut c_void) {
    MESSAGE.with(|message| message.replace(c"".into()));
}

fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

#[cold]
fn record(error: &Error) -> ClrStatus {
    let status = match error {
        Error::OutOfMemory(_) => CLR_OUT_OF_MEMORY,
        Error::Overflow(_) => CLR_OVERFLOW,
        Error::Argument(_) => CLR_ARGUMENT,
        Error::ArgumentNull(_) => CLR_ARGUMENT_NULL,
        Error::ArgumentOutOfRange(_) => CLR_ARGUMENT_OUT_OF_RANGE,
        Error::InvalidOperation(_) => CLR_INVALID_OPERATION,
        Error::Configuration(_) => CLR_CONFIGURATION,
        Error::Io(_) => CLR_IO,
    };
    STATUS.set(status);
    let text = if has_room(0) {
        to_c_string(&error.to_string()).into()
    } else {
        c"malloc has no memory left".into()
    };
    MESSAGE.with(|message| message.replace(text));
    // If this fails, the thread's last message is never freed.
    EXIT_HOOK.arm();
    status
}

/// The result of `call`, or `failure` with the last error set.
#[inline(always)]
pub(super) fn or_fail<T>(failure: T, call: impl FnOnce() -> Result<T>) -> T {
    wiping::<SHALLOW, T>(|| in_library(|| or_fail_in_callback(failure, call)))
}

/// The same for a call that only the collector's callbacks make, which are inside the library already.
#[inline(always)]
pub(super) fn or_fail_in_callback<T>(failure: T, call: impl FnOnce() -> Result<T>) -> T {
    call().inspect_err(|error| _ = record(error)).unwrap_or(failure)
}

#[inline(always)]
pub(super) fn status(call: impl FnOnce() -> Result<()>) -> ClrStatus {
    wiping::<SHALLOW, _>(|| in_library(|| status_in_callback(call)))
}

#[inline(always)]
pub(super) fn status_in_callback(call: impl FnOnce() -> Result<()>) -> ClrStatus {
    call().map_or_else(|error| record(&error), |()| CLR_OK)
}

#[inline(always)]
pub(super) fn object(call: impl FnOnce() -> Result<ObjectRef>) -> *mut ClrObject {
    or_fail(std::ptr::null_mut(), || Ok(call()?.address().pointer()))
}

/// Passes on the result of a call that has filled an object in steps, whose frames reach deeper than most.
#[inline(always)]
pub(super) fn filled<T>(result: T) -> T {
    wipe::<MIDDLING>();
    result
}

/// The status of the calling thread's last failure. Success leaves it as it was. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrLastError() -> ClrStatus {
    STATUS.get()
}

/// What went wrong in that failure, in UTF-8, or "". It is good until the thread's next one. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrLastErrorMessage() -> *const c_char {
    if STATUS.get() == CLR_OK { c"".as_ptr() } else { MESSAGE.with(|message| message.borrow().as_ptr()) }
}

/// Makes the last error CLR_OK. Call it before one whose NULL may also mean that there is nothing, such as
/// `ClrGetHandleTarget` or `ClrNextFinalizable`: that has failed only if `ClrLastError` then says so. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrClearLastError() {
    STATUS.set(CLR_OK);
}

/// The .NET exception that a status stands for, such as "OverflowException". Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrStatusName(status: ClrStatus) -> *const c_char {
    let name = match status {
        CLR_OK => c"OK",
        CLR_OUT_OF_MEMORY => c"OutOfMemoryException",
        CLR_OVERFLOW => c"OverflowException",
        CLR_ARGUMENT => c"ArgumentException",
        CLR_ARGUMENT_NULL => c"ArgumentNullException",
        CLR_ARGUMENT_OUT_OF_RANGE => c"ArgumentOutOfRangeException",
        CLR_INVALID_OPERATION => c"InvalidOperationException",
        CLR_CONFIGURATION => c"ConfigurationErrorsException",
        CLR_IO => c"IOException",
        _ => c"UnknownStatus",
    };
    name.as_ptr()
}

/// Receives one warning, in UTF-8 with no newline, which is good during the call. Any thread may call it, also
/// while the others are stopped or in it too. It must not call into a heap.
pub type ClrLogFunc = Option<unsafe extern "C" fn(context: *mut c_void, message: *const c_char)>;

/// Sends the warnings of all heaps to `callback`, or with NULL to stderr again. Never collects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrSetLogCallback(callback: ClrLogFunc, context: *mut c_void) {
    let context = Context::new(context);
    let sink = |callback: unsafe extern "C" fn(_, _)| -> log::Sink {
        // SAFETY: the host gave the two to be used together.
        Arc::new(move |message| unsafe { callback(context.get(), to_c_string(message).as_ptr()) })
    };
    in_library(|| log::set_sink(callback.map(sink)));
}
