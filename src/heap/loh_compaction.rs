//! `GCSettings.LargeObjectHeapCompactionMode`.
//!
//! Large objects never move here, and need not: each has pages of its own, so the gaps between them cost only
//! addresses once their memory has gone back. The request gets what it is for, which is that memory.

use super::Heap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LohCompaction {
    Default = 1,
    /// The next full collection compacts all that can move and gives all free memory back. Then the mode is the
    /// default again.
    CompactOnce = 2,
}

impl Heap {
    pub fn loh_compaction(&self) -> LohCompaction {
        self.state().policy.loh_compaction
    }

    pub fn set_loh_compaction(&self, mode: LohCompaction) {
        self.state().policy.loh_compaction = mode;
    }
}
