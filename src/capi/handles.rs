//! Handles.

use super::arguments::{Arg, ClrObject};
use super::heaps::{ClrHeap, id_or_default};
use super::status::{ClrStatus, or_fail, status};
use crate::embed::abi::ClrThread;
use crate::embed::{Vm, heaps};
use crate::handles::{Handle, HandleKind};
use crate::object::{ADDRESS_BITS, Address, WORD};
use crate::report::{Error, Result};

/// A root that any of a heap's threads may use and free.
pub struct ClrHandle {
    _opaque: [u8; 0],
}

/// A kind of handle: cleared as soon as its target is found dead, before any finalization.
pub const CLR_HANDLE_WEAK: u32 = 0;
/// A kind of handle: cleared only when its target is gone for good, so it follows a resurrection.
pub const CLR_HANDLE_WEAK_LONG: u32 = 1;
/// A kind of handle: keeps its target alive.
pub const CLR_HANDLE_STRONG: u32 = 2;
/// A kind of handle: keeps its target alive and in place.
pub const CLR_HANDLE_PINNED: u32 = 3;
/// A kind of handle: long weak, and keeps its dependent alive for as long as its target lives.
pub const CLR_HANDLE_DEPENDENT: u32 = 6;

/// A host's handle is its entry's address with some of the entry's serial, which tells a freed one from the next to use
/// the entry. The heap's id is mixed in, since a table may lie where that of a destroyed heap did.
fn encode(vm: &Vm, handle: &Handle) -> *mut ClrHandle {
    let serial = usize::from((handle.serial() as u16).wrapping_add((vm.id.0 as u16).reverse_bits()));
    // With no bits to spare it picks a word of the entry, since a handle must not pass for an address in the heap.
    let word = (handle.serial() as usize).wrapping_add(vm.id.0) % (size_of::<Handle>() / WORD);
    (Address::of(handle) + serial.checked_shl(ADDRESS_BITS).unwrap_or(word * WORD)).pointer()
}

fn decode(vm: &Vm, handle: *const ClrHandle) -> Result<&Handle> {
    let address = Address(handle as usize & usize::MAX >> (usize::BITS - ADDRESS_BITS));
    let fault = match vm.heap.handles.around(address) {
        _ if handle.is_null() => return Err(Error::ArgumentNull("handle")),
        Some(entry) if entry.kind() != HandleKind::Free && encode(vm, entry).cast_const() == handle => {
            return Ok(entry);
        }
        Some(_) => "has been freed",
        None => "is not a handle of this heap",
    };
    Err(Error::Argument(format!("handle is {handle:?}, which {fault}")))
}

/// Makes a handle of a CLR_HANDLE_ kind to `target`, which may be NULL. Never collects.
///
/// Fails with CLR_ARGUMENT for an unknown kind, or with CLR_OUT_OF_MEMORY at a hard limit, where a full collection
/// may make room.
#[unsafe(no_mangle)]
pub extern "C" fn ClrCreateHandle(
    thread: Arg<*mut ClrThread>,
    target: Arg<*mut ClrObject>,
    kind: u32,
) -> *mut ClrHandle {
    or_fail(std::ptr::null_mut(), move || {
        let vm = &thread.running()?.vm;
        let kind = match kind {
            CLR_HANDLE_WEAK => HandleKind::WeakShort,
            CLR_HANDLE_WEAK_LONG => HandleKind::WeakLong,
            CLR_HANDLE_DEPENDENT => HandleKind::Dependent,
            CLR_HANDLE_STRONG => HandleKind::Strong,
            CLR_HANDLE_PINNED => HandleKind::Pinned,
            _ => return Err(Error::Argument(format!("kind is {kind}, which is no kind of handle"))),
        };
        vm.heap.handles.create(kind, target.target_in(vm), 0, &vm.heap.space).map(|handle| encode(vm, handle))
    })
}

/// A handle's target. `ClrClearLastError` helps to tell a NULL one from a failure. Never collects.
///
/// Like the calls below, it fails with CLR_ARGUMENT for a handle that has been freed or is of another heap.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetHandleTarget(
    thread: Arg<*mut ClrThread>,
    handle: *const ClrHandle,
) -> *mut ClrObject {
    or_fail(std::ptr::null_mut(), move || {
        let vm = &thread.running()?.vm;
        Ok(vm.name_of(decode(vm, handle)?.target()).pointer())
    })
}

/// Points a handle at another target, or at NULL. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrSetHandleTarget(
    thread: Arg<*mut ClrThread>,
    handle: *mut ClrHandle,
    target: Arg<*mut ClrObject>,
) -> ClrStatus {
    status(move || {
        let vm = &thread.running()?.vm;
        vm.heap.handles.store(decode(vm, handle)?, target.target_in(vm), &vm.heap.space);
        Ok(())
    })
}

fn decode_dependent(vm: &Vm, handle: *const ClrHandle) -> Result<&Handle> {
    let entry = Some(decode(vm, handle)?).filter(|entry| entry.kind() == HandleKind::Dependent);
    entry.ok_or_else(|| Error::Argument(format!("handle is {handle:?}, which is not a dependent handle")))
}

/// A dependent handle's dependent, which is NULL whenever its target is. Never collects.
///
/// Like the next call, it fails with CLR_ARGUMENT for any other kind of handle.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetHandleDependent(
    thread: Arg<*mut ClrThread>,
    handle: *const ClrHandle,
) -> *mut ClrObject {
    or_fail(std::ptr::null_mut(), move || {
        let vm = &thread.running()?.vm;
        let entry = decode_dependent(vm, handle)?;
        Ok(vm.name_of(entry.target().and(entry.secondary())).pointer())
    })
}

/// Gives a dependent handle another dependent, or none. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrSetHandleDependent(
    thread: Arg<*mut ClrThread>,
    handle: *mut ClrHandle,
    dependent: Arg<*mut ClrObject>,
) -> ClrStatus {
    status(move || {
        let vm = &thread.running()?.vm;
        vm.heap.handles.store_secondary(
            decode_dependent(vm, handle)?,
            dependent.target_in(vm),
            &vm.heap.space,
        );
        Ok(())
    })
}

fn free(vm: &Vm, handle: *mut ClrHandle) -> Result<()> {
    decode(vm, handle).map(|handle| vm.heap.handles.free(handle))
}

/// Frees a handle. It touches no heap, and never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrFreeHandle(thread: Arg<*mut ClrThread>, handle: *mut ClrHandle) -> ClrStatus {
    status(move || free(&thread.attached()?.vm, handle))
}

/// The same for any thread, attached or not, given the handle's heap or NULL for the default one. Never collects.
///
/// Fails with CLR_ARGUMENT also if the heap has been destroyed, which has freed the handle.
#[unsafe(no_mangle)]
pub extern "C" fn ClrFreeHandleIn(heap: *mut ClrHeap, handle: *mut ClrHandle) -> ClrStatus {
    let unstarted = || Error::Argument("heap is NULL, but the default heap has not started".into());
    status(move || heaps::with(id_or_default(heap).ok_or_else(unstarted)?, |vm| free(vm, handle)))
}
