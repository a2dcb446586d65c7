//! Laying a type out in memory, and freeing it.

use std::cell::UnsafeCell;
use std::collections::BTreeSet;
use std::ffi::CString;
use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceBox;

use super::descriptor::{Descriptor, Finalizer, FreedFn, ReleaseFn};
use super::gcdesc;
use super::layout::Layout;
use crate::embed::abi::{CLR_TYPE_NEEDS_ZEROING, ClrType};
use crate::object::{
    Address, Alignment, Extension, Grip, MIN_OBJECT_SIZE, ObjectRef, STRING_BASE_SIZE, Scanning, Singles,
    SlotRun, TypeFlags, TypeRef, ValueEncoding, ValueRow, WORD,
};
use crate::os::aside::aside;
use crate::os::{Held, Lock, lock, rank};
use crate::report::{Error, Result, check_room};

/// In place of a size, this keeps inline code from allocating a type.
const NEVER_FITS: u32 = u32::MAX - 7;

const _: () = {
    assert!(CLR_TYPE_NEEDS_ZEROING == TypeFlags::REFERENCES.union(TypeFlags::COLLECTIBLE).bits());
    assert!(offset_of!(Type, extension) == TypeRef::EXTENSION_OFFSET);
    assert!(offset_of!(Type, alignment) == TypeRef::ALIGNMENT_OFFSET);
};

static TYPES: Lock<BTreeSet<Address>, { rank::TYPES }> = Lock::new(BTreeSet::new());
/// How many have a trace callback that must run on one of the host's threads. Stopping the thread that has made an instance orders it, so relaxed order serves.
static TRACED: AtomicUsize = AtomicUsize::new(0);
/// Likewise, how many have weak slots or ephemerons, or a callback that may report some.
static WEAK: AtomicUsize = AtomicUsize::new(0);

/// Whether any heap has had wide values. The lock of the types guards it.
static HAS_WIDE_HEAP: AtomicBool = AtomicBool::new(false);

/// What a type's address points to. Its GCDesc lies below it.
#[repr(C)]
struct Type {
    prefix: UnsafeCell<ClrType>,
    extension: Option<Box<Extension>>,
    alignment: Alignment,
    definition: Box<Definition>,
    gcdesc_words: usize,
}

/// What the collector itself never needs.
#[derive(Default)]
pub struct Definition {
    pub name: CString,
    pub has_slots: bool,
    pub has_doubles: bool,
    /// Instances may change between types that have the same.
    layout: Layout,
    /// The same in a heap of wide values, or why it has no room for those.
    wide_layout: Option<Result<Box<Layout>>>,
    pub release: Option<ReleaseFn>,
    freed: Option<FreedFn>,
}

impl Definition {
    /// An error says why that heap cannot have instances.
    #[inline(always)]
    pub(in crate::embed) fn layout_in(
        &self,
        encoding: &ValueEncoding,
    ) -> std::result::Result<&Layout, &Error> {
        self.wide_layout.as_ref().filter(|_| encoding.is_wide()).map_or(Ok(&self.layout), Result::as_deref)
    }
}

fn type_at(ty: &TypeRef) -> &Type {
    // SAFETY: every type that a C host has comes from `publish`.
    unsafe { &*ty.address().pointer() }
}

/// What inline code takes for its size as a plain object, and for its base size as an array. Those change only by a refusal
/// that guards no other memory, so relaxed order serves.
#[inline(always)]
pub(in crate::embed) fn inline_sizes_of(ty: &TypeRef) -> [&AtomicU32; 2] {
    // SAFETY: as in `type_at`, and the library accesses these two only so.
    [offset_of!(ClrType, object_size), offset_of!(ClrType, array_base_size)]
        .map(|offset| unsafe { AtomicU32::from_ptr((ty.address() + offset).pointer()) })
}

/// For a heap of wide values. From now on, the types that it must refuse are allocated only by the library.
pub(in crate::embed) fn expect_wide_values() {
    let types = lock(&TYPES);
    if !HAS_WIDE_HEAP.swap(true, Relaxed) {
        // SAFETY: a type is not freed while it is listed.
        types.iter().for_each(|&address| guard_against_wide_heaps(unsafe { TypeRef::at(address) }));
    }
}

