//! Giving an array another length: as a copy, or where it lies.

use std::cell::Cell;
use std::ops::Range;

use super::allocate::AllocFlags;
use super::running::Running;
use super::types::{definition_of, extension_of};
use crate::object::{
    ARRAY_HEAD, Address, HOST_BYTES, LENGTH_END, MAX_ARRAY_LENGTH, MAX_OBJECT_SIZE, ObjectRef, Scanning,
    Slot, TypeFlags, TypeRef, WORD,
};
use crate::os::memory::page_size;
use crate::report::{Error, Result};
use crate::space::{Account, Generation, Kind};

/// From this size on, an array that has been outgrown gives its pages back at once. A smaller one is worth keeping warm.
const MIN_DISCARDED: usize = 2 << 20;

/// Up to this size, the calls around a copy would cost more than the copy.
const MAX_SHORT: usize = 1 << 10;

/// Growing by half each time copies each element twice on average.
pub(super) fn amortised(present: usize, needed: usize) -> usize {
    needed.max(present + present / 2)
}

/// Allocates `ample` room. Near a limit it settles for `extend`, and then gives `None`, or else for the room that is `needed`.
#[inline(always)]
pub(super) fn allocate_or_extend<T>(
    (needed, ample): (usize, usize),
    allocate: impl Fn(usize) -> Result<T>,
    extend: impl FnOnce() -> bool,
) -> Result<Option<T>> {
    match allocate(ample) {
        Err(_) if ample > needed && extend() => Ok(None),
        Err(_) if ample > needed => allocate(needed).map(Some),
        result => result.map(Some),
    }
}

#[inline(always)]
fn is_traced(ty: TypeRef) -> bool {
    extension_of(&ty).is_some_and(|it| it.trace.is_some())
}

impl Running {
    /// What `grow_array` would do for a short young array, if the thread's context has the room. It takes no lock.
    #[inline(always)]
    pub fn grow_in_context(&self, array: ObjectRef, length: i32) -> Option<ObjectRef> {
        let (heap, needed) = (self.heap(), usize::try_from(length).ok()?);
        if heap.space.generation_of(array.address()) != Generation::NURSERY || heap.space.has_blocks() {
            return None;
        }
        let (ty, present) = (array.ty(), array.length());
        let ample = amortised(present, needed);
        if !self.is_copyable(ty)
            || is_traced(ty)
            || needed <= present
            || ty.size_wanted_for(ample) > MAX_SHORT
            || self.has_many_doubles(ty, ample)
            || self.vm.may_note_copies()
        {
            return None;
        }
        let (size, extent) = (ty.size_of(ample), array.element(present));
        // SAFETY: it is a small object, and gets its length at once.
        if unsafe { heap.extend_in_context(self.context(), array, size - array.size()) } {
            // SAFETY: it has just got the room.
            unsafe { self.lengthen(array, ample) };
            return Some(array);
        }
        let new = self.bump(ty, ample, size, AllocFlags::empty())?;
        // SAFETY: nobody else has the new one yet, and it is the longer.
        unsafe { new.copy_up_to(array, extent) };
        Some(new)
    }

    /// # Safety
    /// `array` must have been extended for `length` elements.
    #[inline(always)]
    unsafe fn lengthen(&self, array: ObjectRef, length: usize) {
        // Elements of a few bytes may have left the last word unfinished.
        let (end, padded_end) = (array.element(array.length()), array.start() + array.size());
        // SAFETY: its padding is its own, and the caller promises the rest.
        unsafe {
            if end != padded_end {
                end.pointer::<u8>().write_bytes(0, padded_end - end);
            }
            array.set_length(length);
        }
        self.set_newest(array.address());
    }

    #[inline(always)]
    fn is_copyable(&self, ty: TypeRef) -> bool {
        self.is_array_type(ty) && !ty.has(TypeFlags::FINALIZER) && definition_of(&ty).release.is_none()
    }
}

/// All of these may collect.
impl Running {
    /// `Array.Resize`.
    pub fn resize_array(&self, array: ObjectRef, length: i32) -> Result<ObjectRef> {
        self.check_copyable(array)?;
        if usize::try_from(length) == Ok(array.length()) {
            return Ok(array);
        }
        self.with_roots([array], |[array]| {
            let resized = self.allocate_array(array.get().ty(), length, AllocFlags::empty())?;
            Ok(self.copy_into_new(resized, array))
        })
    }

    /// Makes room for at least `length` elements. The array is given up, unless it is the result.
    pub fn grow_array(&self, array: ObjectRef, length: i32) -> Result<ObjectRef> {
        self.check_copyable(array)?;
        let (ty, space) = (array.ty(), &self.heap().space);
        if is_traced(ty) && extension_of(&ty).is_some_and(|it| it.scanning != Scanning::ByLeader) {
            let name = &definition_of(&ty).name;
            return Err(Error::Argument(format!(
                "array is a {name:?}, whose trace callback might be reading it as it is given up; use ClrResizeArray"
            )));
        }
        let Some(needed) = usize::try_from(length).ok().filter(|&it| it <= MAX_ARRAY_LENGTH) else {
            // This fails, and says why no array has such a length.
            return self.allocate_array(ty, length, AllocFlags::empty());
        };
        let ample = amortised(array.length(), needed).min(MAX_ARRAY_LENGTH);
        if needed <= array.length() || self.extend(array, ample) {
            return Ok(array);
        }
        let is_pinned =
            space.contains(array.address()) && space.region_of(array.address()).account() == Account::Pinned;
        let allocate = |length| self.allocate_array(ty, length as i32, AllocFlags::pinned_if(is_pinned));
        self.with_roots([array], |[array]| {
            let extend = || self.extend_sparingly(array.get(), needed, ample);
            let Some(new) = allocate_or_extend((needed, ample), allocate, extend)? else {
                return Ok(array.get());
            };
            let grown = self.copy_into_new(new, array);
            self.give_up(array.get());
            Ok(grown)
        })
    }

