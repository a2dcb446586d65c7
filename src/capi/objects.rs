//! Allocating objects and arrays, and what can be done to any of them.

use std::ffi::c_void;

use super::arguments::{Arg, ClrObject, check_count, word_address};
use super::status::{ClrStatus, filled, object, or_fail, status};
use crate::embed::abi::{ClrThread, ClrType};
use crate::embed::{AllocFlags, Running};
use crate::object::{ObjectRef, TypeRef};
use crate::os::wipe::{SHALLOW, wiping};
use crate::report::Result;

/// Allocates a zeroed object of a type without elements, in the pinned object heap if `pinned`. May collect.
///
/// Fails with CLR_OUT_OF_MEMORY, or CLR_ARGUMENT for a type with elements.
#[unsafe(no_mangle)]
pub extern "C" fn ClrAllocateObject(
    thread: Arg<*mut ClrThread>,
    r#type: Arg<*const ClrType>,
    pinned: bool,
) -> *mut ClrObject {
    object(move || thread.running()?.allocate_object(r#type.ty("type")?, AllocFlags::pinned_if(pinned)))
}

/// `GC.AllocateArray`: a zeroed array, in the pinned object heap if `pinned`. May collect.
///
/// Fails like `AllocateNewArray`, and with CLR_ARGUMENT for a pinned array with references.
#[unsafe(no_mangle)]
pub extern "C" fn ClrAllocateArray(
    thread: Arg<*mut ClrThread>,
    r#type: Arg<*const ClrType>,
    length: i32,
    pinned: bool,
) -> *mut ClrObject {
    let flags = AllocFlags::pinned_if(pinned);
    object(move || thread.running()?.allocate_array_as_gc(r#type.ty("type")?, length, flags))
}

/// `GC.AllocateUninitializedArray`: the same, but the elements may hold old bytes. They are still zeroed if they
/// have references, or if the array is not pinned and `length` is under 2048 / element size. May collect.
///
/// Fails like `ClrAllocateArray`.
#[unsafe(no_mangle)]
pub extern "C" fn ClrAllocateUninitializedArray(
    thread: Arg<*mut ClrThread>,
    r#type: Arg<*const ClrType>,
    length: i32,
    pinned: bool,
) -> *mut ClrObject {
    let flags = AllocFlags::pinned_if(pinned) | AllocFlags::ZEROING_OPTIONAL;
    object(move || thread.running()?.allocate_array_as_gc(r#type.ty("type")?, length, flags))
}

/// `FastAllocateString`, in the pinned object heap if `pinned`. May collect, and fails like it.
#[unsafe(no_mangle)]
pub extern "C" fn ClrAllocateString(
    thread: Arg<*mut ClrThread>,
    length: i32,
    pinned: bool,
) -> *mut ClrObject {
    object(move || thread.running()?.allocate_string(length.into(), AllocFlags::pinned_if(pinned)))
}

/// `Array.Resize`: a new array, not pinned, with the fields and the host's header bytes of `array`, as many of its
/// elements as fit, and then zeros. If `array` has that length, it is returned itself. May collect, also
/// during a long copy, unless the type has a trace callback.
///
/// Fails like `AllocateNewArray`, and with CLR_ARGUMENT for a type with a finalizer or a release callback.
#[unsafe(no_mangle)]
pub extern "C" fn ClrResizeArray(
    thread: Arg<*mut ClrThread>,
    array: Arg<*mut ClrObject>,
    length: i32,
) -> *mut ClrObject {
    filled(object(move || thread.running()?.resize_array(array.object("array")?, length)))
}

/// `realloc` for an array: makes room for at least `length` elements, and `ClrLength` says for how many. The new ones are
/// zero. It grows where it lies if there is room. Otherwise it is copied like `ClrResizeArray`, and the old array must
/// not be used again, not even for a barrier. A copy has neither its identity hash nor its pins. Either way it grows by
/// half if memory allows, so adding an element takes amortised constant time. Stores into the result need the barrier. An
/// array of the pinned object heap stays in that heap. May collect.
///
/// Fails like `ClrResizeArray`, and for a type with CLR_TYPE_CONCURRENT_TRACE. The array then stays as it was.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGrowArray(
    thread: Arg<*mut ClrThread>,
    array: Arg<*mut ClrObject>,
    length: i32,
) -> *mut ClrObject {
    #[inline(never)]
    fn slowly(thread: Arg<*mut ClrThread>, array: Arg<*mut ClrObject>, length: i32) -> *mut ClrObject {
        filled(object(move || thread.running()?.grow_array(array.object("array")?, length)))
    }
    wiping::<SHALLOW, _>(move || {
        let quick = thread.if_running().zip(array.optional_object());
        match quick.and_then(|(thread, array)| thread.grow_in_context(array, length)) {
            Some(grown) => grown.address().pointer(),
            None => slowly(thread, array, length),
        }
    })
}

/// Gives `object` another type, in constant time, as when a table turns weak or strong. The two types must have the same
/// sizes, flags and alignment, callbacks of the same sorts, and the same ClrSlots, apart from how weak those are and what
/// clearing does. Never collects.
///
/// Fails with CLR_ARGUMENT if they differ in more, or for an object outside the heap.
#[unsafe(no_mangle)]
pub extern "C" fn ClrChangeType(
    thread: Arg<*mut ClrThread>,
    object: Arg<*mut ClrObject>,
    r#type: Arg<*const ClrType>,
) -> ClrStatus {
    status(move || thread.with_object(object, |thread, it| thread.change_type(it, r#type.ty("type")?))?)
}

/// Keeps `object` where it is until as many calls of `ClrUnpinObject`, and for life once it has had four pins at a time.
/// That does not keep it alive. An object outside the heap is left alone. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrPinObject(thread: Arg<*mut ClrThread>, object: Arg<*mut ClrObject>) -> ClrStatus {
    status(move || thread.with_object(object, Running::pin))
}

/// Undoes one `ClrPinObject`. Never collects.
///
/// Fails with CLR_INVALID_OPERATION if there is none to undo.
#[unsafe(no_mangle)]
pub extern "C" fn ClrUnpinObject(thread: Arg<*mut ClrThread>, object: Arg<*mut ClrObject>) -> ClrStatus {
    status(move || thread.with_object(object, Running::unpin)?)
}

/// `RuntimeHelpers.GetHashCode`: a random number from 1 to 2^26 - 1 that stays with `object` wherever it moves,
/// or -1 on failure. It is kept in the header, so it costs no memory and pins nothing. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetIdentityHash(thread: Arg<*mut ClrThread>, object: Arg<*mut ClrObject>) -> i32 {
    let quick = thread.if_running().zip(object.optional_object());
    let quick = quick.and_then(|(thread, it)| thread.identity_hash_if_seeded(thread.vm.meant(it)));
    quick.map_or_else(
        || or_fail(-1, move || Ok(thread.with_object(object, Running::identity_hash)? as i32)),
        |it| it as i32,
    )
}

/// The slow path of `ClrObjectBarrier`. A failure only sets the last error. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrObjectBarrierSlow(thread: Arg<*mut ClrThread>, object: Arg<*mut ClrObject>) {
    let barrier = |thread: &Running, it| thread.vm.object_barrier(it);
    match thread.if_running().zip(object.optional_object()) {
        Some((thread, it)) => barrier(thread, thread.vm.meant(it)),
        None => _ = status(move || thread.with_object(object, barrier)),
    }
}

/// Inline code comes here at the end of each scrap, and for each object with a release callback. Those need no frames.
#[inline(always)]
fn bump_or_place(
    thread: Arg<*mut ClrThread>,
    ty: Arg<*const ClrType>,
    (length, flags, abi_version): (Option<i32>, u32, u32),
    place: impl FnOnce(&Running, TypeRef) -> Result<ObjectRef>,
) -> *mut ClrObject {
    let quick = thread.if_running().zip(ty.optional_ty());
    match quick.and_then(|(thread, ty)| thread.bump_for_inline_code(ty, length, flags, abi_version)) {
        Some(new) => new.address().pointer(),
        None => object(move || {
            let (thread, ty) = (thread.running()?, ty.ty("type")?);
            thread.check_abi(abi_version)?;
            thread.unscanned(move || place(thread, ty))
        }),
    }
}

/// The slow path of inline code that allocates a plain object. The first call lets the thread use the fast path.
/// May collect.
///
/// Fails like `ClrAllocateObject`, and with CLR_INVALID_OPERATION if `abiVersion` is not one that the library has.
#[unsafe(no_mangle)]
pub extern "C" fn ClrNewObjectSlow(
    thread: Arg<*mut ClrThread>,
    r#type: Arg<*const ClrType>,
    abi_version: u32,
) -> *mut ClrObject {
    bump_or_place(thread, r#type, (None, 0, abi_version), move |thread, ty| {
        thread.allocate_object(ty, AllocFlags::empty())
    })
}

/// The same for an array, with CLR_ALLOC_ flags. May collect.
///
/// Fails like `AllocateNewArray` and like `ClrNewObjectSlow`.
#[unsafe(no_mangle)]
pub extern "C" fn ClrNewArraySlow(
    thread: Arg<*mut ClrThread>,
    r#type: Arg<*const ClrType>,
    length: i32,
    flags: u32,
    abi_version: u32,
) -> *mut ClrObject {
    bump_or_place(thread, r#type, (Some(length), flags, abi_version), move |thread, ty| {
        thread.allocate_array(ty, length, AllocFlags::parse(flags)?)
    })
}

/// The same for a string, with CLR_ALLOC_ flags. May collect.
///
/// Fails like `FastAllocateString` and like `ClrNewObjectSlow`.
#[unsafe(no_mangle)]
pub extern "C" fn ClrNewStringSlow(
    thread: Arg<*mut ClrThread>,
    length: i32,
    flags: u32,
    abi_version: u32,
) -> *mut ClrObject {
    match thread.if_running().and_then(|it| it.bump_string_for_inline_code(length, flags, abi_version)) {
        Some(new) => new.address().pointer(),
        None => object(move || {
            let thread = thread.running()?;
            thread.check_abi(abi_version)?;
            thread.allocate_string(length.into(), AllocFlags::parse(flags)?)
        }),
    }
}

/// Copies `count` slots with the write barrier, each whole. A wide value counts as two. The two ranges may overlap,
/// and either may lie outside the heap. Other threads' collections wait for the whole copy, so cut up a long one with
/// `ClrPoll`. Never collects.
///
/// Fails with CLR_ARGUMENT for a misaligned address, and CLR_ARGUMENT_OUT_OF_RANGE for a count that no memory
/// holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrCopyReferences(
    thread: Arg<*mut ClrThread>,
    destination: *mut c_void,
    source: *const c_void,
    count: usize,
) -> ClrStatus {
    status(move || {
        let heap = thread.running()?.heap();
        if count != 0 {
            let (to, from) = (word_address(destination, "destination")?, word_address(source, "source")?);
            check_count::<usize>(count, "source")?;
            // SAFETY: the host says that both ranges have `count` slots.
            unsafe { heap.space.copy_slots(to, from, count, heap.traits.encoding.address_mask) };
        }
        Ok(())
    })
}
