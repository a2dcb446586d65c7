//! What a host may do to any object: pin it, hash it, change its type, and say that it has changed.

use std::sync::atomic::Ordering::Relaxed;

use super::records::{Thread, Vm};
use super::running::Running;
use super::types::{definition_of, extension_of};
use crate::host::Stopped;
use crate::object::{Edge, Extension, ObjectRef, SyncBits, TypeRef, Visitor, WORD};
use crate::os::random_seed;
use crate::report::{Error, Result};
use crate::space::{Generation, PLACE_SIZE, RegionFlags};

/// The low bits of the sync word, as in the CLR.
const HASH_BITS: u32 = 26;
const HASH_MASK: u32 = (1 << HASH_BITS) - 1;
/// The two bits above those count the pins after the first.
const ONE_PIN: u32 = 1 << HASH_BITS;
const MORE_PINS: u32 = 3 * ONE_PIN;

impl Running {
    /// The first pin makes it immovable, and the others are counted. A count that is full stays so.
    pub fn pin(&self, object: ObjectRef) {
        let (space, pinned) = (&self.heap().space, SyncBits::IMMOVABLE.bits());
        let add = |word| match word & pinned {
            0 => Some(word | pinned),
            _ => (word & MORE_PINS != MORE_PINS).then(|| word + ONE_PIN),
        };
        if space.contains(object.address()) {
            _ = object.sync_word().fetch_update(Relaxed, Relaxed, add);
            space.region_of(object.address()).set(RegionFlags::IMMOVABLE);
        }
    }

    pub fn unpin(&self, object: ObjectRef) -> Result<()> {
        let pinned = SyncBits::IMMOVABLE.bits();
        let take = |word| match word & MORE_PINS {
            0 => (word & pinned != 0).then_some(word & !pinned),
            MORE_PINS => Some(word),
            _ => Some(word - ONE_PIN),
        };
        if self.heap().space.contains(object.address())
            && object.sync_word().fetch_update(Relaxed, Relaxed, take).is_err()
        {
            return Err(Error::InvalidOperation(format!(
                "object is {:?}, which ClrPinObject has not pinned",
                object.address()
            )));
        }
        Ok(())
    }

    /// The same as the next, unless that would have to ask the OS for a seed.
    #[inline(always)]
    pub fn identity_hash_if_seeded(&self, object: ObjectRef) -> Option<u32> {
        (self.hash_state.get() != 0).then(|| self.identity_hash(object))
    }

    /// Never zero. The first thread to ask decides, and nothing else hangs on that, so relaxed order serves.
    #[inline(always)]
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

    pub fn check_in_heap(&self, object: ObjectRef) -> Result<()> {
        let outside =
            || Error::Argument(format!("object is {:?}, which is not in this heap", object.address()));
        self.heap().space.contains(object.address()).then_some(()).ok_or_else(outside)
    }

    /// Gives `object` a type that differs only in how firmly its slots hold, and in what is the host's.
    pub fn change_type(&self, object: ObjectRef, ty: TypeRef) -> Result<()> {
        let present = object.ty();
        let (from, to) = (definition_of(&present), definition_of(&ty));
        let [before, after] =
            [from, to].map(|it| it.layout_in(&self.heap().traits.encoding).map_err(Error::clone));
        if let Some(difference) = before?.difference(after?) {
            let (from, to) = (&from.name, &to.name);
            return Err(Error::Argument(format!(
                "object is a {from:?}, which differs from {to:?} in its {difference}"
            )));
        }
        self.check_in_heap(object)?;
        if self.vm.name_of(Some(object)) != object.address() {
            return Err(Error::Argument(format!("object is a {:?}, whose type cannot change", from.name)));
        }
        // SAFETY: the layouts are the same, and only a pause borrows type words.
        unsafe { object.set_type(ty) };
        self.vm.note_copy(object);
        Ok(())
    }
}

impl Thread {
    /// For a new object that may have lived through a collection. The host's first stores into it still need no barrier.
    pub(super) fn renew(&self, object: ObjectRef) {
        if self.heap().space.generation_of(object.address()) != Generation::NURSERY {
            self.vm.object_barrier(object);
        }
        self.set_newest(object.address());
    }
}

impl Vm {
    /// Has the next collection look again at all of `object` that is in use.
    pub fn object_barrier(&self, object: ObjectRef) {
        let (ty, space) = (object.ty(), &self.heap.space);
        if ty.needs_scanning() && space.contains(object.address()) {
            // Inline code skips the call for a small object whose cards are all dirty.
            let only_traced =
                object.size() > PLACE_SIZE && extension_of(&ty).is_some_and(Extension::is_only_traced);
            let first_word = object.address()..object.address() + WORD;
            space.note_change(if only_traced {
                first_word
            } else {
                self.heap.traits.body_in_use(object.instance())
            });
        }
    }

    /// Stands in for the barrier of the objects that open roots refer to. It comes before each collection.
    pub(super) fn note_stores_into_open(&self, stopped: Stopped) {
        struct Barrier<'a>(&'a Vm, Stopped<'a>);
        impl Visitor for Barrier<'_> {
            fn strong(&mut self, edge: Edge) {
                let Self(vm @ Vm { heap, .. }, stopped) = *self;
                let target = heap.space.target_of(stopped, edge, &heap.traits.encoding);
                target.into_iter().for_each(|it| vm.object_barrier(it));
            }
        }
        self.roots.scan_open(&mut Barrier(self, stopped));
    }
}
