//! `GCSettings.LargeObjectHeapCompactionMode`.
//!
//! Large objects never move here, and need not: each has pages of its own, so the gaps between them cost only
//! addresses once their memory has gone back. The request gets what it is for, which is that memory.

use super::Heap;
use crate::pacing::LohCompaction;

impl Heap {
    pub fn loh_compaction(&self) -> LohCompaction {
        self.state().policy.loh_compaction
    }

    pub fn set_loh_compaction(&self, mode: LohCompaction) {
        self.state().policy.loh_compaction = mode;
    }
}
