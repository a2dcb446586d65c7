//! What a host may do to any object: pin it for life, hash it, resize it, and say that it has changed.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::allocate::AllocFlags;
use super::records::Thread;
use super::running::Running;
use super::types::{definition_of, extension_of};
use crate::object::{Extension, ObjectRef, SyncBits, TypeFlags, WORD};
use crate::os::random_seed;
use crate::report::{Error, Result};
use crate::space::{Generation, RegionFlags};

/// The low bits of the sync word, as in the CLR.
const HASH_BITS: u32 = 26;
const HASH_MASK: u32 = (1 << HASH_BITS) - 1;

impl Running {
    pub fn pin_for_life(&self, object: ObjectRef) {
        let space = &self.heap().space;
        if space.contains(object.address()) {
            object.set(SyncBits::IMMOVABLE);
            space.region_of(object.address()).set(RegionFlags::IMMOVABLE);
        }
    }

    /// Never zero. The first thread to ask decides, and nothing else hangs on that, so relaxed order serves.
    pub fn identity_hash(&self, object: ObjectRef) -> u32 {
        let mut hash = 0;
        let unhashed = |word: u32| {
            hash = if word & HASH_MASK == 0 { self.next_hash() } else { word & HASH_MASK };
            (word & HASH_MASK == 0).then_some(word | hash)
        };
        let _ = object.sync_word().fetch_update(Relaxed, Relaxed, unhashed);
        hash
    }

    /// The top bits of a linear congruential generator, which starts at a different place in each thread.
    fn next_hash(&self) -> u32 {
        let state = Some(self.hash_state.get()).filter(|&state| state != 0);
        let state = state.unwrap_or_else(random_seed);
        self.hash_state.set(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        ((self.hash_state.get() >> (64 - HASH_BITS)) as u32).max(1)
    }

    /// `Array.Resize`. May collect.
    pub fn resize_array(&self, array: ObjectRef, length: i32) -> Result<ObjectRef> {
        let ty = array.ty();
        self.check_array_type(ty)?;
        if ty.has(TypeFlags::FINALIZER) || definition_of(&ty).release.is_some() {
            let name = &definition_of(&ty).name;
            return Err(Error::Argument(format!(
                "array is a {name:?}, which has a finalizer or a release callback that a copy would run again"
            )));
        }
        if usize::try_from(length) == Ok(array.length()) {
            return Ok(array);
        }
        self.with_roots([array], |[array]| {
            let resized = self.allocate_array(ty, length, AllocFlags::empty())?;
            Ok(self.copy_into_new(resized, array))
        })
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
        unsafe { new.copy_head(source.get()) };
        // A trace callback is promised objects that are all zeros or whole.
        let [new] = if extension.is_some_and(|it| it.trace.is_some()) {
            copy([new], 0..count);
            [new]
        } else {
            self.in_steps([new], (count, ty.element_size()), copy)
        };
        self.vm.note_copy(new);
        new
    }
}

impl Thread {
    /// For a new object that may have lived through a collection. The host's first stores into it still need no barrier.
    pub(super) fn renew(&self, object: ObjectRef) {
        if self.heap().space.generation_of(object.address()) != Generation::NURSERY {
            self.object_barrier(object);
        }
        self.set_newest(object.address());
    }

    /// Has the next collection look at all of `object` again.
    pub fn object_barrier(&self, object: ObjectRef) {
        let ty = object.ty();
        let only_traced = extension_of(&ty).is_some_and(Extension::is_only_traced);
        let end = if only_traced { object.address() + WORD } else { object.start() + object.size() };
        if ty.needs_scanning() && self.heap().space.contains(object.address()) {
            self.heap().space.note_change(object.address()..end);
        }
    }
}