fn guard_against_wide_heaps(ty: TypeRef) {
    if matches!(definition_of(&ty).wide_layout, Some(Err(_))) {
        inline_sizes_of(&ty).iter().for_each(|size| size.store(NEVER_FITS, Relaxed));
    }
}

pub(in crate::embed) fn extension_of(ty: &TypeRef) -> Option<&Extension> {
    type_at(ty).extension.as_deref()
}

#[inline(always)]
pub(in crate::embed) fn alignment_of(ty: TypeRef) -> Option<Alignment> {
    // SAFETY: as in `type_at`.
    unsafe { ty.alignment() }
}

pub fn definition_of(ty: &TypeRef) -> &Definition {
    &type_at(ty).definition
}

pub(in crate::embed) fn is_type(address: Address) -> bool {
    lock(&TYPES).contains(&address)
}

pub(in crate::embed) fn any_is_traced() -> bool {
    TRACED.load(Relaxed) != 0
}

pub(in crate::embed) fn any_may_be_weak() -> bool {
    WEAK.load(Relaxed) != 0
}

/// The counters that a type is counted in.
fn counters_of(extension: &Extension) -> impl Iterator<Item = &'static AtomicUsize> {
    let mut runs = extension.fields.iter().chain(&extension.element_slots);
    let may_be_weak = extension.trace.is_some() || runs.any(|run| !run.is_strong());
    (extension.scanning == Scanning::ByLeader)
        .then_some(&TRACED)
        .into_iter()
        .chain(may_be_weak.then_some(&WEAK))
}

pub(in crate::embed) fn release_instance(dead: ObjectRef) {
    definition_of(&dead.ty()).release.iter().for_each(|release| release(dead));
}

pub(super) fn hold() -> Held<'static> {
    Box::new(lock(&TYPES))
}

/// Threads race to make it, since the child of a fork would wait for good on one that was at it.
pub fn string_type() -> TypeRef {
    static STRING: OnceBox<TypeRef> = OnceBox::new();
    *STRING.get_or_init(|| {
        let prefix = ClrType {
            flags: TypeFlags::ELEMENTS.bits() | 2,
            base_size: STRING_BASE_SIZE as u32,
            object_size: NEVER_FITS,
            array_base_size: NEVER_FITS,
            host_word: std::ptr::null_mut(),
        };
        let definition = Definition { name: c"System.String".into(), ..Definition::default() };
        Box::new(publish(prefix, None, Alignment::WORD, definition, &[]))
    })
}

pub fn define(descriptor: Descriptor) -> Result<TypeRef> {
    check_room(0)?;
    aside(|| lay_out(descriptor))
}

fn lay_out(mut descriptor: Descriptor) -> Result<TypeRef> {
    descriptor.check()?;
    let has_elements = descriptor.element_size != 0;
    let base_size = match descriptor.instance_size + WORD {
        size if has_elements => size,
        size => size.next_multiple_of(WORD).max(MIN_OBJECT_SIZE),
    };
    let alignment = descriptor.alignment();
    let gcdesc = gcdesc::of(&descriptor, base_size);
    let is_special = gcdesc.is_none() || descriptor.trace.is_some() || descriptor.used_offset.is_some();
    let gcdesc = gcdesc.filter(|_| !is_special).unwrap_or_default();

    let mut flags = TypeFlags::from_bits_retain(descriptor.element_size as u32);
    flags.set(TypeFlags::ELEMENTS, has_elements);
    flags.set(TypeFlags::REFERENCES, !gcdesc.is_empty());
    flags.set(TypeFlags::SPECIAL, is_special);
    flags.set(TypeFlags::ALIGNED, alignment.is_some());
    flags.set(TypeFlags::FINALIZER, descriptor.finalizer != Finalizer::None);
    if descriptor.finalizer == Finalizer::Critical {
        flags |= TypeFlags::CRITICAL_FINALIZER;
    }
    let needs_library =
        flags.intersects(TypeFlags::ALIGNED | TypeFlags::FINALIZER) || descriptor.release.is_some();
    let inline_size = |applies: bool| if applies && !needs_library { base_size as u32 } else { NEVER_FITS };
    let prefix = ClrType {
        flags: flags.bits(),
        base_size: base_size as u32,
        object_size: inline_size(!has_elements),
        array_base_size: inline_size(has_elements),
        host_word: descriptor.host_word.pointer(),
    };

    descriptor.wide = descriptor.wide.take().map(|wide| wide.and_then(|it| it.check().map(|()| it)));
    let definition = Definition {
        name: std::mem::take(&mut descriptor.name),
        has_slots: !descriptor.fields.is_empty()
            || !descriptor.element_slots.is_empty()
            || descriptor.trace.is_some(),
        has_doubles: descriptor.has_doubles,
        layout: Layout::of(&descriptor),
        wide_layout: descriptor
            .wide
            .as_ref()
            .map(|it| it.as_deref().map(Layout::of).map(Box::new).map_err(Error::clone)),
        release: descriptor.release.take(),
        freed: descriptor.freed.take(),
    };
    let extension = is_special.then(|| extension_from(descriptor));
    Ok(publish(prefix, extension, alignment.unwrap_or(Alignment::WORD), definition, &gcdesc))
}

