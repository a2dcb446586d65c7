//! Slots described as data, and reported by callbacks.

use std::ffi::c_void;

use super::arguments::{Arg, required, word_address};
use super::status::{ClrStatus, status_in_callback};
use crate::object::{Form, Runs, SlotRun, Strength, TagTest, Visitor, WORD};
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
/// Added to a kind: the slot keeps nothing alive, and gets its tombstone when a short weak handle is cleared.
pub const CLR_SLOT_WEAK: u32 = 4;
/// Added to a kind: the slot is a weak key, and keeps the slot `valueOffset` bytes on, which is of the same kind,
/// alive for as long as it lives itself. Both get the tombstone when a dependent handle is cleared.
pub const CLR_SLOT_EPHEMERON: u32 = 8;

/// Slots of one kind at even distances, each of 8 aligned bytes. Leave zero what you do not need. This struct will
/// not grow.
#[repr(C)]
pub struct ClrSlots {
    /// The offset of the first.
    pub offset: u32,
    /// How many there are.
    pub count: u32,
    /// A CLR_SLOT_ kind.
    pub kind: u32,
    /// The distance from one to the next. 0 means 8.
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

impl ClrSlots {
    #[cold]
    fn fault(&self, fault: std::fmt::Arguments) -> Error {
        Error::Argument(format!("the slots at offset {} have {fault}", self.offset))
    }

    pub(super) fn is_conservative(&self) -> bool {
        self.kind == CLR_SLOT_CONSERVATIVE
    }

    /// Conservative slots come out as plain ones.
    #[inline(always)]
    pub(super) fn to_run(&self, may_be_conservative: bool) -> Result<SlotRun> {
        let Self { kind, stride, tag_mask, tag_bits, value_offset, .. } = *self;
        let unknown_kind = || self.fault(format_args!("the unknown kind {kind}"));
        let form = match kind & 3 {
            CLR_SLOT_VALUE => Form::Value,
            CLR_SLOT_INTERIOR => Form::Interior,
            CLR_SLOT_REFERENCE => Form::Plain,
            _ if !self.is_conservative() => return Err(unknown_kind()),
            _ if may_be_conservative => Form::Plain,
            _ => return Err(self.fault(format_args!("the conservative kind, which is for registered roots"))),
        };
        let tombstone = self.tombstone as usize;
        let strength = match kind & !3 {
            0 => Strength::Strong,
            CLR_SLOT_WEAK => Strength::Weak { tombstone },
            CLR_SLOT_EPHEMERON if value_offset == 0 || value_offset % 8 != 0 => {
                return Err(
                    self.fault(format_args!("a valueOffset of {value_offset}, which leads to no other slot"))
                );
            }
            CLR_SLOT_EPHEMERON => Strength::Ephemeron { value_offset: value_offset as isize, tombstone },
            _ => return Err(unknown_kind()),
        };
        if !stride.is_multiple_of(8) {
            return Err(self.fault(format_args!("a stride of {stride}, which is not a multiple of 8")));
        }
        if tag_bits & !tag_mask != 0 {
            return Err(
                self.fault(format_args!("tagBits of {tag_bits:#x}, outside their tagMask of {tag_mask:#x}"))
            );
        }
        let tag = (tag_mask != 0).then_some(TagTest {
            offset: self.tag_offset as isize,
            mask: tag_mask,
            bits: tag_bits,
        });
        let (offset, count) = (self.offset as usize, self.count as usize);
        Ok(SlotRun { offset, count, stride: (stride as usize).max(WORD), form, strength, tag })
    }

    /// For the slots of a type, where none at all is a sign of a forgotten field.
    pub(super) fn to_nonempty_run(&self, may_be_conservative: bool) -> Result<SlotRun> {
        if self.count == 0 {
            Err(self.fault(format_args!("a count of 0")))
        } else {
            self.to_run(may_be_conservative)
        }
    }

    pub(super) fn check_aligned(&self) -> Result<()> {
        let misaligned = || self.fault(format_args!("an offset that is not a multiple of 8"));
        self.offset.is_multiple_of(8).then_some(()).ok_or_else(misaligned)
    }
}

/// Receives the slots that a callback reports. It is good during that call.
pub struct ClrVisitor {
    _opaque: [u8; 0],
}

/// Lends `visitor` to a callback.
pub(super) fn with_visitor(mut visitor: &mut dyn Visitor, callback: impl FnOnce(*mut ClrVisitor)) {
    callback((&raw mut visitor).cast());
}

impl<'call> Arg<'call, *mut ClrVisitor> {
    #[inline(always)]
    fn visitor(self) -> Result<&'call mut dyn Visitor> {
        // SAFETY: it is NULL or comes from `with_visitor`, which is waiting for the callback.
        Ok(*required(unsafe { self.raw().cast::<&mut dyn Visitor>().as_mut() }, "visitor")?)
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
/// traced or outside the heap, and may be updated at once. Never collects.
///
/// Fails with CLR_ARGUMENT if they are misaligned, conservative or of an unknown kind, and then reports none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrVisitSlots(
    visitor: Arg<*mut ClrVisitor>,
    base: *mut c_void,
    slots: Arg<*const ClrSlots>,
) -> ClrStatus {
    status_in_callback(|| {
        let (visitor, slots) = (visitor.visitor()?, slots.slots()?);
        slots.check_aligned()?;
        let run = slots.to_run(false)?;
        if run.count != 0 {
            // SAFETY: the host says that the slots are there.
            visitor.runs(unsafe { Runs::new(word_address(base, "base")?, 1, &run) });
        }
        Ok(())
    })
}
