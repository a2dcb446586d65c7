//! Type descriptors. One that is accepted must describe slots that lie in its instances and that collections follow.

#![no_main]

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use clrheap::capi::collections::{CLR_COLLECT_COMPACTING, ClrCollect};
use clrheap::capi::fcalls::{AllocateNewArray, FastAllocateString};
use clrheap::capi::heaps::{
    CLR_HEAP_EXACT_ROOTS, CLR_HEAP_NO_ENVIRONMENT, ClrConfigureDefaultHeap, ClrHeapOptions,
};
use clrheap::capi::objects::ClrAllocateObject;
use clrheap::capi::roots::{ClrAddRoots, ClrRemoveRoots};
use clrheap::capi::slots::{CLR_SLOT_ELEMENTS, CLR_SLOT_EPHEMERON, CLR_SLOT_KEY, ClrSlots};
use clrheap::capi::status::{CLR_OK, ClrLastErrorMessage};
use clrheap::capi::threads::ClrCurrentThread;
use clrheap::capi::types::{ClrDefineType, ClrReleaseType, ClrTypeDescriptor};
use clrheap::capi::{Arg, ClrObject};
use clrheap::embed::abi::ClrType;

const LENGTH: usize = 3;
/// From an array to its elements, as a slot of that kind takes it.
const ARRAY_HEAD: usize = 16;
/// Bigger instances are defined but not allocated.
const MAX_TRIED_SIZE: u32 = 1 << 17;

/// Most numbers are small multiples of 8, so that many descriptors get past the first checks.
type Number = Result<u8, i32>;
/// Where the tag is, which tags are of references, and which a weak slot keeps.
type Tag = (Number, [u8; 2], Option<[u8; 2]>);
type Slots = ([Number; 4], u8, Option<Tag>, u8);
/// The sizes and the alignment, the fields, the elements' slots, and a count of the elements in use with its offset.
type Input = ([Number; 4], Vec<Slots>, Vec<Slots>, Option<(Number, u8)>);

fn bytes(number: Number) -> i32 {
    number.map_or_else(|any| any, |words| 8 * i32::from(words as i8))
}

fn slots(&([offset, count, stride, value_offset], kind, tag, tombstone): &Slots) -> ClrSlots {
    let (tag_offset, [tag_mask, tag_bits], kept) = tag.unwrap_or((Ok(0), [0; 2], None));
    let [kept_mask, kept_bits] = kept.unwrap_or_default();
    ClrSlots {
        offset: bytes(offset) as u32,
        count: count.map_or_else(|any| any as u32, u32::from),
        kind: u32::from_le_bytes([kind, 0, kept_mask, kept_bits]),
        stride: bytes(stride) as u32,
        tag_offset: bytes(tag_offset),
        tag_mask,
        tag_bits,
        value_offset: bytes(value_offset).into(),
        tombstone: tombstone.into(),
    }
}

/// Keys are refused unless values of their count and stride follow, which chance would seldom bring about.
fn paired(mut runs: Vec<ClrSlots>) -> Vec<ClrSlots> {
    for index in 1..runs.len() {
        let ClrSlots { kind, count, stride, value_offset, .. } = runs[index - 1];
        if kind & CLR_SLOT_KEY != 0 && value_offset == 0 {
            (runs[index].count, runs[index].stride) = (count, stride);
        }
    }
    runs
}

/// The offsets of the slots, and of their ephemerons' values, in the part of an instance that begins at `start`. Each
/// comes with what its slot adds to a reference.
fn offsets(runs: &[ClrSlots], start: usize) -> impl Iterator<Item = (usize, usize)> {
    runs.iter().flat_map(move |run| {
        let value = (run.kind & CLR_SLOT_EPHEMERON != 0).then_some(run.value_offset as isize);
        let keys = (0..run.count).map(move |index| start + (run.offset + index * run.stride.max(8)) as usize);
        let added = if run.kind & CLR_SLOT_ELEMENTS != 0 { ARRAY_HEAD } else { 0 };
        keys.flat_map(move |key| [key].into_iter().chain(value.map(|it| key.wrapping_add_signed(it))))
            .map(move |offset| (offset, added))
    })
}

