//! Slots described as data, and reported by callbacks.

use std::ffi::c_void;

use super::arguments::{Arg, required, word_address};
use super::status::{ClrStatus, status_in_callback};
use crate::object::{
    EntryValue, Form, HAS_SHORT_WORDS, Runs, SlotKind, SlotRun, Strength, Tag, TagSet, Visitor, WORD,
};
use crate::report::{Error, Result};

/// A kind of slot: NULL, a reference, or any address outside the heap, which is left alone.
pub const CLR_SLOT_REFERENCE: u32 = 0;
/// A kind of slot: a value in the heap's ClrValueEncoding. Its tag survives a move.
pub const CLR_SLOT_VALUE: u32 = 1;
/// A kind of slot: like a reference, but to any byte of an object from its type word on, or just past its last. Its
/// offset survives a move.
pub const CLR_SLOT_INTERIOR: u32 = 2;
/// A kind of slot, for registered roots only: any word, which keeps what it may point into alive and in place.
pub const CLR_SLOT_CONSERVATIVE: u32 = 3;
/// A kind of slot: like a reference, but it holds what `ClrElements` gives for an array with no fields before its elements.
/// So a host's `Value *items` can stay as it is when the items move into the heap. Unlike an interior pointer, it needs no search.
pub const CLR_SLOT_ELEMENTS: u32 = 16;
/// Added to a kind: the slot keeps nothing alive, and gets its tombstone when a short weak handle is cleared.
pub const CLR_SLOT_WEAK: u32 = 4;
/// Added to a kind: the same, but when a long weak handle is, so it follows a resurrection.
pub const CLR_SLOT_WEAK_LONG: u32 = 32;
/// Added to a kind: the slot is a weak key, and keeps the slot `valueOffset` bytes on, which is of the same kind,
/// alive for as long as it lives itself. Both get the tombstone when a dependent handle is cleared.
pub const CLR_SLOT_EPHEMERON: u32 = 8;
/// Added to a kind: the slots are the keys of a table's entries. The ClrSlots that follows this one has the values, with the
/// same count and stride, and with a kind, a tag and a tombstone of its own. Not for a ClrRootRange.
///
/// - A weak key holds a strong value only for as long as the key lives. When the key is cleared, so is the value.
/// - An entry whose value is its tombstone is empty, and holds a strong key like a long weak one. So choose a
///   tombstone that no live value equals: 0 may be a number. A value whose tag marks no reference is empty only if that
///   tag is the tombstone, by CLR_SLOT_TAG_TOMBSTONE.
pub const CLR_SLOT_KEY: u32 = 64;
/// Added to the kind of a slot that has a tag: the tombstone is a tag. Clearing stores it there, and NULL in the slot.
pub const CLR_SLOT_TAG_TOMBSTONE: u32 = 128;
/// Added to the kind of a ClrRootRange's strong slots: stores into the objects that they refer to need no barrier, since every
/// collection scans those. It is for the stack of the coroutine that is running. Call `ClrObjectBarrier` for an object as
/// it leaves the slot.
pub const CLR_SLOT_OPEN: u32 = 256;
const FORM_BITS: u32 = 3 | CLR_SLOT_ELEMENTS;
const STRENGTH_BITS: u32 = CLR_SLOT_WEAK | CLR_SLOT_WEAK_LONG | CLR_SLOT_EPHEMERON;

/// Slots of one kind at even distances, each the size of a pointer, or of a wide value, and aligned like a pointer.
/// Leave zero what you do not need. This struct will not grow.
#[repr(C)]
pub struct ClrSlots {
    /// The offset of the first.
    pub offset: u32,
    /// How many there are.
    pub count: u32,
    /// A CLR_SLOT_ kind.
    pub kind: u32,
    /// The distance from one to the next. 0 means the size of a slot.
    pub stride: u32,
    /// From a slot to its tag, for values that keep it in a byte of their own.
    pub tag_offset: i32,
    /// Unless this is 0, a slot counts only while its tag, masked by this, equals `tagBits`.
    pub tag_mask: u8,
    /// See `tagMask`.
    pub tag_bits: u8,
    /// From the key of an ephemeron to its value.
    pub value_offset: i64,
    /// What a weak slot or an ephemeron gets when it is cleared. It must not refer into the heap.
    pub tombstone: u64,
}

/// What the meaning of a ClrSlots depends on.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub may_be_conservative: bool,
    pub has_wide_values: bool,
}

impl Terms {
    #[inline(always)]
    pub fn exact(has_wide_values: bool) -> Self {
        Self { may_be_conservative: false, has_wide_values: HAS_SHORT_WORDS && has_wide_values }
    }
}

