//! The events that traces and `EventListener` get for each collection. The runtime drops those nobody wants.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Gc;
use crate::heap::CollectionKind;

const FOR_ALLOCATION: u32 = 0;
const INDUCED: u32 = 1;

/// The keyword and the level of the heap's sizes.
const GC_KEYWORD: i32 = 1;
const INFORMATIONAL: i32 = 4;

/// Those take a count of the handles, which a pause is spared unless someone listens. It guards nothing.
static WANTS_SIZES: AtomicBool = AtomicBool::new(false);

/// The runtime says what its listeners want, also before the heap is initialised.
pub extern "C" fn control(_: *const c_void, keywords: i32, level: i32) {
    WANTS_SIZES.store(keywords & GC_KEYWORD != 0 && level >= INFORMATIONAL, Relaxed);
}

thread_local! {
    static REASON: Cell<u32> = const { Cell::new(FOR_ALLOCATION) };
}

/// Runs `work`, whose collections are ones that the program asked for.
pub fn induced<T>(work: impl FnOnce() -> T) -> T {
    REASON.set(INDUCED);
    let result = work();
    REASON.set(FOR_ALLOCATION);
    result
}

impl Gc {
    fn collection_index(&self) -> u32 {
        self.heap.statistics.collections(0) as u32
    }

    /// A background collection is announced in its last pause.
    pub(super) fn announce_start(&self, condemned: usize, is_background: bool) {
        self.runtime.events().started(
            self.collection_index(),
            condemned as u32,
            REASON.get(),
            is_background.into(),
        );
    }

    pub(super) fn announce_end(&self, condemned: usize) {
        self.runtime.events().ended(self.collection_index(), condemned as u32);
    }

    /// Describes the heap after the last collection, once.
    pub(super) fn announce_sizes(&self) {
        let last = self.heap.statistics.last(CollectionKind::Any);
        if self.announced.swap(last.index, Relaxed) == last.index || !WANTS_SIZES.load(Relaxed) {
            return;
        }
        let [size0, size1, size2, large, pinned] = last.after.map(|usage| usage.occupied);
        // The heap has one figure for all survivors, which goes to the oldest generation collected.
        let [promoted0, promoted1, promoted2] =
            [0, 1, 2].map(|generation| if generation == last.generation { last.outcome.survived } else { 0 });
        let (finalizable, pins) = (last.outcome.queued_for_finalization, last.outcome.pinned as u32);
        let (sync_blocks, handles) = (self.runtime.sync_block_count(), self.handle_count() as u32);
        #[rustfmt::skip]
        self.runtime.events().heap_sizes(
            size0, promoted0, size1, promoted1, size2, promoted2, large, 0, pinned, 0,
            0, finalizable, pins, sync_blocks, handles,
        );
    }
}
