//! The four FCALLs, and the table that binds them by name.

use std::ffi::{c_char, c_void};

use super::arguments::{Arg, ClrObject, required};
use super::configuration::{ClrConfigurationType, type_and_data};
use super::status::{ClrStatus, object, or_fail, status};
use crate::embed::abi::ClrType;
use crate::embed::fcalls::{self, FCall};
use crate::embed::{AllocFlags, Running, allocated_bytes, in_host, with_current_thread};
use crate::object::ObjectRef;
use crate::report::{Error, Result};

/// A flag of `AllocateNewArray`: the elements may hold old bytes. Elements with references are zeroed all the same.
pub const CLR_ALLOC_ZEROING_OPTIONAL: u32 = 16;
/// A flag of `AllocateNewArray`: the array goes to the pinned object heap, and never moves.
pub const CLR_ALLOC_PINNED_OBJECT_HEAP: u32 = 64;
/// The most elements that an array can have.
pub const CLR_MAX_ARRAY_LENGTH: i32 = 2_147_483_591;
/// The most UTF-16 units that a string can have.
pub const CLR_MAX_STRING_LENGTH: i32 = 1_073_741_791;

const _: () = {
    assert!(CLR_MAX_ARRAY_LENGTH as usize == crate::object::MAX_ARRAY_LENGTH);
    assert!(CLR_MAX_STRING_LENGTH as usize == crate::object::MAX_STRING_LENGTH);
    assert!(CLR_ALLOC_ZEROING_OPTIONAL | CLR_ALLOC_PINNED_OBJECT_HEAP == AllocFlags::all().bits());
};

#[inline(always)]
fn allocate(call: impl FnOnce(&Running) -> Result<ObjectRef>) -> *mut ClrObject {
    object(|| with_current_thread(|thread| call(thread.running()?)))
}

/// Allocates an array in the calling thread's heap. Its size is the type's base size plus `length` elements;
/// from the LOH threshold on, it counts as a large object. May collect.
///
/// Fails with CLR_OVERFLOW for a negative length, CLR_OUT_OF_MEMORY for one over CLR_MAX_ARRAY_LENGTH or when
/// there is no memory, and CLR_ARGUMENT for an unknown flag or a type that is not an array type.
#[unsafe(no_mangle)]
pub extern "C" fn AllocateNewArray(
    array_type: Arg<*const ClrType>,
    length: i32,
    flags: u32,
) -> *mut ClrObject {
    match array_type.ty("arrayType").ok().and_then(|ty| fcalls::bump_array(ty, length, flags)) {
        Some(array) => array.address().pointer(),
        None => allocate_array_framed(array_type, length, flags),
    }
}

#[inline(never)]
extern "C" fn allocate_array_framed(
    array_type: Arg<*const ClrType>,
    length: i32,
    flags: u32,
) -> *mut ClrObject {
    let ty = array_type.ty("arrayType");
    allocate(|thread| thread.allocate_array(ty?, length, AllocFlags::parse(flags)?))
}

/// Allocates a zeroed, terminated UTF-16 string in the calling thread's heap. May collect.
///
/// Fails with CLR_OUT_OF_MEMORY, as .NET does, also for a length below 0 or over CLR_MAX_STRING_LENGTH.
#[unsafe(no_mangle)]
pub extern "C" fn FastAllocateString(length: i32) -> *mut ClrObject {
    fcalls::bump_string(length)
        .map_or_else(|| allocate_string_framed(length), |string| string.address().pointer())
}

#[inline(never)]
extern "C" fn allocate_string_framed(length: i32) -> *mut ClrObject {
    allocate(|thread| thread.allocate_string(length.into(), AllocFlags::empty()))
}

/// The bytes that the calling thread has allocated in its heap since it attached, exactly, or -1 on failure.
/// Collections and other threads do not change it. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn GetAllocatedBytesForCurrentThread() -> i64 {
    or_fail(-1, allocated_bytes)
}

/// Receives one setting, on the calling thread, and may make any call. `publicKey` is NULL for an internal one.
pub type ClrConfigurationValueFunc = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        name: *const c_char,
        publicKey: *const c_char,
        r#type: ClrConfigurationType,
        data: i64,
    ),
>;

/// Reports every setting of the calling thread's heap with the value in use, which is not always the one asked
/// for. If the heap cannot start, it reports none and sets the last error. Never collects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn EnumerateConfigurationValues(
    context: *mut c_void,
    callback: ClrConfigurationValueFunc,
) {
    status(|| {
        let callback = required(callback, "callback")?;
        for (key, value) in with_current_thread(|thread| Ok(thread.heap().settings()))?.values() {
            let (kind, data) = type_and_data(&value);
            let public_key = key.public_key.map_or(std::ptr::null(), |key| key.as_ptr());
            // SAFETY: the host gave the callback and its context to be used together.
            in_host(|| unsafe { callback(context, key.name.as_ptr(), public_key, kind, data) });
        }
        Ok(())
    });
}

/// Any of the four FCALLs. Cast it to the real signature to call it.
pub type ClrFCall = Option<unsafe extern "C" fn()>;

fn fcall_named(name: Arg<*const c_char>) -> Result<&'static FCall> {
    let table = fcalls::table(|| {
        // SAFETY: each is the address of a function, whose signature the name tells the host.
        let call = |name, framed: *const (), fast: *const ()| unsafe { FCall::new(name, framed, fast) };
        let only = |name, helper| call(name, helper, helper);
        vec![
            call("AllocateNewArray", allocate_array_framed as _, AllocateNewArray as _),
            call("FastAllocateString", allocate_string_framed as _, FastAllocateString as _),
            only("GetAllocatedBytesForCurrentThread", GetAllocatedBytesForCurrentThread as _),
            only("EnumerateConfigurationValues", EnumerateConfigurationValues as _),
        ]
    });
    let name = name.text("name")?;
    let found = table.iter().find(|call| call.name.as_bytes() == name.to_bytes());
    found.ok_or_else(|| Error::Argument(format!("name is {name:?}, which is not one of the four FCALLs")))
}

/// The slot of the FCALL table that has this name, for an interpreter or a JIT to call through. An allocation
/// slot holds the framed helper until the default heap starts. From then on it holds the fast one, unless
/// HeapVerify or GCStress is on or the host has assigned its own. Never collects.
///
/// Fails with CLR_ARGUMENT for any name but those of the four functions above.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetFCallSlot(name: Arg<*const c_char>) -> *const ClrFCall {
    or_fail(std::ptr::null(), || Ok(fcall_named(name)?.slot.as_ptr().cast_const().cast()))
}

/// The framed helper of an FCALL, which makes every check: what a host's own helper falls back to. Never
/// collects, and fails like `ClrGetFCallSlot`.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetFramedFCall(name: Arg<*const c_char>) -> ClrFCall {
    or_fail(None, || Ok(Some(fcall_named(name)?.framed())))
}

/// Puts the host's own helper in a slot, or with NULL the library's choice again. The exported functions do not
/// go through the table, so a helper may call them. Never collects, and fails like `ClrGetFCallSlot`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrSetFCall(name: Arg<*const c_char>, helper: ClrFCall) -> ClrStatus {
    status(|| fcall_named(name).map(|call| call.assign(helper)))
}
