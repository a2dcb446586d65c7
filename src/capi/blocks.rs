//! Calls in the shape of malloc's.

use std::ffi::c_void;

use super::status::{filled, or_fail, status};
use crate::embed::blocks::bump_block;
use crate::embed::types::Contents;
use crate::embed::{Running, heaps};
use crate::object::Address;
use crate::report::{Error, Result};

#[inline(always)]
fn with_running<T>(work: impl FnOnce(&Running) -> Result<T>) -> Result<T> {
    heaps::with_thread_for_blocks(|thread| work(thread.running()?))
}

#[inline(always)]
fn allocate(size: usize, contents: Contents) -> *mut c_void {
    #[inline(never)]
    fn framed(size: usize, contents: Contents) -> Address {
        or_fail(Address::NULL, move || with_running(|thread| thread.allocate_block(size, contents)))
    }
    bump_block(size, contents).unwrap_or_else(|| framed(size, contents)).pointer()
}

/// `malloc`, in the calling thread's heap: a *block* of zeros, aligned to 16 bytes, that needs no type and never moves. Any
/// word in it that points into or just past a block or an object keeps that alive, also with a tag in the top 16 of 64 bits. Any
/// slot, root or handle may hold a block, which can also be hashed and finalized. May collect.
///
/// The heap must have CLR_HEAP_NO_BARRIERS and CLR_HEAP_NEVER_MOVE, and neither CLR_HEAP_EXACT_ROOTS nor
/// CLR_HEAP_STACKS_ONLY_PIN. If this call starts a default heap that has not been configured, that gets these flags.
///
/// Fails with CLR_INVALID_OPERATION in any other heap, and with CLR_OUT_OF_MEMORY also for a size of 16 GiB, or on a
/// 32-bit target of 2 GiB.
#[unsafe(no_mangle)]
pub extern "C" fn ClrMalloc(size: usize) -> *mut c_void {
    allocate(size, Contents::Anything)
}

/// The same for data with no pointers, such as text. It is never scanned, and may hold old bytes. May collect.
#[unsafe(no_mangle)]
pub extern "C" fn ClrMallocData(size: usize) -> *mut c_void {
    allocate(size, Contents::Data)
}

/// `calloc`: `ClrMalloc` of `count` times `size` bytes, which fails with CLR_OUT_OF_MEMORY if that overflows. May collect.
#[unsafe(no_mangle)]
pub extern "C" fn ClrCalloc(count: usize, size: usize) -> *mut c_void {
    let overflow =
        || Err(Error::out_of_memory(format!("count is {count} and size {size}, whose product overflows")));
    count.checked_mul(size).map_or_else(|| or_fail(std::ptr::null_mut(), overflow), |size| ClrMalloc(size))
}

/// `realloc`: gives `block` another size, where it lies if there is room, and otherwise frees it for a new one of the same
/// kind. Growing in small steps takes amortised constant time for each byte. The bytes that it adds are zero, unless the
/// block is data. A size of 0 frees the block, and gives NULL. Otherwise, with NULL it is `ClrMalloc`. May collect.
///
/// Fails like `ClrMalloc` and like `ClrFree`, and the block then stays as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrRealloc(block: *mut c_void, size: usize) -> *mut c_void {
    if size == 0 {
        // SAFETY: the same promise.
        unsafe { ClrFree(block) };
        return std::ptr::null_mut();
    } else if block.is_null() {
        return ClrMalloc(size);
    }
    // SAFETY: the host gives a block, or else something that it has been given.
    let resize = move || with_running(|it| unsafe { it.resize_block(Address::of(block), size) });
    filled(or_fail(Address::NULL, resize)).pointer()
}

/// `free`, which no block needs: what `block` points to may die from now on. Its own memory is not used again for as long
/// as anything points into it. NULL is left alone. Never collects.
///
/// For a block that has been freed, or memory that is no block, it only sets the last error to CLR_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrFree(block: *mut c_void) {
    if !block.is_null() {
        // SAFETY: the host gives a block, or else something that it has been given.
        status(move || with_running(|thread| unsafe { thread.free_block(Address::of(block)) }));
    }
}
