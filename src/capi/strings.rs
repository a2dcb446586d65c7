//! Strings.

use std::ffi::c_char;

use super::arguments::{Arg, ClrObject, slice};
use super::status::{filled, object, or_fail};
use crate::embed::abi::ClrThread;
use crate::embed::strings::Str;
use crate::embed::with_attached_thread;
use crate::report::Error;

/// The one empty string that the operations below return. It lies outside every heap. Never collects or fails.
#[unsafe(no_mangle)]
pub extern "C" fn ClrEmptyString() -> *mut ClrObject {
    Str::empty().address().pointer()
}

/// `String.Substring`. It returns the empty string for a length of 0, and `string` itself for the whole of it.
/// May collect.
///
/// Fails with CLR_ARGUMENT_OUT_OF_RANGE for a range that is not inside the string, CLR_ARGUMENT for an object that
/// is not a string, or CLR_OUT_OF_MEMORY.
#[unsafe(no_mangle)]
pub extern "C" fn ClrSubstring(
    thread: Arg<*mut ClrThread>,
    string: Arg<*mut ClrObject>,
    start_index: i32,
    length: i32,
) -> *mut ClrObject {
    filled(object(move || thread.running()?.substring(string.string("string")?, start_index, length)))
}

/// The two strings joined. If one is empty, it returns the other. May collect.
///
/// Fails with CLR_ARGUMENT for an object that is not a string, and with CLR_OUT_OF_MEMORY also if the result would
/// be too long.
#[unsafe(no_mangle)]
pub extern "C" fn ClrConcatStrings(
    thread: Arg<*mut ClrThread>,
    first: Arg<*mut ClrObject>,
    second: Arg<*mut ClrObject>,
) -> *mut ClrObject {
    filled(object(move || thread.running()?.concatenate(first.string("first")?, second.string("second")?)))
}

/// A string with the text of `byteCount` bytes of UTF-8, which may lie in the heap. Each invalid sequence becomes
/// U+FFFD. May collect.
///
/// Fails with CLR_OUT_OF_MEMORY, also if the result would be too long.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrStringFromUtf8(
    thread: Arg<*mut ClrThread>,
    bytes: *const c_char,
    byte_count: usize,
) -> *mut ClrObject {
    filled(object(move || {
        // SAFETY: the host says that there are so many bytes.
        thread.running()?.string_from_utf8(unsafe { slice(bytes.cast(), byte_count, "bytes") }?)
    }))
}

/// Writes a string as UTF-8, like `snprintf`: as many whole characters as fit in `capacity` bytes with a NUL. A
/// lone surrogate becomes U+FFFD. Returns the bytes that all of it needs without the NUL, or -1 on failure. A
/// callback may call it for a string that it may read. Never collects.
///
/// Fails with CLR_ARGUMENT for an object that is not a string, and with CLR_INVALID_OPERATION in native mode.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrStringToUtf8(
    string: Arg<*const ClrObject>,
    buffer: *mut c_char,
    capacity: usize,
) -> i64 {
    or_fail(-1, move || {
        // It only reads, which callbacks may do too.
        with_attached_thread(|thread| match thread {
            Some(thread) if thread.is_native() => thread.check_running(),
            _ => Ok(()),
        })?;
        let string = string.string("string")?;
        if buffer.is_null() && capacity != 0 {
            return Err(Error::ArgumentNull("buffer"));
        }
        // SAFETY: the host says that the buffer has this capacity.
        Ok(unsafe { string.write_utf8(buffer.cast(), capacity) } as i64)
    })
}
