//! Scanning a block, any word of which may be a pointer. Its heap never moves and has no cycles, so there is only marking to do.

use std::ops::Range;

use super::worker::Worker;
use crate::object::{Address, Instance, ObjectRef, WORD};
use crate::space::Action;

impl Worker<'_> {
    /// Targets are found in the bitmaps alone, and are fetched before they are marked.
    #[inline(never)]
    pub(super) fn scan_block(&mut self, block: Instance, window: Option<Range<Address>>) {
        let (fates, marks, mask) = (self.fates, &self.space.marks, self.trace.traits.encoding.pointer_mask);
        for word in block.words(window) {
            let pointer = Address(word & mask);
            let inside = pointer - WORD;
            if !fates.of(inside).is(Action::Stay) && !marks.get(inside) {
                // SAFETY: a lookup gives a reference or null.
                let target = unsafe { ObjectRef::or_null(self.look_up(pointer)) };
                target.into_iter().for_each(|target| self.find(target));
            }
        }
    }
}