impl ClrSlots {
    #[cold]
    fn fault(&self, fault: std::fmt::Arguments) -> Error {
        Error::Argument(format!("the slots at offset {} have {fault}", self.offset))
    }

    pub(super) fn is_conservative(&self) -> bool {
        self.kind == CLR_SLOT_CONSERVATIVE
    }

    /// The tags that a weak slot keeps: see CLR_SLOT_KEEPS.
    #[inline(always)]
    fn kept_tags(&self) -> TagSet {
        let [_, _, mask, bits] = self.kind.to_le_bytes();
        TagSet { mask, bits }
    }

    /// Conservative slots come out as plain ones.
    #[inline(always)]
    fn to_kind(&self, terms: Terms) -> Result<SlotKind> {
        let Self { kind, tag_mask, tag_bits, tombstone, .. } = *self;
        let unknown_kind = || self.fault(format_args!("the unknown kind {kind}"));
        let form = match kind & (FORM_BITS | 0xFF00) {
            CLR_SLOT_REFERENCE => Form::Plain,
            CLR_SLOT_VALUE => Form::Value,
            CLR_SLOT_INTERIOR => Form::Interior,
            CLR_SLOT_ELEMENTS => Form::Elements,
            _ if !self.is_conservative() => return Err(unknown_kind()),
            _ if terms.may_be_conservative => Form::Plain,
            _ => return Err(self.fault(format_args!("the conservative kind, which is for registered roots"))),
        };
        let strength = match kind & STRENGTH_BITS {
            0 => Strength::Strong,
            CLR_SLOT_WEAK => Strength::Weak,
            CLR_SLOT_WEAK_LONG => Strength::WeakLong,
            CLR_SLOT_EPHEMERON if kind & CLR_SLOT_KEY == 0 => Strength::WeakLong,
            _ => return Err(unknown_kind()),
        };
        let (kept, takes_tombstone) = (self.kept_tags(), kind & CLR_SLOT_TAG_TOMBSTONE != 0);
        let tag = Tag {
            offset: self.tag_offset as isize,
            references: TagSet { mask: tag_mask, bits: tag_bits },
            kept: (kept.mask != 0).then_some(kept),
            takes_tombstone,
        };
        if kind >= CLR_SLOT_TAG_TOMBSTONE || tag_bits & !tag_mask != 0 {
            self.check_tag()?;
        }
        let is_wide = terms.has_wide_values && form == Form::Value;
        Ok(SlotKind { form, strength, tag: (tag_mask != 0).then_some(tag), is_wide, tombstone })
    }

    fn check_tag(&self) -> Result<()> {
        let (Self { kind, tag_mask, tag_bits, tombstone, .. }, kept) = (self, self.kept_tags());
        Err(if tag_bits & !tag_mask != 0 {
            self.fault(format_args!("tagBits of {tag_bits:#x}, outside their tagMask of {tag_mask:#x}"))
        } else if *tag_mask == 0 {
            self.fault(format_args!("the kind {kind}, which is unknown for slots without a tagMask"))
        } else if kept.bits & !kept.mask != 0 {
            self.fault(format_args!("kept tags of {:#x}, outside their mask of {:#x}", kept.bits, kept.mask))
        } else if kind & CLR_SLOT_TAG_TOMBSTONE != 0 && *tombstone > u8::MAX.into() {
            self.fault(format_args!("a tombstone of {tombstone:#x}, which no tag can hold"))
        } else if kind & CLR_SLOT_TAG_TOMBSTONE != 0 && *tombstone as u8 & tag_mask == *tag_bits {
            self.fault(format_args!("a tombstone of {tombstone:#x}, which is the tag of a reference"))
        } else {
            return Ok(());
        })
    }