/// Points each of `offsets` at an object that moves. Only those in the first `used` elements are to follow it.
unsafe fn check_instance(
    ty: *const ClrType,
    descriptor: &ClrTypeDescriptor,
    offsets: &[(usize, usize)],
    used: u32,
) {
    // SAFETY: the calls keep the C API's contract, and each offset is checked to lie in the instance.
    unsafe {
        let (thread, mut roots) = (ClrCurrentThread(), [null_mut::<ClrObject>(); 2]);
        let roots = roots.as_mut_ptr();
        let [holder, target] = [roots, roots.add(1)];
        assert_eq!(ClrAddRoots(Arg::new(thread), roots.cast(), 2), CLR_OK);
        *target = FastAllocateString(1);
        *holder = match descriptor.element_size {
            0 => ClrAllocateObject(Arg::new(thread), Arg::new(ty), false),
            _ => AllocateNewArray(Arg::new(ty), LENGTH as i32, 0),
        };
        let (before, size) = (*target, descriptor.instance_size + LENGTH as u32 * descriptor.element_size);
        let slot = |offset| (*holder).byte_add(offset).cast::<*mut ClrObject>();
        let mut end = size;
        if descriptor.used_offset != 0 {
            assert!((12..=descriptor.instance_size as usize - 4).contains(&descriptor.used_offset));
            *slot(descriptor.used_offset).cast::<u32>() = used;
            end = descriptor.instance_size + used.min(LENGTH as u32) * descriptor.element_size;
        }
        for &(offset, added) in offsets {
            assert!(offset >= 8 && offset + 8 <= size as usize && offset % 8 == 0, "offset {offset}");
            *slot(offset) = before.byte_add(added);
        }
        assert_eq!(ClrCollect(Arg::new(thread), 2, CLR_COLLECT_COMPACTING), CLR_OK);
        assert_ne!(*target, before);
        for &(offset, added) in offsets {
            let expected = if offset < end as usize { *target } else { before };
            assert_eq!(*slot(offset), expected.wrapping_byte_add(added), "offset {offset}");
        }
        let aligned = (*holder).addr() + descriptor.aligned_offset as usize;
        assert_eq!(aligned % descriptor.alignment.max(1) as usize, 0);
        assert_eq!(ClrRemoveRoots(Arg::new(thread), roots.cast()), CLR_OK);
    }
}

fn start_heap() {
    let settings = [c"HeapVerify=1".as_ptr(), null()];
    // SAFETY: zeros are the options' defaults, and the settings end with a null.
    let status = unsafe {
        ClrConfigureDefaultHeap(Arg::new(&ClrHeapOptions {
            size: size_of::<ClrHeapOptions>(),
            flags: CLR_HEAP_EXACT_ROOTS | CLR_HEAP_NO_ENVIRONMENT,
            settings: settings.as_ptr(),
            ..std::mem::zeroed()
        }))
    };
    assert_eq!(status, CLR_OK);
}

libfuzzer_sys::fuzz_target!(init: start_heap(), |input: Input| {
    let [instance_size, element_size, alignment, aligned_offset] = input.0.map(|it| bytes(it) as u32);
    let [fields, elements] = [input.1, input.2].map(|runs| paired(runs.iter().map(slots).collect()));
    let (used_offset, used) = input.3.unwrap_or((Ok(0), 0));
    let descriptor = ClrTypeDescriptor {
        size: size_of::<ClrTypeDescriptor>(),
        name: c"Fuzzed".as_ptr(),
        instance_size,
        element_size,
        fields: fields.as_ptr(),
        field_count: fields.len(),
        element_slots: elements.as_ptr(),
        element_slot_count: elements.len(),
        host_word: null_mut(),
        flags: 0,
        alignment,
        aligned_offset,
        trace: None,
        release: None,
        type_freed: None,
        used_offset: (bytes(used_offset) / 2) as usize,
    };
    // SAFETY: the descriptor's pointers are good, and the type is used only until it is released.
    unsafe {
        let ty = ClrDefineType(Arg::new(&raw const descriptor));
        if ty.is_null() {
            return clrheap_fuzz::check_message(CStr::from_ptr(ClrLastErrorMessage()).to_str().unwrap());
        }
        if instance_size <= MAX_TRIED_SIZE {
            let starts = (0..LENGTH).map(|index| (instance_size + index as u32 * element_size) as usize);
            let all = offsets(&fields, 0).chain(starts.flat_map(|start| offsets(&elements, start)));
            // Whether a slot with a tag counts depends on what its neighbours hold, so those stay null.
            let has_tags = fields.iter().chain(&elements).any(|run| run.tag_mask != 0);
            check_instance(ty, &descriptor, &all.filter(|_| !has_tags).collect::<Vec<_>>(), u32::from(used % 5));
        }
        assert_eq!(ClrReleaseType(Arg::new(ty)), CLR_OK);
    }
});