fn extension_from(descriptor: Descriptor) -> Extension {
    let Descriptor { fields, element_slots, trace, wide, .. } = descriptor;
    let runs = || fields.iter().chain(&element_slots);
    let least = match descriptor.used_offset {
        _ if trace.is_some() && !descriptor.traces_concurrently => Scanning::ByLeader,
        Some(_) => Scanning::Wary,
        None => Scanning::Concurrent,
    };
    Extension {
        scanning: runs().map(SlotRun::scanning).fold(least, Scanning::max),
        grip: if trace.is_some() { Grip::Joint } else { Grip::of(runs()) },
        values: ValueRow::of(&fields, &element_slots, descriptor.instance_size, descriptor.element_size)
            .filter(|_| trace.is_none() && descriptor.used_offset.is_none()),
        singles: Singles::of(&fields, &element_slots),
        fields: fields.into(),
        element_slots: element_slots.into(),
        head_size: descriptor.instance_size,
        used_offset: descriptor.used_offset,
        trace,
        wide: wide.and_then(Result::ok).map(|it| Box::new(extension_from(*it))),
    }
}

/// Lays a type out above its GCDesc, whose words come nearest first.
fn publish(
    prefix: ClrType,
    extension: Option<Extension>,
    alignment: Alignment,
    definition: Definition,
    gcdesc: &[usize],
) -> TypeRef {
    extension.iter().flat_map(counters_of).for_each(|counter| _ = counter.fetch_add(1, Relaxed));
    let (extension, definition) = (extension.map(Box::new), Box::new(definition));
    let words: Box<[usize]> = gcdesc.iter().rev().copied().chain([0; size_of::<Type>() / WORD]).collect();
    let address = Address::of(Box::into_raw(words).cast::<usize>()) + gcdesc.len() * WORD;
    // SAFETY: the memory has room for the type here, and lasts until `free`.
    let ty = unsafe {
        address.write(Type {
            prefix: prefix.into(),
            extension,
            alignment,
            definition,
            gcdesc_words: gcdesc.len(),
        });
        TypeRef::at(address)
    };
    let mut types = lock(&TYPES);
    types.insert(address);
    if HAS_WIDE_HEAP.load(Relaxed) {
        guard_against_wide_heaps(ty);
    }
    ty
}

/// Undoes `publish`, and tells the host.
///
/// # Safety
/// No heap may hold an instance, and the host must have given the type up.
pub(super) unsafe fn free(address: Address) {
    lock(&TYPES).remove(&address);
    // SAFETY: the caller's promise. This is the block that `publish` made.
    let ty = unsafe {
        let ty = address.pointer::<Type>().read();
        let (start, length) = (address - ty.gcdesc_words * WORD, ty.gcdesc_words + size_of::<Type>() / WORD);
        drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(start.pointer::<usize>(), length)));
        ty
    };
    ty.extension.iter().flat_map(|it| counters_of(it)).for_each(|counter| _ = counter.fetch_sub(1, Relaxed));
    ty.definition.freed.into_iter().for_each(aside);
}