    /// `next` gives the ClrSlots that follows, if this one is of keys.
    #[inline(always)]
    pub(super) fn to_run<'a>(
        &self,
        terms: Terms,
        next: impl FnOnce() -> Option<&'a Self>,
    ) -> Result<SlotRun> {
        let kind = self.to_kind(terms)?;
        let stride = self.stride_for(&kind)?;
        let is_key = self.kind & (CLR_SLOT_KEY | CLR_SLOT_EPHEMERON) != 0;
        let value = if is_key { Some(self.value(kind, terms, next)?) } else { None };
        let (offset, count) = (self.offset as usize, self.count as usize);
        Ok(SlotRun { offset, count, stride, kind, value })
    }

    #[inline(always)]
    fn stride_for(&self, kind: &SlotKind) -> Result<usize> {
        let (stride, size) = (self.stride as usize, kind.size());
        if !stride.is_multiple_of(WORD) {
            return Err(self.fault(format_args!("a stride of {stride}, which is not a multiple of {WORD}")));
        } else if (1..size).contains(&stride) && self.count > 1 {
            return Err(self.fault(format_args!("a stride of {stride}, but take {size} bytes each")));
        }
        Ok(stride.max(size))
    }

    #[inline(never)]
    fn value<'a>(
        &self,
        key: SlotKind,
        terms: Terms,
        next: impl FnOnce() -> Option<&'a Self>,
    ) -> Result<EntryValue> {
        let (offset, kind) = if self.kind & CLR_SLOT_KEY == 0 {
            (self.value_offset, SlotKind { strength: Strength::Strong, ..key })
        } else {
            let fits = |it: &&Self| {
                (it.count, it.stride) == (self.count, self.stride)
                    && it.kind & (CLR_SLOT_KEY | CLR_SLOT_EPHEMERON) == 0
            };
            let unpaired =
                || self.fault(format_args!("keys, but no values of the same count and stride follow them"));
            let values = next().filter(fits).ok_or_else(unpaired)?;
            let kind = values.to_kind(Terms::exact(terms.has_wide_values))?;
            // A stride of 0 may stand for two distances.
            if self.count > 1 && values.stride_for(&kind)? != self.stride_for(&key)? {
                return Err(unpaired());
            }
            (i64::from(values.offset) - i64::from(self.offset), kind)
        };
        if offset == 0 || offset % WORD as i64 != 0 || isize::try_from(offset).is_err() {
            return Err(self.fault(format_args!("a valueOffset of {offset}, which leads to no other slot")));
        }
        Ok(EntryValue { offset: offset as isize, kind })
    }

    /// For the slots of a type or a range, where none at all is a sign of a forgotten field.
    pub(super) fn to_nonempty_run<'a>(
        &self,
        terms: Terms,
        next: impl FnOnce() -> Option<&'a Self>,
    ) -> Result<SlotRun> {
        if self.count == 0 { Err(self.fault(format_args!("a count of 0"))) } else { self.to_run(terms, next) }
    }

    pub(super) fn check_aligned(&self) -> Result<()> {
        let misaligned = || self.fault(format_args!("an offset that is not a multiple of {WORD}"));
        self.offset.is_multiple_of(WORD as u32).then_some(()).ok_or_else(misaligned)
    }
}

/// Receives the slots that a callback reports. It is good during that call.
pub struct ClrVisitor {
    _opaque: [u8; 0],
}

/// What a ClrVisitor is.
struct Lent<'a> {
    visitor: &'a mut dyn Visitor,
    has_wide_values: bool,
}

/// Lends `visitor` to a callback.
pub(super) fn with_visitor(
    visitor: &mut dyn Visitor,
    has_wide_values: bool,
    callback: impl FnOnce(*mut ClrVisitor),
) {
    callback(std::ptr::from_mut(&mut Lent { visitor, has_wide_values }).cast());
}

impl<'call> Arg<'call, *mut ClrVisitor> {
    #[inline(always)]
    fn lent(self) -> Result<&'call mut Lent<'call>> {
        // SAFETY: it is NULL or comes from `with_visitor`, which is waiting for the callback.
        required(unsafe { self.raw().cast::<Lent>().as_mut() }, "visitor")
    }
}

impl<'call> Arg<'call, *const ClrSlots> {
    #[inline(always)]
    fn slots(&self) -> Result<&'call ClrSlots> {
        // SAFETY: it is NULL or the struct.
        required(unsafe { self.raw().as_ref() }, "slots")
    }
}

/// Reports slots from a trace or root callback, at their offsets from `base`. They must lie in the object being
/// traced or outside the heap, and may be updated at once. For keys, `slots` is an array of two. Never collects.
///
/// Fails with CLR_ARGUMENT if they are misaligned, conservative or of an unknown kind, and then reports none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrVisitSlots(
    visitor: Arg<*mut ClrVisitor>,
    base: *mut c_void,
    slots: Arg<*const ClrSlots>,
) -> ClrStatus {
    status_in_callback(|| {
        // SAFETY: the host says that values follow keys.
        let next = || unsafe { slots.raw().add(1).as_ref() };
        let (lent, slots) = (visitor.lent()?, slots.slots()?);
        slots.check_aligned()?;
        let run = slots.to_run(Terms::exact(lent.has_wide_values), next)?;
        if run.count != 0 {
            // SAFETY: the host says that the slots are there.
            lent.visitor.runs(unsafe { Runs::new(word_address(base, "base")?, 1, &run) });
        }
        Ok(())
    })
}
