//! Defining types.

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use super::arguments::{Arg, ClrObject, Context, slice};
use super::growable::Growable;
use super::slots::{ClrSlots, ClrVisitor, Terms, with_visitor};
use super::status::{ClrStatus, or_fail, status};
use crate::embed::abi::ClrType;
use crate::embed::types::{self, Descriptor, Finalizer, FreedFn, ReleaseFn};
use crate::object::{Address, HAS_SHORT_WORDS, SlotRun, TraceFn};
use crate::report::{Error, Result};

/// A flag of a descriptor: each instance is born registered for finalization, with NULL for its data.
pub const CLR_TYPE_FINALIZABLE: u32 = 1;
/// A flag of a descriptor: the same, but instances come out of the queue after all ordinary ones. Not for a type
/// with elements.
pub const CLR_TYPE_CRITICAL_FINALIZABLE: u32 = 2;
/// A flag of a descriptor: its trace callback may run on any thread, beside the program and beside other calls of itself,
/// so that marking its instances needs no pauses. It must bear the object being changed meanwhile. Slots that it reports
/// must stay valid until `ClrVisitSlots` returns, and hold NULL or a reference all that time. It may take a lock for that,
/// but only one that no thread holds where a pause can stop it: while it polls, allocates in the heap, is in native mode or,
/// unless the heap has CLR_HEAP_NO_SIGNALS, makes a system call that may block, as `malloc` and `free` can.
pub const CLR_TYPE_CONCURRENT_TRACE: u32 = 4;
/// A flag of a descriptor: its elements are doubles, and stay aligned to 8 bytes. On a 32-bit target, an array with at least
/// DoubleArrayToLargeObjectHeap of them, by default 1,000, belongs to the large object heap.
pub const CLR_TYPE_DOUBLE_ELEMENTS: u32 = 8;

/// Reports, through `ClrVisitSlots`, the slots of `object` that data cannot describe. It may read the object and
/// memory outside the heap, but no other object, and must report the same slots each time that a collection asks.
/// It also meets objects that are still all zeros. After a store into such a slot, call `ClrObjectBarrier`.
///
/// Like every callback of the collector, it runs on the thread that collects while the others are stopped, so a
/// heap's callbacks never overlap, unless the type has CLR_TYPE_CONCURRENT_TRACE. It must return normally, and make no
/// call that touches a heap: on a thread that collects, those fail.
pub type ClrTraceFunc = Option<unsafe extern "C" fn(object: *mut ClrObject, visitor: *mut ClrVisitor)>;

/// Frees what `object` owns outside the heap. It is called once, after any finalization, when the object is gone
/// for good or its heap is destroyed. It may read the object but no other, and may make the calls that touch no
/// heap, such as `ClrFreeHandle`, `ClrAddMemoryPressure` and `ClrReleaseType`; `ClrCurrentThread` gives the record
/// in its heap. Otherwise it runs like a ClrTraceFunc.
pub type ClrReleaseFunc = Option<unsafe extern "C" fn(object: *mut ClrObject)>;

/// Says, once, that a released type has been freed. It runs in a collection of any heap, like a ClrTraceFunc, or
/// in `ClrDestroyHeap` or `ClrReleaseType`.
pub type ClrTypeFreedFunc = Option<unsafe extern "C" fn(hostWord: *mut c_void)>;

/// Describes a type. Set `size`, and leave zero what you do not need.
#[repr(C)]
pub struct ClrTypeDescriptor {
    /// `sizeof(ClrTypeDescriptor)`.
    pub size: usize,
    /// For messages.
    pub name: *const c_char,
    /// The `sizeof` of a struct that begins with a ClrObjectHead, at most 16 MiB. With elements, the offset of
    /// the first one in a struct that begins with a ClrArrayHead.
    pub instance_size: u32,
    /// 0 for a plain object, and at most 65,535.
    pub element_size: u32,
    /// The slots among the fields, by their `offsetof` in that struct.
    pub fields: *const ClrSlots,
    /// The length of `fields`.
    pub field_count: usize,
    /// The slots of each element, by their offset in it.
    pub element_slots: *const ClrSlots,
    /// The length of `elementSlots`.
    pub element_slot_count: usize,
    /// The host's own, readable inline as `type->hostWord`.
    pub host_word: *mut c_void,
    /// CLR_TYPE_FINALIZABLE or CLR_TYPE_CRITICAL_FINALIZABLE, CLR_TYPE_CONCURRENT_TRACE and CLR_TYPE_DOUBLE_ELEMENTS.
    pub flags: u32,
    /// A power of two up to 64. The byte at `alignedOffset` is aligned to it wherever an instance moves. Without it, a
    /// reference is aligned like a pointer, which on a 32-bit target is too little for some structs with 64-bit fields.
    pub alignment: u32,
    /// A multiple of the size of a pointer, up to `instanceSize`.
    pub aligned_offset: u32,
    /// For slots beyond those above.
    pub trace: ClrTraceFunc,
    /// For instances that own something outside the heap.
    pub release: ClrReleaseFunc,
    /// For a host word that owns something.
    pub type_freed: ClrTypeFreedFunc,
    /// For a stack or a vector: 0, or the offset of a `uint32_t` that counts the elements in use. It may be the head's
    /// `padding`, which only 64-bit targets have. The other elements are not scanned, and may hold anything. So whenever the
    /// count grows, store into the elements that it adds before the next call that may collect.
    pub used_offset: usize,
}

// SAFETY: it begins with `size`, and each of its fields may be zero.
unsafe impl Growable for ClrTypeDescriptor {
    const FIRST_SIZE: usize = offset_of!(Self, used_offset);
}