    /// Gives `array` more elements, which are zero, if there is room behind it. It collects only if the array never moves.
    pub(super) fn extend(&self, array: ObjectRef, length: usize) -> bool {
        let (heap, size) = (self.heap(), array.ty().size_wanted_for(length));
        if !heap.space.contains(array.address()) || size > MAX_OBJECT_SIZE {
            return false;
        }
        let region = heap.space.region_of(array.address());
        if region.account() == Account::Small && self.has_many_doubles(array.ty(), length) {
            return false;
        }
        if region.kind() == Kind::Run {
            let added = size - array.size();
            self.unscanned(move || self.with_roots([array], |_| heap.prepare_to_extend(self.host(), added)));
        }
        // SAFETY: the array is in the heap, and gets its length at once.
        unsafe {
            let is_extended = heap.extend(self.context(), array, size);
            if is_extended {
                self.lengthen(array, length);
            }
            is_extended
        }
    }

    /// The same where there is no room for `ample` elements. Some to spare save the next call a futile collection.
    pub(super) fn extend_sparingly(&self, array: ObjectRef, needed: usize, ample: usize) -> bool {
        std::iter::successors(Some(ample - needed), |&spare| (spare != 0).then_some(spare / 2))
            .any(|spare| self.extend(array, needed + spare))
    }

    /// For an array that the host will not use again. Until a collection finds it dead, it would keep its memory, slots that had
    /// no barrier while an open root referred to it, and pointers to side memory that its trace callback would follow.
    pub(super) fn give_up(&self, array: ObjectRef) {
        let (space, ty) = (&self.heap().space, array.ty());
        let (is_big, mut end) = (array.size() >= MIN_DISCARDED, array.start() + array.size());
        let is_old = || space.generation_of(array.address()) != Generation::NURSERY;
        if !space.contains(array.address()) {
            return;
        }
        if is_big {
            let run = space.region_of(array.address());
            debug_assert_eq!(run.kind(), Kind::Run);
            // SAFETY: elements that are zero refer to nothing, whatever their tags say.
            unsafe { run.discard_from(array.element(0)) };
            end = end.min(Address(array.element(0).0.next_multiple_of(page_size())));
        }
        if is_traced(ty) {
            // SAFETY: these bytes are the host's, and only a pause calls a trace callback of a type that may grow.
            unsafe {
                array.start().write([0u8; HOST_BYTES]);
                let rest = array.address() + LENGTH_END;
                rest.pointer::<u8>().write_bytes(0, end - rest);
            }
        } else if ty.needs_scanning() && (is_big || is_old()) {
            for word in (array.address().0 + ARRAY_HEAD..end.0).step_by(WORD) {
                // SAFETY: likewise. A marker sees whole words, and checks the target of one whose tag may not be its own.
                unsafe { Slot::at(Address(word)) }.store(0);
            }
        }
    }

    fn check_copyable(&self, array: ObjectRef) -> Result<()> {
        if self.vm.meant(array) != array {
            return Err(Error::Argument("array is a block, which only ClrRealloc can resize".into()));
        }
        let ty = array.ty();
        self.check_array_type(ty)?;
        if !self.is_copyable(ty) {
            let name = &definition_of(&ty).name;
            return Err(Error::Argument(format!(
                "array is a {name:?}, which has a finalizer or a release callback that a copy would run again"
            )));
        }
        Ok(())
    }

    /// `source` is a root, and both are of one type. Returns the new one.
    fn copy_into_new(&self, new: ObjectRef, source: &Cell<ObjectRef>) -> ObjectRef {
        let (heap, ty, count) = (self.heap(), new.ty(), new.length().min(source.get().length()));
        let extension = extension_of(&ty);
        let has_slots = extension.map_or(ty.needs_scanning(), |it| !it.element_slots.is_empty());
        let copy = |[new]: [ObjectRef; 1], part: Range<usize>| {
            let (to, from) = (new.element(part.start), source.get().element(part.start));
            let bytes = part.len() * ty.element_size();
            // SAFETY: both arrays have these elements, and nobody else has the new one. Elements with slots are whole words.
            unsafe {
                if has_slots && part.start != 0 && heap.space.generation_of(to) != Generation::NURSERY {
                    heap.space.copy_slots(to, from, bytes / WORD, heap.traits.encoding.address_mask);
                } else {
                    to.pointer::<u8>().copy_from_nonoverlapping(from.pointer(), bytes);
                }
            }
        };
        // SAFETY: nobody else has the new one yet.
        unsafe { new.copy_up_to(source.get(), source.get().element(0)) };
        // A trace callback is promised objects that are all zeros or whole.
        let [new] = if is_traced(ty) {
            copy([new], 0..count);
            [new]
        } else {
            self.in_steps([new], (count, ty.element_size()), copy)
        };
        self.vm.note_copy(new);
        new
    }
}
