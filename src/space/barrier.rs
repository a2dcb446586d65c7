//! The write barrier, for stores that the library makes on a host's behalf.

use std::ops::Range;
use std::sync::atomic::{Ordering::Release, fence};

use super::{Generation, Space};
use crate::object::{Address, Slot, WORD};

impl Space {
    /// Has collections look at `range`, a part of an object in the heap, again.
    pub fn note_change(&self, range: Range<Address>) {
        if self.is_marking() {
            self.watch(range.clone());
        }
        self.cards.add_range(range);
    }

    /// Moves `count` words like `memmove`, but each in one piece. `address_mask` picks the address out of a word.
    ///
    /// # Safety
    /// Both ranges must be valid slots.
    pub unsafe fn copy_slots(&self, to: Address, from: Address, count: usize, address_mask: usize) {
        // Another thread that reads a slot must see its object initialised.
        fence(Release);
        let (in_heap, owner) = (self.contains(to), self.generation_of(to));
        let copy = |index: usize| {
            // SAFETY: the caller's promise.
            let (to, from) = unsafe { (Slot::at(to + index * WORD), Slot::at(from + index * WORD)) };
            let value = from.load();
            to.store(value);
            if in_heap && self.generation_of(Address(value & address_mask) - WORD) < owner {
                self.cards.add(to.address());
            }
        };
        if in_heap && owner == Generation::OLD && self.is_marking() {
            self.watch(to..to + count * WORD);
        }
        if to <= from { (0..count).for_each(copy) } else { (0..count).rev().for_each(copy) }
    }
}