impl Arg<'_, *const ClrTypeDescriptor> {
    /// Types belong to the process and values to a heap, so where those may be wide it is read in both ways.
    fn descriptor(&self) -> Result<Descriptor> {
        let wide = HAS_SHORT_WORDS.then(|| self.descriptor_for(true).map(Box::new));
        Ok(Descriptor { wide, ..self.descriptor_for(false)? })
    }

    fn descriptor_for(&self, has_wide_values: bool) -> Result<Descriptor> {
        let given = self.read_struct("descriptor")?;
        let runs = |slots, count, name| {
            // SAFETY: the descriptor has the length of each of its lists.
            let mut list = unsafe { slice::<ClrSlots>(slots, count, name) }?.iter();
            std::iter::from_fn(|| {
                Some(list.next()?.to_nonempty_run(Terms::exact(has_wide_values), || list.next()))
            })
            .collect::<Result<_>>()
        };
        let finalizer = match given.flags & !(CLR_TYPE_CONCURRENT_TRACE | CLR_TYPE_DOUBLE_ELEMENTS) {
            0 => Finalizer::None,
            CLR_TYPE_FINALIZABLE => Finalizer::Ordinary,
            flags if flags & !CLR_TYPE_FINALIZABLE == CLR_TYPE_CRITICAL_FINALIZABLE => Finalizer::Critical,
            _ => {
                return Err(Error::Argument(format!(
                    "descriptor->flags is {}, which has unknown flags",
                    given.flags
                )));
            }
        };
        let host_word = Context::new(given.host_word);
        // SAFETY: the descriptor's name is text, and the callbacks get what their types promise.
        unsafe {
            Ok(Descriptor {
                name: Arg::new(given.name).text("descriptor->name")?.into(),
                instance_size: given.instance_size as usize,
                element_size: given.element_size as usize,
                fields: runs(given.fields, given.field_count, "descriptor->fields")?,
                element_slots: runs(
                    given.element_slots,
                    given.element_slot_count,
                    "descriptor->elementSlots",
                )?,
                used_offset: Some(given.used_offset).filter(|&offset| offset != 0),
                alignment: given.alignment as usize,
                aligned_offset: given.aligned_offset as usize,
                has_doubles: given.flags & CLR_TYPE_DOUBLE_ELEMENTS != 0,
                finalizer,
                trace: given.trace.map(|trace| -> TraceFn {
                    Box::new(move |it, visitor| {
                        with_visitor(visitor, has_wide_values, |lent| trace(it.address().pointer(), lent))
                    })
                }),
                traces_concurrently: given.flags & CLR_TYPE_CONCURRENT_TRACE != 0,
                release: given
                    .release
                    .map(|release| -> ReleaseFn { Box::new(move |it| release(it.address().pointer())) }),
                freed: given.type_freed.map(|freed| -> FreedFn { Box::new(move || freed(host_word.get())) }),
                host_word: Address::of(given.host_word),
                wide: None,
            })
        }
    }
}

fn define(descriptor: Descriptor) -> Result<*const ClrType> {
    Ok(types::define(descriptor)?.address().pointer())
}

/// Defines a type for all heaps. The descriptor is copied. Instances of a type with a finalizer, a release
/// callback or more than a pointer's alignment are allocated out of line. Any thread may call this; never collects.
///
/// Fails with CLR_ARGUMENT for a size, an alignment or a flag out of range, or a slot that is misaligned, out of
/// place or given twice.
#[unsafe(no_mangle)]
pub extern "C" fn ClrDefineType(descriptor: Arg<*const ClrTypeDescriptor>) -> *const ClrType {
    or_fail(std::ptr::null(), || define(descriptor.descriptor()?))
}

/// Gives a type up: the host will allocate no more instances. It is freed once each heap has been destroyed, or a
/// full collection there has left none. A blocking one frees it at once. After a concurrent one, allocation and
/// `ClrCollectIdle` search the heap in steps, and then each collection frees up to 512 types. The library's own thread
/// frees none without CLR_HEAP_CALLBACKS_ON_ANY_THREAD. Any thread may call this; never collects.
///
/// Fails with CLR_ARGUMENT for a type that has been released, and for the type of strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrReleaseType(r#type: Arg<*const ClrType>) -> ClrStatus {
    // SAFETY: the host allocates no more instances. Only the address is used until it has been found among the types.
    status(|| unsafe { types::retire(r#type.ty("type")?.address()) })
}

/// A shorthand for `ClrDefineType`: an array whose elements have references at `refOffsets`. Elements without any are
/// aligned to 8 bytes if their size is a multiple of that. Never collects.
///
/// Fails with CLR_ARGUMENT also for an `elementSize` of 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrDefineArrayType(
    name: Arg<*const c_char>,
    element_size: u32,
    ref_offsets: *const u32,
    ref_count: usize,
) -> *const ClrType {
    or_fail(std::ptr::null(), || {
        let name = name.text("name")?;
        // SAFETY: the host says that there are so many.
        let offsets = unsafe { slice(ref_offsets, ref_count, "refOffsets") }?;
        let slots = offsets.iter().map(|&offset| SlotRun::references(offset as usize, 1)).collect();
        define(Descriptor::array(name.into(), element_size as usize, slots)?.aligned_by_size())
    })
}

/// The type of strings. Never collects or fails.
#[unsafe(no_mangle)]
pub extern "C" fn ClrStringType() -> *const ClrType {
    types::string_type().address().pointer()
}

/// The name that a type was defined with, which lasts as long as the type. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrTypeName(r#type: Arg<*const ClrType>) -> *const c_char {
    or_fail(std::ptr::null(), || Ok(types::definition_of(&r#type.ty("type")?).name.as_ptr()))
}
